"""Maere et al.'s (2005) population of duplicates: steady births, WGDs and power-law loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from evoloom.core.arrays import Floats
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, portion, silent
from evoloom.numerics.multistart import maximize, spread_starts
from evoloom.numerics.optimum import Optimum
from evoloom.numerics.profiles import DROP_95, likelihood_interval, profile

HORIZON = 5.0  # in Ks: when the founding genes lived
POOR_FIT = 2.0  # χ² per degree of freedom
BIRTH_RANGE, NOISE_RANGE, DECAY_RANGE = (1e-4, 0.5), (0.1, 4.0), (0.0, 4.0)
# Half the 95% point of χ² with two degrees of freedom. Either end of the ridge can fit chance
# misfit, so with one the intervals cover only about 87%.
_DROP_ON_RIDGE = -np.log(0.05)
_FEWEST_FOUNDERS = 0.1  # for each duplication counted
_MOST_PLACINGS = 20  # of the WGDs, tried for their intervals


class Polyploidy(NamedTuple):
    """A WGD `age` steps ago that added `added` copies of each gene, lost as age^−decay.

    Attributes
    ----------
    age : int
        The steps since the event.
    decay : float
        The exponent of its duplicates' loss.
    added : int
        1 for a duplication, and 2 for a triplication.
    """

    age: int
    decay: float
    added: int = 1


@dataclass(frozen=True)
class Population:
    """Duplicates per founding gene. Age class x is Ks = x × `step`.

    Attributes
    ----------
    birth : float
        Small-scale duplications per gene and step.
    decay : float
        Small-scale duplicates survive as age to the power of minus this.
    wgds : tuple of Polyploidy
        The whole-genome duplications.
    noise : float
        The error in Ks; 1 is the published Poisson smoothing.
    step : float
        The width of an age class, in Ks.

    References
    ----------
    Maere et al. 2005.
    """

    birth: float = 0.03  # per gene and step
    decay: float = 0.7
    wgds: tuple[Polyploidy, ...] = ()
    noise: float = 1.0  # the variance of a measured class over its true class; 1 is Poisson
    step: float = 0.1

    @property
    def steps(self) -> int:
        return round(HORIZON / self.step)

    @property
    def sources(self) -> list[str]:
        """The name of each source of duplicates."""
        return ["Small-scale", *(f"WGD {j + 1}" for j in range(len(self.wgds)))]

    def retained(self, elapsed: int | None = None) -> Floats:
        """(sources, classes from 1): small-scale duplicates, then each WGD's, after some steps."""
        events = np.array(self.wgds, float).reshape(-1, 3)
        if ((events[:, 0] < 1) | (events[:, 0] > self.steps)).any():
            raise InputError(f"A WGD must lie between Ks {self.step:g} and {HORIZON:g}. Move it.")
        found = np.zeros((1 + len(events), self.steps))
        now = self.steps if elapsed is None else elapsed
        _grow(float(self.birth), float(self.decay), events, now, found)
        return found

    def measured(self, elapsed: int | None = None) -> Floats:
        """(sources, classes from 0): the same after error in Ks."""
        return self.retained(elapsed) @ _blur(self.steps, self.noise)


@kernel
def _grow(birth: float, decay: float, events: Floats, now: int, found: Floats) -> None:
    steps = found.shape[1]
    genes, left = np.ones(now + 1), np.empty(steps)
    for age in range(steps):
        left[age] = birth * (age + 1.0) ** -decay
    for time in range(1, now + 1):
        for age in range(time):
            found[0, age] = genes[time - 1 - age] * left[age]
            genes[time] += found[0, age]
        for j in range(events.shape[0]):
            when = steps + 1 - int(events[j, 0])
            if when <= time:
                alive = events[j, 2] * genes[when - 1] * (time - when + 1.0) ** -events[j, 1]
                genes[time] += alive
                if time == now:
                    found[j + 1, time - when] = alive


@lru_cache(8)
def _blur(steps: int, noise: float) -> Floats:
    """From true classes 1… to measured classes 0…: a Poisson law, stretched by `noise`."""
    true = np.arange(1, steps + 1)[:, None] / noise
    seen = np.arange(steps + 8 * int(np.sqrt(steps * noise) + 1)) / noise
    chance = np.exp(np.maximum(seen * np.log(true) - true - gammaln(seen + 1), -300))
    return (chance / chance.sum(axis=1, keepdims=True))[:, : steps + 1]


def class_counts(
    ks: Floats, weights: Floats | None, step: float, oldest: float, youngest: float = 0
) -> Floats:
    """Counts in the whole classes from 1 up to Ks `oldest`; class x is centred on x × `step`.

    A class that reaches below `youngest`, where a file was cut, is NaN, and fits leave it out.

    Parameters
    ----------
    ks : array (values,)
        Synonymous substitutions per site.
    weights : array (values,) or None
        What each value counts for; None is 1 each.
    step, oldest, youngest : float
        The width of a class, and the range that the values cover, in Ks.

    Returns
    -------
    array (classes,)
        The duplications in each class.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> ks.class_counts(np.array([0.08, 0.12, 0.31]), None, 0.1, 0.4).tolist()
    [2.0, 0.0, 1.0]
    """
    edges = step * (np.arange(int(min(oldest, HORIZON) / step - 0.5 + 1e-9) + 1) + 0.5)
    counts = np.histogram(ks, edges, weights=weights)[0]
    return np.where(edges[:-1] < youngest - 1e-9, np.nan, counts)


@dataclass(frozen=True, eq=False)
class PopulationFit:
    """The best rates at some ages. `rivals` have other ages, and lie within the 95% limit."""

    population: Population
    counts: Floats
    optimum: Optimum
    genes: float | None = None  # in the genome today, if known
    rivals: tuple["PopulationFit", ...] = ()

    @property
    def founders(self) -> float:
        if self.genes:
            return float(self.genes / (1 + self.population.retained().sum()))
        return float(np.nansum(self.counts) / _shape(self.population, self.counts).sum())

    @property
    def is_runaway(self) -> bool:
        """Whether the fit grows the genome from next to no founders, to imitate faster loss."""
        return not self.genes and bool(self.founders < _FEWEST_FOUNDERS * np.nansum(self.counts))

    @property
    def log_likelihood(self) -> float:
        """Poisson, with the number of founders at its best or as `genes` implies."""
        counts, total = self.counts[~np.isnan(self.counts)], np.nansum(self.counts)
        return float(self.optimum.value + xlogy(total, total) - total - gammaln(counts + 1).sum())

    def expected(self) -> Floats:
        """(sources, classes): fitted counts."""
        return self.founders * self.population.measured()[:, 1 : self.counts.size + 1]

    @property
    def misfit(self) -> float:
        """Pearson's χ² per degree of freedom."""
        total = self.expected().sum(axis=0)
        freedom = np.count_nonzero(~np.isnan(self.counts)) - 4 - 2 * len(self.population.wgds)
        return float(np.nansum((self.counts - total) ** 2 / total) / max(freedom, 1))

    @property
    def dispersion(self) -> float:
        """What intervals are widened by, if the counts stray from the model by more than chance."""
        return self.misfit if self.misfit > POOR_FIT else 1.0

    def interval(self, index: int) -> tuple[float, float]:
        """95% profile interval of the birth rate (0), noise (1), decay (2) or a WGD's decay (3…).

        It allows for the youngest and oldest plausible age of each WGD.
        """
        fits, dispersion = [self, *self.rivals], self.dispersion
        drop = _DROP_ON_RIDGE if self.population.wgds and not self.genes else DROP_95
        ends: list[float] = []
        ages = np.array([[wgd.age for wgd in fit.population.wgds] for fit in fits])
        for k in {0, *ages.argmin(axis=0), *ages.argmax(axis=0)}:
            fit = fits[k]
            left = drop * dispersion - (self.optimum.value - fit.optimum.value)
            scale = DROP_95 / max(left, 0.1)  # puts the overall limit where the profile seeks it
            genes = self.genes and self.genes * scale
            function = partial(_log_likelihoods, fit.population, self.counts * scale, genes)
            best = replace(fit.optimum, value=fit.optimum.value * scale)
            curve = profile(function, best, index, *_box(fit.population), depth=2)
            ends += likelihood_interval(*curve)
        low, high = min(ends), max(ends)
        return (float(np.exp(low)), float(np.exp(high))) if index < 2 else (low, high)

    def age_interval(self, wgd: int) -> tuple[float, float]:
        """The 95% interval of a WGD's age in Ks, to the outer edges of its plausible classes."""
        ages = [fit.population.wgds[wgd].age for fit in (self, *self.rivals)]
        return (min(ages) - 0.5) * self.population.step, (max(ages) + 0.5) * self.population.step


def _shape(population: Population, counts: Floats) -> Floats:
    """Duplicates per founder in the classes that were counted."""
    return population.measured().sum(axis=0)[1 : counts.size + 1][~np.isnan(counts)]


def _with(template: Population, point: Floats) -> Population:
    wgds = tuple(wgd._replace(decay=d) for wgd, d in zip(template.wgds, point[3:], strict=True))
    return Population(np.exp(point[0]), point[2], wgds, np.exp(point[1]), template.step)


def _box(template: Population) -> tuple[Floats, Floats]:
    logged = np.log([BIRTH_RANGE, NOISE_RANGE])
    lower, upper = np.vstack([logged, *[DECAY_RANGE] * (1 + len(template.wgds))]).T.copy()
    return lower, upper


def _log_likelihoods(
    template: Population, counts: Floats, genes: float | None, points: Floats
) -> Floats:
    populations = [_with(template, point) for point in points]
    shapes = np.array([_shape(population, counts) for population in populations])
    seen, per_founder = counts[~np.isnan(counts)], shapes.sum(axis=1)
    scores = np.log(shapes / per_founder[:, None]) @ seen
    if genes:  # then the total is predicted too
        today = np.array([1 + population.retained().sum() for population in populations])
        ratio = genes * per_founder / today / seen.sum()
        scores += seen.sum() * (np.log(ratio) - ratio + 1)
    return scores


def fit_rates(
    counts: Floats, template: Population, near: Floats | None = None, genes: float | None = None
) -> PopulationFit:
    """Fit the birth rate, noise and decays, keeping the ages of the `template`'s WGDs.

    The search starts `near` a point if one is given, and else from both ends of the ridge on which
    growth of the genome stands in for loss.
    """
    function, box = partial(_log_likelihoods, template, counts, genes), _box(template)
    sources = 1 + len(template.wgds)
    usual = [np.log(0.03), 0, *[0.8] * sources]
    growing = [[[np.log(0.2), -1, decay, *[0.1] * (sources - 1)]] for decay in (0.3, 1.0)]
    groups = [[usual, *spread_starts(*box, 10)], *growing] if near is None else [[near]]
    optima = [maximize(function, starts, *box, keep=2) for starts in groups]
    best = max(optima, key=lambda optimum: optimum.value)
    return PopulationFit(_with(template, best.point), counts, best, genes)


def fit_population(
    counts: Floats,
    added: Sequence[int],
    step: float = 0.1,
    progress: Progress = silent,
    genes: float | None = None,
) -> PopulationFit:
    """Fit counts by class (see `class_counts`) with one WGD for each entry of `added`.

    `added` runs from the youngest: 1 for a duplication, 2 for a triplication. WGDs are placed one
    at a time where they gain most, then moved a class at a time until none gains. The data can
    only place a WGD inside their own range. The number of `genes` in the genome today, if it is
    given, ties the birth rate to the number of duplicates rather than to the shape alone.

    Parameters
    ----------
    counts : array (classes,)
        The duplications in each age class.
    added : sequence of int
        The copies that each WGD added.
    step : float
        The width of a class, in Ks.
    progress : callable, optional
        Told the share of the work that is done.
    genes : float, optional
        The genes in the genome today.

    Returns
    -------
    PopulationFit
        Its `population` has the best rates and ages; `interval` and `age_interval` give 95% limits.

    References
    ----------
    Maere et al. 2005.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> counts = ks.simulate_counts(ks.Population(decay=0.7), 500_000, 2.0, rng)
    >>> round(float(ks.fit_population(counts, []).population.decay), 1)
    0.7
    """
    seen = counts[~np.isnan(counts)]
    if seen.size < 5 + 2 * len(added) or seen.sum() < 50:
        raise InputError(
            f"{seen.sum():.0f} duplications in {seen.size} age classes are too few to fit "
            f"{len(added)} WGDs. Use a wider window, a shorter step or fewer WGDs."
        )
    fit = fit_rates(counts, Population(step=step), genes=genes)

    def placed(ages: list[int]) -> Population:
        kinds = [added[rank] for rank in np.argsort(np.argsort(ages))]
        wgds = tuple(Polyploidy(age, 1.0, kind) for age, kind in zip(ages, kinds, strict=True))
        return Population(wgds=wgds, step=step)

    ages: list[int] = []
    for done in range(len(added)):
        report = portion(progress, done / len(added), (done + 1) / len(added))
        report(0)
        free = [age for age in range(1, counts.size + 1) if age not in ages]
        trials = np.array([[*fit.optimum.point, decay] for decay in (0.5, 1, 1.5, 2.5)])
        scores = np.array(
            [_log_likelihoods(placed([*ages, age]), counts, genes, trials) for age in free]
        )
        spots = {
            *np.argsort(-scores.max(axis=1))[:2],
            *(int(len(free) * q) for q in (0.07, 0.25, 0.6)),
        }
        fits = [
            fit_rates(counts, placed([*ages, free[spot]]), trials[scores[spot].argmax()], genes)
            for spot in sorted(spots)
        ]
        fit = max(fits, key=_score)
        fit = _move_wgds(fit, placed, False, report)
        fit = max(fit, fit_rates(counts, fit.population, genes=genes), key=_score)
        fit = _move_wgds(fit, placed, done == len(added) - 1, report)
        ages = [wgd.age for wgd in fit.population.wgds]
    return replace(_youngest_first(fit), rivals=tuple(map(_youngest_first, fit.rivals)))


def _score(fit: PopulationFit) -> float:
    return fit.optimum.value


def _move_wgds(
    fit: PopulationFit, placed: Callable[[list[int]], Population], explore: bool, progress: Progress
) -> PopulationFit:
    """Move WGDs a class at a time until none gains and, to `explore`, until none is plausible."""
    count, counts = len(fit.population.wgds), fit.counts
    shifts = np.vstack([np.eye(count, dtype=int), -np.eye(count, dtype=int)])
    tried, left = {tuple(wgd.age for wgd in fit.population.wgds): fit}, set[tuple[int, ...]]()
    while True:
        progress(0.5)
        best = max(tried.values(), key=_score)
        lowest = _score(best) - DROP_95 * best.dispersion
        plausible = {ages: one for ages, one in tried.items() if _score(one) > lowest}
        widening = explore and len(tried) < _MOST_PLACINGS * count
        waiting = [k for k, one in plausible.items() if k not in left and (widening or one is best)]
        if not waiting:
            return replace(best, rivals=tuple(one for one in plausible.values() if one is not best))
        left.add(ages := max(waiting, key=lambda key: _score(tried[key])))
        for other in np.clip(ages + shifts, 1, counts.size).tolist():
            if tuple(other) not in tried and len(set(other)) == count:
                near = tried[ages].optimum.point
                tried[tuple(other)] = fit_rates(counts, placed(other), near, fit.genes)


def _youngest_first(fit: PopulationFit) -> PopulationFit:
    wgds = fit.population.wgds
    order = np.argsort([wgd.age for wgd in wgds]).astype(int)
    point = np.append(fit.optimum.point[:3], fit.optimum.point[3 + order])
    population = replace(fit.population, wgds=tuple(wgds[k] for k in order))
    return replace(fit, population=population, optimum=replace(fit.optimum, point=point))
