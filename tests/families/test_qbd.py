"""Unless a test says otherwise, expected values come from an independent calculation."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from evoloom.families import (
    FamilyQbd,
    MatrixRates,
    exact_qbd,
    fitted_qbd,
    simulate_matrices,
    species_tree,
    stationary_sizes,
)
from evoloom.families.matrix import DELETE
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


def test_the_fitted_chain_is_exact_for_one_function_and_close_for_two():
    # With two functions the lumping is not Markov, and is off by up to 0.045 early on.
    for functions, tolerance in ((1, 0.005), (2, 0.05)):
        runs = simulate_matrices(
            functions, RATES, 100, 3000, np.random.default_rng(0), redundancy=True
        )
        fitted, exact = fitted_qbd(runs), exact_qbd(functions, RATES, 20)
        for law in (lambda qbd: qbd.sizes(2)[0], lambda qbd: qbd.by_level(qbd.stationary())):
            assert law(fitted)[:8] == pytest.approx(law(exact)[:8], abs=tolerance)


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
