"""Load Model."""

from typing import Annotated, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.model import Model
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.storage import model_file

_QUICK_BYTES = 8 * 2**20


class LoadModel(Operator, key="load_model", family="models"):
    """Open a stored model. Model files hold only data, so opening one runs no code."""

    path: Annotated[str, File("read", (model_file.SUFFIX,))]
    """The `.oddmodel` file to read."""

    class Out(NamedTuple):
        mod: Annotated[Model, "The stored model."]

    def plan(self, ctx: Context) -> Specs:
        path = ctx.path(self.path)
        # Checking follows every edit, so a big model stays unknown until the run.
        if path.is_file() and path.stat().st_size > _QUICK_BYTES:
            return {}
        return {"mod": model_file.load_model(path).spec}

    def run(self, ctx: Context) -> Out:
        return self.Out(model_file.load_model(ctx.path(self.path)))
