"""The examples, and the other ways to get a process without drawing it."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from oddflow.engine.storage.safe_write import replacing

FOLDER = Path(__file__).parent


def examples() -> list[Path]:
    return sorted(FOLDER.glob("*.yaml"))


def copy_examples(target: Path) -> list[Path]:
    """Copy the examples and their data into `target`: all of those that it lacks, or none."""
    was_there = os.path.lexists(target)
    try:
        with ExitStack() as all_whole:
            for file in [*examples(), *(FOLDER / "data").iterdir()]:
                copy = target / file.relative_to(FOLDER)
                if not os.path.lexists(copy):
                    shutil.copyfile(file, all_whole.enter_context(replacing(copy)))
    except BaseException:
        if not was_there:
            shutil.rmtree(target, ignore_errors=True)
        raise
    return [target / example.name for example in examples()]
