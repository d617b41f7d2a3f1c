"""What reading and writing need of a database. A run keeps one transaction open in each that it
writes to, which its later steps share, so that they see the rows that are waiting."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.commit import Change, Commit
from oddflow.operators.data.databases.query import Query

Result = TypeVar("Result")


class Answer(NamedTuple):
    columns: list[pl.Series]
    tables: set[Hashable]
    """Those that were read, behind views too, as `Connection.identity` gives them."""
    rounded: tuple[str, ...] = ()
    """The columns whose numbers have more digits than can be kept."""


class Connection(Change):
    """Its methods take a table's name as `named` gives it."""

    final: ClassVar[bool] = True
    account: Hashable
    """The same for two connections that see the same tables with the same rights."""

    def __init__(self, place: Path | str, driver: Any, errors: tuple[type[Exception], ...]) -> None:
        self.place, self.driver, self._errors = place, driver, errors
        self.touches = []
        self.unfinished_writes = 0

    @abstractmethod
    def named(self, table: str) -> str:
        """As SQL."""

    @abstractmethod
    def answer(self, query: Query, as_text: Callable[[str], bool]) -> Answer:
        """Run a query, which can change nothing. `as_text` picks columns by their names."""

    @abstractmethod
    def identity(self, table: str) -> Hashable:
        """The same through any path, address or account."""

    @abstractmethod
    def begin(self) -> None:
        """Open the transaction for writing, unless it is open."""

    @abstractmethod
    def columns(self, table: str) -> dict[str, str] | None:
        """Their types by name. None if there is no such table."""

    @abstractmethod
    def is_bare(self, table: str) -> bool:
        """It has no index, grant, constraint or anything else that dropping it would lose."""

    @abstractmethod
    def empty(self, table: str) -> None: ...

    @abstractmethod
    def declaration(self, column: pl.Series) -> str:
        """The name and type of a new column for these values."""

    @abstractmethod
    def misfits(self, column: pl.Series, declared: str) -> Collection[object]:
        """Some of the values that a column of this type would change, if there are any."""

    @abstractmethod
    def insert(self, table: str, frame: pl.DataFrame, types: dict[str, str]) -> None: ...

    @abstractmethod
    def interrupt(self) -> None: ...

    def beside(self, writer: "Connection") -> None:
        """Called for each other connection through which this run has written."""

    def patiently(self, work: Callable[[], Result]) -> Result:
        """Wait on the database in a way that Stop and Ctrl-C interrupt."""
        with self.explained(), ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(copy_context().run, work)
            try:
                while not wait([outcome], timeout=0.1).done:
                    parallel.checkpoint()
            finally:
                while not outcome.done():  # again, if it came between two statements
                    self.interrupt()
                    wait([outcome], timeout=0.1)
            parallel.checkpoint()
            return outcome.result()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            raise refusal(error) from None

    def prepare(self) -> None:
        if self.unfinished_writes:  # a loop goes on when one of its rounds fails
            raise OddflowError(f"a write to {self.place} failed part of the way.")

    def apply(self) -> None:
        with self.explained():
            self.driver.commit()

    def close(self) -> None:
        self.driver.close()


@contextmanager
def shared(new: Connection, commit: Commit, to_write: bool) -> Iterator[Connection]:
    """The connection through which the run has written to that database, or else `new`."""
    writers = [change for change in commit.changes if isinstance(change, Connection)]
    if same := next((writer for writer in writers if writer.account == new.account), None):
        new.close()
        yield same
        return
    for writer in writers:
        new.beside(writer)
    if to_write:
        commit.changes.append(new)
        yield new
    else:
        with closing(new):
            yield new


def refusal(error: Exception, *secrets: str | None) -> OddflowError:
    cause = str(error).strip().partition("\n")[0]
    for secret in filter(None, secrets):
        cause = cause.replace(secret, "***")
    return OddflowError(f"the database says: {cause.rstrip('.')}.")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
