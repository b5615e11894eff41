"""Which families changed in size too fast to be ordinary."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from evoloom.core.arrays import Floats, Ints
from evoloom.core.progress import Progress, portion, silent
from evoloom.families.size_fit import OUTLIER_GAIN, SizeFit, root_basis, root_weights
from evoloom.families.size_likelihood import (
    MAX_GENES,
    Patterns,
    Selection,
    checked_counts,
    selected_families,
    with_room,
)
from evoloom.families.size_process import SizeProcess
from evoloom.numerics.lanes import WIDTH
from evoloom.numerics.multistart import maximize

FACTORS = 2.0 ** (np.arange(-19, 2 * WIDTH - 19) / 2)  # on the average rate; one of them is 1
_SCORES = np.linspace(-3.5, 4.5, 41)
_BLUR, _OUTLIER_SPREAD = 0.18, 0.4  # standard deviations of a log factor
# The ordinary families' log mean, spread and skew; the outliers' share and log excess.
# So little skew keeps the tail heavier than a gamma law's, lest its end be taken for outliers.
_LOWER, _UPPER = np.array([[-3, 0, 0, 0, np.log(6)], [1, 5, 0.8, 0.25, np.log(100)]])
_CHEAP = 15  # genes above which simulated families are thinned, since each costs their square


@dataclass(frozen=True, eq=False)
class FastFamilies:
    """Each family's evidence of changing faster than ordinary ones do.

    Attributes
    ----------
    factors : ndarray, shape (families,)
        Its estimated rate, relative to the average family's.
    p_values, q_values : ndarray, shape (families,)
        The chance of such evidence in an ordinary family, and Benjamini and Hochberg's adjustment.
    ordinary : ndarray, shape (32,)
        The share of ordinary families at each of `FACTORS` times the average rate.
    """

    factors: Floats
    p_values: Floats
    q_values: Floats
    ordinary: Floats


def fast_families(
    counts: ArrayLike,
    fit: SizeFit,
    rng: np.random.Generator,
    *,
    limit: float = 10.0,
    simulations: int = 4000,
    progress: Progress = silent,
) -> FastFamilies:
    """Test each family for a rate of gain and loss that ordinary families do not have.

    Ordinary families share one rate if the fit's do. Otherwise their rates follow a smooth law,
    refitted without any group of outliers and cut off at `limit`. The statistic is the likelihood
    ratio of faster rates to ordinary ones. Its p-value comes from families simulated at both and
    reweighted, so a few thousand resolve the smallest.

    Parameters
    ----------
    counts : array_like, shape (families, species)
        The table that was fitted.
    fit : SizeFit
        From `fit_family_sizes`.
    rng : numpy.random.Generator
        The source of randomness.
    limit : float
        No ordinary family is more than this many times as fast as the average.
    simulations : int
        The number of families to simulate.
    progress : callable
        Told the fraction done.

    Returns
    -------
    FastFamilies

    References
    ----------
    Harrison (2012), for p-values by importance sampling; Benjamini and Hochberg (1995).

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.families import fast_families, fit_family_sizes, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,(C:1,D:1):1);"))
    >>> counts = [[9, 2, 1, 6], *[[2, 2, 2, 2], [3, 3, 3, 3], [3, 3, 3, 4]] * 20]
    >>> fit = fit_family_sizes(counts, species, uneven=False, errors="none")
    >>> found = fast_families(counts, fit, np.random.default_rng(1))
    >>> np.flatnonzero(found.q_values < 0.05).tolist()
    [0]
    """
    process, selection = fit.process, fit.selection or "root"
    table = checked_counts(counts, process.species)
    if fit.selection is None:  # CAFE's uniform law would make nearly every simulated family huge
        sizes = np.maximum(np.nanmean(table, axis=1).round(), 1).astype(np.int64)
        basis = root_basis(int(np.nanmax(table)))
        process = replace(process, root=basis @ root_weights(basis, sizes))
        selection = (
            selection if selected_families(table, process.species, selection).all() else "two"
        )
    seen, chance, patterns = _by_factor(table, process, selection, portion(progress, 0, 0.5))
    ordinary = 1.0 * (FACTORS == 1)
    everyone = 0.9 * ordinary + 0.1 / FACTORS.size
    if process.spread > 0:
        ordinary, everyone = _laws_of_rates(seen, chance, patterns.weights, process)
        ordinary = ordinary * (limit >= FACTORS) / ordinary[limit >= FACTORS].sum()
    fastest = FACTORS[np.searchsorted(np.cumsum(ordinary), 0.99)]
    fast = 1.0 * (min(1.4 * fastest, FACTORS[-1]) <= FACTORS)
    fast /= fast.sum()

    drawn = rng.choice(FACTORS, simulations, p=(ordinary + fast) / 2)
    twins = process.simulate(simulations, rng, drawn).counts
    kept = selected_families(twins, process.species, selection) & (
        rng.random(simulations) < _kept(twins)
    )
    twins = twins[kept & (twins.max(axis=1) <= min(2 * patterns.largest + 10, MAX_GENES))]

    def weighed(likelihoods: Floats, sample: Patterns) -> tuple[Floats, Floats]:
        ratio = (likelihoods @ fast) / (likelihoods @ ordinary)
        return ratio, 1 / ((1 + ratio) * _kept(sample.low[: ratio.size]))

    ratio, own = weighed(seen, patterns)
    p_values = np.ones(ratio.size)
    if len(twins):
        simulated, _, sample = _by_factor(twins, process, None, portion(progress, 0.5, 1))
        ratios, weights = weighed(simulated, sample)
        order = np.argsort(-ratios)
        tail = np.append(0, np.cumsum((weights * sample.weights)[order]))
        # Ties count, though other tables' rounding may set them slightly apart.
        as_high = np.searchsorted(-ratios[order], -ratio * (1 - 1e-3))
        p_values = (own + tail[as_high]) / (own + tail[-1])
    posterior = seen * everyone
    factors = np.exp(posterior @ np.log(FACTORS) / posterior.sum(axis=1))
    p_values = p_values[patterns.which]
    return FastFamilies(factors[patterns.which], p_values, _adjusted(p_values), ordinary)


def _adjusted(p_values: Floats) -> Floats:
    from scipy.stats import false_discovery_control

    return false_discovery_control(np.minimum(p_values, 1))


def _kept(counts: Ints) -> Floats:
    return (_CHEAP / np.maximum(counts.max(axis=1), _CHEAP)) ** 1.5


def _by_factor(
    counts: ArrayLike, process: SizeProcess, selection: Selection | None, progress: Progress
) -> tuple[Floats, Floats, Patterns]:
    """Each pattern's relative likelihood at each of `FACTORS`, and their chances of selection."""
    largest = int(np.nanmax(counts))
    halves = [with_room(process.steps(factors=f), largest) for f in FACTORS.reshape(-1, WIDTH)]
    patterns = Patterns.of(counts, process.species, halves[0], selection)
    reports = portion(progress, 0, 0.5), portion(progress, 0.5, 1)
    parts = [
        patterns.by_class(patterns.prune(steps, descend=False, progress=report))
        for steps, report in zip(halves, reports, strict=True)
    ]
    logs, chance = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return softmax(logs, axis=1) + 1e-200, chance, patterns


def _laws_of_rates(
    likelihoods: Floats, chance: Floats, weights: Floats, process: SizeProcess
) -> tuple[Floats, Floats]:
    """The shares at each of `FACTORS`, of the families under the smooth law and of all."""

    def around(logs: Floats, width: float) -> Floats:
        return softmax(-(((np.log(FACTORS) - logs[..., None]) / width) ** 2) / 2, axis=-1)

    def laws(points: Floats) -> tuple[Floats, Floats]:
        level, spread, skew, share, excess = points.T
        factors = replace(process, spread=spread, skew=skew).factors(_SCORES)
        logs = level[:, None] + np.log(factors + 1e-300)
        smooth = softmax(-(_SCORES**2) / 2) @ around(logs, _BLUR)
        outliers = around(level + excess, _OUTLIER_SPREAD)
        return smooth, smooth + share[:, None] * (outliers - smooth)

    def log_likelihood(points: Floats) -> Floats:
        everyone = laws(points)[1].T
        return weights @ np.log(likelihoods @ everyone) - weights.sum() * np.log(chance @ everyone)

    start = np.array([0, process.spread, 0.4, 0, np.log(10)])
    whole = maximize(log_likelihood, start, _LOWER, np.append(_UPPER[:3], _LOWER[3:]))
    start[3:] = max(process.outliers, 0.01), np.log(process.excess)
    parted = maximize(log_likelihood, start, _LOWER, _UPPER)
    smooth, everyone = laws(
        (parted if parted.value > whole.value + OUTLIER_GAIN else whole).point[None]
    )
    return smooth[0], everyone[0]
