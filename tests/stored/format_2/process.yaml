# Synthetic rows through every kind of model that format 2 added. See tests/test_stored.py.
oddflow: 1
name: Format 2
seed: 7
steps:
  rows: {op: read, path: rows.csv, roles: {serial: id, at: time, verdict: label}}
  auto: {op: detect_outlier_auto, in: {exa: rows.exa}}
  flagged: {op: generate_outlier_flag, in: {exa: auto.exa, mod: auto.mod}, method: automatic}
  learned: {op: learn_from_verdicts, in: {exa: flagged.exa, mod: flagged.mod}}
  cells: {op: detect_outlier_cells, in: {exa: rows.exa}}
  by_site: {op: set_role, in: {exa: rows.exa}, roles: {site: group, kind: ignore}}
  series: {op: detect_outlier_time_series, in: {exa: by_site.exa}}
  repeats: {op: find_duplicates, in: {exa: rows.exa}, columns: [site], amount: heat, time: at}
  digits: {op: benford_test, in: {exa: repeats.exa}, column: total}
  rules:
    op: check_rules
    in: {exa: digits.exa}
    rules: {once: not duplicate, natural: not benford_excess, cool: heat < 75}
  mapped: {op: map, in: {exa: rows.exa}, columns: [site], values: {north: up}}
  cut: {op: replace, in: {exa: mapped.exa}, columns: [kind], pattern: "s$"}
  binned: {op: discretize, in: {exa: cut.exa}, columns: [count], bins: 3}
  compared:
    op: generate_attributes
    in: {exa: binned.exa}
    attributes: {excess: "heat - group_median(heat, site)"}
  coded: {op: nominal_to_numerical, in: {exa: compared.exa}}
  x: {op: normalize, in: {exa: coded.exa}}
  middles: {op: k_medoids, in: {exa: x.exa}, k: 3}
  tree: {op: agglomerative_clustering, in: {exa: x.exa}, k: 3}
  medoids: {op: detect_outlier_clustering, in: {exa: middles.exa, mod: middles.clu}}
  agglomerative: {op: detect_outlier_clustering, in: {exa: tree.exa, mod: tree.clu}}
  replicator: {op: detect_outlier_replicator, in: {exa: x.exa}, hidden: 4, training_steps: 50}
outputs:
  auto: flagged.mod
  learned: learned.mod
  cells: cells.mod
  series: series.mod
  rules: rules.mod
  medoids: medoids.mod
  agglomerative: agglomerative.mod
  replicator: replicator.mod
