"""The view of a model that has clusters: their sizes and centroids, and which are large."""

import numpy as np
import polars as pl
from PySide6.QtWidgets import QWidget

from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import theme
from oddflow.gui.results.arrangement import Arrangement, Sorting
from oddflow.gui.results.grid import Grid
from oddflow.gui.results.legend import Legend, nth_bars
from oddflow.gui.results.parts import captioned, side_by_side, stack
from oddflow.gui.results.plot import UNIT, Plot
from oddflow.operators.cluster.centroids import CentroidModel, in_original_units
from oddflow.operators.detect.clustering_models import HostedModel
from oddflow.operators.maths.ranking.axes import Axis

_MOST_BARS = 60
_MOST_NAMED_BARS = 16


class ClusterView(QWidget):
    title = "Clusters"

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, CentroidModel | HostedModel)

    def __init__(self, model: CentroidModel | HostedModel) -> None:
        super().__init__()
        hosted = isinstance(model, HostedModel)
        names = model.clusters.names if isinstance(model, HostedModel) else model.names
        self._sizes = model.sizes
        self._large = model.large if isinstance(model, HostedModel) else np.ones(len(names), bool)
        facts = {"Cluster": pl.Series(names, dtype=pl.String), "Rows": pl.Series(model.sizes)}
        if hosted:
            facts["Size"] = pl.Series(["small", "large"]).gather(self._large.astype(np.int64))
        centroids = Table(_centroids(model))
        unique = {centroids.schema.unused_name(name): values for name, values in facts.items()}
        self._table = Table(pl.DataFrame([*pl.DataFrame(unique), *centroids.frame]))
        self._sorting: Sorting | None = None
        self.grid, self.plot = Grid(), Plot()
        self.grid.fill(self._table.frame)
        self.grid.heading_clicked.connect(self._sort)
        self._order = np.argsort(-model.sizes, kind="stable")[:_MOST_BARS]
        self._edges = np.linspace(0, 1, len(self._order) + 1)
        self.plot.set_axes(UNIT, Axis(0, float(model.sizes.max(initial=1))), "Cluster", "Rows")
        middles = (self._edges[:-1] + self._edges[1:]) / 2
        short = (names[cluster].removeprefix("cluster_")[:10] for cluster in self._order)
        named = len(self._order) <= _MOST_NAMED_BARS
        self.plot.set_ticks("bottom", list(zip(middles, short, strict=True)) if named else [])
        self.plot.draw(self._draw)
        caption = "Cluster sizes" if len(names) <= _MOST_BARS else f"The {_MOST_BARS} largest"
        legend = Legend({} if self._large.all() else {"large": nth_bars(0), "small": nth_bars(1)})
        panes = captioned("Centroids", self.grid), captioned(caption, self.plot, legend)
        self.setLayout(stack(side_by_side((panes[0], 3), (panes[1], 2))))

    def _draw(self) -> None:
        heights, large = self.plot.y_axis.place(self._sizes[self._order]), self._large[self._order]
        # A cluster of a few rows is the one that matters most, so it must not vanish.
        heights = np.where(heights > 0, np.maximum(heights, 0.012), 0)
        for shown, colour in zip((large, ~large), theme.current().categories, strict=False):
            self.plot.bars(self._edges, np.where(shown, heights, 0.0), colour, gap=0.3)

    def _sort(self, name: str) -> None:
        self._sorting = Sorting(name, descending=self._sorting == (name, False))
        order = Arrangement(self._sorting).listing(self._table).order
        self.grid.fill(self._table.frame, None, order, self._sorting)


def _centroids(model: CentroidModel | HostedModel) -> pl.DataFrame:
    """In the user's own columns and units, and empty for a cluster without rows."""
    if isinstance(model, CentroidModel):
        return model.prototypes()
    centroids = in_original_units(model.basis, model.centroids)
    return centroids.select(pl.when(pl.Series(model.sizes > 0)).then(pl.all()))
