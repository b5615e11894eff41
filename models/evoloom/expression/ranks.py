"""Ranks of genes within each species, sorted once so that reweighting them is cheap."""

import numpy as np

from evoloom.core.arrays import Floats, Ints


class Ranks:
    def __init__(self, rows: Floats) -> None:
        self.levels = np.array([np.unique(row, return_inverse=True)[1] for row in rows])
        self._spread = self.midranks().std(axis=1)

    def _below(self, species: int, weights: Floats | None) -> Floats:
        """For each gene, the weight of the genes below it and half that of its ties."""
        totals = np.bincount(self.levels[species], weights)
        return (totals.cumsum() - totals / 2)[self.levels[species]]

    def midranks(self, weights: Floats | None = None) -> Floats:
        """(species, genes), with each gene counted `weights` times."""
        return np.array([self._below(species, weights) for species in range(len(self.levels))])

    def influence(self, species: Ints, slopes: Floats) -> Floats:
        """A gene also moves a rank correlation by raising the ranks of the genes above it.

        `slopes[k]`, which sums to 0, is the effect of each standardised rank in `species[k]`.
        """
        lifted = [-self._below(s, row) for s, row in zip(species.tolist(), slopes, strict=True)]
        return np.reshape(lifted, slopes.shape) / self._spread[species, None]
