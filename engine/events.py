"""What a run tells its listener. The command line and the editor hear the same events."""

from dataclasses import dataclass

from oddflow.engine.cache import StepResult
from oddflow.engine.errors import Problem, StepPath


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
    result: StepResult
    cached: bool


Event = Started | Progressed | Remarked | Finished
