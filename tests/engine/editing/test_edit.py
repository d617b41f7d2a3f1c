import difflib
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import oddflow
from oddflow.engine.editing import edit, grouping, paths, placement, selection
from oddflow.engine.errors import InsertBefore, OddflowError, Rewire, SetParameters
from oddflow.engine.process.document import Note, loads
from oddflow.engine.process.strict_yaml import parse

PROCESS = """\
# Engines
oddflow: 1
vars: {data: sensors.csv}
steps:
  history:
    op: read
    path: $data
  # bring the columns to one scale
  scaled:
    op: normalize
    in: {exa: history.exa}
  clusters:
    op: k_means
    in: {exa: scaled.exa}
    k: 4  # one per machine type
  detect:
    op: detect_outlier_clustering
    in: {exa: clusters.exa, mod: clusters.clu}
    algorithm: ldcof
  today: {op: read, path: today.csv}
  alerts:
    op: apply_model
    in: {exa: today.exa, mod: detect.mod}
outputs: {scored: detect.exa, alerts: alerts.exa}
"""


def changes(before, after):
    lines = difflib.ndiff(before.splitlines(), after.splitlines())
    return [line for line in lines if line[0] in "+-"]


def wires(text, step):
    return dict(loads(text).inside(step[:-1]).steps[step[-1]].wires)


def overlapping(process):
    places = placement.positions(process)
    areas = [
        placement.Area(*at, placement.BOX_WIDTH, placement.box_height(3)) for at in places.values()
    ]
    return [pair for pair in combinations(areas, 2) if pair[0].overlaps(pair[1])]


@pytest.mark.parametrize(
    ("step", "values", "expected"),
    [
        ("clusters", {"k": 7}, "+     k: 7  # one per machine type"),
        ("clusters", {"k": None}, "+     # one per machine type"),
        ("clusters", {"max_runs": 3}, "+     max_runs: 3"),
        ("today", {"path": "a, b.csv"}, "+   today: {op: read, path: 'a, b.csv'}"),
        ("history", {"path": "a, b.csv"}, "+     path: a, b.csv"),
        ("history", {"roles": {"serial no": "id"}}, "+     roles: {serial no: id}"),
        ("today", {"path": None}, "+   today: {op: read}"),
    ],
)
def test_one_parameter_changes_one_line(step, values, expected):
    *removed, added = changes(PROCESS, edit.set_parameters(PROCESS, (step,), values))
    assert added == expected
    assert len(removed) <= 1


def test_a_new_step_is_named_after_its_operator_but_briefly():
    text, names = edit.new_process(), []
    for op in ("normalize", "detect_outlier_knn", *["generate_outlier_flag"] * 2):
        text, name = edit.add_step(text, (), op)
        names.append(name)
    assert names == ["normalize", "knn", "flag", "flag_2"]


def test_a_default_is_left_out():
    default = oddflow.operator("detect_outlier_clustering").algorithm
    text = edit.set_parameters(PROCESS, ("detect",), {"algorithm": default})
    assert changes(PROCESS, text) == ["-     algorithm: ldcof"]


def test_keys_go_in_their_order_whatever_the_order_of_the_edits():
    text, name = edit.add_step(edit.new_process(), (), "k_means", (0, 0))
    text = edit.set_bypass(text, (), [name], True)
    text = edit.set_parameters(text, (name,), {"k": 3})
    text = edit.connect(text, (name,), "exa", "inputs.exa")
    text = edit.add_note(text, (), Note("Hello", (0, -200)))
    text = edit.set_output(text, (), "out", "k_means.exa")
    text = edit.set_input(text, (), "exa", "exa")
    text = edit.set_variable(text, "later", None)
    text = edit.set_key(edit.set_key(text, "seed", 5), "name", "2024")
    assert text.splitlines()[:-1] == [
        "oddflow: 1",
        "name: '2024'",
        "seed: 5",
        "vars: {later: null}",
        "inputs: {exa: exa}",
        "steps:",
        "  k_means:",
        "    op: k_means",
        "    in: {exa: inputs.exa}",
        "    k: 3",
        "    bypass: true",
        "outputs: {out: k_means.exa}",
        "notes:",
        "  - {text: Hello, at: [0, -200]}",
        "layout:",
    ]


def test_renaming_follows_wires_and_outputs_and_leaves_the_rest():
    text = edit.rename_step(PROCESS, ("detect",), "odd ones")
    assert text == PROCESS.replace("detect:", "odd ones:").replace("detect.", "odd ones.")


def test_renaming_in_a_loop_follows_into_its_grid():
    text = """oddflow: 1
steps:
  loop: {op: loop_parameters, grid: {a.k: [2], ab.k: [3]}, body: {steps: {a: {op: k_means}}}}
"""
    renamed = loads(edit.rename_step(text, ("loop", "a"), "b"))
    assert list(renamed.steps["loop"].parameters["grid"]) == ["b.k", "ab.k"]


@pytest.mark.parametrize("name", ["today", "inputs", "a.b", "", " x"])
def test_a_taken_or_impossible_name_is_refused(name):
    with pytest.raises(OddflowError, match="name"):
        edit.rename_step(PROCESS, ("detect",), name)


def test_removing_steps_heals_the_chain_and_keeps_their_comments():
    text = edit.remove_steps(PROCESS, (), ["scaled", "clusters"])
    assert wires(text, ("detect",)) == {"exa": "history.exa"}
    assert "# bring the columns to one scale" in text
    assert "# one per machine type" in text


def test_an_output_goes_with_its_step_rather_than_naming_an_unscored_table():
    assert list(loads(edit.remove_steps(PROCESS, (), ["detect"])).outputs) == ["alerts"]


def test_removing_a_step_in_a_cycle_never_wires_a_step_to_itself():
    text = (
        "oddflow: 1\nsteps:\n  a: {op: sort, in: {exa: b.exa}}\n  b: {op: sort, in: {exa: a.exa}}"
    )
    assert wires(edit.remove_steps(text, (), ["a"]), ("b",)) == {}


def test_swapping_keeps_the_wires_and_parameters_that_fit():
    text = edit.swap_operator(PROCESS, ("detect",), "gaussian_detector")
    process = loads(text)
    assert process.steps["detect"].parameters == {}
    assert wires(text, ("detect",)) == {"exa": "clusters.exa"}
    assert wires(text, ("alerts",))["mod"] == "detect.mod"


def test_swapping_drops_a_wire_that_the_new_operator_cannot_feed():
    text = edit.swap_operator(PROCESS, ("clusters",), "set_role")
    assert wires(text, ("detect",)) == {"exa": "clusters.exa"}


def test_swapping_never_turns_a_file_that_was_read_into_one_to_write():
    assert "today.csv" not in edit.swap_operator(PROCESS, ("today",), "write")


def test_swapping_never_throws_a_body_away():
    text, name = grouping.group(PROCESS, (), ["scaled", "clusters"])
    with pytest.raises(OddflowError, match="holds steps"):
        edit.swap_operator(text, (name,), "normalize")
    looped = loads(edit.swap_operator(text, (name,), "loop_parameters"))
    assert list(looped.inside((name,)).steps) == ["scaled", "clusters"]


def test_each_kind_of_fix_is_an_edit():
    step = ("clusters",)
    assert "op: x_means" in edit.apply_fix(PROCESS, step, SetParameters("", {"op": "x_means"}))
    assert wires(edit.apply_fix(PROCESS, step, Rewire("", {"exa": None})), step) == {}
    text = edit.apply_fix(PROCESS, step, InsertBefore("", "set_role", {"roles": {"a": "id"}}))
    assert list(loads(text).steps)[1:4] == ["scaled", "set_role", "clusters"]
    assert wires(text, ("set_role",)) == {"exa": "scaled.exa"}
    assert wires(text, step) == {"exa": "set_role.exa"}
    assert "layout" not in text


def test_a_step_inserted_by_a_fix_is_given_room():
    placed = edit.move_steps(PROCESS, (), {})
    text = edit.apply_fix(placed, ("clusters",), InsertBefore("", "set_role"))
    assert not overlapping(loads(text))


def test_moving_one_box_in_a_file_with_no_layout_leaves_the_others_where_they_were():
    moved = loads(edit.move_steps(PROCESS, (), {"scaled": (30, 400)}))
    assert placement.positions(moved) == placement.positions(loads(PROCESS)) | {"scaled": (30, 400)}


@pytest.mark.parametrize("known", ["", "layout: {detect: [0, 0], today: [250, 0]}\n"])
def test_boxes_with_no_place_overlap_nothing(known):
    assert not overlapping(loads(PROCESS + known))


def test_the_automatic_layout_runs_left_to_right_and_clears_the_notes():
    process = loads(PROCESS + "notes: [one, two]\n")
    places = placement.positions(process)
    for step in process.steps.values():
        assert all(places[w.split(".")[0]][0] < places[step.name][0] for w in step.wires.values())
    one, two = placement.note_areas(process)
    assert not one.overlaps(two)
    assert min(y for _, y in places.values()) > one.bottom


def test_pasting_twice_into_another_process_gives_unique_names_and_keeps_inner_wires():
    copied = selection.copy(PROCESS, (), ["history", "scaled", "detect"])
    text = selection.paste(edit.new_process(), (), copied, (0, 0)).text
    text, names, _ = selection.paste(text, (), copied, (0, 500))
    assert names == ["history_2", "scaled_2", "detect_2"]
    assert wires(text, ("scaled_2",)) == {"exa": "history_2.exa"}
    assert wires(text, ("detect_2",)) == {}
    assert loads(text).vars == {"data": "sensors.csv"}


@pytest.mark.parametrize("clipboard", ["", "hello", "a: [", "oddflow: 1"])
def test_pasting_something_else_is_refused(clipboard):
    with pytest.raises(OddflowError, match="no steps to paste"):
        selection.paste(PROCESS, (), clipboard, (0, 0))


def test_grouped_steps_take_their_comments_along():
    text, _ = grouping.group(PROCESS, (), ["scaled", "clusters"])
    assert "        # bring the columns to one scale\n        scaled:\n" in text
    assert "          k: 4  # one per machine type\n" in text
    assert text.count("#") == PROCESS.count("#")


@settings(max_examples=15)
@given(names=st.sets(st.sampled_from(list(loads(PROCESS).steps)), min_size=1), placed=st.booleans())
def test_grouping_and_ungrouping_change_neither_steps_nor_results(workdir, names, placed):
    rows = "a,b\n" + "".join(f"{n % 7},{n * n % 11}\n" for n in range(60))
    for file in ("sensors.csv", "today.csv"):
        Path(file).write_text(rows)

    def results(text):
        Path("p.yaml").write_text(text)
        return {name: table.to_polars().rows() for name, table in oddflow.run("p.yaml").items()}

    flat = edit.move_steps(PROCESS, (), {}) if placed else PROCESS
    try:
        grouped, name = grouping.group(flat, (), names)
    except OddflowError:
        reject()
    again, lifted = grouping.ungroup(grouped, (name,))
    assert set(lifted) == names
    assert (loads(again).steps, loads(again).outputs) == (loads(flat).steps, loads(flat).outputs)
    assert set(PROCESS.splitlines()) <= set(again.splitlines())
    assert not overlapping(loads(again))
    assert results(flat) == results(grouped) == results(again)


def test_ungrouping_renames_on_a_clash_and_keeps_notes_and_wires_that_pass_straight_through():
    text = """oddflow: 1
steps:
  a: {op: read}
  box:
    op: subprocess
    in: {exa: a.exa}
    body:
      description: Sorts
      inputs: {exa: exa, spare: exa}
      steps: {a: {op: sort, in: {exa: inputs.exa}}, a_2: {op: sort, in: {exa: inputs.spare}}}
      outputs: {sorted: a.exa, raw: inputs.exa}
      notes: [Mind the gap]
outputs: {one: box.sorted, two: box.raw}
"""
    text, lifted = grouping.ungroup(text, ("box",))
    assert lifted == ["a_3", "a_2"]
    assert (wires(text, ("a_3",)), wires(text, ("a_2",))) == ({"exa": "a.exa"}, {})
    assert loads(text).outputs == {"one": "a_3.exa", "two": "a.exa"}
    assert [note.text for note in loads(text).notes] == ["Mind the gap", "Sorts"]


def test_only_a_subprocess_that_runs_is_ungrouped():
    text, name = grouping.group(PROCESS, (), ["scaled"])
    with pytest.raises(OddflowError, match="not a Subprocess"):
        grouping.ungroup(text, ("detect",))
    with pytest.raises(OddflowError, match="bypassed"):
        grouping.ungroup(edit.set_bypass(text, (), [name], True), (name,))


def test_a_loops_grid_follows_a_step_into_a_group_and_out_again():
    def grid(text):
        return list(loads(text).steps["loop"].parameters["grid"])

    text = """oddflow: 1
steps:
  loop: {op: loop_parameters, grid: {a.k: [2]}, body: {steps: {a: {op: k_means}}}}
"""
    text, name = grouping.group(text, ("loop",), ["a"])
    text = edit.rename_step(text, ("loop", name, "a"), "b")
    assert grid(text) == ["group/b.k"]
    assert grid(grouping.ungroup(text, ("loop", name))[0]) == ["b.k"]


def test_a_group_that_would_feed_itself_is_refused():
    with pytest.raises(OddflowError, match='"scaled" lies between'):
        grouping.group(PROCESS, (), ["history", "clusters"])


def test_a_bodys_ports_stay_in_step_with_the_wires_outside():
    text, name = grouping.group(PROCESS, (), ["scaled", "clusters"])
    text = edit.rename_output(text, (name,), "clu", "groups")
    assert wires(text, ("detect",))["mod"] == "group.groups"
    assert wires(edit.set_output(text, (name,), "groups", None), ("detect",)) == {
        "exa": "group.exa"
    }
    text = edit.set_input(text, (name,), "exa", None)
    assert wires(text, (name,)) == wires(text, (name, "scaled")) == {}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("data/x.csv", "../old/data/x.csv"),
        ("../new/x.csv", "x.csv"),
        ("..\\new\\x.csv", "x.csv"),
        ("C:\\data\\x.csv", "C:\\data\\x.csv"),
        ("/data/x.csv", "/data/x.csv"),
        ("~/x.csv", "~/x.csv"),
        ("out/$month.csv", "../old/out/$month.csv"),
        ("${month}.csv", "../old/${month}.csv"),
        ("$$x.csv", "../old/$$x.csv"),
    ],
)
def test_saving_elsewhere_keeps_a_path_pointing_at_its_file(tmp_path, path, expected):
    text = edit.set_parameters(
        edit.set_variable(PROCESS, "month", "may"), ("today",), {"path": path}
    )
    moved = loads(paths.rebase_paths(text, tmp_path / "old", tmp_path / "new"))
    assert moved.steps["today"].parameters["path"] == expected
    assert moved.vars == {"data": "../old/sensors.csv", "month": "may"}


def test_a_section_of_the_wrong_shape_is_never_overwritten():
    with pytest.raises(OddflowError, match="`steps` is not a mapping"):
        edit.add_step("oddflow: 1\nsteps:\n  - op: read\n", (), "read")


def test_unknown_operators_bad_values_and_repeated_keys_outlive_an_edit():
    text = "oddflow: 1\nsteps:\n  a: {op: nope, x: [1, {y: 2}]}\n  b:\n    k: many\n    k: 2\n"
    edited = edit.set_parameters(text, ("a",), {"z": 1e-5})
    assert edited == text.replace("]}", "], z: 1e-5}")
    assert parse(edited).value["steps"]["a"]["z"] == 1e-5


def test_a_pasted_process_that_cannot_be_read_says_why():
    with pytest.raises(OddflowError, match="line 1: this line is a Markdown code fence"):
        selection.paste(PROCESS, (), f"```yaml\n{PROCESS}```\n", (0, 0))


def test_a_copied_name_that_looks_like_a_number_keeps_its_spelling():
    text = "oddflow: 1\nsteps:\n  a: {op: sort, by: [1.10]}\n"
    assert "[1.10]" in selection.paste(PROCESS, (), selection.copy(text, (), ["a"]), (0, 0)).text
