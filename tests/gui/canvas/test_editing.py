import random
from itertools import combinations

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication, QMenu

from oddflow.engine.editing import edit
from oddflow.engine.process.document import loads
from oddflow.gui.canvas.chooser import Chooser
from oddflow.gui.canvas.fields import Field

CONTROL = Qt.KeyboardModifier.ControlModifier
BELOW = QPointF(0, 300)


def places(user):
    return {name: item.pos() for name, item in user.scene.boxes.items()}


def test_dragging_a_box_moves_no_other_and_is_one_undo(user):
    text, before = user.document.text, places(user)
    user.drag(user.box("scaled"), user.box("scaled") + BELOW)
    assert places(user) == before | {"scaled": before["scaled"] + BELOW}
    assert user.wire("scaled.exa").path.currentPosition() == user.input("scaled.exa")
    user.document.undo_stack.undo()
    assert (user.document.text, places(user)) == (text, before)


def test_escape_puts_a_dragged_box_back(user):
    text, before = user.document.text, places(user)
    user.hold(user.box("scaled"), user.box("scaled") + BELOW)
    user.press("Esc")
    user.release(user.box("scaled"))
    assert (user.document.text, places(user)) == (text, before)


def test_an_undo_in_the_middle_of_a_drag_ends_the_drag(user):
    text = user.document.text
    user.carry("normalize", user.box("data") + BELOW)
    user.hold(user.output("normalize.exa"), user.input("detect.exa"))
    user.document.undo_stack.undo()
    user.release(user.input("detect.exa"))
    assert user.document.text == text


def test_nudges_are_undone_together(user):
    before = places(user)
    user.click(user.box("data"))
    user.press("Shift+Down", "Shift+Down", "Shift+Left")
    assert places(user)["data"] == before["data"] + QPointF(-10, 20)
    assert user.document.undo_stack.count() == 1


def test_one_key_bypasses_and_restores(user):
    text = user.document.text
    user.click(user.box("scaled"))
    user.press("B")
    assert user.document.plan.steps["clusters"].sources["exa"].step == "data"
    user.press("B")
    assert user.document.text == text


def test_renaming_in_place_keeps_the_selection_and_refuses_a_taken_name(user):
    user.click(user.box("scaled"))
    user.press("F2")
    user.type("bars")  # each of its letters is also a shortcut
    assert user.wires("clusters") == {"exa": "bars.exa"}
    assert user.canvas.selected == [("bars",)]
    user.press("F2")
    user.type("data")
    assert user.messages == ['The name "data" is taken. Choose another.']
    user.press("F2")
    user.type("other", end="Esc")
    assert "bars" in user.steps


def test_steps_copied_in_one_process_paste_twice_into_another_and_undo(user):
    user.click(user.box("scaled"))
    user.click(user.box("clusters"), CONTROL)
    user.press("Ctrl+C")
    assert list(loads(QApplication.clipboard().text()).steps) == ["scaled", "clusters"]
    other = "oddflow: 1\nsteps:\n  scaled: {op: read, path: data.csv}\n"
    user.document.open(other, user.document.file)
    user.press("Ctrl+V", "Ctrl+V")
    assert list(user.steps) == ["scaled", "scaled_2", "clusters", "scaled_3", "clusters_2"]
    assert user.wires("clusters_2") == {"exa": "scaled_3.exa"}
    frames = [item.scene_frame() for item in user.scene.boxes.values()]
    assert not any(one.intersects(two) for n, one in enumerate(frames) for two in frames[:n])
    user.document.undo_stack.undo()
    user.document.undo_stack.undo()
    assert user.document.text == other


def test_a_paste_that_is_wider_than_the_canvas_is_shown_whole(user):
    steps = "".join(f"  s{n}: {{op: sample, in: {{exa: s{n - 1}.exa}}}}\n" for n in range(1, 12))
    QApplication.clipboard().setText("oddflow: 1\nsteps:\n  s0: {op: generate_data}\n" + steps)
    user.press("Ctrl+V")
    frames = [item.scene_frame() for item in user.scene.selected_cards()]
    assert len(frames) == 12
    assert all(map(user.view.visible_area().contains, frames))


def test_a_duplicate_keeps_its_feed_and_parameters(user):
    user.click(user.box("clusters"))
    user.press("Ctrl+D")
    assert user.wires("clusters_2") == {"exa": "scaled.exa"}
    assert user.steps["clusters_2"].parameters == {"k": 3}


def test_a_note_is_written_moved_resized_and_deleted(user):
    text = user.document.text
    user.right_click(user.box("data") + BELOW)
    user.pick("Add Note")
    user.type("check <b>this", end="Ctrl+Return")
    item = user.scene.notes[0]
    assert (item.pos() - user.box("data") - BELOW).manhattanLength() <= 10
    corner = item.scene_frame().bottomRight() - QPointF(3, 3)
    user.drag(corner, corner + QPointF(100, 0))
    left = item.x()
    user.drag(item.scene_frame().center(), item.scene_frame().center() + QPointF(50, 0))
    user.double_click(item.scene_frame().center())
    user.type("done", end="Ctrl+Return")
    (note,) = user.document.process.notes
    assert (note.text, note.at[0], note.size) == ("done", left + 50, (300, 100))
    user.press("Del")
    assert loads(user.document.text).steps == loads(text).steps
    assert "notes" not in user.document.text


def test_a_badge_offers_the_fix_and_one_click_applies_it(user):
    good = user.document.text
    user.document.edit("Mistype", good.replace("k: 3", "kk: 3"))
    user.click(user.scene.boxes["clusters"].badge_position())
    user.pick("Rename to k")
    assert user.document.text == good
    assert not user.scene.boxes["clusters"].look.problems


def test_grouping_then_entering_and_leaving_by_the_breadcrumb(user):
    user.click(user.box("scaled"))
    user.click(user.box("clusters"), CONTROL)
    user.press("Ctrl+G")
    assert list(user.scene.boxes) == ["data", "detect", "group"]
    user.double_click(user.box("group"))
    assert set(user.scene.boxes) == {"inputs", "scaled", "clusters"}
    assert user.scene.boxes["clusters"].box.marks == {"exa": ("exa",), "clu": ("clu",)}
    user.qtbot.mouseClick(user.canvas.bar.crumbs[0], Qt.MouseButton.LeftButton)
    assert (user.canvas.at, user.canvas.selected) == ((), [("group",)])
    user.canvas.select(("group", "clusters"))
    user.document.undo_stack.undo()
    assert user.canvas.at == ()


def test_a_new_subprocess_gets_its_ports_from_what_is_done_inside(user):
    user.carry("subprocess", user.box("data") + BELOW)
    user.press("Return")
    user.drag(user.output("inputs.exa"), user.output("inputs.exa") + QPointF(90, 0))
    user.search("normalize")
    user.right_click(user.output("normalize.mod"))
    user.pick("Mark as Output")
    user.right_click(user.output("normalize.mod"))
    user.pick("Rename Output")
    user.type("scaler")
    inputs = user.scene.boxes["inputs"]
    user.click(inputs.pos() + inputs.look.footer.center())
    user.pick("A cluster model")
    user.right_click(user.output("inputs.exa"))
    user.pick("Remove Input")
    user.press("Esc", "Esc")
    ports = user.scene.boxes["subprocess"].box.ports
    assert (list(ports.inputs), list(ports.outputs)) == (["clu"], ["scaler"])


@pytest.mark.parametrize("key", ["for_each_group", "loop_parameters"])
def test_a_loop_has_its_ports_and_can_be_entered_before_its_parameters_are_set(user, key):
    user.click(user.box("data"))
    user.canvas.prompts.add(key)
    assert user.wire(f"{key}.exa").isVisible()
    user.press("Return")
    assert (user.canvas.at, list(user.scene.boxes)) == ((key,), ["inputs"])


def test_double_clicking_run_process_asks_for_its_file(open_canvas, tmp_path):
    (tmp_path / "block.yaml").write_text(edit.new_process())
    user = open_canvas("oddflow: 1\nsteps: {block: {op: run_process, path: block.yaml}}")
    with user.qtbot.waitSignal(user.canvas.open_requested) as asked:
        user.double_click(user.box("block"))
    assert asked.args == [tmp_path / "block.yaml"]


def test_dropped_files_become_the_step_that_reads_them(open_canvas, tmp_path):
    user = open_canvas()
    user.carry(tmp_path / "$ales" / "m.oddmodel", QPointF(0, 0))
    assert user.document.plan.steps["load_model"].reads == [tmp_path / "$ales" / "m.oddmodel"]


@pytest.mark.parametrize("seed", range(3))
def test_random_gestures_keep_every_comment_and_undo_to_the_start(user, seed):
    rng, original = random.Random(seed), user.document.text
    for _ in range(40):
        user.canvas.fit()
        if not user.scene.boxes:
            user.canvas.prompts.add("normalize")
        item, other = (rng.choice(list(user.scene.boxes.values())) for _ in range(2))
        spot, action = user.box(item.box.name), rng.randrange(5)
        if action == 0:
            user.drag(spot, spot + QPointF(rng.randint(-200, 200), rng.randint(-200, 200)))
        elif action == 1 and (outputs := item.box.sockets(outputs=True)):
            user.drag(item.socket_position(rng.choice(outputs)), user.box(other.box.name))
        elif action == 2:
            user.carry(rng.choice(["normalize", "k_means", "subprocess"]), spot + QPointF(130, 45))
        else:
            user.click(spot)
            user.press(rng.choice(["B", "Del", "Ctrl+D", "Ctrl+G", "Ctrl+X", "T", "Return", "Esc"]))
        if popup := user.shown(Chooser) or user.shown(QMenu) or user.shown(Field):
            popup.close()
            user.focus()
        assert user.document.text.count("#") == original.count("#")
        assert not user.document.process.problems
    assert user.document.undo_stack.count() > 15
    user.document.undo_stack.setIndex(0)
    assert user.document.text == original


def test_ungrouping_brings_back_the_steps_with_their_wires_and_comments(user):
    wires = {name: user.wires(name) for name in user.steps}
    user.click(user.box("scaled"))
    assert not user.canvas.commands.ungroup.isEnabled()
    user.click(user.box("clusters"), CONTROL)
    user.press("Ctrl+G", "Ctrl+Shift+G")
    assert {name: user.wires(name) for name in user.steps} == wires
    assert user.canvas.selected == [("scaled",), ("clusters",)]
    assert "# three machine types" in user.document.text


def test_tidying_wraps_a_chain_that_would_be_too_small_to_read(open_canvas):
    links = (f"  s{n + 1}: {{op: normalize, in: {{exa: s{n}.exa}}}}\n" for n in range(13))
    user = open_canvas("oddflow: 1\nsteps:\n  s0: {op: generate_data}\n" + "".join(links))
    assert user.view.zoom < 0.45
    user.press("T")
    assert user.view.zoom > 0.66
    reading_order = sorted(user.steps, key=lambda name: user.box(name).toTuple()[::-1])
    assert reading_order == list(user.steps)
    frames = [item.scene_frame() for item in user.scene.boxes.values()]
    assert not any(one.intersects(other) for one, other in combinations(frames, 2))


def test_tidying_what_is_tidy_and_fits_changes_nothing(user):
    user.press("T")
    assert user.document.undo_stack.count() == 0
