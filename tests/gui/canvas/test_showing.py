import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QHelpEvent, QImage, QTextDocument, QWheelEvent
from PySide6.QtWidgets import QApplication, QToolTip

from oddflow.engine.editing import edit
from oddflow.engine.errors import OddflowError
from oddflow.gui.canvas.box_painting import BoxPainting
from oddflow.gui.kit import theme


def states(user):
    return {name: item.look.status.state for name, item in user.scene.boxes.items()}


def hover(user, point):
    event = QHelpEvent(
        QEvent.Type.ToolTip, user.view.mapFromScene(point), user.view.on_screen(point)
    )
    QApplication.sendEvent(user.view.viewport(), event)
    page = QTextDocument()
    page.setHtml(QToolTip.text())
    return page.toPlainText()


def test_running_to_here_does_only_that_much_and_an_edit_makes_what_follows_stale(user):
    user.click(user.box("clusters"))
    user.press("R")
    user.qtbot.waitUntil(lambda: not user.document.running)
    assert list(states(user).values()) == ["done", "done", "done", "waiting"]
    assert user.scene.boxes["data"].look.state().details.startswith("90 rows · ")
    user.document.attempt("Set", edit.set_parameters, ("scaled",), {"method": "range"})
    assert list(states(user).values()) == ["done", "stale", "stale", "waiting"]


def test_a_step_that_fails_shows_the_reason(user, run, tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,\n,2\n")
    user.document.recheck()
    run(user.document)
    name = next(name for name, state in states(user).items() if state == "failed")
    assert user.document.status((name,)).message in user.scene.boxes[name].look.state().details


def test_clicking_an_output_asks_for_its_result(user):
    with user.qtbot.waitSignal(user.canvas.port_clicked) as asked:
        user.click(user.output("clusters.clu"))
    assert asked.args == [("clusters",), "clu"]


def test_hovering_a_port_lists_its_columns_as_plain_text(user, tmp_path):
    (tmp_path / "data.csv").write_text("<i>a</i>,b&amp;\n1,2\n3,4\n")
    user.document.recheck()
    words = hover(user, user.output("clusters.exa"))
    assert all(word in words for word in ("a table", "<i>a</i>", "b&amp;", "number", "cluster"))


def test_unknown_operators_and_broken_wires_are_still_drawn(open_canvas):
    user = open_canvas("""oddflow: 1
steps:
  a: {op: <b>nope</b>, in: {exa: b.exa}}
  b: {op: unsupported, original: Decision Tree, in: {tra: a.exa, x: nobody.exa}}
  c: {op: k_means, in: {wrong: c.exa}, k: many}
  d: 5
""")
    assert {str(target) for target in user.scene.wires} == {"a.exa", "b.tra"}
    assert user.scene.boxes["b"].box.title == "Decision Tree"
    assert "<b>nope</b>" in hover(user, user.box("a"))
    assert all(item.look.problems for item in user.scene.boxes.values())


def test_the_wheel_zooms_about_the_pointer_and_one_key_fits_again(user):
    spot = user.view.mapFromScene(user.box("data"))
    wheel = QWheelEvent(
        QPointF(spot), QPointF(), QPoint(), QPoint(0, 600), Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.ControlModifier, Qt.ScrollPhase.NoScrollPhase, False,
    )  # fmt: skip
    QApplication.sendEvent(user.view.viewport(), wheel)
    assert user.view.zoom > 2
    assert (user.view.mapFromScene(user.box("data")) - spot).manhattanLength() <= 2
    assert not user.view.visible_area().contains(user.scene.itemsBoundingRect())
    user.press("F")
    assert user.view.visible_area().contains(user.scene.itemsBoundingRect())


def test_the_middle_button_pans(user):
    before, start = user.view.visible_area(), user.box("data")
    user.hold(start, start + QPointF(100, 40), Qt.MouseButton.MiddleButton)
    user.release(start, Qt.MouseButton.MiddleButton)
    assert user.view.visible_area() == before.translated(-100, -40)


def test_one_key_tidies_the_layout(user):
    before = user.box("scaled")
    user.drag(before, before + QPointF(200, 300))
    user.press("T")
    assert user.box("scaled") == before


@pytest.mark.parametrize("name", ["light", "dark"])
def test_the_exported_picture_holds_the_whole_process_in_the_themes_colours(user, tmp_path, name):
    theme.use(name)
    user.click(user.box("data"))
    user.view.zoom_by(3)
    user.canvas.view.export_png(tmp_path / "canvas.png")
    image = QImage(tmp_path / "canvas.png")
    colours = {image.pixel(x, y) for x in range(0, image.width(), 9) for y in range(0, 200, 9)}
    families = theme.current().families
    assert {families[f].rgb() for f in ("data", "prepare", "cluster", "detect")} <= colours
    assert user.scene.selection.steps == ["data"]


def test_a_picture_that_cannot_be_written_is_a_plain_error(user, tmp_path):
    with pytest.raises(OddflowError, match="folder"):
        user.canvas.view.export_png(tmp_path)


def test_dragging_among_200_operators_paints_no_box_anew(open_canvas, monkeypatch):
    steps = (f"  s{n}: {{op: normalize, in: {{exa: s{n - 10}.exa}}}}\n" for n in range(200))
    user = open_canvas("oddflow: 1\nsteps:\n" + "".join(steps))
    start = user.box("s55")
    user.click(start)
    user.view.viewport().repaint()
    painted = []
    monkeypatch.setattr(BoxPainting, "paint", lambda item: painted.append(item.box.name))
    user.hold(start, start + QPointF(600, 600))
    user.view.viewport().repaint()
    assert set(painted) <= {"s55"}
    user.release(start + QPointF(600, 600))
    theme.use("dark")
    user.view.viewport().repaint()
    assert len(set(painted)) == 200
