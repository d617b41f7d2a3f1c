"""Edits of several steps at once: copy, paste, duplicate and group."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from oddflow.engine import graph
from oddflow.engine.errors import InvalidProcess, OddflowError, StepPath
from oddflow.engine.plan import Source
from oddflow.engine.ports import PORT_TYPES
from oddflow.engine.process import layout
from oddflow.engine.process.document import INPUTS, VERSION, Process, loads
from oddflow.engine.process.draft import Data, Draft, unused_name
from oddflow.engine.process.edit import note_entry, rebase_paths
from oddflow.engine.process.layout import Point
from oddflow.engine.process.step_ports import ports_of
from oddflow.engine.process.writer import dump

_ORIGIN = "# Paths start at "


class Pasted(NamedTuple):
    text: str
    steps: list[str]
    notes: list[int]


def copy(text: str, at: StepPath, names: Collection[str], notes: Collection[int] = ()) -> str:
    """A process of just these steps and notes, with the variables that they use."""
    draft = Draft(text, at)
    places = layout.positions(draft.before)
    steps = {name: step for name, step in draft.entries("steps").items() if name in names}
    words = dump(steps)
    variables = loads(text).vars.items()
    sections = {
        "vars": {
            name: v for name, v in variables if re.search(rf"\$\{{?{re.escape(name)}\b", words)
        },
        "steps": steps,
        "notes": [note_entry(draft.before.notes[index]) for index in sorted(notes)],
        "layout": {name: [round(value) for value in places[name]] for name in steps},
    }
    return dump({"oddflow": VERSION} | {key: value for key, value in sections.items() if value})


def with_origin(copied: str, folder: Path) -> str:
    """If what was copied has relative paths, a comment above it says where they start."""
    if rebase_paths(copied, folder, folder / "elsewhere") == copied:
        return copied
    return f"{_ORIGIN}{json.dumps(folder.as_posix())}\n{copied}"


def seen_from(copied: str, folder: Path) -> str:
    """What was copied `with_origin`, with paths that lead to the same files from `folder`."""
    if copied.startswith(_ORIGIN):
        with suppress(ValueError, TypeError, OddflowError):  # pasting refuses what is no process
            origin = json.loads(copied.partition("\n")[0].removeprefix(_ORIGIN))
            return rebase_paths(copied, Path(origin), folder)
    return copied


def paste(
    text: str, at: StepPath, copied: str, position: Point, keep_feeds: bool = False
) -> Pasted:
    """Add what was copied, under free names, with its top left corner at `position`.

    Wires among the copied steps are kept; those from other steps only with `keep_feeds`.
    """
    try:
        process = loads(copied)
    except InvalidProcess:
        process = Process()
    if not (process.steps or process.notes):
        raise OddflowError("there are no steps to paste. Copy some, or a whole process.")
    draft, clip = Draft(text, at), Draft(copied)
    taken = {*draft.entries("steps"), *(source.step for source in draft.sources())}
    names: dict[str, str] = {}
    for name in process.steps:
        names[name] = unused_name(name, {*taken, *names.values()})
    for step, port, source in clip.wires():
        if source.step in names:
            clip.wire(step, port, f"{names[source.step]}.{source.port}")
        elif not keep_feeds:
            clip.wire(step, port, None)
    for name, new in names.items():
        draft.insert_step(new, clip.entries("steps")[name])

    places = {n: place for n, place in layout.positions(process).items() if n in names}
    corners = [*places.values(), *(note.at for note in process.notes)]
    dx = position[0] - min((x for x, _ in corners), default=0)
    dy = position[1] - min((y for _, y in corners), default=0)
    draft.place({names[name]: (x + dx, y + dy) for name, (x, y) in places.items()})
    notes = [replace(note, at=(note.at[0] + dx, note.at[1] + dy)) for note in process.notes]
    first_note = len(draft.before.notes)
    if notes:
        draft.set_notes([*draft.notes(), *map(note_entry, notes)])

    for name in sorted(process.vars.keys() - loads(text).vars.keys()):
        draft.set_variable(name, process.vars[name])
    new_notes = list(range(first_note, first_note + len(notes)))
    return Pasted(draft.text(), list(names.values()), new_notes)


def group(text: str, at: StepPath, names: Collection[str]) -> tuple[str, str]:
    """Move steps into a new Subprocess, whose ports are the wires that cross its edge.

    Returns the text and the name of the Subprocess.
    """
    draft = Draft(text, at)
    process = draft.before
    members = [name for name in process.steps if name in names]
    _refuse_detours(process, members)
    name = unused_name("group", draft.entries("steps"))

    entering: dict[Source, str] = {}
    kinds: dict[str, str] = {}
    for step, port, source in draft.wires():
        if step in members and source.step not in members:
            if source not in entering:
                entering[source] = unused_name(port, kinds)
                kinds[entering[source]] = _kind(process, step, port)
            draft.wire(step, port, f"{INPUTS}.{entering[source]}")
    leaving: dict[Source, str] = {}

    def through_edge(source: Source) -> str:
        leaving.setdefault(source, unused_name(source.port, leaving.values()))
        return f"{name}.{leaving[source]}"

    for step, port, source in draft.wires():
        if step not in members and source.step in members:
            draft.wire(step, port, through_edge(source))
    for output, wire in process.outputs.items():
        if Source.of(wire).step in members:
            draft.store("outputs", output, through_edge(Source.of(wire)))

    # Rewired where they stand, the steps can now move word for word, comments and all.
    draft = Draft(draft.text(), at)
    places = {n: place for n, place in layout.positions(process).items() if n in members}
    left, top = (min(values) for values in zip(*places.values(), strict=True))
    inside = {n: [round(x - left), round(y - top)] for n, (x, y) in places.items()}
    body = {
        "inputs": kinds,
        "steps": {member: draft.entries("steps")[member] for member in members},
        "outputs": {output: str(source) for source, output in leaving.items()},
        "layout": ({INPUTS: [-layout.COLUMN_PITCH, 0]} if kinds else {}) | inside,
    }
    entry: Data = {
        "op": "subprocess",
        "in": {port: str(source) for source, port in entering.items()},
        "body": _filled(body if process.layout else body | {"layout": {}}),
    }
    draft.insert_step(name, _filled(entry), before=members)
    for member in members:
        draft.store("steps", member, None)
        draft.store("layout", member, None)
    if process.layout:
        draft.place({name: min(places.values())})
    steps = (*draft.key_path, "steps")
    return draft.text({(*steps, m): (*steps, name, "body", "steps", m) for m in members}), name


def _refuse_detours(process: Process, members: list[str]) -> None:
    """A step that lies between two members would both feed the group and be fed by it."""
    feeders = graph.feeders(process)
    after: set[str] = set()
    for name in graph.ordered(process)[0]:
        if name not in members and feeders[name] & {*members, *after}:
            after.add(name)
        elif name in members and (between := feeders[name] & after):
            raise OddflowError(f'"{min(between)}" lies between the selected steps. Select it too.')


def _kind(process: Process, step: str, port: str) -> str:
    """The narrowest type of input that can feed `port`."""
    taken = ports_of(process.steps[step], process).inputs.get(port)
    fitting = [kind for kind, base in PORT_TYPES.items() if taken and issubclass(taken.type, base)]
    return fitting[-1] if fitting else "exa"


def _filled(sections: Data) -> Data:
    return {key: value for key, value in sections.items() if value}
