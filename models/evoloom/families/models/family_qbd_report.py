"""Chains of family size, and copy numbers on a species tree, as parts of a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.result import Output, Value
from evoloom.core.values import Status
from evoloom.families.matrix import MatrixRuns
from evoloom.families.qbd import CountHistory, Qbd
from evoloom.families.qbd_fit import interpolate_rate
from evoloom.families.readers import copy_numbers
from evoloom.families.species import SpeciesTree
from evoloom.io.tables import Table

_CROWDED = 0.005  # the chance of the largest size above which it distorts the law


@dataclass(frozen=True, eq=False)
class Counts:
    """The (families, species) copy numbers that the likelihood is of."""

    species: SpeciesTree
    counts: Ints
    names: Any
    history: CountHistory | None = None  # of the first family, if simulated


def laws_output(name: str, whole: Qbd, qbd: Qbd, settled: Qbd, times: Floats) -> Output[Qbd]:
    """The laws of the `whole` chain, from one that may be lumped, and from one that has settled."""
    sizes, stationary = qbd.sizes(times), settled.by_level(settled.stationary())
    genes = np.arange(max(stationary.size, sizes.shape[1]))
    sizes = np.pad(sizes, ((0, 0), (0, genes.size - sizes.shape[1])))
    stationary = np.pad(stationary, (0, genes.size - stationary.size))
    label = {"exact": "", "fitted": ", fitted"}[name]
    crowded = max(stationary[-1], sizes[-1, -1])
    note = (
        f"The {name} chain stops at {genes[-1]} genes and has {crowded:.1%} of its mass there. "
        "Raise the largest size, unless duplication outruns loss and there is no stationary law."
    )
    return Output(
        whole,
        summary={
            f"{name}_mean": Value(sizes[-1] @ genes, f"Mean size{label}", "genes"),
            f"{name}_stationary_mean": Value(
                stationary @ genes, f"Stationary mean{label}", "genes"
            ),
            f"{name}_time_to_loss": Value(
                qbd.mean_time_to_loss()[qbd.start], f"Time to first loss{label}"
            ),
            f"{name}_mass_at_limit": Value(crowded, f"Mass at the limit{label}"),
            f"{name}_states": Value(whole.chain.size, f"States{label}"),
        },
        tables={
            f"{name}_sizes": {
                "size": genes[1:],
                "at_time": sizes[-1, 1:],
                "stationary": stationary[1:],
            },
            f"{name}_course": {
                "time": times,
                "mean": sizes @ genes,
                "no_loss_yet": qbd.no_loss_yet(qbd.start, times),
            },
        },
        notes=[note] if crowded > _CROWDED else [],
    )


def usable_counts(
    table: Table, species: SpeciesTree, family_column: str | None, largest: int
) -> Output[Counts]:
    read = copy_numbers(table, species.tree.tip_names, family_column)
    usable = ((read.counts >= 1) & (read.counts <= largest)).all(axis=1)
    need = f"from 1 to {largest} genes in every species, as this model never loses a function"
    if not usable.any():
        raise InputError(f"No family in {table.name} has {need}.")
    tables, notes = {}, []
    if not usable.all():
        tables["left_out"] = {"family": read.families[~usable]}
        notes.append(f"{np.count_nonzero(~usable):,} families were left out: each needs {need}.")
    facts = {
        "Families": f"{np.count_nonzero(usable):,} used of {usable.size:,}",
        "Named by": read.named_by,
        "Species": ", ".join(species.tree.tip_names),
    }
    return Output(
        Counts(species, read.counts[usable].astype(np.int64), read.families[usable]),
        tables=tables,
        notes=notes,
        choices={"family_column": [column for column in read.others if column]},
        reading={"data": facts},
    )


def simulation_output(runs: MatrixRuns, times: Floats) -> Output[None]:
    share, (mean, no_loss_yet) = np.bincount(runs.sizes()) / len(runs), runs.course(times)
    return Output(
        tables={
            "simulated_sizes": {"size": np.arange(1, share.size), "at_time": share[1:]},
            "simulated_course": {"time": times, "mean": mean, "no_loss_yet": no_loss_yet},
        }
    )


def simulated_counts(
    species: SpeciesTree, drawn: Sequence[tuple[Ints, CountHistory]], rate: float
) -> Output[Counts]:
    """Families drawn at a duplication `rate`, with the first one's gains and losses."""
    counts, history = np.array([tips for tips, _ in drawn]), drawn[0][1]
    labels = [
        "".join("−+"[change > 0] for _, change in history[node])[:12]
        for node in range(species.size)
    ]
    for tip, count in enumerate(counts[0].tolist()):
        labels[tip] = f"({count}) {labels[tip]}"
    return Output(
        Counts(species, counts, np.arange(1, len(counts) + 1), history),
        tables={"first_family": {"node": np.arange(species.size), "label": labels}},
        trees={"species": species.tree},
        truth={"fitted_duplication_rate": rate},
    )


def history_density(qbd: Qbd, counts: Counts) -> Output[None]:
    density = qbd.history_likelihood(counts.species, counts.history or {})
    return Output(summary={"history_log_density": Value(density, "ln density of this history")})


def unit_output(unit: float) -> Output[float]:
    note = (
        "The sliders' rates do not suit this tree's lengths, so they are taken as per "
        f"{unit:,.4g} of its units, which fits best. The estimated rate is per one unit of the "
        "tree, and its interval takes that scale as known."
    )
    value = Value(unit, "Unit of time", "of the tree's length")
    return Output(unit, summary={"fitted_time_unit": value}, notes=[note])


def likelihood_output(counts: Counts, rates: Floats, scores: Floats, given: float) -> Output[None]:
    """From (rates, families) log-likelihoods. One of the rates is the `given` one."""
    best, totals = interpolate_rate(rates, scores), scores.sum(axis=1)
    middle = int(np.abs(rates - given).argmin())
    label, notes = "Estimated duplication", []
    if best.interval is None:
        status: Status = "at least" if best.rate > np.median(rates) else "at most"
        estimate = Value(best.rate, label, status=status)
    else:
        estimate = Value(best.rate, label, interval=best.interval, searched=(rates[0], rates[-1]))
    if estimate.status in ("at least", "at most"):
        notes.append(
            "The best duplication rate is too far from those of loss. Move them towards it."
        )
    columns = zip(counts.species.tree.tip_names, counts.counts.T, strict=True)
    families = {"family": counts.names} | {f"in {name}": column for name, column in columns}
    return Output(
        summary={
            "log_likelihood": Value(totals[middle], "Log-likelihood"),
            "fitted_duplication_rate": estimate,
        },
        tables={
            "rate_profile": {"duplication_rate": rates, "log_likelihood": totals},
            "families": families | {"log_likelihood": scores[middle]},
        },
        notes=notes,
    )
