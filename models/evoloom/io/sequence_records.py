"""What the parsers of sequence formats share."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from evoloom.core.errors import InputError
from evoloom.core.reading import leave_out

MAX_SEQUENCES = 100_000
IUPAC = {
    **{"A": "A", "C": "C", "G": "G", "T": "T", "U": "T", "R": "AG", "Y": "CT", "S": "CG"},
    **{"W": "AT", "K": "GT", "M": "AC", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG"},
}
LAYOUT = str.maketrans("", "", "0123456789 \t\n\xa0")  # what only arranges the letters
Records = list[tuple[str, str]]


class DataSet(NamedTuple):
    """One alignment of a file, which may have a title."""

    records: Records
    title: str = ""


def report_unused(text: str, name: str, where: str) -> None:
    if words := " ".join(text[:200].split()):
        what = "A tree" if words.startswith("(") else "Text"
        leave_out(f"{what} {where} in {name} is not used: {words[:40]!r}.")


def gather(pieces: Iterable[tuple[str, str]], name: str) -> Records:
    """Join interleaved pieces. A name with more of them than most stands for two sequences."""
    rows: dict[str, list[str]] = {}
    for label, piece in pieces:
        rows.setdefault(label, []).append(piece)
    usual = Counter(map(len, rows.values())).most_common(1)[0][0] if rows else 0
    for label, parts in rows.items():
        if len(parts) >= 2 * usual:
            raise InputError(
                f"{name} has two sequences called {label[:60]!r}. Give each its own name."
            )
    return [(label, "".join(parts)) for label, parts in rows.items()]


def copy_matches(records: Records, mark: str) -> Records:
    """Write out the mark for "as in the first sequence". If that has it too, it is a gap."""
    if not records or mark in (first := records[0][1]):
        return records
    return [
        (label, "".join(a if b == mark else b for a, b in zip(first, row, strict=True)))
        if mark in row and len(row) == len(first)
        else (label, row)
        for label, row in records
    ]
