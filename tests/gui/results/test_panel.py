import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QLineEdit

import oddflow
from oddflow.engine.editing import edit


def test_a_port_that_has_not_run_offers_to_run(bench):
    bench.panel.show_port(("detect",), "exa")
    assert bench.panel.message.text() == "This step has not run yet."
    bench.click(bench.panel.run)
    assert bench.tables.grid.model().rowCount() == 300
    assert bench.document.result(("flag",), "exa") is None


def test_a_stale_result_says_so_and_keeps_its_filter_when_run_again(bench):
    view, document = bench.show("flag"), bench.document
    bench.click(view.only_outliers)
    assert not bench.panel.stale.isVisible()
    document.edit(
        "", edit.set_parameters(document.text, ("flag",), {"contamination_threshold": 0.02})
    )
    assert bench.panel.stale.isVisible()
    bench.click(bench.panel.stale)
    assert view.grid.model().rowCount() == 6
    assert not bench.panel.stale.isVisible()


def test_a_failed_step_shows_why(make_bench, engines):
    bench = make_bench("  m: {op: evaluate, in: {exa: flag.exa}, outlier_label: maybe}\n")
    bench.panel.show_port(("m",), "per")
    bench.click(bench.panel.run)
    assert 'failed: no row has "maybe"' in bench.panel.message.text()


def test_the_result_goes_when_its_step_or_process_does(bench):
    bench.show("flag")
    document = bench.document
    document.edit("", edit.remove_steps(document.text, (), ["flag"]))
    assert bench.panel.message.isVisible()
    document.undo_stack.undo()
    assert bench.tables.isVisible()
    document.open(document.text, document.file)
    assert bench.panel.message.isVisible()


def test_a_list_switches_between_a_steps_ports(bench):
    bench.show("flag")
    assert bench.panel.ports.currentText() == "Table (exa)"
    QTest.keyClick(bench.panel.ports, Qt.Key.Key_Down)
    assert bench.panel.port == "mod"
    assert not bench.tables.isVisible()


def export(bench, name, button=None):
    bench.click(button or bench.panel.export)
    dialog = bench.panel.exporter.dialog
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    field = dialog.findChild(QLineEdit, "fileNameEdit")
    field.clear()
    QTest.keyClicks(field, name)
    QTest.keyClick(field, Qt.Key.Key_Return)
    bench.settle()


def test_export_writes_the_rows_as_listed(bench, tmp_path):
    view = bench.show("flag")
    bench.click(view.only_outliers)
    export(bench, "odd")
    written = pl.read_csv(tmp_path / "odd.csv")
    assert written["serial"].to_list() == bench.texts(view.grid, "serial")
    assert written["noise"][0] == 60
    assert bench.panel.news.text() == 'Wrote 30 rows to "odd.csv".'


def test_export_stores_a_model(bench, tmp_path):
    bench.show("flag", "mod")
    export(bench, "all")
    stored = oddflow.operator("load_model", path=tmp_path / "all.oddmodel")().mod
    assert stored == bench.document.result(("flag",), "mod")


@pytest.mark.parametrize("name", ["engines.parquet", "notes.docx"])
def test_export_spares_what_the_process_reads_and_files_of_other_kinds(bench, tmp_path, name):
    (tmp_path / "notes.docx").write_text("precious")
    before = (tmp_path / name).read_bytes()
    bench.show("flag")
    export(bench, name)
    assert bench.panel.news.text().startswith("Not exported")
    assert (tmp_path / name).read_bytes() == before


def test_an_empty_panel_does_not_load_pyqtgraph():
    script = (
        "import sys; from PySide6.QtWidgets import QApplication; application = QApplication();"
        "from oddflow.gui.state.document import Document;"
        "from oddflow.gui.results.panel import ResultsPanel;"
        "panel = ResultsPanel(Document()); assert 'pyqtgraph' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_export_keeps_to_the_selection_with_row_numbers_and_reasons(bench, tmp_path):
    grid = bench.show("flag").grid
    QTest.keyClick(grid, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    export(bench, "two")
    written = pl.read_csv(tmp_path / "two.csv")
    assert written.select("row", "serial").rows() == [(42, "E041"), (101, "E100")]
    assert written["why"][0].startswith("noise 60, usually ")


@pytest.mark.parametrize("when", ["2019-03-23 20:21:09", "23/03/2019 20:21:09", "03/23/2019"])
def test_export_writes_dates_as_they_came(make_bench, tmp_path, when):
    (tmp_path / "trips.csv").write_text(f"when,fare\n{when},7\n")
    bench = make_bench(process="oddflow: 1\nsteps:\n  read: {op: read, path: trips.csv}\n")
    bench.show("read")
    export(bench, "again")
    assert (tmp_path / "again.csv").read_text() == f"row,when,fare\n1,{when},7\n"


def test_a_chart_is_saved_as_a_picture(bench, tmp_path):
    chart = bench.chart("Boxes", "flag")
    export(bench, "boxes", bench.tables.plots.save)
    assert QImage(str(tmp_path / "boxes.png")).size() == chart.size()


def test_a_writer_offers_its_report_and_its_folder(make_bench, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not opened.append(url))
    bench = make_bench("  page: {op: write_report, in: {exa: flag.exa}, path: odd.html}\n")
    bench.show("flag")
    assert not bench.panel.open_folder.isVisible()
    bench.show("page")
    bench.click(bench.panel.open_report)
    bench.click(bench.panel.open_folder)
    assert [Path(url.toLocalFile()) for url in opened] == [tmp_path / "odd.html", tmp_path]
