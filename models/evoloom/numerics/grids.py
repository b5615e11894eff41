"""Drawing from a tabulated density and counting in equal bins, without a search for each value."""

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats
from evoloom.core.compiler import kernel


@kernel
def quantiles(edges: Floats, masses: Floats, levels: Floats) -> Floats:
    """The quantiles at `levels`, from 0 to 1, of `masses` spread evenly between `edges`."""
    cells = masses.size
    below = np.zeros(cells + 1)
    for cell in range(cells):
        below[cell + 1] = below[cell] + masses[cell]
    guide, cell = np.empty(cells + 1, np.int64), 0  # where each equal slice of the mass begins
    for part in range(cells + 1):
        while cell < cells - 1 and below[cell + 1] < part / cells * below[cells]:
            cell += 1
        guide[part] = cell
    found = np.empty(levels.size)
    for i in range(levels.size):
        cell, mass = guide[int(levels[i] * cells)], levels[i] * below[cells]
        while cell < cells - 1 and below[cell + 1] < mass:
            cell += 1
        share = min(max((mass - below[cell]) / (masses[cell] + 1e-300), 0.0), 1.0)
        found[i] = edges[cell] + share * (edges[cell + 1] - edges[cell])
    return found


def equal_bin_counts(values: ArrayLike, weights: ArrayLike | None, edges: Floats) -> Floats:
    """As `np.histogram`, for edges that are evenly spaced but for rounding."""
    values = np.array(values, float).ravel()
    amounts = np.ones(values.size) if weights is None else np.array(weights, float).ravel()
    if amounts.size != values.size:
        raise ValueError(f"There are {values.size} values but {amounts.size} weights.")
    return _count(values, amounts, edges)


@kernel
def _count(values: Floats, weights: Floats, edges: Floats) -> Floats:
    last = edges.size - 2
    counts, per_unit = np.zeros(last + 1), (last + 1) / (edges[-1] - edges[0])
    for i in range(values.size):
        if edges[0] <= values[i] <= edges[-1]:
            cell = min(int((values[i] - edges[0]) * per_unit), last)
            if values[i] < edges[cell]:
                cell -= 1
            elif cell < last and values[i] >= edges[cell + 1]:
                cell += 1
            counts[cell] += weights[i]
    return counts
