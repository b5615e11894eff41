"""An exponential background plus lognormal peaks, fitted to a Ks histogram."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from evoloom.core.arrays import Bools, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.ks._mixture_kernels import maximize, shapes
from evoloom.ks.histogram import Histogram
from evoloom.numerics.optimum import Optimum

SIGMA_RANGE = (0.05, 2.0)  # the floor stops a component collapsing onto tied values
RATE_RANGE = (0.01, 100.0)
BROADEST_PEAK = 0.7  # a wider lognormal describes background
FEWEST_PAIRS = 20
MAX_PEAKS = 8
_ROUGH_TOLERANCE, _FINE_TOLERANCE = 1e-3, 1e-5  # in ln L, on merged bins and on the full ones
_WITHIN_REACH, _SAME_OPTIMUM = 4, 0.02  # gaps in ln L between the optima on merged bins
_MOST_POLISHED = 5


@dataclass(frozen=True, eq=False)
class Mixture:
    """A fitted mixture. Weights are shares of the counts inside the window.

    Attributes
    ----------
    histogram : Histogram
        The counts that were fitted.
    exponentials, peaks : int
        The numbers of background components and of lognormals.
    rates : array (exponentials,)
        The background's decay, per Ks.
    weights, medians, modes, sigmas : array (peaks,)
        Each lognormal's share, median and mode in Ks, and standard deviation of ln Ks.
    log_likelihood, bic : float
        The fit, and the fit charged for its parameters.
    converged : bool
        Whether the search reached a maximum.
    """

    histogram: Histogram
    exponentials: int
    parameters: Floats  # a row each: (weight, ln rate, 0), then (weight, μ, ln σ)
    log_likelihood: float
    sigma_range: tuple[float, float] = SIGMA_RANGE
    converged: bool = True

    @property
    def peaks(self) -> int:
        return len(self.parameters) - self.exponentials

    @property
    def rates(self) -> Floats:
        return np.exp(self.parameters[: self.exponentials, 1])

    @property
    def weights(self) -> Floats:
        return self.parameters[self.exponentials :, 0]

    @property
    def medians(self) -> Floats:
        return np.exp(self.parameters[self.exponentials :, 1])

    @property
    def sigmas(self) -> Floats:
        return np.exp(self.parameters[self.exponentials :, 2])

    @property
    def modes(self) -> Floats:
        return self.medians * np.exp(-(self.sigmas**2))

    def median_of(self, own: Bools) -> float:
        """The median Ks of some lognormals together, with their tails beyond the window."""
        if np.count_nonzero(own) == 1:
            return float(self.medians[own][0])
        centres, sigmas = np.log(self.medians[own, None]), self.sigmas[own, None]
        inside = np.diff(ndtr((self.histogram.log_edges[[0, -1]] - centres) / sigmas))
        logs = np.linspace(centres.min(), centres.max(), 50)
        below = self.weights[own] / (inside[:, 0] + 1e-12) @ (ndtr((logs - centres) / sigmas) - 0.5)
        return float(np.exp(np.interp(0, below, logs)))

    @property
    def bic(self) -> float:
        free = 2 * self.exponentials + 3 * self.peaks - 1
        return -2 * self.log_likelihood + free * float(np.log(self.histogram.total))

    def expected(self, bins: Histogram | None = None) -> Floats:
        """Expected counts by component and bin. Other `bins` must span the same window."""
        bins = bins or self.histogram
        shape = np.empty((self.parameters.size, bins.counts.size))
        shapes(self.parameters.ravel(), self.exponentials, bins.edges, bins.log_edges, shape)
        return self.histogram.total * self.parameters[:, :1] * np.maximum(shape[::3], 0)

    def responsibilities(self, ks: Floats) -> Floats:
        """The probability of each component (rows) for each value in the window."""
        expected = self.expected() + 1e-300
        return (expected / expected.sum(axis=0))[:, self.histogram.locate(ks)]


@lru_cache(256)
def _box(
    components: int, exponentials: int, low: float, high: float, sigmas: tuple[float, float]
) -> tuple[Floats, Floats]:
    lower = np.tile([1e-9, np.log(low), np.log(sigmas[0])], (components, 1))
    upper = np.tile([2, np.log(2 * high), np.log(sigmas[1])], (components, 1))
    lower[:exponentials, 1:] = np.log(RATE_RANGE[0]), 0
    upper[:exponentials, 1:] = np.log(RATE_RANGE[1]), 0
    return lower, upper


def _local_maxima(like: Mixture, starts: Floats, tolerance: float) -> list[Optimum]:
    """The maximum that each start leads to, within about `tolerance`. The best comes first."""
    bins, exponentials = like.histogram, like.exponentials
    window = bins.edges[0], bins.edges[-1]
    lower, upper = _box(starts.shape[1], exponentials, *window, like.sigma_range)
    data = (
        exponentials,
        bins.edges,
        bins.log_edges,
        bins.counts / bins.total,
        tolerance / bins.total,
    )
    found = []
    for point in np.ascontiguousarray(np.minimum(np.maximum(starts, lower), upper)):
        score, converged = maximize(point.ravel(), lower.ravel(), upper.ravel(), *data)
        found.append(Optimum(point, bins.total * score, converged))
    return sorted(found, key=lambda optimum: -optimum.value)


def _polish(like: Mixture, starts: Floats) -> Mixture:
    best = _local_maxima(like, starts, _FINE_TOLERANCE)[0]
    best.point[:, 0] /= best.point[:, 0].sum()
    return replace(like, parameters=best.point, log_likelihood=best.value, converged=best.converged)


def _search(like: Mixture, starts: Floats) -> Mixture:
    """Search on merged bins, then finish the best distinct optima on the full ones."""
    rough = _local_maxima(replace(like, histogram=like.histogram.coarse), starts, _ROUGH_TOLERANCE)
    distinct = [
        optimum.point
        for better, optimum in pairwise(rough)
        if rough[0].value - _WITHIN_REACH < optimum.value < better.value - _SAME_OPTIMUM
    ]
    return _polish(like, np.array([rough[0].point, *distinct][:_MOST_POLISHED]))


def refit(fit: Mixture, histogram: Histogram) -> Mixture:
    """The optimum for other counts that lies nearest to `fit`, with its components in order."""
    return _polish(replace(fit, histogram=histogram), fit.parameters[None])


def _background(exponentials: int) -> Floats:
    rows = np.zeros((exponentials, 3))
    rows[:, 0] = 1 / max(exponentials, 1)
    rows[:, 1] = np.linspace(0, 3.5, exponentials)
    return rows


def _starts(histogram: Histogram, exponentials: int, previous: Floats, count: int) -> Floats:
    """The previous optimum plus one peak, put where it gains most, and as many fresh draws."""
    size = len(previous) + 1
    rng = np.random.default_rng(size)
    coarse = histogram.coarse
    quantiles = np.cumsum(coarse.counts) / coarse.total
    starts = np.empty((count, size, 3))
    starts[:, :, 0] = rng.dirichlet(np.full(size, 3.0), count)
    starts[:, :, 1] = np.interp(rng.random((count, size)), quantiles, coarse.log_edges[1:])
    starts[:, :, 2] = rng.uniform(np.log(0.12), np.log(1.2), (count, size))
    starts[:, :exponentials, 1] = _background(exponentials)[:, 1]
    starts[:, :exponentials, 1] += rng.uniform(-1, 2.5, (count, exponentials))
    if len(previous):
        expected = Mixture(coarse, exponentials, previous, 0.0).expected().sum(axis=0)
        added = _promising_peaks(coarse, expected + 1e-3)[: (count + 1) // 2]
        starts[: len(added), :-1] = previous * [0.95, 1, 1]
        starts[: len(added), -1] = added
    return starts


def _promising_peaks(bins: Histogram, expected: Floats) -> Floats:
    """Rows for new peaks at the local maxima of a score test, the widths taking turns."""
    where, widths = np.log(bins.centres), np.diff(bins.log_edges)
    found, apart = [], -0.5 * (where[:, None] - where) ** 2
    for sigma in (0.25, 0.1, 0.6, 1.3):
        bump = np.exp(np.maximum(apart / sigma**2, -50)) * widths  # subnormal numbers are slow
        z = bump @ (bins.counts / expected - 1) / np.sqrt(bump**2 @ (1 / expected))
        padded = np.concatenate([[-np.inf], z, [-np.inf]])
        tops = np.flatnonzero((z >= padded[:-2]) & (z >= padded[2:]))
        for rank, top in enumerate(tops[np.argsort(-z[tops])]):
            found.append((rank, 0.05 * min(1, 4 * sigma), where[top], np.log(sigma)))
    return np.array(sorted(found, key=lambda row: row[0]))[:, 1:]


def add_peak(fit: Mixture, starts: int) -> Mixture:
    """The best mixture with one more lognormal. Its likelihood is never lower."""
    larger = _search(fit, _starts(fit.histogram, fit.exponentials, fit.parameters, starts))
    if larger.log_likelihood < fit.log_likelihood:
        larger = _polish(fit, np.vstack([fit.parameters, [1e-9, 0, 0]])[None])
    order = np.append(np.arange(fit.exponentials), fit.exponentials + np.argsort(larger.modes))
    return replace(larger, parameters=larger.parameters[order])


def growing_mixtures(
    histogram: Histogram,
    exponentials: int,
    starts: int,
    sigma_range: tuple[float, float] = SIGMA_RANGE,
) -> Iterator[Mixture]:
    """The best mixture with no lognormal (one, if there is no background), then one more, …"""
    if histogram.total < FEWEST_PAIRS:
        raise InputError(
            f"Only {histogram.total:.0f} duplications have a Ks from {histogram.edges[0]:g} to "
            f"{histogram.edges[-1]:g}; a fit needs {FEWEST_PAIRS}. "
            "Raise “Largest Ks”, lower “Smallest Ks”, or add data."
        )
    if exponentials:
        first = _background(exponentials) + np.array([-1, 0, 1])[:, None, None] * [0, 1.0, 0]
    else:
        first = _starts(histogram, 0, np.empty((0, 3)), 3)
    fit = _search(Mixture(histogram, exponentials, first[0], -np.inf, sigma_range), first)
    while True:
        yield fit
        fit = add_peak(fit, starts)


def fit_mixtures(
    histogram: Histogram, most_peaks: int = 4, *, background: bool = True, starts: int = 40
) -> dict[int, Mixture]:
    """Maximum-likelihood mixtures with 0 to `most_peaks` lognormals, by their number.

    Small-scale duplicates lost at a constant rate give the exponential, and each whole-genome
    duplication a lognormal. Every component is cut to the window and renormalised, so nothing
    has to stand in for the missing tail. The likelihood is multinomial in the bins: its cost
    does not grow with the number of pairs, and counts may be weighted. Each size is fitted
    from `starts` reproducible points. Anchor pairs may need no `background`.

    The number of components is not the number of duplications; see `detect_wgds`.

    Parameters
    ----------
    histogram : Histogram
        The counts of Ks, from `ks_histogram` or `select_duplications`.
    most_peaks : int
        The largest number of lognormals, at most 8.
    background : bool
        Whether to include the exponential.
    starts : int
        The starting points for each size.

    Returns
    -------
    dict of Mixture
        By number of lognormals.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> values = ks.simulate_ks(3000, [ks.Peak(0.7, 0.2, 0.4)], rng=rng)
    >>> histogram = ks.ks_histogram(values)
    >>> ks.fit_mixtures(histogram, 1)[1].medians.round(1)
    array([0.7])
    """
    check_limit(most_peaks, MAX_PEAKS, "Lognormal components", "Fit fewer.")
    fits = {}
    for fit in growing_mixtures(histogram, int(background), starts):
        fits[fit.peaks] = fit
        if fit.peaks >= most_peaks:
            break
    return fits
