"""Coding sequences for every living gene of a genome, and their Ks."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress, silent
from evoloom.families.history import GENE, LOSS
from evoloom.genome.history import Genome
from evoloom.numerics.leaping import State, step, take_draws, uniform
from evoloom.paralogs import CodonModel, fit_pair, genetic_code, nei_gojobori
from evoloom.paralogs.frames import fasta
from evoloom.paralogs.pairwise import PairFit, fit_pairs, jukes_cantor, path_steps

MAX_CODONS = 150_000_000
MAX_FITTED_PAIRS = 500_000
ORTHOLOGS = 300
_GUIDE = 256  # slices of a draw, each with the first codon that it can give
ESTIMATORS = {
    "corrected": "Counting, corrected for κ",
    "counting": "Counting (Nei–Gojobori)",
    "likelihood": "Likelihood",
}
CODE = genetic_code("standard")


@dataclass(frozen=True, eq=False)
class Sequences:
    """The coding sequence of every living gene.

    Attributes
    ----------
    genome : Genome
        Their history.
    states : array (genes, codons)
        The number of each sense codon, in the order of the genome's genes.
    rows : array (genes,)
        Each gene's row of `states`. If only some were evolved, the others' lie past its end.
    """

    genome: Genome
    states: Array
    rows: Ints

    def of(self, genes: Ints) -> Array:
        return self.states[self.rows[genes]]

    def alignment(self, family: int) -> dict[str, str]:
        genes = self.genome.members(family)
        spelled = map(CODE.spell, self.of(genes))
        return dict(zip(self.genome.names_of(genes).tolist(), spelled, strict=True))

    def fasta(self, genes: Ints) -> str:
        return fasta(self.genome.names_of(genes).tolist(), self.of(genes), CODE)

    def single_copy(self, most: int) -> Array:
        """(species, codons): end to end, up to `most` families with one gene in every species."""
        return np.array([self.of(genes).ravel() for genes in self.genome.single_copies(most)])

    def fit_orthologs(self) -> PairFit:
        """One likelihood fit to the founders' genes in the focal species and the outgroup."""
        first, second = (self.of(genes).ravel() for genes in self.genome.orthologs(ORTHOLOGS))
        return fit_pair(first, second, CODE, "MG", "equal")

    def ks(
        self, pairs: Ints, estimator: str, orthologs: PairFit, progress: Progress = silent
    ) -> Floats:
        """Each pair's Ks, NaN if saturated."""
        if estimator == "likelihood":
            check_limit(pairs.shape[1], MAX_FITTED_PAIRS, "Pairs to fit", "Estimate by counting.")
            fits = fit_pairs([*self.of(pairs.T)], CODE, "MG", "equal", progress)
            return np.array([np.nan if fit.saturated else fit.ks for fit in fits])
        counted = self.counted_ks(pairs)
        return counted if estimator == "counting" else corrected_ks(counted, orthologs)

    def counted_ks(self, pairs: Ints) -> Floats:
        """`nei_gojobori`'s Ks for all pairs at once: its counts are sums over codons."""
        changes, rows = CODE.changes, np.ascontiguousarray(self.rows[pairs])
        silent = np.bincount(changes.source, ~changes.nonsynonymous, CODE.size)
        possible = np.bincount(changes.source, minlength=CODE.size)
        terms = [path_steps(CODE)[0], *(np.add.outer(one, one) for one in (silent, possible))]
        assert (rows < len(self.states)).all()
        differences, silent, possible = _sum_over_codons(self.states, rows, np.stack(terms, -1))
        return jukes_cantor(differences, 3 * self.states.shape[1] * silent / possible)


def corrected_ks(counted: Floats, orthologs: PairFit) -> Floats:
    """Counting overstates Ks when transitions are common.

    This undoes that, by inverting the count that is expected at the `orthologs`' κ and ω.
    """
    model, grid = CodonModel.of(CODE), np.linspace(0, 2, 41) ** 2
    chain = model.branch(orthologs.kappa, 1.0, orthologs.ka / orthologs.ks)
    joints = model.frequencies[:, None] * chain.transitions(grid)
    expected = np.array([nei_gojobori(joint, CODE).ks for joint in joints])
    known = np.isfinite(expected)
    return np.interp(counted, expected[known], grid[known], right=np.nan)


@kernel
def _sum_over_codons(states: Array, pairs: Ints, terms: Floats) -> Floats:
    """(3, pairs): the three `terms` of each column's two codons, added up along the gene."""
    sums = np.empty((3, pairs.shape[1]))
    for pair in range(pairs.shape[1]):
        first = second = third = 0.0
        one, other = states[pairs[0, pair]], states[pairs[1, pair]]
        for site in range(states.shape[1]):
            a, b = one[site], other[site]
            first, second = first + terms[a, b, 0], second + terms[a, b, 1]
            third += terms[a, b, 2]
        sums[0, pair], sums[1, pair], sums[2, pair] = first, second, third
    return sums


def evolve_sequences(
    genome: Genome,
    codons: int,
    kappa: float,
    omega: float,
    rng: np.random.Generator,
    genes: Ints | None = None,
) -> Sequences:
    """Muse and Gaut's codon model with equal base frequencies, one clock and no indels.

    A genome has too many branches for a transition matrix each, so changes are drawn one by one.

    Parameters
    ----------
    genome : Genome
        From `simulate_genome`.
    codons : int
        The length of every gene.
    kappa, omega : float
        The transition bias, and Ka/Ks.
    rng : numpy.random.Generator
        The source of randomness.
    genes : array of int, optional
        Evolve only these, which is faster. They come out as they would with all the others.

    Returns
    -------
    Sequences
        An aligned sequence for every living gene.

    References
    ----------
    Muse and Gaut 1994.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import genome, polyploidy, retention
    >>> rng = np.random.default_rng(1)
    >>> tree, loss = genome.draw_species(4, 1.0, rng), retention.exponential_loss(10)
    >>> wgd = genome.Polyploidy([0.6], polyploidy.duplication_model(), 1.0)
    >>> history = genome.simulate_genome(tree, 0.2, loss, wgd, 200, rng)
    >>> sequences = genome.evolve_sequences(history, 100, 2.0, 0.2, rng)
    >>> round(float(sequences.fit_orthologs().ks), 1)  # the age of the root
    1.0
    """
    remedy = "Use fewer families or shorter genes."
    largest = int(np.diff(genome.families.starts).max())
    check_limit((genome.genes.size + largest) * codons, MAX_CODONS, "Genes × codons", remedy)
    model, run = CodonModel.of(CODE), genome.families
    # Two branches, each with half of it, make a pair's Ks.
    rates = model.branch(kappa, 0.5, 0.5 * omega).generator
    fastest = -rates.diagonal().min()
    jumps = (np.eye(CODE.size) + rates / fastest).cumsum(axis=1)
    jumps[:, -1] = 1
    means = run.time - run.time.take(genome.parent)
    means[run.starts[:-1]] = 0
    means *= fastest * codons
    means *= run.event != LOSS
    trials = rng.poisson(np.maximum(means, 0, out=means))
    # With equal base frequencies, all codons are equally common.
    founders = rng.integers(CODE.size, size=(len(run), codons), dtype=np.uint8)
    chosen = np.zeros(genome.genes.size, bool)
    chosen[slice(None) if genes is None else genes] = True
    genes = np.flatnonzero(chosen)
    rows = np.full(chosen.size, genes.size)
    rows[genes] = np.arange(genes.size)
    family, living = (np.empty((n, codons), np.uint8) for n in (largest, genes.size))
    guide = np.array([np.searchsorted(row, np.arange(_GUIDE) / _GUIDE, "right") for row in jumps])
    draws = take_draws(rng, int(trials.sum()))
    lineages = run.starts, run.parent, run.event, genome.ancestry(genes)
    _mutate(*lineages, trials, jumps, guide.astype(np.uint8), *draws, founders, family, living)
    return Sequences(genome, living, rows)


@dataclass(frozen=True, eq=False)
class Evolution:
    """All that decides a genome's sequences, so that they need not be kept."""

    codons: int
    kappa: float
    omega: float
    rng: np.random.Generator

    def __call__(self, genome: Genome, genes: Ints) -> Sequences:
        rng = deepcopy(self.rng)
        return evolve_sequences(genome, self.codons, self.kappa, self.omega, rng, genes)


@kernel
def _mutate(
    starts: Ints,
    parent: Ints,
    event: Ints,
    wanted: Bools,
    trials: Ints,
    jumps: Floats,
    guide: Ints,
    state: State,
    maps: Array,
    founders: Array,
    states: Array,
    living: Array,
) -> None:
    """`states` holds one family's lineages at a time. Those not `wanted` are leapt over."""
    codons, gene, passed = states.shape[1], 0, 0
    for family in range(starts.size - 1):
        for row in range(starts[family + 1] - starts[family]):
            segment = starts[family] + row
            if not wanted[segment]:
                passed += trials[segment]
                continue
            power = 0
            while passed:
                if passed & 1:
                    state = step(state, maps, power)
                passed, power = passed >> 1, power + 1
            source = states[parent[segment]] if row else founders[family]
            own = states[row]
            for site in range(codons):
                own[site] = source[site]
            for _ in range(trials[segment]):
                state = step(state, maps, 0)
                place = uniform(state) * codons
                site = int(place)
                old, draw = own[np.uint64(site)], place - site
                new = np.uint64(guide[old, np.uint64(int(draw * _GUIDE))])
                while jumps[old, new] <= draw:
                    new += np.uint64(1)
                own[np.uint64(site)] = new
            if event[segment] == GENE:
                for site in range(codons):
                    living[gene, site] = own[site]
                gene += 1
