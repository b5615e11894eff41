"""The likelihood of a duplicate under each kind of change. Errors are Student's on 4 degrees."""

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel

NEITHER, FIRST, SECOND, BOTH, SHARED = range(5)  # what happens in one tissue


@kernel
def _student(deviation: float, scale: float) -> float:
    base = 1 + (deviation / scale) ** 2 / 4
    return float(0.375 / (scale * base * base * np.sqrt(base)))


@kernel
def _bivariate(first: float, second: float, correlation: float) -> float:
    """Of standardised deviations, and short of its constant."""
    unexplained = 4 * (1 - correlation**2)
    ratio = unexplained / (unexplained + first**2 - 2 * correlation * first * second + second**2)
    return ratio * ratio * ratio


@kernel
def _after_shifts(
    deviation: float, moves: Floats, scale: float, laws: Floats, densities: Floats
) -> None:
    """The density of a deviation under each law of the `moves`."""
    densities[:] = 0.0
    for move in range(moves.size):
        density = _student(deviation - moves[move], scale)
        for law in range(densities.size):
            densities[law] += laws[move, law] * density


@kernel
def _over_tissues(terms: Floats, states: Floats) -> None:
    """Carry, for each kind, the likelihood that neither copy, either or both have changed."""
    for k in range(states.shape[1]):
        stay, first = terms[NEITHER, k], terms[FIRST, k]
        second, both = terms[SECOND, k], terms[BOTH, k]
        states[BOTH, k] = (
            states[BOTH, k] * (stay + first + second + both)
            + states[FIRST, k] * (second + both)
            + states[SECOND, k] * (first + both)
            + states[NEITHER, k] * both
        )
        states[FIRST, k] = states[FIRST, k] * (stay + first) + states[NEITHER, k] * first
        states[SECOND, k] = states[SECOND, k] * (stay + second) + states[NEITHER, k] * second
        states[NEITHER, k] *= stay


@kernel
def kind_likelihoods(
    deviations: Floats,
    scales: Floats,
    moves: Floats,
    splits: Floats,
    laws: Floats,
    classes: Floats,
    offsets: Floats,
    kinds: Floats,
    kind_laws: Ints,
    outcomes: Ints,
    found: Floats,
) -> None:
    """Add to `found`, (duplicates, classes, kinds), up to a factor for each duplicate.

    `deviations` is (duplicates, tissues, 2): each copy less the ancestor, NaN if missing, and
    `scales` their usual sizes. `moves` and `splits`, (duplicates, tissues, n), are the deviations
    that each shift and each share would give, and `laws`, (moves, laws), weighs the former. A class
    is a factor on the scales, then the copies' correlation in each tissue. An offset moves the two
    copies in every tissue, and has a weight. `kinds`, (5, kinds), has the chances of what happens
    in a tissue, `kind_laws` each copy's law and whether the two may swap, and `outcomes` the
    copies that must have changed.
    """
    tissues, count, shares = deviations.shape[1], kinds.shape[1], splits.shape[2]
    given, alone = np.empty((2, laws.shape[1])), np.empty((2, laws.shape[1]))
    shifted, terms = np.empty((tissues, 3, count)), np.empty((4, count))
    states, units = np.empty((4, count)), np.ones(tissues)
    shared, half = np.empty(3), shares // 2
    for gene in range(len(deviations)):
        present = np.flatnonzero(~np.isnan(deviations[gene, :, 0] + deviations[gene, :, 1]))
        for group in range(len(classes)):
            factor = classes[group, 0]
            for t in present:
                correlation, unit = classes[group, 1 + t], 1.0
                for copy in range(2):
                    scale, own = factor * scales[gene, t, copy], deviations[gene, t, copy]
                    sister = deviations[gene, t, 1 - copy] / scales[gene, t, 1 - copy]
                    rest = own - correlation * sister * scales[gene, t, copy]
                    narrower = scale * np.sqrt(1 - correlation**2)
                    _after_shifts(rest, moves[gene, t], narrower, laws, given[copy])
                    _after_shifts(own, moves[gene, t], scale, laws, alone[copy])
                    unit /= alone[copy].max() + _student(own, scale)
                if group == 0:  # so that a product over a hundred tissues stays within range
                    units[t] = unit
                for k in range(count):
                    one, other = kind_laws[0, k], kind_laws[1, k]
                    shifted[t, 0, k] = units[t] * kinds[FIRST, k] * given[0, one]
                    shifted[t, 1, k] = units[t] * kinds[SECOND, k] * given[1, other]
                    both = alone[0, one] * alone[1, other]
                    if kind_laws[2, k]:
                        both = (both + alone[0, other] * alone[1, one]) / 2
                    shifted[t, 2, k] = units[t] * kinds[BOTH, k] * both
            for offset in range(len(offsets)):
                states[:] = 0.0
                states[NEITHER] = offsets[offset, 2]
                for t in present:
                    correlation, shared[:] = classes[group, 1 + t], 0.0
                    wide, high = factor * scales[gene, t, 0], factor * scales[gene, t, 1]
                    x = deviations[gene, t, 0] - factor * offsets[offset, 0]
                    y = deviations[gene, t, 1] - factor * offsets[offset, 1]
                    constant = units[t] / (2 * np.pi * wide * high * np.sqrt(1 - correlation**2))
                    for s in range(shares):  # the copy with less than half has changed
                        part, rest = splits[gene, t, s], splits[gene, t, shares - 1 - s]
                        density = _bivariate((x - part) / wide, (y - rest) / high, correlation)
                        loser = FIRST if s < half else SECOND if s > half else NEITHER
                        shared[loser] += density * constant / shares
                    kept = constant * _bivariate(x / wide, y / high, correlation)
                    kept_x, kept_y = _student(x, wide), _student(y, high)
                    for k in range(count):
                        sharing = kinds[SHARED, k]
                        terms[NEITHER, k] = kinds[NEITHER, k] * kept + sharing * shared[NEITHER]
                        terms[FIRST, k] = shifted[t, 0, k] * kept_y + sharing * shared[FIRST]
                        terms[SECOND, k] = shifted[t, 1, k] * kept_x + sharing * shared[SECOND]
                        terms[BOTH, k] = shifted[t, 2, k]
                    _over_tissues(terms, states)
                for k in range(count):
                    found[gene, group, k] += states[outcomes[k], k]
