"""The view of a Gaussian model: how well each column fits its curve, and how epsilon was chosen."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from oddflow.engine.ports import Value
from oddflow.gui.kit import theme
from oddflow.gui.results.grid import Grid
from oddflow.gui.results.legend import Legend, Mark, guide_line, nth_bars, nth_line
from oddflow.gui.results.parts import captioned, side_by_side, stack
from oddflow.gui.results.plot import UNIT, Plot
from oddflow.operators.detect.gaussian_models import GaussianModel
from oddflow.operators.maths.ranking.axes import Axis

_CURVE_POINTS = 200
_DEVIATIONS_SHOWN = 3.5


class GaussianView(QWidget):
    """Values are in the units that the detector saw, since those are what should look normal."""

    title = "Curves"

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, GaussianModel)

    def __init__(self, model: GaussianModel) -> None:
        super().__init__()
        self._model = model
        self._column: int | None = None
        self.grid = Grid(aligned=False)
        self.density, self.cumulative, self.f1 = Plot(), Plot(), Plot()
        self.grid.setSelectionMode(Grid.SelectionMode.SingleSelection)
        columns = {"Column": model.basis.names, "Mean": model.means, "Variance": model.variances}
        self.grid.fill(pl.DataFrame(columns))
        self.grid.keep_in_sight()
        self.grid.selection_moved.connect(self._show_column)
        legend = Legend({"rows": nth_bars(0), "fit": nth_line(1)})
        panes = [
            self.grid,
            captioned("Density", self.density, legend),
            captioned("Cumulative", self.cumulative),
        ]
        if len(model.curve_f1):
            panes.append(captioned("F1 against epsilon", self.f1))
            log_epsilons = np.append(model.curve_log_epsilons, model.log_epsilon)
            self.f1.set_axes(Axis.of(log_epsilons), UNIT, "log epsilon")
            self.f1.draw(self._draw_f1)
        self.setLayout(stack(side_by_side(*((pane, 1) for pane in panes))))
        first_drawing = QTimer(self, singleShot=True)  # the window gets a turn in between
        first_drawing.timeout.connect(self._pick_first)
        first_drawing.start(1)

    def _pick_first(self) -> None:
        self.grid.pick(0)

    def _show_column(self) -> None:
        model, at = self._model, self.grid.current_row or 0
        if at == self._column:
            return
        self._column = at
        curve = NormalDist(float(model.means[at]), math.sqrt(model.variances[at]))
        edges, densities = model.histogram_edges[at], model.histogram_densities[at]
        reach = _DEVIATIONS_SHOWN * curve.stdev
        ends = np.array([edges[0], edges[-1], curve.mean - reach, curve.mean + reach])
        across, name = Axis.of(ends), model.basis.names[at]
        x = np.linspace(across.low, across.high, _CURVE_POINTS)
        x = np.union1d(x, np.linspace(ends[2], ends[3], _CURVE_POINTS))
        fitted = np.array([curve.pdf(value) for value in x])
        up = Axis(0, max(float(densities.max()), float(fitted.max())))

        def draw_density() -> None:
            rows = theme.current().categories[0]
            self.density.bars(across.place(edges), up.place(densities), rows)
            self.density.line(x, fitted, nth_line(1))

        def draw_cumulative() -> None:
            shares = np.append(0, np.cumsum(densities * np.diff(edges)))
            self.cumulative.line(edges, shares, nth_line(0))
            self.cumulative.line(x, np.array([curve.cdf(value) for value in x]), nth_line(1))

        self.density.set_axes(across, up, name)
        self.density.draw(draw_density)
        self.cumulative.set_axes(across, UNIT, name)
        self.cumulative.draw(draw_cumulative)

    def _draw_f1(self) -> None:
        model, chosen_mark = self._model, Mark(lambda colours: colours.error)
        self.f1.line(model.curve_log_epsilons, model.curve_f1, nth_line(0))
        chosen = np.full(2, model.log_epsilon)
        self.f1.line(chosen, np.array([0.0, 1.0]), guide_line(chosen_mark.ink))
        if model.f1 is not None:  # it is unknown for a threshold that was set later
            self.f1.dots(self.f1.x_axis.place(chosen[:1]), np.array([model.f1]), chosen_mark, 9)
