import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.processes.quickstart import process_text
from oddflow.processes.triage import triage


def sales():
    amounts = np.random.default_rng(0).normal(100, 10, 200).round(2)
    amounts[41] = 9000
    rows = np.arange(200)
    return pl.DataFrame({"order_id": rows + 1, "amount": amounts, "fraud": rows == 41})


def run(folder, name, reading=None, ignore=(), **options):
    table = oddflow.operator("read", path=folder / name, **reading or {})().exa
    text = process_text(name, triage(table, ignore=ignore), reading=reading, **options)
    (folder / "p.yaml").write_text(text, encoding="utf-8")
    return oddflow.run(folder / "p.yaml")


def test_the_process_ranks_explains_evaluates_and_writes(tmp_path):
    sales().write_csv(tmp_path / "sales.csv", separator="|")
    reading = {"separator": "|", "missing_values": ["-", "1e5"], "header": True}
    results = run(tmp_path, "sales.csv", reading, top=3, output="scored.csv", report="r.html")

    assert list(results) == ["scored", "reasons", "model", "metrics"]
    reasons = results["reasons"].to_polars()
    assert (len(reasons), reasons["order_id"][0], reasons["reason_1"][0]) == (3, "42", "amount")
    assert pl.read_csv(tmp_path / "scored.csv").columns[:6] == [
        *sales().columns,
        "score",
        "outlier",
        "why",
    ]
    assert "amount" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["$price", "a: b # c", "2024", "true", "null", 'say "hi"', "größe", "{x}", "- y", "a$$"]
)
def test_awkward_names_stand_for_themselves(tmp_path, name):
    file = name.replace('"', "").replace(":", "") + ".parquet"
    sales().rename({"fraud": name}).write_parquet(tmp_path / file)
    results = run(tmp_path, file, ignore=[name], output=f"out {file}")
    assert results["scored"].roles[name] == "ignore"
    assert "metrics" not in results
    assert (tmp_path / f"out {file}").exists()
