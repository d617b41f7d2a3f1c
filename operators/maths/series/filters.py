"""What the rows just before each row were like. No result depends on where a batch began."""

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.simd.compiled import kernel

LONGEST_WINDOW = 256
ROUNDING = 1e-9
"""Values that differ by less, in standard deviations, are the same."""


@kernel
def window_means(values: Floats, width: int) -> Floats:
    """The mean of the `width` rows that end at each. The first row stands in for those before it.

    Each sum is put together from runs that double in length. A running sum would remember the
    rounding of every value that had passed through it.
    """
    rows = values.shape[1]
    means, runs = np.zeros(values.shape), np.empty(rows + width)
    for column in range(len(values)):
        line, total = values[column], means[column]
        for row in range(rows + width - 1):
            runs[row] = line[max(row - width + 1, 0)] / width
        length, done = 1, 0
        while length <= width:
            if width & length:
                later = runs[done:]
                for row in range(rows):
                    total[row] += later[row]
                done += length
            later = runs[length:]
            for row in range(rows + width - 2 * length):
                runs[row] += later[row]
            length *= 2
    return means


@kernel
def filled(z: Floats) -> Floats:
    """A blank takes the last value before it, or 0 if that is longer ago than any window."""
    result = np.empty(z.shape)
    for column in range(len(z)):
        last, age = 0.0, 0
        for row in range(z.shape[1]):
            value = z[column, row]
            if value == value:
                last, age = value, 0
            else:
                last, age = last if age < LONGEST_WINDOW else 0.0, age + 1
            result[column, row] = last
    return result


@kernel
def unbroken_rows(times: Floats, z: Floats, shortest: float, longest: float) -> Ints:
    """How many rows, up to each, have followed each other in usual steps and with values."""
    counts, count, last = np.empty(len(times), np.int64), 0, times[0]
    for row in range(len(times)):
        is_usual = shortest <= times[row] - last <= longest
        count = min(count + 1, 2 * LONGEST_WINDOW) if is_usual else 1
        counts[row] = count
        for column in range(len(z)):
            if z[column, row] == z[column, row]:
                last = times[row]
                break
    return counts


@kernel
def standstills(z: Floats) -> Floats:
    """How many rows in a row have had each row's value."""
    runs = np.ones(z.shape)
    for column in range(len(z)):
        for row in range(1, z.shape[1]):
            if abs(z[column, row] - z[column, row - 1]) < ROUNDING:
                runs[column, row] = min(runs[column, row - 1] + 1, LONGEST_WINDOW)
    return runs


@kernel
def forecast_misses(z: Floats, usual: Floats, weights: Floats) -> Floats:
    """What an autoregression leaves. `weights` is (columns, terms): for a constant, the usual
    value of the row and of the one before, and then each earlier value."""
    misses = np.empty(z.shape)
    for column in range(len(z)):
        own, line, seasonal, left = weights[column], z[column], usual[column], misses[column]
        for row in range(len(line)):
            left[row] = line[row] - own[0] - own[1] * seasonal[row]
            left[row] -= own[2] * seasonal[max(row - 1, 0)]
        for lag in range(1, len(own) - 2):
            weight, later = own[lag + 2], left[lag:]
            for row in range(min(lag, len(line))):
                left[row] -= weight * line[0]
            for row in range(len(later)):
                later[row] -= weight * line[row]
    return misses


@kernel
def multiplied(matrix: Floats, values: Floats) -> Floats:
    """`matrix @ values`. Unlike BLAS, it adds in the same order however many rows there are."""
    products = np.zeros(values.shape)
    for start in range(0, values.shape[1], 512):
        for column in range(len(values)):
            total = products[column, start : start + 512]
            for other in range(len(values)):
                weight, line = matrix[column, other], values[other, start:]
                for row in range(len(total)):
                    total[row] += weight * line[row]
    return products
