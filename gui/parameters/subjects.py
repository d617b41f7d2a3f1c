"""What the panel edits: a step, or the process itself. Both look the same to it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field
from pydantic.fields import FieldInfo

from oddflow.engine.checking.plan import PlannedStep
from oddflow.engine.context import DEFAULT_SEED, Context
from oddflow.engine.editing import edit
from oddflow.engine.editing.step_ports import known_operator
from oddflow.engine.errors import OddflowError, Problem
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns, Multiline, Parameter, Seed, Verbatim
from oddflow.engine.ports import Spec
from oddflow.engine.process.document import Step
from oddflow.engine.process.variables import escaped, substituted
from oddflow.engine.schema import Schema
from oddflow.gui.state.document import Document
from oddflow.gui.state.grids import tried_values
from oddflow.gui.state.terms import worded

_LINE_LENGTH = 40


class Process(Operator, key="process", family="flow"):
    """Select a step to set its parameters. These settings belong to the whole process.

    Drag an operator from the palette, or double-click the canvas and type its name. Drag from an
    output port to an input port to wire two steps, and select a step to see its result.
    """

    name: str = ""
    """What the process is called in reports."""
    description: Annotated[str, Multiline()] = ""
    """What the process is for."""
    seed: Seed = DEFAULT_SEED
    """Starts every random choice, so that each run gives the same result."""
    vars: Annotated[dict[str, Any], Field(title="Variables")] = {}
    """Values that any parameter can use as `$name`. A scheduled run can replace them."""

    def run(self, ctx: Context) -> None:
        """Never called: this is declared as an operator only to get the same form and help."""


@dataclass(frozen=True)
class ProcessSubject:
    document: Document
    operator = Process
    title = "Process"
    takes_variables = False

    @property
    def subtitle(self) -> str:
        return self.document.file.name if self.document.file else "not saved yet"

    @property
    def values(self) -> dict[str, Any]:
        given = {name: getattr(self.document.process, name) for name in Process.parameters()}
        return {name: value for name, value in given.items() if value not in (None, "", {})}

    @property
    def meanings(self) -> dict[str, Any]:
        return self.values

    @property
    def parameters(self) -> dict[str, Parameter]:
        return Process.parameters()

    @property
    def problems(self) -> list[Problem]:
        return [worded(problem, self.document.plan) for problem in self.document.plan.own_problems]

    @property
    def tried(self) -> dict[str, str]:
        return {}

    def columns(self, parameter: Parameter) -> list[str]:
        return []

    def changed(self, text: str, name: str, value: Any) -> str:
        if name != "vars":
            return edit.set_key(text, name, value)
        old, new = self.document.process.vars, value or {}
        for variable in new:
            if variable not in old or repr(old[variable]) != repr(new[variable]):
                text = edit.set_variable(text, variable, new[variable])
        for variable in old.keys() - new.keys():
            text = edit.remove_variable(text, variable)
        return text


@dataclass(frozen=True)
class StepSubject:
    document: Document
    step: PlannedStep
    takes_variables = True

    @property
    def operator(self) -> type[Operator] | None:
        return self.step.operator_class

    @property
    def title(self) -> str:
        return self.step.name

    @property
    def subtitle(self) -> str:
        title = self.operator.title if self.operator else self.step.step.op
        return f"{title} (bypassed)" if self.step.step.bypass else title

    @property
    def values(self) -> dict[str, Any]:
        declared = self.operator.parameters().values() if self.operator else ()
        names = {parameter.attribute: parameter.name for parameter in declared}  # `lambda_`
        return {names.get(name, name): value for name, value in self.step.step.parameters.items()}

    @property
    def meanings(self) -> dict[str, Any]:
        """The values with their variables filled in, where that can be done."""
        meanings, declared = self.values, self.parameters
        for name, value in meanings.items():
            with suppress(OddflowError):
                if not declared[name].mark(Verbatim):
                    meanings[name] = substituted(value, self.document.process.vars)
        return meanings

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those declared, then any others that the file gives."""
        declared = self.operator.parameters() if self.operator else {}
        return declared | {
            n: _undeclared(n, v) for n, v in self.values.items() if n not in declared
        }

    @property
    def problems(self) -> list[Problem]:
        return self.document.problems(self.step.path)

    @property
    def tried(self) -> dict[str, str]:
        """The values that a loop around the step gives its parameters."""
        return tried_values(self.document.plan, self.step)

    def columns(self, parameter: Parameter) -> list[str]:
        """The columns to offer: the input's, or for a step that reads a table, its own. For a
        mapping of a step with a body, such as a loop's grid, the settings that it can name."""
        mark = parameter.mark(Columns)
        if mark:
            schema = self._arrived(mark.port)
        elif parameter.container is dict and hasattr(self.operator, "preview"):
            schema = next(iter(self.step.outputs.values()))
        elif parameter.container is dict and self.step.step.body:
            variables = self.document.process.vars
            return [*_settings_in(self.step.step.body.steps.values()), *variables]
        else:
            return []
        kinds = mark.kinds if mark else ()
        found = schema if isinstance(schema, Schema) else ()
        return [escaped(column.name) for column in found if not kinds or column.kind in kinds]

    def changed(self, text: str, name: str, value: Any) -> str:
        return edit.set_parameters(text, self.step.path, {name: value})

    def _arrived(self, port: str) -> Spec | None:
        if source := self.step.sources.get(port):
            feeder = (*self.step.path[:-1], source.step)
            if (made := self.document.current_spec(feeder, source.port)) is not None:
                return made
        return self.step.inputs.get(port)


Subject = ProcessSubject | StepSubject


def _settings_in(steps: Iterable[Step]) -> Iterator[str]:
    """As `step.parameter`: those that apply, and hold a single value."""
    for step in steps:
        operator = known_operator(step.op)
        for parameter in operator.applicable(step.parameters) if operator else ():
            if not parameter.container:
                yield f"{step.name}.{parameter.name}"


def _undeclared(name: str, value: Any) -> Parameter:
    """A parameter that is known only by its value, such as a setting of an unsupported step."""
    kind: Any = Any
    if isinstance(value, dict):
        kind = dict[str, Any]
    elif isinstance(value, str) and len(value) > _LINE_LENGTH:
        kind = Annotated[str, Multiline()]
    return Parameter.of(name, FieldInfo.from_annotated_attribute(kind, None))
