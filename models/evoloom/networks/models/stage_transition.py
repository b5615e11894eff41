"""The `stage-transition` model, after Aguilar-Hidalgo et al. (2012): rules leading from A to B."""

import re
from functools import partial

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Bools, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.model import Model
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import LIVE, Generators, stage
from evoloom.networks import wagner
from evoloom.networks.genes import gene_names
from evoloom.networks.models import _shared as controls
from evoloom.networks.models._tables import weight_cells
from evoloom.networks.models.stage_transition_report import show_solutions
from evoloom.networks.readers import read_weights
from evoloom.networks.stage_rules import Transition, evolve_rules


def _pattern(text: str, random: Bools, label: str) -> Bools:
    digits = re.sub(r"[\s,;]", "", text)
    if digits and not re.fullmatch(f"[01]{{{random.size}}}", digits):
        raise InputError(
            f"{label} needs a 0 or a 1 for each of the {random.size} genes, or nothing at all."
        )
    return np.array([*digits]) == "1" if digits else random


class StageTransition(Model):
    """Which links and rules could carry a network from one developmental stage to the next?

    The work is done by `evolve_rules` and `apply_rules`.

    Examples
    --------
    >>> StageTransition(genes=4, solutions=2).run().summary["solved"]
    2
    """

    data = p.data(
        "Known links",
        read_weights,
        kind="weights",
        doc="A square table, a row for each target gene. Only the signs are used.",
    )
    genes = p.integer(
        10, "Genes", bounds=(2, 50), soft=(4, 20), symbol="N", simulation=True, doc=controls.GENES
    )
    connectivity = p.number(
        0.3,
        "Connectivity",
        soft=(0.05, 0.8),
        bounds=(0, 1),
        symbol="c",
        simulation=True,
        doc=controls.CONNECTIVITY,
    )
    steps = p.integer(
        3,
        "Steps between stages",
        bounds=(1, 30),
        soft=(1, 8),
        symbol="T",
        doc="How many times all genes are updated on the way from stage A to stage B.",
    )
    stage_a = p.text(
        "",
        "Stage A",
        doc="A 0 or 1 for each gene, such as 0110…; random if empty.",
        describes="data",
    )
    stage_b = p.text(
        "", "Stage B", doc="A 0 or 1 for each gene; random if empty.", describes="data"
    )
    solutions = p.integer(
        20,
        "Searches",
        bounds=(1, 1000),
        soft=(2, 200),
        log=True,
        doc="How many independent searches are run, to show how many answers fit.",
    )
    link_cost = p.number(
        0.01,
        "Cost of a new link",
        soft=(0, 0.5),
        bounds=(0, 10),
        advanced=True,
        doc="The price of changing one link, when a gene that misses stage B costs 1.",
    )
    population = p.integer(
        100,
        "Individuals",
        bounds=(4, 2000),
        soft=(10, 300),
        advanced=True,
        doc="How many candidate networks each search keeps at once.",
    )
    generations = p.integer(
        300,
        "Generations allowed",
        bounds=(1, 10_000),
        soft=(10, 1000),
        log=True,
        advanced=True,
        doc="How long a search may run before it gives up.",
    )
    link_mutation = p.number(
        0.01,
        "Link mutation",
        soft=(0, 0.1),
        bounds=(0, 1),
        unit="per link",
        advanced=True,
        doc="The chance that each link of an offspring is redrawn; at 0 only rules can change.",
    )
    rule_mutation = p.number(
        0.1,
        "Rule mutation",
        soft=(0, 0.5),
        bounds=(0, 1),
        unit="per gene",
        advanced=True,
        doc="The chance that each gene of an offspring draws its rule again.",
    )
    seed = p.seed()

    presets = {
        "In one step": {"steps": 1},
        "Swap two modules": {"stage_a": "1111100000", "stage_b": "0000011111"},
        "Rules only": {"link_mutation": 0, "generations": 60, "connectivity": 0.7, "steps": 4},
    }

    def seconds(self, problem: Transition, generations: int) -> float:
        cells = self.population * problem.first.size * (problem.first.size + 40)
        return self.solutions * generations * (1e-4 + (1 + problem.steps) * 4e-10 * cells)

    @stage(simulates="data", cost=LIVE, stream=0)
    def wiring(self, rng: np.random.Generator) -> Output[tuple[Floats, tuple[str, ...]]]:
        weights = wagner.random_weights(self.genes, self.connectivity, rng.spawn(2)[0])
        return Output((weights, gene_names(self.genes)))

    @stage(cost=LIVE, stream=0)
    def problem(
        self, data: tuple[Floats, tuple[str, ...]], rng: np.random.Generator
    ) -> Output[tuple[Transition, tuple[str, ...]]]:
        (weights, names), patterns = data, rng.spawn(2)[1]
        first, last = patterns.random((2, len(names))) < 0.5
        first, last = (
            _pattern(self.stage_a, first, "Stage A"),
            _pattern(self.stage_b, last, "Stage B"),
        )
        untyped = self.has_data and not (self.stage_a.strip() and self.stage_b.strip())
        return Output(
            (Transition(np.sign(weights).astype(np.int8), first, last, self.steps), names),
            tables={"prior": weight_cells(names, np.sign(weights))},
            notes=["A stage that you have not typed in is random."] if untyped else [],
        )

    @stage(
        cost=lambda model, problem: model.seconds(
            problem[0], min(model.generations, 6 * len(problem[1]))
        ),
    )
    def searches(
        self, problem: tuple[Transition, tuple[str, ...]], rngs: Generators, progress: Progress
    ) -> Output[None]:
        (task, names), count = problem, self.solutions
        remedy = "Use fewer searches, individuals or generations."
        check_limit(self.seconds(task, self.generations), 900, "Seconds of work", remedy)
        search = partial(
            evolve_rules,
            task,
            population=self.population,
            generations=self.generations,
            link_cost=self.link_cost,
            link_mutation=self.link_mutation,
            rule_mutation=self.rule_mutation,
            progress=within_task,
        )
        found = parallel_map(search, map(rngs, range(count)), progress, counting="search")
        return show_solutions(task, names, found, self.link_mutation > 0)
