"""A table's rows, in order, from however many files: what every way of reading is built on."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

from oddflow.engine.errors import OddflowError, listed
from oddflow.operators.files.options import Options, matches


class Stream(ABC):
    """Can be gone through any number of times, and keeps what it learns of the columns."""

    def __init__(self, parts: Sequence[Path], options: Options) -> None:
        self.parts = parts
        self.options = options
        self.notices: list[str] = []
        """What the last whole pass skipped or assumed."""
        self.stale = False
        """A late value showed that this pass had read earlier rows in the wrong way."""

    @property
    def settled(self) -> bool:
        """Whether, once the first frame is read, no row to come can change the columns."""
        return True

    @property
    def undecided(self) -> Collection[str] | None:
        """The columns whose kind is still open, or None if all columns are known."""
        return None

    @property
    def formats(self) -> dict[str, str]:
        """How the columns read so far are written, where there is more than one way."""
        return {}

    @abstractmethod
    def frames(self) -> Iterator[tuple[pl.DataFrame, float]]:
        """One pass: frames, the first of them small, each with the share of the input read."""

    def _shares(self) -> Iterator[tuple[Path, float, float]]:
        """Each part, with the share of the input before it and its own share."""
        sizes = [part.stat().st_size + 1 for part in self.parts]
        before, total = 0, sum(sizes)
        for part, size in zip(self.parts, sizes, strict=True):
            yield part, before / total, size / total
            before += size


def lined_up(part: Path, names: Sequence[str], first: Path, known: Sequence[str]) -> dict[str, str]:
    """What a part's columns are called in the first part. Raises if they are not the same ones."""
    expected = set(known)
    renamed = {name: name for name in names} | matches(names, known)
    if sorted(renamed.values()) != sorted(known):
        taken = set(renamed.values())
        lacking = [name for name in known if name not in taken]
        extra = [name for name in names if renamed[name] not in expected]
        differences = {"lacks": lacking, "adds": extra}
        faults = [f"{verb} {listed(columns)}" for verb, columns in differences.items() if columns]
        raise disagreement(part, first, " and ".join(faults) or "repeats a column")
    return renamed


def disagreement(part: Path, first: Path, fault: str) -> OddflowError:
    return OddflowError(
        f'"{part.name}" does not have the columns of "{first.name}": it {fault}. '
        "Correct it, move it away, or narrow `path` with a pattern.",
        parameter="path",
    )
