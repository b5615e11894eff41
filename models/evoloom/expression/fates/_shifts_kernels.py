"""The likelihood of a duplicate under each kind of change. Errors are Student's on 4 degrees.

Each lane holds a duplicate, so the last axis of a working array runs over `WIDTH` of them.
"""

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.numerics.lanes import WIDTH, larger, load, root, spread_double, store

NEITHER, FIRST, SECOND, BOTH, SHARED = range(5)  # what happens in one tissue
# The rows of a tissue's data, where the moves are followed by the splits.
_ABSENT, _DEVIATIONS, _SCALES, _MOVES = 0, 1, 3, 5
# The rows of a tissue's densities: of sharing, by the copy that loses; of each copy or both kept.
_SHARING, _ONE_KEPT, _KEPT, _DENSITIES = 0, 3, 5, 6


@kernel(inline="always")
def _row(array: Floats, row: int) -> Floats:
    return load(array, row * WIDTH)


@kernel
def _student(deviation: Floats, precision: Floats) -> Floats:
    score, four = deviation * precision, spread_double(4.0)
    ratio = four / (four + score * score)
    return spread_double(0.375) * precision * ratio * ratio * root(ratio)


@kernel
def _bivariate(first: Floats, second: Floats, correlation: float) -> Floats:
    """Of standardised deviations, and short of its constant."""
    unexplained = spread_double(4 * (1 - correlation**2))
    square = first * (first - spread_double(2 * correlation) * second) + second * second
    ratio = unexplained / (unexplained + square)
    return ratio * ratio * ratio


@kernel
def _after_shifts(
    deviation: Floats, precision: Floats, tissue: Floats, laws: Floats, densities: Floats
) -> None:
    """The density of a deviation under each law of the moves. The rows after those are scratch."""
    moves, count = laws.shape
    for move in range(moves):
        density = _student(deviation - _row(tissue, _MOVES + move), precision)
        store(densities, (count + move) * WIDTH, density)
    for law in range(count):
        density = spread_double(0.0)
        for move in range(moves):
            if laws[move, law]:
                density = density + spread_double(laws[move, law]) * _row(densities, count + move)
        store(densities, law * WIDTH, density)


@kernel
def _into_lanes(
    deviations: Floats, scales: Floats, moves: Floats, splits: Floats, data: Floats
) -> None:
    """Lanes without a duplicate, or without this tissue, get harmless numbers."""
    data[:] = 1.0
    for gene in range(len(deviations)):
        for t in range(len(data)):
            if np.isnan(deviations[gene, t, 0] + deviations[gene, t, 1]):
                continue
            data[t, _ABSENT, gene], row = 0.0, _DEVIATIONS
            for part in deviations, scales, moves, splits:
                for column in range(part.shape[2]):
                    data[t, row + column, gene] = part[gene, t, column]
                row += part.shape[2]


@kernel
def _shifted_terms(
    tissue: Floats,
    factor: float,
    correlation: float,
    laws: Floats,
    kinds: Floats,
    kind_laws: Ints,
    work: Floats,
    shifted: Floats,
) -> Floats:
    """Fill `shifted`, (kinds, 3), with the terms for a shift in the first copy, the second or both.

    Returns about the largest density that the tissue can have.
    """
    given, alone, peak = work[:2], work[2:], spread_double(1.0)
    for copy in range(2):
        own, scale = _row(tissue, _DEVIATIONS + copy), _row(tissue, _SCALES + copy)
        sister = _row(tissue, _DEVIATIONS + 1 - copy) / _row(tissue, _SCALES + 1 - copy)
        precision = spread_double(1 / factor) / scale
        rest = own - spread_double(correlation) * sister * scale
        sharper = precision * spread_double(1 / np.sqrt(1 - correlation**2))
        _after_shifts(rest, sharper, tissue, laws, given[copy])
        _after_shifts(own, precision, tissue, laws, alone[copy])
        best = spread_double(0.0)
        for law in range(laws.shape[1]):
            best = larger(best, _row(alone[copy], law))
        peak = peak * (best + _student(own, precision))
    second = work.shape[1]
    for k in range(kinds.shape[1]):
        one, other = kind_laws[0, k], kind_laws[1, k]
        both = _row(alone, one) * _row(alone, second + other)
        if kind_laws[2, k]:
            both = (both + _row(alone, other) * _row(alone, second + one)) * spread_double(0.5)
        at = 3 * k * WIDTH
        store(shifted, at, spread_double(kinds[FIRST, k]) * _row(given, one))
        store(shifted, at + WIDTH, spread_double(kinds[SECOND, k]) * _row(given, second + other))
        store(shifted, at + 2 * WIDTH, spread_double(kinds[BOTH, k]) * both)
    return peak


@kernel(inline="always")
def _over_tissues(
    k: int,
    kinds: Floats,
    outcome: int,
    data: Floats,
    shifted: Floats,
    densities: Floats,
    units: Floats,
) -> Floats:
    """The likelihood under kind `k`, carrying that of neither copy, either or both having changed.

    Where fewer than both must change, no other can, which leaves two of those four.
    """
    staying, sharing = spread_double(kinds[NEITHER, k]), spread_double(kinds[SHARED, k])
    neither, zero, copy = spread_double(1.0), spread_double(0.0), int(outcome == SECOND)
    first = second = both = zero
    for t in range(len(data)):
        at, terms = t * _DENSITIES, 3 * (t * kinds.shape[1] + k)
        stay = staying * _row(densities, at + _KEPT) + _row(data, t * data.shape[1] + _ABSENT)
        one = _row(shifted, terms + copy) * _row(densities, at + _ONE_KEPT + 1 - copy)
        if outcome == BOTH:
            other = _row(shifted, terms + 1) * _row(densities, at + _ONE_KEPT)
            two = _row(shifted, terms + 2) * _row(units, t)
            if kinds[SHARED, k]:
                stay = stay + sharing * _row(densities, at + _SHARING + NEITHER)
                one = one + sharing * _row(densities, at + _SHARING + FIRST)
                other = other + sharing * _row(densities, at + _SHARING + SECOND)
            both = (
                both * (stay + one + other + two)
                + first * (other + two)
                + second * (one + two)
                + neither * two
            )
            second = second * (stay + other) + neither * other
        first = first * (stay + one) + neither * one
        neither = neither * stay
    return both if outcome == BOTH else neither if outcome == NEITHER else first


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
    """Fill `found`, (duplicates, classes, kinds), up to a factor for each duplicate.

    `deviations` is (duplicates, tissues, 2): each copy less the ancestor, NaN if missing, and
    `scales` their usual sizes. `moves` and `splits`, (duplicates, tissues, n), are the deviations
    that each shift and each share would give, and `laws`, (moves, laws), weighs the former. A class
    is a factor on the scales, then the copies' correlation in each tissue. An offset moves the two
    copies in every tissue, and has a weight. `kinds`, (5, kinds), has the chances of what happens
    in a tissue, `kind_laws` each copy's law and whether the two may swap, and `outcomes` the
    copies that must have changed.
    """
    tissues, count, shares = deviations.shape[1], kinds.shape[1], splits.shape[2]
    splits_at = _MOVES + moves.shape[2]
    data, work = (
        np.empty((tissues, splits_at + shares, WIDTH)),
        np.empty((4, laws.shape[0] + laws.shape[1], WIDTH)),
    )
    shifted, sums = np.empty((tissues, count, 3, WIDTH)), np.empty((count, WIDTH))
    densities, units = np.empty((tissues, _DENSITIES, WIDTH)), np.empty((tissues, WIDTH))
    one, zero = spread_double(1.0), spread_double(0.0)
    for start in range(0, len(deviations), WIDTH):
        block = slice(start, start + WIDTH)
        _into_lanes(deviations[block], scales[block], moves[block], splits[block], data)
        for group in range(len(classes)):
            factor, sums[:] = classes[group, 0], 0.0
            for t in range(tissues):
                peak = _shifted_terms(
                    data[t], factor, classes[group, 1 + t], laws, kinds, kind_laws, work, shifted[t]
                )
                if group == 0:  # so that a product over a hundred tissues stays within range
                    store(units, t * WIDTH, (one - _row(data[t], _ABSENT)) / peak)
            for offset in range(len(offsets)):
                for t in range(tissues):
                    correlation, at, unit = classes[group, 1 + t], t * data.shape[1], _row(units, t)
                    across = spread_double(1 / factor) / _row(data, at + _SCALES)
                    down = spread_double(1 / factor) / _row(data, at + _SCALES + 1)
                    x = _row(data, at + _DEVIATIONS) - spread_double(factor * offsets[offset, 0])
                    y = _row(data, at + _DEVIATIONS + 1) - spread_double(
                        factor * offsets[offset, 1]
                    )
                    height = spread_double(0.5 / (np.pi * np.sqrt(1 - correlation**2)))
                    constant, even, first, second = unit * across * down * height, zero, zero, zero
                    for s in range(shares):  # the copy with less than half has changed
                        part = (x - _row(data, at + splits_at + s)) * across
                        rest = (y - _row(data, at + splits_at + shares - 1 - s)) * down
                        density = _bivariate(part, rest, correlation)
                        if s < shares // 2:
                            first = first + density
                        elif s > shares // 2:
                            second = second + density
                        else:
                            even = density
                    each = constant * spread_double(1 / shares)
                    rows = (
                        each * even,
                        each * first,
                        each * second,
                        unit * _student(x, across),
                        unit * _student(y, down),
                        constant * _bivariate(x * across, y * down, correlation),
                    )
                    for row in range(_DENSITIES):
                        store(densities, (t * _DENSITIES + row) * WIDTH, rows[row])
                weight = spread_double(offsets[offset, 2])
                for k in range(count):
                    chance = _over_tissues(k, kinds, outcomes[k], data, shifted, densities, units)
                    store(sums, k * WIDTH, _row(sums, k) + weight * chance)
            for gene in range(min(WIDTH, len(found) - start)):
                for k in range(count):
                    found[start + gene, group, k] = sums[k, gene]
