"""The curvature of a log-likelihood at its maximum, by finite differences."""

from collections.abc import Callable

import numpy as np

from evoloom.core.arrays import Bools, Floats
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress
from evoloom.numerics.nonnegative import FLOOR, Objective

_ROOT_STEP = 1e-3  # relative to a parameter's square root, or to 0.1 if that is smaller
_LEAST_ROOT_INFORMATION = 1e-3


def root_information(
    objective: Objective, point: Floats, free: Bools | None = None, shared: Progress | None = None
) -> Floats:
    """The curvature of −ln L in the parameters' square roots, made positive definite.

    It costs one gradient for each `free` parameter. The others get a curvature of 1. Given
    `shared` to report to, threads share the gradients, which suits those that are slow kernels.
    """
    roots = np.sqrt(np.maximum(point, FLOOR))
    moving = np.flatnonzero(np.ones(point.size, bool) if free is None else free)
    steps = _ROOT_STEP * np.maximum(roots[moving], 0.1)
    points = roots + np.vstack([0 * roots, np.eye(point.size)[moving] * steps[:, None]])

    def slope(at: Floats) -> Floats:
        return (2 * at * objective(at**2)[1])[moving]

    slopes = parallel_map(slope, points, shared, threads=True) if shared else [*map(slope, points)]
    rows = (slopes[0] - np.reshape(slopes[1:], (moving.size,) * 2)) / steps[:, None]
    sizes, axes = np.linalg.eigh(np.nan_to_num(rows + rows.T) / 2)
    sizes = np.maximum(np.abs(sizes), _LEAST_ROOT_INFORMATION)
    information = np.eye(point.size)
    information[np.ix_(moving, moving)] = (axes * sizes) @ axes.T
    return information


def sandwich_variances(
    log_likelihoods: Callable[[Floats], Floats],
    point: Floats,
    free: Bools,
    step: float,
    least_information: float,
) -> tuple[Floats, Floats]:
    """Variances of the `free` estimates, for a likelihood that has no gradient.

    `log_likelihoods` gives one term for each independent unit, such as a gene family. Returns the
    variances from the curvature alone, and the larger of those and Huber's (1967), which allow
    for a model that misfits. A direction counts as having at least `least_information`.
    """
    moves, terms = step * np.eye(point.size)[free], log_likelihoods(point)
    curvature, slopes = np.zeros((len(moves), len(moves))), []
    for i, j in zip(*np.triu_indices(len(moves)), strict=True):
        move = moves[i] + moves[j] * (i != j)
        ahead, behind = log_likelihoods(point + move), log_likelihoods(point - move)
        curvature[i, j] = curvature[j, i] = ahead.sum() + behind.sum() - 2 * terms.sum()
        if i == j:
            slopes.append((ahead - behind) / (2 * step))
    own = curvature.diagonal().copy()
    curvature = np.where(np.eye(len(moves)), curvature, (curvature - own - own[:, None]) / 2)
    sizes, axes = np.linalg.eigh(-curvature / step**2)
    covariance = axes / np.maximum(sizes, least_information) @ axes.T
    influences = covariance @ np.reshape(slopes, (len(moves), terms.size))
    return covariance.diagonal(), np.maximum(covariance.diagonal(), (influences**2).sum(1))
