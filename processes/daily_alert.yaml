# A daily alert for a scheduler, on synthetic pump readings. It exits with 3 if a row is flagged,
# and with 4 if none is but the feed looks dead, frozen or changed:
#
#   oddflow run daily_alert.yaml --set today=FILE --fail-on-outliers
oddflow: 1
name: A daily alert
description: Write today's odd rows with their reasons, and check that the feed itself is sound.
vars:
  today: data/pumps_today.csv
steps:
  april:
    op: read
    path: data/pumps_april.csv
    roles: {reading: id, day: ignore}
  detect:
    op: detect_outlier_auto
    in: {exa: april.exa}
  threshold:
    op: generate_outlier_flag
    in: {exa: detect.exa, mod: detect.mod}
    method: automatic
  today:
    op: read
    path: $today
    roles: {reading: id}
  scored:
    op: apply_model
    in: {exa: today.exa, mod: threshold.mod}
  flagged:
    op: filter_examples
    in: {exa: scored.exa}
    condition: outlier
  alerts:
    op: add_reasons
    in: {exa: flagged.exa}
  write:
    op: write
    in: {exa: alerts.exa}
    path: out/daily_alerts.csv
  drift:  # no rows on an ordinary day
    op: check_drift
    in: {exa: scored.exa, mod: scored.mod}
outputs: {alerts: alerts.exa, drift: drift.exa}
