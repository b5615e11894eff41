"""What every search shares: one budget of evaluations, the objectives, and the best so far."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.networks.inference._integration_kernels import ALL_GENES
from evoloom.networks.inference.problem import LARGEST_LINK, NEGLIGIBLE, Problem
from evoloom.networks.inference.series import Inferred, between_genes

CHECKPOINTS = 40


@dataclass(frozen=True)
class Settings:
    """The settings of the methods of inference. Each method uses those that apply to it.

    Attributes
    ----------
    budget : int
        The simulations of the whole network that a search may spend; one gene alone is charged its
        share.
    population : int
        The candidates that a search keeps at once.
    penalty : float
        The weight of the penalty on links.
    in_degree : int
        The regulators that a gene may have, or may have free of penalty.
    resamples : int
        The number of refits, each without a fifth of the data, for the edges' stability.
    lifted : float
        The share of each series after which perturbations end.
    """

    budget: int = 10_000
    population: int = 40
    penalty: float = 1.0
    in_degree: int = 3
    resamples: int = 0
    lifted: float = 0.5


class Spent(Exception):
    """The budget has run out. Searches never stop of their own accord."""


def _checkpoints(budget: int) -> Floats:
    return np.geomspace(min(100, budget / 2), budget, CHECKPOINTS).round()


class Task:
    """The whole network, or one gene. Searches see points of the cube [−1, 1]; zero is no link."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        rng: np.random.Generator,
        gene: int = ALL_GENES,
        progress: Progress = silent,
    ) -> None:
        self.problem, self.settings, self.rng = problem, settings, rng
        self.gene, self.progress = gene, progress
        self.rows = slice(None) if gene < 0 else slice(gene, gene + 1)
        self.shape = problem.centre[self.rows].shape
        self.links = np.tile(problem.links, self.shape[0])
        self.optional = self.links & ~problem.decay[self.rows].ravel()
        self.size, self.population = self.links.size, settings.population
        self.observations = problem.data.later.size * self.shape[0]
        self.objective: Callable[[Task, Floats, Floats], Floats] = plain_error
        self.best: Floats = np.zeros(self.size)
        self.best_cost, self.spent = np.inf, 0
        self.checkpoints = _checkpoints(settings.budget)
        self.history: list[Floats] = []

    def random(self, count: int) -> Floats:
        return self.rng.uniform(-1, 1, (count, self.size))

    def candidates(self, points: Floats) -> Floats:
        whole = np.zeros((len(points), *self.problem.centre.shape))
        whole[:, self.rows] = points.reshape(-1, *self.shape)
        return self.problem.centre + self.problem.radius * whole

    def charge(self, evaluations: int) -> None:
        if self.spent + evaluations > self.settings.budget:
            raise Spent
        if (self.spent + evaluations) // 256 > self.spent // 256:
            self.progress(self.spent / self.settings.budget, "searching")
        self.spent += evaluations
        while self.checkpoints[len(self.history)] < self.spent:
            self.history.append(self.best)

    def offer(self, point: Floats, cost: float) -> None:
        if cost < self.best_cost:
            self.best, self.best_cost = point.copy(), cost

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's cost, and its error in each gene."""
        if len(points) > (left := self.settings.budget - self.spent) > 0:
            self.evaluate(points[:left])
        self.charge(len(points))
        errors = self.problem.errors(self.candidates(points), self.gene)
        costs = self.objective(self, points, errors.sum(1))
        self.offer(points[costs.argmin()], costs.min())
        return costs, errors

    def costs(self, points: Floats) -> Floats:
        return self.evaluate(points)[0]

    def cost(self, point: Floats) -> float:
        return float(self.costs(point[None])[0])

    def generations(self, share: float = np.inf) -> Iterator[None]:
        """Repeats until this further share of the budget is used."""
        stop = self.spent + share * self.settings.budget
        while self.spent < stop:
            yield

    def skeleton(self, points: Floats) -> Floats:
        """With negligible links set to zero."""
        return np.where(self.optional & (np.abs(points) < NEGLIGIBLE), 0, points)

    def link_sizes(self, points: Floats) -> Floats:
        """(points, genes, links), on the scale of an S-system's kinetic orders."""
        sizes = np.abs(points[:, self.links]).reshape(len(points), self.shape[0], -1)
        return LARGEST_LINK["s-system"] * sizes


Search = Callable[[Task], None]


def plain_error(task: Task, points: Floats, error: Floats) -> Floats:
    return error


def lasso(task: Task, points: Floats, error: Floats) -> Floats:
    """Kikuchi's cost: every link but a gene's own decay is penalised."""
    weight = 1e-3 * task.settings.penalty * task.observations / len(task.problem.data)
    return error + weight * task.link_sizes(points * task.optional).sum((1, 2))


def rank_penalised(task: Task, points: Floats, error: Floats) -> Floats:
    """Noman and Iba's cost: each gene's largest links are free, and the others penalised."""
    smaller = np.sort(task.link_sizes(points))[..., : -task.settings.in_degree]
    return error + task.settings.penalty * smaller.sum((1, 2))


def akaike(task: Task, points: Floats, error: Floats) -> Floats:
    misfit = task.observations * np.log(np.maximum(error / task.observations, 1e-6))
    return rank_penalised(task, points, misfit + 2 * np.count_nonzero(points, axis=1))


def _search_one(
    problem: Problem,
    settings: Settings,
    method: Search,
    start: Floats | None,
    part: tuple[int, np.random.Generator],
    progress: Progress = within_task,
) -> tuple[Floats, int]:
    """The best rows for one gene, or all, at each checkpoint; and the evaluations spent."""
    gene, rng = part
    task = Task(problem, settings, rng, gene, progress)
    if start is not None:
        task.best = start
    with suppress(Spent):
        method(task)
    points = np.array(task.history + [task.best] * (CHECKPOINTS - len(task.history)))
    return task.candidates(points)[:, task.rows], task.spent


def search(
    problem: Problem,
    settings: Settings,
    rng: np.random.Generator,
    *,
    by_gene: Search | None = None,
    whole: Search | None = None,
    progress: Progress = silent,
) -> Inferred:
    """Search gene by gene, on the whole network, or both in turn with half of the budget each.

    Genes that fit well alone can fit badly together, so the answer is judged as a coupled system.
    """
    phases = [
        (m, genes) for m, genes in ((by_gene, range(problem.genes)), (whole, [ALL_GENES])) if m
    ]
    share = replace(settings, budget=settings.budget // len(phases))
    histories, counts, spent = [np.zeros((1, *problem.centre.shape))], [], 0.0
    for phase, (method, genes) in enumerate(phases):
        start = ((histories[-1][-1] - problem.centre) / problem.radius).ravel() if phase else None
        one = partial(_search_one, problem, share, method, start)
        report = portion(progress, phase / len(phases), (phase + 1) / len(phases))
        if genes == [ALL_GENES]:
            done = [one((ALL_GENES, rng), report)]
        else:
            tasks = zip(genes, rng.spawn(len(genes)), strict=True)
            done = parallel_map(one, tasks, report, or_threads=True, counting="gene")
        histories.append(np.concatenate([history for history, _ in done], axis=1))
        counts.append(spent + _checkpoints(share.budget))
        for _, evaluations in done:
            spent += evaluations / len(genes)
    history = np.concatenate(histories[1:])
    found = problem.answer(history[-1], history, np.concatenate(counts), evaluations=spent)
    # A search over sets of regulators asserts all that it kept, however small their weights.
    return (
        found if whole else replace(found, called=(found.scores > 0) & between_genes(problem.genes))
    )
