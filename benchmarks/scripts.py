"""What a user would write without oddflow: `python -m benchmarks.scripts NAME SOURCE TARGET`.

Each script imports only what it needs, as its start-up is part of its time.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

MODEL = Path("pyod.pickle")
CURVES = Path("curves.pickle")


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


def by_group(source: str, target: str) -> None:
    """A normal curve for each machine and column. The oddest 1% of each machine are flagged."""
    import numpy as np
    import pandas as pd
    from scipy.stats import norm

    scored = []
    for _, group in pd.read_csv(source).groupby("machine"):
        rows = group.drop(columns="machine").to_numpy()
        scores = -norm.logpdf(rows, rows.mean(axis=0), rows.std(axis=0)).sum(axis=1)
        scored.append(group.assign(score=scores, outlier=scores > np.quantile(scores, 0.99)))
    pd.concat(scored).sort_index().to_csv(target, index=False)


def by_group_in_frames(source: str, target: str) -> None:
    """The same as it is first written: with pandas' own means, and a distribution object."""
    import pandas as pd
    from scipy.stats import norm

    scored = []
    for _, group in pd.read_csv(source).groupby("machine"):
        rows = group.drop(columns="machine")
        scores = -norm(rows.mean(), rows.std(ddof=0)).logpdf(rows).sum(axis=1)
        cut = pd.Series(scores).quantile(0.99)
        scored.append(group.assign(score=scores, outlier=scores > cut))
    pd.concat(scored).sort_index().to_csv(target, index=False)


def by_stored_group(source: str, target: str) -> None:
    """Score with the means and deviations of each machine that this benchmark pickled."""
    import pandas as pd
    from scipy.stats import norm

    curves, frame = pickle.loads(CURVES.read_bytes()), pd.read_csv(source)
    rows = zip(frame["machine"], frame.drop(columns="machine").to_numpy(), strict=True)
    frame["score"] = [-norm.logpdf(row, *curves[machine]).sum() for machine, row in rows]
    frame.to_csv(target, index=False)


def with_forest(source: str, target: str) -> None:
    """Isolation Forest on the numbers, and on each category's code."""
    import pandas as pd
    from sklearn.ensemble import IsolationForest

    frame = pd.read_csv(source)
    rows = frame.drop(columns="order_id")
    for name in rows.select_dtypes(exclude="number"):
        rows[name] = pd.factorize(rows[name])[0]
    frame["score"] = -IsolationForest(n_jobs=-1, random_state=0).fit(rows).score_samples(rows)
    frame.to_csv(target, index=False)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
