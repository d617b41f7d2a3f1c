"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import oddflow
from oddflow.processes import copy_examples

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def cases(language, wanted):
    return [
        pytest.param(block, id=f"{page.stem}-{place}")
        for page in PAGES
        for place, block in enumerate(blocks(page, language))
        if wanted(block)
    ]


@pytest.mark.parametrize("text", cases("yaml", lambda block: block.startswith("oddflow: 1")))
def test_each_process_in_the_manual_runs(text, workdir):
    copy_examples(workdir)
    Path("doc.yaml").write_text(text, encoding="utf-8")
    assert not oddflow.check("doc.yaml")
    if "postgresql://" not in text:
        oddflow.run("doc.yaml")


@pytest.mark.parametrize("code", cases("python", lambda block: "import " in block))
def test_each_python_example_runs(code, workdir):
    copy_examples(workdir)
    Path("example.py").write_text(code, encoding="utf-8")
    subprocess.run([sys.executable, "example.py"], check=True)


def test_the_tutorials_commands_run_in_order(cli, monkeypatch):
    lines = "".join(blocks(ROOT / "docs" / "tutorial.md", "sh")).splitlines()
    for command, *arguments in (shlex.split(line, comments=True) for line in lines):
        if command == "cd":
            monkeypatch.chdir(*arguments)
        elif arguments[0] != "edit":
            done = cli(*arguments)
            assert done.code == (3 if "--fail-on-outliers" in arguments else 0), done.err


@pytest.mark.parametrize("page", ["detect.md", "production.md"])
def test_the_manuals_two_commands_give_a_daily_alert(cli, workdir, page):
    copy_examples(workdir)
    lines = blocks(ROOT / "docs" / page, "sh")[0].splitlines()
    assert [cli(*shlex.split(line)[1:]).code for line in lines] == [0, 3]


def test_the_readme_shows_what_detect_prints(cli):
    command, *shown = blocks(ROOT / "README.md", "console")[0].splitlines()
    *_, file = shlex.split(command, comments=True)
    assert set(shown) <= set(cli("detect", str(ROOT / file)).out.splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_operator_reference_is_current(cli):
    page = (ROOT / "docs" / "operators.md").read_text(encoding="utf-8")
    assert page == cli("operators", "--markdown").out, "run: oddflow operators --markdown"


def test_the_servers_have_the_incidents_that_the_manual_says(cli):
    cli("examples", ".")
    (commands,) = (b for b in blocks(ROOT / "docs" / "time-series.md", "sh") if "monday" in b)
    monday, tuesday, wednesday = (shlex.split(line)[1:] for line in commands.splitlines())
    assert [cli(*day).code for day in (monday, tuesday, tuesday)] == [0, 3, 3]
    (incident,) = pl.read_csv("out/incidents.csv").to_dicts()
    assert (incident["series"], incident["start"][:16]) == ("web-2", "2026-03-24T10:00")
    assert cli(*wednesday, "-o", "scored.csv").code == 3
    assert set(pl.read_csv("scored.csv").filter("outlier")["server"]) == {"db-1"}
