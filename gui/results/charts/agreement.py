"""Where the detectors behind Combine Scores agree, and where they do not."""

from functools import partial
from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.context import silent
from oddflow.engine.editing.draft import unused_name
from oddflow.engine.editing.edit import usual_name
from oddflow.engine.errors import OddflowError
from oddflow.engine.points import Ints
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit import widgets
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.charts.matrix import Matrix
from oddflow.gui.results.link import Link, LinkedView, Subset
from oddflow.gui.results.parts import Line, bar, stack
from oddflow.operators.detect.combine_scores import CombinedModel
from oddflow.operators.scoring.scores import worst_rows

_FEWEST, _MOST = 10, 100


class Tops(NamedTuple):
    names: list[str]
    rows: list[Ints]
    """Each detector's oddest rows."""

    @classmethod
    def of(cls, table: Table) -> "Tops":
        """The top is 1% of the rows, within limits."""
        assert table.origin and isinstance(table.origin.model, CombinedModel)
        members, count = table.origin.model.members, min(max(len(table) // 100, _FEWEST), _MOST)
        with parallel.working():
            rows = [worst_rows(member.score(table, silent()), count) for member in members]
        names: list[str] = []
        for member in members:  # a model's kind starts with the key of its operator
            names.append(unused_name(usual_name((member.kind or "").partition(".")[0]), names))
        return cls(names, rows)

    def missed(self, finder: int, other: int) -> Ints:
        """The top rows of one that `other` lacks, or if that is the same, that all others lack."""
        rivals = [other] if other != finder else [n for n in range(len(self.rows)) if n != finder]
        found = np.concatenate([np.arange(0), *(self.rows[rival] for rival in rivals)])
        return np.setdiff1d(self.rows[finder], found)


class Agreement(LinkedView):
    title = "Agreement"
    place = 8

    @staticmethod
    def shows(value: Value) -> bool:
        origin = value.origin if isinstance(value, Table) else None
        return origin is not None and isinstance(origin.model, CombinedModel)

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.tops: Tops | None = None
        self.matrix, self.heading = Matrix("{:.0%}", self._told), Line(kind="heading")
        advice = Line("Click a cell to list the rows on which two differ.", "muted")
        foot = bar(advice, grow=0, top=0, bottom=5)
        self.setLayout(stack(bar(self.heading, grow=0), self.matrix, foot, grow=1))
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self._worker.failed.connect(self._refuse)
        self.matrix.clicked.connect(self._list)

    def show_table(self) -> None:
        self.matrix.fill([], np.empty((0, 0)))
        self.heading.say("Scoring the rows with each detector…")
        self._worker.start(partial(Tops.of, self.link.result))

    def _show(self, tops: Tops) -> None:
        self.tops, count = tops, max(map(len, tops.rows))
        shared = [[len(np.intersect1d(a, b)) / max(count, 1) for b in tops.rows] for a in tops.rows]
        self.matrix.fill(tops.names, np.array(shared))
        self.heading.say(f"How many of their {count} oddest rows the detectors share")

    def _refuse(self, error: OddflowError) -> None:
        self.heading.say(widgets.sentence(widgets.plain(str(error))))

    def _told(self, row: int, column: int) -> str:
        assert self.tops
        return f"{self._title(row, column)}: {len(self.tops.missed(row, column))} rows"

    def _title(self, row: int, column: int) -> str:
        names = self.matrix.names
        return f"Only {names[row]}" if row == column else f"{names[row]}, not {names[column]}"

    def _list(self, row: int, column: int) -> None:
        assert self.tops
        rows = self.tops.missed(row, column)
        self.link.narrow.emit(Subset.of(self._title(row, column), rows, len(self.link.table)))
