import numpy as np
import pytest

from evoloom.ks import KsMixture, Peak, detect_wgds, ks_histogram, simulate_ks
from tests.ks.calibration import SCENARIOS, counts

NULLS = ["exponential loss", "power-law loss", "exponential, saturated", "power law, saturated"]


@pytest.mark.parametrize(("file", "known"), [("ks/Ash_KS.txt", 2), ("ks/Grape_KS.txt", 1)])
@pytest.mark.parametrize("window", [(0.01, 3), (0.01, 2), (0.05, 5)])
def test_finds_the_known_polyploidies(data_file, file, known, window):
    assert len(detect_wgds(ks_histogram(np.loadtxt(data_file(file)), window=window)).wgds) == known


def test_no_wgd_is_found_where_there_was_none():
    assert np.mean([counts(name, 5000, 30) == 0 for name in NULLS]) >= 0.95


def test_a_peak_with_a_fifth_of_the_pairs_is_found():
    assert np.mean(counts("peak of 20%", 5000, 60) == 1) >= 0.9


@pytest.mark.parametrize("name", ["young peak", "heavy-tailed peak", "two peaks", "three peaks"])
def test_a_large_sample_does_not_split_or_invent_peaks(name):
    assert (counts(name, 70_000, 5) == SCENARIOS[name][0]).all()


@pytest.mark.parametrize("cut", [(0, 1.5), (0.1, 3), (0.2, 1)])
def test_the_edge_of_an_already_filtered_file_is_no_peak(cut):
    ks = simulate_ks(20_000, rate=0.7, rng=np.random.default_rng(0))
    result = KsMixture(data=ks[(ks > cut[0]) & (ks < cut[1])], bootstraps=0).run()
    assert result.summary["wgd_count"] == 0
    assert result.summary["background_rate"] == pytest.approx(0.7, abs=0.12)


def test_an_old_peak_is_reported_but_not_counted():
    bins = ks_histogram(simulate_ks(5000, [Peak(2.1, 0.15, 0.3)], rng=np.random.default_rng(0)))
    assert [bump.verdict for bump in detect_wgds(bins).bumps] == ["too old to tell from saturation"]
    assert len(detect_wgds(bins, oldest=2.5).wgds) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NULLS, "peak of 20%"])
def test_calibration(name):
    right = np.mean(counts(name, 5000, 400, seed=11) == SCENARIOS[name][0])
    assert right >= (0.95 if name in NULLS else 0.9)
