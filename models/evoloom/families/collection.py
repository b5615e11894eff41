"""Many gene families, read or simulated, mapped onto one species tree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evoloom.core.errors import InputError, check_limit
from evoloom.families.gene_trees import MappedTree, map_gene_tree
from evoloom.families.history import DatedGeneTree, GeneHistory, simulate_families
from evoloom.families.likelihood import Rates
from evoloom.families.species import SpeciesTree
from evoloom.io.trees import read_trees
from evoloom.trees import Tree

MAX_FAMILIES = 50_000


def read_gene_trees(source: Any) -> list[Tree]:
    """Gene trees from a Newick or NEXUS file, text, a Tree or a list of those."""
    many = isinstance(source, list | tuple)
    trees = [t for one in (source if many else [source]) for t in read_trees(one, MAX_FAMILIES + 1)]
    check_limit(len(trees), MAX_FAMILIES, "Gene trees", "Use a sample of them.")
    return trees


def map_numbered(
    tree: Tree, number: int, species: SpeciesTree, find: Callable[[str], int], **options: Any
) -> MappedTree:
    """As `map_gene_tree`, but an error says which tree of the file it is about."""
    try:
        return map_gene_tree(tree, species, find, **options)
    except InputError as error:
        raise InputError(f"Gene tree {number}: {error}") from None


def map_simulated(observed: DatedGeneTree, species: SpeciesTree) -> MappedTree:
    """A simulated tree knows its genes' species, whatever they are called."""
    tree = observed.tree
    at_tips = dict(zip(tree.tip_names, observed.branch.tolist(), strict=False))
    return map_gene_tree(tree, species, at_tips.__getitem__)


def families_with_trees(
    species: SpeciesTree, rates: Rates, count: int, rng: np.random.Generator
) -> list[GeneHistory]:
    """The first `count` families that have two genes or more; the same whatever `count` is."""
    found: list[GeneHistory] = []
    for _ in range(200 + count):
        batch = simulate_families(
            species, rates.birth, rates.death, 64, rng, transfer=rates.transfer
        )
        found += [batch[i] for i in np.flatnonzero(batch.sizes() >= 2)[: count - len(found)]]
        if len(found) == count:
            return found
    raise InputError("Almost every family dies out. Lower the loss rate.")
