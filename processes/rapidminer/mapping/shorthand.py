"""Short ways to say where our parameters come from."""

import re
from typing import Any

from oddflow.processes.rapidminer.settings import Setting


def same(**defaults: Any) -> dict[str, Setting]:
    """Settings that have the same name here."""
    return {key: Setting(key, default) for key, default in defaults.items()}


def choice_of(key: str, choices: dict[str, Any]) -> Setting:
    """The first is the default."""
    return Setting(key, next(iter(choices)), choices)


def always(value: object) -> Setting:
    return choice_of("", {"": value})


def words(key: str, *choices: str) -> Setting:
    return choice_of(key, {choice: re.sub("[- ]", "_", choice.lower()) for choice in choices})
