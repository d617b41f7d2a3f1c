"""Writing a table as a folder of Parquet parts, which appears only once it is whole."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.safe_write import FOLDER_MARK, ensure_writable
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
                self._part = self._open_part.enter_context(writing(path, called=self._called))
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
    check_replaceable(folder)
    target = folder.resolve()
    partial = target.with_name(f".oddflow-{os.urandom(6).hex()}.partial")
    earlier = partial.with_suffix(".earlier")
    try:
        partial.mkdir(parents=True)
        with ExitStack() as open_part:
            yield FolderWriter(partial, folder, open_part)
        (partial / FOLDER_MARK).touch()
        check_replaceable(folder)
        if target.exists():
            target.rename(earlier)
        partial.rename(target)
    except OSError as error:
        raise OddflowError(
            f'cannot write "{folder}": {error.strerror or error}. Any earlier output is unchanged.'
        ) from error
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        for leftover in (partial, earlier):
            shutil.rmtree(leftover, ignore_errors=True)
