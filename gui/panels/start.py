"""The first thing shown: a place to drop data, the recent files and the examples."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QIcon, QShowEvent
from PySide6.QtWidgets import QLayout, QPushButton, QSizePolicy, QWidget

from oddflow import processes
from oddflow.engine.process.document import load
from oddflow.gui.kit import home, icons, widgets

_WIDTH = 1000
_MOST_RECENT = 5
_CENTRE = Qt.AlignmentFlag.AlignCenter


class StartView(QWidget):
    back_requested = Signal()
    new_requested = Signal()
    tutorial_requested = Signal()
    open_requested = Signal()
    data_requested = Signal()
    file_chosen = Signal(object)
    example_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__(acceptDrops=True)
        logo = widgets.Picture(icons.family_icon("detect"), 44)
        names = widgets.column(
            widgets.label("oddflow", "heading", 2, wrap=False),
            widgets.label("Find the odd rows in a table.", "muted", wrap=False),
            gap=0,
        )
        new = widgets.button("New process", self.new_requested.emit)
        browse = widgets.button("Open…", self.open_requested.emit)
        tutorial = widgets.button("Tutorial", self.tutorial_requested.emit)
        self.back = widgets.button("Back to your process", self.back_requested.emit)
        self.back.hide()
        self._drop = widgets.panel(self._invitation(), "drop")
        self._recent = widgets.column(gap=6)
        left = widgets.column(
            widgets.label("Your data", "section"),
            self._drop,
            widgets.label(),
            widgets.label("Recent", "section"),
            self._recent,
            None,
        )
        right = widgets.column(widgets.label("Examples", "section"), self._examples(), None)
        sides = widgets.row(left, right, gap=32)
        sides.setStretch(0, 1)
        sides.setStretch(1, 1)
        header = widgets.row(
            logo, names, None, self.back, tutorial, new, browse, gap=widgets.MARGIN
        )
        content = widgets.panel(widgets.column(header, sides, gap=24, margin=24), "page")
        content.setMaximumWidth(_WIDTH)
        page = widgets.column(None, widgets.row(content), None)
        page.setStretch(2, 2)
        self.setLayout(widgets.column(widgets.scrolling(widgets.panel(page, "page"))))

    def showEvent(self, event: QShowEvent) -> None:
        widgets.empty(self._recent)
        files = home.recent_files()[:_MOST_RECENT]
        for file in files:
            words = widgets.row(
                widgets.Elided(file.name), widgets.Elided(str(file.parent), "muted"), grow=1
            )
            card = _Card(icons.icon("file"), file.name, words, partial(self.file_chosen.emit, file))
            card.setToolTip(widgets.tooltip(str(file)))
            self._recent.addWidget(card)
        if not files:
            self._recent.addWidget(
                widgets.label("Processes that you open or save appear here.", "muted")
            )

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if widgets.files_in(event.mimeData()):
            event.acceptProposedAction()
            widgets.set_kind(self._drop, "dropping")

    def dragLeaveEvent(self, event: QEvent) -> None:
        widgets.set_kind(self._drop, "drop")

    def dropEvent(self, event: QDropEvent) -> None:
        widgets.set_kind(self._drop, "drop")
        event.acceptProposedAction()
        self.file_chosen.emit(widgets.files_in(event.mimeData())[0])

    def _invitation(self) -> QLayout:
        picture = widgets.Picture(icons.icon("export", lambda colours: colours.accent), 34)
        title = widgets.label("Drop a data file here", "heading", 1.25)
        detail = widgets.label(
            "CSV, Excel, Parquet or JSON Lines. You get its oddest rows, the reasons, and a "
            "process to build on.",
            "muted",
        )
        title.setAlignment(_CENTRE)
        detail.setAlignment(_CENTRE)
        choose = widgets.button("Choose a file…", self.data_requested.emit, "primary")
        self.setFocusProxy(choose)
        centred = (widgets.row(None, part, None) for part in (picture, choose))
        return widgets.column(next(centred), title, detail, next(centred), gap=10, margin=24)

    def _examples(self) -> QLayout:
        cards = widgets.column()
        for file in processes.examples():
            example = load(file)
            about = widgets.label(example.description, "muted")
            words = widgets.column(widgets.label(example.name, "heading"), about, gap=3)
            icon = icons.icon("run", lambda colours: colours.accent)
            cards.addWidget(
                _Card(icon, example.name, words, partial(self.example_chosen.emit, file))
            )
        return cards


class _Card(QPushButton):
    """A button that is as big as what it holds."""

    def __init__(self, icon: QIcon, name: str, words: QLayout, clicked: Callable[[], None]) -> None:
        super().__init__(autoDefault=True)
        self.setAccessibleName(name)
        widgets.set_kind(self, "card")
        picture = widgets.column(widgets.Picture(icon), None)
        self._content = widgets.row(picture, words, margin=10, grow=1)
        self.setLayout(self._content)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(lambda: clicked())

    def sizeHint(self) -> QSize:
        return self._content.sizeHint()

    def minimumSizeHint(self) -> QSize:
        return self._content.minimumSize()
