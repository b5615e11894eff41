import numpy as np

from evoloom.retention import MixedRates


def test_mixed_rates_match_pairs_with_their_own_constant_rates():
    rng, ages = np.random.default_rng(1), np.array([0.0, 0.05, 0.3])
    rates = rng.gamma(1 / 0.8**2, 10 * 0.8**2, 400_000)
    alive = rng.exponential(1 / rates) > ages[:, None]
    hazard = MixedRates(10, 0.8)
    np.testing.assert_allclose(hazard.survival(ages), alive.mean(axis=1), atol=0.003)
    np.testing.assert_allclose(hazard.rate(ages), alive @ rates / alive.sum(axis=1), rtol=0.015)
