"""Run Process."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from oddflow.engine.checking.composite import Composite
from oddflow.engine.checking.plan import Scope
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, suggest
from oddflow.engine.parameters import File
from oddflow.engine.ports import Spec, Specs, Value
from oddflow.engine.process.document import Process, load
from oddflow.engine.process.variables import given


class RunProcess(Composite, key="run_process"):
    """Use another process file as one step. Its ports are that file's `inputs` and `outputs`."""

    new_body: ClassVar[Mapping[str, Any] | None] = None

    path: Annotated[str, File("read", (".yaml", ".yml"))]
    """The process file."""
    vars: dict[str, Any] = {}
    """Values for its variables. A path here is relative to the calling process."""

    def enclosed(self, body: Process | None, scope: Scope) -> tuple[Process, Scope]:
        if body is not None:
            raise OddflowError("Run Process takes its steps from `path`. Remove the body.")
        file = scope.context().path(self.path)
        if not file.is_file():
            raise OddflowError(f'there is no file "{file}". Check the path.', parameter="path")
        callers = (*scope.callers, file.resolve())
        if callers[-1] in scope.callers:
            cycle = " -> ".join(caller.name for caller in callers[callers.index(callers[-1]) :])
            raise OddflowError(f"the files form a cycle: {cycle}. Remove a link.", parameter="path")
        process = load(file)
        for name in self.vars.keys() - process.vars.keys():
            message = f'{file.name} has no variable "{name}". {suggest(name, process.vars)}'
            raise OddflowError(message, parameter="vars")
        values = {name: given(value, scope.folder.absolute()) for name, value in self.vars.items()}
        return process, replace(
            scope,
            folder=file.parent,
            seed=scope.seed if process.seed is None else process.seed,
            variables={**process.vars, **values},
            callers=callers,
        )

    def plan(self, ctx: Context, **inputs: Spec | None) -> Specs:
        return self.body_outputs

    def run(self, ctx: Context, **inputs: Value) -> dict[str, Value]:
        return self.run_once(ctx, inputs)
