"""Maximum likelihood over non-negative parameters, for likelihoods that have a gradient."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Bools, Floats
from evoloom.core.progress import Progress, silent
from evoloom.numerics.normal import Z95

Objective = Callable[[Floats], tuple[float, Floats]]
"""Parameter values → the log-likelihood and its gradient."""

FLOOR = 1e-10


@dataclass(frozen=True, eq=False)
class Summit:
    point: Floats
    value: float
    converged: bool


def ascend(
    objective: Objective,
    start: ArrayLike,
    upper: ArrayLike,
    information: ArrayLike,
    free: Bools | None = None,
    tolerance: float = 1e-3,
    progress: Progress = silent,
) -> Summit:
    """Climb by BFGS from `start`, with each `free` parameter between 0 and `upper`.

    The search runs in x, where value = upper·sin²(x/√upper) ≈ x². On that scale a rate's
    information hardly depends on the rate, and both bounds are ordinary stationary points.
    `information` is a guess at the curvature in the square roots: a matrix, or its diagonal.
    The search ends within about `tolerance` standard errors of the summit.
    """
    from scipy.optimize import minimize

    point = np.array(start, float)
    free = np.ones(point.size, bool) if free is None else free
    top = np.broadcast_to(np.asarray(upper, float), point.size)[free]
    curvature = np.asarray(information, float)
    if curvature.ndim < 2:
        curvature = np.diag(np.broadcast_to(curvature, point.size))
    whiten = (
        np.linalg.inv(np.linalg.cholesky(curvature[np.ix_(free, free)])).T / np.sqrt(top)[:, None]
    )
    origin = np.arcsin(np.sqrt(np.clip(point[free], 1e-4, 0.98 * top) / top))
    best, slope, calls = Summit(point, -np.inf, False), np.inf, 0

    def downhill(steps: Floats) -> tuple[float, Floats]:
        nonlocal best, slope, calls
        calls += 1
        progress(calls / (calls + 15), f"ln L = {best.value:,.2f}" if calls > 1 else "")
        angle, trial = origin + whiten @ steps, point.copy()
        trial[free] = np.maximum(top * np.sin(angle) ** 2, FLOOR)
        value, gradient = objective(trial)
        if not np.isfinite(value + gradient[free].sum()):
            return 1e30, np.zeros(steps.size)
        by_step = (gradient[free] * top * np.sin(2 * angle)) @ whiten
        if value > best.value:
            best, slope = Summit(trial, float(value), False), np.abs(by_step).max()
        if slope < tolerance:
            raise StopIteration  # a line search would only chase rounding from here
        return -value, -by_step

    with suppress(StopIteration):
        options = {"gtol": tolerance, "maxiter": 300}
        minimize(downhill, np.zeros(origin.size), jac=True, method="BFGS", options=options)
    return Summit(best.point, best.value, bool(slope < 0.1))


def root_information(objective: Objective, point: Floats, free: Bools | None = None) -> Floats:
    """The curvature of −ln L in the parameters' square roots, made positive definite."""
    roots = np.sqrt(np.maximum(point, FLOOR))
    moving = np.flatnonzero(np.ones(point.size, bool) if free is None else free)
    slope = 2 * roots * objective(roots**2)[1]
    rows = []
    for index in moving:
        nudged = roots.copy()
        nudged[index] += (step := 1e-3 * max(roots[index], 0.1))
        rows.append((slope - 2 * nudged * objective(nudged**2)[1])[moving] / step)
    sizes, axes = np.linalg.eigh(np.nan_to_num(np.array(rows) + np.array(rows).T) / 2)
    information = np.eye(point.size)
    information[np.ix_(moving, moving)] = (axes * np.maximum(np.abs(sizes), 1e-3)) @ axes.T
    return information


def root_intervals(point: Floats, information: Floats, upper: ArrayLike) -> tuple[Floats, Floats]:
    """95% intervals that are symmetric in the square roots, and so never negative."""
    roots, reach = np.sqrt(point), Z95 * np.sqrt(np.linalg.inv(information).diagonal())
    return np.maximum(roots - reach, 0) ** 2, np.minimum((roots + reach) ** 2, upper)
