"""The `expression-shift` model: which genes moved to a new optimum in one clade?"""

from dataclasses import dataclass

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.sources import Published
from evoloom.core.stages import LIVE, stage
from evoloom.expression.models import controls
from evoloom.expression.models.base import (
    DATED_AMNIOTES,
    Measured,
    TableModel,
    find_gene,
    gene_names,
    has_data,
    on_tree,
    one_tissue,
)
from evoloom.expression.profiles import choose
from evoloom.expression.readers import MAX_SPECIES, read_expression, read_species_tree
from evoloom.expression.shift import MODELS, OU, PULLS, SHIFT, Replicated, ShiftDesign, ShiftFits
from evoloom.expression.shift_tests import ShiftTests, q_values
from evoloom.expression.simulate import MAX_VALUES
from evoloom.trees import Tree, midpoint_root, random_tree

FEWEST_SPECIES = 4
POINTS = 3000


@dataclass(frozen=True, eq=False)
class Genes:
    """(genes, samples) `values`, each sample's tip, and their summary by species."""

    names: Array
    values: Floats
    tips: Ints
    replicated: Replicated
    true_shifted: Bools | None = None


def _size(design: ShiftDesign) -> float:
    return design.tree.n_tips * (1 + design.tree.n_tips / 100)


def _fit_seconds(model: "ExpressionShift", design: ShiftDesign, samples: Genes) -> float:
    counts = samples.replicated.counts
    patterns = 1 + int((counts != counts.max(axis=0)).any(axis=1).sum())
    return (0.001 * patterns + 2e-6 * len(counts)) * _size(design)


class ExpressionShift(TableModel):
    """Which genes moved to a new optimum on chosen branches?"""

    data = p.data(
        "Expression table",
        read_expression,
        kind="expression replicated-expression",
        doc="Genes by samples, or one gene as species (rows) by replicates (columns).",
    )
    tree = p.data(
        "Species tree",
        read_species_tree,
        kind="expression-tree tree",
        doc="Rooted, with branch lengths. Real data need one.",
    )
    tissue = p.name("Tissue", shown=has_data)
    shifted = p.names(
        "Shifted species", doc="Branches that lead only to these shift. Click a branch."
    )
    gene = p.name("Gene", doc="Type a name, or click a point or a row.")
    shift = p.number(
        2, "Size of the shift", soft=(-4, 4), bounds=(-1e3, 1e3), simulation=True, truth=True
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
        doc="Per unit of the tree's height.",
    )
    replicates = p.integer(3, "Replicates", bounds=(1, 50), soft=(1, 10), simulation=True)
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
        doc="Per unit of the tree's height.",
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
    )
    shifted_share = p.number(
        0.2,
        "Genes that shift",
        soft=(0, 1),
        bounds=(0, 1),
        simulation=True,
        truth=True,
        advanced=True,
        doc="The share of genes; they come first.",
    )
    genes = p.integer(
        1000,
        "Genes",
        bounds=(1, 100_000),
        soft=(1, 20_000),
        log=True,
        simulation=True,
        advanced=True,
    )
    species = p.integer(
        16, "Species", bounds=(4, MAX_SPECIES), soft=(4, 30), simulation=True, advanced=True
    )
    tree_shape = controls.tree_shape()
    discovery_rate = p.number(
        0.05, "False discovery rate", soft=(0.01, 0.25), bounds=(0, 1), advanced=True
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

    @stage("tissue", "species", "tree_shape", "seed", cost=LIVE, label="tree")
    def species_tree(
        self, measured: Measured | None, tree: Tree | None
    ) -> Output[tuple[Tree, str]]:
        tissue, notes = "", list[str]()
        if measured is not None:
            if tree is None:
                raise InputError("Shifts lie on branches. Add a species tree with branch lengths.")
            tissue, species, notes = one_tissue(measured, self.tissue)
            _, tree, dropped = on_tree(species, tree, FEWEST_SPECIES)
            notes += dropped
        tree = tree or random_tree(self.tree_shape, self.species, np.random.default_rng(self.seed))
        if not FEWEST_SPECIES <= tree.n_tips <= MAX_SPECIES:
            raise InputError(f"Use a tree of {FEWEST_SPECIES} to {MAX_SPECIES} species.")
        if not tree.rooted and self.tree is not None:
            tree, notes = midpoint_root(tree), [*notes, "The tree was rooted at its midpoint."]
        chosen = {"tissue": tissue or None}
        return Output(
            (tree, tissue), notes=notes, choices={"shifted": tree.tip_names}, chosen=chosen
        )

    @stage("shifted", "data", cost=0.002)
    def design(self, species_tree: tuple[Tree, str]) -> Output[ShiftDesign]:
        tree, notes = species_tree[0], []
        shifted = tuple(choose(name, tree.tip_names, "species") for name in self.shifted)
        if not shifted:
            shifted = tree.clade(int(np.abs(tree.sizes()[:-1] - tree.n_tips / 3).argmin()))
            notes = [
                "No species were chosen, so the shift is on the clade nearest a third of the tree."
            ] * has_data(self)
        design = ShiftDesign(tree, shifted)
        branch = np.where(design.branches, "New optimum", "")
        regimes = {"node": np.arange(tree.n_nodes), "branch": branch}
        return Output(design, tables={"regimes": regimes}, trees={"species": tree}, notes=notes)

    @stage(
        "shift",
        "pull",
        "replicates",
        "diffusion",
        "noise",
        "optimum",
        "shifted_share",
        "genes",
        "seed",
        cost=lambda model, measured: (
            1e-7 * measured.samples.values.size if measured else 5e-6 * model.genes
        ),
    )
    def samples(
        self, measured: Measured | None, species_tree: tuple[Tree, str], design: ShiftDesign
    ) -> Output[Genes]:
        genes, notes = (
            _observed(measured, *species_tree) if measured else (self.simulate(design), [])
        )
        return Output(genes, notes=notes, choices={"gene": genes.names.tolist()})

    def simulate(self, design: ShiftDesign) -> Genes:
        rng, tips = np.random.default_rng([self.seed, 1]), np.arange(design.tree.n_tips)
        check_limit(
            self.genes * tips.size * self.replicates,
            MAX_VALUES,
            "Genes × samples",
            "Simulate fewer.",
        )
        pull, moved = (
            self.pull / design.height,
            np.arange(self.genes) < self.shifted_share * self.genes,
        )
        drift = design.simulate(pull, np.zeros(self.genes), np.ones_like(tips), rng).means
        means = self.optimum + self.shift * np.outer(moved, design.exposure(pull))
        means += np.sqrt(self.diffusion / design.height) * drift
        tips = tips.repeat(self.replicates)
        values = rng.normal(means[:, tips], np.sqrt(self.diffusion * self.noise))
        return Genes(
            gene_names(self.genes),
            values,
            tips,
            Replicated.of(values, tips),
            moved & (self.shift != 0),
        )

    @stage("gene", cost=0.002)
    def one_gene(self, design: ShiftDesign, samples: Genes) -> Output[int]:
        row, tree = find_gene(self.gene, samples.names), design.tree
        place = np.argsort(tree.preorder())[samples.tips]
        columns = [
            c for c in np.argsort(place, kind="stable") if not np.isnan(samples.values[row, c])
        ]
        tips = samples.tips[columns]
        table = {
            "species": np.array(tree.tip_names)[tips],
            "expression": samples.values[row, columns],
            "regime": np.where(design.branches[tips], "New optimum", "Old optimum"),
        }
        return Output(row, tables={"replicates": table}, chosen={"gene": str(samples.names[row])})

    @stage(cost=lambda model, design: 0.03 + 0.002 * _size(design), label="three models")
    def gene_fit(self, design: ShiftDesign, samples: Genes, one_gene: int) -> Output[None]:
        fits, profiles = design.fit_exactly(samples.replicated[np.array([one_gene])])
        pull, tree = fits.pull[SHIFT], design.tree
        exposure = design.exposure(pull)
        reach = exposure.max() if pull else np.nan
        free = np.array([2, 3, 4]) + (samples.replicated.counts[one_gene].max() > 1)
        with np.errstate(divide="ignore"):
            half_life = np.where(fits.pull > 0, np.log(2) / fits.pull, np.nan)
        models = {
            "model": MODELS,
            "log_likelihood": fits.log_likelihood,
            "aic": 2 * (free - fits.log_likelihood),
            "optimum": fits.optimum,
            "new_optimum": fits.optimum + fits.displacement / np.array([np.nan, np.nan, reach]),
            "pull": fits.pull,
            "half_life": half_life,
            "diffusion": fits.diffusion,
            "noise": fits.noise,
        }
        expected = fits.optimum[SHIFT] + fits.displacement[SHIFT] * exposure / exposure.max()
        notes = []
        if np.isclose(fits.pull[OU:] * design.height, PULLS[-1], rtol=0.01).any():
            notes.append("This gene's α is at its upper bound: only σ²/2α can be estimated.")
        return Output(
            summary={"log_likelihood": Value(fits.log_likelihood[SHIFT], "Log-likelihood")},
            tables={
                "models": models,
                "expected": {"species": tree.tip_names, "expression": expected},
                "profile": {
                    "model": np.repeat(MODELS[OU:], PULLS.size - 1),
                    "pull": np.tile(PULLS[1:] / design.height, 2),
                    "log_likelihood": profiles[1:].T.ravel(),
                },
                "brownian": {"log_likelihood": fits.log_likelihood[:1]},
            },
            notes=notes,
            gaps=dict.fromkeys(
                ("models.new_optimum", "models.half_life"),
                "A model without a shift has no new optimum, and α = 0 has no half-life.",
            ),
        )

    @stage(cost=_fit_seconds, label="all genes")
    def fits(self, design: ShiftDesign, samples: Genes, progress: Progress) -> Output[ShiftFits]:
        return Output(design.fit(samples.replicated, progress))

    @stage("replicates", cost=0.002)
    def counts(self, measured: Measured | None, species_tree: tuple[Tree, str]) -> Output[Ints]:
        """Apart from the values, so that moving a simulation's sliders repeats no calibration."""
        tree, tissue = species_tree
        if measured is None:
            return Output(np.full(tree.n_tips, self.replicates))
        species = measured.samples.species[measured.samples.tissues == tissue]
        return Output(np.array([(species == name).sum() for name in tree.tip_names]))

    @stage("seed", cost=lambda model, design: 0.4 + 0.03 * _size(design), label="calibration")
    def calibration(
        self, design: ShiftDesign, counts: Ints, progress: Progress
    ) -> Output[ShiftTests]:
        return Output(ShiftTests(design, counts, np.random.default_rng([self.seed, 2]), progress))

    @stage("discovery_rate", cost=lambda model, samples: 0.003 + 2e-6 * len(samples.names))
    def tests(
        self, samples: Genes, fits: ShiftFits, calibration: ShiftTests, one_gene: int
    ) -> Output[None]:
        selection, shift = calibration.p_values(fits).T
        q_value = q_values(shift)
        called = q_value <= self.discovery_rate
        genes: dict[str, Array] = {
            "gene": samples.names,
            "displacement": fits.displacement[:, SHIFT],
            "p_value": shift,
            "q_value": q_value,
            "call": np.where(called, "Shifted", "Not shown to shift"),
            "selection_p_value": selection,
            "selection_q_value": q_values(selection),
            "pull": fits.pull[:, SHIFT],
        }
        truth = samples.true_shifted
        summary = {
            "p_value": Value(shift[one_gene], "Shift over OU, p"),
            "selection_p_value": Value(selection[one_gene], "OU over Brownian, p"),
            "shifted_genes": Value(
                int(called.sum()),
                "Genes that shifted",
                truth=None if truth is None else int(truth.sum()),
            ),
        }
        if truth is not None:
            genes["true_shifted"] = truth
            summary["true_false_discoveries"] = Value(
                int((called & ~truth).sum()), "Of those, false"
            )
        order = np.argsort(shift, kind="stable")
        shown = np.r_[order[: POINTS // 2], order[POINTS // 2 :: -(-2 * order.size // POINTS)]][
            ::-1
        ]
        volcano = {name: genes[name] for name in ("gene", "displacement", "call")}
        volcano["evidence"] = -np.log10(np.maximum(shift, 1e-300))
        count, edges = np.histogram(shift, 20, (0, 1))
        return Output(
            summary=summary,
            tables={
                "genes": {name: column[order] for name, column in genes.items()},
                "volcano": {name: column[shown] for name, column in volcano.items()},
                "this_gene": {name: column[[one_gene]] for name, column in volcano.items()},
                "p_values": {"left": edges[:-1], "right": edges[1:], "genes": count},
            },
        )


def _observed(measured: Measured, tree: Tree, tissue: str) -> tuple[Genes, list[str]]:
    samples = measured.samples
    kept = (samples.tissues == tissue) & np.isin(samples.species, tree.tip_names)
    tips = np.array([tree.index(name) for name in samples.species[kept]])
    values = measured.scale(samples.values[:, kept])
    replicated = Replicated.of(values, tips)
    lowest = measured.scale.of_tpm(measured.minimum) if measured.minimum else -np.inf
    usable, notes = np.ones(len(values), bool), []
    for reason, dropped in {
        "have no value in some species": ~replicated.counts.all(axis=1),
        "are the same in every species": np.ptp(replicated.means, axis=1) < 1e-9,
        f"never reach {measured.minimum:g} TPM": replicated.means.max(axis=1) < lowest,
    }.items():
        if count := (usable & dropped).sum():
            notes.append(f"{count:,} genes {reason}, and were dropped.")
        usable &= ~dropped
    if not usable.any():
        raise InputError(
            f"{' '.join(notes)} None is left. Check the table, or leave out a species."
        )
    return Genes(samples.genes[usable], values[usable], tips, replicated[usable]), notes
