"""Power transforms that bring a skewed column nearer to a normal curve.

Box and Cox (1964): (xᵖ − 1) / p, which is log x at p = 0. Yeo and Johnson (2000): the same of
1 + x for x ≥ 0, and its mirror image with power 2 − p below 0.
"""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from oddflow.engine.points import LARGEST, Bools, Floats
from oddflow.operators.maths.statistics.scaling import finite, summarise

Family = Literal["none", "log", "square_root", "box_cox", "yeo_johnson"]

_FIT_VALUES = 10_000
_MAX_POWER = 5
_LEAST_RELATIVE_SPREAD = 1e-7
_OUTSIDE_DEVIATIONS = 6
_NORMAL_ENOUGH = 0.005
_WORTHWHILE = 0.7


@dataclass(frozen=True)
class Curve:
    """A family's formula of u = (x − origin) / unit, continued so that odd values stay odd."""

    family: Family
    power: float = 1.0
    origin: float = 0.0
    unit: float = 1.0
    low: float = 0.0
    high: float = 0.0
    """The range of u in training."""
    deviation: float = 1.0
    """Of the results in training."""

    def forward(self, values: Floats) -> Floats:
        if self.family == "none":
            return values
        with np.errstate(all="ignore"):
            u = (values - self.origin) / self.unit
            result = self.formula(u)
            for end, beyond in self._flat_ends(u):
                result[beyond] = self._at(end) + self._slope(end) * (u[beyond] - end)
            if self.family != "yeo_johnson":
                outside = u < 0 if self.family == "square_root" else u <= 0
                depth = np.log1p(-u[outside] / max(self.high, 1e-300))
                result[outside] = self._at(self.low) - self.deviation * (
                    _OUTSIDE_DEVIATIONS + depth
                )
            if not np.isfinite(result).all():
                result = np.where(np.isfinite(values), np.clip(result, -LARGEST, LARGEST), np.nan)
        return result

    def backward(self, results: Floats) -> Floats:
        """Exact within the range of training, and held to that range."""
        if self.family == "none":
            return results
        y = np.clip(results, self._at(self.low), self._at(self.high))
        if self.family == "square_root":
            u = y**2
        elif self.family == "yeo_johnson":
            u = np.expm1(_unbent(np.abs(y), np.where(y < 0, 2 - self.power, self.power))) * np.sign(
                y
            )
        else:
            u = np.exp(_unbent(y, np.array(self.power)))
        return u * self.unit + self.origin

    def formula(self, u: Floats) -> Floats:
        if self.family == "square_root":
            return np.sqrt(u)
        if self.family != "yeo_johnson":
            return _bent(np.log(u), self.power)
        logs = np.log1p(np.abs(u))
        if (u >= 0).all():
            return _bent(logs, self.power)
        return np.where(u < 0, -_bent(logs, 2 - self.power), _bent(logs, self.power))

    def _at(self, u: float) -> float:
        return float(self.formula(np.array([u]))[0])

    def log_slopes(self, u: Floats) -> Floats:
        """The logarithm of the derivative of a Box-Cox or Yeo-Johnson formula."""
        logs: Floats = (
            np.sign(u) * np.log1p(np.abs(u)) if self.family == "yeo_johnson" else np.log(u)
        )
        return logs * (self.power - 1)

    def _slope(self, u: float) -> float:
        return float(np.exp(self.log_slopes(np.array([u])))[0])

    def _flat_ends(self, u: Floats) -> list[tuple[float, Bools]]:
        """Where the formula levels off, and would hide the wildest values, its tangent goes on."""
        if self.power < 0:
            return [(self.high, u > self.high)]
        return [(self.low, u < self.low)] if self.family == "yeo_johnson" and self.power > 2 else []


def fit_curve(values: Floats, family: Family | None) -> Curve:
    """The curve of `family` for the finite `values`, or without one the best curve of any."""
    values = finite(values)
    summary = summarise([values])
    if not summary.n or (summary.constant and family not in ("log", "square_root")):
        return Curve("none")
    if len(values) > _FIT_VALUES:
        values = values[np.random.default_rng(0).choice(len(values), _FIT_VALUES, replace=False)]
    sample, ends = np.sort(values), np.array([summary.low, summary.high])
    with np.errstate(all="ignore"):
        return _fitted(family, sample, ends) if family else _best(sample, ends)


def _best(sample: Floats, ends: Floats) -> Curve:
    """The simplest curve that no later one clearly beats in the Shapiro-Francia statistic."""
    from scipy.special import ndtri

    normal_scores = ndtri((np.arange(len(sample)) + 0.625) / (len(sample) + 0.25))

    def misfit(curve: Curve) -> float:
        results = curve.forward(sample)
        results = results / np.abs(results).max()
        return float(1 - np.corrcoef(results, normal_scores)[0, 1] ** 2)

    best = Curve("none")
    least = misfit(best)
    for family in get_args(Family)[1:]:
        # A sample from a true normal curve misfits by about 2.5 / n.
        if least > max(_NORMAL_ENOUGH, 2.5 / len(sample)):
            curve = _fitted(family, sample, ends)
            if (own := misfit(curve)) < _WORTHWHILE * least:
                best, least = curve, own
    return best


def _fitted(family: Family, sample: Floats, ends: Floats) -> Curve:
    """The curve in the first of `_frames` where its results neither overflow nor round flat."""
    for origin, unit in _frames(family, sample, *map(float, ends)):
        u, (low, high) = (sample - origin) / unit, (ends - origin) / unit
        curve = Curve(family, 0.0, origin, unit, float(low), float(high))
        if family in ("box_cox", "yeo_johnson"):
            curve = replace(curve, power=_likeliest_power(curve, u))
        results = summarise([curve.formula(u)])
        precise = results.deviation > _LEAST_RELATIVE_SPREAD * abs(results.mean)
        if precise and results.n == len(u) and max(-results.low, results.high) < 1e100:
            break
    return replace(curve, deviation=results.deviation or 1.0)


def _frames(family: Family, sample: Floats, low: float, high: float) -> list[tuple[float, float]]:
    """Origins and units to try: the textbook's, then one that brings the values near 1."""
    median, width = float(sample[len(sample) // 2]), high - low
    if family == "square_root":
        return [(min(low, 0.0), 1.0)]
    if family == "yeo_johnson":
        return [(0.0, 1.0), (median, summarise([sample]).deviation or width)]
    origin = 0.0
    if low <= 0:
        # log(1 + x) suits counts, but not values that 1 would dwarf or be lost in.
        origin = low - (1.0 if 1 <= width < 1e9 else (median - low or width or abs(low) or 10) / 10)
    return [(origin, 1.0)] if family == "log" else [(origin, 1.0), (origin, median - origin)]


def _likeliest_power(curve: Curve, u: Floats) -> float:
    """Maximises −(n/2)·log var(y) + Σ log y′, the normal likelihood of the untransformed values."""
    from scipy.optimize import minimize_scalar

    mean_log = float(replace(curve, power=2.0).log_slopes(u).mean())

    def cost(power: float) -> float:
        variance = replace(curve, power=power).formula(u).var()
        return (
            float(np.log(variance) / 2 - (power - 1) * mean_log) if 0 < variance < np.inf else 1e9
        )

    return float(minimize_scalar(cost, bounds=(-_MAX_POWER, _MAX_POWER), method="bounded").x)


def _bent(logs: Floats, power: float) -> Floats:
    """(xᵖ − 1) / p, from log x."""
    return np.expm1(power * logs) / power if power else logs


def _unbent(results: Floats, powers: Floats) -> Floats:
    """log x, from (xᵖ − 1) / p."""
    return np.where(powers == 0, results, np.log1p(powers * results) / powers)
