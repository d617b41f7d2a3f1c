# Learn three weeks of three servers, then watch them day by day. The data is synthetic: Monday is
# quiet, web-2 is down on Tuesday, and db-1 is busy on Wednesday night. Run the days in order:
#
#   oddflow run servers.yaml --set today=data/servers_tuesday.csv --fail-on-outliers
#
# To go back to an earlier day, delete out/servers.oddstate.
oddflow: 1
name: Watch servers day by day
description: Learn each server's daily and weekly rhythm, and list the incidents of a new day.
vars:
  today: data/servers_monday.csv
steps:
  past:
    op: read
    path: data/servers.csv
    roles: {hour: time, server: group}
  detect:
    op: detect_outlier_time_series
    in: {exa: past.exa}
  threshold:
    op: generate_outlier_flag
    in: {exa: detect.exa, mod: detect.mod}
    method: automatic
  store:
    op: store_model
    in: {mod: threshold.mod}
    path: out/servers.oddmodel
  today:
    op: read
    path: $today
    roles: {hour: time, server: group}
  scored:  # the state carries each server's history to the next run
    op: apply_model
    in: {exa: today.exa, mod: threshold.mod}
    state: out/servers.oddstate
  incidents:
    op: group_incidents
    in: {exa: scored.exa}
  write:
    op: write
    in: {exa: incidents.exa}
    path: out/incidents.csv
outputs: {scored: scored.exa, incidents: incidents.exa}
