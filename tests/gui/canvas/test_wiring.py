from PySide6.QtCore import QPointF

import oddflow
from oddflow.gui.canvas.chooser import Chooser
from oddflow.gui.canvas.diagram import Socket

BELOW = QPointF(0, 300)


def overlapping(user):
    frames = [item.scene_frame() for item in user.scene.boxes.values()]
    return any(one.intersects(other) for n, one in enumerate(frames) for other in frames[:n])


def test_a_process_built_by_mouse_and_keys_scores_as_its_file_does(open_canvas, tmp_path, run):
    user = open_canvas()
    user.carry(tmp_path / "data.csv", QPointF(-500, 0))
    user.drag(user.output("read.exa"), QPointF(-320, 0))
    user.search("k means")
    user.double_click(QPointF(50, 0))
    user.search("detect outlier clustering")
    user.drag(user.output("k_means.exa"), user.input("clustering.exa"))
    user.drag(user.input("clustering.mod"), user.output("k_means.clu"))
    user.carry("apply_model", QPointF(350, 200))
    user.drag(user.output("clustering.mod"), user.box("apply_model"))
    user.drag(user.output("read.exa"), user.box("apply_model"))
    user.right_click(user.output("apply_model.exa"))
    user.pick("Mark as Output")

    run(user.document)
    assert user.steps["read"].parameters == {"path": "data.csv"}
    user.document.file.write_text(user.document.text)
    headless = oddflow.run(user.document.file)["apply_model"].to_polars()
    assert headless["score"].equals(user.document.result(("apply_model",), "exa")["score"])


def test_a_wire_dropped_on_nothing_offers_what_fits_and_the_choice_arrives_wired(user):
    user.drag(user.output("detect.mod"), user.output("clusters.exa") + BELOW)
    offered = {match.operator.key for match in user.shown(Chooser).found}
    assert {"apply_model", "store_model"} <= offered
    assert not {"normalize", "read", "detect_outlier_clustering"} & offered
    user.search("store")
    assert user.wires("store_model") == {"mod": "detect.mod"}


def test_a_wire_drawn_back_from_an_input_offers_sources(open_canvas):
    user = open_canvas("oddflow: 1\nsteps: {apply: {op: apply_model}}")
    user.drag(user.input("apply.mod"), user.input("apply.mod") - QPointF(90, 0))
    user.search("load")
    assert user.wires("apply") == {"mod": "load_model.mod"}
    assert not overlapping(user)


def test_double_click_type_enter_adds_the_operator_at_the_cursor(user):
    spot = user.box("scaled") + BELOW
    user.double_click(spot)
    user.search("gauss")
    assert user.scene.boxes["gaussian_detector"].scene_frame().contains(spot)
    assert user.canvas.selected == [("gaussian_detector",)]


def test_while_a_wire_is_drawn_the_ports_that_fit_light_up(user):
    user.hold(user.output("scaled.mod"), user.box("scaled") + BELOW)
    assert not user.scene.boxes["clusters"].look.offered
    user.press("Esc")
    user.release(user.box("scaled") + BELOW)
    user.hold(user.output("data.exa"), user.box("data") + BELOW)
    assert user.scene.boxes["detect"].look.offered == {Socket("detect", "exa", False)}
    user.press("Esc")
    user.release(user.box("data") + BELOW)
    assert user.scene.boxes["detect"].look.offered is None
    assert not user.shown(Chooser)


def test_a_refused_wire_says_why_before_and_after_the_drop(user):
    before = user.document.text
    user.hold(user.output("data.exa"), user.input("detect.mod"))
    assert "takes a cluster model" in user.view.remark.text()
    assert user.view.remark.isVisible()
    user.release(user.input("detect.mod"))
    user.drag(user.output("detect.exa"), user.input("scaled.exa"))
    assert "not a table" in user.messages[0]
    assert "cycle" in user.messages[1]
    assert user.document.text == before


def test_a_wire_can_be_picked_up_and_moved_or_thrown_away(user):
    user.drag(user.input("clusters.exa"), user.input("detect.exa"))
    assert (user.wires("clusters"), user.wires("detect")["exa"]) == ({}, "scaled.exa")
    user.drag(user.input("detect.exa"), user.input("detect.exa") + BELOW)
    assert user.wires("detect") == {"mod": "clusters.clu"}
    assert user.document.undo_stack.count() == 2


def test_a_clicked_wire_can_be_deleted(user):
    user.click(user.wire("detect.mod").path.pointAtPercent(0.5))
    user.press("Del")
    assert user.wires("detect") == {"exa": "clusters.exa"}


def test_an_operator_dropped_on_a_wire_lights_it_and_is_spliced_in(user):
    middle = user.wire("clusters.exa").path.pointAtPercent(0.5)
    user.carry("read", middle, drop=False)
    assert not user.wire("clusters.exa").lit
    user.carry("set_role", middle, drop=False)
    assert user.wire("clusters.exa").lit
    user.carry("set_role", middle)
    assert user.wires("set_role") == {"exa": "scaled.exa"}
    assert user.wires("clusters") == {"exa": "set_role.exa"}
    assert not overlapping(user)


def test_a_loose_box_dragged_onto_a_wire_is_spliced_in_as_one_edit(user):
    user.carry("set_role", user.box("data") + BELOW)
    before = user.document.text
    over = user.wire("scaled.exa").path.pointAtPercent(0.5) - QPointF(0, 40)
    user.hold(user.box("set_role"), over)
    assert user.wire("scaled.exa").lit
    user.release(over)
    assert user.wires("scaled") == {"exa": "set_role.exa"}
    assert not overlapping(user)
    user.document.undo_stack.undo()
    assert user.document.text == before


def test_deleting_a_middle_step_heals_the_chain_even_with_its_wires_in_the_band(user):
    frame = user.scene.boxes["scaled"].scene_frame().adjusted(-30, -30, 30, 30)
    user.drag(frame.topLeft(), frame.bottomRight())
    assert user.canvas.selected == [("scaled",)]
    user.press("Del")
    assert user.wires("clusters") == {"exa": "data.exa"}


def test_swapping_an_operator_keeps_its_wires(user):
    user.click(user.box("clusters"))
    user.press("S")
    user.search("x means")
    assert user.steps["clusters"].op == "x_means"
    assert user.wires("clusters") == {"exa": "scaled.exa"}
    assert user.wires("detect") == {"exa": "clusters.exa", "mod": "clusters.clu"}


def test_swapping_renames_a_step_that_was_named_after_its_operator(open_canvas, user):
    user = open_canvas(user.document.text.replace("clusters", "k_means"))
    user.click(user.box("k_means"))
    user.press("S")
    user.search("x means")
    assert user.canvas.selected == [("x_means",)]
    assert user.wires("detect") == {"exa": "x_means.exa", "mod": "x_means.clu"}


def test_a_chain_can_be_built_and_wired_from_the_keyboard_alone(user):
    user.press("Right", "Right", "Right")
    assert user.canvas.selected == [("clusters",)]
    user.press("A")
    user.search("detect outlier clustering")
    assert user.wires("clustering") == {"exa": "clusters.exa", "mod": "clusters.clu"}
    assert not overlapping(user)
    user.press("W")
    user.pick("Input exa", "From scaled.exa")
    assert user.wires("clustering")["exa"] == "scaled.exa"


def test_a_long_wire_goes_round_the_boxes_in_its_way(user):
    user.drag(user.output("data.exa"), user.input("detect.exa"))
    points = [user.wire("detect.exa").path.pointAtPercent(n / 100) for n in range(1, 100)]
    frames = [user.scene.boxes[name].scene_frame() for name in ("scaled", "clusters")]
    assert not any(frame.contains(point) for frame in frames for point in points)


def test_the_wire_menu_offers_the_latest_model_first(user):
    user.carry("apply_model", user.box("scaled") + QPointF(0, 300))
    user.right_click(user.input("apply_model.mod"))
    user.pick("From")
    assert user.wires("apply_model") == {"mod": "detect.mod"}
