"""Doing a run's batches and loop rounds on a `dask.distributed` cluster."""

import logging
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from oddflow.engine import parallel
from oddflow.engine.errors import Cancelled, OddflowError

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 60
_POLL_SECONDS = 0.2


@contextmanager
def connected(address: str) -> Iterator["DaskCluster"]:
    """`address` is a scheduler's, or "local" for a worker process on each core."""
    try:
        import dask.config
        from distributed import Client
    except ModuleNotFoundError as error:
        raise OddflowError("`--dask` needs Dask. Install oddflow with its `dask` extra.") from error
    with ExitStack() as stack:
        # Batches travel inside their tasks on purpose, so Dask's advice against it is no news.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        )
        target: Any = address
        if address == "local":
            # On a thread, which Ctrl-C cannot break into: a half-started cluster does not close.
            with ThreadPoolExecutor(1) as thread:
                target = thread.submit(stack.enter_context, _local_cluster()).result()
        try:
            client = stack.enter_context(Client(target, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise OddflowError(
                f'no Dask scheduler answers at "{address}". Check it, or use `--dask local`.'
            ) from error
        yield DaskCluster(client)


@contextmanager
def _local_cluster() -> Iterator[Any]:
    """A terminal sends Ctrl-C to the workers too. They leave it to us, or each would print a
    traceback."""
    import dask.config
    from distributed import LocalCluster

    if sys.platform != "win32":  # they inherit this thread's mask, and so are deaf from the start
        resource_tracker.ensure_running()  # left until later, it would undo the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    with (
        TemporaryDirectory(prefix="oddflow-", ignore_cleanup_errors=True) as scratch,
        dask.config.set({"temporary-directory": scratch}),
        LocalCluster(
            n_workers=parallel.PROCESSORS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.CRITICAL,
            env={"POLARS_MAX_THREADS": "1"},
            preload="import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)",
        ) as cluster,
    ):
        yield cluster


class DaskCluster:
    """Work is pure and its results are taken in order here, so a task that is run again after its
    worker died can neither lose a row nor repeat one."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        import cloudpickle

        # A task rather than scattered data, which would be lost with the worker that held it.
        # It stays bytes: once used, a model holds caches that cannot travel to another worker.
        shared = self._submit(bytes, cloudpickle.dumps(work))
        pending: deque[Any] = deque()
        try:
            window = 2 * self._threads()
            for item in items:
                pending.append(self._submit(_do, shared, pickle.dumps(item)))
                if len(pending) >= window:
                    yield self._result(pending)
            while pending:
                yield self._result(pending)
        finally:
            self._client.cancel([shared, *pending])

    def _submit(self, *call: Any) -> Any:
        return self._client.submit(*call, pure=False)

    def _threads(self) -> int:
        """How many tasks the cluster can take at once. Waits for a worker if it has none."""
        try:
            self._client.wait_for_workers(1, timeout=_NO_WORKER_SECONDS)
        except TimeoutError as error:
            raise OddflowError(
                "the Dask cluster has no workers. Start some, and run again."
            ) from error
        return max(sum(self._client.nthreads().values()), 1)

    def _result(self, pending: deque[Any]) -> Any:
        from distributed import KilledWorker

        while True:
            parallel.checkpoint()
            try:
                result = pending[0].result(timeout=_POLL_SECONDS)
            except TimeoutError:
                self._threads()
            except KilledWorker as error:
                raise OddflowError(
                    "Dask workers keep dying on this job. Give them more memory."
                ) from error
            except (OSError, CancelledError) as error:
                raise OddflowError(
                    "the Dask scheduler was lost. Restart it, and run again."
                ) from error
            else:
                pending.popleft()
                # Unpacked here, a fault is an error; inside Dask it would be a wait for ever.
                return pickle.loads(result)


@lru_cache(maxsize=1)
def _unpacked(work: bytes) -> Any:
    return pickle.loads(work)


def _do(work: bytes, item: bytes) -> bytes:
    from distributed import get_worker

    worker = get_worker()
    task = worker.get_current_task()

    def stop_if_cancelled() -> None:
        # Dask only forgets a running task; it takes the task itself to stop.
        state = worker.state.tasks.get(task)
        if state is None or state.state == "cancelled":
            raise Cancelled

    # Dask gives the task one thread.
    with parallel.at_most(1), parallel.working(stop_if_cancelled):
        return pickle.dumps(_unpacked(work)(pickle.loads(item)))
