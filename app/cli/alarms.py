"""What a run must not keep quiet about, whether or not it reaches a file: flags and drift."""

from dataclasses import dataclass, field
from functools import cached_property

from oddflow.engine.checking.plan import Plan, Source
from oddflow.engine.errors import StepPath, counted
from oddflow.engine.running.chains import BatchSummary
from oddflow.engine.running.events import Event, Finished, Remarked, Streamed, Surveyed
from oddflow.engine.scorer import Counts
from oddflow.engine.table import Table
from oddflow.engine.watching.survey import Survey
from oddflow.operators.scoring.drift import Drift, drift_of

_MODEL_PORTS = ("mod", "clu")


@dataclass
class Alarms:
    plan: Plan
    vouches: bool
    """If so, and no model is applied, the rows that a detector learned from are the day's data."""
    _new: list[Surveyed] = field(default_factory=list)
    _learned: list[Surveyed] = field(default_factory=list)
    _flagged: dict[Source, int] = field(default_factory=dict)
    """In each table that holds new rows with flags."""
    _scoring: dict[str, int] = field(default_factory=dict)
    """In the new rows that each step scored."""
    _valueless: dict[str, int] = field(default_factory=dict)
    """The rows without any value that each reading step skipped, and so no survey saw."""

    def listen(self, event: Event) -> None:
        if isinstance(event, Surveyed):
            self._new.append(event)
            if (flagged := event.survey.flagged) is not None:
                self._scoring[event.step[0]] = max(self._scoring.get(event.step[0], 0), flagged)
        elif isinstance(event, Remarked) and event.problem.code == "empty_rows":
            self._valueless[event.step[0]] = event.problem.count or 0
        elif isinstance(event, Streamed) and len(event.step) == 1:
            self._count(Source(event.step[0], event.port), event.counts)
        elif isinstance(event, Finished) and len(event.step) == 1:
            for port, value in event.result.outputs.items():
                if isinstance(value, Table):
                    self._count(Source(event.step[0], port), Counts.of(value))
                    self._survey_learned(event.step, value)

    @property
    def outliers(self) -> list[int]:
        """The flagged new rows at the last place on each path where they could be counted. So a
        filter can silence an alarm, but a sum or a report cannot."""
        used = {source for step in self.plan.steps.values() for source in step.sources.values()}
        counts = dict(self._scoring)
        for step in {source.step for source in self._flagged}:
            tables = {s: count for s, count in self._flagged.items() if s.step == step}
            wired = tables.keys() & {*used, *self.plan.outputs.values()}
            counts[step] = max(tables[source] for source in wired or tables)
        return [
            count
            for step, count in counts.items()
            if not (readers := self._readers(step))
            or not all(self._reaches(reader, counts) for reader in readers)
        ]

    @cached_property
    def drift(self) -> list[tuple[StepPath, Drift]]:
        """Once the run is over. Steps that scored the same rows say each thing once."""
        found: dict[Drift, StepPath] = {}
        for event in self._new or self._learned:
            skipped = (n for step, n in self._valueless.items() if self._feeds(step, event.step[0]))
            for drift in (*map(_skipped, skipped), *drift_of(event.survey)):
                found.setdefault(drift, event.step)
        return [(step, drift) for drift, step in found.items()]

    def _count(self, source: Source, counts: Counts) -> None:
        if isinstance(self.plan.steps[source.step].operator, BatchSummary):
            return  # its rows are an excerpt
        if (flagged := counts.new_outliers) is not None:
            self._flagged[source] = self._flagged.get(source, 0) + flagged

    def _survey_learned(self, step: StepPath, table: Table) -> None:
        origin = table.origin
        if not (self.vouches and origin and origin.model and not self._new):
            return
        if origin.places is None and table.schema.with_role("outlier"):
            self._learned.append(Surveyed(step, Survey.of(origin.model, table, None)))

    def _readers(self, step: str) -> list[str]:
        """The steps that take a table from `step`."""
        return [
            reader.name
            for reader in self.plan.steps.values()
            if any(s.step == step and s.port not in _MODEL_PORTS for s in reader.sources.values())
        ]

    def _feeds(self, step: str, other: str) -> bool:
        """Whether the rows of `step` arrive at `other`."""
        return step == other or any(self._feeds(reader, other) for reader in self._readers(step))

    def _reaches(self, step: str, counts: dict[str, int]) -> bool:
        """Whether every path from `step` on passes a place where flagged rows were counted."""
        readers = self._readers(step)
        return step in counts or bool(readers and all(self._reaches(r, counts) for r in readers))


def _skipped(rows: int) -> Drift:
    message = (
        f"{counted(rows, 'row')} had no value at all and went unchecked: mend the feed, or delete "
        "the lines if they are only padding."
    )
    return Drift("blanks", None, rows, False, message)
