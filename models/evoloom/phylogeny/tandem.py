"""Tandem arrays that grow by duplicating blocks of neighbours, and their reconstruction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.errors import InputError, check_limit
from evoloom.core.progress import Progress, silent
from evoloom.io.distances import DistanceMatrix
from evoloom.phylogeny import moment_kernels as kernels
from evoloom.phylogeny.moment import Builder, MomentFit
from evoloom.trees import Tree

MAX_GENES = 400
ESCAPE_MARGIN = -2.0


@dataclass(frozen=True)
class Duplication:
    """One event: the neighbours `parents` became the run `left` followed by the run `right`.

    Genes are nodes of the tree. An event that is not `tandem` put its copy elsewhere.
    `time_score` is χ², on one degree of freedom fewer than its genes, for their sharing one time.
    """

    parents: tuple[int, ...]
    left: tuple[int, ...]
    right: tuple[int, ...]
    time: float
    error: float = 0.0
    time_score: float = 0.0
    margin: float = np.inf
    tandem: bool = True


@dataclass(frozen=True, eq=False)
class TandemHistory:
    """A rooted tree whose tips are in locus order, and its events from the youngest back."""

    tree: Tree
    events: tuple[Duplication, ...]

    def arrangements(self) -> list[tuple[int, ...]]:
        """The array today, then as it was before each event."""
        arrays = [tuple(range(self.tree.n_tips))]
        for event in self.events:
            arrays.append(_undo(arrays[-1], event))
        return arrays

    def blocks(self) -> set[frozenset[tuple[str, ...]]]:
        """The events that copied several genes, each as the clades that it founded."""
        return {
            frozenset(map(self.tree.clade, event.parents))
            for event in self.events
            if len(event.parents) > 1
        }


def simulate_tandem_array(
    genes: int, rng: np.random.Generator, height: float = 0.2, largest_block: int = 5
) -> TandemHistory:
    """Grow an array from one gene by unequal crossing-over, with its root at `height`.

    With m genes the wait is exponential at rate m. A block of k genes has a chance ∝ 2^−k.
    """
    if genes < 2:
        raise InputError(f"An array needs at least 2 genes, not {genes}.")
    array, count, clock = [0], 1, 0.0
    made = []
    while len(array) < genes:
        chances = np.cumsum(0.5 ** np.arange(min(len(array), genes - len(array), largest_block)))
        size = int(np.searchsorted(chances, rng.random() * chances[-1])) + 1
        start, copies = rng.integers(len(array) - size + 1), list(range(count, count + 2 * size))
        made.append((array[start : start + size], copies, clock))
        array[start : start + size] = copies
        count, clock = count + 2 * size, clock + rng.exponential(1 / len(array))
    order = array + [parent for parents, _, _ in made[::-1] for parent in parents]
    node = {gene: place for place, gene in enumerate(order)}
    events = []
    for parents, copies, time in made[::-1]:
        runs = parents, copies[: len(parents)], copies[len(parents) :]
        above, left, right = (tuple(node[gene] for gene in run) for run in runs)
        events.append(Duplication(above, left, right, height * (1 - time / clock)))
    return _history([f"g{place + 1}" for place in range(genes)], events)


def block_joins(
    distances: ArrayLike | DistanceMatrix,
    names: Sequence[str] | None = None,
    *,
    sites: float | None = None,
    curvature: float | None = None,
    dispersion: float = 1.0,
    largest_block: int = 8,
    escape: bool = True,
    progress: Progress = silent,
) -> tuple[TandemHistory, MomentFit]:
    """Undo tandem duplications one event at a time, from distances in locus order.

    Each window of 2k neighbours pairs a gene with the one k places on. It is scored by its pairs'
    margins and by how well their times agree. Lost genes hide true neighbours, so with `escape` a
    clearly wrong winner gives way to one free join, marked as not tandem. A clock is assumed;
    inversions and gene conversion are not modelled. The cost is O(n³).
    """
    builder = Builder(distances, names, sites, curvature, dispersion)
    check_limit(builder.n, MAX_GENES, "Genes in the array", "Use part of it.")
    builder.start(clock=True)
    array, events = tuple(range(builder.n)), []
    while len(array) > 1:
        progress(1 - (len(array) / builder.n) ** 3, f"{len(array)} genes left")
        event = _next_event(builder, array, largest_block, escape)
        for pair in zip(event.left, event.right, strict=True):
            builder.join(builder.rows_of(pair), event.margin)
        events.append(event)
        array = _undo(array, event)
    builder.test_clock()
    return _history(builder.names, events), builder.finish()


def _next_event(
    builder: Builder, array: tuple[int, ...], largest: int, escape: bool
) -> Duplication:
    m, newest = builder.m, 2 * builder.n - builder.m
    rows = builder.rows_of(array)
    best: tuple[tuple[bool, float, float], Duplication] | None = None
    for size in range(1, min(largest, m // 2) + 1):
        records = builder.assess(np.column_stack([rows[:-size], rows[size:]]))
        windows = records[np.arange(m - 2 * size + 1)[:, None] + np.arange(size)]
        margins, times = windows[..., kernels.MARGIN], windows[..., kernels.TIME]
        precision = 1 / windows[..., kernels.TIME_VARIANCE]
        time = (precision * times).sum(1) / precision.sum(1)
        time_score = (precision * (times - time[:, None]) ** 2).sum(1) * (size > 1)
        capped = np.minimum(margins, 1)  # or one strong pair would drag in false neighbours
        score = (capped * np.abs(capped)).sum(1) - (time_score - (size - 1)) / 4
        least, nearness = margins.min(1), -builder.d[rows[: len(time)], rows[size:][: len(time)]]
        p = int(np.lexsort((nearness, score, least > 0))[-1])
        rank = (bool(least[p] > 0), score[p], nearness[p])
        if best is None or rank > best[0]:
            runs = range(newest, newest + size), array[p : p + size], array[p + size : p + 2 * size]
            error = precision[p].sum() ** -0.5
            best = (
                rank,
                Duplication(tuple(runs[0]), *runs[1:], time[p], error, time_score[p], least[p]),
            )
    assert best is not None
    if not escape or best[1].margin >= ESCAPE_MARGIN:
        return best[1]
    margin, i, j = kernels.choose_by_margin(builder.d, m, builder.state, builder.law)
    record = builder.assess(np.array([[i, j]]))[0]
    left, right = sorted(builder.nodes[[i, j]].tolist(), key=array.index)
    time, error = record[kernels.TIME], record[kernels.TIME_VARIANCE] ** 0.5
    neighbours = array.index(right) == array.index(left) + 1
    return Duplication((newest,), (left,), (right,), time, error, 0.0, margin, neighbours)


def _undo(array: tuple[int, ...], event: Duplication) -> tuple[int, ...]:
    ancestor = dict(zip(event.left, event.parents, strict=True))
    return tuple(ancestor.get(gene, gene) for gene in array if gene not in event.right)


def _history(names: Sequence[str], events: list[Duplication]) -> TandemHistory:
    """Sort the events by time, as far as ancestry and adjacency allow, and date the tree."""
    parent, height = np.full(2 * len(names) - 1, -1), np.zeros(2 * len(names) - 1)
    array, waiting, ordered = tuple(range(len(names))), sorted(events, key=lambda e: e.time), []
    while waiting:
        event = next(event for event in waiting if _can_undo(array, event))
        waiting.remove(event)
        ordered.append(event)
        array, copies = _undo(array, event), [*event.left, *event.right]
        parent[copies] = event.parents * 2
        height[list(event.parents)] = max(event.time, height[copies].max())
    length = np.where(parent < 0, np.nan, height[parent] - height)
    return TandemHistory(Tree.from_parents(parent, length, names), tuple(ordered))


def _can_undo(array: tuple[int, ...], event: Duplication) -> bool:
    run = event.left + event.right
    if not set(run) <= set(array):
        return False
    return not event.tandem or array[array.index(run[0]) :][: len(run)] == run
