from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm

from evoloom import InputError
from evoloom.io.alignments import read_sequences
from evoloom.io.trees import read_tree
from evoloom.paralogs import (
    NUCLEOTIDES,
    ConversionLikelihood,
    GeneConversion,
    conversion,
    genetic_code,
    match_family,
    pack,
    simulate_family,
)
from evoloom.paralogs.conversion import TAU, expected_difference, point_process
from evoloom.paralogs.substitution import generator
from evoloom.trees import parse_newick

TREE = parse_newick("((a,b),out);")
BASES = np.array([0.3, 0.2, 0.1, 0.4])
PAIRS = [
    "YLR406C_YDL075W",
    "YER131W_YGL189C",
    "YML026C_YDR450W",
    "YNL301C_YOL120C",
    "YNL069C_YIL133C",
    "YMR143W_YDL083C",
    "YJL177W_YKL180W",
    "YBR191W_YPL079W",
    "YER074W_YIL069C",
    "YDR418W_YEL054C",
    "YBL087C_YER117W",
    "YLR333C_YGR027C",
]
# The order of branches in the authors' summary files.
BRANCH_ORDER = [
    "N1",
    "kluyveri",
    "N2",
    "castellii",
    "N3",
    "bayanus",
    "N4",
    "kudriavzevii",
    "N5",
    "mikatae",
    "cerevisiae",
    "paradoxus",
]


@pytest.mark.parametrize("tau", [0.0, 2.0, 60.0])
def test_nucleotide_likelihood_equals_dense_matrix_exponentials(tau):
    point = pack(BASES, 3, 1, tau, [0.1, 0.3, 0.5, 0.2])
    family = simulate_family(TREE, NUCLEOTIDES, point, 30, np.random.default_rng(0))[0]
    rates, frequencies = point_process(NUCLEOTIDES, point)
    single = generator(NUCLEOTIDES, rates)
    joint = np.kron(single, np.eye(4)) + np.kron(np.eye(4), single)
    for a, b in product(range(4), repeat=2):
        np.add.at(joint[4 * a + b], [5 * a, 5 * b, 4 * a + b], [tau, tau, -2 * tau])
    first, second = (
        expm(joint * t)[:, family.states[tip].T @ [4, 1]] for tip, t in ((0, 0.1), (1, 0.3))
    )
    inside = (expm(joint * 0.2) @ (first * second))[::5]
    sites = frequencies @ (inside * expm(single * 0.5)[:, family.states[2, 0]])
    assert ConversionLikelihood(family).log_likelihood(point) == pytest.approx(
        np.log(sites).sum(), abs=2e-4
    )


@pytest.mark.parametrize(
    ("code", "tau"), [(NUCLEOTIDES, 1.5), (NUCLEOTIDES, 50), (genetic_code(), 1.5)]
)
def test_gradient_equals_finite_differences_also_in_blocks(code, tau, monkeypatch):
    monkeypatch.setattr(conversion, "CELLS_AT_ONCE", 12 * code.size**2)
    point = pack(BASES, 3, 0.4, tau, [0.1, 0.3, 0.5, 0.2])
    likelihood = ConversionLikelihood(
        simulate_family(TREE, code, point, 24, np.random.default_rng(1))[0]
    )
    slopes = [
        (likelihood.log_likelihood(point + d) - likelihood.log_likelihood(point - d)) / 0.02
        for d in 0.01 * np.diag(point)
    ]
    np.testing.assert_allclose(likelihood.objective(point)[1] * point, slopes, atol=5e-3)


def test_without_conversion_it_is_ordinary_pruning_even_with_a_lost_copy_and_no_outgroup():
    sequences = {
        "a_X": "ATGAAAGGGCCC",
        "a_Y": "ATGAAGGGGCCT",
        "b_X": "ATGAGAGGACCC",
        "b_Y": "ATGAAGGGTCCT",
        "c_Y": "CTGAAGGGTCCT",
    }
    likelihood = ConversionLikelihood(
        match_family(sequences, parse_newick("((a,c),b);"), genetic_code())[0]
    )
    point = pack(BASES, 3, 0.4, 0, [0.1, 0.3, 0.5, 0.2, 0.15])
    (value, gradient), (plain, slopes) = (
        likelihood.objective(point),
        likelihood.objective_without_conversion(point),
    )
    assert value == pytest.approx(plain, abs=1e-4)
    np.testing.assert_allclose(np.delete(gradient, TAU), np.delete(slopes, TAU), atol=1e-3)


def test_simulated_divergence_follows_the_closed_form():
    point = pack(np.ones(4), 1, 1, 3, [0.2, 0.2, 0.5, 0.3])
    states = simulate_family(TREE, NUCLEOTIDES, point, 40_000, np.random.default_rng(2))[0].states
    assert np.mean(states[0, 0] != states[0, 1]) == pytest.approx(
        expected_difference(0.5, 3), abs=0.007
    )


def test_a_fit_recovers_tau_and_the_share_of_conversions():
    details = GeneConversion(tau=3, length=4000).run().details
    assert details["tau"].value == pytest.approx(3, rel=0.1)
    assert details["share"].value == pytest.approx(details["share"].truth, abs=0.015)


def test_conversion_makes_copies_pair_by_species():
    found = [GeneConversion(tau=tau).run(within=0.02).summary["sisters"] for tau in (0, 20)]
    assert found[0] == 0 and found[1] >= 4


def test_a_sequence_of_no_species_is_named():
    with pytest.raises(InputError, match="'zebra_X' belongs to no species"):
        GeneConversion(data={"a_X": "ATG", "a_Y": "ATG", "zebra_X": "ATG"}, tree=TREE).run()


@pytest.fixture
def yeast(data_file):
    folder = data_file("paralog-sequences/yeast")

    def files(pair):
        stored = np.loadtxt(folder / f"MG94_{pair}_nonclock_summary.txt")
        return folder / f"{pair}_input.fasta", folder / "YeastTree.newick", stored

    return files


@pytest.mark.parametrize("pair", PAIRS)
def test_likelihood_and_events_at_the_authors_estimates(pair, yeast):
    data, tree, stored = yeast(pair)
    family = match_family(read_sequences(data), read_tree(tree), genetic_code())[0]
    lengths = np.empty(12)
    nodes = [family.tree.index(name) for name in BRANCH_ORDER]
    lengths[nodes] = np.maximum(stored[9:21], 1e-9)
    found = ConversionLikelihood(family).evaluate(pack(stored[2:6], *stored[6:9], lengths))
    assert found.log_likelihood == pytest.approx(stored[1], abs=3e-4)
    np.testing.assert_allclose(found.events[nodes, 1], stored[33:45] + stored[45:57], atol=2e-3)


@pytest.mark.parametrize(
    "pair", [PAIRS[0], *(pytest.param(p, marks=pytest.mark.slow) for p in PAIRS[1:])]
)
def test_fits_reach_the_authors(pair, yeast):
    data, tree, stored = yeast(pair)
    summary = GeneConversion(data=data, tree=tree).run().summary
    assert summary["log_likelihood"] == pytest.approx(stored[1], abs=2e-3)
    assert (summary["kappa"], summary["omega"], summary["tau"]) == pytest.approx(
        stored[6:9], rel=0.01
    )
    if pair == PAIRS[0]:  # the authors' codeml cross-check, and their expected events
        assert summary["log_likelihood_null"] == pytest.approx(-1195.082, abs=2e-3)
        assert summary["share"] == pytest.approx(0.203, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("tau", [0, 1.4])
def test_intervals_and_the_boundary_test_are_calibrated(tau):
    test = "site-classes" if tau else "as-published"  # the one whose null is the simulator's
    runs = [GeneConversion(tau=tau, seed=seed, test=test).run() for seed in range(400)]
    if tau:
        missed = np.mean(
            [not r.details["tau"].interval[0] <= tau <= r.details["tau"].interval[1] for r in runs]
        )
    else:
        missed = np.mean([r.summary["p"] < 0.05 for r in runs])
    print(tau, missed)
    assert missed == pytest.approx(0.05, abs=0.033)  # three standard errors


@pytest.mark.slow
def test_the_site_classes_hold_their_level_where_sites_are_alike():
    """Their null is wider than the simulator's, so they reject it less often than they may."""
    rejected = np.mean(
        [GeneConversion(tau=0, seed=s).run().summary["p"] < 0.05 for s in range(400)]
    )
    print(rejected)
    assert rejected <= 0.05


def test_the_outgroup_is_not_named_after_either_paralog():
    rows = dict.fromkeys(["x_A", "x_B", "y_A", "y_B", "z_B"], "ATGGCT")
    family, _ = match_family(rows, parse_newick("((x,y),z);"), genetic_code())
    assert list(family.sequences()) == ["x_A", "x_B", "y_A", "y_B", "z"]
    assert (
        match_family(dict.fromkeys(family.sequences(), "ATG"), family.tree, family.code)[0].outgroup
        == 2
    )


def test_shared_changes_keep_the_alignments_own_numbers():
    plain = "ATG" * 30
    sequences = {f"{species}_{copy}": plain for species in "xyz" for copy in "AB"}
    sequences["x_A"] = "---" * 5 + plain[15:]
    sequences["y_A"] = sequences["y_B"] = plain[:39] + "C" + plain[40:]
    changes = GeneConversion(data=sequences, tree="((x,y),z);").run(within=0.02).tables["changes"]
    assert changes.to_numpy().tolist() == [["y", 40, "Shared by both copies"]]
