"""`$name` and `${name}` in parameters. `$$` is a dollar sign."""

import re
from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

from oddflow.engine.errors import OddflowError, closest

_USE = re.compile(r"\$(?:(\$)|([^\W\d]\w*)|\{([^\W\d]\w*)\})")


class Given(str):
    """Text from the caller rather than the file. As a path it starts at the working directory."""


def given(value: Any) -> Any:
    return Given(fspath(value)) if isinstance(value, str | PathLike) else value


def escaped(text: str) -> str:
    """`text` written so that it stands for itself."""
    return text.replace("$", "$$") if _USE.search(text) else text


def substituted(value: Any, variables: Mapping[str, Any]) -> Any:
    """`value` with its variables filled in. One that is the whole value keeps its type."""
    if isinstance(value, list):
        return [substituted(item, variables) for item in value]
    if isinstance(value, dict):
        return {str(substituted(k, variables)): substituted(v, variables) for k, v in value.items()}
    if not isinstance(value, str) or isinstance(value, Given):
        return value
    first = _USE.match(value)
    if first and first.end() == len(value):
        return _value(first, variables)
    text = _USE.sub(lambda use: str(_value(use, variables)), value)
    starts_with_folder = first and value[first.end()] in "/\\"
    return (
        Given(text)
        if first and starts_with_folder and isinstance(_value(first, variables), Given)
        else text
    )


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
            f'variable "{name}" has no value. Give it one under `vars`, or with --set {name}=...'
        )
    return variables[name]
