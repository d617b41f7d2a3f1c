import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.operators.maths.ranking.thresholds import (
    cut_for_count,
    cut_for_share,
    exact_cuts,
    f1_curve,
)

tied_scores = st.lists(st.sampled_from([-3, 0, 1, 1 + 2**-52, 7, 1e308]), min_size=1, max_size=30)


@given(tied_scores, st.integers(0, 35))
def test_ties_are_flagged_or_spared_together_whichever_is_closer(scores, asked):
    scores = np.array(scores, float)
    possible = {0} | {np.sum(scores >= score) for score in scores}
    closest = min(possible, key=lambda count: (abs(count - asked), -count))
    assert np.sum(scores > cut_for_count(scores, asked)) == closest


@pytest.mark.parametrize(("share", "flagged"), [(0, 0), (0.01, 5), (0.1, 50), (1, 500)])
def test_a_share_flags_that_many_rows(share, flagged):
    scores = np.random.default_rng(0).random(500)
    assert np.sum(scores > cut_for_share(scores, share)) == flagged


def test_a_share_cuts_at_the_quantile():
    scores = np.random.default_rng(0).random(208)
    assert cut_for_share(scores, 0.05) == pytest.approx(np.quantile(scores, 0.95, method="weibull"))


@given(tied_scores, st.randoms())
def test_the_exact_search_finds_the_best_f1_with_the_fewest_flags(scores, random):
    scores = np.array(scores, float)
    anomalous = np.array([True] + [random.random() < 0.4 for _ in scores[1:]])

    def merit(flags):
        return 2 * np.sum(flags & anomalous) / (flags.sum() + anomalous.sum()), -flags.sum()

    curve = f1_curve(scores, anomalous, exact_cuts(scores)).thinned(2)
    best = max(merit(scores >= score) for score in scores)
    assert merit(scores > curve.best_cut) == best
    assert curve.best_f1 == best[0]
