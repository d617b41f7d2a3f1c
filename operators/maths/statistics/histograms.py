"""Histogram-based outlier scores (Goldstein and Dengel 2012): a value in a low bin is odd."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from oddflow.engine import parallel
from oddflow.engine.points import LARGEST, Floats, Ints, Points
from oddflow.operators.maths.floats import FLAT, rounding
from oddflow.operators.maths.statistics.combining import total

Bins = NDArray[np.integer]

EDGE_TOLERANCE = 1e-9
"""A value this close to an edge, in bin widths, is on it: 0.3 is three bins of 0.1."""


def leeway(edges: Floats, widths: Floats) -> Floats:
    """How far a value may lie from an edge of bins this wide, and still be on it."""
    return EDGE_TOLERANCE * widths + rounding(edges)


@dataclass(frozen=True)
class Histograms:
    """One histogram a column, laid end to end. Bins are closed on the left, the last on both."""

    sizes: Ints
    """The number of bins in each column."""
    starts: Floats
    """Each bin's left edge."""
    ends: Floats
    """Each column's last right edge."""
    counts: Ints
    equal: bool
    """A column's bins have one width, so a value's bin is found by dividing."""
    counted: Sequence[Bins] = ()
    """If known, the bins of the rows that were counted, in (d, rows) blocks."""

    @classmethod
    def of_equal_width(
        cls, points: Points, sizes: Ints, lows: Floats, ends: Floats
    ) -> "Histograms":
        """Values beyond `lows` and `ends` count in the outer bins."""
        places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        starts = np.repeat(lows, sizes) + places * np.repeat((ends - lows) / sizes, sizes)
        empty = cls(sizes, starts, ends, np.zeros(len(starts), np.int64), equal=True)
        # Long enough that a task's counts cost less than its rows.
        task_rows = max(points.block_rows, 4 * int(sizes.max()))

        def count(rows: slice) -> tuple[Ints, Bins]:
            bins = empty.bins_at(points.offsets(rows, lows))
            return np.bincount(bins.ravel(), minlength=len(starts)), bins

        found = parallel.each(count, parallel.even_spans(points.n, task_rows))
        counts, counted = zip(*found, strict=True)
        return replace(empty, counts=np.sum(counts, axis=0), counted=counted)

    @classmethod
    def of_columns(cls, columns: Sequence[tuple[Floats, Ints]]) -> "Histograms":
        """From each column's edges and counts."""
        return cls(
            np.array([len(counts) for _, counts in columns]),
            np.concatenate([edges[:-1] for edges, _ in columns]),
            np.array([edges[-1] for edges, _ in columns]),
            np.concatenate([counts for _, counts in columns]),
            equal=False,
        )

    @cached_property
    def firsts(self) -> Ints:
        """Where each column's bins begin."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def stops(self) -> Floats:
        """Each bin's right edge."""
        stops = np.roll(self.starts, -1)
        stops[self.firsts + self.sizes - 1] = self.ends
        return stops

    @cached_property
    def mean_widths(self) -> Floats:
        widths = (self.ends - self.starts[self.firsts]) / self.sizes
        return np.where(widths > 0, widths, FLAT)

    @cached_property
    def _lenient_starts(self) -> Floats:
        widths = self.stops - self.starts
        narrower = np.minimum(widths, np.roll(widths, 1))
        narrower[self.firsts] = widths[self.firsts]
        return self.starts - leeway(self.starts, narrower)

    @cached_property
    def _lenient_ends(self) -> Floats:
        last_widths = self.ends - self.starts[self.firsts + self.sizes - 1]
        return self.ends + leeway(self.ends, last_widths)

    @cached_property
    def _tolerances(self) -> Floats:
        """Each column's leeway in bin widths, though never a real part of a bin."""
        furthest = np.maximum(np.abs(self.starts[self.firsts]), np.abs(self.ends))
        with np.errstate(over="ignore"):
            return np.minimum(leeway(furthest, self.mean_widths) / self.mean_widths, 1e-3)

    @cached_property
    def log_ratios(self) -> Floats:
        """log10(the column's tallest height / this bin's), with height = count / width.

        An empty bin gets NaN.
        """
        heights = np.log10(np.where(self.counts > 0, self.counts, np.nan))
        if not self.equal:
            widths = self.stops - self.starts
            heights -= np.log10(np.where(widths > 0, widths, FLAT))
        ratios: Floats = np.repeat(np.fmax.reduceat(heights, self.firsts), self.sizes) - heights
        return ratios

    @cached_property
    def ranks(self) -> Floats:
        """1 for a column's tallest bin, and equal bins from left to right; NaN if empty."""
        firsts = np.repeat(self.firsts, self.sizes)
        order = np.lexsort((self.log_ratios.round(12), firsts))
        return np.where(self.counts > 0, np.argsort(order) - firsts + 1, np.nan)

    def bins(self, block: Floats) -> Bins:
        """The bin that holds, or lies nearest to, each value of a (d, rows) block."""
        if self.equal:
            with np.errstate(over="ignore"):
                return self.bins_at(block - self.starts[self.firsts, None])
        inner = (self._lenient_starts[self._span(column)][1:] for column in range(len(block)))
        within = np.array([e.searchsorted(v, "right") for e, v in zip(inner, block, strict=True)])
        bins: Bins = within + self.firsts[:, None]
        return bins

    def bins_at(self, offsets: Floats) -> Bins:
        """The equal bins at these offsets from each column's first edge, which are overwritten."""
        with np.errstate(over="ignore"):
            offsets /= self.mean_widths[:, None]
        offsets += self._tolerances[:, None]
        narrow = np.min_scalar_type(len(self.starts))  # several times faster than 64 bits
        bins: Bins = offsets.clip(0, self.sizes[:, None] - 1.0, out=offsets).astype(narrow)
        bins += self.firsts[:, None].astype(narrow)
        return bins

    def terms(self, block: Floats, ranked: bool = False) -> Floats:
        """Each value's log ratio, or rank.

        A value in no occupied bin gets its column's worst plus log10(2 + g), where g is its
        distance from the nearest occupied bin, in bin widths.
        """
        table = self.ranks if ranked else self.log_ratios
        terms = table.take(self.bins(block), mode="clip")
        lows, highs = self._lenient_starts[self.firsts], self._lenient_ends
        outside = (block.min(axis=1) < lows) | (block.max(axis=1) > highs)
        for column in np.flatnonzero(outside | np.isnan(terms.max(axis=1))).tolist():
            values = block[column]
            stray = np.isnan(terms[column]) | (values < lows[column]) | (values > highs[column])
            worst = np.nanmax(table[self._span(column)])
            terms[column, stray] = worst + np.log10(2 + self._gaps(column, values[stray]))
        return terms

    def counted_totals(self, ranked: bool = False) -> Floats:
        """The sum of the terms of each row that was counted, without finding its bins again."""
        table = self.ranks if ranked else self.log_ratios
        totals = parallel.each(lambda bins: total(table.take(bins, mode="clip")), self.counted)
        return np.concatenate(totals)

    def _span(self, column: int) -> slice:
        return slice(self.firsts[column], self.firsts[column] + self.sizes[column])

    def _gaps(self, column: int, values: Floats) -> Floats:
        span = self._span(column)
        occupied = self.counts[span] > 0
        starts = np.append(self.starts[span][occupied], np.inf)
        stops = np.append(-np.inf, self.stops[span][occupied])
        after = np.searchsorted(starts, values)
        with np.errstate(over="ignore"):
            gaps = np.minimum(starts[after] - values, values - stops[after])
            widths: Floats = np.clip(gaps / self.mean_widths[column], 0, LARGEST)
        return widths


def equal_count_bins(column: Floats, bins: int) -> tuple[Floats, Ints]:
    """Edges and counts of bins that hold about q = ⌊n / bins⌋ rows and never split equal values.

    A bin closes once it holds q rows, or before a value that alone has more.
    """
    quota = max(len(column) // bins, 1)
    values, repeats = np.unique(column, return_counts=True)
    before = np.append(0, np.cumsum(repeats))
    crowded = np.append(np.flatnonzero(repeats > quota), len(values))
    opens = [0]
    while True:
        full = before.searchsorted(before[opens[-1]] + quota)
        following = min(full, crowded[crowded.searchsorted(opens[-1], "right")])
        if following >= len(values) - 1:  # The maximum alone would make a bin of no width.
            return np.append(values[opens], values[-1]), np.diff(before[[*opens, len(values)]])
        opens.append(following)
