import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.processes.rapidminer.mapping.extension import EXTENSION
from oddflow.processes.rapidminer.mapping.studio import STUDIO

DATA = pl.DataFrame({"x": [1.0, 2, 3, 11, 12, 13, 31, 32, 33]})


def test_a_placeholder_keeps_its_wires_and_settings_and_is_the_only_error(rmp):
    inner = rmp.canvas([rmp.op("k_nn", k=3)], ["training > k_nn/training set"])
    imported = rmp.chain(rmp.op("x_validation", folds=4, inside=inner), rmp.op("normalize"))
    step = imported.steps["x_validation"]
    assert (step.op, step.wires) == ("unsupported", {"exa": "Input 1.exa"})
    assert step.parameters["settings"]["folds"] == "4"
    assert step.parameters["settings"]["processes"][0]["operators"][0]["k"] == "3"
    assert [problem.step for problem in imported.errors(DATA)] == [("x_validation",)]
    assert '"x_validation" (x_validation)' in imported.summary


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("normalize", {"method": "proportion transformation"}, "proportion"),
        (
            "k_means",
            {"measure_types": "NumericalMeasures", "numerical_measure": "CosineSimilarity"},
            "Cosine",
        ),
        ("k_means", {"k": "0"}, "`k`"),
        ("k_means", {"k": "many"}, "not a number"),
        ("sample", {"balance_data": "true"}, "balance_data"),
        ("write_csv", {"append_to_file": "true"}, "append_to_file"),
    ],
)
def test_a_setting_that_cannot_be_honoured_makes_a_placeholder(rmp, kind, settings, cause):
    imported = rmp.chain(rmp.op(kind, settings))
    assert imported.steps[kind].op == "unsupported"
    assert cause in imported.summary


def test_an_unheard_of_setting_is_named_in_the_summary(rmp):
    assert 'no setting like "novelty"' in rmp.chain(rmp.op("normalize", novelty="1")).summary


@pytest.mark.parametrize("kind", ["normalize", "k_means", "detect_outlier_distances", "mystery"])
def test_a_disabled_operator_hands_on_its_input(rmp, kind):
    imported = rmp.chain(rmp.op(kind, on=False), rmp.op("sort", attribute_name="x"))
    assert imported.steps[kind].bypass
    assert imported.run(DATA)["result_1"].to_polars().equals(DATA)


def test_what_only_a_disabled_operator_feeds_does_not_fail_the_check(rmp):
    operators = [rmp.op("retrieve", on=False), rmp.op("normalize")]
    wires = ["retrieve/output > normalize/exa", "normalize/exa > result 1", "input 1 > result 2"]
    imported = rmp.load(operators, wires)
    assert imported.errors(DATA) == []
    assert '"normalize": it is bypassed' in imported.summary


def test_multiply_is_fan_out_into_a_subprocess(rmp):
    inner = rmp.canvas([rmp.op("normalize")], ["in 1 > normalize/exa", "normalize/exa > out 1"])
    operators = [rmp.op("multiply"), rmp.op("subprocess", inside=inner)]
    wires = [
        "input 1 > multiply/input",
        "multiply/output 1 > result 1",
        "multiply/output 2 > subprocess/in 1",
        "subprocess/out 1 > result 2",
    ]
    imported = rmp.load(operators, wires)
    results = imported.run(DATA)
    assert list(imported.steps) == ["Input 1", "subprocess"]
    assert (results["result_1"]["x"][0], results["result_2"]["x"].std()) == (1, pytest.approx(1))


def test_a_grid_search_finds_the_number_of_clusters(rmp):
    judge = rmp.op("cluster_distance_performance", name="Judge", main_criterion="Davies Bouldin")
    inner = [
        "input 1 > k_means/example set",
        "k_means/cluster model > Judge/cluster model",
        "k_means/clustered set > Judge/example set",
        "Judge/performance > performance",
        "Judge/cluster model > model",
    ]
    loop = rmp.op(
        "concurrency:optimize_parameters_grid",
        name="Grid",
        parameters=[("k_means.k", "[2.0;4;10;linear]")],
        inside=rmp.canvas([rmp.op("k_means"), judge], inner),
    )
    wires = ["input 1 > Grid/input 1", "Grid/model > result 1", "Grid/parameter set > result 2"]
    results = rmp.load([loop], wires).run(DATA)
    assert len(results["result_1"].names) == 3
    assert results["result_2"]["k_means.k"].to_list() == [2, 3, 4]


def test_a_macro_becomes_a_variable_that_can_be_set(rmp):
    imported = rmp.chain(rmp.op("k_means", k="%{no of groups}"), macros={"no of groups": 2})
    assert imported.process.vars["no_of_groups"] == 2
    assert imported.run(DATA, no_of_groups=3)["result_1"]["cluster"].n_unique() == 3


def test_a_macro_that_is_only_set_in_the_run_is_asked_for(rmp):
    imported = rmp.chain(
        rmp.op("extract_macro", macro="n"), rmp.op("k_means", k="%{n}"), macros={"n": 2}
    )
    variable = imported.steps["k_means"].parameters["k"][1:]
    assert imported.process.vars[variable] is None
    assert f"{variable}: the value of the macro" in imported.summary


def test_the_authors_paths_become_variables_and_nothing_is_written_there(rmp, workdir):
    theirs = workdir / "theirs" / "Result.csv"
    operators = [
        rmp.op("read_csv", csv_file=r"C:\Users\ann\Pump Data.csv"),
        rmp.op("write_csv", csv_file=theirs),
    ]
    imported = rmp.load(operators, ["read_csv/output > write_csv/input"])
    assert imported.process.vars == {"pump_data": None, "result_file": "out/Result.csv"}
    imported.run(DATA)
    assert pl.read_csv(workdir / "out/Result.csv").equals(DATA)
    assert not theirs.exists()


def test_notes_and_the_arrangement_carry_over(rmp):
    about = "<description>Scales &lt;b&gt;all&lt;/b&gt;</description>"
    operators = [
        rmp.op("normalize", name="Scale (2)", at=(45, 34), inside=about),
        rmp.op("detect_outlier_distances", name="Find", at=(112, 34)),
        rmp.op("sort", name="inputs", at=(246, 34)),
    ]
    note = '<description x="40" y="30" width="200">One&lt;br/&gt;R&amp;amp;D</description>'
    process = rmp.load(operators, [], note).process
    assert [note.text for note in process.notes] == ["Scales all", "One\nR&D"]
    assert list(process.layout) == ["Scale 2", "Find encode", "Find", "Find flag", "inputs 2"]
    xs, ys = zip(*process.layout.values(), strict=True)
    assert len(set(ys)) == 1
    assert pl.Series(xs).diff().min() >= 250


_KINDS = [*STUDIO, *(f"anomalydetection:{kind}" for kind in EXTENSION)]
_KEYS = "k attribute attributes attribute_name attribute_filter_type invert_selection csv_file"
_KEYS += " method encoding starting_row old_name new_name regular_expression offset parameters"
_LISTS = "filters_list function_descriptions partitions annotations set_roles parameters columns"
_LISTS += " data_set_meta_data_information key_attributes aggregation_attributes sort_by"
_VALUES = st.sampled_from(
    ["", "subset", "single", "true", "-1", "1e99", "%{m}", "%{n}", "$x", "(", "a.b"]
)


@pytest.mark.parametrize("on", [True, False])
@given(
    st.dictionaries(st.sampled_from(_KEYS.split()), _VALUES),
    st.dictionaries(
        st.sampled_from(_LISTS.split()), st.lists(st.tuples(_VALUES, _VALUES), max_size=2)
    ),
    st.permutations(_KINDS),
)
def test_no_setting_stops_an_import(rmp, on, values, lists, kinds):
    operators = [rmp.op(k, values | lists, name=f"S{n}", on=on) for n, k in enumerate(kinds[:8])]
    assert not rmp.chain(*operators, macros={"m": 3}).process.problems
