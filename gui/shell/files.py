"""Opening and saving, and seeing that no work is lost on the way."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from oddflow import processes
from oddflow.engine.checking.clashes import changed_by_both
from oddflow.engine.checking.plan import Plan
from oddflow.engine.editing import edit
from oddflow.engine.editing.paths import rebase_paths
from oddflow.engine.errors import Fix, OddflowError, SetParameters
from oddflow.engine.process.document import read_text
from oddflow.engine.storage.safe_write import replacing
from oddflow.gui.kit import dialogs, home
from oddflow.gui.kit.banner import Answers, Banner
from oddflow.gui.kit.worker import Worker
from oddflow.gui.state import examples, recovery
from oddflow.gui.state.document import Document
from oddflow.processes import from_file
from oddflow.processes.from_file import NewProcess

_QUIET_MILLISECONDS = 300
_DISK, _SHARED = "disk", "shared outputs"


class Files(QObject):
    saved_changed = Signal()
    """The file, or whether the document differs from it, may have changed."""
    told = Signal(str)
    """News for the status bar and the log."""
    converted = Signal()
    """A RapidMiner process was opened, and its summary told."""
    answering = Signal()
    """A process was made for a data file, and is running."""
    drafting_changed = Signal(bool)
    """Whether a process is being made from a data file or a RapidMiner process."""

    def __init__(self, document: Document, banner: Banner, window: QWidget) -> None:
        super().__init__(window)
        self._document, self._banner, self._window = document, banner, window
        self._saved: str | None = document.text
        """The text as opened or saved; None once the file is gone."""
        self._draft: NewProcess | None = None
        self._slot = recovery.Slot()
        self._keeper, self._drafter = Worker(self), Worker(self)
        self._keeper.failed.connect(self._admit_no_copy)
        self._drafter.busy_changed.connect(self.drafting_changed)
        self._drafter.done.connect(self._open_draft)
        self._drafter.failed.connect(self._refuse)
        self._watcher = QFileSystemWatcher(self)
        self._disk_quiet = self._once_quiet(self.look_at_disk)
        self._edits_quiet = self._once_quiet(self._keep_in_background)
        self._watcher.fileChanged.connect(self._note_disk_activity)
        self._watcher.directoryChanged.connect(self._note_disk_activity)
        document.changed.connect(self._edits_quiet.start)
        document.fixed.connect(self._draft_again)

    @property
    def modified(self) -> bool:
        return self._document.text != self._saved

    def may_close(self) -> bool:
        """Offer to save first. False if the user thinks better of it."""
        if not self.modified:
            return True
        question = f'Save the changes to "{self._document.title}"?'
        answers = ("Save", "Discard", "Cancel")
        answer = dialogs.ask(self._window, question, "Otherwise they will be lost.", answers)
        return self.save() if answer == "Save" else answer == "Discard"

    def close(self) -> None:
        self._edits_quiet.stop()
        self._drafter.abandon()
        self._keeper.start(self._slot.clear, patience=None)

    # Opening

    def new(self) -> None:
        if self.may_close():
            self._begin(edit.new_process())

    def choose(self) -> None:
        self._choose("Open", {"Processes": from_file.OPENED_SUFFIXES, **from_file.data_kinds()})

    def choose_data(self) -> None:
        self._choose("Find the outliers in a file", from_file.data_kinds())

    def open(self, file: Path) -> None:
        """Open a process, convert a RapidMiner one, or make one for a data file."""
        if make := from_file.maker(file):
            self._drafter.start(partial(make, file.absolute()))
            self.told.emit(f'Reading "{file.name}"…')
        elif self.may_close():
            try:
                self._begin(read_text(file), file)
            except OddflowError as error:
                self._refuse(error)

    def open_example(self, original: Path) -> None:
        try:
            processes.copy_examples(examples.copies_folder())
            self._open_draft(NewProcess(read_text(original), examples.copies_folder()))
        except OddflowError as error:
            self._refuse(error)

    def _choose(self, title: str, kinds: dialogs.Kinds) -> None:
        if file := dialogs.ask_path(self._window, title, self.usual_folder(), kinds, saving=False):
            self.open(file)

    def usual_folder(self) -> Path:
        return examples.usual_folder(self._document.folder)

    def _open_draft(self, draft: NewProcess) -> None:
        if not self.may_close():  # only now, as editing may have gone on while it was made
            return
        self._begin(draft.text, folder=draft.folder)
        self._draft = draft
        for line in draft.remarks:
            self.told.emit(line)
        if draft.runs_at_once:
            self._document.run()
            if draft.folder != examples.copies_folder():  # an example is there to be looked at
                self.answering.emit()
        else:
            self.converted.emit()

    def _draft_again(self, fix: Fix) -> None:
        """Only a file that can be read shows which of its columns are ids and labels."""
        document, second_try = self._document, self._draft and self._draft.second_try
        is_only_edit = document.undo_stack.index() == 1 and document.file is None
        if second_try and is_only_edit and isinstance(fix, SetParameters):
            self._settle(document.text)
            self._drafter.start(partial(second_try, fix.parameters))

    def _refuse(self, error: OddflowError) -> None:
        dialogs.complain(self._window, "The file cannot be opened.", error)

    def _begin(self, text: str, file: Path | None = None, folder: Path | None = None) -> None:
        self._draft = None
        self._drafter.abandon()
        self._banner.withdraw(_SHARED)
        self._document.open(text, file, folder)
        self._settle(text)

    # Saving

    def save(self) -> bool:
        file = self._document.file
        if file is None:
            return self.save_as()
        if file.exists() and self._on_disk() != self._saved:
            question = f'"{file.name}" was changed by another program.'
            answers = ("Save As…", "Overwrite", "Cancel")
            answer = dialogs.ask(self._window, question, "Saving would undo that.", answers)
            if answer != "Overwrite":
                return answer != "Cancel" and self.save_as()
        return self._write(file)

    def save_as(self) -> bool:
        start = self.usual_folder() / self._document.path.name
        kinds = {"Processes": from_file.PROCESS_SUFFIXES}
        file = dialogs.ask_path(self._window, "Save As", start, kinds, saving=True)
        return file is not None and self._write(file.absolute())

    def _write(self, file: Path) -> bool:
        document = self._document
        text, is_copy = document.text, document.file not in (None, file)
        original = document.plan
        try:
            carried = not document.unreadable and examples.carry_data(document.plan, file)
            if not (carried or document.unreadable):
                text = rebase_paths(text, document.folder, file.parent, own_outputs=is_copy)
            with replacing(file) as partial_file:
                partial_file.write_bytes(text.encode())
        except OddflowError as error:
            dialogs.complain(self._window, "The process was not saved.", error)
            return False
        if file != document.file:
            document.move_to(file, text)
        if carried:
            document.undo_stack.clear()  # or undo would point the paths back at the examples
        self._settle(text)
        self.told.emit(f'Saved "{file}".')
        if is_copy and not document.unreadable:
            self._warn_of_shared_outputs(original)
        return True

    def _warn_of_shared_outputs(self, original: Plan) -> None:
        if shared := changed_by_both(self._document.plan, original):
            what = "; ".join(map(str, shared))
            message = f"Like the original, this copy {what}. Change that before you run it."
            self._banner.say(_SHARED, message, {"Dismiss": lambda: None})

    def _settle(self, saved: str | None) -> None:
        self._saved = saved
        self._banner.withdraw(_DISK)
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)
        if file := self._document.file:
            home.remember(file)
            # The folder too, as most editors save by putting a new file in the old one's place.
            self._watcher.addPaths([str(file), str(file.parent)])
        self.keep_recovery_copy()
        self.saved_changed.emit()

    # Changes by other programs

    def look_at_disk(self) -> None:
        file, found = self._document.file, self._on_disk()
        if file is None or found == self._saved:
            return
        if found is None:
            self._settle(None)
            message = f'"{file.name}" was removed, or can no longer be read.'
            self._banner.say(_DISK, message, {"Save again": self.save, "Dismiss": lambda: None})
        elif self.modified and found != self._document.text:
            message = f'"{file.name}" was changed by another program, and you have edits too.'
            answers = {
                "Load theirs": partial(self._reload, found),
                "Keep mine": partial(self._settle, found),
            }
            self._banner.say(_DISK, message, answers)
        else:
            self._reload(found)

    def _reload(self, text: str) -> None:
        self._document.edit("Reload", text)
        self._settle(text)
        self.told.emit(f'Reloaded "{self._document.path.name}", which changed on disk.')

    def _on_disk(self) -> str | None:
        with suppress(OddflowError):
            return read_text(self._document.file) if self._document.file else None
        return None

    def _note_disk_activity(self) -> None:
        self._disk_quiet.start()

    def _once_quiet(self, act: Callable[[], object]) -> QTimer:
        timer = QTimer(self, singleShot=True, interval=_QUIET_MILLISECONDS)
        timer.timeout.connect(act)
        return timer

    # Crashes

    def keep_recovery_copy(self, patience: float | None = None) -> None:
        """By default it is on the disk when this returns."""
        document = self._document
        file = str(document.file) if document.file else None
        work = recovery.Work(document.text, self._saved, file, str(document.folder))
        job = partial(self._slot.keep, work) if self.modified else self._slot.clear
        self._keeper.start(job, patience)

    def _keep_in_background(self) -> None:
        self.keep_recovery_copy(patience=0)

    def _admit_no_copy(self, error: OddflowError) -> None:
        self.told.emit(f"There is no recovery copy of your edits: {error}")

    def offer_recovery(self) -> None:
        for slot, work in recovery.abandoned():
            name = f'"{Path(work.file).name}"' if work.file else "a new process"
            message = f"The editor ended before your changes to {name} were saved."
            answers: Answers = {
                "Recover": partial(self._recover, slot, work),
                "Discard": slot.clear,
            }
            self._banner.say(slot.path.name, message, answers)

    def _recover(self, slot: recovery.Slot, work: recovery.Work) -> None:
        if not self.may_close():
            slot.release()
            return
        self._begin(work.text, Path(work.file) if work.file else None, Path(work.folder))
        self._settle(work.saved)
        slot.clear()
        self.look_at_disk()
