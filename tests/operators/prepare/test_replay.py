"""A model carries the preparation that it was trained after, and explains in the user's columns."""

import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.engine.context import Context

ENCODE, FILL, SCALE = (
    ("nominal_to_numerical", {}),
    ("replace_missing_values", {}),
    ("normalize", {}),
)
FREQUENCY = ("nominal_to_numerical", {"method": "frequency"})
CHAINS = {
    "plain": [ENCODE, SCALE],
    "everything": [
        ("rename", {"names": {"speed": "rpm", "site": "plant"}}),
        FILL,
        ("generate_attributes", {"attributes": {"twice": "rpm * 2", "slow": "twice < 1700"}}),
        ("select_attributes", {"drop": "twice"}),
        ("transform_to_normal", {"columns": "wait"}),
        ENCODE,
        ("normalize", {"method": "robust"}),
        ("remove_useless_attributes", {}),
    ],
    "components": [FILL, FREQUENCY, SCALE, ("pca", {"components": 4}), SCALE],
    "swapped and overwritten": [
        SCALE,
        ("rename", {"names": {"speed": "wait", "wait": "speed"}}),
        ("generate_attributes", {"attributes": {"power": "power * 2 + 1"}}),
        FREQUENCY,
        ("sort", {"by": "serial"}),
        ("normalize", {"method": "range"}),
    ],
}
DETECTORS = ["gaussian_detector", "detect_outlier_clustering", "detect_outlier_lof"]


@pytest.fixture
def prepare(step, machines):
    def run(chain):
        table = machines
        for key, parameters in chain:
            table = step(key, table, **parameters).exa
        return table

    return run


@pytest.fixture
def train(prepare):
    def run(chain, detector="gaussian_detector"):
        table = prepare(chain)
        inputs = {"exa": table}
        if detector == "detect_outlier_clustering":
            clusters = oddflow.operator("k_means", k=3)(exa=table)
            inputs = {"exa": clusters.exa, "mod": clusters.clu}
        return table, oddflow.operator(detector)(**inputs)

    return run


def applied(model, table):
    return oddflow.operator("apply_model")(exa=table, mod=model).exa


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("chain", CHAINS)
def test_a_stored_model_repeats_its_scores(train, machines, workdir, chain, detector):
    prepared, found = train(CHAINS[chain], detector)
    oddflow.operator("store_model", path="m.oddmodel")(mod=found.mod)
    model = oddflow.operator("load_model", path="m.oddmodel")().mod
    raw = machines.frame.select(reversed(machines.columns)).rename({"power": " POWER"})
    result = applied(model, raw)
    assert result["score"].equals(found.exa["score"])
    assert result.to_polars().select(raw.columns).equals(raw)
    assert applied(model, prepared)["score"].equals(found.exa["score"])
    assert applied(model, raw[7])["score"].equals(found.exa["score"][7:8])


@pytest.mark.parametrize("chain", CHAINS)
def test_a_table_that_is_prepared_halfway_gets_only_the_rest(prepare, train, chain):
    _, found = train(CHAINS[chain])
    for length in range(1, len(CHAINS[chain])):
        table = prepare(CHAINS[chain][:length])
        assert applied(found.mod, table)["score"].equals(found.exa["score"])


@pytest.mark.parametrize("chain", CHAINS)
def test_the_scored_table_shows_the_values_that_came_in(train, machines, chain):
    shown = train(CHAINS[chain])[1].exa.to_polars()
    assert shown[:, :5].rows() == machines.frame.rows()


@pytest.mark.parametrize("chain", CHAINS)
def test_reasons_name_the_users_column_with_its_own_value(train, machines, chain):
    explanation = train(CHAINS[chain])[1].mod.explain(machines, Context())
    assert not any("=" in name or "pc_" in name for name in explanation)
    assert max(explanation, key=lambda name: explanation[name].term[7]) == "power"
    assert explanation["power"].value[7] == 6000
    usual = explanation["power"].usual[7]
    assert usual is None if "overwritten" in chain else usual == pytest.approx(2700, rel=0.02)


@pytest.mark.parametrize("encode", [ENCODE, FREQUENCY])
def test_an_unseen_category_is_explained_beside_a_usual_one(train, machines, encode):
    new = machines.frame[0].with_columns(site=pl.lit("moon"))
    explanation = train([encode, SCALE])[1].mod.explain(oddflow.Table(new), Context())
    assert max(explanation, key=lambda name: explanation[name].term[0]) == "site"
    assert explanation["site"].value[0] == "moon"
    assert explanation["site"].usual[0] in (["north"] if encode is ENCODE else ["north", "south"])


@pytest.mark.parametrize("method", ["log", "square_root", "box_cox", "yeo_johnson"])
def test_usual_values_come_back_through_a_power_transform(train, machines, method):
    model = train([("transform_to_normal", {"method": method}), FREQUENCY])[1].mod
    usual = model.explain(machines, Context())["wait"].usual[0]
    assert usual == pytest.approx(machines["wait"].median(), rel=0.2)


def test_a_model_asks_only_for_the_columns_that_it_depends_on(train, machines):
    formulas = {"attributes": {"ratio": "power / speed", "late": "wait > 3"}}
    keep = ("select_attributes", {"keep": "ratio"})
    _, found = train([FILL, ("generate_attributes", formulas), ENCODE, SCALE, keep])
    assert applied(found.mod, machines.frame["speed", "power"])["score"].equals(found.exa["score"])


def test_another_fit_is_refused_but_the_same_expression_is_the_same_step(step, train, machines):
    ratio = ("generate_attributes", {"attributes": {"ratio": "power / speed"}})
    _, found = train([ratio, ENCODE, SCALE])
    half = step(ratio[0], machines.take(slice(150)), **ratio[1]).exa
    assert applied(found.mod, half)["score"].equals(found.exa["score"][:150])
    with pytest.raises(oddflow.OddflowError, match="different fit of Normalize"):
        applied(found.mod, step("normalize", half).exa)


def test_a_window_keeps_a_model_from_running_in_batches(train):
    formulas = {"attributes": {"jump": "diff(speed)", "ratio": "power / speed"}}
    chain = [("generate_attributes", formulas), FREQUENCY]
    assert not train(chain)[1].mod.row_wise
    assert train([*chain, ("select_attributes", {"drop": "jump"})])[1].mod.row_wise


def test_expressions_on_a_scored_table_use_and_change_what_it_shows(step, machines, scored):
    formulas = {"ratio": "power / speed", "score": "score * 2", "speed": "speed + 1"}
    result = step("generate_attributes", scored, attributes=formulas).exa
    shown, raw = result.to_polars(), machines.frame
    assert np.array_equal(shown["ratio"], raw["power"] / raw["speed"])
    assert shown["speed"].equals(raw["speed"] + 1)
    assert result.result("score").equals(scored["score"] * 2)
    result = step("generate_attributes", scored, attributes={"site": "upper(site)"}).exa
    assert result.to_polars()["site"].equals(raw["site"].str.to_uppercase())


def test_a_model_of_group_means_takes_them_only_in_the_units_of_its_training():
    rows = pl.DataFrame({"group": list("aabbccdd"), "x": [1.0, 2, 4, 8, 16, 32, 64, 128]})
    normalize, apply = oddflow.operator("normalize"), oddflow.operator("apply_model")

    def means(table):
        return oddflow.operator("aggregate", by=["group"], mean=["x"], count_rows=False)(
            exa=table
        ).exa

    scaled, today = normalize(exa=rows), rows.head(6)
    found = oddflow.operator("gaussian_detector")(exa=means(scaled.exa))
    alike = means(apply(exa=today, mod=scaled.mod).exa)
    assert apply(exa=alike, mod=found.mod).exa["score"].equals(found.exa["score"].head(3))
    with pytest.raises(oddflow.OddflowError, match="had been scaled"):
        apply(exa=means(today), mod=found.mod)
    of_raw = oddflow.operator("gaussian_detector")(exa=means(rows)).mod
    for model in (found.mod, of_raw):
        with pytest.raises(oddflow.OddflowError, match="different fit"):
            apply(exa=means(normalize(exa=today).exa), mod=model)
