"""Finds operators, built in or not, through the `oddflow.operators` entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING

from oddflow.engine.errors import OddflowError, SetParameters, closest

if TYPE_CHECKING:
    from oddflow.engine.operator import Operator


class BrokenPlugin(OddflowError):
    """An installed operator that cannot be loaded."""


def operator_keys() -> list[str]:
    return list(_entry_points())


@cache
def operator_class(key: str) -> type["Operator"]:
    """Import the operator that has `key`."""
    from oddflow.engine.operator import Operator

    if key not in _entry_points():
        longer = [known for known in operator_keys() if known.endswith(f"_{key.lower()}")]
        near = closest(key, operator_keys()) if len(longer) != 1 else longer[0]
        if near is None:
            raise OddflowError(
                f"there is no operator `{key}`. `oddflow operators` lists them.",
                code="unknown_operator",
            )
        raise OddflowError(
            f"there is no operator `{key}`. Did you mean `{near}`?",
            SetParameters(f"Use {near}", {"op": near}),
            code="unknown_operator",
        )
    entry = _entry_points()[key]
    try:
        loaded = entry.load()
        if not (isinstance(loaded, type) and issubclass(loaded, Operator) and loaded.key == key):
            raise TypeError(f'{entry.value} is not an Operator with key="{key}"')
        loaded.declared_ports()
    except (Exception, SystemExit) as error:  # a plugin can fail in any way
        raise BrokenPlugin(
            f"operator `{key}` from the package {_package(entry)} cannot be loaded "
            f"({type(error).__name__}: {error}). Upgrade or uninstall that package."
        ) from error
    return loaded


def load_all() -> tuple[dict[str, type["Operator"]], list[BrokenPlugin]]:
    """Every operator that loads, and an error for each that does not."""
    loaded, broken = {}, []
    for key in operator_keys():
        try:
            loaded[key] = operator_class(key)
        except BrokenPlugin as error:
            broken.append(error)
    return loaded, broken


@cache
def _entry_points() -> dict[str, EntryPoint]:
    # A plugin cannot take a built-in key, which would change what shared processes mean.
    found: dict[str, EntryPoint] = {}
    entries = entry_points(group="oddflow.operators")
    for entry in sorted(entries, key=lambda entry: not entry.module.startswith("oddflow.")):
        found.setdefault(entry.name, entry)
    return found


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module
