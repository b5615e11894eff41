from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, linkage

from evoloom.ks import KsMixture, read_ks, select_duplications
from evoloom.ks.nodes import cluster_nodes

# Two families that both use node 5: ((a,b),c) and (d,e).
ROWS = [
    ("a", "b", "F1", 4, 0.2),
    ("a", "c", "F1", 5, 1.0),
    ("b", "c", "F1", 5, 1.2),
    ("d", "e", "F2", 5, 0.5),
]
FORMATS = {
    "wgd 1": (
        "\tFamily\tKs\tNode\tParalog1\tParalog2\tWeightOutliersExcluded",
        "{0}__{1}\t{2}\t{4}\t{3}\t{0}\t{1}\t9",
    ),
    "wgd 2": (
        "pair\tdN\tdN/dS\tdS\tfamily\tnode\tgene1\tgene2",
        "{0}__{1}\t0.1\t0.3\t{4}\t{2}\t{3}\t{0}\t{1}",
    ),
    "pair names only": ("pair,family,node,dS", "{0}__{1},{2},{3},{4}"),
    "no nodes": ("Gene 1;Gene 2;Family;KS", "{0};{1};{2};{4}"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_duplication_counts_once(tmp_path, name):
    header, line = FORMATS[name]
    path = tmp_path / "ks.tsv"
    path.write_text("\n".join([header, *(line.format(*row) for row in ROWS)]))
    pairs = read_ks(path)
    assert pairs.genes[1].tolist() == ["b", "c", "c", "e"]
    assert select_duplications(pairs).weights.tolist() == [1, 0.5, 0.5, 1]
    assert select_duplications(pairs, weighting="averaged").ks == pytest.approx(
        [0.2, 1.1, 1.1, 0.5]
    )
    assert select_duplications(pairs, (0.01, 1.1)).weights.tolist() == [1, 1, 1]


def test_says_how_many_rows_each_filter_removed(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("0.3\n-1\nNA\n0\n999\ninf\n0.004\n1.5\n")
    found = select_duplications(read_ks(path))
    assert found.ks.tolist() == [0.3, 1.5]
    assert list(found.removed.values()) == [2, 1, 1, 2]
    assert "each row counts once" in found.notes[1]


def test_weights_are_recomputed_for_arabidopsis(data_file):
    pairs = read_ks(data_file("ks/ath.ks_anchors.tsv"))
    found = select_duplications(replace(pairs, pair=None), (1e-9, 5))
    assert (found.ks.size, round(found.weights.sum())) == (4348, 3343)  # counted independently


def test_wgdi_repeats_are_dropped_and_both_estimates_offered(data_file):
    pairs = read_ks(data_file("ks/vvi161s_vvi161s.collinearity.ks"))
    assert (len(pairs), pairs.pair.max() + 1) == (27215, 17541)  # counted independently
    for column in ("ks_NG86", "ks_YN00"):
        kept = pairs.pair[select_duplications(pairs, column=column).rows]
        assert np.unique(kept).size == kept.size


def test_a_tandem_array_in_a_wgdi_table_counts_each_duplication_once():
    rows = [(f"g{i}", f"g{j}", 0.1 * j) for i, j in combinations(range(6), 2)] + [("a", "b", 1.0)]
    pairs = read_ks(pd.DataFrame(rows, columns=["id1", "id2", "ks_NG86"]))
    assert select_duplications(pairs).weights.sum() == pytest.approx(5 + 1)
    assert select_duplications(pairs, weighting="pairs").weights.sum() == 15 + 1


@pytest.mark.parametrize("column", ["ks_NG86", "ks_YN00"])
def test_tandem_arrays_do_not_move_the_peak_in_a_wgdi_file(data_file, column):
    # Pairs on different chromosomes, known by their names, are an independent way to the peak.
    path = data_file("ks/vvi161s_vvi161s.collinearity.ks")
    table = pd.read_csv(path, sep="\t")
    apart = table["id1"].str.split("g").str[0] != table["id2"].str.split("g").str[0]
    expected = KsMixture(data=table[column][apart].to_numpy(), bootstraps=0).run().summary
    found = KsMixture(data=path, column=column, bootstraps=0).run().summary
    assert found["wgd_count"] == expected["wgd_count"] == 1
    assert found["wgd_1_ks"] == pytest.approx(expected["wgd_1_ks"], rel=0.1)


@given(st.lists(st.floats(0.02, 2.9), min_size=1, max_size=9, unique=True))
def test_clustering_finds_the_nodes_of_a_clock_family(gaps):
    # Genes in a row, each neighbour split off at its gap: a pair's age is the widest gap between.
    rows = [
        (f"g{i}", f"g{j}", "F", max(gaps[i:j])) for i, j in combinations(range(len(gaps) + 1), 2)
    ]
    found = select_duplications(
        read_ks(pd.DataFrame(rows, columns=["gene1", "gene2", "family", "Ks"]))
    )
    assert np.sort(np.bincount(found.node, found.ks * found.weights)) == pytest.approx(sorted(gaps))


@given(st.integers(0, 10_000), st.lists(st.integers(2, 25), min_size=1, max_size=4))
def test_clustering_is_scipys_average_linkage(seed, sizes):
    rng, rows = np.random.default_rng(seed), []
    for family, size in enumerate(sizes):
        ks = rng.random(size * (size - 1) // 2)
        rows.append(
            [ks, cophenet(linkage(ks, "average")), 0 * ks + family, *np.triu_indices(size, 1)]
        )
    ks, heights, *numbers = rng.permutation(np.hstack(rows), axis=1)
    nodes = cluster_nodes(ks, *np.array(numbers, int))
    assert np.array_equal(nodes, pd.factorize(heights)[0])
