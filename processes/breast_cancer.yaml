# Real data: Breast Cancer Wisconsin (Diagnostic), by William H. Wolberg, W. Nick Street and
# Olvi L. Mangasarian (1995), from the UCI Machine Learning Repository as scikit-learn ships it.
# It is cut to all 357 benign cases and the first 10 malignant ones, so that those are rare.
oddflow: 1
name: Three clustering detectors
description: CBLOF, LDCOF and CMGOS side by side on real breast-cancer measurements.
steps:
  cases:
    op: read
    path: data/breast_cancer.csv
    roles: {case: id, diagnosis: label}  # the label only judges the scores
  scaled:
    op: normalize
    in: {exa: cases.exa}
  clusters:
    op: k_means
    in: {exa: scaled.exa}
    k: 3
  cblof:  # the distance to the nearest large cluster
    op: detect_outlier_clustering
    in: {exa: clusters.exa, mod: clusters.clu}
  ldcof:  # the same, relative to that cluster's radius
    op: detect_outlier_clustering
    in: {exa: clusters.exa, mod: clusters.clu}
    algorithm: ldcof
  cmgos:  # the Mahalanobis distance within that cluster
    op: detect_outlier_clustering
    in: {exa: clusters.exa, mod: clusters.clu}
    algorithm: cmgos
  compare:
    op: evaluate
    in: {exa: cblof.exa, exa_2: ldcof.exa, exa_3: cmgos.exa}
    names: [CBLOF, LDCOF, CMGOS]
    outlier_label: malignant
outputs: {comparison: compare.per, scored: cblof.exa}
