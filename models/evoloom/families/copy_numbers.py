"""Tables of genes per family and species, as CAFE and OrthoFinder write them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError
from evoloom.core.reading import leave_out
from evoloom.io.tables import Table

_NAME_COLUMNS = ("Family ID", "Orthogroup", "HOG", "FID", "Family", "ID")


@dataclass(frozen=True, eq=False)
class CopyNumbers:
    """`counts` is (families, species), with NaN where one is missing.

    `named_by` says where the families' names came from, and `others` are the columns of no species.
    """

    families: Array
    counts: Floats
    named_by: str
    others: tuple[str, ...]


def copy_numbers(
    table: Table, species: Sequence[str], family_column: str | None = None
) -> CopyNumbers:
    """The columns of these species, and the families' names.

    Names are in `family_column`, or else in the first column with a usual title or with text that
    never repeats. Without one, a family is called by its line.
    """
    columns = [table.find(name) for name in species]
    if absent := [name for name, column in zip(species, columns, strict=True) if column is None]:
        raise InputError(
            f"{table.name} has no column for these species of the tree: {', '.join(absent[:8])}. "
            f"Its columns are {', '.join(table.columns[:12])}. Use the same names in both."
        )
    if table.columns[0] == "Orthogroup" and not any(map(table.is_numeric, species)):
        raise InputError(f"{table.name} lists genes. Give Orthogroups.GeneCount.tsv, beside it.")
    counts = table.matrix(species)
    if (odd := (counts < 0) | (counts % 1 > 0)).any():
        row, column = np.argwhere(odd)[0]
        table.refuse(row, species[column], "is not a number of genes. Use whole numbers from 0.")
    others = tuple(column for column in table.columns if column not in columns)
    if family_column is not None and family_column not in others:
        raise InputError(
            f"{table.name} has no column {family_column!r} beside its species. Choose another.",
            choices={"family_column": others},
        )
    named = _name_column(table, others) if family_column is None else family_column
    if unused := [column or "the first" for column in others if column != named]:
        leave_out(
            f"Columns that are no species of the tree are not used: {', '.join(unused[:20])}."
        )
    if named is None:
        return CopyNumbers(np.array([f"line {n}" for n in table.lines]), counts, "line", others)
    families = np.array(table.text(table.columns.index(named)))
    return CopyNumbers(families, counts, named or "the first column", others)


def _name_column(table: Table, others: Sequence[str]) -> str | None:
    titled = [column for column in map(table.find, _NAME_COLUMNS) if column and column in others]
    texts = [c for c in others if not c or not table.is_numeric(table.columns.index(c))]
    for column in (*titled, *texts):
        if len(set(table.text(table.columns.index(column)))) == len(table):
            return column
    if titled:
        raise InputError(
            f"A name repeats in the column {titled[0]!r} of {table.name}. Give each family one "
            "row, or choose the column that names them.",
            choices={"family_column": others},
        )
    return None
