"""Operators that direct the flow, most of them by holding a process."""

import math
from dataclasses import replace
from pathlib import PureWindowsPath

from oddflow.engine.errors import named
from oddflow.engine.model import AnomalyModel, ClusterModel, ModelSpec
from oddflow.engine.process.document import INPUTS, UNSUPPORTED
from oddflow.engine.schema import UNKNOWN, Schema
from oddflow.processes.rapidminer.ports import port_name
from oddflow.processes.rapidminer.readers import unbound
from oddflow.processes.rapidminer.rmp import WALL, Canvas
from oddflow.processes.rapidminer.settings import Settings, as_number, fields
from oddflow.processes.rapidminer.translation import Body, Translation, Wires
from oddflow.processes.rapidminer.variables import Unsupported
from oddflow.processes.rapidminer.wire import NOTHING, Wire

_MOST_VALUES = 1_000
_SCALES = {"linear": 1, "quadratic": 2}


def multiply(t: Translation) -> None:
    t.outputs |= dict.fromkeys(t.wanted, t.take("exa"))


def left_out(t: Translation) -> None:
    """For what has no effect on any result: each input goes straight to its output."""
    t.outputs |= t.take_all()
    t.settings.ignore(*t.node.values, *t.node.lists)


def set_macros(t: Translation) -> None:
    single = t.settings.text("macro"), t.settings.text("value")
    for macro, value in [single, *t.settings.pairs("macros")]:
        if macro and t.node.enabled:
            if t.variables.undefined(value):
                t.variables.forget(macro)
            else:
                t.variables.define(macro, t.variables.expanded(value))
    t.outputs |= t.take_all()


def subprocess(t: Translation) -> None:
    _enclose(t, _body(t))


def handle_exception(t: Translation) -> None:
    subprocess(t)
    t.settings.ignore("exception_macro", "add_details_to_log")
    if any(canvas.nodes for canvas in t.node.canvases[1:]):
        catch = replace(t.node, canvases=t.node.canvases[1:]).as_data()
        reason = "this is its Catch side, and oddflow does not catch errors."
        entries = {"bypass": True, "original": t.node.kind, "reason": reason, "settings": catch}
        t.put(UNSUPPORTED, entries, {}, "catch")


def loop_parameters(t: Translation) -> None:
    body = _body(t)
    sources = [wire.source for wire in body.outputs.values()]
    judges = (inner for inner in body.translations.values() if inner.rule.op.startswith("evaluate"))
    judge = next((inner for inner in judges if f"{inner.name}.per" in sources), None)
    if judge is None:
        raise Unsupported("Loop Parameters needs an evaluation of clusters or scores to judge by.")
    metric = "auc"
    if judge.rule.op == "evaluate_clusters":
        criterion = judge.settings.word("main_criterion")
        metric = "davies_bouldin" if criterion == "Davies Bouldin" else "sum_of_squares"
    grid = dict(_axis(t, body, key, values) for key, values in t.settings.pairs("parameters"))
    if not grid:
        raise Unsupported("it varies no parameter.")
    judged = f"{judge.name}.per"
    body.data["outputs"]["per"] = judged
    _enclose(t, body, grid=grid, metric=metric)
    # Where RapidMiner collects each round's performance, the table of results has them all.
    collected = [port for port, wire in body.outputs.items() if wire.source == judged]
    results = Wire(f"{t.name}.results", live=t.node.enabled)
    t.outputs |= {
        p: results for p in t.wanted if p not in t.outputs or (p in collected and p != "per")
    }


def cross_validation(t: Translation) -> None:
    testing = (node.kind for canvas in t.node.canvases[1:] for node in canvas.nodes if node.enabled)
    if not all(kind.endswith(("apply_model", "Generate ROC", "multiply")) for kind in testing):
        raise Unsupported("oddflow validates detectors only, by Apply Model and Generate ROC.")
    body = _body(t)
    model = body.outputs.get("mod", NOTHING)
    if not (isinstance(model.spec, ModelSpec) and issubclass(model.spec.type, AnomalyModel)):
        raise Unsupported("oddflow validates detectors only, and this trains none.")
    judges = (node for canvas in t.node.canvases[1:] for node in canvas.nodes)
    label = next(filter(None, (n.values.get("label value for outliers") for n in judges)), None)
    shuffle = not t.settings.word("sampling_type").startswith("linear")
    parameters = t.parameters() | {"shuffle": shuffle} | (t.seed() if shuffle else {})
    body.data["outputs"] = {"mod": model.source}
    _enclose(t, body, **parameters, **({"outlier_label": label} if label else {}))
    per = Wire(f"{t.name}.per", live=t.node.enabled)
    t.outputs |= {
        **dict.fromkeys(("performance_1", "averagable_1"), per),
        "test_result_set": replace(model, source=f"{t.name}.exa", spec=UNKNOWN, live=per.live),
        "exa": t.take("exa"),
    }


def loop_files(t: Translation) -> None:
    settings, variables = t.settings, t.variables
    folder = settings.word("directory")
    path = unbound(t, folder, PureWindowsPath(folder).name or "folder", "folder")
    path += "/**" * settings.flag("recursive")
    pattern = settings.word("filter") or settings.word("filter_by_regex")
    glob = settings.word("filter_by_glob")
    if "filter" not in settings and settings.word("filter_type", "glob") == "glob":
        pattern = ""
    else:
        glob = ""
    for key, usual, ours in (
        ("macro_for_file_name", "file_name", "file_name"),
        ("file_name_macro", "file_name", "file_name"),
        ("file_path_macro", "file_path", "file"),
    ):
        variables.bind(settings.word(key, usual), ours)
    body = _body(t, file_object=Wire(""))
    written = variables.written(f"{path}/{glob or '*'}")
    _enclose(
        t,
        body,
        path=written,
        file_column="",
        **({"name_pattern": variables.written(pattern)} if pattern else {}),
    )


def execute_process(t: Translation) -> None:
    location = t.settings.word("process_location")
    path = unbound(t, location, location.rpartition("/")[2], "process")
    given = {name: t.variables.written(value) for name, value in t.settings.pairs("macros")}
    entries = {"path": t.variables.written(path), **({"vars": given} if given else {})}
    t.put(t.rule.op, entries, inputs := t.take_all())
    if inputs:
        t.differs(f"in that process, replace the first Read steps by {named('input', inputs)}.")
    t.outputs |= {port: Wire(f"{t.name}.{port}", live=t.node.enabled) for port in t.wanted}


def _body(t: Translation, **supplied: Wire) -> Body:
    """`supplied` are the inner ports that our step has no wire for."""
    canvas, given = next(iter(t.node.canvases), Canvas()), t.take_all()
    if not t.node.enabled:  # it is mostly unplugged, and its inside should work once it is not
        used = (port_name(start.port) for start in canvas.feeds.values() if start.node == WALL)
        given = {port: Wire("") for port in used if port not in supplied} | given
    inside = {p: replace(wire, source=f"{INPUTS}.{p}", live=True) for p, wire in given.items()}
    body = t.surroundings.convert(canvas, inside | supplied, t.surroundings)
    if inside:
        types = {port: _port_type(wire) for port, wire in inside.items()}
        body = body._replace(data={"inputs": types} | body.data)
    t.remarks += [remark._replace(step=f"{t.name}/{remark.step}") for remark in body.remarks]
    return body


def _enclose(t: Translation, body: Body, **parameters: object) -> None:
    t.put(t.rule.op, {**parameters, "body": body.data}, t.take_all())
    outputs: Wires = {
        port: replace(wire, source=f"{t.name}.{port}", live=t.node.enabled)
        for port, wire in body.outputs.items()
    }
    first, given = next(iter(outputs), ""), next(iter(t.take_all().values()), NOTHING)
    tables = isinstance(given.spec, Schema) and isinstance(outputs.get(first, NOTHING).spec, Schema)
    if first and tables and not t.node.enabled and t.rule.op == "subprocess":
        outputs[first] = replace(given, source=outputs[first].source)  # which it hands on
    t.outputs |= outputs


def _port_type(wire: Wire) -> str:
    if isinstance(wire.spec, Schema):
        return "exa"
    return "clu" if issubclass(wire.spec.type, ClusterModel) else "mod"


def _axis(t: Translation, body: Body, key: str, text: str) -> tuple[str, list[object]]:
    """From `Clustering.k` and its values to ours."""
    *operator, parameter = fields(key)
    inner = body.translations.get(".".join(operator))
    settings = inner.rule.settings.items() if inner and inner.name in inner.steps else ()
    for ours, setting in settings:
        if inner and setting.key == parameter and not isinstance(setting.default, bool):
            whole = isinstance(setting.default, int)
            texts = _values(t.variables.expanded(text), whole)
            nodes = (replace(inner.node, values={parameter: value}) for value in texts)
            values = (Settings(node, t.variables).value(setting) for node in nodes)
            return f"{inner.name}.{ours}", list(dict.fromkeys(values))
    raise Unsupported(f'it varies "{key}", which the import cannot follow.')


def _values(text: str, whole: bool) -> list[str]:
    """A list, or a range such as `[1;10;9;linear]`: from, to, the number of steps and the scale."""
    if not text.startswith("["):
        if len(listed := fields(text, ",")) > _MOST_VALUES:
            raise Unsupported(f"it tries over {_MOST_VALUES:,} values of one parameter.")
        return listed
    parts = [*text.strip("[]").split(";"), "linear"]
    if len(parts) < 4:
        raise Unsupported(f'the range "{text}" makes no sense.')
    low, high, steps = (as_number(part, "parameters") for part in parts[:3])
    logarithmic = parts[3] == "logarithmic" and min(low, high) > 0
    if not (1 <= steps < _MOST_VALUES and (logarithmic or parts[3] in _SCALES)):
        raise Unsupported(f'oddflow has nothing for the range "{text}".')
    shares = [step / steps for step in range(int(steps) + 1)]
    values = (
        low * (high / low) ** share
        if logarithmic
        else low + (high - low) * share ** _SCALES[parts[3]]
        for share in shares
    )
    return [f"{math.floor(v + 0.5) if whole and math.isfinite(v) else v:.12g}" for v in values]
