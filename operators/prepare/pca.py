"""PCA."""

from dataclasses import replace
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.basis import Basis, Rows, require_rows
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters, Tally, counted
from oddflow.engine.explanation import Explanation, Reason
from oddflow.engine.features import check_magnitudes, hint_at_values
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Count, When
from oddflow.engine.points import Floats
from oddflow.engine.ports import Specs
from oddflow.engine.preparation import Transform
from oddflow.engine.record import Shape
from oddflow.engine.schema import Column, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import NumericColumns, chosen
from oddflow.operators.maths.statistics.pca import (
    axes_holding,
    principal_axes,
    project,
    spread_terms,
)
from oddflow.operators.prepare.column_wise import numbers


class Pca(Operator, key="pca", title="PCA"):
    """Replace numeric columns by their principal components: pc_1, pc_2 and so on.

    Normalize first, unless the columns share a unit. An outlier that breaks a correlation shows
    in the last components, so dropping them can hide it.
    """

    components: Count | None = None
    """How many components to keep. By default, `variance` decides."""
    variance: Annotated[float, Field(gt=0, le=1), When(components=None)] = 0.95
    """Keep the fewest components that hold this share of the variance."""
    centre: bool = True
    """Subtract the means first. Switch off for a plain singular value decomposition."""
    columns: NumericColumns = ()
    """The columns to replace. By default, every regular numeric one."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The table with components in place of the columns."]
        mod: Annotated[PreparationModel, "Projects new rows on the same components."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        names = chosen(exa, self.columns)
        if exa.complete and not names:
            raise OddflowError("there is no regular numeric column. Check the roles.")
        if exa.complete and self.components and self.components > len(names):
            raise OddflowError(
                f"`components` cannot be more than the {counted(len(names), 'column')}. Lower it.",
                SetParameters(f"Use {len(names)}", {"components": len(names)}),
                parameter="components",
            )
        result = replace(exa.drop(names), complete=False)
        if exa.complete and self.components:
            made = (Column(n, "number", derived=True) for n in _names(exa, names, self.components))
            result = exa.drop(names[1:]).replace_columns(names[0], made)
        return {"exa": result, "mod": ModelSpec(PreparationModel)}

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to learn the axes from."]) -> Out:
        require_rows(exa)
        names = chosen(exa.schema, self.columns)
        rows = Rows(Basis.of(exa, names), exa)
        if not rows.points.n:
            raise OddflowError("every row has a gap. Add Replace Missing Values first.")
        check_magnitudes(rows)
        hint_at_values(ctx, rows, measures_distance=True)
        centre, variances, directions = principal_axes(rows.points, self.centre)
        count = self.components or axes_holding(variances, self.variance)
        result = Projection(
            columns=tuple(names),
            names=_names(exa.schema, names, count),
            centre=centre,
            components=directions[:count],
            variance_shares=variances[:count] / (variances.sum() or 1),
        ).apply(exa, ctx)
        return self.Out(result, PreparationModel.of(result))


def _names(schema: Schema, replaced: list[str], count: int) -> tuple[str, ...]:
    staying = schema.drop(replaced)
    return tuple(staying.unused_name(f"pc_{number}") for number in range(1, count + 1))


class Projection(Transform, kind="pca"):
    title: ClassVar[str] = Pca.title

    columns: Annotated[tuple[str, ...], Shape("d")]
    names: Annotated[tuple[str, ...], Shape("k")]
    centre: Annotated[Floats, Shape("d")]
    components: Annotated[Floats, Shape("k", "d")]
    variance_shares: Annotated[Floats, Shape("k")]

    @property
    def reads(self) -> tuple[str, ...]:
        return self.columns

    @property
    def writes(self) -> tuple[str, ...]:
        return self.names

    def transform(self, table: Table, ctx: Context) -> Table:
        points = table.points(self.columns)
        coordinates = project(points, self.centre, self.components)
        if points.gaps:
            gaps = np.logical_or.reduce(list(points.gaps.values()))
            coordinates[:, gaps] = np.nan
            wording = (
                "{count} with a missing or infinite value: kept with empty components. Replace "
                "Missing Values can fill them."
            )
            ctx.count("gaps", Tally(int(gaps.sum()), wording))
        made = [
            pl.Series(name, values, nan_to_null=bool(points.gaps))
            for name, values in zip(self.names, coordinates, strict=True)
        ]
        return table.replace_columns(self.columns, made)

    def trace_back(self, explanation: Explanation) -> Explanation:
        result = dict(explanation)
        reasons = {place: result.pop(n) for place, n in enumerate(self.names) if n in result}
        if not reasons:
            return result
        directions = self.components[list(reasons)]
        value = np.array([numbers(reason.value) for reason in reasons.values()])
        usual = np.array([numbers(reason.usual) for reason in reasons.values()])
        terms = spread_terms(
            np.array([r.term for r in reasons.values()]), value - usual, directions
        )
        with np.errstate(all="ignore"):
            value, usual = (directions.T @ part + self.centre[:, None] for part in (value, usual))
        return result | {
            name: Reason(term, *(pl.Series(name, part, nan_to_null=True) for part in parts))
            for name, term, *parts in zip(self.columns, terms, value, usual, strict=True)
        }
