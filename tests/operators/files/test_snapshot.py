import os
from pathlib import Path

import polars as pl
import pytest

import oddflow
from oddflow.engine.context import Context

pytestmark = pytest.mark.usefixtures("small_blocks")

ROWS = 3000


def saved(path, rows=ROWS, shift=0.5):
    frame = pl.DataFrame({"a": range(rows), "b": range(rows)}) + shift
    oddflow.operator("write", path=path)(exa=frame)
    return path


def cut_off(path):
    os.truncate(path, path.stat().st_size // 2)


def replace(path):
    saved(path.with_stem("other"), shift=0.7).replace(path)


def rewrite_longer(path):
    path.write_bytes(saved(path.with_stem("other"), 2 * ROWS, 0.7).read_bytes())


def read_while(change, path, streamed):
    pending = [change]

    def on_progress(_):
        if pending:
            try:
                pending.pop()(path)
            except PermissionError:
                pytest.skip("this system does not let a file that is open be changed")

    read, ctx = oddflow.operator("read", path=path), Context(on_progress=on_progress)
    return sum(map(len, read.batches(ctx))) if streamed else len(read.run(ctx).exa)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("change", [cut_off, replace, rewrite_longer, Path.unlink])
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_a_file_that_changes_while_it_is_read_gives_no_table(tmp_path, suffix, change, streamed):
    with pytest.raises(oddflow.OddflowError, match="changed while it was being read"):
        read_while(change, saved(tmp_path / f"data{suffix}"), streamed)


def test_a_log_may_grow_while_it_is_read(tmp_path):
    def append(path):
        with path.open("a") as file:
            file.write("1.5,2.5\n")

    assert read_while(append, saved(tmp_path / "log.csv"), streamed=False) == ROWS + 1


@pytest.mark.parametrize("suffix", [".csv.gz", ".jsonl.gz", ".parquet", ".xlsx"])
def test_a_file_that_was_cut_off_earlier_is_refused(files, suffix):
    path = saved(files.folder / f"data{suffix}")
    cut_off(path)
    assert "cannot read it" in str(files.refusal(path))
