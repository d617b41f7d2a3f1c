"""A value arrives as it was, or the step says why it cannot."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oddflow
from oddflow import OddflowError
from tests.databases import ROWS, Database

LONG = Decimal("12345678901234567890.123456789")
TEXTS = st.sampled_from(["", "\\.", "\\N", "a\r\nb", '"', ",", " 7 ", "NULL", "ü😀"])


@settings(max_examples=12)
@given(
    rows=st.lists(
        st.tuples(
            st.none() | st.integers(-(2**63), 2**63 - 1),
            st.none() | st.floats(allow_nan=False),
            st.none() | TEXTS,
            st.none() | st.binary(max_size=4),
        ),
        min_size=1,
    )
)
def test_any_values_survive_the_round_trip(db, rows):
    schema = {"n": pl.Int64, "x": pl.Float64, "s": pl.String, "b": pl.Binary}
    frame = pl.DataFrame(rows, schema, orient="row")
    db.write(frame, if_exists="replace")
    assert db.sql("select * from {t}") == db.read().rows() == rows
    db.write(frame.select("s"), if_exists="replace")
    assert db.read().rows() == frame.select("s").rows()


def test_a_time_keeps_its_zone(db):
    twice = [
        datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=n) for n in (0, 1)
    ]
    instants = [moment.astimezone(UTC) for moment in twice]
    column = pl.Series("at", instants).dt.convert_time_zone("Europe/Berlin")
    db.write(column.to_frame(), if_exists="replace")
    back = [datetime.fromisoformat(str(moment)) for moment in db.read()["at"]]
    assert [moment.astimezone(UTC) for moment in back] == instants


def test_sqlite_spells_dates_in_one_way_to_the_last_digit(workdir):
    db = Database({"path": "a.db"})
    frame = pl.DataFrame({"d": [date(2024, 2, 29)], "t": [time(8)], "at": [datetime(2024, 1, 1)]})
    db.write(frame.with_columns(ns=pl.lit(1).cast(pl.Datetime("ns"))))
    assert db.read().row(0) == ("2024-02-29", "08:00:00.000000", "2024-01-01 00:00:00.000000", "1970-01-01 00:00:00.000000001")  # fmt: skip


def test_a_long_decimal_keeps_its_digits_both_ways(db):
    db.write(pl.DataFrame({"long": [LONG], "short": [Decimal("19.99")]}), if_exists="replace")
    assert Decimal(db.sql("select long from {t}")[0][0]) == LONG
    assert (Decimal(db.read()["long"][0]), db.read()["short"][0]) == (LONG, 19.99)


def test_long_decimals_can_be_calculated_with_and_scored(postgres):
    query = "select n / 7.0 + 1e10 as x, n from generate_series(1, 50) n"
    rows = postgres.read(query=query)
    squared = oddflow.operator("generate_attributes", attributes={"y": "x * x / 3"})(exa=rows).exa
    assert squared["y"].to_list() == pytest.approx([(n / 7 + 1e10) ** 2 / 3 for n in range(1, 51)])
    assert oddflow.operator("detect_outlier_auto")(exa=rows).exa["score"].null_count() == 0


def test_a_number_too_long_for_any_type_is_said_to_be_rounded(postgres, caplog):
    assert postgres.read(query=f"select 0.{'3' * 60} as x")["x"][0] == pytest.approx(1 / 3)
    assert '"x" is rounded' in caplog.text


NOON = datetime(2024, 1, 1, 12)


@pytest.mark.parametrize(
    ("declared", "fits", "misfit"),
    [
        ("numeric(6,1)", 1.5, 1.25),
        ("numeric(6,1)", "1.50", "1.25"),
        ("numeric(4,-2)", 1200, 1234),
        ("real", 0.5, 0.123456789),
        ("double precision", 2**53, 2**53 + 1),
        ("double precision", Decimal("0.1"), LONG),
        ("integer", 2.0, 2.5),
        ("integer", "7", "007"),
        ("date", datetime(2024, 1, 1), NOON),
        ("date", "2024-01-01", "2024-01-01 12:00"),
        ("timestamp(0)", NOON, NOON + timedelta(seconds=0.5)),
        ("timestamp", NOON, NOON.replace(tzinfo=UTC)),
        ("varchar(3)", "abc", "abc  "),
    ],
)
def test_postgres_is_not_left_to_round_or_cut(postgres, declared, fits, misfit):
    postgres.sql(f"create table {{t}} (v {declared})")
    postgres.write(pl.DataFrame({"v": [fits, None]}), if_exists="append")
    with pytest.raises(OddflowError, match=r'column "v" is .* would round or change'):
        postgres.write(pl.DataFrame({"v": [misfit]}), if_exists="append")
    assert postgres.sql("select count(*), count(v) from {t}") == [(2, 1)]


def test_postgres_is_not_left_to_drop_nanoseconds(postgres):
    with pytest.raises(OddflowError, match="would round"):
        postgres.write(pl.Series("at", [1], pl.Datetime("ns")).to_frame())


@pytest.mark.parametrize(
    ("declared", "fits", "misfit"),
    [
        ("integer", "9007199254740993", "007"),
        ("numeric", "n/a", "1e5"),
        ("real", 2**53, 2**53 + 1),
        ("numeric", Decimal("0.1"), LONG),
    ],
)
def test_sqlite_is_not_left_to_convert(workdir, declared, fits, misfit):
    db = Database({"path": "a.db"})
    db.sql(f"create table {{t}} (v {declared})")
    db.write(pl.DataFrame({"v": [fits]}), if_exists="append")
    with pytest.raises(OddflowError, match="would round or change"):
        db.write(pl.DataFrame({"v": [misfit]}), if_exists="append")
    assert len(db.read()) == 1


def test_a_number_keeps_its_digits_in_a_text_column(db):
    db.write(pl.DataFrame({"site": [0.1 + 0.2]}), if_exists="append")
    assert float(db.read()["site"][-1]) == 0.1 + 0.2


def test_replace_keeps_indexes_and_keys_and_takes_new_columns(db):
    db.sql("create unique index {t}_once on {t} (id)")
    db.write(ROWS.head(2).with_columns(score=1.5), if_exists="replace")
    assert db.sql("select id, score from {t}") == [(1, 1.5), (2, 1.5)]
    with pytest.raises(OddflowError, match=r"(?i)unique"):
        db.write(ROWS.head(1), if_exists="append")


def test_replace_keeps_grants_and_never_empties_another_table(postgres):
    postgres.write(ROWS)
    postgres.sql("create role {t}_reader", "grant select on {t} to {t}_reader")
    postgres.write(ROWS.head(1), if_exists="replace")
    assert postgres.sql("select has_table_privilege('{t}_reader', '{t}', 'select')") == [(True,)]
    postgres.sql(
        "alter table {t} add primary key (id)",
        "create table {t}_notes (id bigint references {t} on delete cascade)",
        "insert into {t}_notes values (1)",
    )
    with pytest.raises(OddflowError, match="foreign key"):
        postgres.write(ROWS, if_exists="replace")
    assert postgres.sql("select * from {t}_notes") == [(1,)]


def test_a_name_with_a_dot_is_a_table_of_a_schema_unless_quoted(postgres):
    name = f"{postgres.table}.scores"
    postgres.sql("create schema {t}")
    postgres.write(ROWS, table=name)
    postgres.write(ROWS.head(1), table=f'"{name}"')
    assert postgres.sql('select count(*) from {t}.scores union all select count(*) from "{t}.scores"') == [(3,), (1,)]  # fmt: skip
    assert_frame_equal(postgres.read(table=name), ROWS)


def test_a_name_that_postgres_would_cut_is_refused(postgres):
    long = "é" * 32
    for frame, table in [(ROWS, long), (ROWS.rename({"id": long}), postgres.table)]:
        with pytest.raises(OddflowError, match="would cut the name"):
            postgres.write(frame, table=table)


def test_postgres_types_come_as_their_own_kinds(postgres):
    query = """select '{"a": 1}'::jsonb -> 'a' as j, interval '90 s' as i, time '08:00' as t,
        array[1, 2] as a, null::int as n, timestamptz '2024-01-01 12:00+05:30' as at; -- the end"""
    at = datetime(2024, 1, 1, 6, 30, tzinfo=UTC)
    assert postgres.read(query=query).row(0) == (
        1,
        timedelta(seconds=90),
        time(8),
        "[1, 2]",
        None,
        at,
    )
    assert postgres.read(query="select 1 as n where false").schema == {"n": pl.Int64}


def test_postgres_keeps_gaps_in_every_kind_of_column(postgres):
    frame = pl.DataFrame(
        {
            "odd": [True, None, False],
            "day": [date(1969, 1, 1), None, date(2024, 2, 29)],
            "at": [NOON, None, datetime(1900, 1, 1, 0, 0, 0, 1)],
            "utc": [NOON.replace(tzinfo=UTC), None, None],
        }
    )
    postgres.write(pl.concat([frame] * 10_000))
    assert postgres.sql("select * from {t} limit 3") == frame.rows()
    assert_frame_equal(postgres.read(), pl.concat([frame] * 10_000))
    query = "select 1::int2 a, null::int4 b, 0.1::real c, 'x'::varchar d, '10.0.0.1'::inet e"
    assert postgres.read(query=query).rows() == [(1, None, 0.1, "x", "10.0.0.1")]


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("select 1 / (50000 - n) from generate_series(1, 60000) n", "division by zero"),
        ("select 1 / (5 - n) from generate_series(1, 6) n", "division by zero"),
        ("select 'infinity'::date", "infinite date"),
    ],
)
def test_a_query_that_fails_part_of_the_way_gives_no_rows(postgres, query, says):
    with pytest.raises(OddflowError, match=says):
        postgres.read(query=query)


def test_the_manuals_example_appends_under_an_integer_key(db, process):
    db.sql(
        "create table {t}_readings (reading integer primary key, day date, heat float)",
        "create table {t}_scores (reading integer primary key, day date, heat float, score float)",
        "insert into {t}_readings values "
        + ", ".join(f"({n}, '2026-0{4 + n % 2}-15', {n * n % 17}.5)" for n in range(80)),
    )
    file = process(f"""
        vars: {{since: 2026-05-01}}
        steps:
          readings:
            op: read_database
            {db.where}
            query: select * from {db.table}_readings where day >= $since
            roles: {{reading: id}}
          detect: {{op: detect_outlier_auto, in: {{exa: readings.exa}}}}
          save: {{op: write_database, in: {{exa: detect.exa}}, {db.where}, table: {db.table}_scores, if_exists: append}}
    """)
    oddflow.run(file)
    assert db.sql("select reading from {t}_scores order by 1") == [(n,) for n in range(1, 80, 2)]
