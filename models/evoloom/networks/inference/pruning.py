"""Least squares on whole trajectories, pruned by Wald tests."""

from functools import partial

import numpy as np
from scipy.optimize import least_squares

from evoloom.core.arrays import Bools, Floats
from evoloom.core.parallel import in_turn
from evoloom.core.progress import Progress, portion, silent
from evoloom.networks.inference.equations import Equations, trajectories
from evoloom.networks.inference.problem import LARGEST_LINK, Problem
from evoloom.networks.inference.series import (
    Inferred,
    TimeSeries,
    between_genes,
    block_subsamples,
    relative_errors,
)

PULLS = (1, 0.3, 0.1)
LEAST_VARIANCE = 1e-6
_DIFFERENCE = 1e-6  # the step of numerical derivatives
_COST_TOLERANCE = 1e-3  # a fit ends when its cost falls by less than this share


class _Fit:
    """A candidate, the parameters that are still free, and the evaluations spent."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem = problem
        self.theta: Floats = problem.start.copy()
        self.free = np.ones(self.theta.shape, bool)
        self.optional = problem.links & ~problem.decay
        self.scale = np.where(problem.radius > 10, LARGEST_LINK[problem.family] / 3.5, 1.0)
        self.data, self.count, self.progress = problem.data, 0, progress
        self.history: list[tuple[int, Floats]] = []

    def residuals(self, candidates: Floats) -> Floats:
        data, family = self.data, self.problem.family
        self.count += len(candidates)
        paths = trajectories(family, candidates, data)
        if family == "s-system":
            errors = np.fmin(np.log(paths / data.values), 30.0)
        else:
            errors = relative_errors(paths, data.values)
        return errors[:, data.later].reshape(len(candidates), -1)

    def jacobian(self, theta: Floats, free: Bools) -> Floats:
        self.progress(1 - 0.6 * self.free.mean(), "pruning")
        nudged = np.tile(theta.ravel(), (free.sum() + 1, 1))
        nudged[np.arange(free.sum()), np.flatnonzero(free)] += _DIFFERENCE
        errors = self.residuals(nudged.reshape(-1, *theta.shape))
        return (errors[:-1] - errors[-1]).T / _DIFFERENCE

    def improve(self, pull: float, iterations: int) -> tuple[Floats, Floats]:
        """Fit with a pull towards the start. Returns the data's residuals and all derivatives."""
        free, problem = self.free, self.problem
        spring, reach = pull / self.scale[free], np.where(problem.links, 1, 2) * problem.radius

        def placed(values: Floats) -> Floats:
            theta = np.zeros(free.shape)
            theta[free] = values
            return theta

        found = least_squares(
            lambda x: np.r_[self.residuals(placed(x)[None])[0], spring * (x - problem.start[free])],
            self.theta[free],
            lambda x: np.r_[self.jacobian(placed(x), free), np.diag(spring)],
            bounds=((problem.centre - reach)[free], (problem.centre + reach)[free]),
            x_scale=self.scale[free],
            max_nfev=iterations,
            ftol=_COST_TOLERANCE,
        )
        self.theta = placed(found.x)
        self.history.append((self.count, self.theta))
        return found.fun[: -free.sum()], found.jac

    def begin(self) -> Floats:
        """Let go of the start by degrees. Returns the residuals."""
        for pull in PULLS:
            residuals, _ = self.improve(pull, 8)
        by_time = residuals.reshape(-1, self.problem.genes)
        patterned = (by_time[1:] * by_time[:-1]).sum() > 0.3 * residuals @ residuals
        if not (patterned and residuals.std() > 0.03):
            return residuals
        # Oscillations trap a fit to whole series; a fit to single steps leads past the trap.
        trapped, whole, self.theta = self.theta, self.data, self.problem.start.copy()
        steps = np.c_[whole.later - 1, whole.later]
        self.data = TimeSeries.of(list(whole.times[steps]), list(whole.values[steps]))
        self.improve(PULLS[-1], 15)
        self.data = whole
        second, _ = self.improve(PULLS[-1], 15)
        if second @ second < residuals @ residuals:
            return second
        self.theta = trapped
        return residuals


def _weakest(wald: Floats, candidates: Bools, observations: int) -> Bools:
    """In each gene, the least supported link, if it is not supported."""
    wald = np.where(candidates, wald, np.inf)
    return (wald == wald.min(1, keepdims=True)) & (wald < 2 * np.log(observations))


def _variance(residuals: Floats, free: Bools) -> float:
    return max(
        float(residuals @ residuals) / max(residuals.size - int(free.sum()), 1), LEAST_VARIANCE
    )


def _linear_wald(information: Floats, gradient: Floats, free: Bools) -> Floats:
    """θ² / variance for each free parameter of a linear model."""
    covariance = np.linalg.inv(information[np.ix_(free.ravel(), free.ravel())])
    wald = np.zeros(free.shape)
    wald[free] = (covariance @ gradient[free.ravel()]) ** 2 / np.abs(covariance.diagonal())
    return wald


def _pruned_linearly(
    slopes: Floats, response: Floats, pull: Floats, optional: Bools, kept: Bools
) -> Bools:
    """The parameters that these rows of the linearised model support."""
    part, free = slopes[kept], np.ones_like(optional)
    linear = part.T @ part + pull, part.T @ response[kept]
    while (dropped := _weakest(_linear_wald(*linear, free), free & optional, len(part))).any():
        free &= ~dropped
    return free


def pruned_least_squares(
    problem: Problem,
    rng: np.random.Generator | None = None,
    *,
    resamples: int = 0,
    progress: Progress = silent,
) -> Inferred:
    """Fit all trajectories together, then drop the links that the data do not support.

    The fit starts from genes that only decay, and is let go of that start by degrees. Each round
    then removes, in each gene, the link with the least Wald statistic, if that is below twice the
    log of the number of observations. The first point of each series is taken as exact, and the
    family as right. An edge's score is its largest |z|; stability repeats the pruning on
    subsamples, with the model linearised at the fit. Work grows as the fourth power of genes.
    """
    fit = _Fit(problem, portion(progress, 0, 0.9))
    residuals = fit.begin()
    while True:
        before = _variance(residuals, fit.free)
        residuals, slopes = fit.improve(np.sqrt(before) / 2, 10)
        if _variance(residuals, fit.free) < before / 2:
            continue  # still converging, as nearly noiseless data do
        information = slopes.T @ slopes / _variance(residuals, fit.free)
        wald = np.zeros(fit.free.shape)
        wald[fit.free] = fit.theta[fit.free] ** 2 / np.abs(np.linalg.inv(information).diagonal())
        if not (dropped := _weakest(wald, fit.free & fit.optional, residuals.size)).any():
            break
        fit.free &= ~dropped
    residuals, _ = fit.improve(0, 20)

    everything, variance = np.ones_like(fit.free), _variance(residuals, fit.free)
    slopes = fit.jacobian(fit.theta, everything) / np.sqrt(variance)
    response = slopes @ fit.theta.ravel() - residuals / np.sqrt(variance)
    pull_matrix = np.diag(0.25 / fit.scale.ravel() ** 2)
    information, gradient = slopes.T @ slopes + pull_matrix, slopes.T @ response
    for cell in zip(*np.nonzero(~fit.free), strict=True):
        with_it = fit.free.copy()
        with_it[cell] = True
        wald[cell] = _linear_wald(information, gradient, with_it)[cell]

    def by_edge(values: Floats) -> Floats:
        return np.abs(Equations(problem.family, values).wiring) * between_genes(problem.genes)

    subsamples = block_subsamples(residuals.size, resamples, np.random.default_rng(rng))
    prune = partial(_pruned_linearly, slopes, response, pull_matrix, fit.optional)
    pruned = in_turn(prune, subsamples, portion(progress, 0.9, 1), threads=True, portable=True)
    calls = [by_edge(free * 1.0) for free in pruned]
    spent, history = map(np.array, zip(*fit.history, strict=True))
    return problem.answer(
        fit.theta,
        history,
        spent,
        scores=by_edge(np.sqrt(wald)),
        called=by_edge(fit.free * 1.0) > 0,
        stability=np.mean(calls, 0) if calls else None,
    )
