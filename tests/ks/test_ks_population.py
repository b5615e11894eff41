"""Unless a test says otherwise, expected values come from an independent calculation."""

import numpy as np
import pandas as pd
import pytest

from evoloom.ks import KsPopulation, Polyploidy, Population, fit_population

ARABIDOPSIS = Population(
    0.03, 0.7, (Polyploidy(31, 0.9), Polyploidy(20, 0.65), Polyploidy(7, 0.85))
)


def test_check_values():
    retained, measured = ARABIDOPSIS.retained().sum(axis=1), ARABIDOPSIS.measured().sum(axis=0)
    assert retained == pytest.approx([0.453292, 0.053779, 0.200547, 0.326152], abs=6e-7)
    assert [measured[0], measured[7], measured.sum()] == pytest.approx(
        [0.0310346, 0.0654368, 1.028095], abs=6e-7
    )
    assert KsPopulation().run().summary["true_genes"] == 20338


def test_without_loss_the_genome_grows_geometrically_and_triples():
    assert 1 + Population(0.03, 0).retained().sum() == pytest.approx(1.03**50)
    assert 1 + Population(0, 0, (Polyploidy(9, 0, 2),)).retained().sum() == pytest.approx(3)


def test_agrees_with_genes_simulated_one_by_one():
    rng, founders = np.random.default_rng(0), 100_000
    age, decay = np.empty(0), np.empty(0)
    events = {51 - wgd.age: wgd.decay for wgd in ARABIDOPSIS.wgds}
    for time in range(1, 51):
        genes = founders + age.size
        kept = rng.random(age.size) < (age / (age + 1)) ** decay
        new = np.repeat(
            [0.7, events.get(time, 0)], [rng.binomial(genes, 0.03), genes * (time in events)]
        )
        age, decay = np.append(age[kept] + 1, np.ones(new.size)), np.append(decay[kept], new)
    seen = np.bincount(rng.poisson(age))[:51]
    expected = founders * ARABIDOPSIS.measured().sum(axis=0)
    assert (np.abs(seen - expected) < 4.5 * np.sqrt(expected)).all()


def test_recovers_a_simulated_history():
    truth = Population(0.02, 0.8, (Polyploidy(5, 0.9), Polyploidy(18, 0.6)), noise=0.6)
    counts = np.random.default_rng(0).poisson(1e5 * truth.measured().sum(axis=0)[1:40])
    fit = fit_population(counts.astype(float), [1, 1])
    assert [wgd.age for wgd in fit.population.wgds] == [5, 18]
    for index, value in enumerate([0.02, 0.6, 0.8, 0.9, 0.6]):
        low, high = fit.interval(index)
        assert low < value < high


def test_the_number_of_genes_narrows_the_birth_rate():
    truth = Population(0.02, 0.8, (Polyploidy(9, 0.9),))
    counts = np.random.default_rng(0).poisson(1e4 * truth.measured().sum(axis=0)[1:40]) * 1.0
    genes = 1e4 * (1 + truth.retained().sum())
    free, told = (fit_population(counts, [1], genes=known).interval(0) for known in (None, genes))
    assert told[0] < 0.02 < told[1] and np.ptp(told) < np.ptp(free) / 2


def test_each_class_of_genes_gets_its_own_decay():
    rng, parts = np.random.default_rng(0), []
    for name, decay in (("kinases", 0.4), ("enzymes", 1.2)):
        mean = 3e5 * Population(0.02, decay, (Polyploidy(8, 0.8),)).measured().sum(axis=0)[1:]
        ks = np.repeat(np.arange(1, 51) / 10, rng.poisson(mean))
        parts.append(pd.DataFrame({"Ks": ks + rng.uniform(-0.049, 0.049, ks.size), "class": name}))
    classes = KsPopulation(data=pd.concat(parts, ignore_index=True), wgds=1).run().tables["classes"]
    decays = classes.query("source == 'Small-scale'").set_index("gene_class")["decay"]
    assert [decays["kinases"], decays["enzymes"]] == pytest.approx([0.4, 1.2], abs=0.1)


def test_places_the_two_polyploidies_of_ash(data_file):
    summary = KsPopulation(data=data_file("ks/Ash_KS.txt"), step_size=0.05).run().summary
    assert [summary["wgd_1_ks"], summary["wgd_2_ks"]] == pytest.approx([0.25, 0.73], abs=0.06)


def test_a_peak_that_the_fit_passes_over_is_reported(data_file):
    # Soybean's younger WGD is at Ks 0.1 to 0.15 (Schmutz et al. 2010), in the first coarse class.
    coarse, fine = (
        KsPopulation(data=data_file("ks/gmax_ks.rda"), step_size=step).run() for step in (0.1, 0.05)
    )
    assert any("a peak at 0.11" in note for note in coarse.notes)
    assert fine.summary["wgd_1_ks"] <= 0.15
    assert not any("a peak at" in note for note in fine.notes)


def test_a_file_cut_at_its_young_end_gives_the_same_history():
    mean = 300_000 * Population(wgds=(Polyploidy(12, 0.8),)).measured().sum(axis=0)[1:]
    ks = np.repeat(0.1 * np.arange(1, 51), mean.round().astype(int))
    ks += np.random.default_rng(0).uniform(-0.05, 0.05, ks.size)
    summary = KsPopulation(data=ks[ks > 0.2], wgds=1).run().summary
    assert summary["wgd_1_ks"] == 1.2
    assert summary["fitted_decay"] == pytest.approx(0.7, abs=0.02)


def test_counting_every_duplication_ten_times_does_not_narrow_the_intervals():
    mean = 30_000 * Population().measured().sum(axis=0)[1:40]
    counts = np.random.default_rng(0).poisson(mean).astype(float)
    once, repeated = (fit_population(times * counts, []) for times in (1, 10))
    ratio = np.ptp(repeated.interval(2)) / np.ptp(once.interval(2))
    assert ratio == pytest.approx(np.sqrt(once.misfit), rel=0.1)
