"""Reconciliations, rates and dated histories as parts of a result."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from evoloom.core.errors import InputError
from evoloom.core.parallel import map_in_lots
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Playback, Step, Value
from evoloom.families.collection import map_history
from evoloom.families.dated_likelihood import dated_log_likelihood, in_units
from evoloom.families.gene_trees import TREES_A_TASK, MappedTree
from evoloom.families.history import DUPLICATION, EVENTS, SPECIATION, DatedGeneTree, GeneHistory
from evoloom.families.likelihood import GeneTreeSet, Rates, speciation_posteriors
from evoloom.families.matrix import MatrixRates
from evoloom.families.parsimony import count_events, reconcile, with_losses
from evoloom.families.qbd import exact_qbd
from evoloom.families.qbd_reconciliation import qbd_log_likelihood
from evoloom.families.rate_fit import RateFit
from evoloom.families.sampling import sample_reconciliations
from evoloom.families.species import SpeciesTree
from evoloom.families.writers import labelled_species, nhx_text, recphyloxml_text
from evoloom.retention import MECHANISMS, Hazard, exponential_loss, typical_hazard

_DATED = ("neofunctionalization", "subfunctionalization", "dosage", "transition", "chain")
_QBD_GENES = {1: 60, 2: 20, 3: 9}  # that the chain counts, by the number of functions
_QBD_ROOM = 3  # for copies that left nothing
_QBD_ALTERNATIVES = 6
_LABELS = {
    "birth": "Duplication rate",
    "death": "Loss rate",
    "transfer": "Transfer rate",
    "retention": "Kept after the WGD",
    "local_birth": "Duplication on the WGD's branch",
    "local_death": "Loss on the WGD's branch",
    "shape": "Gamma shape among families",
}


@dataclass(frozen=True, eq=False)
class Shown:
    """The family on show, with its events if it was simulated."""

    genes: MappedTree
    truth: DatedGeneTree | None


@dataclass(frozen=True, eq=False)
class Named:
    """The families that could be reconciled, and the name of each."""

    families: GeneTreeSet
    names: Sequence[str]

    def files(self, stem: str) -> dict[str, Callable[[], str]]:
        return {
            f"{stem}.nhx": partial(nhx_text, self.families, self.names),
            f"{stem}.xml": partial(recphyloxml_text, self.families, self.names),
        }


def first_usable_output(
    mapped: Iterable[tuple[int, MappedTree | str]],
    names: Sequence[str],
    species: SpeciesTree,
    wanted: int,
) -> Output[Shown]:
    """The first family of `mapped` that has a tree, and why it is not the one `wanted`."""
    notes, problems = list[str](), list[str]()
    if wanted >= len(names):
        notes.append(f"There are only {len(names)} gene trees; the last is shown.")
    for place, genes in mapped:
        if not isinstance(genes, str):
            notes += [f"{problem} The next is shown." for problem in problems[:1]]
            return replace(shown_output(names[place], genes, species), notes=notes)
        problems.append(f"Gene tree {names[place]}: {genes}")
    raise InputError(problems[0])


def shown_output(name: str, genes: MappedTree, species: SpeciesTree) -> Output[Shown]:
    """One family's fewest events, as numbers and as a drawing that starts at its own root."""
    duplications, losses = count_events(genes, species)
    tables = {"parsimony": with_losses(reconcile(genes, species), species, stem=False).table()}
    summary = {
        "family_name": Value(name, "Family shown"),
        "family_duplications": Value(duplications, "Duplications, this family"),
        "family_losses": Value(losses, "Losses, this family"),
    }
    files = Named(GeneTreeSet(species, [genes]), [name]).files("family")
    files["species_labelled.nwk"] = partial(_labelled_newick, species)
    return Output(Shown(genes, None), summary, tables, {"genes": genes.tree}, files=files)


def _labelled_newick(species: SpeciesTree) -> str:
    return labelled_species(species).newick() + "\n"


def simulated_family_output(name: str, history: GeneHistory) -> Output[Shown]:
    """One family's fewest events, beside those that happened."""
    genes, (duplications, losses) = map_history(history, history.species), history.event_counts()
    output = shown_output(name, genes, history.species)
    return replace(
        output,
        value=Shown(genes, history.observed()),
        tables={**output.tables, "true_history": history.table()},
        truth={"family_duplications": duplications, "family_losses": losses},
    )


def simulated_families_output(
    histories: Sequence[GeneHistory], rates: Rates, progress: Progress
) -> Output[Named]:
    """Every family's fewest events, with the true totals and rates."""
    species, names = histories[0].species, [str(n + 1) for n in range(len(histories))]
    mapped = map_in_lots(partial(map_history, species=species), histories, TREES_A_TASK, progress)
    duplications, losses = np.sum([history.event_counts() for history in histories], 0)
    truth = {f"fitted_{name}": rate for name, rate in rates._asdict().items()}
    truth |= {"duplications": duplications, "losses": losses}
    return replace(collection_output(mapped, names, species), truth=truth)


def collection_output(
    mapped: Sequence[MappedTree | str], names: Sequence[str], species: SpeciesTree
) -> Output[Named]:
    """Totals and a row for each family. `mapped` gives each one's tree, or why it has none."""
    used, failed = dict[int, MappedTree](), dict[int, str]()
    for place, genes in enumerate(mapped):
        if isinstance(genes, str):
            failed[place] = genes
        else:
            used[place] = genes
    trees = list(used.values())
    duplications, losses = np.array([count_events(genes, species) for genes in trees]).T
    changes = {
        "rooted by fewest events": sum(genes.rerooted for genes in trees),
        "whose polytomies were resolved by fewest events": sum(genes.resolved for genes in trees),
        "whose doubtful branches gave way to fewer events": sum(g.rearranged for g in trees),
    }
    notes = [f"Gene trees {what}: {count:,}." for what, count in changes.items() if count]
    tables: dict[str, Any] = {
        "families": {
            "family": np.add(list(used), 1),
            "name": [names[place] for place in used],
            "genes": [genes.tree.n_tips for genes in trees],
            "duplications": duplications,
            "losses": losses,
            "rearranged": [genes.rearranged for genes in trees],
        }
    }
    if failed:
        tables["left_out"] = {"name": [names[p] for p in failed], "reason": list(failed.values())}
        notes.append(
            f"Families left out of the totals and rates: {len(failed):,} of {len(names):,}, "
            f"listed under Tables. The first is {names[min(failed)]!r}. {failed[min(failed)]}"
        )
    summary = {
        "families": Value(len(trees), "Families"),
        "duplications": Value(duplications.sum(), "Fewest duplications, in all"),
        "losses": Value(losses.sum(), "Fewest losses, in all"),
    }
    named = Named(GeneTreeSet(species, trees), tables["families"]["name"])
    return Output(named, summary, tables, notes=notes, files=named.files("reconciled"))


def sample_output(families: GeneTreeSet, most: int) -> Output[GeneTreeSet]:
    """The families that give the overall rates."""
    if len(families.trees) <= most or not families.species.dated:
        return Output(families)
    note = (
        f"The overall rates and their log-likelihood are those of {most:,} families of all sizes. "
        "Raise “Families for overall rates” (fit_families) to use more."
    )
    return Output(families.sample(most), notes=[note])


def rates_output(fit: RateFit, cut_guessed: bool) -> Output[RateFit]:
    """`cut_guessed` says that the least size of a family was read from the collection."""
    summary = {
        f"fitted_{name}": Value(
            getattr(fit.rates, name),
            _LABELS[name],
            interval=interval,
            searched=fit.searched[name],
        )
        for name, interval in fit.intervals.items()
    }
    summary["log_likelihood"] = Value(fit.log_likelihood, "Log-likelihood")
    if fit.wgd_p_value is not None:
        null = f"{fit.null_retention:.0%} kept or less" if fit.null_retention else "no WGD"
        summary["wgd_p_value"] = Value(fit.wgd_p_value, f"p of {null}")
    notes = []
    if cut_guessed and fit.smallest > 1:
        notes.append(f"Rates allow for families of under {fit.smallest} genes being left out.")
    if fit.rates.shape is not None:
        notes.append("Families differ in their rates, so those given are means.")
    if not fit.converged:
        notes.append("The search for the rates did not converge.")
    return Output(fit, summary, notes=notes)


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


def qbd_output(
    shown: Shown,
    species: SpeciesTree,
    sampled: Sequence[DatedGeneTree],
    functions: int,
    rates: MatrixRates,
) -> Output[None]:
    """Parsimony's reconciliation and the commonest sampled ones, weighed under the QBD."""
    if obstacle := _qbd_obstacle(shown.genes, species, _QBD_GENES[functions] - _QBD_ROOM):
        return Output(notes=[f"The family shown is not weighed under the QBD: {obstacle}."])
    fewest = reconcile(shown.genes, species)
    qbd = exact_qbd(functions, rates, _QBD_GENES[functions])
    by_key = {_placement(one): one for one in (*sampled, fewest)}
    drawn = Counter(map(_placement, sampled))
    commonest = (key for key, _ in drawn.most_common(_QBD_ALTERNATIVES))
    keys = [*dict.fromkeys([_placement(fewest), *commonest])]
    histories = [by_key[key] for key in keys]
    scores = np.array([qbd_log_likelihood(one, species, qbd) for one in histories])
    if not np.isfinite(scores).all():
        return Output(notes=["The family shown is all but impossible under the QBD."])
    names = ["Fewest events", *(f"Alternative {n}" for n in range(1, len(keys)))]
    duplications, losses = np.transpose([with_losses(h, species).event_counts() for h in histories])
    times = np.array([drawn[key] for key in keys])
    tables = {
        "qbd": {
            "history": names,
            "duplicated_on": [_duplicated_on(one, species) for one in histories],
            "duplications": duplications,
            "losses": losses,
            "log_likelihood": scores,
        },
        "qbd_shares": {
            "history": names * 2,
            "model": np.repeat(["QBD", "Independent genes, as sampled"], len(names)),
            "share": np.append(softmax(scores), times / times.sum()),
        },
    }
    summary = {"qbd_log_likelihood": Value(scores[0], "ln L of the fewest events, QBD")}
    return Output(summary=summary, tables=tables)


def _qbd_obstacle(genes: MappedTree, species: SpeciesTree, most: int) -> str:
    copies = np.bincount(genes.lca[: genes.tree.n_tips], minlength=species.tree.n_tips)
    if species.is_wgd.any():
        return "that has no WGD"
    if not copies.all():
        return f"that never loses a function, and {species.labels[copies.argmin()]} has no gene"
    return f"with these functions it takes {most} genes a species" if copies.max() > most else ""


def _placement(history: DatedGeneTree) -> bytes:
    return history.event.tobytes() + history.branch.tobytes()


def _duplicated_on(history: DatedGeneTree, species: SpeciesTree) -> str:
    branches = np.sort(history.branch[history.event == DUPLICATION])
    return ", ".join(species.labels[branch] for branch in branches) or "none"
