"""The sequences of NEXUS's DATA and CHARACTERS blocks."""

import re
from itertools import cycle

import numpy as np

from evoloom.core.arrays import Bools
from evoloom.core.errors import InputError
from evoloom.core.reading import leave_out, tell
from evoloom.io import nexus
from evoloom.io.sequence_records import IUPAC, DataSet, Records, copy_matches, gather

_CODES = {"".join(sorted(bases)): code for code, bases in IUPAC.items() if code != "U"}
_STATE_SET = re.compile(r"[{(]([^{}()]*)[})]")


def parse_matrices(text: str, name: str) -> list[DataSet]:
    blocks = nexus.blocks(text)
    matrices = [block for block in blocks if block.name in ("data", "characters")]
    if not matrices or not all(block.first("matrix") for block in matrices):
        raise InputError(f"{name} has no MATRIX that ends in a semicolon. It may be cut short.")
    taxa = nexus.taxon_labels(blocks)
    found = [
        DataSet(_matrix(block, taxa, name), block.first("title").strip()) for block in matrices
    ]
    exclusions = [block.first("eliminate") for block in matrices] + [
        command.body.partition("=")[2] or command.body
        for block in blocks
        for command in block.commands
        if command.name == "exset" and command.body.lstrip().startswith("*")
    ]
    if exclusions := [text for text in exclusions if text.strip()]:
        if len(found) > 1:
            raise InputError(f"{name} has an EXSET and several matrices. Keep one matrix.")
        found = [found[0]._replace(records=_masked(found[0].records, exclusions, blocks, name))]
    if unused := {block.name for block in blocks} - {"data", "characters", "taxa"}:
        but = ", but for the sites that it excludes" if exclusions else ""
        leave_out(f"Not used in {name}{but}: {', '.join(sorted(unused)).upper()[:200]}.")
    return found


def _matrix(block: nexus.Block, taxa: list[str], name: str) -> Records:
    form = nexus.options(block.first("format"))
    kind = form.get("datatype", "dna")
    if kind not in ("dna", "rna", "nucleotide", "protein") or "transpose" in form:
        declared = "TRANSPOSE" if "transpose" in form else f"DATATYPE={kind[:40]}"
        raise InputError(
            f"{name} declares {declared}, so it is not a plain matrix of DNA or protein. "
            "Save the sequences as FASTA."
        )
    declared_sizes = re.findall(r"(ntax|nchar)\s*=\s*(\d{1,12})", block.first("dimensions").lower())
    sizes = ({"ntax": len(taxa)} if taxa else {}) | {key: int(n) for key, n in declared_sizes}
    interleaved = form.get("interleave", "no") not in ("no", "false")
    unlabelled = "nolabels" in form or form.get("labels") == "no"
    if unlabelled and not taxa:
        raise InputError(f"{name} declares NOLABELS but has no TAXLABELS. Name the sequences.")

    def one_state(match: re.Match[str]) -> str:
        bases = "".join(sorted(set(match[1].upper().replace("U", "T")) - set(", ")))
        return "?" if kind == "protein" else _CODES.get(bases, "?")

    pieces: Records = []
    labels, spelling, length = cycle(taxa), nexus.Spelling(taxa), 0
    for line in filter(str.strip, block.first("matrix").split("\n")):
        starts = interleaved or not pieces or length >= sizes.get("nchar", 0)
        if starts:
            label, line = (next(labels), line) if unlabelled else nexus.first_word(line)
        piece = "".join(_STATE_SET.sub(one_state, line).split())
        length = len(piece) + (0 if starts else length)
        pieces.append((spelling.of(label), piece if starts else pieces.pop()[1] + piece))
    meanings = dict(
        re.findall(r"(\S)\s*=\s*(\S)", _STATE_SET.sub(one_state, form.get("equate", "")))
    )
    meanings |= {form.get("gap", "-")[0]: "-", form.get("missing", "?")[0]: "?"}
    symbols = {ord(symbol.upper()[0]): meaning.upper() for symbol, meaning in meanings.items()}
    records = [(label, row.upper().translate(symbols)) for label, row in gather(pieces, name)]
    for label, row in records:
        if len(row) != sizes.get("nchar", len(row)):
            raise InputError(
                f"{name} announces {sizes['nchar']:,} sites, but {label[:40]!r} has {len(row):,}. "
                "Correct NCHAR or the sequence, and give each sequence its own name."
            )
    if len(records) != sizes.get("ntax", len(records)):
        raise InputError(f"{name} announces {sizes['ntax']} sequences but has {len(records)}.")
    return copy_matches(records, form.get("matchchar", ".").upper())


def _masked(records: Records, lists: list[str], blocks: list[nexus.Block], name: str) -> Records:
    """Excluded sites become unknown, so that the others keep their numbers and their frame."""
    sites = max((len(row) for _, row in records), default=0)
    sets: dict[str, Bools] = {}
    for command in (c for block in blocks for c in block.commands if c.name == "charset"):
        title, _, members = command.body.lower().partition("=")
        if (listed := _sites(members, sites, sets)) is not None:
            sets[nexus.unquote(title.strip(" *\t\n"))] = listed
    if (excluded := _sites(" ".join(lists).lower(), sites, sets)) is None:
        raise InputError(
            f"{name} excludes sites (EXSET or ELIMINATE) by a list that cannot be followed. "
            r"Write it as numbers, such as 4-6 10-.\3, or remove those sites."
        )
    tell("Sites that the file excludes", int(excluded.sum()))
    return [(label, "".join(np.where(excluded[: len(row)], "?", [*row]))) for label, row in records]


def _sites(text: str, count: int, sets: dict[str, Bools]) -> Bools | None:
    """A list such as `1 4-6 10-.\\3 stems` as a mask, or None if it is not one."""
    mask = np.zeros(count, bool)
    for word in nexus.words(re.sub(r" ?([-\\]) ?", r"\1", " ".join(text.split()))):
        span = re.fullmatch(r"(\d{1,12}|\.)(?:-(\d{1,12}|\.)(?:\\([1-9]\d{0,8}))?)?", word)
        if word in sets:
            mask |= sets[word]
        elif not span:
            return None
        else:
            ends = (span[1], span[2] or span[1])
            first, last = (count if end == "." else int(end) for end in ends)
            if not 1 <= first <= last <= count:
                return None
            mask[first - 1 : last : int(span[3] or 1)] = True
    return mask
