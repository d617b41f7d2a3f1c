"""Parsing a run of CSV lines with Polars, where that is sure to be right.

Polars pads short rows, trips on stray quotes and drops leading zeros, all in silence. Screening
the bytes for those costs far less than reading every field as text.
"""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.frames import POLARS_FAILURES

# Polars takes these first bytes for a compressed stream or a byte-order mark.
_SPECIAL_START = re.compile(rb"x[\x01^\x9c\xda]|\x1f\x8b|\(\xb5|\xef\xbb\xbf")
_WIDE = 24  # columns from which padding a run of empty lines could exhaust memory
_CACHE_SIZED = 1 << 18


class Parsed(NamedTuple):
    cells: pl.DataFrame
    breaks: pl.Series | None
    """The line breaks within each row's quoted text, if there are any."""


def parse_if_clean(
    chunk: bytes, separator: str, types: dict[str, pl.DataType], may_pad: bool
) -> Parsed | None:
    """The rows in `types`, or as text if they do not fit those. None if the run is not clean."""
    has_quotes = b'"' in chunk
    if (
        _SPECIAL_START.match(chunk)
        or (has_quotes and not _is_regularly_quoted(chunk, separator))
        or (len(types) > _WIDE and count_in_bytes(chunk, "\n") * len(types) > len(chunk))
        or (b"\r" in chunk and _has_lone_return(chunk))
    ):
        return None
    if pl.Int64() in types.values() and _has_leading_zero(chunk, separator):
        types = {name: pl.String() if dtype == pl.Int64 else dtype for name, dtype in types.items()}
    cells = _parsed(chunk, separator, types)
    if cells is None and set(types.values()) != {pl.String()}:
        cells = _parsed(chunk, separator, dict.fromkeys(types, pl.String()))
    if cells is None:
        return None
    # Polars refuses a long row, so a short one shows in the number of separators.
    if cells.to_series(-1).has_nulls() and not (may_pad and b"\n#" not in b"\n" + chunk):
        within_text = count_in_text(cells, separator).sum() if has_quotes else 0
        if count_in_bytes(chunk, separator) - within_text != cells.height * (cells.width - 1):
            return None
    has_breaks = has_quotes and count_in_bytes(chunk, "\n") > cells.height - (
        not chunk.endswith(b"\n")
    )
    return Parsed(cells, count_in_text(cells, "\n") if has_breaks else None)


def _parsed(chunk: bytes, separator: str, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
    try:
        return pl.read_csv(chunk, has_header=False, separator=separator, schema=schema)
    except POLARS_FAILURES:
        return None


def count_in_text(cells: pl.DataFrame, letter: str) -> pl.Series:
    """How often each row holds `letter` within its fields."""
    counts = pl.col(pl.String).str.count_matches(letter, literal=True)
    none = pl.repeat(0, cells.height, dtype=pl.Int64)
    return cells.select(pl.sum_horizontal(none, counts)).to_series()


def _is_regularly_quoted(chunk: bytes, separator: str) -> bool:
    """Whether quotes come in pairs that open at the start of a field and close at its end."""
    letters = np.frombuffer(chunk, np.uint8)
    quotes = np.flatnonzero(letters == ord('"'))
    is_edge = np.zeros(256, bool)
    is_edge[list(f'{separator}"\r\n'.encode())] = True
    # Clipping makes a quote at either end of the chunk its own neighbour, which is an edge.
    return bool(
        len(quotes) % 2 == 0
        and is_edge[letters.take(quotes[0::2] - 1, mode="clip")].all()
        and is_edge[letters.take(quotes[1::2] + 1, mode="clip")].all()
    )


def _has_lone_return(chunk: bytes) -> bool:
    """Whether a line ends in the old Mac way, which Polars takes for part of a field."""
    letters = np.frombuffer(chunk, np.uint8)
    return bool(((letters[:-1] == ord("\r")) & (letters[1:] != ord("\n"))).any())


def _has_leading_zero(chunk: bytes, separator: str) -> bool:
    """Whether any field may start with a zero and another digit."""
    if chunk[:1] == b"0" and chunk[1:2].isdigit():
        return True
    letters = np.frombuffer(chunk, np.uint8)
    for start in range(0, len(letters), _CACHE_SIZED):
        piece = letters[start : start + _CACHE_SIZED + 2]
        found = piece[:-2] <= ord(",")  # as are line ends, tabs, spaces and quotes
        if separator > ",":
            found |= piece[:-2] == ord(separator)
        found &= piece[1:-1] == ord("0")
        found &= piece[2:] - ord("0") < 10
        if found.any():
            return True
    return False


def count_in_bytes(chunk: bytes, letter: str) -> int:
    """`chunk.count(letter)`, five times as fast."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(letter)))
