"""The fate of a duplicate by Bayes' rule: CLOUD's model has a density, so needs no training."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, portion, silent
from evoloom.expression.fates._marginal_kernels import integrate_censored, integrate_observed
from evoloom.expression.fates.triplets import FATES, LOG_DIFFUSIONS, LOG_PULLS, Triplets

NOISE_LEVELS = np.array([0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8])
_CHUNK = 20_000  # tissues in one task
_CENSORED = 400  # a tissue with a zero takes as long as this many without
_NOISE_TISSUES = 1200  # enough to estimate the noise
_YOUNGEST = 1e-3  # at age 0 the fates cannot be told apart, and the algebra is singular


def _grid(pulls: int = 12, diffusions: int = 20) -> Floats:
    def midpoints(ends: tuple[float, float], count: int) -> Floats:
        return np.linspace(*ends, 2 * count + 1)[1::2]

    axes = np.meshgrid(midpoints(LOG_PULLS, pulls), midpoints(LOG_DIFFUSIONS, diffusions))
    log_pull, log_diffusion = (axis.ravel() for axis in axes)
    return np.c_[10**log_pull, 10 ** (log_diffusion - log_pull) / 2, log_pull, log_diffusion]


GRID = _grid()
_LANES = np.array([np.exp(-2 * GRID[:, 0]), *GRID.T[1:]], np.float32)
_PULLS, _PULL_OF = np.unique(GRID[:, 0], return_inverse=True)
# A fixed low-discrepancy sequence, so that a triplet's answer depends on nothing but itself.
_UNIFORMS = ((np.arange(len(GRID) * 4)[:, None] + 0.5) * np.sqrt([2, 3, 5, 7, 11, 13]) % 1).reshape(
    len(GRID), 4, 6
)


@dataclass(frozen=True, eq=False)
class FateCalls:
    """(triplets, fates) log marginal likelihoods, and (triplets, 5, tissues) mean `PARAMETERS`."""

    log_marginals: Floats
    parameters: Floats
    noise: float
    limit: float | None

    @property
    def probabilities(self) -> Floats:
        """With the five fates equally likely beforehand."""
        return softmax(self.log_marginals, axis=1)

    @property
    def fates(self) -> Ints:
        return self.log_marginals.argmax(axis=1)


def _censored(triplets: Triplets) -> Bools:
    zeros = np.zeros(triplets.values.shape, bool) if triplets.zeros is None else triplets.zeros
    return np.asarray(zeros.any(axis=1))


def _integrate(triplets: Triplets, noise: float, limit: float | None, wanted: Bools) -> Floats:
    """(triplets, tissues, fates, 6): each likelihood, then the parameters' sums weighted by it."""
    values, ages = np.array(triplets.values, float, order="C"), np.maximum(triplets.ages, _YOUNGEST)
    sums = np.zeros((*wanted.shape, len(FATES), 6))
    censored = _censored(triplets) & (limit is not None)
    moved = (-np.expm1(-ages[:, None] * _PULLS)).astype(np.float32).take(_PULL_OF, axis=1)
    integrate_observed(values, moved, wanted & ~censored, _LANES, float(noise), sums)
    if limit is not None and triplets.zeros is not None:
        work = np.zeros((4, 6, 6))
        for row, tissue in np.argwhere(censored & wanted):
            copies = values[row, :, tissue].copy(), triplets.zeros[row, :, tissue].copy()
            integrate_censored(
                *copies, ages[row], limit, GRID, noise, _UNIFORMS, work, sums[row, tissue]
            )
    return sums / len(GRID)


def _log_marginals(sums: Floats, wanted: Bools) -> Floats:
    return (np.log(sums[..., 0] + 1e-30) * wanted[..., None]).sum(axis=1)


def detection_limit(triplets: Triplets) -> float | None:
    """The log level below which a value is taken to read as zero; None if there are no zeros.

    It is the lowest hundredth of the positive values, since detection fades out gradually.
    """
    if triplets.zeros is None or not triplets.zeros.any():
        return None
    positive = triplets.values[~triplets.zeros & ~np.isnan(triplets.values)]
    return float(np.quantile(positive, 0.01)) if positive.size else None


def estimate_noise(triplets: Triplets, progress: Progress = silent) -> float:
    """The SD of measurement noise, by maximum likelihood on tissues without zeros.

    Noise shows as a floor under the differences between copies, which drift alone does not have.
    """
    sample = triplets[:: max(1, triplets.values[:, 0].size // _NOISE_TISSUES)]
    wanted = ~_censored(sample) & ~np.isnan(sample.values).any(axis=1)

    def score(noise: float) -> float:
        marginals = _log_marginals(_integrate(sample, noise, None, wanted), wanted)
        return float(logsumexp(marginals, axis=1).sum())

    scores: list[float] = []
    for noise in NOISE_LEVELS:
        progress(len(scores) / NOISE_LEVELS.size, "estimating noise")
        scores.append(score(noise))
        if scores[-1] < max(scores) - 10:
            break
    best = int(np.argmax(scores))
    if not 0 < best < len(scores) - 1:
        return float(NOISE_LEVELS[best])
    curve = np.polyfit(NOISE_LEVELS[best - 1 : best + 2], scores[best - 1 : best + 2], 2)
    return float(-curve[1] / (2 * curve[0]))


def _classify(triplets: Triplets, noise: float, limit: float | None) -> tuple[Floats, Floats]:
    wanted = np.asarray(~np.isnan(triplets.values).any(axis=1))
    sums = _integrate(triplets, noise, limit, wanted)
    marginals = _log_marginals(sums, wanted)
    weights = softmax(marginals, axis=1)[:, None] / (sums[..., 0] + 1e-300)
    means = (weights[:, :, None] @ sums)[:, :, 0, 1:]
    means[~wanted] = np.nan
    return marginals, means.swapaxes(1, 2)


def classify_fates(
    triplets: Triplets, noise: float | None = None, censor: bool = True, progress: Progress = silent
) -> FateCalls:
    """Find the probability of each fate under CLOUD's prior, allowing for noise and zeros.

    A tissue with a missing value is skipped. Tissues are taken as independent, so similar ones
    overstate the evidence.

    Parameters
    ----------
    triplets : Triplets
        The duplicates.
    noise : float, optional
        The standard deviation of measurement error in log10 units; by default estimated.
    censor : bool
        A zero only says that expression is below the limit of detection. Otherwise two zeros would
        be an exact tie, and strong evidence.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    FateCalls
        The (triplets, 5) `probabilities`, the `fates`, the mean `parameters` and the `noise`.

    References
    ----------
    DeGiorgio and Assis (2021), Molecular Biology and Evolution 38:1209.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import classify_fates, simulate_triplets
    >>> classify_fates(simulate_triplets(5, 6, np.random.default_rng(1)), noise=0).fates.tolist()
    [0, 1, 2, 3, 4]
    """
    if triplets.values.ndim != 3 or triplets.values.shape[1] != 3 or not len(triplets):
        raise InputError("Expected values of shape (triplets, 3, tissues).")
    if noise is None:
        noise, progress = (
            estimate_noise(triplets, portion(progress, 0, 0.5)),
            portion(progress, 0.5, 1),
        )
    limit = detection_limit(triplets) if censor else None
    work = np.cumsum((1 + _CENSORED * _censored(triplets) * (limit is not None)).sum(axis=1))
    rows = np.split(np.arange(len(triplets)), 1 + np.flatnonzero(np.diff(work // _CHUNK)))
    task, chunks = partial(_classify, noise=float(noise), limit=limit), (triplets[r] for r in rows)
    found = parallel_map(task, chunks, progress, threads=True, portable=True)
    marginals, parameters = map(np.concatenate, zip(*found, strict=True))
    return FateCalls(marginals, parameters, noise, limit)
