from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

import oddflow
from oddflow.engine.storage.model_file import load_model, store_model

ROWS = 1000


@pytest.fixture
def orders():
    """A synthetic business table: skewed, tied, related and gappy."""
    rng = np.random.default_rng(0)
    product = rng.choice(4, ROWS, p=[0.4, 0.3, 0.2, 0.1])
    quantity = rng.poisson(3, ROWS) + 1
    price = np.array([10, 25, 40, 80])[product] * rng.normal(1, 0.05, ROWS)
    return pl.DataFrame(
        {
            "reference": [f"A{row}" for row in range(ROWS)],
            "day": [date(2024, 1, 1) + timedelta(row // 4) for row in range(ROWS)],
            "customer": [f"c{number}" for number in rng.integers(200, size=ROWS)],
            "product": [f"p{number}" for number in product],
            "region": rng.choice(["N", "S", "E", "W"], ROWS),
            "quantity": quantity,
            "price": price,
            "total": np.where(np.arange(ROWS) % 20 == 0, np.nan, quantity * price),
            "discount": rng.choice([0, 5, 10, 20], ROWS, p=[0.85, 0.05, 0.05, 0.05]),
            "rush": rng.random(ROWS) < 0.05,
            "weight": rng.lognormal(1, 0.5, ROWS),
        }
    )


@pytest.fixture
def servers():
    """Synthetic: each role is a tight group, and the smallest lies far from the rest."""
    rng = np.random.default_rng(0)
    role = rng.choice(4, ROWS, p=[0.5, 0.3, 0.15, 0.05])
    role[:4] = range(4)
    loads = np.array([[30, 4, 200], [60, 60, 50], [10, 120, 400], [5, 2, 3000]])[role]
    loads = loads * rng.normal(1, 0.05, loads.shape)
    return pl.DataFrame(loads, ["cpu", "memory", "disk"]).with_columns(
        role=np.array(["web", "db", "cache", "backup"])[role],
        rack=rng.choice(list("ABCDE"), ROWS),
        owner=pl.Series(rng.zipf(1.3, ROWS) % 100).cast(pl.String),
    )


def detect(data, **parameters):
    return oddflow.operator("detect_outlier_auto", **parameters)(exa=data)


def scores_of(result):
    return result.exa["score"].to_numpy()


def applied(model, data):
    return scores_of(oddflow.operator("apply_model")(exa=data, mod=model))


def first(found):
    top = oddflow.operator("explain_outliers", top=1)(exa=found.exa, mod=found.mod).exa
    return top.to_polars().row(0, named=True)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("quantity", 60),
        ("price", 2500.0),
        ("total", 1e200),
        ("weight", -60.0),
        ("region", "Mars"),
        ("day", date(1924, 1, 1)),
    ],
)
def test_one_wrong_cell_comes_first_with_its_column_as_the_reason(orders, column, value):
    orders[7, column] = value
    top = first(detect(orders))
    assert (top["row"], top["reason_1"]) == (8, column)


@pytest.mark.parametrize("rows", [100, ROWS])
def test_a_value_that_is_odd_only_for_its_category_comes_first(servers, rows):
    servers[0, "memory"] = 8.0
    top = first(detect(servers[:rows]))
    assert (top["row"], top["reason_1"]) == (1, "memory")
    assert float(top["usual_1"]) == pytest.approx(4, rel=0.1)
    assert "where rows with role web have about" in top["why"]


@pytest.mark.parametrize("role", ["db", "wbe"])
def test_a_wrong_or_rare_category_comes_first(servers, role):
    servers[0, "role"] = role
    assert first(detect(servers))["row"] == 1


def test_a_small_ordinary_group_is_not_odd(servers):
    found = detect(servers)
    scores = scores_of(found)
    assert np.median(scores[servers["role"] == "backup"]) < 1.5  # It is one row in 20.
    assert scores.max() < found.mod.automatic_threshold(scores)


def test_one_of_many_small_customers_is_not_odd(servers):
    scores = scores_of(detect(servers))
    once = servers["owner"].is_unique()
    assert once.any()
    assert np.median(scores[once]) < 2


def test_a_row_without_its_category_is_held_to_the_group_that_it_resembles(servers):
    nameless = servers.with_columns(role=pl.when(pl.int_range(ROWS) % 5 != 4).then("role"))
    scores = scores_of(detect(nameless))
    assert np.median(scores[4::5]) < 1


def test_a_stored_model_scores_each_row_alone(servers, tmp_path):
    servers[1, "role"], servers[2, "role"], servers[3, "disk"] = None, "one-off", None
    found = detect(servers)
    store_model(found.mod, tmp_path / "m.oddmodel")
    model = load_model(tmp_path / "m.oddmodel")
    alone = [applied(model, servers[row])[0] for row in range(5)]
    np.testing.assert_array_equal(alone, scores_of(found)[:5])


def test_a_fixed_price_that_changes_is_found_in_new_rows():
    rng = np.random.default_rng(0)
    product = rng.integers(20, size=ROWS)
    price = rng.lognormal(3, 1, 20)[product]
    sales = pl.DataFrame({"product": product.astype(str), "price": price, "x": rng.random(ROWS)})
    found = detect(sales)
    dearer = sales[:20].with_columns(pl.col("price") * 1.2)
    assert applied(found.mod, dearer).min() > scores_of(found).max()


def test_categories_that_explain_nothing_make_no_groups(servers):
    servers[0, "memory"] = 1e4
    why = first(detect(servers.select("memory", "rack", "owner")))["why"]
    assert why.startswith("memory 10,000, usually")


def test_a_gross_error_does_not_hide_a_smaller_one_in_its_column(orders):
    orders[7, "weight"], orders[9, "weight"] = 1e12, 90.0
    assert np.argsort(-scores_of(detect(orders)))[:2].tolist() == [7, 9]


def test_a_broken_relation_is_found_though_each_value_is_ordinary():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(2000, 1)) + 0.1 * rng.normal(size=(2000, 5))
    data[3] = [1, 1, -1, 1, 1]
    found = detect(data)
    # The rows at the far ends of the shared trend are outliers too.
    tops = oddflow.operator("explain_outliers", top=10)(exa=data, mod=found.mod).exa.to_polars()
    top = tops.row(by_predicate=pl.col("row") == 4, named=True)
    assert top["reason_1"] == "att3"
    assert float(top["usual_1"]) == pytest.approx(1, abs=0.2)


def test_rows_with_gaps_are_scored_and_counted_but_not_odd_for_that(orders, caplog):
    scores = scores_of(detect(orders))
    assert np.isfinite(scores).all()
    assert abs(scores[::20].mean() - scores.mean()) < 0.25
    assert '50 rows with a missing or infinite value in "total"' in caplog.text


def test_a_gap_breaks_no_relation():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(2000, 1)) + 0.05 * rng.normal(size=(2000, 4))
    data[::4, 1] = np.nan
    rows = np.array([[1.5] * 4, [1.5, np.nan, 1.5, 1.5], [1.5, 0, 1.5, 1.5]])
    whole, gappy, broken = applied(detect(data).mod, rows)
    assert max(gappy, whole) < 2 < broken - 2


def test_ids_and_empty_columns_change_little(orders):
    plain = orders.drop("reference")
    padded = orders.with_columns(none=None, blank=pl.lit(None, pl.String))
    assert np.corrcoef(scores_of(detect(plain)), scores_of(detect(padded)))[0, 1] > 0.99


def test_new_ids_and_next_years_dates_are_ordinary_but_a_new_region_is_not(orders, tmp_path):
    found = detect(orders)
    store_model(found.mod, tmp_path / "m.oddmodel")
    model = load_model(tmp_path / "m.oddmodel")
    later = orders.with_columns(pl.col("reference") + "x", pl.col("day").dt.offset_by("1y"))
    np.testing.assert_array_equal(applied(model, later), scores_of(found))
    assert applied(model, later[:1].with_columns(region=pl.lit("Mars")))[0] > scores_of(found).max()


def test_a_table_of_text_alone_is_scored():
    colours = ["red", "blue", None] * 60 + ["bleu"]
    assert scores_of(detect({"colour": colours})).argmax() == 180


def test_every_kind_of_date_is_taken():
    moments = [datetime(2024, 1, 1, hour) for hour in range(23)] + [datetime(1970, 1, 1)]
    frame = pl.DataFrame({"at": moments, "clock": [time(hour) for hour in range(24)]})
    top = first(detect(frame.with_columns(pl.col("at").dt.replace_time_zone("Europe/Oslo"))))
    assert (top["row"], top["reason_1"]) == (24, "at")


def test_the_units_of_the_columns_do_not_matter(orders):
    rescaled = orders.with_columns(pl.col("price") * 1024, pl.col("weight") / 2**30)
    np.testing.assert_allclose(scores_of(detect(rescaled)), scores_of(detect(orders)), atol=1e-9)


def test_a_large_group_of_anomalies_does_not_pass_for_normal():
    rng = np.random.default_rng(0)
    data = np.vstack([rng.normal(size=(700, 6)), rng.normal(3, 3, size=(300, 6))])
    assert np.mean(np.argsort(-scores_of(detect(data)))[:300] >= 700) > 0.95


def test_the_seed_decides_the_draws(orders):
    once, again, other = (scores_of(detect(orders, seed=seed)) for seed in (1, 1, 2))
    assert (once == again).all()
    assert (once != other).any()


def test_nested_values_and_too_many_columns_are_refused():
    with pytest.raises(oddflow.OddflowError, match='column "tags" is not a number'):
        detect({"tags": [[1], [2]]})
    with pytest.raises(oddflow.OddflowError, match="past the limit"):
        detect(np.ones((2, 2501)))


def test_a_value_that_its_peers_find_odd_too_is_set_against_them():
    rng = np.random.default_rng(0)
    is_main = np.arange(900) % 3 == 0
    flow = np.where(is_main, 120, 30) + rng.normal(0, 6, 900)
    flow[0] = 160
    scored = oddflow.operator("detect_outlier_auto")(
        exa=pl.DataFrame({"pump": np.where(is_main, "main", "sump"), "flow": flow})
    )
    why = oddflow.operator("explain_outliers", top=1)(exa=scored.exa, mod=scored.mod).exa["why"][0]
    assert why.startswith("flow 160, where rows with pump main have about 1")


@pytest.mark.parametrize(("lowest", "flagged"), [([0, -0.5, -1.1], 0), ([0, 3, 4], 1)])
def test_a_zero_is_ordinary_in_a_column_that_passes_through_it(lowest, flagged):
    values = np.append(lowest, np.random.default_rng(0).uniform(1, 30, 2000).round(1))
    scored = oddflow.operator("detect_outlier_auto")(exa=pl.DataFrame({"degrees": values}))
    flag = oddflow.operator("generate_outlier_flag", method="automatic")
    assert flag(exa=scored.exa, mod=scored.mod).exa["outlier"].sum() == flagged
