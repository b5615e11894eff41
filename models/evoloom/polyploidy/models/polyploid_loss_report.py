"""Histories and orthology as parts of a result."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.result import Output, Value
from evoloom.polyploidy.ladder import TermTest
from evoloom.polyploidy.likelihood import History, LossFit
from evoloom.polyploidy.orthology import Orthology, orthology_accuracy, subgenomes_of_tracks
from evoloom.polyploidy.phases import phase_orders
from evoloom.polyploidy.tracks import Tracks

Table = dict[str, Any]
COPIES = {1: "One copy", 2: "Two copies", 3: "Three copies"}


def fate_tables(history: History) -> dict[str, Table]:
    """The chance of each state against time, and the diagram of states and rates."""
    model, tree = history.model, history.tree
    times = np.linspace(0, max(2.0, 1.1 * (tree.depths().max() + tree.length[-1])), 101)
    chances = model.fates(times, history.branch_sets[0])
    used = np.flatnonzero(chances.max(0) > 1e-6)
    names, rates = np.array(model.states)[used], history.rates()[0][np.ix_(used, used)]
    source, target = np.nonzero(rates > 0)
    # Rows of the diagram: the start, then states by how many copies they keep.
    level = np.where(used == model.start, model.ploidy + 1, model.present[used].sum(1))
    across = np.array(
        [(level[:i] == own).sum() - ((level == own).sum() - 1) / 2 for i, own in enumerate(level)]
    )
    return {
        "fates": {
            "state": names.repeat(times.size),
            "time": np.tile(times, used.size),
            "chance": chances[:, used].T.ravel(),
        },
        "states": {"name": names, "x": across, "y": np.unique(level, return_inverse=True)[1]},
        "moves": {
            "source": names[source],
            "target": names[target],
            "weight": rates[source, target],
        },
    }


def copy_table(tracks: Tracks) -> Table:
    """The share of pillars at which each genome keeps one, two or three copies."""
    copies, counts = tracks.present.sum(2), range(tracks.ploidy, 0, -1)
    return {
        "genome": np.tile(tracks.genomes, tracks.ploidy),
        "copies": np.repeat([COPIES[count] for count in counts], len(tracks.genomes)),
        "share": np.concatenate([(copies == count).mean(0) for count in counts]),
    }


def branch_table(history: History, pillars: int) -> Table:
    """The genes that each branch is expected to lose."""
    tree, kept = history.tree, history.model.present.sum(1)
    copies = np.append(history.node_chances() @ kept, history.origin() @ kept)
    losses = pillars * (copies[tree.parent] - copies[:-1])
    return {
        "node": np.arange(tree.n_nodes),
        "clade": [", ".join(tree.clade(node)) for node in range(tree.n_nodes)],
        "length": tree.length,
        "expected_losses": losses,
        "label": [f"−{loss:,.0f}" for loss in losses],
    }


def orthology_tables(tracks: Tracks, found: Orthology, truth: Ints | None) -> dict[str, Table]:
    """`truth` gives each track's true subgenome where there is a gene."""
    pillars, genomes, ploidy = tracks.copy.shape
    subgenome = subgenomes_of_tracks(found, ploidy)
    genes = tracks.gene_names().astype(object)  # so that the tables share each name
    genes[~tracks.present] = "NONE"
    names = np.take_along_axis(genes, phase_orders(ploidy)[found.phase], 2)
    pillar, genome, track = np.indices(tracks.copy.shape, np.int32).reshape(3, -1)
    shown = (tracks.present | tracks.linked).ravel()
    layout: Table = {
        "pillar": pillar + 1,
        "genome": np.array(tracks.genomes, object)[genome],
        "track": track.astype(np.int8) + 1,
        "gene": np.where(tracks.present, genes, "").ravel(),
        "subgenome": subgenome.ravel().astype(np.int8) + 1,
        "linked": tracks.linked.ravel(),
    }
    every = 1 + pillars // 1500
    phases: Table = {
        "pillar": np.tile(np.arange(1, pillars + 1)[::every], genomes),
        "genome": np.repeat(np.array(tracks.genomes, object), len(range(0, pillars, every))),
        "first_on_track_1": found.first_track[::every].T.ravel(),
    }
    if truth is not None:
        layout["true_subgenome"] = truth.ravel().astype(np.int8) + 1
        phases["true_first_on_track_1"] = _first_on_first_track(truth)[::every].T.ravel()
    kept: Floats = (names != "NONE").mean(0)
    groups = names.swapaxes(1, 2).reshape(-1, genomes)
    living = (groups != "NONE").any(1)
    orthologs = {
        "pillar": np.arange(1, pillars + 1).repeat(ploidy),
        "subgenome": np.tile(np.arange(1, ploidy + 1), pillars),
        "orthology_confidence": found.confidence.repeat(ploidy),
        **dict(zip(tracks.genomes, groups.T, strict=True)),
    }
    return {
        "orthologs": {name: column[living] for name, column in orthologs.items()},
        "pillars": {
            "pillar": np.arange(1, pillars + 1),
            "orthology_confidence": found.confidence,
            "subgenome_confidence": found.subgenome_confidence,
            **{
                f"{name} {k + 1}": names[:, g, k]
                for g, name in enumerate(tracks.genomes)
                for k in range(ploidy)
            },
        },
        "tracks": {name: column[shown] for name, column in layout.items()},
        "phases": phases,
        "retention": {
            "genome": np.tile(tracks.genomes, ploidy),
            "subgenome": np.repeat(np.arange(1, ploidy + 1), genomes),
            "share_kept": kept.T.ravel(),
        },
    }


def _first_on_first_track(truth: Ints) -> Floats:
    """NaN where the genes that survive do not tell."""
    told = (truth[..., 0] >= 0) | (truth == 0).any(2) | (truth[..., 1:] >= 0).all(2)
    yes = (truth[..., 0] == 0) | ((truth[..., 0] < 0) & (truth[..., 1:] > 0).all(2))
    return np.where(told, yes, np.nan)


def rates_output(
    history: History, limits: tuple[Floats, Floats] | None, label: Callable[[str], str]
) -> Output[None]:
    """A history's rates, with their 95% `limits` if those are known."""
    summary, count = {}, len(history.names)
    for index, name in enumerate(history.names):
        if history.free[index]:
            summary[name] = Value(
                history.point[index],
                label(name),
                interval=(limits[0][index], limits[1][index]) if limits else None,
                searched=(history.lower[index], history.upper[index]) if limits else None,
            )
    rates: Table = {
        "parameter": history.names,
        "meaning": [*map(label, history.names)],
        "value": history.point[:count],
    }
    if limits:
        rates |= {"low": limits[0][:count], "high": limits[1][:count]}
    return Output(summary=summary, tables={"rates": rates})


def estimate_output(fit: LossFit, pillars: int, label: Callable[[str], str]) -> Output[LossFit]:
    history, rates = fit.history, rates_output(fit.history, None, label)
    summary = {"log_likelihood": Value(fit.log_likelihood, "Log-likelihood"), **rates.summary}
    tables = {**rates.tables, "branches": branch_table(history, pillars), **fate_tables(history)}
    notes = [] if fit.converged else ["The fit did not converge; treat its values with care."]
    return Output(fit, summary, tables, {"estimate": history.tree}, notes=notes)


def orthology_output(tracks: Tracks, found: Orthology, truth: Ints | None) -> Output[None]:
    share = 100 * float(np.mean(found.confidence >= 0.9))
    summary = {"confident": Value(share, "Orthology ≥ 90% sure", "% of pillars")}
    if truth is not None:
        right = 100 * orthology_accuracy(tracks, found, truth)
        summary["true_orthology"] = Value(right, "Orthology right", "% of pillars")
    return Output(
        summary=summary,
        tables=orthology_tables(tracks, found, truth),
        gaps={"phases.true_first_on_track_1": "No gene survives to show the true phase."},
    )


def ladder_table(fits: Mapping[str, LossFit]) -> Table:
    log_likelihoods = np.array([fit.log_likelihood for fit in fits.values()])
    sizes = np.array([fit.history.free.sum() for fit in fits.values()])
    aic = 2 * sizes - 2 * log_likelihoods
    return {
        "model": list(fits),
        "log_likelihood": log_likelihoods,
        "parameters": sizes,
        "delta_aic": aic - aic.min(),
    }


def tests_output(tests: list[TermTest], replicates: int) -> Output[None]:
    """A p that no replicate reached is only a limit."""
    least = 1 / (replicates + 1)
    return Output(
        summary={
            f"p_{t.term.replace(' ', '_')}": Value(
                t.p, f"p for {t.term}", status="at most" if t.p <= least else ""
            )
            for t in tests
        },
        tables={"tests": dict(zip(TermTest._fields, zip(*tests, strict=True), strict=True))},
    )
