"""Where a table lies in a text: its delimiter, its header and its decimal mark."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

SPACES = " "
ONE_COLUMN = "\x1f"
MISSING = frozenset(
    spelling
    for word in ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "Null", "None", "\\N", "-", "–",
                 "—", "--", ".", "?", "n.a.", "n.d.", "ND", "Missing")
    for spelling in (word, word.lower(), word.upper())
)  # fmt: skip
# 1,234 and 1.234 could be either a thousand or one; 0,234 and 1,23 could not.
CLEARLY_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?[\d.]*,\d+([eE][-+]?\d+)?")
CLEARLY_POINT = re.compile(r"(?![-+]?[1-9]\d{0,2}\.\d{3}$)[-+]?[\d,]*\.\d+([eE][-+]?\d+)?")
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,．]*([eE][-+]?\d+)?|[iI]nf)")
_COMMA_NUMBER = re.compile(r"[-+−]?(\d[\d.]*,\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(,\d{3})+\.\d+)")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _TITLE_LINES = 200, 200_000, 20


@dataclass(frozen=True)
class Layout:
    """`rows` are the positions of the lines that hold data."""

    delimiter: str
    decimal: str
    header: list[str] | None
    width: int
    rows: list[int]
    spaces_for_tabs: bool  # no cell holds a space, so in a short row one stands for a tab
    skipped: dict[str, list[int]]  # the positions of the lines that were passed over, by kind


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line, without quotes or padding."""
    if delimiter == SPACES:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_layout(
    lines: list[str], header: bool | None, min_columns: int, delimiter: str | None
) -> Layout | None:
    """The layout that the first lines suggest, or None if no line holds anything."""
    used = [i for i, line in enumerate(lines) if _holds_cells(line)]
    if not used:
        return None
    size = max(2 * _TITLE_LINES, min(_SAMPLE_LINES, _SAMPLE_CHARACTERS // len(lines[used[-1]])))
    sample = [lines[i] for i in used[:size]]
    tail = min(_TITLE_LINES, len(sample) // 2)
    delimiter = delimiter or _delimiter(sample, tail, min_columns)
    rows = [split(line, delimiter) for line in sample]
    width = _usual_width(rows[tail:])[0]
    shape = _Shape(width, _numeric_columns(rows[tail:], width), delimiter in (SPACES, ONE_COLUMN))

    start = 0
    while start < min(_TITLE_LINES, len(rows) - 1) and shape.is_title(*rows[start : start + 2]):
        start += 1
    names, unused = None, np.delete(np.arange(len(lines)), used).tolist()
    skipped = {"title": used[:start], "comment": [i for i in unused if "#" in lines[i][:2]]}
    if header is not False and used[start] > 0 and not shape.loose and shape.is_data(rows[start]):
        above = lines[used[start] - 1]
        commented = split(above.lstrip("# "), delimiter)
        if used[start] - 1 in skipped["comment"] and len(commented) == width and all(commented[1:]):
            names = commented
            skipped["comment"].remove(used[start] - 1)
    if names is None and (header or (header is None and shape.is_header(rows[start:]))):
        names, start = rows[start], start + 1
        filled_to_the_end = any(len(row) == width and row[-1] for row in rows[start:])
        if len(names) == width - 1 and filled_to_the_end:
            names = ["", *names]  # R leaves out the cell above the row names
        if shape.numeric and start < len(rows) - 1 and _is_units(rows[start]):
            skipped["units"] = [used[start]]
            start += 1
    last = split(lines[used[-1]], delimiter)
    if shape.numeric and len(used) > start + 2 and _TOTAL.fullmatch(last[0]):
        skipped["total"] = [used.pop()]
    width = max(width, len(names)) if names else max(map(len, rows[start:]))
    if shape.loose and not names:
        width = shape.width
    cells = [cell for row in rows[start:] for cell in row[:50]]
    commas, points = (
        sum(bool(mark.fullmatch(cell)) for cell in cells) for mark in (CLEARLY_COMMA, CLEARLY_POINT)
    )
    full = (cell for row in rows[start:] if len(row) == width for cell in row)
    stray = delimiter == "\t" and not any(" " in cell for cell in full)
    decimal = "," if commas > points else "."
    return Layout(delimiter, decimal, names, width, used[start:], stray, skipped)


def _holds_cells(line: str) -> bool:
    content = line.lstrip(' \t,;"').strip()
    if line.startswith(("#", '"#')):
        return content.startswith(("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"))
    return bool(content) and not line.startswith(("```", "sep="))


def _is_units(row: list[str]) -> bool:
    return all(re.fullmatch(r"(\(\D.*\)|\[\D.*\]|-)?", cell) for cell in row)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells (the larger in a tie), and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])


def _delimiter(sample: list[str], tail: int, min_columns: int) -> str:
    def commas_are_decimal(lines: list[str]) -> bool:
        words = (word for line in lines if "," in line for word in re.split(r"[;\s]", line))
        return all(_COMMA_NUMBER.fullmatch(word) for word in words if "," in word)

    def best(candidates: str) -> str | None:
        scores = {}
        for candidate in candidates:
            rows = [split(line, candidate) for line in sample]
            width, agreeing = _usual_width(rows[tail:])
            if width > 1:
                whole = sum(len(row) == width for row in rows)
                scores[candidate] = (agreeing, candidate == "\t", candidate != SPACES, whole)
        return max(scores, key=scores.__getitem__, default=None)

    if not commas_are_decimal(sample[tail:]):
        return best("\t;, ") or ONE_COLUMN
    # Lines such as 3,14 are one number each, unless a header or the caller wants two columns.
    words = [line for line in sample[:tail] if not _NUMBER.fullmatch(line.strip())]
    two_names = bool(words) and len(split(words[-1], ",")) == 2 and ", " not in words[-1]
    return best("\t; ") or (best(",") if min_columns > 1 or two_names else None) or ONE_COLUMN


def _numeric_columns(rows: list[list[str]], width: int) -> list[int]:
    def numeric(column: int) -> bool:
        cells = [row[column] for row in rows if len(row) == width and row[column] not in MISSING]
        return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)

    return [column for column in range(min(width, 50)) if numeric(column)]


@dataclass(frozen=True)
class _Shape:
    """What rows of data look like. With `loose` delimiters any sentence splits into cells."""

    width: int
    numeric: list[int]
    loose: bool

    def numbers_in(self, row: list[str]) -> int:
        return sum(bool(_NUMBER.fullmatch(row[i])) for i in self.numeric if i < len(row))

    def words_in(self, row: list[str]) -> int:
        return sum(row[i] not in MISSING for i in self.numeric if i < len(row)) - self.numbers_in(
            row
        )

    def is_data(self, row: list[str]) -> bool:
        fits = len(row) == self.width and (self.numbers_in(row) > 0 or all(row))
        return bool(self.numeric) and fits and not self.words_in(row)

    def is_title(self, row: list[str], below: list[str]) -> bool:
        filled, filled_below = (sum(map(bool, cells)) for cells in (row, below))
        if self.is_data(row):
            return False
        if len(row) < self.width - 1 or (self.loose and len(row) > self.width > 1):
            return not self.is_data(below) or not self.numbers_in(row)
        if self.words_in(below) > self.numbers_in(below):
            return self.loose or filled_below > filled or filled == 1
        return (
            filled == 1 and bool(row[0]) and (self.width > 2 or not self.numeric) and self.width > 1
        )

    def is_header(self, rows: list[list[str]]) -> bool:
        first = rows[0]
        corner = not first[0] and len(rows) > 1 and all(row[0] for row in rows[1:])
        if not self.numeric or corner or len(first) == self.width - 1:
            return True
        # One bad cell among numbers is a slip to report, not a header.
        named_first = 0 in self.numeric and first[0] not in MISSING and first[0][0].isalpha()
        return named_first or self.words_in(first) >= max(1, self.numbers_in(first))
