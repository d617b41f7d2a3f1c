import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel

from oddflow.engine import registry
from oddflow.engine.editing import edit
from oddflow.gui.parameters.panel import ParameterPanel
from oddflow.gui.state.document import Document

Key = Qt.Key


@pytest.fixture
def panel(opened, shown):
    return shown(ParameterPanel(opened), (340, 900))


@pytest.fixture
def type_in(qtbot):
    def type_in(field, text, then=Key.Key_Return):
        field.setFocus()
        target = QApplication.focusWidget()
        qtbot.keyClick(target, Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        qtbot.keyClick(target, Key.Key_Delete)
        qtbot.keyClicks(target, text)
        qtbot.keyClick(target, then)

    return type_in


def pick(field, text):
    field.menu.setCurrentIndex(field.menu.findText(text))
    field.menu.activated.emit(field.menu.currentIndex())


def visible(panel):
    return {name for name, row in panel.rows.items() if not row.isHidden()}


def words(widget):
    return " ".join(label.text() for label in widget.findChildren(QLabel) if not label.isHidden())


def given(document, step):
    return document.process.steps[step].parameters


def add(document, panel, op, **parameters):
    text, name = edit.add_step(document.text, (), op, None, parameters, {"exa": "read.exa"})
    document.edit("Add", text)
    panel.show_step((name,))
    return name


def test_switching_the_algorithm_reveals_exactly_its_parameters(panel):
    always = {"algorithm", "measure", "parallelize_evaluation_process", "number_of_threads"}
    cmgos = {"probability_for_normal_class", "gamma", "covariance_estimation", "seed"}
    cmgos |= {"times_to_remove_outlier"}
    panel.show_step(("detect",))
    assert visible(panel) == always | {"alpha", "beta", "use_cluster_size_as_weighting_factor"}
    pick(panel.rows["algorithm"].field, "CMGOS")
    assert visible(panel) == always | cmgos | {"limit_computations"}
    pick(panel.rows["covariance_estimation"].field, "MCD")
    mcd = {"h_non_outlier_instances", "iterations", "threshold_for_fastmcd", "number_of_subsets"}
    assert visible(panel) == always | cmgos | mcd


def test_one_edit_changes_one_line_and_keeps_its_comment(panel, opened, type_in):
    before = opened.text
    panel.show_step(("clusters",))
    type_in(panel.rows["k"].field, "4")
    assert opened.text == before.replace("k: 2  #", "k: 4  #")
    opened.undo_stack.undo()
    assert panel.rows["k"].field.line.text() == "2"


def test_a_tiny_number_survives(panel, opened, type_in):
    panel.show_step(("detect",))
    type_in(panel.rows["alpha"].field, "1e-5")
    panel.show_step(())
    panel.show_step(("detect",))
    assert given(opened, "detect") == {"alpha": 1e-5}
    assert panel.rows["alpha"].field.line.text() == "1e-5"


def test_a_bad_value_stays_with_its_problem_until_it_is_fixed(panel, opened, type_in, press):
    panel.show_step(("detect",))
    row = panel.rows["alpha"]
    type_in(row.field, "250")
    assert (given(opened, "detect"), row.field.line.text()) == ({"alpha": 250}, "250")
    assert "at most 100" in words(row)
    press(row.notes, "Reset to default")
    assert (given(opened, "detect"), row.field.line.text()) == ({}, "90")


def test_reset_takes_a_switch_out_of_the_file(panel, opened, qtbot):
    before = opened.text
    panel.show_step(("detect",))
    row = panel.rows["parallelize_evaluation_process"]
    qtbot.keyClick(row.field.box, Key.Key_Space)
    assert given(opened, "detect") == {"parallelize_evaluation_process": False}
    row.reset.click()
    assert opened.text == before
    assert row.field.box.isChecked()


def test_unknown_operators_parameters_and_choices_are_shown_and_kept(panel, opened, type_in):
    wrong = opened.text.replace("op: k_means", "op: <b>x</b>\n    deep: {a: [1, two]}")
    opened.edit("Type", wrong.replace("outputs:", "    algorithm: magic\n    extra: 3\noutputs:"))
    panel.show_step(("clusters",))
    assert [cell.line.text() for cell in panel.rows["deep"].field.entries[0].cells] == [
        "a",
        "[1, two]",
    ]
    type_in(panel.rows["k"].field, "5")
    assert given(opened, "clusters") == {"deep": {"a": [1, "two"]}, "k": 5}
    assert {label.textFormat() for label in panel.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    panel.show_step(("detect",))
    assert panel.rows["algorithm"].field.menu.currentText() == "magic"
    assert "no parameter extra" in words(panel.rows["extra"])


def test_a_parameter_takes_a_variable_and_shows_its_value(panel, opened, choose):
    panel.show_step(("clusters",))
    panel.rows["k"].variable.click()
    choose("$groups")
    assert opened.plan.steps["clusters"].operator.k == 3
    assert "= 3" in words(panel.rows["k"])


def test_a_choice_made_into_a_variable_still_decides_what_is_shown(panel, opened, choose):
    panel.show_step(("detect",))
    panel.rows["algorithm"].variable.click()
    choose("Make this value a variable")
    assert opened.process.vars["algorithm"] == "cblof"
    opened.attempt("Set", edit.set_variable, "algorithm", "ldcof")
    assert "gamma_ldcof" in visible(panel)


def test_with_nothing_selected_it_edits_the_process(panel, opened, type_in):
    type_in(panel.rows["name"].field, "007")
    type_in(panel.rows["description"].field, "Daily check", then=Key.Key_Tab)
    type_in(panel.rows["seed"].field, "7")
    variables = panel.rows["vars"].field
    name, value = variables.entries[-1].cells
    type_in(name, "share", then=Key.Key_Tab)
    assert value.hasFocus()
    type_in(value, "0.5")
    variables.entries[0].remove.click()
    process = opened.process
    assert (process.name, process.description, process.seed) == ("007", "Daily check", 7)
    assert process.vars == {"share": 0.5}


def test_an_impossible_variable_name_is_refused(panel, opened, type_in, qtbot):
    name, value = panel.rows["vars"].field.entries[-1].cells
    type_in(name, "two words")
    with qtbot.waitSignal(opened.refused) as refusal:
        type_in(value, "1")
    assert "cannot name a variable" in refusal.args[0]
    assert opened.process.vars == {"groups": 3}


def test_column_pickers_offer_the_upstream_columns(panel, opened):
    name = add(opened, panel, "clusters_from_column")
    pick(panel.rows["column"].field, "serial")
    assert given(opened, name) == {"column": "serial"}
    name = add(opened, panel, "set_role")
    column, role = panel.rows["roles"].field.entries[-1].cells
    pick(column, "load")
    pick(role, "ignore")
    assert given(opened, name) == {"roles": {"load": "ignore"}}


def test_a_list_gains_and_loses_items(panel, opened, type_in):
    panel.show_step(("read",))
    field = panel.rows["missing_values"].field
    for text in ("-999", "#N/A, none"):
        type_in(field.entries[-1], text)
    assert given(opened, "read")["missing_values"] == ["-999", "#N/A, none"]
    for _ in range(2):
        field.entries[0].remove.click()
    assert "missing_values" not in given(opened, "read")


def test_a_very_long_mapping_is_edited_as_text_without_loss(panel, opened, qtbot):
    roles = {f"column number {n}": "ignore" for n in range(1500)}
    opened.attempt("Set", edit.set_parameters, ("read",), {"roles": roles})
    panel.show_step(("read",))
    line = panel.rows["roles"].field.line
    line.setCursorPosition(1)
    qtbot.keyClicks(line, "serial: id, ")
    qtbot.keyClick(line, Key.Key_Return)
    assert given(opened, "read")["roles"] == {"serial": "id", **roles}


def test_a_grid_takes_values_separated_by_commas(panel, opened, type_in):
    name = add(opened, panel, "loop_parameters")
    key, values = panel.rows["grid"].field.entries[-1].cells
    type_in(key, "groups")
    type_in(values, "2, 4, 1e-5")
    assert given(opened, name) == {"grid": {"groups": [2, 4, 1e-5]}}


def test_settings_survive_a_change_of_input_file(panel, opened, sensors, type_in):
    name = add(opened, panel, "select_attributes")
    panel.rows["keep"].field.list.item(2).setCheckState(Qt.CheckState.Checked)
    before = opened.text
    assert given(opened, name) == {"keep": ["load"]}
    sensors.with_name("other.csv").write_text("serial,speed\nA,1\n")
    for path in ("other.csv", "absent.csv", "sensors.csv"):
        panel.show_step(("read",))
        type_in(panel.rows["path"].field, path)
        panel.show_step((name,))
        (item,) = panel.rows["keep"].field.list.findItems("load", Qt.MatchFlag.MatchExactly)
        assert item.checkState() == Qt.CheckState.Checked
        assert opened.text == before.replace("sensors.csv", path)


def test_a_chosen_file_is_written_relative_and_stands_for_itself(panel, opened, answers, sensors):
    answers.given = [sensors.rename(sensors.with_name("$groups.csv"))]
    panel.show_step(("read",))
    panel.rows["path"].browse.click()
    assert given(opened, "read")["path"] == "$$groups.csv"
    assert opened.all_problems == []


def test_choosing_a_file_for_a_variable_sets_the_variable(panel, opened, answers, choose, sensors):
    panel.show_step(("read",))
    panel.rows["path"].variable.click()
    choose("Make this value a variable")
    answers.given = [sensors.with_name("may.csv")]
    panel.rows["path"].browse.click()
    assert (given(opened, "read")["path"], opened.process.vars["path"]) == ("$path", "may.csv")


def test_help_follows_the_cursor(panel):
    panel.show_step(("detect",))
    assert "how far it lies from a large cluster" in panel.help.toPlainText()
    panel.focus("alpha")
    assert "at least 0 and at most 100. The default is 90" in panel.help.toPlainText()


def test_every_operator_gets_a_form_that_fits_and_changes_nothing(shown):
    operators, _ = registry.load_all()
    text = "oddflow: 1\nsteps:\n" + "".join(f"  {key}: {{op: {key}}}\n" for key in operators)
    document = Document(text)
    panel = shown(ParameterPanel(document), (300, 700))
    for key, operator in operators.items():
        panel.show_step((key,))
        assert visible(panel) == {parameter.name for parameter in operator.applicable({})}
        for name in visible(panel):
            assert panel.rows[name].minimumSizeHint().width() < 270, (key, name)
    assert document.text == text


def test_a_form_built_in_slices_ends_whole_and_in_order(panel, qtbot):
    panel.slice_seconds = 0
    panel.show_step(("read",))
    assert list(panel.rows) == ["path"]
    declared = list(registry.operator_class("read").parameters())
    qtbot.waitUntil(lambda: visible(panel) == set(declared))
    QApplication.processEvents()
    assert sorted(declared, key=lambda name: panel.rows[name].y()) == declared
    panel.show_step(("clusters",))
    panel.focus("seed")
    assert panel.rows["seed"].isAncestorOf(QApplication.focusWidget())


def test_long_help_takes_the_room_that_a_short_form_leaves(opened, shown, qtbot):
    panel = shown(ParameterPanel(opened), (300, 700))
    usual = panel.help.height()
    opened.edit("Add", opened.text.replace("steps:", "steps:\n  use: {op: apply_model}"))
    panel.show_step(("use",))
    qtbot.waitUntil(lambda: panel.help.height() > usual)
    qtbot.waitUntil(lambda: panel.help.verticalScrollBar().maximum() == 0)
    panel.show_step(("read",))
    qtbot.waitUntil(lambda: panel.help.height() == usual)


def test_an_empty_field_is_automatic_only_where_something_stands_in(panel):
    panel.show_step(("read",))
    prompts = [panel.rows[name].field.line.placeholderText() for name in ("sheet", "sample")]
    assert prompts == ["automatic", "not set"]
