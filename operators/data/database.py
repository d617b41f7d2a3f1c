"""What Read Database and Write Database share: where the database is, and its errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.operator import Operator

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
# Others could load code by name, or hold a secret.
_SHAREABLE_OPTIONS = (
    "host",
    "port",
    "sslmode",
    "sslrootcert",
    "connect_timeout",
    "application_name",
)


class DatabaseOperator(Operator, family="data"):
    path: str | None = None
    url: Annotated[str | None, Field(title="URL")] = None
    """A PostgreSQL server, as `postgresql://user@host/name`. The password comes from PGPASSWORD
    or `~/.pgpass`, never from the process."""
    url_env: Annotated[str | None, Field(title="URL from environment")] = None
    """The name of an environment variable that holds the whole URL, password and all."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(place is not None for place in (self.path, self.url, self.url_env)) != 1:
            raise ValueError("give one of `path` (a SQLite file), `url` and `url_env`.")
        return self

    def address(self, ctx: Context) -> "URL":
        from sqlalchemy import URL, make_url
        from sqlalchemy.exc import ArgumentError

        if self.path is not None:
            return URL.create("sqlite", database=str(ctx.path(self.path)))
        parameter = "url" if self.url is not None else "url_env"
        text = self.url if self.url is not None else os.environ.get(self.url_env or "")
        # No message repeats the value: it may be a secret, even where a name was asked for.
        if text is None:
            message = "the environment variable that `url_env` names is not set. Set it to the URL."
            raise OddflowError(message, parameter=parameter)
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            message = f"`{parameter}` must give postgresql://user@host/name. For SQLite use `path`."
            raise OddflowError(message, parameter=parameter)
        if self.url is not None and (url.password or url.query.keys() - set(_SHAREABLE_OPTIONS)):
            raise OddflowError(
                "a process file is shared, so `url` takes no password, and no options but "
                f"{listed(_SHAREABLE_OPTIONS, quote='`')}. Use `PGPASSWORD`, or `url_env`.",
                parameter="url",
            )
        if "@" in (url.host or ""):
            message = "the password holds an @. Write it as %40 in the URL."
            raise OddflowError(message, parameter=parameter)
        return url.set(drivername="postgresql+psycopg")

    def check_address(self, ctx: Context) -> None:
        """The environment may differ where the process runs, so only the file's part is checked."""
        if self.url is not None:
            self.address(ctx)


@contextmanager
def connected(url: "URL") -> Iterator["Connection"]:
    """A connection that is rolled back unless committed. Its errors become the user's."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import SQLAlchemyError

    try:
        by_place = "qmark" if url.drivername == "sqlite" else "format"
        engine = create_engine(url, poolclass=NullPool, hide_parameters=True, paramstyle=by_place)
        with engine.connect() as connection:
            yield connection
    except ModuleNotFoundError:
        raise OddflowError(
            "PostgreSQL needs a driver. Install oddflow with its `postgres` extra."
        ) from None
    except (SQLAlchemyError, OverflowError) as error:
        parallel.checkpoint()  # a query that Stop interrupted did not fail
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        for secret in filter(None, (url.password, os.environ.get("PGPASSWORD"))):
            cause = cause.replace(secret, "***")
        raise OddflowError(f"the database says: {cause}") from None
