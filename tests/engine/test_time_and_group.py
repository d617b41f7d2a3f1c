"""The roles that say when a row happened and which series it belongs to."""

import oddflow


def test_time_and_group_are_carried_and_enter_no_calculation(tmp_path):
    file = tmp_path / "load.csv"
    lines = (f"2026-01-{day:02},{host},{day % 5}" for day in range(1, 21) for host in ("007", "7"))
    file.write_text("\n".join(["day,host,load", *lines]))
    table = oddflow.operator("read", path=str(file), roles={"day": "time", "host": "group"})().exa
    assert table["host"].unique().sort().to_list() == ["007", "7"]

    model = oddflow.operator("detect_outlier_hbos")(exa=table).mod
    assert model.basis.names == ["load"]
    assert {c.name: c.role for c in model.basis.carried} == {"day": "time", "host": "group"}
