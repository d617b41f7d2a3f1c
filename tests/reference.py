"""Third-party cases and data sets, which are kept outside the project."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("ODDFLOW_REFERENCE_DATA", Path(__file__).parents[2] / "shared"))

if os.environ.get("ODDFLOW_REQUIRE_REFERENCE") and not (ROOT / "cases" / "core").is_dir():
    raise RuntimeError(f"there are no reference cases in {ROOT}: set ODDFLOW_REFERENCE_DATA")

needs_reference = pytest.mark.skipif(
    not ROOT.is_dir(), reason="set ODDFLOW_REFERENCE_DATA to the folder of reference cases"
)


def reference_paths(pattern):
    """Test parameters for each matching path; one skipped parameter if there are none."""
    paths = sorted(ROOT.glob(pattern))
    assert paths or not ROOT.is_dir(), f"no reference case matches {pattern}"
    return [pytest.param(path, id=path.name) for path in paths] or [
        pytest.param(None, marks=needs_reference)
    ]
