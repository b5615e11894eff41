"""Bayesian averaging over sets of regulators: the default for noisy series."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cholesky_banded, solve_banded

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.parallel import lots, parallel_map, seeded_lots, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.networks.inference.actions import DELAYS, SHAPES, regulator_actions
from evoloom.networks.inference.confirmation import with_confirmed_calls
from evoloom.networks.inference.series import (
    Inferred,
    TimeSeries,
    block_subsamples,
    spread,
    standardised,
)

CARRY_OVERS = (-0.3, 0.0, 0.2, 0.4, 0.6)  # of measurement error into the next step's residual
MAX_TERMS = 32
_TERMS_AT_ONCE = 20_000  # updates between reports of progress


@dataclass(frozen=True)
class Prior:
    """Chosen on simulations from `simulate_hill`."""

    effect: float = 2.0  # variance of a standardised coefficient, in residual variances
    hubs: float = 0.7  # the smaller, the more unequal the regulators' numbers of targets
    regulators: float = 1.5  # expected for each gene
    power: float = 0.75  # of the transformation that evens out the noise
    heat: float = 1.2  # tempers a likelihood that is only approximate


def sweep_count(genes: int) -> int:
    """Fewer for many genes, where each sweep is dear and averages over more terms."""
    return min(max(18_000 // genes, 240), 900)


def _chain_length(genes: int) -> int:
    """The subsamples that follow one another in one chain: few where each is dear."""
    return 20 if genes <= 30 else 5


@kernel
def _extend(gram: Floats, columns: Ints, size: int, factor: Floats, column: int) -> float:
    """Make `column` row `size` of a Cholesky factor, and return its squared pivot.

    The factor's diagonal holds reciprocals.
    """
    pivot = gram[column, column]
    for a in range(size):
        entry = gram[column, columns[a]]
        for b in range(a):
            entry -= factor[size, b] * factor[a, b]
        entry *= factor[a, a]
        factor[size, a] = entry
        pivot -= entry * entry
    pivot = max(pivot, 1e-9)
    factor[size, size], columns[size] = 1 / np.sqrt(pivot), column
    return pivot


@kernel
def _sample(
    grams: Floats,
    volumes: Floats,
    rows: float,
    first: Ints,
    kinds: Ints,
    pseudo: Floats,
    heat: float,
    sweeps: int,
    span: tuple[int, int],
    state: Ints,
    errors: Ints,
    rng: np.random.Generator,
    visits: Floats,
) -> None:
    """Collapsed Gibbs sampling of each gene's terms, counting `visits[gene, column]`.

    A term (a regulator or a perturbed series) is absent, or takes one of the columns from
    `first[term]`. The last columns are the constant, the earlier levels and the later levels.
    It does a `span` of the sweeps, going on from `state` and from each gene's model of `errors`.
    """
    genes, terms = state.shape
    constant, cooled = int(first[terms]), 0.5 / heat
    columns, factor = np.zeros(MAX_TERMS + 2, np.int64), np.zeros((MAX_TERMS + 2, MAX_TERMS + 2))
    odds, owner = np.zeros(constant + len(grams) + 1), np.zeros(constant, np.int64)
    explained, uses, targets = np.zeros(MAX_TERMS + 2), np.ones(kinds.max() + 1), np.zeros(terms)
    last_prior, log_prior = 1.0, 0.0
    for term in range(terms):
        for column in range(int(first[term]), int(first[term + 1])):
            owner[column] = term
        for gene in range(genes):
            if state[gene, term] >= 0:
                uses[kinds[state[gene, term]]] += 1
                targets[term] += 1
    for sweep in range(*span):
        for gene in range(genes):
            response, stale, size, residual = constant + 1 + genes + gene, True, 0, 1.0
            # Moves: each term in turn; one regulator swapped for any other; the error model.
            for move in range(terms + 2):
                term, low, high = move, 0, 0
                if move == terms:
                    term, held = -1, 0
                    for other in range(genes):
                        if state[gene, other] >= 0:
                            held += 1
                            if rng.random() * held < 1:
                                term = other
                    high = int(first[genes])
                elif move < terms:
                    low, high = int(first[term]), int(first[term + 1])
                if term < 0 or term == gene:
                    continue
                if move <= terms and state[gene, term] >= 0:
                    uses[kinds[state[gene, term]]] -= 1
                    targets[term] -= 1
                    state[gene, term], stale = -1, True
                for error in range(len(grams)):
                    if move <= terms and not (stale and error == errors[gene]):
                        continue
                    size, volume = 0, volumes[error]
                    for other in range(-2, terms):
                        column = constant + (other + 2) * (1 + gene)
                        if other >= 0:
                            column = state[gene, other]
                        if column >= 0:
                            volume += np.log(_extend(grams[error], columns, size, factor, column))
                            size += 1
                    residual = _extend(grams[error], columns, size, factor, response)
                    for a in range(size):
                        explained[a] = factor[size, a]
                    odds[error] = -cooled * (volume + rows * np.log(residual))
                stale, gram = False, grams[errors[gene]]
                if move > terms:
                    high = len(grams)
                elif size >= MAX_TERMS:
                    continue
                else:
                    for column in range(low, high):
                        other, odds[column] = owner[column], -1e30
                        if other == gene or state[gene, other] >= 0:
                            continue
                        pivot = _extend(gram, columns, size, factor, column)
                        shared = gram[column, response]
                        for a in range(size):
                            shared -= factor[size, a] * explained[a]
                        left = max(1 - shared * shared / (pivot * residual), 1e-12)
                        kind, forms = kinds[column], first[other + 1] - first[other]
                        spared = genes - 1 - (other < genes) - targets[other]
                        prior = (pseudo[other, 0] + targets[other]) / (pseudo[other, 1] + spared)
                        # Kinds come in pairs, and the data show which of a pair is usual.
                        prior *= 2 / forms * uses[kind] / (uses[kind] + uses[kind ^ 1])
                        if prior != last_prior:
                            last_prior, log_prior = prior, np.log(prior)
                        evidence = -cooled * rows * np.log(left)
                        odds[column] = evidence + log_prior - cooled * np.log(pivot)
                stop, top, total = high + (move < terms), -1e30, 0.0
                odds[high] = 0.0  # the term stays absent
                for option in range(low, stop):
                    top = max(top, odds[option])
                for option in range(low, stop):
                    odds[option] = np.exp(max(odds[option] - top, -100.0))
                    total += odds[option]
                if move < terms and sweep >= sweeps // 10:
                    for column in range(low, high):
                        visits[gene, column] += odds[column] / total / (sweeps - sweeps // 10)
                pick, draw = low, rng.random() * total - odds[low]
                while draw > 0 and pick < stop - 1:
                    pick += 1
                    draw -= odds[pick]
                if move > terms:
                    errors[gene] = pick
                elif pick < high:
                    state[gene, owner[pick]], stale = pick, True
                    uses[kinds[pick]] += 1
                    targets[owner[pick]] += 1


def _terms(data: TimeSeries, lifted: float) -> tuple[Floats, Ints, Ints]:
    """Candidate columns, one row a step; where each term's columns start; their kinds."""
    later, series, genes = data.later, data.series[data.later], len(data.genes)
    regulators = regulator_actions(data).reshape(later.size, -1)
    start, end = data.times[data.offsets[series]], data.times[data.offsets[series + 1] - 1]
    during = np.clip(
        (start + lifted * (end - start) - data.times[later - 1]) / data.intervals, 0, 1
    )
    inside = series[:, None] == np.arange(len(data))
    pulses = 3.0 * np.stack([inside * during[:, None], inside], -1).reshape(later.size, -1)
    widths = [len(DELAYS) * SHAPES] * genes + [2] * len(data)
    kinds = np.r_[np.tile(np.repeat([0, 1], SHAPES), genes), np.tile([2, 3], len(data))]
    return np.c_[regulators, pulses], np.cumsum([0, *widths]), kinds


def _whiten(design: Floats, series: Ints, carry_over: float) -> tuple[Floats, float]:
    """Undo a first-order moving average; also the log determinant of its covariance."""
    band = [
        np.full(series.size, 1 + carry_over**2),
        -carry_over * (np.diff(series, append=-1) == 0),
    ]
    factor = cholesky_banded(np.array(band), lower=True)
    return solve_banded((1, 0), factor, design), 2 * np.log(factor[0]).sum()


@dataclass(frozen=True, eq=False)
class _Sampler:
    """The design under each model of the errors, with the terms and their priors."""

    white: tuple[Floats, ...]
    volumes: Floats
    ridge: Floats
    first: Ints
    kinds: Ints
    pseudo: Floats
    heat: float
    varies: Bools

    def sample(
        self, kept: Ints, sweeps: int, state: Ints, rng: np.random.Generator, progress: Progress
    ) -> tuple[Floats, Floats]:
        """The chances of each gene's columns and terms, from these rows. `state` moves on."""
        grams = np.array([(part := rows[kept]).T @ part + self.ridge for rows in self.white])
        visits, errors = np.zeros((len(state), self.first[-1])), np.ones(len(state), np.int64)
        volumes = self.volumes * kept.size / len(self.white[0])
        fixed = grams, volumes, float(kept.size), self.first, self.kinds, self.pseudo, self.heat
        for lot in lots(sweeps, _TERMS_AT_ONCE / state.size):
            progress(lot.start / sweeps, "sampling")
            _sample(*fixed, sweeps, (lot.start, lot.stop), state, errors, rng, visits)
        return visits, np.add.reduceat(visits, self.first[:-1], axis=1) * self.varies[:, None]

    def resample(
        self, start: Ints, lot: tuple[int, np.random.Generator]
    ) -> tuple[list[Bools], np.random.Generator]:
        """One chain's calls on a lot of subsamples, and its generator as that leaves it."""
        (count, rng), state, genes, calls = lot, start.copy(), len(start), list[Bools]()
        for kept in block_subsamples(len(self.white[0]), count, rng):
            report = portion(within_task, len(calls) / count, (len(calls) + 1) / count)
            sweeps = sweep_count(genes) // 15
            _, chances = self.sample(np.flatnonzero(kept), sweeps, state, rng, report)
            calls.append(chances[:, :genes] * self.varies > 0.5)
        return calls, rng


def average_models(
    data: TimeSeries,
    rng: np.random.Generator,
    *,
    lifted: float = 0.5,
    resamples: int = 0,
    confirm: bool = True,
    prior: Prior = Prior(),
    progress: Progress = silent,
) -> Inferred:
    """Score each edge by its posterior probability, averaged over all sets of regulators.

    A gene's next level is regressed on its own, on saturating functions of its regulators, and
    on any perturbation that hit it in that series, lasting either throughout or for the share
    `lifted` of the series. Residuals follow a moving average, as measurement error makes them.
    Regulators with many targets are a priori likelier to have more. A longer step carries a
    gene further towards where its regulators lead.
    Work grows with the square of the number of genes. The model is approximate, so the scores
    rank edges better than they state probabilities: with `confirm`, an edge that scores over one
    half is called only if `confirmed_edges` agrees.

    Parameters
    ----------
    data : TimeSeries
        The measurements.
    rng : numpy.random.Generator
        The source of randomness.
    lifted : float
        The share of each series after which perturbations end.
    resamples : int
        The number of refits, each without a fifth of the data, for the edges' stability.
    confirm : bool
        Whether an edge is called only if `confirmed_edges` agrees.
    prior : Prior
        The expected sizes and numbers of effects.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Inferred
        The scores, from 0 to 1, the calls and the fit one step ahead.

    Examples
    --------
    >>> from evoloom.networks.inference import simulate_experiment
    >>> trial = simulate_experiment("linear", noise=0.02)
    >>> found = average_models(trial.data, np.random.default_rng(1), confirm=False)
    >>> round(float(found.scores[1, 0]), 1)  # G1 activates G2
    1.0
    """
    genes, later = len(data.genes), data.later
    terms, first, kinds = _terms(data, lifted)
    power = np.where(data.values.min(0) >= 0, prior.power, 1.0)
    even = data.values**power
    level = standardised(even)
    pace = data.paces[:, None]
    kept_over = (1 - pace) * level[later - 1]  # what a step shorter than usual leaves as it was
    causes = np.c_[np.sqrt(prior.effect) * terms, np.full(later.size, 10), 3 * level[later - 1]]
    design = np.c_[pace * causes, level[later] - kept_over]
    white, volumes = zip(
        *(_whiten(design, data.series[later], c) for c in CARRY_OVERS), strict=True
    )
    ridge = np.diag(np.r_[np.ones(design.shape[1] - genes), np.full(genes, 1e-2)])
    sparsity = max(genes - 1 - prior.regulators, 1) / prior.regulators
    pseudo = np.array([[prior.hubs, prior.hubs * sparsity]] * genes + [[1.0, 3.0]] * len(data))
    state = np.full((genes, len(first) - 1), -1)
    varies = np.ptp(data.values, axis=0) > 0
    sampler = _Sampler(white, np.array(volumes), ridge, first, kinds, pseudo, prior.heat, varies)
    share, everything = 0.95 / (1 + resamples / 15), np.arange(later.size)
    visits, chances = sampler.sample(
        everything, sweep_count(genes), state, rng, portion(progress, 0, share)
    )
    scores = np.minimum(chances[:, :genes] * varies, 1)
    signs, fitted, hits = np.ones((genes, genes)), level.copy(), []
    for gene in range(genes):
        # Curves and signs come from the likely terms, each in its likeliest form.
        forms: Ints = first[:-1] + np.array([*map(np.argmax, np.split(visits[gene], first[1:-1]))])
        used = np.flatnonzero(chances[gene] > 0.5)
        inputs = pace * np.c_[terms[:, forms[used]], np.ones(later.size), level[later - 1, gene]]
        weights = np.linalg.lstsq(inputs, level[later, gene] - kept_over[:, gene])[0]
        fitted[later, gene] = inputs @ weights + kept_over[:, gene]
        hits.append(terms[:, forms[used[used >= genes]]])
        slopes = (level[later, gene] - fitted[later, gene]) @ terms[:, forms[:genes]]
        slopes[used[used < genes]] = weights[: (used < genes).sum()]
        signs[gene] = np.where(slopes < 0, -1, 1)
    fitted = fitted * spread(even) + even.mean(0)
    fitted = np.where(power < 1, np.maximum(fitted, 0), fitted) ** (1 / power)
    resample, tasks = (
        partial(sampler.resample, state),
        seeded_lots(resamples, _chain_length(genes), rng),
    )
    chains = parallel_map(
        resample, tasks, portion(progress, share, 0.95), threads=True, portable=True
    )
    calls, rng = [call for own, _ in chains for call in own], chains[0][1] if chains else rng
    found = Inferred(scores, signs, scores > 0.5, fitted, np.mean(calls, 0) if calls else None)
    return (
        with_confirmed_calls(found, data, rng, hits, portion(progress, 0.95, 1))
        if confirm
        else found
    )
