"""Statistics of a rooted tree's shape and timing."""

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.trees.tree import Tree


def sackin(tree: Tree) -> int:
    """The number of branches from the root to a tip, summed over tips."""
    return int(tree.sizes()[:-1].sum())


def colless(tree: Tree) -> int:
    """The difference in size between sister clades, summed over the nodes with two children."""
    size, above = tree.sizes(), tree.parent[:-1]
    paired = np.bincount(above)[above] == 2
    return int(np.abs(2 * size[:-1] - size[above])[paired].sum()) // 2


def cherries(tree: Tree) -> int:
    """The number of clades of two tips."""
    return int(np.count_nonzero(tree.sizes() == 2))


def lineages_through_time(tree: Tree) -> tuple[Floats, Ints]:
    """The depths at which lineages split, from the root on, and their number just after each."""
    depths = tree.depths()[tree.n_tips :]
    order = np.argsort(depths, kind="stable")
    added = np.bincount(tree.parent[:-1])[tree.n_tips :] - 1
    return depths[order], 1 + np.cumsum(added[order])


def gamma_statistic(tree: Tree) -> float:
    """Pybus and Harvey's γ: standard normal for a Yule tree, positive if splits are recent.

    It needs a clock tree of at least three tips.
    """
    depths, lineages = lineages_through_time(tree)
    splits = np.repeat(depths, np.diff(lineages, prepend=1))
    waits = np.diff(splits, append=tree.depths().max())
    elapsed = np.cumsum(np.arange(2, tree.n_tips + 1) * waits)
    return float((elapsed[:-1].mean() / elapsed[-1] - 0.5) * np.sqrt(12 * (tree.n_tips - 2)))
