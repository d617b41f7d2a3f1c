"""Whether two paths are one file, and whether a file has changed."""

from collections.abc import Hashable
from pathlib import Path


def identity(file: Path) -> Hashable:
    """The same for two paths to one file, through links or another letter case."""
    try:
        status = file.stat()
    except OSError:
        return file.resolve()
    # Some network and cloud drives on Windows give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else file.resolve()


def version(file: Path) -> Hashable:
    """Changes whenever the file does. None if it is not there."""
    try:
        status = file.stat()
    except OSError:
        return None
    return file.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
