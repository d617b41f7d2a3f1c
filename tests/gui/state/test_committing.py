"""A run in the editor shows all that it can, but writes only if every step succeeds."""

import pytest

from oddflow.gui.panels.log import Log
from oddflow.gui.state.document import Document

PROCESS = """
    steps:
      data: {op: read, path: readings.csv}
      save: {op: write, in: {exa: data.exa}, path: before.csv}
      middle: {op: %s, in: {exa: data.exa}}
      last: {op: write, in: {exa: data.exa}, path: after.csv}
"""


@pytest.mark.parametrize("trouble", ["no_such_operator", "write, path: infinite.jsonl"])
def test_a_wrong_or_failing_step_holds_back_every_file(trouble, process, workdir, run, qtbot):
    (workdir / "readings.csv").write_text("a\n1.5\ninf\n")
    file = process(PROCESS % trouble)
    document = Document(file.read_text(), file)
    qtbot.addWidget(log := Log(document))
    run(document)
    assert sorted(path.name for path in workdir.glob("*.csv")) == ["readings.csv"]
    assert document.status(("data",)).state == "done"
    assert {document.status((name,)).state for name in ("save", "last")} == {"waiting"}
    assert "Nothing was written" in log.toPlainText()

    document.edit("Mend", file.read_text().replace(trouble, "generate_id"))
    run(document)
    assert len(list(workdir.glob("*.csv"))) == 3
    assert document.status(("save",)).state == "done"
    assert f"Wrote {workdir / 'after.csv'}" in log.toPlainText()
