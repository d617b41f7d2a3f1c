import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import oddflow
from oddflow import Table, operator
from oddflow.engine.checking.check import check
from oddflow.engine.process.document import load
from oddflow.engine.running.cache import Cache
from oddflow.engine.running.events import Started
from oddflow.engine.running.runner import Runner

ROLES = {"serial": "id", "site": "ignore", "failed": "label"}
DATA = """
    steps:
      data: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: label}}"""
SUBPROCESS = (
    DATA
    + """
      box:
        op: subprocess
        in: {rows: data.exa}
        body:
          inputs: {rows: exa}
          steps:
            scaled: {op: normalize, in: {exa: inputs.rows}}
            km: {op: k_means, in: {exa: scaled.exa}, k: 2}
          outputs: {rows: km.exa, clusters: km.clu}
      detect: {op: detect_outlier_clustering, in: {exa: box.rows, mod: box.clusters}}
    outputs: {scored: detect.exa, clusters: box.clusters}
"""
)
LOOP = (
    DATA
    + """
      loop:
        op: loop_parameters
        in: {exa: data.exa}
        grid: {km.k: [1, 2, 40], detect.algorithm: [cblof, ldcof]}
        body:
          inputs: {exa: exa}
          steps:
            scaled: {op: normalize, in: {exa: inputs.exa}}
            km: {op: k_means, in: {exa: scaled.exa}}
            detect: {op: detect_outlier_clustering, in: {exa: km.exa, mod: km.clu}}
            judge: {op: evaluate, in: {exa: detect.exa}}
          outputs: {per: judge.per, mod: detect.mod}
    outputs: {results: loop.results, best: loop.mod}
"""
)
GROUPS = """
    steps:
      data: {op: read, path: readings.csv, roles: {serial: id, failed: label}}
      scaled: {op: normalize, in: {exa: data.exa}}
      each:
        op: for_each_group
        in: {exa: scaled.exa}
        column: site
        body:
          inputs: {exa: exa}
          steps:
            own: {op: normalize, in: {exa: inputs.exa}}
            detect: {op: gaussian_detector, in: {exa: own.exa}, epsilon: 1e-6}
          outputs: {mod: detect.mod}
      store: {op: store_model, in: {mod: each.mod}, path: groups.oddmodel}
    outputs: {scored: each.exa}
"""


def by_hand(frame, k, algorithm="cblof"):
    clusters = operator("k_means", k=k)(exa=operator("normalize")(exa=Table(frame, ROLES)).exa)
    detect = operator("detect_outlier_clustering", algorithm=algorithm)
    return detect(exa=clusters.exa, mod=clusters.clu).exa


def messages(file):
    return [str(problem) for problem in oddflow.check(file) if problem.severity == "error"]


def test_a_subprocess_gives_what_its_steps_give(process, readings):
    scored = oddflow.run(process(SUBPROCESS))["scored"]
    assert_frame_equal(scored.to_polars(), by_hand(readings, 2).to_polars())


def test_steps_in_a_body_are_addressed_by_path(process, readings):
    assert len(oddflow.run(process(SUBPROCESS), {"box/km.k": 5})["clusters"].names) == 5
    (message,) = messages(process(SUBPROCESS.replace("k: 2", "k: 0")))
    assert 'p.yaml:11: step "box/km"' in message


def test_a_change_inside_a_body_is_not_served_from_the_cache(process, readings):
    file, runner = process(SUBPROCESS), Runner(cache=Cache())
    for k in (2, 3):
        assert len(runner.run(check(load(file), {"box/km.k": k}))["clusters"].names) == k


def test_another_file_runs_with_its_own_inputs_variables_and_folder(process, readings):
    readings.head(7).write_csv("mine.csv")
    block = """
        vars: {k: 9, extra: null}
        inputs: {rows: exa}
        steps:
          km: {op: k_means, in: {exa: inputs.rows}, k: $k}
          more: {op: read, path: $extra}
          save: {op: write, in: {exa: more.exa}, path: copy.csv}
        outputs: {clu: km.clu}
    """
    process(block, "blocks/cluster.yaml")
    call = "{op: run_process, in: {rows: data.exa}, path: blocks/cluster.yaml, vars: {k: 3, extra: mine.csv}}"
    results = oddflow.run(process(f"{DATA}\n      call: {call}\n    outputs: {{clu: call.clu}}"))
    assert len(results["clu"].names) == 3
    assert pl.read_csv("blocks/copy.csv").height == 7


def test_a_cycle_between_files_is_named(process):
    process("steps: {x: {op: run_process, path: a.yaml}}", "b.yaml")
    (message,) = messages(process("steps: {x: {op: run_process, path: b.yaml}}", "a.yaml"))
    assert "a.yaml -> b.yaml -> a.yaml" in message


def test_files_that_multiply_are_refused(process):
    for level in range(11):
        steps = "".join(f"  s{n}: {{op: run_process, path: {level + 1}.yaml}}\n" for n in range(9))
        process("steps:\n" + steps, f"{level}.yaml")
    process("", "11.yaml")
    assert any("past the limit" in message for message in messages("0.yaml"))


def test_a_loop_tries_every_combination_and_keeps_the_best(process, readings):
    readings = readings.with_columns(failed=(pl.col("flow") - pl.col("flow").round()).abs() > 0.17)
    readings.write_csv("readings.csv")
    results = oddflow.run(process(LOOP))
    trials = results["results"].to_polars()
    scores = [
        by_hand(readings, *trial)["score"] for trial in trials["km.k", "detect.algorithm"].rows()
    ]
    aucs = [roc_auc_score(readings["failed"], score) for score in scores]
    np.testing.assert_allclose(trials["auc"], aucs)
    assert trials["best"].arg_true().to_list() == [np.argmax(aucs)] != [0]
    applied = operator("apply_model")(exa=readings, mod=results["best"]).exa
    assert applied["score"].equals(scores[np.argmax(aucs)])


def test_a_loop_runs_unchanged_steps_once(process, readings):
    events = []
    Runner(events.append).run(check(load(process(LOOP))))
    runs = [event.step[-1] for event in events if isinstance(event, Started)]
    assert [runs.count(name) for name in ("data", "scaled", "km", "detect")] == [1, 1, 3, 6]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("[1, 2, 40]", "[1, 0]", "with km.k = 0"),
        ("km.k:", "kn.k:", 'no step "kn"'),
        ("per: judge.per, ", "", "no output `per`"),
        ("op: normalize,", "op: write, path: x.csv,", "each round"),
    ],
)
def test_a_bad_loop_is_found_before_the_run(process, readings, old, new, says):
    (message,) = messages(process(LOOP.replace(old, new)))
    assert says in message


def test_each_group_is_scored_by_its_own_detector(process, readings):
    scored = oddflow.run(process(GROUPS))["scored"].to_polars()
    for _, group in scored.group_by("site"):
        x = group["heat", "flow"].to_numpy()
        z = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
        expected = (np.log(2 * np.pi * z.var(axis=0)) + z**2 / z.var(axis=0)).sum(axis=1) / 2
        np.testing.assert_allclose(group["score"], expected)
    assert scored.filter("outlier")["serial"].to_list() == ["00010"]


def test_a_stored_group_model_explains_rows_and_never_calls_an_unseen_group_normal(
    process, readings, caplog
):
    trained = oddflow.run(process(GROUPS))["scored"]
    model = operator("load_model", path="groups.oddmodel")().mod
    readings[0, "site"], readings[1, "site"] = "west", None
    applied = operator("apply_model")(exa=readings, mod=model).exa
    assert applied["score"].to_list() == [None, None, *trained["score"][2:]]
    assert applied["outlier"][:2].to_list() == [None, None]
    assert '1 row with a "site" that has no detector ("west")' in caplog.text
    assert '1 row with no "site"' in caplog.text
    top = operator("explain_outliers", top=1)(exa=readings, mod=model).exa
    assert (top["row"][0], top["reason_1"][0], float(top["value_1"][0])) == (11, "flow", 9.5)


def test_a_notice_about_a_group_is_given_once(process, caplog):
    file = process("""
        inputs: {rows: exa}
        steps:
          each:
            op: for_each_group
            in: {exa: inputs.rows}
            column: host
            body:
              inputs: {exa: exa}
              steps:
                detect: {op: gaussian_detector, in: {exa: inputs.exa}}
              outputs: {mod: detect.mod}
    """)
    oddflow.run(file, inputs={"rows": {"host": ["a"] * 5, "load": [1, 2, 4, 8, None]}})
    assert caplog.text.count('group "a": 1 row with a missing') == 1
