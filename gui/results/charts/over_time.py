"""A series over time: its signals with their bands, its scores, and its incidents."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent

from oddflow.engine.points import Bools, Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit.keyboard import SIDEWAYS, ZOOMS
from oddflow.gui.kit.theme import faded
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.charts.choice import Choice
from oddflow.gui.results.charts.columns import measures
from oddflow.gui.results.charts.lanes import REACH_PIXELS, Lanes, Picture
from oddflow.gui.results.legend import Legend, Mark
from oddflow.gui.results.link import Link, LinkedView, Subset
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.operators.scoring.series.chronicle import Chronicle, Span, is_over_time

_MOST_OFFERED = 300
_MOST_MARKED = 50
_HELP = (
    "Click to find a row, or drag across a stretch to zoom in and list its rows.\n"
    "Scroll to zoom, drag with the right button to move, and double-click to see all.\n"
    "Keys: left and right go from incident to incident, + and - zoom, F shows all."
)
_BAND = Mark(lambda colours: faded(colours.muted, 0.3), "s")
_INCIDENT = Mark(lambda colours: faded(colours.error, 0.3), "s")


class OverTime(LinkedView):
    """It turns to the series of the current row, and to the signals that explain it."""

    title = "Time"
    place = 0

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and bool(measures(value)) and is_over_time(value)

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.chronicle: Chronicle | None = None
        self.series = -1
        self.choice, self.signal = Choice("Series"), Choice("First signal")
        self.lanes, self.legend, self.note = Lanes(), Legend(), Line(kind="muted")
        self.lanes.setToolTip(_HELP)
        top = bar(self.choice, self.signal, self.note, grow=2)
        for choice in (self.choice, self.signal):
            choice.setMinimumContentsLength(12)
            choice.setToolTip(choice.accessibleName())
        self.setLayout(stack(top, self.lanes, bar(self.legend, top=0, bottom=5), grow=1))
        self._reader, self._drawer = Worker(self), Worker(self)
        self._is_stale = False
        self._reader.done.connect(self._show_chronicle)
        self._drawer.done.connect(self._show_picture)
        self.choice.activated.connect(self._follow_choice)
        self.signal.activated.connect(self.show_rows)
        self.lanes.moved.connect(self.show_rows)
        self.lanes.clicked.connect(self._click)
        self.lanes.brushed.connect(self._brush)
        self.lanes.double_clicked.connect(self._show_all)

    def show_table(self) -> None:
        self._drawer.abandon()
        self.chronicle = self.lanes.picture = None
        self.lanes.update()
        self._reader.start(partial(_read, self.link.result))

    def show_rows(self) -> None:
        # One picture at a time, each of them shown, so that a long zoom sharpens as it goes.
        self._is_stale = self._drawer.busy
        if (chronicle := self.chronicle) is None or self._is_stale:
            return
        lanes, every = self.lanes, chronicle.signals
        lanes.blamed = [cause.column for cause in self.link.causes if cause.column in every]
        scores = [column.name for column in chronicle.table.schema.with_role("score")][:1]
        wanted = filter(None, [self.signal.currentData(), *lanes.blamed, *every])
        names = list(dict.fromkeys(wanted))[: lanes.room - len(scores)]
        self.signal.setVisible(len(names) < len(every))
        names = [name for name in every if name in names] + scores
        view = self.series, lanes.span, lanes.pixels
        self._drawer.start(partial(_picture, chronicle, names, *view, self.link.listed))

    show_causes = show_rows

    def show_selection(self) -> None:
        if (chronicle := self.chronicle) is None:
            return
        row, lanes = self.link.current, self.lanes
        if row is not None and (series := int(chronicle.series_of_row[row])) >= 0:
            self._turn_to(series)
            (start, end), time = lanes.span, float(chronicle.times[row])
            if not start <= time <= end:
                lanes.look_at(time - (end - start) / 2, time + (end - start) / 2)
        self._mark()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_rows()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, lanes = Qt.Key(event.key()), self.lanes
        if key in ZOOMS:
            lanes.zoom(ZOOMS[key], lanes.marked[0] if lanes.marked else sum(lanes.span) / 2)
        elif (way := SIDEWAYS.get(key)) and self.chronicle:
            peaks = self.chronicle.incident_peaks(self.series)[::way]
            here = lanes.marked[0] if lanes.marked else -np.inf * way
            for row in peaks[(self.chronicle.times[peaks] - here) * way > 0][:1].tolist():
                self.link.pick.emit(row)
        elif key in (Qt.Key.Key_F, Qt.Key.Key_Escape):
            self._show_all()
        else:
            super().keyPressEvent(event)

    def _show_chronicle(self, read: tuple[Chronicle, dict[str, int]]) -> None:
        chronicle, worst = read
        if not worst:
            return self.note.say("No row has a time.")
        self.chronicle, self.series = chronicle, -1
        self.choice.offer([], None, worst)
        self.choice.setVisible(len(worst) > 1)
        self.signal.offer(chronicle.signals, None, {"Signals by reason": None})
        marks = {"expected": (_BAND, chronicle.bands), "incident": (_INCIDENT, chronicle.incidents)}
        self.legend.list({name: mark for name, (mark, there) in marks.items() if there})
        self._turn_to(next(iter(worst.values())))
        return self.show_selection()

    def _turn_to(self, series: int) -> None:
        if self.chronicle is None or series == self.series:
            return
        self.series, self.lanes.picture = series, None
        self._drawer.abandon()
        if self.choice.findData(series) < 0:
            self.choice.addItem(self.chronicle.name(series), series)
        self.choice.choose(series)
        self.lanes.whole = self.chronicle.span(series)
        self.lanes.look_at(*self.lanes.whole)

    def _follow_choice(self) -> None:
        self._turn_to(self.choice.currentData())
        self._mark()

    def _mark(self) -> None:
        assert self.chronicle
        rows = self.link.selected[:_MOST_MARKED]
        own = rows[self.chronicle.series_of_row[rows] == self.series]
        self.lanes.marked = self.chronicle.times[own].tolist()
        self.lanes.update()

    def _show_picture(self, picture: Picture) -> None:
        self.lanes.picture = picture
        self.lanes.update()
        self.note.say(picture.clock.span(*self.lanes.span))
        if self._is_stale:
            self.show_rows()

    def _click(self, time: float) -> None:
        """Of the rows under the pointer, the oddest; of equals, the nearest."""
        if (chronicle := self.chronicle) is None:
            return
        reach = self.lanes.time_at(REACH_PIXELS) - self.lanes.time_at(0)
        rows = chronicle.rows(self.series, (time - reach, time + reach))
        if len(rows):
            best = np.lexsort((abs(chronicle.times[rows] - time), -chronicle.scores[rows]))[0]
        else:
            rows = chronicle.rows(self.series, (time, time), margin=1)
            best = np.argmin(abs(chronicle.times[rows] - time))
        self.link.pick.emit(int(rows[best]))

    def _brush(self, start: float, end: float) -> None:
        if (chronicle := self.chronicle) and len(rows := chronicle.rows(self.series, (start, end))):
            self.lanes.look_at(start, end)
            self.link.narrow.emit(self._stretch(chronicle, rows))

    def _stretch(self, chronicle: Chronicle, rows: Ints) -> Subset:
        period = chronicle.clock.span(*chronicle.times[rows[[0, -1]]].tolist())
        title = ", ".join(filter(None, (chronicle.name(self.series), period)))
        return Subset.of(title, rows, len(chronicle.table))

    def _show_all(self) -> None:
        self.lanes.look_at(*self.lanes.whole)
        self.link.narrow.emit(None)


def _read(scored: Table) -> tuple[Chronicle, dict[str, int]]:
    """With the worst series, by name."""
    chronicle = Chronicle.of(scored)
    worst = chronicle.worst_series()[:_MOST_OFFERED].tolist()
    return chronicle, {chronicle.name(series): series for series in worst}


def _picture(
    chronicle: Chronicle,
    names: list[str],
    series: int,
    span: Span,
    pixels: int,
    listed: Bools | None,
) -> Picture:
    strips = partial(chronicle.strips, names, series, span, pixels)
    return Picture(
        strips(),
        [] if listed is None else strips(listed),
        chronicle.shaded(series, span, pixels // 4 + 1),
        bool(chronicle.table.schema.with_role("score")),
        chronicle.clock,
    )
