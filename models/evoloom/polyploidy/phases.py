"""The hidden Markov model along the pillars, whose state gives every genome's phase.

A phase is a permutation: the track on which each subgenome lies. States count the first genome's
phase fastest. The transition matrix is a Kronecker product, applied one genome at a time, so a
pillar costs genomes × phases × states and not states².
"""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import check_limit
from evoloom.polyploidy.tracks import Tracks

MAX_STATES = 7776  # five genomes after a triplication, or twelve after a duplication
BLOCK_CELLS = 25_000_000  # forward values held at once; beyond that they are computed twice


def phase_orders(ploidy: int) -> Ints:
    """(phases, subgenomes): the track of each subgenome."""
    return np.array(list(permutations(range(ploidy))))


def check_states(genomes: int, ploidy: int) -> int:
    states = len(phase_orders(ploidy)) ** min(genomes, 40)
    remedy = "Use at most 12 genomes after a duplication, or 5 after a triplication."
    check_limit(states, MAX_STATES, f"Hidden states for {genomes} genomes", remedy)
    return states


def switch_matrices(ploidy: int, switching: float) -> Floats:
    """(link masks, phases, phases): one genome's symmetric transition matrices."""
    subgenome = np.argsort(phase_orders(ploidy), axis=1)
    linked = np.arange(2**ploidy)[:, None] >> np.arange(ploidy) & 1
    moved = np.einsum("mt,abt->mab", linked, (subgenome[:, None] != subgenome).astype(int))
    weights = switching**moved
    if ploidy == 2:
        weights = np.where(moved > 0, switching, 1 - switching)
        weights[0] = 1
    return weights / weights.sum(2, keepdims=True)


class PhaseChain:
    """The data in the form that the kernels need. A pattern is one code for each genome."""

    def __init__(self, tracks: Tracks) -> None:
        self.ploidy, genomes = tracks.ploidy, len(tracks.genomes)
        self.states = check_states(genomes, self.ploidy)
        bits, self.kinds = 1 << np.arange(self.ploidy), 2**self.ploidy - 1
        self._links = np.ascontiguousarray(tracks.linked @ bits)
        # Pillars with the same genes on the same tracks emit alike, so each kind is indexed once.
        weights = self.kinds ** np.arange(genomes)
        shapes = (tracks.present @ bits - 1) @ weights
        _, first, self._shape = np.unique(shapes, return_index=True, return_inverse=True)
        codes = tracks.present[first][:, :, phase_orders(self.ploidy)] @ bits - 1
        index = np.zeros((first.size, 1), np.int32)
        for genome in range(genomes):
            part = (codes[:, genome] * weights[genome]).astype(np.int32)
            index = (part[:, :, None] + index[:, None]).reshape(first.size, -1)
        reached = np.zeros(self.kinds**genomes, bool)
        reached[index] = True
        self._pattern = (np.cumsum(reached) - 1).astype(np.uint32)[index]
        self.patterns: Ints = np.flatnonzero(reached) // weights[:, None] % self.kinds + 1

    def _forward(
        self, table: Floats, switches: Floats, rows: slice, law: Floats, kept: Floats
    ) -> float:
        links, shape = self._links[rows], self._shape[rows]
        return _forward(table, self._pattern, shape, switches, links, law, np.empty_like(law), kept)

    def log_likelihood(self, table: Floats, switching: float) -> float:
        """`table` holds each pattern's chance. As in POInT, every state starts with weight 1."""
        switches, nothing = switch_matrices(self.ploidy, switching), np.empty((0, 0), np.float32)
        return self._forward(table, switches, slice(None), np.ones(self.states), nothing)

    def smooth(
        self, table: Floats, switching: float, counts: Floats
    ) -> Iterator[tuple[float, slice, Floats]]:
        """ln L with the states' posteriors, a block of pillars at a time from the last.

        The expected number of pillars with each pattern is added to `counts`.
        """
        switches, size = switch_matrices(self.ploidy, switching), BLOCK_CELLS // self.states
        blocks = [slice(at, at + size) for at in range(0, len(self._links), size)]
        kept = np.empty((min(size, len(self._links)), self.states), np.float32)
        law, starts, total = np.ones(self.states), [], 0.0
        for rows in blocks:
            starts.append(law.copy())
            total += self._forward(table, switches, rows, law, kept)
        future = np.ones(self.states)
        for rows, start in zip(blocks[::-1], starts[::-1], strict=True):
            if rows is not blocks[-1]:
                self._forward(table, switches, rows, start, kept)
            links, shape = self._links[rows], self._shape[rows]
            _backward(table, self._pattern, shape, switches, links, future, law, kept, counts)
            yield total, rows, kept[: len(links)]


@kernel(fastmath=True)
def _switch(matrices: Floats, links: Ints, pillar: int, law: Floats, spare: Floats) -> None:
    """Apply each genome's matrix to the fastest axis, which then becomes the slowest."""
    phases, source, target = matrices.shape[1], law, spare
    rest = np.uint64(law.size // phases)
    for genome in range(links.shape[1]):
        t = matrices[links[pillar, genome]]
        if phases == 2:
            stay, swap = t[0, 0], t[0, 1]
            for m in range(rest):
                at = np.uint64(2) * m
                a, b = source[at], source[at + np.uint64(1)]
                target[m], target[rest + m] = stay * a + swap * b, swap * a + stay * b
        else:
            rows = source.reshape(-1, 6)
            for k in range(6):
                a, b, c, d, e, f = t[k, 0], t[k, 1], t[k, 2], t[k, 3], t[k, 4], t[k, 5]
                out = target[k * np.int64(rest) :]
                for m in range(rest):
                    front = a * rows[m, 0] + b * rows[m, 1] + c * rows[m, 2]
                    out[m] = front + d * rows[m, 3] + e * rows[m, 4] + f * rows[m, 5]
        source, target = target, source
    if links.shape[1] % 2:
        for state in range(law.size):
            law[state] = spare[state]


@kernel(fastmath=True)
def _emit(table: Floats, pattern: Ints, law: Floats) -> float:
    """Weigh the states by a pillar's data and normalise them. Returns the normaliser."""
    total = 0.0
    for state in range(law.size):
        law[state] *= table[pattern[state]]
        total += law[state]
    for state in range(law.size):
        law[state] *= 1 / total
    return total


@kernel
def _forward(
    table: Floats,
    patterns: Ints,
    shape: Ints,
    matrices: Floats,
    links: Ints,
    law: Floats,
    spare: Floats,
    kept: Floats,
) -> float:
    log_likelihood = 0.0
    for pillar in range(len(links)):
        _switch(matrices, links, pillar, law, spare)
        log_likelihood += np.log(_emit(table, patterns[shape[pillar]], law))
        if len(kept):
            for state in range(law.size):
                kept[pillar, state] = law[state] + 1e-36  # keeps clear of denormal numbers
    return log_likelihood


@kernel(fastmath=True)
def _backward(
    table: Floats,
    patterns: Ints,
    shape: Ints,
    matrices: Floats,
    links: Ints,
    future: Floats,
    spare: Floats,
    kept: Floats,
    counts: Floats,
) -> None:
    """Turn the forward values in `kept` into posteriors."""
    for pillar in range(len(links) - 1, -1, -1):
        pattern, posterior, total = patterns[shape[pillar]], kept[pillar], 0.0
        for state in range(future.size):
            spare[state] = posterior[state] * future[state]
            total += spare[state]
        for state in range(future.size):
            posterior[state] = spare[state] / total + 1e-36
        for state in range(future.size):
            counts[pattern[state]] += posterior[state]
        _emit(table, pattern, future)
        _switch(matrices, links, pillar, future, spare)
