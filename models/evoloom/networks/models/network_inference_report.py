"""An inferred network as the numbers, tables and notes of its page."""

from typing import Any

import numpy as np

from evoloom.core.result import Output, Value
from evoloom.networks.inference.equations import Equations
from evoloom.networks.inference.methods import METHODS
from evoloom.networks.inference.ridge import lagged_ridge
from evoloom.networks.inference.scoring import area_under_roc, average_precision, precision_recall
from evoloom.networks.inference.series import Inferred, TimeSeries, between_genes, mean_error
from evoloom.networks.inference.simulate import Experiment
from evoloom.networks.models._tables import arrows, long_table

MAX_MAPPED_GENES = 60
UNCONFIRMED = "Likely, not confirmed"


def show_experiment(trial: Experiment, simulated: bool) -> Output[Experiment]:
    genes, count = trial.data.genes, len(trial.data)
    tables = {"observed": long_table(trial.data), "genes": {"name": np.array(genes)}}
    if simulated and trial.wiring is not None:
        tables["true_network"] = arrows(genes, np.sign(trial.wiring), trial.wiring != 0)
    if trial.equations:
        tables["true_parameters"] = trial.equations.table(genes)
    return Output(
        trial,
        summary={"genes": Value(len(genes), "Genes"), "series": Value(count, "Time series")},
        tables=tables,
        notes=trial.data.notes,
        choices={"view.series": range(1, count + 1), "view.gene": range(1, len(genes) + 1)},
        chosen={"series": count, "points": int(trial.data.offsets[1])},
    )


def show_inference(
    experiment: Experiment, found: Inferred, name: str, family: str
) -> Output[Inferred]:
    data, method = experiment.data, METHODS[name]
    tables = {
        "edges": _edges(experiment, found),
        "network": arrows(data.genes, found.signs * found.scores, found.called),
        "candidates": _candidates(data.genes, found),
        "fitted": long_table(data.with_values(found.fitted)),
        **found.tables,
    }
    if len(data.genes) <= MAX_MAPPED_GENES:
        tables["scores"] = _matrix(experiment, found)
    if found.parameters is not None:
        tables["parameters"] = Equations(family, found.parameters).table(data.genes)
    ahead = "Error, free-running" if found.run_freely else "Error, one step ahead"
    summary = {
        "method": Value(method.label, "Method"),
        "edges_called": Value(found.called.sum(), "Edges called"),
        "error": Value(100 * np.sqrt(mean_error(found.fitted, data)), ahead, "%"),
    }
    if found.evaluations:
        summary["evaluations"] = Value(round(found.evaluations), "Evaluations")
    if experiment.wiring is not None:
        against = _against_truth(experiment, found, method.label)
        summary, tables = summary | dict(against.summary), tables | dict(against.tables)
    return Output(
        found,
        summary=summary,
        tables=tables,
        notes=_cautions(data, found, name, family),
        gaps={"fitted.value": "The fitted equations blow up before this time."},
    )


def _candidates(genes: tuple[str, ...], found: Inferred) -> dict[str, Any]:
    shown = found.called if found.likely is None else found.called | found.likely
    kinds = np.select([~found.called, found.signs < 0], [UNCONFIRMED, "Represses"], "Activates")
    return arrows(genes, found.signs * found.scores, shown, kinds)


def _edges(experiment: Experiment, found: Inferred) -> dict[str, Any]:
    genes = np.array(experiment.data.genes, object)
    cells = np.flatnonzero(between_genes(genes.size))
    cells = cells[np.argsort(-found.scores.flat[cells], kind="stable")]
    table = {
        "regulator": genes[cells % genes.size],
        "target": genes[cells // genes.size],
        "score": found.scores.flat[cells],
        "effect": np.array(["activates", "represses"], object)[1 * (found.signs.flat[cells] < 0)],
        "called": found.called.flat[cells],
    }
    if found.likely is not None:
        table["likely"] = found.likely.flat[cells]
    if found.stability is not None:
        table["stability"] = found.stability.flat[cells]
    if experiment.wiring is not None:
        table["true_edge"] = experiment.wiring.flat[cells] != 0
    return table


def _matrix(experiment: Experiment, found: Inferred) -> dict[str, Any]:
    genes, pairs = experiment.data.genes, between_genes(len(found.scores))
    table = {
        "target": np.repeat(genes, len(genes)),
        "regulator": np.tile(genes, len(genes)),
        "score": (np.maximum(found.scores, 0) * found.signs * pairs).ravel(),
    }
    if experiment.wiring is not None:
        table["true_edge"] = (experiment.wiring * pairs).ravel() != 0
    return table


def _against_truth(experiment: Experiment, found: Inferred, label: str) -> Output[None]:
    data, pairs = experiment.data, between_genes(len(found.scores))
    wiring = np.asarray(experiment.wiring) * pairs
    if not (true := wiring != 0).any():
        return Output()
    ridge = lagged_ridge(data).scores
    rankings = {label: found.scores, METHODS["ridge"].label: ridge}
    curves = [precision_recall(scores, wiring) for scores in rankings.values()]
    outcome = np.select([true & found.called, true], ["Correct", "Missed"], "False")
    summary = {
        "average_precision": Value(average_precision(found.scores, wiring), "Average precision"),
        "ridge_average_precision": Value(average_precision(ridge, wiring), "Ridge's, to beat"),
        "true_density": Value(true[pairs].mean(), "Guessing"),
        "false_edges": Value((found.called & ~true).sum(), "False edges"),
        "missed_edges": Value((true & ~found.called).sum(), "Missed edges"),
    }
    if not true[pairs].all():
        summary["auroc"] = Value(area_under_roc(found.scores, wiring), "Area under ROC")
    signed = experiment.equations is not None or (wiring < 0).any()  # a list of edges is not
    signs = np.where(true & signed, np.sign(wiring), found.signs)
    return Output(
        summary=summary,
        tables={
            "true_outcome": arrows(data.genes, signs, true | found.called, outcome),
            "true_precision": {
                "method": np.array([*rankings], object).repeat([len(r) + 1 for _, r in curves]),
                # Each precision holds from the recall before it, as in average precision.
                "recall": np.concatenate([np.r_[0, recall] for _, recall in curves]),
                "precision": np.concatenate([np.r_[values, values[-1]] for values, _ in curves]),
            },
        },
    )


def _cautions(data: TimeSeries, found: Inferred, method: str, family: str) -> list[str]:
    stepwise, flat = METHODS[method].stepwise, (np.ptp(data.values, axis=0) == 0).sum()
    unconfirmed = 0 if found.likely is None else (found.likely & ~found.called).sum()
    cautions = {
        f"{unconfirmed} likely edges are not called, as a shared time course or chance would give "
        "them too. More series, each disturbed in another way, would tell.": unconfirmed,
        "The time steps are unequal, but this method treats them as equal. The others use the "
        "real times.": method == "neuro-fuzzy"
        and np.ptp(data.intervals) > 0.1 * data.intervals.mean(),
        f"{flat} of the genes never change, so nothing can be learnt about them.": flat,
        "There are few time steps for so many genes: treat the edges as guesses.": (
            data.later.size < 2 * len(data.genes)
        ),
        "An S-system cannot reach zero, so zeros were raised to about 1% of the gene's maximum.": (
            not stepwise and family == "s-system" and (data.values == 0).any()
        ),
        "The fitted equations blow up in some series. Raise the budget, or use another method.": (
            np.isnan(found.fitted).any()
        ),
    }
    return [caution for caution, applies in cautions.items() if applies]
