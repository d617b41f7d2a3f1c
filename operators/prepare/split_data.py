"""Split Data."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import counted
from oddflow.engine.labels import OutlierLabel, label_column, read_labels
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Seed, Share, When
from oddflow.engine.points import Ints
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumn, holding, strata
from oddflow.operators.maths.statistics.sampling import cut, marked, spread_order

_ROUNDING = 1e-9


class SplitData(Operator, key="split_data"):
    """Divide the rows into training, validation and test sets. Each keeps the rows' order."""

    method: Literal["shares", "anomaly"] = "shares"
    """shares: divide all rows alike. anomaly: train on normal rows only, and share the labelled
    anomalies between validation and test."""
    train: Share = 0.6
    """The share of the rows to train on; in the anomaly split, of the normal rows."""
    val: Annotated[Share | None, Field(title="Validation")] = None
    """The share to validate on. The test set gets the rest. By default, they get as much as
    each other."""
    shuffle: bool = True
    """Draw the sets at random. Switch off to train on the first rows and test on the last."""
    stratify: Annotated[ShownColumn | None, When(method="shares", shuffle=True)] = None
    """A column whose values are to keep their proportions in each set. By default, the label."""
    outlier_label: Annotated[OutlierLabel, When(method="anomaly")] = None
    """The label that means anomaly. By default 1 or true, else the rarer of two."""
    seed: Annotated[Seed | None, When(shuffle=True)] = None
    """Decides the draw. By default, the seed of the process."""

    class Out(NamedTuple):
        train: Annotated[Table, "The rows to learn from."]
        val: Annotated[Table, "The rows to choose a threshold on."]
        test: Annotated[Table, "The rows to measure the result on."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if self.train + self._val > 1 + _ROUNDING:
            ctx.error("`train` and `val` add up to more than 1. Lower one.", parameter="val")
        if self.method == "anomaly":
            label_column(exa)
            if self.train == 1:
                ctx.error("`train` leaves no place for the anomalies. Lower it.", parameter="train")
        return {"train": exa, "val": exa, "test": exa}

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to divide."]) -> Out:
        rng = np.random.default_rng(ctx.seed)
        split = self._by_shares if self.method == "shares" else self._by_anomaly
        return self.Out(*(exa.take(marked(rows, len(exa))) for rows in split(ctx, exa, rng)))

    @property
    def _val(self) -> float:
        return (1 - self.train) / 2 if self.val is None else self.val

    def _by_shares(self, ctx: Context, exa: Table, rng: np.random.Generator) -> list[Ints]:
        if not self.shuffle:
            return cut(np.arange(len(exa)), [self.train, self._val])
        name = self.stratify or next((c.name for c in exa.schema.with_role("label")), None)
        order = spread_order(strata(holding(exa, [name] if name else []), name), rng)
        return cut(order, [self.train, self._val])

    def _by_anomaly(self, ctx: Context, exa: Table, rng: np.random.Generator) -> list[Ints]:
        labels = read_labels(ctx, exa, self.outlier_label)

        def parts(rows: Ints, shares: list[float]) -> list[Ints]:
            return cut(rng.permutation(rows) if self.shuffle else rows, shares)

        normal = np.flatnonzero(labels.known & ~labels.anomalous)
        held_out = [0, self._val / (1 - self.train)]
        anomalies = parts(np.flatnonzero(labels.anomalous), held_out)
        unlabelled = parts(np.flatnonzero(~labels.known), held_out)  # not known to be normal
        for name, share, rows in zip(
            ("validation", "test"), (held_out[1], 1 - held_out[1]), anomalies[1:], strict=True
        ):
            if share > _ROUNDING and not len(rows):
                ctx.warn(
                    f"the {name} set gets no anomaly, as the table has only "
                    f"{counted(int(labels.anomalous.sum()), 'row')} labelled as one."
                )
        sets = zip(parts(normal, [self.train, self._val]), anomalies, unlabelled, strict=True)
        return [np.concatenate(rows) for rows in sets]
