"""One shared thread pool, through which all heavy work passes and can be stopped.

Callers cut work into pieces by the size of the data alone, and results come back in order, so
the number of threads never changes a result.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol, TypeVar

from oddflow.engine.errors import Cancelled

Item = TypeVar("Item")
Result = TypeVar("Result")

PROCESSORS = (
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)
_LOOKAHEAD = 2
_MOST_TASKS = 64
_PATIENCE_SECONDS = 0.05


class Cluster(Protocol):
    """Somewhere else to do work. `work` and the items must be picklable."""

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in the order of `items`. Calls `checkpoint` while it waits."""


class _Terms(NamedTuple):
    threads: int = PROCESSORS
    checkpoint: Callable[[], None] = lambda: None


_terms = ContextVar("terms", default=_Terms())  # noqa: B039 - frozen
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def _under(terms: _Terms) -> Iterator[None]:
    token = _terms.set(terms)
    try:
        yield
    finally:
        _terms.reset(token)


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Cap the workers for the work done inside."""
    outer = _terms.get()
    with _under(_Terms(min(threads, outer.threads), outer.checkpoint)):
        yield


@contextmanager
def working(checkpoint: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Surround a step's work. `checkpoint` is called often, and raises to stop it."""
    outer = _terms.get()

    def both() -> None:
        outer.checkpoint()
        checkpoint()

    with _single_threaded_blas.held(), _under(_Terms(outer.threads, both)):
        try:
            yield
        except SystemError as error:
            # This is what Numba makes of a Ctrl-C that lands while it hands back a result.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise


def checkpoint() -> None:
    """Raise `Cancelled` if the run was stopped. For long loops that do not use `each`."""
    _terms.get().checkpoint()


def each(
    work: Callable[[Item], Result], items: Iterable[Item], worth_threads: bool = True
) -> list[Result]:
    """`work` on every item, side by side. It should release the GIL, as NumPy does."""
    items, terms = list(items), _terms.get()
    if not worth_threads or min(terms.threads, len(items)) <= 1:
        return [work(item) for item in _checked(items, terms.checkpoint)]
    pending = list(enumerate(items))[::-1]
    results: list[Any] = [None] * len(pending)

    def drain() -> None:
        # Nested calls stay on their thread, as the others have work of their own.
        with _under(_Terms(1, terms.checkpoint)):
            try:
                for index, item in _popped(pending):
                    terms.checkpoint()
                    results[index] = work(item)
            finally:
                pending.clear()

    extra_threads = min(terms.threads, len(pending)) - 1
    helpers = [_pool().submit(copy_context().run, drain) for _ in range(extra_threads)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


@contextmanager
def using(cluster: Cluster | None) -> Iterator[None]:
    """Let `anywhere` send its work there."""
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)


def anywhere(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`each`, on the run's cluster if it has one. So `work` must be picklable and change nothing,
    and it should cost far more than sending an item does."""
    cluster = _cluster.get()
    if cluster is None or len(items) < 2:
        return each(work, items)
    return list(in_bundles(cluster, work, items))


def in_bundles(
    cluster: Cluster, work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`cluster.map` with several items to a task, since a task costs more than a small item."""
    bundles = (items[some] for some in spans(len(items), len(items) // _MOST_TASKS + 1))
    return chain.from_iterable(cluster.map(partial(each, work), bundles))


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], after: int = 0
) -> Iterator[Result]:
    """`map`, with the next few results being worked out while the caller uses this one.

    That starts only `after` some results, for callers that often stop there.
    """
    items = iter(items)
    yield from map(work, islice(items, after))
    if _terms.get().threads == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_pool().submit(copy_context().run, work, item))
            if len(pending) > _LOOKAHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


@contextmanager
def prefetching(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """The items, with the next being fetched while the caller uses this one.

    That has a thread of its own, since fetching may wait for the pool.
    """
    terms, has_left = _terms.get(), threading.Event()
    if terms.threads == 1:
        yield items
        return

    def checkpoint() -> None:
        terms.checkpoint()
        if has_left.is_set():
            raise Cancelled

    context = copy_context()
    context.run(_terms.set, _Terms(terms.threads, checkpoint))

    def fetch() -> Future[list[Item]]:
        return thread.submit(context.run, lambda: list(islice(items, 1)))

    def fetched() -> Iterator[Item]:
        coming = fetch()
        while found := coming.result():
            coming = fetch()
            yield found.pop()

    with ThreadPoolExecutor(1, "oddflow-prefetch") as thread:
        try:
            yield fetched()
        finally:
            has_left.set()


def abandonable(work: Callable[[], Result]) -> Result:
    """Wait for a call that cannot be interrupted. On Stop it is left to finish unobserved."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    checkpoint()
    threading.Thread(target=run, name="oddflow-abandonable", daemon=True).start()
    while not wait([outcome], _PATIENCE_SECONDS).done:
        checkpoint()
    return outcome.result()


def spans(length: int, size: int) -> list[slice]:
    """Cut `length` rows into slices of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def even_spans(length: int, most: int, multiple: int = 1) -> list[slice]:
    """One slice, or an even number of about equal ones, so that no core is left with the last."""
    if length <= most:
        return spans(length, most)
    size = math.ceil(length / (2 * math.ceil(length / most / 2)))
    return spans(length, size + -size % multiple)


def _checked(items: list[Item], checkpoint: Callable[[], None]) -> Iterator[Item]:
    for item in items:
        checkpoint()
        yield item


def _popped(stack: list[Item]) -> Iterator[Item]:
    while True:
        try:
            yield stack.pop()
        except IndexError:
            return


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(PROCESSORS, thread_name_prefix="oddflow")


class _SingleThreadedBlas:
    """BLAS threads would fight the pool and change sums. The setting is global, so count users."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._restore = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._restore.enter_context(_blas().limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


@cache
def _blas() -> Any:
    import numpy  # noqa: F401 - loads the library that is to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_single_threaded_blas = _SingleThreadedBlas()
