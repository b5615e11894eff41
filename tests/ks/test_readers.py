"""Ks files in the layouts that other programs write. The values are made up."""

import zipfile
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

from evoloom import InputError, catalog
from evoloom.core.reading import accounting
from evoloom.ks import KsMixture, Peak, read_ks, select_duplications, simulate_ks


def lines(header, row):
    return lambda pairs: (
        "\n".join([*header, *(row.format(*pair, n=n) for n, pair in enumerate(pairs))]) + "\n"
    )


def genes_of(pairs):
    return list(dict.fromkeys(gene for pair in pairs for gene in pair[:2]))


def yn00(pairs):
    genes = genes_of(pairs)
    matrix = [f"{gene:<20}" + "-1.0000 (0.0100 0.2000)" * k for k, gene in enumerate(genes)]
    rows = [
        f"{genes.index(b) + 1:4}{genes.index(a) + 1:5}   114.6   293.4   0.1339  4.1065  0.0200 "
        f"0.0034 +- 0.0034  {ks} +- 0.0422"
        for a, b, ks in pairs
    ]
    heading = "seq. seq.     S       N        t   kappa   omega     dN +- SE    dS +- SE"
    start = "YN00 in.phy\n\nNei & Gojobori 1986. dN/dS (dN, dS)\nUse runmode = -2 for ML.)\n"
    return "\n".join([start, *matrix, "", heading, "", *rows, "", "", "(C) LWL85", ""])


def matrix(pairs):
    genes, ks = genes_of(pairs), {pair[:2]: pair[2] for pair in pairs}
    rows = (f"{b}  " + " ".join(ks[a, b] for a in genes[:k]) for k, b in enumerate(genes))
    return "\n".join([f"   {len(genes)}", *rows, ""])


SYNMAP_GENE = "1||10||90||{}||1||CDS||7||3||99.7\t10\t90"
WRITERS = {
    "KaKs_Calculator": lines(["Sequence\tMethod\tKa\tKs\tKa/Ks"], "{0}-{1}\tYN\tNA\t{2}\t0.3"),
    "MCScanX collinearity": lines(
        ["############### Parameters ###############", "## Alignment 0: score=9 N=3 c1&c2 plus"],
        "  0-{n:3}:\t{0}\t{1}\t  2e-73\t0.01\t{2}",
    ),
    "CoGe SynMap": lines(
        ["#This file contains synonymous rate values in the first two columns:", "#1\t9\ta1_1"],
        f"{{2}}\t0.01\ta1_1\t{SYNMAP_GENE.format('{0}')}\tb1_1\t{SYNMAP_GENE.format('{1}')}\t1e-9\t50",
    ),
    "PAML yn00": yn00,
    "PAML codeml": lines(
        ["CODONML (in paml version 4.9j)  in.phy", ""],
        "2 ({1}) ... 1 ({0})\nlnL = -595.5\n  0.14  2.73  0.01\n\n"
        "t= 0.1443  S=   115.8  N=   292.2  dN/dS=  0.0010  dN = 0.0002  dS = {2}\n",
    ),
    "PAML matrix": matrix,
    "DupPipe": lines(
        ["Branch1\tBranch2\tNode Ks\tLargest SE\tAth Annotation"], "{0}\t{1}\t{2}\t0.1\t"
    ),
    "evoloom's ka-ks": lines(["gene1\tgene2\tks\tcodons\tks_ng86"], "{0}\t{1}\t{2}\t99\t0.1"),
    "WGDI": lines(["id1\tid2\tka_NG86\tks_NG86"], "{0}\t{1}\t0.1\t{2}"),
    "doubletrouble": lines(["dup1,dup2,Ka,Ks,type"], "{0},{1},0.1,{2},SD"),
}
NAMES = st.lists(
    st.from_regex(r"[A-Z][A-Z]g[0-9][0-9.]{0,6}", fullmatch=True),
    min_size=3,
    max_size=6,
    unique=True,
)
THREE = [("ga", "gb", "0.2000"), ("ga", "gc", "1.0000"), ("gb", "gc", "1.2000")]


def read(path):
    with accounting() as account:
        return read_ks(path), account


@pytest.mark.parametrize("program", WRITERS)
@given(genes=NAMES, seed=st.integers(0, 999))
def test_what_is_written_is_read_back(tmp_path_factory, program, genes, seed):
    rng = np.random.default_rng(seed)
    written = [(a, b, f"{rng.uniform(0.01, 4):.4f}") for a, b in combinations(genes, 2)]
    path = tmp_path_factory.mktemp("ks") / "out.dS"
    path.write_text(WRITERS[program](written), newline="\r\n" if seed % 2 else "\n")
    pairs, account = read(path)
    assert account.facts["Format"] == program and not account.left_out
    found = zip(*pairs.genes, (f"{ks:.4f}" for ks in pairs.ks()), strict=True)
    assert sorted(found) == sorted(written)


@pytest.mark.parametrize("program", WRITERS)
@given(st.integers(0, 10_000))
def test_a_damaged_file_gives_pairs_or_an_input_error(tmp_path_factory, program, seed):
    rng, text = np.random.default_rng(seed), WRITERS[program](THREE)
    start = rng.integers(len(text))
    junk = rng.choice(["", "\n", "\t", " ", "x", "9", "-"])
    path = tmp_path_factory.mktemp("ks") / "out.dS"
    path.write_text(text[:start] + junk + text[start + rng.integers(12) :])
    try:
        assert 1 <= len(read(path)[0].ks()) <= 5
    except InputError as error:
        assert "out.dS" in str(error)


def test_paml_families_count_each_duplication_once_even_if_names_repeat(tmp_path):
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        for family in "AB":
            archive.writestr(f"{family}/yn", yn00(THREE))
        archive.writestr("A/rub", "noise")
    pairs, account = read(tmp_path / "runs.zip")
    assert select_duplications(pairs).weights.tolist() == [1, 0.5, 0.5] * 2
    assert "A/rub" in account.left_out[0]


def test_a_file_for_each_pair_is_one_table_joined_or_not(tmp_path):
    texts = [WRITERS["KaKs_Calculator"]([pair]) for pair in THREE]
    (tmp_path / "all.kaks").write_text("".join(texts))
    (folder := tmp_path / "pairs").mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.kaks").write_text(text)
    for path in (folder, tmp_path / "all.kaks"):
        assert read(path)[0].ks().tolist() == [0.2, 1.0, 1.2]


def test_each_method_of_kaks_calculator_is_a_column():
    table = {
        "Sequence": ["a-1-b", "a-1-b", "c-d"],
        "Method": ["NG", "YN", "NG"],
        "Ks": [0.1, 0.2, 0.3],
    }
    pairs = read(table)[0]
    np.testing.assert_array_equal([pairs.ks(), pairs.ks("Ks (YN)")], [[0.1, 0.3], [0.2, np.nan]])
    assert pairs.names(np.array([0]))["pair"].tolist() == ["a-1-b"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.fa", ">g1\nATGAAA\n>g2\nATGAAC\n", "FASTA"),
        ("a.gff", "c1\tsrc\tgene\t1\t90\t0.5\t+\t.\tID=g1\n" * 3, "GFF"),
        (
            "a.collinearity",
            "## Alignment 0: score=9\n  0-  0:\tga\tgb\t0.001\n",
            "without their Ks",
        ),
        ("a.txt", f"a1_1\t{SYNMAP_GENE}\tb1_1\t{SYNMAP_GENE}\t0.1\t50\n", "without Ks"),
        ("2ML.dN", matrix(THREE), "ends in .dS"),
        ("mlc", "CODONML (in paml)\nlnL = -3.5\n", "runmode = -2"),
        ("lengths.txt", "300\n1200\n950\n", "decimals"),
        ("counts.tsv", "id\tA\tB\nf1\t1\t2\nf2\t0\t3\n", "decimals"),
    ],
)
def test_look_alikes_are_refused_by_name(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_an_r_list_of_tables_offers_a_choice(tmp_path):
    tables = {"yeast": pd.DataFrame({"Ks": [0.1, 0.2]}), "mould": pd.DataFrame({"Ks": [0.3]})}
    rdata.write_rda(tmp_path / "fungi.rda", {"fungi": tables})
    with pytest.raises(InputError, match="Choose one: yeast, mould") as caught:
        KsMixture(data=tmp_path / "fungi.rda").run()
    assert caught.value.choices == {"member": ["yeast", "mould"]}
    assert read(tmp_path / "fungi.rda")[0].member("mould").ks().tolist() == [0.3]


@pytest.fixture(scope="module")
def table():
    ks = simulate_ks(1500, [Peak(0.8, 0.2, 0.4)], rate=4, rng=np.random.default_rng(0))
    names = {column: [f"{column}{k}" for k in range(ks.size)] for column in ("query", "hit", "og")}
    return pd.DataFrame({**names, "Ka/Ks": 0.2, "yn_ks": ks})


@pytest.mark.parametrize(
    "page", ["ks-mixture", "ks-population", "retention", "subfunctionalization"]
)
def test_numeric_columns_are_offered_and_any_can_be_named(table, page):
    with pytest.raises(InputError, match="Choose the Ks column: Ka/Ks, yn_ks") as caught:
        catalog[page](data=table).run()
    assert caught.value.choices == {"column": ["Ka/Ks", "yn_ks"]}
    named = catalog[page](data=table, column="yn_ks").run(within=0.5)
    assert named.reading["data"]["Ks from"] == "yn_ks"


def test_a_named_column_is_used_even_beside_one_called_ks(table):
    both = table.assign(Ks=table["yn_ks"] * 2)
    found = [KsMixture(data=both, column=name, bootstraps=0).run() for name in (None, "yn_ks")]
    assert [one.summary["wgd_1_ks"] for one in found] == pytest.approx([1.6, 0.8], rel=0.04)
    assert "yn_ks" in found[0].reading["data"]["Other columns"]


def test_results_keep_the_names_in_the_columns_that_the_user_chose(table):
    roles = {"column": "yn_ks", "gene_columns": ("query", "hit"), "family_column": "og"}
    members = KsMixture(data=table, bootstraps=0, **roles).run().tables["pairs_of_wgd_1"]
    expected = table.iloc[members["row"] - 1][["query", "hit", "og"]].to_numpy()
    assert (members[["first", "second", "family"]].to_numpy() == expected).all()
