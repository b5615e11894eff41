"""The columns of an expression table, and what their headings and contents say that they hold."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.expression.samples import choose
from evoloom.io.tables import Table, read_table

# Headings are compared in lower case and without punctuation. The earliest of a list wins.
GENE = (
    "gene", "geneid", "genename", "id", "ensemblid", "orthogroup", "symbol", "feature", "fid",
    "familyid", "targetid", "trackingid", "name",
)  # fmt: skip
TRANSCRIPT = ("transcriptid", "tname", "tx")
SPECIES = ("species", "taxon", "taxa", "organism")
TISSUE = ("tissue", "organ", "subtaxon", "sampletype", "bodypart", "celltype", "treatment")
INDIVIDUAL = ("individual", "animal", "donor", "replicate", "rep")
SAMPLE = ("sample", "sampleid", "samplename", "run", "library", "file", "filename", "column")
LENGTH = ("length", "genelength", "effectivelength", "efflength", "width")
MEASURES = {
    **dict.fromkeys(("value", "expression", "expr", "exprval"), ""),
    **dict.fromkeys(("tpm", "tpmunstranded", "fpkm", "rpkm", "cpm"), "tpm"),
    **dict.fromkeys(("count", "counts", "estcounts", "numreads", "expectedcount"), "counts"),
    **dict.fromkeys(("rawcount", "readcount", "reads", "fragments", "unstranded"), "counts"),
}
_ANNOTATION = re.compile(
    r"(gene|tx)?(start|end|stop|strand)|chr|chrom(osome)?|seqnames?|reference|entrez(gene)?(id)?"
    r"|[tei]id|numexons|gc(content|percent)?|cov(erage)?|isopct|stranded(first|second)|total|sum"
    r"|(base)?mean|median|average|sd|variance|log2?f(old)?c(hange)?|lfcse|stat|[pq]val(ue)?|padj"
    r"|fdr|(fpkm|tpm)(conf|ci|uq|unstr|coeff).*|posterior.*|pme(tpm|fpkm)"
)
_NOT_MEASURED = "N"  # CAGEE's mark for a missing value


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def is_annotation(heading: str) -> bool:
    """Whether a column of numbers describes the gene, and not a sample."""
    return plain(heading) in LENGTH or bool(_ANNOTATION.fullmatch(plain(heading)))


@dataclass(frozen=True, eq=False)
class Columns:
    """A table whose roles are still open. Columns are known by position, and `kept` are in use.

    A column of numbers with a bad cell has a `problems` entry, raised only if it is used.
    """

    name: str
    headings: list[str]
    has_header: bool
    lines: Ints
    texts: dict[int, Array]
    values: dict[int, Floats]
    problems: dict[int, str]
    kept: tuple[int, ...]

    @classmethod
    def of(cls, table: Table) -> Columns:
        texts, values, problems = {}, {}, {}
        labels = {*GENE, *SPECIES, *TISSUE, *INDIVIDUAL, *SAMPLE}
        for i, heading in enumerate(table.columns):
            if numeric := table.is_numeric(i):
                try:
                    values[i] = _numbers(table, i)
                except InputError as error:
                    problems[i] = str(error)
            if i == 0 or i in problems or not numeric or plain(heading) in labels:
                texts[i] = np.array(table.text(i), object)
        everything = tuple(range(len(table.columns)))
        header = table.has_header
        return cls(
            table.name, [*table.columns], header, table.lines, texts, values, problems, everything
        )

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def titles(self) -> list[str]:
        """What to call each column, the unheaded included."""
        return [heading or f"column {i + 1}" for i, heading in enumerate(self.headings)]

    def position(self, title: str, parameter: str) -> int:
        return self.titles.index(choose(title, self.titles, "column", parameter))

    def without(self, positions: Collection[int | None]) -> Columns:
        return replace(self, kept=tuple(i for i in self.kept if i not in positions))

    def headed(self, *names: str) -> list[int]:
        """The columns with any of these headings, in the order of `names`."""
        headings = {i: plain(self.headings[i]) for i in self.kept}
        return [i for name in names for i in self.kept if headings[i] == name]

    def find(self, *names: str) -> int | None:
        return next(iter(self.headed(*names)), None)

    def is_numeric(self, column: int) -> bool:
        return column in self.values or column in self.problems

    def is_counter(self, column: int) -> bool:
        """Whether it merely numbers the rows."""
        values = self.values.get(column, np.zeros(0))
        return values.size > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())

    def measurements(self) -> list[int]:
        """The columns of numbers that could be samples."""
        return [
            i
            for i in self.kept
            if self.is_numeric(i) and not is_annotation(self.headings[i]) and not self.is_counter(i)
        ]

    def text(self, column: int) -> Array:
        if column in self.texts:
            return self.texts[column]
        return np.array([f"{value:.15g}" for value in self.values[column]], object)

    def matrix(self, columns: Sequence[int]) -> Floats:
        """(rows, columns)."""
        for column in columns:
            if column in self.problems:
                raise InputError(self.problems[column], choices={"ignored": self.titles})
        return np.array([self.values[column] for column in columns]).T

    def gene_column(self, within: int | None = None) -> int | None:
        """The column that best tells rows apart, or tells them apart `within` each tissue."""
        first = [i for i in self.kept[:1] if not self.headings[i]]
        words = [i for i in self.kept if not self.is_numeric(i)]
        named = [*self.headed(*GENE, *TRANSCRIPT), *(i for i in first if not self.is_counter(i))]
        candidates = [i for i in dict.fromkeys([*named, *words, *first]) if i != within]
        if len(candidates) < 2:
            return next(iter(candidates), None)
        counts = [
            len(set(self.text(i) if within is None else self.text(i) + "\n" + self.text(within)))
            for i in candidates
        ]
        # A few repeats do not make a column of descriptions better than one headed as genes.
        if named and named[0] == 0 and counts[0] > 0.95 * max(counts):
            return candidates[0]
        return candidates[int(np.argmax(counts))]


def _numbers(table: Table, column: int) -> Floats:
    try:
        return table.numbers(column)
    except InputError:
        cells = ["" if cell == _NOT_MEASURED else cell for cell in table.text(column)]
    alone = read_table(pd.DataFrame({table.columns[column]: cells}))
    return replace(alone, name=table.name, lines=table.lines).numbers(0)
