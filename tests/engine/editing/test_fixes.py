import pytest

import oddflow
from oddflow.engine.checking.check import check
from oddflow.engine.editing import edit, fixes
from oddflow.engine.process.document import loads

PROCESS = """\
oddflow: 1
steps:
  read: {op: read, path: rows.csv%s}
  scaled: {op: normalize, in: {exa: read.exa}}
  named: {op: set_role, in: {exa: scaled.exa}}
  near: {op: detect_outlier_knn, in: {exa: named.exa}, k: 2}
  bell: {op: gaussian_detector, in: {exa: named.exa}}
  judge: {op: evaluate, in: {exa: near.exa}}
outputs: {scored: near.exa, per: judge.per}
"""


@pytest.mark.parametrize("roles", ["", ", roles: $roles"])
def test_a_label_gets_its_role_before_anything_scales_it(tmp_path, roles):
    rows = "".join(f"{row % 7},0\n" for row in range(30))
    (tmp_path / "rows.csv").write_text(f"heat,label\n{rows}90,1\n")
    file, text = tmp_path / "process.yaml", PROCESS % roles + "vars: {roles: {}}\n"
    plan = check(loads(text, file))
    (problem,) = (problem for problem in plan.errors if problem.step == ("judge",))
    file.write_text(edit.apply_fix(text, *fixes.placed(plan, problem.step, problem.fixes[0])))
    results = oddflow.run(file)
    assert set(results["scored"]["label"]) == {0, 1}
    assert results["per"].auc == 1
