import numpy as np
import polars as pl
import pytest

import oddflow


@pytest.fixture
def engines():
    """Synthetic. Every 50th engine failed, with a temperature that does not suit its load."""
    rng, rows = np.random.default_rng(0), 600
    load, failed = rng.uniform(20, 80, rows), np.arange(rows) % 50 == 7
    load[failed] = rng.uniform(35, 45, failed.sum())
    frame = pl.DataFrame(
        {
            "serial": [f"{row:04}" for row in range(rows)],
            "load": load.round(1),
            "heat": (300 + 2 * load + rng.normal(0, 1, rows) + 30 * failed).round(1),
            "noise": rng.normal(5, 1, rows).round(2),
            "failed": failed,
        }
    )
    return oddflow.Table(frame, {"serial": "id", "failed": "label"})


@pytest.fixture
def detected(engines):
    scaled = oddflow.operator("normalize")(exa=engines).exa
    return oddflow.operator("gaussian_detector", multivariate=True)(exa=scaled)
