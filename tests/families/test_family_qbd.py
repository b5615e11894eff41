"""Unless a test says otherwise, expected values come from an independent calculation."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.stats import t as student

from evoloom.families import (
    FamilyQbd,
    MatrixRates,
    exact_qbd,
    fitted_qbd,
    simulate_matrices,
    species_tree,
    stationary_sizes,
)
from evoloom.families._matrix_kernels import DELETE
from evoloom.trees import parse_newick
from tests.sampling import assert_frequencies, assert_law

RATES = MatrixRates(0.8, 1, 0.6)
PAIR = species_tree(parse_newick("(A:1,B:0.7):0.5;"))


def test_check_values():
    qbd, genes = exact_qbd(2, RATES, 30), np.arange(31)
    law, stationary = qbd.sizes(2)[0], qbd.by_level(qbd.stationary())
    assert [*law[1:4], law @ genes] == pytest.approx(
        [0.534781, 0.267441, 0.112352, 1.816804], abs=6e-7
    )
    assert [*stationary[2:4], stationary @ genes] == pytest.approx(
        [0.520342, 0.260171, 2.885390], abs=6e-7
    )
    two_full = np.flatnonzero((qbd.phase == [0, 0, 2]).all(axis=1))[0]
    assert qbd.mean_time_to_loss()[[qbd.start, two_full]] == pytest.approx(
        [1.687793, 0.437793], abs=6e-7
    )


@pytest.mark.parametrize("functions", [1, 2, 3])
def test_the_stationary_law_is_a_sum_of_log_series(functions):
    qbd, law = exact_qbd(functions, RATES, 9), stationary_sizes(functions, 0.5, 9)
    assert qbd.by_level(qbd.stationary()) == pytest.approx(law / law.sum())


def test_the_time_to_the_first_loss_agrees_with_simulation():
    runs, qbd = (
        simulate_matrices(2, RATES, 2, 50_000, np.random.default_rng(0)),
        exact_qbd(2, RATES, 14),
    )
    losses = np.add.reduceat(runs.events["kind"] == DELETE, runs.starts[:-1])
    assert_frequencies(np.count_nonzero(losses == 0), qbd.no_loss_yet(qbd.start, 2)[0], 50_000)


def lumped_laws(exact, functions, duration):
    """Size at time 2 and in the long run, in the (n, m, k) chain that endless runs would give.

    Its rates are the exact chain's flows over its occupancies, both summed over `duration`.
    """
    has = np.arange(1, 2**functions)[:, None] >> np.arange(functions) & 1
    alone = exact.phase @ has == 1
    redundant = (exact.phase * (alone @ has.T == 0)).sum(axis=1)
    lumps, lump = np.unique(
        [exact.level, redundant, alone.sum(axis=1)], axis=1, return_inverse=True
    )
    member, generator = np.eye(lumps.shape[1])[lump.ravel()], exact.chain.generator()
    # One more row, of the starting law, makes the exponential integrate the law over time.
    padded = np.pad(generator, (0, 1))
    padded[-1, exact.start] = 1
    occupancy = expm(duration * padded)[-1, :-1]
    rates = (member.T * occupancy) @ generator @ member / (occupancy @ member)[:, None]
    by_size = lumps[0][:, None] == np.arange(1, 5)
    return np.array([member[exact.start] @ expm(time * rates) @ by_size for time in (2, 500)])


def size_laws(qbd):
    return np.array([qbd.sizes(2)[0, 1:5], qbd.by_level(qbd.stationary())[1:5]])


@pytest.mark.parametrize("functions", [1, 2])
def test_the_fitted_chain_converges_on_the_lumped_exact_chain(functions):
    rng, replicates = np.random.default_rng(0), 12
    limit = lumped_laws(exact_qbd(functions, RATES, 13), functions, 100)
    found = [
        size_laws(fitted_qbd(simulate_matrices(functions, RATES, 100, 3000, rng, redundancy=True)))
        for _ in range(replicates)
    ]
    error = np.std(found, axis=0, ddof=1) / np.sqrt(replicates)
    allowed = student.isf(0.0005, replicates - 1) * error + 1e-9
    assert (np.abs(np.mean(found, axis=0) - limit) < allowed).all()
    assert allowed.max() < 0.005  # or the check could not tell the limit from the exact chain


def test_lumping_is_exact_for_one_function_but_not_for_two():
    one, two = (exact_qbd(functions, RATES, 13) for functions in (1, 2))
    assert lumped_laws(one, 1, 100) == pytest.approx(size_laws(one), abs=1e-9)
    assert np.abs(lumped_laws(two, 2, 100) - size_laws(two)).max() > 0.01


@pytest.mark.parametrize(("functions", "regulatory"), [(2, 0.6), (4, 0.05)])
def test_the_fitted_stationary_mean_is_the_log_series_mean(functions, regulatory):
    load, replicates = 0.5 / (1 + regulatory), 8
    model = FamilyQbd(functions=functions, duplication_rate=0.5, regulatory_rate=regulatory)
    runs = (
        FamilyQbd.run_with(model.values() | {"seed": seed}, model.read_data(), only=["fitted"])
        for seed in range(replicates)
    )
    means = [result.summary["fitted_stationary_mean"] for result in runs]
    allowed = student.isf(0.0005, replicates - 1) * np.std(means, ddof=1) / np.sqrt(replicates)
    expected = functions * load / (1 - load) / -np.log1p(-load)
    assert np.mean(means) == pytest.approx(expected, abs=allowed)


def test_copy_number_likelihoods_sum_to_one_and_agree_with_simulation():
    qbd, rng = exact_qbd(2, RATES, 6), np.random.default_rng(0)
    patterns = np.array(list(product(range(1, 7), repeat=2)))
    chances = np.exp(qbd.copy_number_likelihoods(PAIR, patterns))
    assert chances.sum() == pytest.approx(1)
    assert_law([(qbd.simulate(PAIR, rng)[0] - 1) @ [6, 1] for _ in range(10_000)], chances)


def test_a_dated_history_is_a_product_of_blocks():
    qbd = exact_qbd(2, RATES, 5)
    change = qbd.level - qbd.level[:, None]
    up, within, down = (qbd.chain.generator() * (change == step) for step in (1, 0, -1))
    one = np.ones(qbd.chain.size)
    a, b = expm(0.4 * within) @ down @ expm(0.6 * within) @ one, expm(0.7 * within) @ one
    expected = (expm(0.2 * within) @ up @ expm(0.3 * within) @ (a * b))[qbd.start]
    assert qbd.history_likelihood(PAIR, {2: [(0.2, 1)], 0: [(0.4, -1)]}) == pytest.approx(
        np.log(expected)
    )
    assert qbd.history_likelihood(PAIR, {0: [(0.4, -1)]}) == -np.inf


def test_the_duplication_rate_is_recovered_from_a_users_table():
    qbd, rng = exact_qbd(2, MatrixRates(0.6), 12), np.random.default_rng(0)
    counts = pd.DataFrame(
        [qbd.simulate(PAIR, rng)[0] for _ in range(2000)] + [[0, 2]], columns=["A", "B"]
    )
    result = FamilyQbd(data=counts[["B", "A"]], newick="(A:1,B:0.7):0.5;", max_genes=12).run()
    low, high = result.details["fitted_duplication_rate"].interval
    assert low < 0.6 < high < low + 0.1
    assert any("1 families were left out" in note for note in result.notes)


def test_a_rate_beyond_those_tried_is_only_a_limit():
    counts = pd.DataFrame({"A": [1] * 50, "B": [1] * 50})
    result = FamilyQbd(data=counts, newick="(A:1,B:0.7):0.5;").run()
    assert result.details["fitted_duplication_rate"].status == "at most"
    assert result.summary["fitted_duplication_rate"] < 0.01


@pytest.mark.parametrize("unit", [1e-3, 80])
def test_the_rate_is_found_in_the_trees_own_unit(unit):
    species = species_tree(parse_newick("((A:.3,B:.3):.7,(C:.6,D:.6):.4);"))
    qbd, rng = exact_qbd(1, MatrixRates(0.6), 30), np.random.default_rng(0)
    counts = pd.DataFrame([qbd.simulate(species, rng)[0] for _ in range(1500)], columns=[*"ABCD"])
    tree = species.tree.replace(length=species.tree.length * unit)
    summary = FamilyQbd(data=counts, tree=tree, functions=1, simulations=200).run().summary
    assert summary["fitted_duplication_rate"] == pytest.approx(0.6 / unit, rel=0.15)
    assert summary["fitted_time_unit"] == pytest.approx(unit, rel=0.5)


def test_the_search_walks_to_a_rate_far_from_the_slider():
    model = FamilyQbd(functions=1, simulations=200)
    counts = model.run().tables["families"].filter(like="in ").rename(columns=lambda c: c[3:])
    near, far = (
        FamilyQbd(data=counts, functions=1, duplication_rate=rate, simulations=200).run().summary
        for rate in (0.8, 0.03)
    )
    assert far["fitted_duplication_rate"] == pytest.approx(near["fitted_duplication_rate"], 0.01)


@pytest.mark.parametrize("functions", [2, 3])
def test_lumping_the_orders_of_functions_keeps_the_law_of_sizes(functions):
    whole, lumped = (exact_qbd(functions, MatrixRates(), 6, lumped=way) for way in (False, True))
    assert lumped.chain.size < whole.chain.size / (functions - 0.5)
    np.testing.assert_allclose(lumped.sizes([0.3, 4]), whole.sizes([0.3, 4]), atol=1e-14)


@pytest.mark.parametrize("time", [0, 0.7, 90])
def test_many_expectations_at_once_are_the_matrix_exponential(time):
    chain = exact_qbd(2, MatrixRates(), 5).chain
    values = np.random.default_rng(1).random((19, chain.size))
    expected = values @ expm(chain.generator() * time).T
    np.testing.assert_allclose(chain.expectations(values, time), expected, rtol=1e-10)
