"""How new rows differ, as a whole, from those that a model was trained on.

A change is a finding only if it is both too large to be chance and large enough to matter. The
first keeps a day of 20 rows quiet, and the second a day of a million.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from oddflow.engine.categories import Categories
from oddflow.engine.errors import counted, listed
from oddflow.engine.points import Floats
from oddflow.engine.watching import habits
from oddflow.engine.watching.profile import MEDIAN, QUANTILES, ROUNDING, Profile
from oddflow.engine.watching.survey import SAMPLE_ROWS, Survey, TextCounts
from oddflow.operators.scoring.wording import contrasted, percent, readable, verbatim

Change = Literal[
    "empty",
    "blanks",
    "unscored",
    "silent",
    "frozen",
    "shifted",
    "rescaled",
    "new_categories",
    "alert_rate",
]

_CHANCE = 1e-3
"""At most this often, each kind of check finds something in any column of an ordinary day."""
_LEAST_SHARE = 0.02
"""Of the rows, for a rise in blanks or in new categories."""
_LEAST_ALERT_SHARE = 0.05
_LEAST_RANK_CHANGE = 0.15
"""In a normal column, a shift of half a standard deviation or a spread 1.6 times as wide."""
_LEAST_MOVE = 0.2
"""Of the width of the training values."""
_LEAST_LOG_FACTOR = 0.3
_LEAST_STUCK_ROWS = 10
_MUCH_VARIETY = 0.9
_MANY_ROWS = _MANY_VALUES = 100
_MEND = "mend the feed, and do not retrain on these rows."
_RETRAIN = "retrain if this is the new normal."


class Drift(NamedTuple):
    """One finding."""

    kind: Change
    column: str | None
    rows: int
    """How many it is about."""
    retrain: bool
    """Whether retraining is the cure if the change lasts. If not, the data is at fault."""
    message: str


def drift_of(survey: Survey) -> list[Drift]:
    """Faults of the feed first. A column gets one finding, as the first explains the others."""
    if not survey.rows:
        return [Drift("empty", None, 0, False, "there are no rows to check: mend the feed.")]
    found = [*_blanks(survey)] or [*_unscored(survey)]
    found += _silent(survey)
    found += [*_frozen(survey)] or _frozen_in_turns(survey)
    if survey.profile:
        if survey.is_steady and not any(d.kind == "frozen" and not d.column for d in found):
            found += _moved(survey, survey.profile)
        for known in survey.profile.categories:
            found += _new_categories(survey, survey.profile, known)
        found += _alert_rate(survey, survey.profile, is_explained=bool(found))
    first: dict[object, Drift] = {}
    for drift in found:
        first.setdefault(drift.column or (drift.kind,), drift)
    return list(first.values())


# Faults of the feed


def _blanks(survey: Survey) -> Iterator[Drift]:
    profile = survey.profile
    for name, blanks in survey.gaps.items():
        against = ""
        if profile and (usual := profile.blanks_by_name.get(name)) is not None:
            share = usual / profile.rows
            least = min(2 * share + _LEAST_SHARE, (1 + share) / 2)
            tests = len(profile.blanks_by_name)
            if not _is_raised(blanks, survey.rows, share, profile.rows, least, tests):
                continue
            against = f", against {percent(share) if usual else 'none'} in training"
        elif blanks < survey.rows:
            continue
        rows = _some(blanks, survey.rows)
        message = f"{_quoted(name)} is blank or infinite in {rows}{against}: {_MEND}"
        yield Drift("blanks", name, blanks, False, message)


def _unscored(survey: Survey) -> Iterator[Drift]:
    profile, missed = survey.profile, survey.passed_over
    if not survey.scored:
        missed = survey.rows
    elif survey.looks_back:  # the first rows of a window have no score, as in training
        if missed <= (profile.unscored if profile else survey.rows - survey.gaps.total()):
            return
    elif profile and profile.unscored:
        share = profile.unscored / profile.rows
        if not _is_raised(
            missed, survey.rows, share, profile.rows, min(2 * share, (1 + share) / 2)
        ):
            return
    if missed:
        message = (
            f"{_some(missed, survey.rows)} got no score and went unchecked: mend their gaps, or "
            "retrain if they are of a new group."
        )
        yield Drift("unscored", None, missed, False, message)


def _silent(survey: Survey) -> Iterator[Drift]:
    if survey.attendance and (names := survey.attendance.silent):
        message = (
            f"the series {listed(map(verbatim, names), 5)} stopped sending rows while others went "
            "on: mend the feed, or retrain if that is intended."
        )
        yield Drift("silent", None, 0, False, message)


def _frozen(survey: Survey) -> Iterator[Drift]:
    if not survey.standstills:
        return
    *each, together = (run.longest for run in survey.standstills)
    profile, rows = survey.profile, survey.rows
    if profile is None:
        is_frozen = together == rows >= _LEAST_STUCK_ROWS
    else:
        is_frozen = _is_stuck(together, profile.standstill, 0, survey, profile)
    if is_frozen and (len(each) > 1 or profile is None):
        message = f"every number is stuck for {_some(together, rows)}: {_MEND}"
        yield Drift("frozen", None, together, False, message)
    elif profile:
        runs = dict(zip(survey.numbers, each, strict=True))
        usual_runs = profile.standstills.tolist()
        for name, usual, quantiles in zip(
            profile.numbers, usual_runs, profile.quantiles, strict=True
        ):
            ties = (np.unique_counts(quantiles).counts.max() - 1) / (QUANTILES - 1)
            if _is_stuck(runs.get(name, 0), usual, ties, survey, profile):
                message = (
                    f"{_quoted(name)} is stuck at one value for {_some(runs[name], rows)}, against "
                    f"{usual:,} at most in training: {_MEND}"
                )
                yield Drift("frozen", name, runs[name], False, message)


def _frozen_in_turns(survey: Survey) -> Iterator[Drift]:
    """Machines that report in turn, each stuck at its own values, make no run of equal rows."""
    profile = survey.profile
    if profile is None or profile.variety < _MUCH_VARIETY:
        return
    growing = set(np.compress(profile.growing, profile.numbers))
    sample = survey.sample[[name not in growing for name in survey.numbers]]
    if not np.isfinite(sample).any():
        return
    different = habits.different_rows(sample)
    if sample.shape[1] > 2 * (profile.standstill + 1) * different:
        message = f"the numbers are stuck, and repeat the same {counted(different, 'row')}: {_MEND}"
        yield Drift("frozen", None, survey.rows, False, message)


def _is_stuck(run: int, usual: int, ties: float, survey: Survey, profile: Profile) -> bool:
    """By chance, the longest run grows with the logarithm of the rows. `ties` is the share of the
    commonest value, whose rows make one run in a sorted file."""
    if usual > profile.rows / 4:  # too few runs to tell how long one can be
        return False
    odds = survey.rows * len(survey.standstills) / _CHANCE
    by_chance = (usual + 1) * max(math.log(odds) / math.log(profile.rows), 1)
    if run == survey.rows:
        return run > by_chance
    return run > max(4 * by_chance, _LEAST_STUCK_ROWS, 2 * ties * survey.rows)


# Changes of the source


def _moved(survey: Survey, profile: Profile) -> Iterator[Drift]:
    """Mann and Whitney's mean rank tells a shift, and Ansari and Bradley's a change of spread."""
    samples = dict(zip(survey.numbers, survey.sample, strict=True))
    z = math.sqrt(2 * math.log(max(len(samples), 1) / _CHANCE))
    for at, name in enumerate(profile.numbers):
        known, quantiles = profile.rows - int(profile.blanks[at]), profile.quantiles[at]
        values = samples.get(name, np.empty(0))
        values = values[np.isfinite(values)]
        if profile.growing[at] or min(known, len(values)) < 2:
            continue
        wander = _wander(profile.wander[at], survey.rows, profile)
        error = math.sqrt((1 / len(values) + 1 / min(known, SAMPLE_ROWS) + wander) / 12)
        least = max(z * error, _LEAST_RANK_CHANGE)
        ranks, usual = (habits.ranks(own[None], quantiles[None]) for own in (values, quantiles))
        has_left = _has_left(values, quantiles, known, profile.wander[at, 1])
        is_shifted = has_left or abs(ranks.mean() - 0.5) > least
        is_spread = 2 * abs(abs(ranks - 0.5).mean() - abs(usual - 0.5).mean()) > least
        if is_shifted or is_spread:
            now, was = _Bulk.of(values), _Bulk.of(quantiles)
            # Where many values crowd together, their ranks change much for very little.
            if has_left or max(map(abs, np.subtract(now, was))) > _LEAST_MOVE * was.width:
                kind, change = _described(now, was, is_shifted)
                message = f"{_quoted(name)} {change}"
                yield Drift(kind, name, survey.rows - survey.gaps[name], True, message)


def _has_left(values: Floats, quantiles: Floats, known: int, wander: float) -> bool:
    """Whether most values lie outside training, and the further the more it wandered itself."""
    half_range = quantiles[-2] / 2 - quantiles[1] / 2
    margin = half_range * (0.25 + 3 * wander) + ROUNDING * abs(quantiles[MEDIAN])
    outside = max((values > quantiles[-1] + margin).sum(), (values < quantiles[0] - margin).sum())
    return _is_raised(int(outside), len(values), 0, known, 0.5)


class _Bulk(NamedTuple):
    """Where the middle three quarters of some values lie."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> "_Bulk":
        return cls(*np.quantile(values, [0.125, 0.5, 0.875], method="nearest").tolist())

    @property
    def width(self) -> float:
        return self.high - self.low

    def __str__(self) -> str:
        return f"{readable(self.low)} to {readable(self.high)}"


def _described(now: _Bulk, was: _Bulk, is_shifted: bool) -> tuple[Change, str]:
    evidence = f"most values lie from {now}, against {was} in training"
    if not is_shifted:
        return "rescaled", f"is spread differently ({evidence}): {_RETRAIN}"
    if now.median != was.median:
        median, usual = contrasted(now.median, was.median)
        evidence = f"its median is {median}, against {usual} in training"
    if was.median and was.width and now.width and (factor := now.median / was.median) > 0:
        # A new unit stretches the spread as much as the level.
        level, spread = math.log(factor), math.log(now.width) - math.log(was.width)
        if abs(level) > _LEAST_LOG_FACTOR and abs(spread - level) < abs(level) / 3:
            change = f"is about {readable(float(f'{factor:.2g}'))} times what it was ({evidence})"
            return "rescaled", f"{change}: check its unit, and {_RETRAIN}"
    return "shifted", f"has shifted ({evidence}): {_RETRAIN}"


def _new_categories(survey: Survey, profile: Profile, known: Categories) -> Iterator[Drift]:
    counts = survey.texts.get(known.name)
    if not (counts and counts.unseen and known.rows):
        return
    clumping = profile.clumping[profile.categories.index(known)]
    if clumping > 0.5 and known.counts[counts.known > 0].sum() < known.rows / 3:
        return  # values that come in turn and never return, such as a batch's number
    # Good and Turing: new values are as common as those that training saw just once.
    share = 1 - known.counts[known.counts > 1].sum() / known.rows
    rows, tests = counts.unseen + int(counts.known.sum()), len(profile.categories)

    def is_many(count: int, least: float) -> bool:
        return _is_raised(count, rows, share, known.rows, least, tests)

    if len(known.values) < _MANY_VALUES:
        is_new = is_many(counts.unseen, 2 * share + _LEAST_SHARE)
    else:  # Among customers or vendors newcomers are normal, unless they take over.
        commonest = max(counts.commonest_unseen.values())
        least = max(2 * share + _LEAST_SHARE, known.counts[0] / known.rows) * (1 + clumping)
        is_new = is_many(counts.unseen, (1 + share) / 2) or is_many(commonest, least)
    if is_new:
        values = [verbatim(value) for value, _ in counts.commonest_unseen.most_common()]
        new = f"the new value {listed(values)}"
        if len(values) > 1:
            new = f"new values such as {listed(values[:3])}"
        message = (
            f"{_quoted(known.name)} has {new} in {_some(counts.unseen, survey.rows)}"
            f"{_gone(known, counts)}: "
            "restore the old name if it was renamed, or else retrain."
        )
        yield Drift("new_categories", known.name, counts.unseen, True, message)


def _gone(known: Categories, counts: TextCounts) -> str:
    """The values that should have come and did not, as a clause."""
    expected = known.counts / known.rows * (counts.unseen + counts.known.sum())
    gone = np.flatnonzero((counts.known == 0) & (expected > -math.log(_CHANCE)))
    names = listed((verbatim(known.values[at]) for at in gone), 3)
    return f", and {names} {'is' if len(gone) == 1 else 'are'} gone" if len(gone) else ""


def _alert_rate(survey: Survey, profile: Profile, is_explained: bool) -> Iterator[Drift]:
    if not survey.flagged:
        return
    share = profile.flagged / profile.rows
    if survey.threshold is not None:  # which may have been set since
        share = min(int((profile.scores > survey.threshold).sum()) / (QUANTILES - 1), 1)
    least = min(2 * share + _LEAST_ALERT_SHARE, (1 + share) / 2)
    weight = 1 / (1 + survey.rows * _wander(np.array(profile.score_wander), survey.rows, profile))
    is_flood = survey.flagged >= max(_MANY_ROWS, 0.9 * survey.rows) and share < 0.5
    flagged, rows = survey.flagged * weight, survey.rows * weight
    if is_flood or _is_raised(flagged, rows, share, profile.rows, least):
        usual = f"at most {percent(share)}" if share else "none"
        advice = "see to the other findings first." if is_explained else _RETRAIN
        message = f"{_some(survey.flagged, survey.rows)} are flagged, against {usual} in training"
        yield Drift("alert_rate", None, survey.flagged, not is_explained, f"{message}: {advice}")


# Chance


def _is_raised(
    count: float, rows: float, usual: float, usual_rows: int, least: float, tests: int = 1
) -> bool:
    """Whether `count` of `rows` is over the share `least`, and by a likelihood-ratio test too many
    to come from the source that gave the share `usual` of `usual_rows`."""
    if count <= max(least, usual) * rows:
        return False
    pooled = (count + usual * usual_rows) / (rows + usual_rows)
    evidence = rows * _divergence(count / rows, pooled) + usual_rows * _divergence(usual, pooled)
    return evidence > math.log(tests / _CHANCE)


def _divergence(share: float, other: float) -> float:
    """Kullback and Leibler's, of two coins."""
    return sum(p * math.log(p / q) for p, q in ((share, other), (1 - share, 1 - other)) if p > 0)


def _wander(shares: Floats, rows: int, profile: Profile) -> float:
    """The share of the variance that this many neighbouring rows have in common."""
    lengths = [habits.RUN, max(profile.rows / habits.STRETCHES, habits.RUN)]
    return float(np.interp(math.log(rows), np.log(lengths), shares))


def _some(count: int, rows: int) -> str:
    if count == rows:
        return f"all {counted(rows, 'row')}" if rows > 1 else "the only row"
    return f"{count:,} of {counted(rows, 'row')}"


def _quoted(name: str) -> str:
    return f'column "{verbatim(name)}"'
