"""`oddflow detect` on what loggers and schedulers write."""

import numpy as np
import polars as pl
import pytest

AIR, PROBE = np.random.default_rng(2).normal([[15], [20]], 1, (2, 200)).round(1)
IS_OUT = np.arange(200) % 4 > 0


def test_a_common_filler_is_blank_today_and_for_the_model_tomorrow(cli):
    pl.DataFrame({"air": AIR, "probe": np.where(IS_OUT, -7999, PROBE)}).write_csv("log.csv")
    done = cli("detect", "log.csv", "-o", "out.csv", "--save-model", "m.oddmodel")
    assert 'took -7999 in "probe"' in done.err and "7,999" not in done.out
    assert cli("apply", "m.oddmodel", "log.csv", "-o", "again.csv").code == 0
    for saved in ("out.csv", "again.csv"):
        assert pl.read_csv(saved)["probe"].is_null().to_list() == IS_OUT.tolist()


@pytest.mark.parametrize(
    ("filled", "first_count", "options"),
    [(np.arange(200) < 3, 0, []), (IS_OUT, 9900, []), (IS_OUT, 0, ["--missing-values", "none"])],
    ids=["rare", "a true value elsewhere", "overridden"],
)
def test_otherwise_a_filler_is_only_named(cli, filled, first_count, options):
    count = first_count + np.random.default_rng(0).permutation(200)
    pl.DataFrame({"n": count, "air": AIR, "probe": np.where(filled, 9999, PROBE)}).write_csv(
        "a.csv"
    )
    assert "is 9999 in" in cli("detect", "a.csv", "-o", "out.csv", *options).err
    assert pl.read_csv("out.csv").select("n", "probe").null_count().row(0) == (0, 0)


def test_durations_are_explained_and_written_as_they_came(cli):
    took = [f"1:{int(value):02}:30" for value in PROBE[:-1]] + ["26:23:20"]
    pl.DataFrame({"air": AIR, "took": took}).write_csv("jobs.csv")
    assert "took 26:23:20, usually 1:" in cli("detect", "jobs.csv", "-o", "out.csv").out
    assert pl.read_csv("out.csv")["took"].to_list() == took


def test_a_table_far_too_wide_is_refused_before_its_last_rows_are_read(cli, workdir):
    header, row = ",".join(f"c{n}" for n in range(5001)), ",".join(["1.5"] * 5001)
    (workdir / "wide.csv").write_text("\n".join([header, *[row] * 400, row + ",too long"]))
    done = cli("detect", "wide.csv")
    assert (done.code, "5,001 columns are too many" in done.err) == (1, True)
