"""`oddflow detect --verdicts`, on synthetic days."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

HARMLESS, FAULTS = slice(0, 12), slice(12, 24)


def day(number):
    values = np.random.default_rng(number).normal(50, 1, (1500, 4)).round(3)
    values[HARMLESS, 0] += 14
    values[FAULTS, 1] -= 9
    serials = pl.Series("serial", [f"S{number}-{row}" for row in range(1500)])
    return pl.DataFrame(values, ["load", "heat", "flow", "speed"]).insert_column(0, serials)


def filled_in(file, name="checked"):
    said = pl.Series(name, ["no"] * 5 + [None] * 7 + ["yes"] * 5 + [None] * 1483)
    pl.read_csv(file).with_columns(said).sort("heat").write_csv("marked.csv")


def test_yesterdays_output_with_a_column_filled_in_teaches_today_and_tomorrow(cli):
    for number in range(3):
        day(number).write_csv(f"{number}.csv")
    cli("detect", "0.csv", "-o", "out.csv")
    filled_in("out.csv")
    options = ["--verdicts", "marked.csv", "-o", "today.csv", "--save-model", "m.oddmodel"]
    assert "learned from 10 verdicts" in cli("detect", "1.csv", *options).err
    cli("apply", "m.oddmodel", "2.csv", "-o", "tomorrow.csv")
    for file in ("today.csv", "tomorrow.csv"):
        flags = pl.read_csv(file)["outlier"]
        assert flags[FAULTS].all() and not flags[HARMLESS].any()
        assert flags[24:].mean() < 0.005


def test_verdicts_show_in_the_list_and_the_report_and_outlast_another_round(cli):
    day(0).write_csv("0.csv")
    filled_in("0.csv")
    done = cli("detect", "0.csv", "--verdicts", "marked.csv", "-o", "a.csv", "--report", "r.html")
    assert " real " in done.out and "warning" not in done.err
    page = Path("r.html").read_text(encoding="utf-8")
    assert "10 <small>5 real" in page and "Metrics" not in page
    cli("detect", "0.csv", "--verdicts", "a.csv", "-o", "b.csv")
    assert pl.read_csv("a.csv").equals(pl.read_csv("b.csv"))


def test_the_datas_label_is_measured_on_the_rows_without_a_verdict(cli):
    faulty = np.isin(np.arange(1500), [*range(12, 24), *range(100, 110)])
    day(0).with_columns(faulty=faulty).write_csv("0.csv")
    cli("detect", "0.csv", "-o", "out.csv")
    assert "Name it `verdict`" in cli("detect", "0.csv", "--verdicts", "out.csv").err
    filled_in("out.csv")
    done = cli("detect", "0.csv", "--verdicts", "marked.csv", "-o", "a.csv", "--report", "r.html")
    unseen = pl.read_csv("a.csv").filter(pl.col("verdict").is_null())
    assert f"ROC AUC {roc_auc_score(unseen['faulty'], unseen['score']):.3f}" in done.out
    for told in (done.err, Path("r.html").read_text(encoding="utf-8")):
        assert "10 rows that the ranking learned from: left out" in told


def test_a_file_may_be_its_own_verdict_file(cli):
    day(0).write_csv("0.csv")
    cli("detect", "0.csv", "-o", "out.csv")
    filled_in("out.csv", "verdict")
    done = cli("detect", "marked.csv", "--verdicts", "marked.csv")
    assert "Using 4 columns" in done.out and "learned from 10 verdicts" in done.err


@pytest.mark.parametrize(
    ("options", "said"),
    [(["typo.csv"], "no verdict file"), (["marked.csv", "-o", "marked.csv"], "overwritten")],
)
def test_verdicts_are_never_lost_in_silence(cli, options, said):
    day(0).write_csv("0.csv")
    filled_in("0.csv")
    before = Path("marked.csv").read_bytes()
    done = cli("detect", "0.csv", "--verdicts", *options)
    assert done.code == 2 and said in done.err
    assert Path("marked.csv").read_bytes() == before


def test_the_tutorials_verdicts_change_junes_alerts_as_it_says(cli):
    cli("examples", ".")
    is_bulk, is_night = pl.col("items") > 100, pl.col("hour") < 6

    def alerts():
        cli("run", "review.yaml", "--out", "out")
        june = pl.read_csv("out/alerts.csv")
        return [june.filter(kind)["outlier"].mean() for kind in (is_bulk, is_night)]

    assert alerts()[0] == 1
    may = pl.read_csv("data/cards_may.csv")
    said = [
        may.filter(is_bulk).with_columns(verdict=0),
        may.filter(is_night)[:3].with_columns(verdict=1),
    ]
    pl.concat(said).write_csv("cards.verdicts.csv")
    assert alerts() == [0, 1]
