"""Combine Scores."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.detector import Scored, trained
from oddflow.engine.errors import OddflowError
from oddflow.engine.explanation import Explanation
from oddflow.engine.model import AnomalyModel, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.points import Floats
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.maths.floats import SMALLEST
from oddflow.operators.maths.statistics.combining import CommonScale, aggregate, say, shares

Combination = Literal["average", "maximum"]


class CombinedModel(AnomalyModel, kind="combine_scores"):
    members: Annotated[tuple[AnomalyModel, ...], Shape("members"), Field(min_length=1)]
    centre: Annotated[Floats, Shape("members")]
    """Each member's median training score."""
    spread: Annotated[Floats, Shape("members", least=SMALLEST)]
    aggregation: Combination

    def score(self, table: Table, ctx: Context) -> Floats:
        return self.combined(_scores(self.members, table, ctx))

    def combined(self, scores: Floats) -> Floats:
        return aggregate(CommonScale(self.centre, self.spread).levels(scores), self.aggregation)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        """The members' reasons, each weighted by how odd that member finds the row."""
        levels = CommonScale(self.centre, self.spread).levels(_scores(self.members, table, ctx))
        merged: Explanation = {}
        for member, weight in zip(self.members, say(np.nan_to_num(levels)), strict=True):
            reasons = member.explain(table, ctx)
            parts = weight * shares(np.array([reason.term for reason in reasons.values()]))
            for (name, reason), part in zip(reasons.items(), parts, strict=True):
                earlier = merged.get(name, reason._replace(term=np.zeros_like(part)))
                merged[name] = earlier._replace(term=earlier.term + part)
        return merged


class CombineScores(Operator, key="combine_scores", family="detect"):
    """Put several detectors on one scale, and give each row one score from them all.

    Each detector is measured against its own scores for the training rows, so the result applies
    to new rows too. A usual row gets about 0. Each detector keeps its own preparation.
    """

    aggregation_method: Combination = "average"
    """The average asks the detectors to agree. With the maximum, any one of them is enough."""

    def plan(self, ctx: Context, exa: Schema, **members: ModelSpec | None) -> Specs:
        needs = dict.fromkeys(name for spec in members.values() if spec for name in spec.needs)
        spec = ModelSpec(AnomalyModel, ("score",), tuple(needs))
        return {"exa": exa.with_result("score"), "mod": spec}

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The training rows, best as they were before any preparation."],
        mod_1: Annotated[AnomalyModel, "A detector's model."],
        mod_2: Annotated[AnomalyModel, "A second detector's model."],
        **more: Annotated[AnomalyModel | None, "A third model. Add `mod_4` and so on for more."],
    ) -> Scored:
        members = tuple(mod for mod in (mod_1, mod_2, *more.values()) if mod is not None)
        scores = _scores(members, exa, ctx)
        complete = ~np.isnan(scores).any(axis=0)
        if not complete.any():
            raise OddflowError(
                "no row has a score from every detector. Wire their training rows to `exa`."
            )
        centre, spread = CommonScale.of(scores[:, complete])
        model = CombinedModel(
            members=members, centre=centre, spread=spread, aggregation=self.aggregation_method
        )
        return trained(ctx, exa, model, model.combined(scores))


def _scores(members: Sequence[AnomalyModel], table: Table, ctx: Context) -> Floats:
    return np.array([member.score(table, ctx) for member in members])
