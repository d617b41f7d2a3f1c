import pytest

from oddflow import OddflowError
from oddflow.processes.rapidminer import convert


def wrapped(inside):
    return f'<process version="9"><operator class="process"><process>{inside}</process></operator></process>'


BOMB = '<!DOCTYPE p [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>' + wrapped("&b;")
OUTSIDE = '<!DOCTYPE p [<!ENTITY a SYSTEM "secret.txt">]>' + wrapped("&a;")
NESTED = '<operator class="subprocess" name="s"><process>' * 200 + "</process></operator>" * 200
PAIR = '<operator class="sort" name="a"/><operator class="sort" name="b"/>'
CIRCLE = '<connect from_op="a" to_op="b"/><connect from_op="b" to_op="a"/>'

BROKEN = {
    "entities": (BOMB, "DOCTYPE"),
    "outside entity": (OUTSIDE, "DOCTYPE"),
    "huge": (wrapped(" " * 6_000_000), "limit of 5 MB"),
    "deep": (wrapped(NESTED), "limit of 10 levels"),
    "crowded": (wrapped("<operator/>" * 2000), "limit of 1,000 <operator>"),
    "version 4": ('<process version="4.6"><operator class="Process"/></process>', "RapidMiner 4"),
    "another kind of XML": ("<html/>", "no RapidMiner process"),
    "deep and no process": ("<a>" * 100_000 + "</a>" * 100_000, "no RapidMiner process"),
    "empty": ("", "not XML"),
    "cut short": (wrapped(PAIR)[:80], "not XML"),
    "unknown encoding": ('<?xml version="1.0" encoding="nonsense"?><a/>', "not XML"),
    "a name twice": (wrapped(PAIR * 2), 'two operators are called "a"'),
    "a stray wire": (wrapped(CIRCLE), '"a", which is not there'),
    "a circle": (wrapped(PAIR + CIRCLE), "in a circle"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_the_cause(name, workdir):
    text, cause = BROKEN[name]
    (workdir / "old.rmp").write_text(text)
    with pytest.raises(OddflowError, match=f"old.rmp.* cannot be imported.*{cause}"):
        convert(workdir / "old.rmp")


def test_the_command_fails_without_writing_if_the_file_is_absent(cli, workdir):
    ended = cli("import", "old.rmp")
    assert ended.code != 0
    assert "Check the path" in ended.err
    assert not list(workdir.iterdir())


def test_the_command_keeps_a_relative_path_right_and_spares_an_earlier_import(rmp, cli, readings):
    reader = rmp.op("read_csv", csv_file="readings.csv", column_separators=",")
    rmp.load([reader], ["read_csv/output > result 1"])
    assert cli("import", "old.rmp", "-o", "elsewhere/p.yaml").code == 0
    assert cli("run", "elsewhere/p.yaml").code == 0
    assert cli("import", "old.rmp").code == 0
    assert "exists" in cli("import", "old.rmp").err
