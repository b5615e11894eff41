"""The `family-expression` model: what became of each copy's expression?"""

from dataclasses import replace
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import stage
from evoloom.expression.arrangement import Assignment
from evoloom.expression.copies.forest import GeneForest
from evoloom.expression.copies.measure import Copies, measure_copies
from evoloom.expression.copies.rates import FamilyRates, fit_family_rates
from evoloom.expression.copies.reconciling import (
    as_in_tree,
    gene_species,
    reconciled_forest,
    rooted_species,
)
from evoloom.expression.copies.shifts import ShiftedCopies, find_shifted_copies
from evoloom.expression.copies.simulate import simulate_copies, simulate_forest
from evoloom.expression.copies.sums import compare_sums
from evoloom.expression.models import _parameters as controls
from evoloom.expression.models import family_expression_report as report
from evoloom.expression.models._table import (
    Measured,
    TableModel,
    one_tissue,
    reading_seconds,
    species_tree,
)
from evoloom.expression.models.family_expression_report import Study
from evoloom.expression.readers import read_orthologues
from evoloom.expression.samples import Samples, distinct, listed
from evoloom.expression.sources import Tables, read_expression_tables
from evoloom.families import Doubt, read_gene_map, read_gene_trees
from evoloom.families.readers import GeneTrees
from evoloom.trees import Tree

LASTING = {"next": "Until the next split", "always": "On all later branches"}
DATING = {"lengths": "By the gene trees' lengths", "oldest": "As old as they can be"}
_TRUTH: dict[str, Any] = {"simulation": True, "truth": True}


def _reconciling_seconds(model: Any, gene_trees: GeneTrees | None) -> float:
    return sum(4e-4 + 4e-5 * tree.n_tips for tree in gene_trees.trees) if gene_trees else 0.002


def _fit_seconds(copies: Copies, passes: float) -> float:
    return passes * (2e-4 + 1e-7 * copies.values.size)


def _shift_seconds(model: Any, study: Study) -> float:
    """Families with many copies take more rounds to set their suspects aside."""
    copies = study.copies
    return 0.015 + _fit_seconds(copies, 70) + 9e-5 * int(copies.forest.is_copy.sum())


def _species_of(tree: Tree | None, gene_trees: GeneTrees | None) -> Tree | None:
    return tree or (gene_trees.species_tree if gene_trees else None)


class FamilyExpression(TableModel):
    """Does expression change faster after a duplication, in which copies, and is their sum kept?

    `gene_forest` dates the reconciled trees and `measure_copies` looks their genes up. Then
    `fit_family_rates`, `find_shifted_copies` and `compare_sums` answer the three questions.

    Examples
    --------
    >>> from evoloom.expression import FamilyExpression
    >>> FamilyExpression(families=100, ratio=10).run().summary["p_value"] < 0.01
    True
    """

    data = p.data(
        "Expression table",
        read_expression_tables,
        kind="expression",
        doc="A row for each gene and samples named Species_Tissue_Replicate; or a folder or zip "
        "with a table for each species, or a file for each sample.",
    )
    gene_trees = p.data(
        "Gene trees",
        read_gene_trees,
        kind="gene-trees",
        describes="data",
        with_data=True,
        doc="OrthoFinder's results, or Newick or NEXUS trees in a file, a folder or a zip. Include "
        "the single-copy families, which show what is usual.",
    )
    tree = species_tree("Rooted, and best dated. It replaces the tree in OrthoFinder's results.")
    gene_map = p.data(
        "Gene-to-species map",
        read_gene_map,
        kind="gene-map",
        advanced=True,
        describes="data",
        with_data=True,
        doc="Not needed if each gene's name starts or ends with its species, or if each species "
        "has a table of its own.",
    )
    orthologues = p.data(
        "Transcripts' genes",
        read_orthologues,
        kind="orthologues",
        advanced=True,
        describes="data",
        with_data=True,
        doc="If the table's rows are transcripts: each beside the gene that the trees name. A "
        "gene's transcripts are added up.",
    )
    tissue = p.name(
        "Tissue",
        with_data=True,
        doc="The organ whose samples are compared; by default the first that three species have.",
    )
    ratio = p.number(
        3,
        "Rate after duplication",
        soft=(0.25, 20),
        bounds=(0.01, 1000),
        log=True,
        unit="×",
        symbol="ρ",
        doc="How many times faster a new copy's expression drifts than a single gene's.",
        **_TRUTH,
    )
    copy_level = p.number(
        0.5,
        "Each new copy makes",
        soft=(0.25, 1.25),
        bounds=(0.01, 100),
        unit="× its ancestor",
        doc="At 0.5 two copies share the ancestor's output. At 1 each makes all of it.",
        **_TRUTH,
    )
    shifted_share = p.number(
        0.1,
        "Share with a shift",
        soft=(0, 0.5),
        bounds=(0, 1),
        doc="The share of duplications after which one copy moves to a new level, up or down.",
        **_TRUTH,
    )
    shift = p.number(
        4,
        "Size of a shift",
        soft=(0.5, 8),
        bounds=(0.01, 30),
        unit="log₂",
        advanced=True,
        doc="How far such a copy moves: 3 is eightfold.",
        **_TRUTH,
    )
    families = p.integer(
        150,
        "Families",
        bounds=(1, 50_000),
        soft=(20, 5000),
        log=True,
        simulation=True,
        doc="More of them narrow the intervals. Those that never duplicate show what is usual.",
    )
    family = p.name(
        "Family shown",
        doc="The name of a family or of one of its genes; by default that of the clearest shift.",
    )
    birth_rate = p.number(
        0.3,
        "Duplication",
        soft=(0, 1.5),
        bounds=(0, 4),
        unit="per gene",
        symbol="λ",
        simulation=True,
        advanced=True,
        doc="How often a gene is copied, in the time from the species' root to the present.",
    )
    loss_rate = p.number(
        0.15,
        "Loss",
        soft=(0, 1.5),
        bounds=(0, 3),
        unit="per gene",
        symbol="μ",
        simulation=True,
        advanced=True,
        doc="How often a gene is lost, in the time from the species' root to the present.",
    )
    pull = p.number(
        1,
        "Pull to the optimum",
        soft=(0.05, 10),
        bounds=(1e-3, 100),
        log=True,
        symbol="β",
        simulation=True,
        advanced=True,
        doc="How fast expression forgets its past, per unit of the species tree's height.",
    )
    strength = controls.strength(default=3)
    noise = p.number(
        0.25,
        "Noise among individuals",
        soft=(0, 1.5),
        bounds=(0, 10),
        unit="log₂",
        simulation=True,
        advanced=True,
        doc="The standard deviation of one individual's measured expression.",
    )
    individuals = p.integer(
        3,
        "Individuals",
        bounds=(1, 50),
        soft=(1, 10),
        simulation=True,
        advanced=True,
        doc="How many are sampled from each species.",
    )
    missing = p.number(
        0,
        "Genes not measured",
        soft=(0, 0.8),
        bounds=(0, 1),
        simulation=True,
        advanced=True,
        doc="The share of genes that are in the trees but have no value. Their level is estimated.",
    )
    lasting = p.choice(
        "next",
        "The other rate lasts",
        LASTING,
        advanced=True,
        doc="Whether a copy returns to the usual rate at its next speciation, or never does.",
    )
    dating = p.choice(
        "lengths",
        "Duplications are dated",
        DATING,
        advanced=True,
        with_data=True,
        doc="The oldest dates give the lowest rate, which holds even if gene conversion has made "
        "copies look young.",
    )
    allow_errors = p.switch(
        True,
        "Allow for errors in gene trees",
        advanced=True,
        with_data=True,
        doc="Doubtful branches give way to a history with fewer duplications and losses.",
    )
    discovery_rate = p.number(
        0.05,
        "False discovery rate",
        soft=(0.01, 0.25),
        bounds=(0, 1),
        advanced=True,
        doc="The share of the copies called shifted that you accept to be false, on average.",
    )
    seed = p.seed()

    presets = {
        "Nothing changes": {"ratio": 1, "copy_level": 1, "shifted_share": 0},
        "Copies share the work": {"ratio": 1, "shifted_share": 0},
        "A few copies leap": {"ratio": 1, "copy_level": 1, "shifted_share": 0.2},
        "Large families with gaps": {"birth_rate": 1.2, "loss_rate": 0.5, "missing": 0.2},
    }

    @stage(cost=reading_seconds, with_data=True, label="reading")
    def arranged(
        self,
        data: Tables,
        tree: Tree | None,
        sample_sheet: list[Assignment] | None,
        orthologues: dict[str, str] | None,
        gene_trees: GeneTrees | None = None,
    ) -> Output[Samples]:
        return self._arranged(data, _species_of(tree, gene_trees), sample_sheet, orthologues)

    @stage(cost=_reconciling_seconds, with_data=True, label="reconciling")
    def forest(
        self,
        arranged: Samples,
        gene_trees: GeneTrees | None,
        tree: Tree | None,
        gene_map: Any,
        progress: Progress,
    ) -> Output[GeneForest]:
        if gene_trees is None:
            raise InputError("Add the “Gene trees”, or OrthoFinder's results, for these genes.")
        if (given := _species_of(tree, gene_trees)) is None:
            raise InputError("These gene trees need their “Species tree”. Add it.")
        species = rooted_species(given)
        find = gene_species(gene_trees, species, gene_map, as_in_tree(arranged, species))
        options = Doubt() if self.allow_errors else None, self.dating == "lengths"
        forest = reconciled_forest(gene_trees, species, find, *options, progress)
        reading = {"gene_trees": {"Species from": find.rule}}
        return Output(forest, notes=report.species_notes(given), reading=reading)

    @stage(
        simulates="forest",
        cost=lambda model: 1.7e-4 * model.families * np.exp(model.birth_rate),
        label="gene trees",
    )
    def simulated_forest(
        self, tree: Tree | None, rng: np.random.Generator, progress: Progress
    ) -> Output[GeneForest]:
        rates = self.birth_rate, self.loss_rate
        return Output(simulate_forest(self.families, rng, tree, *rates, progress))

    @stage(
        cost=lambda model, measured: 0.01 + 6e-6 * len(measured.samples.genes), label="expression"
    )
    def study(self, measured: Measured, forest: GeneForest) -> Output[Study]:
        samples, tips = as_in_tree(measured.samples, forest.species), forest.species.tree.tip_names
        tissue, species, notes = one_tissue(replace(measured, samples=samples), self.tissue)
        if lost := [name for name in species if name not in tips]:
            notes.append(f"Dropped because the tree lacks them: {listed(lost, 12)}.")
        if len(species) < 2 <= len(distinct(samples.species)):
            raise InputError(
                f"Only {listed(species)} has the tissue {tissue!r}. If other species call it "
                f"otherwise ({listed(distinct(samples.tissues), 12)}), use “Assign samples”."
            )
        if len(species) - len(lost) < 2:
            raise InputError(
                f"The table and the tree share under two species. The table has {listed(species)}; "
                f"the tree has {listed(tips)}. Rename them, or use “Assign samples”."
            )
        if absent := [name for name in tips if name not in species]:
            notes.append(f"These species' genes count as missing: {listed(absent, 12)}.")
        copies = measure_copies(forest, samples, tissue, measured.scale, measured.minimum)
        return report.described(Study(copies), notes, chosen={"tissue": tissue or None})

    @stage(
        simulates="study",
        cost=lambda model, forest: 0.003 + (1e-6 + 3e-8 * model.individuals) * forest.parent.size,
        label="expression",
    )
    def simulated_study(self, forest: GeneForest, rng: np.random.Generator) -> Output[Study]:
        found = simulate_copies(
            forest,
            rng,
            ratio=self.ratio,
            copy_level=self.copy_level,
            shifted_share=self.shifted_share,
            shift=self.shift,
            lasting=self.lasting == "always",
            pull=self.pull,
            strength=self.strength,
            noise=self.noise,
            individuals=self.individuals,
            missing=self.missing,
        )
        shifted = np.count_nonzero(found.shifts)
        truth = {"copy_level": self.copy_level, "shifted_copies": shifted}
        # Shifts are change too, so with them only the rate of the other copies is the slider's.
        truth["background_ratio" if shifted else "rate_ratio"] = self.ratio
        return report.described(Study(found.copies, found.shifts), [], truth=truth)

    @stage(
        cost=lambda model, study: _fit_seconds(
            study.copies, 100 + study.copies.forest.species.size
        ),
        when=lambda model, study: bool(study.copies.compared.any()),
    )
    def rates(self, study: Study, progress: Progress) -> Output[FamilyRates]:
        return report.rates(fit_family_rates(study.copies, self.lasting == "always", progress))

    @stage(
        cost=_shift_seconds,
        when=lambda model, rates: rates is not None,
        label="shifted copies",
    )
    def shifts(self, study: Study, rates: FamilyRates, progress: Progress) -> Output[ShiftedCopies]:
        return Output(find_shifted_copies(rates, progress))

    @stage(
        cost=lambda model, study: 0.002 + 2e-6 * study.copies.values.size,
        when=lambda model, shifts: shifts is not None,
    )
    def calls(self, study: Study, shifts: ShiftedCopies) -> Output[None]:
        return report.calls(study, shifts, self.discovery_rate)

    @stage(
        cost=lambda model, study: _fit_seconds(study.copies, 10),
        when=lambda model, rates: rates is not None,
        label="sums of copies",
    )
    def sums(self, study: Study, rates: FamilyRates) -> Output[None]:
        return report.sums(study.copies, compare_sums(rates))

    @stage(cost=0.004, label="one family")
    def one_family(self, study: Study, shifts: ShiftedCopies | None) -> Output[None]:
        return report.one_family(study, shifts, self.family, self.discovery_rate)
