import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom import InputError
from evoloom.families import (
    AgeDependentProcess,
    BirthDeath,
    linear_sizes,
    simulate_families,
    single_lineage,
)
from evoloom.retention import MECHANISMS, Weibull, exponential_loss, typical_hazard
from tests.families.twins import family_events
from tests.sampling import assert_law

FADING = Weibull(1, 1, 0.1, 1)  # exp(−age) + 0.1


def test_check_values():
    # From an independent solution of the two renewal equations.
    settings = {"neo_decay": 1, "neo_shape": 1, "neo_floor": 0.1, "neo_excess": 1}
    summary = BirthDeath(birth_rate=0.5, duration=3, **settings).run().summary
    found = [summary[name] for name in ("mean_size", "p_extinct", "mean_by_clock_time")]
    assert found == pytest.approx([0.83846, 0.61798, 1.28375], abs=2e-5)


@given(st.floats(0, 2), st.floats(0, 2), st.booleans())
def test_a_constant_hazard_gives_kendalls_solution(birth, death, critical):
    death = birth if critical else death
    process = AgeDependentProcess.solve(birth, exponential_loss(death), 1.5)
    assert process.mean()[-1] == pytest.approx(np.exp(1.5 * (birth - death)), rel=1e-4)
    assert process.sizes() == pytest.approx(linear_sizes(birth, death, 1.5), abs=2e-5)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_exact_sizes_and_ages_agree_with_simulation(mechanism):
    hazard, families = typical_hazard(mechanism), 100_000
    process = AgeDependentProcess.solve(5, hazard, 0.4)
    run = simulate_families(single_lineage(0.4), 5, hazard, families, np.random.default_rng(0))
    assert_law(run.sizes(), process.sizes()[:20])
    young = np.count_nonzero(run.born[run.living] > 0.3)
    expected = families * np.trapezoid(process.age_density()[:101], process.time[:101])
    assert young == pytest.approx(expected, abs=9 * np.sqrt(expected))  # relatives die together


def test_exact_sizes_agree_with_a_plain_python_simulation():
    random.seed(0)
    runs = (
        family_events((3, "gene"), 0.5, lambda age: math.exp(-age) + 0.1, 1.1)
        for _ in range(20_000)
    )
    sizes = [sum(row[1] == "gene" for row in rows) for rows in runs]
    assert_law(sizes, AgeDependentProcess.solve(0.5, FADING, 3).sizes()[:10])


def test_a_runaway_family_is_stopped():
    with pytest.raises(InputError, match="Lower the duplication rate"):
        simulate_families(single_lineage(10), 10, 0, 1, np.random.default_rng(0))
