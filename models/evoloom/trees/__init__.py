"""The array-backed tree, and what every topic does with trees.

The modules `pruning`, `parsimony`, `least_squares`, `moves` and `balance` are imported by name.
"""

from evoloom.trees.compare import (
    absent_from,
    consensus,
    count_splits,
    missed_share,
    node_splits,
    robinson_foulds,
    splits,
    with_support,
)
from evoloom.trees.edit import (
    midpoint_root,
    reorder_tips,
    reroot,
    resolve,
    root_on,
    subset,
    unroot,
    without_knuckles,
)
from evoloom.trees.generate import (
    SHAPES,
    balanced,
    beta_splitting,
    birth_death,
    caterpillar,
    coalescent,
    random_tree,
    relax_clock,
    star,
    with_height,
    yule,
)
from evoloom.trees.joining import Joins, agglomerate, count_joined_splits, neighbor_joining
from evoloom.trees.newick import parse_newick
from evoloom.trees.tree import Tree, node_order

__all__ = [
    "SHAPES",
    "Joins",
    "Tree",
    "absent_from",
    "agglomerate",
    "balanced",
    "beta_splitting",
    "birth_death",
    "caterpillar",
    "coalescent",
    "consensus",
    "count_joined_splits",
    "count_splits",
    "midpoint_root",
    "missed_share",
    "neighbor_joining",
    "node_order",
    "node_splits",
    "parse_newick",
    "random_tree",
    "relax_clock",
    "reorder_tips",
    "reroot",
    "resolve",
    "robinson_foulds",
    "root_on",
    "splits",
    "star",
    "subset",
    "unroot",
    "with_height",
    "with_support",
    "without_knuckles",
    "yule",
]
