"""What a run produced, gathered from its events without keeping its tables."""

import math
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from oddflow.cli.alarms import Alarms
from oddflow.cli.terminal import show, show_grid
from oddflow.engine.checking.plan import Plan, Source
from oddflow.engine.errors import counted
from oddflow.engine.points import Ints
from oddflow.engine.running.chains import BatchSink
from oddflow.engine.running.events import Event, Finished, Streamed
from oddflow.engine.schema import Schema
from oddflow.engine.scorer import Counts
from oddflow.engine.storage.commit import Commit
from oddflow.engine.table import Table
from oddflow.operators.scoring.scores import oddest_rows

TOP_ROWS = 5
_SMALL_TABLE = 12


def highlights(table: Table) -> Ints:
    """The places of the rows to show: the oddest of a scored table, or the first of any other."""
    if table.schema.with_role("score"):
        return oddest_rows(table, TOP_ROWS)
    return np.arange(min(len(table), _SMALL_TABLE))


@dataclass
class Digest:
    """One table, which may arrive in batches."""

    name: str
    counts: Counts = field(default_factory=Counts)
    top: pl.DataFrame | None = None
    """The oddest rows of a scored table, or the first of any other."""
    _ranks: list[tuple[bool, float]] = field(default_factory=list)
    """Whether each of the oddest is like nothing in training, which comes first, and its score."""

    def add(self, counts: Counts, rows: Table, places: Ints) -> None:
        """`rows` are a batch's `highlights`, and `places` tells where they stand in it."""
        scores = rows.result("score")
        if scores is None:
            self.top = rows.to_polars() if self.top is None else self.top
        else:
            self._keep_oddest(rows, scores, pl.Series(places))
        self.counts += counts

    def _keep_oddest(self, oddest: Table, scores: pl.Series, places: pl.Series) -> None:
        surprising = oddest.origin.surprising_rows if oddest.origin else None
        firsts = [False] * len(oddest) if surprising is None else surprising.tolist()
        own = list(zip(firsts, scores.cast(float).fill_null(math.inf), strict=True))
        if len(self._ranks) == TOP_ROWS and all(rank <= self._ranks[-1] for rank in own):
            return
        ranks = [*self._ranks, *own]
        shown = oddest.shown()
        order = {"id": 0, "score": 1, "outlier": 2, "label": 3, "cluster": 4}
        names = [c.name for c in sorted(shown.schema, key=lambda c: order.get(c.role, 5))]
        rows = pl.DataFrame([shown[name] for name in names])
        if "row" not in shown.schema:  # Explain Outliers has numbered its rows already
            rows.insert_column(0, (places.cast(pl.Int64) + self.counts.rows + 1).alias("row"))
        both = rows if self.top is None else pl.concat([self.top, rows], how="vertical_relaxed")
        kept = sorted(range(len(ranks)), key=ranks.__getitem__, reverse=True)[:TOP_ROWS]
        self.top, self._ranks = both[kept], [ranks[at] for at in kept]

    def show(self, with_rows: bool) -> None:
        facts = [counted(self.counts.rows, "row")]
        if self.counts.outliers is not None:
            facts.append(counted(self.counts.outliers, "outlier"))
        if self.counts.unscored:
            facts.append(f"{self.counts.unscored:,} without a score")
        show(f"{self.name}: {', '.join(facts)}", bold=True)
        if with_rows and self.top is not None and len(self.top):
            top = self.top if self.counts.rows <= _SMALL_TABLE else self.top.head(TOP_ROWS)
            filled = pl.DataFrame([c for c in top if c.null_count() < len(c)])
            show_grid(filled.columns, filled.rows())


@dataclass
class Summary:
    plan: Plan
    vouches: bool = False
    """Whether the exit code will say that the data was checked and clean."""
    digests: dict[Source, Digest] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    commit: Commit = field(default_factory=Commit)
    alarms: Alarms = field(init=False)

    def __post_init__(self) -> None:
        """The tables that leave the process are its outputs and those that it writes."""
        self.alarms = Alarms(self.plan, self.vouches)
        self._names: dict[Source, str] = {}
        for name, source in self.plan.outputs.items():
            self._names.setdefault(self._before_writers(source), name)
        for step in self.plan.steps.values():
            if isinstance(step.operator, BatchSink) and "exa" in step.sources:
                self._names.setdefault(self._before_writers(step.sources["exa"]), step.name)
        if not self._names:  # as in a process that was only ever looked at in the editor
            tables = (Source(name, "exa") for name in reversed(self.plan.steps))
            self._names = {s: s.step for s in islice(filter(self._is_scored, tables), 1)}

    def listen(self, event: Event) -> None:
        self.alarms.listen(event)
        if isinstance(event, Streamed) and len(event.step) == 1:
            if digest := self._digest(Source(event.step[0], event.port)):
                digest.add(event.counts, event.highlights, event.places)
        elif isinstance(event, Finished) and len(event.step) == 1:
            step = self.plan.steps[event.step[0]]
            self.seconds[step.name] = event.result.seconds
            for port, value in event.result.outputs.items():
                if isinstance(value, Table) and (digest := self._digest(Source(step.name, port))):
                    places = highlights(value)
                    digest.add(Counts.of(value), value.take(places), places)

    @property
    def outliers(self) -> int | None:
        """The most rows flagged in any table that leaves; None if none has flags.

        A share of the training rows is always flagged, so where a model is applied to new rows,
        only those count. They count even if they reach no table that leaves.
        """
        counts = [digest.counts for digest in self.digests.values()]
        new = [count.new_outliers for count in counts if count.new_outliers is not None]
        new += self.alarms.outliers
        return max(new or (c.outliers for c in counts if c.outliers is not None), default=None)

    def show(self, most_grids: int | None = None) -> None:
        for number, digest in enumerate(self.digests.values()):
            digest.show(with_rows=most_grids is None or number < most_grids)

    def as_json(self) -> dict[str, Any]:
        return {
            "outliers": self.outliers,
            "drift": [
                {"step": "/".join(step), **drift._asdict()} for step, drift in self.alarms.drift
            ],
            "tables": {
                d.name: {
                    "rows": d.counts.rows,
                    "unscored": d.counts.unscored,
                    "outliers": d.counts.outliers,
                }
                for d in self.digests.values()
            },
            "written": [str(t.place) for t in self.commit.written if t.table is None],
            "written_tables": [
                {"database": str(t.place), "table": t.table} for t in self.commit.written if t.table
            ],
            "steps": {name: round(seconds, 4) for name, seconds in self.seconds.items()},
        }

    def _digest(self, source: Source) -> Digest | None:
        """None for a table that does not leave the process."""
        name = self._names.get(source)
        return None if name is None else self.digests.setdefault(source, Digest(name))

    def _before_writers(self, source: Source) -> Source:
        step = self.plan.steps.get(source.step)
        if step and isinstance(step.operator, BatchSink) and "exa" in step.sources:
            return self._before_writers(step.sources["exa"])
        return source

    def _is_scored(self, source: Source) -> bool:
        step = self.plan.steps[source.step]
        schema = step.outputs.get(source.port)
        return isinstance(schema, Schema) and schema.is_scored
