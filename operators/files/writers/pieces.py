"""An output that a cluster's workers write piece by piece, on storage that they all see."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from oddflow.engine import parallel
from oddflow.engine.storage.safe_write import replacing, replacing_folder
from oddflow.operators.files.writers.folder_writer import check_replaceable
from oddflow.operators.files.writers.writing import Writer, writing

_DRAFT = "draft-"


@contextmanager
def joining_folder(folder: Path) -> Iterator[Path]:
    """The pieces are its parts."""
    with replacing_folder(folder, check_replaceable) as partial:
        yield partial
        for left_by_a_dead_worker in partial.glob(f"{_DRAFT}*"):
            left_by_a_dead_worker.unlink(missing_ok=True)


@contextmanager
def joining_text(path: Path) -> Iterator[Path]:
    """The pieces are laid end to end, which gzip allows too."""
    with (
        replacing(path) as partial,
        TemporaryDirectory(".partial", ".oddflow-", partial.parent, True) as scratch,
    ):
        shutil.copymode(partial.parent, scratch)  # workers may run under another account
        yield Path(scratch)
        with partial.open("wb") as whole:
            for piece in sorted(Path(scratch).glob("part-*"), key=lambda p: (len(p.name), p.name)):
                parallel.checkpoint()
                with piece.open("rb") as source:
                    shutil.copyfileobj(source, whole, 2**22)
                piece.unlink()


@contextmanager
def writing_piece(
    folder: Path, number: int, suffix: str, called: Path, spreadsheet_safe: bool
) -> Iterator[Writer]:
    """A task may run twice, even at once, so each run writes a draft of its own."""
    draft = folder / f"{_DRAFT}{os.urandom(6).hex()}{suffix}"
    with writing(draft, spreadsheet_safe, part_of=called) as writer:
        writer.started = number > 0 and suffix != ".parquet"  # so only the first has a header
        yield writer
    draft.replace(folder / f"part-{number:05}{suffix}")
