"""Tabs that lend the rest of their line to one page, as a small screen has few lines to spare."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QTabWidget, QWidget

_GAP = 12


class HeadedTabs(QTabWidget):
    """A corner widget would be as wide as it asked to be, and squeeze the tabs."""

    def set_header(self, page: QWidget, header: QWidget) -> None:
        self._page, self._header = page, header
        header.setParent(self)
        self.currentChanged.connect(self._place_header)
        for part in (self, self.tabBar()):
            part.installEventFilter(self)
        self._place_header()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place_header()
        return False

    def _place_header(self) -> None:
        tabs = self.tabBar().sizeHint()
        left = tabs.width() + _GAP
        self._header.setGeometry(left, 0, self.width() - left, tabs.height())
        self._header.setVisible(self.currentWidget() is self._page)
