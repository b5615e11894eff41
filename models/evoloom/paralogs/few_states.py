"""Pruning and its gradient where states are few, so that NumPy's calls would be all the cost."""

from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.numerics.lanes import WIDTH, exponent, load, normaliser, spread_double, store, total
from evoloom.trees import Tree


@dataclass(frozen=True, eq=False)
class Swept:
    """A pattern's chance in a class of sites is `chances` × 2^`powers`, both (classes, patterns).

    The gradients are those of the weighted sum of their logarithms.
    """

    chances: Floats
    powers: Floats
    by_transition: Floats
    by_root: Floats

    @property
    def logs(self) -> Floats:
        return np.log(self.chances) + np.log(2) * self.powers


class Patterns:
    """A tree, and the chance of each tip's data in each state as (tips, patterns, states)."""

    def __init__(self, tree: Tree, tips: Array) -> None:
        self._parent, self._size = np.array(tree.parent, np.int64), tips.shape[1]
        padded = np.pad(tips, ((0, 0), (0, -self._size % WIDTH), (0, 0)), constant_values=1)
        blocks = padded.reshape(len(tips), -1, WIDTH, tips.shape[2])
        self._tips = np.ascontiguousarray(blocks.transpose(1, 0, 3, 2), float)

    def sweep(self, transitions: Floats, root: Floats, weights: Array | None = None) -> Swept:
        """From positive (classes, nodes, states, states) and (classes, states) chances.

        Without (classes, patterns) `weights` the gradients are left at 0.
        """
        padded, chances, powers = np.zeros((3, len(root), len(self._tips) * WIDTH))
        if weights is not None:
            padded[:, : self._size] = weights
        given = np.ascontiguousarray(transitions), np.ascontiguousarray(root)
        slopes = np.zeros(transitions.shape), np.zeros(root.shape)
        wanted = weights is not None
        _sweep(self._parent, self._tips, *given, wanted, padded, chances, powers, *slopes)
        return Swept(chances[:, : self._size], powers[:, : self._size], *slopes)


@kernel
def _sweep(
    parent: Ints,
    tips: Floats,
    transitions: Floats,
    root: Floats,
    gradient: bool,
    weights: Floats,
    chances: Floats,
    powers: Floats,
    by_transition: Floats,
    by_root: Floats,
) -> None:
    """Sixteen patterns at a time. On the way down, a partial becomes its weighted posterior."""
    blocks, n_tips, states, _ = tips.shape
    row, top, zero = states * WIDTH, parent.size - 1, spread_double(0.0)
    partials, messages = np.empty(parent.size * row), np.empty(parent.size * row)
    sums, outside = np.zeros(parent.size * states * row), np.empty(row)
    for kind in range(len(root)):
        for block in range(blocks):
            for at in range(0, n_tips * row, WIDTH):
                store(partials, at, load(tips, block * n_tips * row + at))
            for at in range(n_tips * row, partials.size, WIDTH):
                store(partials, at, spread_double(1.0))
            power = chance = zero
            for node in range(top):
                scale = spread_double(1.0)
                if node >= n_tips:
                    size = zero
                    for at in range(node * row, (node + 1) * row, WIDTH):
                        size = size + load(partials, at)
                    scale, power = normaliser(size), power + exponent(size)
                for i in range(states):
                    message, above = zero, parent[node] * row + i * WIDTH
                    for j in range(states):
                        step = spread_double(transitions[kind, node, i, j])
                        message = message + step * load(partials, node * row + j * WIDTH)
                    store(messages, node * row + i * WIDTH, message)
                    store(partials, above, load(partials, above) * message * scale)
            for i in range(states):
                chance = chance + spread_double(root[kind, i]) * load(
                    partials, top * row + i * WIDTH
                )
            place = (kind * blocks + block) * WIDTH
            store(chances, place, chance)
            store(powers, place, power)
            if not gradient:
                continue
            for i in range(states):
                slope = load(partials, top * row + i * WIDTH) * load(weights, place) / chance
                by_root[kind, i] += total(slope)
                store(partials, top * row + i * WIDTH, slope * spread_double(root[kind, i]))
            for node in range(top - 1, -1, -1):
                for at in range(0, row, WIDTH):
                    posterior = load(partials, parent[node] * row + at)
                    store(outside, at, posterior / load(messages, node * row + at))
                for j in range(states):
                    own, inherited = load(partials, node * row + j * WIDTH), zero
                    for i in range(states):
                        at, other = (node * states + i) * row + j * WIDTH, load(outside, i * WIDTH)
                        store(sums, at, load(sums, at) + other * own)
                        inherited = inherited + spread_double(transitions[kind, node, i, j]) * other
                    store(partials, node * row + j * WIDTH, own * inherited)
        for node in range(top if gradient else 0):
            for i in range(states):
                for j in range(states):
                    at = (node * states + i) * row + j * WIDTH
                    by_transition[kind, node, i, j] = total(load(sums, at))
                    store(sums, at, zero)
