"""Ranks of genes within each species, sorted once so that reweighting them is cheap."""

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel


@kernel
def _weigh_below(levels: Ints, weights: Floats, totals: Floats, below: Floats) -> None:
    for row in range(len(levels)):
        own, running = levels[row], 0.0
        for level in range(totals.size):
            totals[level] = 0.0
        for gene in range(own.size):
            totals[np.uint64(own[gene])] += weights[gene]
        for level in range(totals.size):
            running += totals[level]
            totals[level] = running - totals[level] / 2
        for gene in range(own.size):
            below[row, gene] = totals[np.uint64(own[gene])]


def _below(levels: Ints, weights: Floats) -> Floats:
    """For each gene of each row, the weight of the genes below it and half that of its ties."""
    below = np.empty(levels.shape)
    _weigh_below(levels, np.array(weights, float), np.empty(levels.shape[1]), below)
    return below


class Ranks:
    def __init__(self, rows: Floats) -> None:
        self.levels = np.array([np.unique(row, return_inverse=True)[1] for row in rows])
        self._spread = self.midranks().std(axis=1)

    def midranks(self, weights: Floats | None = None) -> Floats:
        """(species, genes), with each gene counted `weights` times."""
        return _below(self.levels, np.ones(self.levels.shape[1]) if weights is None else weights)

    def influence(self, species: Ints, slopes: Floats) -> Floats:
        """A gene also moves a rank correlation by raising the ranks of the genes above it.

        `slopes[k]`, which sums to 0, is the effect of each standardised rank in `species[k]`.
        """
        lifted = [-_below(self.levels[[s]], row) for s, row in zip(species, slopes, strict=True)]
        return np.reshape(lifted, slopes.shape) / self._spread[species, None]
