# Synthetic company card payments with two odd kinds: bulk orders, which are harmless, and fuel
# bought at night far from the office, which is not. Run it, press Review, and give some verdicts.
# Run it again, and June's alerts hold the second kind but no longer the first.
oddflow: 1
name: Review, and let it learn
description: Mark card payments as real or false alarm, and see next month's alerts improve.
steps:
  may:
    op: read
    path: data/cards_may.csv
    roles: {payment: id}
  detect:
    op: detect_outlier_auto
    in: {exa: may.exa}
  threshold:
    op: generate_outlier_flag
    in: {exa: detect.exa, mod: detect.mod}
    method: top_n
    top_n: 20
  review:  # the editor writes this file as you review
    op: review
    in: {exa: threshold.exa}
    path: cards.verdicts.csv
  learn:
    op: learn_from_verdicts
    in: {exa: review.exa, mod: threshold.mod, past: review.past}
  june:
    op: read
    path: data/cards_june.csv
    roles: {payment: id}
  alerts:
    op: apply_model
    in: {exa: june.exa, mod: learn.mod}
outputs: {ranked: learn.exa, alerts: alerts.exa, model: learn.mod}
