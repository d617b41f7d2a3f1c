"""What a table knows of its scores: the model that gave them, and the rows that it was given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from oddflow.engine.context import Context, silent
from oddflow.engine.explanation import Explanation, gathered
from oddflow.engine.memory import Memory, State
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.schema import loose

if TYPE_CHECKING:
    from oddflow.engine.model import AnomalyModel
    from oddflow.engine.table import Table
    from oddflow.engine.watching.surprises import Surprises


class Batch(NamedTuple):
    """Rows that were scored together."""

    rows: int
    is_new: bool = False
    """The model had not learned from them."""
    table: "Table | None" = None
    """As the model was given them, so a row keeps its window when its neighbours are gone."""
    state: State | None = None
    """What the scorer remembered before them. None if they came through no scorer."""
    scored: "Table | None" = None
    """New rows with their results, so that a day is judged whole when some of its rows are gone."""
    surprises: "Surprises | None" = None
    surprising: Bools | None = None
    """The rows that their `surprises` make outliers, if there are any."""

    @property
    def context(self) -> Context:
        """In which the model sees these rows as it did when it scored them."""
        return replace(silent(), memory=None if self.state is None else Memory(self.state))

    def explain(self, model: "AnomalyModel", rows: Ints) -> list[tuple[Ints, Explanation]]:
        """Explanations, each with the places in `rows` that it is about."""
        assert self.table is not None
        own = model.explain_rows(self.table, rows, self.context)
        if self.surprises is None:
            return [(np.arange(len(rows)), own)]
        surprises = self.surprises.explain(rows)
        for fitted in model.preparation:
            names = fitted.transform.new_names
            surprises = {names.get(name, name): reason for name, reason in surprises.items()}
        # The detector's account says more, so it stands wherever it blames a surprising cell most.
        most = np.nan_to_num([np.zeros(len(rows)), *(r.term for r in own.values())]).max(axis=0)
        missed = np.logical_or.reduce([reason.term > 0 for reason in surprises.values()])
        for name in surprises.keys() & own.keys():
            missed &= ~((surprises[name].term > 0) & (own[name].term == most) & (most > 0))
        for name in own.keys() & model.rule_names:  # and so does a broken rule
            missed &= own[name].term == 0
        return [
            (places, {name: reason.take(places) for name, reason in explanation.items()})
            for places, explanation in (
                (np.flatnonzero(~missed), own),
                (np.flatnonzero(missed), surprises),
            )
        ]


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
        return self._placed(np.repeat(kinds, rows))

    @property
    def surprising_rows(self) -> Bools | None:
        """The new rows that are like nothing in training; None if there were none."""
        if all(batch.surprising is None for batch in self.batches):
            return None
        parts = [
            np.zeros(b.rows, bool) if b.surprising is None else b.surprising for b in self.batches
        ]
        return self._placed(np.concatenate(parts))

    def _placed(self, marks: Bools) -> Bools:
        if self.places is None:
            return marks
        return pl.Series(marks).gather(self.places).fill_null(False).to_numpy()

    def explain(self, rows: Ints) -> Explanation:
        """The reasons for the scores of these rows of the table."""
        assert self.model is not None
        places = rows if self.places is None else self.places.gather(rows).fill_null(-1).to_numpy()
        pieces = []
        for batch, start in zip(self.batches, _starts(b.rows for b in self.batches), strict=False):
            inside = np.flatnonzero((places >= start) & (places < start + batch.rows))
            own = (places[inside] - start).astype(np.int64)
            pieces += [(inside[some], its) for some, its in batch.explain(self.model, own)]
        return gathered(pieces, len(rows))

    def by_row(self, work: Callable[["Table", Context], dict[str, Floats]]) -> dict[str, Floats]:
        """`work` on each batch as the model saw it gives arrays whose last axis is of its rows.
        These are the same arrays for the rows of the table, with NaN where there is nothing."""
        each = [{} if b.table is None else work(b.table, b.context) for b in self.batches]
        if len(each) == 1 and self.places is None:
            return each[0]
        starts = list(_starts(batch.rows for batch in self.batches))
        whole: dict[str, Floats] = {}
        for own, rows in zip(each, starmap(slice, pairwise(starts)), strict=True):
            for name, values in own.items():
                if name not in whole:
                    whole[name] = np.full((*values.shape[:-1], starts[-1] + 1), np.nan)
                whole[name][..., rows] = values
        places = self.row_places().fill_null(-1).to_numpy()
        return {name: values[..., places] for name, values in whole.items()}

    def as_new(self, scored: "Table | None" = None) -> "Origin":
        """`scored` is the table that this is the origin of, as the model gave it."""
        batches = tuple(batch._replace(is_new=True) for batch in self.batches)
        if scored is not None and self.places is None:
            batches = (batches[0]._replace(scored=scored.with_origin(None)), *batches[1:])
        return replace(self, batches=batches)

    def without_model(self) -> "Origin":
        batches = tuple(Batch(b.rows, b.is_new, surprising=b.surprising) for b in self.batches)
        return Origin(None, batches, places=self.places)

    def compacted(self) -> "Origin":
        """Without the model, and with nothing about rows that are no longer in the table."""
        batch = Batch(len(self.row_places()), self.is_new, surprising=self.surprising_rows)
        return Origin(None, (batch,))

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
