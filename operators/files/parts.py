"""Which files a path stands for, and which format each is in."""

import glob
import os
import re
from pathlib import Path
from typing import Literal

from oddflow.engine.errors import OddflowError, closest, listed

Format = Literal["delimited", "json_lines", "excel", "parquet"]

_TEXT: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat", ".data"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson"), "json_lines"),
}
FORMATS: dict[str, Format] = {
    **_TEXT,
    **{f"{suffix}.gz": name for suffix, name in _TEXT.items()},
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_PASSED_OVER = (".", "_", "~$")  # hidden files, markers such as _SUCCESS, and Excel's lock files


def suffix_of(path: Path) -> str:
    """Such as ".csv" or ".csv.gz", in lower case."""
    return "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else [path.suffix]).lower()


def format_of(path: Path) -> Format:
    if suffix_of(path) in ("", ".gz"):
        return "delimited"
    if suffix_of(path) not in FORMATS:
        raise OddflowError(
            f'"{path.name}": cannot read "{suffix_of(path)}" files. Save it as CSV, TSV, JSON '
            "Lines (.jsonl), Parquet or xlsx; if it is delimited text, rename it to .csv.",
            parameter="path",
        )
    return FORMATS[suffix_of(path)]


def find_parts(path: Path) -> tuple[list[Path], list[Path]]:
    """The files of a table in natural order, and what else a folder holds."""
    try:
        if path.is_file():
            return [path], []
        if path.is_dir():
            found = [entry for entry in path.iterdir() if not entry.name.startswith(_PASSED_OVER)]
        else:
            found = _matches(path)
        parts = [entry for entry in found if entry.is_file() and suffix_of(entry) in FORMATS]
        if not parts:
            raise _nothing_at(path)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OddflowError(f'cannot read "{path}": {cause}.', parameter="path") from error
    parts.sort(key=_natural)
    if other := next((part for part in parts if format_of(part) != format_of(parts[0])), None):
        raise OddflowError(
            f'"{path}" holds files of several formats: {listed([parts[0].name, other.name])}. '
            f'Give `path` a pattern such as "*{suffix_of(parts[0])}".',
            parameter="path",
        )
    return parts, sorted(set(found) - set(parts))


def _matches(pattern: Path) -> list[Path]:
    """Only * and ? are wild, and only below the folders that exist: names may hold brackets."""
    root = next((parent for parent in pattern.parents if parent.is_dir()), None)
    if root is None:
        return []
    wild = str(pattern.relative_to(root)).replace("[", "[[]")
    names = glob.glob(wild, root_dir=root, recursive=True)  # noqa: PTH207 - Path's differs by version
    return [
        root / name
        for name in names
        if not any(step.startswith(_PASSED_OVER) for step in name.split(os.sep))  # noqa: PTH206
    ]


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    pieces = re.split("([0-9]+)", str(path).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], str(path)


def _nothing_at(path: Path) -> OddflowError:
    if path.is_dir():
        cause = (
            f'the folder "{path}" holds no table files. For files in folders within it, '
            "give `path` a pattern such as `folder/**/*.parquet`."
        )
    elif path.exists():
        cause = f'"{path}" is not an ordinary file. Save the data to a file first.'
    elif re.search("[*?]", str(path)):
        cause = f'no table file matches "{path}". Check `path`.'
    else:
        near = closest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else None  # noqa: PTH208
        advice = f'Did you mean "{near}"?' if near else "Check `path`."
        cause = f'there is no file "{path}". {advice}'
    return OddflowError(cause, parameter="path")
