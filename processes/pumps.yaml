# Train once on a month of pump readings, then score a new day. The data is synthetic, with four
# faults planted in the new day. Afterwards any day's raw file can be scored without this process:
#
#   oddflow apply out/pumps.oddmodel data/pumps_today.csv -o out/alerts.csv --fail-on-outliers
oddflow: 1
name: Train once, score tomorrow
description: Learn from April's pump readings, store the model, and explain today's alerts.
vars:
  today: data/pumps_today.csv  # for another day: --set today=FILE
steps:
  april:
    op: read
    path: data/pumps_april.csv
    roles: {reading: id, day: ignore, pump: ignore}
  scaled:
    op: normalize
    in: {exa: april.exa}
  clusters:
    op: k_means
    in: {exa: scaled.exa}
    k: 3  # one for each kind of pump
  detect:
    op: detect_outlier_clustering
    in: {exa: clusters.exa, mod: clusters.clu}
    algorithm: cmgos
  threshold:  # a CMGOS score of 1 is the edge of normal; 3 is well outside
    op: generate_outlier_flag
    in: {exa: detect.exa, mod: detect.mod}
    method: manual
    manual_threshold: 3
  store:  # one file: scaling, clusters, detector and threshold
    op: store_model
    in: {mod: threshold.mod}
    path: out/pumps.oddmodel
  today:
    op: read
    path: $today
    roles: {reading: id}
  alerts:  # the raw file goes in, and the model scales it
    op: apply_model
    in: {exa: today.exa, mod: threshold.mod}
  why:
    op: explain_outliers
    in: {exa: alerts.exa, mod: alerts.mod}
    top: 5
  report:
    op: write_report
    in: {exa: alerts.exa, mod: alerts.mod}
    path: out/pumps.html
outputs: {alerts: alerts.exa, reasons: why.exa}
