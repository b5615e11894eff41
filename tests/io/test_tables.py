import gzip
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoloom.core.errors import InputError
from evoloom.io import tables
from evoloom.io.binary_tables import r_objects
from evoloom.io.tables import parse_table, read_table

CLEAN = "gene,ks,n\nnan,0.25,1\nNA,NA,2\n007,1.5,3\n"
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "a space among tabs": CLEAN.replace("nan,", "nan ").replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"').replace("1.5", '"1,5"'),
    "title": "Table 1\n\n" + CLEAN,
    "padded title": "Table 1,,\n,,\n" + CLEAN,
    "title of three words": "Ks of ash\n" + CLEAN.replace(",", " "),
    "comments": "# made today\n" + CLEAN + "# end\n",
    "total": CLEAN + "Total,1.75,6\n",
    "units": CLEAN.replace(",n\n", ",n\n,(per site),[genes]\n"),
    "commented header": "#" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "capitals": CLEAN.replace("ks", " K_S "),
    "R": '"ks" "n"\n"nan" 0.25 1\n"NA" NA 2\n"007" 1.5 3\n',
}


def assert_clean(table):
    assert len(table.columns) == 3
    assert table.text(0) == ["nan", "NA", "007"]
    np.testing.assert_array_equal(table.numbers(table.require("ds", "ks")), [0.25, np.nan, 1.5])
    assert table.text("n") == ["1", "2", "3"]


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(form):
    assert_clean(parse_table(SAVED[form]))


def test_containers_read_alike(tmp_path):
    import rdata

    (tmp_path / "a.gz").write_bytes(gzip.compress(CLEAN.replace("\n", "\r\n").encode("utf-16")))
    frame = pd.DataFrame({"gene": ["nan", "NA", "007"], "ks": [0.25, None, 1.5], "n": [1, 2, 3]})
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    rdata.write_rda(tmp_path / "a.rda", {"a": frame.astype({"gene": object})}, compression="xz")
    for source in (*tmp_path.iterdir(), frame, frame.set_index("gene")):
        assert_clean(read_table(source))


@pytest.mark.parametrize("form", ["xdr", "ascii"])
@pytest.mark.parametrize("version", [2, 3])
def test_r_text_reads_as_the_library_reads_it(tmp_path, form, version):
    import rdata

    texts = np.array(["plain", "", None, "Łódź", "after"], object)
    objects = {"mixed": [texts, np.array(["a", "bc"]), np.arange(3.0), None], "last": [None]}
    path = tmp_path / "a.rda"
    rdata.write_rda(path, objects, file_format=form, compression="xz", format_version=version)
    found, expected = r_objects(path.read_bytes(), "a"), rdata.read_rda(path)
    assert found["mixed"][0].tolist() == texts.tolist()
    assert repr(found) == repr({str(name): item for name, item in expected.items()})
    with pytest.raises(InputError, match="cannot be read as R data"):
        r_objects(lzma.decompress(path.read_bytes())[:-9], "a")


@pytest.mark.parametrize("top", ["", "Ks\n", "Ks values\n", "Ash, 2017\n\nKs\n"])
@pytest.mark.parametrize("mark", ".,")
def test_one_column_list(top, mark):
    table = parse_table(top + "0.26\n1.234\n2\nNA\n15.5\n".replace(".", mark))
    np.testing.assert_array_equal(table.matrix()[:, 0], [0.26, 1.234, 2, np.nan, 15.5])


def test_pairs_of_integers_are_two_columns_when_named_or_required():
    for table in parse_table("a,b\n1,2\n3,4"), parse_table("1,2\n3,4", min_columns=2):
        assert table.matrix().tolist() == [[1, 2], [3, 4]]


def test_thousands_are_read_only_when_certain():
    assert parse_table("g\tx\na\t1,234.5\nb\t2,000").numbers("x").tolist() == [1234.5, 2000]
    with pytest.raises(InputError, match=r"line 2, x: '1,234' is ambiguous"):
        parse_table("g\tx\na\t1,234\nb\t12").numbers("x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g,x\n\na,1\nb,1O\nc,2\nd,3", "line 4, x: '1O' is not a number"),
        ("g,x\na,1\nb,inf", "line 3, x: 'inf' is not finite"),
        ("g,x\na,1\nb,2,3\nc,4\nd,5", "line 3.*3 cells"),
        ("g x y\na 1 2\nb 3\nc 4 5\nd 6 7", "line 3.*2 cells"),
        ("g,x,x\na,1,2", "several columns"),
        ("g,y\na,1", "no column called 'x'"),
        ('g,x\n"a,1\nb,2\nc,3', "quotation mark"),
        ("g,x\n", "no rows"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text).numbers("x")


def test_limits(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match=r"Cells in far\.xlsx"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(tables, "MAX_CELLS", 8)
    with pytest.raises(InputError, match="past the limit"):
        parse_table(CLEAN)


@given(
    st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 2), min_size=1, max_size=8),
    st.sampled_from(",;\t "),
)
def test_written_numbers_come_back(rows, delimiter):
    frame = pd.DataFrame(rows, columns=["x", "y"], index=[f"g{i}" for i in range(len(rows))])
    table = parse_table(frame.to_csv(sep=delimiter, index_label="gene"))
    np.testing.assert_allclose(table.matrix(["x", "y"]), rows, rtol=1e-12, atol=1e-15)


@given(st.text('ab1.,;\t "#\n-', max_size=40))
def test_any_text_is_read_or_refused(text):
    try:
        table = parse_table(text)
        assert table.matrix().shape == (len(table.text(0)), len(table.columns))
    except InputError as error:
        assert "the table" in str(error)


def test_a_first_number_typed_in_full_width_is_not_taken_for_a_header():
    with pytest.raises(InputError, match="line 1"):
        tables.parse_table("０．２５\n0.3\n0.4\n").numbers(0)
