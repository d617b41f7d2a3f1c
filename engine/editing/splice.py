"""Makes a process text say something new by changing as few characters as it can."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from textwrap import dedent, indent
from typing import Any, NamedTuple

from oddflow.engine.editing.text_map import Entry, Node, TextMap
from oddflow.engine.errors import InvalidProcess, OddflowError
from oddflow.engine.process.strict_yaml import KeyPath, parse
from oddflow.engine.process.writer import TextStyle, inline, key_text, plain

BOM = "\ufeff"


def spliced(
    text: str, data: Mapping[str, Any], moved: Mapping[KeyPath, KeyPath] | None = None
) -> str:
    """`text` changed to read as `data`, with all of its comments.

    Every result is checked by parsing it again. Where a splice reads wrongly, the entry around it
    is written anew, and failing that the one around that. `moved` gives the new paths of entries
    that go elsewhere unchanged, so that their comments go with them.
    """
    data, body = plain(data), text.removeprefix(BOM)
    newline = "\r\n" if "\r\n" in body else "\n"
    added_newline = "" if body.endswith("\n") else newline
    text_map = TextMap(body + added_newline)
    for depth in range(_depth(data), -1, -1):
        result = _Splicer(text_map, newline, depth, moved or {}).document(data)
        for candidate in dict.fromkeys([result.removesuffix(added_newline), result]):
            if _faithful(candidate, data, text_map):
                return BOM * text.startswith(BOM) + candidate
    raise OddflowError("this cannot be stored in a process file. Use a shorter or plainer value.")


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


class _Pair(NamedTuple):
    """An entry as it is, and the key that it will have. A new or removed entry lacks one."""

    old: Entry | None
    key: Any


class _Splicer:
    def __init__(
        self, text_map: TextMap, newline: str, depth: int, moved: Mapping[KeyPath, KeyPath]
    ) -> None:
        self.text_map, self.text, self.newline = text_map, text_map.text, newline
        self.depth = depth  # entries this deep are written anew rather than spliced
        self.moved = {
            entry.start: (path, text_map.above(entry), text_map.below(entry))
            for old, path in moved.items()
            if (entry := text_map.find(old))
        }
        written = {
            path: dedent(self.text[start:end].replace("\r\n", "\n"))
            for path, start, end in self.moved.values()
        }
        self.writer = TextStyle(self._indentation(), written)

    def document(self, data: dict[str, Any]) -> str:
        if self.depth:
            return self._applied(0, len(self.text), self._within(self.text_map.root, data, ()))
        entries = "".join(self.writer.entry((key,), value) for key, value in data.items())
        return self._lines(self._comments(0, len(self.text)) + entries, 0)

    def _within(self, node: Node, value: Any, path: KeyPath) -> Iterator[_Splice]:
        if node.in_brackets:
            yield _Splice(node.start, node.end, self._bracketed(node, value, path))
            return
        column = self.text_map.column(node.entries[0].start)
        previous = None
        for old, key in _paired(node, value):
            if old is None:
                at = self.text_map.below(previous) if previous else self._above_first(node)
                lines = self.writer.entry((*path, key), value[key])
                yield _Splice(at, at, self._lines(lines, column))
            elif key is None:
                yield self._replaced(old, "")
            else:
                yield from self._block_entry(old, value[key], (*path, key))
            previous = old or previous

    def _block_entry(self, entry: Entry, value: Any, path: KeyPath) -> Iterator[_Splice]:
        node = entry.node
        if _same(node.value, value):
            yield from self._renamed(entry, path[-1], in_flow=False)
        elif self._can_enter(node, value, path) and (inner := self._tried(node, value, path)):
            yield from self._renamed(entry, path[-1], in_flow=False)
            yield from inner
        else:
            lines = self.writer.entry(path, value)
            one_line = "\n" not in lines[:-1] + self.text[entry.start : node.end]
            if one_line and node.start < node.end:
                yield _Splice(node.start, node.end, inline(value, in_flow=False))
            elif one_line:
                yield _Splice(entry.start, node.end, lines[:-1])
            else:
                yield self._replaced(entry, lines)

    def _tried(self, node: Node, value: Any, path: KeyPath) -> list[_Splice]:
        """None at all if a comment between brackets would be left with nowhere to stand."""
        splices = list(self._within(node, value, path))
        held = self._comments(node.start, node.end).splitlines() if node.in_brackets else []
        return splices if all(comment in splices[0].text for comment in held) else []

    def _bracketed(self, node: Node, value: Any, path: KeyPath) -> str:
        entries = node.entries
        gaps = {
            entry.start: self.text[entry.node.end : following.start]
            for entry, following in itertools.pairwise(entries)
        }
        usual_gap = ", "
        if any("\n" in gap for gap in gaps.values()):
            usual_gap = "," + self.newline + " " * self.text_map.column(entries[-1].start)
        parts = []
        for old, key in _paired(node, value):
            if key is not None:
                parts.append(self._bracketed_entry(old, value[key], (*path, key)))
                parts.append(gaps.get(old.start, usual_gap) if old else usual_gap)
        opening = self.text[node.start : entries[0].start]
        return opening + "".join(parts[:-1]) + self.text[entries[-1].node.end : node.end]

    def _bracketed_entry(self, entry: Entry | None, value: Any, path: KeyPath) -> str:
        key = path[-1]
        if entry and (_same(entry.node.value, value) or self._can_enter(entry.node, value, path)):
            splices = [*self._renamed(entry, key, in_flow=True)]
            if not _same(entry.node.value, value):
                splices += self._within(entry.node, value, path)
            return self._applied(entry.start, entry.node.end, iter(splices))
        if entry and entry.node.start < entry.node.end:
            return self.text[entry.start : entry.node.start] + inline(value)
        return inline(value) if isinstance(key, int) else f"{key_text(key, True)}: {inline(value)}"

    def _can_enter(self, node: Node, value: Any, path: KeyPath) -> bool:
        alike = type(value) is type(node.value) and bool(node.entries and value)
        return alike and len(path) < self.depth

    def _renamed(self, entry: Entry, key: str | int, in_flow: bool) -> Iterator[_Splice]:
        if isinstance(key, str) and key != entry.key:
            yield _Splice(entry.start, entry.key_end, key_text(key, in_flow))

    def _replaced(self, entry: Entry, lines: str) -> _Splice:
        """Put `lines` in place of a block entry, under the comments that it held."""
        start, end = self.text_map.line_start(entry.start), self.text_map.below(entry)
        if entry.start in self.moved:
            start = self.moved[entry.start][1]
        column = self.text_map.column(entry.start)
        return _Splice(start, end, self._lines(self._comments(start, end) + lines, column))

    def _above_first(self, node: Node) -> int:
        first = node.entries[0]
        at_top = node is self.text_map.root  # comments there are about the whole file
        return self.text_map.line_start(first.start) if at_top else self.text_map.above(first)

    def _comments(self, start: int, end: int) -> str:
        return "".join(
            f"{comment.text}\n"
            for comment in self.text_map.comments
            if start <= comment.start < end
            and not any(first <= comment.start < last for _, first, last in self.moved.values())
        )

    def _lines(self, lines: str, column: int) -> str:
        return indent(lines, " " * column).replace("\n", self.newline)

    def _applied(self, start: int, end: int, splices: Iterator[_Splice]) -> str:
        parts = []
        for splice in sorted(splices, key=lambda splice: splice[:2]):
            parts += [self.text[start : splice.start], splice.text]
            start = splice.end
        return "".join(parts) + self.text[start:end]

    def _indentation(self) -> int:
        for entry in self.text_map.root.entries:
            node = entry.node
            if isinstance(node.value, dict) and not node.in_brackets:
                return max(1, self.text_map.column(node.start) - self.text_map.column(entry.start))
        return 2


def _paired(node: Node, value: Any) -> Iterator[_Pair]:
    """Line up the entries of `node` with those of `value`, in the order of both."""
    is_list = isinstance(value, list)
    keys = list(range(len(value)) if is_list else value)
    firsts = {entry.key: entry for entry in reversed(node.entries)}
    entries = [entry for entry in node.entries if firsts[entry.key] is entry]
    old = [repr(entry.node.value) if is_list else entry.key for entry in entries]
    new = [repr(item) for item in value] if is_list else keys
    for change, i, i_end, j, j_end in SequenceMatcher(None, old, new, False).get_opcodes():
        # A new key in an old one's place, with the same value, is that key renamed.
        while i < i_end and j < j_end:
            if not (change == "equal" or is_list or _same(entries[i].node.value, value[keys[j]])):
                break
            yield _Pair(entries[i], keys[j])
            i, j = i + 1, j + 1
        yield from (_Pair(entry, None) for entry in entries[i:i_end])
        yield from (_Pair(None, key) for key in keys[j:j_end])
    # A repeated key is the user's to settle, so it stays for as long as the first does.
    for entry in node.entries:
        if firsts[entry.key] is not entry and entry.key not in value:
            yield _Pair(entry, None)


def _same(one: Any, other: Any) -> bool:
    """Unlike `==`, tells 1 from true, and heeds the order of keys."""
    return repr(one) == repr(other)


def _depth(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, items), default=0)


def _faithful(text: str, data: Any, before: TextMap) -> bool:
    try:
        if not _same(parse(text).value, data):
            return False
    except InvalidProcess:
        return False
    return not before.comments or _comment_counts(before) <= _comment_counts(TextMap(text))


def _comment_counts(text_map: TextMap) -> Counter[str]:
    return Counter(comment.text.rstrip() for comment in text_map.comments)
