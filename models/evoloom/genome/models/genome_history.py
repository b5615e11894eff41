"""The `genome-history` model."""

from functools import partial
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.model import Model
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.genome.comparisons import polyploid_species
from evoloom.genome.duplicates import Paranome
from evoloom.genome.history import (
    FOCAL,
    PackedGenome,
    Polyploidy,
    dated_species,
    draw_species,
    simulate_packed,
)
from evoloom.genome.models import genome_history_report as report
from evoloom.genome.models.genome_history_files import genome_files, ks_text
from evoloom.genome.models.genome_history_report import Peaks, Sampled
from evoloom.genome.sequences import ESTIMATORS, Evolution
from evoloom.polyploidy import duplication_model
from evoloom.retention import MECHANISMS
from evoloom.retention.models._mechanisms import Mechanisms, with_default
from evoloom.trees import Tree

_TRUTH: dict[str, Any] = {"simulation": True, "truth": True}
_MORE: dict[str, Any] = {"simulation": True, "advanced": True}
_AGE: dict[str, Any] = {"soft": (0.1, 1.4), "bounds": (0.02, 1.9), "unit": "Ks", **_TRUTH}
_FATES = {
    "neofunctionalization": "Child is new",
    "subfunctionalization": "Subfunctionalized",
    "chain": "Subfunctionalized",
}


class _Events(Model):
    """The controls that come before the mechanism's."""

    wgd = p.switch(
        True,
        "A whole-genome duplication",
        doc="Doubles every gene once in the ancestry of species A.",
        **_TRUTH,
    )
    wgd_age = p.number(
        0.6,
        "Age of the WGD",
        shown=lambda model: model.wgd,
        doc="The older it is, the more species share it and the fewer of its pairs survive.",
        **_AGE,
    )
    fixation = p.number(
        0.3,
        "Fixation of its pairs",
        soft=(0, 1),
        bounds=(0, 10),
        symbol="γ",
        shown=lambda model: model.wgd or model.second_wgd_age is not None,
        doc="How fast a pair comes to be kept for good, against the loss of one copy.",
        **_TRUTH,
    )
    birth_rate = p.number(
        1.2,
        "Small-scale duplication",
        soft=(0, 2),
        bounds=(0, 20),
        unit="per Ks",
        doc="How often each gene gains a copy of its own, between WGDs.",
        **_TRUTH,
    )
    family = p.integer(
        1,
        "Family shown",
        bounds=(1, 50_000),
        soft=(1, 50),
        doc="Which gene family's true history and estimated tree are drawn.",
    )


class GenomeHistory(Mechanisms, _Events):
    """What does each method make of one genome whose history is known?

    The history comes from `draw_species`, `simulate_genome` and `evolve_sequences`. `fit_paranome`
    and the functions of the other topics then analyse it.

    Examples
    --------
    >>> GenomeHistory(families=200).run(within=0.01).summary["genes"]
    362
    """

    # Slower than on the other pages, where most of the fall is over within a few substitutions.
    neo_decay = with_default("neo_decay", 6)
    sub_excess = with_default("sub_excess", 15)
    sub_decay = with_default("sub_decay", 50)
    second_wgd_age = p.optional(
        "Age of another WGD",
        none="none",
        advanced=True,
        doc="Gives species A a second whole-genome duplication, this long ago.",
        **_AGE,
    )
    fractionation = p.number(
        2,
        "Loss after a WGD",
        soft=(0.3, 10),
        bounds=(0.01, 100),
        log=True,
        unit="per Ks",
        symbol="α",
        truth=True,
        doc="The higher it is, the sooner a WGD's pairs return to one copy.",
        **_MORE,
    )
    bias = p.number(
        0.7,
        "Fractionation bias",
        soft=(0.1, 1),
        bounds=(0.01, 1),
        symbol="ε",
        truth=True,
        doc="How often subgenome 2 keeps the gene, relative to subgenome 1.",
        **_MORE,
    )
    species = p.integer(
        6,
        "Species",
        bounds=(4, 10),
        soft=(4, 8),
        doc="The tips of the species tree, one of which is the outgroup.",
        **_MORE,
    )
    root_age = p.number(
        1,
        "Age of the root",
        soft=(0.3, 1.5),
        bounds=(0.1, 1.8),
        unit="Ks",
        doc="How long ago the outgroup parted from the other species.",
        **_MORE,
    )
    families = p.integer(
        5000,
        "Ancestral genes",
        bounds=(100, 50_000),
        soft=(300, 20_000),
        log=True,
        doc="Each founds one family; more of them give every method more to go on.",
        **_MORE,
    )
    codons = p.integer(
        300,
        "Codons a gene",
        bounds=(30, 3000),
        soft=(50, 1000),
        log=True,
        doc="Longer genes give more exact Ks and better gene trees.",
        **_MORE,
    )
    kappa = p.number(
        2,
        "Transition bias",
        soft=(0.5, 8),
        bounds=(0.1, 20),
        symbol="κ",
        truth=True,
        doc="How many times as fast a transition arises as each transversion.",
        **_MORE,
    )
    omega = p.number(
        0.2,
        "Ka/Ks",
        soft=(0.02, 1),
        bounds=(0, 2),
        symbol="ω",
        truth=True,
        doc="The lower it is, the more changes of amino acid selection removes.",
        **_MORE,
    )
    expression_rate = p.number(
        0.5,
        "Change of expression",
        soft=(0.05, 20),
        bounds=(0.001, 100),
        log=True,
        unit="per Ks",
        symbol="β",
        truth=True,
        doc="The higher it is, the sooner expression forgets the species tree.",
        **_MORE,
    )
    noise = p.number(
        0.1,
        "Noise in duplicates",
        soft=(0, 0.6),
        bounds=(0, 2),
        unit="log₁₀",
        doc="The error in each measurement of a duplicate's expression.",
        **_MORE,
    )
    estimator = p.choice(
        "corrected",
        "Estimate Ks by",
        ESTIMATORS,
        advanced=True,
        doc="Plain counting overstates Ks if transitions are common; likelihood is slow.",
    )
    max_age = p.number(
        0.4,
        "Oldest age for the hazard",
        soft=(0.1, 1),
        bounds=(0.05, 1.7),
        unit="Ks",
        advanced=True,
        doc="Laws of loss are fitted to younger pairs; keep it below the WGD's age.",
    )
    seed = p.seed()

    presets = {
        "No WGD": {"wgd": False},
        "Two WGDs": {"wgd_age": 0.9, "second_wgd_age": 0.25, "birth_rate": 0.5},
        "A young WGD": {"wgd_age": 0.2},
        "A WGD that leaves no peak": {"wgd_age": 1.3, "fixation": 0.02, "fractionation": 4},
        "Subfunctionalization": {"mechanism": "subfunctionalization"},
        "Short genes": {"codons": 60},
    }

    def _wgd_ages(self) -> list[float]:
        return sorted(age for age in (self.wgd and self.wgd_age, self.second_wgd_age) if age)

    @stage(cost=0.001, label="species tree")
    def tree(self, rng: np.random.Generator) -> Output[Tree]:
        tree = draw_species(self.species, self.root_age, rng)
        plain = dated_species(tree)
        return Output(
            tree,
            tables={"branches": plain.table()},
            trees={"species": plain.tree},
            truth={"outgroup_ks": tree.heights()[-1]},
        )

    @stage(
        cost=lambda model: 3e-6 * model.families * (1 + 2 * model.birth_rate**2),
        label="history",
    )
    def genome(self, tree: Tree, rng: np.random.Generator) -> Output[PackedGenome]:
        ages = self._wgd_ages()
        events = Polyploidy(ages, duplication_model(self.bias, self.fixation), self.fractionation)
        packed = simulate_packed(tree, self.birth_rate, self.hazard(), events, self.families, rng)
        genome, species = packed.unpack(), packed.species
        law = "exponential" if self.mechanism == "nonfunctionalization" else self.mechanism
        return Output(
            packed,
            summary={
                "genes": Value(int(np.count_nonzero(genome.species == 0)), f"Genes in {FOCAL}")
            },
            tables={
                "true_ages": report.true_ages(genome),
                "true_branches": species.table(),
                "true_wgds": {"age": np.array(genome.wgd_ages)},
            },
            trees={"true_species": species.tree},
            truth={
                "wgd_count": len(ages),
                "mechanism": MECHANISMS[law],
                "bias": self.bias,
                "fixation": self.fixation,
            },
        )

    @stage(cost=lambda model: 0.001 + 1e-6 * model.family, label="family")
    def shown(self, genome: PackedGenome) -> Output[int]:
        last = len(genome)
        index = min(self.family, last) - 1
        return Output(
            index,
            tables={"true_history": genome.unpack(index + 1).families[index].table()},
            notes=[f"There are only {last} families; the last is shown."]
            if self.family > last
            else [],
        )

    @stage(cost=lambda model, genome: 0.01 + 1e-9 * genome.event.size * model.codons)
    def sequences(self, genome: PackedGenome, rng: np.random.Generator) -> Output[Sampled]:
        evolve = Evolution(self.codons, self.kappa, self.omega, rng)
        return Output(report.sample_sequences(genome.unpack(), evolve))

    @stage(
        cost=lambda model, sequences: (
            0.02 + sequences.counted.size * (5e-3 if model.estimator == "likelihood" else 2e-6)
        ),
        label="Ks",
    )
    def paranome(
        self, genome: PackedGenome, sequences: Sampled, progress: Progress
    ) -> Output[Paranome]:
        return report.paranome(genome.unpack(), sequences, self.estimator, progress)

    @stage(
        stream=6,
        cost=lambda model, paranome: 0.06 + 3e-6 * len(paranome.pairs),
        label="Ks peaks",
    )
    def peaks(self, paranome: Paranome, rng: np.random.Generator) -> Output[Peaks | None]:
        return report.ks_peaks(paranome, self._wgd_ages(), rng)

    @stage(cost=0.2, when=lambda model, peaks: peaks is not None, label="Ks mixture")
    def mixture(self, peaks: Peaks) -> Output[None]:
        return report.ks_curves(peaks)

    @stage(cost=lambda model: 0.005 + 5e-5 * model.codons, label="tree from sequences")
    def sequence_tree(self, tree: Tree, sequences: Sampled) -> Output[None]:
        return report.sequence_tree(tree, sequences.single_copy)

    @stage(cost=lambda model, genome: 0.01 + 2e-7 * genome.event.size, label="gene tree")
    def gene_tree(self, genome: PackedGenome, sequences: Sampled, shown: int) -> Output[None]:
        return report.one_gene_tree(genome.unpack(), sequences.evolve, shown)

    @stage(
        cost=lambda model: 0.05 + 5e-6 * model.families,
        label="expression tree",
    )
    def expression_tree(self, tree: Tree, rng: np.random.Generator) -> Output[None]:
        return report.expression_tree(tree, self.families, self.expression_rate, rng)

    @stage(cost=0.1, label="hazard")
    def law(self, paranome: Paranome, progress: Progress) -> Output[None]:
        return report.fitted_hazard(paranome, self.codons, self.max_age, self.hazard(), progress)

    @stage(
        cost=lambda model, genome: 0.25 + 1e-5 * model.codons * genome.event.size / len(genome),
        label="reconciliation",
    )
    def gene_trees(
        self, genome: PackedGenome, sequences: Sampled, progress: Progress
    ) -> Output[None]:
        return report.gene_trees(genome.unpack(), sequences.evolve, progress)

    @stage(
        cost=lambda model, genome: (
            0.35 + len(genome) * (3e-5 + 5e-7 * 2 ** polyploid_species(genome.species).size)
        ),
        label="polyploid loss",
    )
    def polyploid_loss(
        self, genome: PackedGenome, rng: np.random.Generator, progress: Progress
    ) -> Output[None]:
        return report.polyploid_loss(genome.unpack(), rng, progress)

    @stage(cost=0.2, label="duplicate fates")
    def fates(
        self, genome: PackedGenome, paranome: Paranome, rng: np.random.Generator, progress: Progress
    ) -> Output[None]:
        mechanism = self.released if self.mechanism == "transition" else self.mechanism
        fate = _FATES.get(mechanism, "Conserved")
        return report.duplicate_fates(
            genome.unpack(), paranome, self.hazard(mechanism), fate, self.noise, rng, progress
        )

    # These two run where their inputs are, so their files share the genome rather than copy it.
    @stage(cost=1e-4, label="genome files")
    def genome_files(
        self, genome: PackedGenome, sequences: Sampled, rng: np.random.Generator
    ) -> Output[None]:
        return genome_files(genome, sequences.evolve, int(rng.integers(2**63)))

    @stage(cost=1e-4, label="Ks file")
    def ks_file(self, genome: PackedGenome, paranome: Paranome) -> Output[None]:
        return Output(files={"paralog-ks.csv": partial(ks_text, genome, paranome)})
