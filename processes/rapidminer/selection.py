"""RapidMiner's column selector, which many operators share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from oddflow.engine.schema import NUMERIC, Column, Kind
from oddflow.processes.rapidminer.translation import Data, Translation
from oddflow.processes.rapidminer.variables import Unsupported
from oddflow.processes.rapidminer.wire import KIND_UNKNOWN, Wire

EVERY_KIND: tuple[Kind, ...] = ("number", "boolean", "text", "date")
_TYPES: dict[str, tuple[Kind, ...]] = {
    "attribute_value": EVERY_KIND,
    **dict.fromkeys(("numeric", "integer", "real"), ("number",)),
    **dict.fromkeys(("nominal", "polynominal", "binominal"), ("boolean", "text")),
    **dict.fromkeys(("non-binominal", "text"), ("text",)),
    **dict.fromkeys(("date_time", "date-time", "date", "time"), ("date",)),
}
_EXACT_TYPES = ("attribute_value", "numeric", "nominal", "date_time")
_KEYS = (
    *("attribute", "attributes", "regular_expression", "except_regular_expression"),
    *("use_except_expression", "value_type", "use_value_type_exception", "except_value_type"),
    *("block_type", "use_block_type_exception", "except_block_type", "numeric_condition"),
    *("select_attribute", "select_subset", "expression", "exclude_expression", "type_of_value"),
)


@dataclass(frozen=True)
class Selection:
    """By names, by pattern or by kind; with none of them, every column."""

    names: list[str] | None = None
    pattern: str | None = None
    kinds: tuple[Kind, ...] = EVERY_KIND
    inverted: bool = False
    special: bool = False
    """It reaches the columns that have a role."""

    @classmethod
    def of(cls, t: Translation, exa: Wire) -> Self:
        settings = t.settings
        settings.ignore(*_KEYS)
        chosen = cls(
            inverted=settings.flag("invert_selection")
            | settings.word("type").startswith("exclude"),
            special=settings.flag("include_special_attributes")
            | settings.flag("also_apply_to_special_attributes_(id,_label..)"),
        )
        match method := settings.word("attribute_filter_type", "all"):
            case "all" | "all attributes":
                return chosen
            case "single" | "one attribute":
                names = [settings.word("attribute" if method == "single" else "select_attribute")]
            case "subset":
                names = settings.word("attributes").split("|")
            case "a subset":
                names = settings.word("select_subset").split("\u241e")
            case "regular_expression" | "regular expression":
                settings.require("use_except_expression", "false")
                settings.require("exclude_expression", "")
                key = "regular_expression" if "_" in method else "expression"
                return replace(chosen, pattern=settings.word(key))
            case "value_type" | "type(s) of values":
                settings.require("use_value_type_exception", "false")
                key = "value_type" if "_" in method else "type_of_value"
                return replace(chosen, kinds=_kinds(t, settings.word(key).split("\u241e")))
            case _:
                raise Unsupported(f'oddflow cannot choose columns by "{method}".')
        return replace(chosen, names=list(dict.fromkeys(exa.column(n) for n in names if n)))

    @staticmethod
    def ignore(t: Translation) -> None:
        """For a selector that the operator's other settings make idle."""
        t.settings.ignore(*_KEYS, "attribute_filter_type", "invert_selection")
        t.settings.ignore("include_special_attributes")

    def among(self, exa: Wire, kinds: Sequence[Kind] = EVERY_KIND) -> list[str]:
        """The chosen columns of those that are known."""
        reached = [c for c in exa.schema if self.special or c.role == "regular"]
        fitting = self._fitting(reached)
        return [c.name for c in reached if (c.name in fitting) != self.inverted and c.kind in kinds]

    def named(self, exa: Wire, kinds: Sequence[Kind] = EVERY_KIND) -> list[str]:
        """The names, less those that it is known not to reach."""
        return [
            name
            for name in self.names or ()
            if (self.special or exa.role(name) == "regular")
            and exa.kind(name) in (*kinds, KIND_UNKNOWN)
        ]

    def listed(self, exa: Wire, kinds: Sequence[Kind] = EVERY_KIND) -> list[str] | None:
        """The chosen columns of `kinds`, or None for all the regular ones."""
        if exa.schema.complete:
            chosen = self.among(exa, kinds)
            return None if chosen and chosen == Selection().among(exa, kinds) else chosen
        if self.names is not None and not self.inverted:
            return self.named(exa, kinds)
        if self.names is not None and not self.named(exa, kinds):
            return None
        shared = {*kinds} & {*self.kinds} - {"boolean"}
        if self.names is None and self.pattern is None:
            if shared == (set() if self.inverted else {*kinds} - {"boolean"}):
                return None
            if not (shared or self.inverted):
                return []
        raise Unsupported(
            "which columns it selects depends on data that the file does not describe. Name them."
        )

    def misses_roles(self, exa: Wire) -> bool:
        """Our operators take a list of columns or the regular ones, and there is no list."""
        return self.special and not exa.schema.complete and (self.names is None or self.inverted)

    def _fitting(self, columns: list[Column]) -> set[str]:
        if self.names is not None:
            return set(self.names)
        if self.pattern is None:
            return {column.name for column in columns if column.kind in self.kinds}
        names = pl.Series([column.name for column in columns], dtype=pl.String)
        try:  # Polars' patterns take linear time, unlike Python's
            return set(names.filter(names.str.contains(f"^(?:{self.pattern})$")))
        except pl.exceptions.ComputeError as error:
            raise Unsupported(f'oddflow has nothing for the pattern "{self.pattern}".') from error


def _kinds(t: Translation, types: list[str]) -> tuple[Kind, ...]:
    types = [name or "attribute_value" for name in types]
    if unknown := [name for name in types if name not in _TYPES]:
        raise Unsupported(f'oddflow has no columns of the type "{unknown[0]}".')
    if {*types} - {*_EXACT_TYPES}:
        t.differs("it selects by number, text or date, as oddflow has no finer types.")
    return tuple(dict.fromkeys(kind for name in types for kind in _TYPES[name]))


def select_attributes(t: Translation) -> None:
    exa = t.take("exa")
    t.outputs["exa"] = selected(t, exa, Selection.of(t, exa))


def selected(t: Translation, exa: Wire, selection: Selection, suffix: str = "") -> Wire:
    parameters = _by_name(exa, selection) if exa.schema.complete else _by_rule(exa, selection)
    return t.add("select_attributes", parameters | exa.as_calculated, suffix, exa=exa)["exa"]


def _by_name(exa: Wire, selection: Selection) -> Data:
    staying = selection.among(exa)
    leaving = replace(selection, inverted=not selection.inverted).among(exa)
    keep = [name for name in staying if exa.role(name) == "regular"]
    if selection.inverted or not keep:
        return {"drop": leaving}
    return {"keep": keep, "drop": [name for name in leaving if exa.role(name) != "regular"]}


def _by_rule(exa: Wire, selection: Selection) -> Data:
    side = "drop" if selection.inverted else "keep"
    reach = {"keep_roles": not selection.special}
    if selection.pattern is not None:
        return {f"{side}_pattern": selection.pattern, **reach}
    if selection.names is None:
        kinds = [kind for kind in EVERY_KIND if (kind in selection.kinds) != selection.inverted]
        if not kinds:
            return {"drop_pattern": ".*", **reach}
        return {} if tuple(kinds) == EVERY_KIND else {"kinds": kinds, **reach}
    # RapidMiner passes over names that the table lacks, and its lists often hold some.
    if selection.inverted:
        names = selection.named(exa)
        return {"drop": names, "ignore_absent": bool(names)}
    if not selection.names:
        return {"drop_pattern": ".*", **reach}
    return {"keep": selection.names, "ignore_absent": True, **reach}


def on_columns(
    t: Translation, exa: Wire, parameters: Data, kinds: Sequence[Kind] = NUMERIC
) -> dict[str, Wire]:
    """Add the rule's operator, for the columns that are selected."""
    selection = Selection.of(t, exa)
    if selection.misses_roles(exa):
        t.differs("it leaves out ids, labels and ignored columns.")
        selection = replace(selection, special=False)
    aside = selection.named(exa, kinds) if selection.inverted and not exa.schema.complete else []
    if not aside:
        names = selection.listed(exa, kinds)
        if names == []:
            t.differs("it selects no column that it can work on, so it is left out.")
            return {"exa": exa}
        return t.add(t.rule.op, {**parameters, "columns": names}, exa=exa)
    # All but some of the columns, which only the run will know: those sit the step out.
    exa = with_roles(t, exa, dict.fromkeys(aside, "ignore"), "exceptions")
    outputs = t.add(t.rule.op, parameters, exa=exa)
    restored = with_roles(t, outputs["exa"], dict.fromkeys(aside, "regular"), "restored")
    return outputs | {"exa": restored}


def with_roles(t: Translation, exa: Wire, roles: Data, suffix: str = "") -> Wire:
    if not exa.schema.complete:
        exa = replace(exa, spec=exa.schema.with_columns(_unheard_of(exa, roles)))
    changed = t.add("set_role", {"roles": roles}, suffix, exa=exa)["exa"]
    return replace(changed, encoded=changed.encoded and "regular" not in roles.values())


def _unheard_of(exa: Wire, names: Data) -> Iterator[Column]:
    return (Column(name, KIND_UNKNOWN) for name in names if name not in exa.schema)
