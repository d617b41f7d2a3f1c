"""For Each Group."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from oddflow.engine.basis import Basis
from oddflow.engine.checking.composite import Composite, Job
from oddflow.engine.context import Context, silent
from oddflow.engine.detector import Scored, planned, trained
from oddflow.engine.errors import MOST_NAMES, OddflowError, Tally, listed
from oddflow.engine.explanation import Bands, Explanation, gathered
from oddflow.engine.model import AnomalyModel, Assessment, Ends, ModelSpec
from oddflow.engine.parameters import ColumnName
from oddflow.engine.points import Floats, Ints
from oddflow.engine.ports import Ports, Spec, Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.engine.watching.profile import Fences
from oddflow.engine.watching.surprises import Surprises
from oddflow.operators.columns import as_text

MOST_GROUPS = 10_000


class ForEachGroup(Composite, key="for_each_group", title="For Each Group"):
    """Train one detector for each machine, customer or other group, giving a single model.

    The body takes one group's rows as its input `exa`, and gives an anomaly model as its output
    `mod`. Rows of a group that has no detector get an empty score, and are never called normal.
    """

    column: ColumnName
    """The column whose values name the groups. It stays out of the calculation."""

    @property
    def ports(self) -> Ports:
        return self.declared_ports()

    def body_inputs(self, inputs: dict[str, Spec]) -> dict[str, Spec]:
        exa = inputs.get("exa")
        column = exa.find(self.column) if isinstance(exa, Schema) else None
        if isinstance(exa, Schema) and column and column.role == "regular":
            return {"exa": exa.with_roles({column.name: "ignore"})}
        return inputs

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        self.refuse_writers(ctx)
        if dict(self.body.process.inputs) != {"exa": "exa"}:
            ctx.error("the body takes one group's rows: give it `inputs: {exa: exa}`.")
        member = self.body_detector()
        if member.adds is None:
            return {}
        spec = ModelSpec(GroupedModel, member.adds, member.needs)
        return {**planned(exa, GroupedModel, *member.adds), "mod": spec}

    def run(self, ctx: Context, exa: Annotated[Table, "The rows of all groups."]) -> Scored:
        column = exa.schema.require(self.column)
        groups = _groups(exa[column.name])
        if len(groups) > MOST_GROUPS:
            raise OddflowError(
                f'column "{column.name}" has {len(groups):,} values, past the limit of '
                f"{MOST_GROUPS:,} groups. Choose another.",
                parameter="column",
            )
        table = exa.with_roles({column.name: "ignore"}) if column.role == "regular" else exa
        table, spans = _end_to_end(table, groups)
        jobs = [
            Job({"exa": table.take(rows)}, label=f'group "{name}"') for name, rows in spans.items()
        ]
        members: dict[str, AnomalyModel] = {}
        failures: dict[str, OddflowError] = {}
        for name, outcome in zip(groups, self.run_jobs(ctx, jobs), strict=True):
            if isinstance(outcome, OddflowError):
                failures[name] = outcome
            elif isinstance(member := outcome["mod"], AnomalyModel):
                members[name] = member
            else:
                raise OddflowError(f"the body's `mod` is {member.noun}. Give a detector's.")
        first_failure = next(iter(failures.values()), None)
        if not members:
            raise first_failure or OddflowError(
                f'column "{column.name}" has no values to group by.'
            )
        if failures:
            ctx.warn(f"no detector could be trained for {listed(failures)}: {first_failure}")
        model = GroupedModel(
            basis=Basis.of(exa, _shared_columns(exa, column.name, list(members.values()))),
            groups=tuple(members),
            # Thousands of profiles would be slow to store and load, and only their fences count.
            members=tuple(member.with_profile(None) for member in members.values()),
            group_fences=Fences.of(
                [*((m.profile, m.is_steady) for m in members.values()), (None, True)]
            ),
        )
        return trained(ctx, exa, model)


class _Part(NamedTuple):
    member: AnomalyModel
    rows: Ints
    all_groups: Table
    numbers: dict[str, Floats]
    span: slice
    """Its place in those two."""
    ctx: Context

    @property
    def table(self) -> Table:
        return self.all_groups.take(self.span)

    def assessment(self) -> Assessment:
        own = {name: values[self.span] for name, values in self.numbers.items()}
        if (scores := self.member.score_numbers(own, self.ctx)) is None:
            return self.member.assess(self.table, self.ctx)
        return Assessment(scores, self.member.threshold)


class GroupedModel(AnomalyModel, kind="for_each_group"):
    basis: Basis
    """The group column, then those prepared before the rows were divided."""
    groups: Annotated[tuple[str, ...], Shape("groups")]
    members: Annotated[tuple[AnomalyModel, ...], Shape("groups")]
    group_fences: Fences | None = None
    """A row for each group, and a last one for rows of no known group."""

    @model_validator(mode="after")
    def _check_fences(self) -> Self:
        if self.group_fences and len(self.group_fences.low) != len(self.groups) + 1:
            raise ValueError("the fences do not fit the groups")
        return self

    @cached_property
    def row_wise(self) -> bool:
        return super().row_wise and all(member.row_wise for member in self.members)

    @cached_property
    def streams(self) -> bool:
        return super().streams and all(member.streams for member in self.members)

    @property
    def group_column(self) -> str:
        return self.basis.names[0]

    @cached_property
    def is_steady(self) -> bool:
        return self.row_wise and all(member.is_steady for member in self.members)

    def surprises(self, table: Table) -> Surprises | None:
        """A value is far by the training rows of its own group."""
        if self.group_fences is None:
            return super().surprises(table)
        names = self.basis.prepare(table, silent())[self.group_column]
        groups = np.full(len(table), -1)
        for name, rows in _groups(names).items():
            groups[rows] = self._places.get(name, -1)
        return Surprises.of(self.raw_rows(table), self.profile, self.group_fences, groups)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.groups)}

    @property
    def thresholds_by_group(self) -> dict[str, float]:
        """Each group's own, unless one has been set for all."""
        return super().thresholds_by_group or self._own_thresholds

    @cached_property
    def _own_thresholds(self) -> dict[str, float]:
        return {
            f"{group}/{inner}".removesuffix("/"): threshold
            for group, member in zip(self.groups, self.members, strict=True)
            for inner, threshold in member.thresholds_by_group.items()
        }

    def following(self) -> Self | None:
        members = tuple(member.following() for member in self.members)
        if any(member is None for member in members):
            return None
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_validate(fields | {"members": members, "threshold": None})

    def thresholds_for(self, table: Table, scores: Floats) -> float | Floats | None:
        if self.threshold is not None or not self.members[0].thresholds_by_group:
            return self.threshold
        thresholds = np.full(len(table), np.nan)
        for part in self._parts(table, silent()):
            thresholds[part.rows] = part.member.thresholds_for(part.table, scores[part.rows])
        return thresholds

    def bands(self, table: Table, ctx: Context) -> Bands:
        bands: Bands = {}
        for part in self._parts(table, ctx):
            for name, band in part.member.bands(part.table, part.ctx).items():
                if name not in bands:
                    bands[name] = np.full((3, len(table)), np.nan)
                bands[name][:, part.rows] = band
        return bands

    def score(self, table: Table, ctx: Context) -> Floats:
        return self.assess(table, ctx).scores

    def assess(self, table: Table, ctx: Context) -> Assessment:
        scores, thresholds = np.full((2, len(table)), np.nan)
        for part in self._parts(table, ctx):
            scores[part.rows], thresholds[part.rows] = part.assessment()
        by_group = self.threshold is None and self.members[0].thresholds_by_group
        return Assessment(scores, thresholds if by_group else self.threshold)

    def assess_row(
        self, row: Mapping[str, Any], ctx: Context, ends: Ends | None = None
    ) -> tuple[float, float | None] | None:
        name = row.get(self.group_column)
        is_as_trained = isinstance(name, str) and self.basis.columns[0].kind == "text"
        place = self._places.get(str(name)) if is_as_trained else None
        is_plain = not (self.basis.preparation or self.basis.columns[0].missing_values)
        if place is None or ends is not None or not (is_plain and self.group_fences):
            return None
        about = ctx.about(f'group "{name}"')
        found = self.members[place].assess_row(row, about, self.group_fences.ends(place))
        return found if found is None or self.threshold is None else (found[0], self.threshold)

    def explain(self, table: Table, ctx: Context) -> Explanation:
        parts = self._parts(table, ctx)
        return gathered(((p.rows, p.member.explain(p.table, p.ctx)) for p in parts), len(table))

    def explain_rows(self, table: Table, rows: Ints, ctx: Context) -> Explanation:
        if not self.looks_back:
            return super().explain_rows(table, rows, ctx)
        pieces = []
        for part in self._parts(table, ctx):
            if len(wanted := np.flatnonzero(np.isin(rows, part.rows))):
                own = part.rows.searchsorted(rows[wanted])
                pieces.append((wanted, part.member.explain_rows(part.table, own, part.ctx)))
        return gathered(pieces, len(rows))

    def _parts(self, table: Table, ctx: Context) -> Iterator[_Part]:
        table = self.basis.prepare(table, ctx)
        column = self.group_column
        groups = _groups(table[column])
        known = {name: rows for name, rows in groups.items() if name in self._places}
        unseen = tuple(name for name in groups if name not in known)[:MOST_NAMES]
        wording = (
            '{count} with a "{subject}" that has no detector ({names}): kept with an empty score.'
        )
        ctx.count(
            "unseen",
            Tally(
                sum(len(groups[name]) for name in groups.keys() - known), wording, column, unseen
            ),
        )
        wording = '{count} with no "{subject}": kept with an empty score.'
        ctx.count("gaps", Tally(len(table) - sum(map(len, groups.values())), wording, column))
        table, spans = _end_to_end(table, known)
        numbers = _gapless_numbers(table)
        for name, rows in known.items():
            member = self.members[self._places[name]]
            yield _Part(member, rows, table, numbers, spans[name], ctx.about(f'group "{name}"'))


def _groups(values: pl.Series) -> dict[str, Ints]:
    """The rows of each value, in order of first appearance. 7 and 7.0 are one group."""
    rows = as_text(values).to_frame("value").with_row_index().drop_nulls()
    grouped = rows.group_by("value", maintain_order=True).agg(pl.col("index").cast(pl.Int64))
    places = grouped["index"].explode(empty_as_null=False).to_numpy()
    spans = _spans(grouped["index"].list.len())
    return {name: places[span] for name, span in zip(grouped["value"], spans, strict=True)}


def _spans(lengths: Iterable[int]) -> Iterator[slice]:
    return starmap(slice, pairwise(accumulate(lengths, initial=0)))


def _end_to_end(table: Table, groups: dict[str, Ints]) -> tuple[Table, dict[str, slice]]:
    """The rows group by group, so that each group is a slice, which costs next to nothing."""
    order = np.concatenate([np.empty(0, np.int64), *groups.values()])
    return table.take(order), dict(zip(groups, _spans(map(len, groups.values())), strict=True))


def _gapless_numbers(table: Table) -> dict[str, Floats]:
    """The raw columns of numbers that have no gaps."""
    names = [column.name for column in table.schema if column.kind == "number"]
    if table.history or not names:
        return {}
    points = table.points(names)
    return {names[at]: values for at, values in enumerate(points.columns) if at not in points.gaps}


def _shared_columns(exa: Table, group: str, members: list[AnomalyModel]) -> list[str]:
    """Steps before the loop saw all rows at once, so they are replayed before rows are divided."""
    before = {fitted.fit for fitted in exa.history}
    shared = (f for member in members for f in member.preparation if f.fit in before)
    written = {name for fitted in shared for name in fitted.transform.writes}
    return [group, *(name for name in exa.columns if name in written and name != group)]
