"""Codes such as -999 that loggers and surveys write where they have no value."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.points import Floats

_NINES = [float("9" * count) for count in range(3, 11)]
_CODES = np.unique(
    [
        *(sign * code for code in _NINES for sign in (1, -1)),
        *(sign * code for code in (999.9, 999.99, 9999.9, 9999.99, 1e20, 1e30) for sign in (1, -1)),
        *(-99, -99.9, -99.99, -999.25, -6999, -7999, 7999, -8888, 9.9e37, 9.91e37),
        *(-(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1),
    ]
)
_FEWEST = 3
_COMMON_SHARE = 0.05


class Filler(NamedTuple):
    column: str
    code: float
    rows: int

    @property
    def written(self) -> str:
        return f"{self.code:.15g}"


def found_in(frame: pl.DataFrame) -> Iterator[Filler]:
    """A filler is a well-known code that repeats, further from all other values than they span."""
    for column in frame:
        if not (column.dtype.is_integer() or column.dtype.is_float()):
            continue
        for code in {column.min(), column.max()}:
            if isinstance(code, int | float) and code in _CODES:
                others = column.filter(column != code).drop_nulls().cast(pl.Float64).to_numpy()
                rows = column.count() - len(others)
                # 999 beside one other price is no sign; 0, 1 and -999 are.
                if (
                    rows >= _FEWEST
                    and _is_far(code, others)
                    and (code < 0 or len(np.unique(others)) > 2)
                ):
                    yield Filler(column.name, code, rows)


def common_in(frame: pl.DataFrame) -> list[Filler]:
    """Those too common to be findings, if no column has the same number as a true value."""
    common = [filler for filler in found_in(frame) if filler.rows >= _COMMON_SHARE * frame.height]
    codes = {filler.code: filler for filler in common}.values()
    genuine = {filler.code for filler in codes for column in frame if _is_genuine(filler, column)}
    return [filler for filler in common if filler.code not in genuine]


def _is_genuine(filler: Filler, column: pl.Series) -> bool:
    if not column.dtype.is_numeric():
        return column.dtype == pl.String and filler.code > 0 and filler.written in column
    if not (column.cast(pl.Float64) == filler.code).any():
        return False
    values = column.drop_nulls().cast(pl.Float64).to_numpy()
    return not _is_far(filler.code, values[values != filler.code])


def _is_far(code: float, others: Floats) -> bool:
    return bool(not len(others) or np.abs(others - code).min() > np.ptp(others))
