import os
import subprocess
import sys

import pytest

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
