"""Families and duplication nodes for gene pairs that come without them."""

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import check_limit
from evoloom.core.frames import pd

MAX_FAMILY = 3000


def combined(first: Ints, second: Ints) -> Ints:
    """Equal numbers for rows that are equal in both."""
    return pd.factorize(first * (second.max() + 1) + second)[0]


def linked_families(first: Ints, second: Ints) -> Ints | None:
    """Each pair's group of linked genes, or None if a group is too large to cluster."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(first.size), (first, second)), (second.max() + 1,) * 2)
    group = csgraph.connected_components(links, directed=False)[1].astype(np.int64)
    return group[first] if np.bincount(group).max() <= MAX_FAMILY else None


def cluster_nodes(ks: Floats, family: Ints, first: Ints, second: Ints) -> Ints:
    """Number each pair by the node at which its genes join in a UPGMA tree of their family.

    Pairs that are absent or have no estimate are taken to be as far apart as the farthest.
    """
    node = np.zeros(ks.size, np.int64)
    rows = np.flatnonzero((first != second) & (ks >= 0) & np.isfinite(ks))
    if rows.size:
        rows = rows[np.argsort(family[rows], kind="stable")]
        # Number the genes family by family, and then from 0 within each.
        span = max(first.max(), second.max()) + 1
        ends = family[rows] * span + np.array([first[rows], second[rows]])
        genes, numbers = np.unique(ends, return_inverse=True)
        local = numbers.reshape(2, -1) - np.searchsorted(genes, family[rows] * span)
        check_limit(local.max() + 1, MAX_FAMILY, "Genes in one family", "Add a Node column.")
        starts = np.flatnonzero(np.diff(family[rows], prepend=-1, append=-1))
        node[rows] = _joining_steps(starts, local, ks[rows])
    return combined(family, node)


@kernel
def _joining_steps(starts: Ints, genes: Ints, ks: Floats) -> Ints:
    """For each pair, the step from 1 at which average linkage joins it within its family.

    Clusters are joined along a chain of nearest neighbours, which takes quadratic time.
    """
    steps = np.empty(ks.size, np.int64)
    for family in range(starts.size - 1):
        count, farthest = 0, 0.0
        for row in range(starts[family], starts[family + 1]):
            count = max(count, genes[0, row] + 1, genes[1, row] + 1)
            farthest = max(farthest, ks[row])
        apart, sizes = np.full((count, count), farthest), np.ones(count)
        chain, into = np.zeros(count, np.int64), np.empty(count, np.int64)
        ended, length = np.full(count, count), 1  # the step at which a cluster went into another
        for row in range(starts[family], starts[family + 1]):
            apart[genes[0, row], genes[1, row]] = apart[genes[1, row], genes[0, row]] = ks[row]
        for step in range(1, count):
            while True:
                a, b, least = chain[length - 1], -1, np.inf
                if length > 1:
                    b, least = chain[length - 2], apart[a, chain[length - 2]]
                for other in range(count):
                    if sizes[other] and other != a and apart[a, other] < least:
                        b, least = other, apart[a, other]
                if length > 1 and b == chain[length - 2]:
                    break
                chain[length], length = b, length + 1
            a, b, length = min(a, b), max(a, b), length - 2
            if not length:
                chain[0], length = 0, 1  # the lower number survives a join, so 0 always does
            for other in range(count):
                change = (apart[b, other] - apart[a, other]) * sizes[b] / (sizes[a] + sizes[b])
                apart[a, other] = apart[other, a] = apart[a, other] + change
            sizes[a], sizes[b], into[b], ended[b] = sizes[a] + sizes[b], 0, a, step
        for row in range(starts[family], starts[family + 1]):
            a, b = genes[0, row], genes[1, row]
            while a != b:
                if ended[b] < ended[a]:
                    a, b = b, a
                a, steps[row] = into[a], ended[a]
    return steps
