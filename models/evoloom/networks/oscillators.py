"""Networks of repressors that oscillate, and tuning their period by annealing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError, check_limit
from evoloom.networks.wagner import as_weights

REPRESSION = 100.0
STEP = 0.2
MIN_AMPLITUDE = 0.05
MAX_DRAWS = 2000


@kernel
def _integrate(targets: Ints, sources: Ints, step: float, levels: Floats) -> None:
    """Fill `levels` from its first row, by the classical Runge–Kutta method."""
    genes = levels.shape[1]
    cubes, loads = np.empty(genes), np.zeros(genes)
    trial, slopes = np.empty(genes), np.zeros(genes)
    for now in range(1, levels.shape[0]):
        for i in range(genes):
            levels[now, i] = levels[now - 1, i]
        for part in range(4):
            ahead = step * ((part + 1) // 2) / 2
            weight = step / 3 if 0 < part < 3 else step / 6
            for i in range(genes):
                trial[i] = levels[now - 1, i] + ahead * slopes[i]
                cubes[i], loads[i] = trial[i] ** 3, 0.0
            for link in range(targets.size):
                loads[targets[link]] += cubes[sources[link]]
            for i in range(genes):
                slopes[i] = 1 / (1 + REPRESSION * loads[i]) - trial[i]
                levels[now, i] += weight * slopes[i]
        if now % 32 == 0 and np.array_equal(levels[now], levels[now - 1]):  # at rest for good
            levels[now + 1 :] = levels[now].copy()
            return


def repression_course(
    represses: ArrayLike, start: ArrayLike, duration: float, step: float = STEP
) -> Floats:
    """Integrate duᵢ/dt = 1 / (1 + 100 Σ Aᵢⱼ uⱼ³) − uᵢ, a network of repressors.

    Parameters
    ----------
    represses : (targets, regulators) array
        A: 1 where a gene represses another, and otherwise 0.
    start : (genes,) array
        Each gene's level at the start.
    duration : float
        The time to follow, in protein lifetimes.
    step : float
        The time between rows, in protein lifetimes.

    Returns
    -------
    (times, genes) array
        The levels, from 0 to 1.

    References
    ----------
    After Kobayashi et al. 2010.

    Examples
    --------
    >>> from evoloom.networks import measure_period
    >>> levels = repression_course(np.roll(np.eye(3), 1, axis=0), [0.9, 0.1, 0.5], 100)
    >>> round(measure_period(levels[:, 0])[0], 2)
    3.79
    """
    matrix = as_weights(represses)
    levels = np.empty((round(duration / step) + 1, len(matrix)))
    levels[0] = start
    targets, sources = (ends.astype(np.uint32) for ends in np.nonzero(matrix))
    _integrate(targets, sources, float(step), levels)
    return levels


def measure_period(level: Floats, step: float = STEP) -> tuple[float, float] | None:
    """The period's mean and variance in the second half of a run; None unless it oscillates.

    Periods lie between upward crossings of the middle level, of which there must be four.

    Parameters
    ----------
    level : (times,) array
        One gene's level at even steps.
    step : float
        The time between rows, in protein lifetimes.

    Returns
    -------
    (float, float) or None
        The period's mean and variance, in the units of `step`.

    Examples
    --------
    >>> round(measure_period(np.sin(0.2 * np.arange(500)))[0], 2)
    6.28
    """
    late = level[level.size // 2 :]
    if np.ptp(late[late.size // 2 :]) < MIN_AMPLITUDE:
        return None
    late = late - (late.max() + late.min()) / 2
    rises = np.flatnonzero((late[:-1] < 0) & (late[1:] >= 0))
    if rises.size < 4:
        return None
    periods = step * np.diff(rises + late[rises] / (late[rises] - late[rises + 1]))
    return float(periods.mean()), float(periods.var())


@dataclass(frozen=True, eq=False)
class Design:
    """A network that the search accepted.

    Attributes
    ----------
    move : int
        The move that made it.
    represses : (targets, regulators) array of bool
        Its links.
    period : float
        The first gene's mean period, in protein lifetimes.
    variance : float
        The variance of that period between cycles.
    cost : float
        F, as in `anneal_oscillator`.
    """

    move: int
    represses: Bools
    period: float
    variance: float
    cost: float


def run_length(period: float) -> float:
    return 12 * max(period, 15)


def anneal_oscillator(
    period: float,
    start: Floats,
    links: int,
    moves: int,
    temperature: float,
    rng: np.random.Generator,
) -> Iterator[Design]:
    """The current design at the start and after each move, which relocates one link.

    The cost is F = (P − P₀)² / P₀² + σ² / P², measured on the first gene from the levels `start`.
    A worse network is accepted with probability exp(−ΔF / (`temperature` · F)).

    Parameters
    ----------
    period : float
        The period that is sought, P₀, in protein lifetimes.
    start : (genes,) array
        Each gene's level at the start.
    links : int
        The number of repressing links.
    moves : int
        The number of moves to try.
    temperature : float
        The larger it is, the more often a worse network is accepted.
    rng : numpy.random.Generator
        The source of randomness.

    Yields
    ------
    Design
        The current network; the same one again if the move was refused.

    References
    ----------
    After Kobayashi et al. 2010.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, *_, last = anneal_oscillator(8, rng.random(6), 10, 50, 0.1, rng)
    >>> round(first.period), round(last.period)
    (4, 9)
    """
    genes = start.size
    cells = np.flatnonzero(~np.eye(genes, dtype=bool))
    check_limit(links, cells.size - 1, f"Links among {genes} genes", "Use fewer, or add genes.")

    @lru_cache(4096)  # a search that is stuck proposes the same few networks again and again
    def measured(wiring: bytes) -> tuple[float, float] | None:
        represses = np.frombuffer(wiring, bool).reshape(genes, genes)
        return measure_period(repression_course(represses, start, run_length(period))[:, 0])

    def assess(move: int) -> Design | None:
        represses = np.zeros((genes, genes), bool)
        represses.flat[cells[:links]] = True
        if (found := measured(represses.tobytes())) is None:
            return None
        return Design(
            move, represses, *found, (found[0] / period - 1) ** 2 + found[1] / found[0] ** 2
        )

    for _ in range(MAX_DRAWS):
        rng.shuffle(cells)
        if current := assess(0):
            break
    else:
        raise InputError(
            f"None of {MAX_DRAWS:,} random networks oscillates. Try about two links for each gene."
        )
    yield current
    for move in range(1, moves + 1):
        swap = [rng.integers(links), rng.integers(links, cells.size)]
        cells[swap] = cells[swap[::-1]]
        tried = assess(move)
        if tried and tried.cost <= current.cost * (1 - temperature * math.log(1 - rng.random())):
            current = tried
        else:
            cells[swap] = cells[swap[::-1]]
        yield current
