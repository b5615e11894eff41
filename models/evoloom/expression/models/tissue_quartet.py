"""The `tissue-quartet` model: do samples group by tissue, or by species?"""

from dataclasses import replace
from functools import partial

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.model import Model
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import stage
from evoloom.expression.individuals import Estimate
from evoloom.expression.models import _parameters as controls
from evoloom.expression.models._shared import DATED_AMNIOTES, gene_names
from evoloom.expression.models._table import Measured, TableModel, species_tree
from evoloom.expression.models.tissue_quartet_report import SPLITS, Quartets, quartet_report
from evoloom.expression.profiles import Profiles, profiles, species_with
from evoloom.expression.rates import QUARTET_CONTRASTS, replicated_quartet, tissue_quartet
from evoloom.expression.samples import choose
from evoloom.expression.simulate import sample_individuals, simulate_at_distances, tissue_distances
from evoloom.trees import Tree

SIMULATED_SPLITS = {"B": 10.0, "C": 30.0, "D": 90.0, "E": 180.0, "F": 300.0}  # from A, in My


def _quartet_seconds(model: Model, quartets: Quartets) -> float:
    blocks = (block for found in quartets.values.values() for block in found.individuals.values)
    return 0.003 + 1.1e-7 * sum(block.size for block in blocks)


def _lengths(task: tuple[Profiles, list[str]], share: float) -> dict[str, Estimate]:
    """With errors only if all four samples have replicates."""
    found, wanted = task
    if found.individuals.counts.min() > 1:
        return replicated_quartet(found.individuals.logs(), share, wanted)
    lengths = tissue_quartet(found.values, share)
    return {name: Estimate(value, np.nan) for name, (value, _) in lengths.items()}


class TissueQuartet(TableModel, controls.SimulatesGenes):
    """Is a tissue more like the same tissue in another species, or another tissue of its own?

    `replicated_quartet` does the work, or `tissue_quartet` where there are no replicates.

    Examples
    --------
    >>> from evoloom.expression import TissueQuartet
    >>> TissueQuartet(tissue_divergence=1, genes=1000).run().summary["grouping"]
    'Tissue'
    """

    tree = species_tree("Dated. It places the other species along a time axis.", simulated_on=False)
    first = p.name(
        "First species",
        with_data=True,
        doc="The species that is compared with each of the others in turn.",
    )
    second = p.name(
        "Second species", doc="The species whose quartet with the first is drawn and tested."
    )
    tissue = p.name(
        "First tissue", with_data=True, doc="One of the two organs, which both species must have."
    )
    other_tissue = p.name(
        "Second tissue", with_data=True, doc="The organ with which the first is compared."
    )
    tissue_divergence = p.number(
        0.3,
        "Tissues' own distance",
        soft=(0, 2),
        bounds=(0, 20),
        simulation=True,
        truth=True,
        doc="How far apart the two tissues already were in the ancestor of all the species.",
    )
    concerted = p.number(
        0.5,
        "Change that is shared",
        soft=(0, 1),
        bounds=(0, 1),
        simulation=True,
        truth=True,
        doc="The share of a lineage's change in expression that affects both tissues alike.",
    )
    individuals = controls.individuals(3)
    rate = controls.rate(0.001)
    genes = controls.genes()
    optimum_share = controls.optimum_share(advanced=True, truth=False)
    pi = controls.assumed_share()
    strength = controls.strength()
    strength_varies = controls.strength_varies()
    strength_shape = controls.strength_shape()
    noise_share = controls.noise_share(0.03)
    seed = p.seed()

    presets = {
        f"Brain and {other.lower()}": {
            **DATED_AMNIOTES,
            "first": "Human",
            "second": "Mouse",
            "tissue": "Brain",
            "other_tissue": other,
        }
        for other in ("Testis", "Cerebellum")
    } | {"Tissues that evolve as one": {"concerted": 0.95, "tissue_divergence": 0.05}}

    @stage(
        cost=lambda model, measured: 0.016 + 5e-8 * measured.samples.values.size,
    )
    def quartets(self, measured: Measured, tree: Tree | None) -> Output[Quartets]:
        samples = measured.samples
        tissue = choose(self.tissue, samples.tissues, "tissue")
        if not (others := [name for name in samples.tissues.tolist() if name != tissue]):
            raise InputError("Two tissues are needed. Name columns as Species_Tissue_Replicate.")
        tissues = (tissue, choose(self.other_tissue, others, "second tissue"))
        if len(species := species_with(samples, *tissues)) < 2:
            raise InputError(
                f"Fewer than two species have both {' and '.join(tissues)}. Change one."
            )
        first = choose(self.first, species, "species with both tissues called", "first")
        partners = [name for name in species if name != first]
        second = choose(self.second, partners, "second species with both tissues called", "second")
        values, times, notes = {}, {}, tuple[str, ...]()
        for partner in partners:
            columns = [(name, organ) for name in (first, partner) for organ in tissues]
            found = profiles(samples, columns, measured.scale, measured.minimum)
            values[partner], notes = found, found.notes if partner == second else notes
        if tree and tree.has_lengths and set(species) <= set(tree.tip_names):
            paths = tree.distances()[tree.index(first)]
            times = {name: paths[tree.index(name)] / 2 for name in partners}
        return Output(
            Quartets(first, second, tissues, values, times, self.pi),
            notes=notes,
            choices={"first": species, "second": partners},
            chosen={"first": first, "second": second, "tissue": tissue, "other_tissue": tissues[1]},
        )

    @stage(simulates="quartets", cost=lambda model: 8e-7 * model.genes * (1 + model.individuals))
    def simulated(self, rng: np.random.Generator) -> Output[Quartets]:
        genes, genome = gene_names(self.genes), replace(self.transcriptome(), noise_share=0)
        times = np.array([0, *SIMULATED_SPLITS.values()])
        distances = tissue_distances(times, self.rate, self.tissue_divergence, self.concerted)
        means = simulate_at_distances(distances, rng, genome)
        values = sample_individuals(means, self.individuals, self.noise_share, rng)
        columns = {name: [0, 1, 2 * k, 2 * k + 1] for k, name in enumerate(SIMULATED_SPLITS, 1)}
        found = {
            name: Profiles.of_logs(genes, ("A", "A", name, name), [values[i] for i in four])
            for name, four in columns.items()
        }
        second = choose(self.second or "D", columns, "species", "second")
        true_distances = distances[np.ix_(columns[second], columns[second])]
        tissues = ("tissue 1", "tissue 2")
        return Output(
            Quartets("A", second, tissues, found, SIMULATED_SPLITS, self.optimum_share),
            choices={"second": [*columns]},
            chosen={"second": second},
            truth={name: np.vdot(QUARTET_CONTRASTS[name], true_distances) for name in SPLITS},
        )

    @stage(cost=_quartet_seconds)
    def quartet(self, quartets: Quartets, progress: Progress) -> Output[None]:
        # Only the chosen partner needs every length. Its task is the longest, so goes first.
        others = [name for name in quartets.values if name != quartets.second]
        wanted = {quartets.second: [*QUARTET_CONTRASTS], **{name: [*SPLITS] for name in others}}
        tasks = ((quartets.values[name], lengths) for name, lengths in wanted.items())
        fit = partial(_lengths, share=quartets.share)
        found = parallel_map(fit, tasks, progress, threads=True, portable=True)
        fits = dict(zip(wanted, found, strict=True))
        return quartet_report(quartets, {name: fits[name] for name in quartets.values})
