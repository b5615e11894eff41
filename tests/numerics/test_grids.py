import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evoloom.numerics.grids import equal_bin_counts, quantiles


@given(st.integers(0, 10_000), st.integers(1, 300))
def test_quantiles_invert_the_cumulative_mass(seed, cells):
    rng = np.random.default_rng(seed)
    edges, masses = np.cumsum(rng.random(cells + 1)), rng.lognormal(0, 3, cells)
    levels, below = np.append(rng.random(200), [0, 1]), np.append(0, masses.cumsum())
    expected = np.interp(levels * below[-1], below, edges)
    np.testing.assert_allclose(quantiles(edges, masses, levels), expected, rtol=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 300))
def test_counts_are_numpys_even_for_values_on_the_edges(seed, bins):
    rng, edges = np.random.default_rng(seed), (0.01 * np.arange(1, bins + 2)).round(10)
    values = np.append(rng.uniform(-1, 4, 500).round(2), [np.inf, *edges])
    weights = rng.integers(1, 5, values.size)
    expected = np.histogram(values, edges, weights=weights)[0]
    assert np.array_equal(equal_bin_counts(values, weights, edges), expected)
