"""Evolutionary distances between aligned sequences, with their variances."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.io.alignments import Alignment
from evoloom.io.distances import DistanceMatrix
from evoloom.phylogeny._distance_kernels import count_pairs
from evoloom.phylogeny.corrections import Correction, LikelihoodDistance
from evoloom.phylogeny.substitution import PUBLISHED_MATRICES, SubstitutionModel, check_alphabet
from evoloom.trees.joining import MAX_TAXA
from evoloom.trees.pruning import site_patterns

MAX_CELLS = 40_000_000
_PIECE = 5000  # pairs whose tables of states are held at once
_BLOCK = 200_000  # pairs in one matrix product


class PairwiseDistances:
    """The distances of one alignment, and of its bootstrap replicates.

    A site counts for a pair if both have a certain state there, or with `complete_deletion` only
    if all sequences do. Counting the pairs costs O(n² × distinct columns).
    """

    def __init__(
        self,
        alignment: Alignment,
        correction: str | Correction = "JC",
        gamma_shape: float | None = None,
        complete_deletion: bool = False,
    ) -> None:
        check_limit(len(alignment.names), MAX_TAXA, "Sequences", "Use fewer.")
        self.names, self.n_states = alignment.names, len(alignment.alphabet)
        states = alignment.states()
        if isinstance(correction, str) and correction in PUBLISHED_MATRICES:
            model = replace(SubstitutionModel.protein(correction, gamma_shape), rate_law="Γ")
            correction = LikelihoodDistance.under(correction, model)
        elif isinstance(correction, str):
            seen = np.array([np.count_nonzero(states == state) for state in range(self.n_states)])
            frequencies = np.maximum(seen / max(seen.sum(), 1), 1e-6)
            correction = Correction(correction, frequencies / frequencies.sum(), gamma_shape)
        if isinstance(correction, LikelihoodDistance):
            check_alphabet(correction.name, correction.model.alphabet, alignment)
        self.correction = correction
        # Matrix products count all pairs at once, but for 400 classes a loop over pairs is quicker.
        self._by_pair = self.n_states > 4 and not correction.by_differences
        if complete_deletion:
            states = states[:, (states < self.n_states).all(0)]
        if not states.size:
            raise InputError("Every column has a gap or an ambiguity. Use pairwise deletion.")
        self.patterns, self.counts, _ = site_patterns(states)
        size = self.patterns.size * self.n_states / 4
        check_limit(size, MAX_CELLS, "Sequences × distinct columns", "Use a shorter alignment.")

    def estimate(self) -> "Estimate":
        """The matrix, with the mean number of sites compared and the saturated pairs."""
        n, encoded = len(self.names), self._encoded()
        matrix, sites, saturated = np.empty((n, n)), 0.0, 0
        rows = max(1, (_PIECE if self._by_pair else _BLOCK) // n)
        for start in range(0, n, rows):
            block = slice(start, start + rows)
            if self._by_pair:
                first, second = np.meshgrid(np.arange(n)[block], np.arange(start, n), indexing="ij")
                counts = self._counted(first.ravel(), second.ravel()).reshape(*first.shape, -1)
            else:
                counts = self._tally(encoded[block], encoded[start:], self.counts[None])[0]
            compared = counts.sum(-1)
            if not compared.all():
                i, j = np.argwhere(compared == 0)[0] + start
                raise InputError(
                    f"{self.names[i]} and {self.names[j]} have no site where both are known, so "
                    "they have no distance. Remove the one with more gaps."
                )
            distances, capped = self.correction.distance_and_saturation(counts)
            upper = np.arange(len(distances))[:, None] < np.arange(n - start)
            distances *= upper
            distances[:, :rows] += distances[:, :rows].T
            matrix[block, start:], matrix[start:, block] = distances, distances.T
            sites += compared.sum(where=upper)
            saturated += int(np.count_nonzero(capped & upper))
        return Estimate(self.names, matrix, sites / max(n * (n - 1) / 2, 1), saturated, self)

    def compared(self, first: int, second: int) -> int:
        """The number of sites at which both sequences are known."""
        return int(self.counts @ (self.patterns[[first, second]] < self.n_states).all(0))

    def variances(self, first: Array, second: Array) -> Floats:
        """The variance of the distance between sequences `first[k]` and `second[k]`."""
        pieces = (slice(start, start + _PIECE) for start in range(0, len(first), _PIECE))
        tallies = (self._counted(first[piece], second[piece]) for piece in pieces)
        return np.concatenate([*map(self.correction.variance, tallies)])

    def variance_of_mean(self, first: Array, second: Array, weights: Floats) -> float:
        """The variance of a weighted mean of distances, with no model of how they covary.

        It sums each site's squared influence on that mean, and adds the spread among the
        correction's rivals.
        """
        correction, counts, size = self.correction, self._counted(first, second), self.n_states + 1
        by_states = correction.slopes(counts) @ self._classes.T
        states = self.patterns[first].astype(np.int64) * size + self.patterns[second]
        influence = weights @ np.take_along_axis(by_states, states, axis=1)
        distances = correction.distance(counts)
        return float(self.counts @ influence**2) + sum(
            chance * float(weights @ (rival.distance(counts) - distances)) ** 2
            for chance, rival in correction.rivals
        )

    def _counted(self, first: Array, second: Array, weights: Array | None = None) -> Floats:
        joint = np.zeros((len(first), self.n_states + 1, self.n_states + 1))
        counts = np.asarray(self.counts if weights is None else weights, float)
        count_pairs(self.patterns, counts, np.array([first, second], np.int64), joint)
        return self.correction.tally(joint[:, :-1, :-1])

    @cached_property
    def _classes(self) -> Floats:
        """(pairs of states, classes): 1 where a site with those states is tallied."""
        size = self.n_states + 1
        return self.correction.tally(np.eye(size**2).reshape(-1, size, size)[:, :-1, :-1])

    def resampled(self, weights: Array, rng: np.random.Generator | None = None) -> Floats:
        """(replicates, n, n) for (replicates, patterns) weights.

        A pair that is left with no site counts each of its sites once. With `rng`, each replicate
        draws one of the correction's rivals, if it has any.
        """
        n, drawn = len(self.names), self.drawn_rivals(len(weights), rng) if rng else None
        stack, pairs = np.zeros((len(weights), n, n)), np.array(np.nonzero(~np.tri(n, dtype=bool)))
        size = max(1, _PIECE // len(weights)) if self._by_pair else _BLOCK
        encoded = cache(self._encoded)
        for start in range(0, pairs.shape[1], size):
            first, second = pairs[:, start : start + size]
            counts = self._pair_tally(first, second, weights, encoded)
            if (empty := counts @ np.ones(counts.shape[-1]) == 0).any():
                whole = self._pair_tally(first, second, self.counts[None], encoded)
                counts = np.where(empty[..., None], whole, counts)
            if drawn is None:
                distances = self.correction.distance(counts)
            else:
                distances = np.array([one.distance(counts[r]) for r, one in enumerate(drawn)])
            stack[:, first, second] = stack[:, second, first] = distances
        return stack

    def drawn_rivals(self, replicates: int, rng: np.random.Generator) -> list[Correction] | None:
        """One of the correction's rivals for each replicate, if it has any."""
        if not self.correction.rivals:
            return None
        chances, rivals = zip(*self.correction.rivals, strict=True)
        return [rivals[k] for k in rng.choice(len(rivals), replicates, p=chances)]

    def classes_sites(self, pairs: int, replicates: int) -> bool:
        """With few taxa it is quicker to class each pair's sites once, for all the replicates."""
        return not self._by_pair and pairs * len(self.counts) <= 2000 * replicates

    def _pair_tally(
        self, first: Ints, second: Ints, weights: Array, encoded: Callable[[], Floats]
    ) -> Floats:
        if self._by_pair:
            return np.array([self._counted(first, second, row) for row in weights])
        if not self.classes_sites(len(first), len(weights)):
            low = first[0]  # the pairs come row by row, from above the diagonal
            block = self._tally(encoded()[low : first[-1] + 1], encoded()[low:], weights)
            return block[:, first - low, second - low]
        size, columns = self.n_states + 1, self.patterns.T.astype(np.int64)
        classed = self._classes.take(columns[:, first] * size + columns[:, second], axis=0)
        return (weights @ classed.reshape(len(columns), -1)).reshape(len(weights), len(first), -1)

    def _encoded(self) -> Floats:
        states = np.arange(self.n_states, dtype=np.uint8)[:, None]
        return (self.patterns[:, None] == states).astype(np.float32)

    def _tally(self, rows: Floats, columns: Floats, weights: Array) -> Floats:
        # Whole numbers below 2²⁴ are exact in single precision, which is twice as fast.
        weights = weights.astype(np.float32 if self.counts.sum() < 2**24 else float)
        weighted, shape = rows * weights[:, None, None], (len(weights), len(rows), len(columns))
        if self.correction.by_differences:
            same = weighted.reshape(-1, rows[0].size) @ columns.reshape(len(columns), -1).T
            if self.patterns.max() < self.n_states:
                both = weights.sum(1).repeat(len(rows))[:, None]
            else:
                both = weighted.sum(2).reshape(len(same), -1) @ columns.sum(1).T
            return np.stack([same, both - same], -1).reshape(*shape, 2).astype(float)
        pairs = weighted.reshape(-1, rows.shape[2]) @ columns.reshape(-1, rows.shape[2]).T
        joint = pairs.reshape(*shape[:2], 4, -1, 4).swapaxes(2, 3)
        return self.correction.tally(joint).astype(float)


@dataclass(frozen=True, eq=False)
class Estimate(DistanceMatrix):
    """Distances that came from sequences."""

    sites: float
    saturated: int
    source: PairwiseDistances


def sequence_distances(
    alignment: Alignment,
    correction: str | Correction = "JC",
    gamma_shape: float | None = None,
    complete_deletion: bool = False,
) -> Estimate:
    """Substitutions per site between every two sequences, under one of the `CORRECTIONS`.

    JC and F81 work for any alphabet. Under a matrix such as LG, a pair of proteins gets the
    distance that makes it most probable. The corrections assume that the same stationary process
    acts at every site, at one rate or at gamma-distributed rates.
    `choose_correction` gives one that is fitted to the alignment.

    Parameters
    ----------
    alignment : Alignment
        DNA or protein, as from `read_alignment`.
    correction : str or Correction
        "p", "JC", "K80", "F81", "F84", "TN93", "GTR", "LogDet" or "Poisson"; a matrix for proteins,
        such as "LG", "WAG" or "JTT"; or the result of `choose_correction`.
    gamma_shape : float, optional
        The shape α of rates among sites, for a named correction. By default rates are equal.
    complete_deletion : bool
        Drop a column with a gap for all pairs, and not only for those that have it.

    Returns
    -------
    Estimate
        With `names`, the (n, n) `matrix`, the mean number of `sites` compared and the number of
        `saturated` pairs.

    Examples
    --------
    >>> from evoloom.phylogeny import read_alignment, sequence_distances
    >>> alignment = read_alignment({"a": "ACGTACGTAC", "b": "ACGTACGTGT"})
    >>> round(float(sequence_distances(alignment, "JC").matrix[0, 1]), 3)
    0.233
    """
    return PairwiseDistances(alignment, correction, gamma_shape, complete_deletion).estimate()
