"""Copying and pasting several steps and notes at once."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from oddflow.engine.editing import placement
from oddflow.engine.editing.draft import Draft, note_entry, unused_name
from oddflow.engine.editing.placement import Point
from oddflow.engine.errors import InvalidProcess, OddflowError, StepPath
from oddflow.engine.process.document import VERSION, Process, loads
from oddflow.engine.process.writer import dump


class Pasted(NamedTuple):
    text: str
    steps: list[str]
    notes: list[int]


def copy(text: str, at: StepPath, names: Collection[str], notes: Collection[int] = ()) -> str:
    """A process of just these steps and notes, with the variables that they use."""
    draft = Draft(text, at)
    places = placement.positions(draft.before)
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


def paste(
    text: str, at: StepPath, copied: str, position: Point, keep_feeds: bool = False
) -> Pasted:
    """Add what was copied, under free names, with its top left corner at `position`.

    Wires among the copied steps are kept; those from other steps only with `keep_feeds`.
    """
    try:
        process = loads(copied)
    except InvalidProcess as error:
        if re.search(r"^\W*oddflow:", copied, re.MULTILINE):
            raise OddflowError(f"the copied process cannot be read: {error}") from error
        process = Process()
    if not (process.steps or process.notes):
        raise OddflowError("there are no steps to paste. Copy some, or a whole process.")
    draft, clip = Draft(text, at), Draft(copied)
    taken = draft.taken_names()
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

    places = {n: place for n, place in placement.positions(process).items() if n in names}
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
