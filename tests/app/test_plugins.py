import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "docs" / "example-plugin"


@pytest.fixture
def python(workdir):
    """Runs Python where the example plugin, a broken one and an impostor are installed."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    entries = project["entry-points"]["oddflow.operators"]
    entries |= {"faulty": "faulty_plugin:Faulty", "k_means": "faulty_plugin:KMeans"}
    info = workdir / "site" / "plugins-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugins\nVersion: 1\n")
    lines = (f"{key} = {value}\n" for key, value in entries.items())
    (info / "entry_points.txt").write_text("[oddflow.operators]\n" + "".join(lines))
    (info.parent / "faulty_plugin.py").write_text("raise RuntimeError('no licence')")
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(info.parent), str(EXAMPLE)]),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    return lambda *arguments: subprocess.run(
        [sys.executable, *arguments], env=env, capture_output=True, text=True
    )


def test_a_plugin_is_listed_and_a_broken_one_is_reported_without_stopping_anything(python):
    done = python("-m", "oddflow", "operators")
    assert done.returncode == 0
    assert "detect_outlier_fences" in done.stdout
    assert "  k_means " in done.stdout
    assert (
        "`faulty` from the package plugins cannot be loaded (RuntimeError: no licence)"
        in done.stderr
    )


def test_a_plugin_passes_the_shared_checks(python):
    script = "import oddflow, oddflow.testing as t; t.check_operator(oddflow.operator('detect_outlier_fences'))"
    done = python("-c", script)
    assert done.returncode == 0, done.stderr


def test_a_plugins_model_is_stored_and_needs_the_plugin_to_load(python, process, readings):
    file = process("""
        steps:
          data: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: label}}
          detect: {op: detect_outlier_fences, in: {exa: data.exa}, reach: 3}
        outputs: {model: detect.mod}
    """)
    assert python("-m", "oddflow", "run", file, "--out", ".").returncode == 0
    apply = ["-m", "oddflow", "apply", "model.oddmodel", "readings.csv"]
    assert python(*apply).stdout.splitlines()[2].split()[1] == "00010"
    without = subprocess.run([sys.executable, *apply], capture_output=True, text=True)
    assert "Install its plugin" in without.stderr
