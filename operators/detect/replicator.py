"""Detect Outlier (Replicator Network)."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector
from oddflow.engine.explanation import Reasons
from oddflow.engine.features import check_magnitudes, usual_values
from oddflow.engine.model import PointModel
from oddflow.engine.parameters import Count, Seed
from oddflow.engine.points import Floats, Points
from oddflow.engine.record import Shape
from oddflow.operators.maths.statistics.scaling import divisor, summarise

_BATCH_ROWS = 128
_FARTHEST = 1e150  # standard deviations, whose square is still finite
_TRAINED_WITHIN = 4.0  # standard deviations; a wild row would otherwise be learned first


class ReplicatorModel(PointModel, kind="detect_outlier_replicator"):
    """Each layer has a row of weights for each of its inputs, and then one of biases."""

    scale: Annotated[Floats, Shape("d", least=5e-324)]
    widening: Annotated[Floats, Shape("d + 1", "hidden")]
    narrowing: Annotated[Floats, Shape("hidden + 1", "bottleneck")]
    rewidening: Annotated[Floats, Shape("bottleneck + 1", "hidden")]
    output: Annotated[Floats, Shape("hidden + 1", "d")]

    def score_points(self, points: Points) -> Floats:
        def mean_square(block: Floats) -> Floats:
            return sum(self._errors(block) ** 2, np.zeros(block.shape[1])) / points.d

        return points.map_rows(mean_square)

    def reasons(self, points: Points) -> Reasons:
        values = points.matrix()
        errors = self._errors(values)
        return Reasons(errors**2, values - errors * self.scale[:, None])

    def _errors(self, block: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = (block - self.usual[:, None]) / self.scale[:, None]
        signals = scaled = np.clip(scaled, -_FARTHEST, _FARTHEST)
        for layer in (self.widening, self.narrowing, self.rewidening):
            signals = np.tanh(_through(layer, signals))
        return scaled - _through(self.output, signals)


def _through(layer: Floats, signals: Floats) -> Floats:
    """Input by input: a matrix product rounds differently with the number of rows."""
    total = np.repeat(layer[-1][:, None], signals.shape[1], axis=1)
    for weights, signal in zip(layer[:-1], signals, strict=True):
        total += weights[:, None] * signal
    return total


class DetectOutlierReplicator(
    Detector, key="detect_outlier_replicator", title="Detect Outlier (Replicator Network)"
):
    """Score each row by how badly a small neural network copies it through a narrow layer.

    The network (Hawkins and others, 2002; also called an autoencoder) learns the relations that
    most rows share, curved ones too. The score is the mean squared error, in standard deviations.
    """

    hidden: Annotated[Count, Field(le=1000)] = 32
    """The units in the layers before and after the narrow one."""
    bottleneck: Annotated[Count, Field(le=1000)] | None = None
    """The units in the narrow layer. By default, the square root of the number of columns."""
    training_steps: Annotated[Count, Field(le=1_000_000)] = 2000
    """How many batches of 128 random rows it learns from, however long the table is."""
    seed: Seed | None = None
    """For the first weights and the batches. By default, the process's seed."""

    def fit(self, ctx: Context, rows: Rows) -> ReplicatorModel:
        from sklearn.neural_network import MLPRegressor

        check_magnitudes(rows)
        points, rng = rows.points, np.random.default_rng(ctx.seed)
        usual, summaries = usual_values(points), points.map_columns(lambda c: summarise([c]))
        scale = np.array([divisor(summary, summary.deviation) for summary in summaries])
        network = MLPRegressor(
            hidden_layer_sizes=(self.hidden, self.bottleneck or math.isqrt(points.d), self.hidden),
            activation="tanh",
            batch_size=_BATCH_ROWS,
            learning_rate_init=0.003,
            shuffle=False,
            random_state=int(rng.integers(2**32)),
        )
        for done in range(0, self.training_steps, 100):
            ctx.progress(done / self.training_steps)
            drawn = rng.integers(points.n, size=min(100, self.training_steps - done) * _BATCH_ROWS)
            batch = ((points.matrix(drawn).T - usual) / scale).clip(
                -_TRAINED_WITHIN, _TRAINED_WITHIN
            )
            network.partial_fit(batch, batch if points.d > 1 else batch[:, 0])
        layers = map(np.vstack, zip(network.coefs_, network.intercepts_, strict=True))
        names = ("widening", "narrowing", "rewidening", "output")
        weights: dict[str, Any] = dict(zip(names, layers, strict=True))
        return ReplicatorModel(basis=rows.basis, usual=usual, scale=scale, **weights)
