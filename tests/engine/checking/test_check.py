import subprocess
import sys

import pytest

import oddflow

READ = "  data: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: label}}\n"
CLUSTER = "  km: {op: k_means, in: {exa: data.exa}}\n"


def errors(file, **settings):
    return [p for p in oddflow.check(file, settings) if p.severity == "error"]


@pytest.mark.parametrize(
    ("step", "says"),
    [
        ("{op: kmeans, in: {exa: data.exa}}", "Did you mean `k_means`"),
        ("{op: lof, in: {exa: data.exa}}", "Did you mean `detect_outlier_lof`"),
        ("{in: {exa: data.exa}}", "`op` is not set"),
        ("{op: k_means, in: {exa: data.exa}, max_run: 3}", "Did you mean `max_runs`"),
        ("{op: k_means, in: {exa: data.exa}, k: 0}", "at least 1"),
        ("{op: k_means, in: {exa: data.exa}, k: 2.5}", "a whole number"),
        ("{op: k_means, in: {exa: data.exa}, k: true}", "cannot be true"),
        ("{op: k_means, in: {exa: data.exa}, k: $kk}", 'no variable "kk"'),
        ("{op: k_means}", "input `exa` is not connected"),
        ("{op: k_means, in: {exa: dat.exa}}", 'Did you mean "data"'),
        ("{op: k_means, in: {exa: data.out}}", "no output `out`"),
        ("{op: k_means, in: {exa: data}}", "`data.exa`"),
        ("{op: k_means, in: {exa: km.clu}}", "takes a table, not a cluster model"),
        ("{op: k_means, in: {exa: x.exa}}", "cycle: x -> x"),
        ("{op: k_means, in: {exa: data.exa}, body: {}}", "takes no body"),
        ("{op: normalize, in: {exa: data.exa}, method: zscore}", "Did you mean `z_score`"),
        ("{op: set_role, in: {exa: data.exa}, roles: {heet: id}}", 'Did you mean "heat"'),
        ("{op: detect_outlier_clustering, in: {exa: km.exa, clu: km.clu}}", "Did you mean `mod`"),
        ("{op: write, in: {exa: data.exa}, path: ./readings.csv}", "would be overwritten"),
        ("{op: write, in: {exa: data.exa}, path: 'C:\\out\\x.csv'}", "Windows computer"),
        ("{op: store_model, in: {mod: km.clu}, path: p.csv}", ".oddmodel"),
        ("{op: write, in: {exa: data.exa}}", "`path` is not set"),
    ],
)
def test_a_mistake_gives_one_error_with_its_line_and_a_way_out(process, readings, step, says):
    if "Windows" in says and sys.platform == "win32":
        pytest.skip("the path is fine here")
    file = process(f"steps:\n{READ}{CLUSTER}  x: {step}\n")
    (error,) = errors(file)
    assert (error.file, error.line, error.step) == (file, 5, ("x",))
    assert says in error.message


def test_all_problems_are_reported_at_once_without_follow_on_errors(process, readings):
    file = process("""
        stepz: 1
        steps:
          data: {op: read, path: absent.csv}
          a:
            op: k_means
            in: {exa: data.exa}
            k: -1
            max_runs: many
          b: {op: nothing_like_it, in: {exa: a.exa}}
          c: {op: detect_outlier_clustering, in: {exa: b.exa, mod: b.model}}
          d: {op: set_role, in: {exa: c.exa}, roles: {unknowable: id}}
        outputs: {x: d.mod}
    """)
    assert [error.line for error in errors(file)] == [2, 4, 8, 9, 10, 13]


def test_a_cycle_is_named_in_the_direction_of_its_wires(process):
    file = process("""
        steps:
          a: {op: normalize, in: {exa: c.exa}}
          b: {op: normalize, in: {exa: a.exa}}
          c: {op: normalize, in: {exa: b.exa}}
          after: {op: normalize, in: {exa: c.exa}}
    """)
    (error,) = errors(file)
    assert "a -> b -> c -> a" in error.message


def test_an_anomaly_model_does_not_fit_a_cluster_port(process, readings):
    file = process(
        f"steps:\n{READ}  g: {{op: gaussian_detector, in: {{exa: data.exa}}}}\n"
        "  x: {op: detect_outlier_clustering, in: {exa: data.exa, mod: g.mod}}\n"
    )
    (error,) = errors(file)
    assert "takes a cluster model" in error.message


def test_a_parameter_without_effect_is_only_a_warning(process, readings):
    step = "{op: detect_outlier_clustering, in: {exa: km.exa, mod: km.clu}, lambda: 0.5}"
    (problem,) = oddflow.check(process(f"steps:\n{READ}{CLUSTER}  x: {step}\n"))
    assert problem.severity == "warning"
    assert "`lambda` has no effect" in problem.message


def test_text_before_a_distance_is_an_error_with_three_fixes_and_a_label_gets_a_hint(
    process, readings
):
    file = process(
        f"steps:\n  data: {{op: read, path: readings.csv, roles: {{serial: id}}}}\n{CLUSTER}"
    )
    text, label = oddflow.check(file)
    assert 'column "site" is text' in text.message
    assert [fix.op for fix in text.fixes] == [
        "set_role",
        "select_attributes",
        "nominal_to_numerical",
    ]
    assert (label.severity, label.fixes[0].parameters) == ("hint", {"roles": {"failed": "label"}})


def test_a_column_that_the_model_needs_is_missed_before_the_run(process, readings):
    readings.drop("flow").write_csv("today.csv")
    file = process(
        f"steps:\n{READ}{CLUSTER}  today: {{op: read, path: today.csv}}\n"
        "  x: {op: apply_model, in: {exa: today.exa, mod: km.clu}}\n"
    )
    assert '"flow"' in errors(file)[0].message


def test_setting_an_unknown_variable_or_step_is_an_error(process, readings):
    file = process(f"vars: {{size: 3}}\nsteps:\n{READ}{CLUSTER}")
    assert 'Did you mean "size"' in errors(file, sise=1)[0].message
    assert 'no step "kmm"' in errors(file, **{"kmm.k": 1})[0].message


def test_two_steps_cannot_write_one_file(process, readings):
    write = "{op: write, in: {exa: data.exa}, path: out.csv}"
    (error,) = errors(process(f"steps:\n{READ}  a: {write}\n  b: {write}\n"))
    assert 'written by step "a"' in error.message


def test_checking_writes_nothing_and_loads_no_kernel_or_qt(process, readings, workdir):
    file = process(
        f"steps:\n{READ}{CLUSTER}  x: {{op: detect_outlier_lof, in: {{exa: km.exa}}}}\n"
        "  w: {op: write, in: {exa: x.exa}, path: out/scored.csv}\n"
    )
    script = f"import sys, oddflow; assert not oddflow.check({str(file)!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "scipy", "sklearn", "PySide6"} & set(loaded)
    assert not (workdir / "out").exists()


def test_a_folder_is_not_replaced_while_a_pattern_reads_its_parts(process, readings):
    oddflow.operator("write", path="parts/")(exa=readings)
    (problem,) = oddflow.check(
        process("""
        steps:
          a: {op: read, path: parts/*.parquet}
          b: {op: write, in: {exa: a.exa}, path: parts/}
    """)
    )
    assert "its folder would be replaced" in problem.message


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports such a path as absent")
@pytest.mark.parametrize("name", ["x" * 300, "loop/x"], ids=["long", "loop"])
@pytest.mark.parametrize("op", ["read", "load_model", "run_process", "read_database"])
def test_a_path_that_cannot_be_reached_is_a_problem(process, workdir, op, name):
    (workdir / "loop").symlink_to("loop")
    problems = oddflow.check(process(f"steps: {{a: {{op: {op}, path: {name}}}}}"))
    assert any("cannot be reached" in problem.message for problem in problems)


def test_a_misspelt_column_is_guessed_in_a_wide_table():
    wide = oddflow.Table({f"sensor {number}": [1.0] for number in range(1000)})
    with pytest.raises(oddflow.OddflowError, match='Did you mean "sensor 512"'):
        oddflow.operator("select_attributes", keep=["sensor 512x"])(exa=wide)


def test_a_column_that_troubles_several_steps_is_reported_at_the_first(process, readings):
    file = process(
        f"steps:\n  data: {{op: read, path: readings.csv, roles: {{serial: id}}}}\n{CLUSTER}"
        "  x: {op: detect_outlier_clustering, in: {exa: km.exa, mod: km.clu}}\n"
    )
    assert [problem.step for problem in oddflow.check(file)] == [("km",), ("km",)]
