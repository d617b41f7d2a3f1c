"""Sample."""

from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from oddflow.engine.context import Context
from oddflow.engine.errors import SetParameters, counted
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count, Seed, Share
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumn, holding, strata
from oddflow.operators.maths.statistics.sampling import marked, spread_order

_DEFAULT_ROWS = 1000


class Sample(Operator, key="sample"):
    """Draw rows at random, each at most once. They keep their order."""

    keeps_values: ClassVar[bool] = True

    rows: Count | None = None
    """How many rows to draw. With neither this nor `share`, 1,000."""
    share: Share | None = None
    """The share of the rows to draw, from 0 to 1."""
    stratify: ShownColumn | None = None
    """A column, such as the label, whose values are to keep their proportions."""
    seed: Seed | None = None
    """Decides the draw. By default, the seed of the process."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The rows drawn."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if self.rows is not None and self.share is not None:
            fixes = (SetParameters(f"Remove {name}", {name: None}) for name in ("rows", "share"))
            ctx.error("`rows` and `share` are both set. Remove one.", *fixes, parameter="share")
        return {"exa": exa}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        size = self.rows or _DEFAULT_ROWS
        if self.share is not None:
            size = int(self.share * len(exa) + 0.5)
        if size > len(exa):
            ctx.notice(f"the table has only {counted(len(exa), 'row')}, so all are kept.")
        rng = np.random.default_rng(ctx.seed)
        if size >= len(exa):
            return self.Out(exa)
        if self.stratify:
            groups = strata(holding(exa, [self.stratify]), self.stratify)
            drawn = spread_order(groups, rng)[:size]
        else:
            drawn = rng.choice(len(exa), size, replace=False, shuffle=False)
        return self.Out(exa.take(marked(drawn, len(exa))))
