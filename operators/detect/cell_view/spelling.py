"""Finding the common category that a rare one is a misspelling of."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from oddflow.engine.categories import UNSEEN, Categories
from oddflow.engine.points import Floats, Ints

_MOST_KNOWN = 1000
_TIMES_COMMONER = 8
_CLOSE_SHARE = 0.05
_LONGEST = 60
_NOT_DIGITS = "[^0-9]+"


class Speller:
    """A twin differs only in case, accents, spaces and punctuation, or else by one letter that
    was added, dropped, changed or moved. Other digits make another thing, not a misspelling."""

    def __init__(self, categories: Categories) -> None:
        self.column = categories.name
        self._categories, self._counts = categories, categories.counts
        # Among more values than are remembered, a near miss is just one more name.
        complete = self._counts.sum() == categories.rows
        common = np.sum(self._counts[:_MOST_KNOWN] >= _TIMES_COMMONER) * complete
        self._known = [_plain(value) for value in categories.values[:common]]
        self._digits = list({re.sub(_NOT_DIGITS, "", value) for value in self._known})
        # Two near misses are equal once each has lost a letter at most (Garbe's SymSpell).
        self._places: dict[str, int] = {}
        for place, value in enumerate(self._known):
            for key in _shortened(value):
                self._places.setdefault(key, place)
        # Where common values are near misses of each other, as codes are, so may rare ones be.
        self._are_codes = False
        close = sum(self._twin(value) != place for place, value in enumerate(self._known))
        self._are_codes = close > _CLOSE_SHARE * len(self._known)

    def twins(self, texts: pl.Series, places: Floats) -> Ints:
        """For each cell, at its place among the categories, the place of its twin or −1."""
        twins = np.full(len(places), -1)
        if self._known:
            if (self._seen >= 0).any():
                twins = np.append(self._seen, -1).take(
                    np.nan_to_num(places, nan=-1).astype(np.intp)
                )
            if len(rows := np.flatnonzero(places == UNSEEN)):
                unseen = texts.gather(rows).cast(pl.String)
                values = unseen.unique()
                found = self._twins(values, np.ones(len(values), np.int64))
                twins[rows] = unseen.replace_strict(values, found)
        return twins

    @cached_property
    def _seen(self) -> Ints:
        return self._twins(pl.Series(self._categories.values, dtype=pl.String), self._counts)

    def _twins(self, values: pl.Series, counts: Ints) -> Ints:
        twins, least = np.full(len(values), -1), counts * _TIMES_COMMONER
        possible = values.str.replace_all(_NOT_DIGITS, "").is_in(self._digits).to_numpy()
        rows = np.flatnonzero(possible & (least <= self._counts[0]))
        twins[rows] = [self._twin(_plain(value)) for value in values.gather(rows)]
        return np.where(least <= self._counts[twins], twins, -1)

    def _twin(self, value: str) -> int:
        places = {self._places[key] for key in _shortened(value) if key in self._places}
        near = (at for at in places if _one_slip(value, self._known[at], self._are_codes))
        return min(near, default=-1)


def _plain(value: str) -> str:
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", value.casefold()) if c.isalnum() or c in "+<>=%"
    )
    return plain or value


def _shortened(value: str) -> Iterator[str]:
    yield value
    if len(value) <= _LONGEST:
        yield from (value[:at] + value[at + 1 :] for at, c in enumerate(value) if c.isalpha())


def _one_slip(value: str, known: str, is_code: bool) -> bool:
    """In a code, another letter makes another code: DE is no misspelling of DK, nor H0T of H0R."""
    if value == known:
        return True
    if len(value) == len(known) and (is_code or any(map(str.isdigit, known))):
        return False
    if len(value) != len(known):
        return len(value) > len(known) or len(known) > 3
    start = next(at for at, letter in enumerate(value) if letter != known[at])
    swapped = value[start : start + 2] == known[start : start + 2][::-1]
    return (
        len(known) > 2 if swapped else len(known) > 3 and value[start + 1 :] == known[start + 1 :]
    )
