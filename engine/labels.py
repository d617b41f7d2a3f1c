"""Reading a label column as anomalous or normal."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import OddflowError, SetParameters, Tally, listed
from oddflow.engine.features import give_role
from oddflow.engine.guessing import role_by_name
from oddflow.engine.points import Bools
from oddflow.engine.schema import Column, Schema
from oddflow.engine.table import Table

OutlierLabel = str | bool | int | float | None
ANOMALY_WORDS = ("anomaly", "real", "confirmed")
NORMAL_WORDS = ("normal", "false alarm", "dismissed")
"""Labels that say what they mean, however common they are. Most reviewed rows may be real."""


class Labels(NamedTuple):
    anomalous: Bools
    known: Bools
    """False where the label is missing; such a row counts as neither class."""


def label_column(schema: Schema, name: str | None = None, port: str = "exa") -> Column | None:
    """The column `name`, or else the one with the label role. None if only the run can tell."""
    if name:
        return schema.expect(name)
    labels = schema.with_role("label")
    if len(labels) > 1:
        names = listed(column.name for column in labels)
        raise OddflowError(f"columns {names} all have the label role. Keep it on one.")
    if labels or not schema.complete:
        return next(iter(labels), None)
    raise OddflowError(
        f"the table at `{port}` has no label. Give the column that marks anomalies the label role.",
        *(give_role(name, "label", port) for name in schema.names if role_by_name(name) == "label"),
    )


def read_labels(
    ctx: Context,
    table: Table,
    outlier_label: OutlierLabel,
    name: str | None = None,
    expect_gaps: bool = False,
) -> Labels:
    """`outlier_label` defaults to anomaly, 1 or true, else the rarer of two values."""
    column = label_column(table.schema, name)
    assert column is not None
    values = table[column.name]
    values = values.fill_nan(None) if values.dtype.is_float() else values
    counts = dict(values.drop_nulls().alias("value").value_counts(name="rows").iter_rows())
    classes: Counter[str] = Counter()
    for value, rows in counts.items():
        classes[_plain(value)] += rows
    for neither in ("", "unsure"):
        classes.pop(neither, None)
    if outlier_label is None:
        wanted = _default_label(ctx, column.name, classes)
    elif (wanted := _plain(outlier_label)) not in classes and len(classes) > 1:
        raise OddflowError(
            f'no row has "{outlier_label}" in column "{column.name}", which holds '
            f"{listed(sorted(map(str, counts)))}. Correct `outlier_label`.",
            parameter="outlier_label",
        )

    def rows_with(labels: set[str]) -> Bools:
        spellings = pl.Series([v for v in counts if _plain(v) in labels], dtype=values.dtype)
        return values.is_in(spellings.implode()).fill_null(False).to_numpy()

    labels = Labels(rows_with({wanted}), rows_with(set(classes)))
    if not expect_gaps:
        wording = '{count} with no "{subject}": counted as neither class.'
        ctx.count("unlabelled", Tally(len(table) - int(labels.known.sum()), wording, column.name))
    return labels


def _default_label(ctx: Context, name: str, classes: dict[str, int]) -> str:
    if set(classes) <= {"0", "1"}:
        return "1"
    if len(odd := set(classes) - set(NORMAL_WORDS)) < 2 and odd <= set(ANOMALY_WORDS):
        return next(iter(odd), ANOMALY_WORDS[0])
    rare, *others = sorted(classes, key=classes.__getitem__)
    # In the codings -1/1 and 1/2, a 1 on most of the rows is the normal class.
    if "1" in classes and classes["1"] * 2 <= sum(classes.values()):
        ctx.notice(f'1 in "{name}" is taken to mean anomaly. `outlier_label` can say otherwise.')
        return "1"
    if len(others) == 1 and classes[rare] < classes[others[0]]:
        ctx.notice(
            f'"{rare}", the rarer value of "{name}", is taken to mean anomaly. '
            "`outlier_label` can say otherwise."
        )
        return rare
    raise OddflowError(
        f'column "{name}" holds {listed(sorted(classes))}. Set `outlier_label` to the value that '
        "means anomaly.",
        *(SetParameters(f"{v} means anomaly", {"outlier_label": v}) for v in sorted(classes)[:3]),
        parameter="outlier_label",
    )


def _plain(value: object) -> str:
    """One spelling for 1, 1.0, true and " TRUE"."""
    text = str(value).strip().casefold().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text, text)
