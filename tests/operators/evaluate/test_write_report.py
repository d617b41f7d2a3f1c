import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import oddflow
from oddflow import OddflowError, Table, operator

pytestmark = pytest.mark.usefixtures("workdir")


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.attributes, self.words = [], set(), []
        self.source = Path("report.html").read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.words += data.split()


def report(inputs, **parameters):
    operator("write_report", path="report.html", **parameters)(**inputs)
    return Page()


def test_the_report_has_the_summary_top_rows_reasons_and_metrics(engines, detected):
    page = report(detected._asdict(), top=4, title="May's engines")
    worst = engines.frame.row(detected.exa["score"].arg_max(), named=True)
    assert "May's engines 6 of 600 rows are outliers." in page.text
    assert f"1 serial {worst['serial']} Row {int(worst['serial']) + 1}" in page.text
    assert f"heat {worst['heat']:g}" in page.text
    assert (page.source.count('class="rank"'), page.tags.count("svg")) == (4, 3)
    assert "usually" in page.text
    assert f"ROC AUC {roc_auc_score(engines['failed'], detected.exa['score']):.4f}" in page.text


def flagged_at(threshold):
    rows = pl.DataFrame({"x": [*np.linspace(-1, 1, 50), 30.0]})
    found = operator("detect_outlier_univariate")(exa=rows)
    flag = operator("generate_outlier_flag", method="manual", manual_threshold=threshold)
    return flag(**found._asdict())


@pytest.mark.parametrize(("threshold", "outliers"), [(3, "1 outlier"), (5000, "0 outliers")])
def test_the_line_is_the_models_threshold_even_past_every_score(threshold, outliers):
    page = report(flagged_at(threshold)._asdict())
    assert f"Threshold {threshold:,}: {outliers} above it" in page.text
    assert 0 < float(re.search(r'class="cut" d="M(\S+)', page.source)[1]) <= 800


def test_the_line_is_the_threshold_that_gave_the_flags_or_else_marks_the_lowest_outlier():
    flagged = flagged_at(3).exa
    for inputs in ({}, {"mod": flagged_at(5000).mod}):
        assert "Threshold 3: 1 outlier" in report({"exa": flagged, **inputs}).text
    page = report({"exa": oddflow.Table(flagged.frame, flagged.roles)})
    assert f"1 outlier, the lowest at {flagged['score'].max():.4g}" in page.text
    assert "Threshold" not in page.text


def test_only_the_columns_that_the_model_uses_are_counted():
    page = report({"exa": {"x": [0.0, 9.0], "note": ["a", "b"]}, "mod": flagged_at(3).mod})
    assert "Attributes used 1 " in page.text


def test_users_text_stays_text_and_nothing_is_loaded():
    markup = '<script>x</script><img src="a.png">{{ 7*7 }}'
    frame = pl.DataFrame({"id": [markup] * 4, markup: [1.0, 2.0, 3.0, 9.0], "y": [0, 0, 0, 1]})
    found = operator("gaussian_detector")(exa=Table(frame, {"id": "id", "y": "label"}))
    per = operator("evaluate", names=[markup, "b"])(exa=found.exa, exa_2=found.exa).per
    page = report({**found._asdict(), "per": per}, title=markup)
    assert markup in page.text
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert "url(" not in page.source


def test_the_process_is_shown_without_its_passwords(engines):
    engines.frame.write_csv("engines.csv")
    Path("p.yaml").write_text(
        "oddflow: 1  # <was> postgresql://ann:s3cret@localhost/db?password=s3cret\n"
        "steps:\n"
        "  read: {op: read, path: engines.csv, roles: {serial: id, failed: label}}\n"
        "  detect: {op: gaussian_detector, in: {exa: read.exa}}\n"
        "  report: {op: write_report, in: {exa: detect.exa}, path: report.html, title: Today}\n"
    )
    oddflow.run("p.yaml")
    page = Page()
    assert "# <was> postgresql://ann:***@localhost/db?password=*** steps:" in page.text
    assert "s3cret" not in page.source


def test_the_size_does_not_grow_with_the_rows_columns_or_text():
    rng, rows = np.random.default_rng(0), 100_000
    wide = {
        f"text {n}": pl.Series(["x" * 10_000], dtype=pl.Categorical).new_from_index(0, rows)
        for n in range(60)
    }
    frame = pl.DataFrame({"s": rng.random(rows), "y": rng.random(rows) < 0.3, **wide})
    assert len(report({"exa": Table(frame, {"s": "score", "y": "label"})}).source) < 250_000


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        ([], "The table has no rows."),
        ([None, None], "2 rows could not be scored."),
        ([5.0], "The oddest row"),
        ([0.0, 0.0, 0.0], "3 rows ranked by score."),
        ([-1e308, 1e-320, 1.0, float("inf")], "4 rows ranked by score."),
    ],
)
def test_awkward_scores_still_make_a_page(scores, said):
    page = report({"exa": Table({"s": pl.Series(scores, dtype=pl.Float64)}, {"s": "score"})})
    assert said in page.text
    assert '"nan' not in page.source


def test_labels_that_give_no_metrics_do_not_cost_the_report(caplog):
    page = report({"exa": Table({"s": [1, 2], "y": [0, 0]}, {"s": "score", "y": "label"})})
    assert "Metrics" not in page.text
    assert "the report has no metrics" in caplog.text


def test_a_path_that_is_no_web_page_is_left_alone(detected):
    Path("data.csv").write_text("precious")
    with pytest.raises(OddflowError, match=r"ends in \.html"):
        operator("write_report", path="data.csv")(exa=detected.exa)
    assert Path("data.csv").read_text() == "precious"


def test_a_wide_row_shows_its_label_first_and_folds_most_attributes_away():
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(50, 20))).with_columns(kind=0)
    scored = operator("gaussian_detector")(exa=Table(wide, {"kind": "label"})).exa
    page = report({"exa": scored}, top=1)
    assert re.search(r"kind 0 column_0 .* The other columns .* column_19", page.text)


def test_the_report_draws_the_threshold_of_a_gaussian_and_of_each_group(process, readings):
    found = oddflow.run(
        process("""
        steps:
          rows: {op: read, path: readings.csv, roles: {serial: id, site: ignore, failed: ignore}}
          plain: {op: gaussian_detector, in: {exa: rows.exa}, epsilon: 1e-5}
          each:
            op: for_each_group
            in: {exa: rows.exa}
            column: site
            body:
              inputs: {exa: exa}
              steps: {detect: {op: gaussian_detector, in: {exa: inputs.exa}}}
              outputs: {mod: detect.mod}
        outputs: {plain: plain.exa, grouped: each.exa, model: each.mod}
    """)
    )
    assert "Threshold 11.51:" in report({"exa": found["plain"]}).text
    text = report({"exa": found["grouped"]}).text
    for site, member in zip(found["model"].groups, found["model"].members, strict=True):
        assert f"{site}: {-member.log_epsilon:.4g}" in text


def test_an_amount_ranks_findings_and_rows_by_what_they_put_at_risk():
    rows = {"paid": [10, 20, -1500.5, 9000, 40], "late": [1, 1, 0, 0, 1]}
    exa = operator("check_rules", rules={"on time": "late == 0", "out": "paid > 0"})(exa=rows).exa
    text = report({"exa": exa}, amount="paid", top=2).text
    assert "At risk 1,570.50" in text
    assert re.search(r'1,500.50 Rule "out" broken in 1 row.*70.00 Rule "on time" broken in 3', text)
    assert re.search(r"The 2 outliers with the most at risk.* 1 Row 3 .* 2 Row 5 ", text)
    with pytest.raises(OddflowError, match="no flags"):
        report({"exa": operator("detect_outlier_univariate")(exa=rows).exa}, amount="paid")


def test_a_long_stream_counts_every_breach_and_its_amount(process):
    pl.DataFrame({"paid": np.arange(150_000) % 10}).write_parquet("long.parquet")
    rules = operator("check_rules", rules={"small": "paid < 9"})
    operator("store_model", path="m.oddmodel")(mod=rules(exa={"paid": [0, 9]}).mod)
    text = """
        steps:
          rows: {op: read, path: long.parquet}
          model: {op: load_model, path: m.oddmodel}
          check: {op: apply_model, in: {exa: rows.exa, mod: model.mod}}
          report: {op: write_report, in: {exa: check.exa}, path: report.html, amount: paid}
    """
    oddflow.run(process(text))
    assert '135,000.00 Rule "small" broken in 15,000 rows' in Page().text


def test_times_of_day_are_drawn_as_hours_and_minutes():
    times = pl.time_range(interval="10m", eager=True)
    frame = pl.DataFrame({"at": times, "load": np.random.default_rng(0).normal(size=len(times))})
    page = report({"exa": operator("detect_outlier_hbos")(exa=Table(frame, {"at": "time"})).exa})
    assert "00:00 to 23:50" in page.text
    assert "03:00 06:00 09:00" in page.text
