"""CLOUD's and CDROM's files."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.expression.fates.triplets import FATES, MAX_TISSUES, MAX_TRIPLETS, Triplets
from evoloom.expression.readers import listed
from evoloom.io.tables import Table, read_table

_TRUE_PARAMETERS = ("ThetaP", "ThetaC", "ThetaA", "LogAlpha", "LogSigmaSq")


@dataclass(frozen=True, eq=False)
class Duplicates:
    """Named triplets: with their expression (CLOUD), or as (triplets, 3) gene `ids` (CDROM)."""

    names: Array
    triplets: Triplets | None = None
    ids: Array | None = None
    ages: Floats | None = None


def _raw(table: Table, columns: list[str]) -> Floats:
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


def _id_columns(table: Table) -> list[str]:
    return [name for name in table.columns if not table.is_numeric(name)]


def read_duplicates(source: Any) -> Duplicates:
    """CLOUD's `DuplicateData` or simulations, or CDROM's parent, child and outgroup gene names."""
    if isinstance(source, Triplets):
        return Duplicates(np.arange(1, len(source) + 1).astype(str), source)
    table = read_table(source, header=True, min_columns=3)
    check_limit(len(table), MAX_TRIPLETS, f"Triplets in {table.name}", "Split the file.")
    age, outgroup, labels = table.find("TPC", "age"), table.find("TPCA"), _id_columns(table)
    ages = _ages(table, age, outgroup) if age else None
    numeric = [name for name in table.columns if name and name not in (age, outgroup, *labels)]
    if len(numeric) < 3 or (
        len(table.columns) == 3 + bool(age) + bool(outgroup) and not table.find("eP1")
    ):
        roles = [
            table.find(*names) for names in (("parent",), ("child",), ("outgroup", "ancestor"))
        ]
        columns = (
            roles
            if all(roles)
            else [n for n in table.columns if n and n not in (age, outgroup)][:3]
        )
        if len(columns) < 3:
            raise InputError(f"{table.name} needs three columns: parent, child and outgroup genes.")
        ids = np.transpose([table.text(name or "") for name in columns])
        return Duplicates(np.char.add(np.char.add(ids[:, 0], "/"), ids[:, 1]), ids=ids, ages=ages)
    if ages is None:
        raise InputError(
            f"{table.name} has no column TPC. CLOUD's layout starts with TPC and TPCA."
        )
    names = np.array(table.text(labels[0])) if labels else np.arange(1, len(table) + 1).astype(str)
    named = bool(table.find("eP1"))
    tissues = len(numeric) // 3
    if named:
        tissues = next(
            count for count in range(len(numeric) + 1) if not table.find(f"eP{count + 1}")
        )
    check_limit(tissues, MAX_TISSUES, f"Tissues in {table.name}", "Use fewer.")
    if not named and len(numeric) % 3:
        raise InputError(f"{table.name} needs as many columns for parent, child and ancestor each.")

    def block(*prefixes: str) -> list[str]:
        return [table.require(f"{prefix}{i + 1}") for prefix in prefixes for i in range(tissues)]

    columns, shape = block("eP", "eC", "eA") if named else numeric, (len(table), -1, tissues)
    if not (table.find("Class") and table.find("ThetaP1")):
        return Duplicates(names, Triplets.from_raw(_raw(table, columns).reshape(shape), ages))
    fates = table.numbers("Class", missing=False)
    if (odd := ~np.isin(fates, np.arange(len(FATES)) + 1)).any():
        table.refuse(odd.argmax(), "Class", "is not one of the classes 1 to 5.")
    values, truth = (
        table.matrix(c, missing=False).reshape(shape) for c in (columns, block(*_TRUE_PARAMETERS))
    )
    for row, copy, tissue in np.argwhere(np.abs(values) > 200)[:1]:
        table.refuse(row, columns[copy * tissues + tissue], "is too large for a log10 value.")
    return Duplicates(names, Triplets(values, ages, None, fates.astype(int) - 1, truth))


def read_single_copy(source: Any) -> Array:
    """(pairs, 2, tissues) raw values from CLOUD's file, or (pairs, 2) names from CDROM's."""
    table = read_table(source, header=True, min_columns=2)
    columns = [name for name in table.columns if name]
    if len(columns) == 2:
        return np.transpose([table.text(name) for name in columns])
    numeric = [name for name in columns if table.is_numeric(name)]
    if not numeric or len(numeric) % 2:
        raise InputError(f"{table.name} needs two gene names, or as many tissues for each species.")
    return _raw(table, numeric).reshape(len(table), 2, -1)


def read_profiles(source: Any) -> pd.DataFrame:
    """One species' raw expression: gene names, then a column for each tissue."""
    table = read_table(source, header=True, min_columns=2)
    tissues = [name for name in table.columns[1:] if table.is_numeric(name)]
    check_limit(len(tissues), MAX_TISSUES, f"Tissues in {table.name}", "Use fewer.")
    if not tissues:
        raise InputError(f"{table.name} holds no expression. Give gene names, then their tissues.")
    frame = pd.DataFrame(_raw(table, tissues), index=table.text(0), columns=tissues)
    return frame[~frame.index.duplicated()]


def look_up(ids: Array, own: pd.DataFrame | None, outgroup: pd.DataFrame | None) -> Floats:
    """(rows, genes, tissues) for rows of gene names, the last in the outgroup. NaN if absent.

    Tissues are matched by name if both tables have the same ones, and otherwise by position.
    """
    if own is None or outgroup is None:
        raise InputError("The file holds gene names, so add an expression table for each species.")
    if own.shape[1] != outgroup.shape[1]:
        raise InputError("The two expression tables must have the same tissues.")
    if set(own.columns) == set(outgroup.columns):
        outgroup = outgroup[own.columns]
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
