"""What a user would write without oddflow: `python -m benchmarks.scripts NAME SOURCE TARGET`.

Each script imports only what it needs, as its start-up is part of its time.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

MODEL = Path("pyod.pickle")


def fitted(rows: Any) -> tuple[Any, Any]:
    from pyod.models.cblof import CBLOF
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    return scaler, CBLOF(n_clusters=8, random_state=0).fit(scaler.fit_transform(rows))


def with_pandas(source: str, target: str) -> None:
    import pandas as pd

    frame = pd.read_csv(source)
    frame["score"] = fitted(frame.to_numpy())[1].decision_scores_
    frame.to_csv(target, index=False)


def with_polars(source: str, target: str) -> None:
    import polars as pl

    frame = pl.read_csv(source)
    frame.with_columns(score=fitted(frame.to_numpy(order="c"))[1].decision_scores_).write_csv(
        target
    )


def in_chunks(source: str, target: str) -> None:
    """Score a folder part by part, with the model that this benchmark pickled."""
    import polars as pl

    scaler, detector = pickle.loads(MODEL.read_bytes())
    Path(target).mkdir(exist_ok=True)
    for part in sorted(Path(source).iterdir()):
        frame = getattr(pl, f"read_{part.suffix[1:]}")(part)
        scores = detector.decision_function(scaler.transform(frame.to_numpy(order="c")))
        getattr(frame.with_columns(score=scores), f"write_{part.suffix[1:]}")(
            Path(target, part.name)
        )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
