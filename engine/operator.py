"""One class declares an operator; checking, help, the schema and the panel all derive from it."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import (
    InvalidProcess,
    OddflowError,
    SetParameters,
    closest,
    suggest,
)
from oddflow.engine.parameter_problems import explained, tidied
from oddflow.engine.parameters import Columns, File, Parameter
from oddflow.engine.ports import Ports, Spec, Specs, Value, spec_of
from oddflow.engine.schema import CONTENTS, Schema
from oddflow.engine.touch import Touch

Family = Literal["data", "prepare", "cluster", "detect", "evaluate", "models", "flow"]
FAMILIES: tuple[Family, ...] = get_args(Family)
Out = TypeVar("Out", covariant=True)


class _Runs(Protocol[Out]):
    @property
    def run(self) -> Callable[..., Out]: ...


class Operator(BaseModel):
    """Fields are parameters, `run`'s arguments are inputs, and its result's fields are outputs.

    A subclass has two methods. `plan(ctx, **inputs) -> Specs` takes a `Schema` for each table and
    a `ModelSpec` for each model, reports mistakes, and tells what it knows of the outputs; it is
    called after every edit, and again before the run with what really arrived.
    `run(ctx, **inputs)` returns a named tuple. An optional input that is not wired is None.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        validate_by_name=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    key: ClassVar[str]
    title: ClassVar[str] = "This operator"
    family: ClassVar[Family] = "prepare"
    row_wise: ClassVar[bool] = False
    """Each row's result depends on that row alone, so the step can run in batches."""
    keeps_values: ClassVar[bool] = False
    """It only picks, orders or gives roles to the rows and columns at `exa`."""
    applies_model: ClassVar[bool] = False
    """It puts raw rows at `exa` through the model at `mod`, so they are read as that knows them."""
    always_runs: ClassVar[bool] = False
    """The step reads or changes something outside that is not a file, such as a database."""

    if TYPE_CHECKING:
        run: ClassVar[Callable[..., Any]]
        plan: ClassVar[Callable[..., Specs]]
    else:

        def __init__(self, /, **parameters: Any) -> None:
            known, problems = tidied(self.title, self.parameters(), parameters)
            try:
                super().__init__(**known)
            except ValidationError as error:
                problems += explained(error, self.parameters(), known, problems)
            if problems:
                raise InvalidProcess(problems)

        def plan(self, ctx: Context, **inputs: Spec | None) -> Specs:
            return {}

    def __init_subclass__(
        cls,
        key: str | None = None,
        family: Family | None = None,
        **options: Any,
    ) -> None:
        super().__init_subclass__(**options)
        cls.family = family or cls.family
        title = cls.model_config.pop("title", None)  # pydantic takes this keyword for its own
        if key:
            cls.key = key
            cls.title = title or key.replace("_", " ").title()

    # The declaration

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Parameter]:
        described = (Parameter.of(name, field, cls) for name, field in cls.model_fields.items())
        return {parameter.name: parameter for parameter in described}

    @classmethod
    @cache
    def declared_ports(cls) -> Ports:
        return Ports.of(cls.run)

    @classmethod
    def help(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "")

    @classmethod
    def summary(cls) -> str:
        return " ".join(cls.help().partition("\n\n")[0].split())

    @classmethod
    def applicable(cls, values: Mapping[str, Any]) -> list[Parameter]:
        """The parameters that have an effect, given some (possibly invalid) `values`."""
        declared = cls.parameters()

        def holds(name: str, wanted: tuple[object, ...]) -> bool:
            other = declared[name]
            return applies(other) and other.tidied(values.get(name, other.default)) in wanted

        def applies(parameter: Parameter) -> bool:
            return not parameter.conditions or any(
                all(holds(name, wanted) for name, wanted in when.conditions.items())
                for when in parameter.conditions
            )

        return [parameter for parameter in declared.values() if applies(parameter)]

    # One step

    def __copy__(self) -> Self:
        copy = super().__copy__()
        vars(copy).pop("_settings", None)  # `model_copy` may go on to change them
        return copy

    @property
    def ports(self) -> Ports:
        return self.declared_ports()

    @property
    def settings(self) -> dict[str, Any]:
        """The values of the parameters that have an effect."""
        return dict(self._settings)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        values = {name: getattr(self, p.attribute) for name, p in self.parameters().items()}
        return {parameter.name: values[parameter.name] for parameter in self.applicable(values)}

    def files(self, ctx: Context, mode: Literal["read", "write"]) -> list[Path]:
        """The files that this step would read, or write."""
        marks = ((self.parameters()[n].mark(File), value) for n, value in self.settings.items())
        return [ctx.path(value) for mark, value in marks if mark and mark.mode == mode and value]

    def touches(self, ctx: Context) -> list[Touch]:
        """All that the step would use outside the process. Override it for tables and servers."""
        reads = [Touch("reads", file) for file in self.files(ctx, "read")]
        return reads + [Touch("writes", file) for file in self.files(ctx, "write")]

    def check(self, ctx: Context, inputs: Mapping[str, Spec]) -> dict[str, Spec]:
        """Make the checks that follow from the declaration, then `plan`. Reports through `ctx`."""
        planned: Specs = {}
        self._warn_of_idle_parameters(ctx)
        if mistakes := list(self._column_mistakes(inputs)):
            for mistake in mistakes:
                ctx.report(mistake.problem)
        else:
            try:
                ports = self.ports.taking(inputs).inputs
                planned = self.plan(ctx, **{name: inputs.get(name) for name in ports})
            except OddflowError as error:
                ctx.report(error.problem)
        return {name: planned.get(name, port.unknown) for name, port in self.ports.outputs.items()}

    def execute(self, ctx: Context, inputs: Mapping[str, Any]) -> Any:
        """Check what really arrived, then `run`."""
        ports = self.ports.taking(inputs).inputs
        for name in inputs:
            if name not in ports:
                raise OddflowError(
                    f"{self.title} has no input `{name}`. {suggest(name, ports, '`')}"
                )
        values: dict[str, Value] = {
            name: ports[name].take(value) for name, value in inputs.items() if value is not None
        }
        for port in ports.values():
            if port.name not in values and not port.optional:
                raise OddflowError(f"{self.title} needs {port.type.noun} at input `{port.name}`.")
        self.check(ctx, {name: spec_of(value) for name, value in values.items()})
        seed = self.settings.get("seed")
        ctx = ctx if seed is None else replace(ctx, seed=seed)
        return self.run(ctx, **{name: values.get(name) for name in ports})

    def __call__(self: _Runs[Out], **inputs: Any) -> Out:
        """Run on tables, frames, arrays and models. Notices go to the `oddflow` logger."""
        assert isinstance(self, Operator)
        with parallel.working():
            result: Out = self.execute(Context(), inputs)
        return result

    def _warn_of_idle_parameters(self, ctx: Context) -> None:
        settings = self.settings
        for name, parameter in self.parameters().items():
            if name not in settings and parameter.attribute in self.model_fields_set:
                when = ", or ".join(map(str, parameter.conditions))
                ctx.warn(
                    f"`{name}` has no effect: it applies only when {when}.",
                    SetParameters(f"Remove {name}", {name: None}),
                    parameter=name,
                )

    def _column_mistakes(self, inputs: Mapping[str, Spec]) -> Iterator[OddflowError]:
        for name, value in self.settings.items():
            mark = self.parameters()[name].mark(Columns)
            schema = inputs.get(mark.port) if mark else None
            if not (mark and value and isinstance(schema, Schema)):
                continue
            schema = schema.shown(mark.as_shown)
            for wanted in [value] if isinstance(value, str) else value:
                column = schema.find(wanted)
                if column is None and schema.complete:
                    near = closest(wanted, schema.names)
                    swapped = {name: _swapped(value, wanted, near)}
                    yield OddflowError(
                        f'there is no column "{wanted}". {suggest(wanted, schema.names)}',
                        *([SetParameters(f"Use {near}", swapped)] if near else []),
                        parameter=name,
                        code="absent_column",
                    )
                elif column and mark.kinds and column.kind not in mark.kinds:
                    yield OddflowError(
                        f'column "{column.name}" holds {CONTENTS[column.kind]}, and `{name}` takes '
                        f"{', or '.join(CONTENTS[kind] for kind in mark.kinds)}. Choose another.",
                        parameter=name,
                    )


def _swapped(value: Any, old: str, new: str | None) -> Any:
    if isinstance(value, dict):
        return {new if key == old else key: item for key, item in value.items()}
    return new if isinstance(value, str) else [new if item == old else item for item in value]
