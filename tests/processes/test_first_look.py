import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.processes.first_look import first_look
from oddflow.processes.triage import triage


@pytest.fixture
def look(tmp_path):
    def at(last_number):
        rng, rows = np.random.default_rng(0), 20_001
        columns = {
            "n": [*map(str, range(rows - 1)), last_number],
            "store_id": rng.integers(3, size=rows),
        }
        pl.DataFrame(columns | {"amount": rng.normal(50, 3, rows)}).write_csv(
            tmp_path / "sales.csv"
        )
        return first_look("sales.csv", {}, tmp_path, triage)

    return at


def test_one_pass_gives_what_the_process_would_read(look, tmp_path):
    found = look("+20000")
    read = oddflow.operator("read", path=str(tmp_path / "sales.csv"), roles={"n": "id"}, types={"store_id": "text"})  # fmt: skip
    table, expected = found.read.outputs["exa"], read().exa
    assert table.frame.equals(expected.frame) and table.schema == expected.schema
    assert table["n"][-1] == "+20000"


def test_late_rows_overrule_the_guess_from_the_first(look):
    found = look("20000.5")
    assert (found.read, found.columns.used) == (None, ("n", "store_id", "amount"))
