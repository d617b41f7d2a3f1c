"""How well scores rank anomalies, how well flags catch them, and how well clusters separate."""

from typing import NamedTuple

import numpy as np

from oddflow.engine import parallel
from oddflow.engine.points import Bools, Floats, Ints, Points
from oddflow.operators.maths.clusters.assignment import squared_distances
from oddflow.operators.maths.clusters.centres import distances_to_own, group_means

_CENTRES_AT_ONCE = 64


class Ranking(NamedTuple):
    """For each distinct score, highest first, the rows of each class that score at least that."""

    scores: Floats
    anomalies: Ints
    normals: Ints

    @classmethod
    def of(cls, scores: Floats, anomalous: Bools) -> "Ranking":
        """Needs both classes, and no NaN."""
        # Sorting values twice is several times faster than sorting the rows by value once.
        ordered, of_anomalies = parallel.each(np.sort, [scores, scores[anomalous]])
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        distinct = ordered[starts]
        at_each = np.bincount(np.searchsorted(distinct, of_anomalies), minlength=len(distinct))
        anomalies = np.cumsum(at_each[::-1])
        return cls(distinct[::-1], anomalies, len(scores) - starts[::-1] - anomalies)

    @property
    def false_positive_rate(self) -> Floats:
        return self.normals / float(self.normals[-1])

    @property
    def recall(self) -> Floats:
        return self.anomalies / float(self.anomalies[-1])

    @property
    def precision(self) -> Floats:
        return self.anomalies / (self.anomalies + self.normals).astype(np.float64)

    @property
    def roc_line(self) -> tuple[Floats, Floats]:
        """Recall against the false-positive rate, from the origin."""
        return np.append(0, self.false_positive_rate), np.append(0, self.recall)

    @property
    def precision_line(self) -> tuple[Floats, Floats]:
        """Precision against recall, in the steps whose area is the average precision."""
        return np.append(0, np.repeat(self.recall, 2)[:-1]), np.repeat(self.precision, 2)

    @property
    def auc(self) -> float:
        """The area under the ROC curve, by trapezoids from the origin. It is the chance that an
        anomaly outscores a normal row, a tie counting half (Hanley and McNeil 1982)."""
        # Summed by parts, so that only the few steps which gain an anomaly count.
        steps, gains = self._gains()
        before = np.where(steps > 0, self.normals[steps - 1], 0)
        outscored = self.normals[-1] - (before + self.normals[steps]) / 2
        return float(gains @ outscored / self.anomalies[-1] / self.normals[-1])

    @property
    def average_precision(self) -> float:
        """Σ (recall_i − recall_i−1) · precision_i, without interpolation."""
        steps, gains = self._gains()
        return float(gains @ self._at(steps).precision / self.anomalies[-1])

    def precision_at(self, n: int) -> float:
        """The share of anomalies among the top `n`. Rows tied at the cut count in proportion."""
        rows = self.anomalies + self.normals
        n = min(n, int(rows[-1]))
        step = int(np.searchsorted(rows, n))
        above = (rows[step - 1], self.anomalies[step - 1]) if step else (0, 0)
        return float(np.interp(n, [above[0], rows[step]], [above[1], self.anomalies[step]]) / n)

    def thinned(self, most: int) -> "Ranking":
        """Enough points to draw: both ends of each of `most` even steps along each rate."""
        kept = [np.array([0, len(self.scores) - 1])]
        for counts in (self.anomalies, self.normals):
            reached = np.searchsorted(counts, np.linspace(0, counts[-1], most).astype(np.int64))
            kept += [reached, np.maximum(reached - 1, 0)]
        return self._at(np.unique(np.concatenate(kept)))

    def _at(self, steps: Ints) -> "Ranking":
        return Ranking(self.scores[steps], self.anomalies[steps], self.normals[steps])

    def _gains(self) -> tuple[Ints, Ints]:
        """The steps at which anomalies are met, and how many at each."""
        gains = np.diff(self.anomalies, prepend=0)
        steps = np.flatnonzero(gains)
        return steps, gains[steps]


class Confusion(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, flagged: Bools, anomalous: Bools) -> "Confusion":
        caught, flags, anomalies = map(np.count_nonzero, (flagged & anomalous, flagged, anomalous))
        spared = len(flagged) - flags - anomalies + caught
        return cls(*map(int, (caught, flags - caught, anomalies - caught, spared)))

    @property
    def precision(self) -> float:
        """TP / (TP + FP), or 0 if nothing is flagged."""
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_negatives, 1)

    @property
    def f1(self) -> float:
        mistakes = self.false_positives + self.false_negatives
        return 2 * self.true_positives / max(2 * self.true_positives + mistakes, 1)


class ClusterQuality(NamedTuple):
    clusters: int
    """Those that have rows."""
    sum_of_squares: float
    davies_bouldin: float | None
    """None for a single cluster."""


def cluster_quality(points: Points, labels: Ints) -> ClusterQuality:
    """Both measures are taken about the mean of each cluster's rows."""
    sizes, means = group_means(points, labels, int(labels.max()) + 1)
    squares = distances_to_own(points, labels, means)
    held = sizes > 0
    radii = np.bincount(labels, np.sqrt(squares))[held] / sizes[held]
    separation = davies_bouldin(means[held], radii) if len(radii) > 1 else None
    return ClusterQuality(len(radii), float(squares.sum()), separation)


def davies_bouldin(means: Floats, radii: Floats) -> float:
    """The mean over clusters i of max_j (r_i + r_j) / |m_i − m_j| (Davies and Bouldin 1979).

    As in scikit-learn, two clusters with one mean are not compared.
    """
    centres = Points(np.ascontiguousarray(means.T))

    def worst_overlaps(some: slice) -> Floats:
        gaps = np.sqrt(squared_distances(centres, means[some]))
        gaps[gaps == 0] = np.inf
        worst: Floats = ((radii[some, None] + radii) / gaps).max(axis=1)
        return worst

    worst = parallel.each(worst_overlaps, parallel.spans(len(means), _CENTRES_AT_ONCE))
    return float(np.concatenate(worst).mean())
