"""Ks values with a known history."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.ks.histogram import WINDOW
from evoloom.ks.population import Population
from evoloom.numerics.grids import quantiles

MAX_PAIRS = 2_000_000
_OLDEST = 10.0  # older duplicates are no longer recognised as paralogs
_POWER_LAW_ONSET = 0.02
_LARGEST_MEAN = 1e15  # NumPy refuses Poisson means not far above this


class Peak(NamedTuple):
    """A whole-genome duplication: its median Ks, the σ of ln Ks, and its share of the pairs.

    Attributes
    ----------
    median : float
        The median Ks of its pairs.
    sigma : float
        The standard deviation of their ln Ks.
    share : float
        Its share of all pairs, from 0 to 1.
    """

    median: float
    sigma: float
    share: float

    @property
    def mode(self) -> float:
        return self.median * float(np.exp(-(self.sigma**2)))


def observe_ks(ages: Floats, ceiling: float, rng: np.random.Generator) -> Floats:
    """Estimates that level off towards `ceiling` and grow noisier with age.

    Parameters
    ----------
    ages : array (pairs,)
        The true Ks.
    ceiling : float
        The Ks at which estimates saturate.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    array (pairs,)
        The estimated Ks.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> round(float(np.median(ks.observe_ks(np.full(5000, 5.0), 2.0, rng))), 1)
    2.0
    """
    noise = 0.05 + 0.15 * -np.expm1(-ages / 2)
    return ceiling * np.tanh(ages / ceiling) * np.exp(noise * rng.standard_normal(ages.size))


@lru_cache(8)
def _age_grid(youngest: float, oldest: float) -> tuple[Floats, Floats, Floats]:
    edges = np.geomspace(youngest, oldest, 2000)
    return edges, np.sqrt(edges[1:] * edges[:-1]), np.diff(edges)


def simulate_ks(
    pairs: int,
    peaks: Sequence[Peak] = (),
    *,
    rate: float = 1.5,
    power: float | None = None,
    ceiling: float | None = None,
    window: tuple[float, float] = WINDOW,
    rng: np.random.Generator,
) -> Floats:
    """Draw `pairs` values inside `window`; the peaks' shares are shares of those.

    The background decays at `rate` per unit Ks or, if `power` is given, as age to minus that
    power. With a `ceiling`, all values saturate as in `observe_ks`.

    Parameters
    ----------
    pairs : int
        How many values to draw.
    peaks : sequence of Peak
        The whole-genome duplications.
    rate : float
        The background's decay, per Ks.
    power, ceiling : float, optional
        The exponent of power-law loss, and the Ks of saturation.
    window : tuple of float
        The smallest and the largest Ks.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    array (pairs,)
        The background's Ks, then each peak's.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> round(float(np.median(ks.simulate_ks(2000, [ks.Peak(0.7, 0.2, 0.9)], rng=rng))), 1)
    0.7
    """
    check_limit(pairs, MAX_PAIRS, "Simulated pairs", "Simulate fewer.")
    if sum(peak.share for peak in peaks) > 1 + 1e-9:
        raise InputError("The peaks' shares add up to more than all the pairs. Lower one.")
    grid, centres, widths = _age_grid(window[0] / 2, window[1] if ceiling is None else _OLDEST)

    def draw(count: int, log_density: Callable[[Floats], Floats]) -> Floats:
        logs = log_density(centres)
        masses = np.exp(logs - logs.max()) * widths
        kept = np.empty(0)
        for _ in range(50):
            ks = quantiles(grid, masses, rng.random(count + 50))
            if ceiling is not None:
                ks = observe_ks(ks, ceiling, rng)
            kept = np.append(kept, ks[(ks >= window[0]) & (ks <= window[1])])
            if kept.size >= count:
                return kept[:count]
        raise InputError("Almost no simulated Ks falls inside the window. Raise “Largest Ks”.")

    def background(age: Floats) -> Floats:
        return -rate * age if power is None else -power * np.log(age + _POWER_LAW_ONSET)

    def lognormal(peak: Peak) -> Callable[[Floats], Floats]:
        return lambda age: -0.5 * (np.log(age / peak.median) / peak.sigma) ** 2 - np.log(age)

    counts = [int(peak.share * pairs + 1e-9) for peak in peaks]
    return np.concatenate(
        [
            draw(pairs - sum(counts), background),
            *(draw(count, lognormal(peak)) for count, peak in zip(counts, peaks, strict=True)),
        ]
    )


def simulate_counts(
    population: Population, founders: int, oldest: float, rng: np.random.Generator
) -> Floats:
    """Draw the number of duplicates that is measured in each age class of a population.

    Parameters
    ----------
    population : Population
        The history.
    founders : int
        The genes at its start.
    oldest : float
        The largest Ks to count.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    array (classes,)
        Poisson counts from class 1, as `fit_population` takes them.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> ks.simulate_counts(ks.Population(), 10_000, 0.4, rng).round(-1).tolist()
    [250.0, 210.0, 190.0]
    """
    classes = int(oldest / population.step - 0.5 + 1e-9)
    mean = founders * population.measured().sum(axis=0)[1 : classes + 1]
    return rng.poisson(np.minimum(mean, _LARGEST_MEAN)).astype(float)
