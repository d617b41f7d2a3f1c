"""Which character divides the fields of a text file."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from oddflow.operators.files.cells.dates import spelling
from oddflow.operators.files.cells.numbers import is_number

GAP = "  "
"""Stands for two spaces or more, between columns whose text may hold single ones."""
_USUAL = ",;\t|"
_RARE = "~^:\x01\x1f"
_SAMPLE = 16 << 10
_MOST_TITLES = 30


@dataclass(frozen=True)
class Alignment:
    """Where columns that are lined up with spaces start. Only that can place an empty cell."""

    starts: tuple[int, ...]

    @classmethod
    def of(cls, head: str) -> Self | None:
        lines = [line for line in head.splitlines()[:200] if any(map(is_number, line.split()))]
        inked = {at for line in lines for at, letter in enumerate(line) if letter != " "}
        starts = tuple(at for at in sorted(inked) if at - 1 not in inked)
        widths = Counter(len(re.split(f"{GAP}+", line.strip())) for line in lines)
        widths += Counter(len(line.split()) for line in lines)
        is_aligned = len(starts) > 1 and 2 * widths[len(starts)] > len(lines)
        return cls(starts) if is_aligned else None

    @property
    def width(self) -> int:
        return len(self.starts)

    def cells(self, line: str) -> list[str] | None:
        """None unless the line keeps to the columns, and reaches the last."""
        line = line.rstrip("\r\n")
        if len(line) < self.starts[-1] or any(line[at - 1] != " " for at in self.starts[1:]):
            return None
        cells = [line[a:b].strip() for a, b in pairwise((0, *self.starts[1:], len(line)))]
        return cells if any(map(is_number, cells)) else None


def find_separator(head: str) -> str:
    """The separator of the file that starts so. A file of one column gets one that it lacks."""
    lines = [line for line in head.replace("\r", "\n").split("\n") if line.strip()]
    lines = lines[:200] or [""]
    lower = lines[len(lines) // 2 :]
    likely = [
        mark
        for mark in _USUAL
        if mark in lines[0] or 2 * sum(mark in line for line in lower) >= len(lower)
    ]
    if likely == [","] and "," not in lines[0]:
        if _is_column_of_numbers(lines[1:]):
            return ";"
        if all(GAP in line for line in lower) and (spacing := _spacing(lines)):
            return spacing
    if not likely:
        # Times have colons too, but not in their name.
        rare = (
            mark
            for mark in _RARE
            if not lines[0][:1].isdigit() and any(map(is_number, lines[-1].split(mark)))
        )
        return _spacing(lines) or next((m for m in rare if _splits_evenly(lines, m)), ",")
    if len(likely) == 1:
        return likely[0]
    even = [mark for mark in likely if _splits_evenly(lines, mark)]
    if len(even) == 1:
        return even[0]
    return _sniffed("\n".join(lines)[:_SAMPLE], even or likely)


def _is_column_of_numbers(lines: list[str]) -> bool:
    """Whether the commas are decimal marks or thousands marks."""
    return all(is_number(line.strip()) for line in lines if "," in line)


def _spacing(lines: list[str]) -> str | None:
    """How spaces divide these lines into columns, unless they are one column of words."""
    lines = [line.strip() for line in lines if not line.startswith("#")] or [""]
    lines = _without_misfits(lines)
    lower = lines[len(lines) // 2 :]
    words = lower[-1].split()
    if is_number(lower[-1]) or spelling(lower[-1]):
        return None
    numbers = sum(map(is_number, words))
    is_aligned = any(GAP in line for line in lower)
    # A title may stand above, but the header must split as the rows do.
    for top in range(min(len(lines) // 2, _MOST_TITLES) + 1):
        is_telling = is_aligned or numbers > 1 or (numbers and not top and len(words) > 2)
        widths = {len(re.split(f"{GAP}+", line)) for line in lines[top:]}
        if len(widths) == 1 and widths != {1} and not _splits_evenly(lines[top:], " "):
            return GAP
        if (is_telling or (numbers and not top)) and _splits_evenly(lines[top:], " "):
            return " " if is_telling or len({line.split()[0] for line in lower}) > 1 else None
    return None


def _without_misfits(lines: list[str]) -> list[str]:
    """A few notes or short rows must not hide a table of aligned numbers. They are judged later."""
    for gap in (f"{GAP}+", " +"):
        rows = [re.split(gap, line) for line in lines]
        widths = Counter(len(row) for row in rows if any(map(is_number, row)))
        for width, count in widths.most_common(1):
            is_aligned = any(GAP in line for line in lines[len(lines) // 2 :])
            if width > 1 and 3 * count > 2 * len(lines) and (is_aligned or width > 2):
                kept = [line for line, row in zip(lines, rows, strict=True) if len(row) == width]
                is_headless = any(map(is_number, re.split(gap, kept[0]))) and kept[0] != lines[0]
                if not is_headless:
                    return kept
    return lines


def _splits_evenly(lines: list[str], mark: str) -> bool:
    widths = {len(row) for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)}
    return len(widths) == 1 and widths != {1}


def _sniffed(sample: str, marks: list[str]) -> str:
    import clevercsv  # slow to import, and few files get this far

    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=marks)
    except clevercsv.Error:
        dialect = None
    if dialect and dialect.delimiter in marks:
        return str(dialect.delimiter)
    # Commas also occur within numbers and prose, which the other marks seldom do.
    return max((mark for mark in marks if mark != ","), key=sample.count)
