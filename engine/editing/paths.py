"""Keeping relative paths pointing at their files when a process, or a part of it, moves."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from oddflow.engine.editing.draft import Data, Draft
from oddflow.engine.editing.step_ports import known_operator
from oddflow.engine.errors import OddflowError
from oddflow.engine.parameters import File
from oddflow.engine.process.variables import escaped, is_anchored

_ORIGIN = "# Paths start at "
_LEADING_VARIABLE = re.compile(r"\$\{?([^\W\d]\w*)\}?($|[/\\])?")


def rebase_paths(text: str, old_folder: Path, new_folder: Path, own_outputs: bool = False) -> str:
    """The process as it must read once it has moved to `new_folder`.

    With `own_outputs`, the files that it writes move along with it.
    """
    old_folder, new_folder = old_folder.resolve(), new_folder.resolve()
    if old_folder == new_folder:
        return text

    def rebased(path: str) -> str:
        if is_anchored(path):
            return path
        path = path.replace("\\", "/")  # as `Context.path` reads it, on any system
        if old_folder.drive != new_folder.drive:
            return (old_folder / path).as_posix()
        return Path(os.path.relpath((old_folder / path), new_folder)).as_posix()

    draft = Draft(text)
    variables = dict(draft.entries("vars"))
    paths = list(_paths(draft.top))
    outputs = {step[name] for step, name, mode in paths if own_outputs and mode == "write"}
    # A database that is read and written is an input. A file that is both was first written here.
    outputs -= {step[name] for step, name, mode in paths if mode == "read" and _is_database(step)}
    inputs = {_root(step[name]) for step, name, _ in paths if step[name] not in outputs}
    for step, name, _ in paths:
        if step[name] in outputs:
            root = _root(step[name])
            folder = variables.get(root[1:]) if root in inputs else None
            if isinstance(folder, str) and not is_anchored(folder):
                # Its variable is about to lead back to the inputs.
                rest = _LEADING_VARIABLE.sub(r"\2", step[name], count=1)
                step[name] = escaped(folder) + rest
            continue
        use = _LEADING_VARIABLE.match(step[name])
        value = variables.get(use[1]) if use else None
        if use and use[2] is not None:  # the variable holds the path, or its folder
            if isinstance(value, str):
                draft.store("vars", use[1], rebased(value))
        elif not (isinstance(value, str) and is_anchored(value)):
            # The way there is worked out on the real names, and only then escaped.
            marker = "\0"
            way = rebased(step[name].replace("$", marker))
            step[name] = escaped(way).replace(marker, "$")
    return draft.text()


def with_origin(copied: str, folder: Path) -> str:
    """If what was copied has relative paths, a comment above it says where they start."""
    if rebase_paths(copied, folder, folder / "elsewhere", own_outputs=True) == copied:
        return copied
    return f"{_ORIGIN}{json.dumps(folder.as_posix())}\n{copied}"


def seen_from(copied: str, folder: Path) -> str:
    """What was copied `with_origin`, reading the same files from `folder`.

    It writes beside its new process, or running it would overwrite the results of the old one.
    """
    if copied.startswith(_ORIGIN):
        with suppress(ValueError, TypeError, OddflowError):  # pasting refuses what is no process
            origin = json.loads(copied.partition("\n")[0].removeprefix(_ORIGIN))
            return rebase_paths(copied, Path(origin), folder, own_outputs=True)
    return copied


def _is_database(step: Data) -> bool:
    operator = known_operator(step.get("op"))
    return bool(operator and operator.always_runs)


def _root(path: str) -> str:
    """The variable that holds a path or its folder, or else the path itself."""
    use = _LEADING_VARIABLE.match(path)
    return f"${use[1]}" if use and use[2] is not None else path


def _paths(process: Any) -> Iterator[tuple[Data, str, str]]:
    """Each step and parameter that holds a path, bodies included, and if it reads or writes."""
    steps = process.get("steps") if isinstance(process, dict) else None
    for step in steps.values() if isinstance(steps, dict) else ():
        if isinstance(step, dict):
            operator = known_operator(step.get("op"))
            for name, parameter in operator.parameters().items() if operator else ():
                if (
                    (file := parameter.mark(File))
                    and step.get(name)
                    and isinstance(step[name], str)
                ):
                    yield step, name, file.mode
            yield from _paths(step.get("body"))
