oddflow: 1
name: Fences on synthetic rows
steps:
  rows: {op: generate_data}
  detect: {op: detect_outlier_fences, in: {exa: rows.exa}, reach: 3}
  why: {op: explain_outliers, in: {exa: detect.exa, mod: detect.mod}, top: 3}
outputs: {reasons: why.exa}
