"""The operators of RapidMiner Studio itself."""

from dataclasses import replace

from oddflow.processes.rapidminer import (
    modelling,
    nesting,
    preparing,
    readers,
    recoding,
    reshaping,
    tables,
    writers,
)
from oddflow.processes.rapidminer.filtering import filter_examples
from oddflow.processes.rapidminer.mapping.shorthand import always, choice_of, same, words
from oddflow.processes.rapidminer.reshaping import RANDOM
from oddflow.processes.rapidminer.selection import select_attributes
from oddflow.processes.rapidminer.settings import Setting
from oddflow.processes.rapidminer.translation import Rule

_READING = (
    *("trim_lines", "multiline_text", "escape_character", "comment_characters", "encoding"),
    *("quotes_character", "grouped_digits", "grouping_character", "date_format"),
    "read_not_matching_values_as_missings",
)
_AS_NUMBERS = {"parse_numbers": "true", "read_all_values_as_polynominal": "false"}
_K_MEANS = same(max_runs=10, max_optimization_steps=100, add_cluster_attribute=True)
_CLUSTERS = "clusters are numbered in order of appearance, and start from other random rows."
_RETIRED_K_MEANS = Rule(
    "k_means",
    same(k=2, determine_good_start_values=False) | _K_MEANS,
    modelling.cluster,
    only={"remove_unlabeled": "false"},
    measures="BregmanDivergences",
    difference=_CLUSTERS,
)
_DBSCAN = Rule(
    "dbscan",
    same(epsilon=1.0, min_points=5, add_cluster_attribute=True)
    | {"include_boundary": always(False)},
    modelling.cluster,
    only={"remove_unlabeled": "false"},
    difference='rows in no cluster are "noise", and clusters are numbered from 0.',
)
_DISTANCE = choice_of(
    "distance_function",
    {"euclidian distance": "euclidean", "squared distance": "squared_euclidean"},
)
_CODING = choice_of("coding_type", {"unique integers": "integer", "dummy coding": "one_hot"})
_LEFT_OUT = Rule(build=nesting.left_out, difference="it is left out, as it changes no result.")
_GENERATE = Rule(build=preparing.generate_attributes)
_SAMPLE = Rule(build=reshaping.sample, only={"balance_data": "false"}, difference=RANDOM)
_LOOP = Rule(
    "loop_parameters",
    build=nesting.loop_parameters,
    only={"synchronize": "false"},
    ignored=("error_handling",),
    difference="it gives a table of all combinations, and the outputs of the best one.",
)
_BY_BINS = Rule(
    "discretize",
    {"method": always("equal_width"), "bins": Setting("number_of_bins", 2)},
    recoding.discretize,
    only={"define_boundaries": "false", "use_sqrt_of_examples": "false"},
    ignored=("automatic_number_of_digits", "number_of_digits", "min_value", "max_value"),
)
_VALIDATION = Rule(
    "cross_validation",
    {"folds": Setting("number_of_folds", 10)},
    nesting.cross_validation,
    only={"leave_one_out": "false", "split_on_batch_attribute": "false"},
    ignored=("create_complete_model", "average_performances_only"),
    difference="its Testing side is built in, and the folds are another draw.",
)

STUDIO: dict[str, Rule] = {
    # Files
    "retrieve": Rule(build=readers.retrieve),
    "read_csv": Rule(build=readers.read_csv, only=_AS_NUMBERS, ignored=_READING),
    "read_excel": Rule(build=readers.read_excel, only=_AS_NUMBERS, ignored=_READING),
    "write_csv": Rule(
        build=writers.write_csv,
        only={"write_attribute_names": "true", "append_to_file": "false"},
        ignored=("quote_nominal_values", "format_date_attributes", "date_format", "encoding"),
    ),
    "write_excel": Rule(
        build=writers.write_excel,
        ignored=("file_format", "sheet_name", "date_format", "number_format", "encoding"),
    ),
    "store": Rule(build=writers.store),
    "utility:create_exampleset": Rule(
        "create_table",
        {
            "text": Setting("input_csv_text", ""),
            "separator": Setting("column_separator", ","),
            "all_text": Setting("parse_all_as_nominal", False),
        },
        tables.create_table,
        only={"decimal_point_character": ".", "trim_attribute_names": "true"},
        ignored=("number_of_examples", "use_stepsize", "add_id_attribute", "date_format"),
    ),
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
    "generate_id": Rule(build=preparing.generate_id),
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
    "nominal_to_binominal": Rule(
        "nominal_to_numerical", {"unseen": always("zeros")}, recoding.nominal_to_binominal
    ),
    "map": Rule("map", build=recoding.map_values, only={"consider_regular_expressions": "false"}),
    "replace": Rule("replace", build=recoding.replace_text),
    "discretize_by_bins": _BY_BINS,
    "discretize_by_frequency": replace(
        _BY_BINS,
        settings={**_BY_BINS.settings, "method": always("equal_frequency")},
        difference="a limit may lie a row or a tie away from RapidMiner's.",
    ),
    "discretize_by_user_specification": Rule(
        "discretize", {"method": always("limits")}, recoding.discretize
    ),
    # Preparation
    "normalize": Rule(
        "normalize",
        same(min=0.0, max=1.0)
        | {
            "method": choice_of(
                "method",
                {
                    "Z-transformation": "z_score",
                    "range transformation": "range",
                    "interquartile range": "robust_z_score",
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
        {"method": _CODING, "unseen": always("zeros")},
        preparing.nominal_to_numerical,
        since={(5, 2, 9): {"method": _CODING._replace(default="dummy coding")}},
        only={"use_comparison_groups": "false"},
        ignored=("unexpected_value_handling", "comparison_groups"),
    ),
    "principal_component_analysis": Rule(
        settings={
            "variance": Setting("variance_threshold", 0.95),
            "components": Setting("number_of_components", 1),
            "centre": always(True),
        },
        build=preparing.project,
        difference="a component may have the opposite sign.",
    ),
    "singular_value_decomposition": Rule(
        settings={
            "variance": Setting("percentage_threshold", 0.95),
            "components": Setting("dimensions", 1),
            "centre": always(False),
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
            "max_gaps": Setting("nominal_useless_above", 1.0),
            "id_like": Setting("nominal_remove_id_like", False),
        },
        only={"nominal_useless_below": "0"},
    ),
    "remove_correlated_attributes": Rule(
        "remove_correlated_attributes",
        same(correlation=0.95) | {"absolute": Setting("use_absolute_correlation", True)},
        only={"filter_relation": "greater", "attribute_order": "original"},
        ignored=("use_local_random_seed",),
        difference="text columns stay, where RapidMiner correlates their arbitrary codes. A "
        "correlation right at the limit counts as above it.",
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
            "how": words("join_type", "inner", "left", "right", "outer"),
            "duplicates": choice_of(
                "remove_double_attributes", {"true": "drop", "false": "rename"}
            ),
        },
        build=reshaping.join,
    ),
    "aggregate": Rule(
        build=reshaping.aggregate,
        only={"count_all_combinations": "false", "ignore_missings": "true"},
        difference='groups come in order of appearance, their columns are ids, and "average(x)" '
        'is called "mean(x)".',
    ),
    "pivot": Rule(
        build=tables.pivot,
        only={"use_default_aggregation": "false", "consider_weights": "false"},
        ignored=("default_aggregation_function", "weight_aggregation", "skip_constant_attributes"),
    ),
    "de_pivot": Rule(
        settings={
            "name_column": Setting("index_attribute", ""),
            "keep_gaps": Setting("keep_missings", False),
        },
        build=tables.de_pivot,
    ),
    "transpose": Rule(build=tables.transpose),
    "correlation_matrix": Rule(
        "correlation_matrix",
        {"squared": Setting("squared_correlation", False)},
        tables.correlation_matrix,
        ignored=("normalize_weights",),
        difference="it leaves out columns of text, and a constant column gets 0, not a gap.",
    ),
    "performance_to_data": Rule(
        build=tables.performance_to_data,
        difference="it is left out: a performance is a table already, of one row.",
    ),
    # Clusters
    "k_means": _RETIRED_K_MEANS,
    "fast_k_means": replace(
        _RETIRED_K_MEANS,
        measures="NumericalMeasures",
        since={(9, 1): same(k=5, determine_good_start_values=True)},
    ),
    "concurrency:k_means": replace(
        _RETIRED_K_MEANS, settings=same(k=5, determine_good_start_values=True) | _K_MEANS
    ),
    "k_medoids": Rule(
        "k_medoids",
        same(k=2) | _K_MEANS,
        modelling.k_medoids,
        only={"remove_unlabeled": "false"},
        difference="medoids are found by PAM, from other random rows, so the clusters may differ.",
    ),
    "agglomerative_clustering": Rule(
        settings={
            "linkage": choice_of(
                "mode",
                {"SingleLink": "single", "CompleteLink": "complete", "AverageLink": "average"},
            )
        },
        build=modelling.hierarchy,
        difference="there is no dendrogram. The rows are clustered where Flatten Clustering stood.",
    ),
    "flatten_clustering": Rule(
        "agglomerative_clustering",
        {"k": Setting("number_of_clusters", 3)},
        modelling.flatten,
        only={"remove_unlabeled": "false"},
        difference="clusters are numbered in order of appearance.",
    ),
    "h2o:kmeans": replace(
        _RETIRED_K_MEANS,
        settings=same(k=5, add_cluster_attribute=True)
        | {"max_optimization_steps": Setting("max_iterations", 100)},
        only={"remove_unlabeled": "false", "estimate_k": "false"},
        measures="MixedMeasures",
        ignored=("maximum_k", "initialization_mode", "nominal_encoding"),
    ),
    "x_means": replace(
        _RETIRED_K_MEANS,
        op="x_means",
        settings=same(k_min=2, k_max=60, determine_good_start_values=False) | _K_MEANS,
        measures="NumericalMeasures",
        ignored=("clustering_algorithm",),
        since={(9, 1): same(k_min=3, determine_good_start_values=True)},
    ),
    "dbscan": _DBSCAN,
    "dbscan_apache": replace(
        _DBSCAN,
        settings=same(epsilon=1.0) | {"min_points": Setting("minimal_points", 5)},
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
    "item_distribution_performance": Rule(
        build=modelling.item_distribution, only={"measure": "SumOfSquares"}
    ),
    "model_simulator:cluster_model_visualizer": Rule(
        "extract_cluster_prototypes",
        build=modelling.visualize_clusters,
        difference="it gives each cluster's centre and size. The editor draws any cluster model.",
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
    "cross_validation": _VALIDATION,
    "x_validation": replace(_VALIDATION, settings={"folds": Setting("number_of_validations", 10)}),
    "loop_files": Rule(
        "loop_files",
        build=nesting.loop_files,
        only={"iterate_over_subdirs": "false", "reuse_results": "false"},
        ignored=(
            *("enable_macros", "macro_for_file_type", "macro_for_folder_name"),
            *("parent_path_macro", "iterate_over_files", "filtered_string"),
        ),
        difference="it takes table files only, and appends its results itself.",
    ),
    "productivity:execute_process": Rule(
        "run_process",
        build=nesting.execute_process,
        ignored=(
            *("use_input", "store_output", "cache_process"),
            *("propagate_metadata_recursively", "fail_for_unknown_macros"),
        ),
        difference="import the process that it runs too, and set its variable to the result.",
    ),
    "set_macro": Rule(build=nesting.set_macros),
    "set_macros": Rule(build=nesting.set_macros),
    **dict.fromkeys(("print_to_console", "log", "materialize_data", "free_memory"), _LEFT_OUT),
    **dict.fromkeys(("nominal_to_text", "text_to_nominal", "numerical_to_real"), _LEFT_OUT),
    "remove_unused_values": _LEFT_OUT,
}
