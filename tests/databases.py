"""Scratch databases. PostgreSQL is tested where ODDFLOW_TEST_POSTGRES holds the URL of one."""

import os
import sqlite3
import uuid
from contextlib import closing

import polars as pl
import pytest

from oddflow import operator

SERVER = "ODDFLOW_TEST_POSTGRES"
needs_server = pytest.mark.skipif(
    SERVER not in os.environ, reason=f"set {SERVER} to a server's URL"
)
ROWS = pl.DataFrame(
    {"id": [1, 2, 3], "site": ["north", "o'hare", None], "heat": [0.1, None, 1e300]}
)


class Database:
    def __init__(self, place):
        self.place, self.table = place, f"t_{uuid.uuid4().hex[:8]}"

    def write(self, frame, **parameters):
        operator("write_database", **self.place, **{"table": self.table} | parameters)(exa=frame)

    def read(self, **parameters):
        parameters = parameters or {"table": self.table}
        return operator("read_database", **self.place, **parameters)().exa.to_polars()

    @property
    def where(self):
        """As parameters of a step."""
        ((key, value),) = self.place.items()
        return f"{key}: '{value}'"

    def sql(self, *statements):
        """The rows of the last, by the driver alone. `{t}` stands for the table."""
        if "path" in self.place:
            connection = sqlite3.connect(self.place["path"], isolation_level=None)
        else:
            import psycopg

            connection = psycopg.connect(os.environ[SERVER], autocommit=True)
        with closing(connection):
            for statement in statements:
                cursor = connection.execute(statement.replace("{t}", self.table))
            return cursor.fetchall() if cursor.description else None

    def step(self, query):
        ((key, value),) = self.place.items()
        return f"steps:\n  q:\n    op: read_database\n    {key}: {value}\n    query: |\n      {query}\noutputs: {{rows: q.exa}}\n"
