import numpy as np
import pytest
from scipy.stats import binom

from evoloom.retention import Drift, fixation_chance, simulate_drift


def exact(size, selection, dominance):
    """Chances of fixation and mean times to either end, by solving the chain itself."""
    genes = 2 * size
    p = np.arange(1, genes) / genes
    weights = np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2]).T
    weights *= [1, 1 + dominance * selection, 1 + selection]
    moves = binom.pmf(
        np.arange(genes + 1), genes, (weights @ [0, 0.5, 1] / weights.sum(1))[:, None]
    )
    inverse = np.linalg.inv(np.eye(genes - 1) - moves[:, 1:-1])
    return inverse @ moves[:, -1], inverse.sum(1)


@pytest.mark.parametrize(("selection", "dominance"), [(0, 0.5), (0.1, 0.5), (-0.05, 1), (0.2, 0)])
def test_simulation_and_theory_match_the_exact_chain(selection, dominance):
    chances, times = exact(20, selection, dominance)
    fates = simulate_drift(20, 3, 20_000, np.random.default_rng(1), selection, dominance)
    for found, expected in (fates.fixed, chances[2]), (fates.generations, times[2]):
        assert abs(found.mean() - expected) < 4 * found.std() / np.sqrt(found.size)
    # The diffusion neglects terms of the order of s and 1/N.
    theory = fixation_chance(20, 3 / 40, selection, dominance)
    assert theory == pytest.approx(chances[2], rel=0.03)


@pytest.mark.parametrize("size", [5, 500, 10_000])
def test_without_dominance_the_integral_is_kimuras_closed_form(size):
    selection, start = np.array([-0.002, 1e-4, 0.01]), 1 / (2 * size)
    strength = 2 * size * np.log1p(selection)
    closed = np.expm1(-strength * start) / np.expm1(-strength)
    found = [fixation_chance(size, start, s, (np.sqrt(1 + s) - 1) / s) for s in selection]
    assert found == pytest.approx(closed, rel=1e-6)


def test_neutral_heterozygosity_falls_by_one_part_in_2n():
    table = Drift(size=10, frequency=0.5, populations=20_000).run().tables["diversity"]
    # A population's 2p(1 − p) lies between 0 and ½, so its standard deviation is at most ¼.
    assert (table["heterozygosity"] - table["neutral"]).abs().max() < 4 * 0.25 / np.sqrt(20_000)


def test_lots_of_populations_add_up_to_the_exact_loss_of_heterozygosity():
    fates = simulate_drift(5, 5, 60_000, np.random.default_rng(1))
    expected = 0.5 * 0.9 ** np.arange(fates.heterozygosity.size)  # 1 − 1/2N a generation
    np.testing.assert_allclose(fates.heterozygosity, expected, atol=0.004)
    assert len(fates.copies) == fates.generations.max() + 1 and fates.fixed.size == 60_000
