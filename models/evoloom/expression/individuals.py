"""Correlations between groups of samples, with errors that cover individuals as well as genes.

An individual departs from its species in thousands of genes at once, so no number of genes averages
its peculiarities away. Only other individuals show how large they are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtr, stdtrit

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.parallel import lots, parallel_map
from evoloom.expression.correlation import Correlations

NO_ERROR = 1e-12  # below this a standard error is rounding
_IN_CACHE, _IN_TASK = 30_000, 500_000  # values


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error, and the degrees of freedom that the error has."""

    value: float
    error: float
    freedom: float = np.inf

    @property
    def interval(self) -> tuple[float, float]:
        """Student's, at 95%."""
        margin = float(stdtrit(self.freedom, 0.975)) * self.error
        return self.value - margin, self.value + margin

    @property
    def statistic(self) -> float:
        return 0.0 if self.error <= NO_ERROR else self.value / self.error

    @property
    def z(self) -> float:
        """The normal deviate that has the same p-value."""
        tail = self.p_value / 2
        return float(np.sign(self.value) * abs(ndtri(tail))) if tail > 0 else self.statistic

    @property
    def p_value(self) -> float:
        """Two-sided, for a true value of 0."""
        return float(2 * stdtr(self.freedom, -abs(self.statistic)))


class GroupCorrelations:
    """The mean correlation between samples of two groups, or of one, from different individuals.

    `values` is (genes, samples) of log expression, and `groups` numbers each sample's group from 0.
    Samples with the same number in `individuals` come from one animal; by default none do.
    `matrix` is (groups, groups). Its diagonal is the share of a sample's variance that its group
    shares, taken as 1 for a lone sample.
    """

    def __init__(
        self, values: ArrayLike, groups: ArrayLike, individuals: ArrayLike | None = None
    ) -> None:
        self.samples, self.groups = Correlations(values), np.asarray(groups, int)
        animals = np.arange(self.groups.size) if individuals is None else np.asarray(individuals)
        if not self.groups.shape == animals.shape == (self.samples.species,):
            raise InputError("Give one group, and one individual, for each column of values.")
        self.sizes: Ints = np.bincount(self.groups)
        self._member = np.eye(self.sizes.size)[self.groups]
        apart = animals[:, None] != animals
        none_apart = self._by_block(apart.astype(float)) == 0
        self._pairs = (apart | self._by_sample(none_apart)).astype(float)
        self._counts = self._by_block(self._pairs)
        self.matrix = self._by_block(self._pairs * self.samples.matrix) / self._counts

    def _by_block(self, cells: Floats) -> Floats:
        return self._member.T @ cells @ self._member

    def _by_sample(self, blocks: Array) -> Array:
        return blocks[np.ix_(self.groups, self.groups)]

    @property
    def without_noise(self) -> Floats:
        """The correlations that the groups' true means would have (Spearman 1904)."""
        shared = self.matrix.diagonal()
        if shared.min() <= 0:
            raise InputError("The samples of one species are not correlated. Check their names.")
        return self.matrix / np.sqrt(np.outer(shared, shared))

    def estimate(self, value: float, slopes: Floats) -> Estimate:
        """A function of `without_noise`, from its value and its slope by each pair of groups.

        The variance over genes is added to a jackknife over each group's samples, less the noise
        that both contain. The degrees of freedom are Welch and Satterthwaite's.
        """
        if not np.isfinite(slopes).all():
            return Estimate(np.nan, np.nan)
        on_logs = (slopes + slopes.T) * self.without_noise / 2
        shared = self.matrix.diagonal()
        on_matrix = (slopes + slopes.T) / 2 / np.sqrt(np.outer(shared, shared))
        on_matrix -= np.diag(on_logs.sum(axis=1) / shared)
        weights = self._by_sample(on_matrix / self._counts) * self._pairs
        over_genes, counted_twice = self._over_genes(weights)
        parts, freedoms = self._jackknife(on_matrix)
        variance = over_genes + max(parts.sum() - counted_twice, 0)
        spread = (parts**2 / freedoms).sum()
        return Estimate(value, np.sqrt(variance), variance**2 / spread if spread else np.inf)

    def _over_genes(self, weights: Floats) -> tuple[float, float]:
        """The variance over genes of a weighted sum of the samples' correlations, and what the
        jackknife would find if each gene's noise were independent of the others'."""
        scaled, genes, count = weights * self.samples.matrix, self.samples.genes, len(weights)
        on_squares, averaging = scaled + np.diag(scaled.sum(axis=1)), self._member / self.sizes

        def squares(lot: range) -> Floats:
            """Of influences, whose means are 0: on the sum, then on each sample's part of it."""
            found = np.zeros(1 + count)
            for block in lots(len(lot), _IN_CACHE / count):
                scores = self.samples.scores[:, lot.start :][:, block.start : block.stop]
                own = 2 * scores * (weights @ scores) - on_squares @ scores**2
                whole = own.sum(axis=0) / 2
                own -= self._member @ (averaging.T @ own)
                found += np.append(whole @ whole, np.vecdot(own, own))
            return found

        parts = parallel_map(squares, lots(genes, _IN_TASK / count), threads=True)
        variances = np.sum(parts, axis=0) / genes**2
        correction = self.sizes / np.maximum(self.sizes - 1, 1)
        return float(variances[0]), float(correction[self.groups] @ variances[1:])

    def _jackknife(self, on_matrix: Floats) -> tuple[Floats, Floats]:
        """The variance that each group's samples bring, and its degrees of freedom."""
        residuals = self._pairs * (self.samples.matrix - self._by_sample(self.matrix))
        twice = 1 + self._member  # within a group, a sample has both a row and a column
        left = self._counts[self.groups] - twice * (self._pairs @ self._member)
        moved = np.divide(twice * (residuals @ self._member), left, where=left > 0, out=0 * left)
        changes = (moved * on_matrix[self.groups] * (2 - self._member)).sum(axis=1)
        changes -= (np.bincount(self.groups, changes) / self.sizes)[self.groups]
        variances = np.bincount(self.groups, changes**2) * (self.sizes - 1) / self.sizes
        return variances, np.maximum(self.sizes - 1.0, 1)
