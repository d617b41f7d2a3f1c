"""YAML without its surprises: `1e-5` is a number; `no`, `007` and `12:30` are text; aliases,
tags and repeated keys are refused. Every value's line is kept."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from oddflow.engine.errors import InvalidProcess, Problem

KeyPath = tuple[str | int, ...]

MOST_DEPTH = 64
MOST_VALUES = 100_000
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_REAL = re.compile(
    r"[-+]?(((0|[1-9][0-9]*)\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9][0-9]{0,15}[eE][-+]?[0-9]{1,3})"
)
_ODD_SPACE = re.compile(r"^ *(- )?([\w-]+:)?\xa0", re.MULTILINE)
_CONFLICT = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)


@dataclass
class Parsed:
    value: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    """Mistakes that leave the rest readable."""


class Written(float):
    """A number that is still `1.10` where it is taken as text, such as a column or a path."""

    text: str

    def __str__(self) -> str:
        return self.text


def scalar(text: str) -> object:
    """What `text` means when it is written without quotes."""
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    if not _REAL.fullmatch(text):
        return text
    number = Written(text)
    number.text = text
    return float(text) if repr(number) == text else number


def parse(text: str) -> Parsed:
    """Raises `InvalidProcess` if the text is not YAML. Keys are always text."""
    if conflict := _CONFLICT.search(text):
        raise _fatal(
            "this is a git conflict marker. Finish the merge: keep one version, without markers.",
            text.count("\n", 0, conflict.start()) + 1,
        )
    # A file name that is not UTF-8 has escapes such as \uDCE9, which the fast parser refuses.
    loader = yaml.SafeLoader if "\\uDC" in text else yaml.CSafeLoader
    builder = _Builder(yaml.parse(text, Loader=loader))
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except (yaml.YAMLError, UnicodeError) as error:
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]", text)
        line = text.count("\n", 0, control.start()) + 1 if control else None
        raise _fatal("there is a character that YAML does not allow. Delete it.", line) from error


def typed_value(text: str) -> object:
    """A value from the command line: a list or mapping in brackets, text in quotes, or a scalar."""
    if text[:1] + text[-1:] in ("[]", "{}", '""', "''"):
        return parse(text).value
    return scalar(text)


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.parsed = Parsed()
        self.values = 0

    def document(self) -> Parsed:
        seen = False
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                if seen:
                    raise _fatal("a second document starts here. Delete the `---`.", _line(event))
                seen = True
                self.parsed.value = self.value(next(self.events), ())
        return self.parsed

    def value(self, event: Any, path: KeyPath) -> Any:
        self.admit(event, path)
        self.parsed.lines.setdefault(path, _line(event))
        if isinstance(event, yaml.ScalarEvent):
            return event.value if event.style else scalar(event.value)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.value(item, (*path, at)) for at, item in enumerate(self.children())]
        mapping: dict[str, Any] = {}
        for key in self.children():
            self.admit(key, path)
            if not isinstance(key, yaml.ScalarEvent):
                raise _fatal("a key must be plain text. Put it in quotes.", _line(key))
            first = self.parsed.lines.setdefault((*path, key.value), _line(key))
            if key.value in mapping:
                message = f'"{key.value}" is already given on line {first}. Keep one, or rename it.'
                self.parsed.problems.append(Problem(message, line=_line(key)))
            mapping.setdefault(key.value, self.value(next(self.events), (*path, key.value)))
        return mapping

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def admit(self, event: Any, path: KeyPath) -> None:
        self.values += 1
        if event.anchor:
            message = (
                "anchors and aliases (& and *) are not allowed. Use `vars`, or quote the text."
            )
        elif event.tag:
            message = "tags (!) are not allowed. Remove it, or quote the text."
        elif len(path) > MOST_DEPTH:
            message = f"this is nested past the limit of {MOST_DEPTH} levels."
        elif self.values > MOST_VALUES:
            message = f"the process is past the limit of {MOST_VALUES:,} values."
        else:
            return
        raise _fatal(message, _line(event))


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> InvalidProcess:
    mark = error.problem_mark or error.context_mark
    lines = text.split("\n")
    number = min(mark.line if mark else 0, len(lines) - 1)
    cause = error.problem or "it cannot be read"
    if re.match(r" *\t", lines[number]):
        message = "this line is indented with a tab. Use spaces."
    elif lines[number].lstrip().startswith("```"):
        message = "this line is a Markdown code fence. Delete it, and the one at the other end."
    elif odd := _ODD_SPACE.search("\n".join(lines[: number + 1])):
        number = text.count("\n", 0, odd.start())
        message = "this line has a no-break space, as pasted from a web page. Type a plain space."
    elif "escape" in cause or "hexdecimal" in cause:
        message = "inside double quotes a backslash starts an escape. Use / or single quotes."
    else:
        start = error.context_mark
        since = f" {error.context} from line {start.line + 1}" if start else ""
        message = f"this is not valid YAML: {cause}{since}. Check indentation, brackets and quotes."
    return _fatal(message, number + 1)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _fatal(message: str, line: int | None) -> InvalidProcess:
    return InvalidProcess([Problem(message, line=line)])
