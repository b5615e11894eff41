"""Fisher scoring for a binned mixture whose components are cut to the window.

Each component has three parameters: its share of the counts, then (ln rate, unused) for the
first `exponentials` components and (μ, ln σ) for the rest. Counts are treated as Poisson, so the
shares need no constraint: they sum to one at the optimum.
"""

import math

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.compiler import kernel

_FLOOR = 1e-30
_MAX_STEPS = 400


@kernel
def shapes(theta: Floats, exponentials: int, edges: Floats, logs: Floats, out: Floats) -> None:
    """Fill `out` with each component's bin probabilities and their two derivatives."""
    bins = edges.size - 1
    for row in range(0, theta.size, 3):
        rate, sigma = math.exp(theta[row + 1]), math.exp(theta[row + 2])
        total = total_first = total_second = last = last_first = last_second = 0.0
        for j in range(bins + 1):
            if row < 3 * exponentials:
                age = rate * (edges[j] - edges[0])
                value = -math.exp(-age)
                first, second = -age * value, 0.0
            else:
                z = (logs[j] - theta[row + 1]) / sigma
                if z > 8.0:
                    value, first, second = 1.0, 0.0, 0.0
                elif z < -20.0:
                    value, first, second = 0.0, 0.0, 0.0
                else:
                    height = 0.3989422804014327 * math.exp(-0.5 * z * z)
                    value = 0.5 * math.erfc(-0.7071067811865476 * z)
                    first, second = -height / sigma, -height * z
            if j > 0:
                out[row, j - 1] = value - last
                out[row + 1, j - 1] = first - last_first
                out[row + 2, j - 1] = second - last_second
                total += value - last
                total_first += first - last_first
                total_second += second - last_second
            last, last_first, last_second = value, first, second
        scale = 1.0 / max(total, 1e-200)
        for j in range(bins):
            out[row, j] *= scale
            out[row + 1, j] = (out[row + 1, j] - out[row, j] * total_first) * scale
            out[row + 2, j] = (out[row + 2, j] - out[row, j] * total_second) * scale


@kernel
def _score(theta: Floats, shape: Floats, shares: Floats, mean: Floats) -> float:
    score = 1.0
    for j in range(shares.size):
        total = _FLOOR
        for row in range(0, theta.size, 3):
            total += theta[row] * shape[row, j]
        mean[j] = total
        score += shares[j] * math.log(total) - total
    return score


@kernel
def _damped_step(
    information: Floats, gradient: Floats, size: int, damping: float, factor: Floats, step: Floats
) -> None:
    """Solve the Levenberg–Marquardt equations by Cholesky's method."""
    for i in range(size):
        for j in range(i + 1):
            value = information[i, j]
            if i == j:
                value += damping * (value + 1e-5)
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(max(value, 1e-20)) if i == j else value / factor[j, j]
        value = gradient[i]
        for k in range(i):
            value -= factor[i, k] * step[k]
        step[i] = value / factor[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= factor[k, i] * step[k]
        step[i] /= factor[i, i]


@kernel
def climb(
    theta: Floats,
    lower: Floats,
    upper: Floats,
    exponentials: int,
    edges: Floats,
    logs: Floats,
    shares: Floats,
    tolerance: float,
) -> float:
    """Move `theta` to a local maximum within its bounds; return the log-likelihood per count."""
    size, bins = theta.size, shares.size
    shape, slopes = np.empty((size, bins)), np.empty((size, bins))
    information, factor = np.empty((size, size)), np.empty((size, size))
    gradient, step, trial = np.empty(size), np.empty(size), np.empty(size)
    mean, excess, root = np.empty(bins), np.empty(bins), np.empty(bins)
    free = np.empty(size, np.int64)
    shapes(theta, exponentials, edges, logs, shape)
    best, damping = _score(theta, shape, shares, mean), 0.01
    for _ in range(_MAX_STEPS):
        for j in range(bins):
            excess[j] = shares[j] / mean[j] - 1.0
            # Midway between expected and observed information: steadier in the far tails.
            root[j] = math.sqrt(0.5 * (shares[j] + mean[j])) / mean[j]
        moving = 0
        for i in range(size):
            amount = 1.0 if i % 3 == 0 else theta[i - i % 3]
            slope = 0.0
            for j in range(bins):
                slope += amount * shape[i, j] * excess[j]
                slopes[moving, j] = amount * shape[i, j] * root[j]
            if (slope > 0 and theta[i] < upper[i]) or (slope < 0 and theta[i] > lower[i]):
                free[moving], gradient[moving] = i, slope
                for k in range(moving + 1):
                    product = 0.0
                    for j in range(bins):
                        product += slopes[moving, j] * slopes[k, j]
                    information[moving, k] = product
                moving += 1
        score = best - 1.0
        while score < best:
            if damping > 1e8:
                return best
            _damped_step(information, gradient, moving, damping, factor, step)
            for i in range(size):
                trial[i] = theta[i]
            for k in range(moving):
                i = free[k]
                trial[i] = min(max(theta[i] + min(max(step[k], -1.0), 1.0), lower[i]), upper[i])
            shapes(trial, exponentials, edges, logs, shape)
            score = _score(trial, shape, shares, mean)
            damping = damping * 8 if score < best else max(damping / 4, 1e-7)
        for i in range(size):
            theta[i] = trial[i]
        if score - best < tolerance and damping < 0.05:
            return score
        best = score
    return best
