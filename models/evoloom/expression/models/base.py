"""What the models that read an expression table share: its controls, and the first stages."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.core.model import Model
from evoloom.core.result import Output, Value
from evoloom.core.sources import Published
from evoloom.core.stages import stage
from evoloom.expression import readers
from evoloom.expression.correlation import Correlations, interval
from evoloom.expression.models import controls
from evoloom.expression.normalise import NORMALISATIONS
from evoloom.expression.optima import Optima, fit_dated, why_undated
from evoloom.expression.profiles import (
    SCALES,
    LogScale,
    choose,
    keep_samples,
    prepare,
    profiles,
    species_with,
)
from evoloom.expression.readers import Samples, listed
from evoloom.expression.simulate import SimulatedExpression, Transcriptome, simulate_expression
from evoloom.trees import Tree, random_tree, subset

GENOME = ("genes", "strength", "strength_varies", "strength_shape", "optimum_share", "noise_share")
AMNIOTES = {"data": Published("amniote-counts"), "lengths": Published("amniote-lengths")}
DATED_AMNIOTES = {**AMNIOTES, "tree": Published("amniote-tree")}


@dataclass(frozen=True, eq=False)
class Measured:
    """Normalised samples, and how to take their logs."""

    samples: Samples
    scale: LogScale
    minimum: float


@dataclass(frozen=True, eq=False)
class Study:
    """One tissue's (genes, species) log expression. The tree's tips follow the columns."""

    genes: Array
    species: tuple[str, ...]
    values: Floats
    tree: Tree | None
    scale: LogScale
    truth: SimulatedExpression | None = None
    genome: Transcriptome | None = None
    rate: float | None = None


def has_data(model: TableModel) -> bool:
    return model.data is not None


def gene_names(count: int) -> Array:
    return np.char.add("g", np.arange(1, count + 1).astype(str))


def find_gene(name: str | None, genes: Array) -> int:
    """The row of a gene, the first for None."""
    rows = [0] if name is None else np.flatnonzero(genes == name)
    return int(rows[0]) if len(rows) else genes.tolist().index(choose(name, genes, "usable gene"))


def genome_of(model: Model) -> Transcriptome:
    genes, strength, varies, shape, share, noise = (getattr(model, name) for name in GENOME)
    return Transcriptome(genes, strength, shape if varies else None, share, noise)


def estimate(value: float, error: float, label: str, truth: float | None = None) -> Value:
    """A summary value with its normal interval, or with no answer if it is NaN."""
    if np.isnan(value):
        return Value(None, label, truth=truth)
    return Value(value, label, interval=interval(value, error), se=error, truth=truth)


def on_tree(species: list[str], tree: Tree, fewest: int) -> tuple[list[str], Tree, list[str]]:
    """The species that the tree has too, the tree of just those, and a note on the others."""
    tips = set(tree.tip_names)
    kept, lost = [s for s in species if s in tips], [s for s in species if s not in tips]
    if len(kept) < fewest:
        raise InputError(
            f"The table and the tree share {len(kept)} species, and {fewest} are needed. "
            f"Names must match exactly: the table has {listed(species)}; "
            f"the tree has {listed(tree.tip_names)}."
        )
    notes = [f"Dropped because the tree lacks them: {listed(lost, 12)}."] * bool(lost)
    if unused := [name for name in tree.tip_names if name not in kept]:
        notes.append(f"Pruned from the tree for lack of data: {listed(unused, 12)}.")
    return kept, subset(tree, kept), notes


class TableModel(Model):
    """A model that takes an expression table, or else simulates one."""

    data = p.data(
        "Expression table",
        readers.read_expression,
        kind="expression",
        doc="Genes by samples named Species_Tissue_Replicate, or long form.",
    )
    lengths = p.data(
        "Gene lengths",
        readers.read_lengths,
        kind="gene-lengths",
        advanced=True,
        shown=has_data,
        doc="For counts: one length for each gene, or a column for each species.",
    )
    scale = p.choice("auto", "Values are", SCALES, advanced=True, shown=has_data)
    normalisation = p.choice(
        "tpm", "Normalise counts by", NORMALISATIONS, advanced=True, shown=has_data
    )
    pseudocount = p.number(
        1,
        "Pseudocount",
        soft=(0.01, 10),
        bounds=(1e-9, 1e6),
        log=True,
        advanced=True,
        shown=has_data,
        doc="Added before taking log₂.",
    )
    minimum = p.number(
        0,
        "Minimum expression",
        soft=(0, 10),
        bounds=(0, None),
        unit="TPM",
        advanced=True,
        shown=has_data,
        doc="Genes that reach this in no species are dropped.",
    )
    omitted = p.names("Species to leave out", advanced=True, shown=has_data)

    @stage(
        "scale",
        "normalisation",
        cost=lambda model, data: (
            data.values.size * (4e-8 if model.normalisation == "tpm" else 4e-7)
        ),
        when=lambda model, data: data is not None,
    )
    def normalised(
        self, data: Samples, lengths: pd.DataFrame | None
    ) -> Output[tuple[Samples, bool]]:
        samples, logged = prepare(data, lengths, self.scale, self.normalisation)
        species = [*dict.fromkeys(samples.species.tolist())]
        return Output((samples, logged), notes=samples.notes, choices={"omitted": species})

    @stage(
        "omitted", "pseudocount", "minimum", cost=0.01, when=lambda model, normalised: normalised
    )
    def measured(self, normalised: tuple[Samples, bool]) -> Output[Measured]:
        samples, logged = normalised
        omitted = [choose(name, samples.species, "species") for name in self.omitted]
        samples = keep_samples(samples, ~np.isin(samples.species, omitted))
        if not samples.names.size:
            raise InputError("Every species is left out. Keep some.")
        tissues = [*filter(None, dict.fromkeys(samples.tissues.tolist()))]
        return Output(
            Measured(samples, LogScale(logged, self.pseudocount), self.minimum),
            choices={name: tissues for name in ("tissue", "other_tissue") if name in self.fields()},
        )


def one_tissue(measured: Measured, tissue: str | None) -> tuple[str, list[str], list[str]]:
    """The tissue that is meant, the species that have it, and a note on those that do not."""
    samples = measured.samples
    tissue = choose(tissue, samples.tissues, "tissue")
    species = species_with(samples, tissue)
    absent = sorted(set(samples.species.tolist()) - set(species))
    return tissue, species, [f"There is no {tissue} for {listed(absent, 12)}."] * bool(absent)


def _study_seconds(model: SpeciesModel, measured: Measured | None) -> float:
    if measured is None:
        return 1e-7 * model.genes * model.species
    return 1e-7 * len(measured.samples.genes) * len(set(measured.samples.species))


class SpeciesModel(TableModel):
    """A model of one tissue in many species, which gets π from a dated tree if it can."""

    tree = p.data(
        "Species tree",
        readers.read_species_tree,
        kind="expression-tree tree",
        doc="Newick or NEXUS. With times as branch lengths it also gives π and the rate.",
    )
    tissue = p.name("Tissue", shown=has_data)
    rate = controls.rate()
    optimum_share = controls.optimum_share()
    genes = controls.genes(advanced=False)
    pi = p.optional(
        "Assumed π",
        soft=(0, 0.95),
        bounds=(0, 0.99),
        none="from the dates",
        advanced=True,
        doc="The share of variance due to genes' optima. With neither this nor dates it is 0.",
    )
    species = controls.species()
    tree_shape = controls.tree_shape()
    tree_age = controls.tree_age(200)
    strength = controls.strength()
    strength_varies = controls.strength_varies()
    strength_shape = controls.strength_shape()
    noise_share = controls.noise_share(0.05)
    seed = p.seed()

    @stage(
        *GENOME, "tissue", "rate", "species", "tree_shape", "tree_age", "seed", cost=_study_seconds
    )
    def study(self, measured: Measured | None, tree: Tree | None) -> Output[Study]:
        if measured is None:
            rng, genome = np.random.default_rng(self.seed), genome_of(self)
            tree = tree or random_tree(self.tree_shape, self.species, rng, self.tree_age)
            if not 3 <= tree.n_tips <= readers.MAX_SPECIES:
                raise InputError(f"Simulate on a tree of 3 to {readers.MAX_SPECIES} species.")
            truth = simulate_expression(tree, self.rate, rng, genome)
            names = gene_names(self.genes)
            study = Study(
                names, tree.tip_names, truth.values, tree, LogScale(), truth, genome, self.rate
            )
            return Output(study, trees={"species": tree})
        tissue, species, notes = one_tissue(measured, self.tissue)
        if tree is not None:
            species, tree, dropped = on_tree(species, tree, 3)
            notes += dropped
        if len(species) < 3:
            raise InputError(
                f"Three species are needed, but the table has only {listed(species)}. "
                "Name columns as Species_Tissue_Replicate."
            )
        columns = [(name, tissue) for name in species]
        found = profiles(measured.samples, columns, measured.scale, measured.minimum)
        return Output(
            Study(found.genes, found.species, found.values, tree, measured.scale),
            summary={"genes": Value(len(found.genes), "Genes used")},
            trees={"species": tree} if tree else {},
            notes=[*notes, *found.notes],
            chosen={"tissue": tissue or None},
        )

    @stage("pi", cost=lambda model, study: 0.002 + 6e-8 * study.values.size, label="π")
    def optima(self, study: Study) -> Output[Optima]:
        true_share = study.genome.optimum_share if study.genome else None
        unfitted = "π is assumed, so no rate is claimed."
        if self.pi is None:
            try:
                if study.tree is None or (reason := why_undated(study.tree)):
                    raise InputError(
                        f"The tree cannot give π: {reason}."
                        if study.tree
                        else "There is no dated tree."
                    )
                return _dated(study, study.tree, true_share)
            except InputError as error:
                unfitted = f"{error} π is taken as 0 unless you assume one, and no rate is claimed."
        summary = {"pi": Value(self.pi or 0.0, "Assumed π", truth=true_share)}
        return Output(Optima(self.pi or 0.0), summary=summary, notes=[unfitted])


def _dated(study: Study, tree: Tree, true_share: float | None) -> Output[Optima]:
    fit = fit_dated(study.values, tree)
    assert fit.rate is not None
    on_share, on_signal, on_rate = fit.errors
    i, j = np.triu_indices(tree.n_tips, 1)
    ages, names = tree.distances()[i, j] / 2, np.array(study.species)
    times = np.linspace(0, ages.max(), 100)

    def share(value: float, error: float, label: str, truth: float | None) -> Value:
        low, high = np.clip(interval(value, error), 0, 1)
        return Value(value, label, interval=(low, high), truth=truth)

    true_noise = study.genome.noise_share if study.genome else None
    slowest, fastest = fit.rate * np.exp(interval(0, min(on_rate, 20)))
    unit = "per My" if study.genome else "per unit of tree time"
    return Output(
        fit,
        summary={
            "pi": share(fit.share, on_share, "π, from the dates", true_share),
            "noise": share(1 - fit.signal, on_signal, "Share that is noise", true_noise),
            "rate": Value(fit.rate, "Rate β", unit, (slowest, fastest), truth=study.rate),
        },
        tables={
            "correlations": {
                "pair": np.char.add(np.char.add(names[i], " and "), names[j]),
                "split_time": ages,
                "correlation": Correlations(study.values).matrix[i, j],
            },
            "decay": {
                "split_time": times,
                "correlation": fit.signal
                * (fit.share + (1 - fit.share) * np.exp(-2 * fit.rate * times)),
                "plateau": np.full(times.size, fit.signal * fit.share),
            },
        },
        notes=["The dated fit lies at a bound: these splits say little about π."] * fit.at_bound,
    )
