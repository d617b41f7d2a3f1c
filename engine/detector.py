"""The base that detectors share: a new one is its parameters, a `fit` and a model that scores."""

from abc import abstractmethod
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple

from oddflow.engine.basis import Basis, Rows, require_rows
from oddflow.engine.context import Context
from oddflow.engine.features import check_numeric, hint_at_values
from oddflow.engine.model import AnomalyModel, Assessment, Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.points import Floats
from oddflow.engine.ports import Ports, Specs, input_ports
from oddflow.engine.schema import Kind, ResultRole, Schema
from oddflow.engine.table import Table
from oddflow.engine.watching.profile import Profile

TrainingRows = Annotated[Table, "The rows to learn from and score."]


class Scored(NamedTuple):
    exa: Annotated[Table, "The input with a score for each row; higher is odder."]
    mod: Annotated[AnomalyModel, "Scores new rows in Apply Model."]


class Fit(NamedTuple):
    """What `fit` gives if it has come by the training rows' scores already."""

    model: AnomalyModel | None
    """None for a method that cannot score new rows."""
    scores: Floats
    """One for each row of the table."""


class Detector(Operator, family="detect"):
    """A detector that learns from one table. Any arguments of `fit` after `rows` are inputs too."""

    takes: ClassVar[tuple[Kind, ...]] = ()
    """The kinds of column that it takes as they come, besides numbers."""
    measures_distance: ClassVar[bool] = False
    """Columns of wildly different scale get a hint."""
    adds: ClassVar[tuple[ResultRole, ...]] = ("score",)

    @abstractmethod
    def fit(self, ctx: Context, rows: Rows, *_: Any, **inputs: Any) -> AnomalyModel | Fit:
        """Learn from `rows.points`, which has at least one row and no gaps. A detector that
        `takes` other kinds learns from `rows.table` instead."""

    @classmethod
    @cache
    def declared_ports(cls) -> Ports:
        own = Ports.of(cls.run)
        return Ports({**own.inputs, **input_ports(cls.fit, after=3)}, own.outputs)

    def plan(self, ctx: Context, exa: Schema, *_: Any, **inputs: Any) -> Specs:
        taken = (replace(column, kind="number") for column in exa if column.kind in self.takes)
        check_numeric(ctx, exa.with_columns(taken))
        return planned(exa, AnomalyModel, *self.adds)

    def run(self, ctx: Context, exa: TrainingRows, **inputs: Any) -> Scored:
        return Scored(*self.detect(ctx, exa, **inputs))

    def detect(self, ctx: Context, exa: Table, **inputs: Any) -> tuple[Table, Any]:
        """The scored rows and any model, for a `run` that declares other outputs."""
        if self.takes:
            require_rows(exa)
            rows = Rows(Basis.of(exa), exa)
        else:
            rows = training_rows(ctx, exa, self.measures_distance)
        fit = self.fit(ctx, rows, **inputs)
        if not isinstance(fit, Fit):
            return trained(ctx, exa, fit)
        if fit.model is None:
            return exa.with_result("score", fit.scores, ctx), None
        return trained(ctx, exa, fit.model, fit.scores)


def trained(ctx: Context, exa: Table, model: AnomalyModel, scores: Floats | None = None) -> Scored:
    """The training rows with their results, and the model with its profile of them."""
    assessment = model.assess(exa, ctx) if scores is None else Assessment(scores, model.threshold)
    scores, thresholds = assessment
    flagged = 0 if thresholds is None else int((scores > thresholds).sum())
    model = model.with_profile(Profile.of(model.raw_rows(exa), scores, flagged))
    return Scored(model.with_results(exa, assessment, ctx), model)


def training_rows(ctx: Context, exa: Table, measures_distance: bool = False) -> Rows:
    """The complete rows of `exa`, with the notices and hints that every learner gives."""
    rows = Rows.for_training(exa, ctx)
    hint_at_values(ctx, rows, measures_distance)
    return rows


def planned(exa: Schema, model: type[Model], *adds: ResultRole) -> Specs:
    """The outputs of a learner: `exa` with its results, and the model at its usual port."""
    spec = ModelSpec(model, adds, tuple(exa.raw_names))
    for role in adds:
        exa = exa.with_result(role)
    return {"exa": exa, model.port_name: spec}
