"""Gene trees, maps and counts as other programs write them, small enough to count events in."""

import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom import InputError
from evoloom.families import FamilyQbd, Reconciliation, read_gene_map, species_finder, species_tree
from evoloom.families.readers import copy_numbers
from evoloom.io.tables import read_table
from evoloom.trees import parse_newick

SPECIES = "((A:1,B:1):1,(C:1,D:1):1);"
APES = "(((Human:1,Chimp:1):1,Mouse:2):1,Chicken:3);"
THREE = {
    "OG1": "((A_1,B_1),(C_1,D_1));",
    "OG2": "(((A_2,B_2),(A_3,B_3)),(C_2,D_2));",
    "OG3": "(((A_4,A_5),B_4),C_4);",
}


def written(folder, name, text):
    (path := Path(folder, name)).parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def reconciled(data, tree=SPECIES, **values):
    model = Reconciliation(data=data, tree=tree, **values)
    return model.run_with(model.values(), model.read_data(), only=["shown", "collection"])


def events(result):
    return result.summary["duplications"], result.summary["losses"]


@pytest.mark.parametrize("layout", ["lines", "folder", "zip"])
def test_totals_are_totals_and_families_keep_their_names(layout, tmp_path):
    data = written(tmp_path, "all.txt", "".join(f"{n}: {tree}\n" for n, tree in THREE.items()))
    if layout != "lines":
        paths = [written(tmp_path, f"trees/{n}_tree.txt", tree) for n, tree in THREE.items()]
        data = paths[0].parent
    if layout == "zip":
        with zipfile.ZipFile(data := tmp_path / "trees.zip", "w") as archive:
            for path in paths:
                archive.write(path, f"trees/{path.name}")
    result = reconciled(data, family=3)
    assert events(result) == (2, 1)
    assert result.tables["families"]["name"].tolist() == list(THREE)
    shown = [result.summary[f"family_{key}"] for key in ("name", "duplications", "losses")]
    assert shown == ["OG3", 1, 1]
    drawn = result.tables["parsimony"].set_index("event")["branch_name"]
    assert (drawn["Duplication"], drawn["Loss"]) == ("A", "D")


def test_the_drawing_has_the_losses_that_are_counted():
    result = reconciled("(Human_a,Chimp_a);", APES)
    assert events(result) == (0, 0)
    assert "Loss" not in set(result.tables["parsimony"]["event"])


@pytest.mark.parametrize("stub", ["B*LOST", "loss"])
def test_a_stub_for_a_lost_gene_is_a_loss(stub):
    assert events(reconciled(f"(((A_1,B_1),(A_2,{stub})),(C_1,D_1));")) == (1, 1)


def test_species_are_found_through_changed_punctuation_and_nhx_tags(tmp_path):
    dotted = "((Aa_v1.1:1,Bb-2:1):1,(C:1,C_sub:1):1);"
    assert events(reconciled("((Aa_v1_1_g1,Bb-2_g1),(C_g1,C_sub_g1));", dotted)) == (0, 0)
    tagged = "((g1:1[&&NHX:S=A],g2:1[&&NHX:G=x:S=A]):1[&&NHX:D=Y:S=A],g3:2[&&NHX:S=B]);"
    result = reconciled(written(tmp_path, "genes.nhx", tagged))
    assert events(result) == (1, 0)
    assert "tags" in result.reading["data"]["Species from"]


def test_the_end_that_names_most_genes_is_used_and_can_be_chosen():
    species = "((Human:1,Chimp:1):1,A:2);"
    assert events(reconciled("((Human_a,Chimp_x),(Human_y,Chimp_y));", species)) == (1, 0)
    assert events(reconciled("(Human_A,Chimp_A);", species, species_in="end")) == (1, 0)
    assert events(reconciled("(Human_A,Chimp_A);", species, species_in="start")) == (0, 0)


def test_parsimony_needs_no_dates():
    result = Reconciliation(data=THREE["OG2"], tree="((A,B),(C,D));").run()
    assert events(result) == (1, 0)
    assert "fitted_birth" not in result.summary
    assert not result.trees["species"].has_lengths


def test_one_bad_family_withholds_only_itself():
    result = reconciled(["((A_1,Zebra_1),C_1);", *THREE.values()])
    assert events(result) == (2, 1)
    assert result.tables["families"]["family"].tolist() == [2, 3, 4]
    assert "Zebra_1" in result.tables["left_out"]["reason"][0]


def test_a_missing_species_tree_is_named_as_the_cause(tmp_path):
    counts = written(tmp_path, "counts.tsv", "Family\tHuman\tChimp\nf1\t1\t2\n")
    for model in (Reconciliation(data="((Human_a,Chimp_a),Human_b);"), FamilyQbd(data=counts)):
        with pytest.raises(InputError, match="need their species tree"):
            model.run()
    assert events(reconciled("((A_1,A_2),B_1);", None)) == (1, 0)  # the page's own species


def orthogroups(genes):
    species = sorted(set(genes.values()))
    cells = (", ".join(g for g in genes if genes[g] == name) for name in species)
    return "\t".join(["Orthogroup", *species]) + "\n" + "\t".join(["OG1", *cells]) + "\n"


MAPS = {
    "Treerecs": lambda genes: "".join(f"{g} {s}\n" for g, s in genes.items()),
    "species first": lambda genes: (
        "species,gene\n" + "".join(f"{s},{g}\n" for g, s in genes.items())
    ),
    "wide": lambda genes: "".join(f"OG1\t{s}\t{g}\t+\n" for g, s in genes.items()),
    "GeneRax": lambda genes: "".join(
        f"{s}:{';'.join(g for g in genes if genes[g] == s)}\n" for s in sorted(set(genes.values()))
    ),
    "OrthoFinder": orthogroups,
}
GENES = st.from_regex(r"[a-z]{2}[0-9]{1,3}([|.\-][a-z0-9]{1,2})?x", fullmatch=True)


@pytest.mark.filterwarnings("ignore::evoloom.core.reading.UnusedInput")
@pytest.mark.parametrize("layout", MAPS)
@given(numbered=st.lists(st.tuples(GENES, st.sampled_from("ABCD")), min_size=2, max_size=8))
def test_a_map_reads_back(layout, numbered):
    genes = {f"{gene}{n}": species for n, (gene, species) in enumerate(numbered)}
    with tempfile.TemporaryDirectory() as folder:
        rows = read_gene_map(written(folder, "map.txt", MAPS[layout](genes)))
    find = species_finder(species_tree(parse_newick(SPECIES)), rows, list(genes))
    assert {gene: "ABCD"[find(gene)] for gene in genes} == genes


def test_a_map_may_hold_patterns_and_fails_only_the_genes_that_it_confuses():
    rows = [("ENSG*", "A"), ("chr1:5", "B"), ("twice", "C"), ("twice", "D")]
    find = species_finder(species_tree(parse_newick(SPECIES)), rows)
    assert (find("ENSG0042"), find("chr1_5")) == (0, 1)
    with pytest.raises(InputError, match="in C and D"):
        find("twice")


@pytest.mark.filterwarnings("ignore::evoloom.core.reading.UnusedInput")
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Desc\tFamily ID\tb\ta", "(null)\t{name}\t{b}\t{a}"),  # CAFE
        ("Orthogroup\tA\tB\tTotal", "{name}\t{a}\t{b}\t9"),  # OrthoFinder
        ("\tA\tB\tTotal", "{name}\t{a}\t{b}\t9"),  # OrthoFinder 1
    ],
)
@given(counts=st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=2, max_size=6))
def test_counts_read_back(header, row, counts):
    names = [f"OG{n:03}" for n in range(len(counts))]
    lines = (row.format(name=name, a=a, b=b) for name, (a, b) in zip(names, counts, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        table = read_table(written(folder, "counts.tsv", "\n".join([header, *lines])))
    read = copy_numbers(table, ["A", "B"])
    assert (read.families.tolist(), read.counts.tolist()) == (names, [*map(list, counts)])


def test_families_keep_their_names_and_a_missing_count_withholds_one(tmp_path):
    text = "Family\tA\tB\tC\tOther\nf1\t1\t2\t1\t5\nf2\tNA\t1\t1\t5\nf3\t2\t2\t3\t5\n"
    result = FamilyQbd(data=written(tmp_path, "counts.tsv", text), simulations=200).run()
    assert result.tables["families"]["family"].tolist() == ["f1", "f3"]
    assert result.tables["left_out"]["family"].tolist() == ["f2"]
    assert any("Other" in note for note in result.notes)


def test_a_misspelt_species_does_not_leave_the_few_families_without_it():
    usual, without_d = THREE["OG1"], THREE["OG3"]
    misspelt = SPECIES.replace("D", "Dog")
    with pytest.raises(InputError, match=r"75% of the gene trees.*'D_1'.*found for Dog\."):
        reconciled(usual * 15 + without_d * 5, misspelt)
    assert reconciled(usual * 5 + without_d * 15, misspelt).summary["families"] == 15


@pytest.mark.parametrize(
    ("doubled", "branch", "is_doubted"),
    [("(((A_1,A_2),B_1),(C_1,D_1));", "A", True), (THREE["OG2"], "A+B", False)],
)
def test_a_wgd_is_named_and_one_in_a_single_species_may_be_isoforms(doubled, branch, is_doubted):
    model = Reconciliation(data=(THREE["OG1"] + doubled) * 30, tree="((A,B)N1,(C,D)N2);")
    notes = " ".join(model.run().notes)
    assert f"excess of pairs: {branch} (" in notes
    assert ("isoforms" in notes) == is_doubted
