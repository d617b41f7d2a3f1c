"""A table's rows, in order, from however many files: what every way of reading is built on."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from oddflow.engine import headroom
from oddflow.engine.errors import OddflowError, listed, named
from oddflow.engine.frames import POLARS_FAILURES
from oddflow.operators.files.options import Options, matches
from oddflow.operators.files.parts import partitions
from oddflow.operators.files.snapshot import Snapshot

_ROOM_TO_PARSE = 192 << 20


class Stream(ABC):
    """Can be gone through any number of times, and keeps what it learns of the columns."""

    def __init__(self, path: Path, parts: Sequence[Path], options: Options) -> None:
        self.partitions = {part: partitions(path, part) for part in parts}
        self.parts = parts
        self.options = options
        self.notices: list[str] = []
        """What the last whole pass skipped or assumed."""
        self.unreadable: list[pl.DataFrame] = []
        """The cells that it left blank, as `unreadable.cells_at` lists them."""
        self.empty_rows = 0
        """How many rows of a text file it skipped that had all their fields, and no value."""
        self._snapshots = [Snapshot(part) for part in parts]
        self._part = self._snapshots[0]
        self._blanked: list[pl.DataFrame] = []
        """The unreadable cells of the frame to come, whose first row is row 0."""
        self.stale = False
        """A late value showed that this pass had read earlier rows in the wrong way."""

    @property
    def settled(self) -> bool:
        """Whether, once the first frame is read, no row to come can change the columns."""
        return True

    @property
    def declared_columns(self) -> pl.Schema | None:
        """The columns, if the files state them, so that no row need be read to know them."""
        return None

    @property
    def undecided(self) -> Collection[str] | None:
        """The columns whose kind is still open, or None if all columns are known."""
        return None

    @property
    def formats(self) -> dict[str, str]:
        """How the columns read so far are written, where there is more than one way."""
        return {}

    def frames(self) -> Iterator[tuple[pl.DataFrame, float]]:
        """One pass: frames, the first of them small, each with the share of the input read."""
        self.unreadable, self._blanked, rows = [], [], 0
        try:
            headroom.demand(_ROOM_TO_PARSE)
            for frame, done in self._frames():
                self._part.verify()
                self.unreadable += [
                    c.with_columns(pl.col("row") + rows) for c in self._blanked if c.height
                ]
                self._blanked, rows = [], rows + frame.height
                yield frame, done
                if done < 1:
                    headroom.demand(_ROOM_TO_PARSE)
        except MemoryError as error:
            raise OddflowError(headroom.ADVICE, parameter="sample") from error
        except (OddflowError, *POLARS_FAILURES):
            self._part.verify()  # a broken line may only be where the file was cut off
            raise
        for snapshot in self._snapshots:
            snapshot.verify()

    @abstractmethod
    def _frames(self) -> Iterator[tuple[pl.DataFrame, float]]: ...

    def _shares(self) -> Iterator[tuple[Path, float, float]]:
        """Each part, with the share of the input before it and its own share."""
        before, total = 0, sum(snapshot.size + 1 for snapshot in self._snapshots)
        for part in self._snapshots:
            self._part = part
            yield part.file, before / total, (part.size + 1) / total
            before += part.size + 1


def lined_up(
    part: Path, names: Sequence[str], first: Path, known: Sequence[str], may_differ: bool = True
) -> dict[str, str]:
    """What a part's columns are called in the table. Raises if it is plainly another table."""
    expected = set(known)
    renamed = {name: name for name in names} | matches(names, known)
    taken = set(renamed.values())
    is_akin = 2 * len(taken & expected) > min(len(taken), len(expected))
    if len(taken) < len(names) or not (is_akin if may_differ else taken == expected):
        lacking = [name for name in known if name not in taken]
        extra = [name for name in names if renamed[name] not in expected]
        differences = {"lacks": lacking, "adds": extra}
        faults = [f"{verb} {listed(columns)}" for verb, columns in differences.items() if columns]
        raise disagreement(part, first, " and ".join(faults) or "repeats a column")
    return renamed


def about_gaps(columns: Mapping[Path, Collection[str]], names: Collection[str]) -> list[str]:
    """Notices of the parts that lack some of the table's columns."""
    lacking = defaultdict(list)
    for part, present in columns.items():
        if absent := tuple(name for name in names if name not in present):
            lacking[absent].append(part.name)
    return [
        f"{named('file', parts, 'lacks', 'lack', 3)} {listed(absent)}, read as blank there."
        for absent, parts in lacking.items()
    ]


def disagreement(part: Path, first: Path, fault: str) -> OddflowError:
    return OddflowError(
        f'"{part.name}" does not have the columns of "{first.name}": it {fault}. '
        "Correct it, move it away, or narrow `path` with a pattern.",
        parameter="path",
    )
