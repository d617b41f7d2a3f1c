"""Reading an operator's settings, and remembering which were read, so that none is lost."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from oddflow.processes.rapidminer.rmp import Node
from oddflow.processes.rapidminer.variables import MACRO, Unsupported, Variables

# These concern memory, threads or logging, or only qualify a choice that is refused.
_IMMATERIAL = re.compile(
    r"parallelize.*|enable_parallel_execution|number of threads|data_?management|create_view"
    r"|return_preprocessing_model|cache_size|shrinking|kernel_.*|.*_measure|divergence"
    r"|local_random_seed|log_.*|filters_check_metadata|time_zone|locale|show_advanced_settings"
)


class Setting(NamedTuple):
    """Where one of our parameters comes from. The default is RapidMiner's, and gives the type."""

    key: str
    default: bool | int | float | str
    choices: Mapping[str, Any] | None = None
    """From RapidMiner's choices to ours."""


class Settings:
    def __init__(self, node: Node, variables: Variables) -> None:
        self._node, self._variables = node, variables
        self._read: set[str] = set()

    def __contains__(self, key: str) -> bool:
        return key in self._node.values

    def text(self, key: str, default: str = "") -> str:
        """With its macros left in."""
        self._read.add(key)
        return self._node.values.get(key) or default

    def word(self, key: str, default: str = "") -> str:
        """For what decides the shape of the process, and so cannot stay a variable."""
        text = self.text(key, default)
        if macros := self._variables.undefined(text):
            raise Unsupported(f'"{key}" depends on the macro "{macros[0]}", which has no value.')
        return self._variables.expanded(text)

    def flag(self, key: str, default: bool = False) -> bool:
        return self.word(key, str(default)).lower() in ("true", "yes", "y")

    def number(self, key: str, default: float) -> float:
        return as_number(self.word(key, str(default)), key)

    def choice(self, key: str, default: str, choices: Mapping[str, Any]) -> Any:
        chosen = self.word(key, default)
        for theirs, ours in choices.items():
            if theirs.lower() == chosen.lower():
                return ours
        raise Unsupported(f'oddflow has nothing for "{key}" = "{chosen}".')

    def value(self, setting: Setting) -> Any:
        key, default, choices = setting
        if choices:
            return self.choice(key, str(default), choices)
        if isinstance(default, bool):
            return self.flag(key, default)
        if isinstance(default, str):
            return self.text(key, default) or None
        return self.text(key) if MACRO.search(self.text(key)) else self.number(key, default)

    def require(self, key: str, wanted: str) -> None:
        """For a setting that we can honour only at its default."""
        given = self.word(key, wanted)
        if wanted not in (given, given.removesuffix(".0")):
            raise Unsupported(f'oddflow has nothing for "{key}" = "{given}".')

    def pairs(self, key: str) -> list[tuple[str, str]]:
        self._read.add(key)
        return self._node.lists.get(key, [])

    def ignore(self, *keys: str) -> None:
        self._read.update(keys)

    def unread(self) -> list[str]:
        given = {**self._node.values, **self._node.lists}
        return [
            key
            for key, value in given.items()
            if value and key not in self._read and not _IMMATERIAL.fullmatch(key)
        ]


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text))


def as_number(text: str, key: str) -> float:
    """An int if it is whole."""
    if not is_number(text.strip()) or not math.isfinite(number := float(text)):
        raise Unsupported(f'"{key}" is "{text}", which is not a number.')
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def fields(text: str, separator: str = ".") -> list[str]:
    """The parts of a tuple, in which a backslash escapes the separator."""
    parts = re.split(rf"(?<!\\){re.escape(separator)}", text)
    return [part.replace(f"\\{separator}", separator) for part in parts]
