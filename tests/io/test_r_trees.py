import numpy as np
import pytest
import rdata

from evoloom.core.errors import InputError
from evoloom.core.reading import UnusedInput
from evoloom.expression.readers import read_species_tree
from evoloom.io.alignments import read_alignment
from evoloom.io.trees import read_named_trees, read_tree
from evoloom.trees import parse_newick

# ape's numbers: the tips are 1 to 4, and the root is 5. The edges are not in the tips' order.
PHYLO = {
    "edge": np.array([[5, 6], [6, 3], [6, 1], [5, 7], [7, 4], [7, 2]], np.int32),
    "tip.label": np.array(["a", "b", "c", "d"]),
    "Nnode": np.array([3], np.int32),
    "edge.length": np.array([1.0, 2, 3, 4, 5, 6]),
    "node.label": np.array(["", "90", "Apes"]),
}
STAR = {
    "edge": np.array([[4, 1], [4, 2], [4, 3]], np.int32),
    "tip.label": np.array(["a", "b", "c"]),
    "Nnode": np.array([1], np.int32),
}


@pytest.fixture
def saved(tmp_path):
    def save(**objects):
        rdata.write_rda(path := tmp_path / "saved.rda", objects)
        return path

    return save


def test_a_phylo_object_is_the_tree_of_its_newick(saved, tmp_path):
    rdata.write_rds(alone := tmp_path / "alone.rds", PHYLO)
    expected = parse_newick("((a:3,c:2)90:1,(b:6,d:5)Apes:4);").newick()
    assert read_tree(saved(tree=PHYLO)).newick() == read_tree(alone).newick() == expected


def test_three_branches_at_the_base_are_rooted_only_by_a_root_edge(saved):
    assert not read_tree(saved(tree=STAR)).rooted
    stem = read_tree(saved(tree=STAR | {"root.edge": np.array([0.5])}))
    assert stem.rooted and np.nansum(stem.length) == 0.5


@pytest.mark.parametrize(
    ("trees", "names"), [({"OG1": PHYLO, "OG2": STAR}, ["OG1", "OG2"]), ([PHYLO, STAR], ["1", "2"])]
)
def test_a_list_gives_each_of_its_trees(saved, trees, names):
    found = read_named_trees(saved(trees=trees))
    assert [(name, tree.n_tips) for name, tree in found] == [*zip(names, (4, 3), strict=True)]


def test_an_expression_page_takes_the_dated_tree(saved):
    with pytest.warns(UnusedInput, match="The tree used is timetree. .* holds star"):
        assert read_species_tree(saved(star=STAR, timetree=PHYLO)).n_tips == 4


def test_what_is_not_read_from_r_is_named(saved):
    with pytest.raises(InputError, match="holds no `phylo` object"):
        read_tree(saved(numbers=np.arange(3.0)))
    with pytest.raises(InputError, match="cannot be read as a `phylo` object"):
        read_tree(saved(tree=PHYLO | {"edge.length": np.ones(2)}))
    with pytest.raises(InputError, match="is R data, from which only tables and trees"):
        read_alignment(saved(sequences=np.array(["ACGT", "ACGA"])))
