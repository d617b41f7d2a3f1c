"""Group Incidents."""

from typing import Annotated, NamedTuple

from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import InsertBefore, OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Kind, Role, Schema
from oddflow.engine.table import Table
from oddflow.operators.scoring.series.incidents import find_incidents, incident_table

_ROLES: dict[str, Role] = {"series": "group", "start": "time"}


class GroupIncidents(Operator, key="group_incidents", family="evaluate"):
    """Merge flagged rows that are close in time into incidents, and list those, earliest first.

    Each has its `series`, `start` and `end`, its highest score `peak` with the time `peak_at`, the
    `count` of flagged rows, and the `reason` for the peak. The roles `group` and `time` say which
    series a row belongs to and when it happened. Without a time column, the rows are taken in
    order and times are row numbers from 1.
    """

    max_gap: Annotated[int, Field(ge=0)] | None = None
    """The most unflagged or missing time steps in a row within one incident. By default 2 after a
    single flag, and more as the incident grows: 6 after 10 flags, 20 after 100."""

    class Out(NamedTuple):
        exa: Annotated[Table, "One row for each incident."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        if exa.complete and not exa.with_role("outlier"):
            raise OddflowError(
                "the table at `exa` has no flags. Put Generate Outlier Flag before this step.",
                InsertBefore("Add Generate Outlier Flag", "generate_outlier_flag", port="exa"),
            )
        times = exa.with_role("time")
        time: Kind = "text" if len(times) > 1 else times[0].kind if times else "number"
        kinds: dict[str, Kind] = {
            "series": "text",
            "start": time,
            "end": time,
            "peak": "number",
            "peak_at": time,
            "count": "number",
            "reason": "text",
        }
        is_certain = exa.complete and not any(column.derived for column in times)
        columns = (
            Column(name, kind, _ROLES.get(name, "regular"))
            for name, kind in kinds.items()
            if is_certain or name not in ("start", "end", "peak_at")
        )
        return {"exa": Schema(tuple(columns), complete=is_certain)}

    def run(
        self, ctx: Context, exa: Annotated[Table, "All the rows, flagged or not, in any order."]
    ) -> Out:
        return self.Out(Table(incident_table(exa, find_incidents(exa, self.max_gap)), _ROLES))
