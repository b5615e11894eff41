"""Populations of duplicates and their fits as parts of a result."""

from functools import partial
from typing import Any

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Playback, Step, Value, standing
from evoloom.ks.gene_classes import FEWEST_IN_CLASS, MOST_CLASSES, ClassDecay
from evoloom.ks.models._shared import stacked
from evoloom.ks.population import (
    BIRTH_RANGE,
    DECAY_RANGE,
    HORIZON,
    NOISE_RANGE,
    POOR_FIT,
    Population,
    PopulationFit,
)

_RIDGE = (
    "A low birth rate with fast decay after a WGD fits almost as well as the reverse, so trust "
    "the intervals, not the estimates or the number of founders."
)
_NO_FOUNDERS = (
    "The best fit grows the genome from next to no founders. That imitates loss which is faster "
    "than a power law, so it gives no birth rate. If the loss does follow one, “Genes in the "
    "genome” will fix the rate."
)


def _rates(population: Population) -> dict[str, tuple[float, str, tuple[float, float]]]:
    """Each rate's value, label and range, in the order that `PopulationFit.interval` takes."""
    return {
        "fitted_birth_rate": (population.birth, "Small-scale births", BIRTH_RANGE),
        "fitted_noise": (population.noise, "Error in Ks", NOISE_RANGE),
        "fitted_decay": (population.decay, "Small-scale decay", DECAY_RANGE),
    } | {
        f"wgd_{number}_decay": (wgd.decay, f"Decay after WGD {number}", DECAY_RANGE)
        for number, wgd in enumerate(sorted(population.wgds), 1)
    }


def history_output(population: Population, founders: int) -> Output[Population]:
    """A simulated history, step by step, with the truth that a fit should recover."""
    steps = Playback(population.steps, partial(_frame, population, founders))
    retained, elapsed = population.retained().sum(axis=1), np.arange(population.steps + 1)
    genes = [founders * (1 + population.retained(time).sum()) for time in elapsed.tolist()]
    truth = {name: value for name, (value, *_) in _rates(population).items()}
    for number, wgd in enumerate(sorted(population.wgds), 1):
        truth[f"wgd_{number}_ks"] = round(wgd.age * population.step, 6)
    return Output(
        population,
        summary={
            "true_genes": Value(round(genes[-1]), "Genes today"),
            "true_wgd_share": Value(retained[1:].sum() / retained.sum(), "Duplicates from WGDs"),
        },
        tables={
            **steps[-1].tables,
            "true_genome": {"ks_ago": HORIZON - elapsed * population.step, "genes": genes},
        },
        steps=steps,
        chosen={"wgds": len(population.wgds)},
        truth=truth,
    )


def _frame(population: Population, founders: int, index: int) -> Step:
    elapsed, names = index + 1, population.sources
    ks, ago = population.step * np.arange(population.steps + 1), population.steps - index
    retained = founders * population.retained(elapsed)
    events = [name for name, wgd in zip(names[1:], population.wgds, strict=True) if wgd.age == ago]
    when = "Today" if ago == 1 else f"{(ago - 1) * population.step:.2f} Ks ago"
    return Step(
        f"{when}: {founders + retained.sum():,.0f} genes."
        + "".join(f" {e} strikes." for e in events),
        {
            "true_ages": stacked("source", names, ks=ks[1:], count=retained),
            "true_measured": stacked(
                "source", names, ks=ks, count=founders * population.measured(elapsed)
            ),
        },
    )


def count_table(counts: Floats, step: float) -> dict[str, Any]:
    seen = np.flatnonzero(~np.isnan(counts))
    return {"ks": step * (seen + 1), "count": counts[seen]}


def fit_output(fit: PopulationFit, runaway: bool, peaks: list[float]) -> Output[PopulationFit]:
    """The fit and the ages of its WGDs. A `runaway` one gives no number of founders.

    `peaks` are the ages, in Ks, of the peaks from which the WGDs were counted.
    """
    best, ks = fit.population, fit.population.step * np.arange(1, fit.counts.size + 1)
    # Founders go as one over the birth rate, so that rate's bound would set them.
    unknown = runaway or (not fit.genes and standing(best.birth, BIRTH_RANGE) != "")
    summary = {
        "log_likelihood": Value(fit.log_likelihood, "Log-likelihood"),
        "misfit": Value(fit.misfit, "χ² per degree of freedom"),
        "fitted_founders": Value(
            fit.founders, "Founding genes", status="undetermined" if unknown else ""
        ),
    }
    for j, wgd in enumerate(best.wgds):
        age, label = round(wgd.age * best.step, 6), f"Age of WGD {j + 1}"
        summary[f"wgd_{j + 1}_ks"] = Value(
            age, label, "Ks", fit.age_interval(j), searched=(ks[0], ks[-1])
        )
    notes = [
        f"The Ks values have a peak at {peak:.2f}, but the fit puts no WGD near it, so do not "
        "trust its ages. A young peak may need the finer “Step”."
        for peak in peaks
        if all(abs(wgd.age * best.step - peak) > max(best.step, peak / 2) for wgd in best.wgds)
    ]
    if not fit.optimum.converged:
        notes.append("The fit did not converge; treat its values with care.")
    if fit.misfit > POOR_FIT:
        notes.append(
            "The counts stray from the model by more than chance, so intervals are widened, "
            "and the rates say more of the model than of the genome."
        )
    if runaway:
        notes.append(_NO_FOUNDERS)
    elif best.wgds and not fit.genes:
        notes.append(_RIDGE)
    tables = {"fitted": stacked("source", best.sources, ks=ks, count=fit.expected())}
    return Output(fit, summary, tables, notes=notes, chosen={"wgds": len(best.wgds)})


def rate_summary(fit: PopulationFit, runaway: bool, progress: Progress) -> dict[str, Value]:
    """Each rate with its profile interval. A `runaway` fit gives no birth rate."""
    rates, summary = _rates(fit.population), {}
    known = [k for k, name in enumerate(rates) if not (runaway and name == "fitted_birth_rate")]
    intervals = dict(zip(known, parallel_map(fit.interval, known, progress), strict=True))
    for index, (name, (value, label, searched)) in enumerate(rates.items()):
        if index not in intervals:
            summary[name] = Value(None, label, searched=searched, status="undetermined")
        else:
            summary[name] = Value(value, label, "", intervals[index], searched=searched)
    return summary


def classes_output(rows: list[ClassDecay], classes: int) -> Output[None]:
    """The decays of those of the `classes` that were fitted."""
    tables, notes = {}, []
    if rows:
        table: dict[str, Any] = dict(zip(ClassDecay._fields, zip(*rows, strict=True), strict=True))
        table["status"] = standing(table["decay"], DECAY_RANGE, (table["low"], table["high"]))
        tables["classes"] = table
    if (fitted := len({row.gene_class for row in rows})) < classes:
        notes.append(
            f"{fitted} of {classes} gene classes were fitted: the largest, up to "
            f"{MOST_CLASSES}, with at least {FEWEST_IN_CLASS} duplications."
        )
    return Output(tables=tables, notes=notes)
