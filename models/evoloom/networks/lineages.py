"""An evolving population's censuses, and the tables and playback that show them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.result import Output, Playback, Step, Value
from evoloom.networks import wagner
from evoloom.networks.assays import Robustness
from evoloom.networks.population import Environment, Population
from evoloom.networks.tables import Table, gene_names, raster, weight_cells

TRAITS = (*Robustness._fields, "path_length")


@dataclass(frozen=True, eq=False)
class Founder:
    weights: Floats
    environment: Environment
    phenotype: Floats


@dataclass(frozen=True, eq=False)
class Lineage:
    """One population's censuses. `samples` are a few adults of each, a typical one first."""

    generations: Ints
    traits: Floats  # (censuses, TRAITS)
    samples: list[Population]
    last: Population

    @property
    def by_trait(self) -> Table:
        return dict(zip(TRAITS, self.traits.T, strict=True))


def development_raster(founder: Founder, weights: Floats) -> Table:
    where = founder.environment
    run = wagner.develop(weights, where.start, where.rule, steepness=where.steepness, steps=20)
    return raster(gene_names(len(weights)), run.trajectory)


def _portraits(founder: Founder, sample: Population) -> dict[str, Table]:
    names = gene_names(len(founder.weights))
    levels = sample.phenotypes * sample.stable[:, None]
    levels = levels[np.lexsort(levels.T)]
    return {
        "weights": weight_cells(names, sample.weights.mean(axis=0)),
        "expression": development_raster(founder, sample.weights[0]),
        "phenotypes": raster(names, levels, np.arange(1, len(sample) + 1), "individual"),
    }


def _step(founder: Founder, lineage: Lineage, index: int) -> Step:
    now, robustness = lineage.generations[index], lineage.by_trait["robustness"][index]
    return Step(
        f"Generation {now:,}: {robustness:.0%} of mutations leave the phenotype as it was.",
        {**_portraits(founder, lineage.samples[index]), "now": {"generation": [now]}},
    )


def show_lineage(founder: Founder, lineage: Lineage) -> Output[Lineage]:
    traits = lineage.by_trait
    summary = {
        f"{trait}_{when}": Value(
            traits[trait][index],
            f"{trait.replace('_', ' ').capitalize()} at {when}",
            "steps" * (trait == "path_length"),
        )
        for trait in ("robustness", "viability", "path_length")
        for when, index in (("start", 0), ("end", -1))
    }
    return Output(
        lineage,
        summary=summary,
        tables={
            "history": {"generation": lineage.generations, **traits},
            **_portraits(founder, lineage.samples[-1]),
        },
        steps=Playback(len(lineage.samples), partial(_step, founder, lineage)),
    )
