"""Each verdict on families that break its assumptions, at a small size and (slow) in full.

The families come from `nature`, and truth is what it did. Run with -s for the figures.
"""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from evoloom import trees
from evoloom.families import (
    Doubt,
    FamilyQbd,
    GeneFamily,
    GeneTreeSet,
    MatrixRates,
    Reconciliation,
    Wgd,
    estimate_rates,
    exact_qbd,
    map_gene_tree,
    reconcile,
    species_tree,
)
from evoloom.families.history import DUPLICATION
from evoloom.io.alignments import Alignment
from evoloom.phylogeny import DistanceTree, likelihood_tree, read_alignment
from tests.families.nature import estimated, families
from tests.phylogeny.test_trials import at_least, slow, streams

SPECIES = trees.parse_newick("((((A:.3,B:.3):.2,C:.5):.3,D:.8):.2,((E:.4,F:.4):.1,G:.5):.5);")
FORMS = {
    "percent": lambda tree: tree,
    "fraction": lambda tree: tree.replace(support=tree.support / 100),
    "lengths only": lambda tree: tree.replace(support=tree.support * np.nan),
    "support only": lambda tree: tree.replace(length=tree.length * np.nan),
    "midpoint": trees.midpoint_root,
}


def duplications(gene_trees, species, **values):
    """In each family, through the page's own stages."""
    model = Reconciliation(data=gene_trees, tree=species, **values)
    result = model.run_with(model.values(), model.read_data(), only=["collection"])
    return result.columns["families"]["duplications"]


@pytest.mark.parametrize(
    ("sites", "sets"), [(500, 2), slow(200, 20), slow(500, 20), slow(1500, 20)]
)
def test_single_copy_families_get_no_duplication(sites, sets):
    false = Counter()
    for rng in streams(21, sets):
        species = trees.random_tree("yule", 8, rng, 1.0)
        found = [estimated(tree, sites, rng, 0.3) for tree, _ in families(species, 25, rng)]
        false["as given"] += np.count_nonzero(duplications(found, species, allow_errors=False))
        for name, form in FORMS.items():
            false[name] += np.count_nonzero(duplications([*map(form, found)], species))
    print(sites, "sites, of", 25 * sets, {name: int(n) for name, n in false.items()})
    assert false.pop("as given") > 0.1 * 25 * sets
    assert max(false.values()) <= 0.05 * 25 * sets


@pytest.mark.parametrize(("rate", "sets"), [(0.5, 2), slow(0.3, 20), slow(1.0, 20)])
def test_true_duplications_are_kept(rate, sets):
    placed, found, true = Counter(), Counter(), 0
    for rng in streams(22, sets):
        plain = trees.random_tree("yule", 8, rng, 1.0)
        species = species_tree(plain)
        for tree, events in families(plain, 25, rng, spread=0.5, birth=rate, death=rate):
            # Each true duplication belongs on the branch above the species that still show it.
            wanted = Counter(plain.mrca({gene.split("_")[0] for gene in e}) for e in events)
            true, noisy = true + len(events), estimated(tree, 500, rng, 0.3)
            for name, form in FORMS.items():
                history = reconcile(map_gene_tree(form(noisy), species, doubt=Doubt()), species)
                branches = Counter(history.branch[history.event == DUPLICATION].tolist())
                placed[name] += (branches & wanted).total()
                found[name] += branches.total()
    print(rate, "true", true, "on the right branch", placed, "found", found)
    assert min(placed.values()) >= 0.8 * true
    assert found["percent"] <= 1.1 * true


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("primates_12.nex", 4),
        slow("iqtree_example_17.phy", 8),
        slow("pythonidae_interleaved.nex", 6),
        slow("ratites_24.phy", 20),
    ],
)
def test_pieces_of_a_real_single_copy_alignment_get_no_duplication(name, pieces, data_file):
    whole = read_alignment(data_file(f"phylogeny/alignments/{name}"))
    species = trees.midpoint_root(likelihood_tree(whole, search="quick").tree)
    columns = np.array_split(np.random.default_rng(0).permutation(whole.n_sites), pieces)
    parts = (Alignment(whole.names, whole.characters[:, part]) for part in columns)
    found = [DistanceTree(data=part).run().trees["estimate"] for part in parts]
    given = np.count_nonzero(duplications(found, species, allow_errors=False))
    false = {
        n: int(np.count_nonzero(duplications([*map(f, found)], species))) for n, f in FORMS.items()
    }
    print(name, "as given", given, false, "of", pieces)
    assert given
    assert max(false.values()) <= 0.05 * pieces


def fitted(rng, count, wgds=(), sites=None, **process):
    species = species_tree(SPECIES, wgds=wgds)
    grown = [tree for tree, _ in families(SPECIES, count, rng, birth=0.5, death=0.4, **process)]
    if sites:
        grown = [estimated(tree, sites, rng, 0.3) for tree in grown]
    doubt = Doubt() if sites else None
    return estimate_rates(
        GeneTreeSet(species, [map_gene_tree(t, species, doubt=doubt) for t in grown])
    )


@pytest.mark.parametrize(
    ("process", "count"),
    [({"spread": 0.7}, 3), slow({"spread": 0.7}, 60), slow({"sites": 500}, 40)],
)
def test_intervals_of_rates_cover(process, count):
    fits = [fitted(rng, 150, **process) for rng in streams(13, count)]
    for name, true in (("birth", 0.5), ("death", 0.4)):
        covered = np.mean([fit.intervals[name][0] < true < fit.intervals[name][1] for fit in fits])
        print(process, name, np.mean([getattr(fit.rates, name) for fit in fits]), covered)
        assert covered >= at_least(0.85, count)


@pytest.mark.parametrize("count", [1, slow(30)])
def test_a_busy_branch_is_no_wgd_but_a_wgd_is(count):
    branch, tested = SPECIES.mrca(["E", "G"]), [Wgd(("E", "G"), 0.5)]
    busy, doubled = (
        [fitted(rng, 300, tested, spread=0.7, **process) for rng in streams(24, count)]
        for process in ({"speed": {branch: 3}}, {"wgd": {branch: 0.4}})
    )
    false, power = (np.mean([fit.wgd_p_value < 0.05 for fit in fits]) for fits in (busy, doubled))
    ends = [fit.intervals["retention"] or (0, 0) for fit in doubled]
    print("WGD: false", false, "power", power, "cover", np.mean([a < 0.4 < b for a, b in ends]))
    assert false <= 1 - at_least(0.95, count)
    assert power >= at_least(0.8, count)


@pytest.mark.parametrize("count", [3, slow(60)])
def test_the_rate_from_copy_numbers_covers_when_families_differ(count):
    newick, covered, factors = "((A:1,B:1):1,C:2):0.5;", [], np.array([0.4, 1.0, 1.6])
    species = species_tree(trees.parse_newick(newick))
    chains = [exact_qbd(2, MatrixRates(0.6 * factor, 1, 0.6), 18) for factor in factors]
    for rng in streams(15, count):
        counts = [chains[family % 3].simulate(species, rng)[0] for family in range(90)]
        model = FamilyQbd(data=pd.DataFrame(counts, columns=[*"ABC"]), simulations=200)
        low, high = model.run().details["fitted_duplication_rate"].interval
        covered.append(low < 0.6 < high)
    print("QBD rate covers the mean", np.mean(covered))
    assert np.mean(covered) >= at_least(0.85, count)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.8, 1.3])
def test_the_interval_of_pooled_balance_covers_its_long_run_value(rate):
    values = GeneFamily(duplication_rate=rate, families=200).values()
    betas = [
        GeneFamily.run_with(values | {"seed": seed}, {}, only=["many_families"]).details["beta"]
        for seed in range(200)
    ]
    settled = np.median([beta.value for beta in betas])
    covered = np.mean([beta.interval[0] < settled < beta.interval[1] for beta in betas])
    print("β at rate", rate, "covers", covered)
    assert covered >= at_least(0.93, 200)
