"""Errors to plant in real tables, and synthetic tables with nothing wrong in them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

EVERYDAY = ("slip", "zero", "sign", "relation", "category", "typo", "blank")
FURTHER = ("swap", "unit", "transposed", "repeated digit", "placeholder", "unknown", "case")


class Planted(NamedTuple):
    table: pl.DataFrame
    columns: list[tuple[str, ...]]
    """For each row, those that were changed."""
    kinds: list[str]

    @property
    def wrong(self) -> Any:
        return np.array(self.kinds) != ""


def plant(table: pl.DataFrame, kinds: Sequence[str], seed: int = 0) -> Planted | None:
    """An error in 1% of the rows, and at least 14. None if under three kinds suit the table."""
    rng, n = np.random.default_rng(seed), len(table)
    numbers = [c.name for c in table if c.dtype.is_numeric() and c.n_unique() > 20]
    targets = _targets(table, numbers)
    possible = [kind for kind in kinds if targets[kind]]
    if len(possible) < 3:
        return None
    table = table.with_columns(pl.col(numbers).cast(pl.Float64))
    cells = table.to_dict(as_series=False)
    columns: list[tuple[str, ...]] = [()] * n
    planted = [""] * n
    for turn, row in enumerate(rng.choice(n, max(14, n // 100), replace=False)):
        kind = possible[turn % len(possible)]
        name = str(rng.choice(targets[kind]))
        if (value := cells[name][row]) is None:
            continue
        if kind == "swap":
            other = numbers[numbers.index(name) + 1]
            changes = {name: cells[other][row], other: value}
        else:
            changes = {name: _wrong(kind, value, table[name].drop_nulls(), rng)}
        if changes[name] != value:
            columns[row], planted[row] = tuple(changes), kind
            for changed, wrong in changes.items():
                cells[changed][row] = wrong
    return Planted(pl.DataFrame(cells, table.schema), columns, planted)


def _targets(table: pl.DataFrame, numbers: list[str]) -> dict[str, list[str]]:
    """The columns that each kind of error can befall."""
    texts = [c.name for c in table if c.dtype == pl.String and 2 <= c.n_unique() <= len(c) // 20]
    positive = [name for name in numbers if table[name].drop_nulls().gt(0).all()]
    return {
        **dict.fromkeys(("slip", "zero", "sign", "unit", "transposed", "repeated digit"), positive),
        **dict.fromkeys(("typo", "unknown", "case"), texts),
        "relation": _correlated(table, numbers),
        "category": [name for name in texts if _determined(table, name, texts)],
        "blank": [name for name in numbers + texts if not table[name].null_count()],
        "swap": numbers[:-1],
        "placeholder": numbers,
    }


def _wrong(kind: str, value: Any, column: pl.Series, rng: Generator) -> Any:
    match kind:
        case "slip":
            return value * float(rng.choice([10, 100, 0.1, 0.01]))
        case "zero":
            return 0.0
        case "sign":
            return -value
        case "relation":  # an ordinary value, half the column away from the true one
            share = (column < value).sum() / len(column)
            return column.sort()[int((share + 0.5) % 1 * (len(column) - 1))]
        case "category":
            return str(rng.choice(column.filter(column != value).head(500).to_list()))
        case "typo":
            at = rng.integers(len(value) or 1)
            return value[:at] + "x" + value[at:]
        case "unit":  # pounds, inches, minutes and grams
            return value * float(rng.choice([2.2, 1 / 2.54, 60, 1000]))
        case "transposed":
            first, point, second, *rest = f"{value:.9e}"
            return float("".join([second, point, first, *rest]))
        case "repeated digit":
            return float(f"{value:.9f}"[0] + f"{value:.9f}")
        case "placeholder":
            return float(rng.choice([-1, -999, 9999, 999_999]))
        case "unknown":
            return str(rng.choice(["n/a", "?", "tbd", "test"]))
        case "case":
            return value.swapcase() if rng.random() < 0.5 else value + " "
    return None


def _correlated(table: pl.DataFrame, numbers: list[str]) -> list[str]:
    if len(numbers) < 2:
        return []
    ranks = table.select(pl.col(numbers).rank().fill_null(strategy="mean")).to_numpy()
    strongest = np.sort(np.abs(np.corrcoef(ranks.T)))[:, -2]
    return [name for name, r in zip(numbers, strongest, strict=True) if r > 0.8]


def _determined(table: pl.DataFrame, name: str, texts: list[str]) -> bool:
    """Whether another text column predicts this one with a tenth of the blind error."""

    def error(*others: str) -> float:
        counts = table.group_by(*others, name).len()
        best = counts.group_by(others or pl.lit(0)).agg(pl.col("len").max())
        return 1 - float(best["len"].sum()) / len(table)

    return error() > 0.1 and any(error(other) < error() / 10 for other in texts if other != name)


def workshop(rng: Generator, n: int) -> pl.DataFrame:
    """Skew, counts, categories, a product and a trend."""
    kind, count = rng.integers(3, size=n), rng.poisson(3, n) + 1
    price, load = rng.lognormal(3, 0.8, n).round(2), rng.normal(50, 5, n)
    return pl.DataFrame(
        {
            "kind": np.array(["a", "b", "c"])[kind],
            "site": rng.choice(list("wxyz"), n, p=[0.5, 0.3, 0.15, 0.05]),
            "count": count,
            "price": price,
            "total": (count * price).round(2),
            "load": load,
            "heat": 2 * load + 10 * kind + rng.normal(size=n),
            "share": rng.uniform(0, 1, n),
            "wait": rng.exponential(4, n),
        }
    )


def ledger(rng: Generator, n: int) -> pl.DataFrame:
    """Many small vendors, each with its own kind and size of bill; refunds, tax and two dates."""
    chances = 1 / np.arange(1, 301)
    vendor = rng.choice(300, n, p=chances / chances.sum())
    net = (rng.lognormal(4, 1, 300)[vendor] * rng.lognormal(0, 0.6, n)).round(2)
    net *= np.where(rng.random(n) < 0.04, -1, 1)
    billed = (date(2025, 1, 1) - date(1970, 1, 1)).days + rng.integers(365, size=n)
    return pl.DataFrame(
        {
            "vendor": "vendor " + pl.Series(vendor).cast(pl.String),
            "purpose": np.array(["food", "fuel", "rent", "tools", "travel"])[vendor % 5],
            "net": net,
            "tax": (0.2 * net).round(2),
            "gross": net + (0.2 * net).round(2),
            "billed": pl.Series(billed).cast(pl.Date),
            "paid": pl.Series(billed + rng.gamma(4, 5, n).astype(int)).cast(pl.Date),
            "note": pl.Series(rng.choice(["urgent", "checked", ""], n)).replace("", None),
        }
    )


def survey(rng: Generator, n: int) -> pl.DataFrame:
    """Answers from 1 to 5 that share a mood, and some that were skipped."""
    answers = (3 + rng.normal(size=n) + rng.normal(0, 0.8, (8, n))).round().clip(1, 5)
    answers[:2, rng.random(n) < 0.1] = np.nan
    return pl.DataFrame(answers.T, nan_to_null=True).with_columns(
        age=rng.integers(18, 80, n), member=rng.random(n) < 0.3
    )


def traffic(rng: Generator, n: int) -> pl.DataFrame:
    """Counts that are mostly zero, shares, and sizes over many orders of magnitude."""
    visits = rng.negative_binomial(2, 0.05, n) + 1
    clicks = rng.binomial(visits, 0.1)
    return pl.DataFrame(
        {
            "visits": visits,
            "clicks": clicks,
            "rate": clicks / visits,
            "errors": rng.poisson(0.1, n),
            "spent": (rng.lognormal(3, 1, n) * (rng.random(n) < 0.2)).round(2),
            "bytes": (visits * rng.lognormal(8, 1.5, n)).round(),
        }
    )


def sensors(rng: Generator, n: int) -> pl.DataFrame:
    """Three modes of running, a curve, a ceiling, and noise that grows with the reading."""
    speed = np.array([600, 1500, 2900])[rng.choice(3, n, p=[0.2, 0.7, 0.1])] + rng.normal(0, 40, n)
    air = 15 + 8 * np.sin(rng.uniform(0, 2 * np.pi, n)) + rng.normal(size=n)
    return pl.DataFrame(
        {
            "speed": speed.round(),
            "power": ((speed / 1000) ** 3 * rng.normal(1, 0.03, n)).round(3),
            "air": air.round(1),
            "oil": (air + 20 * np.sqrt(speed / 1000) + rng.normal(size=n)).round(1),
            "valve": np.minimum(rng.normal(80, 15, n), 100).round(),
            "shake": rng.rayleigh(speed / 1000),
        }
    )


def wide(rng: Generator, n: int) -> pl.DataFrame:
    """Forty measurements of five hidden factors."""
    return pl.DataFrame(
        rng.normal(size=(n, 5)) @ rng.normal(size=(5, 40)) + rng.normal(size=(n, 40))
    )


def amounts(rng: Generator, n: int) -> pl.DataFrame:
    """One skewed column."""
    return pl.DataFrame({"amount": rng.lognormal(4, rng.uniform(0.2, 1.5), n).round(2)})


CLEAN: Mapping[str, Callable[[Generator, int], pl.DataFrame]] = {
    shape.__name__: shape for shape in (workshop, ledger, survey, traffic, sensors, wide, amounts)
}
