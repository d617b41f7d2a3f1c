"""The `oddflow` command. Each command imports what it needs, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from oddflow.cli.options import (
    FAILED,
    Dask,
    Data,
    FailOnOutliers,
    Json,
    Output,
    ProcessFile,
    Settings,
    exit_code,
    pairs_of,
    with_reading_options,
)
from oddflow.engine.errors import OddflowError

app = typer.Typer(
    help="Find the odd rows in a table. Start with: oddflow detect DATA.csv",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"oddflow {version('oddflow')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
@with_reading_options
def detect(
    reading: dict[str, Any],
    data: Data,
    output: Output = None,
    report: Annotated[str | None, Option(metavar="R.html", help="Write an HTML report.")] = None,
    save_process: Annotated[
        Path | None, Option(metavar="P.yaml", help="Save the process, ready for the editor.")
    ] = None,
    save_model: Annotated[
        str | None, Option(metavar="M.oddmodel", help="Save the model, for `oddflow apply`.")
    ] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="COLUMN", help="An id column.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="Marks known anomalies.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave it out.")] = None,
    use: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use it though it would be set aside.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Judge the rows as a series in this order.")
    ] = None,
    groups: Annotated[
        list[str] | None, Option("--group", metavar="COLUMN", help="Tells several series apart.")
    ] = None,
    verdicts: Annotated[
        str | None,
        Option(metavar="FILE", help="Learn from these: an earlier `-o` with a column added."),
    ] = None,
    top: Annotated[int, Option(min=1, help="How many rows to show.")] = 10,
) -> None:
    """Go from a bare file to ranked, explained outliers."""
    from oddflow.cli.detecting import Choices, Outputs, detect_outliers

    choices = Choices(ids or [], label, ignore or [], use or [], time, groups or [])
    outputs = Outputs(output, report, save_model, save_process)
    detect_outliers(data, reading, choices, outputs, top, verdicts)


@app.command()
def edit(file: Annotated[Path | None, Argument(metavar="[P.yaml]")] = None) -> None:
    """Open the editor."""
    try:
        from oddflow.gui.shell.application import main as open_editor
    except ImportError as error:
        raise OddflowError(
            f"the editor cannot start: {error}. The README lists what Qt needs."
        ) from error
    raise typer.Exit(open_editor(file))


@app.command()
def run(
    process: ProcessFile,
    settings: Settings = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write each output as DIR/name.csv or .oddmodel.")
    ] = None,
    fail_on_outliers: FailOnOutliers = False,
    json: Json = False,
    dask: Dask = None,
) -> None:
    """Run a process."""
    from oddflow.cli.running import Run

    with Run(json, fail_on_outliers, dask) as job:
        job.run_file(process, pairs_of(settings, "--set"), out)


@app.command()
def check(process: ProcessFile, settings: Settings = None) -> None:
    """Report every problem in a process, without running it."""
    from oddflow.cli.checking import check_file

    check_file(process, pairs_of(settings, "--set"))


@app.command()
@with_reading_options
def apply(
    reading: dict[str, Any],
    model: Annotated[Path, Argument(metavar="M.oddmodel", help="A stored model.")],
    data: Data,
    output: Output = None,
    reasons: Annotated[bool, Option("--reasons", help="Say why each flagged row is odd.")] = False,
    only_outliers: Annotated[
        bool, Option("--only-outliers", help="Write the flagged rows alone.")
    ] = False,
    report: Annotated[str | None, Option(metavar="R.html", help="Write an HTML report.")] = None,
    state: Annotated[
        str | None, Option(metavar="FILE", help="Carry a series' history from run to run in it.")
    ] = None,
    prepare: Annotated[bool, Option(help="Replay the model's preparation on the data.")] = True,
    fail_on_outliers: FailOnOutliers = False,
    json: Json = False,
    dask: Dask = None,
) -> None:
    """Score new data with a stored model, and check it for drift."""
    from oddflow.cli.applying import Outputs, scoring_plan
    from oddflow.cli.running import Run

    outputs = Outputs(output, reasons, only_outliers, report, state)
    with Run(json, fail_on_outliers, dask) as job:
        job.run_command(lambda: scoring_plan(model, data, reading, outputs, prepare))


@app.command("import")
def import_process(
    source: Annotated[Path, Argument(metavar="X.rmp", help="A RapidMiner process.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="P.yaml", help="Default: X.yaml.")
    ] = None,
) -> None:
    """Convert a RapidMiner process."""
    from oddflow.cli.importing import import_file

    import_file(source, output)


@app.command()
def examples(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("oddflow-examples"),
) -> None:
    """Copy the example processes and their data to a new folder."""
    from oddflow.processes import copy_examples

    for process in copy_examples(folder):
        print(process)


@app.command()
def operators(
    key: Annotated[str | None, Argument(metavar="[KEY]")] = None,
    markdown: Annotated[
        bool, Option("--markdown", help="The whole reference as Markdown.")
    ] = False,
) -> None:
    """List the operators, or describe one."""
    from oddflow.cli import reference

    print(reference.markdown() if markdown else reference.page(key) if key else reference.listing())


@app.command()
def schema() -> None:
    """Print the JSON Schema of process files, for completion in text editors."""
    import json

    from oddflow.engine.checking.json_schema import process_schema

    print(json.dumps(process_schema(), indent=2))


def _repeat_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a callback from C, of which compiling has many."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    # Start-up makes many objects and little garbage; collecting would slow a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # and nor need it search them all for cycles on the way out
    # BLAS is held to one thread anyway, and its others would spin while the libraries load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A scheduler's stop is a Ctrl-C, so that temporary files are cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _repeat_interrupt
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app(windows_expand_args=False)  # or parts/*.csv would arrive as many arguments
    except OddflowError as error:
        from oddflow.cli.terminal import tell_problem

        for problem in error.problems:
            tell_problem(problem)
        sys.exit(exit_code(error))
    except OSError as error:  # such as standard output on a full disk
        print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILED)
    finally:
        gc.freeze()  # or Python spends a tenth of a second sweeping memory on its way out
