"""Unless a test says otherwise, expected values come from an independent simulation."""

from functools import partial

import numpy as np
import pytest

from evoloom import networks
from evoloom.core.progress import silent
from tests.networks import twins
from tests.networks.sampling import agrees


def stream(*key):
    return np.random.default_rng([1, *key])


@pytest.mark.parametrize("founders", [5, pytest.param(30, marks=pytest.mark.slow)])
def test_assimilation_needs_selection(founders):
    model = networks.Assimilation()
    shares = np.array(
        [
            model.frequencies(model.draw(stream(i), silent), partial(stream, i), silent)
            for i in range(founders)
        ]
    )
    assert (shares[:, :, 1, 0] == 0).all()
    selected, unselected, control, _ = shares[:, :, 1, -1].T
    assert np.median(selected) > 0.5 > np.median(unselected)
    assert agrees(unselected - control, 0.22 - 0.17, np.hypot(0.04, 0.04))


@pytest.mark.slow
def test_assimilation_agrees_with_selection_one_offspring_at_a_time():
    model, rng = networks.Assimilation(population=100, generations=30), np.random.default_rng(1)
    gaps = []
    for index, founder in enumerate(model.draw(stream(i), silent) for i in range(20)):
        plain = twins.assimilate(founder, 100, 30, rng)
        gaps.append(model.frequencies(founder, partial(stream, index), silent)[0, 1, -1] - plain)
    assert agrees(gaps, 0)


def test_flips_reveal_the_phenotypes_that_mutations_do():
    counts = networks.mutational_access(3000, 10, 0.5, np.random.default_rng(1)).sum(axis=0)
    # Each share has a standard error of about 0.01, here and in the reference.
    assert counts[1:] / counts[0] == pytest.approx([0.68, 0.38], abs=0.04)
