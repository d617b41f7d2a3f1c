"""Subprocess."""

from oddflow.engine.composite import Composite
from oddflow.engine.context import Context
from oddflow.engine.ports import Value


class Subprocess(Composite, key="subprocess"):
    """Hold a group of steps as one. Its ports are the `inputs` and `outputs` of its `body`."""

    def run(self, ctx: Context, **inputs: Value) -> dict[str, Value]:
        return self.run_once(ctx, inputs)
