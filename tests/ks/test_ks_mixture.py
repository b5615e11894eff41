from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evoloom import InputError
from evoloom.ks import (
    KsMixture,
    Peak,
    adjusted_divergence,
    bootstrap_mixture,
    extra_peak_p_value,
    fit_gaussian_mixtures,
    fit_mixtures,
    ks_histogram,
    read_ks,
    select_duplications,
    simulate_ks,
)

# Log-likelihoods for 0, 1, 2, … lognormals, from an independent quasi-Newton fit with 20 starts.
REFERENCE = {
    "ks/Ash_KS.txt": [-84497.40, -81895.63, -81468.18, -81447.76, -81429.31],
    "ks/Grape_KS.txt": [-35022.44, -34590.66, -34516.76, -34504.02],
}


def sample(pairs=5000, seed=0, peaks=((0.7, 0.25, 0.3),)):
    return simulate_ks(pairs, [Peak(*peak) for peak in peaks], rng=np.random.default_rng(seed))


@pytest.mark.parametrize("file", REFERENCE)
def test_reaches_the_reference_likelihoods(data_file, file):
    fits = fit_mixtures(ks_histogram(np.loadtxt(data_file(file))))
    for peaks, expected in enumerate(REFERENCE[file]):
        assert fits[peaks].log_likelihood > expected - 0.006
        if peaks <= 2:
            assert fits[peaks].log_likelihood == pytest.approx(expected, abs=0.006)


def test_ash_has_peaks_at_023_and_070(data_file):
    result = KsMixture(data=data_file("ks/Ash_KS.txt")).run()
    components = result.tables["components"]
    assert result.summary["wgd_count"] == 2
    assert result.summary["bic"] == pytest.approx(163004.5, abs=0.06)
    assert components["mode"].tolist() == pytest.approx([0.232, 0.696], abs=6e-4)
    assert components["sigma"].tolist() == pytest.approx([0.25, 0.22], abs=6e-3)


def test_a_file_that_was_cut_at_two_is_fitted_up_to_two(data_file):
    result = KsMixture(data=data_file("ks/gmax_ks.rda"), peaks=3, bootstraps=0).run()
    assert result.summary["log_likelihood"] == pytest.approx(-351680.76, abs=0.01)
    assert result.tables["components"]["mode"].tolist() == pytest.approx(
        [0.101, 0.589, 1.837], abs=2e-3
    )
    assert result.summary["wgd_count"] == 2


def test_the_likelihood_is_that_of_truncated_scipy_distributions():
    histogram = ks_histogram(sample())
    fit = fit_mixtures(histogram, 1)[1]
    laws = stats.expon(scale=1 / fit.rates[0]), stats.lognorm(fit.sigmas[0], scale=fit.medians[0])
    masses = [np.diff(law.cdf(histogram.edges)) for law in laws]
    chances = sum(w * m / m.sum() for w, m in zip(fit.parameters[:, 0], masses, strict=True))
    assert fit.log_likelihood == pytest.approx(histogram.counts @ np.log(chances), abs=1e-4)


def test_recovers_simulated_parameters():
    fit = fit_mixtures(ks_histogram(sample(200_000, peaks=[(0.2, 0.3, 0.3), (1.0, 0.2, 0.2)])), 2)[
        2
    ]
    assert fit.medians == pytest.approx([0.2, 1.0], rel=0.01)
    assert fit.sigmas == pytest.approx([0.3, 0.2], rel=0.03)
    assert fit.weights == pytest.approx([0.3, 0.2], rel=0.03)
    assert fit.rates == pytest.approx([1.5], rel=0.03)


@given(st.integers(0, 10_000), st.integers(25, 3000), st.booleans())
def test_weights_equal_repeats_and_more_components_never_fit_worse(seed, pairs, background):
    ks = sample(pairs, seed)
    weights = np.random.default_rng(seed).integers(1, 4, pairs)
    weighted, repeated = (
        [
            fit.log_likelihood
            for fit in fit_mixtures(bins, 3, background=background, starts=4).values()
        ]
        for bins in (ks_histogram(ks, weights), ks_histogram(np.repeat(ks, weights)))
    )
    assert weighted == repeated
    assert (np.diff(weighted) > -1e-3).all()


def test_intervals_cover_the_true_mode():
    covered = 0
    for seed in range(60):
        found = select_duplications(read_ks(sample(2000, seed)))
        fit = fit_mixtures(found.histogram, 1, starts=6)[1]
        refits = bootstrap_mixture(fit, found, 100, np.random.default_rng(seed))
        low, high = np.quantile([refit.modes[0] for refit in refits], [0.025, 0.975])
        covered += low < 0.7 * np.exp(-(0.25**2)) < high
    assert covered >= 51  # 57 expected, with a standard deviation of 1.7


def test_resampling_families_allows_for_pairs_that_vary_together():
    ks = sample(1000)
    spreads = []
    for family in (np.arange(8000), np.arange(8000) // 8):
        table = {"Ks": np.repeat(ks, 8), "Family": family, "Node": np.arange(8000)}
        found = select_duplications(read_ks(table))
        fit = fit_mixtures(found.histogram, 1)[1]
        refits = bootstrap_mixture(fit, found, 200, np.random.default_rng(0))
        spreads.append(np.std([refit.modes[0] for refit in refits]))
    assert spreads[1] / spreads[0] == pytest.approx(np.sqrt(8), rel=0.3)


def test_the_test_for_another_component_rejects_only_when_one_is_missing():
    rng = np.random.default_rng(0)
    fits = [fit_mixtures(ks_histogram(sample(seed=seed)), 1, starts=6) for seed in range(12)]
    assert extra_peak_p_value(fits[0][0], 39, rng) == 1 / 40
    assert sum(extra_peak_p_value(fit[1], 19, rng) <= 0.05 for fit in fits) <= 2


def test_gaussian_mixtures_match_scikit_learn_on_arabidopsis(data_file):
    # wgd keeps repeated pairs. The values are scikit-learn's at a tolerance of 1e-8.
    pairs = replace(read_ks(data_file("ks/ath.ks_anchors.tsv")), pair=None)
    found = select_duplications(pairs, (1e-9, 5), "averaged", shortest_alignment=300)
    fits = fit_gaussian_mixtures(found.ks, found.weights)
    assert (found.ks.size, round(found.weights.sum())) == (4159, 3234)
    scores = [fit.log_likelihood for fit in fits.values()]
    assert scores[:3] == pytest.approx([-4056.45, -3233.89, -2958.46], abs=0.15)
    assert scores[3] > -2931.94 - 0.15 and scores[4] > -2923.42 - 0.15


def test_gaussian_mixtures_overcount_where_ours_finds_nothing():
    summary = KsMixture(wgd_share=0, bootstraps=0).run().summary
    assert (summary["wgd_count"], summary["peaks"]) == (0, 0)
    assert summary["gaussian_components"] >= 3


def test_dates_rate_adjustment_and_overlay():
    rng = np.random.default_rng(0)
    orthologs = [mode * np.exp(0.04) * rng.lognormal(0, 0.2, 20_000) for mode in (0.5, 1.2, 1.1)]
    result = KsMixture(
        data=sample(20_000, peaks=[(0.2, 0.25, 0.3), (1.0, 0.2, 0.2)]),
        synonymous_rates=(4e-9, 6e-9),
        orthologs=orthologs,
        others=[sample(peaks=[])],
        bootstraps=40,
    ).run()
    wgds = result.tables["wgds"]
    assert wgds["million_years"].tolist() == pytest.approx((wgds["median"] * 100).tolist())
    assert (wgds["youngest"] < wgds["median"] / 0.012).all()
    assert (wgds["oldest"] > wgds["median"] / 0.008).all()
    assert result.summary["divergence"] == pytest.approx(0.6, abs=0.02)
    assert wgds["shared_with_sister"].tolist() == [False, True]
    assert result.tables["species"]["wgd_count"].tolist() == [2, 0]


def test_only_a_bootstrap_at_one_rate_is_called_a_95_percent_interval():
    def date(rates, bootstraps):
        model = KsMixture(synonymous_rates=rates, bootstraps=bootstraps)
        return model.run_with(model.values(), model.read_data(), only=["events"]).details[
            "wgd_1_age"
        ]

    assert date((6.5e-9,), 0).interval is None
    assert date((6.5e-9,), 20).interval and not date((6.5e-9,), 20).interval_label
    assert date((5e-9, 7e-9), 20).interval_label == "range over the rates"


def test_the_age_shown_is_the_sliders_unless_the_mode_is_asked_for():
    age = KsMixture(bootstraps=0).run().details["wgd_1_ks"]
    assert (age.truth, age.value) == (0.7, pytest.approx(0.7, rel=0.04))
    result = KsMixture(bootstraps=0, dating="mode").run()
    assert result.details["wgd_1_ks"].truth == pytest.approx(0.7 * np.exp(-(0.25**2)))
    assert result.summary["wgd_1_ks"] == result.tables["components"]["mode"][0]


def test_the_pairs_of_a_peak_are_those_that_it_made():
    ks = sample(peaks=[(1.2, 0.15, 0.4)])
    members = KsMixture(data=ks, bootstraps=0).run().tables["pairs_of_wgd_1"]
    assert np.array_equal(members["ks"], ks[members["row"] - 1])
    from_the_peak = members["row"] > 3000
    assert from_the_peak.sum() > 0.9 * 2000
    assert from_the_peak.mean() == pytest.approx(members["probability"].mean(), abs=0.03)


def test_a_peak_that_is_lower_than_its_background_says_why_it_lists_no_pairs():
    ks = simulate_ks(50_000, [Peak(0.5, 0.25, 0.07)], rng=np.random.default_rng(1))
    low = KsMixture(data=ks, bootstraps=0).run(within=1)
    assert low.tables["pairs_of_wgd_1"].empty
    assert any("pairs for “WGD 1” is empty" in note for note in low.notes)
    assert not any("is empty" in note for note in KsMixture(bootstraps=0).run(within=1).notes)


def test_bad_input_is_refused_by_name():
    with pytest.raises(InputError, match="negative length"):
        adjusted_divergence(0.2, 0.5, 1.0)
    with pytest.raises(InputError, match="a fit needs 20"):
        KsMixture(data=np.array([0.1, 0.2, 7.0])).run()
    with pytest.raises(InputError, match="add up to more"):
        KsMixture(wgd_share=0.8, second_share=0.5).run()
