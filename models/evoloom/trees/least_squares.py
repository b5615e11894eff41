"""Branch lengths that best fit a distance matrix, on a given or a searched topology."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky, solve_triangular

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.progress import Progress, silent
from evoloom.trees.edit import unroot
from evoloom.trees.moves import hill_climb
from evoloom.trees.tree import Tree

MAX_TAXA = 1_000
MAX_CORRELATED_TAXA = 60


@dataclass(frozen=True, eq=False)
class LeastSquaresFit:
    """The unrooted tree with fitted lengths, and its weighted sum of squared residuals.

    `errors` (one per node) are standard errors, and `residual` is χ² on `degrees_of_freedom`,
    only if the fit was given the true covariance.
    """

    tree: Tree
    residual: float
    degrees_of_freedom: int
    errors: Floats


class LeastSquares:
    """Fits trees to one matrix, whose rows follow the trees' tips.

    With neither `weights` nor `covariance` the fit is ordinary least squares. `weights` is a
    square array, such as 1/d² (Fitch & Margoliash 1967). `covariance` is between the pairs of
    `np.triu_indices(n, 1)`, and gives generalised least squares (Bulmer 1991). Lengths are kept
    from going negative unless `nonnegative` is False. A fit costs O(n³), or O(n⁵) if generalised.
    """

    def __init__(
        self,
        matrix: Floats,
        weights: Floats | None = None,
        covariance: Floats | None = None,
        nonnegative: bool = True,
    ) -> None:
        limit = MAX_TAXA if covariance is None else MAX_CORRELATED_TAXA
        check_limit(len(matrix), limit, "Taxa for least squares", "Use fewer, or another method.")
        self.matrix, self.nonnegative = np.asarray(matrix, float), nonnegative
        self.weights = np.ones_like(self.matrix) if weights is None else np.array(weights, float)
        np.fill_diagonal(self.weights, 0)
        self.pairs = np.triu_indices(len(matrix), 1)
        self.whitener = None
        if covariance is not None:
            try:
                factor = cholesky(covariance, lower=True)
            except LinAlgError:
                raise InputError("The covariance is singular. Use weights instead.") from None
            self.whitener = solve_triangular(factor, np.eye(len(factor)), lower=True)

    def fit(self, tree: Tree) -> LeastSquaresFit:
        """The best branch lengths on this topology."""
        tree = unroot(tree)
        lengths, residual, factor = self._solve(tree)
        variances = cho_solve((factor, False), np.eye(len(factor))).diagonal()
        return LeastSquaresFit(
            tree.replace(length=np.append(lengths, np.nan)),
            residual,
            self.pairs[0].size - lengths.size,
            np.append(np.sqrt(variances), np.nan),
        )

    def search(
        self, start: Tree, moves: str = "nni", progress: Progress = silent
    ) -> LeastSquaresFit:
        """Rearrange `start` for as long as the residual falls."""
        path = hill_climb(
            unroot(start), lambda tree: -self._solve(tree)[1], moves, progress=progress
        )
        return self.fit(path[-1][0])

    def _solve(self, tree: Tree) -> tuple[Floats, float, Floats]:
        if tree.n_tips != len(self.matrix) or tree.n_tips < 3:
            raise InputError("The tree needs one tip for each row of distances, and at least 3.")
        below = tree.membership()[:-1].astype(float)
        if self.whitener is None:
            normal, target, total = self._weighted_equations(below)
        else:
            paths = self.whitener @ (below[:, self.pairs[0]] != below[:, self.pairs[1]]).T
            observed = self.whitener @ self.matrix[self.pairs]
            normal, target, total = paths.T @ paths, paths.T @ observed, observed @ observed
        try:
            factor = cholesky(normal, check_finite=False)
        except LinAlgError:
            raise InputError(
                "The distances' weights differ too widely to fit, as when some are saturated. "
                "Use ordinary least squares, or remove the most distant taxa."
            ) from None
        lengths = cho_solve((factor, False), target, check_finite=False)
        if self.nonnegative and lengths.min() < 0:
            lengths = _nonnegative(normal, target, lengths)
        return lengths, max(float(total - lengths @ target), 0.0), factor

    def _weighted_equations(self, below: Floats) -> tuple[Floats, Floats, float]:
        """The normal equations, from sums over clades rather than over all n² paths."""
        # A path crosses a branch when b_i + b_j − 2·b_i·b_j is 1. Two clades are nested or apart.
        reach = below @ self.weights
        between, totals, sizes = reach @ below.T, reach.sum(1), below.sum(1)
        inside = below @ below.T == sizes[:, None]
        outward = totals[:, None] - between
        normal = np.where(inside, outward, np.where(inside.T, outward.T, between))
        weighted = self.weights * self.matrix
        target = ((below @ weighted) * (1 - below)).sum(1)
        return normal, target, (weighted * self.matrix).sum() / 2


def _nonnegative(normal: Floats, target: Floats, lengths: Floats) -> Floats:
    from scipy.optimize import nnls

    # Few branches go negative, so holding just those at 0 usually satisfies the optimum's test.
    free = lengths > 0
    held = np.zeros_like(lengths)
    held[free] = np.linalg.solve(normal[np.ix_(free, free)], target[free])
    if held.min() >= 0 and ((target - normal @ held)[~free] <= 0).all():
        return held
    factor = cholesky(normal)
    return nnls(factor, solve_triangular(factor, target, trans="T"), maxiter=30 * len(target))[0]
