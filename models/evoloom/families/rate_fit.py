"""Rates of duplication, loss and transfer from many gene trees."""

from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.progress import Progress, silent
from evoloom.families.likelihood import GeneTreeSet, Rates
from evoloom.numerics.multistart import maximize
from evoloom.numerics.normal import Z95

_EVENTS = (1e-3, 20.0)  # per lineage, from the top of the stem to the tips
_USUAL_CUT = 4


@dataclass(frozen=True, eq=False)
class RateFit:
    rates: Rates
    intervals: dict[str, tuple[float, float] | None]  # 95%; None for an estimate at a bound
    log_likelihood: float
    smallest: int
    converged: bool


def estimate_rates(
    families: GeneTreeSet,
    *,
    transfer: bool = False,
    smallest: int | None = None,
    progress: Progress = silent,
) -> RateFit:
    """Maximum-likelihood rates shared by all families, with one retention for all the WGDs.

    Families too small to have a tree are missing from most collections, and ignoring that biases
    both rates. So the likelihood is conditional on at least `smallest` genes: by default the
    size of the smallest family given, up to four. Intervals come from the curvature. Gene trees
    are taken as true; errors in them read as extra duplications and losses.
    """
    if smallest is None:
        smallest = min(_USUAL_CUT, *(genes.tree.n_tips for genes in families.trees))
    names = ["birth", "death", *["transfer"] * transfer]
    unit, count, calls = 1 / families.species.duration, len(names), 0
    lower, upper = ([np.log(end * unit)] * count for end in _EVENTS)
    starts = np.log(unit * np.array([[0.2, 0.2, 0.1], [0.7, 0.5, 0.2], [2, 1.5, 0.5]]))[:, :count]
    if families.species.is_wgd.any():
        names, lower, upper = [*names, "retention"], [*lower, 0.0], [*upper, 1.0]
        starts = np.column_stack([starts, np.full(3, 0.3)])

    def natural(point: Floats) -> Floats:
        return np.append(np.exp(point[:count]), point[count:])

    def heights(points: Floats) -> Floats:
        """Per family, which keeps the first step of the search modest."""
        nonlocal calls
        calls += 1
        progress(calls / (calls + 10))
        trials = [
            Rates(**dict(zip(names, natural(point).tolist(), strict=True))) for point in points
        ]
        return np.array([families.log_likelihoods(rates, smallest).mean() for rates in trials])

    best = maximize(heights, starts, lower, upper, keep=1)
    step = 2e-3
    free = np.flatnonzero(
        (best.point > np.add(lower, step)) & (best.point < np.subtract(upper, step))
    )
    moves, curvature = step * np.eye(len(names))[free], np.zeros((free.size, free.size))
    for i, j in zip(*np.triu_indices(free.size), strict=True):
        move = moves[i] + moves[j] * (i != j)
        curvature[i, j] = curvature[j, i] = (
            heights(best.point + np.array([move, -move])).sum() - 2 * best.value
        )
    own = curvature.diagonal().copy()
    curvature = np.where(np.eye(free.size), curvature, (curvature - own - own[:, None]) / 2)
    information = -len(families.trees) * curvature / step**2
    intervals: dict[str, tuple[float, float] | None] = dict.fromkeys(names)
    if (np.linalg.eigvalsh(information) > 0).all():
        margin = np.zeros(len(names))
        margin[free] = Z95 * np.sqrt(np.linalg.inv(information).diagonal())
        low, high = (natural(np.clip(best.point + side * margin, lower, upper)) for side in (-1, 1))
        intervals |= {names[i]: (float(low[i]), float(high[i])) for i in free}
    rates = Rates(**dict(zip(names, natural(best.point).tolist(), strict=True)))
    return RateFit(rates, intervals, best.value * len(families.trees), smallest, best.converged)
