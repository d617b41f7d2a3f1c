# Three steps that each run a body of other steps many times. In the editor, double-click one to see
# its body. The pump readings are synthetic; breast_cancer.yaml credits the other data.
oddflow: 1
name: Loops
description: Try several settings, cross-validate a threshold, and train a detector for each pump.
steps:
  cases:
    op: read
    path: data/breast_cancer.csv
    roles: {case: id, diagnosis: label}
  tune:  # every combination, judged by the labels
    op: loop_parameters
    in: {exa: cases.exa}
    grid: {clusters.k: [1, 2, 4], detect.algorithm: [cblof, ldcof]}
    body:
      inputs: {exa: exa}
      steps:
        scaled: {op: normalize, in: {exa: inputs.exa}}
        clusters: {op: k_means, in: {exa: scaled.exa}}
        detect: {op: detect_outlier_clustering, in: {exa: clusters.exa, mod: clusters.clu}}
        judge: {op: evaluate, in: {exa: detect.exa}, outlier_label: malignant}
      outputs: {per: judge.per}
  validate:  # each fifth of the rows is scored by a model that never saw it
    op: cross_validation
    in: {exa: cases.exa}
    train_on: normal
    outlier_label: malignant
    body:
      inputs: {exa: exa}
      steps:
        scaled: {op: normalize, in: {exa: inputs.exa}}
        detect: {op: detect_outlier_knn, in: {exa: scaled.exa}}
        flag:
          op: generate_outlier_flag
          in: {exa: detect.exa, mod: detect.mod}
          method: contamination
          contamination_threshold: 0.02
      outputs: {mod: flag.mod}
  pumps:
    op: read
    path: data/pumps_april.csv
    roles: {reading: id, day: ignore}
  each_pump:  # each pump is compared with its own past
    op: for_each_group
    in: {exa: pumps.exa}
    column: pump
    body:
      inputs: {exa: exa}
      steps:
        detect: {op: gaussian_detector, in: {exa: inputs.exa}}
      outputs: {mod: detect.mod}
outputs: {trials: tune.results, held_out: validate.per, by_pump: each_pump.exa}
