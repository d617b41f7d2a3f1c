"""What a step uses outside its process. The clash guards, loops, `check` and the editor all go by
this one description."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

FOLDER_MARK = "_SUCCESS"
"""Marks a folder of parts as whole. A step that writes this file replaces all of its folder."""

Verb = Literal["reads", "writes", "creates", "replaces", "appends to"]


@dataclass(frozen=True)
class Touch:
    verb: Verb
    """A file is read or written whole. A table is read, created, replaced or appended to."""
    place: Path | str
    """A file, or a server's address without its password."""
    table: str | None = None
    """A table of the database at `place`."""
    sheet: str | None = None
    """A sheet of the workbook at `place`, whose other sheets other steps may write."""

    @property
    def changes(self) -> bool:
        return self.verb != "reads"

    @property
    def target(self) -> str:
        """In words, with where a link really leads."""
        place = _with_real_path(self.place) if isinstance(self.place, Path) else self.place
        if self.sheet:
            return f'sheet "{self.sheet}" of {place}'
        return place if self.table is None else f'table "{self.table}" in {place}'

    def __str__(self) -> str:
        return f"{self.verb} {self.target}"


def _with_real_path(file: Path) -> str:
    file = file.parent if file.name == FOLDER_MARK else file
    real = file.resolve()
    is_plain = str(real) == os.path.abspath(file)  # noqa: PTH100 - which follows no links
    return str(file) if is_plain else f"{file}, which is really {real}"
