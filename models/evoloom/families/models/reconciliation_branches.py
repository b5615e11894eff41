"""Events, rates and WGDs on each branch of the species tree, as parts of a result."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from evoloom.core.result import Output, Value
from evoloom.families.branch_events import BranchEvents
from evoloom.families.branch_rates import BranchRates
from evoloom.families.models.reconciliation_report import Named
from evoloom.families.species import SpeciesTree
from evoloom.families.wgd_scan import FEWEST_FAMILIES, MOST_COPIES, WgdScan
from evoloom.io.writers import csv_text
from evoloom.numerics.intervals import wald_interval


def _branch_columns(species: SpeciesTree) -> dict[str, Any]:
    """What names each whole branch, and its node in the tree that has the WGDs too."""
    plain = species.without_wgds()
    return {
        "branch_name": plain.labels,
        "clade": plain.clades,
        "node": np.flatnonzero(~species.is_wgd),
    }


def _rows(table: dict[str, Any], kept: Any) -> dict[str, Any]:
    """These rows, with the node's number as the last column."""
    names = sorted(table, key="node".__eq__)
    return {name: np.asarray(table[name])[kept] for name in names}


def events_output(named: Named, events: BranchEvents, scan: WgdScan) -> Output[None]:
    """The fewest events on each branch, as a table and as marks on the tree, and the scan."""
    branches, size = _branch_columns(named.families.species), events.species.size
    duplications, losses, genes = (
        events.duplications.sum(0),
        events.losses.sum(0),
        events.genes.sum(0),
    )
    busiest = np.array(named.names)[events.duplications.argmax(0)]
    counts = branches | {
        "duplications": duplications,
        "losses": losses,
        "genes": genes,
        "origins": np.bincount(events.origins, minlength=size),
        "families_duplicated": np.count_nonzero(events.duplications, axis=0),
        "most_duplicated": np.where(duplications > 0, busiest, ""),
    }
    marks = {
        "node": branches["node"],
        "label": [f"+{d:,} −{n:,}" for d, n in zip(duplications, losses, strict=True)],
        "value": duplications / np.maximum(genes, 1),
        "branch": np.where(scan.found, "WGD", ""),
    }
    tables, notes = {"branch_events": _rows(counts, slice(None)), "branch_marks": marks}, []
    found = int(scan.found.sum()) if scan.tested.any() else None
    if found is None:
        notes.append(f"No branch is scanned for a WGD: that takes {FEWEST_FAMILIES} families.")
    else:
        tables["wgd_scan"] = _rows(branches | _scan_columns(scan), scan.tested)
        notes += _wgd_notes(scan)
        if untested := size - 1 - int(scan.tested.sum()):
            notes.append(f"Branches with too few families to be scanned for a WGD: {untested}.")
    return Output(
        summary={"wgd_count": Value(found, "WGDs found by the scan")},
        tables=tables,
        notes=notes,
        files={"family_events.csv": partial(_family_events, named.names, events)},
    )


def _wgd_notes(scan: WgdScan) -> list[str]:
    labels, found = scan.species.clades, np.flatnonzero(scan.found)
    calls = ", ".join(f"{labels[branch]} ({scan.excess[branch]:.0%})" for branch in found)
    notes = [f"Branches with a WGD's excess of pairs: {calls}."] if calls else []
    if tips := ", ".join(labels[branch] for branch in found[found < scan.species.tree.n_tips]):
        notes.append(
            f"An excess in one species alone ({tips}) need not be a WGD: isoforms or alleles that "
            "were kept as genes look the same. Check that each gene gave only one protein."
        )
    return notes


def _scan_columns(scan: WgdScan) -> dict[str, Any]:
    low, high = wald_interval(scan.excess, scan.error, upper=1)
    copies = {f"copies_{n}": scan.copies[:, n - 1] for n in range(1, MOST_COPIES + 1)}
    verdict = {"wgd": scan.found, "p_value": scan.p_values, "excess": scan.excess}
    return verdict | {"excess_low": low, "excess_high": high} | copies


def _family_events(names: Sequence[str], events: BranchEvents) -> str:
    family, branch = cells = np.nonzero(events.duplications + events.losses)
    return csv_text(
        {
            "name": np.array(names)[family],
            "branch_name": np.array(events.species.labels)[branch],
            "duplications": events.duplications[cells],
            "losses": events.losses[cells],
            "genes": events.genes[cells],
        }
    )


def rates_output(rates: BranchRates, species: SpeciesTree) -> Output[None]:
    """Each branch's rates with their intervals. The stem has none."""
    table = _branch_columns(species)
    for name, rate, (low, high) in (
        ("birth", rates.birth, rates.birth_interval),
        ("death", rates.death, rates.death_interval),
    ):
        table |= {name: rate, f"{name}_low": low, f"{name}_high": high}
    notes = [] if rates.converged else ["The search for the rates by branch did not converge."]
    table = _rows(table, slice(-1))
    vague = [
        name for name, column in table.items() if column.dtype == float and np.isnan(column).any()
    ]
    gaps = {f"branch_rates.{name}": "A rate is blank if too few genes show it." for name in vague}
    return Output(tables={"branch_rates": table}, notes=notes, gaps=gaps)
