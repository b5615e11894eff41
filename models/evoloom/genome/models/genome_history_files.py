"""A simulated genome's large downloads. Their sequences are made only when they are written."""

from functools import partial

import numpy as np

from evoloom.core.result import Output
from evoloom.genome.duplicates import Paranome
from evoloom.genome.history import PackedGenome
from evoloom.genome.layout import annotate
from evoloom.genome.sequences import Evolution
from evoloom.io.writers import csv_text


def genome_files(packed: PackedGenome, evolve: Evolution, seed: int) -> Output[None]:
    """The focal species and the outgroup, as a genome project would publish them."""
    files = {"paralog-pairs.fasta": partial(_pairs_fasta, packed, evolve)}
    for name, tip in ("genome", 0), ("outgroup", packed.tree.n_tips - 1):
        files[f"{name}-cds.fasta"] = partial(_species_fasta, packed, evolve, tip)
        files[f"{name}.gff"] = partial(_gff, packed, tip, evolve.codons, seed)
    return Output(files=files)


def _pairs_fasta(packed: PackedGenome, evolve: Evolution) -> str:
    """The families that have exactly two genes, so that no name repeats."""
    genome = packed.unpack()
    genes = np.flatnonzero((genome.species == 0) & (genome.copy_numbers[genome.family, 0] == 2))
    return evolve(genome, genes).fasta(genes)


def _species_fasta(packed: PackedGenome, evolve: Evolution, tip: int) -> str:
    genome = packed.unpack()
    genes = np.flatnonzero(genome.species == tip)
    return evolve(genome, genes).fasta(genes)


def _gff(packed: PackedGenome, tip: int, codons: int, seed: int) -> str:
    return annotate(packed.unpack(), tip, codons, seed).gff()


def ks_text(packed: PackedGenome, found: Paranome) -> str:
    """wgd's layout."""
    genome, node, values = packed.unpack(), found.pairs.node, found.pairs.ks()
    assert node is not None
    family, (first, second) = genome.family[found.genes[0]] + 1, genome.names[found.genes]
    return csv_text(
        {"Family": family, "Node": node, "Paralog1": first, "Paralog2": second, "Ks": values}
    )
