"""Lagged ridge regression: the yardstick that any method should beat."""

from collections.abc import Callable
from functools import partial

import numpy as np

from evoloom.core.arrays import Bools, Floats
from evoloom.core.parallel import in_turn
from evoloom.core.progress import Progress, silent
from evoloom.networks.inference.series import (
    Inferred,
    TimeSeries,
    between_genes,
    block_subsamples,
    spread,
    standardised,
)


def _strongest(weights: Floats) -> Bools:
    sizes = np.abs(weights) * between_genes(len(weights))
    count = round(len(weights) * min(1.5, (len(weights) - 1) / 2))
    return sizes > np.sort(sizes, axis=None)[-1 - count]


def _solve(before: Floats, after: Floats, penalty: float, kept: Bools | slice) -> Floats:
    gram = before[kept].T @ before[kept] + penalty * np.eye(before.shape[1])
    return np.linalg.solve(gram, before[kept].T @ after[kept]).T


def _called(solve: Callable[[Bools], Floats], kept: Bools) -> Bools:
    return _strongest(solve(kept))


def lagged_ridge(
    data: TimeSeries,
    rng: np.random.Generator | None = None,
    *,
    penalty: float = 10.0,
    resamples: int = 0,
    progress: Progress = silent,
) -> Inferred:
    """Regress every gene on all genes one step earlier, and score edges by coefficient size.

    Both sides are standardised, and a longer step goes further. The method only ranks, so the
    1.5 strongest edges per gene are the ones called. It costs one linear solve.

    Parameters
    ----------
    data : TimeSeries
        The measurements.
    rng : numpy.random.Generator, optional
        The source of the resamples.
    penalty : float
        The weight of the penalty on squared coefficients.
    resamples : int
        The number of refits, each without a fifth of the data, for the edges' stability.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Inferred
        The scores, the calls and the fit one step ahead.

    Examples
    --------
    >>> from evoloom.networks.inference import simulate_experiment
    >>> trial = simulate_experiment("linear", noise=0.02)
    >>> int(lagged_ridge(trial.data).signs[0, 2])  # G3 represses G1
    -1
    """
    later = data.values[data.later]
    pace, start = data.paces[:, None], standardised(data.values[data.later - 1])
    kept_over = (1 - pace) * (data.values[data.later - 1] - later.mean(0)) / spread(later)
    before, after = pace * start, standardised(later) - kept_over

    solve = partial(_solve, before, after, penalty)
    weights, fitted = solve(slice(None)), data.values.copy()
    fitted[data.later] = (before @ weights.T + kept_over) * spread(later) + later.mean(0)
    subsamples = block_subsamples(len(later), resamples, np.random.default_rng(rng))
    calls = in_turn(partial(_called, solve), subsamples, progress, threads=True, portable=True)
    stability = sum(calls, np.zeros(weights.shape)) / resamples if resamples else None
    return Inferred(np.abs(weights), np.sign(weights), _strongest(weights), fitted, stability)
