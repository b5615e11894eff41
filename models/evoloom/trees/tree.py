"""The one tree type: a few read-only arrays indexed by node."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.errors import InputError

_PLAIN_LABEL = re.compile(r"[^\s()\[\]':;,\"]*")


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """An immutable tree, with any number of children per node.

    Tips are nodes 0 to `n_tips - 1` and every child has a lower index than its parent, so index
    order is a postorder and the root is last. `Tree.from_parents` takes nodes in any order.

    Attributes
    ----------
    parent : each node's parent, -1 at the root.
    length : the branch above each node, NaN if it has no length.
    names : one per node, "" if it has none.
    support : for the branch above each node, NaN if it has none.
    rooted : False if the root is only a place from which to write the tree.
    """

    parent: Ints
    length: Floats
    names: tuple[str, ...]
    support: Floats
    rooted: bool = True

    def __post_init__(self) -> None:
        for field, dtype in (("parent", np.int64), ("length", float), ("support", float)):
            object.__setattr__(self, field, _frozen(np.array(getattr(self, field), dtype)))
        object.__setattr__(self, "names", tuple(map(str, self.names)))
        size, above = self.parent.size, self.parent[:-1]
        if not size or {len(self.names), self.length.size, self.support.size} != {size}:
            raise InputError("A tree needs one parent, length, name and support for each node.")
        if (
            self.parent[-1] != -1
            or ((above <= np.arange(size - 1)) | (above >= size)).any()
            or (above < self.n_tips).any()
        ):
            raise InputError(
                "Tips must come first, and children before their parents. "
                "Tree.from_parents takes nodes in any order."
            )

    @classmethod
    def from_parents(
        cls,
        parent: ArrayLike,
        length: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        support: ArrayLike | None = None,
        rooted: bool = True,
    ) -> "Tree":
        """Build a tree from nodes in any order; `node_order(parent)` tells where each went.

        `names` has one entry per node, or one per tip in order of appearance.
        """
        given = np.asarray(parent, np.int64)
        order = node_order(given)
        position = np.full(given.size + 1, -1)
        position[order] = np.arange(given.size)
        if names is None or len(names) != given.size:
            tips = given.size - np.unique(given).size + 1
            names = [f"t{tip + 1}" for tip in range(tips)] if names is None else names
            labels = (*names, *[""] * (given.size - tips))
        else:
            labels = tuple(names[node] for node in order.tolist())

        def column(values: ArrayLike | None) -> Floats:
            if values is not None and np.shape(values) != given.shape:
                raise InputError("A tree needs one length and one support for each node.")
            return np.full(given.size, np.nan) if values is None else np.asarray(values)[order]

        return cls(position[given[order]], column(length), labels, column(support), rooted)

    def replace(self, **changes: Any) -> "Tree":
        """A copy with other `length`, `names`, `support` or `rooted`."""
        return replace(self, **changes)

    @property
    def n_nodes(self) -> int:
        return self.parent.size

    @cached_property
    def n_tips(self) -> int:
        return int(np.count_nonzero(np.bincount(self.parent[:-1], minlength=self.n_nodes) == 0))

    @property
    def root(self) -> int:
        return self.n_nodes - 1

    @property
    def tip_names(self) -> tuple[str, ...]:
        return self.names[: self.n_tips]

    @property
    def has_lengths(self) -> bool:
        """Whether every branch below the root has a length."""
        return not np.isnan(self.length[:-1]).any()

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        """Each node's children, ordered by their first tips."""
        parent = self.parent.tolist()
        first = list(range(self.n_nodes))
        for node, above in enumerate(parent[:-1]):
            first[above] = min(first[above], first[node])
        below: list[list[int]] = [[] for _ in parent]
        for node in sorted(range(self.root), key=first.__getitem__):
            below[parent[node]].append(node)
        return tuple(map(tuple, below))

    def preorder(self) -> Ints:
        """Nodes depth first: parents before children, and each clade in one run."""
        order, stack = [], [self.root]
        while stack:
            order.append(stack.pop())
            stack.extend(self.children[order[-1]][::-1])
        return np.array(order)

    def depths(self) -> Floats:
        """Each node's distance from the root. A branch without a length counts as 1."""
        depth = np.where(np.isnan(self.length), 1.0, self.length).tolist()
        depth[-1] = 0.0
        parent = self.parent.tolist()
        for node in range(self.root - 1, -1, -1):
            depth[node] += depth[parent[node]]
        return np.array(depth)

    def heights(self) -> Floats:
        """Each node's age: its distance above the tip that lies farthest from the root."""
        depths = self.depths()
        return depths.max() - depths

    def sizes(self) -> Ints:
        """The number of tips at or below each node."""
        size = [1] * self.n_tips + [0] * (self.n_nodes - self.n_tips)
        for node, above in enumerate(self.parent[:-1].tolist()):
            size[above] += size[node]
        return np.array(size)

    def membership(self) -> Bools:
        """(nodes, tips): whether the tip is at or below the node."""
        below = np.eye(self.n_nodes, self.n_tips, dtype=bool)
        for node, above in enumerate(self.parent[:-1].tolist()):
            below[above] |= below[node]
        return below

    def clade(self, node: int) -> tuple[str, ...]:
        """The names of the tips at or below `node`, in tip order."""
        tips, stack = [], [range(self.n_nodes)[node]]
        while stack:
            node = stack.pop()
            stack.extend(self.children[node])
            if node < self.n_tips:
                tips.append(node)
        return tuple(self.names[tip] for tip in sorted(tips))

    def index(self, name: str) -> int:
        """The first node with this name."""
        try:
            return self._by_name[name]
        except KeyError:
            shown = ", ".join(self.tip_names[:8]) + (", …" if self.n_tips > 8 else "")
            raise InputError(f"The tree has no {name!r}. Its tips are {shown}.") from None

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: node for node, name in reversed(list(enumerate(self.names))) if name}

    def mrca(self, names: Iterable[str]) -> int:
        """The most recent common ancestor of the named nodes."""
        open_nodes = {self.index(name) for name in ([names] if isinstance(names, str) else names)}
        if not open_nodes:
            raise InputError("Name at least one tip.")
        node = min(open_nodes)
        while len(open_nodes) > 1:
            if node in open_nodes:
                open_nodes.remove(node)
                open_nodes.add(int(self.parent[node]))
            node += 1
        return open_nodes.pop()

    def shared_depths(self) -> Floats:
        """(tips, tips): the depth of each pair's common ancestor, the Brownian covariance."""
        order, depths, sizes = self.preorder(), self.depths(), self.sizes()
        start = np.empty(self.n_nodes, np.int64)  # in preorder, a clade's tips are one run
        start[order] = np.cumsum(order < self.n_tips) - (order < self.n_tips)
        shared = np.empty((self.n_tips, self.n_tips))
        for node, above in enumerate(self.parent[:-1].tolist()):
            rows = slice(start[node], start[node] + sizes[node])
            shared[rows, start[above] : rows.start] = depths[above]
            shared[rows, rows.stop : start[above] + sizes[above]] = depths[above]
        tips = start[: self.n_tips]
        shared[tips, tips] = depths[: self.n_tips]
        return shared[np.ix_(tips, tips)]

    def distances(self) -> Floats:
        """(tips, tips): the length of the path between each pair of tips."""
        shared = self.shared_depths()
        depths = shared.diagonal()
        return np.add.outer(depths, depths) - 2 * shared

    def newick(self, digits: int | None = None) -> str:
        """Newick text, exact unless `digits` is given. Support labels the unnamed inner nodes."""

        def number(value: float) -> str:
            return repr(value).removesuffix(".0") if digits is None else f"{value:.{digits}g}"

        length, support = self.length.tolist(), self.support.tolist()

        def label(node: int) -> str:
            text, inner = self.names[node], node >= self.n_tips
            if not _PLAIN_LABEL.fullmatch(text) or (inner and as_support(text) is not None):
                text = "'" + text.replace("'", "''") + "'"
            if inner and not text and not np.isnan(support[node]):
                text = number(support[node])
            return text if np.isnan(length[node]) else f"{text}:{number(length[node])}"

        parts: list[str] = []
        stack: list[int | str] = [";", self.root]
        while stack:
            item = stack.pop()
            if isinstance(item, str):
                parts.append(item)
            elif item < self.n_tips:
                parts.append(label(item))
            else:
                stack.append(")" + label(item))
                for child in self.children[item][::-1]:
                    stack += [child, ","]
                stack[-1] = "("
        return "".join(parts)

    def _key(self) -> tuple[bytes, bytes, tuple[str, ...], bytes, bool]:
        arrays = self.parent.tobytes(), self.length.tobytes()
        return (*arrays, self.names, self.support.tobytes(), self.rooted)

    def __eq__(self, other: object) -> bool:
        """The same arrays. `robinson_foulds` compares topologies."""
        return isinstance(other, Tree) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.parent, self.length, self.names, self.support, self.rooted)

    def __repr__(self) -> str:
        return f"<Tree, {'rooted' if self.rooted else 'unrooted'}, {self.n_tips} tips>"


def node_order(parent: ArrayLike) -> Ints:
    """The given nodes in a Tree's order: tips as they come, then each node after its children.

    Nodes that are already in such an order stay in it.
    """
    given = np.asarray(parent, np.int64)
    size = given.size
    if given.ndim != 1 or np.count_nonzero(given == -1) != 1 or given.min() < -1:
        raise InputError("A tree needs exactly one root, whose parent is -1.")
    if given.max() >= size:
        raise InputError(f"A parent must be one of the nodes 0 to {size - 1}.")
    counts = np.bincount(given[given >= 0], minlength=size)
    waiting, above = counts.tolist(), given.tolist()
    order = np.flatnonzero(counts == 0).tolist()
    for tip in order:
        if above[tip] >= 0:
            waiting[above[tip]] -= 1
    for reached in np.flatnonzero(counts).tolist():
        node = reached
        while 0 <= node <= reached and waiting[node] == 0:
            order.append(node)
            node = above[node]
            waiting[node] -= 1
    if len(order) < size:
        raise InputError("The parents form a cycle, so this is not a tree.")
    return np.array(order)


def as_support(label: str) -> float | None:
    """An inner node's label as a number. Of IQ-TREE's "aLRT/bootstrap", the last."""
    parts = label.split("/")
    if all(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", part) for part in parts):
        return float(parts[-1])
    return None


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array
