"""Unless a test says otherwise, expected values come from an independent calculation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad, solve_ivp

from evoloom.numerics.multistart import spread_starts
from evoloom.retention import (
    MECHANISMS,
    MixedRates,
    Transition,
    Weibull,
    dosage_loss,
    typical_hazard,
)
from evoloom.retention import _survival_kernels as laws
from evoloom.retention.age_fit import CANDIDATES


@pytest.mark.parametrize(
    ("mechanism", "expected"),
    [
        ("nonfunctionalization", [0.082085, 0.000553084]),
        ("neofunctionalization", [0.580255, 0.480104]),
        ("subfunctionalization", [0.561719, 0.223804]),
        ("dosage", [0.989576, 0.578819]),
    ],
)
def test_survival_of_the_four_mechanisms(mechanism, expected):
    assert typical_hazard(mechanism).survival([0.1, 0.3]) == pytest.approx(expected, abs=5e-7)


def test_stays_accurate_where_the_published_series_fails():
    assert -Weibull(10, 2.37, 0, 1).log_survival(2) == pytest.approx(0.3354542961, abs=1e-9)
    assert Weibull(10, 2.37, 0, 5.84).survival(1e3) == pytest.approx(0.140992, abs=1e-6)


@given(
    st.floats(-10, 50), st.floats(0.1, 5), st.floats(0, 50), st.floats(1e-6, 100), st.floats(0, 1)
)
def test_weibull_survival_is_the_integral_of_its_hazard(b, c, d, f, age):
    integral = quad(lambda t: f * np.exp(-b * t**c) + d, 0, age, points=[age / 100])[0]
    assert -Weibull(b, c, d, f).log_survival(age) == pytest.approx(integral, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_every_hazard_is_the_slope_of_its_log_survival(mechanism):
    hazard, age = typical_hazard(mechanism), np.linspace(0, 0.5, 201)
    slope = -np.gradient(hazard.log_survival(age), age)
    assert slope[4:-1] == pytest.approx(hazard.rate(age)[4:-1], rel=0.01, abs=1e-3)


def test_dosage_as_a_transition_state_solves_its_stiff_equations():
    dosage, released = dosage_loss(35, 0.5, 0.001), Weibull(2, 0.5, 5, 0.5)
    ages = [0.05, 0.1, 0.3]

    def change(t, y):
        return [-dosage.rate(t) * y[0], dosage.rate(t) * y[0] - released.rate(t) * y[1]]

    solved = solve_ivp(change, (0, 0.3), [1, 0], "Radau", ages, rtol=1e-8, atol=1e-11).y.sum(axis=0)
    survival = Transition(dosage, released).survival(ages)
    assert survival == pytest.approx(solved, abs=2e-6)
    assert survival == pytest.approx([0.998628, 0.940108, 0.338363], abs=2e-6)


def test_mixed_rates_match_pairs_with_their_own_constant_rates():
    rng, ages = np.random.default_rng(1), np.array([0.0, 0.05, 0.3])
    rates = rng.gamma(1 / 0.8**2, 10 * 0.8**2, 400_000)
    alive = rng.exponential(1 / rates) > ages[:, None]
    hazard = MixedRates(10, 0.8)
    np.testing.assert_allclose(hazard.survival(ages), alive.mean(axis=1), atol=0.003)
    np.testing.assert_allclose(hazard.rate(ages), alive @ rates / alive.sum(axis=1), rtol=0.015)


@pytest.mark.parametrize("name", ["neofunctionalization", "dosage", "transition"])
def test_slopes_of_survival_are_its_central_differences(name):
    law, ages = CANDIDATES[name].law, np.linspace(0, 0.6, 30) ** 2

    def rows_at(point):
        laws._log_survival(law, 0, point, ages, rows := np.zeros((4, ages.size)))
        return rows

    for point in spread_starts(*CANDIDATES[name].box, 10):
        laws._slopes(law, 0, point, ages, rows_at(point), found := np.empty((point.size, 30)))
        steps = 1e-5 * np.eye(point.size)
        expected = [(rows_at(point + s)[0] - rows_at(point - s)[0]) / 2e-5 for s in steps]
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)
