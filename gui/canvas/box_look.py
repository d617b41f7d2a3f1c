"""What a step's box shows, and where its parts lie within it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from oddflow.engine.editing import placement
from oddflow.engine.errors import Problem, counted
from oddflow.engine.process.document import INPUTS
from oddflow.gui.canvas.diagram import Box, Socket
from oddflow.gui.kit import theme
from oddflow.gui.kit.widgets import plain, sentence
from oddflow.gui.state.outcomes import StepStatus, duration
from oddflow.gui.state.terms import UNFINISHED

WIDTH = placement.BOX_WIDTH
BADGE_RADIUS = 11
_FOOTER = placement.FOOTER_HEIGHT - 6


class State(NamedTuple):
    """What the foot of a box says."""

    icon: str
    colour: QColor
    headline: str
    details: str = ""


@dataclass(frozen=True)
class Look:
    """All that a box shows. It is painted again only when this changes."""

    box: Box
    status: StepStatus = field(default_factory=StepStatus)
    problems: tuple[Problem, ...] = ()
    offered: frozenset[Socket] | None = None
    """While a wire is being drawn, the sockets that would take it."""
    on_show: str = ""
    """The output whose result the results panel has."""

    @property
    def next_to_do(self) -> str:
        """If it still lacks a wire or a setting, which is no cause for alarm."""
        own = [p for p in self.problems if p.code in UNFINISHED and p.step[-1] == self.box.name]
        if any(problem.code == "unwired" for problem in own):
            return "Not wired yet"
        return f"Set “{own[0].parameter}”".replace("_", " ") if own else ""

    @cached_property
    def frame(self) -> QRectF:
        ports = self.box.ports
        return QRectF(0, 0, WIDTH, placement.box_height(max(len(ports.inputs), len(ports.outputs))))

    @property
    def footer(self) -> QRectF:
        return QRectF(0, self.frame.height() - _FOOTER, WIDTH, _FOOTER)

    @cached_property
    def sockets(self) -> dict[Socket, QPointF]:
        return {
            socket: QPointF(
                WIDTH * side, placement.HEADER_HEIGHT + (row + 0.5) * placement.PORT_HEIGHT
            )
            for side in (False, True)
            for row, socket in enumerate(self.box.sockets(side))
        }

    def state(self) -> State:
        colours, box, status = theme.current(), self.box, self.status
        errors = [problem for problem in self.problems if problem.severity == "error"]
        if box.name == INPUTS:
            return State("add", colours.accent, "Add an input")
        if box.bypassed:
            return State("bypass", colours.muted, "Bypassed")
        if box.placeholder:
            return State("error", colours.error, box.placeholder)
        if status.state == "running":
            share = "…" if status.fraction is None else f" {status.fraction:.0%}"
            return State("run", colours.accent, f"Running{share}")
        if status.state == "failed":
            return State("error", colours.error, "Failed", plain(f"Failed: {status.message}"))
        if self.next_to_do:
            return State("", colours.muted, self.next_to_do)
        if errors:
            headline = counted(len(errors), "error")
            return State("", colours.error, headline, sentence(errors[0].message))
        if status.state == "done":
            rows = "Done" if status.rows is None else counted(status.rows, "row")
            made = status.finding or rows
            return State("check", colours.ok, made, f"{made} · {duration(status.seconds or 0)}")
        if status.state == "stale":
            return State("stale", colours.warning, "Stale", "Stale: run again")
        return State("", colours.muted, "Waiting", "Waiting to run")
