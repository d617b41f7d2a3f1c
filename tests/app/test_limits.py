"""Input past a limit is refused by the real command, in little memory."""

import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")

MEMORY_CAP = 2**30
PAST_A_LIMIT = {
    "2 MB": "#" * 3 * 2**20,
    "100,000 values": "x: [" + "1," * 900_000 + "]",
    "2,000 steps": "steps:\n" + "".join(f"  s{n}: {{op: normalize}}\n" for n in range(20_000)),
    "12 levels": "steps: " + "{a: {op: subprocess, body: {steps: " * 14 + "{}" + "}}}" * 14,
    "250,000 characters": (
        f"vars: {{a: {'x' * 900_000}}}\nsteps: {{a: {{op: read, path: {'$a' * 400_000}}}}}"
    ),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_process_past_a_limit_is_refused_under_a_memory_cap(process, monkeypatch, limit):
    # Each thread's stack counts towards the cap.
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    done = subprocess.run(
        [sys.executable, "-m", "oddflow", "check", process(PAST_A_LIMIT[limit])],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, limit in done.stderr) == (2, True), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_detect_refuses_rather_than_aborts_under_a_memory_cap(workdir):
    (workdir / "long.csv").write_text("a,b\n" + "1.5,2.5\n3.5,4.5\n" * 2_000_000)
    capped = """
import resource, psutil, oddflow.cli.detecting
cap = psutil.Process().memory_info().vms + 100 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
oddflow.cli.main()
"""
    command = [sys.executable, "-c", capped, "detect", "long.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "--sample" in done.stderr) == (1, True), done.stderr
