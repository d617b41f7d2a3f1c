"""Operators that order, pick, combine or sum up rows."""

from dataclasses import replace

from oddflow.engine.schema import NUMERIC
from oddflow.operators.expressions.syntax import quoted
from oddflow.processes.rapidminer.preparing import generated
from oddflow.processes.rapidminer.selection import EVERY_KIND, Selection, on_columns
from oddflow.processes.rapidminer.settings import Setting, as_number
from oddflow.processes.rapidminer.translation import Data, Translation
from oddflow.processes.rapidminer.variables import Unsupported

RANDOM = "random numbers differ from RapidMiner's, so the same seed gives another draw."

STATISTICS = {"average": "mean", "minimum": "min", "maximum": "max", "standard_deviation": "std"}
STATISTICS |= {name: name for name in ("sum", "median", "mode", "count")}
STATISTICS |= {"count (ignoring missings)": "count"}


def sort(t: Translation) -> None:
    exa, settings = t.take("exa"), t.settings
    single = settings.text("attribute_name"), settings.word("sorting_direction")
    pairs = [single, *settings.pairs("sort_by")]
    falling = {exa.column(name): way.startswith("de") for name, way in pairs if name}
    first = next(iter(falling.values()), False)
    if any(falling.values()):
        t.differs("gaps come last, though the order is descending.")
    parameters = {
        "by": list(falling),
        "descending": first,
        "reverse": [name for name, falls in falling.items() if falls != first],
        "as_text": [name for name in falling if exa.kind(name) == "text"],
    }
    t.outputs |= t.add("sort", parameters | exa.as_calculated, exa=exa)


def sample(t: Translation) -> None:
    exa = t.take("exa")
    sizes = {
        "absolute": ("rows", Setting("sample_size", 100)),
        "relative": ("share", Setting("sample_ratio", 0.1)),
        "probability": ("share", Setting("sample_probability", 0.1)),
    }
    t.settings.ignore(*(key for _, s in sizes.values() for key in (s.key, f"{s.key}_per_class")))
    name, size = t.settings.choice("sample", "absolute", sizes)
    stratify = exa.holder("label") if t.node.kind.endswith("stratified") else None
    if t.node.kind.endswith("stratified") and not stratify:
        t.differs("no label is known here, so it is not stratified. Name one in `stratify`.")
    parameters = {name: t.settings.value(size), "stratify": stratify, **t.seed()}
    t.outputs |= t.add("sample", parameters, exa=exa)


def split_data(t: Translation) -> None:
    pairs = t.settings.pairs("partitions")
    ratios = [as_number(t.variables.expanded(ratio), "ratio") for _, ratio in pairs]
    if not (2 <= len(ratios) <= 3 and min(ratios) > 0):
        raise Unsupported("Split Data makes two or three parts, each with a share above 0.")
    shares = [round(ratio / sum(ratios), 12) for ratio in ratios]
    ports = ("train", "val", "test") if len(shares) == 3 else ("train", "test")
    shuffle = not t.settings.word("sampling_type").startswith("linear")
    if shuffle:
        t.differs(RANDOM)
    parameters = {"train": shares[0], "val": shares[1] if "val" in ports else 0, "shuffle": shuffle}
    parts = t.add("split_data", parameters | t.seed(), exa=t.take("exa"))
    t.outputs |= {f"partition_{place}": parts[port] for place, port in enumerate(ports, 1)}


def remove_duplicates(t: Translation) -> None:
    if not t.settings.flag("treat_missing_values_as_duplicates"):
        t.differs("two gaps count as equal.")
    t.outputs |= on_columns(t, t.take("exa"), {}, EVERY_KIND)


def append(t: Translation) -> None:
    tables = list(t.take_all().values())
    if not tables:
        raise Unsupported("no table is connected to it.")
    first, *others = tables
    more = {f"exa_{number}": table for number, table in enumerate(others, 2)}
    t.outputs["exa"] = t.add("append", {}, exa=first, **more)["exa"] if more else first


def join(t: Translation) -> None:
    left, right, settings = t.take("left"), t.take("right"), t.settings
    pairs = [(left.column(a), right.column(b)) for a, b in settings.pairs("key_attributes")]
    if settings.flag("use_id_attribute_as_key", True):
        ids = left.holder("id"), right.holder("id")
        pairs = [(ids[0], ids[1])] if ids[0] and ids[1] else []
    elif settings.flag("keep_both_join_attributes"):
        t.differs("only the left table's keys are kept.")
    settings.ignore("keep_both_join_attributes")
    keys, right_keys = [a for a, _ in pairs], [b for _, b in pairs]
    parameters = {
        **t.parameters(),
        "keys": keys,
        "right_keys": right_keys if right_keys != keys else None,
    }
    exa = t.add("join", parameters, left=left, right=right)["exa"]
    # Join plans only for what is certain. Later operators need to know of the right's roles.
    added = (c for c in right.schema if c.role != "regular" and c.name not in exa.schema)
    known = exa.schema.with_columns(c for c in added if c.name not in right_keys)
    t.outputs["exa"] = replace(exa, spec=known).spelling("_from_ES2$", "_2")


def aggregate(t: Translation) -> None:
    exa, settings = t.take("exa"), t.settings
    wanted = list(settings.pairs("aggregation_attributes"))
    selection = Selection.of(t, exa) if settings.flag("use_default_aggregation") else None
    by = [exa.column(name) for name in settings.word("group_by_attributes").split("|") if name]
    function = settings.word("default_aggregation_function", "average")
    if selection:
        kinds = EVERY_KIND if function.startswith(("count", "mode")) else NUMERIC
        names = selection.among(exa, kinds) if exa.schema.complete else selection.listed(exa, kinds)
        if names is None:
            raise Unsupported("it sums up columns that the file does not name. Name them.")
        wanted += [(name, function) for name in names if name not in (*by, *dict(wanted))]
    else:
        Selection.ignore(t)
    distinct = settings.flag("only_distinct")
    parameters: Data = {"by": by, "count_rows": False, **exa.as_calculated}
    ours = {}
    for theirs, function in wanted:
        statistic = STATISTICS.get(function)
        if distinct and statistic not in ("min", "max"):
            statistic = "distinct" if statistic == "count" else None
        if statistic is None:
            raise Unsupported(f'oddflow has no aggregation like "{function}" as it is used here.')
        parameters.setdefault(statistic, []).append(exa.column(theirs))
        ours[f"{function.partition(' ')[0]}({theirs})"] = f"{statistic}({exa.column(theirs)})"
    if weight := exa.their_holder("weight"):
        parameters["weight"] = weight
        if parameters.keys() & {"median", "mode", "std"}:
            t.differs("weights count in sums, averages and counts only.")
    result = t.add("aggregate", parameters, exa=exa)["exa"]
    result = replace(result, prepared=frozenset(), scored=False, encoded=False, roles={})
    # RapidMiner gives a group of one the deviation 0.
    if deviations := [f"std({name})" for name in parameters.get("std", ())]:
        result = generated(t, result, {n: f"coalesce({quoted(n)}, 0)" for n in deviations}, "std")
    t.outputs["exa"] = result.calling(ours)
