"""The simulated genome against closed forms and brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoloom import InputError
from evoloom.families.history import DUPLICATION, WGD
from evoloom.genome import Polyploidy, draw_species, evolve_sequences, simulate_genome
from evoloom.genome.comparisons import pillars_of
from evoloom.genome.duplicates import settled_share
from evoloom.genome.sequences import CODE
from evoloom.numerics.leaping import step, take_draws, uniform
from evoloom.paralogs import CodonModel, nei_gojobori, pair_counts
from evoloom.polyploidy import duplication_model
from evoloom.retention import exponential_loss, typical_hazard

NEO = typical_hazard("neofunctionalization")


def grow(ages=(0.6,), birth=0.7, hazard=NEO, families=2000, species=6, seed=1):
    rng = np.random.default_rng(seed)
    events = Polyploidy(ages, duplication_model(bias=0.5, fixation=0.3), 2.0)
    return simulate_genome(draw_species(species, 1.0, rng), birth, hazard, events, families, rng)


@given(st.integers(4, 10), st.floats(0.1, 1.8), st.integers(0, 1000))
def test_species_are_dated_and_named_by_closeness(count, age, seed):
    tree = draw_species(count, age, np.random.default_rng(seed))
    assert tree.tip_names == (*"ABCDEFGHI"[: count - 1], "Out")
    np.testing.assert_allclose(tree.depths()[:count], age)
    assert (np.diff(tree.distances()[0]) > -1e-12).all()
    assert tree.length[:-1].min() > 0.02 * age


def test_loss_after_a_wgd_follows_the_closed_form():
    genome = grow(birth=0, families=20_000)
    kept = pillars_of(genome) >= 0
    assert kept.shape == (20_000, 5, 2) and (genome.copy_numbers[:, -1] == 1).all()
    # Three competing exponential events, at rates 1, ε and γ times α.
    decided = -np.expm1(-1.8 * 2 * 0.6)
    lost = np.array([0.5, 1]) / 1.8 * decided
    np.testing.assert_allclose(1 - kept.mean(axis=0), np.tile(lost, (5, 1)), atol=0.014)


def test_ages_of_rare_duplicates_trace_survival():
    """To first order in the birth rate, n × birth × ∫S of them survive."""
    genome = grow((), birth=0.05, hazard=exponential_loss(4), families=100_000, species=4)
    ages = genome.age(genome.duplications())
    assert ages.size == pytest.approx(100_000 * 0.05 / 4, rel=0.1)
    assert ages.mean() == pytest.approx(1 / 4, rel=0.1)


@settings(max_examples=15, deadline=None)
@given(st.floats(0.05, 1.9), st.floats(0.02, 0.09), st.booleans(), st.integers(0, 1000))
def test_pairs_and_their_ages_match_each_family_s_own_tree(age, gap, two, seed):
    genome = grow([age, age + gap][: 1 + two], families=12, seed=seed)
    assert (genome.copy_numbers >= 1).all()
    pairs = genome.paralog_pairs()
    parted = genome.common_ancestors(pairs)
    assert set(parted) == set(genome.duplications()) and parted.size == genome.pair_count()
    assert np.isin(genome.families.event[parted], (DUPLICATION, WGD)).all()
    for (a, b), found in zip(pairs.T, genome.age(parted), strict=True):
        tree = genome.families[genome.family[a]].observed().tree
        tips = [tree.index("A_" + genome.names[gene].split("_")[2]) for gene in (a, b)]
        assert tree.distances()[tuple(tips)] == pytest.approx(2 * found)


def test_wgds_at_one_age_are_refused():
    with pytest.raises(InputError, match="apart"):
        grow((0.5, 0.5))


def test_codons_change_as_the_matrix_exponential_says():
    genome = grow((), birth=0, families=400, species=4)
    states = evolve_sequences(genome, 500, 3.0, 0.3, np.random.default_rng(2)).single_copy(400)
    counts = np.zeros((61, 61))
    np.add.at(counts, (states[0], states[-1]), 1)
    expected = counts.sum() / 61 * CodonModel.of(CODE).branch(3.0, 1.0, 0.3).transitions(1.0)
    cells = expected > 5
    chi_squared = ((counts - expected) ** 2 / expected)[cells].sum()
    assert abs(chi_squared - cells.sum()) < 4 * np.sqrt(2 * cells.sum())


def test_correction_removes_the_bias_of_counting():
    genome = grow(birth=0, families=1500)
    sequences = evolve_sequences(genome, 600, 6.0, 0.2, np.random.default_rng(3))
    pairs, orthologs = genome.paralog_pairs(), sequences.fit_orthologs()
    assert np.median(sequences.ks(pairs, "corrected", orthologs)) == pytest.approx(0.6, rel=0.025)
    assert np.median(sequences.ks(pairs, "counting", orthologs)) > 0.66
    one_by_one = [pair_counts(*sequences.states[pair], CODE) for pair in pairs.T[:30]]
    assert sequences.ks(pairs[:, :30], "counting", orthologs) == pytest.approx(
        [nei_gojobori(counts, CODE).ks for counts in one_by_one], nan_ok=True
    )
    assert sequences.ks(pairs[:, :30], "likelihood", orthologs).mean() == pytest.approx(
        0.6, rel=0.07
    )


def test_pairs_find_a_use_only_as_their_hazard_falls():
    ages = np.array([0.01, 0.1, 0.5])
    # The default hazard is 30 exp(−10 √t) + 0.5.
    np.testing.assert_allclose(settled_share(NEO, ages), -np.expm1(-10 * ages**0.5), atol=1e-3)
    for name in ("exponential", "dosage"):
        np.testing.assert_allclose(settled_share(typical_hazard(name), ages), 0, atol=1e-9)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_a_few_genes_evolve_as_they_would_among_all(bits):
    genome, (one, other) = grow(families=200), (np.random.Generator(bits(4)) for _ in range(2))
    genes = np.random.default_rng(0).choice(genome.genes.size, 40)
    few = evolve_sequences(genome, 50, 2.0, 0.2, one, genes)
    whole = evolve_sequences(genome, 50, 2.0, 0.2, other)
    np.testing.assert_array_equal(few.of(genes), whole.states[genes])
    assert len(few.states) <= 40 and one.random() == other.random()


def test_leaps_land_on_numpy_s_own_draws():
    expected, rng = np.random.default_rng(7).random(1030), np.random.default_rng(7)
    state, maps = take_draws(rng, 1029)
    with np.errstate(over="ignore"):
        for power in 0, 3, 10:
            assert uniform.py_func(step.py_func(state, maps, power)) == expected[2**power - 1]
    assert rng.random() == expected[-1]
