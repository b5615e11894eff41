from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betaln

from evoloom import InputError
from evoloom.networks.inference import (
    METHODS,
    Equations,
    Settings,
    TimeSeries,
    area_under_roc,
    average_precision,
    infer_network,
    simulate_experiment,
)
from evoloom.networks.inference.averaging import _sample
from evoloom.networks.inference.budget import Task
from evoloom.networks.inference.methods import suited_method
from evoloom.networks.inference.operators import pareto_ranks, simplex_crossover
from evoloom.networks.inference.problem import Problem
from evoloom.networks.inference.regulator_sets import SigmoidUnits
from evoloom.networks.inference.series import between_genes, mean_error

SEARCHES = [name for name, m in METHODS.items() if m.searches and name != "random"]


@cache
def search_error(method, system, budget, seeds):
    trial = simulate_experiment(system, noise=0, genes=3, series=3, points=11)
    options = {"family": trial.equations.family, "settings": Settings(budget)}
    answers = [infer_network(trial.data, method, seed=seed, **options) for seed in range(seeds)]
    assert all(0 < answer.evaluations <= budget for answer in answers)
    return np.median([mean_error(answer.fitted, trial.data) for answer in answers])


@pytest.mark.parametrize(
    ("budget", "seeds"), [(3000, 1), pytest.param(10_000, 5, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("method", [*SEARCHES, "neuro-fuzzy"])
def test_searches_beat_random_search(method, budget, seeds):
    system = "recurrent" if METHODS[method].family or METHODS[method].stepwise else "random"
    control = search_error("random", system, budget, seeds)
    assert search_error(method, system, budget, seeds) < control / 2


def test_every_simulation_is_charged(monkeypatch):
    counted, errors = [], Problem.errors

    def counting(problem, candidates, gene):
        counted.append(len(candidates) / (1 if gene < 0 else problem.genes))
        return errors(problem, candidates, gene)

    monkeypatch.setattr(Problem, "errors", counting)
    data = simulate_experiment("two-gene", series=2, points=6).data
    for method in (name for name in SEARCHES if not METHODS[name].family):
        counted.clear()
        found = infer_network(data, method, settings=Settings(budget=550))
        assert sum(counted) == found.evaluations == 550, method


@pytest.mark.parametrize("method", ["ga-ann", "ant-colony"])
def test_set_searches_find_what_enumeration_finds(method):
    data = simulate_experiment("recurrent", noise=0.02).data
    found, problem = infer_network(data, method), Problem(data, "recurrent")
    assert (found.called == (found.parameters[:, :4] != 0) & between_genes(4)).all()
    sets = [np.isin(range(4), c) for size in (1, 2, 3) for c in combinations(range(4), size)]
    for gene in range(4):
        unit = SigmoidUnits(Task(problem, Settings(), np.random.default_rng(0), gene))
        assert (found.parameters[gene, :4] != 0).tolist() == min(sets, key=unit).tolist()


def is_exact(noise, seed):
    trial = simulate_experiment("five-gene", noise=noise, seed=seed)
    found = infer_network(trial.data)
    if not noise:
        assert found.parameters == pytest.approx(trial.equations.parameters, abs=2e-3)
    return ((found.parameters != 0) == (trial.equations.parameters != 0)).all()


def test_least_squares_recovers_five_genes():
    assert is_exact(0, 1) and is_exact(0.05, 1)


@pytest.mark.slow
def test_least_squares_recovers_five_genes_in_seven_runs_of_eight():
    assert sum(is_exact(0.05, seed) for seed in range(1, 9)) >= 7


@pytest.mark.parametrize("system", ["two-gene", "linear"])
def test_parameters_come_back_in_the_data_units(system):
    trial = simulate_experiment(system, noise=0)
    data = replace(trial.data, times=60 * trial.data.times, values=trial.data.values * 500)
    found = infer_network(data, "least-squares", family=trial.equations.family)
    times, values = next(iter(data))
    again = Equations(trial.equations.family, found.parameters).simulate(values[0], times)
    assert again.values == pytest.approx(values, rel=2e-3)


def test_the_sampler_matches_an_enumerated_posterior():
    genes, rows, rng = 3, 12, np.random.default_rng(4)
    design = rng.normal(size=(rows, 2 * genes + 1 + 2 * genes))  # two forms of each regulator
    design[:, -1] += 0.7 * design[:, 0]
    gram, pseudo = design.T @ design + np.eye(13), np.tile([1.0, 1.5], (genes, 1))

    def log_weight(state):
        present = state >= 0
        total = betaln(1 + present.sum(0), 1.5 + 2 - present.sum(0)).sum()
        total += betaln(*(1 + (state[present] % 2 == kind).sum() for kind in (0, 1)))
        for gene in range(genes):
            used = [6, 7 + gene, *state[gene][present[gene]]]
            small, large = (
                np.linalg.slogdet(gram[np.ix_(c, c)])[1] for c in (used, [*used, 10 + gene])
            )
            total -= (small + rows * (large - small)) / 2
        return total

    pairs, states = between_genes(genes), np.full((3**6, genes, genes), -1)
    forms = np.array([*product((-1, 0, 1), repeat=6)])
    states[:, pairs] = np.where(forms < 0, -1, forms + 2 * np.nonzero(pairs)[1])
    weights = np.exp([*map(log_weight, states)])
    visits, first, kinds = np.zeros((genes, 6)), np.array([0, 2, 4, 6]), np.arange(6) % 2
    _sample(
        gram[None],
        np.zeros(1),
        12.0,
        first,
        kinds,
        pseudo,
        1.0,
        40_000,
        (0, 40_000),
        states[0].copy(),
        np.zeros(genes, np.int64),
        rng,
        visits,
    )
    exact = np.average(states >= 0, 0, weights)
    assert visits.reshape(genes, genes, 2).sum(2) == pytest.approx(exact, abs=0.01)


def test_the_default_beats_ridge_on_hill_kinetics():
    trials = [simulate_experiment(seed=seed) for seed in range(1000, 1008)]
    default, ridge = (
        np.mean([average_precision(infer_network(t.data, method).scores, t.wiring) for t in trials])
        for method in (None, "ridge")
    )
    assert default > 1.1 * ridge


def test_unrelated_genes_get_few_edges():
    values = np.random.default_rng(0).lognormal(0, 0.2, (5, 21, 10))
    values[..., 3] = 0.1
    found = infer_network(TimeSeries.of([np.arange(21.0)] * 5, list(values)))
    assert found.called.sum() <= 2 and not found.scores[3].any() and not found.scores[:, 3].any()


@pytest.mark.parametrize(
    ("system", "method"), [("five-gene", "least-squares"), ("hill", "averaging")]
)
def test_the_default_suits_the_data(system, method):
    assert suited_method(simulate_experiment(system, genes=5).data) == method


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_scores_match_scikit_learn(seed):
    from sklearn.metrics import average_precision_score, roc_auc_score

    rng, pairs = np.random.default_rng(seed), between_genes(6)
    scores, wiring = rng.integers(5, size=(6, 6)) * 1.0, rng.random((6, 6)) < 0.4
    ranking = wiring[pairs], scores[pairs]
    assert average_precision(scores, wiring) == pytest.approx(average_precision_score(*ranking))
    assert area_under_roc(scores, wiring) == pytest.approx(roc_auc_score(*ranking))


def test_pareto_fronts():
    errors = np.array([[1, 4], [2, 2], [4, 1], [3, 3], [5, 5.0]])
    assert pareto_ranks(errors).astype(int).tolist() == [0, 0, 0, 1, 2]


def test_simplex_crossover_keeps_the_parents_covariance():
    rng = np.random.default_rng(0)
    parents = rng.normal(0, 0.05, (4, 3))
    children = simplex_crossover(parents, 100_000, rng)
    assert np.cov(children.T) == pytest.approx(np.cov(parents.T, bias=True), abs=5e-5)


def test_limits_and_impossible_fits_are_refused():
    times, rng = [np.arange(6.0)], np.random.default_rng(0)
    with pytest.raises(InputError, match="limit of 15"):
        infer_network(TimeSeries.of(times, [rng.random((6, 16))]), "least-squares")
    with pytest.raises(InputError, match="negative"):
        infer_network(TimeSeries.of(times, [rng.normal(size=(6, 3))]), "clga")
