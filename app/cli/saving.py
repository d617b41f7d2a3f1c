"""Saving a process that a command made."""

from pathlib import Path

from oddflow.cli.terminal import tell
from oddflow.engine.editing.paths import rebase_paths
from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.safe_write import ensure_writable, replacing


def check_process_path(target: Path) -> None:
    if target.suffix.lower() not in (".yaml", ".yml"):
        raise OddflowError(f'a process file ends in `.yaml`, unlike "{target}". Choose another.')
    ensure_writable(target)


def save_process(text: str, folder: Path, target: Path) -> None:
    """`folder` is where the relative paths in `text` start."""
    check_process_path(target)
    with replacing(target) as partial:
        partial.write_bytes(rebase_paths(text, folder, target.parent).encode())
    tell(f"Wrote {target}")
