"""Correlations among species, and each gene's influence on them.

Genes are the independent units. To first order an estimate is the mean of one number per gene,
its influence, so the spread of those numbers gives a standard error that assumes no normality.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError

MIN_GENES = 10


def by_species(values: ArrayLike) -> Floats:
    """A (genes, species) table as checked (species, genes) rows."""
    table = np.asarray(values, float)
    if table.ndim != 2 or table.shape[1] < 2 or len(table) < MIN_GENES:
        raise InputError(
            f"Expected at least {MIN_GENES} genes (rows) by 2 species, not shape {table.shape}."
        )
    if not np.isfinite(table).all():
        raise InputError("Expression values must be finite. Drop the genes with missing values.")
    return np.ascontiguousarray(table.T)


def standard_error(influence: Floats) -> Floats:
    """From the influence of each gene, which runs along the last axis."""
    return influence.std(axis=-1) / np.sqrt(influence.shape[-1])


class Correlations:
    """Pearson's r between the columns of a (genes, species) table; the cosine if not `centred`."""

    def __init__(self, values: ArrayLike, centred: bool = True) -> None:
        rows = by_species(values)
        self.scores = rows - rows.mean(axis=1, keepdims=True) * centred
        spread = np.sqrt(np.einsum("ig,ig->i", self.scores, self.scores) / rows.shape[1])
        if not (spread > 1e-12 * np.abs(rows[:, 0])).all():
            raise InputError("A species has the same value for every gene. Leave it out.")
        self.scores /= spread[:, None]
        self.species, self.genes = rows.shape

    @cached_property
    def matrix(self) -> Floats:
        matrix = np.clip(self.scores @ self.scores.T / self.genes, -1, 1)
        np.fill_diagonal(matrix, 1)
        return matrix

    def influence(self, first: Ints | int, second: Ints | int) -> Floats:
        """ψ = z_i z_j − r (z_i² + z_j²) / 2, for each gene and each listed pair."""
        one, other = self.scores[first], self.scores[second]
        return one * other - self.matrix[first, second][..., None] / 2 * (one**2 + other**2)

    def on_scores(self, coefficients: Floats, species: Ints | slice = slice(None)) -> Floats:
        """(species, genes): the slopes of Σ c_ij r_ij over i < j by the scores, times the genes.

        c is symmetric, and 0 beyond these `species`.
        """
        form = coefficients - np.diag((coefficients * self.matrix).sum(axis=1))
        return form[species][:, species] @ self.scores[species]

    def influence_on_sum(self, coefficients: Floats, species: Ints | slice = slice(None)) -> Floats:
        """Each gene's influence on that sum."""
        slopes = self.on_scores(coefficients, species)
        return np.einsum("ig,ig->g", slopes, self.scores[species]) / 2
