"""Sets up a checkout in `.venv`, with nothing but Python installed, then runs a task.

python3 dev.py oddflow ARGUMENTS     the oddflow command
python3 dev.py test [ARGUMENTS]      pytest
python3 dev.py oldest [ARGUMENTS]    pytest, with each library at its lower bound
python3 dev.py lint                  ruff, strict mypy and the import contracts
python3 dev.py installs              a wheel, a git URL and the example plugin, installed and run
python3 dev.py bench [ARGUMENTS]     the benchmarks, with the peers installed
"""

import ctypes.util
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROJECT = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
EVERYTHING = ("-e", f"{ROOT}[dask,pandas,postgres]", "--group", f"{ROOT / 'pyproject.toml'}:test")
ALL_TESTS = ("-q", "-n", "auto", "--dist", "loadfile")

# Debian's and Ubuntu's package for each library that Qt loads.
QT_LIBRARIES = {
    "GL": "libgl1",
    "EGL": "libegl1",
    "glib-2.0": "libglib2.0-0",
    "fontconfig": "libfontconfig1",
    "xkbcommon": "libxkbcommon0",
    "dbus-1": "libdbus-1-3",
}
X11_LIBRARIES = {
    "X11-xcb": "libx11-xcb1",
    "xkbcommon-x11": "libxkbcommon-x11-0",
    "xcb-cursor": "libxcb-cursor0",
    "xcb-icccm": "libxcb-icccm4",
    "xcb-keysyms": "libxcb-keysyms1",
    "xcb-shape": "libxcb-shape0",
}


def oddflow(*arguments: str) -> None:
    if arguments[:1] == ("edit",):
        provide(QT_LIBRARIES | X11_LIBRARIES)
    install("-e", str(ROOT))
    call(tool("oddflow"), *arguments)


def test(*arguments: str) -> None:
    provide(QT_LIBRARIES)
    install(*EVERYTHING)
    call(tool("pytest"), *(arguments or ALL_TESTS), cwd=ROOT)


def oldest(*arguments: str) -> None:
    provide(QT_LIBRARIES)
    install("-e", str(ROOT))
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder)
        venv.create(place)
        pip = tool("uv"), "pip", "install", "--quiet", "--python", tool("python", place)
        call(*pip, "--resolution", "lowest-direct", "--all-extras", "-r", ROOT / "pyproject.toml")
        call(*pip, *EVERYTHING)  # which keeps the versions that are there
        call(tool("pytest", place), *(arguments or ALL_TESTS), cwd=ROOT)


def lint() -> None:
    install(*EVERYTHING, "--group", f"{ROOT / 'pyproject.toml'}:lint")
    call(tool("ruff"), "check", cwd=ROOT)
    call(tool("ruff"), "format", "--check", cwd=ROOT)
    # Neither tool sees through an editable install, so lay the folders out as they are installed.
    with tempfile.TemporaryDirectory() as folder:
        for package, source in tomllib.loads(PROJECT)["tool"]["setuptools"]["package-dir"].items():
            shutil.copytree(ROOT / source, Path(folder, *package.split(".")))
        shutil.copy(ROOT / "pyproject.toml", folder)
        call(tool("mypy"), "-p", "oddflow", "--cache-dir", ROOT / ".mypy_cache", cwd=folder)
        call(tool("lint-imports"), cwd=folder)


def installs() -> None:
    install("-e", str(ROOT))
    with tempfile.TemporaryDirectory() as folder:
        # By way of a source distribution, so that no leftover of an earlier build gets in.
        call(tool("uv"), "build", "--quiet", "--out-dir", folder, ROOT)
        (wheel,) = Path(folder).glob("*.whl")
        for name, source in (("wheel", wheel), ("git", f"git+{ROOT.as_uri()}")):
            place = Path(folder, name)
            venv.create(place)
            call(tool("uv"), "pip", "install", "--quiet", "--python", tool("python", place), source)
            call(tool("oddflow", place), "examples", "examples", cwd=place)
            call(tool("oddflow", place), "run", "examples/pumps.yaml", cwd=place)
        # The example plugin, beside the last of them.
        plugin = shutil.copytree(ROOT / "docs" / "example-plugin", Path(folder, "plugin"))
        call(tool("uv"), "pip", "install", "--quiet", "--python", tool("python", place), plugin)
        call(tool("oddflow", place), "run", plugin / "example.yaml", cwd=place)


def bench(*arguments: str) -> None:
    provide(QT_LIBRARIES)
    install(*EVERYTHING, "--group", f"{ROOT / 'pyproject.toml'}:peers")
    call(tool("python"), "-m", "benchmarks", *arguments, cwd=ROOT)


def install(*requirements: str) -> None:
    """Install into `.venv`, unless that was done since pyproject.toml last changed."""
    if not tool("uv").exists() and not tool("uv.exe").exists():
        if not importlib.util.find_spec("ensurepip"):
            apt_install("python3-venv")
        venv.create(VENV, with_pip=True)
        call(tool("python"), "-m", "pip", "install", "--quiet", "uv")
    record, entry = VENV / "installed.txt", f"{requirements}\n"
    done = record.read_text(encoding="utf-8") if record.exists() else ""
    done = done if done.startswith(PROJECT) else PROJECT
    if entry not in done:
        print("Installing oddflow and its libraries in .venv ...", file=sys.stderr)
        options = "--quiet", "--compile-bytecode", "--python", tool("python")
        call(tool("uv"), "pip", "install", *options, *requirements)
        record.write_text(done + entry, encoding="utf-8")


def provide(libraries: dict[str, str]) -> None:
    """On Linux, Qt needs system libraries and a font. Elsewhere it brings what it needs."""
    if sys.platform == "linux":
        missing = [deb for name, deb in libraries.items() if not ctypes.util.find_library(name)]
        if not any(Path("/usr/share/fonts").rglob("*.[ot]tf")):
            missing.append("fonts-dejavu-core")
        if missing:
            apt_install(*missing)


def apt_install(*packages: str) -> None:
    if not shutil.which("apt-get"):
        sys.exit(f"Install your system's equivalent of {', '.join(packages)}, then try again.")
    print(f"Installing the system packages {', '.join(packages)} ...", file=sys.stderr)
    apt = [
        *["sudo"] * (os.geteuid() != 0),
        "env",
        "DEBIAN_FRONTEND=noninteractive",
        "apt-get",
        "-qq",
    ]
    call(*apt, "update")
    call(*apt, "install", "--yes", "--no-install-recommends", *packages)


def tool(name: str, environment: Path = VENV) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin") / name


def call(*command: str | Path, cwd: str | Path | None = None) -> None:
    if code := subprocess.call(command, cwd=cwd):
        sys.exit(code)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (oddflow, test, oldest, lint, installs, bench)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
