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


@pytest.mark.parametrize(
    ("formula", "streams"),
    [("a * b", True), ("rolling_max(lag(b), 3)", True), ("lag(b, -1)", False)],
)
def test_a_chain_runs_in_batches_unless_its_model_looks_ahead(process, parts, formula, streams):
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


def test_each_groups_counts_cover_all_batches(process, workdir):
    frame = pl.DataFrame(
        {"g": np.arange(400_000) % 2, "a": np.random.default_rng(0).normal(size=400_000)}
    )
    frame.head(100).write_parquet("old.parquet")
    frame.with_columns(frame["a"].scatter([0, 200_000, 399_998], None)).write_parquet("new.parquet")
    events = run(
        process("""
        steps:
          old: {op: read, path: old.parquet}
          each:
            op: for_each_group
            in: {exa: old.exa}
            column: g
            body:
              inputs: {exa: exa}
              steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}}}
              outputs: {mod: detect.mod}
          new: {op: read, path: new.parquet}
          scored: {op: apply_model, in: {exa: new.exa, mod: each.mod}}
          save: {op: write, in: {exa: scored.exa}, path: scored.parquet}
    """)
    )
    assert sum(isinstance(event, Streamed) for event in events) > 1
    (notice,) = (e.problem for e in events if isinstance(e, Remarked) and e.step == ("scored",))
    assert (notice.code, notice.count) == ("gaps", 3)
    assert notice.message.startswith('group "0": 3 rows with a missing')


@pytest.mark.parametrize("formula", ["a * b", "diff(b)"])
def test_the_top_rows_are_explained_while_streaming_as_they_are_whole(process, parts, formula):
    text = (
        SCORING
        + """\
      why: {op: explain_outliers, in: {exa: scored.exa, mod: detect.mod}, top: 30}
      list: {op: write, in: {exa: why.exa}, path: why.parquet}
    """
    )
    events = run(process(text), formula=formula)
    streamed = pl.read_parquet("why.parquet")
    oddflow.run(process(text + "outputs: {all: scored.exa}\n"), {"formula": formula})
    assert sum(isinstance(event, Streamed) for event in events) > 1
    assert streamed["row"].max() > 900_000
    assert_frame_equal(streamed, pl.read_parquet("why.parquet"), check_exact=True)
