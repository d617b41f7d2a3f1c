"""What the process around a table knows about its scores."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oddflow.engine.errors import StepPath
from oddflow.engine.model import AnomalyModel
from oddflow.gui.state.document import Document
from oddflow.operators.evaluate.flag_models import FlagModel
from oddflow.operators.evaluate.generate_outlier_flag import GenerateOutlierFlag


class Origin(NamedTuple):
    """What the process knows about a table."""

    models: Sequence[AnomalyModel] = ()
    """Those that may have made its scores, nearest first."""
    threshold: float | None = None
    is_flag_step: bool = False

    @classmethod
    def of(cls, document: Document, step: StepPath) -> "Origin":
        planned = document.plan.find(step)
        own = (model for _, model in models_at(document, step))
        return cls(
            _models_behind(document, step),
            next((model.threshold for model in own if isinstance(model, FlagModel)), None),
            planned is not None and planned.operator_class is GenerateOutlierFlag,
        )


def made_at(document: Document, step: StepPath, port: str) -> tuple[StepPath, str]:
    """Where a table comes from, past the steps that only hand it on, as those that write do."""
    planned = document.plan.find(step)
    if planned and (source := planned.sources.get("exa")):
        earlier = (*step[:-1], source.step), source.port
        table = document.result(step, port)
        if table is not None and table is document.result(*earlier):
            return made_at(document, *earlier)
    return step, port


def models_at(document: Document, step: StepPath) -> Iterator[tuple[str, AnomalyModel]]:
    planned = document.plan.find(step)
    for port in planned.ports.outputs if planned else ():
        if isinstance(value := document.result(step, port), AnomalyModel):
            yield port, value


def _models_behind(document: Document, step: StepPath) -> list[AnomalyModel]:
    """The anomaly models at `step` and upstream of it, nearest first."""
    paths, models = [step], list[AnomalyModel]()
    for path in paths:
        models += (model for _, model in models_at(document, path))
        planned = document.plan.find(path)
        sources = planned.sources.values() if planned else ()
        paths += [p for s in sources if (p := (*path[:-1], s.step)) not in paths]
    return models
