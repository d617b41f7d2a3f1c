"""Timing calls and commands, checking their results, and printing the comparison."""

import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Cells = list[str]
Job = tuple[str, Callable[[], Cells]]
"""A row's name, and what measures it."""

COMPARISON = ["oddflow", "Fastest peer", "Ratio", "Quality", "Other peers"]
ODDFLOW = [sys.executable, "-m", "oddflow"]
FAILED = "**FAILED**"

_MOST_RUNS = 25
_WARM_UP_ROWS = 2000

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
print("", time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Skipped(Exception):
    """A job or a peer cannot run here, for this reason."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Any = None
    megabytes: float | None = None
    cpu_seconds: float = 0

    def __str__(self) -> str:
        return duration(self.seconds) + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


class Check(NamedTuple):
    passed: bool
    evidence: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else FAILED}: {self.evidence}"


Peers = Mapping[str, Timing | str]
"""By name: a timing, or why the peer does not count."""


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def once(call: Callable[[], Any]) -> Timing:
    start = time.perf_counter()
    result = call()
    return Timing(time.perf_counter() - start, result)


def median(run: Callable[[], Timing], enough_seconds: float = 1.5) -> Timing:
    """Of several runs, or of a single slow one."""
    _let_threads_rest()
    runs = [run()]
    while len(runs) < _MOST_RUNS and sum(each.seconds for each in runs) < enough_seconds:
        runs[-1] = replace(runs[-1], result=None)  # frees it for the next run
        runs.append(run())
    return replace(runs[-1], seconds=statistics.median(each.seconds for each in runs))


def timed(call: Callable[[], Any]) -> Timing:
    call()
    return median(partial(once, call))


def timed_each(call: Callable[[], Any], calls: int = 100) -> Timing:
    """For a call that is too short to time alone."""
    several = timed(lambda: [call() for _ in range(calls)])
    return Timing(several.seconds / calls, several.result[-1])


def time_peers(rows: Any, peers: Mapping[str, Callable[[Any], Any]]) -> dict[str, Timing | str]:
    """Each warms up on a sample of the rows."""
    found: dict[str, Timing | str] = {}
    for name, peer in peers.items():
        try:
            peer(rows[:: max(len(rows) // _WARM_UP_ROWS, 1)].copy(order="K"))
            found[name] = median(partial(once, partial(peer, rows)))
        except (ModuleNotFoundError, Skipped) as reason:
            found[name] = f"skipped: {reason}"
    return found


def launch(*command: str) -> Timing:
    """One run of a command, with its peak memory. The result is what it printed."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    printed, seconds, megabytes, cpu_seconds = done.stdout.rsplit(" ", 3)
    return Timing(float(seconds), printed + done.stderr, float(megabytes), float(cpu_seconds))


def timed_command(command: Sequence[str], warm_up: Sequence[str] = ()) -> Timing:
    """The warm-up, by default the command itself, fills the bytecode and kernel caches."""
    launch(*(warm_up or command))
    return median(partial(launch, *command))


def ran(peers: Peers) -> dict[str, Timing]:
    """The peers that count. Without one, the job is skipped."""
    if not (found := {name: peer for name, peer in peers.items() if isinstance(peer, Timing)}):
        raise Skipped("; ".join(f"{name} {reason}" for name, reason in peers.items()))
    return found


def compare(ours: Timing, peers: Peers, *checks: Check) -> Cells:
    """The cells under `COMPARISON`."""
    name, best = min(ran(peers).items(), key=lambda peer: peer[1].seconds)

    def ratio(peer: Timing) -> str:
        return f"{peer.seconds / ours.seconds:.2f}x"

    others = "; ".join(
        f"{other} {peer}" + (f" ({ratio(peer)})" if isinstance(peer, Timing) else "")
        for other, peer in peers.items()
        if other != name
    )
    return [str(ours), f"{name} {best}", ratio(best), "; ".join(map(str, checks)), others]


def agreement(scores: Any, expected: Any, source: str, tolerance: float = 1e-6) -> Check:
    """On every row: relative, or absolute where the expected score is below 1."""
    if len(scores) != len(expected):
        return Check(False, f"{len(scores):,} rows, not {len(expected):,}")
    scores, expected = np.asarray(scores), np.asarray(expected)
    worst = float(np.max(np.abs(scores - expected) / np.maximum(np.abs(expected), 1)))
    return Check(worst <= tolerance, f"within {worst:.0e} of {source}")


def print_table(headings: Sequence[str], jobs: Iterable[Job]) -> bool:
    """Prints each row as it is measured. True if any failed."""
    print(f"| Job | {' | '.join(headings)} |\n{'|---' * (len(headings) + 1)}|", flush=True)
    failed = False
    for name, measure in jobs:
        try:
            cells = measure()
        except Skipped as reason:
            cells = [f"skipped: {reason}"]
        except Exception as error:
            traceback.print_exc()
            cells = [f"{FAILED}: {type(error).__name__}"]
        failed |= any(FAILED in cell for cell in cells)
        cells += [""] * (len(headings) - len(cells))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return failed


def _let_threads_rest() -> None:
    """OpenMP and BLAS workers spin for a while after their work, and would slow the next side."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return
    raise RuntimeError("some thread is still busy after two seconds, so no timing would be fair")
