"""Turning the rows that are listed or selected into a Filter Examples step."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.editing import edit, placement
from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.points import Ints
from oddflow.engine.process.variables import escaped
from oddflow.engine.table import Table
from oddflow.gui.results.arrangement import meeting
from oddflow.gui.state.document import Document
from oddflow.operators.expressions.syntax import quoted

_MOST_NAMED_ROWS = 200


class Filter(NamedTuple):
    condition: str
    original_values: bool
    numbering: str | None = None
    """The name of the column of row numbers that the condition needs, if the table has no id."""

    @classmethod
    def of(cls, table: Table, rows: Ints, said: str | None, original_values: bool) -> "Filter":
        """The condition `said` if that gives exactly these rows, or else a list of their ids."""
        table, rows = table.shown(original_values), np.sort(rows)
        with suppress(OddflowError):
            if said and np.array_equal(np.flatnonzero(meeting(table, said)), rows):
                return cls(said, original_values)
        if len(rows) > _MOST_NAMED_ROWS:
            raise OddflowError(
                f"A step can name up to {_MOST_NAMED_ROWS} rows one by one. For more, type a "
                "condition as the filter, or draw a box on the scatter plot."
            )
        ids = table.result("id")
        nameable = ids is not None and (ids.dtype == pl.String or ids.dtype.is_integer())
        if ids is not None and nameable and not ids.has_nulls() and ids.is_unique().all():
            return cls(_among(ids.name, ids.gather(rows).to_list()), original_values)
        name = table.schema.unused_name("row")
        return cls(_among(name, (rows + 1).tolist()), original_values, name)

    def add_to(self, document: Document, step: StepPath, port: str) -> StepPath:
        """As a branch from that port, in one edit."""
        planned = document.plan.find(step)
        assert planned is not None
        at, text, wire = step[:-1], document.text, f"{step[-1]}.{port}"
        x, y = placement.positions(planned.process)[step[-1]]
        settings = {"condition": escaped(self.condition), "original_values": self.original_values}
        steps: dict[str, Mapping[str, object]] = {}
        if self.numbering:
            steps["generate_id"] = {"name": self.numbering}
        steps["filter_examples"] = settings
        for op, parameters in steps.items():
            x, y = placement.free_place(planned.process, (x + placement.COLUMN_PITCH, y))
            text, name = edit.add_step(text, at, op, (x, y), parameters, {"exa": wire})
            wire = f"{name}.exa"
        document.edit("Add Filter Examples", text)
        return (*at, name)


def literal(value: object) -> str:
    """A text, number or truth value as a condition writes it."""
    return json.dumps(value, ensure_ascii=False, default=str)


def _among(column: str, values: list[object]) -> str:
    return f"{quoted(column)} in {literal(values)}"
