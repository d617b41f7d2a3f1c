"""What steps that look back keep of the rows before a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # so that the command line can refuse a bad file without waiting for Polars
    from polars import DataFrame

State = Mapping[str, "DataFrame"]


@dataclass(frozen=True)
class Memory:
    """For one batch. What is kept shows only to the next, so a batch may be worked on twice."""

    before: State = field(default_factory=dict)
    _kept: dict[str, "DataFrame"] = field(default_factory=dict)
    _scope: str = ""

    @property
    def after(self) -> State:
        return {**self.before, **self._kept}

    def within(self, part: str) -> "Memory":
        """For one group or one fitted step, whose keys must not meet those of another."""
        return replace(self, _scope=f"{self._scope}{part}/")

    def recall(self, key: str) -> "DataFrame | None":
        return self.before.get(self._scope + key)

    def keep(self, key: str, rows: "DataFrame") -> None:
        self._kept[self._scope + key] = rows
