"""The nonparametric bootstrap as weights, so that no data are copied."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.parallel import lots
from evoloom.core.progress import Progress, silent

_AT_ONCE = 30_000  # draws, which then stay in the processor's cache


def bootstrap_weights(
    counts: int | Array,
    replicates: int,
    rng: np.random.Generator,
    batch: int = 50,
    progress: Progress = silent,
) -> Iterator[Floats]:
    """Batches, (replicates, items), of how often each item is drawn with replacement.

    `counts` is the number of items, or how often each distinct item was seen. The draws do not
    depend on `batch`, and `progress` is called before each batch.
    """
    items = np.arange(counts) if isinstance(counts, int) else np.arange(len(counts)).repeat(counts)
    size = counts if isinstance(counts, int) else len(counts)
    for done in range(0, replicates, batch):
        progress(done / replicates, f"replicate {done + 1:,} of {replicates:,}")
        weights, at = np.empty((min(batch, replicates - done), size)), 0
        for drawn in _draws(items.size, len(weights), rng):
            cells = items[drawn] + size * np.arange(len(drawn))[:, None]
            tally = np.bincount(cells.ravel(), minlength=size * len(drawn))
            weights[at : at + len(drawn)], at = tally.reshape(-1, size), at + len(drawn)
        yield weights


def _draws(items: int, replicates: int, rng: np.random.Generator) -> Iterator[Ints]:
    for lot in lots(replicates, _AT_ONCE / max(items, 1)):
        yield rng.integers(items, size=(len(lot), items))


def skip_weights(items: int, replicates: int, rng: np.random.Generator) -> np.random.Generator:
    """Move `rng` past the draws of `bootstrap_weights`, and return a copy from before them.

    Tasks that each get such a copy resample as one loop would, and no weights wait in memory.
    """
    before = deepcopy(rng)
    for _ in _draws(items, replicates, rng):
        pass
    return before


def bootstrap_p(observed: float, simulated: Floats) -> float:
    """The p-value of a statistic among those `simulated` under the null, which is never 0."""
    return float((1 + np.count_nonzero(simulated >= observed)) / (1 + simulated.size))
