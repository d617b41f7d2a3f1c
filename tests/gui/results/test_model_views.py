import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel
from sklearn.metrics import roc_auc_score

from oddflow import Table
from oddflow.engine.model import Model
from oddflow.gui.kit import theme
from oddflow.gui.results import views
from oddflow.gui.results.model_fields import Fields

CLUSTERS = """\
  groups: {op: k_means, in: {exa: scaled.exa}, k: 3}
  cblof: {op: detect_outlier_clustering, in: {exa: groups.exa, mod: groups.clu}, algorithm: cblof}
  metrics: {op: evaluate, in: {exa: flag.exa, exa_2: detect.exa, exa_3: cblof.exa}}
  quality: {op: evaluate_clusters, in: {exa: groups.exa, clu: groups.clu}}
"""


def test_clusters_show_their_sizes_centroids_in_original_units_and_which_are_large(make_bench):
    bench = make_bench(CLUSTERS)
    grid = bench.show("cblof", "mod").currentWidget().grid
    columns = [bench.texts(grid, name) for name in ("Rows", "Size", "noise")]
    rows, size, noise = min(zip(*columns, strict=True), key=lambda cells: int(cells[0]))
    assert (rows, size, float(noise)) == ("1", "small", pytest.approx(60))
    assert columns[1].count("large") == 2
    assert "3 clusters · 2 large" in bench.panel.summary.text()


def test_the_gaussian_shows_its_fit_for_the_selected_column(make_bench, engines):
    bench = make_bench("  plain: {op: gaussian_detector, in: {exa: read.exa}, epsilon: 1.0e-9}\n")
    view = bench.show("plain", "mod").currentWidget()
    assert "epsilon 1e-09" in bench.panel.summary.text()
    assert float(bench.texts(view.grid, "Variance")[0]) == pytest.approx(
        engines["load"].var(ddof=0), rel=1e-5
    )
    assert not view.f1.isVisible()
    QTest.keyClick(view.grid, Qt.Key.Key_Down)
    x, y = view.density.view.addedItems[-1].getData()
    assert view.density.x_axis.value(x[y.argmax()]) == pytest.approx(engines["heat"].mean(), abs=1)


def test_a_flag_model_shows_its_threshold_and_its_detector_with_the_f1_curve(bench):
    view = bench.show("flag", "mod").currentWidget()
    assert bench.panel.summary.text().startswith("threshold")
    assert view.f1.isVisible()
    assert view.f1.view.addedItems[0].getData()[1].max() == 1


def test_detectors_are_compared_under_the_names_of_their_steps(make_bench, engines):
    bench = make_bench(CLUSTERS)
    view = bench.show("metrics", "per")
    auc = roc_auc_score(engines["failed"], bench.document.result(("cblof",), "exa")["score"])
    assert bench.texts(view.grid, "cblof")[0] == f"{auc:.4f}"
    assert list(view.legend.entries) == ["flag", "detect", "cblof"]
    assert len({mark.dashes for mark in view.legend.entries.values()}) == 3
    assert view.matrix.confusion == (3, 27, 0, 270)
    QTest.keyClick(view.detector, Qt.Key.Key_Down)
    assert view.matrix.confusion == (3, 0, 0, 297)


def test_a_plugins_model_shows_its_fields(qtbot, bench):
    class Plugged(Model):
        note: str
        weights: object
        nested: tuple[dict[str, int], ...]

        def apply(self, table, ctx):
            return table

    view = Fields(Plugged(note="<b>hi</b>", weights=np.eye(3), nested=({"depth": 4},)))
    qtbot.addWidget(view)
    view.show()
    assert view.tree.topLevelItem(0).text(1) == "<b>hi</b>"
    assert bench.texts(view.grid, "2") == ["0", "1", "0"]
    for key in ("Down", "Right", "Down", "Right", "Down"):
        QTest.keyClick(view.tree, getattr(Qt.Key, f"Key_{key}"))
    assert [view.tree.currentItem().text(column) for column in (0, 1)] == ["depth", "4"]


def test_every_port_can_be_shown_and_follows_the_theme(make_bench):
    bench = make_bench(CLUSTERS)
    bench.show("read")
    theme.use("dark")
    for step in bench.document.plan.walk():
        for port in step.ports.outputs:
            bench.panel.show_port(step.path, port)
            bench.settle()
            picture = bench.panel.viewer.grab().toImage().scaled(1, 1, mode=Qt.SmoothTransformation)
            assert picture.pixelColor(0, 0).lightness() < 90, (step.name, port)


def test_a_plugins_view_gets_a_tab_beside_ours(bench, monkeypatch):
    class RowCount(QLabel):
        title = "Count"

        @staticmethod
        def shows(value):
            return isinstance(value, Table)

        def __init__(self, table):
            super().__init__(f"{len(table)} rows")

    installed = [*views.installed_views(), RowCount]
    monkeypatch.setattr(views, "installed_views", lambda: installed)
    plots = bench.show("detect").plots
    bench.open_tab(plots, "Count")
    assert plots.currentWidget().text() == "300 rows"
