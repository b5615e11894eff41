"""The verdicts, dates and intervals of the Ks pages, on data that they did not assume.

Each trial runs small, and at the size that the manual reports under `pytest -m slow -s`.
"""

from collections import Counter

import numpy as np
import pytest

from evoloom.ks import KsMixture, KsPopulation, detect_wgds, ks_histogram
from tests.ks.genomes import counted, steady_ages, with_alleles, with_wgd
from tests.trials import sizes

RATE = 6.5e-9


def streams(runs, *keys):
    return [np.random.default_rng([2027, *keys, run]) for run in range(runs)]


def stages(model, *names):
    return model.run_with(model.values(), model.read_data(), only=names)


def wgds(ks):
    return detect_wgds(ks_histogram(ks)).wgds


@sizes(2, 40)
@pytest.mark.parametrize("age", [0.1, 0.2, 0.4, 0.8, 1.3])
@pytest.mark.parametrize(
    "genome", [{}, {"sites": (80, 200)}, {"pairs": 60_000}], ids=["usual", "short", "large"]
)
def test_dates_are_within_five_percent_when_gene_rates_vary(runs, age, genome):
    found = [wgds(with_wgd(age, rng, **genome)) for rng in streams(runs, 1, int(10 * age))]
    ratios = np.array([one[0].median / age for one in found if len(one) == 1])
    within = np.count_nonzero(np.abs(ratios - 1) < 0.05)
    print(f"\n{age} {genome}: one WGD in {ratios.size}, within 5% in {within} of {runs}", end="")
    print(f"; mean {ratios.mean():.3f}")
    assert within >= 0.9 * runs


@sizes(6, 100)
@pytest.mark.parametrize(
    "settings", [{}, {"loss": "power", "wgd_ks": 0.25}], ids=["usual", "power"]
)
def test_the_date_of_a_simulation_is_in_its_interval(runs, settings):
    covered = 0
    for seed in range(1000, 1000 + runs):
        model = KsMixture(seed=seed, synonymous_rates=(RATE,), **settings)
        date = stages(model, "events").details["wgd_1_age"]
        assert date.truth == pytest.approx(model.wgd_ks / (2e6 * RATE))
        covered += date.interval[0] < date.truth < date.interval[1]
    print(f"\n{settings}: covered in {covered} of {runs}")
    assert covered >= int(0.9 * runs)


@pytest.mark.slow
def test_intervals_for_the_median_ks_when_gene_rates_vary():
    """The interval is of the median Ks, which gamma-distributed rates put just below the age."""
    median = np.median(counted(np.full(1_000_000, 0.4), np.random.default_rng(0)))
    runs = [stages(KsMixture(data=with_wgd(0.4, rng)), "events") for rng in streams(60, 2)]
    low, high = np.transpose([run.details["wgd_1_ks"].interval for run in runs])
    of_median, of_age = (np.count_nonzero((low < x) & (x < high)) for x in (median, 0.4))
    print(f"\nOf 60, the median ({median:.4f}) is covered in {of_median} and the age in {of_age}")
    assert of_median >= 51


@sizes(4, 40)
@pytest.mark.parametrize("divergence", [0.02, 0.05, 0.06])
def test_a_spike_of_alleles_is_no_wgd(runs, divergence):
    called = sum(bool(wgds(with_alleles(divergence, rng))) for rng in streams(runs, 3))
    print(f"\nAlleles at {divergence}: called in {called} of {runs}")
    assert called <= 0.05 * runs


def test_a_peak_as_young_as_alleles_is_left_to_the_user():
    ks = with_alleles(0.055, np.random.default_rng(0), share=0.4)
    result = stages(KsMixture(data=ks, bootstraps=0), "events")
    assert (result.summary["wgd_count"], result.details["wgd_count"].status) == (0, "at least")
    assert any("Youngest peak to count" in note for note in result.notes)
    lowered = stages(KsMixture(data=ks, bootstraps=0, youngest_wgd=0.02), "events")
    assert lowered.summary["wgd_1_ks"] == pytest.approx(0.055, rel=0.05)


@sizes(1, 15)
@pytest.mark.parametrize("cut", [0.05, 0.075, 0.125, 0.2, 0.555, 1.0])
@pytest.mark.parametrize("pairs", [3000, 60_000])
def test_a_cut_is_no_wgd(runs, cut, pairs):
    for rng in streams(runs, 4):
        ks = counted(steady_ages(pairs, rng), rng)
        model = KsMixture(data=ks[ks <= cut], bootstraps=0)
        assert stages(model, "events").summary["wgd_count"] == 0


@sizes(2, 30)
def test_a_filter_on_identity_is_marked_as_a_possible_cause(runs):
    """Pairs past an age are not recognised, and noise in Ks blurs that edge into a shoulder."""
    called = unmarked = 0
    for rng in streams(runs, 5):
        ages = np.append(rng.exponential(0.03, 1500), rng.exponential(0.3, 6000))
        found = wgds(counted(ages[ages < 0.6], rng))
        called, unmarked = called + bool(found), unmarked + any(not w.trailing for w in found)
    print(f"\nCalled in {called} of {runs}, without the mark in {unmarked}")
    assert unmarked <= 0.1 * runs
    page = KsMixture(data=counted(ages[ages < 0.6], rng), bootstraps=0).run()
    assert page.details["wgd_count"].status == "at most"


@sizes(1, 60)
def test_the_populations_intervals_cover_its_simulation(runs):
    covered = Counter()
    for seed in range(900, 900 + runs):
        result = KsPopulation(wgds=2, fit_simulation=True, seed=seed).run()
        for name, found in result.details.items():
            if found.truth is not None:
                low, high = found.interval or (0, np.inf)
                covered[name] += low <= found.truth <= high
    print(f"\nOf {runs}: {dict(covered)}")
    assert len(covered) == 7 and min(covered.values()) >= int(0.88 * runs)


@sizes(1, 15)
@pytest.mark.parametrize("age", [0.33, 0.8])
def test_the_population_places_a_wgd_under_another_law_of_loss(runs, age):
    covered = 0
    for rng in streams(runs, 6):
        found = KsPopulation(data=with_wgd(age, rng)).run().details
        covered += found["wgd_1_ks"].interval[0] < age < found["wgd_1_ks"].interval[1]
        for one in found.values():
            assert not one.interval or one.interval[0] - 1e-9 <= one.value <= one.interval[1] + 1e-9
    print(f"\n{age}: covered in {covered} of {runs}")
    assert covered >= 0.85 * runs


def test_exponential_loss_gives_no_birth_rate():
    rng = np.random.default_rng(0)
    found = KsPopulation(data=counted(rng.exponential(1 / 3, 7000), rng)).run()
    assert found.details["fitted_birth_rate"].status == "undetermined"
