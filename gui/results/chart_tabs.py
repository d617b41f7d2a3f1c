"""The tabs beside the grid: a page for each view that shows the table."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget, QWidget

from oddflow.gui.kit import widgets
from oddflow.gui.results.charts.scatter import Scatter
from oddflow.gui.results.link import Link, LinkedView
from oddflow.gui.results.views import built, linked_views


class ChartTabs(QTabWidget):
    picture_requested = Signal(str, object)
    """The title of the view on show, and its pixmap."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        widgets.set_kind(self.tabBar(), "close")
        self._link = link
        self._kinds = {kind.title: kind for kind in linked_views()}
        self._pages = {title: widgets.panel(widgets.column()) for title in self._kinds}
        self._views: dict[str, QWidget] = {}
        self._guests: list[QWidget] = []
        self._chosen: str | None = None
        """The tab that the user last opened, which stays open for every table that has it."""
        for title, page in self._pages.items():
            self.addTab(page, title)
        self.save = widgets.icon_button("image", "Save this view as a picture…", self._save)
        self.setCornerWidget(self.save)
        self.currentChanged.connect(self._build_current)
        self.tabBarClicked.connect(self._note_choice)
        link.plot_pair.connect(self._plot_pair)

    @property
    def title(self) -> str:
        return self.tabText(self.currentIndex())

    def view(self, title: str) -> QWidget:
        if title not in self._views:
            self._views[title] = built(title, partial(self._kinds[title], self._link))
            layout = self._pages[title].layout()
            assert layout
            layout.addWidget(self._views[title])
            self._views[title].show()  # now, so that it is up to date for the caller
        return self._views[title]

    def open(self, title: str) -> QWidget:
        self._chosen = title
        self.setCurrentWidget(self._pages[title])
        return self.view(title)

    def follow_table(self, afresh: bool) -> None:
        offered = [title for title, kind in self._kinds.items() if kind.shows(self._link.table)]
        before = self._chosen if afresh else self.title
        self.blockSignals(True)  # or every tab that comes to the front on the way would be built
        for title, page in self._pages.items():
            self.setTabVisible(self.indexOf(page), title in offered)
        if offered:
            self.setCurrentWidget(self._pages[before if before in offered else offered[0]])
        self.blockSignals(False)
        self._build_current()

    def prefer(self, title: str) -> None:
        self._chosen = title

    def forget_choice(self) -> None:
        self._chosen = None

    def show_guests(self, pages: Mapping[str, QWidget]) -> None:
        """Views that are built for one table, in place of those of the table before."""
        for guest in self._guests:
            self.removeTab(self.indexOf(guest))
            widgets.discard(guest)
        self._guests = list(pages.values())
        for title, page in pages.items():
            self.addTab(page, title)

    def _plot_pair(self, across: str, up: str) -> None:
        if isinstance(scatter := self.open(Scatter.title), Scatter):
            scatter.choose(across, up)

    def _note_choice(self, place: int) -> None:
        self._chosen = self.tabText(place)

    def _build_current(self) -> None:
        if self.title in self._kinds and len(self._link.table.columns):
            self.view(self.title)

    def _save(self) -> None:
        view = self._views.get(self.title) or self.currentWidget()
        part = view.picture if isinstance(view, LinkedView) else view
        self.picture_requested.emit(self.title, part.grab())
