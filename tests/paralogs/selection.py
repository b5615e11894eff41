"""Paralogs under mutation and selection, written apart from the package's simulators.

Each codon site has fitnesses of its own (Halpern and Bruno 1998), which the two copies share. So
they change in parallel far more often than any model with one process for all sites expects.
"""

from itertools import product

import numpy as np

LETTERS = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"
MEANING = dict(zip(map("".join, product("ACGT", repeat=3)), LETTERS, strict=True))
CODONS = [codon for codon, acid in MEANING.items() if acid != "*"]
ACIDS = np.unique([MEANING[codon] for codon in CODONS], return_inverse=True)[1]


def _mutations(kappa):
    rates = np.zeros((61, 61))
    for (i, old), (j, new) in product(enumerate(CODONS), repeat=2):
        changed = [{a, b} for a, b in zip(old, new, strict=True) if a != b]
        if len(changed) == 1:
            rates[i, j] = kappa if changed[0] in ({"A", "G"}, {"C", "T"}) else 1
    return rates


def site_rates(rng, sites, preference, bias, kappa=3.0):
    """(sites, 61, 61) rates, one a codon and unit time on average, and (sites, 61) frequencies.

    `preference` and `bias` are the SDs of scaled fitness among a site's amino acids and among the
    gene's codons.
    """
    fitness = rng.normal(0, preference, (sites, 20))[:, ACIDS] + rng.normal(0, bias, 61)
    gain = fitness[:, None, :] - fitness[:, :, None]
    gain[gain == 0] = 1e-9
    rates = _mutations(kappa) * gain / -np.expm1(-gain)
    frequencies = np.exp(fitness) / np.exp(fitness).sum(1, keepdims=True)
    return rates / np.mean(np.einsum("si,sij->s", frequencies, rates)), frequencies


def draw(weights, rng):
    sums = weights.cumsum(1)
    return (sums < rng.random((len(sums), 1)) * sums[:, -1:]).sum(1)


def evolve(pair, rates, time, tau, rng):
    """(copies, sites) after `time`. Conversion overwrites a synonymous difference at rate `tau`."""
    pair, left, active = pair.copy(), np.full(pair.shape[1], time), np.arange(pair.shape[1])
    while active.size:
        moves = rates[active, pair[:, active]]
        for copy in range(len(pair)):
            own, other = pair[copy, active], pair[len(pair) - 1 - copy, active]
            moves[copy, np.arange(active.size), other] += (
                tau * (own != other) * (ACIDS[own] == ACIDS[other])
            )
        moves = np.concatenate(moves, 1)
        left[active] -= rng.exponential(size=active.size) / moves.sum(1)
        going = left[active] > 0
        active, picked = active[going], draw(moves[going], rng)
        pair[picked // 61, active] = picked % 61
    return pair


def spelt(states):
    return "".join(CODONS[state] for state in states)


def family(tree, outgroup, rng, sites, preference, bias, tau=0.0):
    """Sequences named SPECIES_A and SPECIES_B. The tree's root is the duplication."""
    rates, frequencies = site_rates(rng, sites, preference, bias)
    states, sequences = {tree.root: np.tile(draw(frequencies, rng), (2, 1))}, {}
    for node in range(tree.root - 1, -1, -1):
        start = states[tree.parent[node]][: 1 if tree.names[node] == outgroup else 2]
        states[node] = evolve(start, rates, tree.length[node], tau, rng)
        for label, row in zip("AB", states[node], strict=False) if node < tree.n_tips else ():
            sequences[f"{tree.names[node]}_{label}"] = spelt(row)
    return sequences
