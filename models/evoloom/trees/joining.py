"""Trees from distances by joining one pair at a time: NJ, BIONJ, UPGMA and WPGMA."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError, check_limit
from evoloom.core.frames import is_frame
from evoloom.trees.edit import unroot
from evoloom.trees.tree import Tree

METHODS = ("nj", "bionj", "upgma", "wpgma")
_NJ, _BIONJ, _UPGMA, _WPGMA = range(4)
MAX_TAXA = 10_000


@dataclass(frozen=True, eq=False)
class Joins:
    """The record of an agglomeration. Join s makes node n + s from the two nodes `pairs[s]`.

    With w = `weights[s]`, the new node lies at w·d(i, k) + (1 − w)·d(j, k) − `shifts[s]` from
    each other node k. `lengths[s]` are the branches that lead down to the pair.

    Attributes
    ----------
    names : tuple of str
        The n tips.
    pairs : ndarray of int, shape (n − 1, 2)
        The two nodes of each join.
    lengths : ndarray, shape (n − 1, 2)
        Their branches, in the unit of the distances.
    weights, shifts : ndarray, shape (n − 1,)
        How each new node's distances were formed.
    rooted : bool
        Whether the last join is a root.
    """

    names: tuple[str, ...]
    pairs: Ints
    lengths: Floats
    weights: Floats
    shifts: Floats
    rooted: bool

    def tree(self, keep_root: bool = False) -> Tree:
        """The tree. With `keep_root`, an unrooted one keeps the last join as its base."""
        tips = len(self.names)
        parent, length = np.full(2 * tips - 1, -1), np.full(2 * tips - 1, np.nan)
        parent[self.pairs] = np.arange(tips, 2 * tips - 1)[:, None]
        length[self.pairs] = self.lengths
        names = self.names + ("",) * (tips - 1)
        tree = Tree(parent, length, names, np.full(parent.size, np.nan), self.rooted)
        return tree if self.rooted or keep_root else unroot(tree)

    def replay(self, matrix: Floats) -> Iterator[tuple[list[int], Floats]]:
        """The active nodes and the distances among them, before each join."""
        active = list(range(len(self.names)))
        for step, (first, second) in enumerate(self.pairs.tolist()):
            yield list(active), matrix
            i, j, weight = active.index(first), active.index(second), self.weights[step]
            row = weight * matrix[i] + (1 - weight) * matrix[j] - self.shifts[step]
            kept, gone = min(i, j), max(i, j)
            row[kept] = 0
            matrix = matrix.copy()
            matrix[kept] = matrix[:, kept] = row
            matrix = np.delete(np.delete(matrix, gone, 0), gone, 1)
            active[kept] = len(self.names) + step
            del active[gone]


def neighbor_joining(matrix: ArrayLike, names: Sequence[str] | None = None) -> Tree:
    """The unrooted neighbour-joining tree of a square array or DataFrame of distances.

    Each step joins the pair that most shortens the least-squares tree (Saitou & Nei 1987). No
    clock is assumed, and distances that fit a tree give that tree exactly. Negative branch
    lengths are kept. The result is that of the textbook O(n³) scan, but rows that cannot hold
    the best pair are skipped, so time grows about as n² on tree-like data.

    Parameters
    ----------
    matrix : array_like, shape (n, n)
        Symmetric distances with a zero diagonal.
    names : sequence of str, optional
        One for each row. By default a DataFrame's columns, or else t1, t2, …

    Returns
    -------
    Tree
        Its lengths are in the unit of the distances.

    References
    ----------
    Saitou and Nei (1987).

    Examples
    --------
    >>> from evoloom.trees import neighbor_joining
    >>> matrix = [[0, 3, 5, 6], [3, 0, 6, 7], [5, 6, 0, 7], [6, 7, 7, 0]]
    >>> neighbor_joining(matrix, "abcd").distances()[0].tolist()
    [0.0, 3.0, 5.0, 6.0]
    """
    return agglomerate(matrix, "nj", names).tree()


def agglomerate(matrix: ArrayLike, method: str = "nj", names: Sequence[str] | None = None) -> Joins:
    """Run one of the `METHODS` and keep every join.

    BIONJ (Gascuel 1997) is NJ with the pair's distances averaged by their variances. UPGMA and
    WPGMA join the closest pair, so they assume a clock and give rooted trees; UPGMA averages over
    tips and WPGMA over the two clusters.

    Parameters
    ----------
    matrix : array_like, shape (n, n)
        Symmetric distances with a zero diagonal.
    method : str
        "nj", "bionj", "upgma" or "wpgma".
    names : sequence of str, optional
        One for each row. By default a DataFrame's columns, or else t1, t2, …

    Returns
    -------
    Joins
        Its `tree()` is the result.

    References
    ----------
    Saitou and Nei (1987) for NJ; Gascuel (1997) for BIONJ.

    Examples
    --------
    >>> from evoloom.trees import agglomerate
    >>> agglomerate([[0, 2, 6], [2, 0, 6], [6, 6, 0]], "upgma", "abc").tree().newick()
    '((a:1,b:1):2,c:3);'
    """
    work, labels = checked_distances(matrix, names)
    pairs, values = _join_all(work[None], method)
    rooted = method in ("upgma", "wpgma")
    return Joins(labels, pairs[0], values[0, :, :2], values[0, :, 2], values[0, :, 3], rooted)


def count_joined_splits(matrices: ArrayLike, method: str = "nj") -> Counter[int]:
    """Build a tree from each of a stack of matrices and count splits, for `with_support`.

    A branch of no length is not counted: it is a tie, which would always fall the same way.

    Parameters
    ----------
    matrices : array_like, shape (replicates, n, n)
        Symmetric distances.
    method : str
        "nj", "bionj", "upgma" or "wpgma".

    Returns
    -------
    Counter
        The number of trees with each split, whose bits follow the rows.

    Examples
    --------
    >>> from evoloom.trees import count_joined_splits
    >>> matrix = [[0, 3, 5, 6], [3, 0, 6, 7], [5, 6, 0, 7], [6, 7, 7, 0]]
    >>> count_joined_splits([matrix, matrix])
    Counter({12: 2})
    """
    stack = np.array(matrices, float, order="C")
    if stack.ndim != 3 or stack.shape[1] != stack.shape[2] or not np.isfinite(stack).all():
        raise InputError("Expected a stack of square matrices of finite distances.")
    replicates, tips = stack.shape[:2]
    noise = 1e-12 * np.abs(stack).max((1, 2))
    (pairs, values), rows = _join_all(stack, method), np.arange(replicates)
    lengths = np.zeros((replicates, 2 * tips - 1))
    values[:, -1, :2] = values[:, -1, :2].sum(1, keepdims=True)  # the base's two branches are one
    lengths[rows[:, None, None], pairs] = values[..., :2]
    width = (tips + 7) // 8
    bits = np.zeros((replicates, 2 * tips - 1, width), np.uint8)
    _fill_sides(pairs, np.abs(lengths) > noise[:, None], bits)
    sides = np.sort(bits.view(f"S{width}")[:, tips:-1, 0])
    sides[:, 1:][sides[:, 1:] == sides[:, :-1]] = b""  # the base's split would count twice
    counts = Counter(sides.view(f"V{width}").ravel().tolist())
    found = ((int.from_bytes(side, "big"), n) for side, n in counts.items())
    return Counter({side: n for side, n in found if 2 <= side.bit_count() <= tips - 2})


@kernel
def _fill_sides(pairs: Ints, counted: Bools, bits: Array) -> None:
    """Above each `counted` join, the tips on the side without tip 0, as a big-endian number."""
    tips, width = pairs.shape[1] + 1, bits.shape[2]
    for replicate in range(len(bits)):
        own = bits[replicate]
        for tip in range(tips):
            own[tip, width - 1 - tip // 8] = 1 << tip % 8
        for step in range(tips - 1):
            first, second = pairs[replicate, step, 0], pairs[replicate, step, 1]
            for byte in range(width):
                own[tips + step, byte] = own[first, byte] | own[second, byte]
        for node in range(tips, 2 * tips - 2):
            flipped = own[node, width - 1] & 1
            for byte in range(width):
                side = own[node, byte] ^ (own[-1, byte] * flipped)
                own[node, byte] = side * counted[replicate, node]


def checked_distances(
    matrix: ArrayLike, names: Sequence[str] | None = None
) -> tuple[Floats, tuple[str, ...]]:
    """A fresh copy of a square, symmetric, finite matrix with a zero diagonal, and its names."""
    if names is None and is_frame(matrix):
        names = [str(name) for name in matrix.columns]
    try:
        given = np.asarray(matrix, float)
    except (TypeError, ValueError):
        raise InputError("Distances must be a square array of numbers.") from None
    if given.ndim != 2 or given.shape[0] != given.shape[1] or len(given) < 2:
        raise InputError(f"Distances must be a square array of 2 rows or more, not {given.shape}.")
    check_limit(len(given), MAX_TAXA, "Taxa", "Use fewer.")
    labels = tuple(f"t{tip + 1}" for tip in range(len(given))) if names is None else tuple(names)
    if len(labels) != len(given):
        raise InputError(f"There are {len(labels)} names for {len(given)} rows of distances.")
    work = np.array(given, order="C")
    i, j = _symmetrise(work)
    if i < 0:
        return work, labels
    place = f"The distance from {labels[i]} to {labels[j]} is {given[i, j]:g}"
    if i == j:
        raise InputError(f"{place}, not 0. If these are similarities, convert them to distances.")
    raise InputError(f"{place} and back {given[j, i]:g}. Both must be the same finite number.")


def _join_all(stack: Floats, method: str) -> tuple[Ints, Floats]:
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    replicates, tips = stack.shape[:2]
    pairs = np.empty((replicates, tips - 1, 2), np.int64)
    values = np.empty((replicates, tips - 1, 4))
    variances = stack.copy() if method == "bionj" else stack
    work, slots = np.empty((6, tips)), np.empty((2, tips), np.int64)
    _agglomerate(stack, variances, METHODS.index(method), pairs, values, work, slots)
    return pairs, values


@kernel
def _symmetrise(d: Floats) -> tuple[int, int]:
    """Average away rounding between the two halves; return the first entry that is worse."""
    n = len(d)
    for corner in range(0, n, 16):  # in strips, so that the columns stay in cache
        for i in range(corner, n):
            for j in range(corner, min(corner + 16, i + 1)):
                one, other = d[i, j], -d[j, i] if i == j else d[j, i]
                if not abs(one - other) <= 1e-6 * (1 + min(abs(one), abs(other))):
                    return i, j
                d[i, j] = d[j, i] = (one + other) / 2
    return -1, -1


@kernel
def closest_pair(d: Floats, m: int, offset: Floats, bound: Floats) -> tuple[int, int]:
    """The i < j < m that minimise d[i, j] − offset[i] − offset[j].

    `bound[i]` is at most the least d[i, k] − offset[k] over the nodes k older than i. Only rows
    whose bound could beat the best pair so far are read, which also tightens their bounds.
    """
    start = 0
    for i in range(1, m):
        if bound[i] - offset[i] < bound[start] - offset[start]:
            start = i
    best, first, second = np.inf, 0, 1
    for turn in range(-1, m):
        i = start if turn < 0 else turn
        if turn == start or bound[i] - offset[i] >= best:
            continue
        least, partner = np.inf, 0
        for k in range(m):
            value = d[i, k] - offset[k]
            if value < least and k != i:
                least, partner = value, k
        bound[i] = least
        if least - offset[i] < best:
            best, first, second = least - offset[i], i, partner
    return min(first, second), max(first, second)


@kernel
def update_offsets(m: int, total: Floats, offset: Floats, bound: Floats) -> None:
    """Set NJ's offsets from the row totals, and loosen the bounds by as much as any has risen."""
    rise = -np.inf
    for k in range(m):
        value = total[k] / (m - 2)
        if bound[k] > -np.inf:
            rise = max(rise, value - offset[k])
        offset[k] = value
    for k in range(m):
        if bound[k] > -np.inf:
            bound[k] -= rise


@kernel
def merge_rows(
    d: Floats, m: int, i: int, j: int, weight: float, shift: float, total: Floats
) -> None:
    """Put the join of i < j in row i, keeping the row totals, and move row m − 1 to row j."""
    total[i] = 0.0
    for k in range(m):
        if k != i and k != j:
            value = weight * d[i, k] + (1 - weight) * d[j, k] - shift
            total[k] += value - d[i, k] - d[j, k]
            total[i] += value
            d[i, k] = d[k, i] = value
    for k in range(m - 1):
        d[j, k] = d[k, j] = d[m - 1, k]
    d[j, j] = 0.0


@kernel
def _agglomerate(
    stack: Floats,
    variances: Floats,
    method: int,
    pairs: Ints,
    values: Floats,
    work: Floats,
    slots: Ints,
) -> None:
    total, offset, bound, size, height, unused = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
    )
    node, rank = slots[0], slots[1]
    n = stack.shape[1]
    for replicate in range(len(stack)):
        d, variance = stack[replicate], variances[replicate]
        for i in range(n):
            node[i] = rank[i] = i
            offset[i], bound[i], size[i], height[i] = 0.0, -np.inf, 1.0, 0.0
            row_total = 0.0
            for k in range(n):
                row_total += d[i, k]
            total[i] = row_total
        for step in range(n - 1):
            m = n - step
            if method <= _BIONJ and m > 2:
                update_offsets(m, total, offset, bound)
            i, j = closest_pair(d, m, offset, bound)
            if method <= _BIONJ and m == 4:
                # A quartet's two pairs always tie. BIONJ's own program takes the earlier one.
                k = 0 if i > 0 else (1 if j > 1 else 2)
                other = 6 - i - j - k
                if max(rank[i], rank[j]) > max(rank[k], rank[other]):
                    i, j = k, other
            weight, shift, half = 0.5, 0.0, d[i, j] / 2
            if method <= _BIONJ:
                skew = (offset[i] - offset[j]) / 2 if m > 2 else 0.0
                left, right = half + skew, half - skew
                if method == _BIONJ and m > 3 and variance[i, j] != 0:
                    excess = 0.0
                    for k in range(m):
                        excess += variance[j, k] - variance[i, k]
                    weight = min(max(0.5 + excess / (2 * (m - 2) * variance[i, j]), 0.0), 1.0)
                shift = weight * left + (1 - weight) * right
            else:
                left, right = half - height[i], half - height[j]
                if method == _UPGMA:
                    weight = size[i] / (size[i] + size[j])
            pairs[replicate, step, 0], pairs[replicate, step, 1] = node[i], node[j]
            record = values[replicate, step]
            record[0], record[1], record[2], record[3] = left, right, weight, shift
            if method == _BIONJ:
                merge_rows(
                    variance, m, i, j, weight, weight * (1 - weight) * variance[i, j], unused
                )
            merge_rows(d, m, i, j, weight, shift, total)
            node[i], rank[i] = n + step, max(rank[i], rank[j])
            bound[i], size[i], height[i] = -np.inf, size[i] + size[j], half
            node[j], rank[j] = node[m - 1], rank[m - 1]
            for row in range(5):
                work[row, j] = work[row, m - 1]
