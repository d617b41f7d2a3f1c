# A year of synthetic payments. Planted in it are 12 double payments, 5 that their own clerk
# approved, 3 over the limit, and 45 from one vendor just under the limit. Two more break no rule:
# one is booked to the wrong account, and one has the wrong sign.
oddflow: 1
name: Audit a ledger
description: Test payments against rules, for duplicates and with a detector, into one report.
steps:
  ledger:
    op: read
    path: data/ledger.csv
    roles: {payment: id, paid: ignore, clerk: ignore, approver: ignore}
  repeats:  # the same vendor and amount within a week
    op: find_duplicates
    in: {exa: ledger.exa}
    columns: [vendor]
    amount: amount
    time: paid
    window: 7
  digits:
    op: benford_test
    in: {exa: repeats.exa}
    column: amount
    by: [vendor]
  detect:  # for what no rule foresees
    op: detect_outlier_auto
    in: {exa: digits.exa}
  rules:  # each says what a good payment looks like
    op: check_rules
    in: {exa: detect.exa, mod: detect.mod}
    rules:
      paid once: not duplicate
      natural digits: not benford_excess
      second pair of eyes: approver != clerk
      within the limit: amount <= 5000
  report:
    op: write_report
    in: {exa: rules.exa}
    path: out/audit.html
    title: Audit of payments
    amount: amount
outputs: {payments: rules.exa, vendors: digits.groups}
