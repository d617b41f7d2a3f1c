"""The series' tracks in a scorer's memory: one row for each that has had rows since training."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from oddflow.engine.errors import OddflowError
from oddflow.engine.memory import Memory
from oddflow.operators.maths.series.norms import Norms
from oddflow.operators.maths.series.tracks import HEAD, Track

# Polars passes binary values on without copying them, so a batch costs no more than its own series.
_SCHEMA = pl.Schema(
    {
        "series": pl.String,
        "rows": pl.Binary,
        "offset": pl.Int64,
        "norms": pl.Binary,
        "last": pl.Float64,
    }
)
_STORED = np.dtype("<f8")


class Tracks:
    def __init__(
        self, trained: Callable[[str], Track], columns: int, memory: Memory | None, name: str
    ) -> None:
        self._trained, self._columns, self._memory, self._name = trained, columns, memory, name
        frame = memory.recall(name) if memory else None
        self._frame = _SCHEMA.to_frame() if frame is None else frame
        if self._frame.schema != _SCHEMA:
            raise _damaged()

    def unseen(self, keys: list[str]) -> list[str]:
        """Those that have had no rows since training."""
        own = pl.Series(keys, dtype=pl.String)
        return own.filter(~own.is_in(self._frame["series"].implode())).to_list()

    def of(self, keys: list[str]) -> list[Track]:
        rows = self._frame.filter(self._is_among(keys)).iter_rows()
        found = {key: self._decoded(*fields) for key, *fields in rows}
        return [found.get(key) or self._trained(key) for key in keys]

    def keep(self, tracks: Mapping[str, Track]) -> None:
        if self._memory:
            rows = [
                (key, _bytes(track.rows), track.offset, _bytes(track.norms), track.last)
                for key, track in tracks.items()
            ]
            others = self._frame.filter(~self._is_among(list(tracks)))
            both = pl.concat([others, pl.DataFrame(rows, _SCHEMA, orient="row")], rechunk=True)
            self._memory.keep(self._name, both)

    def _is_among(self, keys: list[str]) -> pl.Series:
        return self._frame["series"].is_in(pl.Series(keys, dtype=pl.String).implode())

    def _decoded(self, rows: bytes, offset: int, norms: bytes, last: float) -> Track:
        try:
            lines = np.frombuffer(rows, _STORED).reshape(HEAD + self._columns, -1)
            vector = np.frombuffer(norms, _STORED).reshape(Norms.size(self._columns))
            return Track(lines, max(offset, 0), vector, float(last))
        except (TypeError, ValueError) as error:
            raise _damaged() from error


def _bytes(values: np.ndarray) -> bytes:
    return values.astype(_STORED, copy=False).tobytes()


def _damaged() -> OddflowError:
    return OddflowError("the state does not fit the model. Delete it to go on from training's end.")
