from dataclasses import dataclass

import openpyxl
import polars as pl
import pytest

import oddflow
from oddflow.engine.context import Context
from oddflow.operators.files import reading
from oddflow.operators.files.formats import excel, text


@dataclass
class Outcome:
    frame: pl.DataFrame
    notices: str

    def __getitem__(self, name):
        return self.frame[name].to_list()


class Files:
    """Saves files and reads them, checking each time that batches give the same table."""

    def __init__(self, folder):
        self.folder = folder

    def save(self, content, name="data.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def sheets(self, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(self.folder / "data.xlsx")
        return self.folder / "data.xlsx"

    def grid(self, form, rows):
        """The same cells as CSV or as a sheet."""
        if form == "xlsx":
            return self.sheets(data=rows)

        def spelled(cell):
            return "" if cell is None else str(cell)

        return self.save("".join(",".join(map(spelled, row)) + "\n" for row in rows))

    def read(self, source, **parameters):
        path = self.save(source) if isinstance(source, str | bytes) else source
        operator = oddflow.operator("read", path=path, **parameters)
        said = []
        frame = operator.execute(Context(on_problem=self._listen(said)), {}).exa.frame
        batches = [batch.frame for batch in operator.batches(Context(on_problem=lambda _: None))]
        assert all(batch.schema == frame.schema for batch in batches)
        assert pl.concat(batches).equals(frame)
        return Outcome(frame, "\n".join(said))

    def refusal(self, source, **parameters):
        with pytest.raises(oddflow.OddflowError) as raised:
            self.read(source, **parameters)
        return raised.value

    def fixed(self, source, fix=0, **parameters):
        """What is read once a fix that the refusal offers is taken."""
        changes = self.refusal(source, **parameters).fixes[fix].parameters
        return self.read(source, **{**parameters, **changes})

    @staticmethod
    def _listen(said):
        def listen(problem):
            if problem.severity == "error":
                raise oddflow.OddflowError(problem.message, *problem.fixes)
            said.append(problem.message)

        return listen


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few hundred rows behave like a large file: the head is about a hundred lines."""
    monkeypatch.setattr(text, "HEAD_BYTES", 64)
    monkeypatch.setattr(text, "CHUNK_BYTES", 600)
    monkeypatch.setattr(excel, "_FIRST_BLOCK", 50)
    monkeypatch.setattr(reading, "BATCH_ROWS", 100)
