"""A process as a scikit-learn outlier estimator."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from oddflow.api import operator, run
from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Floats, Ints
from oddflow.engine.process.document import load
from oddflow.engine.scorer import BoundScorer
from oddflow.engine.table import Table


class ProcessEstimator(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """`process` has one table under `inputs` and one anomaly model among its `outputs`.

    By scikit-learn's convention, lower scores are odder and `predict` gives -1 for an outlier. A
    model with a threshold decides which rows those are; for any other, `contamination` is the
    share of the training rows to call outliers. Where each group has its own threshold, scores are
    measured from it, and `offset_` is 0. `vars` is as in `oddflow.run`.
    """

    def __init__(
        self,
        process: str | PathLike[str],
        vars: Mapping[str, Any] | None = None,
        contamination: float = 0.05,
    ) -> None:
        self.process = process
        self.vars = vars
        self.contamination = contamination

    def fit(self, X: Any, y: Any = None) -> Self:
        inputs = load(Path(self.process)).inputs
        if list(inputs.values()) != ["exa"]:
            raise OddflowError(
                "the process needs one input for the rows: add `inputs: {data: exa}`."
            )
        table = self._table(X, reset=True)
        results = run(self.process, self.vars, dict.fromkeys(inputs, table))
        models = [result for result in results.values() if isinstance(result, AnomalyModel)]
        if len(models) != 1:
            raise OddflowError(f"the process must output one anomaly model, not {len(models)}.")
        self.model_: AnomalyModel = models[0]
        if not self.model_.thresholds_by_group:
            flag = operator("generate_outlier_flag", contamination_threshold=self.contamination)
            self.model_ = flag(exa=table, mod=self.model_).mod
        self.offset_ = -(self.model_.threshold or 0.0)
        return self

    def score_samples(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        with parallel.working():
            scores, thresholds = BoundScorer(self.model_, table.schema).assess(table, Context())
        if unscored := int(np.isnan(scores).sum()):
            # scikit-learn has no empty result, and such a row must not pass for normal.
            raise OddflowError(
                f"{counted(unscored, 'row')} cannot be scored, because of gaps or an "
                "unseen group. Add Replace Missing Values to the process, or leave them out."
            )
        return thresholds - scores if isinstance(thresholds, np.ndarray) else -scores

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True  # the process may fill the gaps
        return tags

    def _table(self, X: Any, reset: bool) -> Table:
        """A frame's columns go by name, and may hold text. An array's go by place."""
        if not hasattr(X, "columns"):
            return Table(validate_data(self, X, reset=reset, ensure_all_finite=False))
        table = Table(X)
        if all(isinstance(name, int) for name in X.columns):  # pandas' stand-ins for names
            return self._table(np.asarray(X), reset)
        if reset:
            self.n_features_in_ = len(table.columns)
        return table
