"""What a run tells its listener. The command line and the editor hear the same events."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from oddflow.engine.errors import Problem, StepPath

if TYPE_CHECKING:  # so that the command line can refuse a bad file without waiting for Polars
    from oddflow.engine.points import Ints
    from oddflow.engine.running.cache import StepResult
    from oddflow.engine.scorer import Counts
    from oddflow.engine.table import Table
    from oddflow.engine.watching.survey import Survey


@dataclass(frozen=True)
class Started:
    step: StepPath


@dataclass(frozen=True)
class Progressed:
    step: StepPath
    fraction: float


@dataclass(frozen=True)
class Remarked:
    """A notice, hint or warning that checking had not already found."""

    step: StepPath
    problem: Problem


@dataclass(frozen=True)
class Finished:
    step: StepPath
    key: str
    result: "StepResult"
    cached: bool
    part: str = ""
    """Inside a loop or For Each Group, the round or group that it finished for."""


@dataclass(frozen=True)
class Streamed:
    """One batch has passed. A step that runs in batches finishes with no outputs of its own."""

    step: StepPath
    port: str
    counts: "Counts"
    highlights: "Table"
    """The few rows that the runner's `highlights` chose. The rest may be on another machine."""
    places: "Ints"
    """Where those stand in the batch."""


@dataclass(frozen=True)
class Surveyed:
    """A step has scored new rows. Only a runner that `surveys` tells this."""

    step: StepPath
    survey: "Survey"


Event = Started | Progressed | Remarked | Streamed | Surveyed | Finished
