"""Store Model."""

from typing import Annotated, NamedTuple

from oddflow.engine.context import Context
from oddflow.engine.errors import SetParameters
from oddflow.engine.model import Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.storage import model_file


class StoreModel(Operator, key="store_model", family="models"):
    """Save a model, with its preparation, as one file for `oddflow apply` or Load Model."""

    path: Annotated[str, File("write", (model_file.SUFFIX,))]
    """The `.oddmodel` file to write."""

    class Out(NamedTuple):
        mod: Annotated[Model, "The model, unchanged."]

    def plan(self, ctx: Context, mod: ModelSpec) -> Specs:
        if not self.path.lower().endswith(model_file.SUFFIX):
            fix = SetParameters(f"Add {model_file.SUFFIX}", {"path": self.path + model_file.SUFFIX})
            ctx.error(f"a model file's name ends in `{model_file.SUFFIX}`.", fix, parameter="path")
        return {"mod": mod}

    def run(self, ctx: Context, mod: Annotated[Model, "Any model."]) -> Out:
        model_file.store_model(mod, ctx.path(self.path))
        return self.Out(mod)
