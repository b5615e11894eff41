import gzip
import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evoloom import InputError
from evoloom.core.sources import Published
from evoloom.io import files, published


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_reads_alike_however_it_was_saved(encoding, pack, tmp_path):
    (tmp_path / "f").write_bytes(pack("espèce\tKs\r\nfrêne\t0.23\r\n".encode(encoding)))
    assert files.read_text(tmp_path / "f") == "espèce\tKs\nfrêne\t0.23\n"


@given(st.text("β2Δ°CµÅé—×“基因мышь", min_size=1, max_size=4), st.integers(0, 600), st.booleans())
@example("β2", 1, False)
def test_short_names_in_any_script_survive(name, length, leading):
    text = f"{'' if leading else '>'}{name}\n{'ACGT' * length}\n"
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        assert files.decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_in_the_middle_of_a_large_file_survives(encoding):
    text = "ACGT\n" * 1_500_000 + "frêne\n" + "ACGT\n" * 1_000_000
    assert files.decode(text.encode(encoding), "f").count("frêne") == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\x1f\x8bxx", "cannot be read"),
        (gzip.compress(b"0" * 5000, mtime=0), "unpacks"),
    ],
)
def test_unusable_files_are_refused(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(InputError, match=message):
        files.read_text(tmp_path / "f")


def test_a_published_name_is_never_a_path():
    with pytest.raises(InputError):
        files.read_text(Published(__file__))


def test_every_published_data_set_is_pinned_and_matches_its_checksum():
    if not os.path.isdir(os.environ.get("EVOLOOM_DATA", "")):
        pytest.skip("EVOLOOM_DATA names no folder")
    for name, dataset in published.register().items():
        assert len(dataset.commit) == 40 and dataset.credit and dataset.licence, name
        assert published.find(name), name


def test_a_missing_data_set_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOLOOM_DATA", str(tmp_path))
    monkeypatch.setattr(published, "download_folder", lambda: tmp_path)
    with pytest.raises(InputError, match="evoloom data fetch"):
        published.fetch(next(iter(published.register())))
