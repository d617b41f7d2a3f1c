"""When each series last sent a row, to notice one that has stopped while the others go on."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from oddflow.engine.points import Floats
from oddflow.engine.table import Table

_LEAST_STEPS = 30
_MARGIN = 3


class Attendance(NamedTuple):
    """Of some new rows. Those of consecutive batches add up."""

    patience: Mapping[str, float]
    """How long each series that is expected to report may stay silent."""
    start: float
    latest: Mapping[str, float]
    """The last time of each series that has rows."""

    def then(self, later: "Attendance") -> "Attendance":
        latest = {key: max(at, self.latest.get(key, at)) for key, at in later.latest.items()}
        return Attendance(self.patience, min(self.start, later.start), {**self.latest, **latest})

    @property
    def silent(self) -> list[str]:
        """Empty if most series are absent, as the file is then meant to hold just a few."""
        if not self.latest or 2 * len(self.patience.keys() & self.latest) < len(self.patience):
            return []
        end = max(self.latest.values())
        silences = ((key, end - self.latest.get(key, self.start)) for key in self.patience)
        return [key for key, silence in silences if silence > self.patience[key]]


@runtime_checkable
class Attending(Protocol):
    """A model that knows its series."""

    def attendance(self, table: Table) -> Attendance | None: ...


def patience(times: Mapping[str, Floats]) -> dict[str, float]:
    """From each series' last times in training, in order: a few times its longest pause. A series
    that is too short to tell, or that had stopped by then, is not expected."""
    end = max((own[-1] for own in times.values() if len(own)), default=0)
    pauses = {key: np.diff(np.unique(own)) for key, own in times.items()}
    most = {key: _MARGIN * own.max() for key, own in pauses.items() if len(own) >= _LEAST_STEPS}
    return {key: float(pause) for key, pause in most.items() if end - times[key][-1] <= pause}
