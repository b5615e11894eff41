"""Evolving populations as the numbers, tables and playback of their page."""

from functools import partial
from typing import Any

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.result import Output, Playback, Step, Value
from evoloom.networks import assays, wagner
from evoloom.networks.genes import gene_names
from evoloom.networks.lineages import TRAITS, Adaptation, Founder, Lineage
from evoloom.networks.models._tables import (
    Table,
    band,
    mean_value,
    raster,
    stack,
    standard_error,
    weight_cells,
)
from evoloom.networks.population import Population

MODES = {True: "Sexual", False: "Asexual"}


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
            "steps" if trait == "path_length" else "",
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


def show_structure(founder: Founder, evolved: Floats, shuffled: Floats) -> Output[None]:
    groups = {"Founder": founder.weights[None], "Evolved": evolved, "Evolved, shuffled": shuffled}
    scores = {name: np.mean([*map(assays.modularity, w)]) for name, w in groups.items()}
    counts = {name: assays.count_motifs(w).mean(axis=0) for name, w in groups.items()}
    pairs = {name: c.reshape(-1, 2).sum(axis=1).repeat(2) for name, c in counts.items()}
    return Output(
        summary={"modularity": Value(scores["Evolved"], "Modularity")},
        tables={
            "modularity": {"networks": [*scores], "modularity": [*scores.values()]},
            "motifs": stack(
                {
                    "networks": name,
                    "motif": assays.MOTIFS,
                    "count": count,
                    "percent": 100 * count / np.maximum(pairs[name], 1e-9),
                }
                for name, count in counts.items()
            ),
        },
    )


def show_epistasis(batch: list[Floats]) -> Output[list[Floats]]:
    each = np.array([*map(assays.directional_epistasis, batch)])
    epistasis = assays.directional_epistasis(np.mean(batch, axis=0))
    return Output(
        batch, summary={"epistasis": Value(epistasis, "Epistasis, 1 − b", se=standard_error(each))}
    )


def show_sex(both: dict[bool, Lineage], batches: dict[str, list[Floats]]) -> Output[None]:
    """`batches` holds several mutation series for each mode and for the founder."""
    series = {name: np.mean(batch, axis=0) for name, batch in batches.items()}
    return Output(
        tables={
            "modes": stack(
                {"mode": MODES[s], "generation": run.generations, **run.by_trait}
                for s, run in both.items()
            ),
            "mutation_series": stack(
                {
                    "population": name,
                    "mutations": np.arange(w.size + 1),
                    "log_viability": np.log(np.r_[1, w]),
                    "multiplicative": np.arange(w.size + 1) * np.log(w[0]),
                }
                for name, w in series.items()
            ),
        },
    )


def show_adaptation(runs: dict[str, Adaptation], switched: Ints, notes: list[str]) -> Output[None]:
    """The last of `runs` is the evolved population's."""
    last = [*runs.values()][-1]
    genes = gene_names(last.levels.shape[1])
    names = [f"{name} *" if i in switched else name for i, name in enumerate(genes)]
    return Output(
        summary={"distance_to_new_optimum": Value(last.distances[-1], "Distance left to B")},
        tables={
            "adaptation": stack(
                {
                    "population": name,
                    "generation": run.generations,
                    "distance": run.distances,
                    "at_optimum": run.at_optimum,
                }
                for name, run in runs.items()
            ),
            "shifted_expression": raster(names, last.levels, last.generations, "generations"),
        },
        notes=notes,
    )


def show_replicates(
    traits: dict[bool, list[Floats]],
    epistasis: dict[bool, list[list[float]]],
    generations: Ints,
    picked: Ints,
    with_sex: bool,
) -> Output[None]:
    """Each founder's traits at every census, and its epistasis at those `picked`, by mode."""

    def bands(sexual: bool) -> dict[str, Any]:
        columns: dict[str, Any] = {"mode": MODES[sexual], "generation": generations}
        for name, runs in zip(TRAITS, np.moveaxis(np.array(traits[sexual]), 2, 0), strict=True):
            columns |= band(name, runs)
        return columns

    start, end = np.array(traits[with_sex])[:, [0, -1], TRAITS.index("robustness")].T
    last = {sexual: np.array(runs)[:, -1] for sexual, runs in epistasis.items()}
    return Output(
        summary={
            "mean_robustness_start": mean_value(start, "Mean robustness at start"),
            "mean_robustness_end": mean_value(end, "Mean robustness at end"),
            "founders_improved": Value((end > start).sum(), "Rose in", f"of {len(end)}"),
            "sexual_epistasis": mean_value(last[True], "Epistasis with sex"),
            "asexual_epistasis": mean_value(last[False], "Epistasis without sex"),
        },
        tables={
            "replicates": stack(map(bands, MODES)),
            "epistasis": stack(
                {"mode": MODES[sexual], "generation": generations[picked]}
                | band("epistasis", np.array(runs))
                for sexual, runs in epistasis.items()
            ),
        },
    )
