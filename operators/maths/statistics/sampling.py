"""Drawing rows at random, in exact numbers."""

from collections.abc import Sequence

import numpy as np

from oddflow.engine.points import Bools, Ints


def spread_order(strata: Ints, rng: np.random.Generator) -> Ints:
    """A random order of the rows in which every stretch holds each stratum in its share.

    The rows of a stratum of m are shuffled and stood at (i + u) / m, with one random u for the
    stratum: systematic sampling (Madow and Madow, 1944), for every sample size at once.
    """
    shuffled = rng.permutation(len(strata))
    sizes = np.bincount(strata)
    if len(sizes) < 2:
        return shuffled
    # Small whole numbers get a radix sort.
    grouped = shuffled[
        np.argsort(strata[shuffled].astype(np.min_scalar_type(len(sizes))), kind="stable")
    ]
    starts = np.cumsum(sizes) - sizes - rng.random(len(sizes))
    stands = (np.arange(len(strata)) - np.repeat(starts, sizes)) / np.repeat(sizes, sizes)
    return grouped[np.argsort(stands, kind="stable")]


def cut(rows: Ints, shares: Sequence[float]) -> list[Ints]:
    """`rows` in consecutive parts with these shares of them, and a last part with the rest."""
    return np.split(rows, np.floor(np.cumsum(shares) * len(rows) + 0.5).astype(int))


def marked(rows: Ints, length: int) -> Bools:
    """`rows` as a mask, which takes them in their first order, and faster than positions do."""
    mask = np.zeros(length, bool)
    mask[rows] = True
    return mask
