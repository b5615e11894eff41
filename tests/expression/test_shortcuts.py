"""Lanes, lots and closed forms give what the plain calculations do."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from evoloom import expression as ex
from evoloom.expression.copies import likelihood, reconciling
from evoloom.expression.distances import DISTANCES
from evoloom.expression.fates import marginal, shifts
from evoloom.expression.fates.triplets import BOUND, OPTIMA
from evoloom.expression.rates import null_statistics, published_rate_z
from evoloom.families import read_gene_trees, species_finder
from evoloom.trees import parse_newick, random_tree


def by_least_squares(values, age, noise, fate):
    """One tissue's likelihood and mean optima, from dense matrices at each point of the grid."""
    pull, variance = marginal.GRID.T[:2, :, None, None]
    kept, optima = np.exp(-pull * age), OPTIMA[fate][:, OPTIMA[fate].any(axis=0)]
    design = (1 - kept) * optima + kept * optima[2]
    apart = 2 * np.array([[0, age, 1], [age, 0, 1], [1, 1, 0]])
    precision = np.linalg.inv(variance * np.exp(-pull * apart) + noise**2 * np.eye(3))
    spread = np.linalg.inv(design.mT @ precision @ design)
    best = spread @ design.mT @ precision @ values[:, None]
    residual, free = values[:, None] - design @ best, optima.shape[1]
    weights = np.exp(-(residual.mT @ precision @ residual).ravel() / 2) / (2 * BOUND) ** free
    weights *= np.sqrt(np.linalg.det(precision) * np.linalg.det(spread) / (2 * np.pi) ** (3 - free))
    best, widths = best[..., 0], np.sqrt(spread.diagonal(axis1=1, axis2=2))
    low, high = (-BOUND - best) / widths, (BOUND - best) / widths
    chances = stats.norm.cdf(high) - stats.norm.cdf(low)
    means = best + widths * (stats.norm.pdf(low) - stats.norm.pdf(high)) / (chances + 1e-15)
    weights *= chances.prod(axis=1)
    return weights.mean(), optima @ np.average(means, axis=0, weights=weights)


@pytest.mark.parametrize(("age", "noise"), [(0.001, 0), (0.05, 0.3), (1.0, 0.02)])
def test_fates_closed_forms_are_generalised_least_squares(age, noise):
    triplets = ex.simulate_triplets(5, 1, np.random.default_rng(1), ages=np.full(5, age))
    found = marginal._integrate(triplets, noise, None, np.ones((5, 1), bool))[:, 0]
    for row, fate in np.ndindex(5, 5):
        chance, optima = by_least_squares(triplets.values[row, :, 0], age, noise, fate)
        assert found[row, fate, 0] == pytest.approx(chance, rel=2e-4)
        np.testing.assert_allclose(found[row, fate, 1:4] / found[row, fate, 0], optima, atol=5e-3)


def test_a_duplicate_s_likelihood_does_not_depend_on_its_lane():
    rng = np.random.default_rng(2)
    raw = ex.simulate_textbook(21, 4, rng).raw
    raw[rng.random(raw.shape) < 0.15], raw[3] = np.nan, np.nan
    drift = shifts.learn_drift(ex.simulate_textbook(60, 4, rng, np.zeros(60, int)).raw[:, 1:])
    model = drift, shifts._Copies.usual(4), shifts.kinds_of_change(4)
    alone = np.concatenate([shifts._likelihoods(row[None], *model) for row in raw])
    np.testing.assert_allclose(shifts._likelihoods(raw, *model), alone, rtol=1e-12)
    assert np.isnan(alone[3]).all() and np.isfinite(alone[:3]).any()


@pytest.mark.parametrize("method", DISTANCES)
def test_the_influence_on_a_sum_is_the_sum_of_influences(method):
    rng, tree = np.random.default_rng(3), parse_newick("(((a:2,b:2):8,c:10):20,(d:20,e:20):10);")
    values = np.abs(ex.simulate_expression(tree, 0.02, rng, ex.Transcriptome(300)).values + 9)
    found = ex.ExpressionDistances(values.round(1), method, ex.fit_dated(values, tree))
    weights, pairs = np.triu(rng.normal(size=(5, 5)), 1), np.triu_indices(5, 1)
    weights[1] = weights[:, 1] = 0
    expected = (weights[pairs] @ found.influence(*pairs)).std() / np.sqrt(300)
    assert found.combine([weights])[1] == pytest.approx([expected], rel=1e-9)


def test_null_runs_are_the_tests_of_their_own_genes():
    values = np.random.default_rng(4).standard_t(5, (40, 4)) @ (np.eye(4, 3) + np.eye(4)[:, 3:])
    scores, rng = stats.zscore(values), np.random.default_rng(5)
    both = np.r_[scores, scores[:, [1, 0, 2]]]
    drawn = [both[rng.integers(80, size=40)] for _ in range(120)]
    expected = [[ex.relative_rate_test(v).z for v in drawn], [*map(published_rate_z, drawn)]]
    np.testing.assert_allclose(null_statistics(values, 0, 120, np.random.default_rng(5)), expected)


def test_a_calibration_without_the_shift_gives_the_same_test_of_selection(monkeypatch):
    monkeypatch.setattr("evoloom.expression.shift_tests.NULL_GENES", 3200)
    rng, counts = np.random.default_rng(6), np.full(5, 2)
    design = ex.ShiftDesign(random_tree("yule", 5, rng), ["t1"])
    fits = design.fit(design.simulate(1, np.full(20, 0.1), counts, rng))
    whole, half = (
        ex.ShiftTests(design, counts, np.random.default_rng(1), shift=shift).p_values(fits)
        for shift in (True, False)
    )
    assert np.array_equal(whole[:, 0], half[:, 0])
    assert np.isfinite(whole).all() and np.isnan(half[:, 1]).all()


def test_families_in_lots_have_the_likelihood_of_all_together(monkeypatch):
    rng = np.random.default_rng(7)
    copies = ex.simulate_copies(ex.simulate_forest(40, rng, birth=1), rng, missing=0.2).copies
    whole = ex.fit_family_rates(copies, lasting=True)
    monkeypatch.setattr(likelihood, "_LOT", 200)
    split, point = likelihood.FamilyLikelihood(copies, lasting=True), whole.likelihood.start()
    assert len(whole.likelihood.lots) == 1 < len(split.lots)
    for found, expected in zip(
        split.objective(point), whole.likelihood.objective(point), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-7)
    found, expected = map(ex.find_shifted_copies, (replace(whole, likelihood=split), whole))
    np.testing.assert_allclose(found.p_values, expected.p_values, rtol=1e-4)


def test_trees_reconciled_in_lots_make_one_forest(monkeypatch):
    species = reconciling.rooted_species(parse_newick("((A:1,B:1):1,C:2);"))
    trees = read_gene_trees("((a1,b1),c1); (a2,a3); ((a4,x),c2); (((a5,a6),b2),c3); (b3,c4);")
    genes = {gene: gene[0].upper() for tree in trees.trees for gene in tree.tip_names}
    find, forests = species_finder(species, tagged=genes), []
    for size in 1, 5:
        monkeypatch.setattr(reconciling, "TREES_IN_LOT", size)
        with pytest.warns(match="1 gene trees were not used|2 genes have no orthologue"):
            forests.append(reconciling.reconciled_forest(trees, species, find, None))
    assert forests[0].starts.tolist() == [0, 5, 12, 15]
    for name in "families", "starts", "parent", "branch", "age", "duplication", "genes":
        assert np.array_equal(*(getattr(forest, name) for forest in forests))
