"""The options and exit codes that the commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from oddflow.engine.errors import OddflowError, StepFailed

DONE, FAILED, INVALID, OUTLIERS_FOUND, IN_DOUBT, INTERRUPTED = 0, 1, 2, 3, 4, 130

ProcessFile = Annotated[Path, Argument(metavar="P.yaml", help="The process file.")]
Data = Annotated[str, Argument(metavar="DATA", help="A data file, a folder of parts or a pattern.")]
Output = Annotated[
    str | None, Option("--output", "-o", metavar="OUT", help="Write every row with its score.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set a variable, or a parameter as step.param=v."),
]
Json = Annotated[bool, Option("--json", help="Print a summary as JSON on standard output.")]
FailOnOutliers = Annotated[
    bool,
    Option(
        "--fail-on-outliers",
        help="Exit with 3 if a row is flagged, else 4 if the data is in doubt.",
    ),
]
Dask = Annotated[
    str | None, Option(metavar="local|ADDRESS", help="Spread the work over a Dask cluster.")
]


@dataclass(frozen=True)
class ReadingOptions:
    """The options of every command that takes a data file. They are parameters of Read."""

    encoding: Annotated[str | None, Option(help="Such as cp1252 or utf-16. Default: UTF-8.")] = None
    separator: Annotated[str | None, Option(help="The character between fields.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether columns have names.")
    ] = None
    header_row: Annotated[int | None, Option(help="The line that holds the column names.")] = None
    skip_rows: Annotated[list[int] | None, Option(metavar="LINE", help="A line to leave out.")] = (
        None
    )
    keep_totals: Annotated[
        bool | None, Option("--keep-totals", help="Read rows that look like totals as data.")
    ] = None
    sample: Annotated[int | None, Option(metavar="ROWS", help="Draw this many at random.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None
    missing_values: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Text that means missing.")
    ] = None
    types: Annotated[
        list[str] | None, Option(metavar="COLUMN=TYPE", help="The type of a column.")
    ] = None
    unreadable: Annotated[
        str | None, Option(metavar="stop|empty", help="What to do with a cell of the wrong type.")
    ] = None
    date_format: Annotated[str | None, Option(help="Such as %d/%m/%Y.")] = None


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options. This adds them, and passes those given as `reading`."""
    own, shared = inspect.signature(command), inspect.signature(ReadingOptions).parameters

    @wraps(command)
    def gathering(**options: Any) -> None:
        reading = {name: value for name in shared if (value := options.pop(name)) is not None}
        if "types" in reading:
            reading["types"] = pairs_of(reading["types"], "--types")
        command(reading, **options)

    parameters = [*list(own.parameters.values())[1:], *shared.values()]
    gathering.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return gathering


def pairs_of(items: list[str] | None, option: str) -> dict[str, Any]:
    from oddflow.engine.process.strict_yaml import typed_value

    pairs = {}
    for item in items or ():
        name, equals, value = item.partition("=")
        if not (name and equals):
            raise typer.BadParameter(f'"{item}" is not NAME=VALUE.', param_hint=option)
        pairs[name] = typed_value(value)
    return pairs


def exit_code(error: OddflowError) -> int:
    return FAILED if isinstance(error, StepFailed) else INVALID
