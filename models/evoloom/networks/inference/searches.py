"""Searches over a network's parameters. Each is after its authors, not a replica."""

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.networks.inference import operators as op
from evoloom.networks.inference.budget import Task, akaike, lasso, plain_error, rank_penalised


def random_search(task: Task) -> None:
    """The control: independent draws."""
    for _ in task.generations():
        task.costs(task.random(200))


def _first_members(task: Task, count: int) -> Floats:
    """The best of many random points; any answer from an earlier phase is among them."""
    drawn = task.random(5 * task.population)
    if task.best.any():
        drawn[:count] = op.gaussian_mutation(np.tile(task.best, (count, 1)), task.rng, 0.1)
        drawn[0] = task.best
    return op.fittest(count, task.costs(drawn), drawn)[1]


def clga(task: Task) -> None:
    """After Tominaga et al. 2000: proportional selection, crossover, mutation and a skeleton."""
    costs = task.costs(points := task.random(task.population))
    for _ in task.generations():
        parents = points[op.roulette(costs, task.population - 1, task.rng)]
        children = op.gaussian_mutation(op.uniform_crossover(parents, task.rng), task.rng)
        children = task.skeleton(children)
        points, costs = np.r_[[task.best], children], np.r_[task.best_cost, task.costs(children)]


def _simplex_ga(task: Task, points: Floats, share: float) -> Floats:
    """Returns the population, best first."""
    costs, points = op.fittest(len(points), task.costs(points), points)
    for _ in task.generations(share):
        parents = task.rng.permutation(len(points))[: task.size + 1]
        children = op.simplex_crossover(points[parents], len(points) // 2, task.rng)
        children[::3] = op.gaussian_mutation(children[::3], task.rng) * points.any(0)
        pooled = np.r_[costs, task.costs(children)], np.r_[points, children]
        costs, points = op.fittest(len(points), *pooled)
    return points


def peace1(task: Task) -> None:
    """After Kikuchi et al. 2003: simplex crossover, an L1 cost, and links removed by rounds."""
    task.objective, allowed = lasso, np.ones(task.size, bool)
    for _ in task.generations(0.6):
        starts = [task.random(task.population) * allowed for _ in range(3)]
        winners = [_simplex_ga(task, start, 0.07)[: task.population // 3] for start in starts]
        pool = _simplex_ga(task, np.concatenate([*winners, [task.best * allowed]]), 0.12)
        removed = allowed & (task.skeleton(pool[0]) == 0)
        allowed &= ~removed
        if not removed.any():
            break
    task.objective = plain_error
    _simplex_ga(task, pool * allowed, np.inf)


def _differential_evolution(task: Task, points: Floats, share: float) -> Floats:
    costs = task.costs(points)
    for _ in task.generations(share):
        trial_costs = task.costs(trials := op.differential_trials(points, costs, task.rng))
        better = trial_costs <= costs
        points[better], costs[better] = trials[better], trial_costs[better]
        for member in (costs.argmin(), task.rng.integers(len(points))):
            points[member], costs[member] = op.zero_links(task, points[member], costs[member])
    return points[costs.argmin()]


def de_aic(task: Task) -> None:
    """After Noman and Iba 2007: two pilot runs fix the zeros that they share for a third."""
    task.objective = akaike
    pilots = [_differential_evolution(task, task.random(task.population), 0.3) for _ in range(2)]
    points = np.r_[pilots, task.random(task.population - 2)]
    _differential_evolution(task, points * np.any(pilots, axis=0), np.inf)


def de_rejoined(task: Task) -> None:
    """The last phase of DE + AIC: the genes' answers are refined together."""
    task.objective = akaike
    _differential_evolution(task, _first_members(task, task.population // 2), np.inf)


def immune(task: Task) -> None:
    """Clonal selection: the best antibodies are cloned most and mutated least."""
    costs = task.costs(points := task.random(task.population))
    cloned, fresh = max(task.population // 5, 2), max(task.population // 10, 1)
    family = np.repeat(
        np.arange(cloned), np.ceil(task.population / 3 / np.arange(1, cloned + 1)).astype(int)
    )
    for _ in task.generations():
        costs, points = op.fittest(len(points), costs, points)
        twins = np.tril(np.abs(points[:, None] - points).max(2) < 0.01, -1).any(1)
        renewed = twins | (np.arange(len(points)) >= len(points) - fresh)
        points[renewed] = task.random(renewed.sum())
        costs[renewed] = task.costs(points[renewed])
        strength = (0.1 + 0.4 * family[:, None] / cloned) * task.rng.exponential(
            size=(family.size, 1)
        )
        clone_costs = task.costs(clones := op.gaussian_mutation(points[family], task.rng, strength))
        for parent, clone, cost in zip(family, clones, clone_costs, strict=True):
            if cost < costs[parent]:
                points[parent], costs[parent] = clone, cost


def annealing(task: Task) -> None:
    """Metropolis moves of one parameter on ln error, cooled over the whole budget."""
    task.costs(task.random(task.population))
    point, energy, steps = task.best, np.log(task.best_cost + 1e-12), np.full(task.size, 0.4)
    for _ in task.generations():
        temperature = 0.2 * 1e-3 ** (task.spent / task.settings.budget)
        which, trial = task.rng.integers(task.size), point.copy()
        trial[which] = min(max(trial[which] + steps[which] * task.rng.normal(), -1), 1)
        proposed = np.log(task.cost(trial) + 1e-12)
        if accepted := proposed - energy < temperature * task.rng.exponential():
            point, energy = trial, proposed
        steps[which] = min(steps[which] * np.exp(0.2 * (accepted - 0.3)), 1)  # aims at 30%


def _evolution_strategy(task: Task, start: Floats, mask: Floats) -> tuple[float, Floats]:
    """A short (5, 35) strategy within a mask, recombining the parents by their mean."""
    step = 0.2 * 0.2 ** (task.spent / task.settings.budget)
    centre, steps = start, np.full(task.size, step)
    best = task.cost(start * mask), start * mask
    for _ in range(5):
        points, tried = op.self_adaptive_mutation(np.tile(centre, (35, 1)), steps, task.rng)
        costs, points, tried = op.fittest(5, task.costs(points * mask), points * mask, tried)
        centre, steps = points.mean(0), tried.mean(0)
        best = min(best, (costs[0], points[0]), key=lambda pair: pair[0])
    return best


def ga_es(task: Task) -> None:
    """After Spieth et al. 2004: a GA evolves which links exist, and a strategy sizes them."""
    task.objective, count = lasso, 4
    masks = (task.rng.random((count, task.size)) < 0.8) | ~task.optional
    starts = _first_members(task, count)
    costs, points = np.empty(0), np.empty((0, task.size))
    for _ in task.generations():
        scored = [_evolution_strategy(task, *pair) for pair in zip(starts, masks, strict=True)]
        new_costs, new_points = zip(*scored, strict=True)
        costs, points = op.fittest(count, np.r_[costs, new_costs], np.r_[points, new_points])
        starts = points[op.tournament(costs, count // 2, task.rng)]
        flips = task.rng.random(starts.shape) < 1 / task.optional.sum()
        masks = (op.uniform_crossover(starts != 0, task.rng) ^ flips) | ~task.optional


def evolutionary_programming(task: Task) -> None:
    """Self-adaptive mutation, no crossover, and survival by wins against ten opponents."""
    costs = task.costs(points := task.random(task.population))
    steps = np.full(points.shape, 0.15)
    for _ in task.generations():
        children, tried = op.self_adaptive_mutation(points, steps, task.rng)
        costs = np.r_[costs, task.costs(children)]
        losses = (costs[:, None] > task.rng.choice(costs, (costs.size, 10))).sum(1)
        everyone = costs, np.r_[points, children], np.r_[steps, tried]
        _, costs, points, steps = op.fittest(task.population, losses, *everyone)


def glsdc(task: Task) -> None:
    """After Kimura et al. 2005: Powell's search alternates with a converging phase."""
    task.objective, count = rank_penalised, max(task.population // 8, 3)
    costs = task.costs(points := _first_members(task, count))
    for _ in task.generations():
        for member in range(count):
            points[member], costs[member] = op.powell(task, points[member], 25 * task.size)
        for _ in range(5 * count):
            first, second = task.rng.permutation(count)[:2]
            children = op.line_crossover(points[first], points[second], 10, task.rng)
            (cost,), (child,) = op.fittest(1, task.costs(children), children)
            # Diversity control: now and then a worse child survives, but never ousts the best.
            if cost < costs[first] or (task.rng.random() < 0.05 and first != costs.argmin()):
                points[first], costs[first] = child, cost


def moga(task: Task, simplex: bool = False) -> None:
    """After Koduru et al. 2004: each gene's error is an objective, ranked by Pareto fronts."""
    errors = task.evaluate(points := task.random(task.population))[1]
    ranks = op.pareto_ranks(errors)
    for _ in task.generations():
        parents = points[op.tournament(ranks, task.population, task.rng)]
        children = op.gaussian_mutation(op.uniform_crossover(parents, task.rng), task.rng)
        if simplex:
            near = task.rng.choice(np.r_[points, children], task.size) - task.best
            jitter = 0.01 * task.rng.normal(size=near.shape)
            corners = np.r_[[task.best], task.best + 0.3 * near + jitter]
            children = np.r_[children, op.nelder_mead(task, corners, 4 * task.size)[:3]]
        errors = np.r_[errors, task.evaluate(children)[1]]
        pooled = op.pareto_ranks(errors), errors, np.r_[points, children]
        ranks, errors, points = op.fittest(task.population, *pooled)


def ga_simplex(task: Task) -> None:
    """MOGA, with part of each generation made by Nelder–Mead steps."""
    moga(task, simplex=True)
