"""Public RapidMiner processes, run on synthetic data in place of their authors'."""

import zlib
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import yaml

import oddflow
from oddflow.engine.process.document import UNSUPPORTED, loads
from oddflow.gui.canvas.canvas import Canvas
from oddflow.gui.state.document import Document
from oddflow.processes.rapidminer import convert
from oddflow.processes.rapidminer.rmp import read_rmp
from oddflow.processes.rapidminer.settings import fields
from tests.reference import ROOT, needs_reference, reference_paths

ROWS = 240

# They use classifiers, text mining or other things that oddflow does not do.
PARTIAL = {
    "v10_distances_naive_bayes": {"naive_bayes"},
    "v10_one_class_svm_flag": {"operator_toolbox:smote"},
    "v10_text_kmeans": {"text:process_document_from_data"},
    "v7_csv_kmeans_join": {"performance_classification"},
    "v8_credit_cyrillic": {"x_validation", "reporting:report"},
    "v9_macros": set(),  # it runs another process, which is not among the cases
}

# The columns of data that a process does not describe: numbers, then text.
_TITANIC = (
    "Age|No of Parents or Children on Board|No of Siblings or Spouses on Board|Passenger Fare",
    "Name|Passenger Class|Port of Embarkation|Sex|Survived|Ticket Number",
)
_SHOP = "Age|Churn|Product Price|Quantity|Returns |Total Purchase Amount", "Gender"
COLUMNS = {
    "v10_h2o_kmeans_iris": ("a1|a2|a3|a4", "id|label"),
    "v10_iris_pca_distances": ("a1|a2|a3|a4", "iris"),
    "v10_kmeans_multiply": ("maths|art", "Name of student"),
    "v10_prep_distances_context_input": (
        "Balance|Salary|Customer_ID",
        "Customer_Name|Gender|HasCrCard|Buy",
    ),
    "v10_titanic_missing_values": _TITANIC,
    "v10_titanic_remove_outliers": _TITANIC,
    "v10_xmeans_transpose": ("Date|a|b|c|d|e|f|g|h", ""),
    "v11_dbscan": (
        "Compliance_Score|Env_Cost_Index|Ethical_Rating|Sustainability_Score|Transparency_Index",
        "Brand|Country",
    ),
    "v7_fast_kmeans_expressions": (
        "Age 2006|Salt 2006|Weight 2006(kg)|height 2006 (cm)|Weight 2011(kg)|Height 2011 (cm)",
        "Smoke2006|Drink2006|Hypertension2011|Residence2006|Gender",
    ),
    "v9_csv_kmeans": ("Weight|Cholesterol|Gender", ""),
    "v9_distances_split": _SHOP,
    "v9_kmeans_aggregate": _SHOP,
    "v9_kmeans_cars": ("Displacement|Power", "Label"),
    "v9_kmeans_loop_parameters": ("built_in|price", "town"),
}


def stand_in(rmp, folder):
    """Synthetic data in three groups, with the columns and in the format that `rmp` expects."""
    reader = next(
        (n for n in read_rmp(rmp).root.canvases[0].nodes if n.enabled and "read_" in n.kind), None
    )
    if rmp.stem in COLUMNS:
        numbers, texts = (names.split("|") for names in COLUMNS[rmp.stem])
        is_text = {name: name in texts for name in numbers + texts if name}
    else:
        described = (fields(e) for _, e in reader.lists["data_set_meta_data_information"])
        is_text = {name: kind.endswith("nominal") for name, _, kind, _ in described}
    columns = {}
    for name, text in is_text.items():
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        values = ["c", "dp", "op"] if name == "owl_type" else [f"kind {n}" for n in range(3)]
        if name == "Customer_Name":
            values = [f"customer {n}" for n in range(60)]
        numbers = rng.permutation([5, 20, 35])[np.arange(ROWS) % 3] + rng.normal(size=ROWS)
        columns[name] = rng.choice(values, ROWS) if text else numbers.round(3)
    if "Date" in columns:  # an id, which must not repeat
        columns["Date"] = np.arange(ROWS)
    if reader and reader.kind == "read_excel":
        pl.DataFrame(columns).write_excel(folder / "data.xlsx")
        return folder / "data.xlsx"
    separator = reader.values.get("column_separators", ";") if reader else ","
    pl.DataFrame(columns).write_csv(folder / "data.csv", separator=separator)
    return folder / "data.csv"


def placeholders(process):
    for step in process.steps.values():
        if step.op == UNSUPPORTED and not step.bypass:
            yield step.parameters["original"]
        if step.body and not step.bypass:
            yield from placeholders(step.body)


def levels(process, at=()):
    yield at
    for step in process.steps.values():
        if step.body:
            yield from levels(step.body, (*at, step.name))


@pytest.mark.parametrize("rmp", reference_paths("cases/rmp/*.rmp"))
def test_only_unbound_data_and_listed_placeholders_fail_the_check(rmp, cli, workdir):
    imported = cli("import", rmp, "-o", "p.yaml")
    assert imported.code == 0
    left = set(placeholders(loads((workdir / "p.yaml").read_text(encoding="utf-8"))))
    assert left >= PARTIAL[rmp.stem] if rmp.stem in PARTIAL else not left
    assert all(kind in imported.err for kind in left)
    for problem in oddflow.check("p.yaml"):
        expected = "has no value" in problem.message or "was not imported" in problem.message
        assert expected or problem.severity == "hint", problem


@pytest.mark.parametrize("rmp", reference_paths("cases/rmp/*.rmp"))
def test_every_step_is_drawn_and_nothing_overlaps(rmp, qtbot, workdir):
    document = Document(convert(rmp).text, workdir / "p.yaml")
    canvas = Canvas(document)
    qtbot.addWidget(canvas)
    assert not document.unreadable
    for at in levels(document.process):
        steps = document.process.inside(at).steps
        if steps:
            canvas.select((*at, next(iter(steps))))
            assert canvas.scene.boxes.keys() >= steps.keys()
        items = [*canvas.scene.boxes.values(), *canvas.scene.notes.values()]
        assert not any(a.collidesWithItem(b) for a, b in combinations(items, 2))


@pytest.mark.parametrize(
    "rmp", [p for p in reference_paths("cases/rmp/*.rmp") if str(p.id)[:-4] not in PARTIAL]
)
def test_a_whole_import_checks_and_runs_once_its_data_is_bound(rmp, workdir):
    text = convert(rmp).text
    (workdir / "p.yaml").write_text(text, encoding="utf-8")
    data = stand_in(rmp, workdir)
    bound = {name: data for name, value in loads(text).vars.items() if value is None}
    assert [p for p in oddflow.check("p.yaml", bound) if p.severity == "error"] == []
    results = oddflow.run("p.yaml", bound)
    assert results
    tables = [result for result in results.values() if isinstance(result, oddflow.Table)]
    assert all(len(table) for table in tables)
    if rmp.stem.startswith("v5_"):  # each names the pairs that it was given, and scores them
        assert all({"left", "right", "score"} <= set(table.columns) for table in tables)
        assert all(table["score"].is_finite().all() for table in tables)
        assert list(workdir.glob("out/*.csv"))


@needs_reference
def test_detect_outlier_distances_flags_the_rows_that_rapidminer_does(workdir):
    folder = ROOT / "cases/detectors/core_distances"
    case = yaml.safe_load((folder / "case.yaml").read_text())
    settings = "".join(f'<parameter key="{k}" value="{v}"/>' for k, v in case["parameters"].items())
    (workdir / "p.rmp").write_text(
        f"""<process version="9.7.000"><operator class="process" name="Process"><process>
        <operator class="{case["operator"]}" name="Detect">{settings}</operator>
        <connect from_port="input 1" to_op="Detect" to_port="example set input"/>
        <connect from_op="Detect" from_port="example set output" to_port="result 1"/>
        </process></operator></process>"""
    )
    (workdir / "p.yaml").write_text(convert(workdir / "p.rmp").text)
    found = oddflow.run("p.yaml", {"data": folder / "input.csv"})["result_1"]
    assert found["outlier"].to_list() == pl.read_csv(folder / "expected.csv")["outlier"].to_list()
