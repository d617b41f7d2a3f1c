"""Operators that change or add columns."""

import re
from collections.abc import Sequence
from dataclasses import replace

from oddflow.engine.errors import named
from oddflow.engine.schema import NUMERIC, Kind
from oddflow.operators.expressions.syntax import quoted
from oddflow.processes.rapidminer.expression import as_text, column_term, translated
from oddflow.processes.rapidminer.selection import (
    EVERY_KIND,
    Selection,
    on_columns,
    selected,
    with_roles,
)
from oddflow.processes.rapidminer.settings import as_number, is_number
from oddflow.processes.rapidminer.translation import Data, Translation, Wires
from oddflow.processes.rapidminer.variables import Unsupported
from oddflow.processes.rapidminer.wire import AVERAGE_PATH, Wire

_FILLERS = {"average": "mean", "minimum": "minimum", "maximum": "maximum"}
_FILLERS |= {"zero": "value", "value": "value", "none": "none"}
_FILLABLE: tuple[Kind, ...] = ("number", "boolean", "text")
_ACROSS = {"sum": "sum", "average": "mean", "minimum": "min", "maximum": "max", "count": "count"}
_ACROSS |= {"median": "median", "standard_deviation": "std"}


def set_role(t: Translation) -> None:
    exa, settings = t.take("exa"), t.settings
    first = settings.text("attribute_name") or settings.text("name"), settings.word("target_role")
    pairs = [first, *settings.pairs("set_additional_roles"), *settings.pairs("set_roles")]
    roles: Data = {}
    holders: dict[str, str | None] = dict(exa.roles)
    # A column that loses its role was dropped up to 5.3.13, and the newest operator keeps it apart.
    is_newest = "set_roles" in t.node.lists
    displaced = "regular" if t.node.compatibility >= (5, 3, 14) and not is_newest else "ignore"
    for name, role in ((exa.column(name), role) for name, role in pairs if name):
        if role in ("outlier", "prediction") and name == exa.their_holder(AVERAGE_PATH):
            continue  # the score has that role, the right way up
        holder = holders[role] if role in holders and roles else exa.their_holder(role)
        holders = {other: None if held == name else held for other, held in holders.items()}
        if role not in ("", "regular") and not (is_newest and role == "id"):
            if holder and holder != name and (holder not in roles or holders.get(role) == holder):
                roles[holder] = displaced
            holders[role] = name
        roles[name] = _role(t, exa, name, role)
    theirs = {role: name for role, name in holders.items() if name}
    t.outputs["exa"] = replace(with_roles(t, exa, roles), roles=theirs)


def _role(t: Translation, exa: Wire, name: str, theirs: str) -> str:
    if theirs in ("", "regular", "id", "label", "cluster"):
        return theirs or "regular"
    if theirs == "outlier":
        return "outlier" if name in exa.flags else "score"
    if theirs in ("prediction", "score") and exa.role(name) == "score":
        return "score"
    t.differs(f'the role "{theirs}" becomes `ignore`: the column is only carried along.')
    return "ignore"


def rename(t: Translation) -> None:
    exa, settings = t.take("exa"), t.settings
    pairs = [
        (settings.text("old_name"), settings.text("new_name")),
        *settings.pairs("rename_additional_attributes"),
        *settings.pairs("rename attributes"),
    ]
    settings.require("from_attribute", "")
    settings.ignore("to_attribute")
    names = {}
    for old, new in pairs:
        if old:
            ours = exa.column(old)
            exa = replace(exa, names={a: b for a, b in exa.names.items() if a not in (old, new)})
            exa = exa if new == ours else exa.making_way_for(new)
            names[ours] = exa.names.get(new, new)
    flags = {names.get(name, name): texts for name, texts in exa.flags.items()}
    values = {names.get(name, name): texts for name, texts in exa.values.items()}
    renamed = t.add("rename", {"names": names}, exa=exa)["exa"]
    roles = {role: names.get(name, name) for role, name in exa.roles.items()}
    t.outputs["exa"] = replace(renamed, flags=flags, values=values, roles=roles)


def order_attributes(t: Translation) -> None:
    t.outputs["exa"] = exa = t.take("exa")
    names = [exa.column(name) for name in t.settings.word("attribute_ordering").split("|") if name]
    if t.settings.word("handle_unmatched") == "remove" and names:
        t.settings.require("use_regular_expressions", "false")
        t.outputs["exa"] = selected(t, exa, Selection(names))


def normalize(t: Translation) -> None:
    exa, parameters = t.take("exa"), t.parameters()
    selection, score = Selection.of(t, exa), exa.holder("score")
    if parameters["method"] == "range":
        t.differs("a constant column becomes `min`, not its value clamped to the range.")
    elif parameters["method"] == "robust_z_score":
        t.differs(
            "a column with equal quartiles is divided by its standard deviation. RapidMiner makes "
            "it 0 throughout, which hides its outliers."
        )
    outputs = on_columns(t, exa, parameters)
    if score and score in selection.among(exa):
        exa = outputs["exa"]
        if selection.misses_roles(t.take("exa")):
            exa = t.add(t.rule.op, parameters | {"columns": [score]}, "score", exa=exa)["exa"]
        # A scored table shows the original of whatever was scaled, so the score is set for good.
        outputs["exa"] = generated(t, exa.prepared_by(t.node.name), {score: quoted(score)}, "keep")
    _prepared(t, outputs)


def replace_missing_values(t: Translation) -> None:
    exa, settings = t.take("exa"), t.settings
    value = settings.word("replenishment_value")

    def filler(theirs: str) -> Data:
        if theirs not in _FILLERS:
            raise Unsupported(f'oddflow cannot fill gaps with "{theirs}".')
        if theirs in ("zero", "minimum", "maximum") and not exa.numeric:
            filling = '"0"' if theirs == "zero" else "its most frequent value"
            t.differs(f"a gap in a column of text is filled with {filling}.")
        given = as_number(value, "value") if is_number(value) else value
        if theirs == "value" and not exa.numeric:
            t.differs("dates keep their gaps.")
        return {
            "method": _FILLERS[theirs],
            "value": given if theirs == "value" else 0,
            "keep_whole": t.node.compatibility >= (5, 2, 1),
            "fill_dates": not exa.numeric,
        }

    default = settings.word("default", "average")
    exceptions: dict[str, list[str]] = {}
    for name, method in settings.pairs("columns"):
        exceptions.setdefault(method, []).append(exa.column(name))
    if exceptions.pop("none", None) and default != "none":
        raise Unsupported("it leaves the gaps in some columns. Name the others instead.")
    outputs = {"exa": exa}
    for method, names in exceptions.items():
        outputs = t.add(t.rule.op, {**filler(method), "columns": names}, method, exa=outputs["exa"])
    if default == "none":
        Selection.ignore(t)
    else:
        kinds = EVERY_KIND if default in ("minimum", "maximum") else _FILLABLE
        outputs = on_columns(t, outputs["exa"], filler(default), kinds)
    _prepared(t, outputs)


def nominal_to_numerical(t: Translation) -> None:
    exa, parameters = t.take("exa"), t.parameters()
    selection = Selection.of(t, exa)
    outputs = on_columns(t, exa, parameters, ["text"])
    encoded = outputs["exa"].spelling(" = ", "=")
    if t.settings.flag("use_underscore_in_name"):
        t.differs('new columns are named like "site=north", not "site_north".')
        for name in selection.names or selection.among(exa, ["text"]):
            encoded = encoded.spelling(f"^({re.escape(name)})_", r"\1=")
    if exa.schema.complete:
        left = {*Selection().among(exa, ["text", "date"])} - {*selection.among(exa, ["text"])}
        encoded = replace(encoded, encoded=not left)
    elif selection.names is None and selection.pattern is None:
        encoded = replace(encoded, encoded=True)
    _prepared(t, outputs | {"exa": encoded})


def project(t: Translation) -> None:
    """Principal components, or singular vectors."""
    parameters = t.parameters()
    kept = t.settings.choice(
        "dimensionality_reduction",
        "keep variance" if parameters["centre"] else "fixed number",
        {"none": "", "keep variance": "variance", "keep percentage": "variance"}
        | {"fixed number": "components"},
    )
    size = {kept: parameters[kept]} if kept else {"variance": 1}
    outputs = t.add("pca", {**size, "centre": parameters["centre"]}, exa=t.take("exa"))
    exa = replace(outputs["exa"], encoded=True).spelling(r"^svd_(\d+)$", r"pc_\1")
    _prepared(t, outputs | {"exa": exa})


def generate_attributes(t: Translation) -> None:
    t.outputs["exa"] = exa = t.take("exa")
    batches: list[dict[str, str]] = [{}]
    texts: set[str] = set()
    for theirs, text in t.settings.pairs("function_descriptions"):
        term = translated(t, text, exa)

        exa = exa.making_way_for(theirs)
        name = exa.column(theirs)
        flags = {other: texts for other, texts in exa.flags.items() if other != name}
        exa = replace(exa, flags=flags, encoded=exa.numeric and not term.is_text)
        if name in batches[-1]:  # a step can set each column only once
            batches.append({})
        batches[-1][name] = term.text
        texts = texts | {name} if term.is_text else texts - {name}
    for place, attributes in enumerate(batches):
        exa = generated(t, exa, attributes, "again" if place else "")
    exa = exa.with_texts(sorted(texts))
    keeps = [t.settings.flag(key, True) for key in ("keep_all", "keep_all_columns")]
    if not all(keeps):
        exa = selected(t, exa, Selection([name for batch in batches for name in batch]), "only")
    t.outputs["exa"] = exa


def generate_aggregation(t: Translation) -> None:
    exa, settings = t.take("exa"), t.settings
    selection = Selection.of(t, exa)
    if selection.inverted and selection.names and not exa.schema.complete:
        # These names are there to keep results out, which their roles do already.
        results = ("id", "label", "cluster", "outlier")
        selection = replace(selection, names=[n for n in selection.names if n not in results])
    names = selection.listed(exa, NUMERIC)
    if names == []:
        raise Unsupported("it selects no column of numbers.")
    columns = ", ".join(map(quoted, names or ()))
    function = settings.choice("aggregation_function", "sum", _ACROSS)
    formula = f"{function}({columns}{', None' * (len(names or ()) == 1)})"  # one alone is refused
    if not settings.flag("ignore_missings", True):
        formula = f"None if missing({columns}) else {formula}"
    exa = exa.making_way_for(settings.text("attribute_name"))
    name = exa.column(settings.text("attribute_name"))
    exa = generated(t, exa, {name: formula})
    if not settings.flag("keep_all", True):
        exa = selected(t, exa, Selection(names or [name], inverted=bool(names)), "only")
    t.outputs["exa"] = exa


def generate_copy(t: Translation) -> None:
    exa = t.take("exa").making_way_for(t.settings.text("new_name"))
    old, new = (exa.column(t.settings.text(key)) for key in ("attribute_name", "new_name"))
    t.outputs["exa"] = generated(t, replace(exa, encoded=False), {new: quoted(old)})


def parse_numbers(t: Translation) -> None:
    t.outputs["exa"] = exa = t.take("exa")
    names = _each(t, exa, ["text"])
    if names is None:
        t.differs("it is left out, as Read already takes columns of numbers for numbers.")
        return
    mark = t.settings.choice("decimal_character", ".", {".": ".", ",": ","})
    grouping = t.settings.word("grouping_character", ",")
    formula = "text({})"
    if t.settings.flag("grouped_digits") and re.fullmatch("[,.' ]", grouping):
        formula = f'replace({formula}, "{grouping}", "")'
    formula = f'replace({formula}, ",", ".")' if mark == "," else formula
    formula = "number({})" if formula == "text({})" else f"number({formula})"
    t.differs("text that is no number becomes a gap.")
    t.outputs["exa"] = generated(t, exa, {name: formula.format(quoted(name)) for name in names})


def numerical_to_text(t: Translation) -> None:
    exa = t.take("exa")
    names = _each(t, exa, NUMERIC)
    if names is None:
        raise Unsupported("it converts columns that the file does not name. Set Read's `types`.")
    attributes = {name: as_text(column_term(name, exa)).text for name in names}
    exa = generated(t, replace(exa, encoded=False), attributes)
    t.outputs["exa"] = exa.with_texts(names)


def generate_id(t: Translation) -> None:
    exa = t.take("exa")
    if t.settings.flag("create_nominal_ids"):
        t.differs('the ids are numbers, not text such as "id_1".')
    if earlier := [column.name for column in exa.schema.with_role("id")]:
        t.differs(f"the earlier {named('id', earlier, 'is', 'are')} kept and ignored.")
        exa = with_roles(t, exa, dict.fromkeys(earlier, "ignore"), "earlier")
    exa = t.add("generate_id", {"start": t.settings.number("offset", 0) + 1}, exa=exa)["exa"]
    t.outputs["exa"] = exa.calling({"id": exa.holder("id") or "id"})


def _each(t: Translation, exa: Wire, kinds: Sequence[Kind]) -> list[str] | None:
    """The selected columns by name, if they can be known."""
    selection = Selection.of(t, exa)
    return selection.among(exa, kinds) if exa.schema.complete else selection.listed(exa, kinds)


def generated(t: Translation, exa: Wire, attributes: Data, suffix: str = "") -> Wire:
    parameters = {"attributes": attributes, **exa.as_calculated}
    made = t.add("generate_attributes", parameters, suffix, exa=exa)["exa"]
    # A scored table would show what was there before a column was overwritten.
    overwrites = any(quoted(name) in text for name, text in attributes.items())
    return made.prepared_by(t.node.name) if overwrites and not exa.scored else made


def _prepared(t: Translation, outputs: Wires) -> None:
    t.outputs |= {port: wire.prepared_by(t.node.name) for port, wire in outputs.items()}
