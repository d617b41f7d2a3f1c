"""Subprocess."""

from oddflow.engine.checking.composite import Composite
from oddflow.engine.context import Context
from oddflow.engine.ports import Spec, Specs, Value


class Subprocess(Composite, key="subprocess"):
    """Hold a group of steps as one. Its ports are the `inputs` and `outputs` of its `body`."""

    def plan(self, ctx: Context, **inputs: Spec | None) -> Specs:
        return self.body_outputs

    def run(self, ctx: Context, **inputs: Value) -> dict[str, Value]:
        return self.run_once(ctx, inputs)
