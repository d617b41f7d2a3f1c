"""oddflow finds the odd rows in a table.

results = oddflow.run("process.yaml", vars={"data": "may.csv"})
clusters = oddflow.operator("k_means", k=8)(exa=frame)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddflow.api import check, operator, run
    from oddflow.engine.errors import OddflowError
    from oddflow.engine.table import Table
    from oddflow.scorer import Scorer

__all__ = ["OddflowError", "Scorer", "Table", "check", "operator", "run"]

_HOMES = {"OddflowError": "engine.errors", "Scorer": "scorer", "Table": "engine.table"}


def __getattr__(name: str) -> Any:
    # On first use, so that `oddflow --help` does not wait for Polars.
    if name == "__version__":
        return import_module("importlib.metadata").version("oddflow")
    if name in __all__:
        return getattr(import_module(f"oddflow.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'oddflow' has no attribute {name!r}")
