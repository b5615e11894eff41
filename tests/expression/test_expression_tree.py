import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from evoloom import expression as ex
from evoloom.expression.bootstrap import gene_weights, reweighted_distances
from evoloom.expression.distances import DISTANCES
from evoloom.expression.minimum_evolution import length_coefficients
from evoloom.expression.optima import published_share
from evoloom.trees import random_tree, robinson_foulds, unroot
from tests.expression.simulated import TREE, seeds, simulate


@pytest.mark.parametrize("method", DISTANCES)
def test_errors_match_the_jackknife_and_weights_match_resampling(method):
    values = np.abs(simulate(300, shape=None).values[:, :3]).round(1) + 0.1  # with ties
    optima = ex.Optima(0.2)
    found = ex.ExpressionDistances(values, method, optima)
    left_out = [
        ex.ExpressionDistances(np.delete(values, k, 0), method, optima).matrix[0, 2]
        for k in range(300)
    ]
    assert found.errors[0, 2] == pytest.approx(np.sqrt(299 * np.var(left_out)), rel=0.03)
    weights = gene_weights(300, 2, np.random.default_rng(2), 300)
    resampled = ex.ExpressionDistances(values.repeat(weights[1].astype(int), 0), method, optima)
    np.testing.assert_allclose(reweighted_distances(found, weights)[1], resampled.matrix, rtol=1e-3)


def drawn_weights(replicates, at_once, rng):
    return np.vstack(ex.Variation().resampled(lambda _, rows: rows, 101, replicates, at_once, rng))


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.SFC64])
def test_lots_of_replicates_draw_what_one_loop_would(bits):
    shared, alone = (np.random.Generator(bits(4)) for _ in range(2))
    assert shared.integers(9) == alone.integers(9)  # which leaves half a number unused
    assert np.array_equal(drawn_weights(31, 4, shared), gene_weights(101, 31, alone, 101))
    assert np.array_equal(shared.integers(99, size=5), alone.integers(99, size=5))


def test_bootstrap_weights_are_multinomial():
    weights = drawn_weights(1001, 100, np.random.default_rng(3))
    assert (weights.sum(axis=1) == 101).all() and len(weights) == 1001
    assert weights.var() == pytest.approx(100 / 101, rel=0.02)
    assert stats.chisquare(weights.sum(axis=0, dtype=float)).pvalue > 0.001


@pytest.mark.parametrize("share", [0, 0.4, 0.8])
def test_dates_recover_pi_and_the_published_estimate_does_not(share):
    values = simulate(40_000, optimum_share=share, noise_share=0.05, shape=None).values
    fit = ex.fit_dated(values, TREE)
    assert (fit.share, fit.signal, fit.rate) == (
        pytest.approx(share, abs=0.03),
        pytest.approx(0.95, abs=0.005),
        pytest.approx(0.003, rel=0.07),
    )
    assert 0.3 < published_share(values) < 0.52


@given(seeds, st.sampled_from(["yule", "star", "caterpillar"]))
def test_length_coefficients_match_the_design_matrix(seed, shape):
    tree = random_tree(shape, 7, np.random.default_rng(seed))
    below, (i, j) = unroot(tree).membership()[:-1], np.triu_indices(7, 1)
    expected = np.linalg.pinv((below[:, i] != below[:, j]).T.astype(float)).sum(axis=0)
    np.testing.assert_allclose(length_coefficients(tree)[i, j], expected, atol=1e-10)


def test_likelihood_is_the_normal_density_at_its_maximum():
    values = stats.zscore(simulate(3000).values)
    likelihood = ex.TreeLikelihood(np.corrcoef(values.T), 3000, ex.Optima(0.4))
    fitted, best = likelihood.fit(TREE)

    def density(lengths):
        paths = fitted.replace(length=np.append(lengths, 0)).distances()
        return stats.multivariate_normal(cov=0.4 + 0.6 * np.exp(-paths)).logpdf(values).sum()

    assert density(fitted.length[:-1]) == pytest.approx(best, abs=1e-3)
    polished = optimize.minimize(lambda b: -density(b), fitted.length[:-1], bounds=[(1e-6, 5)] * 11)
    assert -polished.fun < best + 0.01
    wrong = TREE.replace(parent=TREE.parent[[2, 1, 0, *range(3, 13)]])
    assert robinson_foulds(likelihood.search([wrong])[0], TREE) == 0


@pytest.mark.parametrize("method", ["nj", "likelihood", "parsimony"])
def test_each_method_recovers_a_clear_tree(method):
    result = ex.ExpressionTree(tree=TREE, method=method, threshold=30, bootstraps=10).run()
    assert result.summary["robinson_foulds"] == 0
    assert np.nanmin(result.trees["estimate"].support) >= 70


def test_guarding_deep_splits_finds_more_of_the_tree():
    missed = {True: 0, False: 0}
    for seed, guard in np.ndindex(30, 2):
        model = ex.ExpressionTree(rate=0.006, optimum_share=0.7, seed=seed, guard_depth=bool(guard))
        missed[bool(guard)] += model.run(within=0.015).summary["robinson_foulds"]
    print(missed)
    assert missed[True] < missed[False]
