"""Nested loss models: tests between them by the bootstrap, and profile likelihoods."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.numerics.profiles import likelihood_interval
from evoloom.numerics.resampling import bootstrap_p
from evoloom.polyploidy.likelihood import History, LossFit, LossLikelihood
from evoloom.polyploidy.loss import TESTS, nested_models
from evoloom.polyploidy.orthology import infer_orthology
from evoloom.polyploidy.phases import phase_orders
from evoloom.polyploidy.simulate import resimulate
from evoloom.polyploidy.tracks import Tracks
from evoloom.trees import Tree

CUT_SHARE = 0.1  # of the pillars, those that keep most copies, at which stretches may end
_SAME_FIT = 1e-3  # a likelihood ratio below this is within the fits' own accuracy
_NEARLY_ZERO = 1e-6  # stands in for a rate of 0 in a profile
Draw = Callable[[np.random.Generator], Tracks]


def fit_ladder(
    likelihood: LossLikelihood, tree: Tree, progress: Progress = silent
) -> dict[str, LossFit]:
    """Every built-in model for the data's ploidy, each started from the last one's tree.

    Parameters
    ----------
    likelihood : LossLikelihood
        That of the genomes' tracks.
    tree : Tree
        The species tree, with starting lengths and its tips in the genomes' order.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    dict of LossFit
        By the names of `nested_models`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import polyploidy, trees
    >>> rng = np.random.default_rng(1)
    >>> tree = trees.parse_newick("(A:0.3,B:0.5):0.4;")
    >>> history = polyploidy.History(polyploidy.duplication_model(bias=0.3), tree)
    >>> tracks = polyploidy.simulate_genomes(history, 200, 0.02, rng).tracks
    >>> likelihood = polyploidy.LossLikelihood(tracks)
    >>> fits = polyploidy.fit_ladder(likelihood, history.tree)
    >>> bool(fits["bias"].log_likelihood > fits["null"].log_likelihood)
    True
    """
    models, fits = nested_models(likelihood.tracks.ploidy), {}
    for number, (name, model) in enumerate(models.items()):
        report = portion(progress, number / len(models), (number + 1) / len(models))
        fits[name] = likelihood.fit(History(model, tree), progress=report)
        tree = fits[name].history.tree
    return fits


def likelihood_ratio(null: LossFit, alternative: LossFit) -> float:
    """2 Δ ln L, with differences below the fits' own accuracy counted as none."""
    ratio = 2 * (alternative.log_likelihood - null.log_likelihood)
    return ratio if ratio > _SAME_FIT else 0.0


def relabeller(likelihood: LossLikelihood, null: History) -> Draw:
    """Draws of the data themselves, with the subgenomes renamed at random in each short stretch.

    Without bias that changes nothing of consequence, however long the deletions are: stretches
    end at the pillars that have lost least, which few deletions span. A bias does not survive it.
    """
    tracks, orders = likelihood.tracks, phase_orders(likelihood.tracks.ploidy)
    kept = tracks.present.sum((1, 2))
    ranked = kept + np.arange(len(kept)) * 0.618 % 1  # spreads the choice among equals evenly
    stretch = np.cumsum(ranked > np.quantile(ranked, 1 - CUT_SHARE))
    track_of = orders[infer_orthology(likelihood, null).phase]
    by_subgenome = np.take_along_axis(tracks.present, track_of, 2)

    def draw(rng: np.random.Generator) -> Tracks:
        names = orders[rng.integers(len(orders), size=stretch[-1] + 1)][stretch, None]
        present = np.take_along_axis(
            np.take_along_axis(by_subgenome, names, 2), np.argsort(track_of, 2), 2
        )
        return Tracks(
            tracks.genomes, np.where(present, np.arange(tracks.ploidy), -1), tracks.linked
        )

    return draw


def bootstrap_ratios(
    likelihood: LossLikelihood,
    null: LossFit,
    alternative: LossFit,
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
    draw: Draw | None = None,
) -> Floats:
    """Likelihood ratios of data from `draw`, or else simulated under the fitted null.

    Every null here lies on a boundary or where subgenomes can be renamed, so χ² does not apply.
    """
    start = replace(alternative.history, tree=null.history.tree)
    curvature = likelihood.information(null.history)
    draw, generators = draw or partial(resimulate, null.history, likelihood.tracks), []
    for _ in range(replicates):  # a task draws its sample again, so that none waits in memory
        progress(0)
        generators.append(deepcopy(rng))
        draw(rng)

    def ratio(own: np.random.Generator) -> float:
        sample = LossLikelihood(draw(own))
        without = sample.fit(null.history, curvature, portion(within_task, 0, 0.5))
        return likelihood_ratio(without, sample.fit(start, None, portion(within_task, 0.5, 1)))

    return np.array(parallel_map(ratio, generators, progress, counting="replicate"))


class TermTest(NamedTuple):
    """The test of one term of the loss model against the model without it."""

    term: str
    null_model: str
    likelihood_ratio: float
    null_95th_percentile: float
    p: float


def bootstrap_tests(
    likelihood: LossLikelihood,
    fits: Mapping[str, LossFit],
    replicates: int,
    rng: np.random.Generator,
    independent_losses: bool = False,
    progress: Progress = silent,
) -> list[TermTest]:
    """Test each term of the built-in loss models by its bootstrapped likelihood ratio.

    Parameters
    ----------
    likelihood : LossLikelihood
        That of the genomes' tracks.
    fits : dict of LossFit
        From `fit_ladder`.
    replicates : int
        The data sets drawn for each test.
    rng : numpy.random.Generator
        The source of randomness.
    independent_losses : bool
        Whether to simulate the null of bias from the model, where long deletions pass for bias.
        Otherwise the data's own subgenomes are renamed in stretches.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    list of TermTest
        Each `term`, its `null_model`, `likelihood_ratio`, `null_95th_percentile` and `p`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import polyploidy, trees
    >>> rng = np.random.default_rng(1)
    >>> tree = trees.parse_newick("(A:0.3,B:0.5):0.4;")
    >>> history = polyploidy.History(polyploidy.duplication_model(bias=0.3), tree)
    >>> tracks = polyploidy.simulate_genomes(history, 200, 0.02, rng).tracks
    >>> likelihood = polyploidy.LossLikelihood(tracks)
    >>> fits = polyploidy.fit_ladder(likelihood, history.tree)
    >>> test = polyploidy.bootstrap_tests(likelihood, fits, 1, rng)[1]
    >>> test.term, test.p  # the least that one replicate allows
    ('bias', 0.5)
    """
    tests, found = TESTS[likelihood.tracks.ploidy], []
    for number, ((term, without, within), own) in enumerate(
        zip(tests, rng.spawn(len(tests)), strict=True)
    ):
        report = portion(progress, number / len(tests), (number + 1) / len(tests))
        pair = fits[without], fits[within]
        relabels = term == "bias" and not independent_losses
        draw = relabeller(likelihood, pair[0].history) if relabels else None
        ratios = bootstrap_ratios(likelihood, *pair, replicates, own, report, draw)
        observed, limit = likelihood_ratio(*pair), float(np.quantile(ratios, 0.95))
        found.append(TermTest(term, without, observed, limit, bootstrap_p(observed, ratios)))
    return found


def profile(
    likelihood: LossLikelihood,
    best: History,
    name: str,
    values: Floats,
    progress: Progress = silent,
) -> Floats:
    """The greatest ln L with one parameter held at each of `values`.

    Each fit starts from `best`.
    """

    def held_at(value: float) -> float:
        start = replace(best, model=best.model.holding(**{name: value}))
        return likelihood.fit(start, progress=within_task).log_likelihood

    return np.array(parallel_map(held_at, values, progress, threads=True, portable=True))


def profile_interval(
    likelihood: LossLikelihood, best: History, name: str, highest: float
) -> tuple[float, float]:
    """The 95% interval of a poorly determined parameter, sought between 0 and `highest`."""
    estimate = min(best.point[best.names.index(name)], highest)
    values = np.unique(np.append(highest * np.linspace(0, 1, 9) ** 3, estimate))
    found = profile(likelihood, best, name, np.maximum(values, _NEARLY_ZERO))
    low, high = np.square(likelihood_interval(np.sqrt(values), found))
    return min(low, estimate), max(high, estimate)
