"""Survival under each law of loss, and Fisher scoring of those laws on gridded ages."""

import math

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.compiler import kernel
from evoloom.numerics.damping import MOST_DAMPING, STALLS, can_move, damped_step, next_damping

CONSTANT, FALLING, RISING, RELEASE, CHAIN = range(5)
EARLY_AGE = 0.02  # a rising hazard is fitted by its value here
CERTAIN_LOSS = 1e12  # cumulative hazards are capped here, so that differences stay finite
_NUDGE = 1e-6  # the step of the finite differences
_FIRST_DAMPING, _LEAST_DAMPING = 1e-3, 1e-9


@kernel
def weibull_log_survival(b: float, c: float, d: float, f: float, ages: Floats, out: Floats) -> None:
    """−∫(f·exp(−b·t^c) + d) up to each age.

    The published power series alternates for b > 0 and loses all precision, so the incomplete
    gamma function's own series is summed there. Every term of both is positive.
    """
    a, reach, powers = 1 / c, 0.0, np.empty(ages.size)
    spent = 35 + a + 9 * math.sqrt(a) if b > 0 else np.inf  # beyond it the integral is complete
    for j in range(ages.size):
        powers[j], out[j] = abs(max(b * ages[j] ** c, -200.0)), 1.0
        if powers[j] < spent:
            reach = max(reach, powers[j])
    for n in range(int(reach + 9 * math.sqrt(reach)) + 10, 0, -1):
        ratio = 1 / (a + n) if b > 0 else (1 + (n - 1) * c) / (n * (1 + n * c))
        for j in range(ages.size):
            out[j] = 1 + out[j] * (min(powers[j], reach) * ratio)
    for j in range(ages.size):
        mean = out[j]
        if powers[j] >= spent:
            mean = math.exp(math.lgamma(1 + a) - a * math.log(powers[j]))
        elif b > 0:
            mean *= math.exp(-powers[j])
        out[j] = -min(max((d + f * mean) * ages[j], 0.0), CERTAIN_LOSS)


@kernel(inline="always")
def _release_step(freeing: float, loss: float) -> tuple[float, float, float]:
    """exp(−freeing), exp(−loss) and the mean of exp between them, over the larger of the two."""
    gap = abs(freeing - loss) + 1e-300
    drop = math.expm1(-gap)
    fall = 1 + drop if gap < 1 else math.exp(-gap)
    return (fall, 1.0, -drop / gap) if freeing > loss else (1.0, fall, -drop / gap)


@kernel
def release(balanced: Floats, kept: Floats, out: Floats, free_share: Floats) -> None:
    """ln S, and the share of the living that are released, on a rising grid that starts at 0.

    `balanced` and `kept` are the log-survivals of the two hazards. Each step is exact for constant
    rates, so stiffness does no harm.
    """
    held, free, out[0], free_share[0] = 1.0, 0.0, 0.0, 0.0
    for j in range(1, out.size):
        freeing, loss = max(balanced[j - 1] - balanced[j], 0.0), kept[j - 1] - kept[j]
        stay, live, mean = _release_step(freeing, loss)
        held, free = held * stay, free * live + held * freeing * mean
        alive = held + free + 1e-300
        held, free = held / alive, free / alive
        out[j], free_share[j] = min(out[j - 1] + math.log(alive) - min(freeing, loss), 0.0), free


@kernel
def chain_log_survival(
    regions: int, regulatory: float, coding: float, ages: Floats, out: Floats
) -> None:
    """The regulatory-region chain's ln S in closed form, which a fit needs for its speed.

    After the first loss each other region is hit independently, in either copy alike, so the
    binomial theorem gives the chance of a later loss as a sum of exponentials.
    """
    first, damage = 2 * (regions * regulatory + coding), 2 * regions * regulatory
    terms, binomial, lasting, at_birth = np.empty(regions), 2.0 ** (2 - regions), 1.0, 1.0
    for k in range(1, regions):
        binomial *= (regions - k) / k
        rate = coding + 2 * k * regulatory
        lost = binomial * (coding + k * regulatory if k % 2 else -k * regulatory) / rate
        terms[k] = damage * lost / (first - rate)
        lasting, at_birth = lasting - lost, at_birth - terms[k]
    lasting *= damage / first
    for j in range(ages.size):
        total, unhit = 0.0, math.exp(-2 * regulatory * ages[j])
        for k in range(regions - 1, 0, -1):
            total = (total + terms[k]) * unhit
        early = (at_birth - lasting) * math.exp(-first * ages[j])
        out[j] = math.log(lasting + total * math.exp(-coding * ages[j]) + early)


@kernel
def _part(law: int, regions: int, point: Floats, ages: Floats, out: Floats) -> None:
    """ln S under any law but RELEASE, from the logarithms of its parameters.

    They are in the order of `CANDIDATES`: RISING takes the first three, and FALLING the last four.
    """
    if law == CONSTANT:
        for j in range(ages.size):
            out[j] = -math.exp(point[0]) * ages[j]
    elif law == CHAIN:
        chain_log_survival(regions, math.exp(point[0]), math.exp(point[1]), ages, out)
    elif law == RISING:
        growth, shape = math.exp(point[0]), math.exp(point[1])
        scale = math.exp(point[2]) / math.expm1(growth * EARLY_AGE**shape)
        weibull_log_survival(-growth, shape, -scale, scale, ages, out)
    else:
        shape, floor, excess = math.exp(point[-4]), math.exp(point[-2]), math.exp(point[-1])
        weibull_log_survival(math.exp(-shape * point[-3]), shape, floor, excess, ages, out)


@kernel
def _log_survival(law: int, regions: int, point: Floats, ages: Floats, rows: Floats) -> None:
    """Fill rows[0]. RELEASE keeps its two parts in rows 1 and 2, and its free share in row 3."""
    both = int(law == RELEASE)
    for row in range(both, 2 * both + 1):
        _part((law, RISING, FALLING)[row], regions, point, ages, rows[row])
    if both:
        release(rows[1], rows[2], rows[0], rows[3])


@kernel
def _slopes(law: int, regions: int, point: Floats, ages: Floats, rows: Floats, out: Floats) -> None:
    """(parameters, ages): the slopes of ln S, whose values `_log_survival` left in `rows`."""
    for i in range(point.size):
        row = int(law == RELEASE) * (1 + (i >= 3))
        own, logs = (law, RISING, FALLING)[row], rows[row]
        if own == RISING and i == 2:  # ln S is linear in the early rate, the floor and the excess
            for j in range(ages.size):
                out[i, j] = logs[j] * (logs[j] > -CERTAIN_LOSS)
        elif own == FALLING and i >= point.size - 2:
            floor = math.exp(point[-2])
            for j in range(ages.size):
                out[i, j] = -floor * ages[j] if i == point.size - 2 else logs[j] + floor * ages[j]
        else:
            held = point[i]
            point[i] += _NUDGE
            _part(own, regions, point, ages, out[i])
            point[i] = held
            for j in range(ages.size):
                out[i, j] = (out[i, j] - logs[j]) * (1 / _NUDGE)
    if law == RELEASE:
        _through_release(rows[1], rows[2], out)


@kernel
def _through_release(balanced: Floats, kept: Floats, slopes: Floats) -> None:
    """Turn three rows of slopes of `balanced`, then four of `kept`, into those of `release`."""
    held, free = 1.0, 0.0
    last, by_held, by_free = np.zeros(7), np.zeros(7), np.zeros(7)
    for j in range(1, kept.size):
        freeing, loss = max(balanced[j - 1] - balanced[j], 0.0), kept[j - 1] - kept[j]
        stay, live, mean = _release_step(freeing, loss)
        # How `mean` changes with each of the two amounts.
        with_freeing = with_loss = -mean / 2
        if abs(freeing - loss) > 1e-6:
            with_freeing = (stay - mean) / (freeing - loss)
            with_loss = (mean - live) / (freeing - loss)
        scale = 1 / (held * stay + free * live + held * freeing * mean + 1e-300)
        now_held, now_free = held * stay * scale, (free * live + held * freeing * mean) * scale
        for i in range(7):
            more, last[i] = last[i] - slopes[i, j], slopes[i, j]
            holding, freed = stay * by_held[i], live * by_free[i] + freeing * mean * by_held[i]
            if i < 3:
                holding -= stay * held * more
                freed += held * (mean + freeing * with_freeing) * more
            else:
                freed += (held * freeing * with_loss - live * free) * more
            change = (holding + freed) * scale
            by_held[i] = holding * scale - now_held * change
            by_free[i] = freed * scale - now_free * change
            slopes[i, j] = slopes[i, j - 1] + change
        held, free = now_held, now_free


@kernel
def window_score(logs: Floats, grid: Floats, shares: Floats, expected: Floats) -> float:
    """ln L per age of the density S/∫S, with ln S linear between the nodes of `grid`.

    `expected` gets the share of the ages that each node should hold. Any entries of `logs` for
    ages before the grid's are skipped.
    """
    skip = logs.size - grid.size
    score, area, survival, expected[0] = 0.0, 0.0, 1.0, 0.0
    for j in range(1, grid.size):
        step, width = logs[skip + j] - logs[skip + j - 1], grid[j] - grid[j - 1]
        change = math.expm1(step)
        mean, later = 1 + step / 2 + step**2 / 6, 0.5 + step / 3
        if abs(step) > 1e-5:
            mean = change / step
            later = (1 + change - mean) / step
        area += survival * width * mean
        expected[j - 1] += survival * width * (mean - later)
        expected[j] = survival * width * later
        survival *= 1 + change
        score += shares[j] * (logs[skip + j] - logs[skip])
    for j in range(grid.size):
        expected[j] /= area
    return score - math.log(area)


@kernel
def maximize(
    law: int,
    regions: int,
    point: Floats,
    lower: Floats,
    upper: Floats,
    ages: Floats,
    grid: Floats,
    shares: Floats,
    tolerance: float,
    steps: int,
) -> tuple[float, bool]:
    """Move `point` to a local maximum within its bounds: ln L per age, and whether it arrived.

    `ages` ends with `grid`. With no `steps` the point is only scored.
    """
    size, nodes, skip = point.size, grid.size, ages.size - grid.size
    rows, by_point = np.zeros((4, ages.size)), np.empty((size, ages.size))
    slopes, expected = np.empty((size, nodes)), np.empty(nodes)
    information, factor = np.empty((size, size)), np.empty((size + 1, size))
    gradient, trial, free = np.empty(size), np.empty(size), np.empty(size, np.int64)
    _log_survival(law, regions, point, ages, rows)
    best, damping, stalled = window_score(rows[0], grid, shares, expected), _FIRST_DAMPING, 0
    for _ in range(steps):
        _slopes(law, regions, point, ages, rows, by_point)
        moving = 0
        for i in range(size):
            if lower[i] == upper[i]:
                continue
            centre = slope = 0.0
            for j in range(nodes):
                slopes[moving, j] = by_point[i, skip + j]
                centre += expected[j] * slopes[moving, j]
            for j in range(nodes):
                slopes[moving, j] -= centre
                slope += shares[j] * slopes[moving, j]
            if can_move(slope, point[i], lower[i], upper[i]):
                free[moving], gradient[moving] = i, slope
                for k in range(moving + 1):
                    product = 0.0
                    for j in range(nodes):
                        product += (expected[j] + shares[j]) * slopes[moving, j] * slopes[k, j]
                    information[moving, k] = product / 2
                moving += 1
        score = -np.inf
        while not score >= best:
            if damping > MOST_DAMPING:
                return best, True
            damped_step(
                point, lower, upper, free[:moving], gradient, information, damping, factor, trial
            )
            _log_survival(law, regions, trial, ages, rows)
            score = window_score(rows[0], grid, shares, expected)
            damping = next_damping(damping, score >= best, _LEAST_DAMPING)
        for i in range(size):
            point[i] = trial[i]
        stalled = stalled + 1 if score - best < tolerance else 0
        best = score
        if stalled == STALLS:
            return best, True
    return best, False
