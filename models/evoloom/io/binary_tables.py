"""Spreadsheets and R data files."""

import bz2
import csv
import io
import lzma
import re
import warnings
import zipfile
from typing import Any

from evoloom.core.errors import InputError, check_limit
from evoloom.core.reading import leave_out
from evoloom.io.files import MAX_BYTES

MAX_SHEET_CELLS = 15_000_000
MAX_R_BYTES = 50_000_000


def is_spreadsheet(raw: bytes) -> bool:
    return raw.startswith(b"PK\x03\x04")


def is_r_data(raw: bytes) -> bool:
    return raw.startswith((b"RDX2\n", b"RDX3\n", b"X\n\0\0", b"BZh9", b"\xfd7zXZ"))


def sheet_as_text(raw: bytes, name: str, sheet: str | None) -> str:
    """The named sheet, or the only one that holds a table, as tab-separated lines."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_workbook_size(raw, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        titles = [sheet] if sheet in book.sheet_names else book.sheet_names
        named = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
        sheets = [found for found in named if found.start]
    except (CalamineError, zipfile.BadZipFile, OSError, KeyError) as error:
        raise InputError(f"{name} is not an xlsx workbook. Unzip it, or save it as CSV.") from error
    tables = [found for found in sheets if found.height > 3] or sheets
    if len(tables) != 1:
        raise InputError(
            f"{name} has {len(tables)} sheets with data. Save the one to use as a file of its own."
        )
    if others := [found.name for found in sheets if found is not tables[0]]:
        leave_out(f"Sheets of {name} that are too short to be the data: {', '.join(others)[:200]}.")
    text = io.StringIO()
    text.write("\n" * (tables[0].start or (0, 0))[0])  # so that lines are the sheet's row numbers
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in tables[0].to_python()
    )
    return text.getvalue()


def _check_workbook_size(raw: bytes, name: str) -> None:
    archive, remedy = zipfile.ZipFile(io.BytesIO(raw)), "Save the table as CSV."
    unpacked = sum(entry.file_size for entry in archive.infolist())
    check_limit(unpacked, MAX_BYTES, f"Bytes in {name} once unpacked", remedy)
    if "xl/workbook.xml" not in archive.namelist():
        raise zipfile.BadZipFile
    cells = 0
    for part in (part for part in archive.namelist() if part.startswith("xl/worksheets/")):
        # One stray cell in a far corner makes the reader allocate the whole rectangle.
        xml = archive.read(part)
        rows = max(map(int, re.findall(rb'row r="(\d{1,9})"', xml)), default=0)
        letters = {match[1] for match in re.finditer(rb' r="([A-Z]{1,3})\d', xml)}
        cells += rows * max(
            (sum((code - 64) * 26**i for i, code in enumerate(word[::-1])) for word in letters),
            default=0,
        )
    check_limit(cells, MAX_SHEET_CELLS, f"Cells in {name}", remedy)


def r_objects(raw: bytes, name: str) -> dict[str, Any]:
    """The objects in an .rda or .rds file, by name."""
    from evoloom.io._r_parser import parse_r

    try:
        if not raw.startswith((b"RDX", b"X\n")):
            opener: Any = bz2.open if raw.startswith(b"BZh") else lzma.open
            raw = opener(io.BytesIO(raw)).read(MAX_R_BYTES + 1)
        check_limit(len(raw), MAX_R_BYTES, f"Bytes in {name} once unpacked", "Save it as CSV.")
        single = raw.startswith(b"X\n")
        with warnings.catch_warnings(action="ignore"):  # about R classes with no Python twin
            objects = parse_r(raw)
    except InputError:
        raise
    except Exception as error:  # the parser has no error type of its own
        raise InputError(f"{name} cannot be read as R data. Save it as plain text.") from error
    return {name: objects} if single else {str(key): value for key, value in objects.items()}
