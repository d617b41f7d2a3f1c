"""What the tests that compare a table's rows with each other have in common."""

from abc import abstractmethod
from collections.abc import Sequence

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.preparation import Transform
from oddflow.engine.schema import Column, Schema
from oddflow.engine.table import Table


class Marking(Transform):
    """Adds columns for rules and filters, which detectors ignore. It learns nothing: a model
    makes the test afresh on new rows."""

    names: tuple[str, ...]

    @abstractmethod
    def marks(self, table: Table, ctx: Context) -> Sequence[pl.Series]:
        """A column for each of `names`, from the table that users see."""

    @property
    def evidence(self) -> tuple[str, ...]:
        """The columns to show a reader who asks why the first of `names` is true."""
        return self.reads

    @property
    def writes(self) -> tuple[str, ...]:
        return self.names

    @property
    def row_wise(self) -> bool:
        return False

    @property
    def learns_units(self) -> bool:
        return False

    def transform(self, table: Table, ctx: Context) -> Table:
        marks = map(pl.Series.alias, self.marks(table.shown(), ctx), self.names)
        marked = table.drop(self.names).with_columns(marks)
        return marked.with_roles(dict.fromkeys(self.names, "ignore"))


def with_marks(schema: Schema, marks: Sequence[Column]) -> Schema:
    """The columns that a `Marking` leaves."""
    if taken := [mark.name for mark in marks if schema.find(mark.name)]:
        message = f'there is already a column "{taken[0]}". Choose another `name`.'
        raise OddflowError(message, parameter="name")
    added = (Column(mark.name, mark.kind, "ignore", derived=True) for mark in marks)
    return schema.with_columns(added)
