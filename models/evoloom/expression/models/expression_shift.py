"""The `expression-shift` model: which genes moved to a new optimum in one clade?"""

from typing import NamedTuple

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, portion
from evoloom.core.result import Output, Value
from evoloom.core.sources import Published
from evoloom.core.stages import LIVE, stage
from evoloom.expression.models import _parameters as controls
from evoloom.expression.models._shared import DATED_AMNIOTES, find_gene, gene_names
from evoloom.expression.models._table import Measured, TableModel, on_tree, one_tissue, species_tree
from evoloom.expression.models.expression_shift_report import (
    Genes,
    discoveries,
    observed_genes,
    replicate_table,
    three_models,
)
from evoloom.expression.samples import MAX_SPECIES, choose, listed
from evoloom.expression.shared_shifts import FEWEST_GENES, shared_shift_tests
from evoloom.expression.shift import Replicated, ShiftDesign, ShiftFits
from evoloom.expression.shift_tests import ShiftTests, tests_by_pattern, typical_patterns
from evoloom.expression.simulate import simulate_shifts
from evoloom.expression.sources import read_expression_tables
from evoloom.trees import Tree, midpoint_root, random_tree

FEWEST_SPECIES = 4
VARIANCES = {"shared": "Shared between genes", "separate": "Each gene alone, as in EvoGeneX"}
NOTABLE_INFLATION = 1.25


class Nulls(NamedTuple):
    """What to calibrate: patterns of replicates, and whether each gene's shift is tested alone."""

    counts: Ints
    alone: bool


def _size(design: ShiftDesign) -> float:
    return design.tree.n_tips * (1 + design.tree.n_tips / 100)


def _fit_seconds(model: "ExpressionShift", design: ShiftDesign, all_genes: Genes) -> float:
    genes, patterns = len(all_genes.names), all_genes.patterns
    return 0.002 + (8e-5 * patterns + 1.5e-7 * genes) * _size(design)


def _shared_seconds(model: "ExpressionShift", design: ShiftDesign, all_genes: Genes) -> float:
    genes, patterns = len(all_genes.names), all_genes.patterns
    per_pattern = 7e-4 * (1 + _size(design) / 50) ** 1.7
    return 0.04 + 6e-6 * genes + 5e-8 * all_genes.values.size + per_pattern * patterns


def _calibration_seconds(model: "ExpressionShift", design: ShiftDesign, counts: Nulls) -> float:
    return len(counts.counts) * (1 + counts.alone) * (0.05 + 0.006 * _size(design))


def _table_seconds(model: "ExpressionShift", all_genes: Genes) -> float:
    return 0.003 + 2e-6 * len(all_genes.names)


def _rooted(tree: Tree, tissue: str, notes: list[str], given: bool) -> Output[tuple[Tree, str]]:
    if not FEWEST_SPECIES <= tree.n_tips <= MAX_SPECIES:
        raise InputError(f"Use a tree of {FEWEST_SPECIES} to {MAX_SPECIES} species.")
    if given and not tree.rooted:
        tree, notes = midpoint_root(tree), [*notes, "The tree was rooted at its midpoint."]
    choices, chosen = {"shifted": tree.tip_names}, {"tissue": tissue or None}
    return Output((tree, tissue), notes=notes, choices=choices, chosen=chosen)


class ExpressionShift(TableModel):
    """Which genes moved to a new optimum on chosen branches?

    `ShiftDesign` fits each gene, and `shared_shift_tests` and `ShiftTests` give the p-values.

    Examples
    --------
    >>> from evoloom.expression import ExpressionShift
    >>> result = ExpressionShift(shift=4, genes=1, species=8).run(within=0.08)
    >>> round(result.summary["displacement"], 1)
    3.3
    """

    data = p.data(
        "Expression table",
        read_expression_tables,
        kind="expression replicated-expression",
        doc="Genes by samples, a folder of samples, or one gene as species by replicates.",
    )
    tree = species_tree("Rooted, with branch lengths. Real data need one.")
    tissue = p.name(
        "Tissue",
        with_data=True,
        doc="The organ whose samples are compared; by default the first that three species have.",
    )
    shifted = p.names(
        "Shifted species", doc="Branches that lead only to these shift. Click a branch."
    )
    gene = p.name(
        "Gene",
        doc="The gene that is shown and fitted in detail: type a name, or click a point or a row.",
    )
    shift = p.number(
        2,
        "Size of the shift",
        soft=(-4, 4),
        bounds=(-1e3, 1e3),
        simulation=True,
        truth=True,
        doc="How far the optimum moves in the shifted species, in log expression.",
    )
    pull = p.number(
        3,
        "Pull to the optimum",
        soft=(0.01, 100),
        bounds=(1e-6, 1e4),
        log=True,
        symbol="α",
        simulation=True,
        truth=True,
        doc="How fast selection draws expression to its optimum, per unit of the tree's height.",
    )
    replicates = p.integer(
        3,
        "Replicates",
        bounds=(1, 50),
        soft=(1, 10),
        simulation=True,
        doc="How many samples of each species are measured.",
    )
    diffusion = p.number(
        1,
        "Diffusion",
        soft=(0.01, 10),
        bounds=(1e-6, 1e4),
        log=True,
        symbol="σ²",
        simulation=True,
        truth=True,
        advanced=True,
        doc="How fast random change spreads expression, as a variance per unit of the tree's "
        "height.",
    )
    noise = p.number(
        0.05,
        "Replicate noise",
        soft=(0, 1),
        bounds=(0, 100),
        symbol="γ",
        simulation=True,
        truth=True,
        advanced=True,
        doc="A replicate's variance, over σ².",
    )
    optimum = p.number(
        0,
        "Ancestral optimum",
        soft=(-4, 4),
        bounds=(-1e3, 1e3),
        symbol="θ",
        simulation=True,
        truth=True,
        advanced=True,
        doc="The level that selection favours wherever there is no shift.",
    )
    shifted_share = p.number(
        0.2,
        "Genes that shift",
        soft=(0, 1),
        bounds=(0, 1),
        simulation=True,
        truth=True,
        advanced=True,
        doc="The share of genes whose optimum moves; they come first in the list.",
    )
    genes = p.integer(
        1000,
        "Genes",
        bounds=(1, 100_000),
        soft=(1, 20_000),
        log=True,
        simulation=True,
        advanced=True,
        doc="More genes teach the test more about how ordinary genes vary.",
    )
    species = p.integer(
        16,
        "Species",
        bounds=(4, MAX_SPECIES),
        soft=(4, 30),
        simulation=True,
        advanced=True,
        doc="How many tips the simulated tree has.",
    )
    tree_shape = controls.tree_shape()
    variance = p.choice(
        "shared",
        "Variance is",
        VARIANCES,
        advanced=True,
        doc="Sharing finds more shifts, and allows for batches, but needs many genes.",
    )
    discovery_rate = p.number(
        0.05,
        "False discovery rate",
        soft=(0.01, 0.25),
        bounds=(0, 1),
        advanced=True,
        doc="The share of the genes called shifted that you accept to be false, on average.",
    )
    seed = p.seed()

    presets = {
        "The human liver": {
            **DATED_AMNIOTES,
            "tissue": "Liver",
            "shifted": ("Human",),
        },
        "One Drosophila gene": {
            "data": Published("drosophila-head-gene"),
            "tree": Published("drosophila-nine-tree"),
            "scale": "logged",
            "shifted": ("dgri", "dmoj", "dvir"),
        },
        "No shift": {"shifted_share": 0},
        "Nearly Brownian": {"pull": 0.05, "shifted_share": 0},
    }

    def tested_alone(self, genes: int) -> bool:
        return self.variance != "shared" or genes < FEWEST_GENES

    @stage(cost=LIVE, label="tree")
    def rooted_tree(self, measured: Measured, tree: Tree | None) -> Output[tuple[Tree, str]]:
        if tree is None:
            raise InputError("Shifts lie on branches. Add a species tree with branch lengths.")
        tissue, species, notes = one_tissue(measured, self.tissue)
        _, tree, dropped = on_tree(species, tree, FEWEST_SPECIES)
        return _rooted(tree, tissue, notes + dropped, given=True)

    @stage(simulates="rooted_tree", cost=LIVE, label="tree")
    def simulated_tree(
        self, tree: Tree | None, rng: np.random.Generator
    ) -> Output[tuple[Tree, str]]:
        used = tree or random_tree(self.tree_shape, self.species, rng)
        return _rooted(used, "", [], given=tree is not None)

    @stage(cost=0.002)
    def design(self, rooted_tree: tuple[Tree, str]) -> Output[ShiftDesign]:
        tree, notes = rooted_tree[0], []
        shifted = tuple(choose(name, tree.tip_names, "species", "shifted") for name in self.shifted)
        if not shifted:
            shifted = tree.clade(int(np.abs(tree.sizes()[:-1] - tree.n_tips / 3).argmin()))
            if self.has_data:
                notes.append(f"No species were chosen, so the shift is on {listed(shifted)}.")
        design = ShiftDesign(tree, shifted, noisy=self.variance == "shared")
        branch = np.where(design.branches, "New optimum", "")
        regimes = {"node": np.arange(tree.n_nodes), "branch": branch}
        return Output(design, tables={"regimes": regimes}, trees={"species": tree}, notes=notes)

    @stage(cost=lambda model, measured: 1e-7 * measured.samples.values.size)
    def all_genes(self, measured: Measured, rooted_tree: tuple[Tree, str]) -> Output[Genes]:
        genes, notes = observed_genes(measured, *rooted_tree)
        return Output(genes, notes=notes, choices={"gene": genes.names.tolist()})

    @stage(
        simulates="all_genes",
        cost=lambda model, design: (
            model.genes * design.tree.n_tips * (6e-8 + 1e-7 * model.replicates)
        ),
    )
    def simulated_genes(self, design: ShiftDesign, rng: np.random.Generator) -> Output[Genes]:
        shifts = self.shift * (np.arange(self.genes) < self.shifted_share * self.genes)
        process = self.pull, self.diffusion, self.noise, self.optimum
        values, tips = simulate_shifts(design, shifts, self.replicates, rng, *process)
        genes = Genes(
            gene_names(self.genes), values, tips, Replicated.of(values, tips), shifts != 0
        )
        truth = {"shifted_genes": np.count_nonzero(shifts)}
        return Output(genes, choices={"gene": genes.names.tolist()}, truth=truth)

    @stage(cost=0.002)
    def one_gene(self, design: ShiftDesign, all_genes: Genes) -> Output[int]:
        row = find_gene(self.gene, all_genes.names)
        tables = {"replicates": replicate_table(design, all_genes, row)}
        return Output(row, tables=tables, chosen={"gene": str(all_genes.names[row])})

    @stage(cost=lambda model, design: 0.014 + 4e-4 * _size(design), label="three models")
    def gene_fit(self, design: ShiftDesign, all_genes: Genes, one_gene: int) -> Output[None]:
        return three_models(design, all_genes.replicated[np.array([one_gene])])

    @stage(cost=_fit_seconds, label="all genes")
    def fits(self, design: ShiftDesign, all_genes: Genes, progress: Progress) -> Output[ShiftFits]:
        return Output(design.fit(all_genes.replicated, progress))

    @stage(
        cost=_shared_seconds,
        when=lambda model: model.variance == "shared",
        label="shared variance",
    )
    def shared(self, design: ShiftDesign, all_genes: Genes, progress: Progress) -> Output[Floats]:
        if len(all_genes.names) < FEWEST_GENES:
            note = f"With under {FEWEST_GENES} genes no variance is shared: each is tested alone."
            return Output(notes=[note] if len(all_genes.names) > 1 else [])
        found, notes = shared_shift_tests(design, all_genes.values, all_genes.tips, progress), []
        if found.inflation > NOTABLE_INFLATION:
            notes.append(
                f"Ordinary genes differ {found.inflation:.1f} times more on these branches than "
                "the rest of the tree predicts, so a shift must stand out from that. A batch, an "
                "odd sample or small shifts in very many genes would do this."
            )
        summary = {
            "inflation": Value(found.inflation, "Spread of the null", "× predicted"),
            "offset": Value(found.offset, "Change common to all genes"),
        }
        return Output(found.p_values, summary=summary, notes=notes)

    @stage(cost=_table_seconds, when=lambda model, shared: shared is not None)
    def shifts(
        self, design: ShiftDesign, all_genes: Genes, fits: ShiftFits, shared: Floats, one_gene: int
    ) -> Output[None]:
        """What need not wait for the calibration."""
        return discoveries(
            all_genes, fits, design.height, shared, None, self.discovery_rate, one_gene
        )

    @stage(cost=lambda model, measured: 2e-7 * measured.samples.values.size)
    def counts(self, measured: Measured, rooted_tree: tuple[Tree, str]) -> Output[Nulls]:
        counts = observed_genes(measured, *rooted_tree)[0].replicated.counts
        return Output(Nulls(typical_patterns(counts), self.tested_alone(len(counts))))

    @stage(simulates="counts", cost=0.002, label="counts")
    def simulated_counts(self, rooted_tree: tuple[Tree, str]) -> Output[Nulls]:
        """Apart from the values, so that moving a simulation's sliders repeats no calibration."""
        counts = np.full((1, rooted_tree[0].n_tips), self.replicates)
        return Output(Nulls(counts, self.tested_alone(self.genes)))

    @stage(cost=_calibration_seconds, label="calibration")
    def calibration(
        self, design: ShiftDesign, counts: Nulls, rng: np.random.Generator, progress: Progress
    ) -> Output[list[ShiftTests]]:
        ends = np.linspace(0, 1, len(counts.counts) + 1)
        return Output(
            [
                ShiftTests(design, pattern, rng, portion(progress, *ends[i : i + 2]), counts.alone)
                for i, pattern in enumerate(counts.counts)
            ]
        )

    @stage(cost=_table_seconds)
    def tests(
        self,
        design: ShiftDesign,
        all_genes: Genes,
        fits: ShiftFits,
        shared: Floats | None,
        calibration: list[ShiftTests],
        one_gene: int,
    ) -> Output[None]:
        selection, alone = tests_by_pattern(calibration, fits, all_genes.replicated.counts).T
        shift = alone if shared is None else shared
        return discoveries(
            all_genes, fits, design.height, shift, selection, self.discovery_rate, one_gene
        )
