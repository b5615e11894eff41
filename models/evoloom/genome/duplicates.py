"""The focal species' duplicates: their Ks, and their expression."""

from dataclasses import dataclass, replace

import numpy as np

from evoloom import ks
from evoloom.core.arrays import Floats, Ints
from evoloom.core.progress import Progress, silent
from evoloom.expression import (
    FATES,
    simulate_triplets,
)
from evoloom.expression.fates.triplets import Triplets
from evoloom.genome.history import FOCAL, Genome
from evoloom.genome.sequences import Sequences
from evoloom.ks.nodes import cluster_nodes
from evoloom.retention import Hazard

TISSUES = 6
_SYNONYMOUS_SITES = 0.75  # in a codon, about
_MOST_TRIPLETS = 200


@dataclass(frozen=True, eq=False)
class Paranome:
    """Every pair of paralogs in the focal species, and its Ks to the outgroup."""

    genes: Ints  # (2, pairs)
    pairs: ks.KsPairs
    outgroup_ks: float

    def smoothed(self, codons: int) -> ks.KsPairs:
        """The pairs, with the gaps filled that genes of one length leave between values of Ks."""
        offsets = np.random.default_rng(0).uniform(-0.5, 0.5, len(self.pairs))
        spread = self.pairs.ks() + offsets / (_SYNONYMOUS_SITES * codons)
        return replace(self.pairs, estimates={"Ks": spread})


def fit_paranome(
    sequences: Sequences, estimator: str = "corrected", progress: Progress = silent
) -> Paranome:
    """Estimate every pair's Ks, and find duplication nodes by clustering as for a real genome.

    Parameters
    ----------
    sequences : Sequences
        From `evolve_sequences`.
    estimator : str
        "counting", "corrected" for the transition bias, or "likelihood".
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    Paranome
        The focal species' `pairs`, as the Ks functions take them, their `genes` as (2, pairs), and
        the `outgroup_ks`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import genome, polyploidy, retention
    >>> rng = np.random.default_rng(1)
    >>> tree, loss = genome.draw_species(4, 1.0, rng), retention.exponential_loss(10)
    >>> wgd = genome.Polyploidy([0.6], polyploidy.duplication_model(), 1.0)
    >>> history = genome.simulate_genome(tree, 0.2, loss, wgd, 200, rng)
    >>> found = genome.fit_paranome(genome.evolve_sequences(history, 100, 2.0, 0.2, rng))
    >>> round(float(np.nanmedian(found.pairs.ks())), 1)  # the age of the WGD
    0.6
    """
    genes, orthologs = sequences.genome.paralog_pairs(), sequences.fit_orthologs()
    values = sequences.ks(genes, estimator, orthologs, progress)
    return paranome_of(sequences.genome, genes, values, orthologs.ks)


def paranome_of(genome: Genome, genes: Ints, values: Floats, outgroup_ks: float) -> Paranome:
    family = genome.family[genes[0]]
    node = cluster_nodes(values, family, *genes) if values.size else family
    pairs = ks.KsPairs(f"species {FOCAL}", {"Ks": values}, family=family, node=node)
    return Paranome(genes, pairs, outgroup_ks)


def settled_share(hazard: Hazard, ages: Floats) -> Floats:
    """How far a falling hazard has fallen: the share of surviving pairs that have found a use."""
    rates = hazard.rate(grid := np.linspace(0, 2, 401) ** 2)
    highest = np.maximum.accumulate(rates)
    return np.interp(ages, grid, (highest - rates) / (highest[-1] - rates[-1] + 1e-9))


def express_duplicates(
    genome: Genome,
    found: Paranome,
    hazard: Hazard,
    fate: str,
    noise: float,
    rng: np.random.Generator,
) -> tuple[Ints, Ints, Triplets] | None:
    """Give expression to the pairs that have one ortholog in the outgroup.

    Returns their rows, true fates and measured expression, or None if they are too few. A pair is
    conserved until its `hazard` falls, and then has `fate`.
    """
    estimates = found.pairs.ks()
    copies = genome.copy_numbers[genome.family[found.genes[0]]]
    ages = genome.age(genome.common_ancestors(found.genes))
    relative = ages / genome.tree.heights()[-1]
    usable = (copies[:, 0] == 2) & (copies[:, -1] == 1) & (relative < 1) & np.isfinite(estimates)
    rows = np.flatnonzero(usable)[:_MOST_TRIPLETS]
    if rows.size < len(FATES):
        return None
    fates = FATES.index(fate) * (rng.random(rows.size) < settled_share(hazard, ages[rows]))
    simulated = simulate_triplets(rows.size, TISSUES, rng, relative[rows], fates)
    # The classifiers get ages from Ks, as they would from real data.
    known_ages = np.clip(estimates[rows] / found.outgroup_ks, 0.01, 1)
    return rows, fates, Triplets(simulated.measured(noise, rng).values, known_ages, fates=fates)
