"""The nonparametric bootstrap as weights, so that no data are copied."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.parallel import Dealt, lots
from evoloom.core.progress import Progress, silent

_AT_ONCE = 100_000  # draws, which then stay in the processor's cache
_MOST_TASKS = 200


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
        weights, at = np.zeros((min(batch, replicates - done), size)), 0
        for drawn in _draws(items.size, len(weights), rng):
            _tally(drawn, items, weights[at:])
            at += len(drawn)
        yield weights


@kernel
def _tally(drawn: Array, items: Ints, weights: Floats) -> None:
    for row in range(len(drawn)):
        for draw in range(drawn.shape[1]):
            weights[row, np.uint64(items[drawn[row, draw]])] += 1


def _draws(items: int, replicates: int, rng: np.random.Generator) -> Iterator[Array]:
    for lot in lots(replicates, _AT_ONCE / max(items, 1)):
        yield rng.integers(items, size=(len(lot), items), dtype=np.uint32)


def bootstrap_lots(
    items: int,
    replicates: int,
    rng: np.random.Generator,
    batch: int = 1,
    then: Callable[[int, np.random.Generator], object] | None = None,
) -> Sequence[tuple[int, np.random.Generator]]:
    """A bootstrap as tasks: each one's replicates, and its generator for `bootstrap_weights`.

    Together they draw just what one loop over `rng` would, and no weights wait in memory.
    `then(replicates, rng)` repeats whatever else that loop draws after each batch.
    Leave `rng` alone until the last task has been taken.
    """

    def task(lot: range) -> tuple[int, np.random.Generator]:
        own = deepcopy(rng)
        for part in lots(len(lot), batch):
            deque(_draws(items, len(part), rng), 0)
            if then:
                then(len(part), rng)
        return len(lot), own

    shares = lots(replicates, batch * -(-replicates // (batch * _MOST_TASKS)))
    return Dealt(map(task, shares), len(shares))


def bootstrap_p(observed: float, simulated: Floats) -> float:
    """The p-value of a statistic among those `simulated` under the null, which is never 0."""
    return float((1 + np.count_nonzero(simulated >= observed)) / (1 + simulated.size))
