"""The view of Evaluate: metrics, confusion matrix and curves, with detectors side by side."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QWidget

from oddflow.engine.ports import Value
from oddflow.gui.kit import theme
from oddflow.gui.kit.widgets import panel, row
from oddflow.gui.results.grid import Grid
from oddflow.gui.results.legend import Legend, guide_line, nth_line
from oddflow.gui.results.parts import Line, bar, captioned, side_by_side, stack
from oddflow.gui.results.plot import UNIT, Plot
from oddflow.operators.maths.ranking.metrics import Confusion
from oddflow.operators.scoring.performance import RATES, Performance, title_of
from oddflow.operators.scoring.wording import measured

_CENTRE = Qt.AlignmentFlag.AlignCenter

_MOST_COMPARED = 16
_SMALL_PANEL = 1040  # pixels, under the canvas on a laptop


class ConfusionMatrix(QWidget):
    """Each cell is shaded by its share of its true class."""

    def __init__(self, confusions: Sequence[Confusion]) -> None:
        super().__init__(accessibleName="Confusion matrix")
        self._confusions = confusions
        self.choose(0)

    def choose(self, place: int) -> None:
        self.confusion = self._confusions[place]
        counts = self.confusion._asdict().items()
        self.setAccessibleDescription(", ".join(f"{title_of(name)} {n}" for name, n in counts))
        self.update()

    def minimumSizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        width = metrics.horizontalAdvance("Anomaly" + 2 * "false alarms") + 56
        return QSize(width, 7 * metrics.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, metrics = theme.current(), self.fontMetrics()
        caught, false_alarms, missed, spared = self.confusion
        cells = [
            [(caught, "caught"), (missed, "missed")],
            [(false_alarms, "false alarms"), (spared, "spared")],
        ]
        left, top = metrics.horizontalAdvance("Anomaly") + 20, metrics.height() + 12
        width = min((self.width() - left - 12) / 2, 130)
        height = min((self.height() - top - 10) / 2, 84)
        strong = self.font()
        strong.setWeight(QFont.Weight.DemiBold)
        strong.setPointSizeF(strong.pointSizeF() * 1.2)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colours.muted)
            for at, (flag, truth) in enumerate((("Flagged", "Anomaly"), ("Not flagged", "Normal"))):
                painter.drawText(QRectF(left + at * width, 4, width, top - 4), _CENTRE, flag)
                side = QRectF(10, top + at * height, left, height)
                painter.drawText(side, Qt.AlignmentFlag.AlignVCenter, truth)
            for down, across in np.ndindex(2, 2):
                count, word = cells[down][across]
                wash = QColor(colours.ok if down == across else colours.error)
                wash.setAlphaF(0.07 + 0.3 * count / max(count + cells[down][1 - across][0], 1))
                cell = QRectF(left + across * width, top + down * height, width - 3, height - 3)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(wash)
                painter.drawRoundedRect(cell, 5, 5)
                painter.setPen(colours.text)
                half = metrics.height() / 2 + 1
                painter.setFont(strong)
                painter.drawText(cell.translated(0, -half), _CENTRE, f"{count:,}")
                painter.setFont(self.font())
                painter.drawText(cell.translated(0, half), _CENTRE, word)


class PerformanceView(QWidget):
    title = "Performance"

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Performance) and 0 < len(value) <= _MOST_COMPARED

    def __init__(self, per: Performance) -> None:
        super().__init__()
        names = _detector_names(per)
        self._rankings = list(per.curves.values())
        self.grid = Grid()
        self.grid.cells.figures = names
        self.grid.fill(_turned(per, names))
        self.grid.cells.best = _best_cells(per, names)
        self.grid.keep_in_sight()
        self.verdict = Line(_verdict(per, names), "heading")
        panes: list[QWidget] = []
        counts = (map(cells.get, Confusion._fields) for cells in per.frame.iter_rows(named=True))
        found = zip(names, map(Confusion._make, counts), strict=True)
        flagging = {name: confusion for name, confusion in found if None not in confusion}
        if flagging:
            self.matrix, self.detector = ConfusionMatrix(list(flagging.values())), QComboBox()
            self.detector.addItems(list(flagging))
            self.detector.setMaximumWidth(130)
            self.detector.activated.connect(self.matrix.choose)
            panes.append(captioned("Confusion", self.matrix, *[self.detector] * (len(names) > 1)))
        if self._rankings:
            self.roc, self.precision = Plot(), Plot()
            self.roc.set_axes(UNIT, UNIT, "False-positive rate", "Recall")
            self.precision.set_axes(UNIT, UNIT, "Recall", "Precision")
            self.roc.draw(self._draw_roc)
            self.precision.draw(self._draw_precision)
            plots = (
                captioned("ROC curve", self.roc),
                captioned("Precision-recall", self.precision),
            )
            curves = stack(row(*plots, gap=0), grow=0)
            self.legend = Legend({name: nth_line(place) for place, name in enumerate(names)})
            if len(names) > 1:
                curves.addLayout(bar(self.legend, grow=0, top=0, bottom=6))
            panes.append(panel(curves))
        figures = panel(stack(bar(self.verdict, grow=0, bottom=2), self.grid, grow=1))
        needed = sum(pane.minimumSizeHint().width() for pane in (figures, *panes))
        if needed > _SMALL_PANEL and panes:  # the figures take the whole width
            both = side_by_side((figures, 1), (side_by_side(*zip(panes, (2, 5), strict=False)), 1))
            both.setOrientation(Qt.Orientation.Vertical)
            self.grid.setMinimumHeight(5 * self.grid.rowHeight(0))
            figures.setMaximumHeight((self.grid.cells.rowCount() + 3) * self.grid.rowHeight(0))
        else:
            both = side_by_side(*zip([figures, *panes], [2] * len(panes) + [5], strict=True))
        self.setLayout(stack(both))

    def _draw_roc(self) -> None:
        diagonal = np.array([0.0, 1.0])
        self.roc.line(diagonal, diagonal, guide_line(lambda colours: colours.muted))
        for place, ranking in enumerate(self._rankings):
            self.roc.line(*ranking.roc_line, nth_line(place))

    def _draw_precision(self) -> None:
        for place, ranking in enumerate(self._rankings):
            self.precision.line(*ranking.precision_line, nth_line(place))


def _metrics(per: Performance) -> list[pl.Series]:
    return [c for c in per.frame if c.name != "detector" and c.is_not_null().any()]


def _best_cells(per: Performance, names: Sequence[str]) -> set[tuple[int, str]]:
    """By metric and detector, where the detectors differ."""
    return {
        (row, name)
        for row, metric in enumerate(_metrics(per))
        if metric.name in RATES and metric.min() != metric.max()
        for name, value in zip(names, metric, strict=True)
        if value == metric.max()
    }


def _verdict(per: Performance, names: Sequence[str]) -> str:
    """Average precision judges the top of the list, which is the part that gets read."""
    if len(per) < 2 or "average_precision" not in per.schema:
        return "Metrics"
    figures = per["average_precision"]
    best = [name for name, value in zip(names, figures, strict=True) if value == figures.max()]
    if len(best) == len(names):
        return "All have the same average precision"
    return f"Best by average precision: {', '.join(best)}"


def _turned(per: Performance, names: Sequence[str]) -> pl.DataFrame:
    """A row for each metric, as there are more metrics than detectors."""
    metrics = _metrics(per)
    values = {name: [measured(c[at]) for c in metrics] for at, name in enumerate(names)}
    return pl.DataFrame({"Metric ": [title_of(metric.name) for metric in metrics]} | values)


def _detector_names(per: Performance) -> list[str]:
    """Numbers, where a later step has left the rows without names that differ."""
    names: list[str] = per["detector"].cast(pl.String).to_list() if "detector" in per.schema else []
    if len(set(names) - {None}) == len(per):
        return names
    return ["Value"] if len(per) == 1 else [str(number + 1) for number in range(len(per))]
