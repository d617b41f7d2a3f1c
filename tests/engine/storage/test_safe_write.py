import errno
import os
import signal
import subprocess
import sys

import pytest

from oddflow import OddflowError
from oddflow.engine.storage.safe_write import replacing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and modes")


@pytest.fixture
def earlier(workdir):
    (workdir / "out.csv").write_text("earlier")
    return workdir / "out.csv"


@pytest.mark.parametrize(
    ("trouble", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), OddflowError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_only_the_earlier_file(earlier, trouble, raised):
    with pytest.raises(raised), replacing(earlier) as partial:
        partial.write_text("half")
        raise trouble
    assert (os.listdir(), earlier.read_text()) == (["out.csv"], "earlier")


@posix_only
def test_a_private_file_stays_private_and_a_link_stays_a_link(earlier, workdir):
    earlier.chmod(0o600)
    (workdir / "link.csv").symlink_to(earlier)
    with replacing(workdir / "link.csv") as partial:
        partial.write_text("new")
    assert (earlier.read_text(), earlier.stat().st_mode & 0o777) == ("new", 0o600)


@posix_only
@pytest.mark.parametrize(("stop", "code"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_signal_in_the_middle_of_a_write_leaves_the_earlier_file(
    earlier, process, readings, stop, code
):
    file = process("""
        steps:
          data: {op: read, path: readings.csv}
          save: {op: write, in: {exa: data.exa}, path: out.csv}
    """)
    # The signal arrives when the data is written but not yet in place.
    script = (
        "import os, time; from oddflow.cli import main;"
        f"os.fsync = lambda _: (os.kill(os.getpid(), {getattr(signal, stop)}), time.sleep(5)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "run", file], capture_output=True, text=True
    )
    assert (done.returncode, earlier.read_text()) == (code, "earlier")
    assert "Traceback" not in done.stderr
    if stop != "SIGKILL":
        assert sorted(os.listdir()) == ["out.csv", "p.yaml", "readings.csv"]
