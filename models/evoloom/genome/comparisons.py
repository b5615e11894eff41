"""What is compared between the species: gene trees, and the pillars of a WGD."""

from functools import partial

import numpy as np

from evoloom.core.arrays import Array, Bools, Ints
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress
from evoloom.families import count_events, map_gene_tree
from evoloom.families.collection import map_simulated
from evoloom.families.gene_trees import MappedTree
from evoloom.families.history import DUPLICATION, WGD, GeneHistory
from evoloom.families.species import SpeciesTree
from evoloom.genome.history import Genome, dated_species
from evoloom.genome.sequences import Sequences
from evoloom.phylogeny import read_alignment, sequence_distances
from evoloom.trees import Tree, neighbor_joining

GENE_TREES, LARGEST_FAMILY = 150, 200
_BREAKS = 0.02  # the chance that a genome's contigs end before a pillar


def joined_tree(alignment: dict[str, str]) -> Tree:
    distances = sequence_distances(read_alignment(alignment), "K80")
    return neighbor_joining(distances.matrix, distances.names)


def gene_tree(alignment: dict[str, str], species: SpeciesTree) -> MappedTree:
    return map_gene_tree(joined_tree(alignment), species, root=True)


def tree_families(genome: Genome) -> Ints:
    """The first families that are of a size for a gene tree."""
    sizes = genome.copy_numbers.sum(axis=1)
    return np.flatnonzero((sizes >= 4) & (sizes <= LARGEST_FAMILY))[:GENE_TREES]


def count_duplications(
    sequences: Sequences, families: Ints, progress: Progress
) -> tuple[list[Tree], Ints]:
    """The families' estimated trees, and (families, 4) counts of their duplications.

    The counts are of those that happened, that left genes on both sides, and that parsimony finds
    in the true tree and in the estimated one.
    """
    genome, species = sequences.genome, dated_species(sequences.genome.tree)
    tasks = [(genome.families[one], sequences.alignment(one)) for one in families.tolist()]
    found = parallel_map(partial(_duplications, species), tasks, progress)
    return [tree for tree, _ in found], np.array([counts for _, counts in found])


def _duplications(
    species: SpeciesTree, family: tuple[GeneHistory, dict[str, str]]
) -> tuple[Tree, list[int]]:
    history, genes = family[0], gene_tree(family[1], species)
    truth = history.observed()
    assert truth is not None
    return genes.tree, [
        history.event_counts()[0],
        int(np.isin(truth.event, (DUPLICATION, WGD)).sum()),
        count_events(map_simulated(truth, species), species)[0],
        count_events(genes, species)[0],
    ]


def polyploid_species(species: SpeciesTree) -> Ints:
    """The tips that descend from the youngest WGD."""
    youngest = int(np.argmax(species.is_wgd))
    below = np.array(species.ancestor[youngest])[: species.tree.n_tips] == youngest
    return np.flatnonzero(below & species.is_wgd.any())


def pillars_of(genome: Genome) -> Ints:
    """(pillars, polyploid species, subgenomes): each gene's number, or −1 if it was lost.

    Pillars are the founders' lineages. Those that a species lacks altogether are left out.
    """
    tips, copy = polyploid_species(genome.families.species), genome.homoeolog[genome.genes]
    genes = np.flatnonzero((copy >= 0) & (genome.families.born[genome.genes] <= 0))
    pillars = np.full((copy.max() // 2 + 1, tips.size, 2), -1)
    pillars[copy[genes] // 2, np.searchsorted(tips, genome.species[genes]), copy[genes] % 2] = genes
    return pillars[pillars.max(axis=2).min(axis=1) >= 0]


def _places(kept: Bools, rng: np.random.Generator) -> Ints:
    """Each subgenome keeps the ancestral order, in contigs that end at random."""
    gaps = (rng.random(kept.shape[:2]) < _BREAKS).cumsum(axis=0)[..., None]
    return np.where(kept, kept.cumsum(axis=0) + gaps + (2 * len(kept) + 2) * np.arange(2), -1)


def lay_out(genome: Genome, pillars: Ints, rng: np.random.Generator) -> tuple[Ints, Array, Ints]:
    """The places, names and subgenomes of the `pillars`' genes, with copies in random order."""
    subgenome = np.argsort(rng.random(pillars.shape), axis=2)
    places = np.take_along_axis(_places(pillars >= 0, rng), subgenome, axis=2)
    genes = np.take_along_axis(np.append(genome.names, "")[pillars], subgenome, axis=2)
    return places, genes, subgenome
