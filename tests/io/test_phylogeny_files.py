import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom.core.errors import InputError
from evoloom.core.reading import UnusedInput
from evoloom.io.alignments import parse_sequences, read_alignment, read_sequences
from evoloom.io.distances import read_alignment_or_distances, read_distances
from evoloom.io.trees import read_tree, read_trees

pytestmark = pytest.mark.filterwarnings("ignore::evoloom.core.reading.UnusedInput")
SEQUENCES = {"Homo": "ACGTACGTAC-T", "Pan": "ACGTTCGTRCGT", "Mus": "AGGTACGTACGT"}
MATRIX = [[0, 0.25, 0.5], [0.25, 0, 1.75], [0.5, 1.75, 0]]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "data.txt").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "My genes\n\n>Homo sapiens\nacgtac\ngtac.t\n\n>Pan\nACGTTCGTRCGT\n> Mus\nAGGTAC GTACGT",
        "3 12\nHomo ACGTACGTAC-T\nPan ACGTTCGTRCGT\nMus AGGTACGTACGT\n",
        "3 12\nHomo      ACGTAC\nPan       ACGTTC\nMus       AGGTAC\n\nGTAC-T\nGTRCGT\nGTACGT\n",
        "3 12\nHomo ACGTAC\nPan ACGTTC\nMus AGGTAC\n\nHomo GTAC-T\nPan GTRCGT\nMus GTACGT\n",
        " 3 12 G\nG 2 6 6\nHomo\nACGTAC\nGTAC-T\nPan\n....T...R.G.\nMus\n.G........G.\n\nNotes\n",
        "#NEXUS [it's [nested]]\nbegin data; dimensions ntax=3 nchar=12;\n"
        "format gap=~ matchchar=. interleave;\nmatrix\nHomo ACGTAC\n'Pan' ....T.\nMus AGGTAC\n\n"
        "Homo GTAC~T [end]\nPan GT{AG}CGT\nMus GTACGT\n;\nend;",
        "CLUSTAL\n\nHomo ACGTACGTAC-T 11\nPan  ACGTTCGTRCGT 12\nMus  AGGTACGTACGT 12\n     * **\n",
        "# STOCKHOLM 1.0\n#=GF ID x\nHomo ACGTACGTAC.T\nPan ACGTTCGTRCGT\nMus AGGTACGTACGT\n//\n",
        "#MEGA\n!Title x;\n#Homo\nACGTACGTAC-T\n#Pan\n....T...R.G.\n#Mus\n.G........G.\n",
    ],
)
def test_every_format_gives_the_same_alignment(text, saved):
    assert read_alignment(saved(text)).sequences == SEQUENCES
    windows = saved(text.replace("\n", "\r\n"), "utf-16")
    assert read_alignment_or_distances(windows).sequences == SEQUENCES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (">a\nACGT\n>b\nACG\n>c\nACGT", "'b' has 3 sites"),
        (">a\nACGT\n>a\nACGT", "two sequences called 'a'"),
        (">a\nAC#T\n>b\nACGT", "'#' at site 3"),
        (">a\nACGT\n>b\n...A", "mostly dots"),
        ("3 4\na  ACGT\nb  ACGT\n", "announces 3"),
        ("2 4\na  ACGT\nb  ACGT\nc  ACGT\n", "announces 2"),
        ("3\na\nb 1\nc 1 x\n", "'x' among"),
        ("3\na\nb 1\nc 1 2 3 4\n", "4 distances for 'c'"),
        (",a,b\na,0,1\nb,2,0", "and back"),
        (",a,b,c\na,0,NA,1\nb,NA,0,1\nc,1,1,0", "a to b is missing"),
        ("Dear reader", "not FASTA"),
    ],
)
def test_faults_are_named(text, cause, saved):
    with pytest.raises(InputError, match=cause):
        read_alignment_or_distances(saved(text))


@given(
    st.sampled_from(
        ["", ">", "2 3\n", "0 0\n", "#NEXUS begin data; matrix ", "#mega", "CLUSTAL\n"]
    ),
    st.text(">AC.-;#'[] 12\n", max_size=30),
)
def test_any_text_gives_sequences_or_a_message(start, text):
    try:
        sequences = parse_sequences(start + text)
    except InputError as error:
        assert str(error).startswith("The text")
    else:
        assert all(sequences) and all(sequences.values())


@pytest.mark.parametrize(
    "text",
    [
        "3\na 0 0.25\n  0.5\nb 0.25 0\n  1.75\nc 0.5 1.75\n  0\n",
        "3\na\nb 0,25\nc 0,5 1,75\n",
        "3\na 0.25 0.5\nb 1.75\nc\n",
        ";a;b;c\na;0;0,25;0,5\nb;0,25;0;1,75\nc;0,5;1,75;0\n",
        '"","a","b","c"\n"a","0",".25",".5"\n"b",".25","0","1.75"\n"c",".5","1.75","0"\n',
        ",a,b,c\na,0,,\nb,0.25,0,\nc,0.5,1.75,0\n",
        ",c,a,b\na,0.5,0,0.25\nb,1.75,0.25,0\nc,0,0.5,1.75\n",
        "#NEXUS\nbegin distances; dimensions ntax=3; matrix\na 0\n'b' 0.25 0\nc 0.5 1.75 0; end;",
    ],
)
def test_every_layout_gives_the_same_matrix(text, saved):
    read = read_distances(saved(text))
    assert (read.names, read.matrix.tolist()) == (("a", "b", "c"), MATRIX)


def test_data_in_memory():
    assert read_distances(pd.DataFrame(MATRIX, [*"abc"], [*"abc"])).names == ("a", "b", "c")
    assert read_distances(np.array(MATRIX)).matrix.tolist() == MATRIX
    assert read_alignment(SEQUENCES).states()[1, 7:10].tolist() == [3, 4, 1]
    assert not read_alignment({"a": "MKLVE", "b": "MKIVE"}).is_dna
    assert len(read_trees("(a,b);(b,c);")) == 2
    with pytest.raises(InputError, match="two tips called 'a'"):
        read_tree("(a,a,b);")


@pytest.mark.parametrize(
    ("file", "shape"),
    [
        ("ratites_24.phy", (24, 14190)),
        ("primates_12.nex", (12, 898)),
        ("iqtree_example_17.phy", (17, 1998)),
        ("phyml_nucleic_54.phy", (54, 886)),
        ("woodmouse_15.fasta", (15, 965)),
        ("brown_5.nuc", (5, 895)),
        ("replicase_9.nex", (9, 720)),
        ("primates_14.dna", (14, 232)),
        ("pythonidae_interleaved.nex", (33, 2716)),
    ],
)
def test_published_alignments_open(file, shape, data_file):
    alignment = read_alignment_or_distances(data_file(f"phylogeny/alignments/{file}"))
    assert (alignment.characters.shape, alignment.is_dna) == (shape, True)


def test_notes_after_pamls_end_of_file_are_no_data_set(saved):
    path = saved("3 4\na  ACGT\nb  ACGA\nc  ACTT\n\n// end of file\n\n2 4\nOther options\n")
    with pytest.warns(UnusedInput) as said:
        assert read_alignment(path).characters.shape == (3, 4)
    assert ["What follows PAML's" in str(warning.message) for warning in said] == [True]


def test_imgt_alleles_are_named(data_file):
    sequences = read_sequences(data_file("phylogeny/tandem/TRGV.fasta"))
    assert (len(sequences), len(sequences["TRGV5P*01"])) == (18, 327)


@pytest.mark.parametrize(
    ("file", "tips", "length", "supported"),
    [  # Lengths as ape and DendroPy report them.
        ("byte_order_mark.nwk", 3, 0, 0),
        ("support_as_labels.nwk", 15, 0.076404, 12),
        ("support_in_brackets.nwk", 8, 0.577132, 5),
        ("bird_orders.nwk", 23, 537.1, 0),
        ("beast_annotated.nex", 33, 1214.6265, 31),
    ],
)
def test_published_trees_open(file, tips, length, supported, data_file):
    tree = read_tree(data_file(f"phylogeny/trees/{file}"))
    assert (tree.n_tips, np.isfinite(tree.support).sum()) == (tips, supported)
    assert np.nansum(tree.length) == pytest.approx(length, rel=1e-5)
    assert not any(name.isdigit() for name in tree.tip_names)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("quoted_comments.nwk", "'80'.*line 1, column 3"),
        ("internal_labels.nwk", "line break.*line 2"),
    ],
)
def test_trees_malformed_at_source_are_placed(file, cause, data_file):
    with pytest.raises(InputError, match=cause):
        read_tree(data_file(f"phylogeny/trees/{file}"))
