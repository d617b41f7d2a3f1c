"""The operators of the Anomaly Detection extension, old and new."""

from dataclasses import replace

from oddflow.processes.rapidminer import modelling
from oddflow.processes.rapidminer.mapping.shorthand import always, choice_of, same, words
from oddflow.processes.rapidminer.settings import Setting
from oddflow.processes.rapidminer.translation import Rule


def _neighbours(op: str, difference: str = "", **settings: Setting) -> Rule:
    build = modelling.neighbour_detector
    return Rule(f"detect_outlier_{op}", settings, build, result="outlier", difference=difference)


_K = Setting("k", 10)
_DUPLICATES = "duplicate rows each count, so scores differ where there are some."
_AGGREGATION = words("aggregation_method", "Average", "Maximum", "Product")
_CLUSTERING = Rule(
    "detect_outlier_clustering",
    same(alpha=90.0, beta=5.0, gamma=0.1, iterations=500)
    | {
        "algorithm": words("algorithm", "CBLOF", "CMGOS", "LDCOF"),
        "use_cluster_size_as_weighting_factor": Setting(
            "use cluster size as weighting factor", True
        ),
        "divide_clusters_like_cblof": Setting("divide clusters like cblof", False),
        "gamma_ldcof": Setting("gamma_(ldcof)", 0.1),
        "probability_for_normal_class": Setting("probability for normal class", 0.975),
        "covariance_estimation": choice_of(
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
    same(probability_for_normal_class=0.975, cumulative_variance=0.5, number_of_major_pcs=1)
    | same(eigenvalue_threshold_max=0.2, number_of_minor_pcs=1)
    | {
        "component_usage": choice_of(
            "component_usage",
            {
                "use all components": "all",
                "only use major components": "major",
                "only use minor components": "minor",
                "use major and minor components": "major_and_minor",
            },
        ),
        "major_components": choice_of(
            "major_components",
            {
                "use variance threshold": "variance_threshold",
                "use fixed number of components": "fixed",
            },
        ),
        "minor_components": choice_of(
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
    settings = {**_CLUSTERING.settings, "algorithm": always(algorithm), **settings}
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
        "detect_outlier_aloci",
        {
            "level_difference": Setting("difference of levels L", 4),
            "tree_depth": Setting("tree depth (levels)", 10),
            "number_of_grids": Setting("number of grids", 20),
            "n_min": Setting("n min", 20),
        },
        modelling.detector,
        result="outlier",
        difference="the random grids are other ones, and duplicate rows each count.",
    ),
    "RNN": Rule(
        "detect_outlier_replicator",
        build=modelling.detector,
        result="outlier",
        difference="the network has other layers and other random weights, so scores differ.",
    ),
    "CBLOF": _stand_alone("cblof"),
    "LDCOF": _stand_alone("ldcof", gamma_ldcof=Setting("gamma", 0.1)),
    "CMGOS": _stand_alone("cmgos"),
    "cluster_based_anomaly": _CLUSTERING,
    "HBOS": Rule(
        "detect_outlier_hbos",
        {
            "number_of_bins": Setting("number of bins", -1),
            "bin_mode": choice_of("select mode", modelling.BIN_MODES),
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
        same(nu=0.5, gamma=0.0, degree=3, coef0=0.0, epsilon=0.001)
        | {"kernel": words("svm_kernel_type", "rbf", "linear", "poly", "sigmoid")},
        modelling.one_class_svm,
        only={"svm_type": "one-class"},
        ignored=("beta", "lambda"),
        result="outlier",
    ),
    "iforest": Rule(
        "detect_outlier_isolation_forest",
        same(number_of_trees=100),
        modelling.isolation_forest,
        only={"max_leaf_size": "1", "use_feature_heuristic": "true"},
        ignored=("max_features", "bootstrap_ratio"),
        result="prediction",
        difference="each tree takes 256 rows, so scores differ. Check any threshold on them.",
    ),
    "univariate_anomaly_detection": Rule(
        "detect_outlier_univariate",
        same(percentile_threshold=0.05)
        | {
            "method": words("method", "Quartiles", "z-Score", "Histogram", "Percentile Distance"),
            "aggregation_method": _AGGREGATION,
            "scoring_type": words("scoring_type", "both", "only_top", "only_bottom"),
        },
        modelling.column_detector,
        result="prediction",
        difference="a histogram's first bin holds the minimum, and no score is infinite.",
    ),
    "time_series_anomaly_detection": Rule(
        "detect_outlier_time_series",
        same(training_size=12, test_size=1)
        | same(use_absolutes_in_aggregation=True, normalize_regression_scores=True)
        | {
            "method": words("method", "Linear Regression", "Standard Deviation", "z-Score"),
            "aggregation_method": _AGGREGATION,
        },
        modelling.column_detector,
        result="score",
        difference="absolute values are used in every aggregation, if they are asked for.",
    ),
    "generate_anomaly_flag": Rule(
        "generate_outlier_flag",
        {"method": words("method", "contamination", "manual", "z-score")}
        | same(contamination_threshold=0.05, manual_threshold=1.0, zscore_threshold=3.0),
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
