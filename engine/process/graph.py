"""The order of a process's steps, and its cycles."""

import heapq
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from oddflow.engine.process.document import Process


def feeders(process: Process) -> dict[str, set[str]]:
    """For each step, the steps that are wired into it."""
    return {
        step.name: {wire.partition(".")[0] for wire in step.wires.values()} & process.steps.keys()
        for step in process.steps.values()
    }


def ordered(
    process: Process, also_after: Mapping[str, str] = {}
) -> tuple[list[str], list[list[str]]]:
    """The steps, each after its feeders and otherwise as in the file; and each cycle's steps in
    the direction of its wires. Wires within a cycle do not count towards the order."""
    graph = feeders(process)
    for name, earlier in also_after.items():
        graph[name] |= {earlier} & graph.keys()
    try:
        return in_order(graph), []
    except CycleError:
        import networkx as nx  # slow to import, and a sound process has no need of it

        wires = nx.DiGraph((feeder, name) for name in graph for feeder in sorted(graph[name]))
        cycles = []
        for knot in nx.strongly_connected_components(wires):
            first = next(name for name in graph if name in knot)
            if len(knot) > 1 or first in graph[first]:
                cycles.append([wire[0] for wire in nx.find_cycle(wires.subgraph(knot), first)])
                graph |= {name: graph[name] - knot for name in knot}
        return in_order(graph), cycles


def in_order(graph: dict[str, set[str]]) -> list[str]:
    """Each name after those it depends on, and otherwise as given. Raises `CycleError`."""
    places = {name: place for place, name in enumerate(graph)}
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    order: list[str] = []
    ready: list[tuple[int, str]] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (places[name], name))
        order.append(heapq.heappop(ready)[1])
        sorter.done(order[-1])
    return order
