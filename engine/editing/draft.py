"""A process as plain data that an edit changes, before the change is spliced into its text."""

import re
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Any

from oddflow.engine.checking.plan import Source
from oddflow.engine.editing import placement
from oddflow.engine.editing.splice import BOM, spliced
from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.process.document import (
    INPUTS,
    NAME,
    NOTE_SIZE,
    STEP_KEYS,
    TOP_KEYS,
    Note,
    Process,
    loads,
)
from oddflow.engine.process.strict_yaml import KeyPath, parse

Data = dict[str, Any]

# The order in which keys are written. Any other key goes where the dots are.
PROCESS_ORDER = (*TOP_KEYS[:-1], ..., "layout")
STEP_ORDER = ("op", "in", ..., "bypass", "body")


class Draft:
    """Of the body at `at`. Keys keep their places, and new ones go where they belong."""

    def __init__(self, text: str, at: StepPath = ()) -> None:
        self.original, self.at = text, at
        self.top: Data = parse(text.removeprefix(BOM)).value
        self.body = self.top
        self._owners: list[Data] = []
        for name in at:
            self._owners.append(self.step(name))
            self.body = _mapping(self._owners[-1], "body", STEP_ORDER)

    @cached_property
    def before(self) -> Process:
        """The body as it was before any change."""
        return loads(self.original).inside(self.at)

    @property
    def key_path(self) -> KeyPath:
        return tuple(key for name in self.at for key in ("steps", name, "body"))

    def text(self, moved: Mapping[KeyPath, KeyPath] | None = None) -> str:
        return spliced(self.original, self.top, moved)

    def entries(self, section: str) -> Data:
        """What a section such as `steps` holds, without creating it."""
        found = self.body.get(section)
        return found if isinstance(found, dict) else {}

    def step(self, name: str) -> Data:
        if name not in self.entries("steps"):
            raise OddflowError(f'there is no step "{name}".')
        return _mapping(self.body["steps"], name, (...,))

    def taken_names(self) -> set[str]:
        """With those that wires ask for in vain, or a new step would be wired by accident."""
        return {*self.entries("steps"), *(source.step for source in self.sources())}

    def readdress(self, old: str, new: str) -> None:
        """Follow a step into the grids of the loops around it, which say `outer/step.parameter`."""
        for depth, owner in enumerate(self._owners, 1):
            way = "".join(f"{name}/" for name in self.at[depth:])
            setting = re.compile(rf"^{re.escape(way + old)}(?=[./])")
            for name, grid in owner.items():
                if name not in STEP_KEYS and isinstance(grid, dict):
                    owner[name] = {setting.sub(way + new, key): v for key, v in grid.items()}

    def store(self, section: str, name: str, value: Any) -> None:
        """Set an entry of a section. None removes it, and with its last entry the section."""
        if value is not None:
            _mapping(self.body, section, PROCESS_ORDER)[name] = value
        elif name in self.entries(section):
            del self.body[section][name]
            put(self.body, section, self.body[section] or None, PROCESS_ORDER)

    def set_variable(self, name: str, value: Any) -> None:
        _mapping(self.top, "vars", PROCESS_ORDER)[name] = value

    def insert_step(self, name: str, step: Data, before: Container[str] = ()) -> None:
        """Add a step ahead of the first of `before`, so that the file reads in running order."""
        steps = _mapping(self.body, "steps", PROCESS_ORDER)
        place = next((i for i, other in enumerate(steps) if other in before), len(steps))
        _insert(steps, place, name, step)

    def rename(self, section: str, old: str, new: str) -> None:
        entries = self.entries(section)
        if old in entries:
            _insert(entries, list(entries).index(old), new, entries.pop(old))

    def wire(self, step: str, port: str, source: str | None) -> None:
        entry = self.step(step)
        wires = entry["in"] if isinstance(entry.get("in"), dict) else {}
        put(wires, port, source, (...,))
        put(entry, "in", wires or None, STEP_ORDER)

    def wires(self) -> Iterator[tuple[str, str, Source]]:
        """Each wire's step, input port and source."""
        for name, step in list(self.entries("steps").items()):
            if isinstance(step, dict) and isinstance(step.get("in"), dict):
                for port, source in list(step["in"].items()):
                    yield name, port, Source.of(str(source))

    def sources(self) -> list[Source]:
        """Those of every wire and output."""
        outputs = (Source.of(str(wire)) for wire in self.entries("outputs").values())
        return [*(source for _, _, source in self.wires()), *outputs]

    def redirect(self, sources: Mapping[Source, str | None]) -> None:
        """Give every wire and output from one of `sources` its new source, or remove it."""
        for step, port, source in self.wires():
            if source in sources:
                self.wire(step, port, sources[source])
        for name, wire in list(self.entries("outputs").items()):
            if (source := Source.of(str(wire))) in sources:
                self.store("outputs", name, sources[source])

    def place(self, positions: Mapping[str, placement.Point]) -> None:
        """Record where boxes are, along with those that were placed automatically until now."""
        for name, (x, y) in {**placement.positions(self.before), **positions}.items():
            exists = name in self.entries("steps") or (name == INPUTS and self.entries("inputs"))
            if exists and (x, y) != self.before.layout.get(name):
                self.store("layout", name, [round(x), round(y)])

    def notes(self) -> list[Any]:
        notes = self.body.get("notes")
        if not isinstance(notes, list | None):
            raise OddflowError("`notes` is not a list. Correct it in the YAML first.")
        return list(notes or ())

    def set_notes(self, notes: list[Any]) -> None:
        put(self.body, "notes", notes or None, PROCESS_ORDER)


def put(mapping: Data, key: str, value: Any, order: tuple[Any, ...]) -> None:
    """Set `key`, or remove it for None. A new key follows the last that `order` puts before it."""

    def rank(name: str) -> int:
        return order.index(name if name in order else ...)

    if value is None:
        mapping.pop(key, None)
    elif key in mapping:
        mapping[key] = value
    else:
        earlier = [place for place, name in enumerate(mapping, 1) if rank(name) <= rank(key)]
        _insert(mapping, max(earlier, default=0), key, value)


def note_entry(note: Note) -> Data:
    entry = {"text": note.text, "at": [round(value) for value in note.at]}
    return entry if note.size == NOTE_SIZE else entry | {"size": [round(v) for v in note.size]}


def unused_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, or else the first free one of `wanted_2`, `wanted_3` and so on."""
    if wanted not in taken and wanted != INPUTS:
        return wanted
    stem, _, number = wanted.rpartition("_")
    stem = stem if stem and number.isdigit() else wanted
    return next(name for n in count(2) if (name := f"{stem}_{n}") not in taken)


def check_name(name: str, taken: Container[str]) -> None:
    if not NAME.fullmatch(name):
        raise OddflowError(f'"{name}" cannot be a name. Use letters, digits, spaces, _ and -.')
    if name in taken:
        raise OddflowError(f'the name "{name}" is taken. Choose another.')


def _mapping(parent: Data, key: str, order: tuple[Any, ...]) -> Data:
    if parent.get(key) is None:
        put(parent, key, {}, order)
    found = parent[key]
    if not isinstance(found, dict):
        raise OddflowError(f"`{key}` is not a mapping. Correct it in the YAML first.")
    return found


def _insert(mapping: Data, place: int, key: str, value: Any) -> None:
    later = list(mapping)[place:]
    mapping[key] = value
    for name in later:
        mapping[name] = mapping.pop(name)
