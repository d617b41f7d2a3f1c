"""The table that travels on `per` wires."""

from collections.abc import Mapping
from typing import Any, ClassVar

from oddflow.engine.table import Table
from oddflow.operators.maths.ranking.metrics import Ranking

RATES = ("auc", "average_precision", "precision_at_n", "precision", "recall", "f1")
"""From 0 to 1, and higher is better."""
SMALLER_IS_BETTER = (
    "sum_of_squares",
    "davies_bouldin",
    "false_positives",
    "false_negatives",
    "false_incidents",
    "delay",
)
TITLES = {
    "auc": "ROC AUC",
    "average_precision": "Average precision",
    "precision_at_n": "Precision at n",
    "f1": "F1",
    "delay": "Delay in rows",
    "davies_bouldin": "Davies-Bouldin",
}


class Performance(Table):
    """Measurements, a row for each thing measured.

    The columns read as attributes too: `per.auc` is a number, or a list if there are several rows.
    """

    port_name: ClassVar[str] = "per"
    noun: ClassVar[str] = "a performance table"

    curves: Mapping[str, Ranking] = {}
    """By detector, enough of its ranking to draw."""
    caveats: tuple[str, ...] = ()
    """What a reader of the figures must be told."""

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("schema", ()):
            raise AttributeError(f"the performance table has no column {name!r}")
        values = self[name].to_list()
        return values[0] if len(values) == 1 else values


def title_of(metric: str) -> str:
    return TITLES.get(metric) or metric.replace("_", " ").capitalize()
