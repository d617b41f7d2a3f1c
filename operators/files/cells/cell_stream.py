"""The rows of text files and sheets: tidied, rid of empty rows and totals, and typed."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from oddflow.engine.errors import counted
from oddflow.engine.schema import check_name
from oddflow.operators.files.cells import formulas, numbers
from oddflow.operators.files.cells.layout import NoRows, no_rows
from oddflow.operators.files.cells.source import Block, CellSource, Wanted, numbered
from oddflow.operators.files.cells.totals import Totals
from oddflow.operators.files.cells.typist import Typist
from oddflow.operators.files.options import Options
from oddflow.operators.files.stream import Stream, about_gaps, disagreement, lined_up
from oddflow.operators.files.unreadable import cells_at

_MOST_NOTICES = 20
# A no-break space, or an é stored as two characters, would split a category in a way none can see.
_LOOKALIKE = "[\u00a0\u0300-\u036f\u1161-\u1175\u3099\u309a]"


class CellStream(Stream):
    def __init__(
        self, path: Path, parts: Sequence[Path], options: Options, source: type[CellSource]
    ) -> None:
        super().__init__(path, parts, options)
        self._source = source
        self._about = f'"{parts[0].name}": ' if len(parts) == 1 and parts[0] != path else ""
        """Names a part that is read apart from the others."""
        self._typist = Typist(options)
        self._first: CellSource | None = None
        self._names: dict[str, None] = {}
        """Every column in order. One that has no name gets no rule until it shows a value."""
        self._missing: Counter[str] = Counter()
        self._columns: dict[Path, set[str]] = {}
        """Those that each part has, of the parts whose headers have been read."""
        self._empty_parts: set[Path] = set()

    @property
    def settled(self) -> bool:
        return self.undecided is None and self._typist.settled

    @property
    def undecided(self) -> Collection[str] | None:
        may_grow = (
            not self._source.has_header
            or len(self._names) > len(self._typist.rules)
            or len(self._columns) + len(self._empty_parts) < len(self.parts)
        )
        return self._typist.undecided or ([] if may_grow else None)

    @property
    def formats(self) -> dict[str, str]:
        return self._typist.formats

    def _frames(self) -> Iterator[tuple[pl.DataFrame, float]]:
        self.stale, self._missing, self._first = False, Counter(), None
        self.empty_rows = 0
        notices: list[str] = []
        started = False
        for part, before, share in self._shares():
            source = self._source(part, self.options)
            try:
                for frame, done in self._frames_of(source):
                    self.stale |= started and self._typist.stale
                    started, self._typist.stale = True, False
                    yield frame, before + share * done
            except NoRows:
                if len(self.parts) == 1 or (part == self.parts[-1] and not started):
                    raise
                source.notices = ["there are no data rows."]
                self._empty_parts.add(part)
            notices += [f'"{part.name}": {notice}' for notice in source.notices]
        self.options.check_types(self._typist.rules)
        if self._source.has_header:
            named = [n for n in self._typist.rules if any(n in c for c in self._columns.values())]
            notices[:0] = about_gaps(self._columns, named)
        if len(notices) > _MOST_NOTICES:
            notices[_MOST_NOTICES:] = [f"and {len(notices) - _MOST_NOTICES:,} more such notices."]
        self.notices = [*notices, *self._typist.conclude(), *self._about_missing()]
        self.stale |= self._typist.stale

    def _frames_of(self, source: CellSource) -> Iterator[tuple[pl.DataFrame, float]]:
        totals = None if self.options.keep_totals or not source.has_header else Totals(source)
        rows = 0
        renamed: dict[str, str] | None = None

        def wanted(name: str) -> pl.DataType | None:
            return self._typist.wanted((renamed or {}).get(name, name))

        for block, is_last in _with_last(_filled_blocks(source, wanted)):
            block = self._with_partitions(source.path, block)
            if renamed is None:
                renamed = self._lined_up(source, block.cells.columns)
                named = (name for name in block.cells.columns if name not in source.unnamed)
                self._columns[source.path] = {renamed.get(name, name) for name in named}
            block = replace(block, cells=self._used(source, block.cells, renamed))
            if totals:
                block = totals.removed_from(block, is_last, self._typist.decimals)
            if len(block.lines):
                frame, sums = self._typed(source, block)
                rows += frame.height
                if totals:
                    totals.count(frame, sums)
                yield frame, 1 if is_last else block.done
        if not rows:
            raise no_rows(source.path)
        self.empty_rows += source.valueless_count if source.unit == "line" else 0
        if source.empty_count:
            empty = numbered(source.unit, source.empty_lines, source.empty_count)
            source.notices.append(f"skipped the empty {empty}.")
        if totals:
            totals.check_first_row()
        if totals and totals.lines:
            source.notices.append(
                f"left out the totals on {numbered(source.unit, totals.lines)}. "
                "`keep_totals` overrides this."
            )

    def _with_partitions(self, part: Path, block: Block) -> Block:
        values = {k: v for k, v in self.partitions[part].items() if k not in block.cells}
        columns = (pl.lit(value, pl.String).alias(key) for key, value in values.items())
        return replace(block, cells=block.cells.with_columns(columns)) if values else block

    def _lined_up(self, source: CellSource, names: list[str]) -> dict[str, str]:
        """The names that a later part's columns have in the table."""
        self._first = self._first or source
        if source is self._first or not source.has_header:
            return {}
        if self.options.header is False:
            return lined_up(
                source.path, names, self._first.path, list(self._names), may_differ=False
            )
        named = [name for name in names if name not in source.unnamed]
        known = [name for name in self._names if name not in self._first.unnamed]
        renamed = lined_up(source.path, named, self._first.path, known)
        self._names |= dict.fromkeys(renamed.values())
        return renamed

    def _used(
        self, source: CellSource, cells: pl.DataFrame, renamed: dict[str, str]
    ) -> pl.DataFrame:
        """The columns that count, under the table's names."""
        rules = self._typist.rules
        if source is self._first or not source.has_header:
            self._names |= dict.fromkeys(cells.columns)
        used = {
            renamed.get(column.name, column.name): column
            for column in cells
            if column.name in rules
            or column.name not in source.unnamed
            or column.null_count() < len(column)
        }
        if self._first and not self._names.keys() >= used.keys():
            raise disagreement(source.path, self._first.path, "adds a column that has no name")
        self._typist.meet(source, list(used))
        return cells if list(used) == cells.columns else pl.DataFrame(used)

    def _typed(self, source: CellSource, block: Block) -> tuple[pl.DataFrame, dict[str, float]]:
        """The block with every column of the table, and the sums of its numbers."""
        rules, height = self._typist.rules, len(block.lines)
        absent = pl.Series(dtype=pl.String).extend_constant(None, height)
        given = block.cells.to_dict()
        cells = {name: given.get(name, absent) for name in self._names if name in rules}
        markers, ids = list(self.options.missing_values), self.options.with_role("id", rules)
        for name, column in cells.items():
            if markers and column.dtype == pl.String and name not in ids:
                cells[name] = column.set(column.is_in(markers).fill_null(False), None)
        columns = self._typist.typed(source, cells, block.lines)
        for name, rows in self._typist.blanked.items():
            self._blanked.append(cells_at(source.path.name, name, cells[name], rows, block.lines))
            self._missing[name] -= len(rows)
        sums = {}
        for name, values in columns.items():
            if values.dtype.is_numeric():
                columns[name], sums[name] = numbers.with_gaps(values, markers)
            if values.dtype != pl.String:
                self._missing[name] += columns[name].null_count()
            elif name not in ids and values.str.contains(_LOOKALIKE).any():
                columns[name] = values.str.normalize("NFC").str.replace_all("\u00a0", " ")
        return pl.DataFrame(columns), sums

    def _about_missing(self) -> list[str]:
        counts = [f'{count:,} in "{name}"' for name, count in (+self._missing).most_common()]
        more = f" and others in {counted(len(counts) - 8, 'column')}" if len(counts) > 8 else ""
        total = counted((+self._missing).total(), "missing value")
        return [f"{self._about}read {total}: {', '.join(counts[:8])}{more}."] if counts else []


def _filled_blocks(source: CellSource, wanted: Wanted) -> Iterator[Block]:
    headers: list[int] = []
    for raw in source.blocks(wanted):
        for name in raw.cells.columns:
            check_name(name)
        block = replace(raw, cells=_tidied(raw.cells, source))
        if all(cells.has_nulls() for cells in block.cells):
            is_empty = block.cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
            source.skip_empty(block.lines.filter(is_empty).to_list())
            source.valueless_count += int(is_empty.sum())
            block = block.where(~is_empty)
        if (is_header := _repeats_header(block.cells, source)) is not None:
            headers.extend(block.lines.filter(is_header))
            block = block.where(~is_header)
        if len(block.lines):
            yield block
    if headers:
        source.notices.append(f"skipped the repeated header on {numbered(source.unit, headers)}.")


def _repeats_header(cells: pl.DataFrame, source: CellSource) -> pl.Series | None:
    """The rows that name the columns again, as where files were joined end to end."""
    if not source.has_header or cells.width - len(source.unnamed) < 2:
        return None
    found = None
    for column in (column for column in cells if column.name not in source.unnamed):
        if column.dtype != pl.String:
            return None
        # The second file's byte-order mark comes along.
        is_name = column.is_in([column.name, f"\ufeff{column.name}"]).fill_null(False)
        found = is_name if found is None else found & is_name
        if not found.any():
            return None
    return found


def _tidied(cells: pl.DataFrame, source: CellSource) -> pl.DataFrame:
    """Without padding, and with null for every blank."""
    columns = cells.to_dict()
    names = [name for name, column in columns.items() if column.dtype == pl.String]
    if not names:
        return cells
    # End to end, a thousand columns cost no more calls than one.
    text = pl.concat([columns[name] for name in names]).str.strip_chars()
    text = text.set((text == "").fill_null(False), None)
    text = formulas.unescaped(text) if source.escapes_formulas else text
    height = cells.height
    tidy = {name: text.slice(at * height, height).alias(name) for at, name in enumerate(names)}
    return pl.DataFrame(list((columns | tidy).values()))


def _with_last(blocks: Iterator[Block]) -> Iterator[tuple[Block, bool]]:
    block = next(blocks, None)
    while block:
        following = next(blocks, None)
        yield block, following is None
        block = following
