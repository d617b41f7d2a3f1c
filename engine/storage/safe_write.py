"""Writing a file so that a failure never leaves part of it, or harms the one before."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.commit import Change, joining
from oddflow.engine.touch import FOLDER_MARK, Touch

_FLUSH_SECONDS = 0.1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary file to fill. It takes the place of `path` when the run commits, or
    outside a run, when the block ends."""
    ensure_writable(path)
    with _staged(_NewFile(path)) as new:
        new.partial.touch()
        if new.target.exists():
            shutil.copymode(new.target, new.partial)
        with _flushed(new.partial):
            yield new.partial


@contextmanager
def replacing_folder(path: Path, check: Callable[[Path], None]) -> Iterator[Path]:
    """As `replacing`, for a folder. `check` raises if what `path` holds must not be lost."""
    check(path)
    with _staged(_NewFolder(path, check)) as new:
        new.partial.mkdir()
        yield new.partial
        (new.partial / FOLDER_MARK).touch()


@contextmanager
def filling(file: Path, called: Path) -> Iterator[Path]:
    """Give a new file inside the temporary folder that stands for `called`."""
    with _explained(called):
        file.touch()
        with _flushed(file):
            yield file


class NewFolders:
    """The folders that a file needs, which a failed run does not leave behind."""

    def __init__(self, file: Path) -> None:
        self._lacking = [folder for folder in file.parents if not folder.exists()]

    def make(self) -> None:
        for folder in reversed(self._lacking):
            folder.mkdir(exist_ok=True)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            for folder in self._lacking:
                folder.rmdir()


class _NewFile(Change):
    def __init__(self, path: Path) -> None:
        self.path, self.touches = path, [Touch("writes", path)]
        self.target = path.resolve()  # write through a link rather than over it
        self.partial = self.target.with_name(f".oddflow-{os.urandom(6).hex()}.partial")
        self.earlier = self.partial.with_suffix(".earlier")
        self.folders = NewFolders(self.target)
        self.was_there = False

    def prepare(self) -> None:
        ensure_writable(self.target)

    def apply(self) -> None:
        self.was_there = self.target.exists()
        with suppress(OSError):  # a drive that has no hard links has no undo
            self.earlier.hardlink_to(self.target)
        with _explained(self.path):
            self.partial.replace(self.target)

    def undo(self) -> bool:
        try:
            if self.was_there:
                self.earlier.replace(self.target)
            else:
                self.target.unlink()
        except OSError:
            return False
        return True

    def close(self) -> None:
        for leftover in (self.partial, self.earlier):
            with suppress(OSError):
                leftover.unlink()
        self.folders.remove_if_empty()


class _NewFolder(_NewFile):
    def __init__(self, path: Path, check: Callable[[Path], None]) -> None:
        super().__init__(path)
        self.touches, self._check = [Touch("writes", path / FOLDER_MARK)], check

    def prepare(self) -> None:
        self._check(self.path)

    def apply(self) -> None:
        with _explained(self.path):
            if self.target.exists():
                self.target.rename(self.earlier)
            self.partial.rename(self.target)

    def undo(self) -> bool:
        try:
            self.target.rename(self.partial)  # and `close` brings back the earlier one
        except OSError:
            return False
        return True

    def close(self) -> None:
        if self.earlier.exists() and not self.target.exists():
            self.earlier.rename(self.target)
        for leftover in (self.partial, self.earlier):
            shutil.rmtree(leftover, ignore_errors=True)
        super().close()


@contextmanager
def _staged(new: _NewFile) -> Iterator[_NewFile]:
    with joining() as commit:
        try:
            with _explained(new.path):
                new.folders.make()
                yield new
            commit.changes.append(new)
        except BaseException:
            new.close()
            raise


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OddflowError(
            f'cannot write "{path}": {error.strerror or error}. Any earlier file is unchanged. '
            "Make room, close programs that hold it open, or choose another path."
        ) from error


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
