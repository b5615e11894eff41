"""Many gene families, read or simulated, mapped onto one species tree."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom.core.errors import InputError, check_limit
from evoloom.core.reading import leave_out, tell
from evoloom.families.gene_trees import MappedTree, map_gene_tree
from evoloom.families.history import DatedGeneTree, GeneHistory, simulate_families
from evoloom.families.likelihood import Rates
from evoloom.families.species import SpeciesTree
from evoloom.io import files
from evoloom.io.trees import read_named_trees, read_trees
from evoloom.trees import Tree
from evoloom.trees.edit import keep_tips

MAX_FAMILIES = 50_000
_SAMPLED_TREES, _SAMPLED_GENES = 200, 20
_LOST = re.compile(r".*\*LOST|loss")  # the stubs that Notung and Treerecs put where a gene was lost
_TAGGED_TIP = re.compile(r"[(,]\s*([^\s()\[\],:;']+)(?::[^\s()\[\],]*)?\[&&NHX[^\]]*?:S=([^:\]]+)")


@dataclass(frozen=True, eq=False)
class GeneTrees:
    """Families by name, with the species that the file itself gives for any genes."""

    names: Sequence[str]
    trees: Sequence[Tree]
    species: Mapping[str, str]

    def sample_of_genes(self) -> list[str]:
        """Enough names, from all over the collection, to tell how genes are named."""
        trees = self.trees[:: 1 + len(self.trees) // _SAMPLED_TREES]
        return [n for tree in trees for n in tree.tip_names[:: 1 + tree.n_tips // _SAMPLED_GENES]]

    def mapped(
        self,
        places: Iterable[int],
        species: SpeciesTree,
        find: Callable[[str], int],
        **options: Any,
    ) -> Iterator[tuple[int, MappedTree | str]]:
        """Each of these families by `map_gene_tree`, or else the reason why it cannot be used."""
        for place in places:
            try:
                yield place, map_gene_tree(self.trees[place], species, find, **options)
            except InputError as error:
                yield place, str(error)


def read_gene_trees(source: Any) -> GeneTrees:
    """Gene trees from Newick or NEXUS files, a folder or zip of them, text, a Tree or a list.

    A tree that was already reconciled loses its stubs for lost genes, and NHX `S=` tags are kept.
    """
    sources = source if isinstance(source, list | tuple) else [source]
    named: list[tuple[str, Tree]] = []
    for one in sources:
        if _in_memory(one):
            named += [(str(n), tree) for n, tree in enumerate(read_trees(one), len(named) + 1)]
        else:
            named += read_named_trees(one)
    check_limit(len(named), MAX_FAMILIES, "Gene trees", "Use a sample of them.")
    names, trees, stubs = [], [], 0
    for name, tree in named:
        living = np.array([not _LOST.fullmatch(gene) for gene in tree.tip_names])
        if not living.any():
            leave_out(f"The gene tree {name} has no living gene, and is not used.")
            continue
        stubs += int(np.count_nonzero(~living))
        names.append(name)
        trees.append(tree if living.all() else keep_tips(tree, np.flatnonzero(living)))
    if not trees:
        raise InputError("No gene tree has a living gene. Give trees of genes.")
    if stubs:
        leave_out(
            f"Tips that only mark a lost gene are not genes: {stubs:,}. Losses are recounted."
        )
    tell("Families", len(trees))
    tell("Genes", sum(tree.n_tips for tree in trees))
    return GeneTrees(names, trees, {g: s for one in sources for g, s in _species_tags(one)})


def _in_memory(source: Any) -> bool:
    return isinstance(source, Tree) or (type(source) is str and source.lstrip()[:1] in ("(", "["))


def _species_tags(source: Any) -> Iterator[tuple[str, str]]:
    """A `Tree` keeps no comments, so NHX tags are taken from the text."""
    for member in [] if _in_memory(source) else files.members(source):
        with suppress(InputError):  # a file that is not text has already been reported
            text = files.read_text(member)
            yield from _TAGGED_TIP.findall(text) if "[&&NHX" in text else ()


def map_simulated(observed: DatedGeneTree, species: SpeciesTree) -> MappedTree:
    """A simulated tree knows its genes' species, whatever they are called."""
    tree = observed.tree
    at_tips = dict(zip(tree.tip_names, observed.branch.tolist(), strict=False))
    return map_gene_tree(tree, species, at_tips.__getitem__)


def map_history(history: GeneHistory, species: SpeciesTree) -> MappedTree:
    """The tree of the living genes of a family that has some."""
    observed = history.observed()
    assert observed is not None
    return map_simulated(observed, species)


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
