"""Saving a copy of the process with its data, as one folder."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from oddflow.engine.checking.check import check
from oddflow.engine.editing.bundle import bundle
from oddflow.engine.errors import OddflowError, named
from oddflow.engine.process.document import Process
from oddflow.gui.kit import dialogs
from oddflow.gui.kit.worker import Worker
from oddflow.gui.state import examples
from oddflow.gui.state.document import Document


class HandOver(QObject):
    told = Signal(object)

    def __init__(self, document: Document, window: QWidget) -> None:
        super().__init__(window)
        self._document, self._window = document, window
        self._worker = Worker(self)
        self._worker.done.connect(self.told)
        self._worker.failed.connect(self._refuse)

    def ask(self) -> None:
        document = self._document
        if document.unreadable:
            return self._refuse(OddflowError("the YAML cannot be read. Correct it first."))
        start = examples.usual_folder(document.folder) / f"{document.path.stem} with data"
        if folder := dialogs.ask_path(self._window, "Name the new folder", start, {}, saving=True):
            self.told.emit(f'Copying to "{folder}"…')
            name = document.file.name if document.file else "process.yaml"
            self._worker.start(partial(_copy, document.process, folder, name))
        return None

    def _refuse(self, error: OddflowError) -> None:
        dialogs.complain(self._window, "The copy was not saved.", error)


def _copy(process: Process, folder: Path, name: str) -> str:
    outside = bundle(check(process), folder, name)
    needs = f" The {named('step', outside, 'still needs', 'still need')} a database."
    return f'Saved "{folder / name}" with its data.{needs * bool(outside)}'
