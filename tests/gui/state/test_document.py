import random
import threading
from contextlib import suppress

import pytest

from oddflow.engine import parallel
from oddflow.engine.editing import edit
from oddflow.engine.errors import OddflowError
from oddflow.engine.running.events import Started
from oddflow.gui.kit.worker import Worker
from oddflow.gui.state.document import Document
from oddflow.operators.cluster.k_means import KMeans
from oddflow.operators.data.read import Read

READ, CLUSTERS, DETECT = ("read",), ("clusters",), ("detect",)


def states(document):
    return [document.status(step.path).state for step in document.plan.steps.values()]


def started(document):
    names = []
    document.heard.connect(lambda news: isinstance(news, Started) and names.append(news.step[-1]))
    return names


def change(document, step, **values):
    document.attempt("Set", edit.set_parameters, step, values)


def test_a_run_gives_every_step_its_result(opened, run):
    assert states(opened) == ["waiting"] * 3
    run(opened)
    assert states(opened) == ["done"] * 3
    assert opened.status(DETECT).rows == 120
    assert opened.result(DETECT, "exa")["score"].arg_max() == 7


def test_changing_a_parameter_reruns_only_what_is_downstream(opened, run):
    run(opened)
    change(opened, CLUSTERS, k=3)
    assert states(opened) == ["done", "stale", "stale"]
    names = started(opened)
    run(opened)
    assert names == ["clusters", "detect"]


def test_undo_and_renaming_keep_results_without_a_run(opened, run):
    run(opened)
    first = opened.result(DETECT, "exa")
    change(opened, CLUSTERS, k=3)
    run(opened)
    opened.undo_stack.undo()
    opened.attempt("Rename", edit.rename_step, DETECT, "odd")
    assert states(opened) == ["done"] * 3
    assert opened.result(("odd",), "exa") is first


def test_moving_a_box_checks_nothing_again(opened, run, monkeypatch):
    run(opened)
    monkeypatch.setattr(Read, "plan", lambda self, ctx: ctx.error("checked again"))
    for place in ((0, 300), (40, 500)):
        opened.attempt("Move", edit.move_steps, (), {"detect": place})
        assert opened.plan.process.layout["detect"] == place
    assert (states(opened), opened.plan.errors) == (["done"] * 3, [])


def test_a_run_notices_that_its_source_file_has_changed(opened, run, sensors):
    run(opened)
    sensors.write_text(sensors.read_text() + "S120,1,1\n")
    run(opened)
    assert opened.status(DETECT).rows == 121
    assert states(opened) == ["done"] * 3


def test_running_up_to_a_step_leaves_the_rest(opened, run):
    run(opened, [CLUSTERS])
    assert states(opened) == ["done", "done", "waiting"]


def test_a_wrong_step_blocks_only_what_depends_on_it(opened, run):
    change(opened, CLUSTERS, k="many")
    run(opened)
    assert states(opened) == ["done", "waiting", "waiting"]


def test_a_failing_step_blocks_only_what_depends_on_it(opened, run, monkeypatch):
    def fail(self, ctx, exa):
        raise OddflowError("no luck.")

    text, _ = edit.add_step(opened.text, (), "normalize", wires={"exa": "read.exa"})
    opened.edit("Add", text)
    KMeans.declared_ports()
    monkeypatch.setattr(KMeans, "run", fail)
    run(opened)
    assert states(opened) == ["done", "failed", "waiting", "done"]
    assert [(p.message, p.line) for p in opened.problems(CLUSTERS)] == [("no luck.", 9)]
    change(opened, CLUSTERS, k=4)
    assert (opened.status(CLUSTERS).state, opened.problems(CLUSTERS)) == ("waiting", [])


def test_stop_ends_the_run_at_once_and_its_later_events_are_dropped(opened, qtbot, monkeypatch):
    release, ended = threading.Event(), threading.Event()

    def dawdle(self, ctx, exa):
        try:
            release.wait(60)
            ctx.on_progress(0.5)
            parallel.checkpoint()
        finally:
            ended.set()

    monkeypatch.setattr(KMeans, "run", dawdle)
    opened.run()
    qtbot.waitUntil(lambda: opened.status(CLUSTERS).state == "running")
    opened.stop()
    assert not opened.running
    release.set()
    assert ended.wait(60)
    qtbot.waitUntil(lambda: not any(worker.busy for worker in opened.findChildren(Worker)))
    assert states(opened) == ["done", "waiting", "waiting"]


def test_steps_inside_a_body_have_results_that_go_stale_with_it(sensors, run):
    body = "{inputs: {exa: exa}, steps: {n: {op: normalize, in: {exa: inputs.exa}}}, "
    body += "outputs: {exa: n.exa}}"
    document = Document(
        "oddflow: 1\nsteps:\n  read: {op: read, path: sensors.csv, roles: {serial: id}}\n"
        f"  sub: {{op: subprocess, in: {{exa: read.exa}}, body: {body}}}\n",
        sensors.with_name("nested.yaml"),
    )
    run(document, [("sub", "n")])
    assert document.status(("sub", "n")).state == "done"
    assert document.result(("sub", "n"), "exa")["heat"].mean() == pytest.approx(0, abs=1e-9)
    change(document, ("sub", "n"), method="range")
    assert document.status(("sub", "n")).state == "stale"


def test_a_slow_check_does_not_hold_up_an_edit(opened, qtbot, monkeypatch):
    release, plan = threading.Event(), Read.plan
    monkeypatch.setattr(Read, "plan", lambda self, ctx: release.wait(60) and plan(self, ctx))
    monkeypatch.setattr(Document, "patience", 0.01)
    opened.attempt("Rename", edit.rename_step, DETECT, "odd")
    assert list(opened.plan.steps) == ["read", "clusters", "odd"]
    assert opened.plan.steps["read"].outputs["exa"].names == []
    with qtbot.waitSignal(opened.changed):
        release.set()
    assert opened.plan.steps["read"].outputs["exa"].names == ["serial", "heat", "load"]


def test_text_that_does_not_parse_keeps_the_last_process_and_does_not_run(opened):
    opened.edit("Type", opened.text + "\t[")
    opened.run()
    assert list(opened.process.steps) == ["read", "clusters", "detect"]
    assert [problem.line for problem in opened.all_problems] == [17]
    assert not opened.running


def test_edits_with_one_merge_id_are_undone_together(opened):
    original = opened.text
    for comment, merge_id in (("a", 1), ("b", 1), ("c", 2)):
        opened.edit("Type", f"{opened.text}# {comment}\n", merge_id)
    opened.undo_stack.undo()
    assert opened.text == original + "# a\n# b\n"
    opened.undo_stack.undo()
    assert opened.text == original


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_then_undo_to_the_start_restore_the_text(process_file, seed):
    rng = random.Random(seed)
    original = "\ufeff" + process_file.read_text().replace("\n", "\r\n")
    document = Document(original, process_file)

    def name():
        return rng.choice(list(document.process.steps) or ["none"])

    changes = [
        lambda text: edit.add_step(text, (), rng.choice(["normalize", "k_means"]))[0],
        lambda text: edit.add_step(text, (), "apply_model", (0, rng.randrange(500)))[0],
        lambda text: edit.remove_steps(text, (), [name()]),
        lambda text: edit.rename_step(text, (name(),), f"step {rng.randrange(99)}"),
        lambda text: edit.set_parameters(text, (name(),), {"k": rng.randrange(9)}),
        lambda text: edit.connect(text, (name(),), "exa", f"{name()}.exa"),
        lambda text: edit.move_steps(text, (), {name(): (rng.randrange(900), 0)}),
        lambda text: edit.set_bypass(text, (), [name()], rng.random() < 0.5),
        lambda text: edit.set_variable(text, "groups", rng.randrange(9)),
    ]
    for _ in range(30):
        with suppress(OddflowError):
            document.edit("Edit", rng.choice(changes)(document.text))
    final, count = document.text, document.undo_stack.count()
    assert count > 15
    document.undo_stack.setIndex(0)
    assert document.text == original
    document.undo_stack.setIndex(count)
    assert document.text == final
