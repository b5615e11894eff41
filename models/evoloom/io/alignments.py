"""Sequences from FASTA, PHYLIP (with PAML's dialects), NEXUS, Clustal, Stockholm and MEGA."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Bools
from evoloom.core.errors import InputError, check_limit
from evoloom.io import files, nexus

MAX_SEQUENCES = 100_000
BASES = "ACGT"
AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
IUPAC = {
    **{"A": "A", "C": "C", "G": "G", "T": "T", "U": "T", "R": "AG", "Y": "CT", "S": "CG"},
    **{"W": "AT", "K": "GT", "M": "AC", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG"},
}
_AMINO_CODES = {**{acid: acid for acid in AMINO_ACIDS}, "B": "DN", "Z": "EQ", "J": "IL"}
_LAYOUT = str.maketrans("", "", "0123456789 \t\n\xa0")
Records = list[tuple[str, str]]


@cache
def _allowed_states(alphabet: str) -> Bools:
    allowed = np.ones((128, len(alphabet)), bool)
    for code, states in (IUPAC if alphabet == BASES else _AMINO_CODES).items():
        allowed[ord(code)] = [state in states for state in alphabet]
    return allowed


@dataclass(frozen=True, eq=False)
class Alignment:
    """Equally long sequences. `characters` is (sequences, sites), of upper-case ASCII codes."""

    names: tuple[str, ...]
    characters: Array

    def __post_init__(self) -> None:
        self.characters.flags.writeable = False

    @property
    def n_sites(self) -> int:
        return self.characters.shape[1]

    @property
    def sequences(self) -> dict[str, str]:
        rows = zip(self.names, self.characters, strict=True)
        return {name: row.tobytes().decode() for name, row in rows}

    @cached_property
    def is_dna(self) -> bool:
        """Whether this is DNA or RNA rather than protein: nearly all letters are IUPAC's."""
        counts = np.bincount(self.characters[:, :: 1 + self.n_sites // 5000].ravel(), minlength=128)

        def total(letters: Iterable[str]) -> int:
            return int(sum(counts[ord(letter)] for letter in letters))

        return total("EFILPQ") <= 0.01 * total(AMINO_ACIDS)

    @property
    def alphabet(self) -> str:
        return BASES if self.is_dna else AMINO_ACIDS

    def allowed_states(self) -> Bools:
        """(128, states): the states that each character allows. Gaps and unknowns allow all."""
        return _allowed_states(self.alphabet).copy()

    def states(self) -> Array:
        """(sequences, sites): places in the `alphabet`, or its length where not one is certain."""
        allowed = self.allowed_states()
        codes = np.where(allowed.sum(1) == 1, allowed.argmax(1), len(self.alphabet))
        return codes.astype(np.uint8)[self.characters]

    def select(self, names: Sequence[str]) -> "Alignment":
        """The named sequences, in that order."""
        rows = {name: row for row, name in enumerate(self.names)}
        if missing := [name for name in names if name not in rows]:
            shown = ", ".join(self.names[:8]) + ", …" * (len(self.names) > 8)
            raise InputError(f"The alignment has no {missing[0]!r}. Its sequences are {shown}.")
        return Alignment(tuple(names), self.characters[[rows[name] for name in names]])

    def fasta(self) -> str:
        return "".join(f">{name}\n{row}\n" for name, row in self.sequences.items())


def read_alignment(source: Any) -> Alignment:
    """Aligned sequences from a file, or from a mapping of names to sequences."""
    if isinstance(source, Alignment):
        return source
    return align_rows(read_sequences(source), files.source_name(source))


def align_rows(sequences: Mapping[str, str], name: str = "data") -> Alignment:
    """Stack what `read_sequences` returned, refusing rows of unequal length."""
    usual = Counter(map(len, sequences.values())).most_common(1)[0][0]
    for label, row in sequences.items():
        if len(row) != usual:
            raise InputError(
                f"{name} is not aligned: {label!r} has {len(row):,} sites and others have "
                f"{usual:,}. Align the sequences first, with MAFFT or MUSCLE for example."
            )
    characters = np.frombuffer("".join(sequences.values()).encode(), np.uint8)
    return Alignment(tuple(sequences), characters.reshape(len(sequences), usual))


def read_sequences(source: Any) -> dict[str, str]:
    """Upper-case sequences by name, of any lengths. Gaps become `-`; U stays U."""
    if isinstance(source, Alignment):
        return source.sequences
    if isinstance(source, Mapping):
        return _checked([(str(name), str(row)) for name, row in source.items()], "data")
    return parse_sequences(files.read_text(source), files.source_name(source))


def parse_sequences(text: str, name: str = "The text") -> dict[str, str]:
    """As `read_sequences`, for text in hand."""
    parse = sequence_format(text)
    if parse is None:
        raise InputError(
            f"{name} is not FASTA, PHYLIP, NEXUS, Clustal, Stockholm or MEGA. "
            "In FASTA, each sequence follows a line such as >name."
        )
    return _checked(parse(text, name), name)


def sequence_format(text: str) -> Callable[[str, str], Records] | None:
    """The parser for this text, or None if it does not look like sequences."""
    if nexus.is_nexus(text):
        return _nexus if re.search(r"(?i)begin\s+(data|characters)\s*;", text) else None
    if re.match(r"(?i)\s*(clustal|muscle|# stockholm)", text):
        return _blocks
    if re.match(r"(?i)\s*#mega", text):
        return _mega
    if re.match(r"\s*\d+[ \t]+\d+[ \tA-Za-z]*\n(?![\d\s.,eE+-]*\Z)", text):
        return _phylip
    return _fasta if re.search(r"(?m)^[ \t]*>", text[:10_000]) else None


def _fasta(text: str, name: str) -> Records:
    check_limit(text.count("\n>"), MAX_SEQUENCES, f"Sequences in {name}", "Use fewer.")
    text = re.sub(r"\n[;#].*", "", "\n" + text)
    preamble, *entries = re.split(r"\n[ \t]*>", text)
    if re.search(r"[A-Za-z-]{30}", preamble):
        raise InputError(f"{name} starts with a sequence that has no name. Put >name above it.")
    headers, rows = zip(*(entry.partition("\n")[::2] for entry in entries), strict=True)
    # IMGT puts the allele second among its fields; elsewhere the name is the first word.
    short = [h.split("|")[1] if h.count("|") >= 12 else [*h.split(), ""][0] for h in headers]
    names = short if len(set(short)) == len(short) else [header.strip() for header in headers]
    records = [(label, row.translate(_LAYOUT)) for label, row in zip(names, rows, strict=True)]
    dots = sum(row.count(".") for _, row in records[1:])
    if "." not in records[0][1] and 2 * dots > sum(len(row) for _, row in records[1:]):
        raise InputError(
            f"{name} is mostly dots, which in FASTA may be gaps or copies of the first sequence. "
            "Export it with the letters written out and - for gaps."
        )
    return records


def _phylip(text: str, name: str) -> Records:
    header, *lines = [line for line in text.split("\n") if line.strip()]
    count, sites = map(int, re.findall(r"\d+", header)[:2])
    flags = header.upper()
    check_limit(count, MAX_SEQUENCES, f"Sequences in {name}", "Use fewer.")
    if "G" in flags:  # PAML's assignment of sites to genes
        start = next((i for i, x in enumerate(lines) if not re.fullmatch(r"G?[\d\s]+", x)), 0)
        lines = lines[start:]
    layouts = [_interleaved] if "I" in flags else [_sequential, _interleaved]
    found: list[Records] = []
    problem = (-1, "")
    for layout in layouts:
        for pattern in (r"\s*(\S+)(.*)", r"(.{1,10})(.*)", r"\s*(.+?)(?:  |\t|$)(.*)"):
            records = layout(lines, count, sites, re.compile(pattern))
            wrong = [(label, len(row)) for label, row in records if len(row) != sites]
            if len(records) == count and not wrong:
                found.append(records)
                break
            cause = f"only {len(records)} can be found"
            if wrong:
                cause = f"{wrong[0][0][:40]!r} has {wrong[0][1]:,} sites"
            if len(records) - len(wrong) > problem[0]:
                problem = (len(records) - len(wrong), cause)
    if not found or not count:
        raise InputError(
            f"{name} announces {count:,} sequences of {sites:,} sites, but {problem[1]}. Correct "
            "the first line or the sequence, and put two spaces after each name."
        )
    if found[0] != found[-1] and "S" not in flags:
        raise InputError(
            f"{name} can be read as sequential or as interleaved PHYLIP. "
            "Add S or I to its first line to say which."
        )
    return _copy_matches(found[0], ".")


def _named(line: str, pattern: re.Pattern[str]) -> tuple[str, list[str]]:
    label, rest = match.groups() if (match := pattern.match(line)) else ("", "")
    return label.strip(), [rest.translate(_LAYOUT)]


def _sequential(lines: list[str], count: int, sites: int, pattern: re.Pattern[str]) -> Records:
    records: Records = []
    remaining = iter(lines)
    while len(records) < count and (line := next(remaining, None)) is not None:
        label, parts = _named(line, pattern)
        length = len(parts[0])
        while length < sites and (line := next(remaining, None)) is not None:
            parts.append(line.translate(_LAYOUT))
            length += len(parts[-1])
        records.append((label, "".join(parts)))
    if (extra := next(remaining, "")) and len(_named(extra, pattern)[1][0]) == sites:
        records.append(("", "N" * sites))  # more sequences than announced
    return records


def _interleaved(lines: list[str], count: int, sites: int, pattern: re.Pattern[str]) -> Records:
    rows = [_named(line, pattern) for line in lines[:count]]
    length = len(rows[-1][1][0]) if rows else sites
    rest = (line for line in lines[count:] if not line.strip().isdigit())
    for place, line in enumerate(rest):
        if length >= sites:
            if len(_named(line, pattern)[1][0]) == sites:
                rows.append(("", ["N" * sites]))
            break
        label, parts = rows[place % count]
        parts.append(line.removeprefix(label + " ").translate(_LAYOUT))
        length += len(parts[-1]) * (place % count == count - 1)
    return [(label, "".join(parts)) for label, parts in rows]


def _nexus(text: str, name: str) -> Records:
    block = nexus.block(text, "data", "characters", "taxa")
    form = nexus.options(block.get("format", ""))
    if "matrix" not in block:
        raise InputError(f"{name} has no MATRIX that ends in a semicolon. It may be cut short.")
    if form.get("datatype", "dna") not in ("dna", "rna", "nucleotide", "protein") or (
        form.keys() & {"transpose", "nolabels"}
    ):
        raise InputError(f"{name} is not a plain matrix of DNA or protein. Save it as FASTA.")
    sizes = {key: int(n) for key, n in re.findall(r"(ntax|nchar)\s*=\s*(\d+)", text.lower())[::-1]}
    interleaved = form.get("interleave", "no") not in ("no", "false")
    codes = {"".join(sorted(bases)): code for code, bases in IUPAC.items() if code != "U"}

    def ambiguity(match: re.Match[str]) -> str:
        bases = "".join(sorted(set(match[1].upper().replace("U", "T")) - set(", ")))
        return "?" if form.get("datatype") == "protein" else codes.get(bases, "?")

    pieces: Records = []
    length = 0
    for line in filter(str.strip, block["matrix"].split("\n")):
        if interleaved or not pieces or length >= sizes.get("nchar", 0):
            (label, line), length = nexus.first_word(line), 0
        piece = "".join(re.sub(r"[{(]([^})]*)[})]", ambiguity, line).split())
        pieces.append((label, piece))
        length += len(piece)
    symbols = {ord(form.get("gap", "-").upper()[0]): "-"}
    records = [(label, row.upper().translate(symbols)) for label, row in _gather(pieces)]
    for label, row in records:
        if len(row) != sizes.get("nchar", len(row)):
            raise InputError(
                f"{name} announces {sizes['nchar']:,} sites, but {label[:40]!r} has {len(row):,}. "
                "Correct NCHAR or the sequence, and give each sequence its own name."
            )
    if len(records) != sizes.get("ntax", len(records)):
        raise InputError(f"{name} announces {sizes['ntax']} sequences but has {len(records)}.")
    return _copy_matches(records, form.get("matchchar", ".").upper())


def _blocks(text: str, name: str) -> Records:
    lines = text.strip().split("\n")[1:]
    rows = (line.split(None, 1) for line in lines if line[:1] not in " \t#/")
    return _gather((row[0], row[1].translate(_LAYOUT)) for row in rows if len(row) == 2)


def _mega(text: str, name: str) -> Records:
    body = re.sub(r"![^;]*;|\[[^\]]*\]", "", text)
    rows = ([*entry.split(None, 1), "", ""] for entry in body.split("#")[2:])
    return _copy_matches(_gather((row[0], row[1].translate(_LAYOUT)) for row in rows), ".")


def _gather(pieces: Iterable[tuple[str, str]]) -> Records:
    rows: dict[str, list[str]] = {}
    for label, piece in pieces:
        rows.setdefault(label, []).append(piece)
    return [(label, "".join(parts)) for label, parts in rows.items()]


def _copy_matches(records: Records, mark: str) -> Records:
    """Write out the mark for "as in the first sequence". If that has it too, it is a gap."""
    if not records or mark in (first := records[0][1]):
        return records
    return [
        (label, "".join(a if b == mark else b for a, b in zip(first, row, strict=True)))
        if mark in row and len(row) == len(first)
        else (label, row)
        for label, row in records
    ]


def _checked(records: Records, name: str) -> dict[str, str]:
    sequences: dict[str, str] = {}
    for label, row in records:
        if not label or label in sequences:
            problem = f"two sequences called {label[:60]!r}" if label else "a nameless sequence"
            raise InputError(f"{name} has {problem}. Give each its own name.")
        if not row:
            raise InputError(f"{name} has no sequence for {label[:60]!r}. Add or remove it.")
        if odd := re.search(r"[^A-Za-z?*.~!-]", row):
            raise InputError(
                f"{name} has {odd[0]!r} at site {odd.start() + 1:,} of {label[:60]!r}. "
                "Sequences may hold letters, - for a gap and ? for an unknown."
            )
        sequences[label] = row.upper().replace(".", "-").replace("~", "-")
    if not sequences:
        raise InputError(f"{name} holds no sequences. Choose a file that does.")
    return sequences
