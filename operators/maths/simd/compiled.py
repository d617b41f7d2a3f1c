"""How the few loops that NumPy cannot make fast are compiled."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Generic, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from oddflow.engine.points import Floats, Ints, Points
from oddflow.operators.maths.simd.numba_hooks import compile_abandonably, keep_machine_code

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_loading = threading.Lock()
_dispatchers: list[Any] = []
# Each table's contiguous columns, kept alive for as long as their addresses are known.
_pinned: WeakKeyDictionary[Points, tuple[Ints, list[Floats]]] = WeakKeyDictionary()


class kernel(Generic[Arguments, Result]):
    """Decorate a function for Numba, which is imported only when a kernel is first called.

    A kernel releases the GIL, so `parallel.each` spreads it over the cores. It is compiled
    again when its file changes, or one of ours that it imports from.
    Each mix of argument types, read-only or strided arrays included, is compiled separately.
    """

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self._function = function
        self._compiled: Any = None
        self.__doc__ = function.__doc__

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        result: Result = (self._compiled or self._load())(*args, **kwargs)
        return result

    def _load(self) -> Any:
        with _loading:
            if self._compiled is None:
                compiled = _numba().njit(**_OPTIONS)(self._function)
                # Without either, the kernel still runs: compiled anew, or slower to stop.
                with suppress(Exception):
                    keep_machine_code(compiled)
                with suppress(AttributeError):
                    compile_abandonably(compiled)
                _dispatchers.append(compiled)
                self._compiled = compiled
        return self._compiled


def addresses(points: Points) -> Ints:
    """Where the columns lie, for a kernel's `column_at`. They hold while `points` lives."""
    if points not in _pinned:
        columns = [np.ascontiguousarray(column, np.float64) for column in points.columns]
        _pinned.setdefault(points, (np.array([c.ctypes.data for c in columns], np.int64), columns))
    return _pinned[points][0]


@cache
def _numba() -> Any:
    import numba
    from numba.core import event
    from numba.extending import typeof_impl

    # How Numba learns what a kernel is when another one calls it.
    typeof_impl.register(kernel, lambda called, how: typeof_impl(called._load(), how))

    class Announcer(event.Listener):
        """Explains the wait, once. Loading from the cache raises no such event."""

        announced = False

        def on_start(self, event: Any) -> None:
            if event.data["dispatcher"] in _dispatchers and not self.announced:
                self.announced = True
                logging.getLogger("oddflow").warning(
                    "Compiling for this machine. Later runs start faster."
                )

        def on_end(self, event: Any) -> None:
            pass

    event.register("numba:compile", Announcer())  # type: ignore[no-untyped-call]
    return numba
