"""Finding the rows that the lines of a verdict file are about."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from oddflow.engine.points import Ints
from oddflow.engine.schema import Column, loose
from oddflow.engine.table import Table
from oddflow.operators.scoring.series.incidents import lists_incidents, series_names
from oddflow.operators.scoring.verdicts.cells import as_text, restored, typed

NO_LINE = -1
SPAN = ("start", "end")
"""The columns of an incident."""

RESULT_NAME = re.compile(
    r"((previous_)?(score|outlier|cluster)|reason|value|usual|share|row|why|verdict(_note)?)(_\d+)*"
)
"""Of the columns that oddflow adds."""
_NO_PAIRS = pl.DataFrame(schema={"line": pl.UInt32, "row": pl.UInt32})


@dataclass(frozen=True)
class Identity:
    """What tells a table's rows apart, whatever their order and their scores."""

    content: pl.DataFrame
    """In original units, with ids first."""
    columns: tuple[Column, ...]
    labels: tuple[str, ...]
    """The names of the data's own."""

    @classmethod
    def of(cls, table: Table) -> Self:
        own = table.in_original_units()
        columns = sorted(filter(_is_content, own.schema), key=lambda column: column.role != "id")
        labels = tuple(column.name for column in own.schema.with_role("label"))
        return cls(own.select([column.name for column in columns]).frame, tuple(columns), labels)

    def written(self, rows: Ints) -> pl.DataFrame:
        """These rows as lines of text."""
        return pl.DataFrame([as_text(column.gather(rows)) for column in self.content])

    def shared(self, lines: pl.DataFrame) -> dict[str, str]:
        """For each of our columns that `lines` has too, its name there."""
        theirs = {loose(name): name for name in lines.columns}
        return {
            name: name if name in lines else theirs[loose(name)]
            for name in self.content.columns
            if loose(name) in theirs
        }

    def values(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The columns that `lines` shares with the table, with the table's names and types."""
        formats = {column.name: column.format for column in self.columns}
        return pl.DataFrame(
            typed(lines[theirs], self.content[name], formats[name])
            for name, theirs in self.shared(lines).items()
        )

    def can_match(self, lines: pl.DataFrame) -> bool:
        return bool(self.shared(lines)) or self._takes_spans(lines)

    def pairs(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Each `line` with each `row` that it is about. A line takes the first way that works."""
        found, left = _NO_PAIRS, np.arange(len(lines))
        ways = [self._by_content, self._by_key, self._by_restored_content]
        if self._takes_spans(lines) and self._has_spans:
            ways = [self._by_content, self._by_span]
        elif self._takes_spans(lines):  # an incident's other cells say nothing about a row
            found = self._by_span(lines)
            left = np.flatnonzero(lines[SPAN[0]].is_null().to_numpy())
        for way in ways:
            left = np.setdiff1d(left, found["line"].to_numpy())
            if len(left) and len(self.content):
                more = way(lines[left])
                numbers = pl.Series("line", left, pl.UInt32).gather(more["line"])
                found = pl.concat([found, more.with_columns(numbers)])
        return found

    def _by_content(self, lines: pl.DataFrame) -> pl.DataFrame:
        return self._equal(self.values(lines))

    def _by_key(self, lines: pl.DataFrame) -> pl.DataFrame:
        if not self._key or not set(self._key) <= self.shared(lines).keys():
            return _NO_PAIRS
        keys = self._restored(lines, self._key)
        keyed = keys.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
        pairs = self._equal(keys)
        # An id that several rows have says too little.
        return pairs.filter(keyed.gather(pairs["line"]) & pairs["line"].is_unique())

    def _by_restored_content(self, lines: pl.DataFrame) -> pl.DataFrame:
        return self._equal(self._restored(lines, list(self.shared(lines))))

    def _by_span(self, lines: pl.DataFrame) -> pl.DataFrame:
        """An incident is the one that it overlaps, in the same series. It covers the rows in it."""
        first, last = (self.content[n] for n in (SPAN if self._has_spans else self._time * 2))
        starts, ends = (typed(lines[name], first, None) for name in SPAN)
        found = [_NO_PAIRS]
        for line in (starts.is_not_null() & ends.is_not_null()).arg_true():
            inside = (first <= ends[line]) & (last >= starts[line])
            if "series" in lines and self._series is not None:
                inside &= self._series.eq_missing(lines["series"].slice(line, 1))
            rows = inside.arg_true().to_frame("row")
            found.append(
                rows.select(pl.repeat(line, pl.len(), dtype=pl.UInt32).alias("line"), "row")
            )
        return pl.concat(found)

    def _restored(self, lines: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        values, theirs = self.values(lines), self.shared(lines)
        return pl.DataFrame(restored(values[n], lines[theirs[n]], self.content[n]) for n in names)

    def _equal(self, values: pl.DataFrame) -> pl.DataFrame:
        if not values.width:
            return _NO_PAIRS
        # A column or two rule out nearly every row, at a fraction of the cost of joining on all.
        rows = pl.int_range(len(self.content), dtype=pl.UInt32, eager=True)
        left, right = {}, {}
        for wanted in sorted(values, key=pl.Series.n_unique, reverse=True):
            own = _comparable(self.content[wanted.name].gather(rows))
            rows = rows.filter(own.is_in(wanted.implode(), nulls_equal=True))
        for place, wanted in enumerate(values):
            left[f"{place}"] = wanted
            right[f"{place}"] = _comparable(self.content[wanted.name].gather(rows))
        joined = (
            pl.DataFrame(left)
            .with_row_index("line")
            .join(pl.DataFrame(right | {"row": rows}), on=list(left), nulls_equal=True)
        )
        return joined.select("line", "row")

    def _takes_spans(self, lines: pl.DataFrame) -> bool:
        """Lines with a span that is not the data's own are incidents."""
        are_rows = bool(self._time) and not set(SPAN) <= set(self.content.columns)
        return set(SPAN) <= set(lines.columns) and (self._has_spans or are_rows)

    @cached_property
    def _has_spans(self) -> bool:
        return lists_incidents(self.content.columns)

    @cached_property
    def _series(self) -> pl.Series | None:
        """Of each row, as an incident names it."""
        groups, rows = self._named("group"), np.arange(len(self.content))
        return series_names(self.content, groups, rows) if groups else None

    @cached_property
    def _key(self) -> list[str]:
        return self._ids or (self._time and [*self._named("group"), *self._time])

    @property
    def _ids(self) -> list[str]:
        return self._named("id")

    @property
    def _time(self) -> list[str]:
        return self._named("time")[:1]

    def _named(self, role: str) -> list[str]:
        return [column.name for column in self.columns if column.role == role]


def line_of_each_row(pairs: pl.DataFrame, rows: int) -> Ints:
    """The last line about each row, or `NO_LINE`."""
    lines = np.full(rows, NO_LINE)
    np.maximum.at(lines, pairs["row"].to_numpy(), pairs["line"].to_numpy())
    return lines


def _is_content(column: Column) -> bool:
    if column.role in ("label", "cluster", "score", "outlier") or column.kind == "other":
        return False
    return not (column.role == "ignore" and RESULT_NAME.fullmatch(column.name))


def _comparable(column: pl.Series) -> pl.Series:
    """A blank cell stands for empty text and for NaN too."""
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String).replace("", None)
    return column
