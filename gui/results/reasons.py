"""Why the selected row scored as it did."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.table import Table
from oddflow.gui.kit import theme
from oddflow.gui.kit.widgets import tooltip
from oddflow.gui.kit.worker import Worker
from oddflow.operators.scoring.reasons import Cause, causes
from oddflow.operators.scoring.wording import percent, readable, verbatim

_MOST_REASONS = 5
_MARGIN, _GAP, _BAR = 8, 20, 6
_SUBJECT_WIDTH = 170
_CARD_WIDTHS = (190, 260)
_PAINTING_MILLISECONDS = 30


def causes_of(table: Table, row: int) -> list[Cause]:
    with parallel.working():
        return causes(table, np.array([row]), _MOST_REASONS)[0]


class ReasonStrip(QWidget):
    """A card for each leading column: its share of the score, its value and its usual value."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Reasons")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.causes: list[Cause] = []
        self.message = ""
        self._subject = ("", "")
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self._worker.failed.connect(self._refuse)
        # The grid paints its rows first. Both jobs are mostly Python, so side by side they fight
        # for the interpreter's lock, and painting takes several times as long.
        self._job: Callable[[], list[Cause]] = list
        self._painted = QTimer(self, singleShot=True, interval=_PAINTING_MILLISECONDS)
        self._painted.timeout.connect(self._start)

    def explain(self, table: Table, row: int | None) -> None:
        self._worker.abandon()
        self._painted.stop()
        self._subject = ("", "")
        if row is None:
            return self._set([], "Select a row to see why it scored as it did.")
        scores, ids = table.result("score"), table.result("id")
        assert scores is not None
        number = f"Row {row + 1:,}"
        name = number if ids is None or ids[row] is None else f"{ids.name} {verbatim(ids[row])}"
        if scores[row] is None:
            self._subject = name, "no score"
            return self._set([], "This row has no score, most likely because a value is missing.")
        self._subject = name, f"scores {readable(scores[row])} because"
        self._set([], "")
        self._job = partial(causes_of, table, row)
        return self._painted.start()

    def sizeHint(self) -> QSize:
        return QSize(0, 2 * self.fontMetrics().height() + 2 * _MARGIN + _BAR + 8)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.current()
        area = QRectF(self.rect()).adjusted(10, _MARGIN, -10, -_MARGIN)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self._subject[0]:
                subject = QRectF(area.left(), area.top(), _SUBJECT_WIDTH - _GAP / 2, area.height())
                self._write(painter, subject, Qt.AlignmentFlag.AlignTop, self._subject[0], True)
                self._write(painter, subject, Qt.AlignmentFlag.AlignBottom, self._subject[1])
                area.setLeft(area.left() + _SUBJECT_WIDTH)
            self._write(painter, area, Qt.AlignmentFlag.AlignVCenter, self.message)
            shown = self.causes[: max(int((area.width() + _GAP) // _CARD_WIDTHS[0]), 1)]
            for place, cause in enumerate(shown):
                pitch = min((area.width() + _GAP) / len(shown), _CARD_WIDTHS[1])
                card = QRectF(area.left() + place * pitch, area.top(), pitch - _GAP, area.height())
                self._card(painter, card, cause, colours.categories[0] if place else colours.error)

    def _card(self, painter: QPainter, card: QRectF, cause: Cause, colour: QColor) -> None:
        top = Qt.AlignmentFlag.AlignTop
        self._write(painter, card.adjusted(0, 0, -40, 0), top, cause.column, strong=True)
        self._write(painter, card, top | Qt.AlignmentFlag.AlignRight, percent(cause.share))
        self._write(painter, card, Qt.AlignmentFlag.AlignBottom, _comparison(cause))
        track = QRectF(card.left(), card.center().y() - _BAR / 2, card.width(), _BAR)
        painter.setPen(Qt.PenStyle.NoPen)
        for share, fill in ((1, theme.current().hover), (cause.share, colour)):
            track.setWidth(max(card.width() * share, _BAR))
            painter.setBrush(fill)
            painter.drawRoundedRect(track, _BAR / 2, _BAR / 2)

    def _write(
        self, painter: QPainter, area: QRectF, side: int, text: str, strong: bool = False
    ) -> None:
        font = self.font()
        font.setWeight(QFont.Weight.DemiBold if strong else QFont.Weight.Normal)
        painter.setFont(font)
        painter.setPen(theme.current().text if strong else theme.current().muted)
        text = painter.fontMetrics().elidedText(
            text, Qt.TextElideMode.ElideRight, int(area.width())
        )
        painter.drawText(area, side | Qt.TextFlag.TextSingleLine, text)

    def _start(self) -> None:
        self._worker.start(self._job)
        self._job = list  # lets go of the table

    def _show(self, causes: list[Cause]) -> None:
        self._set(causes, "" if causes else "No column stands out.")

    def _refuse(self, error: OddflowError) -> None:
        self._set([], str(error))

    def _set(self, causes: list[Cause], message: str) -> None:
        self.causes, self.message = causes, message
        lines = (f"{c.column} ({percent(c.share)}) {_comparison(c)}" for c in causes)
        words = "\n".join(lines) or message
        self.setAccessibleDescription(words)
        self.setToolTip(tooltip(words))
        self.update()


def _comparison(cause: Cause) -> str:
    return f"is {cause.contrast}"
