"""Unless a test says otherwise, expected values come from an independent calculation."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom import InputError
from evoloom.families import (
    Doubt,
    GeneTreeSet,
    Rates,
    Reconciliation,
    Wgd,
    count_events,
    dated_log_likelihood,
    estimate_rates,
    map_gene_tree,
    reconcile,
    sample_reconciliations,
    simulate_families,
    simulate_family,
    size_law,
    speciation_posteriors,
    species_finder,
    species_tree,
    with_losses,
)
from evoloom.families.history import DUPLICATION, LOSS, SPECIATION, WGD
from evoloom.retention import Weibull, exponential_loss
from evoloom.trees import Tree, node_splits, parse_newick, random_tree, reroot, splits, unroot
from tests.sampling import assert_frequencies, assert_law

NEWICK = "((A:1,B:1):1,C:2):0.5;"
SPECIES = species_tree(parse_newick(NEWICK))
POLYPLOID = species_tree(parse_newick(NEWICK), wgds=[Wgd(("A", "B"), 0.4)])
CHECKS = {
    "((A,B),C)": (0.0953144, 0.0647095),
    "((A,C),B)": (0.0001104, 0.0025287),
    "(A,B)": (0.0568579, 0.0417710),
    "C": (0.0621785, 0.0497479),
    "(((A,A),B),C)": (0.0228745, 0.0147173),
    "((A,B),(A,B))": (0.0061313, 0.0044228),
}


def mapped(newick, species=SPECIES, **options):
    tree = parse_newick(newick + ";") if "(" in newick else Tree.from_parents([-1], names=[newick])
    return map_gene_tree(tree, species, **options)


def chances(newicks, species, rates):
    trees = GeneTreeSet(species, [mapped(newick, species) for newick in newicks])
    return np.exp(trees.log_likelihoods(rates, smallest=0))


def shapes(run):
    """Each simulated family's tree as sorted Newick, built straight from the segments."""
    parent, event, branch = run.parent.tolist(), run.event.tolist(), run.branch.tolist()
    for first, stop in zip(run.starts[:-1].tolist(), run.starts[1:].tolist(), strict=True):
        below = {}
        for row in range(stop - 1, first - 1, -1):
            parts = ["ABC"[branch[row]]] if event[row] == 0 else sorted(below.get(row - first, []))
            text = "({},{})".format(*parts) if len(parts) == 2 else "".join(parts)
            if text:
                below.setdefault(parent[row], []).append(text)
        yield text


@pytest.mark.parametrize(("column", "transfer", "extinct"), [(0, 0, 0.126153), (1, 0.1, 0.121761)])
def test_check_values(column, transfer, extinct):
    rates = Rates(0.3, 0.2, transfer)
    assert chances(CHECKS, SPECIES, rates) == pytest.approx(
        [row[column] for row in CHECKS.values()], abs=7e-8
    )
    assert size_law(SPECIES, rates)[0] == pytest.approx(extinct, abs=6e-7)


@pytest.mark.parametrize("species", [SPECIES, POLYPLOID])
@pytest.mark.parametrize("transfer", [0, 0.3])
def test_likelihoods_and_sizes_agree_with_simulation(species, transfer):
    run = simulate_families(species, 0.3, 0.2, 30_000, np.random.default_rng(0), transfer=transfer)
    seen, rates = Counter(shapes(run)), Rates(0.3, 0.2, transfer)
    common = [shape for shape, _ in seen.most_common(40) if shape]
    assert_frequencies([seen[shape] for shape in common], chances(common, species, rates), 30_000)
    assert_law(run.sizes(), size_law(species, rates))


@given(st.integers(0, 10_000))
def test_on_random_histories(seed):
    rng = np.random.default_rng(seed)
    species = species_tree(
        random_tree("yule", 6, rng), wgds=[Wgd("t2", 0.5), Wgd(("t1", "t6"), 0.3)]
    )
    history = simulate_family(species, 0.9, 0.5, rng)
    if (observed := history.observed()) is None:
        return
    assert observed.tree.n_tips == history.copy_numbers().sum()
    genes, rates = map_gene_tree(observed.tree, species), Rates(0.9, 0.5)
    one = GeneTreeSet(species, [genes])
    assert one.integrate(rates) == pytest.approx(one.recursion(rates).scores, abs=0.01)
    duplications, losses = count_events(genes, species)
    assert duplications <= np.isin(observed.event, [DUPLICATION, WGD]).sum()
    drawn = with_losses(reconcile(genes, species), species)
    assert (drawn.event == LOSS).sum() == losses + species.splits_above[genes.lca[-1]]
    assert with_losses(reconcile(genes, species), species, stem=False).event_counts() == (
        duplications,
        losses,
    )
    if genes.tree.n_tips > 2:
        loose = unroot(genes.tree)
        costs = [
            sum(count_events(map_gene_tree(reroot(loose, node), species), species))
            for node in range(loose.root)
        ]
        assert sum(count_events(map_gene_tree(loose, species), species)) == min(costs)


def test_a_family_of_a_thousand_genes_does_not_underflow():
    newick = "A"
    for _ in range(999):
        newick = f"({newick},A)"
    species = species_tree(parse_newick("(A:1,B:1):1e-9;"))
    score = GeneTreeSet(species, [mapped(newick, species)]).log_likelihoods(Rates(1, 1), 0)[0]
    # Kendall: B extinct (1/2), 1,000 genes in A (2⁻¹⁰⁰¹), and Yule's chance of a caterpillar.
    assert score == pytest.approx(
        -1002 * np.log(2) + np.log(2 / np.arange(2, 1000)).sum(), abs=0.01
    )


def test_parsimony_on_a_textbook_case():
    assert count_events(mapped("((A,C),B)"), SPECIES) == (1, 3)
    assert count_events(mapped("(((A,B),(A,B)),C)"), SPECIES) == (1, 0)


def test_polytomies_are_resolved_or_refused_by_name():
    assert count_events(mapped("((A_1,C_1,B_1),C_2)"), SPECIES) == (1, 1)
    with pytest.raises(InputError, match="A_1, C_1, B_1"):
        mapped("((A_1,C_1,B_1),C_2)", polytomies="refuse")
    assert count_events(mapped("(A,C,B)", polytomies="refuse"), SPECIES) == (0, 0)


def resolutions(parts):
    """Every rooted, binary tree on these subtrees."""
    if len(parts) == 1:
        yield parts[0]
    for size in range(len(parts) - 1):
        for others in combinations(range(1, len(parts)), size):
            left = [parts[0], *(parts[i] for i in others)]
            right = [part for i, part in enumerate(parts) if i and i not in others]
            yield from (f"({a},{b})" for a in resolutions(left) for b in resolutions(right))


@given(st.lists(st.sampled_from([*"ABCD", "(A,B)", "(A,D)", "(C,C)"]), min_size=3, max_size=5))
def test_a_polytomy_is_resolved_as_well_as_by_trying_every_way(parts):
    species = species_tree(parse_newick("(((A:1,B:1):1,C:2):1,D:3);"), wgds=[Wgd("C", 0.5)])
    fewest = min(sum(count_events(mapped(n, species), species)) for n in resolutions(parts))
    assert sum(count_events(mapped(f"[&R]({','.join(parts)})", species), species)) == fewest


@given(st.integers(0, 10_000))
def test_rearranging_keeps_genes_and_firm_splits_and_never_adds_events(seed):
    rng = np.random.default_rng(seed)
    tree = unroot(random_tree("yule", 12, rng))
    names = [f"{name}_{n}" for n, name in enumerate(rng.choice([*"ABC"], 12))]
    support = np.append(np.full(12, np.nan), rng.choice([30, 95], tree.n_nodes - 12))
    tree = tree.replace(names=(*names, *tree.names[12:]), support=support)
    given_as_is = map_gene_tree(tree, SPECIES)
    assert splits(given_as_is.tree, names) == splits(tree)
    corrected = map_gene_tree(tree, SPECIES, doubt=Doubt(conflicts=False))
    firm = {side for side, n in zip(node_splits(tree), support, strict=True) if n == 95}
    assert firm & splits(tree) <= splits(corrected.tree, names)
    saved = sum(count_events(given_as_is, SPECIES)) - sum(count_events(corrected, SPECIES))
    assert saved >= 0
    assert corrected.rearranged or not saved


@pytest.mark.parametrize(
    ("newick", "duplications"),
    [
        ("((A,C),B)", 1),  # no sign of having been estimated
        ("((A:1,C:1):1,B:2)", 1),  # too long for an error
        ("(((A,C)100,B)100,C)", 2),
        ("(((A,C)60,B)100,C)", 1),
        ("(((A,C)0.6,B)1,C)", 1),
        ("((A:0.1,C:0.1):0.01,B:0.11)", 0),
        ("((A:0.1,C:0.1)1:0.01,B:0.11)", 0),  # 1 for want of support
        ("((A:0.1,C:0.1):0.3,B:0.8)", 0),  # a long branch drew the root
    ],
)
def test_a_conflict_is_a_duplication_only_if_it_is_firm(newick, duplications):
    assert count_events(mapped(newick, doubt=Doubt()), SPECIES)[0] == duplications


def test_uneven_rates_agree_with_simulation():
    """A branch's own rates are those of a tree on which it is longer; a mixture is a mean."""
    species = species_tree(parse_newick(NEWICK), wgds=[Wgd("C", 0.4)])
    stretched = species_tree(parse_newick("((A:1,B:1):1,C:6):0.5;"), wgds=[Wgd("C", 0.4)])
    local = Rates(0.3, 0.2, local_birth=0.9, local_death=0.6)
    assert chances(CHECKS, species, local) == pytest.approx(
        chances(CHECKS, stretched, Rates(0.3, 0.2))
    )
    rng, mixed = np.random.default_rng(0), Rates(0.3, 0.2, shape=0.8)
    runs = (simulate_families(SPECIES, r.birth, r.death, 5000, rng) for r in mixed.classes())
    seen = Counter(shape for run in runs for shape in shapes(run))
    newicks = ["((A,B),C)", "(A,B)", "C", "(((A,A),B),C)"]
    assert_frequencies([seen[n] for n in newicks], chances(newicks, SPECIES, mixed), 20_000)


def test_species_come_from_names_or_a_map():
    species = species_tree(parse_newick("((Homo:1,Homo_erectus:1):1,Mus:2);"))
    names = ["Homo_1", "Homo_erectus_1", "BRCA1|Mus", "mus2", "x.Homo_erectus"]
    assert [*map(species_finder(species), names)] == [0, 1, 2, 2, 1]
    assert species_finder(species, [("species", "gene"), ("Mus", "Homo_1")])("Homo_1") == 2
    for name, problem in (("Musca_1", "fits no"), ("Homo_Mus", "fits two")):
        with pytest.raises(InputError, match=problem):
            species_finder(species)(name)


def test_sampled_histories_match_the_posterior_and_simulated_ones():
    newick, rates, rng = "((A,B),A)", Rates(0.6, 0.6), np.random.default_rng(0)
    genes = mapped(newick, POLYPLOID)
    run = simulate_families(POLYPLOID, 0.6, 0.6, 60_000, rng)
    true = [run[i].observed() for i, shape in enumerate(shapes(run)) if shape == newick]
    drawn = sample_reconciliations(genes, POLYPLOID, rates, 5000, rng)
    exact = speciation_posteriors(genes, POLYPLOID, rates)
    for histories in (true, drawn):
        assert_frequencies(sum(h.event == SPECIATION for h in histories), exact, len(histories))
    for feature in (lambda h: h.time[-1], lambda h: h.time[-2], lambda h: h.event[-1] == WGD):
        seen, sampled = ([*map(feature, histories)] for histories in (true, drawn))
        assert np.mean(seen) == pytest.approx(
            np.mean(sampled), abs=4.5 * np.std(seen) / np.sqrt(len(true))
        )


@pytest.mark.parametrize(("transfer", "families"), [(0, 3000), (0.2, 500)])
def test_rates_are_recovered_from_families_large_enough_to_have_trees(transfer, families):
    run = simulate_families(
        POLYPLOID, 0.4, 0.5, families, np.random.default_rng(0), transfer=transfer
    )
    trees = [
        map_gene_tree(run[i].observed().tree, POLYPLOID) for i in np.flatnonzero(run.sizes() >= 4)
    ]
    fit = estimate_rates(GeneTreeSet(POLYPLOID, trees), transfer=bool(transfer), uneven=False)
    for name, (low, high) in fit.intervals.items():
        reach = (high - low) / 4  # three standard errors in all, as there are several
        assert low - reach < getattr(Rates(0.4, 0.5, transfer, 0.4), name) < high + reach
    if not transfer:
        ignoring_the_cut = estimate_rates(GeneTreeSet(POLYPLOID, trees), smallest=1, uneven=False)
        assert ignoring_the_cut.intervals["death"][1] < 0.5


def dated_chance(newick, species, birth, hazard, **options):
    """Integrate the density over the date and kind of the one duplication, if there is one."""
    dated = reconcile(mapped(newick, species), species)

    def density(**changes):
        arrays = {
            name: np.append(getattr(dated, name)[:-1], value) for name, value in changes.items()
        }
        return np.exp(
            dated_log_likelihood(replace(dated, **arrays), species, birth, hazard, **options)
        )

    if dated.event[-1] == SPECIATION:
        return density()
    total, branch, (points, weights) = 0.0, dated.branch[-1], np.polynomial.legendre.leggauss(5)
    while branch >= 0:
        half = species.tree.length[branch] / 2
        total += (
            half
            * weights
            @ [density(branch=branch, time=species.top[branch] + half * (1 + x)) for x in points]
        )
        if species.is_wgd[branch]:
            total += density(branch=branch, time=species.bottom[branch], event=WGD)
        branch = species.tree.parent[branch]
    return total


def test_with_a_constant_hazard_the_dated_likelihood_integrates_to_the_undated_one():
    expected = chances(["(C,C)", "(A,A)"], POLYPLOID, Rates(0.3, 0.2))
    found = [
        dated_chance(newick, POLYPLOID, 0.3, exponential_loss(0.2)) for newick in ("(C,C)", "(A,A)")
    ]
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("founder_age", [0, 2])
def test_the_dated_likelihood_agrees_with_simulated_age_dependent_loss(founder_age):
    hazard, rng = Weibull(3, 1, 0.3, 3), np.random.default_rng(0)
    seen = Counter(
        shapes(simulate_families(POLYPLOID, 0.5, hazard, 60_000, rng, founder_age=founder_age))
    )
    newicks = ["(C,C)", "(A,A)", "(B,B)"]
    expected = [
        dated_chance(one, POLYPLOID, 0.5, hazard, founder_age=founder_age) for one in newicks
    ]
    assert_frequencies([seen[one] for one in newicks], expected, 60_000)


def test_the_model_reads_users_files(tmp_path):
    (tmp_path / "genes.nwk").write_text("((g1,g2),g3);\n(g1,g3,(g4,(g2,g5)));\n")
    (tmp_path / "map.csv").write_text("gene,species\ng1,A\ng2,B\ng3,C\ng4,A\ng5,B\n")
    (tmp_path / "species.nwk").write_text(NEWICK)
    files = {"data": "genes.nwk", "gene_map": "map.csv", "tree": "species.nwk"}
    model = Reconciliation(**{name: tmp_path / file for name, file in files.items()}, family=2)
    result = model.run()
    assert result.tables["families"][["duplications", "losses"]].values.tolist() == [[0, 0], [2, 1]]
    assert "Gene trees rooted by fewest events: 1." in result.notes
    model.gene_map = None
    with pytest.raises(InputError, match="'g1' fits no species"):
        model.run()
