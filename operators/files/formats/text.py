"""A text file, gzipped or not, as runs of whole lines in UTF-8."""

import codecs
import io
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, AnyStr

import webencodings

from oddflow.engine import parallel
from oddflow.engine.errors import OddflowError, SetParameters
from oddflow.operators.files.cells.layout import HEAD_ROWS
from oddflow.operators.files.cells.source import CellSource, first_line
from oddflow.operators.files.parts import ZIP_FAILURES, unpacked

HEAD_BYTES = 64 << 10
CHUNK_BYTES = 16 << 20
LONGEST_WHOLE = 512 << 20
_USUAL_ENCODINGS = {
    "utf-8": "most text",
    "cp1252": "Western Windows text",
    "utf-16-le": "Windows Unicode text",
}


def chunks(source: CellSource) -> Iterator[tuple[bytes, float]]:
    """Each run of lines, with the share of the file read. UTF-8 is left for the parser to check."""
    try:
        with source.path.open("rb") as file, unpacked(source.path, file) as stream:
            size = max(source.path.stat().st_size, 1)
            start = stream.read(HEAD_BYTES)
            stream.seek(0)
            encoding = _codec(source, start)
            runs: Iterator[bytes]
            if encoding == "utf-8" and (b"\n" in start or b"\r" not in start):
                runs = _runs(source, stream)
            else:
                runs = _recoded(source, io.TextIOWrapper(stream, encoding))
            head = next(runs).removeprefix(codecs.BOM_UTF8)
            if b"\0" in head.partition(b"\n")[0]:
                raise _not_in_encoding(source, 1)
            yield head, min(file.tell() / size, 1)
            for run in runs:
                parallel.checkpoint()
                yield run, min(file.tell() / size, 1)
    except UnicodeError as error:
        raise undecodable(source) from error
    except ZIP_FAILURES as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise source.refusal(None, f"cannot read it: {cause}. Check or replace it.") from error


def whole(source: CellSource) -> str:
    """All the text, for a format that its library cannot read in pieces."""
    runs, size = [], 0
    for run, _ in chunks(source):
        runs.append(run)
        if (size := size + len(run)) > source.longest_row:
            raise _too_long(source, "the text")
    try:
        return b"".join(runs).decode()
    except UnicodeDecodeError as error:
        raise undecodable(source) from error


def undecodable(source: CellSource) -> OddflowError:
    """The refusal of a file that is not in its `encoding`, naming the first line that shows it."""
    with (
        suppress(UnicodeError, *ZIP_FAILURES),
        source.path.open("rb") as file,
        unpacked(source.path, file) as stream,
    ):
        encoding = _codec(source, stream.read(4))
        stream.seek(0)
        for number, line in enumerate(io.TextIOWrapper(stream, encoding, errors="replace"), 1):
            if "\ufffd" in line:
                return _not_in_encoding(source, number)
    return _not_in_encoding(source, 1)


def _recoded(source: CellSource, stream: io.TextIOWrapper) -> Iterator[bytes]:
    """Most old encodings take any bytes, and would turn a UTF-8 "é" into "Ã©" without a fault."""
    unproved = not stream.encoding.startswith("utf")
    for run in _runs(source, stream):
        if unproved and not run.isascii():
            unproved = False
            with suppress(UnicodeError):
                if not run.encode(stream.encoding).decode().isascii():
                    _doubt_encoding(source)
        yield run.encode()


def _doubt_encoding(source: CellSource) -> None:
    encoding = source.options.encoding
    if source.options.encoding_is_inherited:
        raise source.refusal(
            None,
            f"this looks like UTF-8 text, but the model's training file was in {encoding}. "
            f"Set `encoding` to `utf-8`, or to `{encoding}` if that is right.",
            SetParameters("Read as UTF-8", {"encoding": "utf-8"}),
            parameter="encoding",
        )
    source.notices.append(
        f"this looks like UTF-8 text, but was read as {encoding}. If letters such as é are "
        "garbled, set `encoding` to `utf-8`."
    )


def _too_long(source: CellSource, what: str) -> OddflowError:
    return source.refusal(
        None,
        f"{what} is longer than the limit of {source.longest_row >> 20} MB. Check that it is a "
        "table, and save it as CSV, JSON Lines or Parquet.",
    )


def _runs(source: CellSource, stream: IO[AnyStr]) -> Iterator[AnyStr]:
    yield _run(source, stream, HEAD_BYTES, HEAD_ROWS + (source.options.header_row or 0))
    # The second run is small too: it is fetched, to look ahead, before the head has set the types.
    size = HEAD_BYTES
    while run := _run(source, stream, size, 1):
        yield run
        size = CHUNK_BYTES


def _run(source: CellSource, stream: IO[AnyStr], size: int, more_lines: int) -> AnyStr:
    """`size` bytes or letters, and on to the end of `more_lines` lines."""
    if isinstance(stream, io.BufferedReader):
        # Finding the end first saves joining the pieces, a tenth of the time of a clean file.
        start = stream.tell()
        stream.seek(start + size)
        size += sum(map(len, _lines(source, stream, more_lines)))
        stream.seek(start)
        return stream.read(size)
    run = stream.read(size)
    return run + run[:0].join(_lines(source, stream, more_lines))


def _lines(source: CellSource, stream: IO[AnyStr], most: int) -> Iterator[AnyStr]:
    length, longest = 0, source.longest_row
    while most and length < longest and (line := stream.readline(longest)):
        if len(line) == longest:
            raise _too_long(source, "a row")
        most, length = most - 1, length + len(line)
        yield line


def _codec(source: CellSource, start: bytes) -> str:
    """The encoding that a byte-order mark at the start announces, or else the one given."""
    try:
        "text".encode(source.options.encoding)
    except (LookupError, ValueError) as error:
        raise OddflowError(
            f'there is no `encoding` called "{source.options.encoding}". '
            "Try `utf-8`, `cp1252` or `utf-16`.",
            parameter="encoding",
        ) from error
    given = codecs.lookup(source.options.encoding)
    if given.name.startswith("utf-32"):  # its mark begins like that of UTF-16
        return given.name
    _, used = webencodings.decode(start[:4], webencodings.Encoding(given.name, given), "ignore")
    return str(used.codec_info.name).removesuffix("-sig")


def _not_in_encoding(source: CellSource, line: int) -> OddflowError:
    given = source.options.encoding
    others = {name: use for name, use in _USUAL_ENCODINGS.items() if name != given}
    examples = " or ".join(f"`{name}` ({use})" for name, use in others.items())
    return source.refusal(
        source.place(line),
        f"this is not {given} text. Set `encoding` to the one the file was saved in, such as "
        f"{examples}.",
        *(SetParameters(f"Read as {use}", {"encoding": name}) for name, use in others.items()),
        parameter="encoding",
    )
