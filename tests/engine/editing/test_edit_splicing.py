import copy
import random
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from oddflow.engine.editing import edit, grouping
from oddflow.engine.editing.splice import spliced
from oddflow.engine.process.document import Note
from oddflow.engine.process.strict_yaml import parse
from oddflow.engine.process.writer import dump

MIXED = """\
# c1
---
oddflow: 1  # c2
description: >-  # c3
  folded # not a comment
  text
steps:  # c4
  # c5
  a:  # c6
    op: nope
    list:
    - 1  # c7
    # c8
    - x: 1  # c9
      y: 2
    empty:
    # c10

  b: {op: nope, in: {exa: a.exa}, p: 'é # no'}  # c11
  "c": {
    op: nope,  # c12
    in: {exa: b.exa},
    q: [1,  # c13
        2],
  }
  d:
    op: subprocess
    in:
      exa: c.exa  # c14
    body:
      steps:
        e:
          op: nope  # c15
          p: |
            select 1
          # c16
# c17
outputs:
  out: d.exa  # c18
"""
DATA = parse(MIXED).value
STYLES = {
    "mixed": MIXED,
    "windows": "\ufeff" + MIXED.replace("\n", "\r\n"),
    "no final newline": MIXED.rstrip(),
    "indented by four": re.sub(
        r"(?m)$(?<=nope)", "  # c1", yaml.dump(DATA, indent=4, sort_keys=False)
    ),
    "all in brackets": "# c1\n" + yaml.dump(DATA, default_flow_style=True, sort_keys=False),
}
VALUES = [1, 2.5, True, "no", "007", "", "a: b", "x\ny", "#", "日本", [], [1, [2]], {"x": {"y": 1}}]

scalars = (
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.floats(allow_nan=False)
    | st.text() | st.text(" \n:#-,[]{}'\"&*!|>%@`?~1e.", max_size=5)
)  # fmt: skip
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)  # fmt: skip


def comments(text):
    return sorted(re.findall(r"# c\d+", text))


def read(text):
    return parse(text.removeprefix("\ufeff")).value


def random_edit(rng, text, data):
    """Make one edit to the text, and the same by hand to `data`."""
    inner = data["steps"].get("d", {}).get("body") if rng.random() < 0.3 else None
    at, body = (("d",), inner) if inner else ((), data)
    steps = body.setdefault("steps", {})
    name = rng.choice(list(steps)) if steps else None
    kind = rng.choice(["set", "set", "set", "unset", "add", "wire", "rename", "remove", "bypass"])
    if kind == "add" or name is None:
        text, name = edit.add_step(text, at, "nope")
        steps[name] = {"op": "nope"}
        return text
    step, key = steps[name], rng.choice(["p", "q", "list", "empty"])
    wired = [other.get("in", {}) for other in steps.values()] + [body.get("outputs", {})]
    if kind == "set":
        step[key] = copy.deepcopy(rng.choice(VALUES))
        return edit.set_parameters(text, (*at, name), {key: step[key]})
    if kind == "unset":
        step.pop(key, None)
        return edit.set_parameters(text, (*at, name), {key: None})
    if kind == "wire":
        source = step.setdefault("in", {})["mod"] = f"{rng.choice(list(steps))}.mod"
        return edit.connect(text, (*at, name), "mod", source)
    if kind == "rename" and name != "d":
        new = f"step {rng.randrange(10**6)}"
        steps[new] = steps.pop(name)
        for wires in wired:
            wires |= {p: new + w[len(name) :] for p, w in wires.items() if w.startswith(f"{name}.")}
        return edit.rename_step(text, (*at, name), new)
    used = any(wire.startswith(f"{name}.") for wires in wired for wire in wires.values())
    if kind == "remove" and not used and len(steps) > 1:
        del steps[name]
        return edit.remove_steps(text, at, [name])
    step["bypass"] = True
    return edit.set_bypass(text, at, [name], True)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(6))
def test_random_edits_agree_with_the_same_edits_on_plain_data_and_keep_the_form(style, seed):
    rng, original = random.Random(seed), STYLES[style]
    text, data = original, read(original)
    for _ in range(25):
        text = random_edit(rng, text, data)
        assert read(text) == data
        assert comments(text) == comments(original)
    assert text.startswith(original[:6])
    assert text.endswith("\n") == original.endswith("\n")
    assert text.count("\r\n") == (text.count("\n") if style == "windows" else 0)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: edit.remove_steps(text, (), ["a", "b", "c", "d"]),
        lambda text: edit.swap_operator(text, ("a",), "k_means"),
        lambda text: edit.move_steps(text, ("d",), {"e": (1, 2)}),
        lambda text: edit.set_key(text, "description", None),
        lambda text: edit.disconnect(text, ("d",), "exa"),
        lambda text: edit.add_note(text, (), Note("two\nlines", (0, 0), (300, 80))),
        lambda text: grouping.group(text, (), ["a", "b", "c"])[0],
        lambda text: grouping.group(text, ("d",), ["e"])[0],
        lambda text: grouping.ungroup(grouping.group(text, (), ["a", "b", "c"])[0], ("group",))[0],
    ],
)
def test_comments_survive_the_larger_edits(style, change):
    text = STYLES[style]
    assert comments(change(text)) == comments(text)
    assert read(change(text)) == read(change(dump(read(text))))


def test_what_cannot_be_spliced_rewrites_no_more_than_its_step():
    text = edit.set_parameters(MIXED, ("c",), {"q": None})
    assert text.startswith(MIXED[: MIXED.index('  "c"')])
    assert text.endswith(MIXED[MIXED.index("  d:") :])


def test_a_rewrite_in_one_step_leaves_the_form_of_other_changed_steps():
    data = copy.deepcopy(DATA)
    del data["steps"]["c"]["q"]
    data["steps"]["b"]["p"] = 1
    assert "  b: {op: nope, in: {exa: a.exa}, p: 1}  # c11\n" in spliced(MIXED, data)


def test_new_lines_take_the_indentation_of_the_file():
    text, _ = edit.add_step("oddflow: 1\nsteps:\n    a:\n        op: read\n", (), "sort")
    assert text.endswith("    sort:\n        op: sort\n")


@pytest.mark.parametrize("style", STYLES)
def test_an_edit_that_changes_nothing_leaves_every_byte(style):
    assert spliced(STYLES[style], read(STYLES[style])) == STYLES[style]


@given(values, values)
def test_any_value_reads_back_as_written_and_can_replace_any_other(first, second):
    before, after = ({"oddflow": 1, "steps": {"a": {"p": v}}} for v in (first, second))
    assert repr(parse(dump(before)).value) == repr(before)
    assert repr(parse(spliced(dump(before), after)).value) == repr(after)


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("no", "no"),
        ("007", "007"),
        ("12:30", "12:30"),
        ("C:\\data\\x.csv", "C:\\data\\x.csv"),
        ("a > 3 and b != 'x'", "a > 3 and b != 'x'"),
        ("7", "'7'"),
        ("1e-5", "'1e-5'"),
        ("True", "'True'"),
        ("*.csv", "'*.csv'"),
        ("a #b", "'a #b'"),
        (" ", "' '"),
        ("\t", '"\\t"'),
        (1e-5, "1e-5"),
    ],
)
def test_text_is_quoted_exactly_when_it_would_read_as_something_else(value, written):
    assert dump({"p": value}) == f"p: {written}\n"
