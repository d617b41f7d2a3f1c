"""Copying a process and all that it reads into one folder, to hand over."""

import glob
import shutil
from pathlib import Path

from oddflow.engine.checking.check import check
from oddflow.engine.checking.composite import Composite
from oddflow.engine.checking.plan import Plan, PlannedStep
from oddflow.engine.editing import edit
from oddflow.engine.errors import OddflowError
from oddflow.engine.parameters import File
from oddflow.engine.process.document import load
from oddflow.engine.process.variables import escaped
from oddflow.engine.storage.commit import committing
from oddflow.engine.storage.safe_write import replacing


def bundle(plan: Plan, folder: Path, name: str) -> list[str]:
    """Write the process as `name` in `folder`, reading from `data/` and writing to `out/`.

    Returns the steps that still need something outside, such as a database.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OddflowError(f'"{folder}" is there already. Choose a new name for the folder.')
    with committing():
        _Bundle(plan, folder).write(name)
    return [step.name for step in plan.steps.values() if step.reaches_outside]


class _Bundle:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._folder = plan, folder
        self._places: dict[Path, str] = {}
        """Where each path now leads, so that a file which two steps share stays one file."""

    def write(self, name: str) -> None:
        plan, text = self._plan, self._plan.process.text
        for step in plan.walk():
            if step.process.file == plan.process.file and step.operator:
                text = self._carried(step, text)
        with replacing(self._folder / name) as partial:
            partial.write_bytes(text.encode())

    def _carried(self, step: PlannedStep, text: str) -> str:
        assert step.operator
        for name, value in step.operator.settings.items():
            if (mark := step.operator.parameters()[name].mark(File)) and value:
                path = self._plan.scope.context().path(value)
                if path.resolve() not in self._places:
                    self._places[path.resolve()] = self._place(step, path, mark)
                place = self._places[path.resolve()] + "/" * value.endswith(("/", "\\"))
                variable = str(step.step.parameters.get(name)).removeprefix("$")
                if step.step.parameters.get(name) == f"${variable}" and variable.isidentifier():
                    text = edit.set_variable(text, variable, place)
                else:
                    text = edit.set_parameters(text, step.path, {name: escaped(place)})
        return text

    def _place(self, step: PlannedStep, path: Path, mark: File) -> str:
        if mark.mode == "write":
            return self._unused("out", path.name)
        if isinstance(step.operator, Composite):  # another process, with data of its own
            home = self._unused("data", path.stem)
            _Bundle(check(load(path)), self._folder / home).write(path.name)
            return f"{home}/{path.name}"
        if path.is_file():
            self._copy(path, place := self._unused("data", path.name))
            return place
        # A folder or a pattern keeps its shape beneath the last folder that it names in full.
        root = next(p for p in (path, *path.parents) if p.is_dir() or not glob.has_magic(str(p)))
        home = self._unused("data", root.resolve().name)
        for part in step.reads:
            if part.is_file() and part.is_relative_to(root):
                self._copy(part, f"{home}/{part.relative_to(root).as_posix()}")
        return (home / path.relative_to(root)).as_posix()

    def _unused(self, kind: str, name: str) -> str:
        taken = {"/".join(place.split("/")[:2]).casefold() for place in self._places.values()}
        names = (f"{kind}/{f'{n}-' * (n > 1)}{name}" for n in range(1, len(taken) + 2))
        return next(place for place in names if place.casefold() not in taken)

    def _copy(self, source: Path, place: str) -> None:
        with replacing(self._folder / place) as partial:
            shutil.copyfile(source, partial)
