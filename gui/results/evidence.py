"""A row's record beside the ordinary rows of its table. This runs off the GUI thread."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.context import silent
from oddflow.engine.errors import counted
from oddflow.engine.explanation import Condition
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.schema import Column
from oddflow.engine.table import Table
from oddflow.gui.results.charts.columns import numbers_of, spread_of
from oddflow.operators.detect.clustering_models import HostedModel, Members
from oddflow.operators.maths.ranking.axes import Axis
from oddflow.operators.scoring.reasons import Cause
from oddflow.operators.scoring.scores import read_flags, read_scores, without_gaps, worst_rows
from oddflow.operators.scoring.verdicts.identity import RESULT_NAME
from oddflow.operators.scoring.wording import readable, verbatim

BINS = 36
NEIGHBOURS = 3
_MOST_SHAPES, _MOST_CATEGORIES = 60, 8
_CATEGORIES = ("label", "group", "cluster")
_ORDINARY_SHARE = 0.95
_FARTHEST = 3.0  # spreads; past that a column differs no more, so that it cannot decide alone


class Spread(NamedTuple):
    """A number among those of its peers."""

    axis: Axis
    counts: Ints
    ends: tuple[str, str]
    """The values at the two ends of the axis."""
    place: float | None
    usual: float | None
    """Places on the axis, of the row's value and of the one that would not have stood out."""


class Share(NamedTuple):
    """How many peers hold the row's category, or its blank."""

    alike: int
    peers: int
    commonest: list[tuple[str, int]]
    """The commonest of the values that differ, each with its count."""


class Entry(NamedTuple):
    column: str
    value: str
    neighbours: list[str]
    shape: Spread | Share | None
    cause: Cause | None
    peers: str
    """Whom the shape is of."""


class Evidence(NamedTuple):
    row: int
    entries: list[Entry]
    """The columns that make the row odd, and then all the others."""
    neighbours: list[int]
    """The nearest ordinary rows."""
    peers: str
    """Whom the shapes are of, unless an entry says otherwise."""

    @classmethod
    def of(
        cls, table: Table, row: int, causes: Sequence[Cause], hosts: pl.Series | None = None
    ) -> "Evidence":
        """`hosts` names the cluster that each row was measured against."""
        ordinary = _ordinary(table)
        ordinary[row] = False
        by_column = {cause.column: cause for cause in causes}
        usual = _peers(table, ordinary, _own_group(table, row))
        if (
            hosts is not None
            and (hosted := ordinary & hosts.eq_missing(hosts[row]).to_numpy()).any()
        ):
            usual = _described(hosted, f" of {verbatim(hosts[row])}")
        near = _nearest(table, row, ordinary, by_column)
        columns = [c for c in table.schema if c.role not in ("score", "outlier")]
        columns = [c for c in columns if c.role == "regular" or not RESULT_NAME.fullmatch(c.name)]
        ranks = {name: rank for rank, name in enumerate(by_column)}
        columns.sort(key=lambda column: ranks.get(column.name, len(ranks)))
        # A detector may blame a column that it derived, such as the hour of a time.
        entries = [
            Entry(name, _written(cause.value), [""] * len(near), None, cause, "")
            for name, cause in by_column.items()
            if name not in table.schema
        ]
        for place, column in enumerate(columns):
            cause, values = by_column.get(column.name), table[column.name]
            rows, who = _peers(table, ordinary, cause.peers) if cause and cause.peers else usual
            shape = _shape(column, values, row, rows, cause) if place < _MOST_SHAPES else None
            written = [_written(values[at], column.role == "id") for at in (row, *near)]
            entries.append(Entry(column.name, written[0], written[1:], shape, cause, who))
        entries.sort(key=lambda entry: ranks.get(entry.column, len(ranks)))
        return cls(row, entries, near, usual[1])


class Setting(NamedTuple):
    """What the rows of a result are set among. It is worked out once, for all of them."""

    table: Table
    hosts: pl.Series | None
    places: pl.Series | None
    """Where the result's rows are in `table`, if that is another."""

    @classmethod
    def of(cls, result: Table) -> "Setting":
        """Alerts that were filtered from a day's rows are set among that whole day."""
        origin, places = result.origin, None
        whole = origin.batches[0].scored if origin and len(origin.batches) == 1 else None
        if (
            origin
            and whole is not None
            and not origin.row_places().has_nulls()
            and not _ordinary(result).any()
        ):
            result, places = whole.with_origin(replace(origin, places=None)), origin.places
        return cls(result.shown(), _host_clusters(result), places)

    def evidence(self, row: int, causes: Sequence[Cause]) -> Evidence:
        if self.places is None:
            return Evidence.of(self.table, row, causes, self.hosts)
        found = Evidence.of(self.table, self.places[row], causes, self.hosts)
        return found._replace(row=row, neighbours=[])  # which the result does not hold


def _host_clusters(result: Table) -> pl.Series | None:
    """If a cluster-based detector gave the scores. New rows have no column that says this."""
    model = result.origin and result.origin.model
    if not isinstance(model, HostedModel):
        return None
    with parallel.working():
        members = Members.of(result, model.basis, model.clusters, silent())
        hosts, _ = model.hosts(members.rows.points, members.labels)
    places = pl.Series(members.rows.spread(hosts.astype(np.float64)), nan_to_null=True)
    return pl.Series(model.clusters.names, dtype=pl.Categorical).gather(places.cast(pl.Int64))


def _ordinary(table: Table) -> Bools:
    """The rows that are not flagged, or without flags, all but those that score highest."""
    scores, flags = read_scores(table), read_flags(table)
    if flags is not None:
        return ~flags & ~np.isnan(scores)
    known = without_gaps(scores)
    return scores <= (np.quantile(known, _ORDINARY_SHARE, method="nearest") if len(known) else 0)


def _own_group(table: Table, row: int) -> list[Condition]:
    columns = table.schema.with_role("group") or table.schema.with_role("cluster")
    return [Condition(c.name, table[c.name].slice(row, 1).cast(pl.String)[0]) for c in columns]


def _peers(table: Table, ordinary: Bools, conditions: Sequence[Condition]) -> tuple[Ints, str]:
    """The ordinary rows that meet the conditions, and who they are. If none does, or
    the table cannot tell, they are all the ordinary rows."""
    conditions = [c for c in conditions if c.column in table.schema]
    peers = np.logical_and.reduce([ordinary, *(_meeting(table[c.column], c) for c in conditions)])
    if not peers.any():
        peers, conditions = ordinary, []
    return _described(peers, " with " * bool(conditions) + " and ".join(map(_worded, conditions)))


def _described(peers: Bools, which: str) -> tuple[Ints, str]:
    rows = np.flatnonzero(peers)
    return rows, counted(len(rows), "ordinary row") + which


def _meeting(values: pl.Series, condition: Condition) -> Bools:
    _, value, low, high = condition
    if low is None and high is None:
        return values.cast(pl.String).eq_missing(value).to_numpy()
    numbers = numbers_of(values)
    return (numbers >= (-np.inf if low is None else low)) & (
        numbers <= (np.inf if high is None else high)
    )


def _worded(condition: Condition) -> str:
    name, value, low, high = condition
    if low is None and high is None:
        return f"no {name}" if value is None else f"{name} {verbatim(value)}"
    if low is None or high is None:
        return f"{name} up to {readable(high)}" if low is None else f"{name} from {readable(low)}"
    return f"{name} " + " to ".join(dict.fromkeys(map(readable, (low, high))))


def _shape(
    column: Column, values: pl.Series, row: int, peers: Ints, cause: Cause | None
) -> Spread | Share | None:
    if column.role in ("id", "time") or column.kind == "other" or not len(peers):
        return None
    own, others = values.slice(row, 1), values.gather(peers)
    is_category = column.kind in ("text", "boolean") or column.role in _CATEGORIES
    if is_category or own.has_nulls() or others.min() == others.max():
        unlike = others.filter(others.ne_missing(own)).alias("value")
        counts = unlike.value_counts().sort("count", "value", descending=[True, False])
        commonest = [(_written(value), n) for value, n in counts.head(_MOST_CATEGORIES).rows()]
        if own.has_nulls() and not is_category:
            commonest = [("not blank", len(unlike))]
        return Share(len(peers) - len(unlike), len(peers), commonest)
    known, value = without_gaps(numbers_of(others)), float(numbers_of(own)[0])
    if not len(known):
        return None
    usual = cause.usual if cause and column.kind == "number" else None
    usual = float(usual) if isinstance(usual, int | float) else np.nan
    marks = np.array([value, usual])
    axis = Axis.of(np.append(known, marks[np.isfinite(marks)]))
    places = (float(axis.place(mark)) if np.isfinite(mark) else None for mark in marks)
    ends = pl.Series([axis.low, axis.high])
    if column.kind == "date":
        ends = ends.cast(pl.Int64, strict=False).cast(values.dtype, strict=False)
    low, high = map(readable, ends)
    return Spread(axis, axis.counts(known, BINS), (low, high), *places)


def _nearest(table: Table, row: int, ordinary: Bools, causes: dict[str, Cause]) -> list[int]:
    """Alike in every column but the oddest, so that they show what that one might have held."""
    roles = ("regular", "group", "time")
    columns = [c for c in table.schema if c.role in roles and c.kind != "other"]
    columns = [c for c in columns if c.name != next(iter(causes), None)] or columns
    distances = np.zeros(len(table))
    for column in columns:
        distances += _differences(column, table[column.name], row)
    return [int(near) for near in worst_rows(np.where(ordinary, -distances, np.nan), NEIGHBOURS)]


def _differences(column: Column, values: pl.Series, row: int) -> Floats:
    if column.kind in ("text", "boolean"):
        return values.ne_missing(values.slice(row, 1)).to_numpy().astype(np.float64)
    numbers = numbers_of(values)
    if np.isnan(numbers[row]):
        return np.where(np.isnan(numbers), 0.0, 1.0)
    with np.errstate(over="ignore"):
        gaps: Floats = np.abs(numbers - numbers[row]) / spread_of(numbers)
    return np.fmin(gaps, _FARTHEST)


def _written(value: object, whole: bool = False) -> str:
    value = value.head(20).to_list() if isinstance(value, pl.Series) else value
    digits = 15 if isinstance(value, float) and round(value, 2) == value else 6  # keeps the cents
    return " ".join((verbatim(value) if whole else readable(value, digits)).split()) or "–"
