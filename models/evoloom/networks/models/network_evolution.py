"""The `network-evolution` model: canalization, sex and evolvability in a population of networks."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import check_limit
from evoloom.core.model import Model
from evoloom.core.parallel import in_turn, within_task
from evoloom.core.progress import Progress, portion
from evoloom.core.result import Output
from evoloom.core.stages import LIVE, QUICK, Generators, stage
from evoloom.networks import assays
from evoloom.networks.lineages import Founder, Lineage, adapt, draw_founder, follow_lineage
from evoloom.networks.models import _shared as controls
from evoloom.networks.models.network_evolution_report import (
    MODES,
    development_raster,
    show_adaptation,
    show_epistasis,
    show_lineage,
    show_replicates,
    show_sex,
    show_structure,
)
from evoloom.networks.population import (
    LifeCycle,
    Population,
    clones,
    generation_seconds,
)

MAX_SECONDS = 900


def _mutated(group: Population, founder: Founder, rng: np.random.Generator) -> list[Floats]:
    """Several mutation series, whose spread gives a standard error."""
    return [assays.mutation_series(group, founder.environment, rng, 1000) for _ in range(5)]


class NetworkEvolution(Model):
    """Does a gene network become robust to mutation when only stable development is selected?

    The work is done by `follow_lineage`, `mutation_series`, `directional_epistasis` and `adapt`.

    Examples
    --------
    >>> model = NetworkEvolution(population=50, generations=2, shift_generations=2)
    >>> round(model.run(within=QUICK).summary["robustness_start"], 1)
    0.6
    """

    connectivity = controls.connectivity(0.75, least=0.05)
    tolerance = p.optional(
        "Selection tolerance",
        soft=(0.01, 10),
        log=True,
        none="stability only",
        symbol="β",
        doc="Fitness is exp(−D/β) at a distance D from the founder's phenotype, so a small β is "
        "strong selection. Without it, any stable phenotype will do.",
    )
    mutation_rate = p.number(
        0.1,
        "Mutation rate",
        soft=(0.002, 2),
        bounds=(0, 20),
        log=True,
        unit="per genome",
        symbol="U",
        doc=controls.MUTATION_RATE,
    )
    generations = p.integer(
        400,
        "Generations",
        bounds=(1, 100_000),
        soft=(10, 10_000),
        log=True,
        doc="How long the population evolves from the clones of one founder.",
    )
    sexual = p.switch(True, "Sexual reproduction", doc="Each promoter comes from either parent.")
    population = p.integer(
        500,
        "Individuals",
        bounds=(2, 10_000),
        soft=(20, 2000),
        log=True,
        symbol="M",
        advanced=True,
        doc="How many adults breed in each generation; more of them weaken drift.",
    )
    genes = p.integer(
        10, "Genes", bounds=(4, 30), soft=(4, 20), symbol="N", advanced=True, doc=controls.GENES
    )
    rule = p.choice(
        "sigmoid",
        "Update rule",
        {"sigmoid": "Sigmoid (Siegal–Bergman)", "sign": "Sign (Wagner)"},
        advanced=True,
        doc=controls.RULE,
    )
    steepness = controls.steepness(advanced=True)
    rewiring = p.number(
        0,
        "Rewiring",
        soft=(0, 1),
        bounds=(0, 1),
        advanced=True,
        doc="The share of mutations that also move the link to a random free regulator.",
    )
    shift = p.integer(
        3,
        "Genes that B changes",
        bounds=(1, 30),
        soft=(1, 10),
        advanced=True,
        doc="The new optimum B is the founder's phenotype A with this many genes switched.",
    )
    shift_generations = p.integer(
        150,
        "Generations after shift",
        bounds=(1, 10_000),
        soft=(10, 2000),
        log=True,
        advanced=True,
        doc="How long the population has to adapt once the optimum has moved to B.",
    )
    founders = p.integer(
        12,
        "Replicate founders",
        bounds=(2, 200),
        soft=(2, 32),
        advanced=True,
        doc="How many random networks the experiment is repeated from, since one can mislead.",
    )
    seed = p.seed()

    presets = {
        "Siegal and Bergman 2002": {},
        "Wagner 1996": {"rule": "sign", "connectivity": 1, "tolerance": 0.1, "mutation_rate": 1},
        "Strong selection": {"tolerance": 0.1},
        "Sparse network": {"connectivity": 0.14},
        "No sex": {"sexual": False},
        "Azevedo et al. 2006": {"generations": 4000},
        "Links can move": {"connectivity": 0.3, "rewiring": 0.5, "generations": 1000},
    }

    def draw(self, rng: np.random.Generator) -> Founder:
        return draw_founder(self.genes, self.connectivity, rng, self.rule, self.steepness)

    def seconds(self, founder: Founder, generations: int) -> float:
        graded = founder.environment.rule == "sigmoid" and founder.environment.steepness < 30
        slowdown = (8 if graded else 1) * (1 + self.mutation_rate / 2)
        genes = len(founder.weights)
        return generations * generation_seconds(self.population, genes, slowdown) + 4e-4 * genes**2

    def check_size(self, founder: Founder, generations: int) -> None:
        work, remedy = self.seconds(founder, generations), "Use fewer individuals or generations."
        check_limit(work, MAX_SECONDS, "Seconds of evolution", remedy)

    def lineages(
        self, founder: Founder, sexual: bool, rng: np.random.Generator
    ) -> Iterator[Lineage]:
        self.check_size(founder, self.generations)
        cycle = LifeCycle(self.mutation_rate, sexual, self.rewiring)
        return follow_lineage(
            founder, self.population, self.generations, rng, cycle, self.tolerance
        )

    def finished(
        self, founder: Founder, sexual: bool, rng: np.random.Generator, progress: Progress
    ) -> Lineage:
        for lineage in self.lineages(founder, sexual, rng):
            progress(lineage.generations[-1] / self.generations)
        return lineage

    @stage(cost=lambda model: LIVE if model.genes <= 14 else 0.1)
    def founder(self, rng: np.random.Generator) -> Output[Founder]:
        founder = self.draw(rng)
        return Output(
            founder, tables={"founder_expression": development_raster(founder, founder.weights)}
        )

    @stage(cost=lambda model, founder: model.seconds(founder, model.generations), stream=(0, 1))
    def evolution(
        self, founder: Founder, rng: np.random.Generator, progress: Progress
    ) -> Output[Lineage]:
        for lineage in self.lineages(founder, self.sexual, rng):
            now, so_far = lineage.generations[-1], partial(show_lineage, founder, lineage)
            progress(now / self.generations, f"Generation {now}", so_far)
        return so_far()

    @stage(cost=0.04, stream=(0, 2))
    def structure(
        self, founder: Founder, evolution: Lineage, rng: np.random.Generator
    ) -> Output[None]:
        evolved = evolution.samples[-1].weights
        return show_structure(founder, evolved, assays.shuffled(evolved, rng))

    @stage(cost=0.03, stream=(0, 3))
    def epistasis(
        self, founder: Founder, evolution: Lineage, rng: np.random.Generator
    ) -> Output[list[Floats]]:
        return show_epistasis(_mutated(evolution.last, founder, rng))

    @stage(
        cost=lambda model, founder: 0.05 + model.seconds(founder, model.generations),
        label="sex against no sex",
        stream=controls.BY_REPLICATE,
    )
    def sex(
        self,
        founder: Founder,
        evolution: Lineage,
        epistasis: list[Floats],
        rngs: Generators,
        progress: Progress,
    ) -> Output[None]:
        rng, other = rngs(0, 6), self.finished(founder, not self.sexual, rngs(0, 1), progress)
        both = {sexual: evolution if sexual == self.sexual else other for sexual in MODES}
        batches = {
            MODES[sexual]: epistasis if run is evolution else _mutated(run.last, founder, rng)
            for sexual, run in both.items()
        }
        return show_sex(both, batches | {"Founder": _mutated(evolution.samples[0], founder, rng)})

    @stage(
        cost=lambda model, founder: 2 * model.seconds(founder, model.shift_generations),
        label="new optimum",
        stream=(0, 4),
    )
    def adaptation(
        self, founder: Founder, evolution: Lineage, rng: np.random.Generator, progress: Progress
    ) -> Output[None]:
        self.check_size(founder, self.shift_generations)
        target, genes, notes = founder.phenotype.copy(), len(founder.weights), []
        switched = rng.permutation(genes)[: self.shift]
        target[switched] = np.where(target[switched] > 0, -1, 1)
        if self.shift > genes:
            notes.append(f"B switches all {genes} genes, as there are no more.")
        cycle = LifeCycle(self.mutation_rate, self.sexual, self.rewiring)
        how = founder.environment, target, self.shift_generations, rng, cycle, self.tolerance or 0.1
        first = clones(founder.weights, self.population)
        runs = {
            "Founder's clones": adapt(first, *how, portion(progress, 0, 0.5)),
            "Evolved population": adapt(evolution.last.weights, *how, portion(progress, 0.5, 1)),
        }
        return show_adaptation(runs, switched, notes)

    def replicate_seconds(self, founder: Founder) -> float:
        return 2 * self.founders * self.seconds(founder, self.generations)

    def replicate(self, rngs: Generators, task: tuple[int, bool]) -> tuple[Founder, Lineage]:
        index, sexual = task
        drawn = self.draw(rngs(index))
        return drawn, self.finished(drawn, sexual, rngs(index, 1), within_task)

    @stage(
        cost=lambda model, founder: QUICK + model.replicate_seconds(founder),
        stream=controls.BY_REPLICATE,
    )
    def replicates(self, founder: Founder, rngs: Generators, progress: Progress) -> Output[None]:
        work, rng = self.replicate_seconds(founder), rngs(0, 5)
        check_limit(work, MAX_SECONDS, "Seconds of evolution", "Use fewer replicate founders.")
        traits: dict[bool, list[Floats]] = {sexual: [] for sexual in MODES}
        epistasis: dict[bool, list[list[float]]] = {sexual: [] for sexual in MODES}
        tasks, one = [*product(range(self.founders), MODES)], partial(self.replicate, rngs)
        runs = in_turn(one, tasks, progress, threads=True, portable=True, counting="population")
        for (_, sexual), (drawn, run) in zip(tasks, runs, strict=True):
            picked = np.unique(np.linspace(0, len(run.samples) - 1, 5).astype(int))
            groups = [*(run.samples[i] for i in picked[:-1]), run.last]
            series = [assays.mutation_series(g, drawn.environment, rng) for g in groups]
            traits[sexual].append(run.traits)
            epistasis[sexual].append([*map(assays.directional_epistasis, series)])
        return show_replicates(traits, epistasis, run.generations, picked, self.sexual)
