"""The kinds of model that travel on `mod` and `clu` wires."""

import builtins
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import polars as pl

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation, Reasons, reasons_by_substitution
from oddflow.engine.points import LARGEST, Bools, Floats, Ints, Points
from oddflow.engine.preparation import Fitted, Transform, behind
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import Column, ResultRole
from oddflow.engine.table import Table

NO_CLUSTER = -1


class Model(Record):
    """Frozen data that can be applied to new rows. It may hold other models."""

    port_name: ClassVar[str] = "mod"
    noun: ClassVar[str] = "a model"

    @abstractmethod
    def apply(self, table: Table, ctx: Context) -> Table: ...

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        """The result columns that `apply` adds; None if it changes the table in other ways."""
        return None

    @property
    def bases(self) -> list[Basis]:
        return [part for part in self.parts() if isinstance(part, Basis)]

    @property
    def raw_columns(self) -> list[Column]:
        """What a bare file must hold."""
        return list({c.name: c for basis in self.bases for c in basis.raw_columns}.values())

    @property
    def preparation(self) -> list[Fitted]:
        return [fitted for basis in self.bases for fitted in basis.preparation]

    @property
    def row_wise(self) -> bool:
        """Whether a table may be applied to in batches."""
        return all(fitted.transform.row_wise for fitted in self.preparation)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts() if isinstance(part, np.ndarray))

    @property
    def spec(self) -> "ModelSpec":
        return ModelSpec(type(self), self.adds, tuple(c.name for c in self.raw_columns))

    def dimensions(self) -> dict[str, int]:
        basis = getattr(self, "basis", None)
        return {"d": len(basis.columns)} if basis else {}


@dataclass(frozen=True)
class ModelSpec:
    """What is known of a model before it is trained."""

    type: "builtins.type[Model]" = Model
    adds: tuple[ResultRole, ...] | None = None
    needs: tuple[str, ...] = ()
    """Columns that a raw table is certain to need."""


class PreparationModel(Model, kind="preparation"):
    """A preparing step, after those that it depends on. What it learned shows as attributes."""

    noun: ClassVar[str] = "a preparation model"

    basis: Basis

    @classmethod
    def of(cls, table: Table) -> "PreparationModel":
        """The model of the last step that `table` went through."""
        last = table.history[-1]
        upstream = behind(table.history[:-1], last.transform.reads)
        basis = Basis.of(table, last.transform.writes)
        return cls(basis=basis.model_copy(update={"preparation": (*upstream, last)}))

    @property
    def transform(self) -> Transform:
        return self.basis.preparation[-1].transform

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("basis", "transform"):
            raise AttributeError(name)
        return getattr(self.transform, name)

    def apply(self, table: Table, ctx: Context) -> Table:
        return self.basis.prepare(table, ctx)


class ClusterModel(Model):
    """Assigns every row, in training and later."""

    port_name: ClassVar[str] = "clu"
    noun: ClassVar[str] = "a cluster model"

    basis: Basis
    names: Annotated[tuple[str, ...], Shape("k")]

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        return ("cluster",)

    @property
    def noise(self) -> int | None:
        """The cluster of rows that belong nowhere, which is never large."""
        return None

    @abstractmethod
    def assign(self, table: Table, ctx: Context) -> Ints:
        """Each row's place in `names`; `len(names)` for a cluster that training never saw, and
        `NO_CLUSTER` for a row with a gap."""

    def apply(self, table: Table, ctx: Context) -> Table:
        places, names = self.assign(table, ctx), pl.Series(self.names, dtype=pl.String)
        # Both numbers past the names land on a final None, with which gathering is much slower.
        if places.min(initial=0) == NO_CLUSTER or places.max(initial=0) == len(names):
            names = names.extend_constant(None, 1)
        return table.with_result("cluster", names.gather(places), ctx)


class AnomalyModel(Model):
    """Scores rows. Higher is always odder."""

    noun: ClassVar[str] = "an anomaly model"

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        return ("score",)

    @abstractmethod
    def score(self, table: Table, ctx: Context) -> Floats:
        """A finite score for each row of a raw or prepared table; NaN where it has none."""

    @abstractmethod
    def explain(self, table: Table, ctx: Context) -> Explanation:
        """Each of the user's columns' part in the score of each row."""

    def flags(self, scores: Floats) -> Bools | None:
        """Which scores are outliers, if the model has a threshold (and so `adds` "outlier")."""
        return None

    def apply(self, table: Table, ctx: Context) -> Table:
        return self.with_scores(table, self.score(table, ctx), ctx)

    def with_scores(self, table: Table, scores: Floats, ctx: Context) -> Table:
        scored = table.with_result("score", scores, ctx)
        flags = self.flags(scores)
        return scored if flags is None else with_flags(scored, flags, ctx)


class PointModel(AnomalyModel):
    """An anomaly model that needs only the numbers of complete rows."""

    basis: Basis
    usual: Annotated[Floats, Shape("d")]
    """Each column's median in training."""

    @abstractmethod
    def score_points(self, points: Points) -> Floats: ...

    def reasons(self, points: Points) -> Reasons:
        """Override this where the detector's own mathematics splits a score by column."""
        return reasons_by_substitution(self.score_points, points, self.usual)

    def score(self, table: Table, ctx: Context) -> Floats:
        rows = self.basis.rows(table, ctx)
        return rows.spread(finite(self.score_points(rows.points)) if rows.points.n else np.empty(0))

    def explain(self, table: Table, ctx: Context) -> Explanation:
        rows = self.basis.rows(table, ctx)
        none = np.empty((rows.points.d, 0))
        return rows.explanation(self.reasons(rows.points) if rows.points.n else Reasons(none, none))


def finite(scores: Floats) -> Floats:
    """Cap scores that overflowed, which are still the oddest. NaN would pass for a gap."""
    if np.isfinite(scores).all():
        return scores
    if np.isnan(scores).any():
        raise OddflowError(
            "the values are too large or too small to calculate with. Add Normalize first."
        )
    return np.clip(scores, -LARGEST, LARGEST)


def with_flags(scored: Table, flags: Bools, ctx: Context) -> Table:
    """Add the outlier column. A row without a score is not known to be normal, and stays empty."""
    scores = scored.result("score")
    assert scores is not None
    gaps = np.flatnonzero(np.isnan(scores.cast(pl.Float64).to_numpy()))
    column = pl.Series(flags)
    return scored.with_result("outlier", column.scatter(gaps, None) if len(gaps) else column, ctx)
