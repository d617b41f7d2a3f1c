"""A model reads tomorrow's file as it read the training file, or stops."""

from datetime import date
from pathlib import Path

import polars as pl
import pytest

import oddflow

TRAIN = """
    steps:
      data: {op: read, path: history.csv%s}
      days: {op: generate_attributes, in: {exa: data.exa}, attributes: {day: day(when)}}
      dated: {op: set_role, in: {exa: days.exa}, roles: {when: ignore}}
      scaled: {op: normalize, in: {exa: dated.exa}}
      detect: {op: gaussian_detector, in: {exa: scaled.exa}}
    outputs: {model: detect.mod}
"""
DAY_FIRST = ["25/03/2026", "26/03/2026", "01/04/2026"]


@pytest.fixture
def apply(process, cli):
    def apply(today, *options, dates=DAY_FIRST, loads=("1", "2", "4"), reading=""):
        rows = "".join(f"{when};{load}\n" for when, load in zip(dates, loads, strict=True))
        Path("history.csv").write_text("when;load\n" + rows)
        trained = cli("run", process(TRAIN % reading), "--out", ".")
        assert trained.code == 0, trained.err
        Path("today.csv").write_text("When;load\n" + today)
        done = cli("apply", "model.oddmodel", "today.csv", "-o", "out.parquet", *options)
        return done.err if done.code else pl.read_parquet("out.parquet").row(0)

    return apply


@pytest.mark.parametrize(
    ("today", "dates", "reading"),
    [
        ("02/04/2026", DAY_FIRST, ""),
        ("02.04.2026", DAY_FIRST, ""),
        ("2026-04-02", DAY_FIRST, ""),
        ("04/02/2026", ["03/25/2026", "03/26/2026", "04/01/2026"], ""),
        ("26-04-02", ["26-03-25", "26-03-26", "26-04-01"], ", date_format: '%y-%m-%d'"),
    ],
)
def test_dates_are_read_as_in_training(apply, today, dates, reading):
    assert apply(f"{today};3\n", dates=dates, reading=reading)[0] == date(2026, 4, 2)


def test_dates_in_the_other_order_stop_the_run_until_their_format_is_given(apply):
    today = "04/02/2026;3\n04/25/2026;3\n"
    assert '"04/25/2026" is not a date like %d/%m/%Y' in apply(today)
    assert apply(today, "--date-format", "%m/%d/%Y")[0] == date(2026, 4, 2)


def test_dates_held_as_text_keep_their_order_too(apply):
    scores = [
        apply("02/04/2026;3\n", reading=reading)[-1] for reading in ("", ", types: {when: text}")
    ]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize(
    ("loads", "today", "expected"),
    [
        (("1,5", "2", "4"), "1,234", 1.234),
        (("1.5", "2", "4"), "1.234", 1.234),
        (("1,000.5", "2", "4"), "1,234", 1234),
        (("1.000,5", "2", "4"), "1.234", 1234),
        (("1.000,5", "2", "4"), "1.234\n03/04/2026;2.5", 1.234),
    ],
)
def test_numbers_are_read_as_in_training_unless_they_prove_otherwise(apply, loads, today, expected):
    assert apply(f"02/04/2026;{today}\n", loads=loads)[1] == expected


def test_what_stood_for_a_gap_in_training_still_does(apply):
    assert apply("02/04/2026;-999\n", reading=", missing_values: ['-999']")[1] is None


def test_a_mark_that_training_never_showed_stops_the_run(apply):
    assert "--decimal" in apply("02/04/2026;1,234\n", loads=("1.5", "2", "4"))


def test_a_format_must_be_one_of_a_date_or_a_number():
    with pytest.raises(oddflow.OddflowError, match="takes date formats"):
        oddflow.operator("read", path="today.csv", formats={"when": "dd/mm/yyyy"})


DAILY = """
    steps:
      today: {op: read, path: today.csv%s}
      model: {op: load_model, path: model.oddmodel}
      scored: {op: apply_model, in: {exa: today.exa, mod: model.mod}}
      save: {op: write, in: {exa: scored.exa}, path: daily.parquet}
"""


@pytest.mark.parametrize(
    ("training", "today", "way_out", "setting"),
    [
        ({}, "02/04/2026,3", "`date_format` to `%d/%m/%Y`", "date_format: '%d/%m/%Y'"),
        ({"loads": ("1.000,5", "2", "4")}, "2026-04-02,1.234", "`decimal`", "decimal: ','"),
        (
            {"reading": ", missing_values: [-999]"},
            "2026-04-02,-999.0",
            "`missing_values`",
            "missing_values: [-999]",
        ),
    ],
)
def test_a_process_reads_as_apply_does_and_rows_read_otherwise_stop_with_the_way_out(
    apply, process, cli, training, today, way_out, setting
):
    expected = apply(today.replace(",", ";") + "\n", **training)
    Path("today.csv").write_text(f"When,load\n{today}\n")
    for settings in ("", f", {setting}"):
        assert cli("run", process(DAILY % settings)).code == 0
        assert pl.read_parquet("daily.parquet").row(0) == expected
    rows = oddflow.operator("read", path="today.csv")().exa
    (model,) = Path().glob("*.oddmodel")
    with pytest.raises(oddflow.OddflowError, match=way_out):
        oddflow.Scorer(model)(rows)


def test_a_filler_that_equals_a_code_for_missing_is_not_taken_for_one(process):
    Path("history.csv").write_text("a,b\n0,1\n2,5\n3,4\n7,2\n")
    model = oddflow.run(
        process("""
            steps:
              data: {op: read, path: history.csv, missing_values: [0]}
              filled: {op: replace_missing_values, in: {exa: data.exa}, method: value}
              detect: {op: gaussian_detector, in: {exa: filled.exa}}
            outputs: {filling: filled.mod, detector: detect.mod}
        """)
    )
    apply_model = oddflow.operator("apply_model")
    filled = apply_model(exa=pl.DataFrame({"a": [None, 2], "b": [1, 5]}), mod=model["filling"]).exa
    assert apply_model(exa=filled, mod=model["detector"]).exa["score"].null_count() == 0
    with pytest.raises(oddflow.OddflowError, match='column "a" holds "0", which meant a missing'):
        apply_model(exa=pl.DataFrame({"a": [0], "b": [1]}), mod=model["detector"])
