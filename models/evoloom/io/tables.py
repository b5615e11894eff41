"""The one table reader: delimited text, xlsx, R data frames, DataFrames and arrays.

>>> table = read_table(pd.DataFrame({"Gene": ["nan", "ADH1"], "dS": ["0.25", "NA"]}))
>>> table.text("Gene"), table.numbers(table.require("ks", "ds")).tolist()
(['nan', 'ADH1'], [0.25, nan])
"""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.frames import is_frame, pd
from evoloom.core.reading import leave_out, tell
from evoloom.io import binary_tables, files
from evoloom.io.table_layout import (
    CLEARLY_COMMA,
    CLEARLY_POINT,
    MISSING,
    SPACES,
    Layout,
    find_layout,
    split,
)

MAX_ROWS = 5_000_000
MAX_COLUMNS = 25_000
MAX_CELLS = 40_000_000

Column = str | int
"""A column's exact name, or its position."""


@dataclass(frozen=True, eq=False)
class Table:
    """Cells that become text or numbers only when asked for, so that neither is guessed.

    Without a header, `columns` are "column 1", "column 2", ...; a column whose header cell is
    empty (row names) is called "". `lines` holds each row's line in the file.
    """

    name: str
    columns: list[str]
    has_header: bool
    lines: Ints
    _parsed: pd.DataFrame
    _as_written: Callable[[int], pd.Series]
    _decimal: str = "."

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """The column called by the earliest of `names`, whatever its case and punctuation."""
        for name in names:
            if name in self.columns:
                return name
            matches = [column for column in self.columns if _plain(column) == _plain(name)]
            if len(matches) > 1:
                raise InputError(f"{self.name} has several columns called {name!r}. Keep one.")
            if matches:
                return matches[0]
        return None

    def require(self, *names: str) -> str:
        """As `find`, but a table without the column is refused."""
        if (column := self.find(*names)) is not None:
            return column
        shown = ", ".join(column[:40] for column in self.columns[:12])
        raise InputError(
            f"{self.name} has no column called {' or '.join(map(repr, names))}. Its columns are: "
            f"{shown}{', ...' * (len(self.columns) > 12)}. Name the column in the first row."
        )

    def text(self, column: Column) -> list[str]:
        """The cells as written, without padding: `NA`, `nan` and `007` stay as they are."""
        position = self._position(column)
        cells = self._parsed[position]
        if cells.hasnans or pd.api.types.infer_dtype(cells) != "string":
            cells = self._as_written(position)
        return [str(cell).strip() for cell in cells.astype(object).where(cells.notna(), "")]

    def is_numeric(self, column: Column) -> bool:
        """Whether the column is meant to hold numbers: most cells that are not missing do."""
        if self._parsed[self._position(column)].dtype.kind in "fiu":
            return True
        cells = [cell for cell in self.text(column)[:1000] if cell not in MISSING]
        numbers = sum(bool(re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", c)) for c in cells)
        return 2 * numbers >= len(cells)

    def numbers(self, column: Column, *, missing: bool = True, infinite: bool = False) -> Floats:
        """The column as floats, with NaN for missing cells unless `missing` forbids them."""
        cells = self._parsed[self._position(column)]
        if cells.dtype.kind in "fiu":
            values = cells.to_numpy(float, copy=True, na_value=np.nan)
        else:
            values = self._numbers_from_text(column)
        if not infinite and np.isinf(values).any():
            self.refuse(np.isinf(values).argmax(), column, "is not finite. Correct or empty it.")
        if not missing and np.isnan(values).any():
            self.refuse(np.isnan(values).argmax(), column, "must be a number. Fill it in.")
        return values

    def matrix(self, columns: Sequence[Column] | None = None, *, missing: bool = True) -> Floats:
        """Several columns (all by default) as a (rows, columns) array."""
        columns = range(len(self.columns)) if columns is None else columns
        values = np.empty((len(columns), len(self)))
        for i, column in enumerate(columns):
            values[i] = self.numbers(column, missing=missing)
        return values.T

    def refuse(self, row: int | np.integer[Any], column: Column, problem: str) -> NoReturn:
        """Raise an InputError that names the line and the value; `problem` ends the sentence."""
        position = self._position(column)
        title = self.columns[position][:40] or f"column {position + 1}"
        value = self.text(position)[row][:40]
        raise InputError(f"{self.name}, line {self.lines[row]}, {title}: {value!r} {problem}")

    def _position(self, column: Column) -> int:
        if not isinstance(column, str):
            if not -len(self.columns) <= column < len(self.columns):
                raise InputError(
                    f"{self.name} has {len(self.columns)} column(s), but column {column + 1} is "
                    "needed. Separate columns by tabs, commas or semicolons."
                )
            return int(column) % len(self.columns)
        if self.columns.count(column := self.require(column)) > 1:
            raise InputError(f"{self.name} has several columns called {column!r}. Rename them.")
        return self.columns.index(column)

    def _numbers_from_text(self, column: Column) -> Floats:
        cells = ["" if cell in MISSING else cell.replace("−", "-") for cell in self.text(column)]
        with_comma = [cell for cell in cells if "," in cell]
        decimal = self._decimal
        if any(map(CLEARLY_POINT.fullmatch, cells)):
            decimal = "."
        elif any(map(CLEARLY_COMMA.fullmatch, with_comma)):
            decimal = ","
        other = "." if decimal == "," else ","
        # A thousands mark is taken as such only beside a decimal mark, or if it is repeated.
        groups = rf"[-+]?[1-9]\d{{0,2}}(\{other}\d{{3}})"
        grouped = re.compile(rf"{groups}+(\{decimal}\d+)?")
        proof = re.compile(rf"{groups}(\{decimal}\d+|(\{other}\d{{3}})+(\{decimal}\d+)?)")
        marked = [row for row, cell in enumerate(cells) if other in cell]
        proven = any(proof.fullmatch(cells[row]) for row in marked)
        for row in marked:
            if grouped.fullmatch(cells[row]):
                if not proven:
                    self.refuse(
                        row,
                        column,
                        "is ambiguous: its mark could be for decimals or for thousands. "
                        "Save numbers with decimal points and no thousands separators.",
                    )
                cells[row] = cells[row].replace(other, "")
            elif decimal == ",":
                self.refuse(row, column, "does not have the others' decimal comma. Use one mark.")
        if decimal == ",":
            cells = [cell.replace(",", ".") for cell in cells]
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = float(cell.replace("_", "?") or "nan")
            except ValueError:
                self.refuse(row, column, "is not a number. Correct it, or write NA if missing.")
        return values


def read_table(
    source: Any,
    *,
    header: bool | None = None,
    min_columns: int = 1,
    member: str | None = None,
    delimiter: str | None = None,
) -> Table:
    """Read a file (path, upload or published name), a DataFrame or an array.

    Titles, `#` comments, empty rows, a row of units in brackets and a closing "Total" row are
    skipped. With `header=None` the first row is a header unless it has numbers where the rows below
    do; say True or False for tables that are all text or have numbers as names. Headerless lines
    such as `3,14` are one number each unless `min_columns` is above 1. `member` names a sheet or an
    R object. A DataFrame's index, unless it merely counts rows, becomes the first column.
    """
    if isinstance(source, Table):
        return source
    name = files.source_name(source)
    if not files.is_file(source):
        return _checked(_from_memory(source, name), min_columns)
    raw = files.read_bytes(source)
    if binary_tables.is_r_data(raw):
        return _checked(_from_memory(_r_frame(raw, name, member), name), min_columns)
    if binary_tables.is_spreadsheet(raw):
        text, delimiter = binary_tables.sheet_as_text(raw, name, member), "\t"
    else:
        text = files.decode(raw, name)
    del raw
    return parse_table(text, name, header=header, min_columns=min_columns, delimiter=delimiter)


def parse_table(
    text: str,
    name: str = "the table",
    *,
    header: bool | None = None,
    min_columns: int = 1,
    delimiter: str | None = None,
) -> Table:
    """As `read_table`, for text in hand. A `delimiter` of " " means any run of spaces and tabs."""
    check_limit(text.count("\n"), MAX_ROWS, f"Lines in {name}", "Use a smaller table.")
    lines = text.lstrip("\ufeff").replace("\xa0", " ").split("\n")
    for line in lines[:200]:
        if len(line) > MAX_COLUMNS:
            _check_size(1, max(*map(line.count, "\t,;"), len(line.split(None, MAX_COLUMNS))), name)
    try:
        layout = find_layout(lines, header, min_columns, delimiter)
        if layout is None or not layout.rows:
            raise InputError(f"{name} has no rows of data. Choose a file that holds a table.")
        _check_size(len(layout.rows), layout.width, name)
        _tell_skipped(layout)
        return _checked(_from_lines(lines, layout, name), min_columns)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{name} cannot be split into columns. Look for a quotation mark that is not closed."
        ) from error


def _tell_skipped(layout: Layout) -> None:
    told = [
        f"{rows[0] + 1:,}{f' and {len(rows) - 1:,} more' if rows[1:] else ''} ({kind})"
        for kind, rows in layout.skipped.items()
        if rows
    ]
    if told:
        tell("Lines passed over", ", ".join(told))


def _from_lines(lines: list[str], layout: Layout, name: str) -> Table:
    width, spaced = layout.width, layout.delimiter == SPACES
    body = [lines[row] for row in layout.rows]
    for i, line in enumerate(body):
        count = len(line.split()) if spaced else line.count(layout.delimiter) + 1
        if count < width and layout.spaces_for_tabs and len(line.split()) == width:
            body[i] = "\t".join(line.split())
        elif count > width or (spaced and count < width):
            cells = split(line, layout.delimiter)
            if any(cells[width:]) or len(cells) < width * spaced:
                raise InputError(
                    f"{name}, line {layout.rows[i] + 1}: {line[:40]!r} has {len(cells)} cells, but "
                    f"the table has {width} columns. Correct the line; write NA in empty cells."
                )
            if len(cells) > width:
                body[i] = line.rsplit(layout.delimiter, len(cells) - width)[0]
    if not spaced:  # pandas can pick out a column only if the first row has all of them
        body[0] += layout.delimiter * (width - len(split(body[0], layout.delimiter)))
    content = "\n".join(body).encode(errors="replace")

    def read(**options: Any) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(content),
                sep=r"\s+" if spaced else layout.delimiter,
                names=range(width),
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                **options,
            )

    # The first column mostly holds names: reading it as text now spares a second pass.
    names_first = {"converters": {0: str}} if width > 1 else {}
    parsed = read(na_values=MISSING, decimal=layout.decimal, **names_first)
    if len(parsed) != len(body):
        row = next((i for i, line in enumerate(body) if line.count('"') % 2), 0)
        raise InputError(
            f"{name}, line {layout.rows[row] + 1}: a quoted cell runs on to the next line. "
            "Close the quotation mark, or remove the line break from the cell."
        )
    columns = [f"column {i + 1}" for i in range(width)]
    if layout.header is not None:
        columns = layout.header + [""] * (width - len(layout.header))
    kept = [
        i
        for i in range(width)
        if (layout.header and columns[i]) or not (parsed[i].isna() | parsed[i].eq("")).all()
    ]
    # Empty columns at the edges come from trailing delimiters and from margins in a sheet.
    first, stop = (kept[0], kept[-1] + 1) if kept else (0, width)
    return Table(
        name,
        columns[first:stop] if layout.header else columns[: stop - first],
        layout.header is not None,
        np.array(layout.rows) + 1,
        parsed.iloc[:, first:stop].set_axis(range(stop - first), axis=1),
        lambda i: read(usecols=[i + first], dtype=str, na_filter=False)[i + first],
        layout.decimal,
    )


def _from_memory(source: Any, name: str) -> Table:
    try:
        frame = pd.DataFrame(source)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"A {type(source).__name__} of this shape is not a table. "
            "Give a file name, a DataFrame, or an array of one or two dimensions."
        ) from error
    _check_size(len(frame), frame.shape[1], name)
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    columns = [
        "_".join(map(str, column)) if isinstance(column, tuple) else str(column).strip()
        for column in (frame.columns if has_header else (f"column {i + 1}" for i in frame.columns))
    ]
    index = frame.index
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    if index.name is not None or index.dtype.kind not in "iu":
        columns = [str(level or "") for level in index.names] + columns
        frame = pd.concat([index.to_frame(), frame], axis=1, ignore_index=True)
    frame = frame.reset_index(drop=True)
    return Table(name, columns, has_header, np.arange(len(frame)) + 1, frame, frame.__getitem__)


def _r_frame(raw: bytes, name: str, member: str | None) -> pd.DataFrame:
    objects = binary_tables.r_objects(raw, name)
    frames = {key: value for key, value in objects.items() if is_frame(value)}
    if member in frames:
        return frames[member]
    if not frames:
        raise InputError(f"{name} holds no data frame. Save one, as as.data.frame() makes it.")
    if len(frames) > 1:
        raise InputError(f"{name} holds {len(frames)} data frames. Save just the one to use.")
    if others := [key for key in objects if key not in frames]:
        leave_out(f"Not used in {name}, as they are not data frames: {', '.join(others)[:200]}.")
    return next(iter(frames.values()))


def _check_size(rows: int, columns: int, name: str) -> None:
    check_limit(columns, MAX_COLUMNS, f"Columns in {name}", "Use a smaller table.")
    check_limit(rows * columns, MAX_CELLS, f"Cells in {name}", "Use a smaller table.")


def _checked(table: Table, min_columns: int) -> Table:
    if not len(table):
        raise InputError(f"{table.name} has no rows of data. Choose a table that holds some.")
    table._position(min_columns - 1)
    return table


def _plain(name: str) -> str:
    return re.sub(r"[\s_.\-]", "", name).casefold()
