"""The output of programs that write Ks in something other than a table.

Each function takes a file's text and returns its rows, or None if the text has another structure.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from evoloom.core.errors import InputError
from evoloom.core.reading import leave_out

Rows = list[tuple[str, ...]]

_ANCHOR = re.compile(r"\s*(\d+)-\s*\d+:\s+(.*)")
_YN00_HEADING = re.compile(r"^seq\.\s+seq\.\s+S\s+N\s+t\s+kappa.*\n\s*\n((?:.+\n?)*)", re.M)
_YN00_NAMES = re.compile(r"^Nei & Gojobori 1986\. .*\n(?:.*\S.*\n)*\s*\n((?:.+\n)*)", re.M)
_YN00_ROW = re.compile(r"\s*(\d+)\s+(\d+)\s.*\s(\S+) \+- *\S+\s+(\S+) \+-")
_CODEML_PAIR = re.compile(
    r"^\d+ \((.*)\) \.\.\. \d+ \((.*)\)\s*\n(?:(?!\d+ \().*\n){1,12}?"
    r"t=.* dN *= *(\S+)\s+dS *= *(\S+)",
    re.M,
)


class Program(NamedTuple):
    name: str
    columns: tuple[str, ...]
    rows: Callable[[str, str], Rows | None]  # given the text and the file's name


def _mcscanx(text: str, name: str) -> Rows | None:
    """A collinearity file, with Ka and Ks after each pair's e-value."""
    if not re.search(r"^## ?Alignment \d+: score=", text[:100_000], re.M):
        return None
    rows: Rows = []
    for number, line in _records(text):
        cells = match[2].split() if (match := _ANCHOR.fullmatch(line)) else []
        if match and len(cells) >= 3:
            rows.append((cells[0], cells[1], match[1], *[*cells[3:], "", ""][:2]))
        else:
            _refuse_line(name, number, line, "a collinear pair")
    if not any(row[-1] for row in rows):
        raise InputError(
            f"{name} lists collinear pairs without their Ks. Add that with MCScanX's "
            "add_ka_and_ks_to_collinearity.pl."
        )
    return rows


def _synmap(text: str, name: str) -> Rows | None:
    """DAGchainer's blocks, in which a gene is its fields joined by `||`, led by Ks and Kn."""
    if not re.search(r"\t(?:[^|\t\n]*\|\|){6}", text[:100_000]):
        return None
    rows: Rows = []
    for number, line in _records(text):
        cells = line.split("\t")
        places = [place for place, cell in enumerate(cells) if cell.count("||") >= 6]
        if places[:2] == [1, 5]:
            raise InputError(
                f"{name} is SynMap's output without Ks. Turn on CodeML in its analysis options, "
                "and save the results with synonymous rates."
            )
        if places[:2] != [3, 7]:
            _refuse_line(name, number, line, "a syntenic pair")
        first, second = (cells[place].split("||")[3] for place in places[:2])
        rows.append((first, second, *("" if cell == "undef" else cell for cell in cells[:2])))
    return rows


def _yn00(text: str, name: str) -> Rows | None:
    """Yang and Nielsen's table numbers the genes; the matrix before it names them."""
    tables = _YN00_HEADING.findall(text)
    if not tables:
        return None
    matrices = _YN00_NAMES.findall(text)
    if len(matrices) != len(tables):
        raise InputError(f"{name} lacks the gene names that yn00 writes. Give its whole output.")
    rows: Rows = []
    for index, (matrix, table) in enumerate(zip(matrices, tables, strict=True), 1):
        # A name that fills its field runs into the first number.
        lines = (re.split(r"\s*(?:-?\d+\.\d{4}|-?nan|-?inf) *\(", x) for x in matrix.splitlines())
        genes = {str(number): line[0].strip() for number, line in enumerate(lines, 1)}
        for line in filter(str.strip, table.splitlines()):
            match = _YN00_ROW.match(line)
            if match and match[1] in genes and match[2] in genes:
                rows.append(
                    (f"{name} {index}", genes[match[2]], genes[match[1]], match[3], match[4])
                )
            else:
                leave_out(f"{name}: {line.strip()[:40]!r} is not one of yn00's pairs.")
    return rows


def _codeml(text: str, name: str) -> Rows | None:
    if "CODONML" not in text:
        return None
    rows: Rows = [
        (f"{name} {index}", second, first, dn, ds)
        for index, data_set in enumerate(text.split("CODONML")[1:], 1)
        for first, second, dn, ds in _CODEML_PAIR.findall(data_set)
    ]
    if not rows:
        raise InputError(f"{name} holds no pairwise estimates. Run codeml with runmode = -2.")
    return rows


def _paml_matrix(text: str, name: str) -> Rows | None:
    """Lower triangles such as 2ML.dS. Only the file's name says that they hold dS."""
    if not re.match(r"\s*\d+ *\n *[^\s\d.-]\S* *\n *\S+ +\S+ *(\n|$)", text):
        return None
    if not re.search(r"\.dS\b", name):
        raise InputError(
            f"{name} is a matrix of distances. Of PAML's, give one whose name ends in .dS."
        )
    rows: Rows = []
    genes: list[str] = []
    size = index = 0
    for number, line in _records(text):
        gene, *values = line.split()
        if len(genes) == size and gene.isdecimal() and not values:  # the next data set
            genes, size, index = [], int(gene[:9]), index + 1
        elif len(values) == len(genes) < size:
            rows += [
                (f"{name} {index}", other, gene, ds)
                for other, ds in zip(genes, values, strict=True)
            ]
            genes.append(gene)
        else:
            _refuse_line(name, number, line, "a row of the matrix")
    return rows


def _records(text: str) -> list[tuple[int, str]]:
    lines = enumerate(text.splitlines(), 1)
    return [(number, line) for number, line in lines if line.strip() and line[0] != "#"]


def _refuse_line(name: str, number: int, line: str, what: str) -> NoReturn:
    raise InputError(f"{name}, line {number}: {line[:40]!r} is not {what}. Correct or remove it.")


_GENES = ("gene1", "gene2")
# PAML compares all the genes of an alignment, so each of its data sets is a family.
PAML_MATRIX = Program("PAML matrix", ("family", *_GENES, "dS"), _paml_matrix)
PROGRAMS = (
    Program("MCScanX collinearity", (*_GENES, "block", "Ka", "Ks"), _mcscanx),
    Program("CoGe SynMap", (*_GENES, "Ks", "Kn"), _synmap),
    Program("PAML yn00", ("family", *_GENES, "dN", "dS"), _yn00),
    Program("PAML codeml", ("family", *_GENES, "dN", "dS"), _codeml),
    PAML_MATRIX,
)
