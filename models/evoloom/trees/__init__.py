"""The array-backed tree, and what every topic does with trees."""

from evoloom.trees.newick import parse_newick
from evoloom.trees.tree import Tree, node_order

__all__ = ["Tree", "node_order", "parse_newick"]
