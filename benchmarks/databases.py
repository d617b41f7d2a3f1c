"""Read Database and Write Database beside pandas and ADBC, on synthetic rows of a key, a time, a
site and eight measurements. Each side starts from its own kind of frame, and its time includes
connecting and the commit. PostgreSQL runs under `bash .ci/postgres`.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from benchmarks.data import Options
from benchmarks.timing import Cells, Check, Job, Peers, Skipped, compare, median, once
from oddflow import operator

SERVER = "ODDFLOW_TEST_POSTGRES"
FILE = "rows.db"
PEERS = ("ADBC", "pandas")


def jobs(options: Options) -> Iterator[Job]:
    count = options.rows(1_000_000)
    for system in ("sqlite", "postgresql"):
        for task in (writing, reading):
            yield f"{system}, {task.__name__} {count:,} x 11", partial(task, system, count)


@cache
def rows(count: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.DataFrame(rng.normal(size=(count, 8))).with_columns(
        reading=pl.int_range(count),
        at=(pl.int_range(count) * 1_000_000 + 1_750_000_000_000_000).cast(pl.Datetime("us")),
        site=pl.Series(rng.choice(["north", "south", "harbour"], count)),
    )


def place(system: str) -> dict[str, str]:
    if system == "postgresql" and SERVER not in os.environ:
        raise Skipped(f"{SERVER} is not set")
    return {"path": FILE} if system == "sqlite" else {"url_env": SERVER}


def through(peer: str, system: str, work: Callable[[Any], Any]) -> Any:
    """pandas takes the connection that its manual gives for each system."""
    address = FILE if system == "sqlite" else os.environ[SERVER]
    if peer == "ADBC":
        connection = import_module(f"adbc_driver_{system}.dbapi").connect(address)
    elif system == "sqlite":
        connection = sqlite3.connect(address)
    else:
        from sqlalchemy import NullPool, create_engine

        connection = create_engine(address, poolclass=NullPool).connect()
    with closing(connection):
        result = work(connection)
        connection.commit()
    return result


def is_whole(found: pl.DataFrame, count: int) -> Check:
    # SQLite gives times as text.
    same = found.drop("at").equals(rows(count).drop("at")) and found["at"].n_unique() == count
    return Check(same, "every number and text comes back exactly")


def peers(system: str, work: Callable[[str, Any], Any]) -> Peers:
    return {
        peer: median(partial(once, partial(through, peer, system, partial(work, peer))))
        if peer == "pandas" or find_spec(f"adbc_driver_{system}")
        else "skipped: it is not installed"
        for peer in PEERS
    }


def writing(system: str, count: int) -> Cells:
    write = operator("write_database", **place(system), table="ours", if_exists="replace")
    in_arrow = rows(count).to_arrow(compat_level=pl.CompatLevel.oldest())
    in_pandas = rows(count).to_pandas()

    def theirs(peer: str, connection: Any) -> None:
        if peer == "pandas":
            in_pandas.to_sql("theirs", connection, if_exists="replace", index=False)
        else:
            with connection.cursor() as cursor:
                cursor.adbc_ingest("theirs", in_arrow, mode="replace")

    write(exa=rows(1))  # imports the driver
    ours = median(partial(once, partial(write, exa=rows(count))))
    back = operator("read_database", **place(system), table="ours")().exa.frame
    return compare(ours, peers(system, theirs), is_whole(back, count))


def reading(system: str, count: int) -> Cells:
    import pandas as pd

    def theirs(peer: str, connection: Any) -> Any:
        if peer == "pandas":
            return pd.read_sql("select * from ours", connection)
        with connection.cursor() as cursor:
            return cursor.execute("select * from ours").fetch_arrow_table()

    operator("write_database", **place(system), table="ours", if_exists="replace")(exa=rows(count))
    ours = median(partial(once, operator("read_database", **place(system), table="ours")))
    return compare(ours, peers(system, theirs), is_whole(ours.result.exa.frame, count))
