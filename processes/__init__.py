"""Example processes and their data."""

import shutil
from pathlib import Path

from oddflow.engine.errors import OddflowError

FOLDER = Path(__file__).parent


def examples() -> list[Path]:
    return sorted(FOLDER.glob("*.yaml"))


def copy_examples(target: Path) -> list[Path]:
    """Copy the examples and their data into `target`. Files already there are left as they are."""
    try:
        for file in [*examples(), *(FOLDER / "data").iterdir()]:
            copy = target / file.relative_to(FOLDER)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                shutil.copyfile(file, copy)
    except OSError as error:
        message = f'cannot copy to "{target}": {error.strerror}. Choose another folder.'
        raise OddflowError(message) from error
    return [target / example.name for example in examples()]
