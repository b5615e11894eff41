"""Every way from distances to a tree behind one call, and its bootstrap."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evoloom.core.errors import InputError, check_limit
from evoloom.core.parallel import in_turn, within_task
from evoloom.core.progress import Progress, silent
from evoloom.io.distances import DistanceMatrix
from evoloom.numerics.resampling import bootstrap_lots, bootstrap_weights
from evoloom.phylogeny.covariance import distance_covariance
from evoloom.phylogeny.distances import Estimate, PairwiseDistances
from evoloom.phylogeny.moment import Builder, MomentFit
from evoloom.trees import Joins, Tree, agglomerate, joining, reorder_tips, unroot
from evoloom.trees.compare import resolved_splits
from evoloom.trees.least_squares import MAX_CORRELATED_TAXA, LeastSquares, LeastSquaresFit

METHODS = {
    "nj": "Neighbour joining",
    "bionj": "BIONJ",
    "upgma": "UPGMA",
    "wpgma": "WPGMA",
    "moment": "Moment method",
    "moment-chi2": "Moment, plain χ²",
    "moment-star": "Moment, star score",
    "ols": "Ordinary least squares",
    "wls": "Weighted least squares",
    "gls": "Generalised least squares",
}
MOMENT_RULES = {"moment": "margin", "moment-chi2": "chi-squared", "moment-star": "star"}
LEAST_SQUARES = ("ols", "wls", "gls")
MAX_SEARCHED_TAXA = {"nni": 200, "spr": 50}
_LIGHT_BATCHES = 4
_MANY_TAXA = 150  # with which the moment method spends its time in kernels


@dataclass(frozen=True, eq=False)
class DistanceFit:
    """The tree, with whatever its method found on the way."""

    tree: Tree
    joins: Joins | None = None
    moment: MomentFit | None = None
    least_squares: LeastSquaresFit | None = None


@dataclass(frozen=True)
class DistanceMethod:
    """One of the `METHODS` with its settings, which are those of `moment_tree`.

    Least squares fits `topology`, or else searches from the BIONJ tree by `moves`. "wls" weighs
    by 1/d², and "gls" by the moment model's covariance on the starting tree.

    Parameters
    ----------
    name : str
        "nj", "bionj", "upgma", "wpgma", "moment", "moment-chi2", "moment-star", "ols", "wls" or
        "gls".
    clock, sites, curvature, dispersion : optional
        As in `moment_tree`.
    topology : Tree, optional
        The tree whose lengths least squares fits.
    moves : str
        "nni" or "spr", for the least-squares search.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import DistanceMethod, sequence_distances, simulate_alignment
    >>> from evoloom.trees import balanced, robinson_foulds, with_height
    >>> truth = with_height(balanced(4), 0.2)
    >>> alignment = simulate_alignment(truth, 1000, np.random.default_rng(1))
    >>> robinson_foulds(DistanceMethod("wls").tree(sequence_distances(alignment)), truth)
    0
    """

    name: str = "nj"
    clock: bool | None = None
    sites: float | None = None
    curvature: float | None = None
    dispersion: float = 1.0
    topology: Tree | None = None
    moves: str = "nni"

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise InputError(f"Unknown method {self.name!r}. Choose from {', '.join(METHODS)}.")

    def fit(self, distances: DistanceMatrix, progress: Progress = silent) -> DistanceFit:
        if self.name in LEAST_SQUARES:
            fitted = self._least_squares(distances, progress)
            return DistanceFit(fitted.tree, least_squares=fitted)
        if self.name in MOMENT_RULES:
            moment = self._built(distances).finish()
            return DistanceFit(moment.tree, moment.joins, moment)
        joins = agglomerate(distances.matrix, self.name, distances.names)
        return DistanceFit(joins.tree(), joins)

    def tree(self, distances: DistanceMatrix) -> Tree:
        """The tree alone, which is quicker."""
        if self.name in MOMENT_RULES:
            return self._built(distances).joins().tree()
        return self.fit(distances).tree

    def bootstrap(
        self,
        estimate: Estimate,
        replicates: int,
        rng: np.random.Generator,
        progress: Progress = silent,
    ) -> Counter[int]:
        """Count splits over trees from resampled sites, for `with_support`."""
        source, n, counts = estimate.source, len(estimate.names), Counter[int]()
        method = replace(self, topology=None)
        if self.name not in joining.METHODS:
            law = self.builder(estimate).law
            method = replace(method, sites=1 / law.scale, curvature=law.curvature)
        batch = 1_000_000 // (n * n * 4 + source.patterns.size * source.n_states)
        batch = int(np.clip(batch, 1, 1 if self.name in LEAST_SQUARES else 100))
        # Light batches go several at once, or Python's share keeps threads waiting. Rivals are
        # drawn between batches, so theirs cannot.
        light = source.classes_sites(n * (n - 1) // 2, batch) and not source.correction.rivals
        for found in in_turn(
            partial(method._resampled_splits, source, batch * (_LIGHT_BATCHES if light else 1)),
            bootstrap_lots(int(source.counts.sum()), replicates, rng, batch, source.drawn_rivals),
            progress,
            threads=self.name in joining.METHODS or (self.name == "moment" and n > _MANY_TAXA),
            portable=True,
            megabytes=(32 * n * n + 12 * source.patterns.size * source.n_states) / 1e6,
        ):
            counts.update(found)
        return counts

    def _resampled_splits(
        self, source: PairwiseDistances, batch: int, task: tuple[int, np.random.Generator]
    ) -> Counter[int]:
        (replicates, rng), counts, done = task, Counter[int](), 0
        for weights in bootstrap_weights(source.counts, replicates, rng, batch, within_task):
            stack = source.resampled(weights, rng)
            if self.name in joining.METHODS:
                counts.update(joining.count_joined_splits(stack, self.name))
                continue
            for matrix in stack:
                within_task(done / replicates)
                done += 1
                counts.update(resolved_splits(self.tree(DistanceMatrix(source.names, matrix))))
        return counts

    def seconds(self, taxa: int) -> float:
        """About how long one tree takes."""
        if self.name in LEAST_SQUARES:
            one = 3e-4 + 2e-9 * taxa**3 + (2e-11 * taxa**5 + 2e-8 * taxa**4) * (self.name == "gls")
            trees = 3 * taxa if self.moves == "nni" else 12 * taxa**2
            return one * (3 if self.topology else trees)
        by_rule = {"moment": 2e-7 * taxa**2, "moment-chi2": 1e-4 * taxa + 2e-9 * taxa**4}
        by_rule["moment-star"] = 3e-4 * taxa + 2e-8 * taxa**3
        return 2e-4 + by_rule.get(self.name, 3e-8 * taxa**2)

    def builder(self, distances: DistanceMatrix) -> Builder:
        return Builder(distances, None, self.sites, self.curvature, self.dispersion)

    def _built(self, distances: DistanceMatrix) -> Builder:
        builder = self.builder(distances)
        builder.build(self.clock, MOMENT_RULES[self.name])
        return builder

    def _least_squares(self, distances: DistanceMatrix, progress: Progress) -> LeastSquaresFit:
        matrix, n = distances.matrix, len(distances.names)
        if self.topology is None:
            limit = MAX_SEARCHED_TAXA.get(self.moves, n)
            check_limit(n, limit, "Taxa for a least-squares search", "Give a topology, or use NJ.")
            start = agglomerate(matrix, "bionj", distances.names).tree()
        else:
            start = unroot(reorder_tips(self.topology, distances.names))
        problem = LeastSquares(matrix)
        if self.name != "ols":
            # Identical sequences would have infinite weight, so they get the closest pair's.
            nearest = matrix[matrix > 0].min() if matrix.any() else 1.0
            problem = LeastSquares(matrix, np.maximum(matrix, nearest) ** -2.0)
        if self.name == "gls":
            check_limit(n, MAX_CORRELATED_TAXA, "Taxa for generalised least squares", "Use wls.")
            law = self.builder(distances).law
            covariance = distance_covariance(problem.fit(start).tree, 1 / law.scale, law.curvature)
            covariance += 1e-10 * np.diag(covariance.diagonal())
            problem = LeastSquares(matrix, covariance=covariance)
        return problem.fit(start) if self.topology else problem.search(start, self.moves, progress)
