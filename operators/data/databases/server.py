"""Which PostgreSQL server a URL names, and which password it may be sent."""

import os
from dataclasses import dataclass
from typing import Any

from oddflow.engine.errors import OddflowError, listed

_USUAL_PORT = "5432"
# Others could load code by name, or hold a secret.
_SHAREABLE_OPTIONS = (
    "host",
    "port",
    "sslmode",
    "sslrootcert",
    "connect_timeout",
    "application_name",
)


@dataclass(frozen=True, repr=False)
class Server:
    given: dict[str, str]
    """libpq's options, as the URL has them."""
    is_from_process: bool
    """Whoever wrote the process chose it, rather than whoever runs it."""

    @classmethod
    def at(cls, text: str, is_from_process: bool) -> "Server":
        from sqlalchemy import make_url
        from sqlalchemy.dialects.postgresql import psycopg
        from sqlalchemy.exc import ArgumentError

        # No message repeats the text: it may be a secret, even where a name was asked for.
        parameter = "url" if is_from_process else "url_env"
        try:
            url = make_url(text)
            dialect: Any = psycopg.dialect
            _, options = dialect().create_connect_args(url)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            message = f"`{parameter}` must give postgresql://user@host/name. For SQLite use `path`."
            raise OddflowError(message, parameter=parameter)
        if is_from_process and (url.password or url.query.keys() - set(_SHAREABLE_OPTIONS)):
            raise OddflowError(
                "a process file is shared, so `url` takes no password, and no options but "
                f"{listed(_SHAREABLE_OPTIONS, quote='`')}. Use `PGPASSWORD`, or `url_env`.",
                parameter="url",
            )
        if "@" in (url.host or ""):
            message = "the password holds an @. Write it as %40 in the URL."
            raise OddflowError(message, parameter=parameter)
        return cls({name: str(value) for name, value in options.items()}, is_from_process)

    def __str__(self) -> str:
        user = f"{self.given['user']}@" if "user" in self.given else ""
        port = "" if self._port == _USUAL_PORT else f":{self._port}"
        return f"postgresql://{user}{self._host}{port}/{self.given.get('dbname', '')}"

    @property
    def options(self) -> dict[str, str]:
        # Given an empty password, libpq passes over the environment's, and looks in ~/.pgpass.
        return self.given if self._is_vouched_for else self.given | {"password": ""}

    @property
    def withholding(self) -> str:
        """Why the server does not get PGPASSWORD, if that is set and it does not."""
        if self._is_vouched_for or not os.environ.get("PGPASSWORD"):
            return ""
        return (
            "`PGPASSWORD` is sent only to the server that `PGHOST` and `PGPORT` name. If you trust "
            f'this one, set them to "{self._host}" and {self._port}.'
        )

    @property
    def secrets(self) -> tuple[str | None, ...]:
        return self.given.get("password"), os.environ.get("PGPASSWORD")

    @property
    def _host(self) -> str:
        return self.given.get("host", os.environ.get("PGHOST", ""))

    @property
    def _port(self) -> str:
        return self.given.get("port", os.environ.get("PGPORT", _USUAL_PORT))

    @property
    def _is_vouched_for(self) -> bool:
        own = os.environ.get("PGHOST", ""), os.environ.get("PGPORT", _USUAL_PORT)
        return not self.is_from_process or (self._host, self._port) == own
