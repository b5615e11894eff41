import numpy as np

from evoloom import trees
from tests.phylogeny.pages import run


def test_tree_shapes_tell_the_processes_apart():
    assert run("tree-shapes", process="coalescent", tips=80, replicates=20).summary["gamma"] > 3
    lopsided = run("tree-shapes", data=trees.caterpillar(20), replicates=99).summary
    assert (lopsided["colless"], lopsided["imbalance_p_value"]) == (171, 0.01)
    assert "imbalance_p_value" not in run("tree-shapes", data="(a,b,(c,d));", replicates=20).summary


def test_the_first_thirty_trees_are_drawn_however_they_are_shared_out():
    drawn = run("tree-shapes", tips=1000, replicates=40).tables["other_lineages"]
    assert np.array_equal(drawn["tree"], np.arange(30).repeat(1000))
