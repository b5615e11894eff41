"""Time series and known networks from users' tables."""

import hashlib
import io
import re
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.frames import pd
from evoloom.io import files, published
from evoloom.io.tables import Table, read_table
from evoloom.networks.inference.series import TimeSeries

MAX_GENES = 1000
MAX_MEASUREMENTS = 2_000_000
TIME = r"(time ?(point)?s?|hours?|minutes?|mins?|days?)([ _.\-(\[]+[a-zµ]{1,7}[)\].]?)?"
SERIES = ("series", "experiment", "condition", "treatment", "replicate", "rep", "run", "trajectory")

# The genes of two published MATLAB files, and the edges that their authors established.
SOS = ("uvrD", "lexA", "umuDC", "recA", "uvrA", "uvrY", "ruvA", "polB")
IRMA = ("SWI5", "CBF1", "GAL4", "GAL80", "ASH1")
Edges = list[tuple[str, str]]
ESTABLISHED: dict[tuple[str, ...], Edges] = {
    SOS: [("recA", "lexA"), *(("lexA", gene) for gene in SOS)],
    IRMA: [
        ("CBF1", "GAL4"),
        ("GAL4", "SWI5"),
        ("ASH1", "CBF1"),
        *(("SWI5", gene) for gene in ("CBF1", "GAL80", "ASH1")),
    ],
}


def read_time_series(source: Any) -> TimeSeries:
    """Read a wide table, a long one, one with a column for each time, or an array.

    Wide: a time column and one column a gene, as in DREAM4. Long: columns gene, time and value.
    A series or replicate column tells experiments apart; without one, a new series starts
    wherever time goes back. An array is (points, genes) or (series, points, genes).
    """
    if isinstance(source, TimeSeries):
        return source
    if isinstance(source, np.ndarray) and source.ndim in (2, 3) and source.dtype.kind in "fiu":
        blocks = source.reshape(-1, *source.shape[-2:]) if source.size else np.zeros((1, 0, 0))
        data = TimeSeries.of([np.arange(blocks.shape[1]) * 1.0] * len(blocks), list(blocks))
        return _completed(data, "The array")
    if files.is_file(source) and (raw := files.read_bytes(source)).startswith(b"MATLAB"):
        return _published_matlab(raw)
    table = read_table(source, header=True, min_columns=3)
    return _completed(_from_table(table), table.name)


def _published_matlab(raw: bytes) -> TimeSeries:
    from scipy.io import loadmat

    if hashlib.sha256(raw).hexdigest() not in {d.sha256 for d in published.register().values()}:
        raise InputError("MATLAB files are not read. Save the series as a table, such as CSV.")
    arrays = loadmat(io.BytesIO(raw))
    if "sosPromoterAct" in arrays:
        runs = [run.T[1:] / run.max(1) for run in arrays["sosPromoterAct"]]
        note = "The all-zero first point is dropped, and each curve is divided by its maximum."
        data = TimeSeries.of([arrays["time"][0, 1:]] * len(runs), runs, SOS)
    else:
        runs = [2.0 ** -run[1:] for name, run in arrays.items() if not name.startswith("__")]
        note = "The point before the switch is dropped. The file has no times: steps count as 1."
        data = TimeSeries.of([np.arange(len(run)) * 1.0 for run in runs], runs, IRMA)
    return replace(data, notes=(note,))


def _from_table(table: Table) -> TimeSeries:
    time = next((c for c in table.columns if re.fullmatch(TIME, c, re.IGNORECASE)), None)
    keys = [column for column in dict.fromkeys(map(table.find, SERIES)) if column]
    # run and rep are also genes, whose levels are not whole numbers.
    keys = [c for c in keys if not (table.is_numeric(c) and (table.numbers(c) % 1 > 0).any())]
    headed = [re.fullmatch(r"[tTX]?(\d+[.,]?\d*) ?(h|min)?", c) for c in table.columns[1:]]
    if time is None and all(headed) and not table.is_numeric(0):
        check_limit(len(table), MAX_GENES, f"Genes in {table.name}", "Keep those of interest.")
        matches = [match for match in headed if match]
        hours = 60 if {"h", "min"} <= {match[2] for match in matches} else 1
        times = np.array([float(m[1].replace(",", ".")) * hours ** (m[2] == "h") for m in matches])
        values = table.matrix(range(1, len(table.columns))).T
        return _split(table.name, times, None, values, table.text(0))
    time = time or table.require("time", "t")
    times = table.numbers(time, missing=False)
    labels = pd.MultiIndex.from_arrays([*map(table.text, keys)]).factorize()[0] if keys else None
    others = [column for column in table.columns if column and column not in (time, *keys)]
    gene = table.find("gene", "variable", "gene_name", "gene_id", "name")
    if gene is None:
        check_limit(len(others), MAX_GENES, f"Genes in {table.name}", "Keep those of interest.")
        words = [column for column in others if not table.is_numeric(column)]
        others = [column for column in others if column not in words]
        data = _split(table.name, times, labels, table.matrix(others), others)
        left_out = f"Columns of text were left out: {', '.join(words)[:200]}."
        return replace(data, notes=(left_out,) * bool(words))
    others.remove(gene)
    value = others[0] if len(others) == 1 else table.require("value", "expression", "level")
    which, genes = pd.factorize(np.array(table.text(gene), object))
    labels = np.zeros(len(table), int) if labels is None else labels
    samples, row = np.unique(np.c_[labels, times], axis=0, return_inverse=True)
    _check_size(len(samples), len(genes), table.name)
    if (again := pd.Series(row * len(genes) + which).duplicated()).any():
        table.refuse(again.argmax(), gene, "has two values at one time. Add a series column.")
    values = np.full((len(samples), len(genes)), np.nan)
    values[row, which] = table.numbers(value)
    return _split(table.name, samples[:, 1], samples[:, 0], values, list(genes))


def _split(
    name: str, times: Floats, labels: Array | None, values: Floats, genes: list[str]
) -> TimeSeries:
    if labels is None:
        labels = np.cumsum(np.r_[False, np.diff(times) < 0])
    order = np.lexsort((times, labels))
    cuts = np.flatnonzero(np.diff(labels[order])) + 1
    data = TimeSeries.of(np.split(times[order], cuts), np.split(values[order], cuts), genes)
    if (data.intervals == 0).any():
        repeated = data.times[data.later][data.intervals.argmin()]
        raise InputError(
            f"{name} has time {repeated:g} twice in one series. Add a series column that tells "
            "the replicates apart."
        )
    return data


def _check_size(rows: int, genes: int, name: str) -> None:
    check_limit(genes, MAX_GENES, f"Genes in {name}", "Keep those of interest.")
    check_limit(rows * genes, MAX_MEASUREMENTS, f"Measurements in {name}", "Keep fewer.")


def _completed(data: TimeSeries, name: str) -> TimeSeries:
    """Checked, and with gaps filled."""
    _check_size(data.times.size, len(data.genes), name)
    if len(data.genes) < 2 or len(set(data.genes)) < len(data.genes):
        raise InputError(f"{name} needs at least two genes, each named once. Check its header.")
    if np.diff(data.offsets).min() < 3 or data.later.size < 4:
        raise InputError(
            f"{name} needs at least three time points in each series, and five in all. Put the "
            "rows in order of time, or add a series column."
        )
    if (np.abs(data.values) > 1e100).any():
        raise InputError(f"{name} has infinite or huge values. Correct or empty them.")
    filled, gaps = data.values.copy(), np.isnan(data.values)
    for number, (times, values) in enumerate(data.with_values(filled), 1):
        for gene in np.flatnonzero(np.isnan(values).any(0)):
            if not (seen := ~np.isnan(values[:, gene])).any():
                raise InputError(
                    f"{name} has no value for {data.genes[gene][:40]} in series {number}. "
                    "Remove the gene or the series."
                )
            values[:, gene] = np.interp(times, times[seen], values[seen, gene])
    notes = [f"{gaps.sum():,} missing values were interpolated in time."] * bool(gaps.any())
    return replace(data, values=filled, notes=(*data.notes, *notes))


def read_edges(source: Any) -> Edges:
    """Rows of regulator and target; a third column of 0 marks a pair that is not an edge."""
    table = read_table(source, header=False, min_columns=2)
    ends = ("regulator", "source", "from", "tf"), ("target", "to")
    first = [table.text(column)[0].casefold() for column in range(len(table.columns))]
    pair = [0, 1]
    if table.has_header or set(first) & {*ends[0], *ends[1]}:
        table = read_table(source, header=True, min_columns=2)
        if any(table.find(*names) for names in ends):
            pair = [table.columns.index(table.require(*names)) for names in ends]
    rest = [i for i in range(len(table.columns)) if i not in pair]
    named = table.find("edge", "weight", "true_edge", "value")
    kept = np.ones(len(table), bool)
    if rest and table.is_numeric(flag := named or rest[0]):
        kept = table.numbers(flag) != 0
    elif rest:
        kept = ~np.isin([cell.casefold() for cell in table.text(flag)], ["false", "no"])
    return list(compress(zip(*map(table.text, pair), strict=True), kept))


def wiring_of(edges: Edges, genes: tuple[str, ...]) -> Floats:
    """[target, regulator], 1 for an edge."""
    index, wiring = {gene: i for i, gene in enumerate(genes)}, np.zeros((len(genes), len(genes)))
    for regulator, target in edges:
        if absent := {regulator, target} - set(index):
            raise InputError(
                f"The known network names {min(absent)[:40]!r}, which is not among the genes of "
                "the series. Use the same names in both."
            )
        wiring[index[target], index[regulator]] = 1
    return wiring
