"""The cells that Read left blank under `unreadable: empty`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from oddflow.engine.errors import MOST_NAMES, Tally

CODE = "unreadable"
"""Of the notice whose content is an `UnreadableCells`."""

_WORDING = "left {count} blank that could not be read: {names}."
_SHOWN_LETTERS = 40


@dataclass(frozen=True)
class UnreadableCells(Tally):
    cells: pl.DataFrame = field(default_factory=pl.DataFrame, compare=False, repr=False)
    """One row a cell, in the table's order: `row` (from 0; null if a sample left it out), `file`,
    `line` (of the file or sheet, from 1), `column` and `text`."""


def cells_at(
    file: str, column: str, texts: pl.Series, rows: pl.Series, lines: pl.Series
) -> pl.DataFrame:
    """The entries for some rows of a block, whose first row is row 0."""
    return pl.select(
        row=rows.cast(pl.Int64),
        file=pl.lit(file),
        line=lines.gather(rows).cast(pl.Int64),
        column=pl.lit(column),
        text=texts.gather(rows).cast(pl.String),
    )


def tally(found: Sequence[pl.DataFrame]) -> UnreadableCells:
    cells = pl.concat(found).sort("row", maintain_order=True, nulls_last=True)
    texts = cells["text"].str.head(_SHOWN_LETTERS).str.replace_all(r"\p{C}", " ")
    names = tuple(texts.unique(maintain_order=True).head(MOST_NAMES))
    return UnreadableCells(cells.height, _WORDING, names=names, noun="cell", cells=cells)
