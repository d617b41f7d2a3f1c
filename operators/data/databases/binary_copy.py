"""PostgreSQL's binary COPY format, a column at a time. It spares the server from spelling and
parsing numbers, which is most of the work.

A row is a 16-bit count of its fields. A field is a 32-bit length, or -1 for null, and that many
bytes. Numbers are big-endian, and times count from the year 2000.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.engine.errors import OddflowError
from oddflow.engine.points import Ints

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
_NULL = b"\xff\xff\xff\xff"
_DAYS_TO_2000 = 10_957
_MICROSECONDS_TO_2000 = _DAYS_TO_2000 * 86_400 * 10**6


class Type(NamedTuple):
    dtype: pl.DataType
    stored: str = ""
    """As NumPy names it, if its width is fixed."""
    epoch: int = 0


TYPES = {
    "boolean": Type(pl.Boolean(), "u1"),
    "smallint": Type(pl.Int64(), ">i2"),
    "integer": Type(pl.Int64(), ">i4"),
    "bigint": Type(pl.Int64(), ">i8"),
    "double precision": Type(pl.Float64(), ">f8"),
    "date": Type(pl.Date(), ">i4", _DAYS_TO_2000),
    "timestamp without time zone": Type(pl.Datetime("us"), ">i8", _MICROSECONDS_TO_2000),
    "timestamp with time zone": Type(pl.Datetime("us", "UTC"), ">i8", _MICROSECONDS_TO_2000),
    "text": Type(pl.String()),
    "character varying": Type(pl.String()),
    "bytea": Type(pl.Binary()),
}


def encoded(frame: pl.DataFrame, types: Sequence[Type]) -> Any:
    """The rows as one buffer, without header or trailer."""
    fields = [_fields(c.cast(kind.dtype), kind) for c, kind in zip(frame, types, strict=True)]
    rows = _joined(_bytes(frame.width.to_bytes(2)), *fields)
    return rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()]


def _fields(column: pl.Series, kind: Type) -> Any:
    if kind.stored:
        fixed = np.empty(len(column), [("length", ">i4"), ("value", kind.stored)])
        fixed["length"] = np.dtype(kind.stored).itemsize
        fixed["value"] = column.to_physical().fill_null(strategy="zero").to_numpy() - kind.epoch
        fields = _each_as_bytes(fixed)
    else:
        values = column.cast(pl.Binary).fill_null(b"")
        lengths = _each_as_bytes(values.bin.size().to_numpy().astype(">i4"))
        fields = _joined(lengths, values.to_arrow().cast(pa.large_binary()))
    return (
        pc.if_else(column.is_null().to_arrow(), _bytes(_NULL), fields)
        if column.has_nulls()
        else fields
    )


def _each_as_bytes(array: Any) -> Any:
    return _cut(array, np.arange(len(array) + 1) * array.itemsize)


def _cut(data: Any, edges: Ints) -> Any:
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, _bytes(b""))


def _bytes(value: bytes) -> Any:
    return pa.scalar(value, pa.large_binary())


def decoded(
    rows: bytearray, sizes: Sequence[int], names: Sequence[str], types: Sequence[Type]
) -> Iterator[pl.Series]:
    """The columns of these rows, given the size of each."""
    data = rows + bytes(8)  # a null at the end is read as a number, too
    starts = np.cumsum([2, *sizes])[:-1]

    def numbers_at(places: Ints, stored: str) -> Any:
        dtype = np.dtype(stored)
        from_every_byte = np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=1)
        return from_every_byte[places].astype(dtype.newbyteorder("="))

    for name, kind in zip(names, types, strict=True):
        lengths = numbers_at(starts, ">i4")
        ends = starts + 4 + np.maximum(lengths, 0)
        if kind.stored:
            values = numbers_at(starts + 4, kind.stored)
            if kind.epoch:
                values = _since_1970(name, values * (lengths > 0), kind.epoch)
            column = pl.Series(name, values)
        else:
            edges = np.append(0, np.column_stack([starts + 4, ends]))
            column = pl.Series(name, _cut(data, edges).take(np.arange(1, len(edges) - 1, 2)))
        yield column.scatter(np.flatnonzero(lengths < 0), None).cast(kind.dtype)
        starts = ends


def _since_1970(name: str, times: Any, epoch: int) -> Any:
    limits = np.iinfo(times.dtype)
    if ((times == limits.min) | (times > limits.max - epoch)).any():
        raise OddflowError(
            f'column "{name}" holds an infinite date. Settle it in the query, with NULLIF.',
            parameter="query",
        )
    return times + epoch
