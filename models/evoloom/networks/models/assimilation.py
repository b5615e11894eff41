"""The `assimilation` model: a phenotype that had to be induced becomes inherited."""

from functools import partial
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import check_limit
from evoloom.core.model import Model
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress, portion
from evoloom.core.result import Output, Value
from evoloom.core.stages import QUICK, Generators, stage
from evoloom.networks import population as populations
from evoloom.networks.assimilation import (
    CENSUSES,
    Inducible,
    assimilate,
    inducible_founder,
    mutational_access,
)
from evoloom.networks.genes import gene_names
from evoloom.networks.models import _shared as controls
from evoloom.networks.models._tables import band, mean_value, raster, stack, standard_error

# Each regime: its name, whether development is perturbed, and whether the trait is selected.
REGIMES = {
    "selected": ("Perturbed, selected", True, True),
    "unselected": ("Perturbed, not selected", True, False),
    "control": ("Unperturbed, not selected", False, False),
    "selected_control": ("Unperturbed, selected", False, True),
}


class Assimilation(Model):
    """Can a trait that first needs a perturbation become inherited, and does it take selection?

    The work is done by `inducible_founder`, `assimilate` and `mutational_access`.

    Examples
    --------
    >>> round(Assimilation(population=20, generations=2).run(within=QUICK).summary["penetrance"])
    5
    """

    mechanism = p.choice(
        "noise",
        "Perturbation",
        {"noise": "Noise (Masel)", "plasticity": "Flipped start (Espinosa-Soto)"},
        doc="What upsets development: noise at every step, or genes that start the other way.",
    )
    noise = p.number(
        0.3,
        "Noise",
        soft=(0.05, 1),
        bounds=(0.01, 5),
        symbol="σ",
        doc=controls.NOISE,
        shown=lambda model: model.mechanism == "noise",
    )
    flip = p.number(
        0.05,
        "Chance of a flip",
        soft=(0.01, 0.3),
        bounds=(0.005, 0.5),
        symbol="p",
        doc="The chance that each gene starts the other way, afresh in each development.",
        shown=lambda model: model.mechanism == "plasticity",
    )
    other_fitness = p.number(
        0.5,
        "Old trait's fitness",
        soft=(0.1, 1),
        bounds=(0.01, 1),
        doc="Where it is selected, the induced phenotype has fitness 1. Any third phenotype has "
        "this fitness too under noise, and 0 under flipped starts.",
    )
    mutation_rate = p.number(
        0.1,
        "Mutation rate",
        soft=(0.002, 2),
        bounds=(0, 20),
        log=True,
        unit="per genome",
        doc=controls.MUTATION_RATE,
    )
    generations = p.integer(
        150,
        "Generations",
        bounds=(1, 20_000),
        soft=(10, 1000),
        log=True,
        doc="How long each population evolves from the clones of one founder.",
    )
    population = p.integer(
        300,
        "Individuals",
        bounds=(10, 10_000),
        soft=(20, 2000),
        log=True,
        advanced=True,
        doc="How many adults breed in each generation; more of them weaken drift.",
    )
    genes = p.integer(
        10, "Genes", bounds=(4, 20), soft=(6, 14), symbol="N", advanced=True, doc=controls.GENES
    )
    connectivity = p.number(
        0.75,
        "Connectivity",
        soft=(0.3, 1),
        bounds=(0.1, 1),
        symbol="c",
        advanced=True,
        doc=controls.CONNECTIVITY,
    )
    founders = p.integer(
        30,
        "Replicate founders",
        bounds=(2, 300),
        soft=(2, 60),
        advanced=True,
        doc="How many random networks the experiment is repeated from, since one can mislead.",
    )
    seed = p.seed()

    presets = {
        "Masel 2004": {},
        "Weak selection": {"other_fitness": 0.9},
        "Espinosa-Soto et al. 2011": {"mechanism": "plasticity", "connectivity": 0.5},
    }

    def draw(self, rng: np.random.Generator, progress: Progress) -> Inducible:
        how: dict[str, Any] = {"noise": self.noise}
        if self.mechanism == "plasticity":
            how = {"flip": self.flip, "rule": "sign", "penetrance": (0.02, 0.4)}
        return inducible_founder(self.genes, self.connectivity, rng, progress=progress, **how)

    def seconds(self, founder: Inducible) -> float:
        slowdown = 2 + 15 * founder.perturbed.noise
        one = populations.generation_seconds(self.population, founder.native.size, slowdown)
        return 0.03 + 3 * self.generations * one

    def regime(self, founder: Inducible, rngs: Generators, index: int) -> Floats:
        _, perturbed, selected = [*REGIMES.values()][index]
        return assimilate(
            founder,
            self.population,
            self.generations,
            rngs(1 + index),
            perturbed=perturbed,
            other_fitness=self.other_fitness if selected else None,
            mutation_rate=self.mutation_rate,
            progress=within_task,
        )

    def frequencies(self, founder: Inducible, rngs: Generators, progress: Progress) -> Floats:
        """(regimes, perturbed or not, censuses): the share that shows the induced phenotype."""
        one, regimes = partial(self.regime, founder, rngs), range(len(REGIMES))
        return np.array(parallel_map(one, regimes, progress, threads=True, portable=True))

    def replicate(self, rngs: Generators, index: int) -> Floats:
        founder = self.draw(rngs(index), portion(within_task, 0, 0))
        return self.frequencies(founder, partial(rngs, index), within_task)

    @stage(cost=0.04, stream=0)
    def founder(self, rng: np.random.Generator, progress: Progress) -> Output[Inducible]:
        founder = self.draw(rng, progress)
        pair, labels = np.array([founder.native, founder.induced]), np.array(["Native", "Induced"])
        return Output(
            founder,
            summary={"penetrance": Value(100 * founder.penetrance, "Induced at first", "%")},
            tables={"phenotypes": raster(gene_names(self.genes), pair, labels, "phenotype")},
        )

    @stage(cost=lambda model, founder: model.seconds(founder), stream=0)
    def evolution(self, founder: Inducible, rngs: Generators, progress: Progress) -> Output[None]:
        check_limit(self.seconds(founder), 900, "Seconds of work", "Use fewer generations.")
        shares = self.frequencies(founder, rngs, progress)
        times = populations.census_times(self.generations, CENSUSES)
        labels = ("Inherited, selected", "Inherited, not selected", "Inherited, control")
        return Output(
            summary={
                key: Value(100 * share, label, "%")
                for key, label, share in zip(REGIMES, labels, shares[:, 1, -1], strict=False)
            },
            tables={
                "frequencies": stack(
                    {"regime": name, "generation": times, "induced": both[0], "inherited": both[1]}
                    for (name, *_), both in zip(REGIMES.values(), shares, strict=True)
                )
            },
        )

    @stage(
        cost=lambda model: 0.1 + 2e-5 * model.genes**2 * populations.founder_draws(model.genes),
        when=lambda model: model.mechanism == "plasticity",
        stream=(0, 9),
    )
    def access(self, rng: np.random.Generator, progress: Progress) -> Output[None]:
        counts = mutational_access(500, self.genes, self.connectivity, rng, progress)
        total = max(1, counts[:, 0].sum())
        shares = counts[:, 1:].sum(axis=0) / total
        # A ratio's error, with networks as the independent units.
        reach = 2 * standard_error(counts[:, 1:] - shares * counts[:, :1]) * len(counts) / total
        percent = {"percent": shares, "low": shares - reach, "high": shares + reach}
        return Output(
            tables={
                "access": {"phenotypes": ["Revealed by a flip", "Random, as far away"]}
                | {name: (100 * column).tolist() for name, column in percent.items()}
            }
        )

    @stage(
        cost=lambda model, founder: QUICK + model.founders * model.seconds(founder),
        stream=controls.BY_REPLICATE,
    )
    def replicates(self, founder: Inducible, rngs: Generators, progress: Progress) -> Output[None]:
        count = self.founders
        check_limit(count * self.seconds(founder), 900, "Seconds of work", "Use fewer founders.")
        one = partial(self.replicate, rngs)
        shares = np.array(
            parallel_map(
                one, range(count), progress, threads=True, portable=True, counting="founder"
            )
        )
        times = populations.census_times(self.generations, CENSUSES)
        last = dict(zip(REGIMES, 100 * shares[:, :, 1, -1].T, strict=True))
        return Output(
            summary={
                **{f"mean_{key}": mean_value(last[key], REGIMES[key][0], "%") for key in REGIMES},
                "gain_unselected": mean_value(
                    last["unselected"] - last["control"], "Gain without selection", "points"
                ),
                "gain_selected": mean_value(
                    last["selected"] - last["selected_control"], "Gain with selection", "points"
                ),
            },
            tables={
                "replicates": stack(
                    {"regime": name, "generation": times}
                    | band("induced", shares[:, index, 0])
                    | band("inherited", shares[:, index, 1])
                    for index, (name, *_) in enumerate(REGIMES.values())
                )
            },
        )
