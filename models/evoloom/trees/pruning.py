"""Felsenstein's pruning for any number of states, with its gradient and ancestral states.

`tips` is (tips, patterns, states): the chance of each tip's data given each state.
`transitions` is (nodes, states, states): P(state at the node | state at its parent), the root's
being ignored. With a further axis, (nodes, categories, states, states), each site belongs to one
of several categories, equally likely unless `mixture` says otherwise.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import check_limit
from evoloom.trees.tree import Tree

MAX_CELLS = 60_000_000


@dataclass(frozen=True, eq=False)
class Pruned:
    """One pass from the tips to the root. Arrays are (nodes, categories, states, patterns).

    `partials[node] * exp(log_scales[node])` is the chance of the data below the node given its
    state, and `messages[node]`, on the same scale, is that chance given its parent's state.
    """

    tree: Tree
    transitions: Floats
    prior: Floats
    partials: Floats
    messages: Floats
    log_scales: Floats

    @cached_property
    def site_log_likelihoods(self) -> Floats:
        """One per pattern; −inf where the data are impossible."""
        with np.errstate(divide="ignore"):
            return np.log((self.prior * self.partials[-1]).sum((0, 1))) + self.log_scales[-1]

    def log_likelihood(self, counts: Array | None = None) -> float:
        """The sum over patterns, each taken `counts` times."""
        sites = self.site_log_likelihoods
        return float(sites.sum() if counts is None else sites @ counts)

    def posteriors(self) -> Floats:
        """(nodes, patterns, states): the marginal chance of each state at each node."""
        inherited = self.transitions.swapaxes(-1, -2) @ self._outside
        inherited[-1] = self._outside[-1]
        return (inherited * self.partials).sum(1).swapaxes(1, 2)

    def gradient(self, counts: Array | None = None) -> tuple[Floats, Floats]:
        """d lnL / d transitions, as (nodes, categories, states, states), and d lnL / d root.

        The first, times `transitions`, is the expected number of sites with each pair of states
        at the two ends of each branch.
        """
        weighted = self.partials if counts is None else self.partials * counts
        by_transition = self._outside @ weighted.swapaxes(-1, -2)
        by_transition[-1] = 0
        sites = (self.prior * self.partials[-1]).sum((0, 1))
        mixture = self.prior.sum(1, keepdims=True)
        return by_transition, (mixture * weighted[-1] / sites).sum((0, 2))

    @cached_property
    def _outside(self) -> Floats:
        """The data outside each clade with its parent's state, scaled so that Σ × message = 1."""
        outside = np.empty_like(self.partials)
        outside[-1] = self.prior / (self.prior * self.partials[-1]).sum((0, 1))
        for node in range(self.tree.root, self.tree.n_tips - 1, -1):
            running = outside[node]
            if node != self.tree.root:
                running = self.transitions[node].swapaxes(-1, -2) @ running
            children = self.tree.children[node]
            for child in children[:-1]:
                outside[child] = running
                running = _rescaled(running * self.messages[child])[0]
            outside[children[-1]] = running
            running = self.messages[children[-1]]
            for child in children[-2::-1]:
                outside[child] *= running
                if child != children[0]:
                    running = _rescaled(running * self.messages[child])[0]
            for child in children:
                outside[child] /= (outside[child] * self.messages[child]).sum((0, 1))
        return outside


def prune(
    tree: Tree, tips: Array, transitions: Floats, root: Floats, mixture: Floats | None = None
) -> Pruned:
    """The likelihood of each pattern, summed over all ancestral states (Felsenstein 1981).

    `root` holds the chances of the states at the root. The chain need not be reversible, and
    polytomies are allowed. The cost is O(nodes × patterns × states²).
    """
    if transitions.ndim == 3:
        transitions = transitions[:, None]
    categories, (_, patterns, states) = transitions.shape[1], tips.shape
    shape = (tree.n_nodes, categories, states, patterns)
    check_limit(np.prod(shape, dtype=float), MAX_CELLS, "Partial likelihoods", "Use less data.")
    weights = np.full(categories, 1 / categories) if mixture is None else np.asarray(mixture)
    partials, messages = np.empty(shape), np.empty(shape)
    log_scales = np.zeros((tree.n_nodes, patterns))
    partials[: tree.n_tips] = tips.swapaxes(1, 2)[:, None]
    np.matmul(transitions[: tree.n_tips], partials[: tree.n_tips], out=messages[: tree.n_tips])
    for node in range(tree.n_tips, tree.n_nodes):
        first, *others = tree.children[node]
        product, log_scales[node] = messages[first], log_scales[first]
        for child in others:
            product, scale = _rescaled(product * messages[child])
            log_scales[node] += log_scales[child] + np.log(scale)
        partials[node] = product
        messages[node] = product if node == tree.root else transitions[node] @ product
    prior = (weights[:, None] * root)[..., None]
    return Pruned(tree, transitions, prior, partials, messages, log_scales)


def site_patterns(columns: Array) -> tuple[Array, Ints, Ints]:
    """The distinct columns of a (tips, sites) array, their counts, and each site's pattern."""
    if columns.dtype == np.uint8 and len(columns) < 20 and columns.size:
        shape = (int(columns.max()) + 1,) * len(columns)
        if math.prod(shape) <= columns.shape[1]:  # a few long rows: counting beats sorting
            codes = np.ravel_multi_index(tuple(columns), shape)
            seen = np.flatnonzero(counts := np.bincount(codes))
            distinct = np.array(np.unravel_index(seen, shape), np.uint8)
            return distinct, counts[seen], (np.cumsum(counts > 0) - 1)[codes]
    rows = np.ascontiguousarray(columns.T)
    packed = rows.view(np.dtype((np.void, rows.strides[0] if len(rows) > 1 else rows.nbytes)))
    _, first, pattern, counts = np.unique(packed.ravel(), True, True, True)
    return np.ascontiguousarray(columns[:, first]), counts, pattern


def evolve_states(
    tree: Tree,
    transitions: Floats,
    root: Floats,
    sites: int,
    rng: np.random.Generator,
    mixture: Floats | None = None,
) -> Ints:
    """(nodes, sites): simulate down the tree the chain whose likelihood `prune` computes."""
    if transitions.ndim == 3:
        transitions = transitions[:, None]
    categories, count = transitions.shape[1:3]
    rows = rng.choice(categories, sites, p=mixture) * count
    states = np.empty((tree.n_nodes, sites), np.min_scalar_type(count))
    states[-1] = np.searchsorted(np.cumsum(root)[:-1], rng.random(sites), side="right")
    cumulative = transitions.cumsum(-1).reshape(tree.n_nodes, -1, count)
    batch = max(1, 100_000 // max(sites, 1))
    for top in range(tree.root, 0, -batch):
        draws = rng.random((min(batch, top), sites))
        _inherit(tree.parent, cumulative, rows, draws, top, states)
    return states


@kernel
def _inherit(
    parent: Ints, cumulative: Floats, rows: Ints, draws: Floats, top: int, states: Array
) -> None:
    """Fill in the nodes from `top` − 1 down, one for each row of uniform `draws`."""
    for turn in range(len(draws)):
        node = top - 1 - turn
        for site in range(len(rows)):
            row, state = rows[site] + states[parent[node], site], 0
            for other in range(cumulative.shape[2] - 1):
                state += cumulative[node, row, other] <= draws[turn, site]
            states[node, site] = state


def _rescaled(values: Floats) -> tuple[Floats, Floats]:
    scale = np.maximum(values.max((0, 1)), np.finfo(float).tiny)
    values /= scale
    return values, scale
