"""What Read Database and Write Database share: where the database is."""

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError
from oddflow.engine.operator import Operator
from oddflow.engine.storage.commit import Commit
from oddflow.operators.data.databases.connection import Connection, shared
from oddflow.operators.data.databases.server import Server
from oddflow.operators.data.databases.sqlite import Sqlite

SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class DatabaseOperator(Operator, family="data"):
    always_runs: ClassVar[bool] = True

    path: str | None = None
    url: Annotated[str | None, Field(title="URL")] = None
    """A PostgreSQL server, as `postgresql://user@host/name`. The password comes from `~/.pgpass`,
    or from PGPASSWORD if PGHOST and PGPORT name this server; never from the process."""
    url_env: Annotated[str | None, Field(title="URL from environment")] = None
    """The name of an environment variable that holds the whole URL, password and all."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(place is not None for place in (self.path, self.url, self.url_env)) != 1:
            raise ValueError("give one of `path` (a SQLite file), `url` and `url_env`.")
        return self

    def place(self, ctx: Context) -> Path | str:
        """The file or the server. The environment may differ where the process runs, so only the
        file's part can be a mistake."""
        if self.path is not None:
            return ctx.path(self.path)
        if self.url is not None:
            return str(self._server())
        with suppress(OddflowError):
            return str(self._server())
        name = self.url_env or ""
        # What is no name may be the URL itself, password and all.
        return f"the server that {'$' + name if name.isidentifier() else '`url_env`'} will name"

    def check_place(self, ctx: Context) -> None:
        if self.url is not None and (reason := self._server().withholding):
            ctx.warn(reason, parameter="url")

    def connected(
        self, ctx: Context, commit: Commit, to_write: bool
    ) -> AbstractContextManager[Connection]:
        if self.path is not None:
            return shared(Sqlite(ctx.path(self.path), to_write), commit, to_write)
        server = self._server()
        try:
            from oddflow.operators.data.databases.postgres import Postgres
        except ModuleNotFoundError:
            raise OddflowError(
                "PostgreSQL needs a driver. Install oddflow with its `postgres` extra."
            ) from None
        return shared(Postgres(server), commit, to_write)

    def _server(self) -> Server:
        if self.url is not None:
            return Server.at(self.url, is_from_process=True)
        if (url := os.environ.get(self.url_env or "")) is None:
            message = "the environment variable that `url_env` names is not set. Set it to the URL."
            raise OddflowError(message, parameter="url_env")
        return Server.at(url, is_from_process=False)
