import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddflow
from oddflow.engine.checking.check import check
from oddflow.engine.process.document import load
from oddflow.engine.running.events import Remarked, Streamed
from oddflow.engine.running.runner import Runner

SCORING = """
    vars: {formula: a * b}
    steps:
      old: {op: read, path: parts/0.parquet}
      derived: {op: generate_attributes, in: {exa: old.exa}, attributes: {c: $formula}}
      scaled: {op: normalize, in: {exa: derived.exa}}
      detect: {op: gaussian_detector, in: {exa: scaled.exa}, multivariate: true}
      new: {op: read, path: parts}
      scored: {op: apply_model, in: {exa: new.exa, mod: detect.mod}}
      save: {op: write, in: {exa: scored.exa}, path: scored.parquet}
"""


@pytest.fixture
def parts(workdir):
    (workdir / "parts").mkdir()
    for number in range(4):
        values = np.random.default_rng(number).normal(size=(300_000, 2))
        values[5, 0] = np.nan
        pl.DataFrame(values, schema=["a", "b"]).write_parquet(f"parts/{number}.parquet")


def run(file, **settings):
    events = []
    Runner(events.append).run(check(load(file), settings))
    return events


@pytest.mark.parametrize(("formula", "streams"), [("a * b", True), ("rolling_mean(b, 3)", False)])
def test_a_chain_runs_in_batches_unless_its_model_looks_across_rows(
    process, parts, formula, streams
):
    events = run(process(SCORING), formula=formula)
    written = pl.read_parquet("scored.parquet")
    whole = oddflow.run(process(SCORING + "    outputs: {all: scored.exa}\n"), {"formula": formula})
    assert (sum(isinstance(event, Streamed) for event in events) > 1) == streams
    assert_frame_equal(written, whole["all"].to_polars(), check_exact=True)


def test_counts_in_notices_cover_all_batches(process, parts):
    events = run(process(SCORING))
    (notice,) = (e.problem for e in events if isinstance(e, Remarked) and e.step == ("scored",))
    assert notice.message.startswith("4 rows with a missing")


def test_a_bad_last_part_is_named_and_nothing_is_written(process, parts, workdir):
    pl.DataFrame({"a": [1.0], "z": [2.0]}).write_parquet("parts/9.parquet")
    with pytest.raises(oddflow.OddflowError, match=r"9\.parquet"):
        run(process(SCORING))
    assert sorted(path.name for path in workdir.iterdir()) == ["p.yaml", "parts"]
