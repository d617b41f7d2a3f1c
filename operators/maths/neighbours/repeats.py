"""Finding, for each row, the latest earlier one with nearly the same amount."""

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.simd.compiled import kernel

_ROUNDING = 4 * float(np.finfo(np.float64).eps)


def latest_alike(groups: Ints, amounts: Floats, tolerance: float) -> Ints:
    """The last row before each that is of its group and within `tolerance` of it, or -1."""
    # Complex numbers sort by their real part first, so each row's likes lie in one stretch.
    keys = groups + 1j * amounts
    order = np.argsort(keys)
    keys = keys[order]
    reach = 1j * (tolerance and tolerance + _ROUNDING * (tolerance + np.abs(keys.imag)))
    starts, ends = np.searchsorted(keys, keys - reach), np.searchsorted(keys, keys + reach, "right")
    return _latest_within(np.argsort(order), starts, ends)


@kernel
def _latest_within(places: Ints, starts: Ints, ends: Ints) -> Ints:
    """A segment tree holds the latest row of each stretch, so no row is compared with all."""
    n = len(places)
    tree, latest = np.full(2 * n, -1, np.int64), np.full(n, -1, np.int64)
    for row in range(n):
        low, high = starts[places[row]] + n, ends[places[row]] + n
        while low < high:
            if low & 1:
                latest[row] = max(latest[row], tree[low])
            if high & 1:
                latest[row] = max(latest[row], tree[high - 1])
            low, high = (low + 1) // 2, high // 2
        node = places[row] + n
        while node:
            tree[node] = row
            node //= 2
    return latest
