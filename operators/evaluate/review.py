"""Review."""

from dataclasses import replace
from typing import Annotated, NamedTuple

import polars as pl

from oddflow.engine.context import Context
from oddflow.engine.errors import counted, named
from oddflow.engine.operator import Operator
from oddflow.engine.parameters import File
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Column, Role, Schema
from oddflow.engine.table import Table
from oddflow.operators.scoring.verdicts.file import LABELS, NOTE, SUFFIXES, VERDICT, VerdictFile
from oddflow.operators.scoring.verdicts.identity import Identity


class Review(Operator, key="review", family="evaluate"):
    """Join your verdicts on the rows as their label.

    The label `verdict` is anomaly for a real one, normal for a false alarm, and empty for the
    rest. `verdict_note` holds your note, and says where you were unsure. A verdict follows its row
    by id, or else by its values. The editor writes the file as you review, and a spreadsheet can
    edit it.
    """

    path: Annotated[str, File("read", SUFFIXES)] = "verdicts.csv"
    """The verdict file, which need not exist yet. Saved rows with a column filled in will do."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with its verdicts."]
        past: Annotated[Table, "The reviewed rows that are no longer in the input."]

    def plan(self, ctx: Context, exa: Schema) -> Specs:
        verdict, note = _names(exa)
        exa = exa.with_roles(_displaced(exa))
        label = Column(verdict, "text", "label")
        return {
            "exa": exa.with_columns([label, Column(note, "text", "ignore")]),
            "past": replace(Schema((label,)), complete=False),
        }

    def run(self, ctx: Context, exa: Annotated[Table, "Any rows, or incidents."]) -> Out:
        file = VerdictFile.read(ctx.path(self.path), Identity.of(exa))
        if displaced := _displaced(exa.schema):
            ctx.notice(
                f"{named('column', displaced, 'is', 'are')} ignored: verdicts are the label."
            )
        if len(file.gone):
            ctx.notice(
                f'{counted(len(file.gone), "verdict")} in "{file.path.name}" on rows that are not '
                "in this table: kept, and listed at `past`."
            )
        return reviewed(exa, file)


def reviewed(exa: Table, file: VerdictFile) -> Review.Out:
    verdict, note = _names(exa.schema)

    def label(verdicts: pl.Series) -> pl.Series:
        return verdicts.replace_strict(LABELS, default=None, return_dtype=pl.String).alias(verdict)

    marks = file.by_row
    doubt = pl.when(pl.col("verdict") == "unsure").then("verdict")
    notes = marks.select(pl.concat_str(doubt, "note", separator=": ", ignore_nulls=True))
    added = [label(marks["verdict"]), notes.to_series().replace("", None).alias(note)]
    roles: dict[str, Role] = {verdict: "label", note: "ignore"}
    exa = exa.with_roles(_displaced(exa.schema)).with_columns(added).with_roles(roles)

    values = file.identity.values(file.lines[file.gone])
    past = pl.DataFrame([*values, label(file.marks["verdict"].gather(file.gone))])
    own = {column.name: column.role for column in file.identity.columns if column.name in values}
    return Review.Out(exa, Table(past, own | {verdict: "label"}))


def _names(schema: Schema) -> tuple[str, str]:
    return schema.unused_name(VERDICT), schema.unused_name(NOTE)


def _displaced(schema: Schema) -> dict[str, Role]:
    return {column.name: "ignore" for column in schema.with_role("label")}
