"""The histogram of the scores, with a threshold to drag."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QSizePolicy

from oddflow.engine.errors import counted
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import theme
from oddflow.gui.kit.keyboard import ENTER, SIDEWAYS
from oddflow.gui.kit.widgets import button
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.link import Link, LinkedView
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.gui.results.plot import UNIT, Plot
from oddflow.operators.maths.ranking.axes import Axis, roundest
from oddflow.operators.maths.ranking.thresholds import cut_for_share
from oddflow.operators.scoring.distribution import BINS, Distribution, bar_height, count_ticks
from oddflow.operators.scoring.scores import read_scores, without_gaps
from oddflow.operators.scoring.wording import percent, readable

_EDGES = np.linspace(0, 1, BINS + 1)
_MIDDLES = _EDGES[:-1] + 0.5 / BINS
_FIRST_SHARE = 0.01
_HELP = "Or press Left and Right to pass one score, with Shift one bar, and Enter to flag."


class Ranked(NamedTuple):
    distribution: Distribution
    scores: Floats
    """Lowest first, so that a count is one search."""
    threshold: float

    @classmethod
    def of(cls, table: Table) -> "Ranked | None":
        if (distribution := Distribution.of(table)) is None:
            return None
        ranked = cls(distribution, np.sort(distribution.scores), 0)
        if (threshold := distribution.threshold) is None:
            if distribution.flagged is None:
                spared = ranked.spared(cut_for_share(ranked.scores, _FIRST_SHARE))
            else:
                spared = len(ranked.scores) - int(distribution.flagged.sum())
            threshold = ranked.sparing(spared)
        return ranked._replace(threshold=threshold)

    def spared(self, threshold: float) -> int:
        return int(np.searchsorted(self.scores, threshold, side="right"))

    def sparing(self, rows: int) -> float:
        """A round threshold with the lowest `rows` at or below it."""
        axis, scores = self.distribution.axis, self.scores
        low = float(scores[rows - 1]) if rows else axis.value(-0.01)
        return roundest(low, float(scores[rows]) if rows < len(scores) else axis.value(1.01))

    def past_score(self, threshold: float, way: int) -> float:
        """Downwards it flags the next score, and upwards it spares the lowest that is flagged."""
        spared = self.spared(threshold)
        if way < 0 and spared:
            spared = int(np.searchsorted(self.scores, self.scores[spared - 1]))
        elif way > 0 and spared < len(self.scores):
            spared = self.spared(self.scores[spared])
        return self.sparing(spared)

    def past_bar(self, threshold: float, way: int) -> float:
        place = float(self.distribution.axis.place(threshold)) + way / BINS
        return self.near(min(max(place, -0.01), 1.01))

    def near(self, place: float) -> float:
        """A round threshold within a hair of `place` on the axis."""
        axis = self.distribution.axis
        return roundest(axis.value(place - 0.001), axis.value(place + 0.001))


class Histogram(LinkedView):
    """Counts come from the scores that the table has, so nothing is refitted."""

    title = "Scores"
    place = 3

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and bool(value.schema.with_role("score"))

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.listed: Ints | None = None
        """The part of each bar that passes the filter, if there is one."""
        self.ranked: Ranked | None = None
        self.threshold = 0.0
        self.plot, self.count = Plot(), Line(kind="heading")
        self._advice = Line(kind="muted")
        self._advice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._advice.setToolTip(_HELP)
        self.keep = button("Flag these", self._choose, "fix")
        self.keep.setToolTip("Put this threshold in the process, as Generate Outlier Flag")
        self.line = pg.InfiniteLine(movable=True, bounds=(-0.015, 1.015))
        self.line.addMarker("<|>", position=0.97, size=9)
        self.line.setCursor(Qt.CursorShape.SizeHorCursor)
        self.line.setZValue(10)
        self.line.sigDragged.connect(self._follow_line)
        self.line.sigPositionChangeFinished.connect(self._let_go)
        self._odd = pg.BarGraphItem(x=[0], width=0, height=0, pen=pg.mkPen(None))
        self.setLayout(stack(bar(self.count, self._advice, self.keep, grow=1), self.plot, grow=1))
        self._veil = pg.BarGraphItem(x=[0], width=0, height=0, pen=pg.mkPen(None))
        self._worker, self._sifter = Worker(self), Worker(self)
        self._worker.done.connect(self._show)
        self._sifter.done.connect(self._show_listed)

    def show_table(self) -> None:
        """On a flag step, letting go of the line chooses its threshold."""
        self._sifter.abandon()
        self.keep.setVisible(not self.link.is_flag_step)
        self._worker.start(partial(Ranked.of, self.link.result))

    def show_rows(self) -> None:
        if self.ranked and not self._worker.busy:
            axis = self.ranked.distribution.axis
            self._sifter.start(partial(_counts, self.link.result, axis, self.link.listed))

    def show_selection(self) -> None:
        scores, row = self.link.result.result("score"), self.link.current
        score = None if scores is None or row is None or self._worker.busy else scores[row]
        places = self.plot.x_axis.place(np.array([np.nan if score is None else float(score)]))
        self.plot.rings(places, np.array([0.04]))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """An arrow moves the line past one score, or with Shift, past one bar."""
        if self.ranked and event.key() in SIDEWAYS:
            by_bar = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            step = self.ranked.past_bar if by_bar else self.ranked.past_score
            self.threshold = step(self.threshold, SIDEWAYS[Qt.Key(event.key())])
            self.plot.redraw()
        elif self.ranked and event.key() in ENTER:
            self._choose()
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if self.ranked and event.key() in SIDEWAYS and not event.isAutoRepeat():
            self._let_go()

    def _show(self, ranked: Ranked | None) -> None:
        self.ranked = ranked
        self.keep.setEnabled(ranked is not None)
        self._advice.setText("Drag the line" if ranked else "")
        if ranked is None:
            self.count.say("No row has a score")
            self.plot.set_axes(UNIT, UNIT)
        else:
            self.threshold = ranked.threshold
            counts = ranked.distribution.counts
            self.plot.set_axes(ranked.distribution.axis, UNIT, "Score", "Rows")
            ticks = count_ticks(counts.max())
            self.plot.set_ticks("left", [(float(self._heights(n)), f"{n:,}") for n in ticks])
        self.listed = None
        self.plot.draw(self._draw)
        self.show_rows()

    def _show_listed(self, counts: Ints | None) -> None:
        if counts is not None or self.listed is not None:
            self.listed = counts
            self.plot.redraw()

    def _heights(self, counts: Ints | int) -> Floats:
        assert self.ranked
        return bar_height(counts) / float(bar_height(self.ranked.distribution.counts).max())

    def _draw(self) -> None:
        if self.ranked is None:
            return
        colours, counts = theme.current(), self.ranked.distribution.counts
        self.plot.bars(_EDGES, self._heights(counts), colours.categories[0])
        self._odd.setOpts(brush=colours.error)
        self.line.setPen(colours.text, width=2)
        self.line.setHoverPen(colours.accent, width=2)
        self.line.setValue(float(self.plot.x_axis.place(self.threshold)))
        for level in self.ranked.distribution.by_group.values():
            dashed = pg.mkPen(colours.error, style=Qt.PenStyle.DashLine)
            self.plot.view.addItem(
                pg.InfiniteLine(float(self.plot.x_axis.place(level)), pen=dashed)
            )
        self.plot.view.addItem(self._odd)
        if self.listed is not None:  # the rest of each bar is veiled
            tops = {"y0": self._heights(self.listed), "y1": self._heights(counts)}
            self._veil.setOpts(x=_MIDDLES, width=1 / BINS, height=None, **tops)
            self._veil.setOpts(brush=theme.faded(colours.surface, 0.75))
            self.plot.view.addItem(self._veil)
        self.plot.view.addItem(self.line)
        self.show_selection()
        self._recount()

    def _recount(self) -> None:
        assert self.ranked
        counts, rows = self.ranked.distribution.counts, len(self.ranked.scores)
        above = rows - self.ranked.spared(self.threshold)
        threshold = readable(self.threshold, 6)
        self.count.say(f"{counted(above, 'row')} ({percent(above / rows)}) above {threshold}")
        to_the_right = rows - np.cumsum(counts)
        odd = np.clip(above - to_the_right, 0, counts)
        by_group, flagged = self.ranked.distribution.by_group, self.ranked.distribution.flagged
        if by_group and flagged is not None and self.threshold == self.ranked.threshold:
            odd = flagged
            self.count.say(f"{counted(int(odd.sum()), 'row')} above their group's dashed line")
        self._odd.setOpts(x=_MIDDLES, width=0.88 / BINS, height=self._heights(odd))

    def _follow_line(self) -> None:
        assert self.ranked
        self.threshold = self.ranked.near(self.line.value())
        self._recount()

    def _let_go(self) -> None:
        if self.link.is_flag_step:
            self._choose()

    def _choose(self) -> None:
        self.setFocus()  # the button is about to go
        self.link.threshold_chosen.emit(self.threshold)


def _counts(table: Table, axis: Axis, listed: Bools | None) -> Ints | None:
    return None if listed is None else axis.counts(without_gaps(read_scores(table)[listed]), BINS)
