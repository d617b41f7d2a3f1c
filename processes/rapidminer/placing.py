"""RapidMiner's arrangement, spread out for our larger boxes."""

from collections.abc import Iterable, Sequence

from oddflow.engine.checking.plan import Source
from oddflow.engine.editing.placement import BOX_WIDTH, COLUMN_PITCH, GAP, Area, box_height, cleared
from oddflow.engine.process.document import INPUTS
from oddflow.processes.rapidminer.rmp import Sticker
from oddflow.processes.rapidminer.translation import Data, Translation

_THEIR_PITCH = 134
_THEIR_BOX = 80
_SCALE = COLUMN_PITCH / _THEIR_PITCH
_LINE_HEIGHT = 20
_LETTER_WIDTH = 8


def placed(translations: Sequence[Translation], stickers: Iterable[Sticker], inputs: int) -> Data:
    """The `notes` and `layout` of a process that has so many inputs."""
    shifts = _shifts(translations)

    def across(x: int) -> int:
        return round(x * _SCALE) + max((by for at, by in shifts.items() if at <= x), default=0)

    taken: list[Area] = []

    def claim(x: float, y: float, width: float, height: float) -> list[float]:
        taken.append(cleared(Area(x, round(y), width, height), taken))
        return list(taken[-1][:2])

    def note(text: str, x: float, y: float, width: float) -> Data:
        lines = sum(len(line) * _LETTER_WIDTH // (width - GAP) + 1 for line in text.split("\n"))
        size = [width, lines * _LINE_HEIGHT + GAP]
        return {"text": text, "at": claim(x, y, *size), "size": size}

    layout = {}
    if inputs:
        left = min((across(t.node.x) for t in translations), default=0)
        layout[INPUTS] = claim(left - COLUMN_PITCH, GAP, BOX_WIDTH, box_height(inputs))
    for t in translations:
        height = box_height(max(3, len(t.inputs), len(t.outputs)))
        for place, name in enumerate(t.steps):
            x = across(t.node.x) + place * COLUMN_PITCH
            layout[name] = claim(x, t.node.y * _SCALE, BOX_WIDTH, height)
    notes = [
        *(
            note(t.node.note, across(t.node.x), t.node.y * _SCALE, BOX_WIDTH)
            for t in translations
            if t.node.note
        ),
        *(
            note(s.text, across(s.x), s.y * _SCALE, max(BOX_WIDTH, round(s.width * _SCALE)))
            for s in stickers
        ),
    ]
    return {"notes": notes, "layout": layout}


def _shifts(translations: Sequence[Translation]) -> dict[int, int]:
    """How far to move everything from each x on, so that rows stay rows and wires run on."""
    shifts: dict[int, int] = {}
    ends: list[tuple[Translation, int]] = []
    shift = 0
    for t in sorted((t for t in translations if t.steps), key=lambda t: t.node.x):
        node, x = t.node, round(t.node.x * _SCALE)
        feeders = {Source.of(wire.source).step for wire in t.inputs.values()}
        before = (
            end
            for other, end in ends
            if node.x - other.node.x >= _THEIR_BOX / 2
            and (abs(node.y - other.node.y) < _THEIR_BOX or feeders & other.steps.keys())
        )
        shifts[node.x] = shift = max(shift, max(before, default=x) - x)
        ends.append((t, x + shift + len(t.steps) * COLUMN_PITCH))
    return shifts
