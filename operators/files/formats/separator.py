"""Which character divides the fields of a text file."""

import csv

from oddflow.operators.files.cells.numbers import is_number

_USUAL = ",;\t|"
_SAMPLE = 16 << 10


def find_separator(head: str) -> str:
    """The separator of the file that starts so. A file of one column gets one that it lacks."""
    lines = [line for line in head.replace("\r", "\n").split("\n") if line.strip()]
    lines = lines[:200] or [""]
    lower = lines[len(lines) // 2 :]
    likely = [
        mark
        for mark in _USUAL
        if mark in lines[0] or 2 * sum(mark in line for line in lower) >= len(lower)
    ]
    if likely == [","] and "," not in lines[0] and _is_column_of_numbers(lines[1:]):
        return ";"
    if not likely:
        return " " if _is_aligned_numbers(lines) else ","
    if len(likely) == 1:
        return likely[0]
    even = [mark for mark in likely if _splits_evenly(lines, mark)]
    if len(even) == 1:
        return even[0]
    return _sniffed("\n".join(lines)[:_SAMPLE], even or likely)


def _is_column_of_numbers(lines: list[str]) -> bool:
    """Whether the commas are decimal marks or thousands marks."""
    return all(is_number(line.strip()) for line in lines if "," in line)


def _is_aligned_numbers(lines: list[str]) -> bool:
    last = lines[-1].split()
    return (
        len(last) > 1
        and not is_number(lines[-1].strip())
        and all(is_number(word) for word in last)
        and _splits_evenly([line.strip() for line in lines], " ")
    )


def _splits_evenly(lines: list[str], mark: str) -> bool:
    widths = {len(row) for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)}
    return len(widths) == 1 and widths != {1}


def _sniffed(sample: str, marks: list[str]) -> str:
    import clevercsv  # slow to import, and few files get this far

    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=marks)
    except clevercsv.Error:
        dialect = None
    if dialect and dialect.delimiter in marks:
        return str(dialect.delimiter)
    # Commas also occur within numbers and prose, which the other marks seldom do.
    return max((mark for mark in marks if mark != ","), key=sample.count)
