"""Transform to Normal."""

from typing import Annotated, ClassVar, Literal, NamedTuple

from oddflow.engine import parallel
from oddflow.engine.basis import require_rows
from oddflow.engine.context import Context
from oddflow.engine.errors import listed
from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Columns
from oddflow.engine.points import Floats
from oddflow.engine.ports import Specs
from oddflow.engine.record import Shape
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.columns import chosen
from oddflow.operators.maths.statistics.power import Curve, fit_curve
from oddflow.operators.prepare.column_wise import Invertible, numbers


class TransformToNormal(Operator, key="transform_to_normal", title="Transform to Normal"):
    """Bend skewed columns towards the normal curve that the Gaussian Detector assumes.

    A column with values that the formula cannot take is shifted first. A new value that is out of
    even that range, such as a negative one under a logarithm, gets a result far below all others.
    """

    method: Literal["best", "log", "square_root", "box_cox", "yeo_johnson"] = "best"
    """best: for each column, the simplest that does clearly better than the rest, or none.
    Box-Cox and Yeo-Johnson learn a power for each column."""
    columns: Annotated[tuple[str, ...], Columns(("number",))] = ()
    """The columns to transform. By default, every regular column of numbers."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The transformed table."]
        mod: Annotated[PreparationModel, "Transforms new rows in the same way."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        return {"exa": exa, "mod": ModelSpec(PreparationModel)}

    def run(self, ctx: Context, exa: Annotated[Table, "The rows to learn the curves from."]) -> Out:
        require_rows(exa)
        names = chosen(exa.schema, self.columns, ["number"])
        family = None if self.method == "best" else self.method
        curves = parallel.each(lambda name: fit_curve(numbers(exa[name]), family), names)
        bending = Bending(columns=tuple(names), curves=tuple(curves))
        if self.method == "best":
            ctx.notice(bending.choices())
        result = bending.apply(exa, ctx)
        return self.Out(result, PreparationModel.of(result))


class Bending(Invertible, kind="transform_to_normal"):
    title: ClassVar[str] = TransformToNormal.title

    curves: Annotated[tuple[Curve, ...], Shape("d")]

    @property
    def methods(self) -> dict[str, str]:
        """The family of each column's curve."""
        return {name: curve.family for name, curve in zip(self.columns, self.curves, strict=True)}

    def choices(self) -> str:
        used: dict[str, list[str]] = {}
        for name, method in self.methods.items():
            used.setdefault(method, []).append(name)
        used.pop("none", None)
        chosen = "; ".join(f"`{method}` for {listed(names)}" for method, names in used.items())
        return f"chose {chosen}." if used else "no column gains from a transform, so none changed."

    def forward(self, place: int, values: Floats, out: Floats) -> None:
        out[:] = self.curves[place].forward(values)

    def backward(self, place: int, values: Floats) -> Floats:
        return self.curves[place].backward(values)
