"""The line that sums up a model."""

import math

from oddflow.engine.errors import counted
from oddflow.engine.model import AnomalyModel, Model
from oddflow.operators.cluster.centroids import CentroidModel
from oddflow.operators.cluster.k_means import KMeansModel
from oddflow.operators.detect.clustering_models import HostedModel
from oddflow.operators.detect.gaussian_models import GaussianModel
from oddflow.operators.scoring.wording import readable


def model_facts(model: Model) -> list[str]:
    facts = []
    if isinstance(model, AnomalyModel) and model.threshold is not None:
        facts.append(f"threshold {readable(model.threshold, 6)}")
    elif isinstance(model, AnomalyModel) and model.thresholds_by_group:
        facts.append("a threshold for each group")
    if isinstance(model, GaussianModel):
        facts.append(f"epsilon {_power_of_e(model.log_epsilon)}")
        facts += [] if model.f1 is None else [f"F1 {model.f1:.3f}"]
    if isinstance(model, CentroidModel | HostedModel):
        facts.append(counted(len(model.sizes), "cluster"))
    if isinstance(model, HostedModel):
        facts.append(f"{model.large.sum():,} large")
    if isinstance(model, KMeansModel):
        facts.append(f"sum of squares {readable(model.sum_of_squares)}")
    if steps := dict.fromkeys(fitted.transform.title for fitted in model.preparation):
        facts.append(f"replays {', '.join(steps)}")
    return facts or [f"reads {counted(len(model.raw_columns), 'column')}"]


def _power_of_e(logarithm: float) -> str:
    """Right even where the number itself would underflow."""
    if abs(logarithm) < 700:
        return readable(math.exp(logarithm))
    exponent, fraction = divmod(logarithm / math.log(10), 1)
    return f"{10**fraction:.4g}e{exponent:.0f}"
