"""Operators that own a nested process. Loops live inside them, so the graph stays acyclic."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from oddflow.engine.checking.plan import Plan, Scope
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.model import ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import PORT_TYPES, Port, Ports, Spec, Specs, Value, type_of
from oddflow.engine.process.document import Process
from oddflow.engine.table import Table

Outcome = dict[str, Value] | OddflowError


@dataclass(frozen=True)
class Job:
    """One run of a body."""

    inputs: Mapping[str, Value]
    settings: Mapping[str, Any] = field(default_factory=dict)
    label: str = ""
    """Tells this run from the others in messages."""


@runtime_checkable
class RunsBodies(Protocol):
    def run_jobs(self, body: Plan, jobs: Sequence[Job], ctx: Context) -> Iterator[Outcome]:
        """Each job's outputs, or the mistake that stopped it. Jobs that have the same inputs
        share the steps that their settings leave unchanged."""


class Composite(Operator, family="flow"):
    """By default its ports are its body's inputs and outputs.

    The checker gives it its checked `body`, and `Context.runner` runs that.
    """

    new_body: ClassVar[Mapping[str, Any] | None] = {"inputs": {"exa": "exa"}}
    """What the editor starts a new step's body with; None if the step holds no body itself."""

    _body: Plan | None = None

    def enclosed(self, body: Process | None, scope: Scope) -> tuple[Process, Scope]:
        """The nested process, given the step's `body`, and the scope that it runs in."""
        if body is None:
            raise OddflowError(f"{self.title} needs a `body` with steps and outputs.")
        return body, scope

    def body_inputs(self, inputs: dict[str, Spec]) -> dict[str, Spec]:
        """What the body will be given, from what the step is."""
        return inputs

    def with_body(self, body: Plan) -> Self:
        bound = self.model_copy()
        bound._body = body
        return bound

    @property
    def body(self) -> Plan:
        if self._body is None:
            raise OddflowError(f"{self.title} runs only as a step of a process. Use `oddflow.run`.")
        return self._body

    @property
    def ports(self) -> Ports:
        process, outputs = self.body.process, self.body.outputs
        types = {name: type_of(self.body.spec(source)) for name, source in outputs.items()}
        return Ports(
            {
                name: Port(name, PORT_TYPES.get(kind, Table))
                for name, kind in process.inputs.items()
            },
            {name: Port(name, types.get(name, Table)) for name in process.outputs},
        )

    @property
    def body_outputs(self) -> Specs:
        return {name: self.body.spec(source) for name, source in self.body.outputs.items()}

    def body_detector(self) -> ModelSpec:
        """For a step whose body trains one."""
        model = self.body_outputs.get("mod")
        if not isinstance(model, ModelSpec) or not self.ports.outputs["mod"].accepts(model.type):
            raise OddflowError("the body must have a detector's model as its output `mod`.")
        return model

    def refuse_writers(self, ctx: Context) -> None:
        """For loops, in which each round would overwrite the last."""
        for touch in dict.fromkeys((*self.body.touches, *self.touches(ctx))):
            if touch.changes and touch.verb != "appends to":
                step = next((s for s in self.body.walk() if touch in s.touches), None)
                who = f'step "{step.name}"' if step else "a step"
                what, other = ("table", ", or append") if touch.table else ("file", "")
                ctx.error(
                    f"{who} would overwrite its {what} each round. Move it after the loop{other}."
                )

    def run_once(self, ctx: Context, inputs: Mapping[str, Value]) -> dict[str, Value]:
        (result,) = self.run_jobs(ctx, [Job(inputs)])
        if isinstance(result, OddflowError):
            raise result
        return result

    def run_jobs(self, ctx: Context, jobs: Sequence[Job]) -> Iterator[Outcome]:
        assert isinstance(ctx.runner, RunsBodies)
        return ctx.runner.run_jobs(self.body, jobs, ctx)
