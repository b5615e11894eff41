from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.linalg import expm
from scipy.optimize import nnls
from scipy.spatial.distance import squareform

from evoloom import trees
from evoloom.core.errors import InputError
from evoloom.numerics.markov import ReversibleChain, gamma_rates
from evoloom.numerics.resampling import bootstrap_weights
from evoloom.trees import parse_newick
from evoloom.trees.least_squares import LeastSquares
from evoloom.trees.moves import hill_climb, nni_neighbours, spr_neighbours
from evoloom.trees.parsimony import fitch, parsimony_search
from evoloom.trees.pruning import evolve_states, prune, site_patterns
from tests.trees.test_tree import SEEDS, uneven_tree


def noisy_distances(seed, tips):
    noise = np.random.default_rng(seed).lognormal(0, 0.3, tips * (tips - 1) // 2)
    return uneven_tree(seed, tips).distances() * squareform(noise)


@given(SEEDS, st.integers(2, 30), st.sampled_from(["nj", "bionj"]))
def test_distances_that_fit_a_tree_give_it_back(seed, tips, method):
    matrix = uneven_tree(seed, tips).distances()
    assert np.allclose(trees.agglomerate(matrix, method).tree().distances(), matrix)


@given(SEEDS, st.integers(4, 50), st.sampled_from(["nj", "bionj"]))
def test_skipping_rows_never_misses_the_best_pair(seed, tips, method):
    matrix = noisy_distances(seed, tips)
    joins = trees.agglomerate(matrix, method)
    for pair, (active, d) in zip(joins.pairs, joins.replay(matrix), strict=True):
        criterion = (len(d) - 2) * d - d.sum(0) - d.sum(1)[:, None]
        np.fill_diagonal(criterion, np.inf)
        assert criterion[tuple(map(active.index, pair))] == pytest.approx(criterion.min())


@given(SEEDS, st.sampled_from([("upgma", "average"), ("wpgma", "weighted")]))
def test_clustering_matches_scipy(seed, methods):
    matrix = noisy_distances(seed, 25)
    expected = squareform(cophenet(linkage(squareform(matrix), methods[1])))
    assert np.allclose(trees.agglomerate(matrix, methods[0]).tree().distances(), expected)


@pytest.mark.parametrize(("tips", "method"), [(10, "nj"), (70, "bionj"), (8, "upgma")])
def test_a_stack_counts_the_splits_of_its_trees(tips, method):
    stack = [noisy_distances(seed, tips) for seed in range(6)]
    each = [trees.agglomerate(matrix, method).tree() for matrix in stack]
    assert trees.count_joined_splits(stack, method) == trees.count_splits(each, each[0].tip_names)


@pytest.mark.parametrize(
    "matrix",
    [[[0, 1], [2, 0]], [[1, 0.5], [0.5, 1]], [[0, np.nan], [np.nan, 0]], [[0, 1, 2]], "text"],
)
def test_what_is_not_a_distance_matrix_is_refused(matrix):
    with pytest.raises(InputError):
        trees.neighbor_joining(matrix)


@given(SEEDS, st.sampled_from(["ordinary", "weighted", "generalised"]))
def test_least_squares_matches_a_dense_fit(seed, kind):
    matrix, tree = noisy_distances(seed, 8), trees.unroot(uneven_tree(seed + 1, 8))
    observed = squareform(matrix)
    branches = np.eye(tree.n_nodes)[:-1]
    paths = np.array([squareform(tree.replace(length=one).distances()) for one in branches]).T
    covariance = np.diag(observed**2 if kind != "ordinary" else np.ones(28))
    options = {"weights": squareform(observed**-2.0)} if kind == "weighted" else {}
    if kind == "generalised":
        options["covariance"] = covariance = covariance + paths @ paths.T
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    lengths, norm = nnls(whiten @ paths, whiten @ observed)
    fit = LeastSquares(matrix, **options).fit(tree)
    assert np.allclose(fit.tree.length[:-1], lengths, atol=1e-7)
    assert (fit.residual, fit.degrees_of_freedom) == (pytest.approx(norm**2), 15)


@pytest.mark.parametrize("rooted", [False, True])
def test_neighbourhoods(rooted):
    # Sizes from Allen & Steel 2001; a rooted tree is an unrooted one with one more tip.
    tree = trees.yule(7, np.random.default_rng(1))
    tree, n = (tree, 8) if rooted else (trees.unroot(tree), 7)
    near, far = (
        {frozenset(trees.splits(t, None, rooted)) for t in moves(tree)}
        for moves in (nni_neighbours, spr_neighbours)
    )
    assert len(near) == 2 * (n - 3)
    assert near < far
    assert rooted or len(far) == 2 * (n - 3) * (2 * n - 7)


def test_searches_reach_the_tree_that_fits_exactly():
    truth, start = uneven_tree(5, 8), trees.caterpillar(8)
    start = trees.reorder_tips(start, start.tip_names[::2] + start.tip_names[1::2])
    start = start.replace(names=truth.names)
    fit = LeastSquares(truth.distances()).search(start, "spr")
    assert np.allclose(fit.tree.distances(), truth.distances())
    path = hill_climb(start, lambda tree: -trees.robinson_foulds(tree, truth, True), "spr")
    assert path[0][1] < path[-1][1] == 0


def test_pruning_matches_the_sum_over_all_histories():
    rng = np.random.default_rng(1)
    tree = parse_newick("((a,b,c),(d));")
    transitions, root = rng.dirichlet(np.ones(3), (7, 2, 3)), rng.dirichlet(np.ones(3))
    tips, mixture, counts = rng.random((4, 2, 3)), np.array([0.3, 0.7]), np.array([2, 5])
    total, marginal, pairs = np.zeros(2), np.zeros((7, 2, 3)), np.zeros((7, 2, 3, 3, 2))
    for category, *states in product(range(2), *[range(3)] * 7):
        states = np.array(states)
        branches = np.arange(6), category, states[tree.parent[:-1]], states[:-1]
        chance = mixture[category] * root[states[-1]] * transitions[branches].prod()
        chance = chance * tips[np.arange(4), :, states[:4]].prod(0)
        total += chance
        marginal[np.arange(7), :, states] += chance
        pairs[branches] += chance
    pruned = prune(tree, tips, transitions, root, mixture)
    assert pruned.log_likelihood(counts) == pytest.approx(np.log(total) @ counts)
    assert np.allclose(pruned.posteriors(), marginal / total[:, None])
    by_transition, by_root = pruned.gradient(counts)
    assert np.allclose(by_transition * transitions, pairs @ (counts / total))
    assert np.allclose(by_root * root, (counts / total) @ marginal[-1])


def test_pruning_does_not_underflow():
    tree = trees.caterpillar(2000)
    tips = np.eye(4)[np.zeros((2000, 1), int)]
    pruned = prune(tree, tips, np.full((tree.n_nodes, 4, 4), 0.25), np.full(4, 0.25))
    assert pruned.log_likelihood() == pytest.approx(2000 * np.log(0.25))
    assert np.allclose(pruned.posteriors()[2000:], 0.25)


def test_simulated_patterns_are_as_frequent_as_pruning_says():
    rng = np.random.default_rng(2)
    tree, root = trees.balanced(3), np.array([0.2, 0.3, 0.5])
    transitions = rng.dirichlet(np.ones(3), (5, 2, 3))
    patterns, counts, _ = site_patterns(evolve_states(tree, transitions, root, 50_000, rng)[:3])
    chance = np.exp(prune(tree, np.eye(3)[patterns], transitions, root).site_log_likelihoods)
    assert np.abs((counts - 50_000 * chance) / np.sqrt(50_000 * chance)).max() < 4


def test_a_chain_and_its_gradient_match_the_matrix_exponential():
    rng = np.random.default_rng(3)
    chain = ReversibleChain.from_exchange(squareform(rng.random(10)), rng.dirichlet(np.ones(5)))
    times, weights, nudge = np.array([0.1, 2.0]), rng.random((2, 5, 5)), rng.random((5, 5))

    def score(generator, times):
        return np.sum(weights * [expm(generator * time) for time in times])

    assert np.allclose(chain.transitions(times), [expm(chain.generator * t) for t in times])
    by_time, by_generator = chain.gradient(times, weights)
    moved = score(chain.generator + 1e-7 * nudge, times + np.array([1e-7, 2e-7]))
    slope = (moved - score(chain.generator, times)) / 1e-7
    assert np.sum(by_generator * nudge) + by_time @ [1, 2] == pytest.approx(slope, rel=1e-5)
    # IQ-TREE's four rates at shape 0.5.
    assert gamma_rates(0.5) == pytest.approx([0.033388, 0.251916, 0.820268, 2.894428], abs=1e-6)


def test_bootstrap_weights_are_multinomial_whatever_the_batch():
    def draw(batch):
        return np.vstack(
            [*bootstrap_weights(np.array([1, 9]), 2000, np.random.default_rng(1), batch)]
        )

    assert np.array_equal(draw(7), draw(500))
    assert (draw(50).sum(1) == 10).all()
    assert draw(50)[:, 0].var() == pytest.approx(0.9, abs=0.15)


@given(SEEDS)
def test_fitch_counts_the_fewest_changes_over_all_histories(seed):
    tree = parse_newick("((a,b,c),((d,e),f));")
    states = np.random.default_rng(seed).integers(3, size=6)
    histories = (np.append(states, inner) for inner in product(range(3), repeat=4))
    fewest = min(np.count_nonzero(h[:-1] != h[tree.parent[:-1]]) for h in histories)
    assert fitch(tree, np.eye(3, dtype=bool)[states[:, None]])[0] == [fewest]


@pytest.mark.parametrize("seed", range(4))
def test_no_spr_shortens_the_tree_that_parsimony_finds(seed):
    tips = np.eye(4, dtype=bool)[np.random.default_rng(seed).integers(4, size=(8, 70))]
    tree, changes = parsimony_search(trees.caterpillar(8), tips)
    assert changes == fitch(tree, tips)[0].sum()
    assert changes <= min(fitch(other, tips)[0].sum() for other in spr_neighbours(tree))


def test_patterns_that_are_counted_are_those_that_are_sorted():
    columns = np.random.default_rng(1).integers(3, size=(4, 200), dtype=np.uint8)
    for counted, by_sorting in zip(
        *map(site_patterns, (columns, columns.astype(np.int8))), strict=True
    ):
        np.testing.assert_array_equal(counted, by_sorting)
