"""One tissue's likelihood under each fate, with its optima integrated out, on a grid of α and σ².

Given α, the copies' means are linear in a fate's free optima φ. Under a flat prior φ integrates
out as in generalised least squares, times the chance that it lies within the prior's box.
"""

import math

import numpy as np
from scipy.special import erfcx

from evoloom.core.arrays import Bools, Floats
from evoloom.core.compiler import kernel
from evoloom.expression.fates.triplets import BOUND, OPTIMA
from evoloom.numerics.lanes import (
    WIDTH,
    larger,
    largest,
    load,
    power_of_two,
    root,
    signed,
    spread,
    store,
    total,
)

FREE = OPTIMA.any(axis=1).sum(axis=1)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_PROPOSAL = 3.0  # the SD of the normal that stands in for an optimum's prior while sampling
_LOGISTIC = 0.6  # the scale at which a logistic resembles the standard normal
_FARTHEST = 60.0  # squared SDs, beyond which a normal density counts as 0
_INSIDE = 5.0  # SDs from an edge of the box, beyond which that edge does not matter
_TO_BITS = -0.5 / math.log(2)
# The normal tail beyond x is exp(-x² / 2) times this polynomial in 4 / (4 + x), to 1 part in 10⁷.
_PLACES = 2 / 3 + np.polynomial.chebyshev.chebpts1(10) / 3
_TAIL = tuple(np.polyfit(_PLACES, erfcx((4 / _PLACES - 4) / math.sqrt(2)) / 2, 9).tolist())


@kernel
def _set_up(
    fate: int,
    age: float,
    pull: float,
    variance: float,
    noise: float,
    design: Floats,
    covariance: Floats,
) -> None:
    kept, outgroup = math.exp(-pull * age), variance * math.exp(-2 * pull)
    for i in range(3):
        for j in range(3):
            design[i, j] = (1 - kept) * OPTIMA[fate, i, j] + kept * OPTIMA[fate, 2, j]
            covariance[i, j] = outgroup
        covariance[i, i] = variance + noise**2
    covariance[0, 1] = covariance[1, 0] = variance * kept**2


@kernel(inline="always")
def _record(
    out: Floats,
    fate: int,
    weight: float,
    a: float,
    b: float,
    c: float,
    grid: Floats,
    point: int,
) -> None:
    """Add to a fate's likelihood, and to its weighted sums of the five parameters."""
    out[fate, 0] += weight
    for i in range(3):
        out[fate, 1 + i] += weight * (
            OPTIMA[fate, i, 0] * a + OPTIMA[fate, i, 1] * b + OPTIMA[fate, i, 2] * c
        )
    out[fate, 4] += weight * grid[point, 2]
    out[fate, 5] += weight * grid[point, 3]


@kernel
def _bell(square: Floats) -> Floats:
    """exp(-square / 2), lowered to reach 0 rather than the slow numbers just above it."""
    lowest = spread(_TO_BITS * _FARTHEST)
    return power_of_two(larger(spread(_TO_BITS) * square, lowest)) - power_of_two(lowest)


@kernel
def _beyond(distance: Floats) -> tuple[Floats, Floats]:
    """The standard normal's tail beyond a positive distance, and `_bell` there."""
    place, series = spread(4.0) / (spread(4.0) + distance), spread(0.0)
    for term in _TAIL:
        series = series * place + spread(term)
    bell = _bell(distance * distance)
    return series * bell, bell


@kernel
def _in_box(mean: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The chance that a normal with SD 1 / `precision` is within ±BOUND, and its mean if so."""
    one, half = spread(1.0), spread(0.5)
    size = signed(mean, one)
    near = (size - spread(BOUND)) * precision
    if largest(near) < -_INSIDE:
        return one, mean
    tail, edge = _beyond(signed(near, one))
    far_tail, far_edge = _beyond((size + spread(BOUND)) * precision)
    chance = larger(half - signed(half, near) + signed(tail, near) - far_tail, spread(0.0))
    inwards = (edge - far_edge) / (spread(_ROOT_TWO_PI) * precision * chance + spread(1e-30))
    # For a very wide normal that is mostly rounding, but the mean is then near this upper bound.
    most = size * precision * precision * spread(BOUND**2 / 3)
    return chance, signed(larger(size - larger(inwards, size - most), spread(0.0)), mean)


@kernel(inline="always")
def _add(
    sums: Floats, at: int, weight: Floats, parameters: tuple[Floats, Floats, Floats, Floats, Floats]
) -> None:
    """As `_record`, into the lanes of row `at` of `sums`."""
    start = at * 6 * WIDTH
    store(sums, start, load(sums, start) + weight)
    for parameter in parameters:
        start += WIDTH
        store(sums, start, load(sums, start) + weight * parameter)


@kernel
def integrate_observed(
    values: Floats, moved: Floats, wanted: Bools, grid: Floats, noise: float, out: Floats
) -> None:
    """Sum into `out`, (triplets, tissues, fates, 6), with a point of the grid in each lane.

    `grid` is (4, points) of exp(-2α), v, log α and log σ², and `moved` (triplets, points) of the
    share of the way to a new optimum that a copy has gone; both have 32 bits. The `gap` between
    the copies, their mean's `rise` over the ancestor and the `level` (the ancestor less its
    regression on the rise) are independent, which gives each fate's least squares a closed form.
    """
    points, tissues = grid.shape[1], values.shape[2]
    sums = np.empty((tissues, 5, 6, WIDTH), np.float32)
    one, two, half, quarter = spread(1.0), spread(2.0), spread(0.5), spread(0.25)
    error, normal, flat = spread(noise**2), spread(1 / _ROOT_TWO_PI), spread(0.5 / BOUND)
    for triplet in range(len(values)):
        sums[:] = 0
        for start in range(0, points, WIDTH):
            variance, gone = load(grid, points + start), load(moved, triplet * points + start)
            rates = load(grid, 2 * points + start), load(grid, 3 * points + start)
            whole, reach = variance + error, one / gone
            # Half the variances of the differences between the copies, and from the ancestor.
            sisters = variance * gone * (two - gone) + error
            distant = variance * (one - load(grid, start)) + error
            of_rise = two * distant - half * sisters
            per_gap, per_rise, per_distant = half / sisters, one / of_rise, half / distant
            slope = distant * per_rise
            of_level = whole - slope * distant
            # A lone copy's change shows in both the gap and the rise.
            of_change = one / (per_gap + quarter * per_rise)
            from_gap, from_rise = of_change * per_gap, half * of_change * per_rise
            lever = reach - half * slope

            # The precisions of the optima, and the densities where they fit exactly.
            same = root(one / of_level)
            old = root(one / (of_level + quarter * slope * slope * of_change))
            new = root(one / (of_level + lever * lever * of_change))
            parted = root(one / (of_level + half * sisters * reach * reach))
            outgroup = root(one / whole)
            free = root(one / (whole + two * distant * reach * (reach - one)))
            conserved = flat * normal * normal * root(per_gap * per_rise)
            novel = flat * flat * normal * reach * root(per_distant)
            shared = flat * flat * normal * reach * root(per_rise)
            special = flat * flat * flat * reach * reach

            for tissue in range(tissues):
                if not wanted[triplet, tissue]:
                    continue
                x, y, z = values[triplet, :, tissue]
                gap, rise, ancestor = spread(x - y), spread((x + y) / 2 - z), spread(z)
                first, second = spread(x - z), spread(y - z)
                level, misfit, at = ancestor + slope * rise, rise * rise * per_rise, 5 * tissue

                chance, a = _in_box(level, same)
                weight = conserved * _bell(misfit + gap * gap * per_gap) * chance
                _add(sums, at, weight, (a, a, a, *rates))

                for fate in range(1, 3):
                    lead, kept = (gap, second) if fate == 1 else (spread(y - x), first)
                    change = from_gap * lead + from_rise * rise
                    chance, a = _in_box(level - half * slope * change, old)
                    other, b = _in_box(level + lever * change, new)
                    weight = novel * _bell(kept * kept * per_distant) * chance * other
                    optima = (b, a, a) if fate == 1 else (a, b, a)
                    _add(sums, at + fate, weight, (*optima, *rates))

                chance, a = _in_box(level + half * gap * reach, parted)
                other, b = _in_box(level - half * gap * reach, parted)
                weight = shared * _bell(misfit) * (chance * other)
                _add(sums, at + 3, weight, (a, b, half * (a + b), *rates))

                chance, a = _in_box(ancestor + first * reach, free)
                other, b = _in_box(ancestor + second * reach, free)
                third, c = _in_box(ancestor, outgroup)
                _add(sums, at + 4, special * (chance * other) * third, (a, b, c, *rates))
        cells = out[triplet].reshape(-1)
        for cell in range(cells.size):
            cells[cell] = total(load(sums, cell * WIDTH))


@kernel
def _truncated_draw(low: float, high: float, uniform: float) -> tuple[float, float]:
    """A standard normal within limits, by way of a logistic, and its importance weight."""
    below, above = 1 / (1 + math.exp(-low / _LOGISTIC)), 1 / (1 + math.exp(-high / _LOGISTIC))
    place = below + uniform * (above - below)
    if not 1e-12 < place < 1 - 1e-12:
        return 0.0, 0.0
    draw = _LOGISTIC * math.log(place / (1 - place))
    return draw, (above - below) * _LOGISTIC * math.exp(-draw * draw / 2) / (
        _ROOT_TWO_PI * place * (1 - place)
    )


@kernel
def integrate_censored(
    values: Floats,
    zeros: Bools,
    age: float,
    limit: float,
    grid: Floats,
    noise: float,
    uniforms: Floats,
    work: Floats,
    out: Floats,
) -> None:
    """As `integrate_observed`, for one tissue whose zeros are only known to be below `limit`.

    Geweke's simulator: the measured copies, the zeros and the optima are jointly normal, and each
    is drawn within its limits given those before it. Rows of `grid` are α, v, log α and log σ²,
    `uniforms` is (grid points, draws, 6), and `out` (fates, 6).
    """
    design, covariance, factor, shocks, levels = (
        work[0, :3, :3],
        work[1, :3, :3],
        work[2],
        work[3, 0],
        work[3, 1],
    )
    order, measured = np.empty(3, np.int64), 0
    for i in range(3):
        order[2 - i + measured if zeros[i] else measured] = i
        measured += not zeros[i]
    for point in range(len(grid)):
        for fate in range(5):
            size = 3 + FREE[fate]
            _set_up(fate, age, grid[point, 0], grid[point, 1], noise, design, covariance)
            for i in range(size):
                for j in range(i + 1):
                    total = _PROPOSAL**2 * (i == j)
                    if i < 3:
                        total = covariance[order[i], order[j]]
                        for k in range(3):
                            total += _PROPOSAL**2 * design[order[i], k] * design[order[j], k]
                    elif j < 3:
                        total = _PROPOSAL**2 * design[order[j], i - 3]
                    for k in range(j):
                        total -= factor[i, k] * factor[j, k]
                    factor[i, j] = math.sqrt(max(total, 1e-14)) if i == j else total / factor[j, j]
            for draw in range(uniforms.shape[1]):
                weight, exponent = 1 / uniforms.shape[1], 0.0
                for i in range(size):
                    mean, width = 0.0, factor[i, i]
                    for k in range(i):
                        mean += factor[i, k] * shocks[k]
                    if i < measured:
                        shocks[i] = (values[order[i]] - mean) / width
                        weight, exponent = (
                            weight / (_ROOT_TWO_PI * width),
                            exponent - shocks[i] ** 2 / 2,
                        )
                    else:
                        low = -30.0 if i < 3 else min(max((-BOUND - mean) / width, -30.0), 30.0)
                        high = min(max(((limit if i < 3 else BOUND) - mean) / width, -30.0), 30.0)
                        if low > -6 or high < 6 or i < size - 1:
                            shocks[i], gain = _truncated_draw(low, high, uniforms[point, draw, i])
                            weight *= gain
                        else:
                            shocks[i] = 0.0
                    levels[i] = mean + width * shocks[i]
                    if i >= 3:
                        weight *= _ROOT_TWO_PI * _PROPOSAL / (2 * BOUND)
                        exponent += (levels[i] / _PROPOSAL) ** 2 / 2
                    if weight == 0 or exponent < -30:
                        break
                else:
                    _record(
                        out,
                        fate,
                        weight * math.exp(exponent),
                        levels[3],
                        levels[4],
                        levels[5],
                        grid,
                        point,
                    )
