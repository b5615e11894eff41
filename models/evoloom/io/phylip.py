"""PHYLIP's sequences: strict or relaxed, sequential or interleaved, and PAML's dialects."""

import re
from itertools import islice

from evoloom.core.errors import InputError, check_limit
from evoloom.core.reading import leave_out, tell
from evoloom.io.sequence_records import (
    LAYOUT,
    MAX_SEQUENCES,
    DataSet,
    Records,
    copy_matches,
    report_unused,
)

_HEADER = re.compile(r"[ \t]*(\d{1,9})[ \t]+(\d{1,12})((?:[ \t]+[A-Za-z][ \tA-Za-z]*)?)[ \t]*")
_END = re.compile(r"(?i)\n//[ \t]*end of file")
# A name is the first word, the first ten characters, or all up to two spaces.
_NAMES = [*map(re.compile, (r"\s*(\S+)(.*)", r"(.{1,10})(.*)", r"\s*(.+?)(?:  |\t|$)(.*)"))]
Reading = tuple[Records, int]  # and how many lines they took


def _starts_data_set(lines: list[str]) -> bool:
    """Two counts, and letters just below: a table of numbers has none, and a tree a bracket."""
    if len(lines) < 2 or not _HEADER.fullmatch(lines[0]) or lines[1].lstrip().startswith("("):
        return False
    return re.search(r"[A-DF-Za-df-z]", " ".join(lines[1:])) is not None


def is_phylip(text: str) -> bool:
    lines = (match[0] for match in re.finditer(r"[^\n]*\S[^\n]*", text.lstrip("\n")[:1000]))
    return _starts_data_set([*islice(lines, 3)])


def parse_phylip(text: str, name: str) -> list[DataSet]:
    """Each data set of the file. After the first, one that cannot be read is reported."""
    text, *notes = _END.split(text, maxsplit=1)
    if notes and notes[0].strip():
        leave_out(f"What follows PAML's “// end of file” in {name} is not used.")
    lines = [line for line in text.split("\n") if line.strip() not in ("", ">")]
    starts = [at for at in range(len(lines)) if _starts_data_set(lines[at : at + 3])] or [0]
    found, faults = [], []
    for number, (start, stop) in enumerate(zip(starts, [*starts[1:], None], strict=True), 1):
        try:
            called = name if len(starts) == 1 else f"{name} (data set {number})"
            found.append(DataSet(_data_set(lines[start:stop], called), str(number)))
        except InputError as error:
            if not found:
                raise
            faults.append(error)
    if faults:
        leave_out(f"Further data sets that cannot be read: {len(faults):,}. {faults[0]}")
    return found


def _data_set(lines: list[str], name: str) -> Records:
    header, *lines = lines
    count, sites = map(int, re.findall(r"\d+", header)[:2])
    flags = header.upper()
    check_limit(count, MAX_SEQUENCES, f"Sequences in {name}", "Use fewer.")
    if "P" in flags:
        raise InputError(f"{name} holds site patterns with counts (PAML's P). Give the alignment.")
    if "G" in flags:  # PAML's assignment of sites to genes
        start = next((i for i, x in enumerate(lines) if not re.fullmatch(r"G?[\d\s]+", x)), 0)
        tell("Genes", "joined end to end")
        lines = lines[start:]
    layouts = [_interleaved, _sequential] if "I" in flags else [_sequential, _interleaved]
    found: list[Reading] = []
    problem = (-1, "")
    for layout in layouts if count else ():
        for pattern in _NAMES:
            records, used = layout(lines, count, sites, pattern)
            wrong = [(label, len(row)) for label, row in records if len(row) != sites]
            cause = f"only {len(records)} can be found"
            if wrong:
                cause = f"{wrong[0][0][:40]!r} has {wrong[0][1]:,} sites"
            elif lines[used:] and len(_named(lines[used], pattern)[1][0]) == sites:
                cause = "there are more"
            elif len(records) == count:
                found.append((records, used))
                break
            if len(records) - len(wrong) > problem[0]:
                problem = (len(records) - len(wrong), cause)
    if not found:
        raise InputError(
            f"{name} announces {count:,} sequences of {sites:,} sites, but "
            f"{problem[1] or 'that is none'}. Correct the first line or the sequence, and put two "
            "spaces after each name."
        )
    if found[0][0] != found[-1][0] and not {"S", "I"} & {*flags}:
        raise InputError(
            f"{name} can be read as sequential or as interleaved PHYLIP. "
            "Add S or I to its first line to say which."
        )
    records, used = found[0]
    report_unused("\n".join(lines[used : used + 3]), name, "after the sequences")
    return copy_matches(records, ".")


def _named(line: str, pattern: re.Pattern[str]) -> tuple[str, list[str]]:
    label, rest = match.groups() if (match := pattern.match(line)) else ("", "")
    return label.strip(), [rest.translate(LAYOUT)]


def _sequential(lines: list[str], count: int, sites: int, pattern: re.Pattern[str]) -> Reading:
    records: Records = []
    used = 0
    while len(records) < count and used < len(lines):
        label, parts = _named(lines[used], pattern)
        length, used = len(parts[0]), used + 1
        while length < sites and used < len(lines):
            parts.append(lines[used].translate(LAYOUT))
            length, used = length + len(parts[-1]), used + 1
        records.append((label, "".join(parts)))
    return records, used


def _interleaved(lines: list[str], count: int, sites: int, pattern: re.Pattern[str]) -> Reading:
    if len({line[:10].isspace() for line in lines[:count]}) > 1:
        return [], 0  # lines that leave the place of the name blank carry on the line above
    rows = [_named(line, pattern) for line in lines[:count]]
    length, used, place = len(rows[-1][1][0]) if rows else sites, len(rows), 0
    while length < sites and used < len(lines):
        line, used = lines[used], used + 1
        if not line.strip().isdigit():
            label, parts = rows[place % count]
            parts.append(line.removeprefix(label + " ").translate(LAYOUT))
            length += len(parts[-1]) * (place % count == count - 1)
            place += 1
    return [(label, "".join(parts)) for label, parts in rows], used
