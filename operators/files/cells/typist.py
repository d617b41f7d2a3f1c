"""Applying each column's rule to blocks of cells, and explaining what does not fit."""

from collections import defaultdict
from dataclasses import replace

import polars as pl

from oddflow.engine.errors import OddflowError, SetParameters, listed
from oddflow.engine.schema import ASSUMED_POINT
from oddflow.operators.files.cells import dates, numbers
from oddflow.operators.files.cells.columns import (
    Dates,
    Durations,
    Misfit,
    Numbers,
    Rule,
    Text,
    Unknown,
    first_rule,
)
from oddflow.operators.files.cells.layout import HEAD_ROWS
from oddflow.operators.files.cells.source import CellSource
from oddflow.operators.files.options import NUMBER_FORMATS, Kind, Mark, Options, among, quoted

Cells = dict[str, pl.Series]

_MARK_NAMES: dict[Mark, str] = {".": "point", ",": "comma"}


class Typist:
    """Holds the rules of one table's columns, which widen as more rows are seen."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.rules: dict[str, Rule] = {}
        self.stale = False
        """A rule changed in a way that casting the values read so far cannot make up for."""
        self.blanked: dict[str, pl.Series] = {}
        """The rows of the last block that could not be read, in each column that had any."""
        self._declared: dict[str, Kind] = {}
        self._ignored: set[str] = set()
        self._given_formats: dict[str, str] = {}
        self._doubts: dict[str, OddflowError] = {}
        self._settled_by_others: dict[str, str] = {}
        self._assumed: set[str] = set()

    @property
    def settled(self) -> bool:
        return all(
            isinstance(rule, Text) or (rule.final and name not in self._ignored)
            for name, rule in self.rules.items()
        )

    @property
    def undecided(self) -> list[str]:
        return [name for name, rule in self.rules.items() if isinstance(rule, Unknown)]

    @property
    def decimals(self) -> dict[str, Mark]:
        rules = self.rules.items()
        return {name: r.decimal for name, r in rules if isinstance(r, Numbers) and r.decimal}

    @property
    def formats(self) -> dict[str, str]:
        shown = {name: form for name, rule in self.rules.items() if (form := rule.format)}
        return shown | dict.fromkeys(self._assumed, ASSUMED_POINT)

    def wanted(self, name: str) -> pl.DataType | None:
        return self.rules[name].wanted if name in self.rules else None

    def meet(self, source: CellSource, names: list[str]) -> None:
        """Give a rule to each column that has none."""
        new = [name for name in names if name not in self.rules]
        if not new:
            return
        known = dict.fromkeys([*self.rules, *new])
        self._declared = self.options.declared_kinds(known)
        self._ignored = self.options.with_role("ignore", known)
        self._given_formats = among(self.options.formats, known)
        self.stale = True
        date_formats = self.options.date_formats(known)
        for name in new:
            decimal = self.options.decimal or ("." if name in source.point_columns else None)
            kind = self._declared.get(name) or source.kinds.get(name)
            # For a model, 12k where training had 12 is a fault, not a unit.
            unit = self._given_formats.get(name, "").partition(" ")[2]
            self.rules[name] = first_rule(
                kind, date_formats[name], decimal, unit if unit or self.options.expected else None
            )

    def typed(self, source: CellSource, cells: Cells, lines: pl.Series) -> Cells:
        self.blanked = {}
        columns = {name: self._read(source, cells, lines, name) for name in cells}
        for name in self._settle_decimals(source) & set(columns):
            columns[name] = self._read(source, cells, lines, name)
        return columns

    def conclude(self) -> list[str]:
        """After the last row: refuse what is still in doubt, and tell what was assumed."""
        for name, rule in self.rules.items():
            is_date = isinstance(rule, Dates) and (
                self._declared.get(name) == "date" or rule.asks_about_year
            )
            if rule.doubt and (is_date or isinstance(rule, Numbers)):
                if name not in self._ignored:
                    raise self._doubts[name]
                self.rules[name], self.stale = Text(), True

        names_by_notice = defaultdict(list)
        for name, rule in self.rules.items():
            if rule.notice:
                names_by_notice[rule.notice].append(name)
        notices = [notice.format(listed(names)) for notice, names in names_by_notice.items()]
        return [*self._settled_by_others.values(), *notices]

    def _read(self, source: CellSource, block: Cells, lines: pl.Series, name: str) -> pl.Series:
        before, cells = self.rules[name], block[name]
        try:
            rule, values = self._read_or_blank(name, before, cells)
        except Misfit as misfit:
            if name not in self._ignored:
                row = {other: str(column[misfit.rows[0]]) for other, column in block.items()}
                raise self._refusal(source, lines[misfit.rows[0]], row, name, misfit.rule) from None
            rule, values = Text().read(cells)
        self.rules[name] = rule
        if rule != before:
            self.stale |= not _only_widened(before, rule) or name in self._doubts
            if (doubt := rule.doubt) and doubt != before.doubt:
                line = lines[cells.str.contains(doubt, literal=True).arg_max() or 0]
                self._doubts[name] = _doubt(source, source.place(line, name), rule, doubt)
        return values

    def _read_or_blank(self, name: str, rule: Rule, cells: pl.Series) -> tuple[Rule, pl.Series]:
        self.blanked.pop(name, None)
        readable = cells
        while True:
            try:
                return rule.read(readable)
            except Misfit as misfit:
                if self.options.unreadable == "stop" or name in self._ignored:
                    raise
                rule, readable = misfit.rule, readable.clone().scatter(misfit.rows, None)
                self.blanked[name] = (readable.is_null() & cells.is_not_null()).arg_true()

    def _settle_decimals(self, source: CellSource) -> set[str]:
        """Read 1.234 as the other columns are written, or as `formats` says, or as is usual."""
        marks, settled = set(self.decimals.values()), set()
        for name, rule in self.rules.items():
            if not (isinstance(rule, Numbers) and rule.doubt):
                continue
            given = _decimal_in(self._given_formats.get(name), rule.doubt)
            usual = given or (source.usual_decimal if "." in rule.doubt else None)
            mark = next(iter(marks)) if len(marks) == 1 else usual
            if mark:
                self.rules[name], self.stale = replace(rule, decimal=mark, doubt=None), True
                settled.add(name)
            if mark and not given and len(marks) != 1:
                self._assumed.add(name)
            if mark and mark != usual:
                self._settled_by_others[name] = (
                    f'read {quoted(rule.doubt)} in "{name}" with a decimal {_MARK_NAMES[mark]}, '
                    "like the other columns. `decimal` overrides this."
                )
        return settled

    def _refusal(
        self, source: CellSource, line: int, row: dict[str, str], name: str, rule: Rule
    ) -> OddflowError:
        value, place, options = row[name], source.place(line, name), self.options
        as_text = options.fix_as_text(name)
        if isinstance(rule, Numbers) and not rule.trim.unit and numbers.is_number(value):
            return source.refusal(
                place,
                f"{quoted(value)} does not use a decimal {_MARK_NAMES[rule.decimal or '.']} like "
                "the rest of the column. Correct it, set `decimal`, or make it text with `types`.",
                *_decimal_fixes(other_than=options.decimal),
                as_text,
                parameter="decimal",
            )
        fixes = [options.fix_as_missing(value), as_text, options.fix_by_skipping(line, source.unit)]
        fixes.append(SetParameters("Leave all such cells blank", {"unreadable": "empty"}))
        kind = "duration" if isinstance(rule, Durations) else "number"
        if isinstance(rule, Dates):
            kind = f"date like {rule.date_format or 'the others'}"
        cause = (
            f"{quoted(value)} is not a {kind}. Correct it, add it to `missing_values`, make the "
            f"column text with `types`, or leave out the {source.unit} with `skip_rows`."
        )
        if isinstance(rule, Dates):
            cause += " `date_format` gives another spelling."
        elif (
            line <= HEAD_ROWS
            and source.has_header
            and not any(map(numbers.is_number, row.values()))
        ):
            cause += " If the column names are here, set `header_row`."
            fixes.append(SetParameters("The column names are here", {"header_row": line}))
        return source.refusal(place, cause, *fixes, parameter="missing_values")


def _only_widened(before: Rule, after: Rule) -> bool:
    """Whether the values read so far still hold, once cast."""
    if isinstance(before, Numbers) and isinstance(after, Numbers):
        return not before.trim.has_credits or before.trim.minus == after.trim.minus
    return isinstance(before, Durations)


def _decimal_in(form: str | None, value: str) -> Mark | None:
    """A format says nothing of a mark that it lacks: the file may come from somewhere new."""
    form = (form or "").partition(" ")[0]
    if form in NUMBER_FORMATS and ("." if "." in value else ",") in form:
        return "," if form.endswith(",#") else "."
    return None


def _doubt(source: CellSource, place: str, rule: Rule, value: str) -> OddflowError:
    if isinstance(rule, Dates) and rule.asks_about_year:
        forms = {"year": dates.year_first_format(value), "day": dates.spelling(value)}
        cause = (
            f"{quoted(value)} could have the year or the day first, and the other values do not "
            f'settle it. Set `date_format` to "{forms["year"]}" or "{forms["day"]}".'
        )
        fixes = (SetParameters(f"Read the {k} first", {"date_format": f}) for k, f in forms.items())
        return source.refusal(place, cause, *fixes, parameter="date_format")
    if isinstance(rule, Dates):
        cause = f"{dates.doubt_about(value)}."
        return source.refusal(place, cause, *dates.order_fixes(value), parameter="date_format")
    return source.refusal(
        place,
        f"the mark in {quoted(value)} could be a decimal mark or a thousands mark, and no other "
        "value settles it. Set `decimal` to `.` or `,`.",
        *_decimal_fixes(),
        parameter="decimal",
    )


def _decimal_fixes(other_than: Mark | None = None) -> list[SetParameters]:
    return [
        SetParameters(f"The decimal mark is a {word}", {"decimal": mark})
        for mark, word in _MARK_NAMES.items()
        if mark != other_than
    ]
