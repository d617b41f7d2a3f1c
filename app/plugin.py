"""Everything that an operator's author imports."""

from pydantic import Field

from oddflow.engine.basis import Basis, Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, Fit, Scored
from oddflow.engine.errors import InsertBefore, OddflowError, Rewire, SetParameters, Tally
from oddflow.engine.explanation import Explanation, Reason, Reasons
from oddflow.engine.features import usual_values
from oddflow.engine.model import (
    AnomalyModel,
    ClusterModel,
    Model,
    ModelSpec,
    PointModel,
    PreparationModel,
)
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import (
    ColumnName,
    ColumnNames,
    Columns,
    Count,
    File,
    Multiline,
    Probability,
    Seed,
    Share,
    SourceNames,
    Verbatim,
    When,
)
from oddflow.engine.points import Bools, Floats, Ints, Points
from oddflow.engine.ports import Specs
from oddflow.engine.preparation import Transform
from oddflow.engine.record import Record, Shape
from oddflow.engine.schema import Column, Schema
from oddflow.engine.storage.safe_write import replacing
from oddflow.engine.table import Table
from oddflow.engine.touch import Touch

__all__ = [
    "AnomalyModel",
    "Basis",
    "Bools",
    "ClusterModel",
    "Column",
    "ColumnName",
    "ColumnNames",
    "Columns",
    "Context",
    "Count",
    "Detector",
    "Explanation",
    "Field",
    "File",
    "Fit",
    "Floats",
    "InsertBefore",
    "Ints",
    "Model",
    "ModelSpec",
    "Multiline",
    "OddflowError",
    "Operator",
    "PointModel",
    "Points",
    "PreparationModel",
    "Probability",
    "Reason",
    "Reasons",
    "Record",
    "Rewire",
    "Rows",
    "Schema",
    "Scored",
    "Seed",
    "SetParameters",
    "Shape",
    "Share",
    "SourceNames",
    "Specs",
    "Table",
    "Tally",
    "Touch",
    "Transform",
    "Verbatim",
    "When",
    "replacing",
    "usual_values",
]
