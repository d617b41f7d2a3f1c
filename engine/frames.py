"""Taking in the frames and arrays that callers have."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.schema import Column, Kind, Schema

STAND_INS: dict[Kind, pl.DataType] = {
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "text": pl.String(),
    "date": pl.Datetime(),
    "other": pl.Binary(),
}
"""A type for a column of each kind that has no values."""

# Polars reports some malformed input by panicking, which is no `Exception`.
POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

_TRANSPOSE_ROWS = 2048


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric() or dtype == pl.Null:
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    return "date" if dtype in (pl.Date, pl.Datetime, pl.Time) else "other"


def common_dtype(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """The type that holds values of all these. Raises a `PolarsError` if there is none."""
    empties = [pl.DataFrame(schema={"values": dtype}) for dtype in dtypes]
    return pl.concat(empties, how="vertical_relaxed").dtypes[0]


def as_frame(data: Any) -> pl.DataFrame:
    """A Polars frame that later changes to `data` do not reach."""
    frame = _converted(data)
    if "" not in frame.columns:
        return frame
    # Polars would make up a different name at every turn. This is the one that Read gives.
    names = Schema(tuple(Column(name, "other") for name in frame.columns))
    return frame.rename({"": names.unused_name(f"column_{frame.get_column_index('') + 1}")})


def _converted(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data.clone()
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    try:
        if type(data).__module__.partition(".")[0] == "pandas" and data.ndim == 2:
            return _from_pandas(data)
        if isinstance(data, dict):
            return pl.DataFrame(data, strict=False)  # so that 10 may come before 10.5
        if np.iscomplexobj(data):
            raise TypeError("it holds complex numbers. Give each part its own column.")
        if np.ndim(data) == 2:
            masked = np.ma.is_masked(data)
            return _from_array(np.asarray(data.astype(float).filled(np.nan) if masked else data))
    except (ValueError, TypeError, ModuleNotFoundError, pl.exceptions.PolarsError) as error:
        raise OddflowError(f"this {type(data).__name__} cannot become a table: {error}") from error
    given = f"a {data.ndim}-D array" if isinstance(data, np.ndarray) else type(data).__name__
    raise OddflowError(f"expected a Table, a Polars or pandas frame, or a 2-D array, not {given}.")


def _from_pandas(data: Any) -> pl.DataFrame:
    # A named index is data, and must not be lost.
    named = [name for name in data.index.names if name is not None and name not in data.columns]
    return pl.from_pandas((data.reset_index(named) if named else data.copy()).rename(columns=str))


def _from_array(array: np.ndarray[Any, Any]) -> pl.DataFrame:
    columns = np.empty(array.shape[::-1])
    # Block by block, transposing stays in cache.
    parallel.each(
        lambda rows: np.copyto(columns[:, rows], array[rows].T.astype(np.float64, copy=False)),
        parallel.spans(len(array), _TRANSPOSE_ROWS),
    )
    return pl.DataFrame({f"att{place}": column for place, column in enumerate(columns, 1)})
