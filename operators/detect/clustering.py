"""Detect Outlier (Clustering): CBLOF, LDCOF and CMGOS."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from oddflow.engine import parallel
from oddflow.engine.basis import Rows
from oddflow.engine.context import Context
from oddflow.engine.detector import Detector, TrainingRows
from oddflow.engine.errors import OddflowError, SetParameters, counted
from oddflow.engine.features import check_magnitudes
from oddflow.engine.model import ClusterModel, ModelSpec
from oddflow.engine.parameters import Count, Probability, Seed, Share, When
from oddflow.engine.points import Bools, Ints, Points
from oddflow.engine.ports import Specs
from oddflow.engine.schema import Schema
from oddflow.engine.table import Table
from oddflow.operators.detect.clustering_models import (
    CblofModel,
    CmgosModel,
    HostedModel,
    LdcofModel,
    Members,
)
from oddflow.operators.maths.clusters.centres import Measure, group_means, radii
from oddflow.operators.maths.clusters.cluster_sizes import large_by_alpha_beta, large_by_gamma
from oddflow.operators.maths.clusters.cmgos import Estimator, members_of
from oddflow.operators.maths.statistics.mcd import Search

CBLOF, LDCOF, CMGOS = When(algorithm="cblof"), When(algorithm="ldcof"), When(algorithm="cmgos")
LIKE_CBLOF = When(divide_clusters_like_cblof=True)
MCD = When(covariance_estimation="mcd")


class DetectOutlierClustering(
    Detector, key="detect_outlier_clustering", title="Detect Outlier (Clustering)"
):
    """Score each row by how far it lies from a large cluster.

    Large clusters stand for normal rows. A row is measured against its own cluster if that is
    large, and otherwise against the nearest large one.
    """

    algorithm: Literal["cblof", "cmgos", "ldcof"] = "cblof"
    """CBLOF is the distance to the cluster's centroid. LDCOF divides that by the cluster's
    radius, so that 1 is typical. CMGOS follows the cluster's shape, and above 1 is outlying."""
    alpha: Annotated[float, Field(ge=0, le=100), CBLOF, LIKE_CBLOF] = 90
    """The percentage of rows taken to be normal: the biggest clusters that hold it are large."""
    beta: Annotated[float, Field(ge=1), CBLOF, LIKE_CBLOF] = 5
    """A cluster this many times smaller than the next bigger one is small, whatever alpha says."""
    use_cluster_size_as_weighting_factor: Annotated[bool, CBLOF] = False
    """Multiply by the size of the row's own cluster, as the original paper does. That ranks
    small remote clusters below ordinary rows."""
    divide_clusters_like_cblof: Annotated[
        bool, Field(title="Divide clusters like CBLOF"), LDCOF
    ] = False
    """Tell large clusters from small by alpha and beta, not by gamma. RapidMiner's operator does
    the reverse of what this name says."""
    gamma_ldcof: Annotated[
        Share, Field(title="Gamma (LDCOF)"), When(divide_clusters_like_cblof=False)
    ] = 0.1
    """A cluster is small below this share of the average cluster size."""
    probability_for_normal_class: Annotated[Probability, CMGOS] = 0.975
    """The share of a Gaussian cluster that scores at most 1."""
    gamma: Annotated[Share, CMGOS] = 0.1
    """A cluster is small below this share of the average cluster size, or with no more rows than
    there are columns."""
    covariance_estimation: Annotated[Literal["reduction", "regularization", "mcd"], CMGOS] = (
        "reduction"
    )
    """Reduction leaves outliers out and estimates again. Regularization also blends the clusters'
    covariances. MCD starts from each cluster's tightest rows, and resists outliers best."""
    times_to_remove_outlier: Annotated[int, Field(ge=0), CMGOS] = 1
    """How often to estimate again from the rows that score at most 1."""
    limit_computations: Annotated[
        bool, When(covariance_estimation=("reduction", "regularization"))
    ] = False
    """Estimate each big cluster from a random sample of its rows."""
    maximum: Annotated[Count, When(limit_computations=True)] = 1000
    """The size of that sample."""
    lambda_: Annotated[Share, When(covariance_estimation="regularization")] = Field(
        default=0.1, alias="lambda"
    )
    """0 gives each cluster its own covariance, and 1 gives them all the pooled one."""
    h_non_outlier_instances: Annotated[
        int, Field(ge=-1, title="H (non-outlier instances)"), MCD
    ] = -1
    """The rows that each cluster's estimate starts from, held between about half and all of them.
    -1 takes the probability for normal class as the share; 75% is the usual robust choice."""
    iterations: Annotated[Count, Field(le=1_000_000), MCD] = 500
    """The number of random starts in the search for the tightest rows."""
    threshold_for_fastmcd: Annotated[int, Field(ge=0), MCD] = 600
    """In a cluster with more rows than this, the search begins on small subsets."""
    number_of_subsets: Annotated[Count, MCD] = 5
    """The number of those subsets, of up to 300 rows each."""
    measure: Measure = "euclidean"
    """The distance from a row to a centroid. In CMGOS it only chooses the nearest cluster."""
    parallelize_evaluation_process: bool = True
    """Use several threads. The scores stay the same."""
    number_of_threads: Annotated[Count | None, When(parallelize_evaluation_process=True)] = None
    """The most threads to use. By default, one for each processor."""
    seed: Annotated[Seed | None, CMGOS] = None
    """For the samples and the random starts. By default, the process's seed."""

    class Out(NamedTuple):
        exa: Annotated[Table, "The input with a score for each row; higher is odder."]
        mod: Annotated[HostedModel, "Scores new rows in Apply Model. It contains the clusters."]
        clu: Annotated[ClusterModel, "The cluster model, unchanged."]

    def plan(self, ctx: Context, exa: Schema, mod: ModelSpec | None) -> Specs:
        return {**super().plan(ctx, exa), "clu": mod or ModelSpec(ClusterModel)}

    @property
    def measures_distance(self) -> bool:  # type: ignore[override]
        return self.algorithm != "cmgos"

    def run(self, ctx: Context, exa: TrainingRows, **inputs: Any) -> Out:  # type: ignore[override]
        threads = self.number_of_threads if self.parallelize_evaluation_process else 1
        with parallel.at_most(threads or parallel.PROCESSORS):
            return self.Out(*self.detect(ctx, exa, **inputs), clu=inputs["mod"])

    def fit(
        self,
        ctx: Context,
        rows: Rows,
        mod: Annotated[ClusterModel, "Their clusters, such as the `clu` of k-Means."],
    ) -> HostedModel:
        check_magnitudes(rows)
        clusters, members = mod, Members.of(rows.table, rows.basis, mod, ctx)
        points, labels, k = members.rows.points, members.labels, len(clusters.names)
        if not points.n or labels.min() == k:
            raise OddflowError(
                "no row of the table is in any of the model's clusters. Make them from this table."
            )
        # Cluster k takes the rows of groups that the cluster model never saw. It is dropped.
        sizes, centroids = group_means(points, labels, k + 1)
        eligible = (np.arange(k + 1) != k) & (np.arange(k + 1) != clusters.noise)
        large = self._large(sizes * eligible, points.d)
        if sizes.max() > 1 and (large & (sizes == 1)).any():
            remedy = "Lower `alpha`" if "alpha" in self.settings else "Raise `gamma_ldcof`"
            ctx.hint(
                "a cluster of a single row counts as large, so that row scores 0 however remote "
                f"it is. {remedy}, or make fewer clusters."
            )
        shared: dict[str, Any] = {
            "basis": members.rows.basis,
            "clusters": clusters,
            "measure": self.measure,
            "centroids": centroids[:k],
            "sizes": sizes[:k],
            "large": large[:k],
        }
        if self.algorithm == "cblof":
            return CblofModel(**shared, weighted=self.use_cluster_size_as_weighting_factor)
        if self.algorithm == "ldcof":
            found = radii(points, labels, centroids, sizes, self.measure)
            return LdcofModel(**shared, radii=found[:k])
        return CmgosModel(**shared, **self._gaussians(ctx, points, labels, large))

    def _large(self, sizes: Ints, columns: int) -> Bools:
        if not sizes.any():
            raise OddflowError(
                "every row is noise, so no cluster is large. Raise DBSCAN's `epsilon`."
            )
        if "alpha" in self.settings:
            return large_by_alpha_beta(sizes, self.alpha, self.beta)
        if self.algorithm == "ldcof":
            return large_by_gamma(sizes, self.gamma_ldcof)
        if sizes.max() <= columns:
            raise OddflowError(
                f"no cluster is large enough for CMGOS: with {counted(columns, 'attribute')} it "
                f"needs {columns + 1:,} rows, and the biggest has {sizes.max():,}. "
                "Use fewer clusters or fewer attributes.",
                SetParameters("Use LDCOF", {"algorithm": "ldcof"}),
            )
        return large_by_gamma(sizes, self.gamma) & (sizes > columns)

    def _gaussians(
        self, ctx: Context, points: Points, labels: Ints, large: Bools
    ) -> dict[str, Any]:
        rng = np.random.default_rng(ctx.seed)
        estimator = Estimator(self.probability_for_normal_class, points)
        most = max(self.maximum, points.d + 1) if "maximum" in self.settings else None
        members = members_of(points, labels, large, most, rng)
        if self.covariance_estimation == "mcd":
            h = None if self.h_non_outlier_instances == -1 else self.h_non_outlier_instances
            search = Search(self.iterations, self.threshold_for_fastmcd, self.number_of_subsets)
            estimates = [estimator.minimum_determinant(rows, h, search, rng) for rows in members]
        else:
            estimates = [rows.plain for rows in members]
        pooling = self.settings.get("lambda", 0)
        estimates = estimator.without_outliers(
            members, estimates, self.times_to_remove_outlier, pooling
        )
        return {
            "probability": estimator.probability,
            "deviations": estimator.deviations(estimates),
            "floor_by_size": True,
            "means": np.array([estimate.mean for estimate in estimates]),
            "covariances": np.array([estimate.spread for estimate in estimates]),
        }
