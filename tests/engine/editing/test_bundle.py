import shutil

import pytest

import oddflow
from oddflow.engine.checking.check import check
from oddflow.engine.editing.bundle import bundle
from oddflow.engine.process.document import load

FILES = {
    "a/rows.csv": "x\n1\n",
    "b/rows.csv": "x\n2\n",
    "days/1.csv": "x\n3\n",
    "days/2.csv": "x\n4\n",
    "days/private.txt": "not read",
    "lib/own.csv": "x\n5\n",
    "lib/inner.yaml": """\
oddflow: 1
steps: {own: {op: read, path: own.csv}}
outputs: {exa: own.exa}
""",
    "main.yaml": """\
oddflow: 1
vars: {first: a/rows.csv, folder: b}
steps:
  a: {op: read, path: $first}  # kept
  b: {op: read, path: $folder/rows.csv}
  days: {op: read, path: days/*.csv}
  inner: {op: run_process, path: lib/inner.yaml}
  all: {op: append, in: {exa: a.exa, exa_2: b.exa, exa_3: days.exa, exa_4: inner.exa}}
  save: {op: write, in: {exa: all.exa}, path: ../all.csv}
""",
}


@pytest.fixture
def plan(tmp_path):
    for name, text in FILES.items():
        file = tmp_path / "home" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return check(load(tmp_path / "home" / "main.yaml"))


def test_the_copy_reads_and_writes_only_within_its_folder(plan, tmp_path):
    copy = tmp_path / "copy"
    bundle(plan, copy, "main.yaml")
    shutil.rmtree(tmp_path / "home")
    oddflow.run(copy / "main.yaml")
    assert (copy / "out" / "all.csv").read_text().split() == ["x", *"12345"]
    assert "path: $first}  # kept" in (copy / "main.yaml").read_text()
    assert not list(copy.rglob("private.txt"))


def test_a_folder_that_holds_files_is_left_alone(plan, tmp_path):
    with pytest.raises(oddflow.OddflowError, match="there already"):
        bundle(plan, tmp_path / "home", "main.yaml")
    assert (tmp_path / "home" / "main.yaml").read_text() == FILES["main.yaml"]
