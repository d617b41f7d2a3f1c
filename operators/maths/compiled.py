"""How the few loops that NumPy cannot make fast are compiled."""

import hashlib
import inspect
import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Floats, Ints, Points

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
    again when its file changes, or one in its folder that it imports from.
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
                compiled = _numba().njit(**_OPTIONS)(self._function)
                # If no cache folder can be written, the kernel is compiled in every run.
                with suppress(RuntimeError, OSError):
                    compiled._cache = _quick_cache(self._function)
                # Numba calls this for new argument types. It can take longer than Stop may.
                compiled._compile_for_args = partial(_abandonably, compiled._compile_for_args)
                _dispatchers.append(compiled)
                self._compiled = compiled
        return self._compiled


def addresses(points: Points) -> Ints:
    """Where the columns lie, for a kernel's `column_at`. They hold while `points` lives."""
    if points not in _pinned:
        columns = [np.ascontiguousarray(column, np.float64) for column in points.columns]
        _pinned.setdefault(points, (np.array([c.ctypes.data for c in columns], np.int64), columns))
    return _pinned[points][0]


def _abandonably(compile_for: Callable[..., Result], *arguments: Any) -> Result:
    return parallel.abandonable(partial(compile_for, *arguments))


def _quick_cache(function: Callable[..., Any]) -> Any:
    """What `cache=True` gives, but it loads machine code without first setting up the compiler,
    which imports SciPy and takes longer than a whole job on a small table."""
    caching: Any = import_module("numba.core.caching")

    class QuickCache(caching.FunctionCache):  # type: ignore[misc]
        def load_overload(self, signature: Any, context: Any) -> Any:
            import_module("numba.core.runtime").rtsys.initialize(context)
            with suppress(OSError):
                return self._load_overload(signature, context)

    found = QuickCache(function)
    found._cache_file._source_stamp = _fingerprint(Path(inspect.getfile(function)))
    return found


@cache
def _fingerprint(file: Path) -> bytes:
    """Of a file and those beside it that it imports from, whose functions and constants are
    compiled into its kernels. Numba looks only at the file itself."""
    source = file.read_bytes()
    imported = re.findall(r"^from (?:\w+\.)*(\w+) import", source.decode(), re.MULTILINE)
    beside = (file.with_name(f"{name}.py") for name in imported)
    return hashlib.sha256(source + b"".join(f.read_bytes() for f in beside if f.exists())).digest()


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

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
