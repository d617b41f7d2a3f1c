"""Benford Test."""

from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.context import Context
from oddflow.engine.errors import Tally
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns, Probability
from oddflow.engine.points import Floats, Ints
from oddflow.engine.ports import Specs
from oddflow.engine.schema import UNKNOWN, Column, Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import ShownColumns, holding, key_frame, meant
from oddflow.operators.prepare.marking import Marking, with_marks

_LAW = np.log10(1 + 1 / np.arange(1, 10))
_LEAST_VALUES = 110  # so that five should start with 9, as the chi-square test needs
_NONCONFORMING = 0.015  # Nigrini's (2012) limit for the mean absolute deviation of first digits


class BenfordTest(Operator, key="benford_test"):
    """Test whether the first digits of amounts follow Benford's law, in each group.

    Among amounts that span several powers of ten, 30% start with 1 and under 5% with 9. Invented
    ones, and those kept just under a limit, seldom do. A group fails if its digits are off by 1.5
    percentage points on average, and by more than chance. One with under 110 amounts is not judged.
    """

    column: Annotated[str, Columns(("number",), as_shown=True)]
    """The amounts. Signs do not count, and zeros and gaps are left out."""
    by: ShownColumns = ()
    """The columns whose values define a group, such as the vendor. With none, the table is one."""
    significance: Probability = 0.01
    """The chance that any group fails though all follow the law."""
    name: Annotated[str, Field(min_length=1)] = "benford_excess"
    """The new column. In a group that fails, it marks the amounts with the most overused digit."""

    class Out(NamedTuple):
        exa: Annotated[Table, "Every row, with one more column that detectors ignore."]
        groups: Annotated[Table, "Each group's verdict and shares of digits, worst first."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return {"exa": with_marks(exa, [Column(self.name, "boolean")]), "groups": UNKNOWN}

    def run(self, ctx: Context, exa: Annotated[Table, "Any table."]) -> Out:
        shown = exa.shown()
        test = FirstDigitTest(
            names=(self.name,),
            column=shown.schema.require(self.column).name,
            by=tuple(column.name for column in meant(shown.schema, self.by)),
            significance=self.significance,
        )
        groups, digits = test.groups_and_digits(shown)
        firsts = np.unique(groups, return_index=True)[1]
        keys = [shown[name][firsts] for name in test.by]
        verdicts = test.verdicts(groups, digits)
        unused = shown.schema.select(test.by).unused_name
        table = Table(pl.DataFrame([*keys, *(c.alias(unused(c.name)) for c in verdicts)]))
        worst = pl.arg_sort_by(
            "fails", "deviation", descending=True, nulls_last=True, maintain_order=True
        )
        table = table.take(verdicts.select(worst).to_series())
        marked = test.apply(holding(exa, test.reads), ctx)
        return self.Out(marked, table.with_roles(dict.fromkeys(test.by, "id")))


class FirstDigitTest(Marking, kind="benford_test"):
    title: ClassVar[str] = BenfordTest.title

    column: str
    by: tuple[str, ...]
    significance: float

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.column, *self.by)))

    def marks(self, table: Table, ctx: Context) -> list[pl.Series]:
        groups, digits = self.groups_and_digits(table)
        verdicts = self.verdicts(groups, digits)
        wording = f"{{count}} with under {_LEAST_VALUES} amounts: too few for Benford's law."
        ctx.count("too_few", Tally(verdicts["fails"].null_count(), wording, noun="group"))
        failed = verdicts["fails"].fill_null(False).to_numpy()[groups]
        return [pl.Series(failed & (verdicts["overused_digit"].to_numpy()[groups] == digits))]

    def groups_and_digits(self, table: Table) -> tuple[Ints, Ints]:
        """For each row, its group from 0 and its first digit."""
        groups = np.zeros(len(table), np.int64)
        if self.by:
            ranks = key_frame(table, self.by).select(pl.struct(pl.all()).rank("dense"))
            groups += ranks.to_series().to_numpy() - 1
        return groups, _first_digits(table.points([self.column]).columns[0])

    def verdicts(self, groups: Ints, digits: Ints) -> pl.DataFrame:
        from scipy.special import chdtrc

        cells = np.bincount(groups * 10 + digits, minlength=10 * (groups.max(initial=-1) + 1))
        counts = cells.reshape(-1, 10)[:, 1:]
        amounts = counts.sum(axis=1)
        shares = counts / np.maximum(amounts, 1)[:, None]
        deviation = np.abs(shares - _LAW).mean(axis=1)
        p_value = chdtrc(8, amounts * ((shares - _LAW) ** 2 / _LAW).sum(axis=1))
        judged = amounts >= _LEAST_VALUES
        # Bonferroni's correction, so that a thousand honest vendors raise no more alarm than one.
        fails = (deviation > _NONCONFORMING) & (p_value * judged.sum() < self.significance)
        verdict = {
            "fails": fails,
            "deviation": deviation,
            "p_value": p_value,
            "overused_digit": np.argmax((shares - _LAW) / np.sqrt(_LAW), axis=1) + 1,
        }
        return pl.DataFrame({"amounts": amounts}).with_columns(
            *(pl.when(pl.Series(judged)).then(pl.Series(v)).alias(n) for n, v in verdict.items()),
            *(pl.Series(f"share_{digit}", column) for digit, column in enumerate(shares.T, 1)),
        )


def _first_digits(values: Floats) -> Ints:
    """0 where there is none. Rounding lets 0.3, which is stored as 0.2999..., start with 3."""
    with np.errstate(all="ignore"):
        leading = np.floor(np.round(10 ** (np.log10(np.abs(values)) % 1), 11))
    return np.where(leading == 10, 1, np.nan_to_num(leading)).astype(np.int64)
