"""Work that is cut into tasks adds up to the whole, and shows itself as it goes."""

import numpy as np
import pytest

from evoloom import QUICK, networks
from evoloom.core.parallel import seeded_lots
from evoloom.networks import duplication
from evoloom.networks.population import founder_draws


def test_unequal_lots_of_networks_count_by_their_sizes(monkeypatch):
    def risk(count, rng):
        return np.array(networks.duplication_risk(count, 6, 0.75, rng))

    first, second = (risk(*lot) for lot in seeded_lots(50, 40, np.random.default_rng(1)))
    monkeypatch.setattr(duplication, "_LOT", 40.5 * founder_draws(6) * 6**2)
    assert risk(50, np.random.default_rng(1)) == pytest.approx(0.8 * first + 0.2 * second)


def test_a_comparison_shows_its_ranking_from_the_first_whole_run_on():
    fits = []

    def listen(fraction, message="", partial=None):
        if partial:
            fits.append(len(partial().tables["runs"]["run"]))

    methods = ["ridge", "neuro-fuzzy"]
    networks.InferenceComparison(methods=methods, runs=2, noise_levels=[0.05]).run(listen)
    assert {*fits} == {2, 3, 4}


def test_a_hundred_series_wait_for_run():
    """They take about 6 s, although their genes are few."""
    assert "edges" in networks.NetworkInference(series=10).run(within=QUICK).tables
    assert "edges" not in networks.NetworkInference(series=100).run(within=QUICK).tables
