import os
import subprocess
import sys
import threading

import pytest

from oddflow.engine import parallel
from oddflow.engine.errors import Cancelled
from oddflow.operators.maths.compiled import kernel

SCRIPT = """
import sys
from oddflow.operators.maths.compiled import kernel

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
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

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
