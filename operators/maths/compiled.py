"""How the few loops that NumPy cannot make fast are compiled."""

import logging
import threading
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Generic, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from oddflow.engine.points import Floats, Ints, Points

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


_pinned: WeakKeyDictionary[Points, tuple[Ints, list[Floats]]] = WeakKeyDictionary()


def addresses(points: Points) -> Ints:
    """Where each column lies, for `column_at`. They are valid for as long as `points` lives.

    This lets one compiled kernel read any number of columns in place. A tuple of arrays would be
    compiled anew for each width, and copying them into a matrix costs as much as the work itself.
    """
    if points not in _pinned:
        columns = [np.ascontiguousarray(column, np.float64) for column in points.columns]
        _pinned.setdefault(points, (np.array([c.ctypes.data for c in columns], np.int64), columns))
    return _pinned[points][0]


class _ColumnAt:
    """Inside a kernel, `column_at(address, row)` points to a column's values from `row` on."""

    def __call__(self, address: int, row: int) -> Floats:
        raise TypeError("only a kernel can follow an address")

    @cached_property
    def _numba_type_(self) -> Any:
        numba = _numba()
        pointer = numba.types.CPointer(numba.float64)

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            first = builder.inttoptr(arguments[0], context.get_value_type(pointer))
            return builder.gep(first, [arguments[1]])

        @numba.extending.intrinsic  # type: ignore[untyped-decorator]
        def column_at(_: Any, address: Any, row: Any) -> Any:
            return pointer(numba.int64, numba.int64), generate

        known = numba.core.registry.cpu_target.typing_context
        known.refresh()
        return known.resolve_value_type(column_at)


column_at = _ColumnAt()


def warm_up() -> None:
    """Compile or load the clustering kernels now, so that the first run need not wait."""
    from oddflow.operators.maths.centres import distances_to_own
    from oddflow.operators.maths.k_means import k_means

    points = Points(np.arange(8.0).reshape(2, 4))
    found = k_means(points, 2, np.random.default_rng(0))
    distances_to_own(points, found.labels, found.centres)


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
