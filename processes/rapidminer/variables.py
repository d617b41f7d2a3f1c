"""Macros and files, as the variables of the new process.

Text keeps RapidMiner's `%{name}` throughout the import, and `written` turns it into ours last.
"""

import re
from collections.abc import Container, Mapping
from itertools import count
from typing import Any

from oddflow.engine.process.strict_yaml import scalar
from oddflow.engine.process.variables import escaped

MACRO = re.compile(r"%\{([^{}]+)\}")
_LONGEST_MACRO = 2_000


class Unsupported(Exception):
    """What cannot be honoured, as a sentence. The operator becomes a placeholder."""


class Variables:
    def __init__(self, macros: Mapping[str, str]) -> None:
        self.values: dict[str, Any] = {}
        self._macros: dict[str, str] = {}
        self._names: dict[str, str] = {}
        for macro, text in macros.items():
            self.define(macro, text)

    def define(self, macro: str, text: str) -> None:
        """A macro that is defined again gets a new variable, for the operators from here on."""
        if self._macros.get(macro) != text:
            value = scalar(text) if len(text) < 100 else text
            self._macros[macro] = text
            self._names[macro] = self._new(macro, value if str(value) == text else text)

    def bind(self, macro: str, name: str) -> str:
        """For one that a loop sets each round, as its variable `name`. Gives its stand-in."""
        self._names[macro], self._macros[macro] = name, f"%{{{macro}}}"
        return self._macros[macro]

    def is_bound(self, text: str) -> bool:
        use = MACRO.fullmatch(text)
        return use is not None and self._macros.get(use[1]) == text

    def forget(self, macro: str) -> None:
        """For one that is only worked out in the run."""
        self._macros.pop(macro, None)
        self._names.pop(macro, None)

    def for_file(self, origin: str, name: str, path: str | None) -> str:
        """A stand-in for a file's path, the same for the same `origin`."""
        macro = f"file {origin.encode().hex()}"
        if macro not in self._names:
            self._names[macro] = self._new(name.lower(), path)
            self._macros[macro] = path or name
        return f"%{{{macro}}}"

    def undefined(self, text: str) -> list[str]:
        return [macro for macro in MACRO.findall(text) if macro not in self._macros]

    def expanded(self, text: str) -> str:
        def value(use: re.Match[str]) -> str:
            found = self._macros.get(use[1], use[0])
            if len(found) > _LONGEST_MACRO:
                raise Unsupported(f"a macro is over {_LONGEST_MACRO:,} characters long.")
            return found

        return MACRO.sub(value, text, count=100)

    def name(self, macro: str) -> str:
        if macro not in self._names:
            self._names[macro] = self._new(macro, None)
        return self._names[macro]

    def written(self, text: str) -> str:
        if whole := MACRO.fullmatch(text):
            return f"${self.name(whole[1])}"
        if not MACRO.search(text):
            return escaped(text)
        return MACRO.sub(lambda use: f"${{{self.name(use[1])}}}", text.replace("$", "$$"))

    def _new(self, wanted: str, value: object) -> str:
        name = re.sub(r"\W+", "_", wanted[:40]).strip("_")
        name = name if name.isidentifier() else "data_" + re.sub(r"(?a)\W", "", name)
        name = unused(name.rstrip("_"), self.values, "_")
        self.values[name] = value
        return name


def unused(wanted: str, taken: Container[str], joint: str) -> str:
    names = (wanted if number == 1 else f"{wanted}{joint}{number}" for number in count(1))
    return next(name for name in names if name not in taken)
