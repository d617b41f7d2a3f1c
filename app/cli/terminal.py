"""What the commands show. Messages go to standard error, results to standard output."""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from shutil import get_terminal_size
from typing import TextIO

import typer

from oddflow.engine.errors import Problem, Severity
from oddflow.engine.parameters import spelled
from oddflow.engine.running.events import Event, Progressed, Started

_COLOURS: dict[Severity, str | None] = {
    "error": "red",
    "warning": "yellow",
    "hint": "cyan",
    "notice": None,
}
_WIDEST_CELL = 28


def tell(message: str, colour: str | None = None) -> None:
    with _reader_may_leave(sys.stderr):
        typer.secho(printable(message), fg=colour, file=sys.stderr)


def tell_problem(problem: Problem) -> None:
    prefix = "error: " if problem.severity == "error" else ""
    tell(prefix + str(problem), _COLOURS[problem.severity])


def show(text: str = "", bold: bool = False) -> None:
    with _reader_may_leave(sys.stdout):
        typer.secho(printable(text), bold=bold or None, file=sys.stdout)


@contextmanager
def _reader_may_leave(stream: TextIO) -> Iterator[None]:
    """After `| head`, the files are still written and the exit code still tells the truth."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' broken pipe
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"
    text = "" if value is None else " ".join(spelled(value).split())
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."


def show_grid(header: Sequence[str], rows: Sequence[Sequence[object]], fit: bool = True) -> None:
    """Numbers go to the right. With `fit`, columns past the terminal's width are left out."""
    room = get_terminal_size((120, 24)).columns - 4
    columns: list[list[str]] = []
    for place, name in enumerate(header):
        values = [row[place] for row in rows]
        texts = [cell(name), *(cell(v) if fit or not isinstance(v, str) else v for v in values)]
        width = max(map(len, texts))
        room -= width + 2
        if fit and room < 0 and columns:
            columns.append(["..."] * len(texts))
            break
        numeric = any(isinstance(value, int | float) for value in values)
        columns.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    for number, line in enumerate(zip(*columns, strict=True)):
        show(("  " + "  ".join(line)).rstrip(), bold=number == 0)


@contextmanager
def progress_bar() -> Iterator[Callable[[Event], None]]:
    """Gives a listener that shows the running step, if there is a terminal to show it on."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    name = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), name, BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)

        def listen(event: Event) -> None:
            nonlocal task
            if isinstance(event, Started) and len(event.step) == 1:
                bar.remove_task(task)
                task = bar.add_task(event.step[0], total=None)
            elif isinstance(event, Progressed) and len(event.step) == 1:
                bar.update(task, total=1, completed=event.fraction)

        yield listen
