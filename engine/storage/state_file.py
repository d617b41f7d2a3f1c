"""The file in which a model's history waits for the next run: a zip of JSON and Arrow tables."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.commit import Change, committing
from oddflow.engine.storage.file_identity import version
from oddflow.engine.storage.safe_write import replacing

VERSION = 1
_MANIFEST = "state.json"
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError),  # in the archive
    *(ValueError, LookupError, TypeError, AttributeError),  # in what it holds
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


class Contents(NamedTuple):
    facts: Mapping[str, Any]
    tables: Mapping[str, pl.DataFrame]


class StateFile:
    """Remembers what it saw on disk, so that two runs at once cannot lose each other's rows."""

    def __init__(self, path: Path) -> None:
        self.path, self._seen = path, version(path)

    def read(self) -> Contents | None:
        """None before the first run."""
        if not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:
                return self._contents(archive)
        except PermissionError as error:
            raise OddflowError(f'cannot read "{self.path}": {error.strerror}.') from error
        except _DAMAGE as error:
            raise OddflowError(
                f'"{self.path}" is damaged, or is not a state file. Restore it from a backup, or '
                "give a new path as `state` to start without history.",
                parameter="state",
                code="damaged_state",
            ) from error

    def _contents(self, archive: zipfile.ZipFile) -> Contents:
        # Uncompressed, a small file cannot ask for much memory. Reading checks each entry's CRC.
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
            raise ValueError("it is compressed")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["oddstate"] != VERSION:
            raise OddflowError(f'"{self.path}" was written by a newer oddflow. Upgrade oddflow.')
        tables = {
            name: pl.read_ipc(archive.read(f"{place}.arrow"))
            for place, name in enumerate(manifest["tables"])
        }
        return Contents(dict(manifest["facts"]), tables)

    def write(self, contents: Contents) -> None:
        """The file changes along with the run's other outputs."""
        manifest = {"oddstate": VERSION, "facts": contents.facts, "tables": list(contents.tables)}
        with committing() as commit:
            commit.changes.append(_Unchanged(self.path, self._seen))
            with replacing(self.path) as partial, zipfile.ZipFile(partial, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
                for place, table in enumerate(contents.tables.values()):
                    archive.writestr(
                        zipfile.ZipInfo(f"{place}.arrow"), table.write_ipc(None).getvalue()
                    )
        self._seen = version(self.path)


class _Unchanged(Change):
    """Stops the commit if the file is no longer as it was read."""

    def __init__(self, path: Path, seen: object) -> None:
        self.path, self.seen, self.touches = path, seen, []

    def prepare(self) -> None:
        if version(self.path) != self.seen:
            raise OddflowError(
                f'another run changed "{self.path}" meanwhile. Run this one again, after the other.'
            )

    def apply(self) -> None:
        pass

    def close(self) -> None:
        pass
