"""The controls and stages of the models of one tissue in many species."""

from dataclasses import dataclass

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError
from evoloom.core.model import Model
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.expression.correlation import Correlations
from evoloom.expression.models import _parameters as controls
from evoloom.expression.models._shared import gene_names
from evoloom.expression.models._table import (
    Measured,
    TableModel,
    on_tree,
    one_tissue,
    require_three,
    species_tree,
)
from evoloom.expression.optima import Optima, fit_dated, why_undated
from evoloom.expression.profiles import Individuals, LogScale, profiles
from evoloom.expression.samples import MAX_SPECIES
from evoloom.expression.simulate import SimulatedExpression, Transcriptome, simulate_expression
from evoloom.trees import Tree, random_tree


@dataclass(frozen=True, eq=False)
class Study:
    """One tissue's (genes, species) log expression. The tree's tips follow the columns."""

    genes: Array
    species: tuple[str, ...]
    values: Floats
    tree: Tree | None
    scale: LogScale
    individuals: Individuals
    truth: SimulatedExpression | None = None
    genome: Transcriptome | None = None
    rate: float | None = None


def _study_seconds(model: Model, measured: Measured) -> float:
    return 1e-7 * len(measured.samples.genes) * len(set(measured.samples.species))


def _dated_seconds(model: Model, study: Study) -> float:
    return (
        0.002
        + 7e-8 * study.values.size
        + 7e-4 * len(study.species)
        + 5e-6 * len(study.species) ** 2
    )


class SpeciesModel(TableModel, controls.SimulatesGenes):
    """A model of one tissue in many species, which gets π from a dated tree if it can."""

    tree = species_tree("Newick or NEXUS. With times as lengths it also gives π and the rate.")
    tissue = p.name(
        "Tissue",
        with_data=True,
        doc="The organ whose samples are compared; by default the first that three species have.",
    )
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

    @stage(cost=_study_seconds)
    def study(self, measured: Measured, tree: Tree | None) -> Output[Study]:
        tissue, species, notes = one_tissue(measured, self.tissue)
        require_three(species, tissue)
        if tree is not None:
            species, tree, dropped = on_tree(species, tree, 3)
            notes += dropped
        columns, scale = [(name, tissue) for name in species], measured.scale
        found = profiles(measured.samples, columns, scale, measured.minimum)
        return Output(
            Study(found.genes, found.species, found.values, tree, scale, found.individuals),
            summary={"genes": Value(len(found.genes), "Genes used")},
            trees={"species": tree} if tree else {},
            notes=[*notes, *found.notes],
            chosen={"tissue": tissue or None},
        )

    # With data, a later stage that simulates their like takes this stream instead.
    @stage(simulates="study", stream=0, cost=lambda model: 1.2e-7 * model.genes * model.species)
    def simulated(self, tree: Tree | None, rng: np.random.Generator) -> Output[Study]:
        tree = tree or random_tree(self.tree_shape, self.species, rng, self.tree_age)
        if not 3 <= tree.n_tips <= MAX_SPECIES:
            raise InputError(f"Simulate on a tree of 3 to {MAX_SPECIES} species.")
        genome = self.transcriptome()
        found = simulate_expression(tree, self.rate, rng, genome)
        lone = Individuals.of_logs([*found.values.T[:, :, None]])
        observed = gene_names(self.genes), tree.tip_names, found.values, tree, LogScale(), lone
        truth = {"pi": self.optimum_share, "noise": self.noise_share, "rate": self.rate}
        return Output(
            Study(*observed, found, genome, self.rate),
            trees={"species": tree},
            truth=truth | {"shape": genome.shape, "mean_strength": genome.strength},
        )

    @stage(cost=_dated_seconds, label="π")
    def optima(self, study: Study) -> Output[Optima]:
        unfitted = "π is assumed, so no rate is claimed."
        if self.pi is None:
            try:
                return _dated(study)
            except InputError as error:
                unfitted = f"{error} π is taken as 0 unless you assume one, and no rate is claimed."
        summary = {"pi": Value(self.pi or 0.0, "Assumed π")}
        return Output(Optima(self.pi or 0.0), summary=summary, notes=[unfitted])


def _dated(study: Study) -> Output[Optima]:
    if (tree := study.tree) is None:
        raise InputError("There is no dated tree.")
    if reason := why_undated(tree):
        raise InputError(f"The tree cannot give π: {reason}.")
    fit = fit_dated(study.values, tree)
    assert fit.rate is not None
    on_share, on_signal, on_rate = map(fit.margin, np.eye(3), fit.errors)
    i, j = np.triu_indices(tree.n_tips, 1)
    ages, names = tree.distances()[i, j] / 2, np.array(study.species)
    times = np.linspace(0, ages.max(), 100)

    def share(value: float, margin: float, label: str) -> Value:
        ends = max(value - margin, 0), min(value + margin, 1)
        return Value(value, label, interval=ends, searched=(0, 1))

    slowest, fastest = fit.rate * np.exp(min(on_rate, 20) * np.array([-1, 1]))
    unit = "per My" if study.genome else "per unit of tree time"
    return Output(
        fit,
        summary={
            "pi": share(fit.share, on_share, "π, from the dates"),
            "noise": share(1 - fit.signal, on_signal, "Share that is noise"),
            "rate": Value(
                fit.rate, "Rate β", unit, (slowest, fastest), searched=fit.searched_rates
            ),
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
    )
