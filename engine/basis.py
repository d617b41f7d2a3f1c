"""The columns that a model stands on, and the rows of a table that it can use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, Tally, named
from oddflow.engine.explanation import Explanation, Reason, Reasons
from oddflow.engine.points import Bools, Floats, Points
from oddflow.engine.preparation import Fitted, behind, prepared, raw_columns
from oddflow.engine.record import Record
from oddflow.engine.schema import POINT_GROUPS, Column, UserRole
from oddflow.engine.table import Table

Scalar = TypeVar("Scalar", bound=np.generic)
_CARRIED = set(get_args(UserRole)) - {"regular"}


class Basis(Record, kind="basis"):
    """A model's columns, with the preparation that makes them from a raw table."""

    columns: tuple[Column, ...]
    preparation: tuple[Fitted, ...] = ()
    carried: tuple[Column, ...] = ()
    """The ids, labels, times, groups and ignored columns of the training table."""

    @classmethod
    def of(cls, table: Table, names: Sequence[str] | None = None) -> "Basis":
        """The basis of `names`, by default the regular columns."""
        if names is None:
            names = [column.name for column in table.schema.with_role("regular")]
        return cls(
            columns=tuple(table.schema[name].bare for name in names),
            preparation=behind(table.history, names),
            carried=tuple(c for c in table.schema if c.role in _CARRIED and not c.added_as),
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def raw_columns(self) -> list[Column]:
        return raw_columns(self.preparation, self.columns)

    def prepare(self, table: Table, ctx: Context) -> Table:
        """`table` with this basis's columns, under their names and in their units."""
        return prepared(table, self.preparation, self.columns, ctx)

    def prepare_numbers(self, raw: Mapping[str, Floats], ctx: Context) -> Points | None:
        """The points of raw columns that have no gaps, without the cost of a table. None if the
        preparation needs one, or a column is absent."""
        if self._raw_numbers is None or not raw.keys() >= self._raw_numbers:
            return None
        for step in (fitted.transform for fitted in self.preparation):
            made = step.transform_numbers(np.array([raw[name] for name in step.reads]), ctx)
            if made is None or not np.isfinite(made).all():
                return None
            raw = {**raw, **dict(zip(step.writes, made, strict=True))}
        matrix = np.array([raw[column.name] for column in self.columns])
        matrix.flags.writeable = False
        return Points(matrix)

    @cached_property
    def _raw_numbers(self) -> set[str] | None:
        """The raw columns, if all are numbers that mean the same however a file wrote them."""
        raw = self.raw_columns
        are_plain = all(
            c.kind == "number" and not c.missing_values and c.format != POINT_GROUPS for c in raw
        )
        return {column.name for column in raw} if are_plain else None

    def rows(self, table: Table, ctx: Context) -> "Rows":
        """Prepare `table` and take its numbers. Rows with gaps are counted in a notice."""
        return self.prepared_rows(self.prepare(table, ctx), ctx)

    def prepared_rows(self, table: Table, ctx: Context) -> "Rows":
        """As `rows`, of a table that `prepare` gave."""
        rows = Rows(self, table)
        if rows.complete is not None:
            gaps = rows.table.points(self.names).gaps
            wording = (
                "{count} with a missing or infinite value in {names}: left out of the calculation "
                "and kept with an empty result. Replace Missing Values can fill them."
            )
            names = tuple(self.names[index] for index in gaps)
            ctx.count("gaps", Tally(len(table) - rows.points.n, wording, names=names))
        return rows

    def trace_back(self, explanation: Explanation) -> Explanation:
        """Restate reasons about the prepared columns in the user's own columns and units."""
        for fitted in reversed(self.preparation):
            explanation = fitted.transform.trace_back(explanation)
        for fitted in self.preparation:
            names = fitted.transform.new_names
            explanation = {names.get(name, name): reason for name, reason in explanation.items()}
        return explanation


@dataclass(frozen=True)
class Rows:
    """A prepared table, and the numbers in those of its rows that have no gaps."""

    basis: Basis
    table: Table

    @classmethod
    def for_training(cls, table: Table, ctx: Context) -> "Rows":
        """The regular columns of `table`. Raises if no row is whole."""
        rows = Basis.of(table).rows(table, ctx)
        require_rows(table)
        if not rows.points.n:
            gaps = table.points(rows.basis.names).gaps
            empty = [rows.basis.names[index] for index, where in gaps.items() if where.all()]
            cause = (
                f"{named('column', empty, 'has', 'have')} no values"
                if empty
                else "every row has a gap"
            )
            raise OddflowError(
                f"no row is complete, because {cause}. "
                "Drop what is empty, or add Replace Missing Values."
            )
        return rows

    @cached_property
    def complete(self) -> Bools | None:
        """Which rows of the table have no gaps; None if that is all of them."""
        gaps = self.table.points(self.basis.names).gaps
        return ~np.logical_or.reduce(list(gaps.values())) if gaps else None

    @cached_property
    def points(self) -> Points:
        points = self.table.points(self.basis.names)
        return points if self.complete is None else points.take(self.complete)

    def keep(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """From one value for each row of the table to one for each point."""
        return values if self.complete is None else values[self.complete]

    def spread(self, values: NDArray[Scalar], empty: Any = np.nan) -> NDArray[Scalar]:
        """From one value for each point to one for each row of the table."""
        if self.complete is None:
            return values
        result = np.full(len(self.table), empty, values.dtype)
        result[self.complete] = values
        return result

    def explanation(self, reasons: Reasons) -> Explanation:
        """`reasons` about the points, restated about the table in the user's own columns."""
        explanation = {
            name: Reason(
                self.spread(term, 0.0),
                self.table[name],
                pl.Series(name, self.spread(usual), nan_to_null=True),
            )
            for name, term, usual in zip(self.basis.names, *reasons, strict=True)
        }
        return with_own_values(self.basis.trace_back(explanation), self.table)


def require_rows(table: Table) -> None:
    if not len(table):
        raise OddflowError("the table has no rows to learn from. Check the steps before this.")


def with_own_values(explanation: Explanation, table: Table) -> Explanation:
    """Undoing a step is inexact or impossible, but the prepared table remembers its values."""
    own = table.in_original_units()
    return {
        name: reason._replace(value=own[name]) if name in own.schema else reason
        for name, reason in explanation.items()
    }
