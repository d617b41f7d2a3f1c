import os

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddflow
from oddflow.engine import parallel
from oddflow.engine.checking.check import check
from oddflow.engine.errors import Cancelled, StepFailed
from oddflow.engine.process.document import load
from oddflow.engine.running.cache import Cache
from oddflow.engine.running.events import Finished, Remarked, Started
from oddflow.engine.running.runner import Runner

JOB = """
    vars: {data: readings.csv, k: 2, name: out}
    steps:
      data: {op: read, path: $data, roles: {serial: id, site: ignore, failed: label}}
      scaled: {op: normalize, in: {exa: data.exa}}
      km: {op: k_means, in: {exa: scaled.exa}, k: $k}
      detect: {op: detect_outlier_clustering, in: {exa: km.exa, mod: km.clu}}
      save: {op: write, in: {exa: detect.exa}, path: '${name}_$k.csv'}
    outputs: {scored: detect.exa, clusters: km.clu}
"""


def started(file, cache, **settings):
    events = []
    Runner(events.append, cache).run(check(load(file), settings))
    return [event.step[0] for event in events if isinstance(event, Started)]


def test_only_what_changed_runs_again_and_writers_always_do(process, readings):
    file, cache = process(JOB), Cache()
    assert started(file, cache) == ["data", "scaled", "km", "detect", "save"]
    assert started(file, cache) == ["save"]
    assert started(file, cache, k=3) == ["km", "detect", "save"]
    assert started(file, cache, **{"detect.lambda": 0.9}) == ["save"]
    readings.head(200).write_csv("readings.csv")
    assert started(file, cache)[0] == "data"


def test_the_cache_keeps_within_its_bound(process, readings):
    file, cache = process(JOB), Cache(most_bytes=1)
    assert started(file, cache) == started(file, cache)


def test_a_cached_step_repeats_its_notices(process, readings):
    readings[3, "heat"] = None
    readings.write_csv("readings.csv")
    file, cache, heard = process(JOB), Cache(), []
    for _ in range(2):
        events = []
        Runner(events.append, cache).run(check(load(file)))
        heard.append([event.problem for event in events if isinstance(event, Remarked)])
    assert heard[0] == heard[1]
    assert any("1 row with a missing" in problem.message for problem in heard[1])


def test_stop_ends_the_run_before_anything_is_written(process, readings):
    def stop_after_scaling(event):
        if isinstance(event, Finished) and event.step == ("scaled",):
            runner.stop.set()

    runner = Runner(stop_after_scaling)
    with pytest.raises(Cancelled):
        runner.run(check(load(process(JOB))))
    assert sorted(os.listdir()) == ["p.yaml", "readings.csv"]


def test_variables_keep_their_type_and_a_given_path_starts_at_the_working_directory(
    process, readings
):
    file = process(JOB, "elsewhere/p.yaml")
    results = oddflow.run(file, vars={"data": "readings.csv", "k": 3})
    assert len(results["clusters"].names) == 3
    assert_frame_equal(
        pl.read_csv("elsewhere/out_3.csv", schema_overrides={"serial": pl.String}),
        results["scored"].to_polars(),
    )


def test_an_unwritable_output_is_found_before_any_step_runs(process, readings):
    events = []
    plan = check(load(process(JOB)), {"save.path": "readings.csv/x.csv"})
    with pytest.raises(StepFailed, match="is not a folder"):
        Runner(events.append).run(plan)
    assert not events


def test_a_bypassed_step_hands_its_input_on(process, readings):
    file = process(JOB.replace("op: normalize,", "op: normalize, bypass: true, method: bad,"))
    assert oddflow.run(file)["clusters"].centroids.max() > 600


def test_a_failure_names_its_step_and_line(process, readings):
    readings.with_columns(heat=None).write_parquet("empty.parquet")
    with pytest.raises(oddflow.OddflowError, match=r'p.yaml:6: step "km": .*"heat" has no values'):
        oddflow.run(process(JOB), vars={"data": "empty.parquet"})


def test_an_interrupt_that_a_kernel_wrapped_is_still_an_interrupt():
    with pytest.raises(KeyboardInterrupt), parallel.working():
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()


def test_a_cached_remark_from_a_body_follows_its_step(process, workdir):
    (workdir / "gap.csv").write_text("a,b\n1,2\n,3\n4,1\n2,2\n")
    text = """
        steps:
          data: {op: read, path: gap.csv}
          outer:
            op: subprocess
            in: {exa: data.exa}
            body:
              inputs: {exa: exa}
              steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}}}
    """
    cache, events = Cache(), []
    Runner(cache=cache).run(check(load(process(text))))
    Runner(events.append, cache).run(
        check(load(process(text.replace("outer:", "\n          moved:"))))
    )
    remark = [event.problem for event in events if isinstance(event, Remarked)][-1]
    assert (remark.step, remark.line) == (("moved", "detect"), 10)
