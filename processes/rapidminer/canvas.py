"""Converting one canvas: following its connections, and leaving placeholders."""

from dataclasses import replace
from graphlib import CycleError

from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.model import ClusterModel, Model, ModelSpec
from oddflow.engine.ports import Spec
from oddflow.engine.process.document import INPUTS, MOST_STEPS, UNSUPPORTED
from oddflow.engine.process.graph import in_order
from oddflow.engine.schema import UNKNOWN
from oddflow.processes.rapidminer.mapping import rule_for
from oddflow.processes.rapidminer.placing import placed
from oddflow.processes.rapidminer.ports import port_name
from oddflow.processes.rapidminer.rmp import WALL, Canvas, End, Node
from oddflow.processes.rapidminer.translation import (
    Body,
    Remark,
    Rule,
    Surroundings,
    Translation,
    Wires,
    in_port_order,
    step_name,
)
from oddflow.processes.rapidminer.variables import Unsupported, unused
from oddflow.processes.rapidminer.wire import NOTHING, Wire, joined

_MODELS: dict[str, Spec] = {"mod": ModelSpec(Model), "clu": ModelSpec(ClusterModel)}


def convert_canvas(canvas: Canvas, inputs: Wires, surroundings: Surroundings) -> Body:
    return _Converter(canvas, inputs, surroundings).body()


class _Converter:
    def __init__(self, canvas: Canvas, inputs: Wires, surroundings: Surroundings) -> None:
        self.canvas, self.inputs, self.surroundings = canvas, inputs, surroundings
        self.taken = {INPUTS}
        self.names: dict[str, str] = {}
        for node in canvas.nodes:
            self.names[node.name] = unused(step_name(node.name), self.taken, " ")
            self.taken.add(self.names[node.name])
        self.feeds: dict[str, dict[str, End]] = {name: {} for name in (WALL, *self.names)}
        self.wanted: dict[str, dict[str, list[End]]] = {name: {} for name in self.feeds}
        for end, start in canvas.feeds.items():
            self.feeds[end.node][port_name(end.port)] = start
            self.wanted[start.node].setdefault(port_name(start.port), []).append(end)
        self.done: dict[str, Translation] = {}

    def body(self) -> Body:
        for node in self.ordered():
            self.done[node.name] = self.translated(node)
        translations = list(self.done.values())
        arriving = in_port_order(self.arriving(WALL))
        if sum(len(t.steps) for t in translations) > MOST_STEPS:
            raise OddflowError(f"it would be past the limit of {MOST_STEPS:,} steps. Split it up.")
        outputs = {port: wire for port, wire in arriving.items() if wire.live and wire.source}
        data = {
            "steps": {name: step for t in translations for name, step in t.steps.items()},
            "outputs": {port: wire.source for port, wire in outputs.items()},
            **placed(translations, self.canvas.notes, len(self.inputs)),
        }
        remarks = [remark for t in translations for remark in t.remarks]
        return Body(
            {key: value for key, value in data.items() if value}, outputs, self.done, remarks
        )

    def ordered(self) -> list[Node]:
        """In the order of the file, which decides what macros hold, as far as wires allow."""
        nodes = {node.name: node for node in self.canvas.nodes}
        feeders = {name: {end.node for end in self.feeds[name].values()} - {WALL} for name in nodes}
        try:
            return [nodes[name] for name in in_order(feeders)]
        except CycleError as error:
            cycle = listed(error.args[1][1:])
            raise OddflowError(f"{cycle} are connected in a circle. Remove a wire.") from error

    def arriving(self, name: str) -> Wires:
        def wire(start: End) -> Wire:
            given = self.inputs if start.node == WALL else self.done[start.node].outputs
            return given.get(port_name(start.port), NOTHING)

        return {port: wire(start) for port, start in self.feeds[name].items()}

    def translated(self, node: Node) -> Translation:
        inputs = self.arriving(node.name)
        dead = [port for port, wire in inputs.items() if not wire.live]
        # One of several numbered inputs may well stay empty.
        spare = all(port[-1].isdigit() for port in dead) and len(dead) < len(inputs)
        starved = node.enabled and bool(dead) and not spare
        if node.enabled and spare:
            inputs = {port: wire for port, wire in inputs.items() if wire.live}
        t = self.attempt(replace(node, enabled=node.enabled and not starved), inputs)
        if not t.node.enabled:
            t.remarks.clear()
        if starved:
            t.differs("it is bypassed, as nothing reaches it.")
        return t

    def attempt(self, node: Node, inputs: Wires) -> Translation:
        def started(rule: Rule) -> Translation:
            t = Translation(
                node, self.names[node.name], rule, inputs, self.taken, self.surroundings
            )
            t.wanted = self.wanted[node.name]
            return t

        try:
            if not (rule := rule_for(node.kind)):
                raise Unsupported("oddflow has no operator that does the same.")
            t = started(rule.as_of(node.compatibility))
            t.build()
            _complete_outputs(t)
        except Unsupported as reason:
            t = started(Rule())
            _leave_placeholder(t, str(reason))
        return t


def _complete_outputs(t: Translation) -> None:
    """RapidMiner's operators also hand on their inputs, and call a cluster model by two names."""
    model = t.outputs.get("clu") or t.inputs.get("clu") or t.inputs.get("mod")
    alike = {"original": t.inputs.get("exa"), "mod": model, "clu": model}
    for port, ends in t.wanted.items():
        if wire := t.outputs.get(port) or t.inputs.get(port) or alike.get(port):
            t.outputs[port] = wire
        elif t.node.canvases or not t.node.enabled:
            t.outputs[port] = NOTHING  # as in RapidMiner, if it is not connected inside
        elif all(end.node == WALL for end in ends):
            t.differs(f'oddflow has nothing for its output "{port}".')
        else:
            raise Unsupported(f'oddflow has nothing for its output "{port}".')


def _leave_placeholder(t: Translation, reason: str) -> None:
    node = t.node
    entries = {"original": node.kind, "reason": reason, "settings": node.as_data()}
    t.put(UNSUPPORTED, entries, t.inputs)
    t.remarks.append(Remark("placeholder", f"({node.kind}): {reason}", t.name))
    if node.enabled:
        for macro in _macros_set_by(node):
            t.variables.forget(macro)
    known = replace(joined(list(t.inputs.values())), encoded=False)
    for port in t.wanted:
        source = f"{t.name}.{port}"
        if node.enabled:
            t.outputs[port] = replace(known, source=source, spec=_MODELS.get(port[:3], UNKNOWN))
        else:
            t.outputs[port] = replace(t.inputs.get(port, NOTHING), source=source)


def _macros_set_by(node: Node) -> list[str]:
    if "macro" not in node.kind:
        return []
    listed_macros = (key for pairs in node.lists.values() for key, _ in pairs)
    return [node.values.get("macro", ""), *listed_macros]
