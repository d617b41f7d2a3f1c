"""What `oddflow detect` found: the verdict, the kinds of outlier, and the oddest rows."""

import re

import polars as pl

from oddflow.cli.terminal import cell, show, show_grid
from oddflow.engine.errors import counted
from oddflow.engine.scorer import Counts
from oddflow.engine.table import Table
from oddflow.operators.scoring.findings import Finding, findings, identifying_columns, verdict
from oddflow.operators.scoring.series.incidents import worst_incidents
from oddflow.operators.scoring.verdicts.file import verdicts_in
from oddflow.operators.scoring.wording import readable

_MOST_FINDINGS = 12
_MOST_CELLS = 200


def show_answer(
    scored: Table, top: Table, incidents: Table | None, unreadable: pl.DataFrame
) -> None:
    """`top` is from Explain Outliers. Series have `incidents`, and other tables findings."""
    flagged = Counts.of(scored).outliers or 0
    if len(unreadable):
        _show_unreadable(unreadable)
    if flagged or not len(unreadable):
        show(f"\n{verdict(flagged, len(scored))}", bold=True)
    names = identifying_columns(scored.shown())
    if incidents is None:
        _show_findings(scored, names)
    elif len(incidents):
        _show_incidents(incidents.frame)
    _show_top(top, names, bool(flagged), verdicts_in(scored))


def _show_findings(scored: Table, names: list[str]) -> None:
    found, shown = findings(scored), scored.shown()
    for number, finding in enumerate(found[:_MOST_FINDINGS], 1):
        show(f"{number:>4}. {finding}")
        show(f"      {_worst_case(finding, shown, names)}")
    if rest := found[_MOST_FINDINGS:]:
        rows = counted(sum(len(finding.rows) for finding in rest), "row")
        show(f"      and {counted(len(rest), 'lesser kind')}, in {rows}")


def _show_incidents(incidents: pl.DataFrame) -> None:
    show(
        f"\n{counted(len(incidents), 'incident')}{', worst first' * (len(incidents) > 1)}:",
        bold=True,
    )
    worst = worst_incidents(incidents, _MOST_FINDINGS)
    for number, incident in enumerate(worst.iter_rows(named=True), 1):
        ends = dict.fromkeys(readable(incident[end], 12) for end in ("start", "end"))
        where = filter(None, (cell(incident["series"]), " to ".join(ends)))
        show(f"{number:>4}. {', '.join(where)} ({counted(incident['count'], 'row')})")
        show(f"      {incident['reason'] or 'with no reason to give'}")
    if rest := len(incidents) - len(worst):
        show(f"      and {counted(rest, 'lesser incident')}")


def _show_unreadable(cells: pl.DataFrame) -> None:
    show(f"\n{counted(len(cells), 'cell')} could not be read, and counted as blank:", bold=True)
    columns = ["file"] * (cells["file"].n_unique() > 1) + ["line", "column", "text"]
    show_grid(columns, cells.head(_MOST_CELLS).select(columns).rows())
    if len(cells) > _MOST_CELLS:
        show(f"  and {len(cells) - _MOST_CELLS:,} more. See `--missing-values` and `--types`.")


def _worst_case(finding: Finding, table: Table, names: list[str]) -> str:
    row, cause = int(finding.rows[0]), finding.causes[0]
    known_by = ", ".join(filter(None, (cell(table[n][row]) for n in names if n != cause.column)))
    return f"row {row + 1}{f' ({known_by})' if known_by else ''}: {cause.phrase}"


def _show_top(top: Table, names: list[str], has_flags: bool, verdicts: pl.Series | None) -> None:
    # The data may have taken their names, but these come before its own columns.
    number = top.columns[0]
    why = next(name for name in top.columns if re.fullmatch(r"why(_\d+)?", name))
    scores, flags = top.result("score"), top.result("outlier")
    assert scores is not None and flags is not None
    columns = [top[number], *(top[name] for name in names), scores.round(2)]
    columns += [flags.replace_strict({True: "yes"}, default="")] * has_flags
    if verdicts is not None:
        columns.append(verdicts.gather(top[number] - 1).fill_null(""))
    rows = [[*map(_short, row[:-1]), row[-1]] for row in zip(*columns, top[why], strict=True)]
    heading = "The oddest" if has_flags else "For comparison, the oddest"
    show(f"\n{heading} {counted(len(top), 'row').removeprefix('1 ')}:", bold=True)
    show_grid([*(column.name for column in columns), "why"], rows, fit=False)


def _short(value: object) -> object:
    return cell(value) if isinstance(value, str) else value
