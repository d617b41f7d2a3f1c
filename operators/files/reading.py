"""A table from files: whole, its first rows, a sample, or in batches, all from one stream.

Types are guessed from the first rows. Where a later value proves a guess wrong, the stream widens
the type and the pass is made again, so the result never depends on where a block happened to end.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters, Tally, counted, listed
from oddflow.engine.headroom import free_memory, in_words
from oddflow.engine.points import Ints
from oddflow.engine.schema import Schema
from oddflow.engine.storage.file_identity import version
from oddflow.engine.table import Table
from oddflow.operators.files import unreadable
from oddflow.operators.files.cells import fillers
from oddflow.operators.files.cells.cell_stream import CellStream
from oddflow.operators.files.cells.source import CellSource
from oddflow.operators.files.formats.arff import Arff
from oddflow.operators.files.formats.delimited import Delimited
from oddflow.operators.files.formats.excel import Excel
from oddflow.operators.files.formats.json_array import JsonArray
from oddflow.operators.files.formats.json_lines import JsonLines
from oddflow.operators.files.formats.parquet import ParquetStream
from oddflow.operators.files.options import Options
from oddflow.operators.files.parts import find_parts, format_of
from oddflow.operators.files.snapshot import changed
from oddflow.operators.files.stream import Stream

BATCH_ROWS = 131_072
_BATCH_BYTES = 64 << 20
_HEAD_CELLS = 500_000
_MOST_FILLERS = 5
_WORTH_PROJECTING = 64 << 20
_SOURCES: dict[str, type[CellSource]] = {
    "delimited": Delimited,
    "json_lines": JsonLines,
    "json": JsonArray,
    "arff": Arff,
    "excel": Excel,
}

Frames = Iterable[tuple[pl.DataFrame, float]]


class Reading:
    """The table that a file, a folder or a pattern holds, or `only` one of its parts."""

    def __init__(self, path: Path, options: Options, only: Path | None = None) -> None:
        self._path = path
        parts, self._passed_over = ([only], []) if only else find_parts(path)
        form = format_of(parts[0])
        self._stream: Stream = (
            CellStream(path, parts, options, _SOURCES[form])
            if form in _SOURCES
            else ParquetStream(path, parts, options)
        )
        self.undecided: Collection[str] | None = None
        """After `head`: the columns of unknown kind, or None if nothing about them is open."""

    @property
    def formats(self) -> dict[str, str]:
        return self._stream.formats

    def head(self, rows: int) -> pl.DataFrame:
        """The first rows, typed by what they show. Raises only what they are enough to prove.

        A very wide table may give fewer.
        """

        def gather(frames: Frames) -> list[pl.DataFrame]:
            kept: list[pl.DataFrame] = []
            for frame, done in frames:
                kept.append(frame)
                if done < 1 and sum(map(len, kept)) >= min(rows, _HEAD_CELLS / frame.width):
                    self.undecided = self._stream.undecided
                    break
            return kept

        return _stacked(self._until_sound(gather)).head(rows)

    def whole(self, ctx: Context) -> pl.DataFrame:
        frame = _stacked(self._until_sound(lambda frames: _held(_reported(frames, ctx))))
        self._tell(ctx, frame)
        return frame

    def sample(self, ctx: Context, rows: int) -> pl.DataFrame:
        """Each row has the same chance: all draw a number, and the smallest numbers stay."""
        seen = 0
        places: list[Ints] = []

        def gather(frames: Frames) -> list[pl.DataFrame]:
            nonlocal seen
            random = np.random.default_rng(ctx.seed)
            kept: list[pl.DataFrame] = []
            draws, places[:] = [np.empty(0)], []
            cut_off, seen = 1.0, 0

            def thin() -> float:
                everything = np.concatenate(draws)
                stay = np.sort(np.argsort(everything)[:rows])
                kept[:], draws[:] = [_stacked(kept)[stay]], [everything[stay]]
                places[:] = [np.concatenate(places)[stay]]
                return float(draws[0].max())

            for frame, _ in _reported(frames, ctx):
                drawn = random.random(frame.height)
                kept.append(frame.filter(drawn < cut_off))
                draws.append(drawn[drawn < cut_off])
                places.append(seen + np.flatnonzero(drawn < cut_off))
                seen += frame.height
                if sum(map(len, draws)) > 2 * rows:
                    cut_off = thin()
            thin()
            return kept

        frame = self._until_sound(gather)[0]
        if found := self._stream.unreadable:
            row = pl.col("row").replace_strict(places[0], np.arange(frame.height), default=None)
            found[:] = [pl.concat(found).with_columns(row)]
        self._tell(ctx, frame)
        if frame.height < seen:
            ctx.notice(f"drew {frame.height:,} of {counted(seen, 'row')} at random.")
        return frame

    def columns(self, ctx: Context) -> pl.Schema:
        """Those of the `batches`."""
        if declared := self._stream.declared_columns:
            return declared
        return (self._look(ctx) or [next(self._stream.frames())[0]])[0].schema

    def batches(self, ctx: Context) -> Iterator[pl.DataFrame]:
        """Frames of one schema. While a late value could change it, a first pass only looks."""
        small = [] if self._stream.declared_columns else [(f, 1.0) for f in self._look(ctx)]
        held: list[pl.DataFrame] = []
        rows, size = 0, 0.0
        schema = None
        for frame, _ in _reported(small or self._stream.frames(), ctx):
            if frame.schema != (schema := schema or frame.schema):
                raise changed(self._path)  # it grew by rows that the first pass never saw
            for piece in frame.iter_slices(BATCH_ROWS):
                held.append(piece)
                rows, size = rows + piece.height, size + piece.estimated_size()
                if rows >= BATCH_ROWS // 2 or size >= _BATCH_BYTES:
                    yield pl.concat(held, rechunk=True)  # or each step would copy its numbers
                    held, rows, size = [], 0, 0
        if held:
            yield pl.concat(held)
        self._tell(ctx, pl.DataFrame())

    def _look(self, ctx: Context) -> list[pl.DataFrame]:
        """Read until the columns are settled. Gives the table if it came in one frame, and so
        needs no second pass."""

        def look(frames: Frames) -> list[pl.DataFrame]:
            only: list[pl.DataFrame] = []
            for place, (frame, done) in enumerate(frames):
                ctx.progress(0)
                only = [] if place else [frame]
                if self._stream.settled and (place or done < 1):
                    self._stream.stale = False
                    return []
            return only

        return self._until_sound(look)

    def _until_sound(self, gather: Callable[[Frames], list[pl.DataFrame]]) -> list[pl.DataFrame]:
        """Rules only ever widen, so this ends; nearly always after one pass."""
        while True:
            frames = gather(self._stream.frames())
            if not self._stream.stale:
                return frames
            del frames

    def _tell(self, ctx: Context, frame: pl.DataFrame) -> None:
        tell_passed_over(ctx, self._passed_over)
        for notice in self._stream.notices:
            ctx.notice(notice)
        ctx.count("empty_rows", Tally(self._stream.empty_rows, "{count} had no value at all."))
        if self._stream.unreadable:
            ctx.count(unreadable.CODE, unreadable.tally(self._stream.unreadable))
        for filler in islice(fillers.found_in(frame), _MOST_FILLERS):
            ctx.warn(
                f'"{filler.column}" is {filler.written} in {counted(filler.rows, "row")}, which '
                'looks like a code for "no value". If it is, add it to `missing_values`.',
                self._stream.options.fix_as_missing(filler.written),
                parameter="missing_values",
            )


def tell_passed_over(ctx: Context, others: list[Path]) -> None:
    if others:
        ctx.notice(f"passed over what is not a table file: {listed(p.name for p in others)}.")


def schema_of(path: Path, options: Options) -> Schema:
    """The columns, as far as the head shows them. Remembered, as it is asked after every edit."""
    parts, _ = find_parts(path)
    return _schema_of(path, options, tuple(map(version, parts)))


@lru_cache(maxsize=64)
def _schema_of(path: Path, options: Options, versions: object) -> Schema:
    reading = Reading(path, options)
    found = Table(reading.head(1)).schema.drop(reading.undecided or ())
    return Schema(found.columns, complete=reading.undecided is None)


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Integers are cast to floats here. Any other mismatch is in a pass that will be made again."""
    schema = frames[-1].schema
    return pl.concat(frame if frame.schema == schema else _like(frame, schema) for frame in frames)


def _like(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    given = frame.to_dict()
    blank = pl.Series([None]).new_from_index(0, frame.height)
    return pl.DataFrame(
        {name: given.get(name, blank).cast(dtype, strict=False) for name, dtype in schema.items()}
    )


def _reported(frames: Frames, ctx: Context) -> Frames:
    for frame, done in frames:
        ctx.progress(done)
        yield frame, done


def _held(frames: Frames) -> list[pl.DataFrame]:
    """All the frames, unless the first of them show that the rest cannot fit in memory."""
    held, size = [], 0.0
    for frame, done in frames:
        held.append(frame)
        size += frame.estimated_size()
        if size > _WORTH_PROJECTING and (needed := size / done) > size + (free := free_memory()):
            # Detectors need room for a few copies.
            rows = int(float(f"{sum(map(len, held)) * (size + free) / size / 5:.0e}"))
            raise OddflowError(
                f"the table needs about {in_words(needed)} of memory, and "
                f"{in_words(size + free)} are free. Set `sample` to train on some of its "
                "rows; `oddflow apply` then scores all of them in batches.",
                SetParameters(f"Draw {rows:,} rows at random", {"sample": rows}),
                parameter="sample",
            )
    return held
