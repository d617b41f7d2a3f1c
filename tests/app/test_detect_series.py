"""`oddflow detect` on readings over time. The data is synthetic."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

DAYS = 21


def servers(hosts=("web", "db"), zone=None):
    hours = np.arange(DAYS * 24).repeat(len(hosts))
    level = np.tile(40.0 * np.arange(1, len(hosts) + 1), DAYS * 24)
    noise = np.random.default_rng(0).normal(size=len(hours))
    at = [datetime(2025, 3, 17) + timedelta(hours=hour) for hour in hours.tolist()]
    cpu = (level + 20 * np.sin(hours / 24 * 2 * np.pi) + noise).round(1)
    frame = pl.DataFrame({"at": at, "host": list(hosts) * DAYS * 24, "cpu": cpu})
    return frame.with_columns(pl.col("at").dt.convert_time_zone(zone)) if zone else frame


def with_outage(frame):
    """The first host stands at 0 for six hours of 27 March."""
    hours = pl.col("at").dt.replace_time_zone(None).is_between(datetime(2025, 3, 27, 3), datetime(2025, 3, 27, 8))  # fmt: skip
    out = hours & (pl.col("host") == frame["host"][0])
    return frame.with_columns(cpu=pl.when(out).then(0.0).otherwise("cpu"))


def test_shuffled_servers_give_one_incident_and_keep_their_order(cli):
    frame = with_outage(servers()).sample(fraction=1, shuffle=True, seed=0)
    frame.write_csv("cpu.csv")
    done = cli("detect", "cpu.csv", "-o", "out.csv")
    written = pl.read_csv("out.csv", try_parse_dates=True)
    assert '1,008 rows of 2 series (by "host"), in the order of "at"' in done.out
    assert re.search(r"1 incident:\n +1\. web, 2025-03-2", done.out)
    assert written.select(frame.columns).equals(frame)
    assert written.filter(cpu=0)["outlier"].all()


def test_quiet_servers_raise_nothing_and_their_model_catches_tomorrows_outage(cli):
    last_day = pl.col("at") >= datetime(2025, 4, 6)
    servers().filter(~last_day).write_csv("history.csv")
    assert "Nothing stands out" in cli("detect", "history.csv", "--save-model", "m.oddmodel").out
    today = servers().filter(last_day)
    for value, code in ((today["cpu"][12], 0), (25, 3)):  # 25 is usual at night
        today[12, "cpu"] = value
        today.write_csv("today.csv")
        assert cli("apply", "m.oddmodel", "today.csv", "--fail-on-outliers").code == code


def test_the_time_and_the_group_can_be_named(cli):
    frame = with_outage(servers()).with_columns(pl.col("at").rank("dense")).rename({"at": "n"})
    frame.write_csv("cpu.csv")
    done = cli("detect", "cpu.csv", "--time", "n", "--group", "host")
    assert re.search(r"1 incident:\n +1\. web, 2\d\d", done.out)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_the_report_draws_each_series_with_its_band_and_incidents(cli, zone):
    with_outage(servers(("<b>web", "db"), zone)).write_parquet("cpu.parquet")
    cli("detect", "cpu.parquet", "--report", "r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    first, second = re.findall(r'<figure class="whole over-time">.*?</figure>', page, re.DOTALL)
    assert "<dt>Attributes used</dt><dd>1</dd>" in page
    assert "&lt;b&gt;web" in first and "<b>web" not in page
    assert all('class="band" d="M' in figure and ">24 Mar<" in figure for figure in (first, second))
    ((left, width),) = re.findall(r'class="incident" x="([\d.]+)" y="20" width="([\d.]+)"', page)
    assert float(left) < 800 * 10.25 / DAYS < float(left) + float(width) < float(left) + 50


def test_the_echo_of_a_spike_does_not_hide_another_fault_days_later(cli):
    frame = servers(["web"]).drop("host")
    frame[:360].write_csv("history.csv")
    cli("detect", "history.csv", "--save-model", "m.oddmodel")
    frame[370, "cpu"], frame[445, "cpu"] = 900, frame["cpu"][445] + 12
    frame[360:].write_csv("later.csv")
    cli("apply", "m.oddmodel", "later.csv", "-o", "out.csv")
    assert (pl.read_csv("out.csv")["outlier"].arg_true() + 360).to_list() == [370, 445]


@pytest.mark.parametrize(
    "form", ["%Y-%m", "%YM%m", "%m/%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y", "%Y%m%dT%H%M%S"]
)
def test_monthly_sales_are_a_series_however_the_month_is_written(cli, form):
    months = [datetime(2015 + n // 12, n % 12 + 1, 1).strftime(form) for n in range(108)]
    sales = (
        100 + 30 * np.sin(np.arange(108) / 6 * np.pi) + np.random.default_rng(0).normal(size=108)
    )
    sales[[51, 99]] = 72  # usual in October, but these are Aprils
    frame = pl.DataFrame({"month": months, "sales": sales.round(1)})
    frame[:96].write_csv("sales.csv")
    frame[96:100].write_csv("new.csv")
    assert "sales 72 in April" in cli("detect", "sales.csv", "--save-model", "m.oddmodel").out
    cli("apply", "m.oddmodel", "new.csv", "-o", "out.csv")
    assert pl.read_csv("out.csv")["outlier"].to_list() == [False, False, False, True]
