"""What other programs write is read whole, or what is left out is said.

The right values follow from each format's definition, and can be read off the texts.
"""

import contextlib
import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom import InputError
from evoloom.core.reading import UnusedInput, accounting
from evoloom.io import files
from evoloom.io.alignments import parse_sequences, read_sequence_sets, read_sequences
from evoloom.io.distances import read_distances, read_sequences_or_distances
from evoloom.io.tables import read_table
from evoloom.io.trees import read_named_trees, read_tree, read_trees
from evoloom.trees import parse_newick, random_tree


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """What a reader makes of a text, and all that it says it left out."""
    path = tmp_path_factory.mktemp("dialects") / "data.txt"

    def run(reader, text):
        path.write_text(text, "utf-8")
        with accounting() as account:
            return reader(path), " ".join(account.left_out)

    return run


def nexus(form, rows, more=""):
    return (
        f"#NEXUS\nbegin data; dimensions ntax=2 nchar=6; format {form}; matrix\n{rows};end;{more}"
    )


PAIR = {"a": "ACGTTT", "b": "ACGAAA"}
ROWS = "a ACGTTT\nb ACGAAA\n"
TAXA = "#NEXUS\nbegin taxa; taxlabels 'a' 'b'; end;\nbegin characters; dimensions nchar=6;"
SEQUENCES = {
    "equate": (nexus('equate="I=G Z={AG}"', "a ACITTZ\nb ACGAAA"), {**PAIR, "a": "ACGTTR"}, ""),
    "missing": (nexus("missing=x gap=~", "a ACGTx~\nb ACGAAA"), {**PAIR, "a": "ACGT?-"}, ""),
    "exset": (
        nexus("", ROWS, "begin assumptions; exset * bad = 4-6; end;"),
        {"a": "ACG???", "b": "ACG???"},
        "ASSUMPTIONS",
    ),
    "exset of a charset": (
        nexus("", ROWS, r"begin sets; charset third = 3-.\3; exset * x = 1 third; end;"),
        {"a": "?C?TT?", "b": "?C?AA?"},
        "SETS",
    ),
    "exset not in force": (nexus("", ROWS, "begin assumptions; exset x = 4; end;"), PAIR, "ASSUMP"),
    "nolabels": (TAXA + "format nolabels; matrix\nACG\nTTT\nACGAAA;end;", PAIR, ""),
    "nolabels, interleaved": (
        TAXA + "format nolabels interleave; matrix\nACG\nACG\nTTT\nAAA;end;",
        PAIR,
        "",
    ),
    "one name, two spellings": (
        nexus("interleave", "'a x' ACG\nb ACG\n\na_x TTT\nb AAA"),
        {"a x": "ACGTTT", "b": "ACGAAA"},
        "",
    ),
    "MEGA's symbols": (
        "#mega\n!Title x;\n!Format Identical=* indel=~;\n#a_{one}\nACGTTT\n#b_{two}\n***AA~",
        {**PAIR, "b": "ACGAA-"},
        "",
    ),
    "ProbCons": ("PROBCONS version 1.12 multiple sequence alignment\n\n" + ROWS, PAIR, ""),
    "Kalign": ("Kalign (2.0) alignment in ClustalW format\n\n\n" + ROWS, PAIR, ""),
    "MSF": ("x MSF: 6 Type: N Check: 0 ..\n\n Name: a\n Name: b\n//\n 1 6\n" + ROWS, PAIR, ""),
    "PIR": (">DL;a\nfirst gene\nACGTTT*\n>DL;b\n\nACGAAA*\n", PAIR, ""),
    "AXT": ("a-b\nACGTTT\nACGAAA\n", PAIR, ""),
    "FASTA, then a tree": (">a\nACGTTT\n>b\nACGAAA\n\n(a,b);\n", PAIR, "A tree after"),
    "PHYLIP, then notes": ("2 6\n" + ROWS + "From a paper.", PAIR, "From a paper"),
    "PHYLIP, indented": (
        "2 6\na         ACG\n          TTT\nb         ACG\n          AAA",
        PAIR,
        "",
    ),
}


@pytest.mark.parametrize(("text", "right", "said"), SEQUENCES.values(), ids=SEQUENCES)
def test_sequences(text, right, said, read):
    sequences, left_out = read(read_sequences_or_distances, text)
    assert sequences == right and (said in left_out if said else not left_out)


OTHER = "c TTTTTT\nd GGGGGG\n"
SEVERAL = {
    "PHYLIP": f"2 6\n{ROWS}\n2 6\n{OTHER}",
    "Stockholm": f"# STOCKHOLM 1.0\n{ROWS}//\n# STOCKHOLM 1.0\n{OTHER}//\n",
    "Clustal": f"CLUSTAL W\n\n{ROWS}\nCLUSTAL W\n\n{OTHER}",
    "NEXUS": nexus("", ROWS, nexus("", OTHER)[6:]),
    "AXT": "a-b\nACGTTT\nACGAAA\n\nc-d\nTTTTTT\nGGGGGG\n",
}


@pytest.mark.parametrize("text", SEVERAL.values(), ids=SEVERAL)
def test_every_alignment_of_a_file_is_used_or_reported(text, read):
    sets, left_out = read(read_sequence_sets, text)
    assert [*sets.values()] == [PAIR, {"c": "TTTTTT", "d": "GGGGGG"}] and not left_out
    first, left_out = read(read_sequences, text)
    assert first == PAIR and "holds 2 alignments" in left_out


def test_a_reader_that_is_called_directly_warns():
    with pytest.warns(UnusedInput, match="only the first"):
        parse_sequences(SEVERAL["PHYLIP"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nexus("", ROWS, "begin assumptions; exset * x = stems; end;"), "EXSET"),
        (nexus("transpose", ROWS), "TRANSPOSE"),
        (nexus("datatype=standard", ROWS), "DATATYPE=standard"),
        ("CLUSTAL\n\na ACG\nb ACG\nc ACG\na TTT\n", "two sequences called 'a'"),
        ("@read\nACGT\n+\n>>>>\n", "not FASTA"),
        ("a-b\nACGTTT\nACGAAA\nc-d\nACGTTT\n", "'c-d' is not followed by two"),
        ("2 6 P\n" + ROWS + "1 1 1 1 1 1", "site patterns"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(read_sequences, text)


MEGA = "#mega\n!Title x;\n!Format DataType=Distance DataFormat={};\n[1] #a\n[2] #b\n[3] #c\n\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (MEGA.format("LowerLeft") + "[ 1 2 3]\n[1] [0.01]\n[2] 0.1\n[3] 0.2 0.3\n", ""),
        (MEGA.format("UpperRight") + "[1] 0.1 0.2\n[2] 0.3\n[3]\n", ""),
        ("3\na\nb 0.1\nc 0.2 0.3\n3\na\nb 1\nc 2 3\n", "holds 2 matrices"),
        ("Muscle distances\n\n,a,b,c\na,0,0.1,0.2\nb,0.1,0,0.3\nc,0.2,0.3,0\n", ""),
    ],
)
def test_distances(text, said, read):
    found, left_out = read(read_distances, text)
    assert found.names == ("a", "b", "c") and (said in left_out if said else not left_out)
    assert found.matrix[np.triu_indices(3, 1)].tolist() == [0.1, 0.2, 0.3]


TRANSLATED = "#NEXUS\nbegin trees; translate 1 a, 2 b, 3 c, 4 d; tree t = [&U] {};end;"
TREES = {
    "MrBayes": (TRANSLATED.format("(1[&prob=1]:1[&length=1],2:1,(3,4)[&prob=0.55]:1)"), [55], ""),
    "BEAST": (TRANSLATED.format("(1,2,(3,4)[&h={1,2},posterior=5.5E-1]:1)"), [55], ""),
    "NHX": ("(a:1[&&NHX:S=A:B=7],b,(c,d):1[&&NHX:B=95:D=N]);", [95], ""),
    "FigTree": (TRANSLATED.format('(1,2,(3,4)[&label="80/95"]:1)'), [95], ""),
    "PAML's notes": ("4 1\n((a,b),c,d);\n\n// end of file\n(1,2,3);", [], "from line 4"),
    "PAML's marks": ("((a #1,b:0.1 #1) $2,c,d);", [], "marks on branches"),
    "HyPhy's marks": ("((a{Test},b{Test}:0.1){Test},c,d);", [], "marks on branches"),
    "a title": ("Best tree\n((a,b)80,c,d);", [80], "Best tree"),
    "below an alignment": (">a\nACGT\n>b\nACGT\n((a,b),c,d)", [], "from line 1"),
}


@pytest.mark.parametrize(("text", "support", "said"), TREES.values(), ids=TREES)
def test_trees(text, support, said, read):
    tree, left_out = read(read_tree, text)
    assert tree.tip_names == tuple("abcd") and (said in left_out if said else not left_out)
    assert tree.support[np.isfinite(tree.support)].tolist() == support


def test_numbers_that_tell_tips_apart_are_not_marks():
    assert read_tree("(mouse #1,mouse #2);").tip_names == ("mouse #1", "mouse #2")


def test_a_nexus_tree_spells_names_as_the_matrix_does(read):
    text = nexus("", "'a x' ACGTTT\nb_y ACGAAA", "begin trees; tree t=(a_x,'b y'); end;")
    assert read(read_tree, text)[0].tip_names == tuple(read(read_sequences, text)[0])


def test_trees_keep_their_names_and_a_damaged_one_costs_only_itself(read):
    text = "OG1: (a,b);\nOG2: ((a,b),c;\nOG3: (a,c)n0;\n"
    named, left_out = read(read_named_trees, text)
    assert [name for name, _ in named] == ["OG1", "OG3"] and "line 2" in left_out
    with pytest.raises(InputError, match="line 2"):
        read(read_trees, text)
    with pytest.raises(InputError, match="two trees for 'OG1'"):
        read(read_named_trees, "OG1: (a,b);\nOG2: (a,b);\nOG1: (a,c);\n")


@pytest.mark.parametrize(
    "paths",
    [("OG1_tree.txt", "OG2_tree.txt.gz"), ("OG1/geneTree.newick", "OG2/geneTree.newick")],
    ids=["OrthoFinder", "GeneRax"],
)
def test_a_folder_or_zip_of_trees(paths, tmp_path):
    with zipfile.ZipFile(packed := tmp_path / "trees.zip", "w") as archive:
        for path in paths:
            content = gzip.compress(b"(a,b);") if path.endswith(".gz") else b"(a,b);"
            archive.writestr(f"trees/{path}", content)
        archive.writestr("__MACOSX/trees/._OG1", b"\0")
        archive.extractall(tmp_path)
    for source in packed, tmp_path / "trees":
        assert [name for name, _ in read_named_trees(source)] == ["OG1", "OG2"]
        with pytest.raises(InputError, match="holds 2 files"):
            files.read_text(source)


def test_two_kinds_of_tree_file_are_not_two_families(tmp_path):
    for name in "OG1.treefile", "OG1.contree":
        (tmp_path / name).write_text("(a,b);")
    with pytest.raises(InputError, match=r"OG1\.contree and OG1\.treefile"):
        read_named_trees(tmp_path)


def test_lines_that_a_table_passes_over_are_told(tmp_path):
    text = "Counts\n# by me\ngene,x,y\n,(mg),(mg)\na,1,2\nb,3,4\nc,5,6\nTotal,9,12\n"
    (path := tmp_path / "table.csv").write_text(text)
    with accounting() as account:
        assert read_table(path).text("gene") == ["a", "b", "c"]
    assert account.facts["Lines passed over"] == "1 (title), 2 (comment), 4 (units), 8 (total)"


@pytest.mark.parametrize("text", [",a,a,b\na,0,1\nb,,b\na,0\n", "x 1\ny 2\nz 3\nw 4\n\x0b"])
def test_ragged_text_gives_a_table_or_a_message(text, read):
    with contextlib.suppress(InputError):
        table, _ = read(read_table, text)
        assert all(len(table.text(column)) == len(table) for column in range(len(table.columns)))


def wrapped(row, width):
    return [row[start : start + width] for start in range(0, len(row), width)]


def interleaved(rows, width, prefix=""):
    blocks = zip(*(wrapped(row, width) for row in rows.values()), strict=True)
    lines = (zip(rows, block, strict=True) for block in blocks)
    return "\n".join("".join(f"{prefix}{n:<12}{part}\n" for n, part in one) for one in lines)


def sizes(rows):
    return len(rows), len(next(iter(rows.values())))


WRITERS = {
    "FASTA": lambda rows, w: "".join(
        f">{name}\n" + "\n".join(wrapped(row, w)) + "\n" for name, row in rows.items()
    ),
    "PHYLIP": lambda rows, w: "{} {}\n".format(*sizes(rows)) + interleaved(rows, 1000),
    "interleaved PHYLIP": lambda rows, w: "{} {} I\n".format(*sizes(rows)) + interleaved(rows, w),
    "NEXUS": lambda rows, w: (
        "#NEXUS\nbegin data; dimensions ntax={} nchar={};".format(*sizes(rows))
        + f"format interleave; matrix\n{interleaved(rows, w)};end;"
    ),
    "Clustal": lambda rows, w: "CLUSTAL W\n\n" + interleaved(rows, w),
    "Stockholm": lambda rows, w: f"# STOCKHOLM 1.0\n{interleaved(rows, w)}//\n",
    "MEGA": lambda rows, w: "#MEGA\n!Title x;\n" + interleaved(rows, w, "#"),
    "MSF": lambda rows, w: "x MSF: 1 Type: N ..\n//\n" + interleaved(rows, w, " "),
    "PIR": lambda rows, w: "".join(f">DL;{name}\nabout\n{row}*\n" for name, row in rows.items()),
}
NAMES = st.from_regex(r"[A-Za-z][A-Za-z0-9_.|]{0,9}", fullmatch=True)


@pytest.mark.parametrize("form", WRITERS)
@given(st.data(), st.integers(1, 40), st.integers(3, 30))
def test_any_alignment_is_reread_as_it_was_written(form, data, sites, width):
    row = st.text("ACGTNRY-", min_size=sites, max_size=sites)
    rows = data.draw(st.dictionaries(NAMES, row, min_size=2, max_size=6))
    rows = {f"s{name}": row for name, row in rows.items()}
    assert parse_sequences(WRITERS[form](rows, width)) == rows


@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool), min_size=3, max_size=8), st.data())
def test_any_tree_is_reread_as_it_was_written(names, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    tree = random_tree("yule", len(names), rng, 1.0)
    tree = tree.replace(names=(*names, *tree.names[tree.n_tips :]))
    again = parse_newick(tree.newick())
    assert again.newick() == tree.newick() and sorted(again.tip_names) == sorted(names)


def test_newick_quotes_what_other_readers_take_for_punctuation():
    assert parse_newick("('a=1','b{2}',c_3);").newick() == "('a=1','b{2}',c_3);"


@given(st.integers(2, 6), st.integers(0, 99), st.sampled_from(["square", "lower", "MEGA", "CSV"]))
def test_any_distances_are_reread_as_they_were_written(read, count, seed, form):
    matrix = np.triu(np.random.default_rng(seed).random((count, count)), 1)
    matrix, names = matrix + matrix.T, [f"t{n}" for n in range(count)]
    rows = [
        [*map(repr, row[:n] if form in ("lower", "MEGA") else row)]
        for n, row in enumerate(matrix.tolist())
    ]
    named = [[name, *row] for name, row in zip(names, rows, strict=True)]
    text = f"{count}\n" + "".join(" ".join(row) + "\n" for row in named)
    if form == "CSV":
        text = "".join(",".join(row) + "\n" for row in [["", *names], *named])
    elif form == "MEGA":
        text = "#mega\n!Format DataType=Distance;\n" + "".join(f"#{name}\n" for name in names)
        text += "\n".join(map(" ".join, rows))
    found, _ = read(read_distances, text)
    assert found.names == tuple(names) and found.matrix == pytest.approx(matrix, rel=1e-12)


def test_trees_on_their_own_lines_need_no_semicolons(read):
    trees, left_out = read(read_trees, "((a,b),c)\n((d,e),\nf):1\n(g,(h,i))\n")
    assert ["".join(tree.tip_names) for tree in trees] == ["abc", "def", "ghi"] and not left_out


def test_sequential_phylip_that_calls_itself_interleaved(read):
    assert read(read_sequences, "2 6 I\na  ACG\n   TTT\nb  ACG\n   AAA\n")[0] == PAIR
