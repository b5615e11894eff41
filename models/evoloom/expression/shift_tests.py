"""Calibrated tests among the three models of one gene.

χ² does not hold with a few species, and α = 0 is a boundary. So genes are simulated under the null
on the same tree and replicates, and a real gene is compared with those whose null fit resembles
its own. Conditioning on that fit is what frees the test from the unknown α and γ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, portion, silent
from evoloom.expression.shift import BROWNIAN, OU, ShiftDesign, ShiftFits, gene_lots

NULL_GENES = 48_000
_TAIL = 0.03
_PATTERN_CLASSES = 3


@dataclass(frozen=True, eq=False)
class NullDistribution:
    """Sorted statistics, in classes of the null fit's noise and then of its α."""

    noise_edges: Floats
    pull_edges: list[Floats]
    statistics: list[list[Floats]]

    @classmethod
    def of(
        cls, noise: Floats, pull: Floats, statistic: Floats, classes: tuple[int, int]
    ) -> "NullDistribution":
        def edges(values: Floats, count: int) -> Floats:
            # A value equal to an edge goes below it, so that no class is empty.
            found = np.unique(np.quantile(values, np.arange(1, count) / count, method="lower"))
            return found[[(values > edge).sum() >= 300 for edge in found]] if found.size else found

        noise_edges, pull_edges, statistics = edges(noise, classes[0]), [], []
        rows = np.searchsorted(noise_edges, noise)
        for row in range(noise_edges.size + 1):
            kept = np.flatnonzero(rows == row)
            pull_edges.append(edges(pull[kept], classes[1]))
            column = np.searchsorted(pull_edges[-1], pull[kept])
            statistics.append(
                [np.sort(statistic[kept][column == c]) for c in range(column.max() + 1)]
            )
        return cls(noise_edges, pull_edges, statistics)

    def p_values(self, noise: Floats, pull: Floats, statistic: Floats) -> Floats:
        p_values, rows = np.empty(statistic.size), np.searchsorted(self.noise_edges, noise)
        for row, edges in enumerate(self.pull_edges):
            columns = np.searchsorted(edges, pull)
            for column, null in enumerate(self.statistics[row]):
                kept = (rows == row) & (columns == column)
                p_values[kept] = _survival(null, statistic[kept])
        return p_values


def _survival(null: Floats, statistic: Floats) -> Floats:
    """The share of `null` at or above each statistic, with an exponential far tail."""
    top = null[-max(2, int(_TAIL * null.size)) :]
    scale = max(top.mean() - top[0], 2.0)  # never lighter than the tail of χ²
    counted = 1 - np.searchsorted(null, statistic - 1e-9) / null.size
    tail = top.size / null.size * np.exp(-np.maximum(statistic - top[0], 0) / scale)
    return np.where(statistic > top[0] + 1e-9, tail, counted)


class ShiftTests:
    """The null distributions of both likelihood ratios, for one design and its replicates.

    Building it fits 48,000 simulated genes for each. `p_values` then judges the fits of
    `ShiftDesign.fit`.

    Parameters
    ----------
    design : ShiftDesign
        The tree and its shifted branches.
    counts : (species,) array
        The number of replicates of each species.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable, optional
        Called with the fraction done.
    shift : bool
        False leaves out the test of the shift, and half the work, where `shared_shift_tests`
        takes its place. Its p-values are then NaN.
    """

    def __init__(
        self,
        design: ShiftDesign,
        counts: Ints,
        rng: np.random.Generator,
        progress: Progress = silent,
        shift: bool = True,
    ) -> None:
        self.design, self.counts = design, counts
        frames = design.frames(counts)
        self._variances = frames.pulls, frames.variances

        def null_fits(
            pulls: Floats, noisiest: float, rng: np.random.Generator, progress: Progress
        ) -> ShiftFits:
            def fit(task: tuple[tuple[float, range], np.random.Generator]) -> Floats:
                (pull, lot), own = task
                ratios = 10 ** own.uniform(-2.5, np.log10(noisiest), len(lot)) * frames.ratios.any()
                noises = ratios * design.covariance(pull).diagonal().mean()
                return frames.fit(design.simulate(pull, noises, counts, own))

            parts = [
                *product(pulls / design.height, gene_lots(NULL_GENES // pulls.size, counts.size))
            ]
            tasks = zip(parts, rng.spawn(len(parts)), strict=True)
            found = parallel_map(fit, tasks, progress, threads=True, portable=True)
            return ShiftFits(*np.concatenate(found, axis=1))

        first, second = rng.spawn(2)
        brownian = null_fits(np.zeros(1), 8, first, portion(progress, 0, 0.5 if shift else 1))
        self.nulls = [NullDistribution.of(*self._features(brownian, BROWNIAN), (12, 1))]
        if shift:
            pulls = np.append(np.zeros(12), np.geomspace(0.1, 30, 20))
            held = null_fits(pulls, 30, second, portion(progress, 0.5, 1))
            self.nulls.append(NullDistribution.of(*self._features(held, OU), (5, 7)))

    def _features(self, fits: ShiftFits, null: int) -> tuple[Floats, Floats, Floats]:
        pull = fits.pull[:, null]
        ratio = fits.noise[:, null] / np.interp(pull, *self._variances)
        return ratio.round(9), pull, fits.statistics[:, null]

    def p_values(self, fits: ShiftFits) -> Floats:
        """(genes, 2): OU against Brownian motion, and the shift against OU, from `design.fit`."""
        found = np.full((len(fits.pull), 2), np.nan)
        for index, null in enumerate(self.nulls):
            found[:, index] = null.p_values(*self._features(fits, index))
        return found


def typical_patterns(counts: Ints) -> Ints:
    """A few rows of (genes, species) replicate `counts` that stand for all of them.

    Genes are classed by the share of their replicates that they have, the complete ones apart, and
    each class is represented by its commonest pattern.
    """
    patterns, genes = np.unique(counts, axis=0, return_counts=True)
    spare = (patterns - 1).sum(axis=1)
    classes = np.ceil(_PATTERN_CLASSES * spare / max(spare.max(), 1)) + (spare == spare.max())
    return np.array([patterns[(genes * (classes == c)).argmax()] for c in np.unique(classes)])


def tests_by_pattern(tests: Sequence[ShiftTests], fits: ShiftFits, counts: Ints) -> Floats:
    """(genes, 2) p-values, each gene against the null whose replicates are most like its own."""
    spare = np.sqrt([(test.counts - 1).sum() for test in tests])
    nearest = np.abs(np.sqrt((counts - 1).sum(axis=1))[:, None] - spare).argmin(axis=1)
    return np.array([test.p_values(fits) for test in tests])[nearest, np.arange(len(counts))]
