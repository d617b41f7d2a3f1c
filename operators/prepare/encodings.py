"""What Nominal to Numerical learns, and the ways in which it writes categories as numbers."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import MOST_NAMES, Tally
from oddflow.engine.explanation import Explanation, Reason
from oddflow.engine.points import Floats, Ints
from oddflow.engine.record import Record, Shape
from oddflow.engine.table import Table
from oddflow.operators.columns import as_text
from oddflow.operators.prepare.column_wise import ColumnWise, numbers

_BLANK = ""


class Categories(Record, kind="nominal_to_numerical.categories"):
    """A column's values in training, and the share of rows with each."""

    values: Annotated[tuple[str, ...], Shape("k"), Field(min_length=1)]
    shares: Annotated[Floats, Shape("k")]

    @classmethod
    def of(cls, column: pl.Series, alphabetical: bool) -> "Categories":
        """In alphabetical order, or else in that of their first rows."""
        groups = _spelled(column).to_frame("value").group_by("value", maintain_order=True).len()
        counts = groups.sort("value") if alphabetical else groups
        return cls(values=tuple(counts["value"]), shares=counts["len"].to_numpy() / len(column))

    def places(self, column: pl.Series) -> Ints:
        """Each row's place in `values`; one past the end for a category that is not there."""
        known = _spelled(column).cast(pl.Enum(self.values), strict=False)
        return known.to_physical().cast(pl.Int64).fill_null(len(self.values)).to_numpy()

    def at(self, places: Ints) -> pl.Series:
        return pl.Series([value or None for value in self.values], dtype=pl.String).gather(places)


class Encoding(ColumnWise):
    title: ClassVar[str] = "Nominal to Numerical"

    categories: Annotated[tuple[Categories, ...], Shape("d")]

    def places(self, table: Table, ctx: Context, rule: str) -> list[Ints]:
        """Each column's `Categories.places`. Blank and unseen values are counted, with `rule`."""
        columns = [
            (table[n], known) for n, known in zip(self.columns, self.categories, strict=True)
        ]
        found = parallel.each(lambda pair: pair[1].places(pair[0]), columns)
        for (column, known), places in zip(columns, found, strict=True):
            blank = known.values.index(_BLANK) if _BLANK in known.values else None
            if blank is not None and (blanks := int(np.count_nonzero(places == blank))):
                wording = '{count} with a blank "{subject}": encoded as a category of its own.'
                ctx.count("blank_category", Tally(blanks, wording, column.name))
            unseen = _spelled(column.filter(places == len(known.values)))
            if len(unseen):
                values = tuple(map(_label, unseen.unique(maintain_order=True).head(MOST_NAMES)))
                wording = '{count} with a category of "{subject}" unseen in training ({names}): '
                ctx.count("unseen", Tally(len(unseen), f"{wording}{rule}.", column.name, values))
        return found


class OneNumber(Encoding):
    """Each category becomes a number, in the same column."""

    rule: ClassVar[str]
    """What becomes of an unseen category."""

    @abstractmethod
    def codes(self, known: Categories) -> Floats:
        """The number of each known category, and last that of any other."""

    def transform(self, table: Table, ctx: Context) -> Table:
        found = self.places(table, ctx, self.rule)
        return table.with_columns(
            pl.Series(name, self.codes(known)[places])
            for name, known, places in zip(self.columns, self.categories, found, strict=True)
        )

    def trace_back(self, explanation: Explanation) -> Explanation:
        def nearest(known: Categories, values: pl.Series) -> pl.Series:
            codes = self.codes(known)[:-1]
            order = np.argsort(codes, kind="stable")
            halfway = (codes[order][1:] + codes[order][:-1]) / 2
            return known.at(order[np.searchsorted(halfway, numbers(values))])

        return explanation | {
            name: Reason(reason.term, nearest(known, reason.value), nearest(known, reason.usual))
            for name, known in zip(self.columns, self.categories, strict=True)
            if (reason := explanation.get(name))
        }


class Frequencies(OneNumber, kind="nominal_to_numerical.frequency"):
    rule: ClassVar[str] = "given the frequency 0, rarer than any known category"

    def codes(self, known: Categories) -> Floats:
        return np.append(known.shares, 0.0)


class Integers(OneNumber, kind="nominal_to_numerical.integer"):
    rule: ClassVar[str] = "given a number far beyond those of the known categories"

    def codes(self, known: Categories) -> Floats:
        return np.append(np.arange(len(known.values)), 2.0 * len(known.values))


class OneHot(Encoding, kind="nominal_to_numerical.one_hot"):
    unseen: Literal["odd", "zeros"]

    @property
    def indicators(self) -> list[list[str]]:
        """For each column, the names of those that take its place."""
        return [
            [f"{name}={_label(value)}" for value in known.values]
            for name, known in zip(self.columns, self.categories, strict=True)
        ]

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(name for names in self.indicators for name in names)

    def only(self, columns: Collection[str]) -> Self:
        wanted = set(columns)
        return self.narrowed([i for i, names in enumerate(self.indicators) if wanted & set(names)])

    def transform(self, table: Table, ctx: Context) -> Table:
        odd = self.unseen == "odd"
        rule = "encoded as odder than any known category" if odd else "encoded as all zeros"
        found = self.places(table, ctx, rule)
        for source, known, names, places in zip(
            self.columns, self.categories, self.indicators, found, strict=True
        ):
            parallel.checkpoint()
            compact = places.astype(np.min_scalar_type(len(names)))
            matrix = (compact == np.arange(len(names), dtype=compact.dtype)[:, None]).view(np.int8)
            if odd:
                # Farther from every known row in every column, however each is later scaled, and
                # on the rarest category's side of any split that a tree can make.
                strangers = np.flatnonzero(places == len(names))
                matrix[:, strangers] = -1
                matrix[np.argmin(known.shares), strangers] = 2
            table = table.replace_columns([source], list(map(pl.Series, names, matrix)))
        return table

    def trace_back(self, explanation: Explanation) -> Explanation:
        result = dict(explanation)
        for source, known, names in zip(
            self.columns, self.categories, self.indicators, strict=True
        ):
            reasons = {
                place: result.pop(name) for place, name in enumerate(names) if name in result
            }
            if reasons:
                result[source] = Reason(
                    np.add.reduce([reason.term for reason in reasons.values()]),
                    _strongest(known, {place: r.value for place, r in reasons.items()}),
                    _strongest(known, {place: r.usual for place, r in reasons.items()}),
                )
        return result


def _strongest(known: Categories, indicators: dict[int, pl.Series]) -> pl.Series:
    """The category whose indicator is highest; of equals, the more frequent."""
    rows = len(next(iter(indicators.values())))
    strengths = np.repeat(known.shares[:, None] * 1e-6, rows, axis=1)
    for place, values in indicators.items():
        strengths[place] += np.nan_to_num(numbers(values))
    return known.at(strengths.argmax(axis=0))


def _spelled(column: pl.Series) -> pl.Series:
    return as_text(column).fill_null(_BLANK)


def _label(value: str) -> str:
    """A category as it is shown. A real "(blank)" gains a bracket, to stay distinct."""
    if value == _BLANK:
        return "(blank)"
    return f"({value})" if value.lstrip("(").startswith("blank)") else value
