import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from evoloom import InputError
from evoloom.numerics.chains import Chain


@given(st.integers(1, 8), st.integers(0, 1000), st.floats(0, 500))
def test_both_directions_match_the_matrix_exponential(size, seed, time):
    rng = np.random.default_rng(seed)
    chain = Chain.from_moves(size, (*rng.integers(size, size=(2, 20)), rng.exponential(size=20)))
    vector, times = rng.dirichlet(np.ones(size)), [time, 0, time / 3]
    exact = np.array([expm(chain.generator() * t) for t in times])
    assert chain.propagate(vector, times) == pytest.approx(vector @ exact, abs=1e-10)
    assert chain.expectation(vector, times) == pytest.approx(exact @ vector, abs=1e-10)


def test_a_hopeless_time_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        Chain.from_moves(2, (0, 1, 1e9)).propagate(0, 1e9)
