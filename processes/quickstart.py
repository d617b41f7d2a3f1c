"""From a bare table to an ordinary process that ranks, flags and explains its outliers."""

from collections.abc import Mapping
from pathlib import PurePath

from oddflow.engine.process.variables import literal
from oddflow.engine.process.writer import inline, key_text, plain
from oddflow.processes.triage import Triage


def process_text(
    data: str | PurePath,
    columns: Triage,
    *,
    reading: Mapping[str, object] | None = None,
    top: int = 10,
    verdicts: str | PurePath | None = None,
    output: str | PurePath | None = None,
    report: str | PurePath | None = None,
    model: str | PurePath | None = None,
) -> str:
    """A commented process file with the outputs `scored`, `reasons` and `model`; `incidents` for
    series; and `metrics` if there is a label to judge by.

    Paths are written as given, so give them relative to the process file or absolute. `reading`
    holds further parameters of Read.
    """
    reading = columns.reading(reading or {})
    lines = [
        "oddflow: 1",
        f"name: {inline(f'Outliers in {PurePath(data).name}')}",
        "vars:",
        f"  data: {inline(PurePath(data).as_posix())}  # for another file: --set data=FILE",
        "steps:",
        "  read:",
        "    op: read",
        "    path: $data",
        *(f"    {name}: {_value(value)}" for name, value in reading.items()),
    ]
    if columns.set_aside:
        lines.append("    roles:  # These stay out of the score. Delete a line to use that column.")
    for name, (role, reason) in columns.set_aside.items():
        lines.append(f"      {key_text(literal(name))}: {role}  # {reason}")

    detector = "detect_outlier_time_series" if columns.series else "detect_outlier_auto"
    lines += _step("detect", detector, "Scores every row; higher is odder.", "exa: read.exa")
    lines += _step(
        "threshold",
        "generate_outlier_flag",
        "Flags what stands out, if anything does.",
        "exa: detect.exa, mod: detect.mod",
        method="automatic",
    )
    final = "threshold"  # the step whose rows and model feed the rest
    if verdicts:
        lines += _step(
            "review", "review", "Joins your verdicts.", f"exa: {final}.exa", path=_path(verdicts)
        )
        wires = f"exa: review.exa, mod: {final}.mod, past: review.past"
        lines += _step("learn", "learn_from_verdicts", "Ranks and flags by them.", wires)
        final = "learn"
    scored, both = f"exa: {final}.exa", f"exa: {final}.exa, mod: {final}.mod"
    outputs = {"scored": f"{final}.exa", "reasons": "explain.exa", "model": f"{final}.mod"}
    lines += _step("explain", "explain_outliers", "The oddest rows, and why.", both, top=top)
    if columns.series:
        lines += _step("incidents", "group_incidents", "Merges flags that are close.", scored)
        outputs["incidents"] = "incidents.exa"
    if columns.label:
        own = {"label_column": columns.label} if verdicts else {}
        lines += _step(
            "evaluate", "evaluate", "How well the scores find the labelled rows.", scored, **own
        )
        outputs["metrics"] = "evaluate.per"
    if output:
        lines += _step("why", "add_reasons", "Says why beside each flagged row.", scored)
        lines += _step("save", "write", "Every row, in order.", "exa: why.exa", path=_path(output))
    if report:
        shown = f"{both}, per: evaluate.per" if columns.label else both
        lines += _step("report", "write_report", "One page to share.", shown, path=_path(report))
    if model:
        wire = f"mod: {final}.mod"
        lines += _step("save_model", "store_model", "For `oddflow apply`.", wire, path=_path(model))

    lines += ["outputs:", *(f"  {name}: {wire}" for name, wire in outputs.items())]
    return "\n".join(lines) + "\n"


def _step(name: str, op: str, comment: str, wires: str, **parameters: object) -> list[str]:
    settings = (f"    {key}: {_value(value)}" for key, value in parameters.items())
    return [f"  {name}:  # {comment}", f"    op: {op}", f"    in: {{{wires}}}", *settings]


def _path(file: str | PurePath) -> str:
    return PurePath(file).as_posix()


def _value(value: object) -> str:
    """A parameter on one line. Text stands for itself, even with a `$` in it."""
    return inline(literal(plain(value)), in_flow=False)
