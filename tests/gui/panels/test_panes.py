"""The palette, the preview, the problems, the log and the YAML pane."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QLabel

from oddflow.engine import registry
from oddflow.engine.editing import edit
from oddflow.gui.kit import theme, widgets
from oddflow.gui.kit.search import matching
from oddflow.gui.panels.log import Log
from oddflow.gui.panels.palette import Palette
from oddflow.gui.panels.preview import Preview
from oddflow.gui.panels.problems import ProblemList
from oddflow.gui.panels.yaml_pane import YamlPane
from oddflow.gui.state.document import Document


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("read", "read"),
        ("kmeans", "k_means"),
        ("out clus", "detect_outlier_clustering"),
        ("LOF", "detect_outlier_lof"),
        ("xlsx", "read"),
    ],
)
def test_a_few_letters_find_the_operator(query, key):
    assert matching(query, registry.load_all()[0].values())[0].key == key


def test_the_palette_is_used_from_the_keyboard_and_drags_the_key(shown, qtbot):
    palette = shown(Palette())
    palette.show_operators(registry.load_all()[0].values())
    qtbot.keyClicks(palette.search, "write")
    dragged = palette.tree.mimeData([palette.tree.currentItem()])
    assert dragged.data("application/x-oddflow-operator") == b"write"
    qtbot.keyClick(palette.search, Qt.Key.Key_Down)
    with qtbot.waitSignal(palette.chosen) as chosen:
        qtbot.keyClick(palette.search, Qt.Key.Key_Return)
    assert chosen.args == ["write_database"]


def test_the_palette_lists_each_operator_once_and_the_detectors_by_purpose(shown):
    palette, operators = shown(Palette()), registry.load_all()[0]
    palette.show_operators(operators.values())
    families = map(palette.tree.topLevelItem, range(palette.tree.topLevelItemCount()))
    items = {f.text(0): list(map(f.child, range(f.childCount()))) for f in families}
    keys = [item.data(0, Qt.ItemDataRole.UserRole) for own in items.values() for item in own]
    assert sorted(filter(None, keys)) == sorted(operators)
    assert [item.text(0) for item in items["Detect"][:2]] == ["Start here", "Automatic"]


def test_the_preview_shows_guesses_and_a_click_changes_them(opened, shown, qtbot, choose):
    preview = shown(Preview(opened))
    preview.show_step(("read",))
    model = preview.grid.model()

    def cells(row):
        return [model.index(row, column).data() for column in range(model.columnCount())]

    def click(row, column, entry):
        centre = preview.grid.visualRect(model.index(row, column)).center()
        qtbot.mouseClick(preview.grid.viewport(), Qt.MouseButton.LeftButton, pos=centre)
        choose(entry)
        qtbot.waitUntil(lambda: cells(row)[column] == entry)

    qtbot.waitUntil(lambda: cells(0) == ["id", "regular", "regular"])
    assert (cells(1), cells(9)) == (["text", "number", "number"], ["S7", "14.0", "-6.0"])
    click(0, 2, "ignore")
    click(0, 0, "regular")
    click(1, 1, "text")
    parameters = opened.process.steps["read"].parameters
    assert (parameters["roles"], parameters["types"]) == ({"load": "ignore"}, {"heat": "text"})


def test_the_preview_says_why_a_file_cannot_be_read(opened, shown, qtbot):
    preview = shown(Preview(opened))
    preview.show_step(("read",))
    opened.attempt("Set", edit.set_parameters, ("read",), {"path": "absent.csv"})
    qtbot.waitUntil(preview.notes.isVisible)
    assert any("absent.csv" in label.text() for label in preview.findChildren(QLabel))
    assert preview.grid.model().rowCount() == 0


def test_the_preview_offers_the_fix_that_lets_it_read_on(opened, sensors, shown, qtbot, press):
    sensors.write_text(sensors.read_text().replace("14.0000", "ERR"))
    opened.recheck()
    preview = shown(Preview(opened))
    preview.show_step(("read",))
    qtbot.waitUntil(preview.notes.isVisible)
    press(preview, 'Treat "ERR" as missing')
    qtbot.waitUntil(lambda: preview.grid.model().rowCount() > 0)
    assert preview.notes.isHidden()


def test_a_listed_problem_leads_to_its_step_and_has_a_fix(opened, shown, press, qtbot):
    original = opened.text
    problems = shown(ProblemList(opened))
    opened.edit("Type", original.replace("op: k_means", "op: k_meens"))
    with qtbot.waitSignal(problems.chosen) as chosen:
        press(problems, "clusters")
    assert chosen.args[0].line == 10
    press(problems, "Use k_means")
    assert opened.text == original
    qtbot.waitUntil(
        lambda: any(
            p.isVisible() and "No problems" in p.text() for p in problems.findChildren(QLabel)
        )
    )


def test_the_log_records_each_step_and_keeps_markup_as_text(opened, run):
    log = Log(opened)
    run(opened)
    run(opened)
    log.add("<b>bold</b>")
    lines = [line.split("   ")[1] for line in log.toPlainText().splitlines()]
    assert lines[-2:] == ["detect: unchanged, 120 rows", "<b>bold</b>"]


def test_a_tooltip_keeps_markup_as_text():
    page = QTextDocument()
    page.setHtml(widgets.tooltip("<img src=x> & co"))
    assert page.toPlainText() == "<img src=x> & co"


def test_typing_yaml_keeps_line_ends_mark_and_odd_spaces(shown, qtbot):
    original = "\ufeffoddflow: 1\r\n# a\u00a0b\r\nname: Old"
    document = Document(original)
    pane = shown(YamlPane(document))
    pane.commit()
    assert document.undo_stack.count() == 0
    qtbot.keyClick(pane, Qt.Key.Key_End, Qt.KeyboardModifier.ControlModifier)
    with qtbot.waitSignal(document.changed):
        qtbot.keyClicks(pane, "er")
    assert (document.text, document.process.name) == (original + "er", "Older")


def test_the_yaml_follows_the_document_but_not_over_what_is_being_typed(opened, shown, qtbot):
    pane = shown(YamlPane(opened))
    opened.attempt("Set", edit.set_key, "seed", 5)
    assert "seed: 5" in pane.toPlainText()
    qtbot.keyClicks(pane, "#")
    opened.recheck()
    assert pane.toPlainText().startswith("#oddflow")


@pytest.mark.parametrize("colours", [theme.LIGHT, theme.DARK], ids=["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks_for(colours):
    def luminance(colour):
        linear = [
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.getRgbF()
        ]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    inks = [colours.text, colours.muted, colours.accent, colours.error, colours.warning, colours.ok]
    pairs = [(ink, paper) for ink in inks for paper in (colours.surface, colours.background)]
    pairs += [(colours.text, colours.selection), (colours.text, colours.note)]
    for pair in [*pairs, (colours.on_accent, colours.accent)]:
        low, high = sorted(map(luminance, pair))
        assert (high + 0.05) / (low + 0.05) >= 4.5, [colour.name() for colour in pair]
