"""From a bare table to an ordinary process that ranks and explains its outliers."""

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
    output: str | PurePath | None = None,
    report: str | PurePath | None = None,
) -> str:
    """A commented process file with the outputs `scored`, `reasons` and `model`, and `metrics`
    if there is a label to judge by.

    Paths are written as given, so give them relative to the process file or absolute. `reading`
    holds further parameters of Read.
    """
    lines = [
        "oddflow: 1",
        f"name: {inline(f'Outliers in {PurePath(data).name}')}",
        "vars:",
        f"  data: {inline(PurePath(data).as_posix())}  # for another file: --set data=FILE",
        "steps:",
        "  read:",
        "    op: read",
        "    path: $data",
        *(f"    {name}: {_value(value)}" for name, value in (reading or {}).items()),
    ]
    if columns.set_aside:
        lines.append("    roles:  # These stay out of the score. Delete a line to use that column.")
    for name, (role, reason) in columns.set_aside.items():
        lines.append(f"      {key_text(literal(name))}: {role}  # {reason}")

    lines += _step(
        "detect", "detect_outlier_auto", "Scores every row; higher is odder.", "exa: read.exa"
    )
    scored = "exa: detect.exa"
    both = f"{scored}, mod: detect.mod"
    lines += _step("explain", "explain_outliers", "The oddest rows, and why.", both, top=top)
    if columns.label:
        lines += _step(
            "evaluate", "evaluate", "How well the scores find the labelled rows.", scored
        )
    if output:
        lines += _step(
            "save", "write", "Every row with its score.", scored, path=PurePath(output).as_posix()
        )
    if report:
        shown = f"{both}, per: evaluate.per" if columns.label else both
        lines += _step(
            "report", "write_report", "One page to share.", shown, path=PurePath(report).as_posix()
        )

    lines += ["outputs:", "  scored: detect.exa", "  reasons: explain.exa", "  model: detect.mod"]
    if columns.label:
        lines.append("  metrics: evaluate.per")
    return "\n".join(lines) + "\n"


def _step(name: str, op: str, comment: str, wires: str, **parameters: object) -> list[str]:
    settings = (f"    {key}: {_value(value)}" for key, value in parameters.items())
    return [f"  {name}:  # {comment}", f"    op: {op}", f"    in: {{{wires}}}", *settings]


def _value(value: object) -> str:
    """A parameter on one line. Text stands for itself, even with a `$` in it."""
    return inline(literal(plain(value)), in_flow=False)
