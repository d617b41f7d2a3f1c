"""Check Rules."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from oddflow.engine.basis import Basis, require_rows
from oddflow.engine.context import Context, silent
from oddflow.engine.detector import Scored, planned, trained
from oddflow.engine.errors import OddflowError, Tally
from oddflow.engine.explanation import Bands, Explanation, Reason, gathered
from oddflow.engine.model import AnomalyModel, Assessment, ModelSpec, finite
from oddflow.engine.operator import Operator
from oddflow.engine.points import Bools, Floats, Ints
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.scorer import BoundScorer
from oddflow.engine.table import Table
from oddflow.engine.watching.surprises import Surprises
from oddflow.operators.columns import as_text
from oddflow.operators.expressions.evaluation import inputs_of, without_rows
from oddflow.operators.expressions.syntax import Expression
from oddflow.operators.expressions.windows import series_columns
from oddflow.operators.prepare.formulas import Formula, Formulas, fitted
from oddflow.operators.prepare.marking import Marking
from oddflow.operators.scoring.bare_threshold import refuse_bare_threshold
from oddflow.operators.scoring.scores import read_scores, without_gaps


class CheckRules(Operator, key="check_rules", family="detect"):
    """Flag the rows that break a rule, such as `amount <= 5000`, with the rule as their reason.

    Alone, the score is the number of rules broken. With a detector at `mod`, a row is flagged if
    either objects, and rows that break a rule score above the rest. The model holds both.
    """

    rules: Annotated[dict[str, str], Field(min_length=1)]
    """Each rule's name, and the condition that a good row meets."""
    undecided: Literal["breach", "pass"] = "breach"
    """What it means when a gap leaves a condition neither true nor false."""
    date_format: str | None = None
    """How dates held as text are written, such as %d/%m/%Y. Needed only where that is unclear."""
    original_values: bool = True
    """Test the values as they were before any step scaled, filled or overwrote them."""

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec | None) -> Specs:
        if mod:
            refuse_bare_threshold(mod)
            exa = exa.drop(_results(exa))
        elif exa.is_scored:
            ctx.warn("the table's scores will be set aside. To keep them, wire their `mod` in too.")
        specs = planned(exa, RuleModel, "score", "outlier")
        self._formulas(ctx, exa.with_result("score").shown(self.original_values))
        return {
            **specs,
            "mod": ModelSpec(RuleModel, ("score", "outlier"), mod.needs if mod else ()),
        }

    def run(
        self,
        ctx: Context,
        exa: Annotated[Table, "The rows to check."],
        mod: Annotated[AnomalyModel | None, "A detector, to find what no rule foresees."],
    ) -> Scored:
        require_rows(exa)
        is_new = bool(exa.origin and exa.origin.is_new)
        learned = _detector_scores(ctx, exa, mod) if mod else None
        exa = exa.drop(_results(exa.schema)) if mod else exa
        shown = exa.in_original_units() if self.original_values else exa
        formulas = fitted(self._formulas(ctx, shown.schema), shown)
        rules = Formulas(formulas=formulas, original_values=self.original_values)
        read = {name for formula in formulas for name in formula.reads}
        # A column that was encoded away is had back through those that were made from it.
        encoded = not read <= set(exa.columns)
        names = [c.name for c in exa.schema if c.name in read or (encoded and c.derived)]
        model = RuleModel(
            basis=Basis.of(exa, names), rules=rules, undecided=self.undecided, threshold=0.0
        )
        scores = None
        if mod and learned is not None:
            model = _beside(ctx, model, mod, exa, learned)
            scores = None if model.threshold is None else model.lifted(learned, exa, ctx)[0]
        found = trained(ctx, exa, model, scores)
        if is_new:
            return found._replace(exa=BoundScorer(found.mod, exa.schema)(exa, silent()))
        return found

    def _formulas(self, ctx: Context, schema: Schema) -> list[Formula]:
        formulas = []
        for name, text in self.rules.items():
            try:
                expression = Expression(text)
                if inputs := inputs_of(expression, schema):
                    per, order_by = series_columns(schema) if expression.has_windows else ((), ())
                    formula = Formula(
                        name=f'rule "{name}"',
                        text=text,
                        inputs=inputs,
                        per=per,
                        order_by=order_by,
                        date_format=self.date_format,
                    )
                    formula.evaluation(without_rows(schema.select(formula.reads))).condition()
                    formulas.append(formula)
            except OddflowError as error:
                ctx.error(f'in the rule "{name}", {error}', parameter="rules")
        return formulas


class RuleModel(AnomalyModel, kind="check_rules"):
    basis: Basis
    rules: Formulas
    undecided: Literal["breach", "pass"]
    detector: AnomalyModel | None = None
    lowest: float = 0.0
    """The detector's lowest score in training."""
    lift: Annotated[float, Field(gt=0)] = 1.0
    """What each breach adds: more than the range of those scores."""

    @cached_property
    def row_wise(self) -> bool:
        return super().row_wise and self.rules.row_wise and (self.detector or self.rules).row_wise

    @property
    def streams(self) -> bool:
        return super().streams and self.rules.streams and (self.detector or self.rules).streams

    @property
    def is_steady(self) -> bool:
        """A test for duplicates looks back, but that makes no series of the rows."""
        return self.detector.is_steady if self.detector else self.rules.row_wise

    @property
    def thresholds_by_group(self) -> dict[str, float]:
        own = super().thresholds_by_group
        return self.detector.thresholds_by_group if self.detector and not own else own

    @property
    def own_rule_names(self) -> tuple[str, ...]:
        return self.rules.writes

    def automatic_threshold(self, scores: Floats) -> float:
        """Any higher than its own would let a breach pass."""
        return self.lowest + self.lift - 1 if self.threshold is None else self.threshold

    def surprises(self, table: Table) -> Surprises | None:
        return self.detector.surprises(table) if self.detector else None

    def score(self, table: Table, ctx: Context) -> Floats:
        return self.assess(table, ctx).scores

    def assess(self, table: Table, ctx: Context) -> Assessment:
        detector = self.detector
        own = detector.assess(table, ctx) if detector else Assessment(np.zeros(len(table)))
        scores, broken = self.lifted(own.scores, table, ctx)
        if self.threshold is not None or own.thresholds is None:
            return Assessment(scores, self.threshold)
        # A row's own threshold may be any height, or absent for a group that training never saw.
        return Assessment(scores, np.where(broken, self.lowest, own.thresholds))

    def lifted(self, learned: Floats, table: Table, ctx: Context) -> tuple[Floats, Bools]:
        """The detector's scores, raised for each rule that a row breaks, and which rows do."""
        breaches = np.sum(self._broken(self._shown(table, ctx), ctx), axis=0)
        scores, broken = learned.copy(), breaches > 0
        scores[broken] = finite(np.fmax(scores[broken], self.lowest) + self.lift * breaches[broken])
        return scores, broken

    def bands(self, table: Table, ctx: Context) -> Bands:
        return self.detector.bands(table, ctx) if self.detector else {}

    def explain(self, table: Table, ctx: Context) -> Explanation:
        return self.explain_rows(table, np.arange(len(table)), ctx)

    def explain_rows(self, table: Table, rows: Ints, ctx: Context) -> Explanation:
        """A broken rule is the whole reason. Other rows have the detector's."""
        if self.row_wise:
            table, rows = table.take(rows), np.arange(len(rows))
        shown = self._shown(table, ctx)
        broken, shown = np.array(self._broken(shown, ctx))[:, rows], shown.take(rows)
        others = np.flatnonzero(~broken.any(axis=0))
        learned = self.detector.explain_rows(table, rows[others], ctx) if self.detector else {}
        return gathered([(others, learned)], len(rows)) | {
            formula.name: _reason(where, [shown[name] for name in self._evidence(formula, shown)])
            for formula, where in zip(self.rules.formulas, broken, strict=True)
        }

    def _evidence(self, rule: Formula, shown: Table) -> list[str]:
        """The columns that the rule names. For a mark such as `duplicate`, those behind it."""
        steps = (step.transform for step in self.basis.preparation)
        behind = {
            step.names[0]: step.evidence
            for step in steps
            if isinstance(step, Marking) and set(step.evidence) <= set(shown.columns)
        }
        return list(
            dict.fromkeys(c for name in rule.inputs.named for c in behind.get(name, [name]))
        )

    def _shown(self, table: Table, ctx: Context) -> Table:
        table = self.basis.prepare(table, ctx)
        return table.in_original_units() if self.rules.original_values else table

    def _broken(self, shown: Table, ctx: Context) -> list[Bools]:
        wording = f"{{count}} with a gap in what {{subject}} tests: counted as a {self.undecided}."
        broken = []
        for formula in self.rules.formulas:
            holds = formula.continued(shown, ctx).cast(pl.Boolean)
            ctx.count("undecided", Tally(holds.null_count(), wording, formula.name))
            broken.append(~holds.fill_null(self.undecided == "pass").to_numpy())
        return broken


def _results(schema: Schema) -> list[str]:
    return [column.name for column in schema if column.role in ("score", "outlier")]


def _detector_scores(ctx: Context, exa: Table, detector: AnomalyModel) -> Floats:
    scored_by = exa.origin.model if exa.origin and exa.schema.is_scored else None
    if scored_by and detector.scores_like(scored_by):
        return read_scores(exa)
    return detector.score(exa.drop(_results(exa.schema)), ctx)


def _beside(
    ctx: Context, rules: RuleModel, detector: AnomalyModel, exa: Table, scores: Floats
) -> RuleModel:
    if not len(known := without_gaps(scores)):
        raise OddflowError("the detector at `mod` scores none of these rows. Check their gaps.")
    if not detector.thresholds_by_group:
        ctx.notice("the detector has no threshold, so it gets the automatic one.")
        following = detector.following()
        detector = following or detector.with_threshold(detector.automatic_threshold(known))
    lowest, highest = float(known.min()), max(known.max(), *detector.thresholds_by_group.values())
    # One threshold for all rows becomes this model's. Those by group or by row stay the detector's.
    is_single = not isinstance(detector.thresholds_for(exa, scores), np.ndarray)
    return RuleModel(
        basis=rules.basis,
        rules=rules.rules,
        undecided=rules.undecided,
        detector=detector.with_threshold(None) if is_single else detector,
        threshold=detector.threshold if is_single else None,
        lowest=lowest,
        lift=float(highest) - lowest + 1,
    )


def _reason(broken: Bools, evidence: list[pl.Series]) -> Reason:
    """Such as: rule "within limit" broken, where amount is 7200."""
    cells = (f"{column.name} is " + as_text(column).fill_null("empty") for column in evidence)
    verdicts = pl.Series(["met", "broken"])
    return Reason(
        broken.astype(float),
        verdicts.gather(broken.astype(int)),
        verdicts.new_from_index(0, len(broken)),
        pl.select(pl.concat_str(cells, separator=", ")).to_series() if evidence else None,
    )
