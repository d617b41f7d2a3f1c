"""Clustering, detectors and what is done with their results."""

from dataclasses import replace

from oddflow.engine.model import ModelSpec, PreparationModel
from oddflow.processes.rapidminer.selection import Selection, selected, with_roles
from oddflow.processes.rapidminer.settings import Setting, as_number, fields
from oddflow.processes.rapidminer.translation import Data, Translation, Wires
from oddflow.processes.rapidminer.variables import Unsupported
from oddflow.processes.rapidminer.wire import AVERAGE_PATH, Wire

BIN_MODES = {"fixed binwidth": "fixed", "dynamic binwidth": "dynamic"}

_MEASURES = {
    "MixedMeasures": Setting(
        "mixed_measure", "MixedEuclideanDistance", {"MixedEuclideanDistance": "euclidean"}
    ),
    "NumericalMeasures": Setting(
        "numerical_measure",
        "EuclideanDistance",
        {
            "EuclideanDistance": "euclidean",
            "ManhattanDistance": "manhattan",
            "ChebychevDistance": "chebyshev",
        },
    ),
    "BregmanDivergences": Setting(
        "divergence", "SquaredEuclideanDistance", {"SquaredEuclideanDistance": "squared_euclidean"}
    ),
}
_CLUSTER_NAMES = {
    "dbscan": {"cluster_0": "noise"} | {f"cluster_{n + 1}": f"cluster_{n}" for n in range(1000)},
    "dbscan_apache": {"Noise": "noise"},
}
_REPLAYED = "the model first prepares the rows as its training rows were."


def cluster(t: Translation) -> None:
    measure, mixed = _measure(t)
    # Squaring changes no row's nearest centre, but it does change what a radius means.
    if measure != "euclidean" and (measure != "squared_euclidean" or t.rule.op == "dbscan"):
        raise Unsupported(f"oddflow's {t.rule.op} takes Euclidean distance only, not {measure}.")
    _cluster(t, t.parameters() | t.seed(), mixed)


def k_medoids(t: Translation) -> None:
    measure, mixed = _unsquared_measure(t)
    _cluster(t, t.parameters() | t.seed() | {"measure": measure}, mixed)


def hierarchy(t: Translation) -> None:
    measure, mixed = _unsquared_measure(t)
    t.outputs["exa"] = exa = t.take("exa")
    parameters = t.parameters() | {"measure": measure, "mixed": mixed}
    t.outputs["clu"] = replace(exa, hierarchy=parameters)


def flatten(t: Translation) -> None:
    parameters = dict(t.take("clu").hierarchy or {})
    if not parameters:
        raise Unsupported("oddflow cuts only the tree of Agglomerative Clustering.")
    mixed = parameters.pop("mixed")
    _cluster(t, t.parameters() | parameters, mixed)


def _unsquared_measure(t: Translation) -> tuple[str, bool]:
    measure, mixed = _measure(t)
    if measure == "squared_euclidean":
        t.differs("distances are Euclidean, and not squared.")
    return measure.removeprefix("squared_"), mixed


def _cluster(t: Translation, parameters: Data, mixed: bool) -> None:
    exa = t.take("exa")
    if t.surroundings.uses_ids and not exa.holder("id"):
        exa = t.add("generate_id", {}, "id", exa=exa)["exa"]
    points = _encoded(t, exa) if mixed else exa
    if t.node.kind.startswith("h2o:") and t.settings.flag("standardize", True):
        points = t.add("normalize", {}, "scale", exa=points)["exa"]
    outputs = t.add(t.rule.op, parameters, exa=points)
    if points is not exa and parameters.get("add_cluster_attribute", True):
        outputs["exa"] = _applied(t, exa, outputs["clu"])
    if t.settings.flag("add_as_label"):
        t.differs('the clusters are in the column "cluster", which is not a label.')
        outputs = {port: wire.calling({"label": "cluster"}) for port, wire in outputs.items()}
    values = {**exa.values, "cluster": _CLUSTER_NAMES.get(t.node.kind, {})}
    t.outputs |= {port: replace(wire, values=values) for port, wire in outputs.items()}


def extract_prototypes(t: Translation) -> None:
    exa = t.add(t.rule.op, {}, clu=_model(t))["exa"]
    if exa.prepared:
        t.differs("the centres are in original units, not prepared ones.")
    t.outputs["exa"] = replace(exa, prepared=frozenset())


def visualize_clusters(t: Translation) -> None:
    t.take("exa")
    t.outputs["visualizer_output"] = t.add(t.rule.op, {}, clu=_model(t))["exa"]


def item_distribution(t: Translation) -> None:
    """The sum of the squares of the clusters' shares of the rows."""
    t.take("per")
    sizes = t.add("extract_cluster_prototypes", {}, "sizes", clu=_model(t))["exa"]
    squares = {"attributes": {"squared_share": "(size / group_sum(size)) ** 2"}}
    shares = t.add("generate_attributes", squares, "shares", exa=sizes)["exa"]
    total = {"sum": ["squared_share"], "count_rows": False}
    t.outputs["per"] = t.add("aggregate", total, exa=shares)["exa"]


def distance_table(t: Translation) -> None:
    exa = t.take("exa")
    measure, mixed = _measure(t)
    points = _encoded(t, exa) if mixed else exa
    t.outputs["similarity"] = t.add(t.rule.op, {"measure": measure}, exa=points)["exa"]


def evaluate_clusters(t: Translation) -> None:
    t.take("per")
    exa, clu = t.take("exa"), _model(t)
    if clu.prepared - exa.prepared:
        t.differs(_REPLAYED)
    t.outputs |= t.add(t.rule.op, {}, exa=exa, clu=clu)


def evaluate(t: Translation) -> None:
    t.take("per")
    outputs = t.add(t.rule.op, t.parameters(), exa=t.take("exa"))
    t.outputs |= {"per": outputs["per"], "auc": outputs["per"], "roc": outputs["roc"]}


def apply_model(t: Translation) -> None:
    exa, mod = t.take("exa"), t.take("mod")
    prepares_only = isinstance(mod.spec, ModelSpec) and issubclass(mod.spec.type, PreparationModel)
    lacking = bool(mod.prepared - exa.prepared) and not prepares_only
    # Rows that had a preparation of their own are taken as they come, as in RapidMiner.
    as_they_come = lacking and bool(exa.prepared - mod.prepared)
    if lacking and not as_they_come:
        t.differs(_REPLAYED)
    outputs = t.add(t.rule.op, {"prepare": not as_they_come}, exa=exa, mod=mod)
    prepared = outputs["exa"].prepared if prepares_only else exa.prepared
    encoded = exa.numeric or (prepares_only and mod.encoded)
    t.outputs |= outputs | {"exa": replace(outputs["exa"], prepared=prepared, encoded=encoded)}
    if mod.gives_path:
        t.outputs["mod"] = mod
        _add_average_path(t)


def detector(t: Translation) -> None:
    """One that takes numbers only, as RapidMiner's does."""
    _detect(t, t.parameters() | t.seed())


def neighbour_detector(t: Translation) -> None:
    t.take("mod")  # it only saves RapidMiner a search
    measure, mixed = _measure(t)
    _detect(t, t.parameters() | {"measure": measure}, encode=mixed)


def any_columns_detector(t: Translation) -> None:
    _detect(t, t.parameters() | t.seed(), encode=True)


def isolation_forest(t: Translation) -> None:
    any_columns_detector(t)
    kinds = {"average_path": True, "normalized_score": False}
    if t.settings.choice("score_calculation", "average_path", kinds):
        t.outputs["mod"] = replace(t.outputs["mod"], gives_path=True)
        _add_average_path(t)


def _add_average_path(t: Translation) -> None:
    """Low is odd in RapidMiner's column, and later steps were written for that."""
    exa = t.outputs["exa"]
    t.remarks[:] = [remark for remark in t.remarks if '"prediction" is called' not in remark.text]
    t.differs(
        '"score" is the normalised score, in which high is odd. Flags and metrics go by it, and '
        'any other step by the average path, "prediction", in which low is odd.'
    )
    if t.feeds_operators:
        # RapidMiner's normalised score is 2 ** (-path / c), with c from the number of rows.
        c = "2 * (log(group_count() - 1) + 0.5772156649 - 1 + 1 / group_count())"
        path = {"prediction": f"-log2({exa.holder('score') or 'score'}) * {c}"}
        exa = t.add("generate_attributes", {"attributes": path}, "path", exa=exa)["exa"]
        exa = with_roles(t, exa, {"prediction": "ignore"}, "role")
        exa = replace(exa, roles={**exa.roles, AVERAGE_PATH: "prediction"})
        t.outputs["exa"] = exa.calling({"prediction": "prediction"})


def distances(t: Translation) -> None:
    """The rows that are farthest from their k-th neighbour."""
    _detect(t, t.parameters() | {"kth_distance_only": True}, encode=True)
    top = {"method": "top_n", "top_n": t.settings.value(Setting("number_of_outliers", 10))}
    flagged = t.add("generate_outlier_flag", top, "flag", exa=t.outputs["exa"])["exa"]
    t.outputs["exa"] = _flagged(flagged, "outlier", ("true", "false"))


def hbos(t: Translation) -> None:
    parameters = t.parameters()
    histograms = {entry for _, entry in t.settings.pairs("histogram properties")}
    if t.settings.word("parameter mode", "all") != "all" and histograms:
        mode, *bins = fields(histograms.pop())
        if histograms or mode not in BIN_MODES or len(bins) != 1:
            raise Unsupported("oddflow's HBOS has the same kind of histogram for every column.")
        parameters |= {"bin_mode": BIN_MODES[mode], "number_of_bins": as_number(bins[0], "bins")}
    _detect(t, parameters)
    t.outputs["outlier_example_set"] = t.outputs["exa"]


def one_class_svm(t: Translation) -> None:
    parameters = t.parameters()
    if t.settings.flag("automatic gamma tuning", True) or not parameters["gamma"]:
        parameters["gamma"] = None
        t.differs("gamma follows the data's variance, so scores and their thresholds will differ.")
    _detect(t, parameters)


def column_detector(t: Translation) -> None:
    """One with a column selector of its own."""
    exa = t.take("exa")
    selection = replace(Selection.of(t, exa), special=False)
    if t.settings.flag("show_individual_scores"):
        t.differs("there is no score for each column. Explain Outliers names the odd ones.")
    points = exa if selection == Selection() else selected(t, exa, selection, "columns")
    reference = {"ref": t.take("ref")} if "ref" in t.inputs else {}
    outputs = t.add(t.rule.op, t.parameters(), exa=points, **reference)
    if points is not exa and "mod" in outputs:
        outputs["exa"] = _applied(t, exa, outputs["mod"])
    elif points is not exa:
        t.differs("the regular columns that it does not select are dropped.")
    _scored(t, exa, outputs)


def clustering_detector(t: Translation) -> None:
    exa, parameters = t.take("exa"), t.parameters()
    if t.node.kind.endswith("cluster_based_anomaly"):
        # There the setting does the opposite of what it says.
        parameters["divide_clusters_like_cblof"] = not parameters["divide_clusters_like_cblof"]
    if parameters["algorithm"] == "cmgos":
        # Reduction has the same two settings again, under other keys.
        end = "_" if parameters["covariance_estimation"] == "reduction" else ""
        parameters["limit_computations"] = t.settings.flag(f"limit computations{end}")
        parameters["maximum"] = t.settings.value(Setting(f"maximum{end}", 1000))
        t.differs("scores differ, as outliers and small clusters are kept out of each covariance.")
    parameters |= {"measure": _measure(t)[0], **t.seed()}
    _scored(t, exa, t.add(t.rule.op, parameters, exa=exa, mod=_model(t)))


def generate_flag(t: Translation) -> None:
    exa, parameters = t.take("exa"), t.parameters()
    column = exa.column(t.settings.text("score_column"))
    is_score = exa.role(column) == "score" or column == exa.their_holder(AVERAGE_PATH)
    if t.settings.flag("define_score_column") and not is_score:
        parameters["score_column"] = column
    for port, wire in t.add(t.rule.op, parameters, exa=exa).items():
        t.outputs[port] = _flagged(wire, "outlier_flag", ("Outlier", "No Outlier"))


def _detect(t: Translation, parameters: Data, encode: bool = False) -> None:
    exa = t.take("exa")
    points = _encoded(t, exa) if encode else exa
    outputs = t.add(t.rule.op, parameters, exa=points)
    if points is not exa and t.feeds_operators and "mod" in outputs:
        outputs["exa"] = _applied(t, exa, outputs["mod"])
    _scored(t, exa, outputs)


def _scored(t: Translation, exa: Wire, outputs: Wires) -> None:
    """Keep track of which column RapidMiner's names now mean."""
    name = exa.schema.with_result("score").names[-1]
    names = {theirs: f"previous_{name}" for theirs, ours in exa.names.items() if ours == name}
    if t.rule.result:
        names[t.rule.result] = name
    if t.rule.result not in ("", "score"):
        t.differs(f'the column "{t.rule.result}" is called "{name}".')
    if exa.prepared:
        t.differs("results show the original values, though later steps use the prepared ones.")
    t.outputs |= {port: replace(w.calling(names), scored=True) for port, w in outputs.items()}


def _flagged(wire: Wire, theirs: str, texts: tuple[str, str]) -> Wire:
    name = wire.holder("outlier") or "outlier"
    return replace(wire.calling({theirs: name}), flags={**wire.flags, name: texts})


def _measure(t: Translation) -> tuple[str, bool]:
    """Our name for it, and whether it takes text too."""
    setting = t.settings.choice("measure_types", t.rule.measures, _MEASURES)
    if setting.key == "divergence" and t.rule.op != "k_means":
        setting = setting._replace(default="GeneralizedIDivergence")
    return t.settings.value(setting), setting.key == "mixed_measure"


def _encoded(t: Translation, exa: Wire) -> Wire:
    if exa.numeric:
        return exa
    t.differs("any text columns are one-hot encoded first, so a mismatch counts 1.41, not 1.")
    return t.add("nominal_to_numerical", {}, "encode", exa=exa)["exa"]


def _applied(t: Translation, exa: Wire, mod: Wire) -> Wire:
    """The results beside the columns as they came, which later steps may name."""
    return replace(t.add("apply_model", {}, "apply", exa=exa, mod=mod)["exa"], encoded=exa.encoded)


def _model(t: Translation) -> Wire:
    return t.take("clu" if "clu" in t.inputs else "mod")
