"""A process as a scikit-learn outlier estimator."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from oddflow.api import operator, run
from oddflow.engine.errors import OddflowError, counted
from oddflow.engine.model import AnomalyModel
from oddflow.engine.points import Floats, Ints
from oddflow.engine.process.document import load
from oddflow.engine.schema import ResultRole
from oddflow.engine.table import Table


class ProcessEstimator(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """`process` has one table under `inputs` and one anomaly model among its `outputs`.

    By scikit-learn's convention, lower scores are odder and `predict` gives -1 for an outlier. A
    model with a threshold decides which rows those are; for any other, `contamination` is the
    share of the training rows to call outliers. `vars` is as in `oddflow.run`.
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
        table = Table(X)
        results = run(self.process, self.vars, dict.fromkeys(inputs, table))
        models = [result for result in results.values() if isinstance(result, AnomalyModel)]
        if len(models) != 1:
            raise OddflowError(f"the process must output one anomaly model, not {len(models)}.")
        self.model_: Any = models[0]
        self.n_features_in_ = len(table.columns)
        if "outlier" not in (self.model_.adds or ()):
            scored = operator("apply_model")(exa=table, mod=self.model_).exa
            flag = operator("generate_outlier_flag", contamination_threshold=self.contamination)
            self.model_ = flag(exa=scored, mod=self.model_).mod
        return self

    def score_samples(self, X: Any) -> Floats:
        return -self._column(X, "score")

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        return np.where(self._column(X, "outlier"), -1, 1)

    @property
    def offset_(self) -> float:
        check_is_fitted(self)
        # Models that have a threshold for each group have no such attribute.
        return -float(self.model_.threshold)

    def _column(self, X: Any, role: ResultRole) -> Floats:
        check_is_fitted(self)
        values = operator("apply_model")(exa=X, mod=self.model_).exa.result(role)
        if values.has_nulls():
            # scikit-learn has no empty result, and such a row must not pass for normal.
            raise OddflowError(
                f"{counted(values.null_count(), 'row')} cannot be scored, because of gaps or an "
                "unseen group. Add Replace Missing Values to the process, or leave them out."
            )
        return np.asarray(values.to_numpy(), np.float64)
