"""Loop Files."""

import os
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from pydantic import Field

from oddflow.engine.checking.composite import Composite, Job
from oddflow.engine.checking.plan import Scope
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, StepFailed
from oddflow.engine.parameters import File
from oddflow.engine.ports import Spec, Specs, Value
from oddflow.engine.process.document import Process
from oddflow.engine.process.variables import given
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import fully_matching
from oddflow.operators.files.parts import FORMATS, find_parts
from oddflow.operators.prepare.append import Append


class LoopFiles(Composite, key="loop_files"):
    """Run the body once for each file of a folder, and put the results one below the other.

    In the body, `$file` is the file's path, for a Read, and `$file_name` is its name. The body's
    outputs must be tables. To treat many files as one table, give Read the folder instead.
    """

    new_body = {"steps": {"rows": {"op": "read", "path": "$file"}}, "outputs": {"exa": "rows.exa"}}

    path: Annotated[str, File("read", tuple(FORMATS))]
    """A folder, or a pattern such as `days/*.csv`. Files are taken in the order of their names."""
    name_pattern: str | None = None
    """A regular expression that a file's whole name must fit too."""
    file_column: Annotated[str, Field(title="File column")] = "file"
    """The column that says which file each row came from. Leave it empty for none."""

    def enclosed(self, body: Process | None, scope: Scope) -> tuple[Process, Scope]:
        try:
            first = self._found(scope.context())[0]
        except OddflowError:  # `plan` reports it, and the body can still be edited
            first = scope.context().path(self.path)
        return super().enclosed(body, scope.with_settings(_variables(first)))

    def files(self, ctx: Context, mode: Literal["read", "write"]) -> list[Path]:
        paths = super().files(ctx, mode)
        try:
            return [*filter(Path.is_dir, paths), *self._found(ctx)] if paths else []
        except OddflowError:
            return paths

    def plan(self, ctx: Context, **inputs: Spec | None) -> Specs:
        self._found(ctx)
        self.refuse_writers(ctx)
        for name, spec in self.body_outputs.items():
            if not isinstance(spec, Schema):
                ctx.error(f'the output "{name}" is a model, and only tables can be put together.')
        return dict.fromkeys(self.body_outputs, UNKNOWN)

    def run(self, ctx: Context, **inputs: Value) -> dict[str, Value]:
        files = self._found(ctx)
        folder = os.path.commonpath([file.parent for file in files])
        names = {file.relative_to(folder).as_posix(): file for file in files}
        jobs = [Job(inputs, _variables(file), f'file "{name}"') for name, file in names.items()]
        parts: dict[str, list[Table]] = {name: [] for name in self.body.outputs}
        for file, outcome in zip(names, self.run_jobs(ctx, jobs), strict=True):
            if isinstance(outcome, OddflowError):
                raise StepFailed([p.about(f'file "{file}"') for p in outcome.problems])
            for name, table in outcome.items():
                assert isinstance(table, Table)
                parts[name].append(self._marked(ctx, table, file))
        return {name: _stacked(ctx, tables) for name, tables in parts.items()}

    def _found(self, ctx: Context) -> list[Path]:
        files = find_parts(ctx.path(self.path))[0]
        if self.name_pattern:
            names = pl.Series([file.name for file in files])
            fits = fully_matching(names, self.name_pattern, "name_pattern")
            files = [file for file, fit in zip(files, fits, strict=True) if fit]
        if not files:
            raise OddflowError("no file's name fits `name_pattern`.", parameter="name_pattern")
        return files

    def _marked(self, ctx: Context, table: Table, file: str) -> Table:
        if not self.file_column:
            return table
        name = table.free_name(self.file_column, ctx)
        names = pl.Series(name, [file]).new_from_index(0, len(table))
        return table.with_columns([names]).with_roles({name: "ignore"})


def _variables(file: Path) -> dict[str, object]:
    return {"file": given(str(file.absolute()), Path()), "file_name": file.name}


def _stacked(ctx: Context, tables: list[Table]) -> Table:
    first, *others = tables
    more = {f"exa_{number}": table for number, table in enumerate(others, 2)}
    return Append().run(ctx, first, **more).exa if more else first
