"""What a table knows of its scores: the model that gave them, and the rows that it was given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.context import silent
from oddflow.engine.explanation import Explanation, gathered
from oddflow.engine.memory import Memory, State
from oddflow.engine.points import Bools, Ints
from oddflow.engine.schema import loose

if TYPE_CHECKING:
    from oddflow.engine.model import AnomalyModel
    from oddflow.engine.table import Table


class Batch(NamedTuple):
    """Rows that were scored together."""

    rows: int
    is_new: bool = False
    """The model had not learned from them."""
    table: "Table | None" = None
    """As the model was given them, so a row keeps its window when its neighbours are gone."""
    state: State = {}


@dataclass(frozen=True)
class Origin:
    model: "AnomalyModel | None"
    """None once a column in `inputs` is rewritten: the scores are then no longer about the rows."""
    batches: tuple[Batch, ...]
    inputs: frozenset[str] = frozenset()
    """The columns that the scores depend on, and their own, as names are compared."""
    places: pl.Series | None = None
    """Where each row stands among the batches, laid end to end; None if they are just those."""

    @property
    def is_new(self) -> bool:
        """Whether the model was applied to new rows, though none of those may be left."""
        return any(batch.is_new for batch in self.batches)

    @property
    def new_rows(self) -> Bools:
        kinds, rows = zip(*((batch.is_new, batch.rows) for batch in self.batches), strict=True)
        new = np.repeat(kinds, rows)
        if self.places is None:
            return new
        return pl.Series(new).gather(self.places).fill_null(False).to_numpy()

    def explain(self, rows: Ints) -> Explanation:
        """The reasons for the scores of these rows of the table."""
        assert self.model is not None
        places = rows if self.places is None else self.places.gather(rows).fill_null(-1).to_numpy()
        pieces = []
        for batch, start in zip(self.batches, _starts(b.rows for b in self.batches), strict=False):
            assert batch.table is not None
            inside = np.flatnonzero((places >= start) & (places < start + batch.rows))
            ctx = replace(silent(), memory=Memory(batch.state))
            own = (places[inside] - start).astype(np.int64)
            pieces.append((inside, self.model.explain_rows(batch.table, own, ctx)))
        return gathered(pieces, len(rows))

    def as_new(self) -> "Origin":
        return replace(self, batches=tuple(batch._replace(is_new=True) for batch in self.batches))

    def without_model(self) -> "Origin":
        batches = tuple(Batch(batch.rows, batch.is_new) for batch in self.batches)
        return Origin(None, batches, places=self.places)

    def rewritten(self, columns: Iterable[str]) -> "Origin":
        return self if self.inputs.isdisjoint(map(loose, columns)) else self.without_model()

    def renamed(self, names: Mapping[str, str]) -> "Origin":
        added = {loose(new) for old, new in names.items() if loose(old) in self.inputs}
        return replace(self, inputs=self.inputs | added)

    def row_places(self) -> pl.Series:
        rows = sum(batch.rows for batch in self.batches)
        return pl.int_range(rows, eager=True) if self.places is None else self.places

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Origin | None":
        """Of tables that are put one below the other."""
        if not any(table.origin for table in tables):
            return None
        origins = [table.origin or cls(None, (Batch(len(table)),)) for table in tables]
        starts = _starts(sum(batch.rows for batch in origin.batches) for origin in origins)
        whole = cls(
            origins[0].model,
            tuple(batch for origin in origins for batch in origin.batches),
            frozenset(name for origin in origins for name in origin.inputs),
            pl.concat([o.row_places() + start for o, start in zip(origins, starts, strict=False)]),
        )
        alike = all(
            origin.model is whole.model or origin.model == whole.model for origin in origins
        )
        return whole if alike else whole.without_model()


def _starts(lengths: Iterable[int]) -> Iterable[int]:
    return accumulate(lengths, initial=0)
