"""`genome-history` recovers its own history, and its downloads open on the other pages."""

import pickle
from collections import Counter

import numpy as np
import pytest

from evoloom import catalog
from evoloom.core.progress import silent
from evoloom.genome import GenomeHistory
from evoloom.io.writers import write_result
from evoloom.trees import robinson_foulds, subset


def run(model, *stages):
    return model.run_with(model.values(), model.read_data(), only=stages)


@pytest.fixture(scope="module")
def result():
    return GenomeHistory().run()


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("genome")
    write_result(GenomeHistory, result, folder)
    return folder


@pytest.mark.parametrize("seed", range(2, 8))
def test_recovers_the_wgd_and_the_species_tree(seed):
    found = run(GenomeHistory(seed=seed), "peaks", "sequence_tree", "polyploid_loss").summary
    assert found["wgd_count"] == 1 and found["wgd_1_ks"] == pytest.approx(0.6, rel=0.03)
    assert found["sequence_splits_missed"] == 0
    assert found["bias"] == pytest.approx(0.7, abs=0.1)


def test_counts_no_wgd_and_two():
    assert run(GenomeHistory(wgd=False), "peaks").summary["wgd_count"] == 0
    two = run(GenomeHistory(**GenomeHistory.presets["Two WGDs"]), "peaks").summary
    assert [two["wgd_1_ks"], two["wgd_2_ks"]] == pytest.approx([0.25, 0.9], rel=0.06)


@pytest.mark.parametrize("age", [1, 0.45])
def test_a_wgd_may_be_as_old_as_a_speciation(age):
    result = run(GenomeHistory(wgd_age=age, families=500), "polyploid_loss")
    assert ("Out" in result.trees["polyploids"].tip_names) == (age == 1)


def test_a_young_wgd_says_little_of_fixation():
    low, high = run(GenomeHistory(wgd_age=0.1), "polyploid_loss").details["fixation"].interval
    assert low < 0.3 < 1 < high


@pytest.mark.slow
@pytest.mark.parametrize("age", [0.15, 0.25, 0.6])
def test_intervals_cover_the_truth(age):
    covered, given = Counter(), Counter()
    for seed in range(200, 230):
        result = run(GenomeHistory(wgd_age=age, seed=seed), "peaks", "polyploid_loss")
        for name in {"wgd_1_ks", "bias", "fixation"} & set(result.details):
            found = result.details[name]
            low, high = found.interval or (0, np.inf)
            given[name] += 1
            covered[name] += found.truth is not None and low <= found.truth <= high
    print(f"\nAge {age}: covered {dict(covered)} of {dict(given)}")
    assert all(covered[name] >= 0.8 * given[name] for name in ("bias", "fixation"))


def test_parsimony_on_true_trees_is_a_lower_bound(result):
    happened, survive, in_true_trees, _ = result.columns["true_events"]["duplications"]
    assert happened > survive >= in_true_trees


def test_no_stage_holds_the_sequences_or_the_unpacked_genome():
    model = GenomeHistory()
    values, outputs = model.values(), {}
    for name, stage in GenomeHistory.stages().items():
        earlier = {need: outputs[need].value for need in stage.needs}
        outputs[name] = stage.run(stage.inputs(GenomeHistory, values), earlier, silent)
    assert len(pickle.dumps(outputs)) < 6e6  # the sequences alone have 16 MB


def test_a_genome_without_duplicates_says_so():
    result = GenomeHistory(wgd=False, birth_rate=0, families=100).run()
    assert result.summary["pairs"] == 0 and result.summary["wgd_count"] is None
    assert len(result.notes) == 3


def test_ks_opens_in_the_ks_and_retention_pages(result, folder):
    model = catalog["ks-mixture"](data=folder / "paralog-ks.csv", max_ks=1.7, bootstraps=0)
    opened = model.run()
    assert opened.summary["wgd_count"] == 1
    assert result.summary["wgd_1_ks"] == pytest.approx(opened.summary["wgd_1_ks"], rel=0.04)
    model = catalog["retention"](data=folder / "paralog-ks.csv", max_age=0.4)
    assert result.summary["mechanism"] == "A falling hazard"
    assert run(model, "verdict").summary["mechanism"] == "Excess of young pairs"


def test_sequences_open_in_the_paralog_and_tree_pages(result, folder):
    path = folder / "paralog-pairs.fasta"
    pairs = catalog["ka-ks"](data=path, pairing="consecutive", likelihood=False).run()
    assert pairs.summary["pairs"] == path.read_text().count(">") / 2 > 100
    for file, tree in (("single-copy.fasta", "sequence_tree"), ("family.fasta", "genes")):
        opened = catalog["distance-tree"](data=folder / file, distance="K80", bootstraps=0).run()
        assert robinson_foulds(opened.trees["estimate"], result.trees[tree]) == 0


def test_gene_trees_open_in_reconciliation(result, folder):
    model = catalog["reconciliation"](
        data=folder / "gene-trees.nwk", tree=folder / "species.nwk", allow_errors=False
    )
    opened = run(model, "collection").columns["families"]["duplications"]
    np.testing.assert_array_equal(opened, result.columns["gene_trees"]["duplications"])


def test_pillars_open_in_polyploid_loss(result, folder):
    opened = catalog["polyploid-loss"](
        pillars=folder / "pillars.txt",
        gene_orders=sorted(folder.glob("order-*.txt")),
        tree=folder / "polyploids.nwk",
    ).run(within=1.5)
    assert opened.summary["bias"] == pytest.approx(result.summary["bias"], abs=0.01)
    assert robinson_foulds(opened.trees["estimate"], subset(result.trees["species"], "ABCDE")) == 0


def test_expression_opens_in_its_pages(result, folder):
    opened = catalog["expression-tree"](
        data=folder / "expression.csv", tree=folder / "species.nwk", distance="constant-mu"
    ).run(within=1.5)
    assert robinson_foulds(opened.trees["estimate"], result.trees["expression_tree"]) == 0
    fates = catalog["duplicate-fate"](
        data=folder / "duplicates.csv",
        single_copy=folder / "single-copy.csv",
        assumed_noise=0.1,
        classifier="marginal",
    ).run()
    assert np.mean(fates.columns["fates"]["fate"] == result.columns["fates"]["fate"]) > 0.95


@pytest.mark.slow
def test_calibration():
    runs = [GenomeHistory(seed=seed).run().summary for seed in range(100, 120)]
    for name in ("wgd_count", "sequence_splits_missed", "expression_splits_missed", "mechanism"):
        print(name, Counter(found[name] for found in runs))
    for name in ("wgd_1_ks", "bias", "fixation", "true_accuracy_marginal", "true_accuracy_cdrom"):
        values = [found[name] for found in runs]
        print(name, np.round([np.mean(values), min(values), max(values)], 3))
    laws = [found["mechanism"] for found in runs]
    steady = [
        run(GenomeHistory(seed=seed, mechanism="exponential"), "law").summary["mechanism"]
        for seed in range(100, 120)
    ]
    print("Under constant loss", Counter(steady))
    assert laws.count("A falling hazard") >= 16 and "Constant loss" not in laws
    assert steady.count("Constant loss") + steady.count("Cannot tell") >= 16
    assert all(found["wgd_1_ks"] == pytest.approx(0.6, rel=0.03) for found in runs)
    assert not any(found["sequence_splits_missed"] for found in runs)
