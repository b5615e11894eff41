"""Which likely edges are more than two genes that rise and fall at about the same time.

Any smooth course predicts any other. So an edge is confirmed only if the regulator's departures
from its usual course predict the target's, and better than those of genes from other series do.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.parallel import in_turn, parallel_map
from evoloom.core.progress import Progress, portion, silent
from evoloom.networks.inference.actions import regulator_actions
from evoloom.networks.inference.series import Inferred, TimeSeries, between_genes, standardised

FALSE_SHARE = 0.2  # of the confirmed edges, at most, on average
NULL_SIZE = 4000  # mismatched pairs of genes, or one round of all pairs if that is more
SMOOTH = 0.4  # the least autocorrelation at which what all genes share is taken as biology


def _share_times(data: TimeSeries) -> bool:
    first, *others = (times - times[0] for times, _ in data)
    return bool(others) and all(t.shape == first.shape and np.allclose(t, first) for t in others)


def _usual_course(data: TimeSeries) -> Floats:
    """(steps, terms): a mean for each time if the series share theirs, or else smooth trends."""
    series = data.series[data.later]
    place = data.later - 1 - data.offsets[series]
    if _share_times(data):
        return (place[:, None] == np.arange(place.max() + 1)) * 1.0
    steps = np.diff(data.offsets) - 1
    waves = [(s, k) for s, count in enumerate(steps) for k in range(min(count // 3 + 1, 30))]
    return np.array(
        [(series == s) * np.cos(np.pi * k * (place + 0.5) / steps[s]) for s, k in waves]
    ).T


def _mismatch(data: TimeSeries, rng: np.random.Generator) -> Ints:
    """An order of the steps in which no step is itself: other series, or other times."""
    steps = np.split(np.arange(data.later.size), np.cumsum(np.diff(data.offsets) - 1)[:-1])
    if _share_times(data) and len(data) > 2:
        cycle = rng.permutation(len(data))
        return np.concatenate([steps[other] for other in np.roll(cycle, 1)[np.argsort(cycle)]])
    share = rng.uniform(0.2, 0.8)
    return np.concatenate([np.roll(own, round(share * own.size)) for own in steps])


def _basis(columns: Floats) -> Floats:
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, sizes > 1e-8 * max(sizes.max(initial=0), 1)]


def _strengths(forms: Floats, response: Floats, given: Floats, freedom: int) -> Floats:
    """|t| of each candidate's best form, beside what is `given`. Forms are (steps, …, forms)."""
    basis, flat = _basis(given), forms.reshape(len(forms), -1)
    left = response - basis @ (basis.T @ response)
    sizes = np.einsum("ij,ij->j", flat, flat) - ((basis.T @ flat) ** 2).sum(0)
    explained = (left @ flat) ** 2 / np.maximum(sizes, 1e-8)
    residual = np.maximum(left @ left - explained, 1e-10)
    t = np.sqrt(max(freedom - basis.shape[1] - 1, 0) * explained / residual)
    return t.reshape(forms.shape[1:]).max(-1)


def _against_null(
    actions: Floats, others: Floats, freedom: int, target: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """The strengths of true and of mismatched regulators, in units of the mismatched ones'."""
    null = _strengths(others, *target, freedom)
    scale = np.sqrt(np.mean(null**2)) + 1e-12
    return _strengths(actions, *target, freedom) / scale, null / scale


def _departures(columns: Floats, course: Floats) -> Floats:
    flat = columns.reshape(len(course), -1)
    return (flat - course @ (course.T @ flat)).reshape(columns.shape)


def _without_loading(data: TimeSeries, course: Floats) -> TimeSeries:
    """Divided by each sample's mean level, if that jumps about as uneven loading makes it."""
    if data.values.min() < 0:
        return data
    common = np.log(data.values + 0.01 * data.values.mean(0) + 1e-300).mean(1)
    now, last = (_departures(common[rows], course) for rows in (data.later, data.later - 1))
    if now @ last >= SMOOTH * np.sqrt((now @ now) * (last @ last)):
        return data
    return data.with_values(data.values / np.exp(common - common.mean())[:, None])


def _rounds(genes: int) -> int:
    return max(1, min(NULL_SIZE // genes**2, 60))


def confirming_seconds(genes: int, design: TimeSeries) -> float:
    """About how long `confirmed_edges` takes for so many genes, measured at these times."""
    rows, series = len(design.times), len(design)
    terms = rows / series if _share_times(design) else min(rows / 3, 30 * series)
    per_gene = 1e-7 + 2e-9 * terms + 4e-8 * genes
    return 0.02 + rows * (genes * _rounds(genes) * per_gene + 1e-9 * terms**2)


def confirmed_edges(
    data: TimeSeries,
    likely: Bools,
    rng: np.random.Generator,
    perturbations: Sequence[Floats] = (),
    progress: Progress = silent,
) -> Bools:
    """The `likely` edges that beat mismatched series, with the false share held to a fifth.

    Each is first judged alone, and then beside those of its target that have been confirmed.

    Parameters
    ----------
    data : TimeSeries
        The measurements.
    likely : (targets, regulators) array of bool
        The edges to try.
    rng : numpy.random.Generator
        The source of randomness.
    perturbations : sequence of (steps, terms) arrays
        For each target, whatever else is known to have hit it.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    (targets, regulators) array of bool
        The edges that held.

    Examples
    --------
    >>> from evoloom.networks.inference import simulate_experiment
    >>> trial = simulate_experiment("linear", noise=0.02)
    >>> int(confirmed_edges(trial.data, trial.wiring != 0, np.random.default_rng(1)).sum())
    3
    """
    from scipy.stats import false_discovery_control

    genes, course = len(data.genes), _basis(_usual_course(data))
    data, freedom = _without_loading(data, course), len(course) - course.shape[1]
    level, actions = standardised(data.values), _departures(regulator_actions(data), course)
    after, before, earlier = (
        _departures(level[rows], course) for rows in (data.later, data.later - 1, data.earlier)
    )
    rounds = _rounds(genes)
    others = np.empty((len(actions), rounds, *actions.shape[1:]))

    def mismatch(task: tuple[int, Ints]) -> None:
        others[:, task[0]] = _departures(actions[task[1]], course)

    orders = enumerate(_mismatch(data, rng) for _ in range(rounds))
    parallel_map(mismatch, orders, portion(progress, 0, 0.3), threads=True)
    pairs = between_genes(genes)
    confirmed, retry = np.zeros(likely.shape, bool), np.arange(genes)
    observed, null = np.zeros(likely.shape), np.zeros((genes, rounds, genes))
    judge, left = partial(_against_null, actions, others, freedom), 0.7
    while retry.size:
        targets = []
        for gene in retry.tolist():
            hits = [_departures(perturbations[gene], course)] if perturbations else []
            settled = actions[:, confirmed[gene]].mean(2)
            known = np.column_stack([before[:, gene], earlier[:, gene], settled, *hits])
            targets.append((after[:, gene], known))
        report, left = portion(progress, 1 - left, 1 - left / 3), left / 3
        judged = in_turn(judge, targets, report, threads=True, portable=True)
        for gene, strengths in zip(retry.tolist(), judged, strict=True):
            observed[gene], null[gene] = strengths
        beaten = np.searchsorted(np.sort(null, axis=None), observed * likely)
        p = np.where(confirmed, 0, 1 - beaten / (null.size + 1))
        fresh = np.zeros(likely.shape, bool)
        fresh[pairs] = false_discovery_control(p[pairs]) <= FALSE_SHARE
        fresh &= likely & ~confirmed
        confirmed, retry = confirmed | fresh, np.flatnonzero(fresh.any(1))
    return confirmed


def with_confirmed_calls(
    found: Inferred,
    data: TimeSeries,
    rng: np.random.Generator,
    perturbations: Sequence[Floats] = (),
    progress: Progress = silent,
) -> Inferred:
    """An answer whose calls, and their stability, are kept only where they are confirmed."""
    called = confirmed_edges(data, found.called, rng, perturbations, progress)
    stability = None if found.stability is None else found.stability * called
    return replace(found, called=called, likely=found.called, stability=stability)
