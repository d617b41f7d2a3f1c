"""What every check of a cell gives."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from oddflow.engine.points import Floats
from oddflow.engine.record import Record
from oddflow.operators.maths.cells.columns import Cells


class Check(Record):
    """One thing that the cells of a column are held to."""

    is_rule: ClassVar[bool] = False
    """It holds outright for nearly every row, where other checks are missed by more or less."""

    column: int

    @property
    def has_peers(self) -> bool:
        """Whether it looks at other columns."""
        return False

    @abstractmethod
    def odds(self, cells: Cells) -> Floats:
        """Against each row's cell being as it is. At least about 1."""

    def expected(self, cells: Cells) -> Floats:
        """What each cell would hold to pass. NaN if any usual value would do."""
        return np.full(cells.rows, np.nan)
