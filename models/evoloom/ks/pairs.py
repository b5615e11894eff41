"""Gene pairs with their Ks, and the duplications that they stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.io.tables import Table, read_table
from evoloom.ks.histogram import WINDOW, Histogram, ks_histogram, observed_window
from evoloom.ks.nodes import cluster_nodes, combined, linked_families

WEIGHTINGS = {"weighted": "Node-weighted", "averaged": "Node-averaged", "pairs": "Every pair"}
_KS_COLUMNS = ("Ks", "dS", "ks_NG86", "ks_YN00", "Ks_value", "age")
_GENE_COLUMNS = ("Paralog", "gene", "id", "dup", "g", "Ortholog", "seq")


@dataclass(frozen=True, eq=False)
class KsPairs:
    """One row a gene pair. `node` numbers duplications across all families."""

    name: str
    estimates: Mapping[str, Floats]  # by column; the first is the default
    genes: tuple[Array, Array] | None = None
    pair: Ints | None = None  # equal for rows that name the same two genes
    family: Ints | None = None
    node: Ints | None = None
    alignment_length: Floats | None = None
    gene_class: Array | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ks())

    def ks(self, column: str | None = None) -> Floats:
        if column is not None and column not in self.estimates:
            raise InputError(
                f"{self.name} has no Ks column {column!r}. Choose {' or '.join(self.estimates)}."
            )
        return self.estimates[column or next(iter(self.estimates))]


@dataclass(frozen=True, eq=False)
class Duplications:
    """The pairs that pass the filters. A node's pairs have a total weight of 1."""

    pairs: KsPairs
    rows: Ints
    pair_ks: Floats
    ks: Floats  # as counted: the node's mean if averaged
    weights: Floats
    node: Ints
    removed: Mapping[str, int]  # rows, by reason
    window: tuple[float, float]  # as asked for, unless the file stops short of it

    @cached_property
    def histogram(self) -> Histogram:
        return ks_histogram(self.ks, self.weights, self.window)

    @property
    def notes(self) -> list[str]:
        removed = "; ".join(f"{count:,} {why}" for why, count in self.removed.items())
        left_out = f"Left out of {len(self.pairs):,} rows in {self.pairs.name}: {removed}."
        twentieths = 20 * self.pair_ks
        coarse = self.ks.size > 20 and bool(np.abs(twentieths - np.rint(twentieths)).max() < 1e-4)
        rounded = "These Ks are rounded so coarsely that peaks can be missed. Use more decimals."
        return [left_out] * bool(removed) + list(self.pairs.notes) + [rounded] * coarse


def read_ks(source: Any) -> KsPairs:
    """Read a wgd (v1 or v2), ksrates, WGDI or doubletrouble table, or a plain list of Ks.

    Stored weights are ignored, since they belong to other filters than ours. A table with
    families and gene names but no nodes gets them from average-linkage clustering. So does
    WGDI's, whose families are the genes that its pairs link: it aligns each tandem array with
    itself, and so lists one duplication there many times over.
    """
    if isinstance(source, KsPairs):
        return source
    table = read_table(source)
    estimates = {name: table.numbers(name, infinite=True) for name in _ks_columns(table)}
    ks = next(iter(estimates.values()))

    def text(*names: str) -> Array | None:
        column = table.find(*names)
        return None if column is None else np.array(table.text(column), object)

    genes, pair, numbered = _gene_names(table), None, None
    if genes is not None:
        numbered = np.sort(_codes(np.concatenate(genes)).reshape(2, -1), axis=0)
        pair = combined(*numbered)
    labels, nodes = text("Family", "gene_family", "Orthogroup"), text("Node")
    family, node, notes = None if labels is None else _codes(labels), None, []
    if family is not None and nodes is not None:
        node = combined(family, _codes(nodes))
    elif family is not None and numbered is not None:
        node = cluster_nodes(ks, family, *numbered)
        notes.append(f"{table.name} has no nodes, so they come from clustering Ks in each family.")
    elif (
        numbered is not None
        and table.find("ks_NG86", "ks_YN00")
        and (family := linked_families(*numbered)) is not None
    ):
        node = cluster_nodes(ks, family, *numbered)
        notes.append(
            f"{table.name} lists the duplications in tandem arrays many times over, so linked "
            "genes were clustered by Ks to count each once."
        )
    else:
        notes.append(
            f"{table.name} does not group pairs by family and node, so each row counts once. "
            "If the rows are all pairs of large families, old duplications are overcounted."
        )
    length = table.find("AlignmentLength")
    return KsPairs(
        table.name,
        estimates,
        genes,
        pair,
        family,
        node,
        None if length is None else table.numbers(length),
        text("class", "gene_class", "category", "function", "type"),
        tuple(notes),
    )


def _ks_columns(table: Table) -> list[str]:
    if named := [column for column in map(table.find, _KS_COLUMNS) if column is not None]:
        return list(dict.fromkeys(named))
    if len(table.columns) == 1:
        return table.columns
    numeric = [name for i, name in enumerate(table.columns) if name and table.is_numeric(i)]
    unnamed = not table.has_header or table.columns[0] == "" == "".join(table.columns[2:])
    return numeric if unnamed and len(numeric) == 1 else [table.require(*_KS_COLUMNS[:4])]


def _gene_names(table: Table) -> tuple[Array, Array] | None:
    for stem in _GENE_COLUMNS:
        for suffixes in ("12", "ab"):
            first, second = (table.find(stem + suffix) for suffix in suffixes)
            if first and second:
                return np.array(table.text(first), object), np.array(table.text(second), object)
    if len(table.columns) > 1 and (table.columns[0] == "" or table.find("pair")):
        halves = [name.split("__") for name in table.text(table.find("pair") or 0)]
        if all(len(half) == 2 for half in halves):
            names = np.array(halves, object)
            return names[:, 0], names[:, 1]
    return None


def _codes(labels: Array) -> Ints:
    """Equal numbers for equal labels; a missing label matches no other."""
    codes, names = pd.factorize(labels)
    missing = np.isin(codes, np.flatnonzero(pd.Index(names).isin(["", "NA", "NaN", "N/A"])))
    codes[missing] = len(names) + np.arange(missing.sum())
    return codes


def select_duplications(
    pairs: KsPairs,
    window: tuple[float, float] = WINDOW,
    weighting: str = "weighted",
    *,
    column: str | None = None,
    shortest_alignment: float = 0,
) -> Duplications:
    """Filter the pairs, then weight them so that each duplication counts once.

    A family of n genes has n(n − 1)/2 pairs but only n − 1 duplications. Each pair gets one over
    the number left at its node, and keeps its own Ks ("weighted") or takes the node's mean
    ("averaged"). With "pairs", or without nodes, every row counts.
    """
    if weighting not in WEIGHTINGS:
        raise InputError(f"The weighting must be one of {', '.join(WEIGHTINGS)}.")
    ks = pairs.ks(column)
    kept, removed = np.ones(ks.size, bool), {}

    def drop(unwanted: Array, why: str) -> None:
        if count := int(np.count_nonzero(unwanted & kept)):
            removed[why] = count
            kept[unwanted] = False

    drop(~(ks >= 0), "with no estimate (missing or negative)")
    if pairs.pair is not None:
        repeated = np.zeros(ks.size, bool)
        repeated[kept] = pd.Index(pairs.pair[kept]).duplicated()
        drop(repeated, "that repeat a pair")
    if pairs.alignment_length is not None:
        drop(pairs.alignment_length < shortest_alignment, "with a short alignment")
    drop(ks == 0, "with Ks = 0")
    drop(ks < window[0], f"below {window[0]:g}")
    drop(ks > window[1], f"above {window[1]:g}")

    rows, window = np.flatnonzero(kept), observed_window(ks, window)
    ks = ks[rows]
    if pairs.node is None or weighting == "pairs":
        alone = np.arange(ks.size)
        return Duplications(pairs, rows, ks, ks, np.ones(ks.size), alone, removed, window)
    node = pd.factorize(pairs.node[rows])[0]
    weights = 1 / np.bincount(node)[node]
    counted = ks
    if weighting == "averaged":
        counted = np.clip(np.bincount(node, ks * weights)[node], *window)
    return Duplications(pairs, rows, ks, counted, weights, node, removed, window)
