"""A series' season, and the value that it leads one to expect.

Everything here goes by the clock and not by counting rows, so gaps and uneven steps shift nothing.
"""

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.series.rows import Series, quantiles, sampled
from oddflow.operators.maths.simd.compiled import kernel

DAY = 86_400e6
WEEK, YEAR = 7 * DAY, 365.25 * DAY
CALENDAR = (DAY, WEEK, 52 * WEEK, YEAR)
PEERS = 5
"""The seasons that a row is compared with."""
LONGEST_SEASON = 20_200
"""In rows: a week of half minutes."""

_LEVEL_ROWS = 15
_SHORTEST_SEASON = 3.5
_GAIN = 0.9
_CELLS = 2048
_TRIED_ROWS = 512


def find_season(series: Series, z: Floats, step: float) -> float:
    """The period, or 0.

    The calendar's periods are tried first, then the autocorrelation's. One is taken if a row is
    more like that a period earlier than like that half a period earlier, and if it does better
    than those before it.
    """
    clock, rows = series.clock, sampled(0, series.length, _TRIED_ROWS)

    def error(lag: float) -> tuple[float, float]:
        """With its standard error."""
        earlier = _rows_before(clock, rows, lag, step)
        found = earlier >= 0
        if found.mean() < 0.25:
            return np.inf, 0.0
        changes = z[:, rows[found]] - z[:, earlier[found]]
        misses = np.abs(changes - quantiles(changes, 0.5).T)  # less any trend
        misses = np.minimum(misses, quantiles(misses, 0.95).T).sum(axis=0)
        return float(misses.mean()) + 1e-6, float(misses.std() / np.sqrt(len(misses)))

    span = clock[-1] - clock[0] + step
    longest = min(span / 2, LONGEST_SEASON * step)
    best, least = 0.0, np.inf
    for period in (*(CALENDAR if series.is_dated else ()), _repeating_lag(clock, z, step)):
        if _SHORTEST_SEASON * step <= period <= longest and period != best:
            own, by_chance = error(period)
            unlike = error(period / 2)[0]
            if 8 * step < period > span / 8:  # Even a random walk seems to repeat a few times.
                unlike = min(unlike, error(period / 8)[0] * (1.5 if period in CALENDAR else 1))
            if own < _GAIN * min(least, unlike - 4 * by_chance):
                best, least = period, own
    return best


@kernel
def _row_at(clock: Floats, start: int, stop: int, guess: int, time: float, slack: float) -> int:
    """The row nearest to `time`, or -1 if none is within `slack` of it."""
    if start <= guess < stop and clock[guess] == time:
        return guess
    if start >= stop or time < clock[start] - slack or time > clock[stop - 1] + slack:
        return -1
    low, high = start, stop - 1
    while high - low > 1:
        middle = (low + high) // 2
        if clock[middle] < time:
            low = middle
        else:
            high = middle
    row = low if time - clock[low] <= clock[high] - time else high
    return row if abs(clock[row] - time) <= slack else -1


@kernel
def _slack(period: float, step: float) -> float:
    return max(0.6 * step, min(period / 48, 3 * step))


@kernel
def _rows_before(clock: Floats, rows: Ints, lag: float, step: float) -> Ints:
    found, slack, back = np.empty(len(rows), np.int64), _slack(lag, step), int(lag / step)
    for k, row in enumerate(rows):
        found[k] = _row_at(clock, 0, row, row - back, clock[row] - lag, slack)
    return found


def _repeating_lag(clock: Floats, z: Floats, step: float) -> float:
    """The first lag at which the autocorrelation peaks about as high as it ever does, or 0.

    Short periods are looked for in the last rows, and long ones in the means of coarser cells.
    """
    span = min((clock[-1] - clock[0]) / step + 1, 16.0 * len(clock))
    width, best, highest = 1.0, 0.0, 0.0
    while True:
        lag, height = _peak(
            _autocorrelation(clock, z, width * step, int(min(span / width, _CELLS)))
        )
        if _GAIN * height > highest:
            best, highest = lag * width * step, height
        if span <= width * _CELLS:
            return best
        width = min(8 * width, np.ceil(span / _CELLS))


@kernel
def _autocorrelation(clock: Floats, z: Floats, cell: float, cells: int) -> Floats:
    """Of the last `cells` cells without their trend, up to a third as many, over all columns."""
    most = cells // 3 + 2
    total, middle = np.zeros(most), (cells - 1) / 2
    for column in range(len(z)):
        counts, means = np.zeros(cells), np.zeros(cells + most)
        for row in range(len(clock) - 1, -1, -1):
            place = (clock[-1] - clock[row]) / cell + 0.5
            if not 0 <= place < cells:
                break
            counts[int(place)] += 1
            means[int(place)] += min(max(z[column, row], -3), 3)
        filled = level = slope = leverage = energy = 1e-9
        for k in range(cells):
            if counts[k]:
                means[k] /= counts[k]
                filled, level = filled + 1, level + means[k]
        for k in range(cells):
            if counts[k]:
                means[k] -= level / filled
                slope, leverage = slope + means[k] * (k - middle), leverage + (k - middle) ** 2
        for k in range(cells):
            if counts[k]:
                means[k] -= slope / leverage * (k - middle)
                energy += means[k] ** 2
        for k in range(cells):
            weight, later = means[k] / (energy + 1e-6), means[k:]
            for lag in range(most):
                total[lag] += weight * later[lag]
    return total


def _peak(correlation: Floats) -> tuple[int, float]:
    """A peak's height is its correlation plus its rise from the lowest before it."""
    here, rises = correlation[1:-1], (correlation - np.minimum.accumulate(correlation))[1:-1]
    is_peak = (correlation[:-2] < here) & (here >= correlation[2:])
    is_peak &= np.minimum(here, rises) > 0.15 * correlation[0] + 1e-9
    is_peak[: int(_SHORTEST_SEASON)] = False
    if not is_peak.any():
        return 0, 0.0
    heights = is_peak * (here + rises) / correlation[0]
    first = int(np.argmax(heights > 0.85 * heights.max()))
    return first + 1, float(heights[first])


@kernel
def _median(values: Floats, count: int) -> float:
    """Of the first few, which it sorts without a branch that depends on them."""
    for end in range(1, count):
        carried = values[end]
        for k in range(end):
            values[k], carried = min(values[k], carried), max(values[k], carried)
        values[end] = carried
    return float(values[count // 2] + values[(count - 1) // 2]) / 2


@kernel
def expected_values(
    clock: Floats,
    z: Floats,
    first: int,
    offset: int,
    period: float,
    step: float,
    window: int,
    reach: int,
    hindsight: bool,
) -> Floats:
    """The median, over the nearest seasons, of the value at the same phase plus the median change
    since then in the `window` rows just before. Without a season, the median of those rows.

    Each season brings its own change, so a trend cancels, and a level shift has no echo. No row
    further back than `reach` is looked at. NaN before `first`, and where no row compares.
    """
    expected, stop = np.full(z.shape, np.nan), len(clock)
    peers, seasons = np.empty(2 * PEERS, np.int64), np.empty(2 * PEERS, np.int64)
    recent, then = np.empty(_LEVEL_ROWS, np.int64), np.empty(_LEVEL_ROWS, np.int64)
    changes, measured = np.empty((2 * PEERS, len(z))), np.full(2 * PEERS, -1)
    few = np.empty(_LEVEL_ROWS)
    slack, stride = _slack(period, step), max(window // 8, 1)
    for row in range(first, stop):
        # The level is measured anew every `stride` rows, counted from the series' start.
        anchor = max(row - (row + offset) % stride, 0)
        if hindsight:
            anchor = min(max(anchor, window), stop)
        found, low = 0, max(anchor - reach, 0)
        for k in range(0, 2 * PEERS if period else 1, 1 if hindsight else 2):
            if found > PEERS:
                break
            lag = period * (k // 2 + 1) * (-1 if k % 2 else 1)
            high, back = stop if hindsight else row, int(lag / step)
            peer = _row_at(clock, low, high, row - back, clock[row] - lag, slack) if lag else row
            if peer < 0 or (lag and peer == row):
                continue
            if measured[k] != anchor:
                measured[k], pairs, rows = anchor, 0, min(window, anchor)
                for j in range(min(rows, _LEVEL_ROWS)):
                    at = anchor - 1 - j * max(rows, _LEVEL_ROWS) // _LEVEL_ROWS
                    high = stop if hindsight else at
                    twin = _row_at(clock, low, high, at - back, clock[at] - lag, slack)
                    recent[pairs], then[pairs] = at, twin
                    pairs += twin >= 0 or not lag
                for column in range(len(z)):
                    for j in range(pairs):
                        few[j] = z[column, recent[j]] - (z[column, then[j]] if lag else 0)
                    changes[k, column] = _median(few, pairs) if pairs else np.nan
            if changes[k, 0] == changes[k, 0]:
                peers[found], seasons[found] = peer, k
                found += 1
        for column in range(len(z) if found else 0):
            for j in range(found):
                few[j] = changes[seasons[j], column] + (z[column, peers[j]] if period else 0)
            middle = _median(few, found)
            # Of two peers either may be the odd one, so the row may side with the other.
            expected[column, row] = (
                min(max(z[column, row], few[0]), few[1]) if found == 2 else middle
            )
    return expected
