import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.engine.context import Context
from oddflow.engine.schema import Schema


@pytest.fixture
def step():
    """Runs an operator, and holds every table that it gives to the schema that it planned."""

    def run(key, exa=None, /, *, inputs=None, **parameters):
        given = {name: oddflow.Table(data) for name, data in (inputs or {"exa": exa}).items()}
        operator = oddflow.operator(key, **parameters)
        result = operator(**given)
        planned = operator.check(Context(), {name: t.schema for name, t in given.items()})
        for port, schema in planned.items():
            if isinstance(schema, Schema):
                actual = getattr(result, port).schema
                assert set(schema) <= set(actual)
                assert not schema.complete or schema.columns == actual.columns
        return result

    return run


@pytest.fixture
def machines():
    """Synthetic readings. Row 7 has a wild `power`, and row 11 a gap."""
    rng = np.random.default_rng(3)
    speed = rng.normal(900, 40, 300)
    power = speed * 3 + rng.normal(0, 60, 300)
    power[7] = 6000
    frame = pl.DataFrame(
        {
            "serial": [f"{number:05}" for number in range(300)],
            "site": rng.choice(["north", "south", "east"], 300, p=[0.5, 0.3, 0.2]),
            "speed": speed,
            "power": power,
            "wait": pl.Series(rng.lognormal(1, 0.8, 300)).scatter(11, None),
        }
    )
    return oddflow.Table(frame, {"serial": "id"})


@pytest.fixture
def scored(step, machines):
    """`machines` after encoding, scaling and a detector."""
    prepared = step("normalize", step("nominal_to_numerical", machines).exa).exa
    return step("detect_outlier_knn", prepared).exa
