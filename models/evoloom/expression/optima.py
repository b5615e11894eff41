"""π: the share of the variance among genes that comes from their different optima."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError
from evoloom.expression.correlation import Correlations, by_species, standard_error
from evoloom.trees import Tree


@dataclass(frozen=True, eq=False)
class Optima:
    """r = h[π + (1 − π) exp(−D)], with π the `share` and h the `signal` that is not noise.

    A dated fit also has the `rate` β, and the (3, genes) `influence` on π, h and ln β.
    """

    share: float = 0.0
    signal: float = 1.0
    rate: float | None = None
    influence: Floats | None = None
    at_bound: bool = False

    @property
    def errors(self) -> Floats:
        """The standard errors of π, h and ln β."""
        return np.zeros(3) if self.influence is None else standard_error(self.influence)

    def remaining(self, correlation: Floats) -> Floats:
        """exp(−D): the correlation that shared history explains."""
        return (correlation / self.signal - self.share) / (1 - self.share)


def why_undated(tree: Tree) -> str | None:
    """What stops a tree from giving π, or None if nothing does."""
    if not tree.has_lengths or tree.length[:-1].min() < 0 or tree.depths().max() <= 0:
        return "it has no usable branch lengths"
    heights = tree.heights() / tree.depths().max()
    if heights[: tree.n_tips].max() > 0.01:
        return "its tips are not level, so its branch lengths are not times"
    if np.unique(heights[tree.n_tips :].round(3)).size < 3:
        return "it has fewer than three different split times"
    return None


def fit_dated(values: ArrayLike, tree: Tree) -> Optima:
    """Fit r = h[π + (1 − π) exp(−βT)] over all pairs by least squares, T being twice their age.

    Columns of `values` (genes, species) follow the tips. π cannot be told from branch lengths
    without dates, so this needs a clock and three or more split times, some of them deep enough
    for r to level off. Errors come from the genes' influence, through the linearised fit.
    """
    if reason := why_undated(tree):
        raise InputError(f"The tree cannot give π: {reason}. Use a dated tree, or choose π.")
    correlations = Correlations(values)
    pairs = np.triu_indices(correlations.species, 1)
    paths = tree.distances()
    times, group, counts = np.unique(paths[pairs], return_inverse=True, return_counts=True)
    means = np.bincount(group, correlations.matrix[pairs]) / counts
    low, high = widest = np.log(np.array([1e-3, 1e3]) / times.max())
    for _ in range(5):  # the other two parameters are linear, so zoom in on a grid of β
        grid = np.linspace(low, high, 41)
        floor, height, misfit = _fit_levels(np.exp(-np.exp(grid)[:, None] * times), means, counts)
        best = int(misfit.argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, 40)]
    rate, signal = float(np.exp(grid[best])), float(floor[best] + height[best])
    if height[best] < 1e-6:
        raise InputError("Correlations do not fall with split time, so the tree cannot give π.")
    share = float(floor[best]) / signal

    decay = np.exp(-rate * paths[pairs])
    slopes = np.c_[
        signal * (1 - decay),
        share + (1 - share) * decay,
        -height[best] * rate * paths[pairs] * decay,
    ]
    weights = np.zeros((3, *paths.shape))
    weights[:, pairs[0], pairs[1]] = np.linalg.pinv(slopes)
    influence = np.array([correlations.influence_on_sum(w + w.T) for w in weights])
    at_bound = share == 0 or bool(np.isclose(grid[best], widest).any())
    return Optima(share, min(signal, 1.0), rate, influence, at_bound)


def _fit_levels(decay: Floats, means: Floats, counts: Ints) -> tuple[Floats, Floats, Floats]:
    """For each row of `decay`, the best a + b·decay with a, b ≥ 0 and a + b ≤ 1, and its misfit."""
    weights = counts / counts.sum()

    def slope(x: Floats, y: Floats) -> Floats:
        return np.clip((x * y) @ weights / np.maximum(x**2 @ weights, 1e-300), 0, 1)

    level = decay @ weights
    free = slope(decay - level[:, None], means - means @ weights)
    noiseless = slope(1 - decay, 1 - means)
    height = np.array([free, slope(decay, means), noiseless])
    floor = np.array([means @ weights - free * level, 0 * free, 1 - noiseless])
    misfit = (floor[..., None] + height[..., None] * decay - means) ** 2 @ weights
    misfit[0, (floor[0] < 0) | (floor[0] + free > 1)] = np.inf
    best = misfit.argmin(axis=0), np.arange(len(decay))
    return floor[best], height[best], misfit[best]


def published_quadratic(rows: Floats, correlation: Floats) -> Floats:
    """TreeExp's Q for each gene: its spread about its plain mean, under the observed matrix."""
    deviations = rows - rows.mean(axis=0)
    return np.einsum(
        "ig,ig->g", np.linalg.pinv(correlation, hermitian=True) @ deviations, deviations
    )


def published_share(values: ArrayLike) -> float:
    """TreeExp's estimate of π. It barely follows the true π, so use it only for comparison."""
    rows = by_species(values)
    strength = len(rows) / published_quadratic(rows, Correlations(values).matrix).mean()
    between = rows.mean(axis=0).var(ddof=1) * strength
    return float(between / (1 + between))
