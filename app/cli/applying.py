"""`oddflow apply`: Read, Apply Model and Write as an ordinary process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from oddflow.engine.checking.check import check
from oddflow.engine.checking.plan import Plan, Source
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.model import AnomalyModel, Model
from oddflow.engine.process.document import Process, Step
from oddflow.engine.process.variables import literal
from oddflow.engine.schema import Schema
from oddflow.engine.storage import model_file


class Outputs(NamedTuple):
    table: str | None
    reasons: bool
    only_outliers: bool
    report: str | None
    state: str | None


def scoring_plan(
    file: Path, data: str, reading: Mapping[str, Any], outputs: Outputs, prepare: bool
) -> tuple[Plan, dict[str, Model]]:
    model = model_file.load_model(Context().path(str(file)))
    _check_outputs(outputs, model)
    read = {"path": data, **reading}
    wires = {"exa": "read.exa", "mod": "inputs.model"}
    state = literal({"state": outputs.state}) if outputs.state else {}
    steps = [
        Step("read", "read", {}, literal(read)),
        Step("scored", "apply_model", wires, {"prepare": prepare, **state}),
    ]
    if outputs.report:
        path = {"path": literal(outputs.report)}
        steps.append(Step("report", "write_report", {"exa": "scored.exa"}, path))
    rows = written = "scored.exa"
    if outputs.reasons:
        steps.append(Step("reasons", "add_reasons", {"exa": rows}, {}))
        rows = written = "reasons.exa"
    if outputs.only_outliers:
        condition = f"coalesce({_flag_name(_planned(steps[:2], model, 'scored.exa'))}, false)"
        steps.append(Step("flagged", "filter_examples", {"exa": rows}, {"condition": condition}))
        written = "flagged.exa"
    if outputs.table:
        name = "alerts" if outputs.only_outliers else "write"
        steps.append(Step(name, "write", {"exa": written}, {"path": literal(outputs.table)}))
    return _planned(steps, model, rows), {"model": model}


def _planned(steps: list[Step], model: Model, scored: str) -> Plan:
    process = Process(
        inputs={"model": "mod"},
        steps={step.name: step for step in steps},
        outputs={"scored": scored},
    )
    return check(process, inputs={"model": model.spec})


def _flag_name(plan: Plan) -> str:
    """It is not `outlier` if the data has a column of that name."""
    schema = plan.spec(Source("scored", "exa"))
    flags = schema.with_role("outlier") if isinstance(schema, Schema) else []
    return flags[0].name if flags else "outlier"


def _check_outputs(outputs: Outputs, model: Model) -> None:
    if (outputs.reasons or outputs.report) and not isinstance(model, AnomalyModel):
        option = "--reasons" if outputs.reasons else "--report"
        raise OddflowError(f"`{option}` needs a detector's model, and this is {model.noun}.")
    if outputs.only_outliers and "outlier" not in (model.adds or ()):
        raise OddflowError(
            "`--only-outliers` needs a model with a threshold. Store the `mod` of Generate Outlier "
            "Flag, or make one with `oddflow detect --save-model`."
        )
    if outputs.only_outliers and not outputs.table:
        raise OddflowError("`--only-outliers` chooses the rows that are written. Add `-o OUT`.")
