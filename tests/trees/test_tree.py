import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom import trees
from evoloom.core.errors import InputError
from evoloom.trees import Tree, balance, parse_newick
from evoloom.trees.generate import birth_death_ages

SEEDS = st.integers(0, 2**32 - 1)


def uneven_tree(seed, tips=9):
    rng = np.random.default_rng(seed)
    return trees.relax_clock(trees.yule(tips, rng), 0.8, rng)


def test_a_small_tree_has_the_arrays_and_paths_of_its_text():
    tree = parse_newick("((a:1,'b c':2)95:1,(c:1,d:1,e:3)x:2);")
    assert tree.parent.tolist() == [5, 5, 6, 6, 6, 7, 7, -1]
    assert (tree.support[5], tree.names[6], tree.rooted) == (95, "x", True)
    assert tree.clade(tree.mrca(["c", "e"])) == ("c", "d", "e")
    assert tree.distances()[1].tolist() == [3, 0, 6, 6, 8]
    assert tree.preorder().tolist() == [7, 5, 0, 1, 6, 2, 3, 4]
    assert pickle.loads(pickle.dumps(tree)) == tree
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(tree)).length[0] = 2


@given(st.lists(st.text(min_size=1), min_size=3, max_size=8, unique=True), SEEDS)
def test_any_names_survive_newick(names, seed):
    tree = uneven_tree(seed, len(names))
    tree = tree.replace(names=(*names, *tree.names[len(names) :]))
    again = parse_newick(tree.newick())
    assert again.tip_names == tree.tip_names
    assert again.newick() == tree.newick()


@given(st.text("(),:;'[]ab1. \n", max_size=30))
def test_any_text_gives_a_tree_or_a_message(text):
    try:
        tree = parse_newick(text)
    except InputError as error:
        assert "line" in str(error) or "no tree" in str(error)
    else:
        assert parse_newick(tree.newick()).names == tree.names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("((a,b),c", "ends before"),
        ("(a,b));", "never opened"),
        ("(a:x,b);", "branch length"),
        ("(a:0,5,b:0,25);", "decimal comma"),
        ("('a,b);", "unmatched"),
    ],
)
def test_malformed_newick_is_placed(text, cause):
    with pytest.raises(InputError, match=f"{cause}.*line 1, column"):
        parse_newick(text)


@pytest.mark.parametrize("parent", [[1, 0, -1], [-1, -1], [5, -1], []])
def test_parents_that_are_not_a_tree_are_refused(parent):
    with pytest.raises(InputError):
        Tree.from_parents(parent)


def test_a_caterpillar_of_5000_tips_needs_no_recursion():
    tree = trees.caterpillar(5000)
    again = parse_newick(tree.newick())
    assert trees.robinson_foulds(tree, trees.midpoint_root(again)) == 0
    assert balance.colless(again) == 4999 * 4998 // 2


@given(SEEDS, st.integers(0, 15))
def test_rerooting_keeps_paths_and_each_split_its_support(seed, node):
    tree = trees.unroot(uneven_tree(seed))
    tree = trees.with_support(tree, {side: side for side in trees.splits(tree)}, 100)
    turned = trees.reroot(tree, node, 0.3)
    assert np.allclose(turned.distances(), tree.distances())
    for side, support in zip(trees.node_splits(turned), turned.support, strict=True):
        assert support == side if side in trees.splits(tree) else np.isnan(support)


@given(SEEDS)
def test_the_midpoint_halves_the_longest_path(seed):
    tree = uneven_tree(seed)
    assert trees.midpoint_root(tree).depths().max() == pytest.approx(tree.distances().max() / 2)


@given(SEEDS, st.lists(st.integers(0, 8), min_size=2, unique=True))
def test_a_subset_keeps_the_paths_between_its_tips(seed, tips):
    tree = uneven_tree(seed)
    part = trees.subset(tree, [tree.names[tip] for tip in tips])
    assert part.n_nodes == 2 * len(tips) - 1
    assert np.allclose(part.distances(), tree.distances()[np.ix_(tips, tips)])


def test_rooting_resolving_and_consensus():
    tree = parse_newick("(a:1,b:1,(c:1,d:1,e:1,f:1):1);")
    rooted = trees.root_on(tree, ["a", "b"])
    assert rooted.clade(rooted.mrca(["a", "b"])) == ("a", "b")
    with pytest.raises(InputError, match="No branch parts"):
        trees.root_on(tree, ["a", "c"])
    assert trees.resolve(tree).n_nodes == 11
    assert np.allclose(trees.resolve(tree).distances(), tree.distances())
    texts = ["((a,b),c,(d,e));", "((b,a),d,(c,e));", "((a,c),b,(d,e));"]
    counts = trees.count_splits(map(parse_newick, texts), "abcde")
    assert trees.consensus(counts, 3, "abcde").newick(2) == "(a,b,(c,(d,e)67)67);"
    assert trees.robinson_foulds(*map(parse_newick, texts[1:])) == 4


def assert_mean(values, expected):
    assert abs(np.mean(values) - expected) < 4 * np.std(values) / np.sqrt(len(values))


@pytest.mark.parametrize("generate", [trees.yule, trees.coalescent, trees.beta_splitting])
def test_shapes_follow_the_recursion_for_uniform_splits(generate):
    # An independent calculation: a clade of n splits into i and n − i with i uniform.
    sackin = [0.0, 0.0]
    for size in range(2, 13):
        sackin.append(size + 2 * np.mean(sackin[1:]))
    rng = np.random.default_rng(1)
    assert_mean([balance.sackin(generate(12, rng)) for _ in range(400)], sackin[12])


def test_beta_of_minus_three_halves_is_uniform_on_labelled_trees():
    rng = np.random.default_rng(2)  # 3 of the 15 rooted trees of four tips have two cherries
    assert_mean([balance.cherries(trees.beta_splitting(4, rng, -1.5)) for _ in range(900)], 1.2)


def test_waiting_times():
    rng = np.random.default_rng(3)
    waits = sum(2 / (m * (m - 1)) for m in range(2, 9))
    assert_mean([trees.coalescent(8, rng).depths().max() for _ in range(400)], waits)
    gammas = np.array([balance.gamma_statistic(trees.yule(20, rng)) for _ in range(400)])
    assert_mean(gammas, 0)
    assert_mean(gammas**2, 1)


@pytest.mark.parametrize("death", [0.0, 1.0, 2.0])
def test_birth_death_ages_match_a_forward_simulation(death):
    rng = np.random.default_rng(4)
    forward = []
    while len(forward) < 300:  # one lineage for a time of 1, kept if it leaves two descendants
        time, lineages = 0.0, [()]
        while lineages and (time := time + rng.exponential() / (2 + death) / len(lineages)) < 1:
            history = lineages.pop(rng.integers(len(lineages)))
            if rng.random() < 2 / (2 + death):
                lineages += [(*history, time)] * 2
        if len(lineages) == 2:
            forward.append(1 - max(set(lineages[0]) & set(lineages[1])))
    ages = np.sort(trees.birth_death(3000, rng, 2.0, death).heights())[3000:-1]
    assert_mean(forward, ages.mean())
    assert_mean(birth_death_ages(ages, 2.0, death) / birth_death_ages(1.0, 2.0, death), 0.5)


@given(st.lists(st.integers(0, 99), min_size=2, max_size=20), SEEDS)
def test_shared_depths_sum_the_common_branches_despite_knuckles_and_polytomies(draws, seed):
    parent = [-1, *(draw % (node + 1) for node, draw in enumerate(draws))]
    tree = Tree.from_parents(parent, np.random.default_rng(seed).normal(size=len(parent)))
    below = tree.membership()[:-1]
    assert np.allclose(tree.shared_depths(), below.T * tree.length[:-1] @ below)


def test_a_copy_with_other_lengths_forgets_the_old_depths():
    tree = parse_newick("((a:1,b:1):1,c:2);")
    assert tree.depths().max() == 2
    assert tree.replace(length=3 * tree.length).depths().max() == 6
    with pytest.raises(InputError, match="for each node"):
        tree.replace(length=[1, 2])


@pytest.mark.parametrize(
    ("other", "rooted", "absent"),
    [
        ("((y,(b,a)),(c,(e,d)));", False, []),
        ("((y,(c,a)),(b,(e,d)));", False, [("a", "b"), ("x", "a", "b")]),
        ("(((a,b),y),(c,(e,d)));", True, [("x", "a", "b", "c")]),
        ("(p,q,r);", False, []),
    ],
)
def test_splits_are_compared_on_the_tips_that_both_trees_have(other, rooted, absent):
    tree = parse_newick("(((x,(a,b)),c),(d,e));")
    marked = trees.absent_from(tree, parse_newick(other), rooted)
    assert [tree.clade(node) for node in np.flatnonzero(marked)] == absent


def test_beta_splitting_at_zero_ranks_its_nodes_as_yule_does():
    def oldest_clade_below_the_root(tree):
        return tree.sizes()[np.argsort(tree.heights())[-2]]

    # The root leaves i of 8 tips on one side, with i uniform, and that side is next at (i − 1)/6.
    expected = sum(2 * i * (i - 1) / 6 for i in range(1, 8)) / 7
    rng = np.random.default_rng(5)
    drawn = [trees.beta_splitting(8, rng) for _ in range(600)]
    assert_mean([*map(oldest_clade_below_the_root, drawn)], expected)
    assert min(tree.length[:-1].min() for tree in drawn) > 0
