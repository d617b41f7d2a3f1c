"""Names, drives and time zones as other systems have them."""

import os
import subprocess
import sys
from pathlib import PurePosixPath, PureWindowsPath

import polars as pl
import pytest

from oddflow.operators.data.databases.sqlite import address_of


@pytest.mark.parametrize(
    ("file", "address"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\data\50%?.db"), "file:///C:/data/50%25%3F.db"),
        (PurePosixPath("/data/#é.db"), "file:///data/%23%C3%A9.db"),
    ],
)
def test_the_address_of_a_sqlite_file_never_has_a_host(file, address):
    assert address_of(file) == address


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_need_not_be_utf8(cli, readings, workdir):
    data, saved, process = (os.fsdecode(b"caf\xe9" + end) for end in (b".csv", b"2.csv", b".yaml"))
    (workdir / data).write_text(readings.write_csv() + "00300,north,6o1,2.0,0\n")
    done = cli("detect", data, "-o", saved, "--report", "r.html", "--save-process", process)
    assert done.code == 0, done.err
    (workdir / saved).unlink()
    assert cli("run", process).code == 0
    assert pl.read_csv((workdir / saved).read_bytes())["score"].arg_max() in (10, 300)


def test_times_with_a_zone_need_no_database_of_zones_from_the_system(readings, workdir):
    moments = [f"2024-03-31T10:{row % 60:02}:00+05:30" for row in range(len(readings))]
    readings.with_columns(at=pl.Series(moments)).write_csv("zoned.csv")
    done = subprocess.run(
        [sys.executable, "-m", "oddflow", "detect", "zoned.csv", "-o", "out.csv"],
        env={**os.environ, "PYTHONTZPATH": ""},
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert pl.read_csv("out.csv")["at"][0].startswith("2024-03-31T04:30")
