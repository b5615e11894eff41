"""The `noise-robustness` model, after Kaneko (2007): noisy development selects for robustness."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import check_limit
from evoloom.core.model import Model
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import QUICK, Generators, stage
from evoloom.networks.models import _shared as controls
from evoloom.networks.models._tables import band
from evoloom.networks.models.noise_robustness_report import show_history
from evoloom.networks.noisy_expression import STEPS, evolve_with_noise, late_means
from evoloom.numerics.lanes import WIDTH

SCAN = (0.005, 0.015, 0.05, 0.1, 0.2, 0.3, 0.5)


class NoiseRobustness(Model):
    """Does noise in gene expression make a network evolve robustness to mutation?

    The work is done by `evolve_with_noise`, `noisy_fitness` and `fitness_variances`.

    Examples
    --------
    >>> model = NoiseRobustness(genes=8, targets=2, population=8, generations=8)
    >>> round(model.run(within=QUICK).summary["mean_fitness"], 1)
    -0.5
    """

    noise = p.number(
        0.05,
        "Noise",
        soft=(0.003, 0.5),
        bounds=(0, 5),
        log=True,
        symbol="σ",
        doc="How strongly each gene's level is jostled at random during development.",
    )
    generations = p.integer(
        80,
        "Generations",
        bounds=(2, 5000),
        soft=(10, 300),
        doc="How many rounds of selection and mutation the population goes through.",
    )
    genes = p.integer(
        20,
        "Genes",
        bounds=(3, 100),
        soft=(10, 64),
        symbol="N",
        doc="How many genes the network has, the targets included.",
    )
    targets = p.integer(
        4,
        "Target genes",
        bounds=(1, 20),
        soft=(1, 8),
        symbol="k",
        doc="The genes that should end up on. They regulate nothing.",
    )
    population = p.integer(
        40,
        "Genotypes",
        bounds=(8, 1000),
        soft=(8, 300),
        log=True,
        doc="How many networks compete; the fittest quarter are the parents of the next "
        "generation.",
    )
    runs = p.integer(
        16,
        "Runs per genotype",
        bounds=(2, 512),
        soft=(2, 128),
        log=True,
        symbol="L",
        advanced=True,
        doc="Selection acts on the mean fitness of this many noisy developments.",
    )
    replicates = p.integer(
        3,
        "Repeats in the scan",
        bounds=(2, 50),
        soft=(2, 10),
        advanced=True,
        doc="How many populations evolve at each level of noise in the scan.",
    )
    seed = p.seed()

    presets = {
        "Almost no noise": {"noise": 0.005},
        "Strong noise": {"noise": 0.3},
        "A larger network": {"genes": 64, "targets": 8, "population": 100, "generations": 150},
    }

    def seconds(self) -> float:
        developments = self.generations * self.population * -(-self.runs // WIDTH)
        return developments * STEPS * self.genes * (self.genes + 12) * 9e-10

    def generations_at(
        self, noise: float, rng: np.random.Generator
    ) -> Iterator[tuple[Floats, Floats]]:
        sizes = self.population, self.generations, self.runs
        return evolve_with_noise(self.genes, self.targets, noise, *sizes, rng)

    def check_size(self, evolutions: int) -> None:
        remedy = "Use fewer genes, genotypes, runs or generations."
        check_limit(evolutions * self.seconds(), 1800, "Seconds of work", remedy)
        check_limit(self.generations * self.population * self.runs, 2e7, "Developments", remedy)

    @stage(cost=lambda model: model.seconds(), stream=controls.BY_REPLICATE)
    def evolution(self, rngs: Generators, progress: Progress) -> Output[None]:
        self.check_size(1)
        found: list[Floats] = []
        for couplings, fitness in self.generations_at(self.noise, rngs(0)):
            best = couplings[fitness.mean(axis=1).argmax()]
            found.append(fitness)
            so_far = partial(show_history, found, best, self.targets, self.noise, rngs)
            progress(len(found) / self.generations, "", so_far)
        return so_far()

    def replicate(self, rngs: Generators, task: tuple[int, float]) -> dict[str, float]:
        index, noise = task
        found = []
        for _, fitness in self.generations_at(noise, rngs(index)):
            found.append(fitness)
            within_task(len(found) / self.generations)
        return late_means(np.array(found))

    @stage(
        cost=lambda model: QUICK + len(SCAN) * model.replicates * model.seconds(),
        label="scan over noise",
        stream=controls.BY_REPLICATE,
    )
    def scan(self, rngs: Generators, progress: Progress) -> Output[None]:
        tasks, one = [*product(range(self.replicates), SCAN)], partial(self.replicate, rngs)
        self.check_size(len(tasks))
        runs = parallel_map(
            one, tasks, progress, threads=True, portable=True, counting="population"
        )
        table: dict[str, Any] = {"noise": SCAN}
        for name in runs[0]:
            table |= band(name, np.array([run[name] for run in runs]).reshape(-1, len(SCAN)))
        return Output(tables={"scan": table})
