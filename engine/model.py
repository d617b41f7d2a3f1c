"""The kinds of model that travel on `mod` and `clu` wires."""

import builtins
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from oddflow.engine.basis import Basis
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Bands, Explanation, Reasons, reasons_by_substitution
from oddflow.engine.origin import Batch, Origin
from oddflow.engine.points import LARGEST, Floats, Ints, Points
from oddflow.engine.preparation import Fitted, Transform, behind
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import Column, ResultRole, loose
from oddflow.engine.table import Table
from oddflow.engine.tail import end_of_tail
from oddflow.engine.watching.profile import Fences, Profile
from oddflow.engine.watching.raw_rows import RawRows
from oddflow.engine.watching.surprises import Surprises

NO_CLUSTER = -1
Ends = Mapping[str, tuple[float, float]]
_ANY_NUMBER = -LARGEST, LARGEST


class Model(Record):
    """Frozen data that can be applied to new rows. It may hold other models."""

    port_name: ClassVar[str] = "mod"
    noun: ClassVar[str] = "a model"
    keeps_rows: ClassVar[bool] = False
    """It holds each row against earlier ones, which it keeps in `Context.memory`."""

    @abstractmethod
    def apply(self, table: Table, ctx: Context) -> Table: ...

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        """The result columns that `apply` adds; None if it changes the table in other ways."""
        return None

    @property
    def bases(self) -> list[Basis]:
        return self._bases

    @cached_property
    def _bases(self) -> list[Basis]:
        return [part for part in self.parts() if type(part) is Basis]

    @cached_property
    def raw_columns(self) -> list[Column]:
        """What a bare file must hold."""
        return list({c.name: c for basis in self.bases for c in basis.raw_columns}.values())

    @cached_property
    def preparation(self) -> list[Fitted]:
        return [fitted for basis in self.bases for fitted in basis.preparation]

    @cached_property
    def looks_back(self) -> bool:
        """Whether it, or a model inside it, `keeps_rows`."""
        return any(getattr(type(part), "keeps_rows", False) for part in self.parts())

    @property
    def row_wise(self) -> bool:
        """Whether each row's result depends on that row alone."""
        return not self.looks_back and all(fitted.transform.row_wise for fitted in self.preparation)

    @property
    def streams(self) -> bool:
        """Whether a table may be applied to in batches, if they are taken in order."""
        return self.row_wise

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts() if isinstance(part, np.ndarray))

    @property
    def spec(self) -> "ModelSpec":
        raw = {column.name: column for column in self.raw_columns}
        carried = {column.name: column for basis in self.bases for column in basis.carried}
        return ModelSpec(type(self), self.adds, tuple(raw), tuple((carried | raw).values()))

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
    columns: tuple[Column, ...] = ()
    """Once it is trained: how its file held those, and the ids and labels beside them."""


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

    def assign_points(self, points: Points) -> Ints | None:
        """`assign` for prepared numbers that have no gaps; None if it needs a table."""
        return None

    def apply(self, table: Table, ctx: Context) -> Table:
        return self.with_clusters(table, self.assign(table, ctx), ctx)

    def with_clusters(self, table: Table, places: Ints, ctx: Context) -> Table:
        """`table` with the names of these `places`, which are as `assign` gives them."""
        names = pl.Series(self.names, dtype=pl.String)
        # Both numbers past the names land on a final None, with which gathering is much slower.
        if places.min(initial=0) == NO_CLUSTER or places.max(initial=0) == len(names):
            names = names.extend_constant(None, 1)
        return table.with_result("cluster", names.gather(places), ctx)


class Assessment(NamedTuple):
    scores: Floats
    thresholds: float | Floats | None = None
    """For all rows, or for each. A row is an outlier when its score is above its threshold."""


class AnomalyModel(Model):
    """Scores rows. Higher is always odder."""

    noun: ClassVar[str] = "an anomaly model"

    threshold: float | None = None
    """A row is an outlier when its score is above this."""
    profile: Profile | None = None
    """Of the training rows. A model of format 1 has none."""

    @abstractmethod
    def score(self, table: Table, ctx: Context) -> Floats:
        """A finite score for each row of a raw or prepared table; NaN where it has none."""

    def score_numbers(self, raw: Mapping[str, Floats], ctx: Context) -> Floats | None:
        """`score` for raw columns that have no gaps. For a row or a small group, a table costs ten
        times the arithmetic. None if the model needs one, or has more than the one threshold."""
        return None

    @abstractmethod
    def explain(self, table: Table, ctx: Context) -> Explanation:
        """Each of the user's columns' part in the score of each row."""

    @property
    def adds(self) -> tuple[ResultRole, ...] | None:
        return ("score", "outlier") if self.thresholds_by_group else ("score",)

    @property
    def streams(self) -> bool:
        return all(fitted.transform.streams for fitted in self.preparation)

    @property
    def is_steady(self) -> bool:
        """Whether new rows should be spread as the training rows were. A model that looks back
        expects trends and seasons, as does one that sees some column only through a window. Their
        columns may shift, and may go far past their range."""
        if self.row_wise:
            return True
        seen = {name for basis in self.bases for name in basis.names}
        numbers = {column.name for column in self.raw_columns if column.kind == "number"}
        return not self.looks_back and numbers <= seen

    @property
    def thresholds_by_group(self) -> dict[str, float]:
        """Every threshold in force. One for all rows goes by an empty name."""
        return {} if self.threshold is None else {"": self.threshold}

    @cached_property
    def rule_names(self) -> tuple[str, ...]:
        """Those of its reasons that are the user's rules, and not columns."""
        inner = (part for part in self.parts() if isinstance(part, AnomalyModel))
        return tuple(dict.fromkeys(name for part in inner for name in part.own_rule_names))

    @property
    def own_rule_names(self) -> tuple[str, ...]:
        return ()

    def with_threshold(self, threshold: float | None) -> Self:
        return self.model_copy(update={"threshold": threshold})

    def automatic_threshold(self, scores: Floats) -> float:
        """The score above which a row stands out, so that a clean table gets no flag.

        `scores` are this model's, at least one and without gaps. Override this where the
        detector's own mathematics says how high a normal row can score.
        """
        return end_of_tail(scores)

    def following(self) -> Self | None:
        """This model with a threshold that follows its recent scores; None if it knows no time."""
        return None

    def thresholds_for(self, table: Table, scores: Floats) -> float | Floats | None:
        """For rows that have their `scores` already."""
        return self.threshold

    def scores_like(self, other: "AnomalyModel") -> bool:
        """Whether the two differ in their threshold at most."""
        if type(other) is not type(self):
            return False
        own, other = self.with_threshold(None), other.with_threshold(None)
        names = type(self).model_fields
        return all(getattr(own, name) is getattr(other, name) for name in names) or own == other

    def assess(self, table: Table, ctx: Context) -> Assessment:
        return Assessment(self.score(table, ctx), self.threshold)

    def assess_row(
        self, row: Mapping[str, Any], ctx: Context, ends: Ends | None = None
    ) -> tuple[float, float | None] | None:
        """The score and threshold of a row of numbers that hold no surprise, by `score_numbers`.
        None for any other row. `ends` stand in for the model's own fences."""
        ends, raw = self._ends if ends is None else ends, {}
        for column in self.raw_columns:
            value, (low, high) = row.get(column.name), ends.get(column.name, _ANY_NUMBER)
            if not (isinstance(value, float | int) and low <= value <= high):
                return None
            raw[column.name] = np.array([value], float)
        scores = self.score_numbers(raw, ctx)
        return None if scores is None else (scores.item(), self.threshold)

    @cached_property
    def _ends(self) -> Ends:
        return self.fences.ends() if self.fences else {}

    def bands(self, table: Table, ctx: Context) -> Bands:
        """What was expected of each of the user's columns, if the model expects anything."""
        return {}

    def raw_rows(self, table: Table) -> RawRows:
        fits = {fitted.fit for fitted in self.preparation} if table.history else ()
        return RawRows.of(table, self.raw_columns, fits)

    @cached_property
    def fences(self) -> Fences | None:
        return self.profile.fences(self.is_steady) if self.profile else None

    def with_profile(self, profile: Profile | None) -> Self:
        model = self.model_copy(update={"profile": profile})
        for cached in ("fences", "_ends"):
            vars(model).pop(cached, None)
        return model

    def surprises(self, table: Table) -> Surprises | None:
        """The cells of new rows that are like nothing in training, if there are any."""
        return Surprises.of(self.raw_rows(table), self.profile, self.fences)

    def explain_rows(self, table: Table, rows: Ints, ctx: Context) -> Explanation:
        """`explain` for some rows, working on no more of the others than their windows need."""
        if not self.row_wise:
            basis = getattr(self, "basis", None)
            table = basis.prepare(table, ctx) if basis else table
            windows = (fitted for fitted in self.preparation if not fitted.transform.row_wise)
            if self.looks_back or any(fitted.beyond(table.history) for fitted in windows):
                return {name: part.take(rows) for name, part in self.explain(table, ctx).items()}
        return self.explain(table.take(rows), ctx)

    def apply(self, table: Table, ctx: Context) -> Table:
        if self.looks_back:  # Later steps need to know the series too.
            carried = (c for basis in self.bases for c in basis.carried)
            roles = {c.name: c.role for c in carried if c.role in ("time", "group")}
            table = table.with_roles({n: role for n, role in roles.items() if table.schema.find(n)})
        return self.with_results(table, self.assess(table, ctx), ctx)

    def with_results(self, table: Table, assessment: Assessment, ctx: Context) -> Table:
        """`table` with its scores, which know that they are this model's, and any flags."""
        scored = table.with_result("score", assessment.scores, ctx)
        batch = Batch(len(table), table=table.with_origin(None))
        if ctx.memory:  # the rows are new
            batch = batch._replace(state=ctx.memory.before)
            if surprises := self.surprises(table):
                odd = surprises.outliers(assessment.scores)
                ctx.count("surprises", surprises.tally(odd, assessment.thresholds is not None))
                batch = batch._replace(surprises=surprises, surprising=odd)
        origin = Origin(self, (batch,), self._inputs | {loose(scored.columns[-1])})
        return with_flags(scored.with_origin(origin), assessment, ctx)

    @cached_property
    def _inputs(self) -> frozenset[str]:
        needs = (column for fitted in self.preparation for column in fitted.needs)
        columns = (column for basis in self.bases for column in basis.columns)
        return frozenset(loose(column.name) for column in (*needs, *columns))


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

    def score_numbers(self, raw: Mapping[str, Floats], ctx: Context) -> Floats | None:
        is_plain = type(self).score is PointModel.score  # a plugin may do more there
        points = self.basis.prepare_numbers(raw, ctx) if is_plain else None
        return None if points is None else finite(self.score_points(points))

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


def with_flags(scored: Table, assessment: Assessment, ctx: Context) -> Table:
    """Add the outlier column. A row without a score is not known to be normal, and stays empty.
    A new row that is like nothing in training is flagged whatever its score."""
    scores, thresholds = assessment
    if thresholds is None:
        return scored
    above = scores > thresholds
    if scored.origin and (surprising := scored.origin.surprising_rows) is not None:
        above |= surprising
    flags, gaps = pl.Series(above), np.flatnonzero(np.isnan(scores) & ~above)
    return scored.with_result("outlier", flags.scatter(gaps, None) if len(gaps) else flags, ctx)
