"""Bounded maximum likelihood from several starts, and likelihood profiles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats

Batch = Callable[[Floats], Floats]
"""Log-likelihoods for a (points, parameters) array, so that a gradient costs one call."""

DROP_95 = 1.920729410347062  # half the 95% point of χ² with one degree of freedom
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Optimum:
    point: Floats
    value: float
    converged: bool


def maximize(
    function: Batch, starts: ArrayLike, lower: ArrayLike, upper: ArrayLike, keep: int | None = None
) -> Optimum:
    """The best of quasi-Newton climbs from `starts`, or from the `keep` highest of them.

    Parameters should be of order one, on a log scale say. Equal bounds fix a parameter.
    """
    from scipy.optimize import fmin_l_bfgs_b

    points = np.clip(np.array(starts, float, ndmin=2), lower, upper)
    low, high = (np.broadcast_to(bound, points.shape[1]).astype(float) for bound in (lower, upper))
    free = low < high
    heights = np.nan_to_num(function(points), nan=-np.inf)
    points = points[np.argsort(-heights, kind="stable")[:keep]]
    if not free.any():
        return Optimum(low, float(heights.max()), True)
    nudges = _STEP * np.eye(free.size + 1, free.size, -1)[np.append(True, free)]

    def downhill(values: Floats) -> tuple[float, Floats]:
        point = low.copy()
        point[free] = values
        found = np.fmax(function(point + nudges), -1e30)
        return -found[0], (found[0] - found[1:]) / _STEP

    best = Optimum(points[0], -np.inf, False)
    for point in points:
        bounds = [*zip(low[free], high[free], strict=True)]
        point[free], depth, report = fmin_l_bfgs_b(
            downhill, point[free], bounds=bounds, maxiter=300
        )
        if -depth > best.value:
            best = Optimum(point, float(-depth), report["warnflag"] != 1)
    return best


def spread_starts(lower: ArrayLike, upper: ArrayLike, count: int) -> Floats:
    """The same `count` points in the box every time, one in each slice of every parameter."""
    low, high = np.asarray(lower, float), np.asarray(upper, float)
    slices = np.tile((np.arange(count) + 0.5)[:, None] / count, low.size)
    return low + (high - low) * np.random.default_rng(0).permuted(slices, axis=0)


def profile(
    function: Batch, best: Optimum, index: int, lower: Floats, upper: Floats, depth: float = 5
) -> tuple[Floats, Floats]:
    """Values of one parameter, and the greatest log-likelihood with it held at each.

    It walks out from the optimum, in steps suited to the slope, to a bound or a fall of `depth`.
    """
    found = {float(best.point[index]): best.value}
    for end in (lower[index], upper[index]):
        last, widest = best, (upper[index] - lower[index]) / 8
        step = np.sign(end - best.point[index]) * widest / 8
        for _ in range(25):
            at = last.point[index]
            if at == end or last.value < best.value - depth:
                break
            low, high = lower.copy(), upper.copy()
            low[index] = high[index] = end if abs(step) > abs(end - at) else at + step
            here = maximize(function, last.point, low, high)
            fall = last.value - here.value
            if fall > 3:
                step /= min(np.sqrt(fall) * 1.5, 10)
                continue
            found[float(low[index])], last = here.value, here
            step = np.clip(step * (2 if fall < 0.4 else 1), -widest, widest)
    values = np.array(sorted(found))
    return values, np.array([found[value] for value in values])


def likelihood_interval(values: Floats, heights: Floats) -> tuple[float, float]:
    """The 95% interval of a profile. An end that never falls far enough is the profile's own."""
    root = np.sqrt(heights.max() - heights)  # linear in the parameter where the profile is normal
    inside = np.flatnonzero(root <= np.sqrt(DROP_95))

    def end(last: int, beyond: int) -> float:
        if not 0 <= beyond < values.size:
            return float(values[last])
        return float(np.interp(np.sqrt(DROP_95), root[[last, beyond]], values[[last, beyond]]))

    return end(inside[0], inside[0] - 1), end(inside[-1], inside[-1] + 1)
