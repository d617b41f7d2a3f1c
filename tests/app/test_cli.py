import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.engine.process.strict_yaml import parse
from oddflow.operators.files import reading
from oddflow.processes import examples

TRAIN = """
    vars: {data: readings.csv}
    steps:
      data: {op: read, path: $data, roles: {serial: id, failed: label}}
      coded: {op: nominal_to_numerical, in: {exa: data.exa}, method: frequency}
      scaled: {op: normalize, in: {exa: coded.exa}}
      detect: {op: detect_outlier_knn, in: {exa: scaled.exa}}
      flag: {op: generate_outlier_flag, in: {exa: detect.exa, mod: detect.mod}, method: manual, manual_threshold: 3}
    outputs: {scored: flag.exa, model: flag.mod, unflagged: detect.mod}
"""


def read(path):
    return pl.read_csv(path, schema_overrides={"serial": pl.String})


@pytest.fixture
def trained(process, readings, cli):
    done = cli("run", process(TRAIN), "--out", "out")
    assert done.code == 0, done.err
    return done


def test_run_writes_each_output_and_shows_the_oddest_rows_first(trained, readings):
    assert read("out/scored.csv").drop("score", "outlier").equals(readings)
    assert "300 rows, 1 outlier" in trained.out
    assert trained.out.splitlines()[2].split()[:2] == ["11", "00010"]


def test_apply_repeats_the_scores_from_a_raw_file_with_its_columns_reversed(trained, readings, cli):
    readings.select(readings.columns[::-1]).write_csv("new.csv", separator=";")
    assert cli("apply", "out/model.oddmodel", "new.csv", "-o", "new scores.csv").code == 0
    assert read("new scores.csv")["score"].equals(read("out/scored.csv")["score"])


def test_apply_reads_ids_and_categories_as_the_model_knows_them(trained, cli):
    Path("new.csv").write_text("Serial,site,heat,flow\n1.10,7,600,2\n2.50,8,,2\n")
    done = cli("apply", "out/model.oddmodel", "new.csv", "-o", "o.csv")
    assert done.code == 0, done.err
    assert [line[:6] for line in Path("o.csv").read_text().splitlines()[1:]] == ["1.10,7", "2.50,8"]
    assert "1 without a score" in done.out


def test_apply_names_a_bad_cell_and_the_option_that_settles_it(trained, readings, cli):
    readings.with_columns(readings["heat"].cast(str).scatter(250, "ERR")).write_csv("new.csv")
    done = cli("apply", "out/model.oddmodel", "new.csv", "-o", "o.csv")
    assert done.code == 1
    assert all(part in done.err for part in ('"heat"', "252", "--missing-values=ERR")), done.err
    assert not Path("o.csv").exists()
    assert (
        cli("apply", "out/model.oddmodel", "new.csv", "-o", "o.csv", "--missing-values=ERR").code
        == 0
    )


def test_apply_does_not_write_over_its_data(trained, readings, cli):
    assert cli("apply", "out/model.oddmodel", "readings.csv", "-o", "readings.csv").code == 2
    assert read("readings.csv").equals(readings)


def test_fail_on_outliers_tells_a_bad_day_from_a_clean_one(trained, readings, cli):
    readings.tail(100).write_csv("clean.csv")
    assert cli("apply", "out/model.oddmodel", "clean.csv", "--fail-on-outliers").code == 0
    assert cli("apply", "out/model.oddmodel", "readings.csv", "--fail-on-outliers").code == 3
    assert cli("run", "p.yaml", "--fail-on-outliers").code == 3
    assert cli("apply", "out/unflagged.oddmodel", "readings.csv", "--fail-on-outliers").code == 2


def test_flags_on_training_rows_do_not_fail_a_clean_day(process, readings, cli):
    readings.tail(100).write_csv("clean.csv")
    today = """      today: {op: read, path: clean.csv}
      alerts: {op: apply_model, in: {exa: today.exa, mod: flag.mod}}
    outputs: {alerts: alerts.exa, """
    assert (
        cli("run", process(TRAIN.replace("    outputs: {", today)), "--fail-on-outliers").code == 0
    )


def test_json_reports_success_and_failure(trained, cli):
    report = json.loads(cli("run", "p.yaml", "--json").out)
    assert (report["status"], report["tables"]) == (
        "done",
        {"scored": {"rows": 300, "unscored": 0, "outliers": 1}},
    )
    done = cli("run", "p.yaml", "--json", "--set", "detect.k=0")
    report = json.loads(done.out)
    assert (done.code, report["exit_code"], report["problems"][0]["step"]) == (2, 2, "detect")


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "absent.yaml"],
        ["run", "readings.csv"],
        ["run", "p.yaml", "--set", "data"],
        ["run", "p.yaml", "--set", "data=absent.csv"],
        ["check", "p.yaml", "--set", "scaled.method=[1"],
        ["apply", "readings.csv", "readings.csv"],
        ["operators", "kmeans"],
        ["detect", "readings.csv", "--id", "nope"],
        ["detect", "readings.csv", "--save-process", "readings.csv"],
    ],
)
def test_bad_usage_exits_2_with_a_message(process, readings, cli, arguments):
    process(TRAIN)
    done = cli(*arguments)
    assert (done.code, "error" in done.err.lower()) == (2, True)


def test_check_lists_the_files_that_a_run_would_touch(cli):
    cli("examples", "here")
    done = cli("check", "here/pumps.yaml")
    assert done.code == 0
    assert [line.split()[0] for line in done.out.splitlines()] == [
        "reads",
        "writes",
        "reads",
        "writes",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_on_a_full_disk_no_example_is_copied_and_a_folder_of_parts_goes_by_its_name(tmp_path):
    import resource

    def on_a_full_disk(*arguments):
        return subprocess.run(
            [sys.executable, "-B", "-m", "oddflow", *arguments],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, 5_000)),
            capture_output=True,
            text=True,
            cwd=tmp_path,
        ).stderr

    (tmp_path / "p.yaml").write_text(
        "oddflow: 1\nsteps:\n  rows: {op: generate_data}\n"
        "  save: {op: write, in: {exa: rows.exa}, path: parts/}\n"
    )
    assert "cannot write" in on_a_full_disk("examples", "here")
    assert 'cannot write "parts"' in on_a_full_disk("run", "p.yaml")
    assert [file.name for file in tmp_path.iterdir()] == ["p.yaml"]


@pytest.mark.parametrize("last", ["1,2,3", "Total,1"])
def test_every_option_that_a_message_offers_exists(cli, last):
    rows = "".join(f"{row * row % 17},{row * 7 % 11}\n" for row in range(30))
    Path("rows.csv").write_text(f"a,b\n{rows}{last}\n")
    message = cli("detect", "rows.csv").err
    offered = set(re.findall(r"--[a-z-]+", message))
    assert "`--skip-rows`" in message
    assert offered <= set(re.findall(r"--[a-z-]+", cli("detect", "--help").out))
    assert cli("detect", "rows.csv", "--skip-rows=32").code == 0


def test_the_oddest_rows_shown_are_those_of_all_batches(process, cli, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 20)
    scores = np.random.default_rng(0).permutation(300).astype(float)
    pl.DataFrame({"odd": scores}).write_parquet("rows.parquet")
    file = process("""
        steps:
          data: {op: read, path: rows.parquet}
          scored: {op: set_role, in: {exa: data.exa}, roles: {odd: score}}
          save: {op: write, in: {exa: scored.exa}, path: out.csv}
    """)
    shown = [int(line.split()[0]) for line in cli("run", file).out.splitlines()[2:]]
    assert shown == list(np.argsort(-scores)[:5] + 1)


def test_a_placeholder_holds_back_only_what_depends_on_it(process, readings, cli):
    file = process("""
        steps:
          data: {op: read, path: readings.csv}
          tree: {op: unsupported, in: {training set: data.exa}, original: decision_tree}
          blocked: {op: write, in: {exa: tree.exa}, path: blocked.csv}
          free: {op: write, in: {exa: data.exa}, path: free.csv}
    """)
    done = cli("run", file)
    assert (done.code, Path("free.csv").exists(), Path("blocked.csv").exists()) == (2, True, False)
    assert "decision_tree was not imported" in done.err


def test_detect_explains_a_bare_file_and_saves_a_process_that_repeats_it(readings, cli):
    done = cli(
        "detect",
        "readings.csv",
        "-o",
        "o.csv",
        "--report",
        "r.html",
        "--save-process",
        "sub/p.yaml",
    )
    assert done.code == 0, done.err
    assert 'Using 3 columns: "site", "heat", "flow"' in done.out
    oddest = done.out.partition("he oddest")[2].splitlines()[2]
    assert oddest.split()[:2] == ["11", "00010"] and "flow 9.5, " in oddest
    scores = read("o.csv")["score"]
    assert oddflow.run("sub/p.yaml")["scored"]["score"].equals(scores)


def test_text_from_a_file_cannot_steer_the_terminal(readings, cli):
    readings.with_columns(serial=pl.col("serial") + "\x1b[2J").write_csv("readings.csv")
    assert "00010?[2J" in cli("detect", "readings.csv").out


@pytest.mark.parametrize("example", examples(), ids=lambda path: path.stem)
def test_each_example_runs_without_a_remark_worse_than_a_notice(example, cli):
    cli("examples", ".")
    done = cli("run", example.name, "--json")
    assert done.code == 0, done.err
    assert {problem["severity"] for problem in json.loads(done.out)["problems"]} <= {"notice"}


def test_the_schema_accepts_the_examples_and_rejects_mistakes(cli):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").out))
    for example in examples():
        validator.validate(parse(example.read_text()).value)
    for step in ({"op": "kmeans"}, {"op": "k_means", "k": 0}, {"op": "k_means", "kk": 1}):
        assert not validator.is_valid({"oddflow": 1, "steps": {"x": step}})
    assert validator.is_valid({"oddflow": 1, "steps": {"x": {"op": "k_means", "k": "$k"}}})


def test_operator_help_says_when_a_parameter_applies(cli):
    page = " ".join(cli("operators", "detect_outlier_clustering").out.split())
    assert "Applies when `covariance_estimation` is `regularization`" in page


def test_help_imports_nothing_heavy_and_a_run_never_loads_qt(process, readings):
    def loaded(*arguments):
        script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from oddflow.cli import main; main()"
        return set(
            subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
        )

    assert not {"numpy", "polars", "pydantic"} & loaded("--help")
    assert "PySide6" not in loaded("run", process(TRAIN))


def test_detect_gives_its_own_reasons_whatever_the_columns_are_called(readings, cli):
    names = {"serial": "value_1_id", "site": "reason_1", "heat": "row", "flow": "score"}
    readings.rename(names).write_csv("odd.csv")
    assert "score 9.5, " in cli("detect", "odd.csv", "--top", 1).out


def test_detect_says_why_a_label_gave_no_auc(readings, cli):
    readings.with_columns(failed=0).write_csv("calm.csv")
    assert "no ROC AUC" in cli("detect", "calm.csv", "--label", "failed").err


def test_run_shows_the_first_rows_of_a_large_unscored_output(process, readings, cli):
    steps = "steps: {a: {op: read, path: readings.csv, roles: {serial: id}}}\n"
    lines = cli("run", process(steps + "outputs: {rows: a.exa}")).out.splitlines()
    assert [line.split()[0] for line in lines[2:]] == readings["serial"][:5].to_list()
    assert "nothing to show" in cli("run", process(steps)).err


def test_files_are_written_though_the_reader_of_the_output_has_left(readings):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "oddflow", "detect", "readings.csv", "-o", "out.csv"]
    done = subprocess.run(command, stdout=writing, stderr=writing, check=False)
    os.close(writing)
    assert (done.returncode, len(read("out.csv"))) == (0, 300)


def test_apply_takes_a_model_that_uses_a_true_or_false_column(readings, cli):
    readings.with_columns(hot=pl.col("heat") > 640).write_csv("readings.csv")
    cli("detect", "readings.csv", "--save-process", "p.yaml")
    cli("run", "p.yaml", "--out", "out")
    assert cli("apply", "out/model.oddmodel", "readings.csv", "-o", "o.csv").code == 0
    assert read("o.csv")["score"].equals(read("out/scored.csv")["score"])


def test_a_process_without_outputs_still_shows_its_oddest_rows(process, readings, cli):
    done = cli("run", process(TRAIN.partition("    outputs:")[0]))
    assert "flag: 300 rows, 1 outlier" in done.out


def test_a_pattern_reaches_read_whole_on_windows(trained, readings, cli, monkeypatch):
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    for part in ("day1.csv", "day2.csv"):
        readings.write_csv(part)
    done = cli("apply", "out/model.oddmodel", "day*.csv", "-o", "o.csv")
    assert done.code == 0, done.err
    assert len(read("o.csv")) == 2 * len(readings)


def test_a_pipe_that_windows_has_closed_does_not_fail_the_run(trained, cli, monkeypatch):
    def closed(*_, **__):
        raise OSError(errno.EINVAL, "Invalid argument")

    with Path("piped").open("w") as pipe, monkeypatch.context() as patch:
        patch.setattr("typer.secho", closed)
        patch.setattr("sys.stdout", pipe)
        patch.setattr("sys.stderr", pipe)
        assert cli("apply", "out/model.oddmodel", "readings.csv", "-o", "o.csv").code == 0
    assert Path("o.csv").exists()


def test_outputs_that_differ_only_in_letter_case_are_refused_on_every_system(
    cli, process, readings, workdir
):
    file = process("""
        steps: {rows: {op: read, path: readings.csv}}
        outputs: {Rows: rows.exa, rows: rows.exa}
    """)
    done = cli("run", file, "--out", "out")
    assert (done.code, "differ only in letter case" in done.err) == (2, True)
    assert not (workdir / "out").exists()
