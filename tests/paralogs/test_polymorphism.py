import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from evoloom import InputError
from evoloom.paralogs import McDonaldKreitman, fisher_p, neutrality_index


def test_the_published_adh_table():
    """SciPy's Fisher test, and G and α worked out from their definitions."""
    summary = McDonaldKreitman().run().summary
    assert (summary["p"], summary["g"], summary["alpha"]) == pytest.approx(
        (0.007327, 7.907, 0.884), rel=6e-4
    )


@given(st.lists(st.integers(0, 60), min_size=4, max_size=4))
def test_fisher_equals_scipy(counts):
    assert fisher_p(*counts) == pytest.approx(fisher_exact(np.reshape(counts, (2, 2))).pvalue)


def test_one_genes_interval_is_woolfs():
    index, (_, high) = neutrality_index(np.array([[7, 17, 2, 42]]))
    assert np.log(high / index) == pytest.approx(
        1.959964 * np.sqrt(1 / 7 + 1 / 17 + 1 / 2 + 1 / 42)
    )


@pytest.mark.parametrize(
    ("groups", "counts", "chance"),
    [  # an independent count of the same file
        ((), [7, 18, 1, 37], 0.004996),
        (("melanogaster", "yakuba"), [6, 19, 1, 29], 0.03858),
        (("melanogaster", "simulans"), [2, 3, 1, 22], 0.07326),
    ],
)
def test_adh_alleles(data_file, groups, counts, chance):
    data = data_file("paralog-sequences/adh/drosophila.fasta")
    result = McDonaldKreitman(data=data, groups=groups).run()
    assert result.tables["counts"]["count"].tolist() == counts
    assert result.summary["p"] == pytest.approx(chance, rel=2e-4)


def test_shared_polymorphisms_are_counted_and_withhold_the_verdict():
    one, other = "GCAGCAGCAAAA", "GCGGCGGCGAAA"
    data = {
        "left_1": one,
        "left_2": other,
        "right_1": one[:-3] + "GAA",
        "right_2": other[:-3] + "GAA",
    }
    result = McDonaldKreitman(data=data).run()
    assert result.summary["shared_polymorphisms"] == 3 and result.summary["p"] is None
    assert result.tables["sites"]["site"].tolist() == [3, 6, 9, 10]


def test_neutral_genes_stay_neutral_together_though_their_sum_does_not():
    table = pd.DataFrame(
        {"gene": ["a", "b"], "Dn": [90, 1], "Ds": [10, 9], "Pn": [9, 10], "Ps": [1, 90]}
    )
    summary = McDonaldKreitman(data=table).run().summary
    assert (summary["neutrality_index"], summary["p"]) == pytest.approx((1, 1))
    assert fisher_p(91, 19, 19, 91) < 1e-10
    with pytest.raises(InputError, match="whole count"):
        McDonaldKreitman(data=table.assign(Dn=[1.5, 2])).run()
