import os
import sqlite3
import threading
from datetime import date, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddflow
from oddflow import OddflowError, operator
from oddflow.engine.checking.check import check
from oddflow.engine.errors import Cancelled
from oddflow.engine.process.document import load
from oddflow.engine.running.runner import Runner
from tests.databases import ROWS, SERVER, Database, needs_server


def test_a_table_survives_the_round_trip_under_awkward_names(db):
    name = f'{db.table}"; drop table {db.table}; --'
    frame = ROWS.rename({"id": "select", "site": 'a "b" %s :c', "heat": "Heat (°C)"})
    db.write(frame, table=name)
    assert_frame_equal(db.read(table=name), frame, check_exact=True)
    assert_frame_equal(db.read(), ROWS)


def test_a_table_is_replaced_or_extended_only_when_asked(db):
    with pytest.raises(OddflowError, match="already has a table"):
        db.write(ROWS.head(1))
    db.write(ROWS.select("heat", "id"), if_exists="append")
    assert db.read()["id"].to_list() == [1, 2, 3, 1, 2, 3]
    db.write(ROWS.head(1), if_exists="replace")
    assert db.read().height == 1


def test_appending_never_rounds(db):
    with pytest.raises(OddflowError, match="would round"):
        db.write(pl.DataFrame({"id": [1.5]}), if_exists="append")


def test_a_failure_late_in_a_replacement_keeps_the_old_table(db):
    too_big_at_last = pl.DataFrame({"n": [*range(6000), 2**64 - 1]}, schema={"n": pl.UInt64})
    with pytest.raises(OddflowError):
        db.write(too_big_at_last, if_exists="replace")
    assert_frame_equal(db.read(), ROWS)


@pytest.mark.parametrize(("site", "ids"), [("o'hare", [2]), ("x' or '1'='1", [])])
def test_variables_are_values_and_never_sql(db, process, site, ids):
    query = f"select id, '10:30 $US' as t from {db.table} where site = $site and id >= $least -- $x"
    file = process("vars: {site: north, least: 1}\n" + db.step(query))
    rows = oddflow.run(file, {"site": site})["rows"].to_polars()
    assert rows.rows() == [(number, "10:30 $US") for number in ids]


def test_a_variable_in_quotes_is_an_error(db, process):
    (problem,) = oddflow.check(process("vars: {site: x}\n" + db.step("select '$site'")))
    assert "inside quotes" in problem.message


@pytest.mark.parametrize(
    "query",
    [
        "delete from {t}",
        "delete from {t} returning id",
        "select 1; commit; delete from {t}; commit",
        "with gone as (delete from {t} returning id) select * from gone",
        "drop table {t}",
        "vacuum into 'copy.db'",
        "attach 'other.db' as other",
    ],
)
def test_reading_cannot_change_anything(db, query):
    files = os.listdir()
    with pytest.raises(OddflowError):
        db.read(query=query.format(t=db.table))
    assert_frame_equal(db.read(), ROWS)
    assert os.listdir() == files


def test_stop_interrupts_a_long_query(db, process):
    query = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 2e9) select max(i) from n"
    runner = Runner()
    threading.Timer(0.5, runner.stop.set).start()
    with pytest.raises(Cancelled):
        runner.run(check(load(process(db.step(query)))))


def test_text_among_numbers_in_sqlite_is_named(workdir):
    with sqlite3.connect("a.db") as connection:
        connection.executescript("create table t (x real); insert into t values (1.5), ('ERR')")
    connection.close()
    with pytest.raises(OddflowError, match='"x" holds numbers and text, such as "ERR"'):
        Database({"path": "a.db"}).read(table="t")


@needs_server
def test_postgres_keeps_dates_and_flags_and_gives_numeric_as_numbers():
    db = Database({"url_env": SERVER})
    frame = pl.DataFrame(
        {"day": [date(2024, 2, 29)], "at": [datetime(2024, 1, 1, 8)], "odd": [True]}
    )
    db.write(frame)
    assert_frame_equal(db.read(), frame)
    assert db.read(query="select 1.25::numeric as x").rows() == [(1.25,)]


def test_a_password_in_the_process_is_refused_without_being_repeated(process, cli):
    file = process(
        "steps: {q: {op: read_database, url: 'postgresql://u:hunter2@127.0.0.1/d', table: t}}"
    )
    done = cli("check", file)
    assert (done.code, "PGPASSWORD" in done.err, "hunter2" in done.err) == (2, True, False)


@needs_server
def test_a_wrong_password_is_not_repeated(process, cli, monkeypatch):
    from sqlalchemy import make_url

    wrong = make_url(os.environ[SERVER]).set(password="hunter2")
    monkeypatch.setenv("WRONG", wrong.render_as_string(hide_password=False))
    done = cli(
        "run", process("steps: {q: {op: read_database, url_env: WRONG, table: t}}"), "--json"
    )
    assert done.code == 1
    assert "hunter2" not in done.out + done.err


def test_one_file_goes_to_two_tables_of_one_database(process, readings):
    oddflow.run(
        process("""
        steps:
          a: {op: read, path: readings.csv}
          b: {op: write_database, in: {exa: a.exa}, path: plant.db, table: first}
          c: {op: write_database, in: {exa: a.exa}, path: plant.db, table: second}
    """)
    )
    for table in ("first", "second"):
        assert len(operator("read_database", path="plant.db", table=table)().exa) == 300


def test_a_later_step_reads_the_rows_that_an_earlier_one_wrote(process, readings):
    operator("write_database", path="plant.db", table="t")(exa=readings.head(1))
    file = process("""
        steps:
          a: {op: read, path: readings.csv}
          b: {op: write_database, in: {exa: a.exa}, path: plant.db, table: t, if_exists: replace}
          c: {op: read_database, path: plant.db, table: t}
        outputs: {back: c.exa}
    """)
    assert len(oddflow.run(file)["back"]) == 300
