import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoloom.core.errors import InputError
from evoloom.expression import (
    DuplicateFate,
    Triplets,
    classify_fates,
    classify_shifts,
    simulate_single_copy,
    simulate_textbook,
    simulate_triplets,
)
from evoloom.expression.fates import marginal, network
from evoloom.expression.fates.readers import read_duplicates
from evoloom.expression.fates.triplets import OPTIMA


@pytest.fixture
def cloud(data_file):
    return lambda name: data_file(f"duplicate-expression/cloud/{name}")


def cdrom_counts(**values):
    result = DuplicateFate(**values).run(within=0.025)
    counts = (
        result.tables["distances"]
        .fate.value_counts(sort=False)
        .reindex(result.tables["by_cutoff"].fate.unique())
    )
    return result.summary["cutoff"], counts.fillna(0).tolist()


@pytest.mark.parametrize(
    ("settings", "cutoff", "counts"),
    [
        ({}, 0.97215706787, [88, 23, 28, 8, 17]),
        ({"cutoff_rule": "iqr"}, 1.13002200746, [142, 8, 10, 3, 1]),
        ({"cutoff_rule": "sd"}, 1.03403208815, [115, 18, 18, 2, 11]),
        ({"cutoff_rule": "two-sd"}, 1.26144883016, [162, 1, 1, 0, 0]),
        ({"cutoff_rule": "quartile"}, 0.97374703863, [89, 23, 27, 8, 17]),
        ({"relative": False}, 114.972896355, [96, 10, 10, 0, 48]),
    ],
)
def test_cdrom_on_its_own_example(data_file, settings, cutoff, counts):
    # From the CDROM package.
    names = {
        "data": "human_chicken_dups",
        "single_copy": "human_chicken_singles",
        "expression": "human_expr",
        "outgroup_expression": "chicken_expr",
    }
    files = {
        key: data_file(f"duplicate-expression/cdrom/{name}.txt") for key, name in names.items()
    }
    assert cdrom_counts(**files, **settings) == (pytest.approx(cutoff, rel=1e-9), counts)


def test_drosophila(cloud):
    # From an independent calculation.
    found = cdrom_counts(data=cloud("DuplicateData"), single_copy=cloud("SingleData"))
    assert found == (pytest.approx(0.28410204), [52, 16, 166, 3, 43])
    plain = classify_fates(read_duplicates(cloud("DuplicateData")).triplets, noise=0, censor=False)
    assert np.bincount(plain.fates).tolist() == [44, 15, 152, 30, 39]


def test_cloud_test_set(cloud):
    triplets = read_duplicates(cloud("Testing.data")).triplets
    calls = classify_fates(triplets)
    expected = [-36.603, -36.497, -41.957, -37.269, -41.360]  # an independent calculation
    np.testing.assert_allclose(calls.log_marginals[0], expected, atol=1e-3)
    assert calls.noise == 0 and np.mean(calls.fates == triplets.fates) >= 0.93
    assert np.median(abs(calls.parameters - triplets.parameters)[:, :3]) < 0.2
    noisy = classify_fates(triplets.measured(0.28, np.random.default_rng(1)))
    assert noisy.noise == pytest.approx(0.28, abs=0.04)
    assert np.mean(noisy.fates == triplets.fates) >= 0.88


def test_simulator_has_clouds_mean_and_covariance():
    triplets = simulate_triplets(40_000, 1, np.random.default_rng(2), ages=np.full(40_000, 0.05))
    optima, (pull, diffusion) = triplets.parameters[:, :3, 0], 10 ** triplets.parameters[:, 3:, 0].T
    kept = np.exp(-0.05 * pull)[:, None]
    scores = (triplets.values[..., 0] - (1 - kept) * optima - kept * optima[:, 2:]) / np.sqrt(
        diffusion / (2 * pull)
    )[:, None]
    sisters, outgroup = np.mean(kept**2), np.mean(np.exp(-2 * pull))
    expected = [[1, sisters, outgroup], [sisters, 1, outgroup], [outgroup, outgroup, 1]]
    np.testing.assert_allclose(scores.T @ scores / 40_000, expected, atol=0.02)
    halved = optima[triplets.fates == 3]
    np.testing.assert_allclose(halved[:, 2], halved[:, :2].mean(axis=1))


@pytest.mark.parametrize("zeros", [(0, 0, 0), (0, 1, 0), (1, 0, 1), (1, 1, 1)])
def test_likelihoods_match_counting_simulations(zeros):
    zeros, point, limit, half = np.array(zeros, bool), np.array([-0.8, -1.0, -0.7]), -1.5, 0.15
    rng, count = np.random.default_rng(3), 1_000_000
    triplet = Triplets(point[None, :, None], np.array([0.4]), zeros[None, :, None])
    found = marginal._integrate(triplet, 0.4, limit, np.ones((1, 1), bool))[0, 0, :, 0]
    drawn = simulate_triplets(count, 1, rng, ages=np.full(count, 0.4)).measured(0.4, rng)
    values = drawn.values[..., 0]
    hits = np.bincount(
        drawn.fates[np.where(zeros, values < limit, abs(values - point) < half).all(axis=1)]
    )
    expected = found * count / len(OPTIMA) * (2 * half) ** (~zeros).sum()
    assert (abs(hits - expected) < 3.5 * np.sqrt(expected) + 0.04 * expected).all()


def test_censoring_helps_and_probabilities_stay_honest():
    rng = np.random.default_rng(4)
    triplets = simulate_triplets(300, 4, rng).measured(0.2, rng, limit=-2)
    censored, tied = (classify_fates(triplets, 0.2, censor) for censor in (True, False))
    rows = np.arange(300), triplets.fates
    assert (
        np.log(censored.probabilities[rows]).mean()
        > np.log(tied.probabilities[rows] + 1e-9).mean() + 0.05
    )
    right = np.mean(censored.fates == triplets.fates)
    assert censored.probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.06)


@given(st.integers(0, 1000))
def test_swapping_the_copies_swaps_their_fates_and_gaps_are_skipped(seed):
    triplets = simulate_triplets(1, 3, np.random.default_rng(seed))
    expected = classify_fates(Triplets(triplets.values[..., :2], triplets.ages), 0.1).log_marginals
    swapped = triplets.values[:, [1, 0, 2]]
    swapped[0, 0, 2] = np.nan
    found = classify_fates(Triplets(swapped, triplets.ages), 0.1).log_marginals
    np.testing.assert_allclose(found[:, [0, 2, 1, 3, 4]], expected, atol=1e-5)


def test_features_follow_their_definition():
    rng = np.random.default_rng(5)
    triplets, single = simulate_triplets(5, 6, rng), simulate_single_copy(200, 6, rng)
    features = network.cloud_features(triplets, single)
    usual = np.linalg.norm(single[:, 0] - single[:, 1], axis=1)
    distance = np.linalg.norm(triplets.values[2, 0] - triplets.values[2, 1])
    moments = [np.mean(((usual - distance) / usual.max()) ** j) for j in range(1, 9)]
    assert features.shape == (5, 4 * 6 + 84) and features[2, 25] == pytest.approx(distance)
    np.testing.assert_allclose(features[2, 36:45], [np.mean(usual < distance), *moments])


def test_network_learns_and_is_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "user_cache_path", lambda name: tmp_path)
    model = DuplicateFate(
        classifier="network", simulator="cloud", training=30_000, assumed_noise=0.1
    )
    first = model.run().summary
    monkeypatch.setattr(network, "train_network", None)
    assert model.run().summary == first
    assert (
        first["true_accuracy_marginal"]
        > first["true_accuracy_network"]
        > first["true_accuracy_cdrom"]
        > 25
    )


@pytest.mark.slow
def test_default_network_on_fresh_simulations():
    fresh = simulate_triplets(20_000, 6, np.random.default_rng(6))
    probabilities, parameters = network.train_network(6, DuplicateFate.training).predict(fresh)
    accuracy = np.mean(probabilities.argmax(axis=1) == fresh.fates)
    error = np.sqrt(((parameters - fresh.parameters) ** 2).mean(axis=(0, 2)))
    print(accuracy, error)
    assert accuracy >= 0.67 and (error < fresh.parameters.std(axis=(0, 2))).all()


def test_bad_files_are_named():
    table = pd.DataFrame({"TPC": [0.2, 0.9], "TPCA": 0.5, "eP1": 1.0, "eC1": 2.0, "eA1": [3.0, -1]})
    with pytest.raises(InputError, match="line 2, TPC"):
        read_duplicates(table)
    with pytest.raises(InputError, match=r"line 2, eA1.*negative"):
        read_duplicates(table.assign(TPCA=1))
    with pytest.raises(InputError, match="add an expression table"):
        DuplicateFate(data=pd.DataFrame({"Parent": ["a"], "Child": ["b"], "Outgroup": ["c"]})).run()


def test_clouds_columns_are_found_in_any_order_and_spelling():
    table = pd.DataFrame({"E A1": [100.0], "tpca": 2, "EP_1": 1.0, "tpc": 1, "ec1": 10.0})
    triplets = read_duplicates(table).triplets
    np.testing.assert_allclose(triplets.values.ravel(), [0, 1, 2], atol=1e-4)
    assert triplets.ages.tolist() == [0.5]


def textbook(count, tissues, seed):
    rng = np.random.default_rng(seed)
    unchanged = simulate_textbook(300, tissues, rng, np.zeros(300, int)).measured(0.1, rng)
    return simulate_textbook(count, tissues, rng).measured(0.1, rng).raw, unchanged.raw[:, 1:]


@given(st.integers(0, 1000), st.sampled_from([1, 2, 6, 40]))
@settings(max_examples=6)
def test_unordered_copies_may_be_swapped_and_units_changed(seed, tissues):
    raw, single_copy = textbook(20, tissues, seed)
    expected = classify_shifts(raw, single_copy, symmetric=True).probabilities
    raw[:7], expected[:7] = raw[:7, [1, 0, 2]], expected[:7, [0, 2, 1, 3, 4]]
    found = classify_shifts(1000 * raw, 1000 * single_copy, symmetric=True).probabilities
    np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_allclose(found.sum(axis=1), 1)


@pytest.fixture
def gene_lists():
    """CDROM's four tables for copies a0…, b0… and outgroup genes o0…; o3 has no expression."""
    raw, single_copy = textbook(40, 3, 1)

    def table(**blocks):
        frames = (pd.DataFrame(v).rename(index=f"{k}{{}}".format) for k, v in blocks.items())
        return pd.concat(frames).set_axis(["Liver", "Skin", "Eye"], axis=1)

    def names(count, **prefixes):
        return pd.DataFrame({k: [f"{p}{i}" for i in range(count)] for k, p in prefixes.items()})

    return {
        "data": names(40, copy1="a", copy2="b", outgroup="o"),
        "single_copy": names(300, own="s", other="t"),
        "expression": table(a=raw[:, 0], b=raw[:, 1], s=single_copy[:, 0]),
        "outgroup_expression": table(o=raw[:, 2], t=single_copy[:, 1]).drop("o3"),
        "assumed_noise": 0.1,
    }


def test_a_fate_that_never_occurs_has_no_row_of_percentages(cloud):
    result = DuplicateFate(data=cloud("DuplicateData"), single_copy=cloud("SingleData")).run()
    rows = result.tables["agreement_cdrom"].groupby("fate").percent.sum()
    assert set(rows.index) == set(result.tables["fates"].fate) and len(rows) < 5
    np.testing.assert_allclose(rows, 100, atol=2.5)  # five cells, each rounded


def test_results_keep_the_users_names(gene_lists):
    result = DuplicateFate(**gene_lists, gene="B7").run()
    fates = result.tables["fates"]
    assert result.chosen["gene"] == "a7/b7" and "b7" in result.choices["gene"]
    for table in ("profile", "parameters"):
        assert result.tables[table].tissue.unique().tolist() == ["Liver", "Skin", "Eye"]
    assert {"First copy is new", "Second copy is new"} <= set(fates.fate)
    assert not any(word in fates.to_csv().lower() for word in ("parent", "child"))
    ordered = DuplicateFate(**gene_lists, copies="ordered").run().tables["fates"]
    assert "Child is new" in set(ordered.fate)


@pytest.mark.parametrize("classifier", ["shifts", "marginal", "cdrom"])
def test_the_unclassified_have_no_probabilities_and_agree_with_nothing(gene_lists, classifier):
    result = DuplicateFate(**gene_lists, classifier=classifier, gene="a1").run()
    fates = result.tables["fates"]
    assert fates.fate[3] == "Unclassified" and fates.filter(like="p_").loc[3].isna().all()
    others = fates.drop(3)
    rival = others.shifts if classifier == "cdrom" else others.cdrom
    assert result.summary["agreement"] == pytest.approx(100 * (others.fate == rival).mean())
    belief = result.tables["probabilities"]
    assert (
        belief.classifier.nunique() == 1
        and belief.fate[belief.probability.idxmax()] == fates.fate[1]
    )


def test_a_few_duplicates_alone_are_judged_by_an_assumed_drift():
    genes = ("Parent", "Child", "Ancestor")
    columns = [f"{gene}_{tissue}" for gene in genes for tissue in ("Liver", "Skin", "Eye", "Lung")]
    ancestor = [50, 80, 20, 40]
    rows = [[55, 70, 22, 41, 45, 90, 18, 35], [50, 80, 0, 0, 0, 0, 20, 40]]
    table = pd.DataFrame([row + ancestor for row in rows], columns=columns)
    result = DuplicateFate(data=table, assumed_noise=0.1).run()
    assert result.tables["fates"].fate.tolist() == ["Conserved", "Subfunctionalized"]
    assert any("assumed" in note for note in result.notes)
