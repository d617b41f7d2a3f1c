"""Writing a file so that a failure never leaves part of it, or harms the one before."""

import os
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from oddflow.engine.errors import OddflowError

_FLUSH_SECONDS = 0.1
FOLDER_MARK = "_SUCCESS"
"""Marks a folder of parts as whole. A step that writes this file replaces all of its folder."""


@contextmanager
def replacing(path: Path, called: Path | None = None) -> Iterator[Path]:
    """Give a temporary file to fill, which takes the place of `path` once it is whole.

    A failure names `called`, if `path` is not one that the user knows.
    """
    target = path.resolve()  # write through a link rather than over it
    ensure_writable(target)
    partial = target.with_name(f".oddflow-{os.urandom(6).hex()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        if target.exists():
            shutil.copymode(target, partial)
        with _flushed(partial):
            yield partial
        partial.replace(target)
    except OSError as error:
        raise OddflowError(
            f'cannot write "{called or path}": {error.strerror or error}. Any earlier file is '
            "unchanged. Make room, close programs that hold it open, or choose another path."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _flushed(file: Path) -> Iterator[None]:
    """Get `file` onto the disk. Starting as it is written leaves little to wait for after."""
    finished = threading.Event()

    def keep_flushing() -> None:
        while not finished.wait(_FLUSH_SECONDS):
            os.fsync(stream.fileno())

    with file.open("rb+") as stream, ThreadPoolExecutor(1) as thread:
        flushing = thread.submit(keep_flushing)
        try:
            yield
        finally:
            finished.set()
        flushing.result()
        os.fsync(stream.fileno())


def ensure_writable(path: Path) -> None:
    """Raise if `path` plainly cannot be written. Touches nothing."""
    try:
        cause = _obstacle(path.resolve())
    except (OSError, ValueError, RuntimeError) as error:  # the last is a loop of links
        cause = str(error)
    if cause:
        raise OddflowError(f'cannot write "{path}": {cause}. Choose another path.')


def _obstacle(path: Path) -> str | None:
    if path.exists() and not path.is_file():
        return "it is a folder" if path.is_dir() else "it is not an ordinary file"
    if path.exists() and not os.access(path, os.W_OK):
        return "the file is read-only"
    folder = next((parent for parent in path.parents if parent.exists()), path.parent)
    if not folder.is_dir():
        return f'"{folder}" is not a folder'
    if not os.access(folder, os.W_OK | os.X_OK):
        return f'the folder "{folder}" is read-only'
    return None
