"""How the columns move together, over the rows that are listed."""

from functools import partial

import numpy as np

from oddflow.engine.errors import counted
from oddflow.engine.points import Bools, Floats
from oddflow.engine.ports import Value
from oddflow.engine.table import Table
from oddflow.gui.kit.worker import Worker
from oddflow.gui.results.charts.columns import listed_rows, measures, rank_correlations, sample_of
from oddflow.gui.results.charts.matrix import Matrix
from oddflow.gui.results.link import Link, LinkedView
from oddflow.gui.results.parts import Line, bar, stack

_SAMPLE = 20_000
_MOST_COMPARED = 200
_FEWEST_SHOWN = 6


class Correlations(LinkedView):
    title = "Correlation"
    place = 7

    @staticmethod
    def shows(value: Value) -> bool:
        return isinstance(value, Table) and len(measures(value)) > 1

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.matrix, self.note = Matrix("{:.2f}", self._told), Line(kind="muted")
        self.setLayout(stack(self.matrix, bar(self.note, grow=0, top=0, bottom=5), grow=0))
        self._worker = Worker(self)
        self._worker.done.connect(self._show)
        self.matrix.clicked.connect(self._plot)

    def show_table(self) -> None:
        self._worker.abandon()
        self.matrix.fill([], np.empty((0, 0)))

    def show_rows(self) -> None:
        room = min(self.height() - 50, self.width() // 2) // self.fontMetrics().height()
        link = self.link
        self._worker.start(partial(_strongest, link.table, link.listed, max(room, _FEWEST_SHOWN)))

    def _show(self, found: tuple[list[str], Floats, str]) -> None:
        names, values, note = found
        self.matrix.fill(names, values)
        self.note.say(note)

    def _told(self, row: int, column: int) -> str:
        names, value = self.matrix.names, self.matrix.values[row, column]
        return f"{names[row]} and {names[column]}: {value:.3f}\nClick to plot them."

    def _plot(self, row: int, column: int) -> None:
        self.link.plot_pair.emit(self.matrix.names[column], self.matrix.names[row])


def _strongest(table: Table, listed: Bools | None, most: int) -> tuple[list[str], Floats, str]:
    """The `most` columns that follow another most closely, their correlations, and a caption."""
    names, rows = measures(table), listed_rows(table, listed)
    values = rank_correlations(table, names[:_MOST_COMPARED], sample_of(rows, _SAMPLE))
    closest = np.nan_to_num(np.abs(values - np.eye(len(values)))).max(axis=1)
    kept = np.sort(np.argsort(-closest, kind="stable")[:most])
    over = f"a sample of {_SAMPLE:,} rows" if len(rows) > _SAMPLE else counted(len(rows), "row")
    some = f", for the {most} closest of {len(values)} columns" * (most < len(names))
    return [names[at] for at in kept], values[np.ix_(kept, kept)], f"By rank, over {over}{some}."
