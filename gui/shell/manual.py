"""The Help window: the manual's pages, an operator's page, and the keys."""

import re
from html import escape
from importlib.resources import files

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QAction, QDesktopServices, QImage, QKeySequence, QTextCursor
from PySide6.QtWidgets import QMenu, QMenuBar, QTextBrowser, QWidget

from oddflow.engine.operator import Operator
from oddflow.gui.kit import theme, widgets
from oddflow.gui.parameters.help import operator_help, parameter_help

_SIZE = (860, 640)
_MARGIN = 24


class Manual(QTextBrowser):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, openLinks=False)
        self.setWindowFlag(Qt.WindowType.Window)
        self._page = "tutorial.md"
        self.resize(*_SIZE)
        self.document().setDocumentMargin(_MARGIN)
        close = QAction(self)
        close.setShortcut(QKeySequence.StandardKey.Cancel)
        close.triggered.connect(self.close)
        self.addAction(close)
        self.anchorClicked.connect(self._follow)

    def show_page(self, name: str, heading: str = "") -> None:
        """`heading` is as a link gives it, such as `in-the-editor`."""
        self._page = name
        self.setMarkdown((files("oddflow.docs") / name).read_text(encoding="utf-8"))
        self._space_out()
        self._present(self.document().firstBlock().text())
        block = self.document().firstBlock()
        while heading and block.isValid():
            if block.blockFormat().headingLevel() and _slug(block.text()) == heading:
                self.moveCursor(QTextCursor.MoveOperation.End)  # so that it comes to the top
                return self.setTextCursor(QTextCursor(block))
            block = block.next()
        return None

    def show_operator(self, operator: type[Operator]) -> None:
        parameters = map(parameter_help, operator.parameters().values())
        self.setHtml(operator_help(operator) + "<hr>" + "".join(parameters))
        self._present(operator.title)

    def show_keys(self, bar: QMenuBar) -> None:
        """Read from the menus, so that they are those of this system."""
        rows = []
        for menu in bar.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
            rows.append(f"<tr><td><h3>{escape(menu.menuAction().iconText())}</h3></td></tr>")
            for action in menu.actions():
                if keys := action.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
                    cells = (f"<td>{escape(words)}</td>" for words in (action.iconText(), keys))
                    rows.append(f"<tr>{''.join(cells)}</tr>")
        self.setHtml(
            "<p>Single letters work while the canvas has the keyboard. There is more on "
            '<a href="canvas.md">the canvas</a> and <a href="investigating.md#keys">the results'
            f'</a>.</p><table cellpadding="3">{"".join(rows)}</table>'
        )
        self._present("Keys")

    def loadResource(self, kind: int, name: QUrl | str) -> QImage:
        """The manual's pictures, at the width of the text."""
        file = files("oddflow.docs") / QUrl(name).path()
        picture = QImage.fromData(file.read_bytes()) if file.is_file() else QImage()
        room = round((_SIZE[0] - 3 * _MARGIN) * self.devicePixelRatioF())
        if picture.width() > room:
            picture = picture.scaledToWidth(room, Qt.TransformationMode.SmoothTransformation)
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        return picture

    def _space_out(self) -> None:
        """Qt sets Markdown solid, and no style sheet reaches it."""
        block, editing = self.document().firstBlock().next(), QTextCursor(self.document())
        editing.beginEditBlock()  # or each change would lay the page out again
        while block.isValid():
            if (form := block.blockFormat()).headingLevel():
                form.setTopMargin(_MARGIN)
                form.setBottomMargin(widgets.GAP)
                QTextCursor(block).setBlockFormat(form)
            block = block.next()
        for table in self.document().rootFrame().childFrames():
            frame = table.frameFormat()
            frame.setTopMargin(widgets.GAP)
            frame.setBottomMargin(widgets.GAP)
            frame.setBorderBrush(theme.current().border)
            table.setFrameFormat(frame)
        editing.endEditBlock()

    def _present(self, title: str) -> None:
        self.setWindowTitle(f"{title} – oddflow")
        self.show()
        self.raise_()
        self.activateWindow()

    def _follow(self, link: QUrl) -> None:
        if not link.isRelative():
            QDesktopServices.openUrl(link)
        elif not link.path():
            self.show_page(self._page, link.fragment())
        elif link.path().endswith(".md") and (files("oddflow.docs") / link.path()).is_file():
            self.show_page(link.path(), link.fragment())


def _slug(heading: str) -> str:
    return re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))
