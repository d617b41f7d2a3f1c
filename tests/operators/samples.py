"""The least that each operator needs in order to run on `oddflow.testing.sample_table()`."""

PARAMETERS = {
    "aggregate": {"by": ["odd"], "mean": ["a"]},
    "benford_test": {"column": "a"},
    "check_rules": {"rules": {"small": "a < 7"}},
    "clusters_from_column": {"column": "odd"},
    "create_table": {"text": "a,b\n1,2"},
    "filter_examples": {"condition": "a < 100"},
    "generate_attributes": {"attributes": {"ratio": "a / (abs(c) + 1)"}},
    "map": {"columns": ["odd"], "values": {"1": "yes"}},
    "pivot": {"by": ["serial"], "across": "odd", "values": ["a"]},
    "read": {"path": "sample.csv"},
    "read_database": {"path": "sample.db", "table": "sample"},
    "load_model": {"path": "sample.oddmodel"},
    "rename": {"names": {"a": "first"}},
    "replace": {"columns": ["serial"], "pattern": "^0+"},
    "sample": {"share": 0.5},
    "select_attributes": {"drop": ["c"]},
    "set_role": {"roles": {"c": "ignore"}},
    "sort": {"by": ["a"]},
    "store_model": {"path": "out.oddmodel"},
    "write": {"path": "out.csv"},
    "write_database": {"path": "out.db", "table": "rows", "if_exists": "replace"},
    "write_report": {"path": "out.html"},
}
NEEDS_SCORES = {
    "add_reasons",
    "evaluate",
    "explain_outliers",
    "generate_outlier_flag",
    "group_incidents",
    "write_report",
}
NEEDS_CATEGORIES = {"nominal_to_numerical"}
