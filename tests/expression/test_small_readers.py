"""Gene lengths, gene sets, and CLOUD's and CDROM's files, in the forms that users have them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom.core.errors import InputError
from evoloom.core.reading import UnusedInput
from evoloom.expression.fates.readers import (
    look_up,
    read_duplicates,
    read_profiles,
    read_single_copy,
)
from evoloom.expression.readers import read_expression, read_gene_sets, read_lengths


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines))
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "lines",
    [
        ("gene,set", "a,1", "b,0", "c,1"),
        ("gene,set", "a,1.00", "b,0.00", "c,1E+00"),
        ("gene;set", "a;1,0", "b;0,0", "c;1,0"),
        ("set,gene", "1,a", "0,b", "1,c"),
        ("gene,set", "a,yes", "b,No", "c,x"),
        ("a,1", "b,0", "c,1"),
    ],
)
def test_gene_sets(saved, lines):
    assert [*read_gene_sets(saved(*lines)).values()] == [{"a", "c"}]


def test_a_gene_with_two_different_lengths_has_none(saved):
    lengths = read_lengths(saved("length,gene", "5,a", "7,b", "5,a", "9,b")).length
    assert lengths["a"] == 5 and np.isnan(lengths["b"])


def test_a_counter_s_tallies_are_not_genes(saved):
    with pytest.warns(UnusedInput, match="N_unmapped, __no_feature"):
        found = read_expression(
            saved("gene,Pig,Cow", "N_unmapped,9,9", "a,1,2", "__no_feature,9,9")
        )
    assert found.genes.tolist() == ["a"]


def test_long_tables_forgive_letter_case(saved):
    found = read_expression(saved("gene,species,tissue,tpm", "a,Pig,Skin,1", "b,PIG,skin,2"))
    assert found.values.tolist() == [[1], [2]]


def test_gene_names_without_a_header_keep_their_first_row(saved):
    rows = "FBgn01,FBgn02,GA3", "FBgn04,FBgn05,GA16"
    for lines in rows, ("copy1,copy2,ancestor1", *rows):
        assert read_duplicates(saved(*lines)).names.tolist() == ["FBgn01/FBgn02", "FBgn04/FBgn05"]
    assert len(read_single_copy(saved("FBgn01,GA3", "FBgn04,GA16")).values) == 2
    assert len(read_single_copy(saved("1.5,2,3,4", "5,6,7,8.5")).values) == 2
    assert len(read_profiles(saved("a,1.5,2", "b,3,4.5"))) == 2
    with pytest.raises(InputError, match="line 3, outgroup"):
        read_duplicates(saved("parent,child,outgroup", "a,b,c", "d e,f,"))


def test_tissues_are_matched_by_name_however_it_is_spelt(saved):
    with pytest.warns(UnusedInput, match="Length"):
        own = read_profiles(saved("gene,Left_Lung,Skin,Length", "a,1,2,900"))
    other = read_profiles(saved("skin,left lung,gene", "4,3,b"))
    assert look_up(np.array([["a", "b"]]), own, other).tolist() == [[[1, 2], [3, 4]]]
    with pytest.raises(InputError, match="same tissues"):
        look_up(np.array([["a", "b"]]), own, read_profiles(saved("gene,Skin,Eye", "b,4,3")))


@given(st.integers(1, 11), st.integers(0, 1000))
def test_cloud_s_columns_may_come_in_any_order(tissues, seed):
    rng = np.random.default_rng(seed)
    raw = rng.lognormal(size=(4, 3, tissues))

    def table(values, *prefixes, **more):
        names = [f"{prefix}{i + 1}" for prefix in prefixes for i in range(tissues)]
        frame = pd.DataFrame(values.reshape(4, -1), columns=names).assign(**more)
        return frame[rng.permutation(frame.columns)]

    duplicates = table(raw, "eP", "eC", "eA", TPC=0.2, TPCA=0.8, Remarks="checked")
    found = read_duplicates(duplicates)
    np.testing.assert_allclose(found.triplets.raw, raw)
    assert (found.triplets.ages == 0.25).all() and found.names.tolist() == [*"1234"]
    np.testing.assert_array_equal(
        read_single_copy(table(raw[:, :2], "eS1t", "eS2t")).values, raw[:, :2]
    )
    with pytest.raises(InputError, match=f"eP{tissues}"):
        read_duplicates(duplicates.drop(columns=f"eP{tissues}"))


def cloud_table(*copies, tissues=("1", "2", "3")):
    names = [copy.format(tissue) for copy in copies for tissue in tissues]
    values = np.random.default_rng(1).lognormal(size=(4, len(names)))
    return pd.DataFrame(values, columns=names).assign(TPC=0.2, TPCA=0.8)


@pytest.mark.parametrize(
    "copies",
    [
        ("eP{}", "eC{}", "eD{}", "eA{}"),
        ("eP{}", "eC{}", "eA{}", "eC2_{}"),
        ("copy1_{}", "copy2_{}", "copy3_{}", "ancestor_{}"),
    ],
)
def test_a_third_copy_is_refused_by_name(copies):
    with pytest.raises(InputError, match=r"more than two copies.*(eD1|eC2_1|copy3_1)"):
        read_duplicates(cloud_table(*copies))


def test_a_third_copy_s_name_is_refused(saved):
    with pytest.raises(InputError, match=r"more than two copies.*copy3"):
        read_duplicates(saved("copy1,copy2,copy3,outgroup", "a,b,c,d"))


@pytest.mark.parametrize(
    ("copies", "order", "ordered"),
    [
        (("Ancestor_{}", "Child_{}", "Parent_{}"), [2, 1, 0], True),
        (("{}.parent", "{}.child", "{}.outgroup"), [0, 1, 2], True),
        (("outgroup {}", "copy1 {}", "copy2 {}"), [1, 2, 0], False),
    ],
)
def test_tissues_and_roles_are_read_from_the_headings(copies, order, ordered):
    table = cloud_table(*copies, tissues=("Liver", "Skin"))
    found = read_duplicates(table)
    assert (found.tissues, found.ordered) == (("Liver", "Skin"), ordered)
    np.testing.assert_allclose(
        found.triplets.raw, table.to_numpy()[:, :6].reshape(4, 3, 2)[:, order]
    )


def test_a_stray_column_is_reported():
    with pytest.warns(UnusedInput, match="Ks"):
        assert read_duplicates(cloud_table("eP{}", "eC{}", "eA{}").assign(Ks=0.3)).ordered
