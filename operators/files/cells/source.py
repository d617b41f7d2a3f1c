"""What every format of untyped cells gives to the typing rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from oddflow.engine.errors import Fix, OddflowError
from oddflow.operators.files.options import Kind, Mark, Options

MOST_COLUMNS = 16_384
LONGEST_ROW = 16 << 20

Wanted = Callable[[str], pl.DataType | None]
"""The type a column may be parsed straight into, or None while nothing is known of it."""


@dataclass(frozen=True)
class Block:
    """Some rows of a file. A column is text, unless it was parsed straight into numbers."""

    cells: pl.DataFrame
    lines: pl.Series
    done: float
    """The share of the file read so far."""

    def where(self, keep: pl.Series) -> "Block":
        return replace(self, cells=self.cells.filter(keep), lines=self.lines.filter(keep))


class CellSource(ABC):
    """One reading of one file, from its start."""

    unit = "line"
    has_header = True
    """False where any row may bring a new column."""
    longest_row = LONGEST_ROW
    escapes_formulas = False
    """Whether an apostrophe may have been put before text that looks like a formula."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self.options = options
        self.notices: list[str] = []
        self.empty_lines: list[int] = []
        """The first few that were skipped."""
        self.empty_count = 0
        self.valueless_count = 0
        """Those of them that were rows of the table in all but having a value."""
        self.unnamed: Collection[str] = ()
        self.usual_decimal: Mark | None = None
        """How to read 1.234 when no other value settles it."""
        self.kinds: Mapping[str, Kind] = {}
        """Of the columns whose kind the file itself states."""
        self.point_columns: Collection[str] = ()
        """Columns whose decimal points the format itself vouches for."""

    @abstractmethod
    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        """The rows below the header. The first block is small, so that looking is cheap."""

    def skip_empty(self, lines: Sequence[int]) -> None:
        self.empty_lines = sorted([*self.empty_lines, *lines[:5]])[:5]
        self.empty_count += len(lines)

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.unit} {line}" + (f', column "{column}"' if column else "")

    def refusal(
        self, place: str | None, cause: str, *fixes: Fix, parameter: str | None = None
    ) -> OddflowError:
        where = f'"{self.path.name}"' + (f", {place}" if place else "")
        return OddflowError(f"{where}: {cause}", *fixes, parameter=parameter)

    def check_width(self, columns: int) -> None:
        if columns > MOST_COLUMNS:
            raise self.refusal(
                None,
                f"it has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
                "Save it with one row for each example.",
            )


def numbered(unit: str, lines: Sequence[int], count: int | None = None) -> str:
    """Such as "line 3" or "lines 1, 2, 3, 4, 5 and 7 more"."""
    count = count or len(lines)
    shown = ", ".join(map(str, lines[:5]))
    more = f" and {count - 5:,} more" if count > 5 else ""
    return f"{unit}{'' if count == 1 else 's'} {shown}{more}"


def first_line(error: BaseException) -> str:
    """The gist of a library's message."""
    return str(error).strip().partition("\n")[0][:200].rstrip(".")
