"""Flagged rows that share a reason, as one finding each: kinds of outlier, not repeats."""

from collections import Counter
from collections.abc import Iterator
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from oddflow.engine.errors import counted
from oddflow.engine.points import Floats, Ints
from oddflow.engine.table import Table
from oddflow.operators.scoring.reasons import Cause, causes, has_reasons
from oddflow.operators.scoring.scores import read_flags, read_scores
from oddflow.operators.scoring.wording import readable

Way = Literal["high", "low", "zero", "negative", "missing", "unusual", "broken"]

MOST_ROWS = 5000
"""Of more flagged rows than this, only the worst are sorted into kinds. Every breach of a rule
counts, however many there are."""

_CAUSES = 3
_TELLING_SHARE = 0.2
_APART = 5  # values this many times the next are another matter: 43,000 among 900 to 2,000
_VALUES_SHOWN = 4
_MOST_IDENTIFYING = 3
_GLIMPSE_ROWS = 2000


class Finding(NamedTuple):
    column: str
    way: Way
    rows: Ints
    """Their places in the table, worst first."""
    causes: list[Cause]
    """The cell of each of those rows that this finding is about; for a rule, of the first alone."""
    at_risk: float | None = None
    """The sum of the rows' amounts, if findings are ranked by those."""

    @property
    def title(self) -> str:
        """Such as "Unusual currency in 14 rows"."""
        rows = counted(len(self.rows), "row")
        if self.way == "broken":
            return f"{self.column[0].upper()}{self.column[1:]} broken in {rows}"
        return f"{self.way.capitalize()} {self.column} in {rows}"

    @property
    def values(self) -> str:
        """Such as "USD (9), EUR (4), CZK" or "900 to 1,412"; empty where the title says it all."""
        values: list[Any] = [cause.value for cause in self.causes]
        if self.way in ("missing", "zero", "broken"):
            return ""
        if self.way != "unusual":
            return " to ".join(dict.fromkeys(readable(end(values), 6) for end in (min, max)))
        tally = Counter(map(readable, values)).most_common()
        shown = [value if n == 1 else f"{value} ({n:,})" for value, n in tally[:_VALUES_SHOWN]]
        more = len(tally) - len(shown)
        return ", ".join(shown) + (f" and {more:,} more" if more else "")

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.title, self.values)))


def findings(scored: Table, amount: str | None = None) -> list[Finding]:
    """The kinds among the flagged rows, that of the worst row first. With the column `amount`,
    the worst row is the largest, and the kind with the largest sum comes first."""
    flags = read_flags(scored)
    if flags is None or not flags.any() or not has_reasons(scored):
        return []
    # A row can be flagged without a score, for a blank where there never is one.
    weights = (
        amounts_at_risk(scored, amount)
        if amount
        else np.nan_to_num(read_scores(scored), nan=np.inf)
    )
    flagged = np.flatnonzero(flags)
    rows = flagged[np.argsort(-weights[flagged], kind="stable")]
    found = _breaches(scored, rows)
    others = rows[~np.isin(rows, np.concatenate([rows[:0], *(rule.rows for rule in found)]))]
    found += _kinds(scored, others[:MOST_ROWS])
    if not amount:
        return sorted(found, key=lambda kind: (-weights[kind.rows[0]], kind.rows[0]))
    found = [kind._replace(at_risk=float(weights[kind.rows].sum())) for kind in found]
    return sorted(found, key=lambda kind: -(kind.at_risk or 0))


def amounts_at_risk(scored: Table, amount: str) -> Floats:
    """What each row puts at risk: its amount in original units, without its sign. A gap is 0."""
    shown = scored.shown()
    values = shown.points([shown.schema.require(amount).name]).columns[0]
    return np.nan_to_num(np.abs(values), posinf=0)


def _breaches(scored: Table, rows: Ints) -> list[Finding]:
    """A row that breaks two rules is in both findings."""
    assert scored.origin and scored.origin.model
    rules = scored.origin.model.rule_names
    explanation = scored.origin.explain(rows) if rules else {}
    found = []
    for name, reason in explanation.items():
        if name in rules and len(places := np.flatnonzero(reason.term)):
            value, usual, comparison, *_ = (part[int(places[0])] for part in reason.series)
            cause = Cause(name, value, usual, 1.0, comparison)
            found.append(Finding(name, "broken", rows[places], [cause]))
    return found


def _kinds(scored: Table, rows: Ints) -> list[Finding]:
    kinds: dict[tuple[str, Way], dict[int, Cause]] = {}
    for rank, own in enumerate(causes(scored, rows, _CAUSES)):
        if cause := _telling(own):
            kinds.setdefault((cause.column, _way(cause)), {})[rank] = cause
    return [
        Finding(column, way, rows[ranks], [members[rank] for rank in ranks])
        for (column, way), members in kinds.items()
        for ranks in (_by_size(members) if way == "high" else [list(members)])
    ]


def verdict(flagged: int, rows: int) -> str:
    if not flagged:
        return f"Nothing stands out among {counted(rows, 'row')}."
    return f"{flagged:,} of {counted(rows, 'row')} stand{'s' * (flagged == 1)} out."


def identifying_columns(table: Table) -> list[str]:
    """What a reader would look a row up by: its ids, or else its date and its most varied text."""
    schema = table.schema
    names = [column.name for role in ("group", "time", "id") for column in schema.with_role(role)]
    if not names:
        glimpse = table.take(slice(_GLIMPSE_ROWS))
        texts = [c.name for c in schema if c.kind == "text" and c.role in ("regular", "ignore")]
        variety = {name: glimpse[name].n_unique() for name in texts if not _is_prose(glimpse, name)}
        names = [column.name for column in schema if column.kind == "date"][:1]
        names += [max(variety, key=variety.__getitem__)] if variety else []
    return names[:_MOST_IDENTIFYING]


def _is_prose(table: Table, name: str) -> bool:
    lengths = table[name].cast(str).str.len_chars()
    return lengths.sum() > 40 * lengths.count()


def _telling(own: list[Cause]) -> Cause | None:
    """A category that plays a real part names the kind: it is the foreign currency that makes
    the amounts odd, whichever way they differ."""
    named = (c for c in own if isinstance(c.value, str) and c.share >= _TELLING_SHARE)
    return next(named, own[0] if own else None)


def _way(cause: Cause) -> Way:
    value: Any = cause.value
    if value is None or value != value:
        return "missing"
    if isinstance(value, bool) or not (isinstance(value, Real) and isinstance(cause.usual, Real)):
        return "unusual"
    if value == 0:
        return "zero"
    if value < 0 < float(cause.usual):
        return "negative"
    return "high" if value > cause.usual else "low"


def _by_size(members: dict[int, Cause]) -> Iterator[list[int]]:
    """Their ranks, with values that dwarf all the rest apart from them."""
    sizes: dict[int, Any] = {rank: cause.value for rank, cause in members.items()}
    ranks = sorted(sizes, key=sizes.__getitem__, reverse=True)
    for cut in range(1, len(ranks) // 2 + 1):
        if sizes[ranks[cut - 1]] > _APART * sizes[ranks[cut]] > 0:
            yield sorted(ranks[:cut])
            ranks = ranks[cut:]
            break
    yield sorted(ranks)
