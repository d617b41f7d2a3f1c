"""Plain data as process text: steps in block style, and each parameter on one line."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike, fspath
from textwrap import indent
from typing import Any

import yaml

from oddflow.engine.errors import InvalidProcess
from oddflow.engine.process.strict_yaml import KeyPath, Written, parse, scalar

WIDTH = 100
_WORD = re.compile(r"\w[\w.]*")


def dump(data: Mapping[str, Any]) -> str:
    """The text of a process, which `strict_yaml` reads back as `data`."""
    return "".join(TextStyle().entry((key,), value) for key, value in plain(data).items())


def plain(value: Any) -> Any:
    """A copy of `value` in the types that reading gives."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool | int | Written):
        return value
    if isinstance(value, float) and not math.isnan(value):
        return float(value)
    return str(fspath(value) if isinstance(value, PathLike) else value)


@dataclass(frozen=True)
class TextStyle:
    indentation: int = 2
    written: Mapping[KeyPath, str] = field(default_factory=dict)
    """Entries that already have their text, such as steps that move with their comments."""

    def entry(self, path: KeyPath, value: Any) -> str:
        """The whole lines of one entry of a block mapping or list, starting at column 0."""
        if path in self.written:
            return self.written[path]
        key = path[-1]
        head = "-" if isinstance(key, int) else f"{key_text(key)}:"
        margin = " " * (2 if isinstance(key, int) else self.indentation)
        if _fits_literal_block(value):
            ending = "" if value.endswith("\n") else "-"
            return f"{head} |{ending}\n{indent(value.removesuffix(chr(10)), margin)}\n"
        if not _needs_block(path, value):
            return f"{head} {inline(value, in_flow=False)}\n"
        items = value.items() if isinstance(value, dict) else enumerate(value)
        lines = indent("".join(self.entry((*path, k), item) for k, item in items), margin)
        return f"- {lines.lstrip()}" if isinstance(key, int) else f"{head}\n{lines}"


def inline(value: Any, in_flow: bool = True) -> str:
    """`value` on one line. Within brackets, more characters call for quotes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key_text(k, True)}: {inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, str):
        if _WORD.fullmatch(value):
            return value if isinstance(scalar(value), str) else _quoted(value)
        sample = f"{{key: {value}}}" if in_flow else f"key: {value}"
        return value if value.isprintable() and _reads(sample, {"key": value}) else _quoted(value)
    if isinstance(value, Written):
        return str(value)
    if isinstance(value, float):
        return re.sub(r"e\+?(-?)0*", r"e\1", repr(value)).replace("inf", "1e999")
    return "null" if value is None else str(value).lower()


def key_text(key: str, in_flow: bool = False) -> str:
    sample = f"{{{key}: 0}}" if in_flow else f"{key}: 0"
    bare = _WORD.fullmatch(key) or (key.isprintable() and _reads(sample, {key: 0}))
    return key if bare else _quoted(key)


def _reads(text: str, expected: object) -> bool:
    try:
        return bool(parse(text).value == expected)
    except InvalidProcess:
        return False


def _quoted(text: str) -> str:
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return yaml.safe_dump(text, default_style='"', width=math.inf, allow_unicode=True).strip()


def _fits_literal_block(value: Any) -> bool:
    if not isinstance(value, str) or value[:1].isspace():
        return False
    lines = value.removesuffix("\n").split("\n")
    tidy = all(line.isprintable() and not line.isspace() for line in lines)
    return len(lines) > 1 and tidy and bool(lines[-1])


def _needs_block(path: KeyPath, value: Any) -> bool:
    if not (value and isinstance(value, dict | list)):
        return False
    while path[:1] == ("steps",) and path[2:3] == ("body",):
        path = path[3:]
    match path:
        case () | ("steps" | "notes" | "layout",) | ("steps", _):
            return True
        case ("notes", _) if isinstance(value, dict):
            return _fits_literal_block(value.get("text"))
        case (key,):
            return len(f"{key}: {inline(value)}") > WIDTH
    return False
