"""The example processes. They are opened as copies, so that running one writes nothing into the
installation, and saving one takes its data along."""

import filecmp
import shutil
from importlib.metadata import version
from pathlib import Path

from oddflow.engine.checking.check import check
from oddflow.engine.checking.plan import Plan
from oddflow.engine.errors import OddflowError
from oddflow.engine.process.document import loads
from oddflow.engine.storage.safe_write import replacing
from oddflow.gui.kit import home


def copies_folder() -> Path:
    return home.folder() / "examples" / str(version("oddflow"))


def usual_folder(process_folder: Path) -> Path:
    """Where a file dialog starts: beside the process, but never among the hidden copies."""
    return Path.cwd() if process_folder == copies_folder() else process_folder


def carry_data(plan: Plan, file: Path) -> bool:
    """If `plan` is an example's, copy its data to where it will be looked for from `file`.

    False if the paths in the process have to change instead."""
    if plan.scope.folder != copies_folder():
        return False
    read = _files_read(plan)
    own = {path for path in read if path.is_relative_to(copies_folder().resolve())}
    if not read - own <= _files_read(check(loads(plan.process.text, file))):
        return False
    moves = {path: file.parent / path.relative_to(copies_folder().resolve()) for path in own}
    for source, target in moves.items():
        if target.exists() and not filecmp.cmp(source, target, shallow=False):
            raise OddflowError(
                f'the example\'s data would overwrite "{target}". Choose another folder.'
            )
    for source, target in moves.items():
        with replacing(target) as partial:
            shutil.copyfile(source, partial)
    return True


def _files_read(plan: Plan) -> set[Path]:
    return {path.resolve() for step in plan.walk() for path in step.reads if path.is_file()}
