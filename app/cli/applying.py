"""`oddflow apply`: Read, Apply Model and Write as an ordinary process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oddflow.cli.one_off import reading_data
from oddflow.engine.checking.check import check
from oddflow.engine.checking.plan import Plan
from oddflow.engine.context import Context, silent
from oddflow.engine.model import Model
from oddflow.engine.process.document import Process, Step
from oddflow.engine.process.variables import literal
from oddflow.engine.schema import loose
from oddflow.engine.storage import model_file
from oddflow.operators.data.read import Read


def scoring_plan(
    file: Path, data: str, reading: Mapping[str, Any], output: str | None, prepare: bool
) -> tuple[Plan, dict[str, Model]]:
    model = model_file.load_model(Context().path(str(file)))
    read = {"path": data, **reading}
    with reading_data():
        read |= _known_spellings(Read(**read), model)
        read |= _known_columns(Read(**read), model)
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


def _known_spellings(read: Read, model: Model) -> dict[str, Any]:
    """Today's file may not show how to read 02/04/2026, 1,234 or -999, but training settled it."""
    columns = model.raw_columns
    formats = {
        column.name: column.format
        for column in columns
        if column.format and not (read.date_format and column.kind == "date")
    }
    markers = {marker for column in columns for marker in column.missing_values}
    return {"formats": formats, "missing_values": sorted(markers.union(read.missing_values))}


def _known_columns(read: Read, model: Model) -> dict[str, Any]:
    """Read columns as in training: a category or an id stays text though it holds only digits."""
    carried = {column.name: column for basis in model.bases for column in basis.carried}
    kinds = {column.name: column.kind for column in model.raw_columns}
    texts = {name: column.kind for name, column in carried.items() if column.kind == "text"}
    expected = texts | kinds
    found = read.expecting(expected).preview(silent(), 1).schema
    asked = {loose(name) for name in read.types}
    types = {
        column.name: column.kind
        for name, kind in expected.items()
        if (column := found.find(name))
        and column.kind == kind != "boolean"
        and loose(name) not in asked
    }
    roles = {
        column.name: known.role
        for name, known in carried.items()
        if name not in kinds and (column := found.find(name))
    }
    return {"types": types | read.types, "roles": roles}
