"""The numbers, tables and trees of `gene-conversion`."""

from typing import Any

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.result import Output, Value
from evoloom.paralogs.conversion import (
    BRANCHES,
    KAPPA,
    MOST_TAU,
    OMEGA,
    TAU,
    ConversionLikelihood,
    expected_difference,
)
from evoloom.paralogs.conversion_fit import ConversionFit, boundary_p
from evoloom.paralogs.families import ParalogFamily, gene_tree


def converted_share(events: Floats) -> Floats:
    return events[..., 1] / np.maximum(events.sum(-1), 1e-300)


def _shared_changes(family: ParalogFamily) -> dict[str, Any]:
    """At each variable site, the species in which one copy or both have the rarer base."""
    paired = family.paired
    bases = family.code.bases[family.states[paired]].reshape(paired.sum(), 2, -1)
    commonest = np.array([(bases == base).sum((0, 1)) for base in range(4)]).argmax(0)
    sites = np.flatnonzero((bases != commonest).any((0, 1)))
    changed, alike = (bases != commonest)[:, :, sites], (bases[:, 0] == bases[:, 1])[:, sites]
    species, site = np.nonzero(changed.any(1))
    return {
        "species": np.array(family.tree.tip_names)[paired][species],
        "site": sites[site] + 1 if family.positions is None else family.positions[sites[site]],
        "change": np.where(alike[species, site], "Shared by both copies", "In one copy"),
    }


def family_facts(family: ParalogFamily) -> dict[str, str]:
    names = family.tree.tip_names
    outgroup = "none" if family.outgroup is None else names[family.outgroup]
    return {
        "Paralogs": ", ".join(family.paralogs),
        "Species": str(len(names)),
        "Outgroup": outgroup,
    }


def family_report(family: ParalogFamily) -> Output[ParalogFamily]:
    """What the sequences show before any fit."""
    (tree, sisters), (species, copy) = gene_tree(family), np.nonzero(family.states[:, :, 0] >= 0)
    tips = {
        "node": [tree.index(name) for name in family.sequences()],
        "group": np.where(species == family.outgroup, "Outgroup", np.array(family.paralogs)[copy]),
    }
    unit = f"of {family.paired.sum()} species"
    return Output(
        family,
        summary={"sisters": Value(sisters, "Copies pair by species", unit)},
        tables={"tips": tips, "changes": _shared_changes(family)},
        trees={"gene_tree": tree},
    )


def divergence_table(tau: float, age: float) -> dict[str, Floats]:
    time = np.linspace(0, max(1.0, 1.2 * age), 101)
    return {
        "time": time,
        "difference": expected_difference(time, tau),
        "without_conversion": expected_difference(time, 0),
    }


def tau_value(
    fit: ConversionFit, interval: tuple[float, float] | None = None, label: str = ""
) -> Value:
    tau, searched = fit.best.point[TAU], (0, MOST_TAU)
    return Value(
        tau, "Conversion rate τ", interval=interval, searched=searched, interval_label=label
    )


def conversion_report(
    likelihood: ConversionLikelihood, fit: ConversionFit
) -> Output[ConversionFit]:
    family, tree, point, upper = (
        likelihood.family,
        likelihood.tree,
        fit.best.point,
        likelihood.upper,
    )
    events = likelihood.evaluate(point).events
    summary = {
        "log_likelihood": Value(fit.best.value, "Log-likelihood"),
        "log_likelihood_null": Value(fit.null.value, "Log-likelihood at τ = 0"),
        "tau": tau_value(fit),
        "p_as_published": Value(boundary_p(fit.likelihood_ratio), "p as published"),
        "share": Value(converted_share(events.sum(0)), "Share by conversion"),
        "kappa": Value(point[KAPPA], "κ", searched=(0, upper[KAPPA])),
    }
    if family.code.size > 4:
        summary["omega"] = Value(point[OMEGA], "ω", searched=(0, upper[OMEGA]))
    nodes = np.array([node for node in range(tree.root) if node != family.outgroup])
    shares = converted_share(events[nodes])
    estimate = tree.replace(
        length=np.append(point[BRANCHES:], np.nan),
        names=[*tree.tip_names, *[""] * (tree.n_nodes - tree.n_tips)],
    )
    tables = {
        "branches": {
            "clade": [", ".join(tree.clade(node)) for node in nodes],
            "length": point[BRANCHES + nodes],
            "point_changes": events[nodes, 0],
            "conversions": events[nodes, 1],
            "share": shares,
        },
        "nodes": {"node": nodes, "value": shares, "label": [f"{share:.0%}" for share in shares]},
        "divergence": divergence_table(point[TAU], estimate.depths().max()),
    }
    notes = [] if fit.best.converged else ["The fit did not converge: take it with care."]
    return Output(fit, summary=summary, tables=tables, trees={"estimate": estimate}, notes=notes)
