"""Writing a table as a folder of Parquet parts, which appears only once it is whole."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.safe_write import ensure_writable, replacing_folder
from oddflow.engine.touch import FOLDER_MARK
from oddflow.operators.files.writers.writing import Writer, writing

PART_ROWS = 1_000_000
_OURS = re.compile(rf"part-\d{{5,}}\.parquet|{FOLDER_MARK}")


class FolderWriter:
    def __init__(self, folder: Path, called: Path, open_part: ExitStack) -> None:
        self._folder = folder
        self._called = called
        self._open_part = open_part
        self._part: Writer | None = None
        self._parts = 0

    def write(self, frame: pl.DataFrame) -> None:
        while self._part is None or frame.height:
            if self._part is None or self._part.rows == PART_ROWS:
                self._open_part.close()
                path = self._folder / f"part-{self._parts:05}.parquet"
                self._part = self._open_part.enter_context(writing(path, part_of=self._called))
                self._parts += 1
            room = PART_ROWS - self._part.rows
            self._part.write(frame.head(room))
            frame = frame.slice(room)


def check_replaceable(folder: Path) -> None:
    """Only an empty folder or an earlier output may be replaced, as all it holds will go."""
    ensure_writable(folder.resolve().parent / f"{folder.resolve().name}.partial")
    ensure_writable(folder / FOLDER_MARK)
    entries = list(folder.iterdir()) if folder.exists() else []
    is_ours = (folder / FOLDER_MARK).exists() and all(
        _OURS.fullmatch(entry.name) for entry in entries
    )
    if entries and not is_ours:
        raise OddflowError(
            f'cannot write the folder "{folder}": it holds files that are not an earlier output. '
            "Choose a new or empty folder.",
            parameter="path",
        )


@contextmanager
def writing_folder(folder: Path) -> Iterator[FolderWriter]:
    with replacing_folder(folder, check_replaceable) as partial, ExitStack() as open_part:
        yield FolderWriter(partial, folder, open_part)
