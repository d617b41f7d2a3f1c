"""Moving steps into a Subprocess, and out again. Neither changes what the process gives."""

from collections.abc import Collection
from dataclasses import replace

from oddflow.engine.checking.plan import Source
from oddflow.engine.editing import placement
from oddflow.engine.editing.draft import Data, Draft, note_entry, unused_name
from oddflow.engine.editing.edit import rename_step
from oddflow.engine.editing.step_ports import ports_of
from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.ports import PORT_TYPES
from oddflow.engine.process import graph
from oddflow.engine.process.document import INPUTS, Note, Process


def group(text: str, at: StepPath, names: Collection[str]) -> tuple[str, str]:
    """Move steps into a new Subprocess, whose ports are the wires that cross its edge.

    Returns the text and the name of the Subprocess.
    """
    draft = Draft(text, at)
    process = draft.before
    members = [name for name in process.steps if name in names]
    _refuse_detours(process, members)
    name = unused_name("group", draft.taken_names())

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
    places = {n: place for n, place in placement.positions(process).items() if n in members}
    left, top = (min(values) for values in zip(*places.values(), strict=True))
    inside = {n: [round(x - left), round(y - top)] for n, (x, y) in places.items()}
    body = {
        "inputs": kinds,
        "steps": {member: draft.entries("steps")[member] for member in members},
        "outputs": {output: str(source) for source, output in leaving.items()},
        "layout": ({INPUTS: [-placement.COLUMN_PITCH, 0]} if kinds else {}) | inside,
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
        draft.readdress(member, f"{name}/{member}")
    if process.layout:
        draft.place({name: min(places.values())})
    steps = (*draft.key_path, "steps")
    return draft.text({(*steps, m): (*steps, name, "body", "steps", m) for m in members}), name


def ungroup(text: str, step: StepPath) -> tuple[str, list[str]]:
    """Put the steps and notes of a Subprocess in its place.

    Returns the text and the names of those steps, which change only if they were taken.
    """
    at, name = step[:-1], step[-1]
    outer = Draft(text, at)
    if outer.step(name).get("op") != "subprocess":
        raise OddflowError(f'"{name}" is not a Subprocess, so it cannot be ungrouped.')
    if outer.before.steps[name].bypass:
        raise OddflowError(f'"{name}" is bypassed, and its steps would start to run. Enable it.')
    taken = outer.taken_names()
    for member in sorted(taken & Draft(text, step).before.steps.keys()):
        free = unused_name(member, taken | Draft(text, step).taken_names())
        text = rename_step(text, (*step, member), free)

    # Rewired where they stand, the steps can then move word for word, comments and all.
    inner, feeds = Draft(text, step), outer.before.steps[name].wires
    inner.redirect({s: feeds.get(s.port) for s in inner.sources() if s.step == INPUTS})
    draft = Draft(inner.text(), at)
    results = inner.entries("outputs")
    draft.redirect({s: results.get(s.port) for s in draft.sources() if s.step == name})
    members = list(inner.before.steps)
    for member in members:
        draft.insert_step(member, inner.entries("steps")[member], before={name})
        draft.readdress(f"{name}/{member}", member)
    draft.store("steps", name, None)
    draft.store("layout", name, None)
    _lay_out_in_place_of(draft, name, inner.before)
    steps = (*draft.key_path, "steps")
    return draft.text({(*steps, name, "body", "steps", m): (*steps, m) for m in members}), members


def _lay_out_in_place_of(draft: Draft, name: str, body: Process) -> None:
    """The body keeps its arrangement, and its description becomes a note."""
    x, y = placement.positions(draft.before)[name]
    inside = {n: place for n, place in placement.positions(body).items() if n != INPUTS}
    notes = [*body.notes, *([Note(body.description)] if body.description else [])]
    areas = placement.note_areas(replace(body, notes=tuple(notes)))
    left, top = (min((place[axis] for place in inside.values()), default=0) for axis in (0, 1))
    dx, dy = x - left, y - top
    if notes:
        moved = (replace(n, at=(a.x + dx, a.y + dy)) for n, a in zip(notes, areas, strict=True))
        draft.set_notes([*draft.notes(), *map(note_entry, moved)])
    if draft.before.layout or notes:
        placed = {n: (place[0] + dx, place[1] + dy) for n, place in inside.items()}
        draft.place(placement.in_place_of(draft.before, name, placed))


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
