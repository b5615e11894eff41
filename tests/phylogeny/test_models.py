from itertools import product

import numpy as np
import pytest

from evoloom import InputError, catalog, trees
from evoloom.io.alignments import parse_sequences
from evoloom.io.distances import read_distances
from evoloom.phylogeny import SubstitutionModel, simulate_alignment
from evoloom.phylogeny.accuracy import (
    QUARTET_METHODS,
    parsimony_boundary,
    quartet_patterns,
    quartet_success,
)
from evoloom.phylogeny.distance_methods import METHODS


def run(name, **values):
    return catalog[name](**values).run()


@pytest.mark.parametrize("method", METHODS)
def test_every_distance_method_finds_a_clear_tree_and_can_be_stepped(method):
    result = run("distance-tree", method=method, shape="balanced", taxa=8, sites=5000, bootstraps=3)
    assert (result.summary["true_splits_missed"], result.summary["mean_support"]) == (0, 100)
    estimate = result.trees["estimate"]
    assert bool(result.steps) == (method not in ("ols", "wls", "gls"))
    for done, step in enumerate(result.steps[:-1]):
        assert trees.splits(step.trees["growing"]) <= trees.splits(estimate)
        scores, chosen = (step.tables["criterion"][key] for key in ("score", "chosen"))
        assert len(scores) == (8 - done) ** 2
        if method != "moment" and done < 5:
            assert scores[chosen][0] == pytest.approx(np.nanmin(scores))


def test_the_first_join_of_saitou_and_nei(data_file):
    result = run("distance-tree", data=data_file("phylogeny/distances/saitou_nei_1987.nex"))
    assert result.summary["tree_length"] == pytest.approx(32)  # from the paper
    assert result.steps[0].caption == "t1 and t2, 7 apart, join as #1, on branches of 5 and 2."


@pytest.mark.parametrize("method", ["moment", "gls"])
def test_a_matrix_with_awkward_names_opens(method, data_file):
    path = data_file("phylogeny/distances/case_1978_frogs.nex")
    newick = run("distance-tree", data=path, method=method).trees["estimate"].newick()
    assert "R. cascadae (Lassen)" in trees.parse_newick(newick).tip_names


def test_downloads_read_back(tmp_path):
    simulated = run("distance-tree", bootstraps=0)
    (path := tmp_path / "distances.phy").write_text(simulated.files["distances.phy"]())
    for data in (read_distances(path), parse_sequences(simulated.files["alignment.fasta"]())):
        again = run("distance-tree", data=data, bootstraps=0)
        assert trees.robinson_foulds(again.trees["estimate"], simulated.trees["estimate"]) == 0
        assert not any(name.startswith("true_") for name in [*again.summary, *again.trees])


def test_least_squares_keeps_a_given_topology_and_an_outgroup_roots_the_drawing():
    result = run(
        "distance-tree",
        method="wls",
        taxa=5,
        topology="(t1,t3,(t5,(t2,t4)));",
        outgroup="t2,t4",
        bootstraps=0,
    )
    rooted = result.trees["rooted"]
    assert {frozenset(rooted.clade(node)) for node in rooted.children[-1]} >= {
        frozenset(["t2", "t4"])
    }
    assert trees.robinson_foulds(rooted, trees.parse_newick("(t1,t3,(t5,(t2,t4)));")) == 0


def test_the_likelihood_page_on_primates(data_file):
    path = data_file("phylogeny/alignments/primates_12.nex")
    result = run("likelihood-tree", data=path, test_clock=True, bootstraps=5)
    assert result.summary["log_likelihood"] == pytest.approx(-5719.4455, abs=0.1)  # IQ-TREE 2.0.7
    assert result.summary["clock_log_likelihood"] < result.summary["log_likelihood"]
    assert result.summary["parsimony_length"] <= result.summary["changes_on_estimate"]
    assert np.isfinite(result.trees["estimate"].support).sum() == 9
    assert np.allclose(result.tables["ancestors"][[*"ACGT"]].sum(axis=1), 1)
    assert len(parse_sequences(result.files["ancestors.fasta"]())) == 11


def test_the_stepped_site_is_the_sum_over_ancestors():
    result = run("substitution", family="K80", tree="((a:0.1,b:0.2):0.3,c:0.4);", column="AGN")
    p = SubstitutionModel.hky(4).transitions([0.1, 0.2, 0.3])[:, 0]
    total = sum(p[2, x, y] * p[0, y, 0] * p[1, y, 2] / 4 for x, y in product(range(4), repeat=2))
    assert result.summary["site_likelihood"] == pytest.approx(total)
    assert f"{total:.3g}" in result.steps[-1].caption
    assert run("substitution", family="JC").summary["p_distance"] == pytest.approx(
        0.75 * -np.expm1(-2 / 3)
    )
    with pytest.raises(InputError, match="one base for each"):
        run("substitution", column="AC")


def test_tree_shapes_tell_the_processes_apart():
    assert run("tree-shapes", process="coalescent", tips=80, replicates=20).summary["gamma"] > 3
    lopsided = run("tree-shapes", data=trees.caterpillar(20), replicates=99).summary
    assert (lopsided["colless"], lopsided["imbalance_p_value"]) == (171, 0.01)
    assert "imbalance_p_value" not in run("tree-shapes", data="(a,b,(c,d));", replicates=20).summary


def test_a_tandem_array_opens_as_it_is_and_takes_an_order(data_file):
    path = data_file("phylogeny/tandem/TRGV.fasta")
    assert any("Left out" in note for note in run("tandem-history", data=path).notes)
    order = tuple(f"TRGV{n}*01" for n in ("1", "2", "3", "4", "5", "5P", "8"))
    assert run("tandem-history", data=path, order=order).trees["estimate"].tip_names == order


def test_long_genes_give_the_whole_tandem_history():
    result = run("tandem-history", sites=100_000)
    assert result.summary["true_blocks_found"] == result.details["blocks"].truth > 0
    found, true = result.tables["duplications"], result.tables["true_duplications"]
    assert np.allclose(found["time"], true["time"], atol=0.004)


def test_only_methods_that_ignore_repeated_changes_are_misled_in_the_zone():
    endless = 1e6 * quartet_patterns(1.0, 0.05)
    correct = {method: float(quartet_success(endless, method)) for method in QUARTET_METHODS}
    assert correct == {"likelihood": 1, "nj": 1, "nj-raw": 0, "upgma": 0, "parsimony": 0}
    long = parsimony_boundary(np.array([0.1]))[0]
    sides = [
        quartet_success(1e6 * quartet_patterns(long * k, 0.1), "parsimony") for k in (0.97, 1.03)
    ]
    assert sides == [1, 0]


def test_upgma_fails_as_the_clock_does():
    result = run(
        "tree-accuracy", vary="rate_variation", methods="nj,upgma", replicates=8, zone_method="nj"
    )
    extra = result.tables["paired"]
    assert extra["low"].iloc[-1] > max(extra["high"].iloc[0], 0)


@pytest.mark.parametrize("page", ["distance-tree", "likelihood-tree", "tandem-history"])
@pytest.mark.parametrize("blank", "-N")
def test_a_row_that_holds_nothing_is_left_out(page, blank):
    rng = np.random.default_rng(0)
    rows = simulate_alignment(trees.random_tree("yule", 5, rng, 0.2), 200, rng).sequences
    result = run(page, data=rows | {"empty": blank * 200})
    assert result.trees["estimate"] == run(page, data=rows).trees["estimate"]
    assert any("empty" in note for note in result.notes)


def test_identical_sequences_fix_no_gamma_shape():
    result = run("likelihood-tree", data=dict.fromkeys("abcd", "ACGTTGCA" * 20))
    assert result.details["gamma_shape"].status == "undetermined"
    assert result.trees["likeliest"].has_lengths


def test_an_outgroup_spares_the_bootstrap_and_roots_the_last_step():
    for page in ("distance-tree", "likelihood-tree"):
        model = catalog[page]
        for name in model.with_needs(["bootstrap"]) & model.stages().keys():
            assert "outgroup" not in model.stages()[name].parameters
    result = run("distance-tree", outgroup="t3")
    for tree in (result.trees["rooted"], result.steps[-1].trees["growing"]):
        assert tree.parent[tree.index("t3")] == tree.root
    assert np.isfinite(result.trees["rooted"].support).any()


@pytest.mark.parametrize("seed", range(5))
def test_an_event_has_one_age_in_the_table_the_drawing_and_the_tree(seed):
    result = run("tandem-history", sites=150, lost=2, seed=seed)
    events, drawn = result.tables["events"].set_index("event"), result.tables["duplications"]
    assert drawn["time"].tolist() == events["time"][drawn["event"]].tolist()
    assert np.sort(result.trees["estimate"].heights()[12:]) == pytest.approx(drawn["time"])


def test_strands_tell_an_inversion_from_a_block_of_the_same_age():
    tree = trees.parse_newick("((a:0.05,a2:0.05):0.1,(b:0.05,b2:0.05):0.1);")
    rows = simulate_alignment(tree, 3000, np.random.default_rng(0)).sequences
    blocks = [
        run("tandem-history", data=rows, order="a,b,a2,b2", strands=strands).summary["blocks"]
        for strands in ("+", "+ - - +")
    ]
    assert blocks == [1, 0]


def test_picking_a_method_adds_to_the_usual_ones():
    model = catalog["tree-accuracy"]
    picked = model.field("methods").clicked(model().methods, "bionj")
    assert picked == ["nj", "upgma", "moment", "parsimony", "bionj"]
