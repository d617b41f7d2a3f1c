import os
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture
def workdir(tmp_path, monkeypatch) -> Path:
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def process(workdir):
    """Writes a process file, given everything after its first line."""

    def write(text, name="p.yaml"):
        file = workdir / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("oddflow: 1\n" + dedent(text).lstrip("\n"), encoding="utf-8")
        return file

    return write


@pytest.fixture
def readings(workdir):
    """Synthetic sensor readings, also saved as readings.csv. Row 11 is a planted fault."""
    rng = np.random.default_rng(1)
    site = np.arange(300) % 2
    frame = pl.DataFrame(
        {
            "serial": [f"{number:05d}" for number in range(300)],
            "site": np.array(["north", "south"])[site],
            "heat": (rng.normal(600, 5, 300) + 80 * site).round(2),
            "flow": (rng.normal(2, 0.1, 300) + site).round(3),
            "failed": (np.arange(300) == 10).astype(int),
        }
    )
    frame[10, "flow"] = 9.5
    frame.write_csv(workdir / "readings.csv")
    return frame


@pytest.fixture
def cli(workdir, monkeypatch, capsys):
    """Runs the `oddflow` command in this process. Gives its `code`, `out` and `err`."""
    from oddflow.cli import main

    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["oddflow", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code or 0, out=out, err=err)

    return call
