"""What becomes of each RapidMiner operator. Every default here is RapidMiner's."""

import re
from dataclasses import replace
from typing import Any

from oddflow.operators.rapidminer import files, modelling, nesting, preparing, reshaping
from oddflow.operators.rapidminer.filtering import filter_examples
from oddflow.operators.rapidminer.reshaping import RANDOM
from oddflow.operators.rapidminer.selection import select_attributes
from oddflow.operators.rapidminer.settings import Setting
from oddflow.operators.rapidminer.translation import Rule


def rule_for(kind: str) -> Rule | None:
    """A class is known without its prefix, and one with a long name by its abbreviation."""
    extension, _, name = kind.rpartition(":")
    if extension == "anomalydetection":
        return EXTENSION.get(name.rpartition("(")[2].removesuffix(")"))
    return STUDIO.get(kind) or STUDIO.get(name if extension in ("blending", "concurrency") else "")


def _same(**defaults: Any) -> dict[str, Setting]:
    """Settings that have the same name here."""
    return {key: Setting(key, default) for key, default in defaults.items()}


def _choice(key: str, choices: dict[str, Any]) -> Setting:
    """The first is the default."""
    return Setting(key, next(iter(choices)), choices)


def _always(value: object) -> Setting:
    return _choice("", {"": value})


def _words(key: str, *choices: str) -> Setting:
    return _choice(key, {choice: re.sub("[- ]", "_", choice.lower()) for choice in choices})


_READING = (
    *("trim_lines", "multiline_text", "escape_character", "comment_characters", "encoding"),
    *("quotes_character", "grouped_digits", "grouping_character", "date_format"),
    "read_not_matching_values_as_missings",
)
_AS_NUMBERS = {"parse_numbers": "true", "read_all_values_as_polynominal": "false"}
_K_MEANS = _same(max_runs=10, max_optimization_steps=100, add_cluster_attribute=True)
_CLUSTERS = "clusters are numbered in order of appearance, and start from other random rows."
_RETIRED_K_MEANS = Rule(
    "k_means",
    _same(k=2, determine_good_start_values=False) | _K_MEANS,
    modelling.cluster,
    only={"remove_unlabeled": "false"},
    measures="BregmanDivergences",
    difference=_CLUSTERS,
)
_DBSCAN = Rule(
    "dbscan",
    _same(epsilon=1.0, min_points=5, add_cluster_attribute=True),
    modelling.cluster,
    only={"remove_unlabeled": "false"},
    difference='rows in no cluster are "noise", and clusters are numbered from 0.',
)
_DISTANCE = _choice(
    "distance_function",
    {"euclidian distance": "euclidean", "squared distance": "squared_euclidean"},
)
_LEFT_OUT = Rule(build=preparing.left_out, difference="it is left out, as it changes no result.")
_GENERATE = Rule(build=preparing.generate_attributes, ignored=("use_standard_constants",))
_SAMPLE = Rule(build=reshaping.sample, only={"balance_data": "false"}, difference=RANDOM)
_LOOP = Rule(
    "loop_parameters",
    build=nesting.loop_parameters,
    only={"synchronize": "false"},
    ignored=("error_handling",),
    difference="it gives a table of all combinations, and the outputs of the best one.",
)

STUDIO: dict[str, Rule] = {
    # Files
    "retrieve": Rule(build=files.retrieve),
    "read_csv": Rule(build=files.read_csv, only=_AS_NUMBERS, ignored=_READING),
    "read_excel": Rule(build=files.read_excel, only=_AS_NUMBERS, ignored=_READING),
    "write_csv": Rule(
        build=files.write_csv,
        only={"write_attribute_names": "true", "append_to_file": "false"},
        ignored=("quote_nominal_values", "format_date_attributes", "date_format", "encoding"),
    ),
    "write_excel": Rule(
        build=files.write_excel,
        ignored=("file_format", "sheet_name", "date_format", "number_format", "encoding"),
    ),
    "store": Rule(build=files.store),
    # Columns
    "select_attributes": Rule(build=select_attributes),
    "set_role": Rule(build=preparing.set_role),
    "rename": Rule(build=preparing.rename),
    "order_attributes": Rule(
        build=preparing.order_attributes,
        ignored=("sort_mode", "sort_direction", "use_regular_expressions"),
        difference="columns keep their order.",
    ),
    "generate_attributes": _GENERATE,
    "generate_columns": _GENERATE,
    "generate_aggregation": Rule(
        build=preparing.generate_aggregation,
        ignored=("concatenation_separator", "ignore_missing_attributes"),
    ),
    "generate_copy": Rule(build=preparing.generate_copy),
    "generate_id": Rule(build=preparing.generate_id, only={"create_nominal_ids": "false"}),
    "parse_numbers": Rule(
        build=preparing.parse_numbers,
        ignored=(
            "decimal_character",
            "grouped_digits",
            "grouping_character",
            "unparsable_value_handling",
        ),
    ),
    "numerical_to_polynominal": Rule(build=preparing.numerical_to_text),
    # Preparation
    "normalize": Rule(
        "normalize",
        _same(min=0.0, max=1.0)
        | {
            "method": _choice(
                "method",
                {
                    "Z-transformation": "z_score",
                    "range transformation": "range",
                    "interquartile range": "robust",
                },
            )
        },
        preparing.normalize,
        ignored=("allow_negative_values",),
    ),
    "replace_missing_values": Rule(
        "replace_missing_values", build=preparing.replace_missing_values
    ),
    "nominal_to_numerical": Rule(
        "nominal_to_numerical",
        {
            "method": _choice(
                "coding_type", {"dummy coding": "one_hot", "unique integers": "integer"}
            ),
            "unseen": _always("zeros"),
        },
        preparing.nominal_to_numerical,
        only={"use_comparison_groups": "false"},
        ignored=("unexpected_value_handling", "comparison_groups"),
    ),
    "principal_component_analysis": Rule(
        settings={
            "variance": Setting("variance_threshold", 0.95),
            "components": Setting("number_of_components", 1),
            "centre": _always(True),
        },
        build=preparing.project,
        difference="a component may have the opposite sign.",
    ),
    "singular_value_decomposition": Rule(
        settings={
            "variance": Setting("percentage_threshold", 0.95),
            "components": Setting("dimensions", 1),
            "centre": _always(False),
        },
        build=preparing.project,
        difference="it is PCA without centring: the columns are pc_1 and so on, are not divided "
        "by their singular values, and a percentage is one of squared singular values.",
    ),
    "remove_useless_attributes": Rule(
        "remove_useless_attributes",
        {
            "min_deviation": Setting("numerical_min_deviation", 0.0),
            "max_share": Setting("nominal_useless_above", 1.0),
            "id_like": Setting("nominal_remove_id_like", False),
        },
        only={"nominal_useless_below": "0"},
    ),
    "remove_correlated_attributes": Rule(
        "remove_correlated_attributes",
        _same(correlation=0.95) | {"absolute": Setting("use_absolute_correlation", True)},
        only={"filter_relation": "greater", "attribute_order": "original"},
        ignored=("use_local_random_seed",),
    ),
    # Rows
    "filter_examples": Rule(build=filter_examples),
    "sort": Rule(build=reshaping.sort),
    "sample": _SAMPLE,
    "sample_stratified": _SAMPLE,
    "split_data": Rule(build=reshaping.split_data),
    "remove_duplicates": Rule("remove_duplicates", build=reshaping.remove_duplicates),
    "append": Rule(build=reshaping.append, only={"merge_type": "all"}),
    "join": Rule(
        settings={
            "how": _words("join_type", "inner", "left", "right", "outer"),
            "duplicates": _choice("remove_double_attributes", {"true": "drop", "false": "rename"}),
        },
        build=reshaping.join,
    ),
    "aggregate": Rule(
        build=reshaping.aggregate,
        only={"count_all_combinations": "false", "ignore_missings": "true"},
        difference='groups come in order of appearance, their columns are ids, and "average(x)" '
        'is called "mean(x)".',
    ),
    # Clusters
    "k_means": _RETIRED_K_MEANS,
    "fast_k_means": replace(_RETIRED_K_MEANS, measures="NumericalMeasures"),
    "concurrency:k_means": replace(
        _RETIRED_K_MEANS, settings=_same(k=5, determine_good_start_values=True) | _K_MEANS
    ),
    "k_medoids": replace(
        _RETIRED_K_MEANS,
        settings=_same(k=2) | _K_MEANS,
        measures="MixedMeasures",
        difference="it becomes k-Means, so a cluster's centre is its mean, not one of its rows.",
    ),
    "h2o:kmeans": replace(
        _RETIRED_K_MEANS,
        settings=_same(k=5, add_cluster_attribute=True)
        | {"max_optimization_steps": Setting("max_iterations", 100)},
        only={"remove_unlabeled": "false", "estimate_k": "false"},
        measures="MixedMeasures",
        ignored=("maximum_k", "initialization_mode", "nominal_encoding"),
    ),
    "x_means": replace(
        _RETIRED_K_MEANS,
        op="x_means",
        settings=_same(k_min=2, k_max=60, determine_good_start_values=False) | _K_MEANS,
        measures="NumericalMeasures",
        ignored=("clustering_algorithm",),
    ),
    "dbscan": _DBSCAN,
    "dbscan_apache": replace(
        _DBSCAN,
        settings=_same(epsilon=1.0) | {"min_points": Setting("minimal_points", 5)},
        measures="NumericalMeasures",
    ),
    "extract_prototypes": Rule("extract_cluster_prototypes", build=modelling.extract_prototypes),
    "cluster_distance_performance": Rule(
        "evaluate_clusters",
        build=modelling.evaluate_clusters,
        ignored=("main_criterion", "main_criterion_only", "normalize", "maximize"),
        difference="it gives the sum of squares, not its mean, and Davies-Bouldin. Neither is "
        "negated or normalised.",
    ),
    "data_to_similarity": Rule("distance_table", build=modelling.distance_table),
    # Detectors
    "detect_outlier_distances": Rule(
        "detect_outlier_knn",
        {"k": Setting("number_of_neighbors", 10), "measure": _DISTANCE},
        modelling.distances,
        difference='it also adds the distance, as "score". Rows tied at the cut are treated alike.',
    ),
    "detect_outlier_lof": Rule(
        "detect_outlier_lof",
        {
            "k_min": Setting("minimal_points_lower_bound", 10),
            "k_max": Setting("minimal_points_upper_bound", 20),
            "measure": _DISTANCE,
        },
        modelling.any_columns_detector,
        result="outlier",
        difference="it is the published LOF. RapidMiner's takes the wrong neighbour's distance, "
        "and its scores can be 20% off.",
    ),
    "apply_model": Rule(
        "apply_model", build=modelling.apply_model, ignored=("application_parameters",)
    ),
    # Flow
    "multiply": Rule(build=nesting.multiply),
    "subprocess": Rule("subprocess", build=nesting.subprocess),
    "handle_exception": Rule(
        "subprocess",
        build=nesting.handle_exception,
        difference="its Try side is a Subprocess, and an error in it stops the run.",
    ),
    "loop_parameters": _LOOP,
    "optimize_parameters_grid": _LOOP,
    "set_macro": Rule(build=preparing.set_macros),
    "set_macros": Rule(build=preparing.set_macros),
    **dict.fromkeys(("print_to_console", "log", "materialize_data", "free_memory"), _LEFT_OUT),
    **dict.fromkeys(("nominal_to_text", "text_to_nominal", "numerical_to_real"), _LEFT_OUT),
    "remove_unused_values": _LEFT_OUT,
}


def _neighbours(op: str, difference: str = "", **settings: Setting) -> Rule:
    build = modelling.neighbour_detector
    return Rule(f"detect_outlier_{op}", settings, build, result="outlier", difference=difference)


_K = Setting("k", 10)
_DUPLICATES = "duplicate rows each count, so scores differ where there are some."
_AGGREGATION = _words("aggregation_method", "Average", "Maximum", "Product")
_CLUSTERING = Rule(
    "detect_outlier_clustering",
    _same(alpha=90.0, beta=5.0, gamma=0.1, iterations=500)
    | {
        "algorithm": _words("algorithm", "CBLOF", "CMGOS", "LDCOF"),
        "use_cluster_size_as_weighting_factor": Setting(
            "use cluster size as weighting factor", True
        ),
        "divide_clusters_like_cblof": Setting("divide clusters like cblof", False),
        "gamma_ldcof": Setting("gamma_(ldcof)", 0.1),
        "probability_for_normal_class": Setting("probability for normal class", 0.975),
        "covariance_estimation": _choice(
            "covariance estimation",
            {"Reduction": "reduction", "Regularisation": "regularization", "MCD": "mcd"},
        ),
        "times_to_remove_outlier": Setting("times to remove outlier", 1),
        "lambda": Setting("lambda", 0.1),
        "h_non_outlier_instances": Setting("h (non-outlier instances)", -1),
        "threshold_for_fastmcd": Setting("threshold for fastMCD", 600),
        "number_of_subsets": Setting("number of subsets", 5),
    },
    modelling.clustering_detector,
    ignored=("limit computations", "limit computations_", "maximum", "maximum_"),
    result="prediction",
    difference="alpha is a percentage and beta an exact ratio, so other clusters may count as "
    "small.",
)
_RPCA = Rule(
    "detect_outlier_rpca",
    _same(probability_for_normal_class=0.975, cumulative_variance=0.5, number_of_major_pcs=1)
    | _same(eigenvalue_threshold_max=0.2, number_of_minor_pcs=1)
    | {
        "component_usage": _choice(
            "component_usage",
            {
                "use all components": "all",
                "only use major components": "major",
                "only use minor components": "minor",
                "use major and minor components": "major_and_minor",
            },
        ),
        "major_components": _choice(
            "major_components",
            {
                "use variance threshold": "variance_threshold",
                "use fixed number of components": "fixed",
            },
        ),
        "minor_components": _choice(
            "minor_components",
            {"use max eigenvalue": "max_eigenvalue", "use fixed number of components": "fixed"},
        ),
    },
    modelling.detector,
    result="prediction",
    difference="only the selected components count. RapidMiner adds all later ones too.",
)


def _stand_alone(algorithm: str, **settings: Setting) -> Rule:
    """The older operators, one for each algorithm."""
    settings = {**_CLUSTERING.settings, "algorithm": _always(algorithm), **settings}
    difference = "beta is an exact ratio, and clusters of equal size are treated alike."
    return replace(_CLUSTERING, settings=settings, result="outlier", difference=difference)


EXTENSION: dict[str, Rule] = {
    "k-NN Global Anomaly Score": _neighbours(
        "knn",
        k=_K,
        kth_distance_only=Setting("use k-th neighbor distance only (no average)", False),
    ),
    "LOF": _neighbours(
        "lof", k_min=Setting("k_min (MinPtsLB)", 10), k_max=Setting("k_max (MinPtsUB)", 20)
    ),
    "COF": _neighbours("cof", k=_K),
    "INFLO": _neighbours("inflo", k=_K),
    "LoOP": _neighbours(
        "loop", _DUPLICATES, k=_K, normalization_factor=Setting("normalization factor", 3.0)
    ),
    "LOCI": _neighbours(
        "loci", _DUPLICATES, alpha=Setting("alpha", 0.5), n_min=Setting("n min", 20)
    ),
    "aLOCI": Rule(
        "detect_outlier_loci",
        {"n_min": Setting("n min", 20)},
        modelling.approximate_loci,
        ignored=("tree depth (levels)", "number of grids", "use_local_random_seed"),
        result="outlier",
        difference="it is exact LOCI, not the approximation on random grids.",
    ),
    "CBLOF": _stand_alone("cblof"),
    "LDCOF": _stand_alone("ldcof", gamma_ldcof=Setting("gamma", 0.1)),
    "CMGOS": _stand_alone("cmgos"),
    "cluster_based_anomaly": _CLUSTERING,
    "HBOS": Rule(
        "detect_outlier_hbos",
        {
            "number_of_bins": Setting("number of bins", -1),
            "bin_mode": _choice("select mode", modelling.BIN_MODES),
            "ranked": Setting("ranked mode", False),
            "log_scale": Setting("use log scale (better precision)", True),
        },
        modelling.hbos,
        result="score",
        difference="a value on a bin's edge is scored by its own bin, and text columns count.",
    ),
    "rpca_based_anomaly": _RPCA,
    "rPCA": replace(_RPCA, result="outlier"),
    "One-Class LIBSVM Anomaly Score": Rule(
        "detect_outlier_one_class_svm",
        _same(nu=0.5, gamma=0.0, degree=3, coef0=0.0, epsilon=0.001)
        | {"kernel": _words("svm_kernel_type", "rbf", "linear", "poly", "sigmoid")},
        modelling.one_class_svm,
        only={"svm_type": "one-class"},
        ignored=("beta", "lambda"),
        result="outlier",
    ),
    "iforest": Rule(
        "detect_outlier_isolation_forest",
        _same(number_of_trees=100),
        modelling.any_columns_detector,
        only={"max_leaf_size": "1", "use_feature_heuristic": "true"},
        ignored=("max_features", "score_calculation", "bootstrap_ratio"),
        result="prediction",
        difference="each tree takes 256 rows, and the score is always the normalised one. Higher "
        "is odder, unlike RapidMiner's average path, so check any threshold on it.",
    ),
    "univariate_anomaly_detection": Rule(
        "detect_outlier_univariate",
        _same(percentile_threshold=0.05)
        | {
            "method": _words("method", "Quartiles", "z-Score", "Histogram", "Percentile Distance"),
            "aggregation_method": _AGGREGATION,
            "scoring_type": _words("scoring_type", "both", "only_top", "only_bottom"),
        },
        modelling.column_detector,
        result="prediction",
        difference="a histogram's first bin holds the minimum, and no score is infinite.",
    ),
    "time_series_anomaly_detection": Rule(
        "detect_outlier_time_series",
        _same(training_size=12, test_size=1)
        | _same(use_absolutes_in_aggregation=True, normalize_regression_scores=True)
        | {
            "method": _words("method", "Linear Regression", "Standard Deviation", "z-Score"),
            "aggregation_method": _AGGREGATION,
        },
        modelling.column_detector,
        result="score",
        difference="absolute values are used in every aggregation, if they are asked for.",
    ),
    "generate_anomaly_flag": Rule(
        "generate_outlier_flag",
        {"method": _words("method", "contamination", "manual", "z-score")}
        | _same(contamination_threshold=0.05, manual_threshold=1.0, zscore_threshold=3.0),
        modelling.generate_flag,
        difference='"outlier_flag" is the true-or-false column "outlier", and rows tied at the '
        "cut are treated alike.",
    ),
    "Generate ROC": Rule(
        "evaluate",
        {"outlier_label": Setting("label value for outliers", "")},
        modelling.evaluate,
        difference='it gives the metrics and the curve, and adds no column "prediction".',
    ),
}
