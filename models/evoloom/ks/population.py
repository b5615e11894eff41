"""Maere et al.'s (2005) population of duplicates: steady births, WGDs and power-law loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from evoloom.core.arrays import Floats
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, silent
from evoloom.numerics.multistart import (
    Optimum,
    likelihood_interval,
    maximize,
    profile,
    spread_starts,
)

HORIZON = 5.0  # in Ks: when the founding genes lived
POOR_FIT = 2.0  # χ² per degree of freedom


class Polyploidy(NamedTuple):
    """A WGD `age` steps ago that added `added` copies of each gene, lost as age^−decay."""

    age: int
    decay: float
    added: int = 1


@dataclass(frozen=True)
class Population:
    """Duplicates per founding gene. Age class x is Ks = x × `step`."""

    birth: float = 0.03  # per gene and step
    decay: float = 0.7
    wgds: tuple[Polyploidy, ...] = ()
    noise: float = 1.0  # the variance of a measured class over its true class; 1 is Poisson
    step: float = 0.1

    @property
    def steps(self) -> int:
        return round(HORIZON / self.step)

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
    """
    edges = step * (np.arange(int(min(oldest, HORIZON) / step - 0.5 + 1e-9) + 1) + 0.5)
    counts = np.histogram(ks, edges, weights=weights)[0]
    return np.where(edges[:-1] < youngest - 1e-9, np.nan, counts)


@dataclass(frozen=True, eq=False)
class PopulationFit:
    population: Population
    counts: Floats
    optimum: Optimum

    @property
    def founders(self) -> float:
        return float(np.nansum(self.counts) / _shape(self.population, self.counts).sum())

    @property
    def log_likelihood(self) -> float:
        """Poisson, with the number of founders at its best."""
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

    def interval(self, index: int) -> tuple[float, float]:
        """Profile interval of the birth rate (0), noise (1), decay (2) or a WGD's decay (3…).

        If the counts stray from the model by more than chance, it widens to match.
        """
        dispersion = self.misfit if self.misfit > POOR_FIT else 1.0
        function = partial(_heights, self.population, self.counts / dispersion)
        summit = replace(self.optimum, value=self.optimum.value / dispersion)
        values, heights = profile(function, summit, index, *_box(self.population), depth=2)
        low, high = likelihood_interval(values, heights)
        return (float(np.exp(low)), float(np.exp(high))) if index < 2 else (low, high)


def _shape(population: Population, counts: Floats) -> Floats:
    """Duplicates per founder in the classes that were counted."""
    return population.measured().sum(axis=0)[1 : counts.size + 1][~np.isnan(counts)]


def _with(template: Population, point: Floats) -> Population:
    wgds = tuple(wgd._replace(decay=d) for wgd, d in zip(template.wgds, point[3:], strict=True))
    return Population(np.exp(point[0]), point[2], wgds, np.exp(point[1]), template.step)


def _box(template: Population) -> tuple[Floats, Floats]:
    sources = 1 + len(template.wgds)
    lower = np.array([np.log(1e-4), np.log(0.1), *[0.0] * sources])
    return lower, np.array([np.log(0.5), np.log(4), *[4.0] * sources])


def _heights(template: Population, counts: Floats, points: Floats) -> Floats:
    shapes = np.array([_shape(_with(template, point), counts) for point in points])
    return np.log(shapes / shapes.sum(axis=1, keepdims=True)) @ counts[~np.isnan(counts)]


def fit_rates(counts: Floats, template: Population, near: Floats | None = None) -> PopulationFit:
    """Fit the birth rate, noise and decays, keeping the ages of the `template`'s WGDs."""
    usual = [np.log(0.03), 0, *[0.8] * (1 + len(template.wgds))]
    starts = [usual, *spread_starts(*_box(template), 10)] if near is None else [near]
    best = maximize(partial(_heights, template, counts), starts, *_box(template), keep=2)
    return PopulationFit(_with(template, best.point), counts, best)


def fit_population(
    counts: Floats, added: Sequence[int], step: float = 0.1, progress: Progress = silent
) -> PopulationFit:
    """Fit counts by class (see `class_counts`) with one WGD for each entry of `added`.

    `added` runs from the youngest: 1 for a duplication, 2 for a triplication. WGDs are placed one
    at a time where they gain most, then moved a class at a time until none gains. The data can
    only place a WGD inside their own range.
    """
    seen = counts[~np.isnan(counts)]
    if seen.size < 5 + 2 * len(added) or seen.sum() < 50:
        raise InputError(
            f"{seen.sum():.0f} duplications in {seen.size} age classes are too few to fit "
            f"{len(added)} WGDs. Use a wider window, a shorter step or fewer WGDs."
        )
    fit = fit_rates(counts, Population(step=step))

    def placed(ages: list[int]) -> Population:
        kinds = [added[rank] for rank in np.argsort(np.argsort(ages))]
        wgds = tuple(Polyploidy(age, 1.0, kind) for age, kind in zip(ages, kinds, strict=True))
        return Population(wgds=wgds, step=step)

    ages: list[int] = []
    for done in range(len(added)):
        progress(done / len(added))
        free = [age for age in range(1, counts.size + 1) if age not in ages]
        trials = np.array([[*fit.optimum.point, decay] for decay in (0.5, 1, 1.5, 2.5)])
        heights = np.array([_heights(placed([*ages, age]), counts, trials) for age in free])
        spots = {
            *np.argsort(-heights.max(axis=1))[:2],
            *(int(len(free) * q) for q in (0.07, 0.25, 0.6)),
        }
        fits = [
            fit_rates(counts, placed([*ages, free[spot]]), trials[heights[spot].argmax()])
            for spot in sorted(spots)
        ]
        fit = max(fits, key=lambda one: one.optimum.value)
        tried, moved = set(), True
        while moved:
            moved, ages = False, [wgd.age for wgd in fit.population.wgds]
            tried.add(tuple(ages))
            for shift in np.vstack([np.eye(done + 1, dtype=int), -np.eye(done + 1, dtype=int)]):
                other = np.clip(ages + shift, 1, counts.size).tolist()
                if tuple(other) not in tried and len(set(other)) == len(other):
                    tried.add(tuple(other))
                    trial = fit_rates(counts, placed(other), fit.optimum.point)
                    if trial.optimum.value > fit.optimum.value + 1e-6:
                        fit, moved = trial, True
    order = np.argsort(ages).astype(int)
    point = np.append(fit.optimum.point[:3], fit.optimum.point[3 + order])
    return PopulationFit(
        _with(placed(sorted(ages)), point), counts, replace(fit.optimum, point=point)
    )
