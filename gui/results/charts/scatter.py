"""The scatter plot of any two columns, or of a projection of them all."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent
from PySide6.QtWidgets import QSizePolicy

from oddflow.engine.points import Bools, Ints
from oddflow.engine.schema import NUMERIC
from oddflow.gui.kit import theme
from oddflow.gui.kit.keyboard import ARROWS, ENTER, ZOOMS
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.charts.choice import Choice, choices_bar
from oddflow.gui.results.charts.cloud import EVERYTHING, SHADES, Along, Cloud, Window, telling_pair
from oddflow.gui.results.charts.columns import between, categories, measures
from oddflow.gui.results.legend import Legend, Mark, nth_points
from oddflow.gui.results.link import Link, LinkedView, Subset
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.gui.results.plot import PickingView, Plot

_MOST_RINGS = 1000
_ON_TOP = 40
_SETTLE_MILLISECONDS = 120
_PROJECTION = {"All columns, 1": 0, "All columns, 2": 1}
_BOX = "In the box"
_HELP = (
    "Click a point to find its row, or drag a box round several.\n"
    "Scroll to zoom, drag with the right button to pan, and double-click to see all.\n"
    "Keys: arrows go from point to point, + and - zoom, Enter lists those in sight, F shows all."
)


class _Drawing(NamedTuple):
    cloud: Cloud
    rows: Ints
    in_window: int
    unlisted: Ints
    """Drawn faintly, behind the rest."""

    @classmethod
    def of(cls, cloud: Cloud, window: Window, listed: Bools | None) -> "_Drawing":
        unlisted = np.arange(0) if listed is None else cloud.drawn(window, ~listed)[0]
        return cls(cloud, *cloud.drawn(window, listed), unlisted)


class Scatter(LinkedView):
    """It turns to the columns that explain the current row, and shows more detail after a zoom."""

    title = "Scatter"
    place = 4

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.drawing: _Drawing | None = None
        self._picked: int | None = None
        """The row that was last picked here. The plot must not change under the pointer."""
        self.across, self.up, self.colour = choices = [Choice(n) for n in ("x", "y", "Colour")]
        top = choices_bar(*choices)
        view = PickingView(enableMenu=False)
        view.setLimits(xMin=-0.5, xMax=1.5, yMin=-0.5, yMax=1.5, minXRange=1e-6, minYRange=1e-6)
        self.plot, self.legend, self.note = Plot(view), Legend(), Line(kind="muted")
        self.legend.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.plot.setToolTip(_HELP)
        self.note.setToolTip("Where rows crowd, only the oddest is drawn. Zoom in to see more.")
        key = bar(self.legend, self.note, grow=0, top=0, bottom=5)
        self.setLayout(stack(top, self.plot, key, grow=1))
        self._worker, self._pairer = Worker(self), Worker(self)
        self._worker.done.connect(self._show)
        self._pairer.done.connect(self._turn_to)
        self._settled = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        self._settled.timeout.connect(self.show_rows)
        self.across.activated.connect(partial(self._follow_choice, self.across, self.up))
        self.up.activated.connect(partial(self._follow_choice, self.up, self.across))
        self.colour.activated.connect(self._place)
        view.sigRangeChangedManually.connect(self._moved)
        view.double_clicked.connect(self._zoom_out)
        view.clicked.connect(self._click)
        view.boxed.connect(self._box)

    def choose(self, across: Along, up: Along) -> None:
        """As if the user had."""
        self.across.is_fixed = self.up.is_fixed = True
        self._turn_to((across, up))

    def show_table(self) -> None:
        table, self.drawing, self._picked = self.link.table, None, None
        self._pairer.abandon()
        self.plot.draw(self._draw)
        numbers = [column.name for column in table.schema if column.kind in NUMERIC]
        scores = [column.name for column in table.schema.with_role("score")]
        first, second = [None, None, *(measures(table)[:2] or scores)][-2:]
        colours = list(dict.fromkeys([*scores, *categories(table)]))
        preferred = (n for n in colours if table.schema[n].role in ("score", "cluster", "label"))
        others = {"Row number": None, **(_PROJECTION if len(measures(table)) > 2 else {})}
        self.across.offer(numbers, first, others)
        self.up.offer(numbers, second, others)
        self.colour.offer(colours, next(preferred, None), {"None": None})
        self._place()

    def show_rows(self) -> None:
        if self.drawing is None:
            return self._place()
        window, listed = self.plot.view.viewRange(), self.link.listed
        return self._worker.start(partial(_Drawing.of, self.drawing.cloud, window, listed))

    def show_selection(self) -> None:
        if self.drawing is None:
            return
        cloud, rows = self.drawing.cloud, self.link.selected
        if len(rows) > _MOST_RINGS:
            selected = np.zeros(len(cloud.x), np.bool_)
            selected[rows] = True
            rows = self.drawing.rows[selected[self.drawing.rows]]
        self.plot.rings(cloud.x[rows], cloud.y[rows])

    def show_causes(self) -> None:
        link = self.link
        held = link.current == self._picked or (link.subset and link.subset.title == _BOX)
        if link.causes and not (held or self.across.is_fixed or self.up.is_fixed):
            blamed = [cause.column for cause in link.causes]
            self._pairer.start(partial(telling_pair, link.table, blamed))

    def hideEvent(self, event: QHideEvent) -> None:
        self._picked = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if self.drawing is None:
            super().keyPressEvent(event)
        elif key in ARROWS:
            cloud, rows = self.drawing[:2]
            way = ARROWS[key].x(), -ARROWS[key].y()
            if (row := cloud.next_point(rows, self._ringed(), way)) is not None:
                self._pick(row)
        elif key in ZOOMS:
            self._zoom_about_ring(ZOOMS[key])
        elif key in ENTER:
            self._box(self.plot.view.viewRange())
        elif key in (Qt.Key.Key_F, Qt.Key.Key_Escape):
            self._zoom_out()
            self.link.narrow.emit(None)
        else:
            super().keyPressEvent(event)

    def _ringed(self) -> int | None:
        """The first selected row, if its point is in sight."""
        assert self.drawing
        first = self.link.selected[:1]
        seen = self.drawing.cloud.within(self.plot.view.viewRange(), first).any()
        return int(first[0]) if seen else None

    def _zoom_about_ring(self, scale: float) -> None:
        assert self.drawing
        cloud, row, view = self.drawing.cloud, self._ringed(), self.plot.view
        view.scaleBy((scale, scale))
        if row is not None:
            view.translateBy(QPointF(cloud.x[row], cloud.y[row]) - view.viewRect().center())
        self.show_rows()

    def _follow_choice(self, changed: Choice, other: Choice, place: int) -> None:
        """The two components of the projection come together."""
        if isinstance(component := changed.currentData(), int):
            other.choose(1 - component)
        other.is_fixed = True
        self._place()

    def _turn_to(self, pair: tuple[Along, Along] | None) -> None:
        if pair and set(pair) != {self.across.currentData(), self.up.currentData()}:
            self.across.choose(pair[0])
            self.up.choose(pair[1])
            self._place()

    def _place(self) -> None:
        chosen = (choice.currentData() for choice in (self.across, self.up, self.colour))
        build, listed = partial(Cloud.of, self.link.table, *chosen), self.link.listed
        self.drawing = None
        self._worker.start(lambda: _Drawing.of(build(), EVERYTHING, listed))

    def _moved(self) -> None:
        self._settled.start()

    def _zoom_out(self) -> None:
        self.plot.show_all()
        self.show_rows()

    def _show(self, drawing: _Drawing) -> None:
        cloud, rows, in_window, _ = drawing
        if self.drawing is None:
            self.plot.set_axes(cloud.x_axis, cloud.y_axis)
        self.drawing = drawing
        self.legend.list({name: _mark(cloud, tone) for tone, name in cloud.names.items()})
        self.note.setText("" if len(rows) == in_window else f"{len(rows):,} of {in_window:,}")
        self.plot.draw(self._draw)

    def _draw(self) -> None:
        if self.drawing is None:
            return
        cloud, rows, _, unlisted = self.drawing
        self.plot.dots(cloud.x[unlisted], cloud.y[unlisted], Mark(lambda c: c.border), 4, 0.6)
        ranked = len(rows) and cloud.oddness[rows[0]] < cloud.oddness[rows[-1]]
        layers = np.split(rows, [-min(_ON_TOP, len(rows) // 20 + 1)]) if ranked else [rows]
        for layer, size, opacity in zip(layers, (6, 8), (0.7, 1), strict=False):
            for tone in np.unique(cloud.tones[layer]).tolist():
                some = layer[cloud.tones[layer] == tone]
                self.plot.dots(cloud.x[some], cloud.y[some], _mark(cloud, tone), size, opacity)
        self.show_selection()

    def _pick(self, row: int) -> None:
        self._picked = row
        self.link.pick.emit(row)

    def _click(self, place: QPointF) -> None:
        if self.drawing is None:
            return
        cloud, rows = self.drawing.cloud, np.append(self.drawing.unlisted, self.drawing.rows)[::-1]
        if (near := self.plot.nearest(place, cloud.x[rows], cloud.y[rows])) is None:
            self.link.narrow.emit(None)
        else:
            self._pick(int(rows[near]))

    def _box(self, window: Window) -> None:
        if self.drawing is None:
            return
        cloud, x, y = self.drawing.cloud, self.across.currentData(), self.up.currentData()
        if isinstance(x, str) and isinstance(y, str):
            across = between(self.link.table, x, cloud.x_axis, *window[0])
            up = between(self.link.table, y, cloud.y_axis, *window[1])
            box = Subset(_BOX, across.rows & up.rows, f"{across.condition} and {up.condition}")
        else:
            box = Subset(_BOX, cloud.within(window))
        self.link.narrow.emit(box if box.rows.any() else None)


def _mark(cloud: Cloud, tone: int) -> Mark:
    return Mark(partial(_shade, tone / (SHADES - 1))) if cloud.graded else nth_points(tone)


def _shade(height: float, colours: theme.Theme) -> QColor:
    stops = np.linspace(0, 1, len(colours.scores))
    channels = np.array([colour.getRgb() for colour in colours.scores]).T
    return QColor(*(round(np.interp(height, stops, channel)) for channel in channels))
