import os
import subprocess
import sys
import threading

import pytest

from oddflow.engine import parallel
from oddflow.engine.errors import Cancelled
from oddflow.operators.maths.simd.compiled import kernel

SCRIPT = """
import sys
from oddflow.operators.maths.simd.compiled import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def quadruple(x):
    return double(double(x))

print(quadruple(3), "scipy.linalg" in sys.modules)
"""


@pytest.fixture
def run_script(workdir):
    (workdir / "script.py").write_text(SCRIPT)

    def run(**variables):
        inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        command, environment = [sys.executable, "script.py"], inherited | variables
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True, timeout=120
        )

    return run


def test_the_first_run_says_that_it_compiles_and_the_next_skips_the_compiler(run_script):
    first, second = run_script(), run_script()
    assert first.stderr.count("Compiling") == 1
    assert (second.stdout.split(), second.stderr) == (["12", "False"], "")


def test_kernels_run_where_no_cache_folder_can_be_made(run_script, workdir):
    blocked = workdir / "__pycache__"
    blocked.write_text("a file in the way")
    assert run_script(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)).stdout.startswith("12")


def test_stop_does_not_wait_for_a_call_that_cannot_be_interrupted():
    started, release = threading.Event(), threading.Event()

    def checkpoint():
        if started.is_set():
            raise Cancelled

    with pytest.raises(Cancelled), parallel.working(checkpoint):
        parallel.abandonable(lambda: (started.set(), release.wait(30)))
    release.set()
    with pytest.raises(ZeroDivisionError):
        parallel.abandonable(lambda: 1 / 0)


def test_a_kernel_stopped_while_it_compiles_works_in_the_next_run():
    @kernel
    def triple(x):
        return 3 * x

    def stopped():
        raise Cancelled

    with pytest.raises(Cancelled), parallel.working(stopped):
        triple(2)
    assert triple(2) == 6


def test_a_kernel_is_compiled_again_when_a_file_that_it_imports_from_changes(run_script, workdir):
    script = "from factors import FACTOR" + SCRIPT.replace("2 * x", "FACTOR * x")
    (workdir / "script.py").write_text(script)
    for factor, expected in [(2, "12"), (10, "300")]:
        (workdir / "factors.py").write_text(f"FACTOR = {factor}")
        assert run_script().stdout.split()[0] == expected


def test_a_kernel_is_compiled_again_when_a_module_two_folders_away_changes(run_script, workdir):
    for folder in ("project/kernels", "project/constants", "project/units"):
        (workdir / folder).mkdir(parents=True)
    kernels = "from project.constants.factors import FACTOR" + SCRIPT.replace("2 * x", "FACTOR * x")
    (workdir / "project/kernels/doubling.py").write_text(kernels.partition("print")[0])
    (workdir / "project/constants/factors.py").write_text("from project.units.base import FACTOR")
    (workdir / "script.py").write_text(
        "from project.kernels.doubling import quadruple\nprint(quadruple(3))"
    )
    for factor, expected in [(2, "12"), (10, "300")]:
        (workdir / "project/units/base.py").write_text(f"FACTOR = {factor}")
        assert run_script().stdout.split()[0] == expected


def flipped(data):
    middle = len(data) // 4
    return (
        data[:middle]
        + bytes(255 - byte for byte in data[middle : middle + 40])
        + data[middle + 40 :]
    )


@pytest.mark.parametrize(
    ("suffix", "damage"), [("nbi", lambda _: b""), ("nbc", lambda _: b""), ("nbc", flipped)]
)
def test_a_damaged_cache_costs_one_recompile(run_script, workdir, suffix, damage):
    run_script()
    files = list(workdir.glob(f"__pycache__/*.{suffix}"))
    assert files
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    mended, after = run_script(), run_script()
    assert mended.stdout.startswith("12") and "Compiling" in mended.stderr
    assert (after.stdout.split()[0], after.stderr) == ("12", "")


@pytest.mark.parametrize(
    "change",
    [
        "del caching.Cache._load_overload",
        "del caching.IndexDataCacheFile",
        "caching.Cache.__init__ = lambda self, function: None",
        "def full(*_): raise OSError(28, 'No space left')\ncaching.IndexDataCacheFile.save = full",
    ],
)
def test_kernels_run_when_a_private_hook_has_gone_or_the_disk_is_full(run_script, workdir, change):
    (workdir / "script.py").write_text(f"from numba.core import caching\n{change}\n{SCRIPT}")
    assert run_script().stdout.startswith("12")
