"""What the report says. `page.html.jinja` lays it out."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oddflow.engine.errors import counted
from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.metrics import Ranking
from oddflow.operators.scoring.distribution import Distribution, bar_height, count_ticks
from oddflow.operators.scoring.drift import drift_of
from oddflow.operators.scoring.findings import (
    Finding,
    amounts_at_risk,
    findings,
    identifying_columns,
)
from oddflow.operators.scoring.performance import Performance, title_of
from oddflow.operators.scoring.reasons import Cause, causes, has_reasons
from oddflow.operators.scoring.report.excerpt import Excerpt
from oddflow.operators.scoring.report.series import series_section
from oddflow.operators.scoring.scores import oddest_rows, read_flags, read_scores, worst_rows
from oddflow.operators.scoring.series.chronicle import Chronicle, is_over_time
from oddflow.operators.scoring.verdicts.file import NOTE, verdicts_in
from oddflow.operators.scoring.wording import measured, money, percent, readable, verbatim

_REASONS = 3
_MOST_COLUMNS = 40
_MOST_METRIC_ROWS = 8
_MOST_PROCESS_TEXT = 50_000
_PASSWORDS = re.compile(
    r"(://[^\s:/@]*:)\S{1,256}(?=@)|(\b(?:password|pwd)=)[^\s&;\"']+", re.IGNORECASE
)


class TopRow(NamedTuple):
    place: int
    ids: dict[str, object]
    score: float
    flagged: bool
    verdict: str | None
    causes: list[Cause]
    cells: dict[str, object]
    cells_left_out: int


def render_report(
    title: str,
    scored: Table,
    excerpt: Excerpt,
    per: Performance | None,
    top: int,
    process_text: str,
    amount: str | None = None,
) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (counted, measured, money, percent, readable, title_of, verbatim)
    environment.filters |= {function.__name__: function for function in filters}
    distribution = Distribution.of(scored, excerpt.left_out)
    model = scored.origin.model if scored.origin and has_reasons(scored) else None
    regular = scored.in_original_units().schema.with_role("regular")
    keys = {column.name for column in scored.schema if column.role in ("time", "group")}
    is_whole_series = excerpt.left_out is None and not amount and is_over_time(scored.shown())
    chronicle = Chronicle.of(scored) if is_whole_series else None
    found = [] if chronicle and chronicle.bands else findings(scored, amount)  # incidents say it
    at_risk = _at_risk(scored, amount)
    listed = oddest_rows(scored, top) if at_risk is None else worst_rows(at_risk, top)
    return environment.get_template("page.html.jinja").render(
        title=title,
        version=version("oddflow"),
        rows=excerpt.rows,
        places=excerpt.places,
        drift=drift_of(excerpt.survey) if excerpt.survey else [],
        columns=sum(c.name not in keys for c in (model.raw_columns if model else regular)),
        has_model=model is not None,
        histogram=distribution and _histogram(distribution),
        series=chronicle and series_section(chronicle),
        findings=_with_ids(scored, found),
        in_findings=len({row for finding in found for row in finding.rows.tolist()}),
        top_rows=_top_rows(scored, listed),
        amount=amount,
        at_risk=at_risk,
        total_at_risk=None if at_risk is None else float(np.nansum(at_risk)),
        verdicts=verdicts_in(scored),
        caveats=() if per is None else per.caveats,
        metrics={} if per is None else _metrics(per),
        curves={} if per is None else _curves(per.curves),
        # A database address may hold a password, and a report is made to be passed on.
        process=_PASSWORDS.sub(r"\1\2***", process_text[:_MOST_PROCESS_TEXT]),
        process_is_cut=len(process_text) > _MOST_PROCESS_TEXT,
    )


def _histogram(distribution: Distribution) -> dict[str, Any]:
    """Places and heights run from 0 to 1."""
    scores, axis, counts, flagged, threshold, by_group, first_outlier = distribution
    cut = min(by_group.values()) if by_group else first_outlier if threshold is None else threshold
    tallest = bar_height(counts).max()
    odd = np.zeros_like(counts) if flagged is None else flagged
    return {
        "scored": int(counts.sum()),
        "flagged": None if flagged is None else int(flagged.sum()),
        "median": float(np.quantile(scores, 0.5, method="nearest")),
        "highest": float(scores.max()),
        "bars": list(
            zip(counts, bar_height(counts) / tallest, bar_height(odd) / tallest, strict=True)
        ),
        "x_ticks": [(axis.place(tick), readable(tick, 8)) for tick in axis.ticks(8)],
        "y_ticks": [(bar_height(n) / tallest, f"{n:,}") for n in count_ticks(counts.max())],
        "is_even": axis.knee is None,
        "threshold": threshold,
        "groups": [(name, level, axis.place(level)) for name, level in by_group.items()],
        "first_outlier": first_outlier,
        "cut": None if cut is None else axis.place(cut),
    }


def _at_risk(scored: Table, amount: str | None) -> Floats | None:
    """Each outlier's amount, and NaN for the other rows. None if there is nothing to rank."""
    flags = read_flags(scored)
    if not amount or flags is None or not flags.any():
        return None
    return np.where(flags, amounts_at_risk(scored, amount), np.nan)


def _with_ids(scored: Table, kinds: list[Finding]) -> list[tuple[Finding, dict[str, object]]]:
    """Each with what identifies its worst row."""
    shown = scored.in_original_units()
    names = identifying_columns(shown)
    return [
        (found, {name: shown[name][int(found.rows[0])] for name in names if name != found.column})
        for found in kinds
    ]


def _top_rows(scored: Table, rows: Ints) -> list[TopRow]:
    scores = read_scores(scored)
    reasons = causes(scored, rows, _REASONS) if has_reasons(scored) else None
    top = scored.take(rows).in_original_units()
    ids = identifying_columns(scored.in_original_units())
    # A label, a cluster or an ignored date says more than the twentieth attribute.
    context_first = sorted(top.schema, key=lambda column: column.role == "regular")
    others = [
        c.name for c in context_first if c.role not in ("score", "outlier") and c.name not in ids
    ]
    flags, verdicts = top.result("outlier"), verdicts_in(top)
    if verdicts is not None:
        others.remove(verdicts.name)
        others = [name for name in others if name != NOTE or top[name].count()]
    return [
        TopRow(
            place=row,
            ids={name: top[name][at] for name in ids},
            score=float(scores[row]),
            flagged=flags is not None and bool(flags[at]),
            verdict=None if verdicts is None else verdicts[at],
            causes=reasons[at] if reasons else [],
            cells={name: top[name][at] for name in others[:_MOST_COLUMNS]},
            cells_left_out=len(others[_MOST_COLUMNS:]),
        )
        for at, row in enumerate(rows.tolist())
    ]


def _metrics(per: Performance) -> dict[str, list[object]]:
    shown = per.frame.head(_MOST_METRIC_ROWS)
    return {column.name: column.to_list() for column in shown if column.is_not_null().any()}


def _curves(rankings: Mapping[str, Ranking]) -> dict[str, dict[str, str]]:
    def line(x: Floats, y: Floats) -> str:
        return " ".join(f"{a:.4f},{1 - b:.4f}" for a, b in zip(x, y, strict=True))

    return {
        name: {"roc": line(*ranking.roc_line), "precision": line(*ranking.precision_line)}
        for name, ranking in rankings.items()
    }
