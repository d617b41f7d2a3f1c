"""What every check of a cell gives."""

from abc import abstractmethod
from enum import IntEnum

import numpy as np

from oddflow.engine.points import Floats
from oddflow.engine.record import Record
from oddflow.operators.detect.cell_view.columns import Cells


class Family(IntEnum):
    RULE = 0
    """It holds outright for nearly every row, where other checks are missed by more or less."""
    RARITY = 1
    SIZE = 2
    PEERS = 3
    """Only these look at other columns."""


class Check(Record):
    """One thing that the cells of a column are held to."""

    column: int

    @property
    @abstractmethod
    def family(self) -> Family: ...

    @abstractmethod
    def odds(self, cells: Cells) -> Floats:
        """Against each row's cell being as it is. At least about 1."""

    def expected(self, cells: Cells) -> Floats:
        """What each cell would hold to pass. NaN if any usual value would do."""
        return np.full(cells.rows, np.nan)
