"""From the columns of a table to samples: a column for each, a row for each, or one in all."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from evoloom.core.arrays import Array, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.frames import pd
from evoloom.core.reading import leave_out
from evoloom.expression.columns import (
    GENE,
    INDIVIDUAL,
    LENGTH,
    MEASURES,
    SAMPLE,
    SPECIES,
    TISSUE,
    Columns,
    plain,
)
from evoloom.expression.sample_names import is_replicate
from evoloom.expression.samples import Samples, listed
from evoloom.io.tables import MAX_CELLS

# The rows in which HTSeq and STAR tally the reads that they gave to no gene.
_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_STAR = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
TALLIES = frozenset([*_HTSEQ, *(f"__{name}" for name in _HTSEQ), *_STAR])
MOST_REPEATS = 0.2  # with more of its names repeated, a column does not name genes
_STRANDED = 0.8  # the share of reads on one strand that shows a stranded library


@dataclass(frozen=True, eq=False)
class Layout:
    """Samples, and facts about how they were found."""

    samples: Samples
    facts: dict[str, str] = field(default_factory=dict)


def _is_by_row(columns: Columns) -> bool:
    if columns.find(*SPECIES) is not None:
        return True
    # "sample" also stands in the corner of many wide tables, above the genes.
    long = bool(columns.headed(*MEASURES)) or len(columns) < len(columns.measurements())
    return long and not all(map(columns.is_numeric, columns.headed(*SAMPLE)))


def refuse_look_alikes(columns: Columns) -> None:
    """Raise an InputError for a table that no correction could make into several samples."""
    numeric, remedy = columns.measurements(), "a column for each, named as in Human_Brain_1."
    if not numeric:
        raise InputError(f"{columns.name} has no column of expression. For samples, give {remedy}")
    if len(columns.headed("ka", "ks", "dn", "ds", "omega")) > 1:
        raise InputError(f"{columns.name} holds Ka and Ks, not expression.")
    if columns.headed("familyid") and not (columns.matrix(numeric) % 1).any():
        raise InputError(f"{columns.name} holds the sizes of gene families, not expression.")
    if not _is_by_row(columns) and sole_measure(columns) is not None:
        raise InputError(
            f"{columns.name} holds one sample. Give one such file for each sample, named after it, "
            f"in a folder or a zip; or one table with {remedy}"
        )


def lay_out(columns: Columns, gene: int | None = None, tissue: int | None = None) -> Layout:
    """The samples of a table. `gene` and `tissue` are columns that the user has named."""
    if _is_by_row(columns):
        return _by_row(columns, gene, tissue)
    if tissue is None and (tissue := columns.find(*TISSUE)) is not None:
        names = columns.gene_column() if gene is None else gene
        # Unless genes repeat, only CAGEE's heading says that the rows are of different tissues.
        repeats = names is not None and len(set(columns.text(names))) < (1 - MOST_REPEATS) * len(
            columns
        )
        if not (repeats or plain(columns.headings[tissue]) == "sampletype"):
            tissue = None
    return _by_column(columns, gene, tissue)


def sole_measure(columns: Columns) -> int | None:
    """If the table is of one sample, measured in one or more ways, the column to use."""
    numeric = columns.without(columns.headed(*GENE)).measurements()
    if is_star(columns):
        unstranded, *strands = numeric
        totals = columns.matrix(strands)[4:].sum(axis=0)
        return strands[totals.argmax()] if totals.max() > _STRANDED * totals.sum() else unstranded
    measures = [i for i in columns.headed(*MEASURES) if i in numeric]
    if measures and len(numeric) - len(measures) < 2:
        return measures[0]
    return numeric[0] if len(numeric) == 1 else None


def is_star(columns: Columns) -> bool:
    """STAR's ReadsPerGene: no header, and counts for either strand, the first and the second."""
    shaped = not columns.has_header and len(columns.measurements()) == 3
    return shaped and columns.text(0)[0] == "N_unmapped"


def _one_measure(columns: Columns, numeric: list[int]) -> tuple[list[int], str]:
    """Of columns such as Pig_TPM and Pig_count, those of the best measure, and its scale."""
    words = {i: set(re.split(r"[\W_]+", columns.headings[i].casefold())) for i in numeric}
    for measure, scale in MEASURES.items():
        if scale and len(found := [i for i in numeric if measure in words[i]]) > 1:
            return found, scale
    return numeric, ""


def _length_column(columns: Columns) -> int | None:
    return next(filter(columns.is_numeric, columns.headed(*LENGTH)), None)


def _unused(columns: Columns, used: Iterable[int | None]) -> dict[str, str]:
    """Report the other columns, and return that as a fact too."""
    if not (unused := [columns.titles[i] for i in columns.without({*used}).kept]):
        return {}
    leave_out(f"These columns were not taken as samples: {listed(unused, 12)}.")
    return {"Not used": listed(unused)}


def _by_column(columns: Columns, gene: int | None, tissue: int | None) -> Layout:
    chosen = gene is not None
    gene = gene if chosen else columns.gene_column(tissue)
    others = columns.without({gene, tissue, *columns.headed(*GENE)})
    if (sole := sole_measure(columns.without({tissue}))) is None:
        numeric, scale = _one_measure(columns, others.measurements())
    else:
        numeric, scale = [sole], MEASURES.get(plain(columns.headings[sole]), "")
    if not numeric:
        raise InputError(
            f"{columns.name} has no column of expression values. Give a row for each gene and a "
            "column for each sample, named as in Human_Brain_1."
        )
    length = _length_column(columns)
    numbered = np.char.add("g", np.arange(1, len(columns) + 1).astype(str))
    genes = numbered if gene is None else columns.text(gene).astype(str)
    rows = np.array([name not in TALLIES for name in genes.tolist()])
    if not rows.all():
        leave_out(f"These rows were not taken as genes: {listed(genes[~rows])}.")
        scale = scale or ("counts" if sole is not None else "")
    if not rows.any():
        raise InputError(f"{columns.name} holds no genes. Choose a table with a row for each.")
    values = columns.matrix(numeric)[rows]
    lengths = None if length is None else columns.matrix([length])[rows]
    samples = Samples.named(
        genes[rows],
        (columns.titles[i] for i in numeric),
        values,
        lengths=None if lengths is None else np.broadcast_to(lengths, values.shape),
        scale=scale,
    )
    facts = {"Gene column": "none" if gene is None else columns.titles[gene]}
    if tissue is None:
        _check_repeats(samples.genes, columns, facts["Gene column"], chosen)
    else:
        samples = _unstack(samples, columns, tissue, np.flatnonzero(rows))
        facts["Tissue column"] = columns.titles[tissue]
    if length is not None:
        facts["Length column"] = columns.titles[length]
    facts |= _unused(columns, [gene, tissue, length, *numeric])
    return Layout(samples, facts)


def _check_repeats(genes: Array, columns: Columns, title: str, chosen: bool) -> None:
    repeats = genes.size - len(set(genes.tolist()))
    if repeats > max(MOST_REPEATS * genes.size, 1) and not chosen:
        raise InputError(
            f"In {columns.name}, {repeats:,} of {genes.size:,} rows repeat a name in “{title}”. "
            "Choose the “Gene column”, or the “Tissue column” if each gene has several rows.",
            choices=dict.fromkeys(("gene_column", "tissue_column"), columns.titles),
        )
    if repeats:
        leave_out(f"In {columns.name}, {repeats:,} rows repeat another's gene name.")


def _refuse_any(columns: Columns, rows: Ints, column: int, problem: str) -> None:
    for row in rows[:1]:
        where = f"{columns.name}, line {columns.lines[row]}, {columns.titles[column][:40]}"
        raise InputError(f"{where}: {columns.text(column)[row][:40]!r} {problem}")


def one_spelling(names: Array) -> Array:
    """Names that differ only in letter case, all written as the first is."""
    codes, found = pd.factorize(names)
    first: dict[str, str] = {}
    return np.array([first.setdefault(name.casefold(), name) for name in found], object)[codes]


def _unstack(samples: Samples, columns: Columns, tissue: int, rows: Ints) -> Samples:
    """From a row for each gene and tissue to a sample for each column and tissue."""
    names = one_spelling(columns.text(tissue)[rows])
    _refuse_any(columns, rows[names == ""], tissue, "names no tissue.")
    (gene, genes), (organ, organs) = pd.factorize(samples.genes), pd.factorize(names)
    twice = pd.Index(gene * len(organs) + organ).duplicated()
    _refuse_any(columns, rows[twice], tissue, "is given twice for one gene. Keep one row.")
    shape = len(genes), len(organs), samples.names.size
    check_limit(float(np.prod(shape)), MAX_CELLS, "Genes × samples", "Check the tissue column.")

    def spread(cells: Array) -> Array:
        wide = np.full(shape, np.nan)
        wide[gene, organ] = cells
        return wide.reshape(len(genes), -1)

    unstacked = Samples.named(
        np.array(genes, str),
        np.tile(samples.names, len(organs)),
        spread(samples.values),
        lengths=None if samples.lengths is None else spread(samples.lengths),
        scale=samples.scale,
    )
    return replace(unstacked, tissues=np.repeat(organs, samples.names.size).astype(str))


def _by_row(columns: Columns, gene: int | None, tissue: int | None) -> Layout:
    """Long form, or a row for each sample with replicates or genes across."""
    keys = {
        "species": columns.find(*SPECIES),
        "tissue": columns.find(*TISSUE) if tissue is None else tissue,
        "individual": columns.find(*INDIVIDUAL),
        "sample": columns.find(*SAMPLE),
        "gene": columns.find(*GENE) if gene is None else gene,
    }
    others, length = columns.without({*keys.values()}), _length_column(columns)
    value = next((i for i in others.headed(*MEASURES) if columns.is_numeric(i)), None)
    numeric = [i for i in others.measurements() if columns.headings[i]]
    if not (numeric := numeric if value is None else [value]):
        raise InputError(f"{columns.name} has no column of values. Call one 'expression'.")
    if value is not None and keys["gene"] is None:
        keys["gene"] = others.gene_column()
    rows = pd.DataFrame({key: "" if i is None else columns.text(i) for key, i in keys.items()})
    for key in ("species", "sample"):
        if (column := keys[key]) is not None:
            _refuse_any(columns, np.flatnonzero(rows[key] == ""), column, f"names no {key}.")
    for key in ("species", "tissue"):
        rows[key] = one_spelling(rows[key].to_numpy(object))
    if (label := keys["individual"] if keys["sample"] is None else keys["sample"]) is not None:
        _refuse_any(columns, np.flatnonzero(rows.duplicated()), label, "is given twice. Keep one.")
    rows["repeat"] = rows.groupby([*keys]).cumcount()
    rows = pd.concat([rows] * len(numeric), ignore_index=True)
    across = np.repeat([columns.headings[i] for i in numeric], len(columns))
    if keys["gene"] is None and value is None and not all(map(is_replicate, set(across))):
        rows["gene"] = across
    else:
        rows["gene"] = rows.gene.replace("", "gene")
        rows["individual"] += across if value is None else ""
    row, genes = pd.factorize(rows.pop("gene"))
    sample, found = pd.MultiIndex.from_frame(rows).factorize()
    check_limit(len(genes) * len(found), MAX_CELLS, "Genes × samples", "Use a smaller table.")

    def spread(cells: Array) -> Array:
        wide = np.full((len(genes), len(found)), np.nan)
        wide[row, sample] = cells.T.ravel()
        return wide

    species, tissues, individuals, own_names, _ = np.array([*found], str).T
    names = [
        own or "_".join(filter(None, parts))
        for own, *parts in zip(own_names, species, tissues, individuals, strict=True)
    ]
    if keys["individual"] is None and keys["species"] is not None and len(numeric) == 1:
        individuals = own_names
    length = length if value is not None else None
    samples = Samples(
        np.array(genes, str),
        np.array(names),
        species,
        tissues,
        individuals,
        spread(columns.matrix(numeric)),
        None if length is None else spread(columns.matrix([length])),
    )
    roles = {**keys, "value": value, "length": length}
    facts = {
        f"{key.title()} column": columns.titles[i] for key, i in roles.items() if i is not None
    }
    facts |= _unused(columns, [*roles.values(), *numeric])
    return Layout(samples, facts)
