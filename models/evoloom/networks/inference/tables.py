"""Series and networks as the tables that pages draw."""

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats
from evoloom.networks.inference.series import TimeSeries

MAX_DRAWN_EDGES = 400


def long_table(data: TimeSeries) -> dict[str, Array]:
    """The columns that `read_time_series` reads back, gene by gene."""
    genes = len(data.genes)
    return {
        "gene": np.array(data.genes, object).repeat(data.times.size),
        "series": np.tile(data.series + 1, genes),
        "time": np.tile(data.times, genes),
        "value": data.values.T.ravel(),
    }


def arrows(
    genes: tuple[str, ...], weights: Floats, shown: Bools, groups: Array | None = None
) -> dict[str, Array]:
    """The strongest of the `shown` cells of a [target, regulator] matrix."""
    cells = np.flatnonzero(shown)
    cells = cells[np.argsort(-np.abs(weights.flat[cells]), kind="stable")[:MAX_DRAWN_EDGES]]
    target, source = np.array(genes)[[*np.divmod(cells, len(genes))]]
    table = {"source": source, "target": target, "weight": weights.flat[cells]}
    return table if groups is None else table | {"group": groups.flat[cells]}
