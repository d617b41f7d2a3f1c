"""The parameters in a loop's body that the loop sets. Free of Qt."""

from oddflow.engine.checking.plan import Plan, PlannedStep
from oddflow.engine.parameters import spelled


def tried_values(top: Plan, step: PlannedStep) -> dict[str, str]:
    """For each parameter of `step` that a grid overrides, the values, such as "2, 4, 8"."""
    tried: dict[str, str] = {}
    for depth in range(1, len(step.path)):
        owner = top.find(step.path[:depth])
        grid = owner.step.parameters.get("grid") if owner else None
        prefix = "/".join(step.path[depth:]) + "."
        for key, values in grid.items() if isinstance(grid, dict) else ():
            names = [n for n, value in step.step.parameters.items() if value == f"${key}"]
            names += [key.removeprefix(prefix)] if str(key).startswith(prefix) else []
            listed = values if isinstance(values, list) else [values]
            tried |= dict.fromkeys(names, ", ".join(map(spelled, listed)))
    return tried
