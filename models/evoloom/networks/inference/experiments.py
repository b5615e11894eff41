"""Simulated experiments, and the controls that the inference pages share."""

from dataclasses import dataclass

import numpy as np

from evoloom import Model
from evoloom import parameters as p
from evoloom.core.arrays import Floats
from evoloom.networks.inference.budget import Settings
from evoloom.networks.inference.equations import (
    DURATIONS,
    SYSTEMS,
    Equations,
    example,
    example_starts,
    with_noise,
)
from evoloom.networks.inference.hill import random_wiring, simulate_hill
from evoloom.networks.inference.series import TimeSeries, between_genes

EXPERIMENTS = {"hill": "Hill kinetics, as DREAM4", **SYSTEMS}
ANY_SIZE = ("hill", "random")
# The usual numbers of series and of points.
DESIGNS = {"hill": (5, 21), "five-gene": (10, 11), "recurrent": (8, 16)}


@dataclass(frozen=True, eq=False)
class Experiment:
    """Data, with as much of the truth as is known."""

    data: TimeSeries
    wiring: Floats | None = None
    equations: Equations | None = None
    held_out: TimeSeries | None = None  # two further series, without noise


def simulate_experiment(
    system: str = "hill",
    *,
    noise: float = 0.1,
    genes: int = 10,
    series: int | None = None,
    points: int | None = None,
    seed: int = 1,
    repeat: int = 0,
) -> Experiment:
    """Measure one of EXPERIMENTS. Another `repeat` measures the same wiring again."""
    usual = DESIGNS.get(system, (6, 16))
    series, points = series or usual[0], points or usual[1]
    rng, chance = np.random.default_rng(seed), np.random.default_rng([seed, repeat + 1])
    if system == "hill":
        wiring = random_wiring(genes, rng)
        return Experiment(simulate_hill(wiring, series, points, noise, chance), wiring)
    equations = example(system, genes, rng)
    times = np.linspace(0, DURATIONS[system], points)
    starts = example_starts(system, equations.genes, 3 * series + 20, rng)
    if system == "two-gene":  # from some starts its first gene collapses to zero
        starts = starts[[(path > 0.2).all() for _, path in equations.simulate(starts, times)]]
    return Experiment(
        with_noise(equations.simulate(starts[:series], times), noise, chance),
        equations.wiring * between_genes(equations.genes),
        equations,
        equations.simulate(starts[series : series + 2], times),
    )


class InferenceControls(Model):
    """The design of a simulated experiment, and the settings that searches share."""

    series = p.optional(
        "Number of series",
        whole=True,
        soft=(1, 15),
        bounds=(1, 100),
        none="usual",
        simulation=True,
        advanced=True,
    )
    points = p.optional(
        "Points in each",
        whole=True,
        soft=(5, 50),
        bounds=(5, 500),
        none="usual",
        simulation=True,
        advanced=True,
    )
    population = p.integer(40, "Population", bounds=(12, 1000), soft=(20, 300), advanced=True)
    penalty = p.number(
        1,
        "Penalty on links",
        symbol="c",
        soft=(0.001, 10),
        bounds=(1e-9, 1e6),
        log=True,
        advanced=True,
        doc="Used by PEACE1, GA + ES, DE + AIC and GLSDC.",
    )
    in_degree = p.integer(
        3,
        "Regulators a gene",
        symbol="I",
        bounds=(1, 10),
        soft=(1, 5),
        advanced=True,
        doc="The most allowed by GA + ANN, ants and fuzzy rules; free of charge in DE and GLSDC.",
    )
    seed = p.seed()

    def _settings(self, budget: int, resamples: int = 0, lifted: float = 0.5) -> Settings:
        return Settings(budget, self.population, self.penalty, self.in_degree, resamples, lifted)


DESIGN = ("system", "genes", "series", "points", "seed")
SEARCH = ("budget", "population", "penalty", "in_degree", "seed")
