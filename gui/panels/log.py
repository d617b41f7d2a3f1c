"""What happened, in order."""

from datetime import datetime

from PySide6.QtWidgets import QPlainTextEdit

from oddflow.engine.errors import counted
from oddflow.engine.running.events import Finished, Remarked
from oddflow.gui.kit import widgets
from oddflow.gui.state.document import Document
from oddflow.gui.state.outcomes import duration, rows_in
from oddflow.gui.state.run import Failed, News, Written
from oddflow.gui.state.terms import worded

_MOST_LINES = 5_000
_UNWRITTEN = "Nothing was written: files and tables change only if every step of the run succeeds."


class Log(QPlainTextEdit):
    def __init__(self, document: Document) -> None:
        super().__init__(readOnly=True, maximumBlockCount=_MOST_LINES, tabChangesFocus=True)
        self.setPlaceholderText("Runs are recorded here.")
        self.setAccessibleName("Log")
        self.document().setDocumentMargin(widgets.MARGIN)
        self._process = document
        document.heard.connect(self._hear)
        document.opened.connect(self._rule_off)

    def _rule_off(self) -> None:
        """What follows is about another process."""
        if not self.document().isEmpty():
            self.appendPlainText("")

    def add(self, message: str) -> None:
        self.appendPlainText(f"{datetime.now():%H:%M:%S}   {message}")

    def _hear(self, news: News) -> None:
        if isinstance(news, Finished) and len(news.step) == 1:
            count = rows_in(news.result)
            rows = "" if count is None else f", {counted(count, 'row')}"
            took = "unchanged" if news.cached else duration(news.result.seconds)
            self.add(f"{news.step[0]}: {took}{rows}")
        elif isinstance(news, Written):
            for line in [f"Wrote {touch.target}" for touch in news.touches] or [_UNWRITTEN]:
                self.add(line)
        elif isinstance(news, Remarked | Failed):
            for problem in news.problems if isinstance(news, Failed) else [news.problem]:
                message = worded(problem, self._process.plan).message
                self.add(f"{'/'.join(problem.step)}: {problem.severity}: {message}")
