"""The examples, and the other ways to get a process without drawing it."""

import os
import shutil
from pathlib import Path

from oddflow.engine.storage.commit import committing
from oddflow.engine.storage.safe_write import replacing

FOLDER = Path(__file__).parent


def examples() -> list[Path]:
    return sorted(FOLDER.glob("*.yaml"))


def copy_examples(target: Path) -> list[Path]:
    """Copy the examples and their data into `target`: all of those that it lacks, or none."""
    with committing():
        for file in [*examples(), *(FOLDER / "data").iterdir()]:
            copy = target / file.relative_to(FOLDER)
            if not os.path.lexists(copy):
                with replacing(copy) as partial:
                    shutil.copyfile(file, partial)
    return [target / example.name for example in examples()]
