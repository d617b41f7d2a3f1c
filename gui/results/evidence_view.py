"""Why the current row scored as it did: its whole record, each value among those of its peers."""

from functools import cache, partial

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import theme, widgets
from oddflow.gui.kit.theme import faded
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.charts.columns import holding
from oddflow.gui.results.evidence import Entry, Evidence, Setting, Share, Spread
from oddflow.gui.results.link import Link, LinkedView
from oddflow.gui.results.parts import Line, bar, stack, write
from oddflow.operators.scoring.reasons import Cause
from oddflow.operators.scoring.wording import contrasted, percent, readable, verbatim

_MARGIN, _GAP = 10, 12
_LEAST_SHAPE = 110
_NEIGHBOURS = "On the right are the ordinary rows most like this one. Click one to go to it."
_RIGHT = Qt.AlignmentFlag.AlignRight


class Record(QWidget):
    """A line for each column. Those that make the row odd come first, with a second line."""

    neighbour_clicked = Signal(int)
    category_clicked = Signal(str)
    """The name of a column of categories."""

    def __init__(self) -> None:
        super().__init__(accessibleName="The row's record", mouseTracking=True)
        self.evidence: Evidence | None = None
        self.is_odd = True
        self.tops = np.zeros(1, np.int64)
        self._extras = np.zeros(0, np.int64)
        """The height that each entry gets for its histogram, where the panel has room."""

    @property
    def _line(self) -> int:
        return self.fontMetrics().height() + 9

    def show_evidence(self, evidence: Evidence | None) -> None:
        self.evidence = evidence
        self.setMinimumHeight(self._line + sum(self._heights()) + 4)
        self._share_out_room()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._share_out_room()

    def _heights(self) -> list[int]:
        entries = self.evidence.entries if self.evidence else []
        return [2 * self._line + 8 if entry.cause else self._line for entry in entries]

    def _share_out_room(self) -> None:
        entries = self.evidence.entries if self.evidence else []
        grows = np.array([isinstance(entry.shape, Spread) for entry in entries], np.int64)
        spare = max(self.height() - self.minimumHeight(), 0) // max(int(grows.sum()), 1)
        self._extras = grows * min(spare, 2 * self._line)
        self.tops = np.cumsum([self._line, *(self._heights() + self._extras)])

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.evidence is None:
            return
        colours, columns = theme.current(), self._columns()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            write(painter, columns[1], "This row", colours.muted, _RIGHT)
            write(painter, columns[2], "Among ordinary rows", colours.muted)
            for area, row in zip(columns[3:], self.evidence.neighbours, strict=False):
                write(painter, area, f"Row {row + 1:,}", colours.accent, _RIGHT)
            places = self.tops.tolist(), self._extras.tolist()
            for entry, top, extra in zip(self.evidence.entries, *places, strict=False):
                if top <= event.rect().bottom() and top + 5 * self._line >= event.rect().top():
                    cells = [area.adjusted(0, top, 0, top + extra) for area in columns]
                    self._paint(painter, entry, cells)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        linked = self._neighbour_at(point) is not None or self._category_at(point.y())
        self.setCursor(Qt.CursorShape.PointingHandCursor if linked else Qt.CursorShape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (row := self._neighbour_at(event.position())) is not None:
            self.neighbour_clicked.emit(row)
        elif column := self._category_at(event.position().y()):
            self.category_clicked.emit(column)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.evidence:
            entry = self._entry_at(event.pos().y())
            words = _told(entry) if entry else _NEIGHBOURS
            QToolTip.showText(event.globalPos(), widgets.tooltip(words), self)
            return True
        return super().event(event)

    def _entry_at(self, y: float) -> Entry | None:
        place = int(np.searchsorted(self.tops, y, side="right")) - 1
        entries = self.evidence.entries if self.evidence else []
        return entries[place] if 0 <= place < len(entries) else None

    def _category_at(self, y: float) -> str | None:
        entry = self._entry_at(y)
        return entry.column if entry and isinstance(entry.shape, Share) else None

    def _neighbour_at(self, point: QPointF) -> int | None:
        pairs = (
            zip(self._columns()[3:], self.evidence.neighbours, strict=False)
            if self.evidence
            else ()
        )
        return next((row for area, row in pairs if area.contains(point)), None)

    def _columns(self) -> list[QRectF]:
        """Of the first line: the name, the value, the shape, and the neighbours that fit."""
        assert self.evidence
        entries, measure = self.evidence.entries[:60], self.fontMetrics().horizontalAdvance
        room = self.width() - 2 * _MARGIN
        name = min(max((measure(e.column) for e in entries), default=0) * 1.15, room * 0.26)
        value = min(max((measure(e.value) for e in entries), default=0) * 1.15, room * 0.2)
        value = max(value, measure("This row") + 2)
        near = max(value, measure(f"Row {max(self.evidence.neighbours, default=0) + 1:,}") + 4)
        spare = room - name - value - 2 * _GAP
        fitting = int((spare - max(_LEAST_SHAPE, room / 3)) // (near + _GAP))
        count = min(max(fitting, 1), len(self.evidence.neighbours))
        widths = [name, value, spare - count * (near + _GAP), *[near] * count]
        lefts = _MARGIN + np.cumsum([0, *(width + _GAP for width in widths)])
        return [QRectF(left, 0, w, self._line) for left, w in zip(lefts, widths, strict=False)]

    def _paint(self, painter: QPainter, entry: Entry, cells: list[QRectF]) -> None:
        colours, cause = theme.current(), entry.cause
        ink = (colours.error if self.is_odd else colours.accent) if cause else colours.text
        shape = cells[2].adjusted(0, 5, 0, -5)
        if cause:
            card = QRectF(
                4, cells[0].top() + 1, self.width() - 8, cells[0].height() + self._line + 5
            )
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(faded(ink, 0.09))
            painter.drawRoundedRect(card, 6, 6)
            cells = [cell.translated(0, 5) for cell in cells]
            shape = cells[2].adjusted(0, 0, 0, 1)
            second = QRectF(_MARGIN, cells[0].bottom(), self.width() - 2 * _MARGIN, self._line)
            share = f"{percent(cause.share)} of the score"
            write(painter, second, share, colours.muted, _RIGHT)
            second.adjust(0, 0, -self.fontMetrics().horizontalAdvance(share) - _GAP, 0)
            write(painter, second, _contrast(cause), colours.text)
        font = self.font()
        font.setWeight(QFont.Weight.DemiBold if cause else QFont.Weight.Normal)
        painter.setFont(font)
        name, value = cells[:2]
        if cause and entry.shape is None and not any(entry.neighbours):  # such as a broken rule
            value = value.translated(cells[-1].right() - value.right(), 0)
            name = name.adjusted(0, 0, value.left() - name.right() - _GAP, 0)
        write(painter, name, entry.column, colours.text if cause else colours.muted)
        write(painter, value, entry.value, ink, _RIGHT)
        painter.setFont(self.font())
        for area, theirs in zip(cells[3:], entry.neighbours, strict=False):
            write(painter, area, theirs, colours.text if cause else colours.muted, _RIGHT)
        if isinstance(entry.shape, Spread):
            if cells[2].height() >= self._line + self.fontMetrics().height():
                shape.setBottom(shape.bottom() - self.fontMetrics().height() + 2)
                _paint_ends(painter, shape, entry.shape.ends)
            _paint_spread(painter, shape, entry.shape, ink)
        elif isinstance(entry.shape, Share):
            _paint_share(painter, cells[2], entry, ink if cause else colours.muted)


def _paint_spread(painter: QPainter, area: QRectF, spread: Spread, ink: QColor) -> None:
    colours, area = theme.current(), area.adjusted(4, 0, -4, 0)
    width, heights = area.width() / len(spread.counts), np.sqrt(spread.counts / spread.counts.max())
    painter.fillRect(QRectF(area.left(), area.bottom(), area.width(), 1), colours.border)
    for place in np.flatnonzero(heights).tolist():
        height = max(area.height() * heights[place], 1.5)
        column = QRectF(area.left() + place * width, area.bottom() - height, width - 0.6, height)
        painter.fillRect(column, faded(colours.categories[0], 0.55))
    for at, pen in (
        (spread.usual, QPen(colours.text, 1, Qt.PenStyle.DotLine)),
        (spread.place, QPen(ink, 2)),
    ):
        if at is not None:
            x = area.left() + at * area.width()
            painter.setPen(pen)
            painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))
    if spread.place is not None:
        painter.setBrush(ink)
        painter.drawEllipse(QPointF(area.left() + spread.place * area.width(), area.top()), 2, 2)


def _paint_ends(painter: QPainter, above: QRectF, ends: tuple[str, str]) -> None:
    painter.save()
    painter.setFont(_small(painter.font()))
    height = painter.fontMetrics().height()
    half = QRectF(above.left() + 4, above.bottom() + 2, above.width() / 2 - 6, height)
    write(painter, half, ends[0], theme.current().muted)
    half.moveRight(above.right() - 4)
    write(painter, half, ends[1], theme.current().muted, _RIGHT)
    painter.restore()


def _paint_share(painter: QPainter, area: QRectF, entry: Entry, ink: QColor) -> None:
    """One bar for all the peers: first those that agree with the row, then the commonest others."""
    colours, share, metrics = theme.current(), entry.shape, painter.fontMetrics()
    assert isinstance(share, Share)
    part = share.alike / share.peers
    words = percent(part) if part >= 0.01 else f"{share.alike:,}" if share.alike else "none"
    write(painter, area, f"{words} alike", ink, _RIGHT)
    room = max(area.width() - metrics.horizontalAdvance("00,000 alike") - 4, 0)
    piece = QRectF(
        area.left() + 4, area.center().y() - metrics.height() / 2, room, metrics.height()
    )
    painter.fillRect(piece, faded(colours.border, 0.3))
    painter.save()
    painter.setFont(_small(painter.font()))
    for place, (name, count) in enumerate([(entry.value, share.alike), *share.commonest]):
        piece.setWidth(room * count / share.peers)
        wash = faded(colours.border, 0.8) if place else faded(colours.categories[0], 0.45)
        painter.fillRect(piece.adjusted(0, 0, -1 * (piece.width() > 3), 0), wash)
        if piece.width() > painter.fontMetrics().horizontalAdvance(name[:6]) + 10:
            write(painter, piece.adjusted(4, 0, -3, 0), name, colours.text)
        piece.moveLeft(piece.right())
    painter.restore()


def _small(font: QFont) -> QFont:
    font.setPointSizeF(font.pointSizeF() * 0.88)
    return font


def _contrast(cause: Cause) -> str:
    """Such as "usually 5.6 on a Monday". The line above has the value."""
    value, usual = contrasted(cause.value, cause.usual)
    if cause.comparison or usual in ("", value):
        return cause.comparison or ""
    return f"usually {usual} {cause.occasion or ''}"


def _whom(evidence: Evidence) -> str:
    if not any(entry.shape for entry in evidence.entries):
        return "This table has no ordinary rows to compare with. An earlier step may have."
    first, nearest = (
        evidence.entries[0],
        " The nearest are on the right." * bool(evidence.neighbours),
    )
    if first.peers not in ("", evidence.peers):
        return f"{first.column} among {first.peers}; the rest among {evidence.peers}."
    return f"Among {evidence.peers}.{nearest}"


def _told(entry: Entry) -> str:
    lines = [entry.cause.phrase if entry.cause else f"{entry.column} {entry.value}"]
    if isinstance(entry.shape, Spread):
        lines.append(f"The bars count the {entry.peers}. The solid line is this row.")
    elif isinstance(entry.shape, Share):
        lines.append(f"{entry.shape.alike:,} of the {entry.peers} have the same.")
        lines += [f"{name}: {count:,}" for name, count in entry.shape.commonest]
        lines.append("Click to list the rows that have this value.")
    return "\n".join(lines)


class EvidenceView(LinkedView):
    title = "Why"
    place = 1

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and bool(value.schema.with_role("score"))

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.subject, self.verdict = Line(kind="heading"), Line()
        self.peers, self.record = widgets.label(kind="muted"), Record()
        self.message = widgets.label(kind="muted")
        self.message.setContentsMargins(_MARGIN, 4, _MARGIN, 0)
        self._scroll = widgets.scrolling(self.record)
        head = bar(self.subject, self.verdict, grow=1)
        foot = bar(self.peers, grow=0, top=2, bottom=4)
        self.setLayout(stack(head, self.message, self._scroll, foot, grow=2))
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self.record.neighbour_clicked.connect(link.pick)
        self.record.category_clicked.connect(self._list_alike)

    def show_table(self) -> None:
        self._worker.abandon()
        self._setting = cache(partial(Setting.of, self.link.result))
        self._show(None)

    def show_selection(self) -> None:
        self._worker.abandon()
        if self.link.excuse:
            self.show_causes()

    def show_causes(self) -> None:
        link = self.link
        if link.current is None:
            self._show(None)
        elif link.causes or link.excuse:
            # Reasons are in the user's own units, whichever values the grid shows.
            setting, row, causes = self._setting, link.current, link.causes
            self._worker.start(lambda: setting().evidence(row, causes))

    def _list_alike(self, column: str) -> None:
        table = self.link.table
        if self.link.current is not None and column in table.schema:
            self.link.narrow.emit(holding(table, column, table[column][self.link.current]))

    def _show(self, evidence: Evidence | None) -> None:
        table = self.link.result
        self.message.setText(self.link.excuse)
        self.message.setVisible(bool(self.link.excuse))
        self.record.show_evidence(evidence)
        if evidence is None:
            for line in (self.subject, self.verdict, self.peers):
                line.clear()
            return
        row = evidence.row
        score, flag, name = (
            None if (column := table.result(role)) is None else column[row]
            for role in ("score", "outlier", "id")
        )
        self.record.is_odd = flag is None or bool(flag)
        state = "" if flag is None else ", an outlier" if flag else ", not an outlier"
        state += "".join(f"; {cause.remark}" for cause in self.link.causes[:1] if cause.remark)
        ids = [f"{column.name} {verbatim(name)}" for column in table.schema.with_role("id")]
        self.subject.say(" · ".join([f"Row {row + 1:,}", *ids[: name is not None]]))
        self.verdict.say(
            "has no score" if score is None else f"scores {readable(score)}{state}",
            "error" if flag else "muted",
        )
        self.peers.setText(_whom(evidence))
        self.setAccessibleDescription("; ".join(cause.phrase for cause in self.link.causes))
        self._scroll.ensureVisible(0, 0)
