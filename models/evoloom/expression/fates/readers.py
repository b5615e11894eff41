"""CLOUD's and CDROM's files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.frames import pd
from evoloom.expression.fates.triplets import FATES, MAX_TISSUES, MAX_TRIPLETS, Triplets
from evoloom.expression.readers import by_gene, gene_column, value_columns
from evoloom.expression.samples import listed
from evoloom.io.tables import Column, Table, read_table

_COPIES = ("eP", "eC", "eA")
_TRUE_PARAMETERS = ("ThetaP", "ThetaC", "ThetaA", "LogAlpha", "LogSigmaSq")


@dataclass(frozen=True, eq=False)
class Duplicates:
    """Named triplets: with their expression (CLOUD), or as (triplets, 3) gene `ids` (CDROM)."""

    names: Array
    triplets: Triplets | None = None
    ids: Array | None = None
    ages: Floats | None = None


def _raw(table: Table, columns: Sequence[Column]) -> Floats:
    values = table.matrix(columns)
    for row, column in np.argwhere(values < 0)[:1]:
        table.refuse(row, columns[column], "is negative. Give expression before taking logs.")
    return values


def _ages(table: Table, column: str, outgroup: str | None) -> Floats:
    ages = table.numbers(column, missing=False)
    with np.errstate(all="ignore"):
        ages = ages / (table.numbers(outgroup, missing=False) if outgroup else 1)
    if (odd := ~((ages > 0) & (ages <= 1))).any():
        table.refuse(odd.argmax(), column, "must be above 0, and no older than the outgroup.")
    return ages


def _read(source: Any, min_columns: int) -> Table:
    """With a header, unless the first row is made like the second: FBgn01 above FBgn02."""
    table = read_table(source, header=False, min_columns=min_columns)
    shapes = (
        {re.sub(r"[\d.,]+(e[-+]?\d+)?", "0", cell) for cell in table.text(column)[:2]}
        for column in range(min(len(table.columns), 4))
    )
    if len(table) > 1 and all(len(shape) == 1 for shape in shapes):
        return table
    return read_table(source, header=True, min_columns=min_columns)


def _gene_names(table: Table, columns: Sequence[str]) -> Array:
    names = np.transpose([table.text(column) for column in columns])
    for row, column in np.argwhere(names == "")[:1]:
        table.refuse(row, columns[column], "names no gene. Check the row's separators.")
    return names


def _numbered_tissues(table: Table, *prefixes: str) -> int:
    """How many tissues there are in columns such as eP1, eP2, …; 0 if they are named otherwise."""
    tissues = 0
    while any(table.find(f"{prefix}{tissues + 1}") for prefix in prefixes):
        tissues += 1
        check_limit(tissues, MAX_TISSUES, f"Tissues in {table.name}", "Use fewer.")
    return tissues


def _blocks(table: Table, tissues: int, *prefixes: str) -> list[str]:
    return [table.require(f"{prefix}{i + 1}") for prefix in prefixes for i in range(tissues)]


def read_duplicates(source: Any) -> Duplicates:
    """CLOUD's `DuplicateData` or simulations, or CDROM's parent, child and outgroup gene names."""
    if isinstance(source, Triplets):
        return Duplicates(np.arange(1, len(source) + 1).astype(str), source)
    table = _read(source, 3)
    check_limit(len(table), MAX_TRIPLETS, f"Triplets in {table.name}", "Split the file.")
    age, outgroup = table.find("TPC", "age"), table.find("TPCA")
    ages = _ages(table, age, outgroup) if age else None
    labels = [name for name in table.columns if not table.is_numeric(name)]
    others = [name for name in table.columns if name and name not in (age, outgroup)]
    numeric = [name for name in others if name not in labels]
    tissues = _numbered_tissues(table, *_COPIES)
    if not tissues and (len(numeric) < 3 or len(others) == 3):
        roles = [table.find("parent"), table.find("child"), table.find("outgroup", "ancestor")]
        columns = [*filter(None, roles)] if all(roles) else others[:3]
        if len(columns) < 3:
            raise InputError(f"{table.name} needs three columns: parent, child and outgroup genes.")
        ids = _gene_names(table, columns)
        return Duplicates(np.char.add(np.char.add(ids[:, 0], "/"), ids[:, 1]), ids=ids, ages=ages)
    if ages is None:
        raise InputError(
            f"{table.name} has no column TPC. CLOUD's layout starts with TPC and TPCA."
        )
    distinct = (cells for cells in map(table.text, labels) if len(set(cells)) == len(table))
    names = np.array(next(distinct, range(1, len(table) + 1))).astype(str)
    columns = _blocks(table, tissues, *_COPIES) or numeric
    tissues, spare = divmod(len(columns), 3)
    check_limit(tissues, MAX_TISSUES, f"Tissues in {table.name}", "Use fewer.")
    if spare:
        raise InputError(f"{table.name} needs as many columns for parent, child and ancestor each.")
    shape = len(table), -1, tissues
    if not (table.find("Class") and table.find("ThetaP1")):
        return Duplicates(names, Triplets.from_raw(_raw(table, columns).reshape(shape), ages))
    fates = table.numbers("Class", missing=False)
    if (odd := ~np.isin(fates, np.arange(len(FATES)) + 1)).any():
        table.refuse(odd.argmax(), "Class", "is not one of the classes 1 to 5.")
    values, truth = (
        table.matrix(c, missing=False).reshape(shape)
        for c in (columns, _blocks(table, tissues, *_TRUE_PARAMETERS))
    )
    for row, copy, tissue in np.argwhere(np.abs(values) > 200)[:1]:
        table.refuse(row, columns[copy * tissues + tissue], "is too large for a log10 value.")
    return Duplicates(names, Triplets(values, ages, None, fates.astype(int) - 1, truth))


def read_single_copy(source: Any) -> Array:
    """(pairs, 2, tissues) raw values from CLOUD's file, or (pairs, 2) names from CDROM's."""
    table, species = _read(source, 2), ("eS1t", "eS2t")
    columns = [name for name in table.columns if name]
    numeric = _blocks(table, _numbered_tissues(table, *species), *species)
    if len(columns) == 2 and not numeric:
        return _gene_names(table, columns)
    numeric = numeric or [name for name in columns if table.is_numeric(name)]
    if not numeric or len(numeric) % 2:
        raise InputError(f"{table.name} needs two gene names, or as many tissues for each species.")
    return _raw(table, numeric).reshape(len(table), 2, -1)


def read_profiles(source: Any) -> pd.DataFrame:
    """One species' raw expression: gene names, then a column for each tissue."""
    table = read_table(source, min_columns=2)
    tissues = value_columns(table, gene := gene_column(table))
    check_limit(len(tissues), MAX_TISSUES, f"Tissues in {table.name}", "Use fewer.")
    if not tissues:
        raise InputError(f"{table.name} holds no expression. Give gene names, then their tissues.")
    _raw(table, tissues)
    return by_gene(table, table.text(gene), tissues)


def look_up(ids: Array, own: pd.DataFrame | None, outgroup: pd.DataFrame | None) -> Floats:
    """(rows, genes, tissues) for rows of gene names, the last in the outgroup. NaN if absent.

    Tissues are matched by name if both tables have the same ones, and otherwise by position.
    """
    if own is None or outgroup is None:
        raise InputError("The file holds gene names, so add an expression table for each species.")
    ours, theirs = ([re.sub(r"[\W_]", "", name).casefold() for name in t] for t in (own, outgroup))
    if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
        outgroup = outgroup.iloc[:, [*map(theirs.index, ours)]]
    elif len(ours) != len(theirs) or any(
        name != other and name in theirs for name, other in zip(ours, theirs, strict=True)
    ):
        raise InputError(
            f"The two expression tables must have the same tissues, but one has {listed(own)} "
            f"and the other {listed(outgroup)}."
        )
    tables = [own] * (ids.shape[1] - 1) + [outgroup]
    values = np.stack(
        [t.reindex(names).to_numpy() for t, names in zip(tables, ids.T, strict=True)], 1
    )
    if np.isnan(values).any(axis=(1, 2)).all():
        raise InputError(
            f"No row's genes ({listed(ids[0])}) are all in the expression tables. "
            "Check the names, and that the two tables are not swapped."
        )
    return values
