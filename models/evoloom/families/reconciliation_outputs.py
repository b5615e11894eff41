"""Reconciliations, rates and dated histories as parts of a result."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Playback, Step, Value
from evoloom.families.dated_likelihood import dated_log_likelihood, in_units
from evoloom.families.gene_trees import MappedTree
from evoloom.families.history import DUPLICATION, EVENTS, SPECIATION, DatedGeneTree
from evoloom.families.likelihood import GeneTreeSet, Rates, speciation_posteriors
from evoloom.families.parsimony import count_events, reconcile, with_losses
from evoloom.families.rate_fit import RateFit
from evoloom.families.sampling import sample_reconciliations
from evoloom.families.species import SpeciesTree
from evoloom.retention import MECHANISMS, Hazard, exponential_loss, typical_hazard

_DATED = ("neofunctionalization", "subfunctionalization", "dosage", "transition", "chain")
_LABELS = {
    "birth": "Duplication rate",
    "death": "Loss rate",
    "transfer": "Transfer rate",
    "retention": "Kept after the WGD",
}


@dataclass(frozen=True, eq=False)
class Shown:
    """The family on show, with its events if it was simulated."""

    genes: MappedTree
    truth: DatedGeneTree | None


def collection_output(trees: list[MappedTree], species: SpeciesTree) -> Output[GeneTreeSet]:
    duplications, losses = np.array([count_events(genes, species) for genes in trees]).T
    changes = {
        "rooted by fewest events": sum(genes.rerooted for genes in trees),
        "had polytomies resolved, closest species first": sum(genes.resolved for genes in trees),
    }
    table = {
        "family": np.arange(len(trees)) + 1,
        "genes": [genes.tree.n_tips for genes in trees],
        "duplications": duplications,
        "losses": losses,
    }
    return Output(
        GeneTreeSet(species, trees),
        tables={"families": table},
        notes=[f"Gene trees {what}: {count:,}." for what, count in changes.items() if count],
    )


def rates_output(fit: RateFit, truth: Rates | None) -> Output[RateFit]:
    summary = {
        f"fitted_{name}": Value(
            getattr(fit.rates, name), _LABELS[name], "", interval, truth=getattr(truth, name, None)
        )
        for name, interval in fit.intervals.items()
    }
    summary["log_likelihood"] = Value(fit.log_likelihood, "Log-likelihood")
    notes = [
        f"{_LABELS[name]}: no interval, as it is at a bound or not fixed by these trees."
        for name, interval in fit.intervals.items()
        if interval is None
    ]
    if truth is None:
        notes.append(f"Rates allow for families of under {fit.smallest} genes being left out.")
    notes += ["The search for the rates did not converge."] * (not fit.converged)
    return Output(fit, summary, notes=notes)


def surface_output(families: GeneTreeSet, fit: RateFit, progress: Progress) -> Output[None]:
    """The likelihood over duplication and loss rates, to about twice their intervals."""

    def axis(name: str) -> Floats:
        rate = getattr(fit.rates, name)
        low, high = fit.intervals[name] or (rate, rate)
        reach = np.clip(np.log(high / low), 0.05, 2) if high > low else 2
        return rate * np.exp(np.linspace(-reach, reach, 9))

    births, deaths = (a.ravel() for a in np.meshgrid(axis("birth"), axis("death")))
    limit, heights = 60 / families.species.duration, []
    for done, (birth, death) in enumerate(zip(births.tolist(), deaths.tolist(), strict=True)):
        progress(done / births.size)
        rates = fit.rates._replace(birth=min(birth, limit), death=min(death, limit))
        heights.append(families.log_likelihoods(rates, fit.smallest).sum() - fit.log_likelihood)
    return Output(
        tables={"surface": {"birth": births, "death": deaths, "log_likelihood_change": heights}}
    )


def posterior_output(
    shown: Shown, species: SpeciesTree, rates: Rates, samples: int, rng: np.random.Generator
) -> Output[list[DatedGeneTree]]:
    """Each node's chance of not being a speciation, and sampled histories to step through."""
    genes, inner = shown.genes, slice(shown.genes.tree.n_tips, None)
    nodes = {
        "node": np.arange(genes.tree.n_nodes)[inner],
        "value": 1 - speciation_posteriors(genes, species, rates)[inner],
        "parsimony": np.array(EVENTS)[reconcile(genes, species).event[inner]],
    }
    if shown.truth is not None:
        nodes["true_event"] = np.array(EVENTS)[shown.truth.event[inner]]
    nodes["label"] = np.where(nodes["parsimony"] == EVENTS[SPECIATION], "S", "D")
    if rates.transfer:
        note = "Histories are not sampled when there is transfer."
        return Output([], tables={"nodes": nodes}, notes=[note])
    drawn = sample_reconciliations(genes, species, rates, samples, rng)
    steps = Playback(len(drawn), partial(_sample_step, drawn, species))
    return Output(drawn, tables={"nodes": nodes, **steps[-1].tables}, steps=steps)


def _sample_step(drawn: list[DatedGeneTree], species: SpeciesTree, index: int) -> Step:
    history = with_losses(drawn[index], species)
    caption = "Sampled history {}. Duplications: {}. Implied losses: {}."
    return Step(caption.format(index + 1, *history.event_counts()), {"sample": history.table()})


def hazards_output(
    table: str, history: DatedGeneTree, species: SpeciesTree, rates: Rates, ks_per_time: float
) -> Output[None]:
    """One dated history's density under each law of loss."""
    species = replace(species, retention=rates.kept(species))
    dated, in_ks = in_units(history, species, ks_per_time)
    laws: dict[str, Hazard] = {"Constant, as fitted": exponential_loss(rates.death / ks_per_time)}
    laws |= {MECHANISMS[name]: typical_hazard(name) for name in _DATED}
    per_time = np.count_nonzero(history.event == DUPLICATION) * np.log(ks_per_time)
    scores = {
        name: dated_log_likelihood(dated, in_ks, rates.birth / ks_per_time, law) + per_time
        for name, law in laws.items()
    }
    possible = {name: score for name, score in scores.items() if np.isfinite(score)}
    return Output(
        tables={table: {"hazard": list(possible), "log_density": list(possible.values())}},
        chosen={"ks_per_time": ks_per_time},
        notes=[
            f"The dated history is all but impossible under: {name}."
            for name in scores
            if name not in possible
        ],
    )
