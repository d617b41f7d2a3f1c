"""A process as its file states it. Nothing here knows which operators exist."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oddflow.engine.errors import InvalidProcess, Problem, StepPath, suggest
from oddflow.engine.process.strict_yaml import KeyPath, Parsed, parse

VERSION = 1
MOST_BYTES = 2 * 2**20
MOST_STEPS = 2_000
INPUTS = "inputs"
"""Wires from a process's own inputs read `inputs.name`, so no step can have this name."""
UNSUPPORTED = "unsupported"
"""The `op` of a placeholder for an imported step, with keys `original`, `reason`, `settings`."""
STEP_KEYS = ("op", "in", "body", "bypass")
BODY_KEYS = ("description", "inputs", "steps", "outputs", "notes", "layout")
TOP_KEYS = ("oddflow", "name", "description", "seed", "vars", *BODY_KEYS[1:])
NAME = re.compile(r"\w([\w -]*\w)?")
"""Of steps, inputs and outputs. An output's name becomes a file name."""
NOTE_SIZE = (200.0, 100.0)
_TOO_BIG = Problem(f"a process is limited to {MOST_BYTES // 2**20} MB. Is this a data file?")


@dataclass(frozen=True)
class Note:
    text: str
    at: tuple[float, float] = (0, 0)
    size: tuple[float, float] = NOTE_SIZE


@dataclass(frozen=True)
class Step:
    name: str
    op: str
    """Empty if the file does not say."""
    wires: Mapping[str, str]
    """From each input port to its source, "step.port"."""
    parameters: Mapping[str, Any]
    body: "Process | None" = None
    bypass: bool = False


@dataclass(frozen=True)
class Process:
    """A whole process, or the body of a step."""

    name: str = ""
    description: str = ""
    seed: int | None = None
    vars: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    """From each input's name to its type: exa, mod or clu."""
    steps: Mapping[str, Step] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    layout: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    file: Path | None = field(default=None, compare=False)
    text: str = field(default="", compare=False, repr=False)
    problems: tuple[Problem, ...] = field(default=(), compare=False)
    """Mistakes of form, those in bodies included. What they touch is left out."""
    _lines: Mapping[KeyPath, int] = field(default_factory=dict, compare=False, repr=False)
    _place: KeyPath = field(default=(), compare=False, repr=False)

    def line(self, *keys: str | None) -> int | None:
        """The line of the entry at `keys`, or else of the nearest entry around it."""
        return _nearest_line(self._lines, (*self._place, *(key for key in keys if key)))

    @cached_property
    def ports_in_use(self) -> Mapping[str, list[str]]:
        """For each step, the output ports that wires and `outputs` ask of it."""
        used: dict[str, list[str]] = {}
        wires = (wire for step in self.steps.values() for wire in step.wires.values())
        for wire in (*self.outputs.values(), *wires):
            step, _, port = wire.partition(".")
            used.setdefault(step, []).append(port)
        return used

    def inside(self, path: StepPath) -> "Process":
        """The body of the step at `path`; this process for an empty path."""
        return (self.steps[path[0]].body or Process()).inside(path[1:]) if path else self


def read_text(file: Path) -> str:
    """The text of a process file exactly as stored, with its line ends and any byte-order mark."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
        if len(data) <= MOST_BYTES:
            return data.decode()
        problem = replace(_TOO_BIG, file=file)
    except OSError as error:
        problem = Problem(f"cannot be read: {error.strerror}. Check the path.", file=file)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem("this is not UTF-8 text. Save the file as UTF-8.", file=file, line=line)
    raise InvalidProcess([problem])


def load(file: Path) -> Process:
    return loads(read_text(file), file)


def loads(text: str, file: Path | None = None) -> Process:
    """Raises `InvalidProcess` only if the text is no process that this version can read."""
    try:
        if len(text) > MOST_BYTES:
            raise InvalidProcess([_TOO_BIG])
        reader = _Reader(parse(text.removeprefix("\ufeff")), file, text)
        process = reader.top()
    except InvalidProcess as error:
        raise InvalidProcess([replace(p, file=file) for p in error.problems]) from None
    return replace(process, problems=tuple(replace(p, file=file) for p in reader.problems))


class _Reader:
    def __init__(self, parsed: Parsed, file: Path | None, text: str) -> None:
        self.parsed, self.file, self.text = parsed, file, text
        self.problems = list(parsed.problems)
        self.steps = 0

    def top(self) -> Process:
        data = self.parsed.value
        if not isinstance(data, dict) or "oddflow" not in data:
            message = f"this is not an oddflow process, which starts with `oddflow: {VERSION}`."
            raise InvalidProcess([Problem(message, line=1)])
        if data["oddflow"] is True or data["oddflow"] not in (VERSION, str(VERSION)):
            message = (
                f"this process has format version {data['oddflow']!r}, and this oddflow reads "
                f"version {VERSION}. Upgrade oddflow, or correct the number."
            )
            raise InvalidProcess([Problem(message, line=self.parsed.lines[("oddflow",)])])
        seed = data.get("seed")
        if seed is not None and not (type(seed) is int and seed >= 0):
            self.complain(("seed",), "`seed` takes a whole number, at least 0.")
            seed = None
        variables = self.mapping(data.get("vars"), ("vars",))
        for name in variables:
            if not name.isidentifier():
                self.complain(
                    ("vars", name), f'"{name}" cannot name a variable. Use letters, digits and _.'
                )
        name = self.words(data.get("name"), ("name",))
        return replace(self.process(data, (), TOP_KEYS), name=name, seed=seed, vars=variables)

    def process(self, data: dict[str, Any], at: KeyPath, keys: tuple[str, ...]) -> Process:
        self.known_keys(data, at, keys)

        def named(key: str) -> dict[str, Any]:
            entries = self.mapping(data.get(key), (*at, key))
            return {n: entry for n, entry in entries.items() if self.valid_name(n, (*at, key, n))}

        steps = {n: self.step(n, entry, (*at, "steps", n)) for n, entry in named("steps").items()}
        layout = self.mapping(data.get("layout"), (*at, "layout"))
        return Process(
            description=self.words(data.get("description"), (*at, "description")),
            inputs={n: self.words(v, (*at, "inputs", n)) for n, v in named("inputs").items()},
            steps=steps,
            outputs={n: self.words(v, (*at, "outputs", n)) for n, v in named("outputs").items()},
            notes=self.notes(data.get("notes"), (*at, "notes")),
            layout={n: xy for n, v in layout.items() if (xy := self.pair(v, (*at, "layout", n)))},
            file=self.file,
            text=self.text,
            _lines=self.parsed.lines,
            _place=at,
        )

    def step(self, name: str, entry: Any, at: KeyPath) -> Step:
        self.steps += 1
        if self.steps > MOST_STEPS:
            message = f"a process is limited to {MOST_STEPS:,} steps. Split it with Run Process."
            raise InvalidProcess([Problem(message, line=self.parsed.lines[at])])
        data = self.mapping(entry, at)
        wires = self.mapping(data.get("in"), (*at, "in"), "{exa: step.exa}")
        if not isinstance(data.get("bypass", False), bool):
            self.complain((*at, "bypass"), "`bypass` takes true or false.")
        body = self.mapping(data.get("body"), (*at, "body"))
        return Step(
            name=name,
            op=self.words(data.get("op"), (*at, "op")),
            wires={port: self.words(v, (*at, "in", port)) for port, v in wires.items()},
            parameters={key: value for key, value in data.items() if key not in STEP_KEYS},
            body=self.process(body, (*at, "body"), BODY_KEYS) if "body" in data else None,
            bypass=data.get("bypass") is True,
        )

    def notes(self, entries: Any, at: KeyPath) -> tuple[Note, ...]:
        if not isinstance(entries, list | None):
            self.complain(
                at, "`notes` takes a list of entries such as `{text: Hello, at: [0, 0]}`."
            )
            return ()
        return tuple(self.note(entry, (*at, place)) for place, entry in enumerate(entries or ()))

    def note(self, entry: Any, at: KeyPath) -> Note:
        data = {"text": entry} if isinstance(entry, str) else self.mapping(entry, at)
        self.known_keys(data, at, ("text", "at", "size"))
        places = {
            k: xy for k in ("at", "size") if k in data and (xy := self.pair(data[k], (*at, k)))
        }
        return Note(self.words(data.get("text"), (*at, "text")), **places)

    def known_keys(self, data: dict[str, Any], at: KeyPath, keys: tuple[str, ...]) -> None:
        for key in data:
            if key not in keys:
                self.complain((*at, key), f"`{key}` is not a key here. {suggest(key, keys, '`')}")

    def valid_name(self, name: str, at: KeyPath) -> bool:
        if name == INPUTS and at[-2] == "steps":
            self.complain(at, f"`{INPUTS}` stands for the inputs of the process. Rename the step.")
        elif not NAME.fullmatch(name):
            self.complain(at, f'"{name}" cannot be a name. Use letters, digits, spaces, _ and -.')
        else:
            return True
        return False

    def mapping(self, value: Any, at: KeyPath, example: str = "{key: value}") -> dict[str, Any]:
        if isinstance(value, dict | None):
            return value or {}
        self.complain(at, f"`{at[-1]}` takes a mapping, such as `{example}`.")
        return {}

    def words(self, value: Any, at: KeyPath) -> str:
        if isinstance(value, dict | list):
            self.complain(at, f"`{at[-1]}` takes text. Put it in quotes.")
            return ""
        return "" if value is None else str(value)

    def pair(self, value: Any, at: KeyPath) -> tuple[float, float] | None:
        match value:
            case [int() | float() as x, int() | float() as y] if math.isfinite(x + y):
                return x, y
        self.complain(at, f"`{at[-1]}` takes two numbers, such as `[200, 0]`.")
        return None

    def complain(self, at: KeyPath, message: str) -> None:
        self.problems.append(Problem(message, line=_nearest_line(self.parsed.lines, at)))


def _nearest_line(lines: Mapping[KeyPath, int], path: KeyPath) -> int | None:
    return next((lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in lines), None)
