"""The one tree type: a few read-only arrays indexed by node."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.errors import InputError

_PLAIN_LABEL = re.compile(r"[^\s()\[\]':;,\"={}\\#$]*")
_DTYPES = {"parent": np.int64, "length": float, "support": float}
_SET_BY_PARENTS = ("n_tips", "children", "_sizes")


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """An immutable tree, with any number of children per node.

    Tips are nodes 0 to `n_tips - 1` and every child has a lower index than its parent, so index
    order is a postorder and the root is last. `Tree.from_parents` takes nodes in any order.

    Attributes
    ----------
    parent : ndarray of int, shape (nodes,)
        Each node's parent, -1 at the root.
    length : ndarray, shape (nodes,)
        The branch above each node, NaN if it has no length.
    names : tuple of str
        One for each node, "" if it has none.
    support : ndarray, shape (nodes,)
        That of the branch above each node, NaN if it has none.
    rooted : bool
        False if the root is only a place from which to write the tree.

    Examples
    --------
    >>> from evoloom.trees import Tree
    >>> Tree.from_parents([-1, 0, 0], [float("nan"), 1, 2], ["a", "b"]).newick()
    '(a:1,b:2);'
    """

    parent: Ints
    length: Floats
    names: tuple[str, ...]
    support: Floats
    rooted: bool = True

    def __post_init__(self) -> None:
        self._store(parent=self.parent, length=self.length, names=self.names, support=self.support)
        size, above = self.parent.size, self.parent[:-1]
        if (
            self.parent[-1] != -1
            or np.count_nonzero((above <= np.arange(size - 1)) | (above >= size))
            or np.count_nonzero(above < self.n_tips)
        ):
            raise InputError(
                "Tips must come first, and children before their parents. "
                "Tree.from_parents takes nodes in any order."
            )

    def _store(self, **fields: Any) -> None:
        for field, value in fields.items():
            if field == "names":
                value = tuple(map(str, value))
            elif field != "rooted":
                value = np.array(value, _DTYPES[field])
                value.setflags(write=False)
            self.__dict__[field] = value
        size = self.parent.size
        if not (size and size == len(self.names) == self.length.size == self.support.size):
            raise InputError("A tree needs one parent, length, name and support for each node.")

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
            array = np.full(given.size, np.nan) if values is None else np.asarray(values)
            if array.shape != given.shape:
                raise InputError("A tree needs one length and one support for each node.")
            return array[order]

        return cls(position[given[order]], column(length), labels, column(support), rooted)

    def replace(self, **changes: Any) -> "Tree":
        """A copy with other `length`, `names`, `support` or `rooted`."""
        fields = {field: getattr(self, field) for field in self.__dataclass_fields__}
        if "parent" in changes or changes.keys() - fields.keys():
            return type(self)(**fields | changes)
        copy = object.__new__(type(self))  # the shape is already checked, and its caches still hold
        copy.__dict__.update(
            {k: v for k, v in vars(self).items() if k in _SET_BY_PARENTS}, **fields
        )
        copy._store(**changes)
        return copy

    @property
    def n_nodes(self) -> int:
        return self.parent.size

    @cached_property
    def n_tips(self) -> int:
        return self.n_nodes - int(np.count_nonzero(np.bincount(self.parent[:-1])))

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
        below: list[list[int]] = [[] for _ in parent]
        for node in range(self.n_tips):
            while (above := parent[node]) >= 0:
                below[above].append(node)
                if len(below[above]) > 1:  # an earlier tip has climbed on from here
                    break
                node = above
        return tuple(map(tuple, below))

    def preorder(self) -> Ints:
        """Nodes depth first: parents before children, and each clade in one run."""
        order, stack, children = [], [self.root], self.children
        while stack:
            order.append(node := stack.pop())
            stack += children[node][::-1]
        return np.array(order)

    def depths(self) -> Floats:
        """Each node's distance from the root. A branch without a length counts as 1."""
        return self._depths.copy()

    @cached_property
    def _depths(self) -> Floats:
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
        return self._sizes.copy()

    @cached_property
    def _sizes(self) -> Ints:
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
        nodes, children = [range(self.n_nodes)[node]], self.children
        for reached in nodes:
            nodes += children[reached]
        return tuple([self.names[tip] for tip in sorted(nodes) if not children[tip]])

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
        # Lay the tips out with each clade in one run. Two tips then meet at the highest of the
        # nodes that join the neighbours between them, and a higher node has a higher index.
        parent, sizes = self.parent.tolist(), self._sizes.tolist()
        end, joint = [0] * self.root + [self.n_tips], [0] * (self.n_tips + 1)
        for node in range(self.root - 1, -1, -1):
            above = parent[node]
            end[node] = end[above]
            end[above] -= sizes[node]
            joint[end[node]] = joint[end[node]] or above
        run, place = np.arange(self.n_tips), np.subtract(end[: self.n_tips], 1)
        meeting = np.maximum.accumulate((run[:, None] < run) * np.array(joint[:-1], np.int32), 1)
        shared = self._depths[np.maximum(meeting, meeting.T).take(place, 0).take(place, 1)]
        shared[run, run] = self._depths[: self.n_tips]
        return shared

    def distances(self) -> Floats:
        """(tips, tips): the length of the path between each pair of tips."""
        shared = self.shared_depths()
        depths = shared.diagonal()
        return np.add.outer(depths, depths) - 2 * shared

    def newick(self, digits: int | None = None, comments: Sequence[str] = ()) -> str:
        """Newick text, exact unless `digits` is given. Support labels the unnamed inner nodes.

        `comments`, such as NHX tags, has one for each node, to follow it in square brackets.
        """

        def number(value: float) -> str:
            return repr(value).removesuffix(".0") if digits is None else f"{value:.{digits}g}"

        length, support = self.length.tolist(), self.support.tolist()

        def label(node: int) -> str:
            text, inner = self.names[node], node >= self.n_tips
            if not _PLAIN_LABEL.fullmatch(text) or (inner and as_support(text) is not None):
                text = "'" + text.replace("'", "''") + "'"
            if inner and not text and not np.isnan(support[node]):
                text = number(support[node])
            text += "" if math.isnan(length[node]) else f":{number(length[node])}"
            return f"{text}[{comments[node]}]" if comments else text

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

    def __getstate__(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in (*self.__dataclass_fields__, "n_tips")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)  # the shape is already checked
        for field in _DTYPES:
            state[field].setflags(write=False)

    def __panel__(self) -> Any:
        """What `pn.panel` shows. Only Panel calls this, so the app is not imported before."""
        return resolve_name("evoloom_app.notebook:overview")(self)

    def __repr__(self) -> str:
        return f"<Tree, {'rooted' if self.rooted else 'unrooted'}, {self.n_tips} tips>"


def node_order(parent: ArrayLike) -> Ints:
    """The given nodes in a Tree's order: tips as they come, then each node after its children.

    Nodes that are already in such an order stay in it.

    Parameters
    ----------
    parent : array_like of int, shape (nodes,)
        Each node's parent, -1 at the root.

    Returns
    -------
    ndarray of int, shape (nodes,)
        For each node of the Tree, its place in `parent`.

    Examples
    --------
    >>> from evoloom.trees import node_order
    >>> node_order([-1, 0, 0]).tolist()
    [1, 2, 0]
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
