# The Gaussian workflow on synthetic test-bench readings of 2,000 aircraft engines, 40 of them
# faulty. Some faults look ordinary in every column and only break the link between heat and
# fuel: switch off `multivariate` to see them missed.
oddflow: 1
name: Faulty engines
description: Fit a Gaussian to sound aircraft engines, choose epsilon, and test it.
steps:
  engines:
    op: read
    path: data/engines.csv
    roles: {serial: id, faulty: label}
  split:  # train on sound engines only; share the faults between val and test
    op: split_data
    in: {exa: engines.exa}
    method: anomaly
  bell_shaped:  # vibration is skewed
    op: transform_to_normal
    in: {exa: split.train}
  detect:  # epsilon is the one with the best F1 on val
    op: gaussian_detector
    in: {exa: bell_shaped.exa, val: split.val}
    multivariate: true
  test:  # the model transforms these rows itself
    op: apply_model
    in: {exa: split.test, mod: detect.mod}
  judge:
    op: evaluate
    in: {exa: test.exa}
outputs: {tested: test.exa, metrics: judge.per}
