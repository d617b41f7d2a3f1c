"""The result of checking a process: its steps in order, what flows between them, and problems."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from oddflow.engine import headroom
from oddflow.engine.checking.guides import GUIDE, Guided
from oddflow.engine.context import DEFAULT_SEED, Context
from oddflow.engine.errors import (
    InvalidProcess,
    OddflowError,
    Problem,
    StepFailed,
    StepPath,
)
from oddflow.engine.model import Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Ports, Spec, Value
from oddflow.engine.process.document import INPUTS, Process, Step
from oddflow.engine.table import Table
from oddflow.engine.touch import Touch

_ROOM_FOR_A_STEP = 64 << 20


class Source(NamedTuple):
    """An output port, or with `step` equal to `INPUTS`, an input of the process."""

    step: str
    port: str

    @classmethod
    def of(cls, wire: str) -> "Source":
        step, _, port = wire.partition(".")
        return cls(step, port)

    def __str__(self) -> str:
        return f"{self.step}.{self.port}"


@dataclass(frozen=True)
class Scope:
    """What a process or body takes from around it."""

    folder: Path = Path()
    seed: int = DEFAULT_SEED
    variables: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Parameters to use in place of the file's, by "step.parameter" or "outer/step.parameter"."""
    process_text: str = ""
    outline_only: bool = False
    """Leave schemas unknown, and so open no data file."""
    path: StepPath = ()
    callers: tuple[Path, ...] = ()
    """The process files that led here, outermost first."""

    def with_settings(self, settings: Mapping[str, Any]) -> "Scope":
        """Set variables by name, and parameters by "step.parameter"."""
        variables = {name: value for name, value in settings.items() if "." not in name}
        parameters = {name: value for name, value in settings.items() if "." in name}
        return replace(
            self,
            variables={**self.variables, **variables},
            settings={**self.settings, **parameters},
        )

    def context(self, **listeners: Any) -> Context:
        return Context(self.folder, self.seed, self.variables, self.process_text, **listeners)


@dataclass
class PlannedStep:
    path: StepPath
    step: Step
    process: Process
    operator_class: type[Operator] | None = None
    """None if the operator is unknown."""
    operator: Operator | None = None
    """None if the step is bypassed or its parameters are invalid."""
    ports: Ports = field(default_factory=lambda: Ports({}, {}))
    """For an unknown operator, those that its wires imply."""
    sources: dict[str, Source] = field(default_factory=dict)
    """Where each input really comes from, past any bypassed steps."""
    inputs: dict[str, Spec] = field(default_factory=dict)
    outputs: dict[str, Spec] = field(default_factory=dict)
    body: "Plan | None" = None
    touches: list[Touch] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    echoes: list[Problem] = field(default_factory=list)
    """Problems that a step upstream has reported already."""
    reads_alone: bool = False
    """It reads rows that only its guiding model's step sees."""
    key: str = ""
    """Changes whenever the step's results could."""

    @property
    def name(self) -> str:
        return self.step.name

    @property
    def errors(self) -> list[Problem]:
        """Its own, then its body's."""
        own = [problem for problem in self.problems if problem.severity == "error"]
        return own + (self.body.errors if self.body else [])

    @property
    def reads(self) -> list[Path]:
        """The files that it reads, databases included."""
        return [t.place for t in self.touches if t.verb == "reads" and isinstance(t.place, Path)]

    @property
    def writes(self) -> list[Path]:
        """The files that it writes whole."""
        return [t.place for t in self.touches if t.verb == "writes" and isinstance(t.place, Path)]

    @property
    def changes_something(self) -> bool:
        return any(touch.changes for step in self.walk() for touch in step.touches)

    @property
    def has_effects(self) -> bool:
        return self.reaches_outside or self.changes_something

    @property
    def reaches_outside(self) -> bool:
        """It uses something that is not a file, such as a database."""
        return any(step.operator and step.operator.always_runs for step in self.walk())

    def walk(self) -> Iterator["PlannedStep"]:
        """This step, then those of its body."""
        yield self
        yield from self.body.walk() if self.body else ()

    def guided(self, inputs: Mapping[str, Spec | Value]) -> Operator:
        """The operator, told of any model that it reads rows for."""
        assert self.operator
        model = inputs.get(GUIDE)
        spec = model.spec if isinstance(model, Model) else model
        if isinstance(spec, ModelSpec) and isinstance(self.operator, Guided):
            return self.operator.reading_for(spec, self.reads_alone)
        return self.operator

    def execute(self, ctx: Context, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """The step's outputs by name, for a whole table or for one batch."""
        ports = {name: value for name, value in inputs.items() if name != GUIDE}
        if headroom.is_capped():
            tables = (value.nbytes for value in ports.values() if isinstance(value, Table))
            headroom.demand(sum(tables) + _ROOM_FOR_A_STEP)
        out = self.guided(inputs).execute(ctx, ports)
        return out if isinstance(out, dict) else dict(out._asdict())

    def located(self, problem: Problem, *keys: str) -> Problem:
        """`problem` as this step's, on the line of `keys` or of its parameter."""
        line = self.process.line("steps", self.name, *(keys or [problem.parameter]))
        return replace(problem, step=self.path, file=self.process.file, line=line)

    def hearing(self, pass_on: Callable[[Problem], None]) -> Callable[[Problem], None]:
        """For the run: an error stops it, and what checking did not already say is passed on."""
        already_said = {problem.message for problem in (*self.problems, *self.echoes)}

        def hear(problem: Problem) -> None:
            if problem.severity == "error":
                raise StepFailed([self.located(problem)])
            if problem.message not in already_said:
                pass_on(self.located(problem))

        return hear

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Mistakes raised inside are this step's, unless they already name another."""
        try:
            yield
        except OddflowError as error:
            raise StepFailed([p if p.step else self.located(p) for p in error.problems]) from error
        except MemoryError as error:
            problem = Problem(headroom.ADVICE)
            raise StepFailed([self.located(problem)]) from error


@dataclass
class Plan:
    process: Process
    scope: Scope
    steps: dict[str, PlannedStep] = field(default_factory=dict)
    """Each after those that it depends on, and otherwise in the order of the file."""
    inputs: dict[str, Spec] = field(default_factory=dict)
    outputs: dict[str, Source] = field(default_factory=dict)
    keys: dict[Source, str] = field(default_factory=dict)
    """Of each input and each step's output. One changes whenever its value could."""
    own_problems: list[Problem] = field(default_factory=list)
    """Those that belong to no step."""

    @property
    def problems(self) -> list[Problem]:
        """Everything found, bodies included, in the order of the file."""
        found = list(self.own_problems)
        for step in self.steps.values():
            found += step.problems + (step.body.problems if step.body else [])
        return sorted(found, key=lambda p: (p.file != self.process.file, str(p.file), p.line or 0))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def touches(self) -> list[Touch]:
        """All that a run would read or change, in the order of the steps."""
        return list(dict.fromkeys(touch for step in self.walk() for touch in step.touches))

    def ensure_valid(self) -> None:
        if self.errors:
            raise InvalidProcess(self.errors)

    def walk(self) -> Iterator[PlannedStep]:
        """Every step, bodies included."""
        for step in self.steps.values():
            yield from step.walk()

    def find(self, path: StepPath) -> PlannedStep | None:
        return next((step for step in self.walk() if step.path == path), None)

    def spec(self, source: Source) -> Spec:
        specs = self.inputs if source.step == INPUTS else self.steps[source.step].outputs
        return specs[source.port]

    def upstream(self, names: Iterable[str]) -> list[PlannedStep]:
        """The named steps and all that they depend on, in order."""
        needed = set(names)
        for step in reversed(self.steps.values()):
            if step.name in needed:
                needed.update(source.step for source in step.sources.values())
        return [step for step in self.steps.values() if step.name in needed]

    def runnable(self) -> list[str]:
        """The steps that have no error, and depend on none."""
        sound = {INPUTS}
        for step in self.steps.values():
            if not step.errors and all(s.step in sound for s in step.sources.values()):
                sound.add(step.name)
        return [name for name in self.steps if name in sound]
