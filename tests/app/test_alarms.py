"""Exit 0 means checked and clean. Synthetic readings, through the command line."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow import operator

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format_1"


def day(seed, rows=288):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {"heat": rng.normal(50, 2, rows), "flow": rng.normal(2, 0.1, rows), "errors": 0}
    )


def store(key, rows=None):
    """With a threshold that no score reaches, so that every alarm is one of the rules'."""
    scored = operator(f"detect_outlier_{key}")(exa=day(0, 2000) if rows is None else rows)
    flag = operator("generate_outlier_flag", method="manual", manual_threshold=1e300)
    model = flag(exa=scored.exa, mod=scored.mod).mod
    operator("store_model", path="m.oddmodel")(mod=model)
    return model


@pytest.fixture
def checked(cli):
    def apply(rows, *options):
        rows.write_parquet("today.parquet")
        done = cli("apply", "m.oddmodel", "today.parquet", "--fail-on-outliers", "--json", *options)
        report = json.loads(done.out)
        assert report["exit_code"] == done.code
        return report

    return apply


def with_cell(rows, **cells):
    return rows.with_columns(rows[name].clone().scatter(7, value) for name, value in cells.items())


TODAY = day(1)
DAYS = {
    # The rows, the exit codes with the automatic detector and with a forest, and the finding.
    "ordinary": (TODAY, 0, 0, None),
    "dead sensor": (TODAY.with_columns(heat=None), 3, 4, "blanks"),
    "one blank": (with_cell(TODAY, heat=None), 3, 4, ...),
    "infinity": (with_cell(TODAY, heat=np.inf), 3, 4, ...),
    "row of blanks": (with_cell(TODAY, heat=None, flow=None, errors=None), 3, 4, ...),
    "frozen feed": (TODAY.with_columns(heat=50.1, flow=2.0), 4, 4, "frozen"),
    "frozen at noon": (TODAY[np.minimum(np.arange(288), 144)], 4, 4, "frozen"),
    "moved constant": (with_cell(TODAY, errors=5000), 3, 3, None),
    "far value": (with_cell(TODAY, heat=1e9), 3, 3, None),
    "level shift": (TODAY.with_columns(pl.col("heat") + 3), 4, 4, "shifted"),
    "no rows": (TODAY.clear(), 1, 1, None),
}


@pytest.mark.parametrize("key", ["auto", "isolation_forest"])
def test_no_bad_day_exits_with_0(checked, key):
    store(key)
    for name, (rows, automatic, forest, kind) in DAYS.items():
        report = checked(rows, "-o", "out.csv")
        assert report["exit_code"] == (automatic if key == "auto" else forest), name
        if kind is not ...:
            assert [drift["kind"] for drift in report.get("drift", [])][:1] == [kind] * bool(
                kind
            ), name


def test_findings_are_told_without_failing_unless_asked(cli, checked):
    store("knn")
    assert checked(TODAY.with_columns(heat=None))["status"] == "in_doubt"
    done = cli("apply", "m.oddmodel", "today.parquet")
    assert done.code == 0
    assert 'column "heat" is blank or infinite in all 288 rows' in done.err
    assert "do not retrain" in done.err


def test_a_model_without_a_profile_gets_the_checks_that_need_none(checked):
    operator("store_model", path="m.oddmodel")(mod=store("auto").with_profile(None))
    names = ["ordinary", "dead sensor", "infinity", "row of blanks", "frozen feed", "no rows"]
    assert [checked(DAYS[name][0])["exit_code"] for name in names] == [0, 4, 3, 3, 4, 1]


@pytest.mark.parametrize("file", sorted(FORMAT_1.glob("*.oddmodel")), ids=lambda file: file.stem)
def test_so_does_every_model_of_format_1(checked, file):
    model = oddflow.Scorer(file).model.with_threshold(1e300)
    operator("store_model", path="m.oddmodel")(mod=model)
    rows = pl.read_csv(FORMAT_1 / "rows.csv").drop_nulls()
    dead, frozen = rows.with_columns(heat=None), rows[[0] * 30]
    assert checked(rows)["exit_code"] == 0
    assert [checked(day)["drift"][0]["kind"] for day in (dead, frozen)] == ["blanks", "frozen"]
    assert checked(with_cell(rows, heat=np.inf))["exit_code"] in (3, 4)


@pytest.mark.parametrize(("line", "code"), [(",,", 4), ("n/a,n/a,n/a", 3), ("", 0)])
@pytest.mark.parametrize("place", [9, 289])
def test_a_line_of_blank_cells_is_not_clean_but_an_empty_line_is(cli, line, code, place):
    store("auto")
    lines = TODAY.write_csv().splitlines()
    lines.insert(place, line)
    Path("today.csv").write_text("\n".join(lines) + "\n")
    assert cli("apply", "m.oddmodel", "today.csv", "--fail-on-outliers").code == code


def test_blank_lines_in_the_training_file_cast_no_doubt_on_the_day(process, cli):
    Path("april.csv").write_text(day(0, 2000).write_csv() + ",,\n")
    TODAY.write_csv("today.csv")
    file = process("""
        steps:
          april: {op: read, path: april.csv}
          detect: {op: detect_outlier_knn, in: {exa: april.exa}}
          flag: {op: generate_outlier_flag, in: {exa: detect.exa, mod: detect.mod}, method: manual, manual_threshold: 1e300}
          today: {op: read, path: today.csv}
          scored: {op: apply_model, in: {exa: today.exa, mod: flag.mod}}""")
    assert cli("run", file, "--fail-on-outliers").code == 0


NEW_ROWS = """
    steps:
      model: {op: load_model, path: m.oddmodel}
      today: {op: read, path: today.csv}
"""
SCORED = "      scored: {op: apply_model, in: {exa: today.exa, mod: model.mod}}\n"
DEAD_ENDS = {
    "a sum": SCORED + "      out: {op: aggregate, in: {exa: scored.exa}, mean: [heat]}",
    "a report": "      out: {op: write_report, in: {exa: today.exa, mod: model.mod}, path: r.html}",
    "the top rows": "      out: {op: explain_outliers, in: {exa: today.exa, mod: model.mod}}",
    "drift": "      out: {op: check_drift, in: {exa: today.exa, mod: model.mod}}",
    "a sum in a subprocess": """\
      out:
        op: subprocess
        in: {rows: today.exa, model: model.mod}
        body:
          inputs: {rows: exa, model: mod}
          steps:
            scored: {op: apply_model, in: {exa: inputs.rows, mod: inputs.model}}
            sum: {op: aggregate, in: {exa: scored.exa}, mean: [heat]}
          outputs: {exa: sum.exa}""",
}


@pytest.mark.parametrize("end", DEAD_ENDS)
def test_flags_and_drift_count_though_no_scored_table_leaves(process, cli, end):
    store("isolation_forest")
    file = process(NEW_ROWS + DEAD_ENDS[end])
    for name, code in (("ordinary", 0), ("far value", 3), ("frozen feed", 4)):
        DAYS[name][0].write_csv("today.csv")
        done = cli("run", file, "--fail-on-outliers")
        assert done.code == code, done.err


def test_a_query_that_gives_no_rows_is_not_a_clean_day(process, cli):
    store("knn")
    operator("write_database", path="plant.db", table="readings")(exa=TODAY)
    query = "read_database, path: plant.db, query: select * from readings where heat < 0"
    file = process(NEW_ROWS.replace("read, path: today.csv", query) + SCORED)
    done = cli("run", file, "--fail-on-outliers")
    assert (done.code, "no rows" in done.err) == (4, True)


def test_a_filter_can_silence_known_outliers(process, cli):
    store("isolation_forest")
    DAYS["far value"][0].write_csv("today.csv")
    rest = """\
      real: {op: filter_examples, in: {exa: scored.exa}, condition: heat < 1e6}
      out: {op: write, in: {exa: real.exa}, path: out.csv}"""
    assert cli("run", process(NEW_ROWS + SCORED + rest), "--fail-on-outliers").code == 0


def test_a_process_that_learns_from_the_day_itself_does_not_vouch_for_a_dead_feed(process, cli):
    file = process("""
        steps:
          today: {op: read, path: today.csv}
          detect: {op: detect_outlier_auto, in: {exa: today.exa}}
          flag: {op: generate_outlier_flag, in: {exa: detect.exa, mod: detect.mod}, method: manual, manual_threshold: 1e300}
        outputs: {scored: flag.exa}""")
    for name, code in (("ordinary", 0), ("dead sensor", 4), ("frozen feed", 4)):
        DAYS[name][0].write_csv("today.csv")
        assert cli("run", file, "--fail-on-outliers").code == code, name


def test_apply_writes_alerts_that_are_ready_to_send(checked):
    model = store("isolation_forest")
    rows = with_cell(TODAY, errors=5000).with_columns(outlier=pl.int_range(288))
    report = checked(rows, "-o", "a.csv", "--reasons", "--only-outliers", "--report", "r.html")
    alerts = pl.read_csv("a.csv")
    assert (report["exit_code"], report["tables"]["scored"]["rows"]) == (3, 288)
    assert alerts.select("outlier", "outlier_2", "reason_1").rows() == [(7, True, "errors")]
    assert alerts["why"].item() == "errors 5,000, usually 0"
    assert alerts["score"].item() == pytest.approx(oddflow.Scorer(model)(rows)["score"][7])
    checked(TODAY, "-o", "a.csv", "--reasons", "--only-outliers")
    assert pl.read_csv("a.csv").is_empty()


def test_options_that_cannot_work_are_refused(cli):
    model = operator("detect_outlier_knn")(exa=TODAY).mod
    operator("store_model", path="m.oddmodel")(mod=model)
    TODAY.write_csv("today.csv")
    done = cli("apply", "m.oddmodel", "today.csv", "-o", "a.csv", "--only-outliers")
    assert (done.code, "threshold" in done.err) == (2, True)
    store("knn")
    done = cli("apply", "m.oddmodel", "today.csv", "--only-outliers")
    assert (done.code, "-o" in done.err) == (2, True)


def test_a_streamed_report_says_what_the_whole_one_does(workdir, cli):
    scored = operator("detect_outlier_isolation_forest")(exa=day(0, 2000))
    model = operator("generate_outlier_flag")(exa=scored.exa, mod=scored.mod).mod
    operator("store_model", path="m.oddmodel")(mod=model)
    rows = day(2, 150_000).with_columns(pl.col("heat") + 3)
    rows[149_000, "errors"] = 5000
    Path("parts").mkdir()
    for number, part in enumerate(rows.iter_slices(50_000)):
        part.write_parquet(f"parts/{number}.parquet")
    done = cli("apply", "m.oddmodel", "parts", "--report", "streamed.html")
    operator("write_report", path="whole.html")(exa=rows, mod=model)
    streamed, whole = (Path(f"{name}.html").read_text("utf-8") for name in ("streamed", "whole"))

    def section(page, start, end):
        return page[page.index(start) : page.index(end, page.index(start))]

    for start, end in (("<header>", "</header>"), ("oddest rows", "</section>")):
        assert section(streamed, start, end) == section(whole, start, end)
    assert "Row 149,001" in section(streamed, "oddest rows", "</li>")
    assert done.out.splitlines()[2].split()[0] == "149001"
    assert "heat&#34; has shifted" in section(streamed, "since training", "</section>")
    bars = re.findall(r'class="bar" [^>]*><title>([\d,]+) row', streamed)
    assert sum(int(count.replace(",", "")) for count in bars) == 150_000
