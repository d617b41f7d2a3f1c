import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import f1_score

import oddflow
from oddflow.engine import parallel
from oddflow.engine.context import Context

both_kinds = pytest.mark.parametrize("multivariate", [False, True])


def gaussian(rows, val=None, **parameters):
    return oddflow.operator("gaussian_detector", **parameters)(exa=rows, val=val)


def applied(model, rows):
    return oddflow.operator("apply_model")(exa=rows, mod=model).exa


def correlated(rows, columns, noise=0.5):
    """Columns that follow three hidden factors."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, columns))
    return rng.normal(size=(rows, 3)) @ loadings + noise * rng.normal(size=(rows, columns))


def labelled(rows, labels):
    frame = oddflow.Table(rows).to_polars().with_columns(truth=pl.Series(labels))
    return oddflow.Table(frame, roles={"truth": "label"})


def test_the_score_is_minus_the_log_density():
    rows = correlated(40_000, 9)
    alone = stats.norm(rows.mean(axis=0), rows.std(axis=0)).logpdf(rows).sum(axis=1)
    joint = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T, ddof=0)).logpdf(rows)
    assert_allclose(gaussian(rows).exa["score"], -alone, 1e-11)
    assert_allclose(gaussian(rows, multivariate=True).exa["score"], -joint, 1e-11)


@both_kinds
def test_no_bit_of_a_score_depends_on_the_batch_or_the_threads(multivariate):
    rows = correlated(20_000, 19)
    table, model = gaussian(rows, multivariate=multivariate)
    for batch in [slice(0, 1), slice(7, 10), slice(19_700, None), slice(None, None, -1)]:
        assert_array_equal(applied(model, rows[batch])["score"], table["score"].to_numpy()[batch])
    with parallel.at_most(1):
        assert gaussian(rows, multivariate=multivariate).mod == model


@both_kinds
def test_a_large_offset_changes_scores_only_by_rounding(multivariate):
    rows = correlated(3000, 4)
    plain, shifted = (gaussian(rows + by, multivariate=multivariate).exa for by in (0, 1e9))
    assert_allclose(shifted["score"], plain["score"], 1e-6)


@both_kinds
@pytest.mark.parametrize("rows", [np.full((1, 1), 0.1), np.full((50, 3), 0.1), correlated(4, 30)])
def test_flat_data_scores_finitely_and_any_departure_is_flagged(multivariate, rows):
    table, model = gaussian(rows, multivariate=multivariate)
    new = applied(model, rows[:1] + np.array([[100], [1e300]]))

    assert table["score"].is_finite().all()
    assert not table["outlier"].any()
    assert new["score"].is_finite().all()
    assert new["outlier"].all()


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_values_that_cannot_be_squared_are_refused_by_name(scale):
    with pytest.raises(oddflow.OddflowError, match='column "x"'):
        gaussian(pl.DataFrame({"x": np.array([1, 3, 4]) * scale}))


def test_epsilon_is_given_or_flags_a_share_of_the_complete_rows():
    rows = np.vstack([correlated(500, 2), np.full((100, 2), np.nan)])
    assert gaussian(rows).exa["outlier"].sum() == 5
    assert gaussian(rows, contamination=0.1).exa["outlier"].sum() == 50

    table, model = gaussian(rows, epsilon=0.002)
    assert model.epsilon == pytest.approx(0.002)
    assert table["outlier"].equals((-table["score"]).exp() < 0.002)


@pytest.mark.parametrize("search", ["exact", "grid"])
def test_validation_rows_choose_the_epsilon_with_the_best_f1(search):
    rows = correlated(900, 2)
    train, held_out, anomalous = rows[:600], rows[600:].copy(), np.arange(300) < 20
    held_out[anomalous] *= 4
    val = labelled(held_out, np.where(anomalous, "bad", "good"))
    model = gaussian(train, val, epsilon_search=search, outlier_label="bad").mod

    scored = applied(model, held_out)
    density = np.exp(-scored["score"].to_numpy())
    grid = np.linspace(density.min(), density.max(), 1001)[1:]
    flags = density < (grid if search == "grid" else density)[:, None]
    best = max(2 * (flags & anomalous).sum(axis=1) / (flags.sum(axis=1) + 20))
    assert model.f1 == pytest.approx(best) == f1_score(anomalous, scored["outlier"])
    assert model.curve_log_epsilons[model.curve_f1.argmax()] == model.log_epsilon
    assert_array_equal(model.means, gaussian(train).mod.means)


def test_a_given_epsilon_outranks_the_validation_rows():
    rows = correlated(100, 2)
    model = gaussian(rows, labelled(rows, np.arange(100) < 25), epsilon=1).mod
    assert (model.log_epsilon, model.f1) == (0, 0.4)


@pytest.mark.parametrize(
    ("label", "lacking"), [(0, "no scored anomalies"), (1, "no scored normal rows")]
)
def test_validation_needs_both_classes(label, lacking):
    rows = correlated(30, 2)
    with pytest.raises(oddflow.OddflowError, match=lacking):
        gaussian(rows, labelled(rows, [label] * 30))


def test_a_skewed_column_gets_a_hint_whose_fix_works(caplog):
    rng = np.random.default_rng(0)
    spiked = np.append(rng.normal(size=1990), np.full(10, 500))
    frame = pl.DataFrame({"wait": rng.lognormal(size=2000), "spiked": spiked, "rare": spiked > 1.3})
    hints = []
    inputs = {"exa": frame}
    oddflow.operator("gaussian_detector").execute(Context(on_problem=hints.append), inputs)

    ((fix,),) = (hint.fixes for hint in hints)
    assert fix.parameters == {"columns": ["wait"]}
    gaussian(oddflow.operator(fix.op, **fix.parameters)(exa=frame).exa)
    assert "skewed" not in caplog.text


def test_each_histogram_is_a_density():
    model = gaussian(np.column_stack([correlated(5000, 2), np.ones(5000)])).mod
    assert_allclose(np.sum(np.diff(model.histogram_edges) * model.histogram_densities, axis=1), 1)


def explained(model, rows):
    reasons = model.explain(oddflow.Table(rows), Context()).values()
    return np.array([r.term for r in reasons]).T, np.array([r.usual for r in reasons]).T


@both_kinds
def test_the_reasons_add_up_to_what_the_row_adds_to_its_score(multivariate):
    rows = correlated(500, 6)
    table, model = gaussian(rows, multivariate=multivariate)
    least = applied(model, model.means[None])["score"][0]
    assert_allclose(explained(model, rows)[0].sum(axis=1), 2 * (table["score"] - least))


def test_a_broken_correlation_is_traced_to_its_column_though_the_value_is_ordinary():
    rng = np.random.default_rng(1)
    rows = correlated(3000, 16, noise=0.05)
    planted, at = rows[:300].copy(), (np.arange(300), rng.integers(16, size=300))
    planted[at] -= 0.5 * np.sign(planted[at])

    terms, usual = explained(gaussian(rows, multivariate=True).mod, planted)
    assert np.mean(terms.argmax(axis=1) == at[1]) >= 0.99
    assert np.median(np.abs(usual[at] - rows[at])) < 0.06


def test_columns_that_are_extreme_together_outrank_the_noise_in_the_others():
    rows = np.random.default_rng(0).normal(size=(2000, 8))
    rows[:, 1] = rows[:, 0] + 0.01 * rows[:, 1]
    terms, _ = explained(gaussian(rows, multivariate=True).mod, np.array([[9, 9, *[1.0] * 6]]))
    assert set(np.argsort(terms[0])[-2:]) == {0, 1}
