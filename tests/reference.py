"""Third-party cases and data sets, which are kept outside the project."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("ODDFLOW_REFERENCE_DATA", Path(__file__).parents[2] / "shared"))

needs_reference = pytest.mark.skipif(
    not ROOT.is_dir(), reason="set ODDFLOW_REFERENCE_DATA to the folder of reference cases"
)


def reference_paths(pattern):
    """Test parameters for each matching path; one skipped parameter if there are none."""
    paths = sorted(ROOT.glob(pattern))
    return [pytest.param(path, id=path.name) for path in paths] or [
        pytest.param(None, marks=needs_reference)
    ]
