"""Operators that swap values for others, or turn numbers into ranges."""

import math
import re
from dataclasses import replace

from oddflow.engine.schema import Kind
from oddflow.processes.rapidminer.preparing import nominal_to_numerical
from oddflow.processes.rapidminer.selection import Selection, on_columns
from oddflow.processes.rapidminer.settings import as_number
from oddflow.processes.rapidminer.translation import Data, Translation
from oddflow.processes.rapidminer.variables import Unsupported


def map_values(t: Translation) -> None:
    settings, exa = t.settings, t.inputs.get("exa")
    pairs = [
        *settings.pairs("value_mappings"),
        (settings.text("replace_what"), settings.text("replace_by")),
    ]
    # Such as DBSCAN's clusters, which have other names here.
    ours: dict[str, str] = {}
    for name in (Selection.of(t, exa).names or ()) if exa else ():
        ours |= exa.values.get(name, {}) if exa else {}

    def gap(text: str) -> str:
        return "" if text == "?" else text

    values = {gap(ours.get(old, old)): gap(new) for old, new in pairs if old}
    otherwise = gap(settings.text("default_value"))
    has_default = settings.flag("add_default_mapping")
    _recode(
        t, {"values": values, "otherwise": otherwise if has_default else None}, "text", "number"
    )


def replace_text(t: Translation) -> None:
    # Java writes a group as $1, and a backslash makes the next character plain.
    new = re.sub(
        r"\\(.)|\$(\d)", lambda part: part[1] or f"\\{part[2]}", t.settings.text("replace_by")
    )
    _recode(t, {"pattern": t.settings.text("replace_what"), "replacement": new}, "text")


def discretize(t: Translation) -> None:
    parameters = t.parameters()
    if parameters["method"] == "limits":
        classes = sorted((_limit(limit), name) for name, limit in t.settings.pairs("classes"))
        limits, names = [limit for limit, _ in classes], [name for _, name in classes]
        if limits and math.isfinite(limits[-1]):
            t.differs("values above the last limit are in the last class, and not gaps.")
        parameters |= {"limits": limits[:-1], "names": names}
    elif t.settings.word("range_name_type", "long") == "short":
        bins = min(int(t.settings.number("number_of_bins", 2)), 1001)
        parameters["names"] = [f"range{number + 1}" for number in range(bins)]
    else:
        t.differs('the ranges have names such as "(1.5, 3]". Check any step that names one.')
    _recode(t, parameters, "number")


def nominal_to_binominal(t: Translation) -> None:
    if t.settings.flag("transform_binominal"):
        t.differs("the new columns hold 1 and 0, not true and false.")
        nominal_to_numerical(t)
    else:
        t.differs(
            "it is left out, which is right for columns of two values. To split one with more, "
            "add Nominal to Numerical."
        )
        Selection.ignore(t)
        t.settings.ignore("use_underscore_in_name")
        t.outputs["exa"] = t.take("exa")


def _limit(text: str) -> float:
    if text == "-Infinity":
        raise Unsupported("a class ends at minus infinity. Remove it.")
    return math.inf if text == "Infinity" else as_number(text, "upper_limit")


def _recode(t: Translation, parameters: Data, usual: Kind, *others: Kind) -> None:
    """Our operator takes the regular columns of the `usual` kind, and `others` only by name."""
    exa = t.take("exa")
    names = Selection.of(t, exa).names
    if others and names is None:
        t.differs("it changes columns of text only. Name any others in `columns`.")
    outputs = on_columns(t, exa, parameters, [usual] if names is None else [usual, *others])
    for port, wire in outputs.items():
        values = {name: texts for name, texts in wire.values.items() if name not in (names or ())}
        wire = replace(wire, encoded=wire.encoded and usual == "text", values=values)
        t.outputs[port] = wire if exa.scored else wire.prepared_by(t.node.name)
