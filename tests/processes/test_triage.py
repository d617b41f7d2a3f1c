from datetime import date, datetime, timedelta

import numpy as np
import pytest

import oddflow
from oddflow.processes.triage import triage

ROWS = 60
rng = np.random.default_rng(0)
MEASURED = rng.normal(50, 5, ROWS)
WHOLE = rng.integers(1000, size=ROWS)
FLAGS = [1] * 5 + [0] * (ROWS - 5)


def table(**columns):
    return oddflow.Table({"pressure": MEASURED, **columns})


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("customerId", WHOLE, "id"),
        ("invoice_no", WHOLE, "id"),
        ("CUSTID", WHOLE, "id"),
        ("Order Number", WHOLE, "id"),
        ("invoice", rng.choice(10**6, ROWS, replace=False), "id"),
        ("weight", [f"{value:.2f} kg" for value in MEASURED], "ignore"),
        ("day", [f"0{row % 9 + 1}.02.24" for row in range(ROWS)], "ignore"),
        ("zip", WHOLE + 10_000, "id"),
        ("n", np.arange(ROWS), "id"),
        ("case", rng.permutation(ROWS) + 500, "id"),
        ("tick", np.arange(ROWS) * 10, "id"),
        ("order", [f"A-{row}" for row in range(ROWS)], "id"),
        ("is_fraud", FLAGS, "label"),
        ("Machine failure", np.array(FLAGS, bool), "label"),
        ("y", FLAGS, "label"),
        ("Class", ["bad" if flag else "good" for flag in FLAGS], "label"),
        ("label", WHOLE % 4, "ignore"),
        ("note", [f"left at door number {row}" for row in range(ROWS)], "ignore"),
        ("when", [date(2024, 1, 1) + timedelta(row // 4) for row in range(ROWS)], "ignore"),
        ("sold", [f"0{row % 9 + 1}/02/2024" for row in range(ROWS)], "ignore"),
        ("created_at", WHOLE + 1_700_000_000, "ignore"),
        ("Time", np.sort(MEASURED), "ignore"),
        ("year", [2026] * ROWS, "ignore"),
        ("is_fraud", [0] * ROWS, "ignore"),
        ("Document no.", rng.choice(10**9, ROWS), "id"),
        ("spare", [None] * ROWS, "ignore"),
        ("broken", [np.nan] * ROWS, "ignore"),
        ("tags", [[row] for row in range(ROWS)], "ignore"),
    ],
)
def test_columns_that_measure_nothing_are_set_aside(name, values, role):
    found = triage(table(**{name: values}))
    assert found.used == ("pressure",)
    assert found.roles == {name: role}
    assert found.label == (name if role == "label" else None)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("salary", rng.choice(10**5, ROWS, replace=False)),
        ("sorted_amount", np.sort(rng.choice(10**5, ROWS, replace=False))),
        ("revenue", WHOLE * 10**6 + 10**9),
        ("response_time", np.sort(WHOLE)),
        ("mach_number", MEASURED / 50),
        ("number_of_items", WHOLE),
        ("NO", WHOLE),
        ("octane_number", WHOLE),
        ("v_ref", WHOLE),
        ("lines_of_code", WHOLE),
        ("serial_errors", WHOLE),
        ("index", WHOLE % 30),
        ("fault_count", FLAGS),
        ("cpu_time", WHOLE * 3 * 10**6 + 7 * 10**8),
        ("T", np.sort(MEASURED)),
        ("firmware", [f"1.{number % 3}.10" for number in WHOLE]),
        ("host", [f"10.1.11.{number % 5}" for number in WHOLE]),
        ("pipe_id", MEASURED),
        ("index", MEASURED),
        ("target", MEASURED),
        ("y", WHOLE % 5),
        ("failed", WHOLE % 7),
        ("paid", FLAGS),
        ("payment", WHOLE % 9 * 10),
        ("errors", [0] * ROWS),
        ("site", ["north"] * ROWS),
        ("ticket_class", ["first", "second"] * (ROWS // 2)),
        ("region", [f"r{number % 12}" for number in WHOLE]),
    ],
)
def test_measurements_and_categories_are_kept_whatever_they_resemble(name, values):
    assert triage(table(**{name: values})).used == ("pressure", name)


@pytest.mark.parametrize("name", ["store_id", "Vendor No", "postcode", "branch", "status_code"])
def test_a_code_that_repeats_is_a_category(name):
    found = triage(table(**{name: WHOLE % 7 + 1100}))
    assert (found.used, found.codes) == (("pressure", name), (name,))


def test_a_few_values_in_a_row_are_no_counter():
    assert triage(oddflow.Table({"n": range(1, 6), "age": range(21, 26)})).used == ("age",)


def test_what_the_user_says_wins():
    given = table(fraud=FLAGS, checked=FLAGS, serial=WHOLE, batch=WHOLE % 9)
    found = triage(given, ids=["Batch"], label="checked", ignore=["serial"])
    assert found.roles == {"fraud": "ignore", "checked": "label", "serial": "ignore", "batch": "id"}
    assert found.label == "checked"


def test_a_column_that_would_be_set_aside_is_used_on_request():
    assert triage(table(serial=WHOLE), use=["serial"]).used == ("pressure", "serial")


def test_a_label_that_cannot_judge_is_still_kept_out():
    found = triage(table(grade=WHOLE % 3), label="grade")
    assert (found.roles, found.label) == ({"grade": "label"}, None)


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"ids": ["presure"]}, 'Did you mean "pressure"'),
        ({"ids": ["pressure"], "ignore": ["pressure"]}, "Choose one"),
        ({"ignore": ["pressure"]}, "no column is left"),
    ],
)
def test_impossible_wishes_are_refused(wishes, message):
    with pytest.raises(oddflow.OddflowError, match=message):
        triage(table(), **wishes)


HOURS = [datetime(2025, 1, 1) + timedelta(hours=hour) for hour in range(ROWS)]
MOMENTS = [datetime(2025, 1, 1) + timedelta(minutes=m) for m in rng.exponential(90, ROWS).cumsum()]
WANDERING = rng.normal(size=ROWS).cumsum()


def interleaved(**groups):
    series = len(next(iter(groups.values())))
    columns = {name: list(values) * ROWS for name, values in groups.items()}
    times = [hour for hour in HOURS for _ in range(series)]
    return oddflow.Table({"at": times, **columns, "load": rng.normal(size=ROWS * series)})


@pytest.mark.parametrize(
    ("readings", "shape"),
    [
        (table(at=HOURS), ("at", (), 1)),
        (table(at=HOURS).take(rng.permutation(ROWS)), ("at", (), 1)),
        (table(at=HOURS, day=[hour.date() for hour in HOURS]), ("at", (), 1)),
        (table(at=[date(2020 + n // 12, n % 12 + 1, 1) for n in range(ROWS)]), ("at", (), 1)),
        (oddflow.Table({"at": MOMENTS, "level": WANDERING}), ("at", (), 1)),
        (interleaved(host="abc"), ("at", ("host",), 3)),
        (interleaved(sensor=[1, 2, 3]), ("at", ("sensor",), 3)),
        (interleaved(site="nnss", host="abcd"), ("at", ("host",), 4)),
        (interleaved(host="aabb", disk="xyxy"), ("at", ("host", "disk"), 4)),
    ],
)
def test_readings_over_time_are_series(readings, shape):
    columns = triage(readings)
    assert columns.series == shape
    assert columns.roles["at"] == "time"
    assert len(columns.used) == 1


@pytest.mark.parametrize(
    "records",
    [
        table(at=MOMENTS),
        table(at=HOURS, vendor=rng.choice(list("abcd"), ROWS)),
        table(at=[hour.date() for hour in HOURS], vendor=rng.choice(list("abcd"), ROWS)),
        table(ordered=HOURS[::2] * 2, delivered=HOURS[::3] * 3),
        table(at=HOURS).take(slice(12)),
    ],
)
def test_records_with_a_date_stay_a_table(records):
    assert triage(records).series is None


def test_naming_the_time_makes_a_series_of_any_table():
    columns = triage(table(at=MOMENTS, vendor=rng.choice(list("abcd"), ROWS)), time="at")
    assert columns.series == ("at", (), 1)
    assert columns.used == ("pressure",)


def test_a_group_is_a_category_where_the_rows_are_no_readings():
    columns = triage(table(at=MOMENTS, till=WHOLE % 2), groups=["till"])
    assert (columns.series, columns.used, columns.codes) == (None, ("pressure", "till"), ("till",))
