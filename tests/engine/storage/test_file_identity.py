import os
from pathlib import Path

from oddflow.engine.storage.file_identity import identity


def test_files_on_a_drive_that_numbers_them_all_0_are_told_apart(tmp_path, monkeypatch):
    data, scores = tmp_path / "data.csv", tmp_path / "scores.csv"
    data.touch()
    scores.touch()
    mode, _, *rest = data.stat()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", lambda *_, **__: os.stat_result((mode, 0, *rest)))
        found = identity(data), identity(scores), identity(tmp_path / "out" / ".." / "data.csv")
    assert found[0] != found[1]
    assert found[0] == found[2]
