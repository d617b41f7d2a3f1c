# Synthetic rows through every kind of stored model. See tests/test_stored.py.
oddflow: 1
name: Format 1
seed: 7
vars: {data: rows.csv, k: 3}
steps:
  rows: {op: read, path: $data, roles: {serial: id}}
  named: {op: rename, in: {exa: rows.exa}, names: {load: strain}}
  filled: {op: replace_missing_values, in: {exa: named.exa}}
  derived: {op: generate_attributes, in: {exa: filled.exa}, attributes: {ratio: flow / heat}}
  bell: {op: transform_to_normal, in: {exa: derived.exa}, method: yeo_johnson, columns: [flow]}
  coded: {op: nominal_to_numerical, in: {exa: bell.exa}}
  scaled: {op: normalize, in: {exa: coded.exa}}
  x: {op: pca, in: {exa: scaled.exa}, components: 3}
  unused: {op: sample, in: {exa: x.exa}, rows: 5, bypass: true}
  means: {op: k_means, in: {exa: x.exa}, k: $k}
  dense: {op: dbscan, in: {exa: x.exa}}
  sites: {op: clusters_from_column, in: {exa: filled.exa}, column: site}
  counted: {op: nominal_to_numerical, in: {exa: filled.exa}, method: frequency}
  cblof: {op: detect_outlier_clustering, in: {exa: dense.exa, mod: dense.clu}}
  ldcof: {op: detect_outlier_clustering, in: {exa: sites.exa, mod: sites.clu}, algorithm: ldcof}
  cmgos: {op: detect_outlier_clustering, in: {exa: means.exa, mod: means.clu}, algorithm: cmgos}
  flagged: {op: generate_outlier_flag, in: {exa: cmgos.exa, mod: cmgos.mod}}
  gaussian: {op: gaussian_detector, in: {exa: counted.exa}, multivariate: true}
  auto: {op: detect_outlier_auto, in: {exa: rows.exa}}
  forest: {op: detect_outlier_isolation_forest, in: {exa: x.exa}, number_of_trees: 3}
  knn: {op: detect_outlier_knn, in: {exa: x.exa}}
  lof: {op: detect_outlier_lof, in: {exa: x.exa}}
  cof: {op: detect_outlier_cof, in: {exa: x.exa}}
  loop: {op: detect_outlier_loop, in: {exa: x.exa}}
  inflo: {op: detect_outlier_inflo, in: {exa: x.exa}}
  hbos: {op: detect_outlier_hbos, in: {exa: x.exa}}
  rpca: {op: detect_outlier_rpca, in: {exa: x.exa}}
  univariate: {op: detect_outlier_univariate, in: {exa: x.exa}}
  one_class_svm: {op: detect_outlier_one_class_svm, in: {exa: x.exa}}
  combined: {op: combine_scores, in: {exa: x.exa, mod_1: knn.mod, mod_2: hbos.mod}}
  grouped:
    op: for_each_group
    in: {exa: rows.exa}
    column: site
    body:
      inputs: {exa: exa}
      steps:
        detect: {op: gaussian_detector, in: {exa: inputs.exa}}
      outputs: {mod: detect.mod}
outputs:
  cblof: cblof.mod
  ldcof: ldcof.mod
  flagged: flagged.mod
  gaussian: gaussian.mod
  auto: auto.mod
  forest: forest.mod
  knn: knn.mod
  lof: lof.mod
  cof: cof.mod
  loop: loop.mod
  inflo: inflo.mod
  hbos: hbos.mod
  rpca: rpca.mod
  univariate: univariate.mod
  one_class_svm: one_class_svm.mod
  combined: combined.mod
  grouped: grouped.mod
notes:
  - {text: A note, at: [0, -120]}
layout:
  rows: [0, 0]
