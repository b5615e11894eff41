"""Links and rules that lead from one pattern of expression to another, and a search for them."""

from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.progress import Progress, silent

RULES = ("Majority", "Absolute repressor", "Joint activators", "Joint repressors")
PATIENCE = 30  # generations without improvement, once B is reached


@dataclass(frozen=True, eq=False)
class Transition:
    """A change of expression for which links and rules are sought.

    Attributes
    ----------
    prior : (targets, regulators) array
        The known links: 1 activates, −1 represses and 0 is none.
    first : (genes,) array of bool
        The genes that are on at stage A.
    last : (genes,) array of bool
        Those that are on at stage B.
    steps : int
        The synchronous steps between the two.
    """

    prior: Ints
    first: Bools
    last: Bools
    steps: int


@dataclass(frozen=True, eq=False)
class Solution:
    """The best network that one search found.

    Attributes
    ----------
    links : (targets, regulators) array
        Its links, of −1, 0 and 1.
    rules : (genes,) array
        Each gene's rule, numbered as in `apply_rules`.
    costs : (generations,) array
        The best cost in each generation.
    reached_at : int or None
        The generation since which the best network has arrived at B; None if it does not.
    """

    links: Ints
    rules: Ints
    costs: Floats
    reached_at: int | None


@kernel
def _advance(links: Ints, rules: Ints, steps: int, states: Bools) -> None:
    """Move each network's row of `states` on, under the `RULES`."""
    count, genes = states.shape
    before = np.empty(genes, np.int8)
    for k in range(count):
        for _ in range(steps):
            for i in range(genes):
                before[i] = states[k, i]
            for i in range(genes):
                up = down = 0
                for j in range(genes):
                    effect = links[k, i, j] * before[j]
                    up, down = up + (effect > 0), down + (effect < 0)
                # Each rule's verdict is one bit.
                on = (up > down) + 2 * (up > 0) * (down == 0) + 4 * (up > 1)
                on += 8 * (up > 0) * (down < 2)
                off = (up < down) + 6 * (down > 0) + 8 * (down > 1)
                states[k, i] = (on | ~off * before[i]) >> rules[k, i] & 1


def apply_rules(links: Ints, rules: Ints, states: Bools) -> Bools:
    """Update all genes together, each under its own rule.

    Parameters
    ----------
    links : (…, targets, regulators) array
        1 activates, −1 represses and 0 is no link.
    rules : (…, genes) array
        0 for majority, 1 for an absolute repressor, 2 for joint activators and 3 for joint
        repressors.
    states : (…, genes) array of bool
        The genes that are on.

    Returns
    -------
    (…, genes) array of bool
        The genes that are on one step later.

    References
    ----------
    After Aguilar-Hidalgo et al. 2012, doi:10.1142/S0218127412501568.

    Examples
    --------
    >>> links = np.array([[0, 0], [1, 0]])
    >>> apply_rules(links, np.array([0, 0]), np.array([True, False])).tolist()
    [True, True]
    """
    shape = np.broadcast_shapes(links.shape[:-1], rules.shape, states.shape)
    genes, after = shape[-1], np.broadcast_to(states, shape).astype(bool, order="C")
    stack = np.broadcast_to(links, (*shape, genes)).astype(np.int8, order="C")
    own = np.broadcast_to(rules, shape).astype(np.int64, order="C")
    _advance(stack.reshape(-1, genes, genes), own.reshape(-1, genes), 1, after.reshape(-1, genes))
    return after


def evolve_rules(
    problem: Transition,
    rng: np.random.Generator,
    *,
    population: int = 100,
    generations: int = 300,
    link_cost: float = 0.01,
    link_mutation: float = 0.01,
    rule_mutation: float = 0.1,
    progress: Progress = silent,
) -> Solution:
    """A genetic algorithm over links and rules, from the prior links and random rules.

    The cost is the number of genes that miss B plus `link_cost` for each changed link. Parents
    win tournaments of three, children take each gene's links and rule from either, and the best
    individual is kept. It stops once B is reached and 30 generations bring no gain.

    Parameters
    ----------
    problem : Transition
        The two stages, and the links to start from.
    rng : numpy.random.Generator
        The source of randomness.
    population : int
        The networks in each generation.
    generations : int
        The most generations allowed.
    link_cost : float
        The cost of a changed link, when a gene that misses B costs 1.
    link_mutation : float
        The chance that each link of a child is redrawn.
    rule_mutation : float
        The chance that each rule of a child is redrawn.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Solution
        The best network, which need not reach B.

    References
    ----------
    After Aguilar-Hidalgo et al. 2012, doi:10.1142/S0218127412501568.

    Examples
    --------
    >>> a, b = np.array([True, False]), np.array([True, True])
    >>> problem = Transition(np.zeros((2, 2), int), a, b, 1)
    >>> evolve_rules(problem, np.random.default_rng(1)).links.tolist()
    [[0, 0], [1, 0]]
    """
    genes, prior = np.arange(problem.first.size), problem.prior.astype(np.int8)
    links = np.repeat(prior[None], population, axis=0)
    rules, reached_at = rng.integers(len(RULES), size=links.shape[:2]), None
    costs: list[float] = []
    for generation in range(generations + 1):
        progress(generation / generations)
        states = np.repeat(problem.first[None], population, axis=0)
        _advance(links, rules, int(problem.steps), states)
        misses = (states != problem.last).sum(axis=1)
        cost = misses + link_cost * (links != prior).sum(axis=(1, 2))
        best = np.lexsort((misses, cost))[0]
        costs.append(cost[best])
        elite = links[best], rules[best]
        if misses[best]:
            reached_at = None
        elif reached_at is None:
            reached_at = generation
        elif cost[best] == 0 or (generation >= PATIENCE and costs[-1 - PATIENCE] == costs[-1]):
            break
        entrants = rng.integers(population, size=(2, population, 3))
        winners = np.take_along_axis(entrants, cost[entrants].argmin(axis=2)[..., None], axis=2)
        donors = np.where(rng.random(rules.shape) < 0.5, *winners)
        links, rules = links[donors, genes], rules[donors, genes]
        for values, rate, ends in ((links, link_mutation, (-1, 2)), (rules, rule_mutation, (0, 4))):
            hit = rng.choice(values.size, rng.binomial(values.size, rate), replace=False)
            values.flat[hit] = rng.integers(*ends, hit.size)
        links[0], rules[0] = elite
    return Solution(*elite, np.array(costs), reached_at)
