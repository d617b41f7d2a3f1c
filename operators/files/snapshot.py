"""Noticing that a file changed while it was being read, so that half a table is never given."""

from pathlib import Path

from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.file_identity import identity

_EDGE_BYTES = 4096


class Snapshot:
    """A file as it was when reading began. It may grow, as a log does, but not otherwise change."""

    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            status = file.stat()
            self.size, self._written = status.st_size, status.st_mtime_ns
            self._identity, self._edges = identity(file), self._read_edges()
        except OSError as error:
            cause = f"cannot read it: {error.strerror}. Check or replace it."
            raise OddflowError(f'"{file.name}": {cause}') from error

    def verify(self) -> None:
        try:
            status = self.file.stat()
            is_same = (status.st_size, status.st_mtime_ns) == (self.size, self._written)
            has_grown = status.st_size > self.size and self._read_edges() == self._edges
            if (is_same or has_grown) and identity(self.file) == self._identity:
                return
        except OSError:
            pass
        raise changed(self.file)

    def _read_edges(self) -> bytes:
        with self.file.open("rb") as file:
            length = min(self.size, _EDGE_BYTES)
            start = file.read(length)
            file.seek(self.size - length)
            return start + file.read(length)


def changed(file: Path) -> OddflowError:
    return OddflowError(
        f'"{file.name}" changed while it was being read. Run again once it is completely written.',
        code="input_changed",
    )
