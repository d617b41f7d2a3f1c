"""The verdict file: a line for each reviewed row, with its verdict, a note and its values."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

from oddflow.engine.context import silent
from oddflow.engine.errors import OddflowError, listed
from oddflow.engine.frames import kind_of
from oddflow.engine.labels import ANOMALY_WORDS, NORMAL_WORDS
from oddflow.engine.points import Bools, Ints
from oddflow.engine.schema import loose
from oddflow.engine.storage.safe_write import replacing
from oddflow.engine.table import Table
from oddflow.operators.files.cells.formulas import escaped, unescaped, unescaped_name
from oddflow.operators.files.options import Options
from oddflow.operators.scoring.verdicts.cells import as_text
from oddflow.operators.scoring.verdicts.identity import (
    NO_LINE,
    RESULT_NAME,
    Identity,
    line_of_each_row,
)

Verdict = Literal["real", "false alarm", "unsure"]
SUFFIXES = (".csv", ".tsv", ".txt")
"""Of the files that verdicts can be added to. Any table can be read."""
VERDICT, NOTE = "verdict", "verdict_note"
"""The columns that Review adds."""
LABELS: dict[Verdict, str] = {"real": "anomaly", "false alarm": "normal"}

_MEANINGS: dict[str, Verdict] = {
    **dict.fromkeys((*ANOMALY_WORDS, "1", "true", "yes", "y", "x", "r"), "real"),
    **dict.fromkeys((*NORMAL_WORDS, "0", "false", "no", "n", "ok", "f"), "false alarm"),
    **dict.fromkeys(("unsure", "maybe", "?", "u"), "unsure"),
}


class Mark(NamedTuple):
    """What is said of one row. With neither part, it is unreviewed."""

    verdict: Verdict | None = None
    note: str | None = None


@dataclass(frozen=True)
class VerdictFile:
    """A file's lines beside the table that they are about."""

    path: Path
    identity: Identity
    lines: pl.DataFrame
    """As text. Columns and lines that mean nothing here are kept all the same."""
    separator: str = ","

    @classmethod
    def read(cls, path: Path, identity: Identity) -> Self:
        """A file that is not there yet holds no verdicts."""
        if not path.exists():
            return cls(path, identity, pl.DataFrame(), "\t" if path.suffix == ".tsv" else ",")
        if path.suffix.lower() in SUFFIXES:
            return cls(path, identity, *_parsed(path))
        from oddflow.operators.files.reading import Reading  # it loads every format

        frame = Reading(path, Options()).whole(silent())
        cells = (as_text(c).replace("", None) for c in frame if kind_of(c.dtype) != "other")
        return cls(path, identity, pl.DataFrame(cells))

    @cached_property
    def marks(self) -> pl.DataFrame:
        """The `verdict` and the `note` of each line."""
        none = pl.Series(dtype=pl.String).extend_constant(None, len(self.lines))
        text, notes = (self.lines.get_column(name, default=none) for name in self._own_columns)
        verdicts = _understood(text)
        if (line := (verdicts.is_null() & _filled(text)).arg_true().first()) is not None:
            assert isinstance(line, int)
            raise OddflowError(
                f'"{self.path.name}" has "{text[line]}" in line {line + 2:,} of column '
                f'"{text.name}". Write real, false alarm or unsure, or leave it empty.'
            )
        return pl.DataFrame({"verdict": verdicts, "note": notes})

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """Each `line` that has a verdict or a note, with each `row` that it is about."""
        said = (self.marks["verdict"].is_not_null() | self.marks["note"].is_not_null()).arg_true()
        if len(said) and not self.identity.can_match(self.lines):
            raise OddflowError(
                f'"{self.path.name}" has none of the table\'s columns, so its verdicts are about '
                f"no row. Add the id, or all of {listed(self.identity.content.columns)}."
            )
        pairs = self.identity.pairs(self.lines[said])
        return pairs.with_columns(line=said.gather(pairs["line"]))

    @cached_property
    def line_of_row(self) -> Ints:
        return line_of_each_row(self.pairs, len(self.identity.content))

    @cached_property
    def by_row(self) -> pl.DataFrame:
        """The `verdict` and the `note` of each row of the table."""
        return pl.concat([self.marks, self.marks.clear(1)], rechunk=True)[self.line_of_row]

    @cached_property
    def judged_rows(self) -> Bools:
        return self.by_row["verdict"].is_not_null().to_numpy()

    def mark_of(self, row: int) -> Mark:
        line = int(self.line_of_row[row])
        return Mark() if line == NO_LINE else Mark(*self.marks.row(line))

    @cached_property
    def gone(self) -> Ints:
        """The lines with a verdict whose row is not in the table."""
        judged = self.marks["verdict"].is_not_null().arg_true().to_numpy()
        return np.setdiff1d(judged, self.pairs["line"].to_numpy()).astype(np.int64)

    def with_marks(self, rows: Ints, marks: Sequence[Mark]) -> Self:
        """A row's line changes where it stands, and new ones go last, which keeps a diff small."""
        verdict, note = self._own_columns
        places, lines = self.line_of_row[rows], self._widened()
        fresh = places == NO_LINE
        places[fresh] = len(lines) + np.arange(fresh.sum())
        theirs = self.identity.shared(lines)
        lines = pl.concat(
            [lines, self.identity.written(rows[fresh]).rename(theirs)], how="diagonal"
        )
        for name, said in zip((verdict, note), zip(*marks, strict=True), strict=True):
            lines = lines.with_columns(
                lines[name].clone().scatter(places, pl.Series(said, dtype=pl.String))
            )
        taken_back = places[[mark == Mark() for mark in marks]]
        return replace(self, lines=lines[np.setdiff1d(np.arange(len(lines)), taken_back)])

    def write(self) -> None:
        if self.path.suffix.lower() not in SUFFIXES:
            raise OddflowError(f'verdicts cannot be added to "{self.path.name}". Save it as CSV.')
        safe = pl.DataFrame(escaped(column)[0] for column in self.lines)
        safe.columns = escaped(pl.Series(safe.columns))[0].to_list()
        text = safe.write_csv(separator=self.separator)
        with replacing(self.path) as partial:
            # Without the mark, a spreadsheet takes the file for its own code page.
            partial.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))

    def _widened(self) -> pl.DataFrame:
        """The lines with every column of the table. New ones are filled in from their rows."""
        lines, shared = self.lines, self.identity.shared(self.lines)
        blank = pl.Series(dtype=pl.String).extend_constant(None, len(lines))
        added = [blank.alias(name) for name in self._own_columns if name not in lines]
        if lacking := [name for name in self.identity.content.columns if name not in shared]:
            # A line about several rows would stop being so if it took the values of one.
            alone = self.pairs.filter(pl.col("line").is_unique())
            values = self.identity.written(alone["row"].to_numpy().astype(np.int64))
            added += [blank.clone().scatter(alone["line"], values[n]).alias(n) for n in lacking]
        return pl.DataFrame([*lines, *added])

    @cached_property
    def _own_columns(self) -> tuple[str, str]:
        """The names of the verdicts' column and the notes', whether or not they are there yet."""
        data = set(self.identity.shared(self.lines).values())
        spare = {loose(name): name for name in self.lines.columns if name not in data}
        taken = {loose(name) for name in self.identity.content.columns}
        verdict = VERDICT if VERDICT not in taken else f"{VERDICT}_2"
        notes = [name for name in ("note", "notes", "comment", NOTE) if name not in taken]
        note = next((spare[name] for name in notes if name in spare), notes[0])
        if verdict in spare or not len(self.lines):
            return spare.get(verdict, verdict), note
        return self._filled_in_column([name for name in spare.values() if name != note]), note

    def _filled_in_column(self, spare: list[str]) -> str:
        """The user's own name for it. Saved rows hold the data's label too, which is not it."""
        saved = self.identity.labels if "score" in spare else ()
        columns = [self.lines[n] for n in spare if not (RESULT_NAME.fullmatch(n) or n in saved)]
        fitting = [c for c in columns if 2 * _understood(c).count() > _filled(c).sum()]
        if len(fitting) > 1:
            fitting = [column for column in fitting if not _filled(column).all()]
        if len(fitting) != 1:
            raise OddflowError(
                f'no one column of "{self.path.name}" holds the verdicts. Name it `verdict`, and '
                "write real, false alarm or unsure in it."
            )
        return fitting[0].name


def verdicts_in(table: Table) -> pl.Series | None:
    """Each row's verdict in the reviewer's words, if the table's label is Review's."""
    label = table.result("label")
    if (
        label is None
        or label.dtype != pl.String
        or not re.fullmatch(rf"{VERDICT}(_\d+)?", label.name)
    ):
        return None
    verdicts = label.replace_strict(
        {word: verdict for verdict, word in LABELS.items()}, default=None
    )
    return verdicts if verdicts.count() == label.count() else None


def _understood(text: pl.Series) -> pl.Series:
    words = text.str.strip_chars().str.to_lowercase().str.replace_all("[_-]", " ")
    words = words.str.strip_suffix(".0")
    return words.replace_strict(_MEANINGS, default=None, return_dtype=pl.String)


def _filled(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().fill_null("") != ""


def _parsed(path: Path) -> tuple[pl.DataFrame, str]:
    """Every line as it stands. Read would leave out those that it took for titles or totals."""
    try:
        data = path.read_bytes()
        try:
            text = data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252")
        if not text.strip():
            return pl.DataFrame(), ","
        if text.startswith("<<<<<<< ") or "\n<<<<<<< " in text:
            raise ValueError("it holds a merge conflict. Keep the lines of both sides")
        head = io.StringIO(text[: 1 << 20]).readline()
        separator = max(",;\t", key=lambda mark: len(next(csv.reader([head], delimiter=mark))))
        frame = pl.read_csv(text.encode(), separator=separator, infer_schema=False)
    except (OSError, ValueError, csv.Error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise OddflowError(f'the verdicts in "{path}" cannot be read: {cause}.') from error
    cells = (unescaped(c).replace("", None).alias(unescaped_name(c.name)) for c in frame)
    return pl.DataFrame(cells), separator
