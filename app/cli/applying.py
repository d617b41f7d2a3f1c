"""`oddflow apply`: Read, Apply Model and Write as an ordinary process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oddflow.engine.checking.check import check
from oddflow.engine.checking.plan import Plan
from oddflow.engine.context import Context
from oddflow.engine.model import Model
from oddflow.engine.process.document import Process, Step
from oddflow.engine.process.variables import literal
from oddflow.engine.storage import model_file


def scoring_plan(
    file: Path, data: str, reading: Mapping[str, Any], output: str | None, prepare: bool
) -> tuple[Plan, dict[str, Model]]:
    model = model_file.load_model(Context().path(str(file)))
    read = {"path": data, **reading}
    wires = {"exa": "read.exa", "mod": "inputs.model"}
    steps = [
        Step("read", "read", {}, literal(read)),
        Step("scored", "apply_model", wires, {"prepare": prepare}),
    ]
    if output:
        steps.append(Step("write", "write", {"exa": "scored.exa"}, {"path": literal(output)}))
    process = Process(
        inputs={"model": "mod"},
        steps={step.name: step for step in steps},
        outputs={"scored": "scored.exa"},
    )
    return check(process, inputs={"model": model.spec}), {"model": model}
