"""A rate of duplication and one of loss for every branch, from all the gene trees at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, exprel, log_expit

from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.families import _branch_kernels as kernels
from evoloom.families.branch_events import Forest, count_branch_events
from evoloom.families.likelihood import GeneTreeSet
from evoloom.families.species import SpeciesTree
from evoloom.numerics.intervals import log_wald_interval, wald_interval

MOST_SPECIES = 100
_PRIOR_EVENTS = 0.5  # of each outcome on each branch, which keeps rare events' rates finite
_GROUPS = 1000  # of families, whose scores give the errors
_STEP = 1e-3  # for derivatives, in log odds
_CLOSE_ENOUGH = 0.03  # standard errors from the maximum
_MOST_EVALUATIONS = 60
_LEAST_INFORMATION = 0.1
_VAGUE = 3.0  # as a variance of log odds: the prior alone gives 4, and no event in many genes 2
_EXTREME = 15.0  # log odds


@dataclass(frozen=True, eq=False)
class BranchRates:
    """Rates per gene and unit of time. NaN is for those that the trees say nothing of.

    Attributes
    ----------
    species : SpeciesTree
        The branches: those of the families' species tree, less any WGD nodes.
    birth, death : ndarray, shape (branches,)
        The rates of duplication and of loss. The stem, on which families only begin, has none.
    birth_interval, death_interval : ndarray, shape (2, branches)
        The ends of their 95% intervals.
    converged : bool
        Whether the search converged.
    """

    species: SpeciesTree
    birth: Floats
    death: Floats
    birth_interval: Floats
    death_interval: Floats
    converged: bool


def estimate_branch_rates(families: GeneTreeSet, progress: Progress = silent) -> BranchRates:
    """Estimate every branch's own rates, summing over each family's reconciliations.

    A family begins on the branch above its species' common ancestor, so those that are confined to
    a clade are not taken for losses elsewhere. The likelihood is conditional on that, and on the
    least size of a family. Where families differ, a rate is the mean over genes, and its interval
    widens (Huber 1967). A WGD counts as duplication on its branch. Loss on the root's two daughter
    branches shows only in families that began with several copies, so it is poorly known.

    Parameters
    ----------
    families : GeneTreeSet
        The gene trees, in a dated tree of at most 100 species.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    BranchRates
        Per gene and unit of the species tree's time.

    References
    ----------
    Arvestad et al. (2009); Huber (1967).

    Examples
    --------
    >>> from evoloom.families import GeneTreeSet, estimate_branch_rates, map_gene_tree
    >>> from evoloom.families import species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2):0.5;"))
    >>> texts = ["((A_1,B_1),C_1);", "(((A_1,A_2),B_1),C_1);"] * 50
    >>> trees = [map_gene_tree(parse_newick(text), species) for text in texts]
    >>> estimate_branch_rates(GeneTreeSet(species, trees)).birth[:2].round(1).tolist()
    [0.4, 0.0]
    """
    from scipy.optimize import fmin_l_bfgs_b

    check_limit(families.species.tree.n_tips, MOST_SPECIES, "Species", "Prune the species tree.")
    if not families.species.dated:
        raise InputError("Rates need a length above 0 on every branch. Date the species tree.")
    problem = _Problem(families, progress)
    if not problem.used.size:
        raise InputError("Rates by branch need families with genes in more than one species.")
    # In units of the standard errors, the search takes few steps.
    start = problem.parsimonious
    units = _inverse_root(problem.information(start, problem.evaluate(start)[1].sum(0)))

    def downhill(move: Floats) -> tuple[float, Floats]:
        point = start + units @ move
        height, counts = problem.evaluate(point)
        return -height, -problem.slope(point, counts.sum(0)) @ units

    move, _, report = fmin_l_bfgs_b(
        downhill, np.zeros(start.size), pgtol=_CLOSE_ENOUGH, factr=1, maxfun=_MOST_EVALUATIONS
    )
    point = start + units @ move
    counts = problem.evaluate(point)[1]
    root = _inverse_root(problem.information(point, counts.sum(0)))
    effects = _derivatives(problem.rates, point).T @ root  # (2 · branches, parameters)
    scores = counts @ _derivatives(problem.log_terms, point).T
    influences = (scores - scores.mean(0)) @ root @ effects.T
    variances = np.maximum((effects**2).sum(1), (influences**2).sum(0))
    (birth, death), errors = (
        a.reshape(2, -1) for a in (problem.rates(point[None]), variances**0.5)
    )
    unknown = ~problem.free
    unknown[problem.free] = (root**2).sum(1) > _VAGUE
    death[unknown[0]] = birth[unknown[1]] = np.nan
    return BranchRates(
        problem.species,
        birth,
        np.maximum(death, 0),
        np.array(log_wald_interval(birth, errors[0] / birth)),
        np.array(wald_interval(np.maximum(death, 0), errors[1], 0)),
        not report["warnflag"],
    )


def _derivatives(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    """(parameters, values), for a function that takes many points at once."""
    moves = _STEP * np.eye(point.size)
    return (function(point + moves) - function(point - moves)) / (2 * _STEP)


def _inverse_root(information: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(information)
    return axes / np.sqrt(np.maximum(np.abs(sizes), _LEAST_INFORMATION))


class _Problem:
    """The likelihood over the log odds of each branch's three chances, as in `branch_terms`."""

    def __init__(self, families: GeneTreeSet, progress: Progress) -> None:
        self.forest, events = Forest.of(families), count_branch_events(families)
        self.species, self.smallest = events.species, families.smallest
        self.families, self.progress, self.calls = families, progress, 0
        # A family within one species says nothing of any branch but that of its origin.
        self.used = np.flatnonzero(events.origins >= self.species.tree.n_tips)
        branches = np.arange(self.species.size)
        begins = events.origins[self.used, None] == branches
        copies, genes = events.duplications[self.used], events.genes[self.used]
        survivors = ((genes - copies) * ~begins).sum(0)
        happened = [events.losses.sum(0), (copies * ~begins).sum(0), (copies * begins).sum(0)]
        odds = np.add(happened, _PRIOR_EVENTS) / (
            np.array([survivors, survivors, begins.sum(0)]) + _PRIOR_EVENTS
        )
        self.free = np.array([*[branches < branches[-1]] * 2, begins.any(0)])
        self.parsimonious: Floats = np.log(odds[self.free])

    def chances(self, points: Floats) -> Floats:
        chances = np.full((len(points), *self.free.shape), 0.5)
        chances[:, self.free] = expit(np.clip(points, -_EXTREME, _EXTREME))
        return chances

    def terms(self, points: Floats) -> Floats:
        terms = np.empty((len(points), 5, self.species.size))
        kernels.branch_terms(self.chances(points), self.species.children, self.smallest, terms)
        return terms

    def log_terms(self, points: Floats) -> Floats:
        return np.log(self.terms(points)).reshape(len(points), -1)

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        """The penalised log-likelihood, and each group of families' expected uses of each term."""
        self.calls += 1
        self.progress(self.calls / (self.calls + 5))
        forest, species = self.forest, self.species
        counts = np.zeros((min(self.used.size, _GROUPS), 5, species.size))
        trees, terms = (forest.starts, forest.children, forest.lca), self.terms(point[None])[0]
        shape = species.tree.parent, species.children, species.level
        group = np.arange(self.used.size) % len(counts)

        def count(groups: Ints) -> float:
            first, last = groups[0], groups[-1]
            own, work = self.used[(group >= first) & (group <= last)], self.families.workspace()
            arrays = own, *trees, *shape, terms, *work, counts[first : last + 1]
            return kernels.expected_events(*arrays)

        tasks = np.array_split(
            np.arange(len(counts)), min(len(self.families.pieces(3)), len(counts))
        )
        height = sum(parallel_map(count, tasks, threads=True))
        prior = _PRIOR_EVENTS * (log_expit(point) + log_expit(-point)).sum()
        return height + prior, counts.reshape(len(counts), -1)

    def slope(self, point: Floats, counts: Floats) -> Floats:
        return _derivatives(self.log_terms, point) @ counts - _PRIOR_EVENTS * np.tanh(point / 2)

    def information(self, point: Floats, counts: Floats) -> Floats:
        """The curvature if these counts were seen."""
        moved = [self.slope(point + move, counts) for move in _STEP * np.eye(point.size)]
        curvature = (np.array(moved) - self.slope(point, counts)) / _STEP
        return -(curvature + curvature.T) / 2

    def rates(self, points: Floats) -> Floats:
        """Every branch's rate of duplication, and then of loss, by inverting Kendall's law."""
        extinct, ratio, _ = self.chances(points).transpose(1, 0, 2)
        y, z = self.species.children.T
        doomed = np.where(y < 0, 0, extinct[:, y] * extinct[:, z])
        grows = ratio / (1 - doomed + ratio * doomed)
        survives = (1 - extinct) * (1 - grows * doomed) / (1 - doomed)
        scale = (1 - grows) * exprel(np.log(survives / (1 - grows))) * self.species.tree.length
        return np.hstack([grows / scale, (1 - survives) / scale])
