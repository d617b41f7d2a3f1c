"""The sheets of a workbook as grids of text, so that one set of rules serves them and CSV."""

import io
import re
import zipfile
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import polars as pl

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError
from oddflow.engine.storage.file_identity import version
from oddflow.operators.files.cells import durations
from oddflow.operators.files.cells.numbers import EITHER_WAY, LONG_INTEGER
from oddflow.operators.files.cells.source import first_line
from oddflow.operators.files.formats.markup import Markup, column_letters, markup_of, markup_of_xls
from oddflow.operators.files.parts import unpacked

if TYPE_CHECKING:
    from fastexcel import DType, ExcelSheet

MOST_CELLS = 50_000_000
MOST_UNPACKED_BYTES = 2 << 30

_BOTH_WAYS: tuple["DType", ...] = ("string", "float")
_ERRORS = {"Div0": "#DIV/0!", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_DEPENDS_ON_STORAGE = f"{EITHER_WAY}|{LONG_INTEGER}"
_NEAR_EPOCH = r"^(?:1899|190[0-9]|191[0-4])-[0-9]{2}-[0-9]{2} "
# The reader has no text for a time in an ods file, but quotes it in its complaint.
_ODS_TIME = re.compile(r'DurationIso\("(-?)PT(\d+)H(\d+)M([\d.]+)S')
_MOST_DAYS = 3650
_FEW_DAYS = 60
_MOST_ROWS_PROBED = 3
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>]{0,200}[^/]>')


@dataclass(frozen=True)
class Sheet:
    name: str
    visible: bool
    cells: pl.DataFrame
    """From row 1 down. Columns are named by their letters."""
    is_number: pl.DataFrame
    """The cells that are stored as numbers, told from text wherever that matters."""
    errors: list[str]
    """The addresses of cells such as #DIV/0!."""
    durations: frozenset[str] = frozenset()
    """The columns that are formatted as lengths of time."""
    markup: Markup = field(default_factory=Markup)

    def filled_from(self, line: int) -> "Sheet":
        """With the cells that are merged downwards, from this row on, repeated in each row."""
        cells, is_number = self.cells.to_dict(), self.is_number.to_dict()
        for letter in self.markup.merged.keys() & cells.keys():
            origin = np.arange(self.cells.height)
            for first, last in self.markup.merged[letter]:
                if first >= line:
                    origin[first - 1 : last] = first - 1
            cells[letter], is_number[letter] = cells[letter][origin], is_number[letter][origin]
        return replace(self, cells=pl.DataFrame(cells), is_number=pl.DataFrame(is_number))


def sheets_of(path: Path) -> list[Sheet]:
    return _load(path, version(path))


@lru_cache(maxsize=2)
def _load(path: Path, file_version: object) -> list[Sheet]:
    """A workbook has no cheap head, so it is kept for the check that follows each edit."""
    import fastexcel

    try:
        with path.open("rb") as file, unpacked(path, file) as stream:
            workbook = stream.read(MOST_UNPACKED_BYTES)
        if workbook.startswith(b"PK"):  # all but the old xls are zips
            with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
                _check_size(path, archive)
                markup = markup_of(archive)
        else:
            markup = markup_of_xls(workbook)
        return [
            _with_markup(_sheet(workbook, name), markup.get(name, Markup()))
            for name in fastexcel.read_excel(workbook).sheet_names
        ]
    except BaseException as error:
        # Damage surfaces as almost any error of zipfile's, or as a panic in the Rust reader.
        if not _is_damage(error):
            raise
        raise OddflowError(
            f'"{path.name}": cannot read it as a workbook: {first_line(error)}. '
            "Save it again as xlsx, without a password, or as CSV."
        ) from error


def _is_damage(error: BaseException) -> bool:
    libraries = ("fastexcel", "_fastexcel", "pyo3_runtime", "zipfile", "zlib", "_lzma")
    return type(error).__module__.startswith(libraries) or isinstance(
        error, OSError | EOFError | ValueError | RuntimeError | SyntaxError
    )


def _sheet(workbook: bytes, name: str) -> Sheet:
    import fastexcel

    def load(dtypes: "DType") -> "ExcelSheet":
        """Each call has a reader of its own, so that two can run at once."""
        book = fastexcel.read_excel(workbook)
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtypes)

    as_text, as_floats = parallel.each(load, _BOTH_WAYS)
    letters = [column_letters(column.absolute_index) for column in as_text.selected_columns]
    if not letters:
        return Sheet(name, False, pl.DataFrame(), pl.DataFrame(), [])
    batch, failures = as_text.to_arrow_with_errors()
    texts = pl.DataFrame(batch).get_columns()
    floats = stored = as_floats.to_polars()
    if any(column.str.contains(_DEPENDS_ON_STORAGE).any() for column in texts):
        # The text "1.234" is also given as a float. Only a true number is given as a flag.
        parallel.checkpoint()
        stored = load("boolean").to_polars()

    errors: dict[int, dict[int, str]] = {}
    addresses = []
    for failure in failures.errors if failures else ():
        row, column = failure.offset_position
        if time := _ODS_TIME.search(failure.detail):
            cell = "{}{}:{:0>2}:{}".format(*time.groups())
        else:
            cell = _ERRORS.get(failure.detail.rpartition("(")[2].rstrip(")'"), "#N/A")
            addresses.append(f"{letters[column]}{row + 1}")
        errors.setdefault(column, {})[row] = cell
    for column, found in errors.items():
        texts[column] = texts[column].scatter(list(found), list(found.values()))

    lengths = set()
    if timed := [at for at, column in enumerate(texts) if column.str.contains(_NEAR_EPOCH).any()]:
        parallel.checkpoint()
        serials = load("duration").to_polars().get_columns()
        for at in timed:
            texts[at] = _with_times(texts[at], serials[at])
        # The type that the reader gives a lone row shows its cells' formats.
        rows = {serials[at].is_not_null().arg_max() or 0 for at in timed}
        for row in sorted(rows)[:_MOST_ROWS_PROBED]:
            book = fastexcel.read_excel(workbook)
            lone = book.load_sheet(name, header_row=None, skip_rows=row, n_rows=1).selected_columns
            lengths |= {column_letters(c.absolute_index) for c in lone if c.dtype == "duration"}

    cells, is_number = {}, {}
    stored_as_number = pl.col("float").is_not_null() & pl.col("stored").is_not_null()
    for letter, *views in zip(letters, texts, floats, stored, strict=True):
        both = pl.DataFrame(dict(zip(("text", "float", "stored"), views, strict=True)))
        cells[letter], is_number[letter] = both.select(_full_text(), stored_as_number).get_columns()
    visible = as_text.visible == "visible"
    return Sheet(
        name, visible, pl.DataFrame(cells), pl.DataFrame(is_number), addresses, frozenset(lengths)
    )


def _with_times(texts: pl.Series, serials: pl.Series) -> pl.Series:
    """Times and durations as 26:30:00. The reader gives them as dates soon after day zero."""
    seconds = serials.dt.total_milliseconds() / 1000
    days = seconds.drop_nulls() / 86_400
    is_dates = (days > _MOST_DAYS).any() or ((days > _FEW_DAYS).any() and (days % 1 == 0).all())
    is_time = seconds < 86_400 if is_dates else seconds.is_not_null()
    spelled = durations.spelled(seconds, "hh:mm:ss.000").str.strip_suffix(".000")
    return spelled.zip_with(is_time.fill_null(False), texts)


def _with_markup(sheet: Sheet, markup: Markup) -> Sheet:
    """The zero that a program leaves in a formula that it cannot calculate is no value."""
    cells = sheet.cells.to_dict()
    for letter in markup.uncalculated.keys() & cells.keys():
        inside = [row - 1 for row in markup.uncalculated[letter] if row <= sheet.cells.height]
        cells[letter] = cells[letter].scatter(inside, None)
    return replace(sheet, cells=pl.DataFrame(cells), markup=markup)


def _full_text() -> pl.Expr:
    """The reader rounds numbers to nine places when it gives text, and adds a time to dates."""
    text, number = pl.col("text"), pl.col("float")
    was_rounded = text.cast(pl.Float64, strict=False) != number
    timeless = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
    return pl.when(was_rounded).then(number.cast(pl.String)).otherwise(timeless).alias("cell")


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    """The reader fills the whole rectangle of a sheet, and aborts the process if it cannot."""
    if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
        raise OddflowError(
            f'"{path.name}": it unpacks to more than the limit of '
            f"{MOST_UNPACKED_BYTES >> 30} GB. Save it as CSV or Parquet."
        )
    for member in archive.namelist():
        if "worksheets/" in member and member.endswith(".xml"):
            with archive.open(member) as xml:
                corner = _far_corner(xml)
            if corner:
                raise OddflowError(
                    f'"{path.name}": a sheet reaches to {corner}, past the limit of '
                    f"{MOST_CELLS:,} cells. Clear stray cells, or save it as CSV."
                )


def _far_corner(xml: IO[bytes]) -> str | None:
    """The corner of a sheet that spans too many cells."""
    piece = xml.read(1 << 16)
    declared = _DIMENSION.search(piece)
    if declared and _area(declared[1], int(declared[2])) <= MOST_CELLS:
        return None
    # Mere formatting also stretches the declared size, so look for cells that hold something.
    column, row = b"A", 1
    while piece:
        parallel.checkpoint()
        found = _FILLED_CELL.findall(piece)
        column = max({column, *(cell[0] for cell in found)}, key=lambda name: (len(name), name))
        row = max(row, int(found[-1][1])) if found else row
        if _area(column, row) > MOST_CELLS:
            return f"{column.decode()}{row}"
        more = xml.read(1 << 20)
        piece = more and piece[-256:] + more
    return None


def _area(column: bytes, row: int) -> int:
    return row * sum(26**place * (letter - 64) for place, letter in enumerate(reversed(column)))
