"""Every use of Numba's private names. A hook that has gone raises, and the caller does without."""

import hashlib
import pickle
import re
import sys
import zlib
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from oddflow.engine import parallel


def compile_abandonably(dispatcher: Any) -> None:
    """Numba calls this hook for new argument types. It can take longer than Stop may."""
    compile_for = dispatcher._compile_for_args
    dispatcher._compile_for_args = lambda *args: parallel.abandonable(partial(compile_for, *args))


def keep_machine_code(dispatcher: Any) -> None:
    """What `cache=True` gives, but quicker to load, and never stale or fatal."""
    dispatcher._cache = _cache_class()(dispatcher.py_func)


@cache
def _cache_class() -> Any:
    caching: Any = import_module("numba.core.caching")
    serialize: Any = import_module("numba.core.serialize")

    class CheckedFile(caching.IndexDataCacheFile):  # type: ignore[misc]
        """Damaged machine code would crash the process, so it is stored with zlib's checksum."""

        def save(self, key: Any, data: Any) -> None:
            super().save(key, zlib.compress(serialize.dumps(data), level=0))

        def load(self, key: Any) -> Any:
            stored = super().load(key)
            return stored and pickle.loads(zlib.decompress(stored))

    class QuickCache(caching.FunctionCache):  # type: ignore[misc]
        def __init__(self, function: Any) -> None:
            super().__init__(function)
            delattr(self, "_cache_file")  # raises if Numba keeps its own, stale one elsewhere
            stamp = _fingerprint(function.__module__)
            self._cache_file = CheckedFile(self.cache_path, self._impl.filename_base, stamp)

        def load_overload(self, signature: Any, context: Any) -> Any:
            """Numba would first set up the compiler, which imports SciPy and takes longer than a
            whole job on a small table."""
            try:
                import_module("numba.core.runtime").rtsys.initialize(context)
                return self._load_overload(signature, context)
            except Exception:  # a damaged file can raise anything
                with suppress(Exception):
                    self.flush()
                return None

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with suppress(Exception):
                super().save_overload(signature, compiled)

    return QuickCache


def _fingerprint(module: str) -> bytes:
    """Of a module and those of its own project that it imports, at any remove. Their functions
    and constants are compiled into its kernels, but Numba looks only at the one file."""
    found = [module]
    for name in found:
        found += [other for other in _own_imports(name) if other not in found]
    return hashlib.sha256(b"".join(map(_source, found))).digest()


@cache
def _own_imports(module: str) -> list[str]:
    """The modules that it imports from, of its own package or its own folder."""

    def is_own(name: str) -> bool:
        file = _file(name)
        in_package = name.partition(".")[0] == module.partition(".")[0]
        return file.is_file() and (in_package or file.parent == _file(module).parent)

    named = re.findall(r"^from ([\w.]+) import (\w*)", _source(module).decode(), re.MULTILINE)
    return [name for home, first in named for name in (home, f"{home}.{first}") if is_own(name)]


@cache
def _source(module: str) -> bytes:
    return _file(module).read_bytes()


def _file(module: str) -> Path:
    return Path(getattr(sys.modules.get(module), "__file__", None) or "")
