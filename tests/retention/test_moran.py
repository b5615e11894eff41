"""Unless a test says otherwise, expected values come from an independent calculation."""

import random

import numpy as np
import pandas as pd
import pytest

from evoloom import InputError
from evoloom.retention import (
    SegregatingDuplicate,
    age_frequency_test,
    diploid_moran,
    haploid_moran,
)
from tests.retention.twins import diploid_copies, haploid_copies
from tests.sampling import assert_law

EXAMPLE = pd.DataFrame({"dS": [0.02265236, 0.01784061], "frequency": [0.25, 0.10]})


@pytest.mark.parametrize(
    ("homozygous", "present", "high", "p"),
    [
        (False, [0.07139, 0.09662], [0.110, 0.095], [0.000220818, 0.0425307]),
        (True, [0.13296, 0.17513], [0.115, 0.105], [0.000383568, 0.0616004]),
    ],
)
def test_diploid_check_values(homozygous, present, high, p):
    model = SegregatingDuplicate(
        data=EXAMPLE, population=100, exact_ages=True, homozygous_start=homozygous
    )
    tests = model.run().tables["tests"]
    assert tests["p_present"].tolist() == pytest.approx(present, abs=6e-6)
    assert tests["neutral_high"].tolist() == pytest.approx(high)
    assert tests["p_value"].tolist() == pytest.approx(p, rel=3e-6)
    assert tests["q_value"].tolist() == pytest.approx([2 * p[0], p[1]], rel=3e-6)


def test_the_mean_frequency_decays_exponentially_over_many_ages():
    ages = np.random.default_rng(0).uniform(0, 2000, 150)
    assert diploid_moran(20).copy_numbers(ages) @ np.arange(41) == pytest.approx(
        np.exp(-1e-3 * ages)
    )


def test_haploid_check_values():
    neutral = SegregatingDuplicate(copy_selection=0).run().summary
    assert neutral["p_present"] == pytest.approx(0.0926307, abs=1e-7)
    assert (neutral["critical_count"], neutral["size"]) == (27, pytest.approx(0.047577, abs=6e-7))
    assert SegregatingDuplicate().run().summary["power"] == pytest.approx(0.136766, abs=6e-7)
    novel = SegregatingDuplicate(function_selection=0.2, new_function_rate=0.01).run()
    assert novel.summary["power"] == pytest.approx(0.169716, abs=6e-7)


def test_fixation_has_morans_probability():
    fixed = haploid_moran(50, 0, 0.1).copy_numbers(3000)[0, -1]
    assert fixed == pytest.approx((1 - 1 / 1.1) / (1 - 1.1**-50))


def test_both_chains_agree_with_simulated_individuals():
    random.seed(0)
    settings = 8, 0.1, 0.3, 0.5, 0.2
    assert_law(
        [haploid_copies(*settings, 3) for _ in range(6000)],
        haploid_moran(*settings).copy_numbers(3)[0],
    )
    assert_law(
        [diploid_copies(5, 0.02, 12) for _ in range(6000)],
        diploid_moran(5, 0.02).copy_numbers(12)[0],
    )


def test_the_test_keeps_its_level_on_neutral_duplicates():
    random.seed(1)
    copies = np.array([diploid_copies(10, 0.002, 30) for _ in range(4000)])
    copies = copies[copies > 0]
    p = age_frequency_test(diploid_moran(10, 0.002), np.full(copies.size, 30), copies / 20)[
        "p_value"
    ]
    assert 0 < np.mean(p <= 0.1) <= 0.1


def test_percentages_and_huge_populations_are_refused():
    with pytest.raises(InputError, match=r"line 1.*must be a proportion"):
        SegregatingDuplicate(data=EXAMPLE * [1, 100]).run()
    with pytest.raises(InputError, match="past the limit"):
        diploid_moran(5000)


def test_identical_copies_are_not_taken_as_evidence_of_selection():
    typed = "name,dS,frequency\nnew,0,0.05\nold,0.02,0.02"
    assert SegregatingDuplicate(typed=typed).run().summary["rejected"] == 0
    exact = SegregatingDuplicate(typed=typed, exact_ages=True).run()
    assert exact.tables["tests"]["name"].tolist() == ["old"]
