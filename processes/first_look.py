"""Reading a bare file and choosing its columns, in one pass where that can be done."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Problem, listed
from oddflow.engine.running.cache import StepResult
from oddflow.engine.table import Table
from oddflow.operators.data.read import Read
from oddflow.operators.files import unreadable
from oddflow.operators.files.cells import fillers
from oddflow.processes.triage import Triage

_GLIMPSE_ROWS = 10_000
_FAR_TOO_WIDE = 5000  # twice what the automatic detector takes
_FURTHER_TIMES = (
    *("%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%m.%Y", "%m-%Y", "%b-%y", "%B-%Y", "%B %Y", "%Y %B"),
    *("%Y%m%dT%H%M%S", "%Y-%m-%d_%H-%M-%S", "%Y_%m_%d", "%a %b %d %H:%M:%S %Y"),
)


class Look(NamedTuple):
    rows: int
    columns: Triage
    reading: dict[str, Any]
    """The parameters of Read that the file takes, apart from those that `columns` asks for."""
    read: StepResult | None
    """What Read gives with them all, if the look has shown that."""
    remarks: tuple[str, ...] = ()


def first_look(
    data: str, reading: Mapping[str, Any], folder: Path, choose: Callable[[Table], Triage]
) -> Look:
    """Only the values show which columns are ids, yet ids must be read as text to stay as they
    were written. So the first rows give a guess, which all the rows then nearly always confirm.

    A cell that cannot be read is one of the errors to be found, so it does not stop the search.
    A common filler code, such as -999, is read as blank unless `missing_values` is given.
    """
    problems: list[Problem] = []
    ctx, lenient = Context(folder, on_problem=problems.append), {**reading, "unreadable": "empty"}
    glimpse, guess = Read(path=data, **lenient).preview(ctx, _GLIMPSE_ROWS), Triage((), {}, None)
    _refuse_if_far_too_wide(glimpse)
    if "formats" not in reading and (formats := _formats_that_show_a_series(glimpse, choose)):
        return first_look(data, {**reading, "formats": formats}, folder, choose)
    with suppress(OddflowError):  # the first rows may all be alike
        guess = choose(glimpse)
    problems.clear()
    parameters: dict[str, Any] = guess.reading(lenient) | {"roles": guess.roles}
    table = Read(path=data, **parameters).run(ctx).exa
    named = [*guess.codes, *(name for name, role in guess.roles.items() if role in ("id", "group"))]
    numbers = [_as_numbers(table[name]) for name in named if glimpse.schema[name].kind == "number"]
    columns = choose(Table(table.frame.with_columns(numbers)))
    if "missing_values" not in reading and (common := fillers.common_in(table.frame)):
        del table
        codes = sorted({filler.written for filler in common})
        where = listed(dict.fromkeys(filler.column for filler in common))
        remark = (
            f'took {" and ".join(codes)} in {where} as a code for "no value". '
            "`missing_values` overrides this."
        )
        look = first_look(data, {**reading, "missing_values": codes}, folder, choose)
        return look._replace(remarks=(remark,))
    met = any(problem.code == unreadable.CODE for problem in problems)
    is_confirmed = (columns.roles, columns.codes) == (guess.roles, guess.codes)
    read = StepResult({"exa": table}, 0, tuple(problems)) if is_confirmed else None
    return Look(len(table), columns, lenient if met else dict(reading), read)


def _formats_that_show_a_series(
    glimpse: Table, choose: Callable[[Table], Triage]
) -> dict[str, str]:
    """Read leaves text such as 2024-01 alone, since it may be a code. A series needs its time."""
    texts = glimpse.frame.select(pl.col(pl.String))
    firsts = pl.Series([next(iter(column.drop_nulls()), None) for column in texts], dtype=pl.String)
    for form in _FURTHER_TIMES:
        for at in firsts.str.to_datetime(form, strict=False).is_not_null().arg_true():
            column = texts.to_series(at)
            times = column.str.to_datetime(form, strict=False)
            if times.count() < column.count():
                continue
            with suppress(OddflowError):
                series = choose(Table(glimpse.frame.with_columns(times))).series
                if series and series.time == column.name:
                    return {column.name: form}
    return {}


def _refuse_if_far_too_wide(glimpse: Table) -> None:
    """No choice of columns could bring it within the limit, and choosing takes seconds."""
    if (filled := sum(bool(column.count()) for column in glimpse.frame)) > _FAR_TOO_WIDE:
        raise OddflowError(
            f"{filled:,} columns are too many for the automatic detector. Save the table with one "
            "row for each example, or use Detect Outlier (HBOS) in a process."
        )


def _as_numbers(text: pl.Series) -> pl.Series:
    """Or as it is, if any of it is not a plain number."""
    for kind in (pl.Int64, pl.Float64):
        if (numbers := text.cast(kind, strict=False)).count() == text.count():
            return numbers
    return text
