"""Results of earlier runs, by step key, within a memory bound."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass

from oddflow.engine.errors import Problem
from oddflow.engine.ports import Value


@dataclass(frozen=True)
class StepResult:
    outputs: Mapping[str, Value]
    seconds: float
    remarks: tuple[Problem, ...] = ()
    """The step's notices and hints, which hold for as long as its result does."""


class Cache:
    """Drops the least recently used result first. Safe to share between threads."""

    def __init__(self, most_bytes: int = 4 * 2**30) -> None:
        self._most_bytes = most_bytes
        self._entries: OrderedDict[str, tuple[StepResult, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> StepResult | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: str, result: StepResult) -> None:
        size = sum(value.nbytes for value in result.outputs.values())
        with self._lock:
            self._entries[key] = result, size
            self._entries.move_to_end(key)
            total = sum(size for _, size in self._entries.values())
            while total > self._most_bytes and len(self._entries) > 1:
                total -= self._entries.popitem(last=False)[1][1]
