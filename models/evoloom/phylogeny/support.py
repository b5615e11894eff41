"""How firmly an alignment supports each branch of its most likely tree."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.parallel import in_turn, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.numerics.resampling import bootstrap_lots, bootstrap_weights
from evoloom.phylogeny.likelihood import LikelihoodFit, SitePatterns
from evoloom.phylogeny.search import QUICK_RADIUS, Search
from evoloom.phylogeny.workspace import Workspace, workspace_megabytes
from evoloom.trees import node_order, node_splits
from evoloom.trees.compare import resolved_splits

LOCAL_REPLICATES = 1000
_MANY_CELLS = 30_000  # taxa × patterns × states, with which a search spends its time in kernels
_TIE = 0.02  # in lnL: a smaller lead is no win, so a branch of no length supports nothing


def local_splits(
    fit: LikelihoodFit,
    rng: np.random.Generator,
    replicates: int = LOCAL_REPLICATES,
    progress: Progress = silent,
) -> Counter[int]:
    """The local bootstrap: how often each inner branch beats both other ways to join its subtrees.

    The two rivals get their five nearest branches fitted, once. Replicates then resample the
    sites' log-likelihoods and fit nothing, so all of it costs less than a search. Rivals further
    away are not seen; `bootstrap_splits` searches for those.

    Parameters
    ----------
    fit : LikelihoodFit
        From `likelihood_tree`.
    rng : numpy.random.Generator
        The source of randomness.
    replicates : int
        The number of times that the sites are resampled.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    Counter
        For each split of the tree, the number of replicates that it wins, for `with_support`.

    References
    ----------
    Kishino, Miyata and Hasegawa (1990); Adachi and Hasegawa (1996).

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import likelihood_tree, local_splits, simulate_alignment
    >>> from evoloom.trees import balanced, with_height
    >>> truth = with_height(balanced(4), 0.2)
    >>> alignment = simulate_alignment(truth, 1000, np.random.default_rng(1))
    >>> fit = likelihood_tree(alignment, "JC", search="nni")
    >>> local_splits(fit, np.random.default_rng(1), 100)
    Counter({12: 100})
    """
    patterns, tips = fit.patterns, fit.tree.n_tips
    workspace = Workspace(patterns.tips, patterns.counts, fit.tree, fit.model)
    workspace.fit_branches()
    parent, upward = workspace.snapshot().nodes()
    inner = upward[node_order(parent)[tips:-1]].tolist()
    leads = np.empty((len(inner), 2, len(patterns.counts)), np.float32)
    for done, end in enumerate(inner):
        progress(0.7 * done / len(inner), "fitting each branch's rivals")
        logs = workspace.arrangements(end)[:, : len(patterns.counts)]
        leads[done] = logs[0] - logs[1:]
    wins, counts = np.zeros(len(inner), int), patterns.counts.astype(int)
    for weights in bootstrap_weights(counts, replicates, rng, 100, portion(progress, 0.7, 1)):
        resampled = np.tensordot(leads, weights.T.astype(np.float32), 1)
        wins += (resampled.min(1) > _TIE).sum(1)
    sides = node_splits(workspace.tree())[tips:-1]
    return Counter(dict(zip(sides, wins.tolist(), strict=True)))


def bootstrap_splits(
    fit: LikelihoodFit, replicates: int, rng: np.random.Generator, progress: Progress = silent
) -> Counter[int]:
    """Count splits over resampled alignments (Felsenstein 1985), for `with_support`.

    Each is searched by SPR from its own BIONJ tree, with the model's parameters held. A branch
    of no length supports nothing, so identical sequences do not lend each other support.

    Parameters
    ----------
    fit : LikelihoodFit
        From `likelihood_tree`.
    replicates : int
        The number of alignments to draw.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    Counter
        The number of replicates with each split, whose bits follow the alignment's rows.

    References
    ----------
    Felsenstein (1985).

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import bootstrap_splits, likelihood_tree, simulate_alignment
    >>> from evoloom.trees import balanced, with_height
    >>> truth = with_height(balanced(4), 0.2)
    >>> alignment = simulate_alignment(truth, 1000, np.random.default_rng(1))
    >>> fit = likelihood_tree(alignment, "JC", search="nni")
    >>> bootstrap_splits(fit, 5, np.random.default_rng(1))
    Counter({12: 5})
    """
    patterns, counts = fit.patterns, Counter[int]()
    for found in in_turn(
        partial(_replicates, fit),
        bootstrap_lots(patterns.alignment.n_sites, replicates, rng),
        progress,
        threads=patterns.tips.size > _MANY_CELLS,
        portable=True,
        megabytes=workspace_megabytes(patterns.tips),
    ):
        counts.update(found)
    return counts


def _replicates(fit: LikelihoodFit, task: tuple[int, np.random.Generator]) -> Counter[int]:
    (replicates, rng), counts = task, Counter[int]()
    for done, [weights] in enumerate(
        bootstrap_weights(fit.patterns.alignment.n_sites, replicates, rng, 1)
    ):
        report = portion(within_task, done / replicates, done / replicates)
        report(0.0)
        counts.update(_replicate(fit, weights, report))
    return counts


def _replicate(fit: LikelihoodFit, weights: Floats, progress: Progress) -> list[int]:
    """The splits of the tree for one resampled alignment."""
    alignment = fit.patterns.alignment
    columns = alignment.characters.repeat(weights.astype(int), axis=1)
    patterns = SitePatterns(replace(alignment, characters=columns))
    workspace = Workspace(patterns.tips, patterns.counts, patterns.starting_tree(), fit.model)
    workspace.fit_branches(3)
    search = Search(workspace, "", progress)
    while search.sweep(QUICK_RADIUS):
        workspace.fit_branches(2)
    return [*resolved_splits(workspace.tree(), 0.05 / alignment.n_sites)]
