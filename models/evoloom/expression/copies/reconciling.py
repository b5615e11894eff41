"""From users' gene trees and species tree to a forest, with the table's help in naming species."""

from dataclasses import replace
from functools import partial

import numpy as np

from evoloom.core.errors import InputError
from evoloom.core.parallel import lots, parallel_map, within_task
from evoloom.core.progress import Progress, silent
from evoloom.core.reading import leave_out
from evoloom.expression.copies.forest import TREES_IN_LOT, GeneForest, check_nodes, joined, laid_out
from evoloom.expression.samples import Samples, distinct, listed
from evoloom.families import DatedGeneTree, Doubt, SpeciesTree, reconcile, species_finder
from evoloom.families.gene_names import GeneMap, SpeciesFinder
from evoloom.families.readers import GeneTrees
from evoloom.families.species import is_dated, species_tree, undated_species_tree
from evoloom.trees import Tree


def rooted_species(tree: Tree) -> SpeciesTree:
    return species_tree(tree) if is_dated(tree) else undated_species_tree(tree)


def as_in_tree(samples: Samples, species: SpeciesTree) -> Samples:
    """With species spelled as the tree spells them, where only case or punctuation differ."""
    find, names = species_finder(species), samples.species.tolist()
    spelled = [name if (tip := find.tip_of(name)) is None else find.names[tip] for name in names]
    return replace(samples, species=np.array(spelled))


def gene_species(
    trees: GeneTrees, species: SpeciesTree, gene_map: GeneMap | None, samples: Samples
) -> SpeciesFinder:
    """As `species_finder`. Where names do not tell, a gene is of the one species that has it."""
    genes = trees.sample_of_genes()
    find = species_finder(species, gene_map, genes, tagged=trees.species)
    named = (
        find.at_end(g, "start") is not None or find.at_end(g, "end") is not None for g in genes
    )
    if gene_map or find.tagged or all(named):
        return find
    names = np.array(distinct(samples.species))
    has = np.array([~np.isnan(samples.values[:, samples.species == n]).all(axis=1) for n in names])
    if (own := has.sum(axis=0) == 1).any():
        owners = names[has.argmax(axis=0)[own]].tolist()
        find.tagged = dict(zip(samples.genes[own].tolist(), owners, strict=True))
        find.rule = f"the expression table, or else {find.rule}"
    return find


def _reconciled(
    task: tuple[GeneTrees, SpeciesFinder],
    species: SpeciesTree,
    doubt: Doubt | None,
    use_lengths: bool,
) -> tuple[GeneForest | None, dict[str, str], int]:
    """Their forest, the reason for each tree that is not in it, and the genes of the others."""
    (trees, find), refused, used = task, dict[str, str](), list[tuple[str, DatedGeneTree]]()
    for place, genes in trees.mapped(range(len(trees.names)), species, find, doubt=doubt):
        within_task(place / len(trees.names))
        if isinstance(genes, str):
            refused[trees.names[place]] = genes
        else:
            used.append((trees.names[place], reconcile(genes, species)))
    size = sum(found.tree.n_tips for _, found in used)
    return laid_out(used, species, use_lengths), refused, size


def reconciled_forest(
    trees: GeneTrees,
    species: SpeciesTree,
    find: SpeciesFinder,
    doubt: Doubt | None,
    use_lengths: bool = True,
    progress: Progress = silent,
) -> GeneForest:
    """`gene_forest` of the most parsimonious reconciliations. It reports the trees not used."""
    trees.check_species(find)
    check_nodes(sum(2 * tree.n_tips - 1 for tree in trees.trees))

    def task(lot: range) -> tuple[GeneTrees, SpeciesFinder]:
        own = GeneTrees([trees.names[i] for i in lot], [trees.trees[i] for i in lot], {})
        return own, find.limited_to(gene for tree in own.trees for gene in tree.tip_names)

    work = partial(_reconciled, species=species, doubt=doubt, use_lengths=use_lengths)
    done = parallel_map(work, map(task, lots(len(trees.names), TREES_IN_LOT)), progress)
    forests, reasons, sizes = zip(*done, strict=True)
    refused = {name: reason for some in reasons for name, reason in some.items()}
    if len(refused) == len(trees.names):
        raise InputError(next(iter(refused.values())))
    forest = joined(forests)
    if refused:
        reason = next(iter(refused.values()))
        leave_out(f"{len(refused):,} gene trees were not used: {listed(refused, 3)}. {reason}")
    if alone := sum(sizes) - np.count_nonzero(forest.is_tip):
        leave_out(f"{alone:,} genes have no orthologue in their tree, and were not used.")
    return forest
