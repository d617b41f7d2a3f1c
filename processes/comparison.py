"""Adding to a process the steps that try several detectors on one table."""

from typing import Any, NamedTuple

from oddflow.engine.editing import edit
from oddflow.engine.editing.draft import Draft, unused_name
from oddflow.engine.errors import OddflowError, StepPath
from oddflow.engine.process.document import INPUTS
from oddflow.engine.process.variables import literal
from oddflow.engine.schema import NUMERIC, Schema

MOST_ROWS_FOR_NEIGHBOURS = 100_000


class Comparison(NamedTuple):
    text: str
    answer: StepPath
    """The step that measures the detectors, or without a label, the one that combines them."""


def with_comparison(text: str, at: StepPath, wire: str, schema: Schema, rows: int) -> Comparison:
    """A Subprocess with detectors of different kinds, on the table at `wire`. Those that measure
    distances get its numbers, filled and scaled. A long table gets no neighbour searches."""
    regular = schema.with_role("regular")
    if not regular:
        raise OddflowError("this table has no regular column to score. Select another step.")

    text, box = edit.add_step(text, at, "subprocess")
    body = (*at, unused_name("detectors", Draft(text, at).taken_names()))
    text = edit.rename_step(text, (*at, box), body[-1])
    text = edit.rewire(edit.set_input(text, body, "exa", "exa"), body, {"exa": wire})
    wire = f"{INPUTS}.exa"

    def add(op: str, wires: dict[str, str], **parameters: Any) -> str:
        nonlocal text
        text, name = edit.add_step(text, body, op, None, literal(parameters), wires)
        return name

    def without(kinds: set[str]) -> str:
        roles = {column.name: "ignore" for column in regular if column.kind in kinds}
        return add("set_role", {"exa": wire}, roles=roles) + ".exa" if roles else wire

    detectors = [add("detect_outlier_auto", {"exa": wire})]
    has_numbers = any(column.kind in NUMERIC for column in regular)
    unused = {"text", "date", "other"} if has_numbers else {"date", "other"}
    filled = {"exa": add("replace_missing_values", {"exa": without(unused)}) + ".exa"}
    if has_numbers:
        scaled = {"exa": add("normalize", filled) + ".exa"}
        kinds = ["isolation_forest", "hbos", *["knn", "lof"] * (rows <= MOST_ROWS_FOR_NEIGHBOURS)]
        detectors += [add(f"detect_outlier_{kind}", scaled) for kind in kinds]
    else:
        detectors.append(add("detect_outlier_hbos", filled))
    if has_numbers and schema.with_role("time"):
        detectors.append(add("detect_outlier_time_series", {"exa": wire}))
    models = {f"mod_{number}": f"{name}.mod" for number, name in enumerate(detectors, 1)}
    combined = add("combine_scores", {"exa": wire, **models})
    text = edit.set_output(text, body, "exa", f"{combined}.exa")
    if not schema.with_role("label"):
        return Comparison(text, (*body, combined))
    first, *rivals = (f"{name}.exa" for name in (*detectors, combined))
    judge = add("evaluate", {"exa": first} | {f"exa_{n}": w for n, w in enumerate(rivals, 2)})
    return Comparison(edit.set_output(text, body, "per", f"{judge}.per"), (*body, judge))
