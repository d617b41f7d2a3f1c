"""`oddflow detect`: builds the automatic process for a file, runs it, and tells what it found."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oddflow.cli.one_off import for_command_line, in_command_terms, reading_data
from oddflow.cli.saving import check_process_path, save_process
from oddflow.cli.terminal import cell, progress_bar, show, show_grid, tell, tell_problem
from oddflow.engine.checking.check import check
from oddflow.engine.checking.plan import Plan
from oddflow.engine.context import silent
from oddflow.engine.errors import counted, listed
from oddflow.engine.process.document import loads
from oddflow.engine.process.strict_yaml import scalar
from oddflow.engine.running.events import Event, Remarked
from oddflow.engine.running.runner import Runner
from oddflow.engine.table import Table
from oddflow.operators.data.read import Read
from oddflow.operators.scoring.wording import contrasted
from oddflow.processes.quickstart import process_text
from oddflow.processes.triage import Triage, triage

_LEAST_SHARE = 0.1
"""A reason below this share is left to the report."""


@dataclass(frozen=True)
class Choices:
    ids: list[str]
    label: str | None
    ignore: list[str]
    use: list[str]
    top: int


def detect_outliers(
    data: str,
    reading: Mapping[str, Any],
    choices: Choices,
    output: str | None,
    report: str | None,
    process_file: Path | None,
) -> None:
    if process_file:
        check_process_path(process_file)
    with in_command_terms():
        # Only the values show which columns are ids, and ids must be read as text to come out as
        # they were written. So this look comes first, and the process reads the file for itself.
        with reading_data():
            table = Read(path=data, **reading).run(silent()).exa
        columns = triage(table, choices.ids, choices.label, choices.ignore, choices.use)
        _show_columns(len(table), columns)
        del table
        text = process_text(
            data, columns, reading=reading, top=choices.top, output=output, report=report
        )
        results = _run(check(loads(text)))
    _show_reasons(results["reasons"])
    if metrics := results.get("metrics"):
        show(
            f'\nAgainst the label "{columns.label}": ROC AUC {metrics["auc"][0]:.3f}, '
            f"average precision {metrics['average_precision'][0]:.3f}."
        )
    elif choices.label:
        tell(f'notice: "{choices.label}" does not hold exactly two values, so there is no ROC AUC.')
    for file in filter(None, (output, report)):
        tell(f"Wrote {file}")
    if process_file:
        save_process(text, Path(), process_file)


def _run(plan: Plan) -> dict[str, Any]:
    with progress_bar() as show_progress:

        def listen(event: Event) -> None:
            show_progress(event)
            if isinstance(event, Remarked) and event.problem.severity != "hint":
                tell_problem(for_command_line(event.problem))

        return Runner(listen).run(plan)


def _show_columns(rows: int, columns: Triage) -> None:
    used = f"{counted(len(columns.used), 'column')}: {listed(columns.used, 30)}"
    show(f"{counted(rows, 'row')}. Using {used}.")
    if columns.set_aside:
        show("Set aside (change this with `--id`, `--label`, `--ignore` and `--use`):")
        asides = [(name, role, reason) for name, (role, reason) in columns.set_aside.items()]
        show_grid(("column", "as", "why"), asides, fit=False)


def _show_reasons(top: Table) -> None:
    # By place, as the data may have taken their names: the row's number, then four for each reason.
    number, *ours = (column.name for column in top.schema.with_role("ignore"))

    def why(row: Mapping[str, Any]) -> str:
        reasons = []
        for place in range(3):
            name, value, usual, share = (row[part] for part in ours[4 * place : 4 * place + 4])
            if name is not None and (place == 0 or share >= _LEAST_SHARE):
                reasons.append(f"{cell(name)} {_beside_usual(value, usual)}")
        return "; ".join(reasons)

    leading = [number, *(c.name for c in top.schema.with_role("id")[:2])]
    leading += [column.name for column in top.schema.with_role("score")]
    rows = top.frame.rows(named=True)
    show(f"\nThe oddest {counted(len(rows), 'row')}:", bold=True)
    show_grid(
        [*leading, "why"], [[*(row[n] for n in leading), why(row)] for row in rows], fit=False
    )


def _beside_usual(value: object, usual: object) -> str:
    # Reasons of mixed kinds share one text column.
    typed, typed_usual = (scalar(v) if isinstance(v, str) else v for v in (value, usual))
    if isinstance(typed_usual, float) and type(typed) is int:
        # A whole number, such as a year, is best compared with one.
        value, usual = typed, round(typed_usual) if abs(typed_usual) >= 100 else typed_usual
    elif isinstance(typed_usual, float):
        value, usual = typed, typed_usual
    shown, shown_usual = map(cell, contrasted(value, usual))
    return shown if shown_usual in ("", shown) else f"{shown} (usually {shown_usual})"
