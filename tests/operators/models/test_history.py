"""A model's history from run to run, on synthetic readings. The answer is always what scoring all
the rows at once gives."""

import zipfile
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddflow
from oddflow import OddflowError, Table, operator
from oddflow.engine.storage.commit import committing

DAY = 48
STATE = Path("s.oddstate")
ROLES = {"at": "time", "host": "group"}


def readings(hours, start=0, hours_per_time=1):
    """Two hosts in turn, so a day has 48 rows."""
    rng = np.random.default_rng(start)
    hour = (start + np.arange(2 * hours) // 2) // hours_per_time
    return pl.DataFrame(
        {
            "at": [datetime(2026, 1, 1) + timedelta(hours=int(each)) for each in hour],
            "host": ["a", "b"] * hours,
            "load": rng.normal(50, 4, 2 * hours).round(3),
        }
    )


def rolling_model(roles=ROLES, window=30):
    """Its window is longer than a day."""
    rows = readings(200).select("load", *roles)
    jump = {"jump": f"load - rolling_mean(load, {window})"}
    prepared = operator("generate_attributes", attributes=jump)(exa=Table(rows, roles)).exa
    return operator("gaussian_detector", epsilon=1e-6)(exa=prepared).mod


def series_model(roles=ROLES):
    rows = Table(readings(200).select("load", *roles), roles)
    return operator("detect_outlier_time_series")(exa=rows).mod.following()


NEW = readings(24 * 5, start=200)
DAYS = list(NEW.iter_slices(DAY))


@pytest.fixture(scope="module", params=[rolling_model, series_model])
def model(request):
    return request.param()


def at_once(model, rows=NEW):
    return operator("apply_model")(exa=rows, mod=model).exa["score"].to_list()


def run(model, rows):
    scored = operator("apply_model", state=str(STATE))(exa=rows, mod=model).exa
    assert scored.to_polars().select(rows.columns).equals(rows)
    return scored["score"].to_list()


@pytest.mark.parametrize(("roles", "hours_per_time"), [(ROLES, 1), (ROLES, 3), ({}, 1)], ids=str)
@pytest.mark.parametrize("trained", [rolling_model, series_model])
@settings(max_examples=5)
@given(cuts=st.sets(st.integers(10, len(NEW) - 1), max_size=5), repeats=st.integers(1, 2))
def test_however_rows_are_cut_and_repeated_they_score_the_same(
    workdir, trained, roles, hours_per_time, cuts, repeats
):
    STATE.unlink(missing_ok=True)
    model, rows = trained(roles), readings(120, 200, hours_per_time)
    whole = at_once(model, rows)
    for start, end in pairwise([0, *sorted(cuts), len(rows)]):
        for _ in range(repeats):
            assert run(model, rows[start:end]) == whole[start:end]


@pytest.mark.parametrize(
    "spans",
    [
        [(0, 96), (48, 144), (96, 192), (192, 240)],
        [(0, 50), (48, 98), (96, 240)],
        [(0, 48), (0, 96), (0, 144), (144, 240)],
        [(0, 96), (96, 110), (96, 144), (144, 240)],
        [(0, 96), (96, 144), (100, 120), (144, 240)],
        [(0, 96), (96, 96), (96, 240)],
    ],
    ids=["two days each", "midnight twice", "growing", "cut, then whole", "a part", "empty"],
)
def test_files_may_overlap(workdir, model, spans):
    whole = at_once(model)
    for start, end in spans:
        assert run(model, NEW[start:end].reverse()) == whole[start:end][::-1]


def test_a_mended_day_takes_the_place_of_the_faulty_one(workdir, model):
    run(model, DAYS[0])
    run(model, DAYS[1].with_columns(load=None))
    assert run(model, DAYS[1]) + run(model, DAYS[2]) == at_once(model)[DAY : 3 * DAY]


def test_series_may_come_in_separate_runs(workdir, model):
    whole = NEW.with_columns(score=pl.Series(at_once(model)))
    for day in whole.iter_slices(DAY):
        for rows in day.partition_by("host"):
            assert run(model, rows.drop("score")) == rows["score"].to_list()


def test_so_may_the_groups_of_for_each_group(process):
    file = process("""
        inputs: {rows: exa}
        steps:
          hosts:
            op: for_each_group
            in: {exa: inputs.rows}
            column: host
            body:
              inputs: {exa: exa}
              steps:
                jump: {op: generate_attributes, in: {exa: inputs.exa}, attributes: {j: diff(load)}}
                detect: {op: gaussian_detector, in: {exa: jump.exa}}
              outputs: {exa: detect.exa, mod: detect.mod}
        outputs: {model: hosts.mod}""")
    model = oddflow.run(file, inputs={"rows": Table(readings(200), {"at": "time"})})["model"]
    test_series_may_come_in_separate_runs(file.parent, model)


def test_a_column_of_any_type_may_come_along(workdir):
    model, rows = rolling_model({}), NEW.with_columns(photo=pl.lit(b"x"), tags=pl.lit([1]))
    run(model, rows[:48])
    assert run(model, rows[48:]) == run(model, rows[48:]) == at_once(model)[48:]


def test_a_row_dated_in_the_future_does_not_make_its_series_late(workdir, model):
    slip = NEW[0].with_columns(pl.col("at").dt.offset_by("70y"))
    days = [pl.concat([DAYS[0], slip]), DAYS[1].filter(host="b"), DAYS[2], DAYS[3]]
    scores = [run(model, day) for day in days]
    assert scores[-1] == at_once(model, pl.concat(days))[-DAY:]


def test_a_run_without_a_state_is_told_of_it(caplog):
    assert None in at_once(rolling_model())
    assert "`state` carries" in caplog.text


def test_a_window_that_looks_ahead_is_refused(workdir):
    ahead = operator("generate_attributes", attributes={"next": "lag(load, -1)"})
    model = operator("gaussian_detector")(exa=ahead(exa=Table(NEW, ROLES)).exa).mod
    with pytest.raises(OddflowError, match="looks ahead"):
        run(model, NEW)


def test_a_row_that_is_a_day_late_joins_the_history_and_an_older_one_does_not(
    workdir, model, caplog
):
    whole = at_once(model)
    run(model, DAYS[0])
    run(model, NEW[[row for row in range(48, 96) if row != 70]])
    rows = [*range(96, 120), 3, 70, *range(120, 144)]
    alone = at_once(model, NEW[3])[0]
    assert run(model, NEW[rows]) == [alone if row == 3 else whole[row] for row in rows]
    assert "1 row from before the last run" in caplog.text
    assert run(model, DAYS[3]) == whole[144:192]


@pytest.mark.parametrize("roles", [ROLES, {}], ids=str)
def test_an_older_day_is_refused_and_changes_nothing(workdir, roles):
    model = rolling_model(roles)
    for day in DAYS[:3]:
        run(model, day)
    with pytest.raises(OddflowError, match="older than the last run"):
        run(model, DAYS[1])
    assert run(model, DAYS[3]) == at_once(model)[144:192]


def test_reasons_know_the_history(workdir, model):
    rows = NEW.with_columns(NEW["load"].clone().scatter(97, 500))
    run(model, rows[:96])
    scored = operator("apply_model", state=str(STATE))(exa=rows[96:], mod=model).exa
    whole = operator("apply_model")(exa=rows, mod=model).exa
    why, expected = (operator("add_reasons")(exa=table).exa["why"] for table in (scored, whole))
    assert why[1] == expected[97]
    assert "usually" in why[1]


def test_the_state_of_another_model_is_refused_but_a_new_threshold_is_not(workdir, model):
    run(model, DAYS[0])
    run(model.with_threshold(3.0), DAYS[1])
    with pytest.raises(OddflowError, match="another model"):
        run(rolling_model(window=5), DAYS[2])


def test_a_damaged_state_is_refused_and_left_alone(workdir, model):
    run(model, DAYS[0])
    sound = STATE.read_bytes()
    flipped = bytearray(sound)
    flipped[len(sound) // 2] ^= 1
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("state.json", "[]")
    for damaged in (b"", b"a,b\n1,2\n", sound[:-40], flipped, Path("other.zip").read_bytes()):
        STATE.write_bytes(damaged)
        with pytest.raises(OddflowError, match="is damaged, or is not a state file"):
            run(model, DAYS[1])
        assert STATE.read_bytes() == damaged


def test_of_two_runs_at_once_the_later_is_refused(workdir, model):
    run(model, DAYS[0])
    with pytest.raises(OddflowError, match="another run changed"), committing():
        run(model, DAYS[1])
        STATE.write_bytes(STATE.read_bytes() + b"\0")


def test_a_failed_run_leaves_the_state_as_it_was(process, model):
    operator("store_model", path="m.oddmodel")(mod=model)
    run(model, DAYS[0])
    before = STATE.read_bytes()
    DAYS[1].write_csv("today.csv")
    operator("write_database", path="out.db", table="scores")(exa=DAYS[0])
    file = process("""
        steps:
          model: {op: load_model, path: m.oddmodel}
          today: {op: read, path: today.csv}
          scored: {op: apply_model, in: {exa: today.exa, mod: model.mod}, state: s.oddstate}
          save: {op: write_database, in: {exa: scored.exa}, path: out.db, table: scores}""")
    with pytest.raises(OddflowError, match="scores"):
        oddflow.run(file)
    assert STATE.read_bytes() == before


def test_the_command_carries_the_history_and_speaks_of_its_option(cli, model):
    operator("store_model", path="m.oddmodel")(mod=model)
    for day in (0, 1, 1, 2):
        DAYS[day].write_csv("today.csv")
        done = cli("apply", "m.oddmodel", "today.csv", "-o", "out.csv", "--state", STATE)
        assert done.code == 0, done.err
    assert pl.read_csv("out.csv")["score"].to_list() == at_once(model)[96:144]
    STATE.write_text("?")
    done = cli("apply", "m.oddmodel", "today.csv", "--state", STATE)
    assert (done.code, "`--state`" in done.err) == (1, True)
    for precious in ("today.csv", "m.oddmodel"):
        before = Path(precious).read_bytes()
        assert cli("apply", "m.oddmodel", "today.csv", "--state", precious).code
        assert Path(precious).read_bytes() == before


@pytest.mark.parametrize("roles", [ROLES, {}], ids=str)
def test_a_service_carries_on_from_where_it_last_saved(workdir, roles):
    model = rolling_model(roles)
    rows = NEW.with_columns(NEW["load"].clone().scatter([96, 97], 50))
    run(model, rows[:96])
    first = oddflow.Scorer(model, STATE)
    scores = [first(row)["score"] for row in rows[96:100].to_dicts()]
    first.save_state()
    first(rows[100:110])  # lost in a crash
    second = oddflow.Scorer(model, STATE)
    assert [*scores, *second(rows[100:])["score"]] == at_once(model, rows)[96:]
    assert second.counts.rows == 140
