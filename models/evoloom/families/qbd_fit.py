"""Chains fitted to simulated families, and the duplication rate fitted to copy numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, portion, silent
from evoloom.families.matrix import MatrixRates
from evoloom.families.qbd import Qbd, fitted_qbd
from evoloom.families.simulate import simulate_matrices
from evoloom.families.species import SpeciesTree
from evoloom.numerics.profiles import likelihood_interval

_SETTLED = 60  # the length of each simulation, in mean times to a gene's loss
_SPLINE_POINTS = 2000
_RUNG, _RUNGS, _MARGIN = 3 ** (1 / 3), 3, 2  # a ladder's ratio; rungs each way at first; at last
_RATES = 0.005, 20.0  # of duplication, per unit of the other rates' time
_HEIGHTS = 1e-3, 20.0  # of a tree, in that unit
_SAMPLE = 300  # families from which a tree's unit is found


def simulated_qbd(
    functions: int,
    rates: MatrixRates,
    largest: int,
    families: int,
    rng: np.random.Generator,
    *,
    settled: bool = False,
) -> Qbd:
    """The chain of `fitted_qbd`, from families that are simulated long enough to settle.

    Many short runs would never settle, and a few long ones would rarely see the start.

    Parameters
    ----------
    functions : int
        The number of functions that the family must keep.
    rates : MatrixRates
        The rates of the events.
    largest : int
        The most genes that are counted.
    families : int
        The number of families to simulate.
    rng : numpy.random.Generator
        The source of randomness.
    settled : bool
        Fit only families whose genes have one function each, as all do in the end. That chain has
        the right stationary law.

    Returns
    -------
    Qbd
        The fitted chain.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.families import MatrixRates, simulated_qbd
    >>> qbd = simulated_qbd(2, MatrixRates(), 18, 200, np.random.default_rng(1), settled=True)
    >>> round(float(qbd.stationary() @ qbd.level), 1)
    2.9
    """
    if settled:
        # Only the sum of the two losses matters then, and regulatory loss gets there soonest.
        rates = MatrixRates(rates.duplication, 0, rates.coding + rates.regulatory)
    span = _SETTLED / min(rates.coding + rates.regulatory, 2 * rates.duplication)
    runs = simulate_matrices(
        functions, rates, span, families, rng, stop_at=largest, redundancy=True
    )
    since = float(np.median(runs.ends)) / 2 if settled else 0.0  # unstable families end early
    return fitted_qbd(runs, since)


@dataclass(frozen=True)
class RateEstimate:
    """The best of a range of rates.

    Attributes
    ----------
    rate : float
        The most likely rate.
    interval : tuple of float or None
        Its 95% interval, or None if the rate is at an end of the range.
    """

    rate: float
    interval: tuple[float, float] | None


def interpolate_rate(rates: Floats, scores: Floats) -> RateEstimate:
    """The most likely rate, by a spline through log-likelihoods at a few rates.

    The interval widens if families disagree more than one shared rate would have them.

    Parameters
    ----------
    rates : ndarray, shape (rates,)
        The rates tried, rising and above 0.
    scores : ndarray, shape (rates, families)
        Each family's log-likelihood at each, as from `Qbd.copy_number_likelihoods`.

    Returns
    -------
    RateEstimate
        The rate and its interval.

    References
    ----------
    Huber (1967), for the widening.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.families import interpolate_rate
    >>> rates, events = np.geomspace(1, 9, 7), np.array([2, 3, 4])
    >>> scores = np.outer(np.log(rates), events) - rates[:, None]  # Poisson counts
    >>> round(float(interpolate_rate(rates, scores).rate), 1)
    3.0
    """
    from scipy.interpolate import CubicSpline

    logs = np.log(rates)
    fine, curves = np.linspace(logs[0], logs[-1], _SPLINE_POINTS), CubicSpline(logs, scores)
    smooth = CubicSpline(logs, scores.sum(1))(fine)
    best = int(smooth.argmax())
    if best in (0, fine.size - 1):
        return RateEstimate(np.exp(fine[best]), None)
    misfit = (curves(fine[best], 1) ** 2).sum() / -curves(fine[best], 2).sum()
    low, high = np.exp(likelihood_interval(fine, smooth / max(misfit, 1)))
    return RateEstimate(np.exp(fine[best]), (low, high))


def rate_ladder(
    log_likelihoods: Callable[[float], Floats], start: float, progress: Progress = silent
) -> tuple[Floats, Floats]:
    """Rates in equal ratios, from `start` to past the best, and the families' ln L at each."""
    first = range(_RUNGS, -_RUNGS - 1, -1)  # the dearest first, so that cores end together
    rates, report = (start * _RUNG**rung for rung in first), portion(progress, 0, 0.8)
    found = parallel_map(log_likelihoods, rates, report, threads=True, portable=True)
    scores = dict(zip(first, found, strict=True))
    while True:
        best = max(scores, key=lambda rung: scores[rung].sum())
        beyond = [min(scores) - 1] * (best - min(scores) < _MARGIN)
        beyond += [max(scores) + 1] * (max(scores) - best < _MARGIN)
        if not beyond or not _RATES[0] <= start * _RUNG ** beyond[0] <= _RATES[1]:
            rungs = sorted(scores)
            return start * _RUNG ** np.array(rungs), np.array([scores[rung] for rung in rungs])
        progress(len(scores) / (len(scores) + 2))
        scores[beyond[0]] = log_likelihoods(start * _RUNG ** beyond[0])


def in_unit(species: SpeciesTree, unit: float) -> SpeciesTree:
    return replace(species, tree=species.tree.replace(length=species.tree.length / unit))


def likeliest_unit(
    chain_at: Callable[[float], Qbd],
    species: SpeciesTree,
    counts: Ints,
    progress: Progress = silent,
) -> float:
    """The length of tree that best stands for one unit of a chain's time.

    It is fitted along with the rate of duplication, which `chain_at` takes, to some families.
    """
    from scipy.optimize import minimize

    sample, calls = counts[:: -(-len(counts) // _SAMPLE)], []

    def misfit(logs: Floats) -> float:
        calls.append(logs)
        progress(len(calls) / (len(calls) + 15))
        height, events = np.exp(logs)  # duplications over the tree are what the counts tell best
        chain = chain_at(np.clip(events / height, *_RATES))
        tree = in_unit(species, species.duration / height)
        return -float(chain.copy_number_likelihoods(tree, sample).sum())

    corners = np.log([[1, 0.5], [3, 0.5], [1, 0.15]])
    options = {"initial_simplex": corners, "xatol": 0.1, "fatol": 0.3, "maxfev": 60}
    bounds = [np.log(_HEIGHTS)] * 2
    best = minimize(misfit, corners[0], method="Nelder-Mead", bounds=bounds, options=options)
    return species.duration / float(np.exp(best.x[0]))
