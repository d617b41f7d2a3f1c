"""Loop Parameters."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice, product
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field

from oddflow.engine.checking.check import check_in
from oddflow.engine.checking.composite import Composite, Job
from oddflow.engine.checking.plan import Scope
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, counted, suggest
from oddflow.engine.parameters import spelled
from oddflow.engine.ports import Port, Ports, Spec, Specs, Value
from oddflow.engine.process.document import Process
from oddflow.engine.table import Table
from oddflow.engine.touch import Touch
from oddflow.operators.scoring.performance import SMALLER_IS_BETTER

MOST_TRIALS = 10_000


class LoopParameters(Composite, key="loop_parameters"):
    """Run the body for every combination of some values, and keep the best by a metric.

    The body must have an output `per`, as Evaluate gives. The step's outputs are `results`, a
    row for each combination, and the body's own outputs from the best one. Steps that the values
    do not reach run once.
    """

    grid: Annotated[dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]], Field(min_length=1)]
    """The values to try for each `step.parameter` or variable, such as `clusters.k: [2, 4, 8]`."""
    metric: str = "auc"
    """The column of `per` to judge by."""
    goal: Literal["automatic", "maximize", "minimize"] = "automatic"
    """Automatic minimizes the sum of squares, Davies-Bouldin, counts of mistakes and the
    delay, and maximizes the rest."""

    def enclosed(self, body: Process | None, scope: Scope) -> tuple[Process, Scope]:
        for name in self.grid:
            if "." not in name and name not in scope.variables:
                known = suggest(name, scope.variables) if scope.variables else ""
                message = f'"{name}" is neither a variable nor a `step.parameter`. {known}'
                raise OddflowError(message.strip(), parameter="grid")
        first = {name: values[0] for name, values in self.grid.items()}
        return super().enclosed(body, scope.with_settings(first))

    @property
    def ports(self) -> Ports:
        ports = super().ports
        results = Port("results", Table, "Each combination with its metrics.")
        return Ports(ports.inputs, {"results": results, **ports.outputs})

    def plan(self, ctx: Context, **inputs: Spec | None) -> Specs:
        if (trials := math.prod(map(len, self.grid.values()))) > MOST_TRIALS:
            message = f"{trials:,} combinations are past the limit of {MOST_TRIALS:,}. Try fewer."
            raise OddflowError(message, parameter="grid")
        if "per" not in self.body.process.outputs:
            ctx.error("the body has no output `per` to judge by. Add Evaluate and name its `per`.")
        if "results" in self.body.process.outputs:
            ctx.error("the loop has its own output `results`. Rename that of the body.")
        self.refuse_writers(ctx)
        if not self.body.errors:
            self._check_each_value(ctx)
        return self.body_outputs

    def touches(self, ctx: Context) -> list[Touch]:
        """Those that the grid adds to the body's own, by changing a path, a table or a server."""
        body = self.body
        touching = {step.name for step in body.walk() if step.touches}
        grid = {
            name: values
            for name, values in self.grid.items()
            if touching and ("." not in name or touching & set(re.split("[./]", name)[:-1]))
        }
        found: dict[Touch, None] = {}
        for values in islice(product(*grid.values()), MOST_TRIALS if grid else 0):
            scope = body.scope.with_settings(dict(zip(grid, values, strict=True)))
            plan = check_in(replace(scope, outline_only=True), body.process, {})
            found |= dict.fromkeys(plan.touches)
        own = set(body.touches)
        return [touch for touch in found if touch not in own]

    def run(self, ctx: Context, **inputs: Value) -> dict[str, Value]:
        trials = [
            dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())
        ]
        jobs = [Job(inputs, trial, _described(trial)) for trial in trials]
        usual_goal = "minimize" if self.metric in SMALLER_IS_BETTER else "maximize"
        goal = usual_goal if self.goal == "automatic" else self.goal
        sign = -1 if goal == "minimize" else 1
        rows: list[dict[str, Any]] = []
        failures: list[tuple[Job, OddflowError]] = []
        best: tuple[float, int, dict[str, Value]] | None = None
        for place, (job, outcome) in enumerate(zip(jobs, self.run_jobs(ctx, jobs), strict=True)):
            if isinstance(outcome, OddflowError):
                failures.append((job, outcome))
                rows.append({"error": outcome.problem.message})
                continue
            rows.append(self._metrics(outcome["per"]))
            merit = rows[-1][self.metric]
            if merit is not None and math.isfinite(merit) and (not best or sign * merit > best[0]):
                best = sign * merit, place, outcome
        if best is None:
            raise failures[0][1] if failures else OddflowError(f"`{self.metric}` is always empty.")
        if failures:
            job, error = failures[0]
            ctx.warn(f"{counted(len(failures), 'combination')} failed, first {job.label}: {error}")
        ctx.notice(f"the best {self.metric}, {sign * best[0]:.4g}, is with {jobs[best[1]].label}.")
        return {"results": _results(trials, rows, best[1]), **best[2]}

    def _check_each_value(self, ctx: Context) -> None:
        body = self.body
        for name, values in self.grid.items():
            for value in values[1:50]:  # the run meets the rest; checking follows every edit
                scope = body.scope.with_settings({name: value})
                for problem in check_in(scope, body.process, body.inputs).errors:
                    ctx.error(
                        f"with {name} = {spelled(value)}: {problem.message}", parameter="grid"
                    )

    def _metrics(self, per: Value) -> dict[str, Any]:
        if not isinstance(per, Table) or len(per) != 1:
            raise OddflowError(
                "the body's `per` must be a table of one row. Evaluate one detector."
            )
        numbers = [column.name for column in per.schema if column.kind == "number"]
        if self.metric not in numbers:
            message = f"`per` has no metric `{self.metric}`. {suggest(self.metric, numbers, '`')}"
            raise OddflowError(message, parameter="metric")
        return {name: per[name][0] for name in numbers}


def _described(trial: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {spelled(value)}" for name, value in trial.items())


def _results(trials: list[dict[str, Any]], rows: list[dict[str, Any]], best: int) -> Table:
    def column(name: str) -> pl.Series:
        values = [trial[name] for trial in trials]
        kinds = {float if isinstance(value, float) else type(value) for value in values}
        plain = kinds <= {int, float} or kinds == {bool}
        return pl.Series(name, values if plain else list(map(spelled, values)), strict=False)

    tried = pl.DataFrame([column(name) for name in trials[0]])
    measured = pl.DataFrame(rows, infer_schema_length=None)
    is_best = pl.int_range(len(rows)).eq(best).alias("best")
    return Table(tried.with_columns(*measured, is_best))
