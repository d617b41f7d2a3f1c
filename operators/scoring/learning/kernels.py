"""The two loops that score every row after each verdict."""

import numpy as np

from oddflow.engine.points import Floats, Ints
from oddflow.operators.maths.simd.compiled import kernel
from oddflow.operators.scoring.learning.scales import Singles

TILE = 512


@kernel
def add_effects(
    positions: Singles, table: Floats, zeros: Ints, start: int, stop: int, sums: Floats
) -> None:
    """Add each column's part of `table`, which has its position 0 at `zeros`, and a spare end."""
    for column in range(len(positions)):
        for row in range(start, stop):
            whole = np.floor(positions[column, row])
            slot = zeros[column] + int(whole)
            part = positions[column, row] - whole
            sums[row] += table[slot] + part * (table[slot + 1] - table[slot])


@kernel
def squared_distances(
    positions: Singles,
    sizes: Singles,
    start: int,
    stop: int,
    their_positions: Singles,
    their_sizes: Singles,
) -> Floats:
    """(their rows, our rows). Cells with different codes lie along different axes.

    The inner loops run over our rows, so they vectorise, and a row's sum is the same in any batch.
    """
    distances = np.zeros((their_sizes.shape[1], stop - start))
    for column in range(len(sizes)):
        own = sizes[column, start:stop].astype(np.float64)
        codes = np.minimum(positions[column, start:stop], 0).astype(np.float64)
        all_numbers = not codes.any()
        for other in range(their_sizes.shape[1]):
            size, code = float(their_sizes[column, other]), min(their_positions[column, other], 0)
            sums = distances[other]
            if all_numbers and code == 0:
                for row in range(len(own)):
                    gap = own[row] - size
                    sums[row] += gap * gap
            else:
                for row in range(len(own)):
                    gap = own[row] - size
                    sums[row] += gap * gap
                    sums[row] += 0.0 if codes[row] == code else 2 * own[row] * size
    return distances


@kernel
def to_closeness(distances: Floats, reach: float) -> None:
    """(1 + distance / 2·reach)⁻⁴ in place: near exp(−2·distance / reach), and far cheaper."""
    flat, rate = distances.reshape(-1), 0.5 / reach
    for at in range(len(flat)):
        root = 1 / (1 + rate * np.sqrt(max(flat[at], 0.0)))
        flat[at] = (root * root) * (root * root)


@kernel
def add_weighted(closeness: Floats, weights: Floats, sums: Floats) -> None:
    for other in range(len(weights)):
        for row in range(len(sums)):
            sums[row] += weights[other] * closeness[other, row]
