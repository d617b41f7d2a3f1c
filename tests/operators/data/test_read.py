import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.errors import Cancelled
from oddflow.engine.model import ModelSpec
from oddflow.engine.schema import Column
from oddflow.operators.files import reading
from oddflow.operators.files.formats import text

ROWS = 30_000


@pytest.fixture(params=["csv", "parquet"])
def long_file(request, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 50_000)
    path = tmp_path / f"long.{request.param}"
    frame = pl.DataFrame({"n": np.arange(ROWS), "v": np.arange(ROWS) + 0.5})
    getattr(frame, f"write_{request.param}")(path)
    return path


def reader(tmp_path, content, **parameters):
    (tmp_path / "data.csv").write_text(content)
    return oddflow.operator("read", path=tmp_path / "data.csv", **parameters)


def test_the_plan_is_what_the_run_gives_and_follows_the_file(tmp_path):
    for content in ("Id,t,when,ok\n1,x,2024-01-02,true\n", "Id,v\n1,2.5\n"):
        read = reader(tmp_path, content, roles={"id": "id"})
        assert read.plan(Context())["exa"] == read().exa.schema
        assert read().exa.roles == {"Id": "id"}


def test_the_plan_and_the_preview_read_only_the_head(tmp_path):
    read = reader(tmp_path, "a,b\n" + "1.5,\n" * 100_000 + "broken\n")
    planned = read.plan(Context())["exa"]
    assert (planned.names, planned.complete) == (["a"], False)
    assert read.preview(Context(), 3)["a"].to_list() == [1.5] * 3
    with pytest.raises(oddflow.OddflowError, match="line 100002"):
        read()


def test_a_role_for_an_absent_column_offers_the_near_one(tmp_path):
    read = reader(tmp_path, "serial,v\n1,2\n", roles={"seriall": "id"})
    with pytest.raises(oddflow.OddflowError) as raised:
        read()
    assert raised.value.fixes[0].parameters == {"roles": {"serial": "id"}}
    assert len(read.preview(Context())) == 1


def test_a_separator_is_one_character_or_a_name(tmp_path):
    assert reader(tmp_path, "a\tb\n1\t2\n", separator="Tab")().exa.columns == ["a", "b"]
    with pytest.raises(oddflow.OddflowError, match="one plain character"):
        reader(tmp_path, "", separator="||")


def knowing(read, kinds):
    return read.reading_for(ModelSpec(columns=tuple(Column(*pair) for pair in kinds.items())), True)


def test_what_a_model_knows_of_its_columns_replaces_the_guess(tmp_path):
    read = reader(tmp_path, "Kind,amount,hour\n1,NA,08\n2,,09\n")
    kinds = {" kind": "text", "amount": "number", "hour": "number", "absent": "date"}
    assert knowing(read, kinds)().exa.frame.rows() == [("1", None, 8), ("2", None, 9)]
    assert read().exa.frame.rows() == [(1, "NA", "08"), (2, None, "09")]
    with pytest.raises(oddflow.OddflowError, match='line 2, column "v": "ERR"'):
        knowing(reader(tmp_path, "t,v\nx,ERR\n"), {"v": "number"})()


def test_batches_are_bounded_and_report_progress(long_file, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 4000)
    shares = []
    read = oddflow.operator("read", path=long_file, roles={"v": "label"})
    batches = list(read.batches(Context(on_progress=shares.append)))
    assert max(map(len, batches)) <= 6000 and batches[-1].roles == {"v": "label"}
    assert pl.concat(batch.frame for batch in batches)["n"].to_list() == list(range(ROWS))
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_sample_is_the_rows_with_the_smallest_seeded_draws_in_order(long_file):
    read = oddflow.operator("read", path=long_file, sample=500)
    for seed in (1, 2):
        expected = np.sort(np.argsort(np.random.default_rng(seed).random(ROWS))[:500])
        assert read.run(Context(seed=seed)).exa["n"].to_list() == expected.tolist()
    assert len(oddflow.operator("read", path=long_file, sample=10**9)().exa) == ROWS


def test_a_table_that_cannot_fit_is_refused_early_with_a_sample_that_does(long_file, monkeypatch):
    monkeypatch.setattr(reading, "_WORTH_PROJECTING", 1000)
    monkeypatch.setattr(reading, "free_memory", lambda: 100_000)
    shares = []
    with pytest.raises(oddflow.OddflowError, match="`sample`") as raised:
        oddflow.operator("read", path=long_file).run(Context(on_progress=shares.append))
    assert max(shares) < 0.5
    sampled = oddflow.operator("read", path=long_file, **raised.value.fixes[0].parameters)()
    assert 0 < sampled.exa.nbytes < 100_000


def test_a_read_can_be_stopped(long_file):
    def stop():
        raise Cancelled

    with parallel.working(stop), pytest.raises(Cancelled):
        oddflow.operator("read", path=long_file).run(Context())


def test_the_parts_of_a_pattern_count_as_files_that_are_read(tmp_path):
    for name in ("1.csv", "2.csv"):
        (tmp_path / name).write_text("a\n1\n")
    read = oddflow.operator("read", path="*.csv")
    assert read.files(Context(folder=tmp_path), "read") == [tmp_path / "1.csv", tmp_path / "2.csv"]


@pytest.mark.parametrize("write", ["write_csv", "write_ndjson", "write_parquet"])
def test_a_name_like_a_pattern_is_refused_and_a_star_is_a_name(tmp_path, write):
    path = tmp_path / f"table.{write.removeprefix('write_')}"
    getattr(pl.DataFrame({"*": ["w", "x", "y"], "all": [1, -999, 3]}), write)(path)
    table = oddflow.operator("read", path=path, missing_values=["x", "-999"])().exa
    assert table.frame.to_dict(as_series=False) == {"*": ["w", None, "y"], "all": [1, None, 3]}

    getattr(pl.DataFrame({"^a.*$": ["x", "y"], "all": [1, 2]}), write)(path)
    with pytest.raises(oddflow.OddflowError, match="must not both start with"):
        oddflow.operator("read", path=path)()
