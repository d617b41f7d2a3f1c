"""An .rmp file as plain data. Nothing here knows which operators exist."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from oddflow.engine.errors import OddflowError

MOST_BYTES = 5 * 2**20
MOST_ELEMENTS = {"operator": 1_000, "connect": 2_000, "description": 1_000}
MOST_NESTING = 10
WALL = ""
"""Stands for the operator at the end of a connection to the enclosing process."""

_LINE_BREAK = re.compile(r"<(?:br|/p|/li|/h\d)[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")

Version = tuple[int, ...]


class End(NamedTuple):
    node: str
    port: str


class Sticker(NamedTuple):
    text: str
    x: int
    y: int
    width: int


@dataclass(frozen=True)
class Canvas:
    nodes: tuple["Node", ...] = ()
    feeds: Mapping[End, End] = field(default_factory=dict)
    """From each connected input to the output that feeds it."""
    notes: tuple[Sticker, ...] = ()


@dataclass(frozen=True)
class Node:
    """One operator."""

    name: str
    kind: str
    """Its class, such as concurrency:k_means."""
    values: Mapping[str, str] = field(default_factory=dict)
    lists: Mapping[str, list[tuple[str, str]]] = field(default_factory=dict)
    canvases: tuple[Canvas, ...] = ()
    enabled: bool = True
    x: int = 0
    y: int = 0
    note: str = ""
    compatibility: Version = ()
    """The version of RapidMiner, or of an extension, that it behaves as."""

    def as_data(self) -> dict[str, Any]:
        """Every setting, with the processes inside."""
        processes = [
            {
                "operators": [
                    {"name": n.name, "class": n.kind, "activated": n.enabled, **n.as_data()}
                    for n in canvas.nodes
                ],
                "connections": [[*start, *end] for end, start in canvas.feeds.items()],
            }
            for canvas in self.canvases
        ]
        return {**self.values, **self.lists, **({"processes": processes} if processes else {})}


@dataclass(frozen=True)
class Rmp:
    root: Node
    macros: Mapping[str, str]
    inputs: tuple[str, ...]
    """The repository entries that feed `input 1`, `input 2` and so on."""
    outputs: tuple[str, ...]


def _xml(file: Path) -> Element:
    try:
        with file.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise OddflowError(f"{error.strerror}. Check the path.") from error
    if len(data) > MOST_BYTES:
        raise OddflowError(f"it is past the limit of {MOST_BYTES // 2**20} MB. Is it a data file?")
    try:
        return ElementTree.fromstring(data, forbid_dtd=True)
    except DefusedXmlException as error:
        raise OddflowError(
            "it has a DOCTYPE, which RapidMiner never writes and which is unsafe. Remove that."
        ) from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise OddflowError(f"it is not XML ({error}). Export it from RapidMiner again.") from error


def read_rmp(file: Path) -> Rmp:
    top = _xml(file)
    root = top.find("operator")
    major = top.get("version", "").partition(".")[0]
    if top.tag == "operator" or (top.tag == "process" and major in ("3", "4")):
        raise OddflowError(
            "it is from RapidMiner 4 or earlier, which stores no connections. Open and save it "
            "in RapidMiner 5 or later."
        )
    if top.tag != "process" or root is None or root.find("process") is None:
        raise OddflowError("it holds no RapidMiner process. Use File > Export Process there.")
    for tag, most in MOST_ELEMENTS.items():
        if len(list(top.iter(tag))) > most:
            raise OddflowError(f"it is past the limit of {most:,} <{tag}> elements. Split it up.")
    macros = top.iterfind("context/macros/macro")
    return Rmp(
        _node(root, 0, _version(top.get("version", ""))),
        {key: m.findtext("value", "") for m in macros if (key := m.findtext("key"))},
        tuple(place.text or "" for place in top.iterfind("context/input/location")),
        tuple(place.text or "" for place in top.iterfind("context/output/location")),
    )


def _node(element: Element, depth: int, of_file: Version) -> Node:
    if depth > MOST_NESTING:
        raise OddflowError(f"it is nested past the limit of {MOST_NESTING} levels. Flatten it.")
    lists = (child for child in element if child.tag in ("list", "enumeration"))
    return Node(
        name=element.get("name") or element.get("class") or "step",
        kind=element.get("class", ""),
        values=dict(_pairs(element)),
        lists={child.get("key", ""): _pairs(child) for child in lists},
        canvases=tuple(_canvas(child, depth + 1, of_file) for child in element.iterfind("process")),
        enabled=element.get("activated", "true").lower() not in ("false", "no"),
        x=_pixels(element, "x"),
        y=_pixels(element, "y"),
        note=_plain(element.findtext("description", "")),
        compatibility=_version(element.get("compatibility", "")) or of_file,
    )


def _canvas(element: Element, depth: int, of_file: Version) -> Canvas:
    nodes = tuple(_node(child, depth, of_file) for child in element.iterfind("operator"))
    names = {WALL}
    for node in nodes:
        if node.name in names:
            raise OddflowError(f'two operators are called "{node.name}". Rename one.')
        names.add(node.name)
    feeds = {}
    for wire in element.iterfind("connect"):
        start, end = (
            End(wire.get(f"{side}_op", WALL), wire.get(f"{side}_port", ""))
            for side in ("from", "to")
        )
        if absent := {start.node, end.node} - names:
            raise OddflowError(
                f'a connection names "{min(absent)}", which is not there. Export it again.'
            )
        feeds[end] = start
    notes = (
        Sticker(text, *(_pixels(note, key) for key in ("x", "y", "width")))
        for note in element.iterfind("description")
        if (text := _plain(note.text or ""))
    )
    return Canvas(nodes, feeds, tuple(notes))


def _pairs(element: Element) -> list[tuple[str, str]]:
    return [(p.get("key", ""), p.get("value", "")) for p in element.iterfind("parameter")]


def _version(text: str) -> Version:
    return tuple(map(int, re.findall("[0-9]{1,6}", text)[:3]))


def _pixels(element: Element, key: str) -> int:
    match = re.match(r"-?[0-9]{1,6}", element.get(key, ""))
    return int(match[0]) if match else 0


def _plain(markup: str) -> str:
    """Notes are HTML."""
    return html.unescape(_TAG.sub("", _LINE_BREAK.sub("\n", markup))).strip()
