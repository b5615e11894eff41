"""Nested loss models, and tests between them by the parametric bootstrap."""

from dataclasses import replace

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.progress import Progress, portion, silent
from evoloom.polyploidy.likelihood import History, LossFit, LossLikelihood
from evoloom.polyploidy.loss import nested_models
from evoloom.polyploidy.simulate import resimulate
from evoloom.trees import Tree


def fit_ladder(
    likelihood: LossLikelihood, tree: Tree, progress: Progress = silent
) -> dict[str, LossFit]:
    """Every built-in model for the data's ploidy, each started from the last one's tree."""
    models, fits = nested_models(likelihood.tracks.ploidy), {}
    for number, (name, model) in enumerate(models.items()):
        report = portion(progress, number / len(models), (number + 1) / len(models))
        fits[name] = likelihood.fit(History(model, tree), progress=report)
        tree = fits[name].history.tree
    return fits


def likelihood_ratio(null: LossFit, alternative: LossFit) -> float:
    """2 Δ ln L, with differences below the fits' own accuracy counted as none."""
    ratio = 2 * (alternative.log_likelihood - null.log_likelihood)
    return ratio if ratio > 1e-3 else 0.0


def bootstrap_ratios(
    likelihood: LossLikelihood,
    null: LossFit,
    alternative: LossFit,
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Floats:
    """Likelihood ratios of data simulated under the fitted null.

    Every null here lies on a boundary or where subgenomes can be renamed, so χ² does not apply.
    """
    start = replace(alternative.history, tree=null.history.tree)
    curvature = likelihood.information(null.history)
    ratios = np.empty(replicates)
    for replicate in range(replicates):
        progress(replicate / replicates)
        sample = LossLikelihood(resimulate(null.history, likelihood.tracks, rng))
        ratios[replicate] = likelihood_ratio(sample.fit(null.history, curvature), sample.fit(start))
    return ratios


def bootstrap_p(observed: float, ratios: Floats) -> float:
    return float((1 + np.count_nonzero(ratios >= observed)) / (1 + ratios.size))


def profile(
    likelihood: LossLikelihood,
    best: History,
    name: str,
    values: Floats,
    progress: Progress = silent,
) -> Floats:
    """The greatest ln L with one parameter held at each of `values`."""
    heights, history = [], best
    for number, value in enumerate(values):
        progress(number / len(values))
        fit = likelihood.fit(replace(history, model=history.model.holding(**{name: value})))
        history = fit.history
        heights.append(fit.log_likelihood)
    return np.array(heights)
