"""How often ordinary and faulty days get a finding: `python -m benchmarks.drift FOLDER`.

FOLDER holds `tables/` and `series/` with an `index.tsv` each, and `adbench/`. Only rows that their
publishers labelled normal are used. The model is the automatic detector with the automatic flag.
"""

import argparse
import csv
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import oddflow
from oddflow.engine.model import AnomalyModel

DAY_ROWS = (20, 288, 2000)
DAYS_OF_EACH_SIZE = 5
LARGE_DAYS = (100_000, 1_000_000)
SYNTHETIC_MODELS = 20
MOST_COLUMNS = 60


class Day(NamedTuple):
    heading: str
    source: str
    model: AnomalyModel
    rows: pl.DataFrame


def trained(rows: pl.DataFrame) -> AnomalyModel:
    scored = oddflow.operator("detect_outlier_auto")(exa=rows)
    flag = oddflow.operator("generate_outlier_flag", method="automatic")
    model: AnomalyModel = flag(exa=scored.exa, mod=scored.mod).mod
    return model


def indexed(folder: Path, every: int) -> Iterator[tuple[str, pl.DataFrame]]:
    with (folder / "index.tsv").open(encoding="utf-8") as index:
        for entry in list(csv.DictReader(index, delimiter="\t"))[::every]:
            table = pl.read_parquet(folder / f"{entry['name']}.parquet")
            if table.width <= MOST_COLUMNS:
                yield entry["name"], table


def table_days(folder: Path, every: int) -> Iterator[Day]:
    """A random half trains, and days are drawn from the other half."""
    for name, table in indexed(folder / "tables", every):
        rows = (
            table.filter(pl.col("label") == 0)
            .drop("label")
            .sample(fraction=1, shuffle=True, seed=0)
        )
        model, rest = trained(rows[: len(rows) // 2]), rows[len(rows) // 2 :]
        for size in DAY_ROWS:
            for start in range(0, len(rest) - size + 1, size)[:DAYS_OF_EACH_SIZE]:
                yield Day(f"Tables, {size:,} rows", name, model, rest.slice(start, size))
        for fault, change in FAULTS.items():
            if len(rest) >= DAY_ROWS[1] and (faulty := change(rest.head(DAY_ROWS[1]))) is not None:
                yield Day(f"Tables, {DAY_ROWS[1]} rows, {fault}", name, model, faulty)


def large_days(folder: Path, every: int) -> Iterator[Day]:
    """No set has a million rows, so these are drawn from the held-out rows with replacement."""
    for file in sorted(folder.glob("adbench/*.npz"))[::every]:
        with np.load(file) as data:
            rows = pl.DataFrame(data["X"][data["y"] == 0]).sample(fraction=1, shuffle=True, seed=0)
        if len(rows) >= 5000 and rows.width <= MOST_COLUMNS:
            model, rest = trained(rows[:2500]), rows[2500:]
            for size in LARGE_DAYS:
                day = rest.sample(size, with_replacement=True, shuffle=True, seed=0)
                yield Day(f"ADBench, {size:,} rows", file.stem, model, day)


def synthetic_days(folder: Path, every: int) -> Iterator[Day]:
    """Fresh draws from one source: normal, skewed, counted, rare and categorical columns."""
    rng = np.random.default_rng(0)

    def drawn(rows: int) -> pl.DataFrame:
        columns = {
            "normal": rng.normal(50, 2, rows),
            "skewed": rng.lognormal(0, 1.5, rows),
            "count": rng.poisson(2, rows),
            "rare": rng.binomial(1, 0.01, rows),
            "gaps": np.where(rng.random(rows) < 0.05, np.nan, rng.random(rows)),
            "category": pl.Series(rng.geometric(0.3, rows)).cast(pl.String),
        }
        return pl.DataFrame(columns)

    for _ in range(0, SYNTHETIC_MODELS, every):
        model = trained(drawn(2000))
        for size in (*DAY_ROWS * DAYS_OF_EACH_SIZE, *LARGE_DAYS):
            yield Day(f"Synthetic, {size:,} rows", "synthetic", model, drawn(size))


def series_days(folder: Path, every: int) -> Iterator[Day]:
    """The first half trains, and days are stretches of the second that hold no labelled event."""
    for name, table in indexed(folder / "series", every):
        first, rest = table[: len(table) // 2], table[len(table) // 2 :]
        model = trained(first.filter(pl.col("label") == 0).drop("label", "time"))
        for size in DAY_ROWS:
            days = [
                day for day in rest.iter_slices(size) if len(day) == size and not day["label"].sum()
            ]
            for day in days[:: max(len(days) // DAYS_OF_EACH_SIZE, 1)][:DAYS_OF_EACH_SIZE]:
                yield Day(f"Series, {size:,} rows in a row", name, model, day.drop("label", "time"))
            if size == DAY_ROWS[1] and days:
                column = max(first.drop("label", "time"), key=pl.Series.n_unique)
                for rise in (3, 6):
                    shifted = days[0].with_columns(pl.col(column.name) + rise * column.std())
                    heading = f"Series, {size} rows, a column {rise} standard deviations up"
                    yield Day(heading, name, model, shifted.drop("label", "time"))


def of_a_number(
    change: Callable[[pl.Expr], pl.Expr],
) -> Callable[[pl.DataFrame], pl.DataFrame | None]:
    """Changes the first column of numbers that has many values."""

    def changed(rows: pl.DataFrame) -> pl.DataFrame | None:
        names = [c.name for c in rows if c.dtype.is_numeric() and c.n_unique() > 20]
        return (
            rows.with_columns(change(pl.col(names[0]).cast(float)).alias(names[0]))
            if names
            else None
        )

    return changed


def renamed(rows: pl.DataFrame) -> pl.DataFrame | None:
    """The commonest value of the first text column that has few."""
    texts = [c for c in rows if c.dtype == pl.String and 2 <= c.drop_nulls().n_unique() <= 20]
    if not texts:
        return None
    return rows.with_columns(texts[0].replace(texts[0].drop_nulls().mode().min(), "renamed"))


FAULTS = {
    "a column blank": of_a_number(lambda x: x + None),
    "a column stuck": of_a_number(lambda x: x.median()),
    "a column 1 standard deviation up": of_a_number(lambda x: x + x.std()),
    "a column times 10": of_a_number(lambda x: x * 10),
    "a category renamed": renamed,
}
SOURCES = {
    "tables": table_days,
    "large": large_days,
    "series": series_days,
    "synthetic": synthetic_days,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth data set")
    options = parser.parse_args(arguments)
    found: dict[str, list[bool]] = defaultdict(list)
    for source in options.only:
        for day in SOURCES[source](options.folder, options.every):
            findings = oddflow.operator("check_drift")(exa=day.rows, mod=day.model).exa
            found[day.heading].append(len(findings) > 0)
    print("| Days | Number | With a finding |\n|---|---|---|")
    for heading, days in found.items():
        print(f"| {heading} | {len(days):,} | {sum(days):,} ({np.mean(days):.1%}) |")


if __name__ == "__main__":
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    main()
