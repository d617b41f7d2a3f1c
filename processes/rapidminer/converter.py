"""From an .rmp file to the text of a process, and what its user should know."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oddflow.engine.context import DEFAULT_SEED
from oddflow.engine.errors import OddflowError, counted, listed
from oddflow.engine.process.document import VERSION, loads
from oddflow.engine.process.writer import dump
from oddflow.processes.rapidminer.canvas import convert_canvas
from oddflow.processes.rapidminer.rmp import WALL, Canvas, End, Node, Rmp, read_rmp
from oddflow.processes.rapidminer.translation import Remark, Surroundings
from oddflow.processes.rapidminer.variables import Variables, unused

_HEADINGS = {
    "placeholder": "Placeholders, each of which blocks what depends on it:",
    "variable": "Variables to set, under `vars` or with `--set NAME=VALUE`:",
    "difference": "Differences from RapidMiner:",
}
_ID = re.compile(r"\bid\b")


@dataclass(frozen=True)
class Conversion:
    text: str
    """The process. Its relative paths start at the folder of the .rmp file."""
    summary: tuple[str, ...]


def convert(file: Path) -> Conversion:
    """Raises `OddflowError` only for a file that is no process, or is past a limit."""
    try:
        return _converted(read_rmp(file), file)
    except OddflowError as error:
        raise OddflowError(f'"{file}" cannot be imported: {error.problem.message}') from error


def _converted(rmp: Rmp, file: Path) -> Conversion:
    canvas = _with_readers(rmp)
    active = list(_enabled(canvas))
    variables = Variables(rmp.macros)
    surroundings = Surroundings(file.parent, variables, any(map(_uses_ids, active)), convert_canvas)
    body = convert_canvas(canvas, {}, surroundings)
    remarks = body.remarks + [
        Remark("difference", f'it is not stored as "{entry}". Run with `--out`.', f"result_{place}")
        for place, entry in enumerate(rmp.outputs, 1)
        if entry
    ]
    to_set = dict.fromkeys(remark.text for remark in remarks if remark.topic == "variable")
    about = [rmp.root.note, f"Imported from {file.name}.", *(f"Set {text}." for text in to_set)]
    seed = rmp.root.values.get("random_seed", "")
    own_seed = re.fullmatch("[0-9]{1,18}", seed) and int(seed) != DEFAULT_SEED
    text = dump(
        {
            "oddflow": VERSION,
            "name": file.stem,
            "description": "\n".join(filter(None, about)),
            **({"seed": int(seed)} if own_seed else {}),
            **({"vars": variables.values} if variables.values else {}),
            **body.data,
        }
    )
    loads(text)  # refuses a process that is past a limit of ours
    return Conversion(text, tuple(map(_printable, _summary(len(active), remarks))))


def _with_readers(rmp: Rmp) -> Canvas:
    """The top canvas, with a Retrieve in place of each of its inputs."""
    canvas = rmp.root.canvases[0]
    entries = {f"input {place}": entry for place, entry in enumerate(rmp.inputs, 1)}
    taken = {node.name for node in canvas.nodes}
    in_use = {WALL, *(start.node for start in canvas.feeds.values())}
    in_use |= {node.name for node in canvas.nodes if node.enabled}
    readers: dict[str, Node] = {}
    feeds = dict(canvas.feeds)
    for end, start in canvas.feeds.items():
        if start.node == WALL:
            name = unused(start.port.capitalize() or "Input", taken, " ")
            values = {"repository_entry": entries.get(start.port, "")}
            enabled = end.node in in_use
            readers[name] = Node(name, "retrieve", values, enabled=enabled, x=-90, y=34)
            feeds[end] = End(name, "output")
    return replace(canvas, nodes=(*readers.values(), *canvas.nodes), feeds=feeds)


def _enabled(canvas: Canvas) -> Iterator[Node]:
    for node in canvas.nodes:
        if node.enabled:
            yield node
            for inner in node.canvases:
                yield from _enabled(inner)


def _uses_ids(node: Node) -> bool:
    if node.kind.endswith("join") and node.values.get("use_id_attribute_as_key") != "false":
        return True
    listed_texts = (text for pairs in node.lists.values() for pair in pairs for text in pair)
    texts = [*node.values.values(), *listed_texts]
    return (
        not node.kind.startswith("read")
        and "set_role" not in node.kind
        and any(map(_ID.search, texts))
    )


def _summary(operators: int, remarks: list[Remark]) -> Iterator[str]:
    placeholders = sum(remark.topic == "placeholder" for remark in remarks)
    outcome = f"with {counted(placeholders, 'placeholder')}" if placeholders else "whole"
    yield f"Imported a process of {counted(operators, 'enabled operator')}, {outcome}."
    for topic, heading in _HEADINGS.items():
        steps: dict[str, dict[str, None]] = {}
        for remark in remarks:
            if remark.topic == topic:
                steps.setdefault(remark.text, {})[remark.step] = None
        if steps:
            yield heading
        for text, names in steps.items():
            if topic == "variable":
                yield f"  {text}"
            elif topic == "placeholder":
                yield from (f'  "{name}" {text}' for name in names)
            else:
                yield f"  {listed(names, 4)}: {text}"


def _printable(line: str) -> str:
    """The file's own text is quoted, and must not steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in line[:500])
