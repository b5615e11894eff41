"""Distance matrices from PHYLIP, NEXUS, MEGA, tables, DataFrames and arrays."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.frames import is_frame
from evoloom.core.reading import leave_out, tell
from evoloom.io import alignments, binary_tables, files, nexus
from evoloom.io.sequence_formats import mega_body, mega_options
from evoloom.io.tables import Table, parse_table, read_table
from evoloom.trees.joining import MAX_TAXA, checked_distances

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class DistanceMatrix:
    """A square, symmetric, read-only matrix and the names of its rows."""

    names: tuple[str, ...]
    matrix: Floats

    def __post_init__(self) -> None:
        self.matrix.flags.writeable = False


def read_distances(source: Any) -> DistanceMatrix:
    """A square or triangular matrix. A table has the names in its first row, column or both."""
    data = read_sequences_or_distances(source)
    if not isinstance(data, DistanceMatrix):
        raise InputError(f"{files.source_name(source)} holds sequences, not a distance matrix.")
    return data


def read_alignment_or_distances(source: Any) -> alignments.Alignment | DistanceMatrix:
    """Whichever of the two the source holds."""
    if isinstance(source, alignments.Alignment):
        return source
    data = read_sequences_or_distances(source)
    if isinstance(data, DistanceMatrix):
        return data
    return alignments.align_rows(data, files.source_name(source))


def read_sequences_or_distances(source: Any) -> dict[str, str] | DistanceMatrix:
    """As `read_alignment_or_distances`, but sequences may differ in length."""
    name = files.source_name(source)
    if isinstance(source, DistanceMatrix):
        return source
    if isinstance(source, dict | alignments.Alignment):
        return alignments.read_sequences(source)
    if is_frame(source):
        return _from_table(read_table(source))
    if not files.is_file(source):
        matrix, names = checked_distances(source)
        return _checked(matrix, names, name)
    raw = files.read_bytes(source)
    if binary_tables.is_spreadsheet(raw):
        return _from_table(read_table(source))
    text = files.decode(raw, name)
    del raw
    if alignments.sequence_format(text) and not re.search(r"(?i)begin\s+distances", text):
        return alignments.parse_sequences(text, name)
    if nexus.is_nexus(text):
        return _nexus(text, name)
    if re.match(r"(?i)\s*#mega", text):
        return _mega(text, name)
    if header := re.match(r"(?:[^\d\n]*\n){0,5}?[ \t]*(\d{1,9})[ \t]*\n", text):
        first_name = re.escape([*text[header.end() : header.end() + 200].split(), ""][0])
        again = rf"\n[ \t]*{header[1]}[ \t]*\n(?=\s*{first_name}\s)"
        first, *others = re.split(again, text[header.end() :])
        if others:
            leave_out(f"{name} holds {len(others) + 1:,} matrices, and only the first is used.")
        return _from_rows(first, int(header[1]), name)
    if not re.search(r'\d"?[\s,;]+"?[-.\d]', text):
        alignments.parse_sequences(text, name)  # raises, naming the formats
    return _from_table(parse_table(text, name, min_columns=2))


def _nexus(text: str, name: str) -> DistanceMatrix:
    block = nexus.block(text, "distances")
    if re.search(r"(?i)begin\s+(data|characters)\s*;", text):
        leave_out(f"{name} holds both distances and sequences. The distances are used.")
    count = re.search(r"(?i)ntax\s*=\s*(\d{1,9})", text)
    if "matrix" not in block or not count:
        raise InputError(f"{name} has no DATA, CHARACTERS or DISTANCES block with NTAX and MATRIX.")
    form = nexus.options(block.get("format", ""))
    if "nolabels" in form or form.get("labels") == "no":
        labels = nexus.words(nexus.block(text, "taxa").get("taxlabels", ""))
        rows = [_numbers(line.split()) for line in block["matrix"].split("\n") if line.strip()]
        if len(rows) == len(labels) - 1:  # a triangle without its diagonal
            rows.insert(len(rows) * (form.get("triangle") == "upper"), np.empty(0))
        return _assemble(labels, rows, int(count[1]), name)
    return _from_rows(block["matrix"], int(count[1]), name)


def _mega(text: str, name: str) -> DistanceMatrix:
    """All the names, then one triangle."""
    body, upper = mega_body(text), mega_options(text).get("dataformat", "").startswith("upper")
    labels = [re.sub(r"_?\{[^{]*\}$", "", label) for label in re.findall(r"#(\S+)", body)]
    words, count = body.rpartition("#")[2].partition("\n")[2].split(), len(labels)
    check_limit(count, MAX_TAXA, f"Taxa in {name}", "Use fewer.")
    if count < 2 or len(words) != count * (count - 1) // 2:
        raise InputError(
            f"{name} names {count} taxa but has {len(words):,} distances. Give one for each pair."
        )
    matrix = np.full((count, count), np.nan)
    known = [word if _NUMBER.fullmatch(word) else "nan" for word in words]  # MEGA writes ? or n/c
    values = [float(word.replace(",", ".")) for word in known]
    matrix[np.triu_indices(count, 1) if upper else np.tril_indices(count, -1)] = values
    return _checked(matrix, labels, name)


def _from_rows(text: str, count: int, name: str) -> DistanceMatrix:
    """Rows that start with a name, and may run on over several lines."""
    check_limit(count, MAX_TAXA, f"Taxa in {name}", "Use fewer.")
    lines = [line for line in text.split("\n") if line.strip()]
    labels: list[str] = []
    rows: list[Floats] = []
    for line in lines:
        label, rest = nexus.first_word(line) if "'" in line else [*line.split(None, 1), ""][:2]
        runs_on = rows and len(lines) > count and _NUMBER.fullmatch(label)
        if runs_on and not (label.isdigit() and labels[0].isdigit()):
            label, rest = "", line
        words = rest.split()
        if label and (touching := re.fullmatch(r"(.{10})(\d+\.\d+)", label)):
            label, words = touching[1], [touching[2], *words]
        while label and words and not re.match(r"(?i)[-+.,\d?]|na$|nan$|inf$", words[0]):
            label += " " + words.pop(0)
        try:
            values = _numbers(words)
        except ValueError:
            odd = next(word for word in words if not _NUMBER.fullmatch(word))
            raise InputError(
                f"{name} has {odd[:30]!r} among the distances of {label or labels[-1]!r}. "
                "Every distance must be a number."
            ) from None
        if label:
            labels.append(label)
            rows.append(values)
        else:
            rows[-1] = np.append(rows[-1], values)
    return _assemble(labels, rows, count, name)


def _numbers(words: list[str]) -> Floats:
    try:
        return np.array(words, float)
    except ValueError:
        if any("." in word for word in words):
            raise
        return np.array([word.replace(",", ".") for word in words], float)


def _assemble(labels: list[str], rows: list[Floats], count: int, name: str) -> DistanceMatrix:
    if len(labels) != count or len(rows) != count or count < 2:
        raise InputError(
            f"{name} announces {count} taxa but has {len(rows)} rows. "
            "Correct the number, and start each row with its name."
        )
    place, lengths = np.arange(count), np.array([len(row) for row in rows])
    shapes = [  # the first column and the length of each row: square, lower or upper
        (0 * place, count + 0 * place),
        (0 * place, place),
        (0 * place, place + 1),
        (place + 1, count - place - 1),
        (place, count - place),
    ]
    starts, expected = max(shapes, key=lambda shape: np.count_nonzero(shape[1] == lengths))
    if (wrong := np.flatnonzero(expected != lengths)).size:
        row = wrong[0]
        raise InputError(
            f"{name} has {lengths[row]} distances for {labels[row][:40]!r} where {expected[row]} "
            "are expected. Correct that row."
        )
    matrix = np.full((count, count), np.nan)
    for row, (start, values) in enumerate(zip(starts, rows, strict=True)):
        matrix[row, start : start + len(values)] = values
    return _checked(matrix, labels, name)


def _from_table(table: Table) -> DistanceMatrix:
    count, width = len(table), len(table.columns)
    if width not in (count, count + 1):
        raise InputError(
            f"{table.name} has {count} rows and {width} columns, so it is not a distance matrix. "
            "Give one row and one column for each taxon, or an alignment."
        )
    header = table.columns[-count:] if table.has_header else None
    if width == count and not table.is_numeric(0):
        raise InputError(f"{table.name} lacks a column of distances. Add the missing one.")
    if width == count and header is None and table.text(0)[0] == "":
        raise InputError(f"{table.name} seems to have numbers for names. Start them with a letter.")
    labels = table.text(0) if width > count else header or [f"t{i + 1}" for i in range(count)]
    order = list(range(width - count, width))
    if header and header != labels and sorted(header) == sorted(labels):
        order = [width - count + header.index(label) for label in labels]
    return _checked(table.matrix(order), labels, table.name)


def _checked(matrix: Floats, labels: Sequence[str], name: str) -> DistanceMatrix:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{name} has two rows called {repeated[0][:60]!r}. Rename one.")
    empty = np.isnan(matrix)
    np.copyto(matrix, matrix.T, where=empty)
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    if not (matrix >= 0).all():
        i, j = np.argwhere(~(matrix >= 0))[0]
        problem = "missing" if np.isnan(matrix[i, j]) else "negative"
        raise InputError(
            f"In {name}, the distance from {labels[i]} to {labels[j]} is {problem}. "
            "Correct it, or remove one of the two taxa."
        )
    matrix, names = checked_distances(matrix, labels)
    tell("Distances among", f"{len(names):,} taxa")
    return DistanceMatrix(names, matrix)
