"""`oddflow import`."""

from pathlib import Path

from oddflow.cli.saving import save_process
from oddflow.cli.terminal import tell
from oddflow.engine.errors import OddflowError
from oddflow.processes.rapidminer import convert


def import_file(source: Path, output: Path | None) -> None:
    target = output or source.with_suffix(".yaml")
    if output is None and target.exists():
        raise OddflowError(f'"{target}" exists. Name it with -o to replace it.')
    conversion = convert(source)
    save_process(conversion.text, source.parent, target)
    for line in conversion.summary:
        tell(line)
