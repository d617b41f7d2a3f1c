import yaml

from oddflow.engine.editing.paths import seen_from, with_origin

COPIED = """\
oddflow: 1
vars: {results: out}
steps:
  read: {op: read, path: data/may.csv}
  save: {op: write, in: {exa: read.exa}, path: $results/scored.csv}
  store: {op: store_model, path: pumps.oddmodel}
  load: {op: load_model, path: pumps.oddmodel}
"""


def test_pasted_steps_read_the_same_files_but_overwrite_none_of_the_old_results(tmp_path):
    copied = with_origin(COPIED, tmp_path / "old")
    pasted = yaml.safe_load(seen_from(copied, tmp_path / "new"))

    assert pasted["vars"] == {"results": "out"}
    assert {name: step["path"] for name, step in pasted["steps"].items()} == {
        "read": "../old/data/may.csv",
        "save": "$results/scored.csv",
        "store": "pumps.oddmodel",
        "load": "pumps.oddmodel",
    }
