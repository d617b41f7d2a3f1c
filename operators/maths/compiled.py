"""How the few loops that NumPy cannot make fast are compiled."""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_loading = threading.Lock()


class kernel(Generic[Arguments, Result]):
    """Decorate a function for Numba, which is imported only when a kernel is first called.

    A kernel releases the GIL, so `parallel.each` spreads it over the cores. It may call other
    kernels of its own file only: Numba's cache does not notice changes in another file.
    Each mix of argument types, read-only or strided arrays included, is compiled separately.
    """

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self._function = function
        self._compiled: Any = None
        self.__doc__ = function.__doc__

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        result: Result = (self._compiled or self._load())(*args, **kwargs)
        return result

    @property
    def _numba_type_(self) -> Any:
        # How Numba learns what this is when another kernel calls it.
        return self._load()._numba_type_

    def _load(self) -> Any:
        with _loading:
            if self._compiled is None:
                njit = _numba().njit
                try:
                    self._compiled = njit(cache=True, **_OPTIONS)(self._function)
                except RuntimeError:  # No cache folder can be written, so compile in every run.
                    self._compiled = njit(**_OPTIONS)(self._function)
        return self._compiled


def warm_up() -> None:
    """Compile or load the clustering kernels now, so that the first run need not wait."""
    import numpy as np

    from oddflow.engine.points import Points
    from oddflow.operators.maths.k_means import k_means

    k_means(Points(np.arange(8.0).reshape(2, 4)), 2, np.random.default_rng(0))


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):
        """Explains the wait, once. Loading from the cache raises no such event."""

        announced = False

        def on_start(self, event: Any) -> None:
            ours = event.data["dispatcher"].py_func.__module__.startswith("oddflow.")
            if ours and not self.announced:
                self.announced = True
                logging.getLogger("oddflow").warning(
                    "Compiling for this machine. Later runs start faster."
                )

        def on_end(self, event: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
    return numba
