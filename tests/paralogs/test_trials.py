"""The verdicts, on sequences that break their assumptions and on real ones.

Limits on a false rate are the 99th percentile of the binomial count at the promised rate.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.stats import binom

from evoloom.io.alignments import read_sequences
from evoloom.io.trees import read_tree
from evoloom.paralogs import (
    Asymmetry,
    GeneConversion,
    KaKs,
    McDonaldKreitman,
    conversion_among_classes,
    genetic_code,
    match_family,
)
from evoloom.paralogs.parallel_change import pair_transitions
from tests.paralogs import selection
from tests.trials import sizes

CODE = genetic_code()
# About the shape of the yeasts' tree, in changes per codon from the duplication on.
YEASTS = read_tree("((((((a:.06,b:.02):.02,c:.06):.03,d:.09):.03,e:.04):.2,f:.2):.05,out:.22);")
EVEN = read_tree("((((a:.2,b:.2):.2,(c:.2,d:.2):.2):.2,e:.6):.3,out:.9);")


def rngs(runs):
    return (np.random.default_rng([2027, run]) for run in range(runs))


def report(what, count, runs):
    print(f"{what}: {count} of {runs}")
    return count


def test_the_closed_form_is_the_matrix_exponential():
    speed, share, conversion, time = 1.7, 0.2, 0.9, 0.6
    single = speed * np.array([[-share, share], [1 - share, share - 1]])
    joint = np.kron(single, np.eye(2)) + np.kron(np.eye(2), single)
    joint[1:3] += conversion * np.array([[1, -2, 0, 1], [1, 0, -2, 1]])
    found = pair_transitions(*(np.array([x]) for x in (speed, share, conversion, time)))
    assert found[0, 0] == pytest.approx(expm(joint * time))


def rejections(tree, runs, *model):
    families = (selection.family(tree, "out", rng, *model) for rng in rngs(runs))
    return sum(conversion_among_classes(match_family(f, tree, CODE)[0]).p < 0.05 for f in families)


@sizes(4, 100)
@pytest.mark.parametrize(
    ("tree", "preference", "bias"),
    [(YEASTS, 3, 0), (YEASTS, 1.5, 1), (YEASTS, 3, 2), (EVEN, 3, 2)],
    ids=["sites' preferences", "codon bias", "both, strong", "both, on long branches"],
)
def test_parallel_change_is_not_called_conversion(tree, preference, bias, runs):
    count = report("false", rejections(tree, runs, 300, preference, bias), runs)
    assert count <= max(0.1 * runs, binom.ppf(0.99, runs, 0.05))


@sizes(4, 50)
def test_conversion_is_found_beside_parallel_change(runs):
    assert report("found", rejections(YEASTS, runs, 300, 3, 2, 4.0), runs) >= 0.75 * runs


def test_the_page_doubts_what_only_the_published_test_finds():
    sequences = selection.family(EVEN, "out", next(rngs(1)), 300, 3, 2)
    result = GeneConversion(data=sequences, tree=EVEN, level="nucleotide").run()
    assert result.summary["p_as_published"] < 0.05 <= result.summary["p"]
    assert result.details["tau"].interval[0] == 0 and "Parallel change" in result.notes[0]


@pytest.mark.parametrize(
    ("pair", "converts"),
    [
        *((pair, True) for pair in ("YDR418W_YEL054C", "YLR406C_YDL075W", "YER074W_YIL069C")),
        *((pair, False) for pair in ("YGR043C_YLR354C", "YPL037C_YDR252W")),
    ],
)
def test_ribosomal_pairs_convert_and_diverged_ones_do_not(pair, converts, data_file):
    sequences = read_sequences(data_file(f"paralog-sequences/yeast/{pair}_input.fasta"))
    tree = read_tree(data_file("paralog-sequences/yeast/YeastTree.newick"))
    assert (conversion_among_classes(match_family(sequences, tree, CODE)[0]).p < 0.05) == converts


def diverged(rng, times, preference, bias, sites=300):
    """Sequences that are these many changes per codon from one ancestor."""
    rates, frequencies = selection.site_rates(rng, sites, preference, bias)
    ancestor = selection.draw(frequencies, rng)[None]
    rows = (selection.evolve(ancestor, rates, time, 0, rng)[0] for time in times)
    return dict(zip(("a", "b", "outgroup"), map(selection.spelt, rows), strict=False))


@sizes(8, 100)
@pytest.mark.parametrize(("bias", "least", "most"), [(0, 0, 0.05), (2, 0.85, 1)])
def test_ks_is_a_lower_limit_where_codon_bias_slows_it(bias, least, most, runs):
    results = (KaKs(data=diverged(rng, (0.3, 0.3), 3, bias)).run() for rng in rngs(runs))
    count = report("at least", sum(r.details["ks"].status == "at least" for r in results), runs)
    assert least * runs <= count <= most * runs


@sizes(12, 200)
@pytest.mark.parametrize("faster", [1, 2.5])
def test_asymmetry_under_preferences_and_codon_bias(faster, runs):
    models = (Asymmetry(data=diverged(r, (0.2 * faster, 0.2, 0.4), 3, 1)) for r in rngs(runs))
    results = (m.run_with(m.values(), m.read_data(), only=["test"]) for m in models)
    count = report("rejected", sum(result.summary["p_ka"] < 0.05 for result in results), runs)
    assert (count > binom.ppf(0.99, runs, 0.05)) == (faster > 1)


@sizes(40, 1000)
@pytest.mark.parametrize("adaptive", [0, 0.3])
def test_many_unlike_genes_with_linked_sites(adaptive, runs):
    """Genes differ in constraint, and the constrained ones have the deeper genealogies."""

    def rejects(rng):
        constraint, depth = np.sort(rng.gamma(1, 0.3, 40)), np.sort(rng.exponential(1, 40))[::-1]
        means = [15 * constraint / (1 - adaptive), [15] * 40, 15 * depth * constraint, 15 * depth]
        table = dict(zip(("Dn", "Ds", "Pn", "Ps"), rng.poisson(means), strict=True))
        return McDonaldKreitman(data=pd.DataFrame(table)).run().summary["p"] < 0.05

    count = report("rejected", sum(map(rejects, rngs(runs))), runs)
    assert (count > binom.ppf(0.99, runs, 0.05)) == (adaptive > 0)
