"""oddflow beside its peers, as Markdown: `python -m benchmarks [SECTION ...]`.

Run it from the checkout, on a quiet Linux machine, with the dependency group `peers` installed.
It exits with 1 if a quality check fails or a job breaks.
"""

import argparse
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from importlib import import_module
from pathlib import Path

from benchmarks.data import Options
from benchmarks.timing import COMPARISON, print_table

CHECKOUT = Path(__file__).parents[1]
TABLES = ["paths", "kmeans", "cblof", "cmgos", "detectors", "neighbours", "job", "streaming"]
TABLES += ["cluster", "sweep", "stop"]
SECTIONS = [*TABLES, "editor", "quality"]


def main() -> int:
    reference = Path(os.environ.get("ODDFLOW_REFERENCE_DATA", CHECKOUT.parent / "shared"))
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    add("--scale", type=float, default=1, help="a share of the rows, such as 0.02 for a trial")
    add("--data", type=Path, default=reference / "data/adbench", help="ADBench's .npz files")
    add("--only", default="", metavar="REGEX", help="just the rows whose names match")
    add("--here", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}. Choose from {', '.join(SECTIONS)}.")
    options = Options(given.scale, given.data.resolve(), given.only)
    if given.here:
        return run_here(given.sections[0], options)

    cores = len(os.sched_getaffinity(0))
    print(f"Python {platform.python_version()}, {cores} {platform.machine()} cores. ", end="")
    print(f"Scale {options.scale:g}.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        # Peers may use every core, and all sides keep bytecode even in a read-only install.
        env = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        env.setdefault("PYTHONPYCACHEPREFIX", scratch)
        env |= {"PYTHONPATH": str(CHECKOUT), "TMPDIR": scratch}
        return max([run_apart(name, options, env) for name in given.sections or SECTIONS])


def run_apart(section: str, options: Options, env: dict[str, str]) -> bool:
    """Each section has a process of its own, free of the others' threads. True if it failed."""
    print(f"\n## {section}\n", flush=True)
    command = [sys.executable, "-m", "benchmarks", section, "--here", f"--scale={options.scale}"]
    command += [f"--data={options.data}", f"--only={options.only}"]
    if section == "editor" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & set(env):
        if not shutil.which("xvfb-run"):
            print("Skipped: there is no display, and no xvfb-run.", flush=True)
            return False
        command = ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24", *command]
    return subprocess.run(command, env=env).returncode != 0


def run_here(section: str, options: Options) -> bool:
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    module = import_module(f"benchmarks.{section}")
    if section == "editor":
        module.main([f"--rows={options.rows(1_000_000)}"])
    elif section == "quality":
        if methods := list(filter(options.wants, module.METHODS)):
            module.main([str(options.data.parent), "--only", *methods])
    else:
        print(module.__doc__)
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            jobs = (job for job in module.jobs(options) if options.wants(job[0]))
            return print_table(getattr(module, "HEADINGS", COMPARISON), jobs)
    return False


if __name__ == "__main__":
    sys.exit(main())
