"""Keeping the rows that a ranking learned from out of its metrics, or saying that they are in."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.labels import Labels
from oddflow.engine.points import Bools
from oddflow.engine.table import Table


class FairRows(NamedTuple):
    """The rows to measure on."""

    rows: Bools
    caveat: str | None = None
    flatters: bool = False


def learned_rows(tables: Mapping[str, Table]) -> dict[str, Bools]:
    """For each table, the rows that the model behind any of them learned from, so that rivals
    are measured on the same rows. A row that can no longer be told counts as learned from."""
    from oddflow.operators.scoring.verdicts.model import LearnedModel  # it loads kernels

    found = {port: np.zeros(len(table), np.bool_) for port, table in tables.items()}
    for own, table in tables.items():
        for model in (part for part in _model_parts(table) if isinstance(part, LearnedModel)):
            for port, other in tables.items():
                try:
                    found[port] |= model.learned_from(other)
                except OddflowError:
                    found[port] |= port == own
    return found


def fair_rows(table: Table, labels: Labels, learned: Bools) -> FairRows:
    """The labelled rows without the `learned` ones, if that leaves both classes.

    New rows all stay: they are told by their values, which a held-out row may share by chance.
    """
    if not (count := int((learned & labels.known).sum())):
        return FairRows(labels.known)
    rows, unseen = counted(count, "row"), labels.known & ~learned
    if table.origin and table.origin.is_new:
        seen = f"{rows} with the values of one that the ranking learned from, so they may"
    elif len(np.unique(labels.anomalous[unseen])) < 2:
        seen = f"{rows} that the ranking learned from, so they"
    else:
        return FairRows(unseen, f"{rows} that the ranking learned from: left out of the metrics.")
    caveat = f"the metrics include {seen} flatter it. Measure on other labelled rows."
    return FairRows(labels.known, caveat, flatters=True)


def _model_parts(table: Table) -> Iterable[object]:
    return table.origin.model.parts() if table.origin and table.origin.model else ()
