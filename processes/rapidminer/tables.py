"""Operators that give a table of another shape."""

import re
from dataclasses import replace

from oddflow.engine.schema import NUMERIC
from oddflow.processes.rapidminer.reshaping import STATISTICS
from oddflow.processes.rapidminer.selection import Selection
from oddflow.processes.rapidminer.translation import Translation
from oddflow.processes.rapidminer.variables import Unsupported
from oddflow.processes.rapidminer.wire import Wire


def pivot(t: Translation) -> None:
    exa, settings = t.take("exa"), t.settings
    if "index_attribute" in settings:  # the older operator, which takes all the other columns
        by, across = [settings.word("group_attribute")], settings.word("index_attribute")
        if not exa.schema.complete:
            raise Unsupported("it spreads columns that the file does not name. Name them in Pivot.")
        values = [name for name in Selection().among(exa) if name not in (*by, across)]
        function = "max"
        t.differs("of several rows for one cell the highest counts, and constant columns stay.")
    else:
        by = re.split("[|\u241e]", settings.word("group_by_attributes"))
        across, wanted = (
            settings.word("column_grouping_attribute"),
            settings.pairs("aggregation_attributes"),
        )
        values, functions = [name for name, _ in wanted], {name for _, name in wanted}
        if len(functions) != 1 or not functions <= STATISTICS.keys():
            raise Unsupported(
                "oddflow's Pivot takes one of the usual aggregations for all columns."
            )
        function = STATISTICS[functions.pop()]
        t.differs('the columns are named like "x_north", not "sum(x)_north".')
    parameters = {
        "by": [exa.column(name) for name in by if name],
        "across": exa.column(across),
        "values": [exa.column(name) for name in values],
        "statistic": function,
    }
    wide = t.add("pivot", parameters | exa.as_calculated, exa=exa)["exa"]
    t.outputs["exa"] = _afresh(wide).spelling(r"^\w+\((.*)\)_", r"\1_")


def de_pivot(t: Translation) -> None:
    exa, wanted = t.take("exa"), t.settings.pairs("attribute_name")
    if len(wanted) != 1:
        raise Unsupported("oddflow's De-Pivot makes one column of values.")
    parameters = t.parameters() | dict(zip(("value_column", "pattern"), wanted[0], strict=True))
    parameters["numbered"] = not t.settings.flag("create_nominal_index")
    long = t.add("de_pivot", parameters | exa.as_calculated, exa=exa)["exa"]
    t.outputs["exa"] = _afresh(long)


def transpose(t: Translation) -> None:
    exa = t.take("exa")
    turned = _afresh(t.add("transpose", {}, exa=exa)["exa"])
    t.differs('the columns are named by the ids alone, or else "row_1" and so on, not "att_1".')
    turned = turned.spelling(r"^att_(\d+)$", r"\1" if exa.holder("id") else r"row_\1")
    t.outputs["exa"] = replace(turned, encoded=exa.numeric)


def correlation_matrix(t: Translation) -> None:
    exa = t.take("exa")
    parameters = t.parameters() | {"columns": Selection.of(t, exa).listed(exa, NUMERIC)}
    t.outputs["matrix"] = _afresh(t.add(t.rule.op, parameters, exa=exa)["matrix"])


def create_table(t: Translation) -> None:
    if t.settings.word("generator_type") != "comma separated text":
        raise Unsupported("oddflow creates a table from typed text only. See Generate Data.")
    t.outputs |= t.add(t.rule.op, t.parameters())


def performance_to_data(t: Translation) -> None:
    t.outputs["exa"] = t.take("per")


def _afresh(wire: Wire) -> Wire:
    """A table whose values are no longer those of a preparation or a detector."""
    return Wire(wire.source, wire.spec, wire.live, wire.names)
