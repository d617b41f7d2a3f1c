"""`$name` and `${name}` in parameters. `$$` is a dollar sign."""

import re
from collections.abc import Callable, Mapping
from itertools import accumulate
from os import PathLike, fspath
from pathlib import Path, PureWindowsPath
from typing import Any

from oddflow.engine.errors import OddflowError, closest

MOST_FILLED_IN = 250_000
"""In one parameter. Variables made of variables would otherwise grow tenfold with each file."""
_USE = re.compile(r"\$(?:(\$)|([^\W\d]\w*)|\{([^\W\d]\w*)\})")


class Given(str):
    """Text from a caller rather than the file. As a path it starts at the caller's folder."""

    folder: Path

    def as_path(self) -> str:
        return str(self) if is_anchored(self) or not self else f"{self.folder.as_posix()}/{self}"


def is_anchored(path: str) -> bool:
    """It starts at a root, a drive or a home folder, on whichever system it was written."""
    return path.startswith("~") or bool(PureWindowsPath(path).anchor)


def given(value: Any, folder: Path) -> Any:
    if isinstance(value, Given) or not isinstance(value, str | PathLike):
        return value
    text = Given(fspath(value))
    text.folder = folder
    return text


def escaped(text: str) -> str:
    """`text` written so that it stands for itself."""
    return text.replace("$", "$$") if _USE.search(text) else text


def literal(value: Any) -> Any:
    """A parameter's value with all the text in it `escaped`."""
    return with_texts(value, escaped)


def with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """`value` with all the text in it changed, keys included."""
    if isinstance(value, list | tuple):
        return [with_texts(item, change) for item in value]
    if isinstance(value, Mapping):
        return {str(with_texts(k, change)): with_texts(v, change) for k, v in value.items()}
    return change(value) if isinstance(value, str) else value


def substituted(value: Any, variables: Mapping[str, Any]) -> Any:
    """`value` with its variables filled in. One that is the whole value keeps its type."""
    sizes = (len(str(variables.get(use[2] or use[3], ""))) for use in _USE.finditer(str(value)))
    if any(total > MOST_FILLED_IN for total in accumulate(sizes)):
        raise OddflowError(
            f"its variables add up past the limit of {MOST_FILLED_IN:,} characters. Use fewer."
        )
    return with_texts(value, lambda text: _filled(text, variables))


def _filled(value: str, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, Given):
        return value
    first = _USE.match(value)
    if first and first.end() == len(value):
        return _value(first, variables)
    text = _USE.sub(lambda use: str(_value(use, variables)), value)
    start = _value(first, variables) if first and value[first.end()] in "/\\" else None
    return given(text, start.folder) if isinstance(start, Given) else text


def _value(use: re.Match[str], variables: Mapping[str, Any]) -> Any:
    if use[1]:
        return "$"
    name = use[2] or use[3]
    if name not in variables:
        near = closest(name, variables)
        way_out = f'Did you mean "${near}"?' if near else "Add it to `vars`, or write $$ for a $."
        raise OddflowError(f'there is no variable "{name}". {way_out}')
    if variables[name] is None:
        raise OddflowError(
            f'variable "{name}" has no value. Set it under `vars`, or with `--set {name}=VALUE`.'
        )
    return variables[name]
