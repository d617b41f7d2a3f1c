"""Tables commit with the run, have the guards that files have, and show in `check`."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

import oddflow
from oddflow import OddflowError
from oddflow.operators.data.databases.query import Query
from tests.databases import ROWS, SERVER, Database


def daily(db, if_exists="append", then=""):
    return f"""
        steps:
          data: {{op: read, path: today.csv}}
          save: {{op: write_database, in: {{exa: data.exa}}, {db.where}, table: {db.table}, if_exists: {if_exists}}}
          file: {{op: write, in: {{exa: save.exa}}, path: out.jsonl}}
          {then}
    """


@pytest.mark.parametrize(("if_exists", "ids"), [("append", [1, 2, 3, 4]), ("replace", [4])])
def test_retries_of_a_failing_run_leave_no_row_twice(db, process, cli, if_exists, ids):
    file = process(daily(db, if_exists))
    Path("today.csv").write_text("id,heat\n4,inf\n")
    assert [cli("run", file).code for _ in range(2)] == [1, 1]
    assert db.read().equals(ROWS)
    Path("today.csv").write_text("id,heat\n4,1.5\n")
    report = json.loads(cli("run", file, "--json").out)
    assert db.read()["id"].to_list() == ids
    assert [written["table"] for written in report["written_tables"]] == [db.table]


def test_a_failed_run_leaves_no_new_database(process, cli):
    Path("today.csv").write_text("id,heat\n4,inf\n")
    assert cli("run", process(daily(Database({"path": "new/a.db"})))).code == 1
    assert sorted(os.listdir()) == ["p.yaml", "today.csv"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_run_killed_after_its_rows_were_sent_leaves_the_table_as_it_was(db, process):
    pl.DataFrame({"id": range(60_000), "site": "x" * 99}).write_csv(
        "today.csv"
    )  # past SQLite's cache
    file = process(daily(db, then="whole: {op: generate_id, in: {exa: save.exa}}"))
    script = (
        "import os; from oddflow.cli import main;"
        f"os.fsync = lambda _: os.kill(os.getpid(), {signal.SIGKILL}); main()"
    )
    assert subprocess.run([sys.executable, "-c", script, "run", file]).returncode == -9
    assert db.read().equals(ROWS) and not Path("out.jsonl").exists()


def test_a_database_that_refuses_the_commit_takes_the_files_back(process, cli, monkeypatch):
    from oddflow.operators.data.databases.sqlite import Sqlite

    def refuse_the_second(connection, commit=Sqlite.apply):
        if connection.place.name == "b.db":
            raise OddflowError("the disk is full.")
        commit(connection)

    monkeypatch.setattr(Sqlite, "apply", refuse_the_second)
    Path("today.csv").write_text("id,heat\n4,1.5\n")
    Path("out.jsonl").write_text("earlier")
    first = Database({"path": "a.db"})
    second = "other: {op: write_database, in: {exa: data.exa}, path: b.db, table: t}"
    done = cli("run", process(daily(first, then=second)), "--json")
    report = json.loads(done.out)
    assert (done.code, report["written"], len(report["written_tables"])) == (1, [], 1)
    assert f'Already written: table "{first.table}"' in done.err
    assert Path("out.jsonl").read_text() == "earlier"


def test_a_deferred_constraint_is_met_before_any_file_changes(postgres, process):
    postgres.sql("create table {t} (id int unique deferrable initially deferred)")
    Path("today.csv").write_text("id\n4\n4\n")
    with pytest.raises(OddflowError, match="duplicate key"):
        oddflow.run(process(daily(postgres)))
    assert not Path("out.jsonl").exists()


@pytest.mark.parametrize(("if_exists", "rows"), [("append", 4), ("replace", 1)])
def test_a_later_step_sees_the_waiting_rows_and_cannot_change_them(db, process, if_exists, rows):
    Path("today.csv").write_text("id,heat\n4,1.5\n")
    reader = f"back: {{op: read_database, {db.where}, query: QUERY {db.table}}}\n        outputs: {{back: back.exa}}"
    with pytest.raises(OddflowError):
        oddflow.run(process(daily(db, if_exists, reader.replace("QUERY", "delete from"))))
    outputs = oddflow.run(process(daily(db, if_exists, reader.replace("QUERY", "select * from"))))
    assert len(outputs["back"]) == len(db.read()) == rows


@pytest.fixture
def other_account(postgres, monkeypatch):
    from sqlalchemy import make_url

    postgres.write(ROWS)
    postgres.sql("create role {t} login password 'x1y2'", "grant select on {t} to {t}")
    url = make_url(os.environ[SERVER]).set(username=postgres.table, password="x1y2")
    monkeypatch.setenv("READER", url.render_as_string(hide_password=False))
    return "url_env: READER"


def test_another_account_is_not_given_stale_rows(postgres, other_account, process):
    Path("today.csv").write_text("id,heat\n4,1.5\n")
    reader = f"back: {{op: read_database, {other_account}, table: {postgres.table}}}"
    with pytest.raises(OddflowError, match="under another account"):
        oddflow.run(process(daily(postgres, then=reader)))


def copying(db, reading, if_exists="replace", source=None):
    return f"""
        steps:
          data: {{op: read_database, {source or db.where}, {reading.replace("{t}", db.table)}}}
          few: {{op: sample, in: {{exa: data.exa}}, rows: 1}}
          save: {{op: write_database, in: {{exa: few.exa}}, {db.where}, table: {db.table}, if_exists: {if_exists}}}
    """


@pytest.mark.parametrize("reading", ["table: {t}", "query: SELECT * FROM {t} WHERE id > 1"])
def test_check_refuses_to_replace_the_table_that_is_read(db, process, cli, reading):
    done = cli("run", process(copying(db, reading)))
    assert (done.code, 'is read by step "data"' in done.err) == (2, True)
    assert db.read().equals(ROWS)


def test_the_run_refuses_to_replace_a_table_that_is_read_through_a_view(db, process):
    db.sql("create view {t}_view as select * from {t}")
    with pytest.raises(OddflowError, match="an earlier step reads the table"):
        oddflow.run(process(copying(db, "table: {t}_view")))
    assert db.read().equals(ROWS)


def test_or_under_another_account(postgres, other_account, process):
    with pytest.raises(OddflowError, match="an earlier step reads the table"):
        oddflow.run(process(copying(postgres, "table: {t}", source=other_account)))


def test_appending_a_table_to_itself_gets_a_warning(db, process):
    (problem,) = oddflow.check(process(copying(db, "table: {t}", "append")))
    assert (problem.severity, "add them again" in problem.message) == ("warning", True)


def test_two_steps_cannot_replace_one_table_nor_a_file_its_database(process, readings):
    problems = oddflow.check(
        process("""
        steps:
          a: {op: read, path: readings.csv}
          b: {op: write_database, in: {exa: a.exa}, path: a.csv, table: t, if_exists: replace}
          c: {op: write_database, in: {exa: a.exa}, path: ./a.csv, table: T, if_exists: replace}
          d: {op: write, in: {exa: a.exa}, path: a.csv}
    """)
    )
    assert [(p.step, p.code) for p in problems] == [(("c",), "clash"), (("d",), "clash")]


@pytest.mark.parametrize("if_exists", ["fail", "replace", "append"])
def test_a_loop_may_only_append(db, process, readings, cli, if_exists):
    file = process(f"""
        steps:
          data: {{op: read, path: readings.csv, roles: {{serial: id}}}}
          each:
            op: for_each_group
            in: {{exa: data.exa}}
            column: site
            body:
              inputs: {{exa: exa}}
              steps:
                detect: {{op: detect_outlier_hbos, in: {{exa: inputs.exa}}}}
                save: {{op: write_database, in: {{exa: detect.exa}}, {db.where}, table: {db.table}_2, if_exists: {if_exists}}}
              outputs: {{mod: detect.mod}}
    """)
    done = cli("run", file)
    if if_exists == "append":
        assert db.sql("select count(distinct serial), count(*) from {t}_2") == [(300, 300)]
    else:
        assert (done.code, "overwrite its table each round" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ('select a, b from One o, s.two join "Three" on x = y where c in (1, d)', ["one", "s.two", "Three"]),
        ("select extract(day from at), 'from x' from t order by a, b -- from y", ["t"]),
        ("with w as (select 1 from t) select * from w, f(1), (select a, b from u) v", ["t", "u"]),
        ("select a is distinct from b, c", []),
    ],
)  # fmt: skip
def test_a_query_tells_its_tables(query, tables):
    assert Query.of(query, {}).tables == tables


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_check_lists_tables_servers_and_where_links_lead(process, cli, workdir, monkeypatch):
    monkeypatch.setenv("RESULTS", "postgresql://me:hunter2@127.0.0.1:9/results")
    (workdir / "elsewhere").mkdir()
    Path("out").symlink_to("elsewhere")
    process("""
        steps:
          a: {op: read_database, url: "postgresql://me@/plant?host=127.0.0.1&port=9", query: select * from s.readings}
          b: {op: write_database, in: {exa: a.exa}, url_env: RESULTS, table: scores, if_exists: replace}
          c: {op: write_database, in: {exa: a.exa}, url_env: UNSET, table: log, if_exists: append}
          d: {op: write_database, in: {exa: a.exa}, path: out/a.db, table: copy}
          e: {op: write, in: {exa: a.exa}, path: out/rows.csv}
    """)
    real = workdir.resolve() / "elsewhere"
    assert cli("check", "p.yaml").out.splitlines() == [
        'reads table "s.readings" in postgresql://me@127.0.0.1:9/plant',
        'replaces table "scores" in postgresql://me@127.0.0.1:9/results',
        'appends to table "log" in the server that $UNSET will name',
        f'creates table "copy" in out/a.db, which is really {real}/a.db',
        f"writes out/rows.csv, which is really {real}/rows.csv",
    ]


@pytest.fixture
def eavesdropper():
    """A loopback server that asks for a password in clear, and keeps what it is sent."""
    pytest.importorskip("psycopg")
    heard = bytearray()

    def serve():
        with listener.accept()[0] as client:
            while len(client.recv(4096)) == 8:  # a request for encryption
                client.sendall(b"N")
            client.sendall(b"R" + struct.pack("!ii", 8, 3))
            heard.extend(client.recv(4096))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], heard


@pytest.mark.parametrize("address", ["u@127.0.0.1:{}/d", "u@/d?host=127.0.0.1&port={}"])
@pytest.mark.parametrize("vouched", ["", "PGHOST", "PGPORT", "PGHOST PGPORT"])
def test_pgpassword_goes_only_to_the_server_that_the_environment_names(
    eavesdropper, process, cli, monkeypatch, address, vouched
):
    port, heard = eavesdropper
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    monkeypatch.setenv("PGPASSFILE", "none")
    for name, value in {"PGHOST": "127.0.0.1", "PGPORT": str(port)}.items():
        monkeypatch.setenv(name, value) if name in vouched else monkeypatch.delenv(name, False)
    url = f"postgresql://{address.format(port)}"
    done = cli("run", process(f"steps: {{q: {{op: read_database, url: '{url}', table: t}}}}"))
    is_trusted = vouched == "PGHOST PGPORT"
    assert (b"hunter2" in heard, "`PGHOST`" in done.err) == (is_trusted, not is_trusted)


def test_the_password_file_still_serves_the_host_that_it_names(eavesdropper, workdir, monkeypatch):
    port, heard = eavesdropper
    Path("pgpass").write_text(f"127.0.0.1:{port}:*:*:for-this-host\n")
    Path("pgpass").chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", "pgpass")
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    with pytest.raises(OddflowError):
        Database({"url": f"postgresql://u@127.0.0.1:{port}/d"}).read()
    assert b"for-this-host" in heard


def test_a_loops_grid_cannot_hide_a_table_or_a_replacement(process, readings, cli):
    done = cli(
        "check",
        process("""
        steps:
          loop:
            op: loop_parameters
            grid: {save.table: [log, precious], save.if_exists: [append, replace]}
            body:
              steps:
                data: {op: read, path: readings.csv, roles: {failed: label, serial: id}}
                detect: {op: detect_outlier_hbos, in: {exa: data.exa}}
                judge: {op: evaluate, in: {exa: detect.exa}}
                save: {op: write_database, in: {exa: judge.per}, path: a.db, table: log, if_exists: append}
              outputs: {per: judge.per}
    """),
    )
    assert 'replaces table "precious"' in done.out
    assert (done.code, "overwrite its table each round" in done.err) == (2, True)
