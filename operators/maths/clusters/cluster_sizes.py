"""Which clusters are large enough to stand for normal rows. The biggest always is."""

import numpy as np

from oddflow.engine.points import Bools, Ints

_ROUNDING = 1e-9  # Keeps an exact boundary on the large side.


def large_by_alpha_beta(sizes: Ints, alpha: float, beta: float) -> Bools:
    """The rule of He, Xu and Deng (2003).

    Going down the sizes, stop once they hold `alpha` percent of the rows or the next is `beta`
    times smaller. Clusters of equal size are treated alike.
    """
    ranked = np.sort(sizes[sizes > 0])[::-1]
    covers = 100 * np.cumsum(ranked) >= alpha * ranked.sum() - _ROUNDING
    with np.errstate(over="ignore"):
        drops = ranked >= beta * np.append(ranked[1:], 0) - _ROUNDING
    large: Bools = sizes >= ranked[np.argmax(covers | drops)]
    return large


def large_by_gamma(sizes: Ints, gamma: float) -> Bools:
    """The rule of Amer and Goldstein (2012): at least `gamma` times the average size."""
    large: Bools = sizes * np.count_nonzero(sizes) >= gamma * sizes.sum() - _ROUNDING
    return large & (sizes > 0)
