"""Where each value and comment stands in a YAML text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from oddflow.engine.process.strict_yaml import KeyPath, scalar

_COMMENT = re.compile(r"#[^\r\n]*")
_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*[ \t]*(#[^\r\n]*)?")
_UP_TO_DASH = re.compile(r"(?:\s|#[^\n]*)*-")


@dataclass(slots=True)
class Node:
    start: int
    end: int
    """Just past its last character; a comment that follows is no part of it."""
    value: Any
    in_brackets: bool = False
    entries: list["Entry"] = field(default_factory=list)


class Entry(NamedTuple):
    """A key with its value, or an item of a list with its dash."""

    key: str | int
    start: int
    key_end: int
    node: Node


class Comment(NamedTuple):
    start: int
    text: str


class TextMap:
    """Of a text that `strict_yaml` accepts."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._scalars: list[tuple[int, int]] = []
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self.root = self._node(next(e for e in self._events if isinstance(e, yaml.NodeEvent)))
        ends = [0, *(end for _, end in self._scalars)]
        starts = [*(start for start, _ in self._scalars), len(text)]
        self.comments = [
            Comment(found.start(), found[0])
            for gap in zip(ends, starts, strict=True)
            for found in _COMMENT.finditer(text, *gap)
        ]

    def find(self, path: KeyPath) -> Entry | None:
        """The entry at `path`, if it stands on lines of its own."""
        node, entry = self.root, None
        for key in path:
            if node.in_brackets:
                return None
            entry = next(entry for entry in node.entries if entry.key == key)
            node = entry.node
        return entry

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def column(self, at: int) -> int:
        return at - self.line_start(at)

    def above(self, entry: Entry) -> int:
        """The start of the comment lines that introduce a block entry, or else of its own line."""
        start, column = self.line_start(entry.start), self.column(entry.start)
        for comment in reversed([c for c in self.comments if c.start < start]):
            line = self.line_start(comment.start)
            if self.text[line:start].rstrip() != " " * column + comment.text.rstrip():
                break
            start = line
        return start

    def below(self, entry: Entry) -> int:
        """The end of a block entry's last line, and of any comment lines indented under it."""
        deeper = re.compile(rf"[^\n]*\n?( {{{self.column(entry.start) + 1},}}#[^\n]*\n?)*")
        found = deeper.match(self.text, entry.node.end)
        assert found
        return found.end()

    def _node(self, event: Any) -> Node:
        if isinstance(event, yaml.ScalarEvent):
            return self._scalar(event)
        start = event.start_mark.index
        is_list = isinstance(event, yaml.SequenceStartEvent)
        node = Node(start, start, [] if is_list else {}, bool(event.flow_style))
        while not _closes(event := next(self._events)):
            first = self._node(event)
            if is_list:
                dash = None if node.in_brackets else _UP_TO_DASH.match(self.text, node.end)
                span = (dash.end() - 1, dash.end()) if dash else (first.start, first.start)
                entry = Entry(len(node.value), *span, first)
                node.value.append(first.value)
            else:
                entry = Entry(event.value, first.start, first.end, self._node(next(self._events)))
                node.value.setdefault(entry.key, entry.node.value)
            node.entries.append(entry)
            node.end = entry.node.end
        if node.in_brackets:
            node.end = event.end_mark.index
        return node

    def _scalar(self, event: Any) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        content = start
        if event.style in ("|", ">") and (header := _BLOCK_HEADER.match(self.text, start)):
            content = header.end()
            end = max(content, start + len(self.text[start:end].rstrip()))
        self._scalars.append((content, end))
        return Node(start, end, event.value if event.style else scalar(event.value))


def _closes(event: Any) -> bool:
    return isinstance(event, yaml.CollectionEndEvent)
