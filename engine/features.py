"""Checks on the columns that are about to enter a numeric algorithm."""

import numpy as np

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.errors import Fix, InsertBefore, OddflowError, listed
from oddflow.engine.guessing import counts_rows, role_by_name
from oddflow.engine.points import Floats, Points
from oddflow.engine.schema import NUMERIC, Column, Schema, UserRole

ADD_NORMALIZE = InsertBefore("Add Normalize", "normalize")

_WILD_SCALE_RATIO = 100


def check_numeric(ctx: Context, exa: Schema) -> None:
    """For `plan`: the regular columns must be numbers, and should be measurements."""
    regular = exa.with_role("regular")
    if exa.complete and not regular:
        ctx.error("no regular column is left to calculate with. Check the roles and selections.")
    for column in regular:
        role = role_by_name(column.name)
        if column.kind not in NUMERIC:
            may_be_id = column.kind == "text" and not role and not exa.with_role("id")
            roles: list[UserRole] = ["ignore", "id"] if may_be_id else [role or "ignore"]
            if column.kind == "date" and not exa.with_role("time"):
                roles.append("time")
            _refuse(ctx, column, roles)
        elif role:
            ctx.hint(
                f'column "{column.name}" looks like {"an id" if role == "id" else "a label"} but '
                "enters the calculation. Give it that role.",
                give_role(column.name, role),
            )


def hint_at_values(ctx: Context, rows: Rows, measures_distance: bool) -> None:
    """For `run`: point out a row counter, and scales that would decide a distance alone."""
    names, points = rows.basis.names, rows.points
    for name, column in zip(names, points.columns, strict=True):
        if counts_rows(column) and not role_by_name(name):
            ctx.hint(
                f'column "{name}" counts the rows, like an id, but enters the calculation. '
                "Give it that role.",
                give_role(name, "id"),
            )
    if measures_distance:
        with np.errstate(all="ignore"):
            spreads = points.glimpse.std(axis=1)
        widest = int(np.argmax(spreads))
        drowned = (spreads > 0) & (spreads < spreads[widest] / _WILD_SCALE_RATIO)
        scaled = any(fitted.transform.changes_units for fitted in rows.basis.preparation)
        if drowned.any() and not (scaled and spreads[widest] < 10):
            ctx.hint(
                f'column "{names[widest]}" varies over {_WILD_SCALE_RATIO} times as widely as '
                f"{listed((names[i] for i in np.flatnonzero(drowned)), 3)}, so it will decide "
                "the distances. Add Normalize.",
                ADD_NORMALIZE,
            )


def check_magnitudes(rows: Rows) -> None:
    """For algorithms that square values: refuse columns whose squares leave float64."""
    points = rows.points
    for index in np.flatnonzero((points.squares > 1e280) | (points.squares < 1e-250)):
        if largest := np.abs(points.columns[index]).max():
            raise OddflowError(
                f'column "{rows.basis.names[index]}" has values near {largest:.0e}, too '
                f"{'large' if largest > 1 else 'small'} to square. Add Normalize.",
                ADD_NORMALIZE,
            )


def usual_values(points: Points) -> Floats:
    """Each column's median, near enough to show beside an odd value."""
    return points.glimpse[:, points.glimpse.shape[1] // 2]


def _refuse(ctx: Context, column: Column, roles: list[UserRole]) -> None:
    name = column.name
    fixes = [*(give_role(name, role) for role in roles), drop_column(name)]
    what, way_out = "not a number", "Give it a role or drop it."
    if column.kind == "text":
        what, way_out = "text", "Give it a role, drop it, or add Nominal to Numerical."
        fixes.append(InsertBefore("Add Nominal to Numerical", "nominal_to_numerical"))
    elif column.kind == "date":
        what = "a date"
        way_out = "Give it a role, drop it, or derive numbers from it with Generate Attributes."
    ctx.error(f'column "{name}" is {what}. {way_out}', *fixes)


def give_role(name: str, role: UserRole, port: str = "exa") -> Fix:
    label = f"Ignore {name}" if role == "ignore" else f"Make {name} the {role}"
    return InsertBefore(label, "set_role", {"roles": {name: role}}, port)


def drop_column(name: str) -> Fix:
    return InsertBefore(f"Drop {name}", "select_attributes", {"drop": [name]})
