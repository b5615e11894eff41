import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evoloom.core.errors import InputError
from evoloom.core.stages import LIVE
from evoloom.expression import ExpressionShift, ShiftDesign
from evoloom.expression.shift import Replicated, shifted_branches
from evoloom.expression.shift_tests import q_values
from evoloom.trees import parse_newick

TREE = parse_newick("(((a:1,b:2):1,c:2):1,(d:1,e:1.5):2);")


def drosophila(data_file, **values):
    folder = "duplicate-expression/evogenex"
    files = {"data": f"{folder}/HD_M_FBgn0000008.csv", "tree": f"{folder}/drosophila9.newick"}
    paths = {name: data_file(file) for name, file in files.items()}
    return ExpressionShift(**paths, shifted=["dgri", "dmoj", "dvir"], **values).run(within=0.2)


def test_evogenex_results(data_file):
    # EvoGeneX's stored test results.
    models = drosophila(data_file, scale="logged").tables["models"]
    np.testing.assert_allclose(
        models.log_likelihood, [-209.79392, -206.86375, -205.95263], atol=2e-5
    )
    np.testing.assert_allclose(models.optimum, [285.577, 247.661, 185.742], rtol=1e-4)
    assert models.new_optimum[2] == pytest.approx(345.495, rel=1e-4)
    np.testing.assert_allclose(models.pull, [0, 13.767, 22.320], rtol=2e-3)
    np.testing.assert_allclose(models.diffusion, [167801, 785188, 990734], rtol=2e-3)
    np.testing.assert_allclose(models.noise, [0.0134607, 0.0027996, 0.0022185], rtol=2e-3)


def test_a_pull_at_its_bound_is_flagged(data_file):
    assert any("upper bound" in note for note in drosophila(data_file).notes)


@given(st.integers(0, 1000))
def test_likelihoods_are_full_normal_densities(seed):
    rng, tips = np.random.default_rng(seed), np.array([0, 0, 0, 1, 1, 2, 3, 3, 4, 4])
    values = rng.normal(rng.normal(size=(2, 5))[:, tips], 0.4)
    values[1, 0] = np.nan
    fits = ShiftDesign(TREE, "ab").fit(Replicated.of(values, tips))
    shared, exposed = TREE.shared_depths(), np.array([2, 3, 0, 0, 0.0])
    for gene, model in np.ndindex(2, 3):
        pull, kept = max(fits.pull[gene, model], 1e-9), ~np.isnan(values[gene])
        covariance = np.exp(-pull * TREE.distances()) * -np.expm1(-2 * pull * shared) / (2 * pull)
        covariance = covariance[np.ix_(tips[kept], tips[kept])] + fits.noise[gene, model] * np.eye(
            kept.sum()
        )
        moved = fits.displacement[gene, model] * np.expm1(-pull * exposed) / np.expm1(-pull * 3)
        law = stats.multivariate_normal(
            (fits.optimum[gene, model] + moved)[tips[kept]],
            fits.diffusion[gene, model] * covariance,
        )
        assert law.logpdf(values[gene, kept]) == pytest.approx(
            fits.log_likelihood[gene, model], abs=1e-5
        )
    assert (np.diff(fits.log_likelihood) > -1e-9).all()


def test_the_grid_is_close_to_the_exact_fit():
    design = ShiftDesign(TREE, "ab")
    data = design.simulate(0.5, np.full(4, 0.2), np.full(5, 3), np.random.default_rng(1))
    exact = [design.fit_exactly(data[np.array([gene])])[0].log_likelihood for gene in range(4)]
    shortfall = exact - design.fit(data).log_likelihood
    assert shortfall.min() > -1e-6 and shortfall.max() < 0.15


def test_branches_that_shift():
    clades = {TREE.clade(node) for node in np.flatnonzero(shifted_branches(TREE, "abd"))}
    assert clades == {("a",), ("b",), ("a", "b"), ("d",)}
    with pytest.raises(InputError, match="not all"):
        shifted_branches(TREE, "abcde")


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_q_values_match_scipy(p_values):
    np.testing.assert_allclose(
        q_values(np.array(p_values)), stats.false_discovery_control(p_values)
    )


def test_false_discoveries_are_controlled_with_power():
    summary = ExpressionShift(genes=10_000).run().summary
    assert summary["shifted_genes"] > 1500
    assert summary["true_false_discoveries"] < 0.05 * summary["shifted_genes"]


def test_data_need_a_tree_and_useless_genes_are_reported():
    table = pd.DataFrame(
        [[1.5, 2, 3, 4, 5], [2, 2, 2, 2, 2], [1, np.nan, 3, 4, 5]], columns=[*"abcde"]
    )
    with pytest.raises(InputError, match="Add a species tree"):
        ExpressionShift(data=table).run()
    result = ExpressionShift(data=table, tree=TREE).run(within=LIVE)
    assert result.choices["gene"] == ["g1"] and sum("were dropped" in n for n in result.notes) == 2
