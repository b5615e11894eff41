"""Expression tables, gene lengths, gene sets and species trees, as users have them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.core.reading import leave_out, tell
from evoloom.expression.arrangement import Corrections, arrange
from evoloom.expression.columns import GENE, LENGTH, is_annotation
from evoloom.expression.samples import Samples, listed
from evoloom.expression.sources import read_expression_tables
from evoloom.io import binary_tables, files
from evoloom.io.r_trees import r_trees
from evoloom.io.table_layout import MISSING
from evoloom.io.tables import Table, read_table
from evoloom.io.trees import read_tree
from evoloom.trees import Tree


def read_expression(source: Any, corrections: Corrections | None = None) -> Samples:
    """Read samples from a table, an R file, or a folder or zip with a file for each.

    Whatever is not used is reported as a warning.

    Parameters
    ----------
    source : path or DataFrame
        Genes by `Species_Tissue_Replicate`, or a table with a column of species.
    corrections : Corrections, optional
        What cannot be told from the file.

    Returns
    -------
    Samples
        The (genes, samples) `values`, with `genes`, `species`, `tissues` and `individuals`.

    Examples
    --------
    >>> import pandas as pd
    >>> from evoloom.expression import read_expression
    >>> table = pd.DataFrame({"gene": ["a", "b"], "Pig_Liver_1": [5, 9], "Cow_Liver_1": [4, 7]})
    >>> read_expression(table).species.tolist()
    ['Pig', 'Cow']
    """
    return arrange(read_expression_tables(source), corrections or Corrections()).samples


def _r_objects(source: Any) -> dict[str, Any]:
    if files.is_file(source) and binary_tables.is_r_data(raw := files.read_bytes(source)):
        return binary_tables.r_objects(raw, files.source_name(source))
    return {}


def gene_column(table: Table) -> int:
    """The first column, unless it holds numbers and another is headed as holding genes."""
    name = table.find(*GENE) if table.is_numeric(0) else None
    return 0 if name is None else table.columns.index(name)


def value_columns(table: Table, gene: int | None) -> list[int]:
    """The columns of numbers that do not describe the gene itself."""
    return [
        i
        for i, name in enumerate(table.columns)
        if i != gene and not is_annotation(name) and table.is_numeric(i)
    ]


def report_unused(table: Table, used: Iterable[int | str | None]) -> None:
    """Account for the columns that are not among `used`, given by position or name."""
    known = {*used}
    if unused := [name for i, name in enumerate(table.columns) if name and not {i, name} & known]:
        leave_out(f"These columns of {table.name} were not used: {listed(unused, 12)}.")


def by_gene(table: Table, genes: list[str], columns: list[int]) -> pd.DataFrame:
    """Columns to look genes up in. A gene whose rows disagree has no values."""
    names = [table.columns[i] for i in columns]
    frame = pd.DataFrame(table.matrix(columns), index=genes, columns=names)
    if frame.index.has_duplicates:
        groups = frame.groupby(level=0, sort=False)
        frame = groups.min().where(groups.min() == groups.max())
    return frame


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
    length = table.find(*LENGTH)
    columns = [table.columns.index(length)] if length else value_columns(table, gene_column(table))
    if not columns:
        raise InputError(f"{table.name} holds no lengths. Give gene names, then their lengths.")
    report_unused(table, [gene_column(table), *columns])
    tell("Genes", len(genes))
    tell("Lengths", listed(table.columns[i] for i in columns))
    return by_gene(table, genes, columns)


def read_orthologues(source: Any) -> dict[str, str]:
    """The group of each gene or transcript, from a row for each group with its name first.

    A cell may list several genes, as in OrthoFinder's `Orthogroups.tsv`. In a table of two columns
    whose second repeats, such as transcripts beside their genes, the second names the group.
    """
    table = read_table(source, header=False, min_columns=2)
    columns = [table.text(i) for i in range(len(table.columns))]
    if len(columns) == 2 and len(set(columns[1])) < len(set(columns[0])):
        columns.reverse()
    groups: dict[str, set[str]] = {}
    for row in zip(*columns, strict=True):
        for gene in {gene for cell in row for gene in re.split(r"[,;\s]+", cell)} - MISSING:
            groups.setdefault(gene, set()).add(row[0])
    if shared := [gene for gene, found in groups.items() if len(found) > 1]:
        leave_out(f"These genes are in several groups, and were not used: {listed(shared, 3)}.")
    tell("Rows", len(table))
    return {gene: min(found) for gene, found in groups.items() if len(found) == 1}


def read_gene_sets(source: Any) -> dict[str, frozenset[str]]:
    """A list of genes, or genes followed by a column of 0 and 1 (or of any marks) for each set."""
    if isinstance(source, set | frozenset):
        source = sorted(source)
    table = read_table(source, header=False, member="tetrafilter")
    if len(table.columns) == 1:  # a heading, if there is one, is a name that matches no gene
        tell("Names", len(table))
        return {"gene set": frozenset(table.text(0))}
    if table.text(-1)[0] not in ("0", "1"):
        table = read_table(source, header=True, member="tetrafilter")
    treeexp = {"GeneSymbol": "housekeeping", "GoId": "nervous_system"}
    names = treeexp if set(treeexp) <= set(table.columns) else {}
    gene = gene_column(table)
    genes = np.array(table.text(gene), object)
    tell("Sets", listed(names.get(name, name) for i, name in enumerate(table.columns) if i != gene))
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
    if is_text or not (
        files.is_file(source) and binary_tables.is_r_data(raw := files.read_bytes(source))
    ):
        return read_tree(source)
    trees = r_trees(raw, name := files.source_name(source))
    titles = [title or f"tree {number} of {name}" for number, (title, _) in enumerate(trees, 1)]
    chosen = next((at for at, (title, _) in enumerate(trees) if "time" in title), 0)
    tell("R object", used := titles.pop(chosen))
    if titles:
        leave_out(f"The tree used is {used}. The same file also holds {listed(titles)}.")
    return read_tree(trees[chosen][1])
