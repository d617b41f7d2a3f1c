"""`oddflow detect`: builds the automatic process for a file, runs it, and tells what it found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from oddflow.cli.answer import show_answer
from oddflow.cli.one_off import for_command_line, in_command_terms, reading_data
from oddflow.cli.saving import check_process_path, save_process
from oddflow.cli.terminal import progress_bar, show, show_grid, tell, tell_problem
from oddflow.engine.checking.check import check
from oddflow.engine.checking.plan import Plan
from oddflow.engine.errors import InvalidProcess, OddflowError, Problem, counted, listed
from oddflow.engine.process.document import loads
from oddflow.engine.running.cache import Cache
from oddflow.engine.running.events import Event, Remarked
from oddflow.engine.running.runner import Runner
from oddflow.engine.table import Table
from oddflow.operators.files.unreadable import UnreadableCells
from oddflow.operators.scoring.verdicts.identity import RESULT_NAME
from oddflow.processes.first_look import first_look
from oddflow.processes.quickstart import process_text
from oddflow.processes.triage import Triage, triage


@dataclass(frozen=True)
class Choices:
    """What the user says about the columns."""

    ids: list[str]
    label: str | None
    ignore: list[str]
    use: list[str]
    time: str | None
    groups: list[str]


@dataclass(frozen=True)
class Outputs:
    rows: str | None
    report: str | None
    model: str | None
    process: Path | None


def detect_outliers(
    data: str,
    reading: Mapping[str, Any],
    choices: Choices,
    outputs: Outputs,
    top: int,
    verdicts: str | None,
) -> None:
    if verdicts and not Path(verdicts).is_file():  # which to Review is a file not yet begun
        raise OddflowError(f'there is no verdict file "{verdicts}". Correct `--verdicts`.')
    if outputs.process:
        check_process_path(outputs.process)
    holds_verdicts = verdicts and Path(data).exists() and Path(verdicts).samefile(data)

    def choose(table: Table) -> Triage:
        # The columns that an earlier run added would give the answer away.
        added = filter(RESULT_NAME.fullmatch, table.columns if holds_verdicts else ())
        try:
            return triage(table, **asdict(replace(choices, ignore=[*choices.ignore, *added])))
        except OddflowError as error:  # of the options, and not of reading
            raise InvalidProcess([error.problem]) from error

    with in_command_terms():
        with reading_data():
            rows, columns, reading, read, remarks = first_look(data, reading, Path(), choose)
        _show_columns(rows, columns)
        for remark in remarks:
            tell_problem(for_command_line(Problem(remark, "notice")))
        text = process_text(
            data,
            columns,
            reading=reading,
            top=top,
            verdicts=verdicts,
            output=outputs.rows,
            report=outputs.report,
            model=outputs.model,
        )
        plan, cache = check(loads(text)), Cache()
        if read:
            cache.put(plan.steps["read"].key, read)
        results, unreadable = _run(plan, cache)
    show_answer(results["scored"], results["reasons"], results.get("incidents"), unreadable)
    if metrics := results.get("metrics"):
        show(
            f'\nAgainst the label "{columns.label}": ROC AUC {metrics["auc"][0]:.3f}, '
            f"average precision {metrics['average_precision'][0]:.3f}."
        )
    elif choices.label:
        tell(f'notice: "{choices.label}" does not hold exactly two values, so there is no ROC AUC.')
    for file in filter(None, (outputs.rows, outputs.report, outputs.model)):
        tell(f"Wrote {file}")
    if outputs.process:
        save_process(text, Path(), outputs.process)


def _run(plan: Plan, cache: Cache) -> tuple[dict[str, Any], pl.DataFrame]:
    """The outputs, and the cells that could not be read."""
    unreadable = pl.DataFrame()
    with progress_bar() as show_progress:

        def listen(event: Event) -> None:
            nonlocal unreadable
            show_progress(event)
            if not isinstance(event, Remarked) or event.problem.severity == "hint":
                return
            if isinstance(event.problem.content, UnreadableCells):
                unreadable = event.problem.content.cells
            else:
                tell_problem(for_command_line(event.problem))

        results = Runner(listen, cache).run(plan)
    return results, unreadable


def _show_columns(rows: int, columns: Triage) -> None:
    shape = counted(rows, "row")
    if series := columns.series:
        shape += " of one series" if series.number == 1 else f" of {series.number:,} series"
        shape += f" (by {listed(series.groups)})" if series.groups else ""
        shape += f', in the order of "{series.time}"' if series.time else ", in the file's order"
    show(f"{shape}. Using {counted(len(columns.used), 'column')}: {listed(columns.used, 30)}.")
    if columns.codes:
        show(f"Taken as categories, not amounts: {listed(columns.codes, 30)}.")
    asides = [(name, role, reason) for name, (role, reason) in columns.set_aside.items()]
    if asides := [aside for aside in asides if aside[1] not in ("time", "group")]:
        show("Set aside (change this with `--id`, `--label`, `--ignore` and `--use`):")
        show_grid(("column", "as", "why"), asides, fit=False)
