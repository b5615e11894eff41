"""Pairs and triplets. Reference values are from PAML 4.9j (codeml) unless said otherwise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom import InputError, catalog
from evoloom.io.alignments import read_sequences
from evoloom.io.writers import csv_text
from evoloom.paralogs import (
    Asymmetry,
    CodonModel,
    KaKs,
    Triplet,
    codon_columns,
    fit_pair,
    genetic_code,
    nei_gojobori,
    pair_counts,
    simulate_pair,
    simulate_triplet,
)
from evoloom.paralogs.codes import CODES
from evoloom.paralogs.triplet import power

CODE = genetic_code()
FILES = {
    "A": ("primate/EDN_ECP_Cleaned.fasta", "ChimpanzeeECP", "ChimpanzeeEDN", "TamarinEDN"),
    **{
        key: (f"yeast/{a}_{b}_input.fasta", f"cerevisiae{a}", f"cerevisiae{b}", f"kluyveri{a}")
        for key, a, b in [
            ("B", "YGR043C", "YLR354C"),
            ("C", "YPL037C", "YDR252W"),
            ("D", "YDR418W", "YEL054C"),
        ]
    },
}


@pytest.fixture
def named(data_file):
    def values(key):
        file, *names = FILES[key]
        return dict(
            zip(
                ("data", "first", "second", "outgroup"),
                (data_file(f"paralog-sequences/{file}"), *names),
                strict=True,
            )
        )

    return values


@pytest.mark.parametrize(
    ("key", "counted", "fitted"),
    [
        ("A", (0.1562, 0.1517), (-896.8433, 0.4790, 2.119, 0.1670, 0.1388)),
        ("B", (0.2196, np.nan), (-2126.2415, 4.884, 1.280, 0.2136, 5.977)),
    ],
)
def test_pairs_equal_codeml(named, key, counted, fitted):
    data, *names, _ = named(key).values()
    states = codon_columns(read_sequences(data), names, CODE)[0]
    found, fit = nei_gojobori(pair_counts(*states, CODE), CODE), fit_pair(*states, CODE)
    assert (found.ka, found.ks) == pytest.approx(counted, abs=6e-5, nan_ok=True)
    assert fit.log_likelihood == pytest.approx(fitted[0], abs=1e-4)
    assert (fit.substitutions_per_codon, fit.kappa, fit.ka, fit.ks) == pytest.approx(
        fitted[1:], rel=2e-3
    )


def test_a_pair_with_no_replacement_passes_codemls_bound_on_omega(named):
    values = named("D")
    summary = (
        KaKs(data=values["data"], first=values["first"], second=values["second"]).run().summary
    )
    assert summary["ka"] == summary["ka_ng86"] == 0 and summary["log_likelihood"] > -743.3325
    assert summary["ks_ng86"] == pytest.approx(0.4635, abs=6e-5)


@pytest.mark.parametrize(
    ("key", "form", "expected"),
    [  # MG: codeml for the free and ω-tied fits. GY: like_tri_test. The rest: an independent fit.
        ("A", "MG", (-1143.5976, -1144.8979, -1144.6113, -1145.5372)),
        ("A", "GY", (-1150.5949, -1152.0104, -1151.4538, -1152.4003)),
        ("B", "MG", (-2778.8727, -2785.8458, -2794.9505, -2781.4521)),
        ("B", "GY", (-2779.1722, -2785.8196, -2796.4241, -2783.6737)),
        ("C", "MG", (-1267.865, -1294.941, -1278.240, -1268.513)),
    ],
)
def test_triplets_equal_the_references(named, key, form, expected):
    summary = Asymmetry(**named(key), form=form).run().summary
    names = ["log_likelihood", *(f"log_likelihood_{null}_tied" for null in ("ka", "ks", "omega"))]
    assert [summary[name] for name in names] == pytest.approx(expected, abs=6e-4)


def test_triplet_gradient_and_surface_agree_with_the_likelihood():
    point, model = np.array([3, 0.2, 0.1, 0.4, 0.05, 0.5, 0.2]), CodonModel.of(CODE)
    triplet = Triplet(simulate_triplet(model, point, 200, np.random.default_rng(0)), model)
    value, gradient = triplet.objective(point)
    slopes = [
        (triplet.objective(point + d)[0] - triplet.objective(point - d)[0]) / 2e-6
        for d in 1e-6 * np.eye(7)
    ]
    np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-4)
    assert triplet.surface(point, np.array([0.1, 0.05]))[0, 1] == pytest.approx(value)


@pytest.mark.parametrize("code", ["standard", "vertebrate-mitochondrial", "ciliate"])
def test_a_long_pair_gives_back_its_truth(code):
    summary = KaKs(code=code, codons=50_000, ks=0.8, omega=0.3, kappa=4).run(within=0.1).summary
    assert (summary["ks"], summary["omega"], summary["kappa"]) == pytest.approx(
        (0.8, 0.3, 4), rel=0.04
    )


def test_codes_have_ncbis_numbers_of_sense_codons():
    assert [genetic_code(name).size for name in CODES] == [61, 60, 62, 62, 62, 63, 62, 62, 61, 62]


@given(st.integers(0, 10**6), st.floats(0, 3), st.sampled_from(list(CODES)))
def test_counted_steps_add_up_to_the_differences_either_way_round(seed, ks, name):
    code = genetic_code(name)
    first, second = simulate_pair(
        CodonModel.of(code), 2, ks, ks / 2, 40, np.random.default_rng(seed)
    )
    one, other = (
        nei_gojobori(pair_counts(*pair, code), code) for pair in ((first, second), (second, first))
    )
    steps = one.synonymous_differences + one.nonsynonymous_differences
    assert steps == pytest.approx((code.bases[first] != code.bases[second]).sum())
    assert one.synonymous_differences == pytest.approx(other.synonymous_differences)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("ATGTAAGGGCCC", "'b' has the stop codon TAA at position 4"),
        ("ATGAA-GGGCCC", "'b' has a frame shift: a gap of 1 at position 6"),
        ("ATGAAGGGCCC", "'b' is out of frame: it ends at position 11"),
        ("ATGAAAGGG", "'b' has 3 codons"),
        ("MKLEFPQRSTVW", "not protein"),
    ],
)
def test_what_is_not_a_reading_frame_is_named(second, message):
    with pytest.raises(InputError, match=message):
        KaKs(data={"a": "ATGAAAGGGCCC", "b": second}).run()


def test_gaps_and_a_final_stop_are_dropped_and_identical_genes_have_no_ratio():
    result = KaKs(data={"a": "ATGAAAGGGCCCTGA", "b": "ATG---GGGCCCTAA"}).run()
    assert result.tables["pairs"]["codons"][0] == 3 and result.notes[0].endswith(": 2.")
    assert (result.summary["ks"], result.summary["omega"]) == (0, None)


def test_the_table_of_many_pairs_opens_in_ks_mixture(tmp_path):
    rng, model, sequences = np.random.default_rng(1), CodonModel.of(CODE), {}
    for number, ks in enumerate(rng.exponential(0.5, 120) + 0.05):
        pair = simulate_pair(model, 2, ks, ks / 5, 100 + number, rng)
        sequences |= {
            f"g{number}{side}": CODE.spell(row) for side, row in zip("ab", pair, strict=True)
        }
    pairs = KaKs(data=sequences).run().columns["pairs"]
    (tmp_path / "pairs.csv").write_text(csv_text(pairs))
    mixture, direct = (
        catalog["ks-mixture"](data=d, peaks=0).run(within=1.5).summary
        for d in (tmp_path / "pairs.csv", pairs["ks"])
    )
    assert pairs["ks"].size == 120 and mixture["log_likelihood"] == pytest.approx(
        direct["log_likelihood"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("ratio", [1, 1.7])
def test_the_ka_test_rejects_as_often_as_its_power_says(ratio):
    point, model = np.array([2, 0.3, 0.06 * ratio, 0.3, 0.06, 0.3, 0.06]), CodonModel.of(CODE)
    samples = (
        simulate_triplet(model, point, 300, np.random.default_rng(seed)) for seed in range(500)
    )
    rejected = np.mean([Triplet(states, model).test().p("ka") < 0.05 for states in samples])
    promised = power(model, point, np.array([300.0]))["ka"][0]
    print(ratio, rejected, promised)
    assert rejected == pytest.approx(promised, abs=3 * np.sqrt(promised * (1 - promised) / 500))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ks", "omega", "codons"), [(0.6, 0.2, 300), (0.15, 3, 300), (0.3, 0.1, 100)]
)
def test_the_interval_for_omega_covers_the_truth(ks, omega, codons):
    model, rng, covered = CodonModel.of(genetic_code()), np.random.default_rng(12), []
    for _ in range(400):
        pair = simulate_pair(model, 2, ks, omega * ks, codons, rng)
        low, high = fit_pair(*pair, model.code, intervals=True).intervals.get("omega", (0, np.inf))
        covered.append(low <= omega <= high)
    print(f"coverage {np.mean(covered):.3f}")
    assert abs(np.mean(covered) - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 400)
