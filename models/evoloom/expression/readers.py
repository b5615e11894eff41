"""Expression tables, gene lengths, gene sets and species trees, as users have them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.frames import pd
from evoloom.expression.sample_names import is_replicate, parse_sample_names
from evoloom.io import binary_tables, files
from evoloom.io.table_layout import MISSING
from evoloom.io.tables import MAX_CELLS, Table, read_table
from evoloom.io.trees import read_tree
from evoloom.trees import Tree

MAX_SPECIES = 200
GENE = ("gene", "gene_id", "gene_name", "id", "ensembl_id", "orthogroup", "symbol", "feature")
_SPECIES = ("species", "taxon", "taxa", "organism")
_VALUE = ("value", "expression", "expr", "exprval", "tpm", "fpkm", "rpkm", "count", "counts")
_LENGTH = ("length", "gene_length", "effective_length")
_ANNOTATION = ("start", "end", "chr", "chromosome", "strand", "entrez_id", "total", "mean")
# The rows in which HTSeq and STAR tally the reads that they gave to no gene.
_TALLY = re.compile(r"__[a-z_Q]+|N_(unmapped|multimapping|noFeature|ambiguous)")


@dataclass(frozen=True, eq=False)
class Samples:
    """`values` is (genes, samples), NaN where missing. A tissue is "" if the table names none."""

    genes: Array
    names: Array
    species: Array
    tissues: Array
    values: Floats
    lengths: Floats | None = None
    notes: tuple[str, ...] = ()


def listed(names: Iterable[Any], most: int = 6) -> str:
    names = [str(name)[:40] for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def read_expression(source: Any) -> Samples:
    """Genes by `Species_Tissue_Replicate`, a table with a species column, or TreeExp's R list."""
    if isinstance(source, Samples):
        return source
    if objects := _r_objects(source):
        source = next((frame for item in objects.values() if len(frame := _taxa(item))), source)
    table = read_table(source, min_columns=2)
    samples = _by_row(table) if table.find(*_SPECIES) else _by_column(table)
    check_limit(len(set(samples.species)), MAX_SPECIES, f"Species in {table.name}", "Use fewer.")
    return samples


def _r_objects(source: Any) -> dict[str, Any]:
    if files.is_file(source) and binary_tables.is_r_data(raw := files.read_bytes(source)):
        return binary_tables.r_objects(raw, files.source_name(source))
    return {}


def _taxa(item: Any) -> pd.DataFrame:
    """A TreeExp `taxaExp` list as a table; an empty one for any other R object."""
    taxa = item if isinstance(item, list) else []
    if not taxa or not all(isinstance(taxon, dict) and "exp_value" in taxon for taxon in taxa):
        return pd.DataFrame()
    columns = {
        f"{taxon['taxon_name'][0]}_{taxon['subTaxon_name'][0]}_{number + 1}": column
        for taxon in taxa
        for number, column in enumerate(np.atleast_2d(np.asarray(taxon["exp_value"]).T))
    }
    return pd.DataFrame(columns, index=taxa[0]["gene_name"])


def gene_column(table: Table) -> int:
    """The first column, unless it holds numbers and another is headed as holding genes."""
    name = table.find(*GENE) if table.is_numeric(0) else None
    return 0 if name is None else table.columns.index(name)


def value_columns(table: Table, gene: int | None) -> list[int]:
    """The columns of numbers that do not describe the gene itself."""
    others = {table.find(*_LENGTH), *map(table.find, _ANNOTATION)}
    return [
        i
        for i, name in enumerate(table.columns)
        if i != gene and name not in others and table.is_numeric(i)
    ]


def by_gene(table: Table, genes: list[str], columns: list[int]) -> pd.DataFrame:
    """Columns to look genes up in. A gene whose rows disagree has no values."""
    names = [table.columns[i] for i in columns]
    frame = pd.DataFrame(table.matrix(columns), index=genes, columns=names)
    if frame.index.has_duplicates:
        groups = frame.groupby(level=0, sort=False)
        frame = groups.min().where(groups.min() == groups.max())
    return frame


def _by_column(table: Table) -> Samples:
    if not table.has_header and table.name != "data":
        raise InputError(f"{table.name} has no header. Name each column, as in Human_Brain_1.")
    gene = 0 if table.columns[0] == "" or not table.is_numeric(0) else None
    gene = table.columns.index(named) if (named := table.find(*GENE)) else gene
    length = table.find(*_LENGTH)
    kept = value_columns(table, gene)
    if len(kept) < 2:
        raise InputError(
            f"{table.name} has fewer than two columns of expression values. Give a row for each "
            "gene and a column for each sample, named as in Human_Brain_1."
        )
    names = [table.columns[i] for i in kept]
    parsed = parse_sample_names(names) if table.has_header else [(f"t{i + 1}", "") for i in kept]
    genes = [f"g{row + 1}" for row in range(len(table))] if gene is None else table.text(gene)
    notes, used = [], {*names, length}
    if unused := [name for i, name in enumerate(table.columns) if i != gene and name not in used]:
        notes.append(f"These columns were not taken as samples: {listed(unused)}.")
    if repeats := len(genes) - len(set(genes)):
        notes.append(f"{repeats:,} rows repeat another's gene name; each counts as a gene.")
    rows: Any = slice(None)
    if tallies := [*filter(_TALLY.fullmatch, genes)]:
        notes.append(f"These rows were not taken as genes: {listed(tallies)}.")
        rows = ~np.isin(genes, tallies)
    species, tissues = np.array(parsed).T
    lengths = None if length is None else table.numbers(length)[rows]
    values = table.matrix(kept)[rows]
    return Samples(
        np.array(genes)[rows], np.array(names), species, tissues, values, lengths, (*notes,)
    )


def _by_row(table: Table) -> Samples:
    """Long form, or a row for each species with replicates or genes across."""
    keys = {
        "species": table.require(*_SPECIES),
        "tissue": table.find("tissue", "organ", "subtaxon"),
        "replicate": table.find("replicate", "rep", "sample", "individual"),
        "gene": table.find(*GENE),
    }
    value = table.find(*_VALUE)
    columns = (
        [value]
        if value
        else [
            name
            for name in table.columns
            if name and name not in keys.values() and table.is_numeric(name)
        ]
    )
    if not columns:
        raise InputError(f"{table.name} has no column of values. Call one 'expression'.")
    rows = pd.DataFrame({key: table.text(name) if name else "" for key, name in keys.items()})
    if (rows.species == "").any():
        table.refuse((rows.species == "").argmax(), table.require(*_SPECIES), "names no species.")
    for key in ("species", "tissue"):
        spelling: dict[str, str] = {}
        first = {name: spelling.setdefault(name.casefold(), name) for name in rows[key].unique()}
        rows[key] = rows[key].map(first)
    if keys["replicate"] and rows.duplicated().any():
        table.refuse(rows.duplicated().argmax(), keys["replicate"], "is given twice. Keep one.")
    rows["replicate"] += rows.groupby([*keys]).cumcount().add(1).astype(str).radd("#")
    rows = pd.concat([rows] * len(columns), ignore_index=True)
    across = np.repeat(columns, len(table))
    if keys["gene"] or value or all(map(is_replicate, columns)):
        rows["replicate"] += across
        rows["gene"] = rows.gene.replace("", "gene")
    else:
        rows["gene"] = across
    gene, genes = pd.factorize(rows.gene)
    sample, samples = pd.MultiIndex.from_frame(rows[["species", "tissue", "replicate"]]).factorize()
    check_limit(len(genes) * len(samples), MAX_CELLS, "Genes × samples", "Use a smaller table.")
    values = np.full((len(genes), len(samples)), np.nan)
    values[gene, sample] = table.matrix(columns).T.ravel()
    species, tissues, _ = np.array([*samples]).T
    names = ["_".join(filter(None, (s, t, r.split("#")[0]))) for s, t, r in samples]
    return Samples(np.array(genes, str), np.array(names), species, tissues, values)


def read_lengths(source: Any) -> pd.DataFrame:
    """Lengths in one column for all species or one for each, or TreeExp's `id:length` cells."""
    table = read_table(source, min_columns=2)
    genes = table.text(gene_column(table))
    if all(gene.rpartition(":")[2].isdigit() and ":" in gene for gene in genes):
        cells = {
            name: [cell.rpartition(":")[2] for cell in table.text(name)] for name in table.columns
        }
        genes = [gene.rpartition(":")[0] for gene in genes]
        table = read_table(pd.DataFrame({"gene": genes, **cells}))
    length = table.find(*_LENGTH)
    columns = [table.columns.index(length)] if length else value_columns(table, gene_column(table))
    if not columns:
        raise InputError(f"{table.name} holds no lengths. Give gene names, then their lengths.")
    return by_gene(table, genes, columns)


def read_gene_sets(source: Any) -> dict[str, frozenset[str]]:
    """A list of genes, or genes followed by a column of 0 and 1 (or of any marks) for each set."""
    if isinstance(source, set | frozenset):
        source = sorted(source)
    table = read_table(source, header=False, member="tetrafilter")
    if len(table.columns) == 1:  # a heading, if there is one, is a name that matches no gene
        return {"gene set": frozenset(table.text(0))}
    if table.text(-1)[0] not in ("0", "1"):
        table = read_table(source, header=True, member="tetrafilter")
    treeexp = {"GeneSymbol": "housekeeping", "GoId": "nervous_system"}
    names = treeexp if set(treeexp) <= set(table.columns) else {}
    gene = gene_column(table)
    genes = np.array(table.text(gene), object)
    return {
        names.get(name, name): frozenset(genes[_marked(table, column)])
        for column, name in enumerate(table.columns)
        if column != gene
    }


def _marked(table: Table, column: int) -> list[bool]:
    unmarked = re.compile(r"0*[.,]?0*(e[-+]?0+)?|f(alse)?|no?", re.IGNORECASE)
    return [not (mark in MISSING or unmarked.fullmatch(mark)) for mark in table.text(column)]


def read_species_tree(source: Any) -> Tree:
    """Newick or NEXUS, or an R file's first dated `phylo` object."""
    is_text = type(source) is str and source.lstrip().startswith(("(", "["))
    objects = {} if is_text else _r_objects(source)
    if not objects:
        return read_tree(source)
    trees = {k: v for k, v in objects.items() if isinstance(v, Mapping) and "tip.label" in v}
    if not trees:
        raise InputError(f"{files.source_name(source)} holds no tree. Save one as Newick.")
    phylo = trees[next((name for name in trees if "time" in name), next(iter(trees)))]
    above, below = np.asarray(phylo["edge"], int).T - 1
    parent, length = np.full(below.size + 1, -1), np.full(below.size + 1, np.nan)
    parent[below], length[below] = above, phylo.get("edge.length", np.nan)
    return read_tree(Tree.from_parents(parent, length, list(phylo["tip.label"])))
