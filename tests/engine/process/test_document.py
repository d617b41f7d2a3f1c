import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddflow
from oddflow.engine.errors import InvalidProcess
from oddflow.engine.process.document import loads
from oddflow.engine.registry import operator_class, operator_keys

PLAIN = "oddflow: 1\nsteps:\n  a:\n    op: read\n    path: data/x.csv\n"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1e-5", 1e-5),
        ("-2.5E3", -2500.0),
        ("12", 12),
        ("no", "no"),
        ("TRUE", True),
        ("00123", "00123"),
        ("12:30", "12:30"),
        ("2024-02-30", "2024-02-30"),
        ("1_000", "1_000"),
        ("'12'", "12"),
        ("", None),
    ],
)
def test_a_value_means_what_it_appears_to(written, meant):
    read = loads(f"oddflow: 1\nvars:\n  x: {written}\n").vars["x"]
    assert read == meant
    assert isinstance(read, type(meant))
    assert isinstance(read, bool) == isinstance(meant, bool)


@pytest.mark.parametrize("text", ["\ufeff" + PLAIN, PLAIN.replace("\n", "\r\n"), "---\n" + PLAIN])
def test_marks_and_line_ends_make_no_difference(text):
    assert loads(text) == loads(PLAIN)


@pytest.mark.parametrize(
    ("rest", "line", "says"),
    [
        ("name: a\nname: b\n", 3, "already given on line 2"),
        ("vars:\n  a: &x 1\n", 3, "aliases"),
        ("vars:\n  a: !!python/object/apply:os.getcwd []\n", 3, "tags"),
        ("steps:\n\ta: {}\n", 3, "tab"),
        ("name: a\n<<<<<<< HEAD\nseed: 1\n=======\nseed: 2\n>>>>>>> b\n", 3, "conflict"),
        ('vars:\n  a: "C:\\data\\x.csv"\n', 3, "backslash"),
        ("name: a\n---\nname: b\n", 3, "second document"),
        ("name:\xa0a\nseed: 1\n", 2, "no-break space"),
        ("seed: soon\n", 2, "whole number"),
        ("steps: [a, b]\n", 2, "mapping"),
        ("outputs:\n  ../up: a.exa\n", 3, "cannot be a name"),
        ("layout:\n  a: [1]\n", 3, "two numbers"),
        ("name: a\x07\n", 2, "character"),
        ("name: " + "[" * 100 + "]" * 100, 2, "nested past the limit"),
        ("steps:\n" + "".join(f"  s{n}: {{}}\n" for n in range(2001)), 2003, "limited to 2,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_file_gets_a_message_with_its_line(process, rest, line, says):
    (problem,) = oddflow.check(process(rest))
    assert (problem.line, says in problem.message) == (line, True), problem


def test_a_newer_format_and_other_yaml_are_refused():
    with pytest.raises(InvalidProcess, match="Upgrade oddflow"):
        loads("oddflow: 2\n")
    with pytest.raises(InvalidProcess, match="not an oddflow process"):
        loads("services: {}\n")


def test_an_oversized_or_legacy_encoded_file_is_refused(workdir):
    (workdir / "big.yaml").write_bytes(b"oddflow: 1\n" + b"#" * 3 * 2**20)
    (workdir / "old.yaml").write_bytes("oddflow: 1\nname: Müller\n".encode("cp1252"))
    assert "limited to 2 MB" in oddflow.check("big.yaml")[0].message
    assert "old.yaml:2: this is not UTF-8" in str(oddflow.check("old.yaml")[0])


def test_windows_paths_and_other_letter_case_work(process, readings, workdir):
    (workdir / "data").mkdir()
    readings.write_csv("data/r.csv")
    file = process(r"""
        steps:
          a: {op: read, path: data\r.csv, roles: {Serial: ID}}
          b: {op: normalize, in: {exa: a.exa}, method: Z-Score, columns: HEAT}
        outputs: {x: b.exa}
    """)
    assert oddflow.run(file)["x"]["heat"].std() == pytest.approx(1)


@given(
    st.binary(max_size=200), st.sampled_from([b"", PLAIN.encode(), b"oddflow: 1\nsteps:\n  a: "])
)
def test_any_bytes_give_problems_rather_than_a_crash(workdir, tail, head):
    (workdir / "p.yaml").write_bytes(head + tail)
    assert all(problem.message for problem in oddflow.check("p.yaml"))


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-5, 10**12)
    | st.floats()
    | st.text("a.$/\\~* ", max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text("a.", max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("key", operator_keys())
@settings(max_examples=25)
@given(data=st.data())
def test_any_parameter_values_give_problems_rather_than_a_crash(process, key, data):
    operator = operator_class(key)
    names = st.sampled_from([*operator.parameters(), "body", "bypass"])
    wires = {
        port: "data.exa" for port in operator.declared_ports().inputs if port.startswith("exa")
    }
    step = {"op": key, "in": wires, **data.draw(st.dictionaries(names, VALUES, max_size=3))}
    file = process(f"steps: {json.dumps({'data': {'op': 'generate_data'}, 'x': step})}")
    assert all(problem.message for problem in oddflow.check(file))


def test_a_number_given_as_text_stays_as_written(process, readings, workdir):
    file = process("""
        vars: {release: 1.10}
        steps:
          a: {op: read, path: readings.csv}
          b: {op: rename, in: {exa: a.exa}, names: {heat: $release, flow: 2024}}
          c: {op: normalize, in: {exa: b.exa}, columns: [1.10], method: range, max: $release}
          d: {op: write, in: {exa: c.exa}, path: $release.csv}
        outputs: {x: c.exa}
    """)
    table = oddflow.run(file)["x"]
    assert table.columns[2:4] == ["1.10", "2024"]
    assert table["1.10"].max() == pytest.approx(1.1)
    assert (workdir / "1.10.csv").exists()


def test_variables_cannot_blow_a_parameter_up(process):
    steps = f"steps: {{a: {{op: read, path: {'$a' * 100_000}}}}}"
    (problem,) = oddflow.check(process(f"vars: {{a: {'x' * 100_000}}}\n{steps}"))
    assert "past the limit of 250,000 characters" in problem.message


def test_a_quoted_version_number_is_read():
    assert not loads('oddflow: "1"\n').problems
