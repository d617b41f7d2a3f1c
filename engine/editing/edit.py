"""Edits, each a function from process text to process text that keeps every comment.

`at` is the path of the body being edited, `()` for the top, and `step` is a step's full path.
Values are stored as given, so a caller escapes any `$` that is no variable. An edit that cannot
be made raises `OddflowError`.
"""

from collections.abc import Collection, Mapping
from typing import Any

from oddflow.engine import registry
from oddflow.engine.checking.composite import Composite
from oddflow.engine.checking.plan import Source
from oddflow.engine.checking.wiring import passed_through
from oddflow.engine.editing import placement
from oddflow.engine.editing.draft import (
    PROCESS_ORDER,
    STEP_ORDER,
    Data,
    Draft,
    check_name,
    note_entry,
    put,
    unused_name,
)
from oddflow.engine.editing.placement import Point
from oddflow.engine.editing.step_ports import declared_ports, known_operator, ports_of
from oddflow.engine.errors import Fix, InsertBefore, OddflowError, Rewire, SetParameters, StepPath
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File, Parameter
from oddflow.engine.ports import Port
from oddflow.engine.process.document import INPUTS, STEP_KEYS, VERSION, Note
from oddflow.engine.process.variables import literal
from oddflow.engine.process.writer import dump, plain

_SHORT_NAMES = {"generate_outlier_flag": "flag"}

# The process


def new_process() -> str:
    return dump({"oddflow": VERSION, "steps": {}})


def set_key(text: str, key: str, value: Any) -> str:
    """Set the process's name, description or seed. None removes it."""
    draft = Draft(text)
    put(draft.top, key, value, PROCESS_ORDER)
    return draft.text()


def set_variable(text: str, name: str, value: Any) -> str:
    """None declares a variable that still needs its value."""
    if not name.isidentifier():
        raise OddflowError(f'"{name}" cannot name a variable. Use letters, digits and _.')
    draft = Draft(text)
    draft.set_variable(name, value)
    return draft.text()


def remove_variable(text: str, name: str) -> str:
    draft = Draft(text)
    draft.store("vars", name, None)
    return draft.text()


def set_input(text: str, at: StepPath, name: str, kind: str | None) -> str:
    """Declare an input as exa, mod or clu. None removes it, with its wires inside and out."""
    check_name(name, ())
    draft = Draft(text, at)
    draft.store("inputs", name, kind)
    if kind is not None:
        return draft.text()
    draft.redirect({Source(INPUTS, name): None})
    if not draft.entries("inputs"):
        draft.store("layout", INPUTS, None)
    return disconnect(draft.text(), at, name) if at else draft.text()


def set_output(text: str, at: StepPath, name: str, source: str | None) -> str:
    """Make `source` ("step.port") the output `name`. None removes it, with any wires."""
    if source is not None:
        check_name(name, ())
    draft = Draft(text, at)
    draft.store("outputs", name, source)
    return draft.text() if source else _follow_output(draft.text(), at, name, None)


def rename_output(text: str, at: StepPath, old: str, new: str) -> str:
    """Wires from a body's output follow it."""
    draft = Draft(text, at)
    check_name(new, draft.entries("outputs").keys() - {old})
    draft.rename("outputs", old, new)
    return _follow_output(draft.text(), at, old, new)


# Steps


def usual_name(op: str) -> str:
    """What a new step of this operator is called: its key, cut to fit a box."""
    return _SHORT_NAMES.get(op, op.removeprefix("detect_outlier_"))


def add_step(
    text: str,
    at: StepPath,
    op: str,
    position: Point | None = None,
    parameters: Mapping[str, Any] | None = None,
    wires: Mapping[str, str] | None = None,
) -> tuple[str, str]:
    """Returns the text and the new step's name. `wires` maps its inputs to "step.port"."""
    draft = Draft(text, at)
    name = _add(draft, op, parameters or {}, wires or {})
    if position is not None:
        draft.place({name: position})
    return draft.text(), name


def remove_steps(text: str, at: StepPath, names: Collection[str]) -> str:
    """The chain heals: what a removed step fed takes what fed that step, as with a bypass."""
    draft = Draft(text, at)

    def healed(source: Source) -> str | None:
        seen = set()
        while source.step in names:
            step = draft.before.steps[source.step]
            wire = step.wires.get(passed_through(ports_of(step, draft.before), source.port))
            if wire is None or source in seen:
                return None
            seen.add(source)
            source = Source.of(wire)
        return str(source)

    # An output names a result, and an earlier step's table is not that result.
    for name, wire in draft.before.outputs.items():
        if not at and Source.of(wire).step in names:
            draft.store("outputs", name, None)
    draft.redirect({source: healed(source) for source in draft.sources() if source.step in names})
    for step, port, source in draft.wires():
        if source.step == step and draft.before.steps[step].wires[port] != str(source):
            draft.wire(step, port, None)  # healed round a cycle
    for name in names:
        draft.store("steps", name, None)
        draft.store("layout", name, None)
    return draft.text()


def rename_step(text: str, step: StepPath, new: str) -> str:
    draft, old = Draft(text, step[:-1]), step[-1]
    check_name(new, {INPUTS, *draft.entries("steps")} - {old})
    draft.redirect({s: f"{new}.{s.port}" for s in draft.sources() if s.step == old})
    draft.rename("steps", old, new)
    if new != old:
        draft.store("layout", new, None)  # left behind by a step that is gone
    draft.rename("layout", old, new)
    draft.readdress(old, new)
    return draft.text()


def set_parameters(text: str, step: StepPath, values: Mapping[str, Any]) -> str:
    """A parameter that is given None, or its default, is left out."""
    draft = Draft(text, step[:-1])
    _set(draft.step(step[-1]), values)
    return draft.text()


def set_bypass(text: str, at: StepPath, names: Collection[str], bypass: bool) -> str:
    draft = Draft(text, at)
    for name in names:
        put(draft.step(name), "bypass", bypass or None, STEP_ORDER)
    return draft.text()


def swap_operator(text: str, step: StepPath, op: str) -> str:
    """Keep the wires that fit the new operator, and the parameters that it shares."""
    draft, name = Draft(text, step[:-1]), step[-1]
    entry, operator = draft.step(name), registry.operator_class(op)
    old, old_ports = draft.before.steps[name], ports_of(draft.before.steps[name], draft.before)
    put(entry, "op", op, STEP_ORDER)
    for key in old.parameters:
        if not _carries_over(key, known_operator(old.op), operator):
            del entry[key]
    body = operator.new_body if issubclass(operator, Composite) else None
    if old.body and old.body.steps and not body:
        raise OddflowError(
            f'"{name}" holds steps, and {operator.title} cannot. Move them out first.'
        )
    put(entry, "body", body and (entry.get("body") or plain(body)), STEP_ORDER)
    ports = operator.declared_ports()
    if not (ports.inputs or ports.outputs):  # they will be whatever its body makes them
        return draft.text()
    inputs = _matched(
        {port: old_ports.inputs[port] for port in old.wires if port in old_ports.inputs},
        ports.inputs,
    )
    wires = {inputs[port]: wire for port, wire in old.wires.items() if port in inputs}
    put(entry, "in", wires or None, STEP_ORDER)
    outputs = _matched(old_ports.outputs, ports.outputs)
    used = (source for source in draft.sources() if source.step == name)
    draft.redirect({s: f"{name}.{outputs[s.port]}" if s.port in outputs else None for s in used})
    return draft.text()


def move_steps(text: str, at: StepPath, positions: Mapping[str, Point]) -> str:
    """Boxes that were placed automatically are recorded too, so that they stay put."""
    draft = Draft(text, at)
    draft.place(positions)
    return draft.text()


# Wires


def connect(text: str, step: StepPath, port: str, source: str) -> str:
    return rewire(text, step, {port: source})


def disconnect(text: str, step: StepPath, port: str) -> str:
    return rewire(text, step, {port: None})


def rewire(text: str, step: StepPath, wires: Mapping[str, str | None]) -> str:
    draft = Draft(text, step[:-1])
    for port, source in wires.items():
        draft.wire(step[-1], port, source)
    return draft.text()


def apply_fix(text: str, step: StepPath, fix: Fix) -> str:
    match fix:
        case SetParameters():
            return set_parameters(text, step, fix.parameters)
        case Rewire():
            return rewire(text, step, fix.wires)
        case InsertBefore():
            return _insert_before(text, step, fix)


# Notes


def add_note(text: str, at: StepPath, note: Note) -> str:
    draft = Draft(text, at)
    draft.place({})  # automatic places depend on where the notes are
    draft.set_notes([*draft.notes(), note_entry(note)])
    return draft.text()


def set_notes(text: str, at: StepPath, notes: Mapping[int, Note | None]) -> str:
    """Change notes by their place in the list. None removes one."""
    draft = Draft(text, at)
    entries = draft.notes()
    for index, note in sorted(notes.items(), reverse=True):
        if note is None:
            del entries[index]
            continue
        if (note.at, note.size) != (draft.before.notes[index].at, draft.before.notes[index].size):
            draft.place({})
        entry = entries[index] if isinstance(entries[index], dict) else {}
        for key in ("text", "at", "size"):
            put(entry, key, note_entry(note).get(key), ("text", "at", "size", ...))
        entries[index] = entry
    draft.set_notes(entries)
    return draft.text()


def _add(
    draft: Draft,
    op: str,
    parameters: Mapping[str, Any],
    wires: Mapping[str, str],
    before: Collection[str] = (),
) -> str:
    operator = known_operator(op)
    step: Data = {"op": op, "in": dict(wires)} if wires else {"op": op}
    _set(step, parameters)
    if operator and issubclass(operator, Composite) and "body" not in step:
        put(step, "body", plain(operator.new_body), STEP_ORDER)
    name = unused_name(usual_name(op), draft.taken_names())
    draft.insert_step(name, step, before)
    return name


def _set(step: Data, values: Mapping[str, Any]) -> None:
    operator = known_operator(values.get("op") or step.get("op"))
    for name, value in values.items():
        parameter = operator.parameters().get(name) if operator and name not in STEP_KEYS else None
        if parameter and parameter.attribute in step:
            name = parameter.attribute  # the file spells it `lambda_`
        put(step, name, None if parameter and _is_default(parameter, value) else value, STEP_ORDER)


def _follow_output(text: str, at: StepPath, old: str, new: str | None) -> str:
    if not at:
        return text
    draft = Draft(text, at[:-1])
    if old not in declared_ports(draft.step(at[-1]).get("op")).outputs:
        draft.redirect({Source(at[-1], old): new and f"{at[-1]}.{new}"})
    return draft.text()


def _is_default(parameter: Parameter, value: Any) -> bool:
    same_kind = isinstance(value, bool) == isinstance(parameter.default, bool)
    return same_kind and not parameter.required and plain(value) == plain(parameter.default)


def _insert_before(text: str, step: StepPath, fix: InsertBefore) -> str:
    draft, consumer = Draft(text, step[:-1]), step[-1]
    ports = registry.operator_class(fix.op).declared_ports()
    wire = draft.before.steps[consumer].wires.get(fix.port)
    wires = {next(iter(ports.inputs)): wire} if wire and ports.inputs else {}
    name = _add(draft, fix.op, literal(fix.parameters), wires, before={consumer})
    draft.wire(consumer, fix.port, f"{name}.{next(iter(ports.outputs))}")
    if place := draft.before.layout.get(consumer):
        draft.place({**placement.making_room(draft.before, place, consumer), name: place})
    return draft.text()


def _carries_over(name: str, old: type[Operator] | None, new: type[Operator]) -> bool:
    """A path that was read must not become one that is written."""
    before, after = old.parameters().get(name) if old else None, new.parameters().get(name)
    return after is not None and after.mark(File) == (before.mark(File) if before else None)


def _matched(old: Mapping[str, Port], new: Mapping[str, Port]) -> dict[str, str]:
    """Each old port's successor: the one of its name, or else a spare one of its type."""
    matches = {name: name for name in old if name in new}
    for name, port in old.items():
        spare = (n for n, p in new.items() if n not in matches.values() and p.accepts(port.type))
        if name not in matches and (found := next(spare, None)):
            matches[name] = found
    return matches
