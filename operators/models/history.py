"""What a model that looks back carries from one run to the next.

A file may come twice, come again mended, or overlap the one before. So the last run's rows stay
open: they are kept beside the state from before them, and the next run may replace any of them.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.context import Context, silent
from oddflow.engine.errors import OddflowError, Tally
from oddflow.engine.matching import matched
from oddflow.engine.memory import State
from oddflow.engine.model import AnomalyModel
from oddflow.engine.scorer import BoundScorer
from oddflow.engine.storage.state_file import Contents, StateFile
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey
from oddflow.operators.expressions.groups import group_names
from oddflow.operators.expressions.syntax import Expression
from oddflow.operators.prepare.formulas import Formula

_KEYS = ["series", "time"]
_MOST_FINGERPRINTS = 1000
_TELLING_ROWS = 10
"""Two files that share fewer different rows than this may be alike by chance."""


class Fingerprint(NamedTuple):
    rows: int
    digest: str

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Fingerprint":
        text = rows.select(pl.struct(pl.all()).struct.json_encode().str.join()).item()
        return cls(len(rows), hashlib.sha256(text.encode()).hexdigest())


@dataclass(frozen=True)
class _Past:
    before: State = field(default_factory=dict)
    """The model's memory without the open rows."""
    after: State = field(default_factory=dict)
    """And with them."""
    open: pl.DataFrame | None = None
    """The `series` and `time` of the last run's rows, and their columns as the struct `row`."""
    closed: pl.DataFrame | None = None
    """Each `series` in `before`, with its latest `time` there."""
    shares_times: bool = False
    """Whether two rows of a series have ever had the same time."""
    runs: tuple[Fingerprint, ...] = ()
    """Where there are no times, this is how a file is known again. The last run comes last."""


class History:
    """Scores new rows as if they stood in one table with the rows of all earlier runs."""

    def __init__(self, model: AnomalyModel, path: Path) -> None:
        if any(Expression(formula.text).look_back is None for formula in _formulas(model)):
            raise OddflowError(
                "a window in the model looks ahead, so a day's last rows need the next day's. "
                "Remove `state`, or retrain with windows that look back.",
                parameter="state",
            )
        self.model, self._file = model, StateFile(path)
        self._model_digest = model.with_threshold(None).digest()
        contents = self._file.read()
        self._past = _Past() if contents is None else self._restored(contents)

    def score(self, table: Table, ctx: Context, may_repeat: bool = True) -> Table:
        """Unless `may_repeat`, rows without a time are new even if they equal the last ones."""
        if self.model.row_wise:
            ctx.notice("the model scores each row on its own, so `state` keeps no history.")
        if self.model.row_wise or not len(table):
            return self._scored(table, self._past.after, ctx)[0]
        # A day is judged by its own rows, whichever others are scored along with them.
        own = replace(ctx, on_survey=None)
        if (rows := _timed_rows(self.model, table)) is None:
            scored, self._past = self._by_content(table, own, may_repeat)
        else:
            scored, self._past = self._by_time(table, rows, own)
        if ctx.on_survey:
            ctx.on_survey(Survey.of(self.model, scored, self.model.profile))
        return scored

    def _scored(self, table: Table, state: State, ctx: Context) -> tuple[Table, State]:
        scorer = BoundScorer(self.model, table.schema, state)
        return scorer(table, ctx), scorer.state

    def _by_content(self, table: Table, ctx: Context, may_repeat: bool) -> tuple[Table, _Past]:
        past, raw = self._past, table.in_original_units()
        rows = raw.select([column.name for column in raw.schema if column.kind != "other"]).frame
        runs, before, own = past.runs, past.after, Fingerprint.of(rows)
        if may_repeat and runs and Fingerprint.of(rows.head(runs[-1].rows)) == runs[-1]:
            ctx.count("again", _again(runs[-1].rows))
            runs, before = runs[:-1], past.before
        elif may_repeat and own in runs and rows.n_unique() >= _TELLING_ROWS:
            raise self._too_old()
        scored, after = self._scored(table, before, ctx)
        return scored, _Past(before, after, runs=(*runs, own)[-_MOST_FINGERPRINTS:])

    def _by_time(self, table: Table, new: pl.DataFrame, ctx: Context) -> tuple[Table, _Past]:
        past, timed = self._past, new.drop_nulls("time")
        if timed.is_empty():
            return self._scored(table, past.after, ctx)[0], past
        last = timed.clear() if past.open is None else past.open
        closed = last.select(_KEYS).clear() if past.closed is None else past.closed
        if last.schema["time"] != new.schema["time"]:
            raise OddflowError(
                f'the times here are of another type than those in "{self._file.path}". Set '
                "`types` where they are read.",
                parameter="state",
            )
        shares_times = past.shares_times or timed.select(_KEYS).is_duplicated().any()
        is_late = _are_late(new, closed, last, shares_times)
        timed = new.filter(~is_late).drop_nulls("time")
        if timed.is_empty():
            raise self._too_old()

        kept = _not_replaced(last, timed, shares_times)
        ctx.count("again", _again(len(last) - len(kept)))
        # A row that is dated in the future stays open, or it would make all that follow late.
        is_over = kept["time"] <= _earliest(kept, timed).fill_null(timed["time"].max())
        over, between = kept.filter(is_over), kept.filter(~is_over)
        before = past.after if len(over) == len(last) else self._advanced(past.before, over, table)

        table = table.in_original_units() if len(between) else table
        in_time = table.take(~is_late) if is_late.any() else table
        scored, after = self._scored(_with_more(in_time, between), before, ctx)
        if len(between):
            scored = scored.take(slice(len(in_time)))
        if is_late.any():
            wording = "{count} from before the last run: scored without history, and not kept."
            ctx.count("late", Tally(int(is_late.sum()), wording))
            late = self._scored(table.take(is_late), {}, silent())[0]
            order = np.argsort(np.argsort(is_late.to_numpy(), kind="stable"))
            scored = scored.append(late).take(order)
        closed = pl.concat([closed, over.select(_KEYS)]).group_by("series").max().sort("series")
        still_open = pl.concat([between, timed], how="vertical_relaxed")
        return scored, _Past(before, after, still_open, closed, shares_times)

    def _advanced(self, state: State, rows: pl.DataFrame, like: Table) -> State:
        if rows.is_empty():
            return state
        return self._scored(_with_more(like.take(slice(0)), rows), state, silent())[1]

    def _too_old(self) -> OddflowError:
        return OddflowError(
            f'these rows are older than the last run in "{self._file.path}", and only the last run '
            "can be repeated. To score earlier days again, start from them with a new `state`.",
            parameter="state",
            code="too_old",
        )

    # The file

    def save(self) -> None:
        past = self._past
        facts = {"model": self._model_digest, "shares_times": past.shares_times, "runs": past.runs}
        tables = {f"before/{key}": rows for key, rows in past.before.items()}
        tables |= {f"after/{key}": rows for key, rows in past.after.items()}
        if past.open is not None and past.closed is not None:
            tables |= {"open": past.open, "closed": past.closed}
        self._file.write(Contents(facts, tables))

    def _restored(self, contents: Contents) -> _Past:
        facts, tables = contents
        if facts.get("model") != self._model_digest:
            raise OddflowError(
                f'"{self._file.path}" holds the history of another model. After retraining, delete '
                "it or give a new path as `state`.",
                parameter="state",
                code="other_model",
            )
        return _Past(
            _within(tables, "before/"),
            _within(tables, "after/"),
            tables.get("open"),
            tables.get("closed"),
            facts["shares_times"],
            tuple(Fingerprint(*run) for run in facts["runs"]),
        )


def _within(tables: Mapping[str, pl.DataFrame], folder: str) -> State:
    return {key.removeprefix(folder): t for key, t in tables.items() if key.startswith(folder)}


def _again(rows: int) -> Tally:
    return Tally(rows, "{count} of the last run came again: scored afresh, and counted once.")


def _formulas(model: AnomalyModel) -> list[Formula]:
    return [part for part in model.parts() if isinstance(part, Formula)]


def _clock_columns(model: AnomalyModel) -> tuple[list[str], set[tuple[str, ...]]]:
    """The columns that tell the model's series apart, and each order that it follows."""
    windows = [formula for formula in _formulas(model) if formula.order_by]
    carried = list(dict.fromkeys(column for basis in model.bases for column in basis.carried))
    groups = [column.name for column in carried if column.role == "group"]
    times = tuple(column.name for column in carried if column.role == "time")
    groups += [name for formula in windows for name in formula.per]
    groups += [part.group_column for part in model.parts() if hasattr(type(part), "group_column")]
    return list(dict.fromkeys(groups)), {formula.order_by for formula in windows} or {times}


def _timed_rows(model: AnomalyModel, table: Table) -> pl.DataFrame | None:
    """`table` in the form of `_Past.open`; None unless one of its columns orders all windows."""
    groups, (order, *others) = _clock_columns(model)
    raw = table.in_original_units()
    if others or len(order) != 1 or not raw.schema.find(order[0]):
        return None
    if not raw.history:
        raw = matched(raw, model.raw_columns)
    time, groups = raw[order[0]], [name for name in groups if raw.schema.find(name)]
    if time.dtype in (pl.Date, pl.Datetime):
        time = time.dt.epoch("us")
    elif time.dtype.is_numeric():
        time = time.cast(pl.Float64).fill_nan(None)
    wanted = [*(column.name for column in model.raw_columns), *groups, *order]
    columns = {name: raw[name] for name in wanted if raw.schema.find(name)}
    series = group_names([raw[name] for name in groups], len(raw))
    return pl.DataFrame({"series": series, "time": time, "row": pl.DataFrame(columns).to_struct()})


def _earliest(rows: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    """For each of `rows`, the first time of its series `among` others."""
    return _times_of(rows, among.group_by("series").agg(pl.col("time").min()))


def _latest(rows: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    return _times_of(rows, among.group_by("series").agg(pl.col("time").max()))


def _times_of(rows: pl.DataFrame, by_series: pl.DataFrame) -> pl.Series:
    return rows.select("series").join(by_series, "series", "left", maintain_order="left")["time"]


def _are_late(
    new: pl.DataFrame, closed: pl.DataFrame, last: pl.DataFrame, shares_times: bool
) -> pl.Series:
    """Where rows share times, a time is not over until its series has had a later one."""
    end = _times_of(new, closed)
    is_late = new["time"] <= end
    if shares_times:
        is_late &= (new["time"] < end) | (_earliest(new, last) > end).fill_null(False)
    return is_late.fill_null(False)


def _not_replaced(last: pl.DataFrame, new: pl.DataFrame, shares_times: bool) -> pl.DataFrame:
    """A new row replaces those of its series and time. But where rows share times, the cut between
    two files may fall within one, and there only an equal row is replaced."""
    comes_again = last.select(_KEYS).to_struct().is_in(new.select(_KEYS).to_struct().implode())
    if shares_times and comes_again.any():
        both = pl.concat([last, new], how="vertical_relaxed").to_struct()
        is_equal = both[: len(last)].is_in(both[len(last) :].implode())
        comes_again &= is_equal | (_latest(last, last) != _earliest(last, new))
    return last.filter(~comes_again)


def _with_more(table: Table, rows: pl.DataFrame) -> Table:
    """`table`, and below it some open rows, which are blank in the columns that were not kept."""
    if rows.is_empty():
        return table
    raw, more = table.in_original_units(), rows["row"].struct.unnest()
    more = more.rename({name: raw.schema.require(name).name for name in more.columns})
    both = Table(pl.concat([raw.frame, more], how="diagonal_relaxed"), raw.roles)
    return both.with_history(raw.history)
