"""The summaries, tables and notes of `family-expression`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.result import Output, Value
from evoloom.expression.copies.forest import GeneForest
from evoloom.expression.copies.measure import FEWEST_ANCHORS, Copies
from evoloom.expression.copies.rates import FEWEST_FAMILIES, RATIOS, FamilyRates
from evoloom.expression.copies.shifts import ShiftedCopies
from evoloom.expression.copies.sums import Sums
from evoloom.expression.models._shared import gaps_in
from evoloom.expression.optima import why_undated
from evoloom.expression.samples import listed
from evoloom.families.species import is_dated
from evoloom.numerics.intervals import wald_interval
from evoloom.trees import Tree

POINTS = 3000
SURE = 0.9  # the probability with which a shift must be this copy's, and not its sister's
SHIFTED, EITHER, DRIFT = "Shifted", "It or its sister shifted", "Not shown to shift"
_PAIRS_IN_A_BIN, _MOST_BINS, _FEWEST_AVERAGED = 40, 8, 6


@dataclass(frozen=True, eq=False)
class Study:
    """The measured families and, in a simulation, the shift on the branch above each node."""

    copies: Copies
    true_shifts: Floats | None = None


def species_notes(tree: Tree) -> list[str]:
    if not is_dated(tree):
        return ["The species tree lacks lengths, so ages only count splits. Add a dated tree."]
    if tree.n_tips > 3 and why_undated(tree):
        return ["The species tree is not dated, so ages are in its own unit, with the tips level."]
    return []


def _means(groups: Sequence[Ints], values: Floats) -> dict[str, Floats]:
    means = np.array([values[rows].mean() for rows in groups])
    errors = np.array([values[rows].std(ddof=1) / np.sqrt(rows.size) for rows in groups])
    reach = errors * stdtrit([rows.size - 1 for rows in groups], 0.975)
    return {"mean": means, "low": means - reach, "high": means + reach}


def _divergence(copies: Copies) -> dict[str, Any]:
    """One pair of genes across each duplication, and across each speciation with none below it."""
    forest, examples = copies.forest, copies.examples
    pairs = examples[forest.children]
    gaps = np.abs(np.diff(copies.values[pairs]))[:, 0]
    doubled = forest.inherited(forest.is_copy * 1.0)
    single = ~forest.is_tip & (pairs >= 0).all(axis=1) & (doubled == doubled[pairs].T).all(axis=0)
    ages = np.where(single, forest.age, np.nan)
    groups = [np.flatnonzero(ages == age) for age in np.unique(ages[single])]
    kinds = ["Orthologues"] * len(groups)
    events = np.flatnonzero(copies.compared)
    bins = int(np.clip(events.size // _PAIRS_IN_A_BIN, 1, _MOST_BINS))
    groups += np.array_split(events[np.argsort(forest.age[events], kind="stable")], bins)
    kept = [rows.size >= _FEWEST_AVERAGED for rows in groups]
    groups = [rows for rows in groups if rows.size >= _FEWEST_AVERAGED]
    return {
        "pairs": np.array(kinds + ["Duplicates"] * bins)[kept],
        "age": np.array([forest.age[rows].mean() * forest.height for rows in groups]),
        "count": np.array([rows.size for rows in groups], int),
        **_means(groups, gaps),
    }


def described(study: Study, notes: list[str], **more: Any) -> Output[Study]:
    copies, forest = study.copies, study.copies.forest
    if not (events := int(copies.compared.sum())):
        notes = [*notes, "No duplication has a measured gene on both sides, so nothing is tested."]
    seen = np.unique(forest.branch[copies.measured])
    if (loose := seen[np.isnan(copies.offset_errors[seen])]).size:
        names = listed(forest.species.tree.names[tip] for tip in loose)
        notes = [
            *notes,
            f"Under {FEWEST_ANCHORS} expressed single-copy genes were found for {names}, so their "
            "values are compared as given. Add the trees of single-copy families.",
        ]
    return Output(
        study,
        summary={
            "families": Value(len(forest.families), "Families used"),
            "genes": Value(int(copies.measured.sum()), "Genes measured"),
            "duplications": Value(events, "Duplications compared"),
        },
        tables={"divergence": _divergence(copies)},
        trees={"species": forest.species.tree},
        choices={"family": forest.families.tolist()},
        notes=notes,
        **more,
    )


def rates(found: FamilyRates) -> Output[FamilyRates]:
    copies, notes = found.likelihood.copies, []
    guessed = copies.forest.guessed[copies.compared]
    if guessed.any():
        notes.append(
            f"{guessed.sum():,} duplications were not dated by branch lengths, and are taken to be "
            "as old as they can be, which lowers the rate after duplication."
        )
    if found.p_value is None:
        notes.append(
            f"Under {FEWEST_FAMILIES} families have a duplication to compare, so the rate has no "
            "interval or test. Add more gene trees."
        )
    if not found.optimum.converged:
        notes.append("The fit did not converge, so its numbers are rough.")
    ratio = found.ratio, "Rate after duplication", "×", found.ratio_interval
    summary = {
        "rate_ratio": (
            Value(*ratio, status="at least")
            if guessed.mean() > 0.5
            else Value(*ratio, searched=RATIOS)
        ),
        "p_value": Value(found.p_value, "The rate rises, p"),
        "copy_level": Value(
            found.copy_level, "Each new copy makes", "× its ancestor", found.copy_interval
        ),
        "log_likelihood": Value(found.log_likelihood, "Log-likelihood"),
    }
    return Output(found, summary=summary, notes=notes)


def _calls(found: ShiftedCopies, discovery_rate: float) -> Array:
    named = np.where(found.sister_chances <= 1 - SURE, SHIFTED, EITHER)
    return np.where(found.q_values <= discovery_rate, named, DRIFT)


def _genes(forest: GeneForest, nodes: Ints) -> Array:
    return np.array([", ".join(forest.clade(node)) for node in nodes], object)


def calls(study: Study, found: ShiftedCopies, discovery_rate: float) -> Output[None]:
    forest, nodes, call = study.copies.forest, found.nodes, _calls(found, discovery_rate)
    events, sisters = forest.parent[nodes], forest.sisters(nodes)
    table = {
        "family": forest.families[forest.family[nodes]],
        "genes": _genes(forest, nodes),
        "change": found.changes,
        "p_value": found.p_values,
        "q_value": found.q_values,
        "call": call,
        "sister_chance": found.sister_chances,
        "branch": np.array(forest.species.labels)[forest.branch[events]],
        "age": forest.age[events] * forest.height,
    }
    summary = {
        "shifted_copies": Value(int((call != DRIFT).sum()), "Copies that shifted"),
        "background_ratio": Value(found.ratio, "Rate of the rest", "×", searched=RATIOS),
    }
    if (truth := study.true_shifts) is not None:
        table["true_change"] = truth[nodes]
        false = (call != DRIFT) & (truth[nodes] == 0) & ((call == SHIFTED) | (truth[sisters] == 0))
        summary["true_false_discoveries"] = Value(int(false.sum()), "Of those, false")
    order = np.argsort(found.p_values, kind="stable")
    stride = 1 + 2 * order.size // POINTS  # the strongest are all drawn, and the rest thinned
    shown = np.r_[order[: POINTS // 2], order[POINTS // 2 :: stride]][::-1]
    volcano = {name: table[name][shown] for name in ("family", "change", "call")}
    volcano["evidence"] = -np.log10(np.maximum(found.p_values[shown], 1e-300))
    tables = {"copies": {name: cells[order] for name, cells in table.items()}, "volcano": volcano}
    return Output(summary=summary, tables=tables)


def _by_copies(found: Sums) -> dict[str, Any]:
    """Each family's sum in species with more copies, over that in its species with the fewest."""
    fewest = np.fmin.reduce(found.counts, axis=1)[:, None]
    times = np.round(found.counts / fewest)
    base = np.nanmean(found.totals, axis=1, where=found.counts == fewest)
    rows, multiples = np.unique(np.c_[np.nonzero(times > 1)[0], times[times > 1]], axis=0).T
    rows = rows.astype(int)
    rises = np.mean(found.totals[rows], 1, where=times[rows] == multiples[:, None]) - base[rows]
    shown, counts = np.unique(multiples, return_counts=True)
    shown, counts = shown[counts >= _FEWEST_AVERAGED], counts[counts >= _FEWEST_AVERAGED]
    means = _means([np.flatnonzero(multiples == multiple) for multiple in shown], rises)
    return {"copies": shown, "count": counts, **{name: 2**logs for name, logs in means.items()}}


def sums(copies: Copies, found: Sums) -> Output[None]:
    forest, notes = copies.forest, []
    if found.interval is None:
        notes.append(
            f"The sum's interval and tests need {FEWEST_FAMILIES} well expressed families whose "
            f"species differ in their number of copies, and there are {found.families.size}."
        )
    own = np.full((3, len(forest.families)), np.nan)
    own[:, found.families] = found.slopes, *wald_interval(found.slopes, found.errors)
    families = {
        "family": forest.families,
        "genes": forest.per_family(forest.is_tip).astype(int),
        "measured": forest.per_family(copies.measured).astype(int),
        "duplications": forest.per_family(forest.duplication).astype(int),
        "level": copies.levels(),
        **dict(zip(("fold", "low", "high"), 2 ** own.clip(-100, 100), strict=True)),
    }
    order = np.argsort(np.isnan(own[0]), kind="stable")
    tables: dict[str, dict[str, Any]] = {"families": {k: v[order] for k, v in families.items()}}
    if found.families.size:
        count, edges = np.histogram(found.slopes.clip(-3, 4), 28, (-3.125, 4.125))
        tables["folds"] = {"left": 2 ** edges[:-1], "right": 2 ** edges[1:], "count": count}
        tables["sums"] = _by_copies(found)
        ends = np.array([1, tables["sums"]["copies"].max(initial=2)])
        tables["expected"] = {
            "if": np.repeat(["Each copy keeps the level", "The sum is kept"], 2),
            "copies": np.tile(ends, 2),
            "mean": np.r_[ends, 1, 1],
        }
    return Output(
        summary={
            "sum_fold": Value(found.fold, "Sum of two copies", "× one", found.interval),
            "kept_p_value": Value(found.p_kept, "The sum is kept, p"),
            "doubled_p_value": Value(found.p_doubled, "The sum doubles, p"),
        },
        tables=tables,
        notes=notes,
        gaps=gaps_in(
            tables,
            "A family has no value if it is barely expressed, or its species have equal copies.",
        ),
    )


def _find_family(forest: GeneForest, wanted: str) -> int:
    """By its own name, its whole tree's, or a gene's with or without the species."""
    text, names = wanted.strip().casefold(), np.char.lower(forest.families)
    for found in (names == text, np.char.startswith(names, f"{text}/")):
        if found.any():
            return int(found.argmax())
    tips = np.flatnonzero(forest.is_tip)
    genes = np.char.lower(forest.genes[tips].astype(str))
    for found in (genes == text, np.char.endswith(genes, f"_{text}")):
        if found.any():
            return int(forest.family[tips[found.argmax()]])
    raise InputError(
        f"No usable family or gene is called {wanted[:60]!r}. Try {listed(forest.families, 3)}.",
        choices={"family": forest.families.tolist()},
    )


def one_family(
    study: Study, found: ShiftedCopies | None, wanted: str | None, discovery_rate: float
) -> Output[None]:
    copies, forest = study.copies, study.copies.forest
    family = 0 if wanted is None else _find_family(forest, wanted)
    if wanted is None and found is not None and found.nodes.size:
        family = forest.family[found.nodes[found.p_values.argmin()]]
    nodes = np.arange(forest.starts[family], forest.starts[family + 1])
    levels, call = copies.values[nodes], np.full(nodes.size, "", object)
    label = call.copy()
    if found is not None:
        levels = np.where(np.isnan(levels), found.levels[nodes], levels)
        calls = _calls(found, discovery_rate)
        own = (forest.family[found.nodes] == family) & (calls != DRIFT)
        call[found.nodes[own] - nodes[0]] = calls[own]
        label[found.nodes[own] - nodes[0]] = [
            f"{change:+.1f}".replace("-", "−") for change in found.changes[own]
        ]
    label[(forest.is_tip & ~copies.measured)[nodes]] = "(estimated)"
    table = {
        "node": nodes - nodes[0],
        "gene": forest.genes[nodes],
        "value": levels,
        "group": np.where(forest.duplication[nodes], "Duplication", ""),
        "branch": call,
        "label": label,
    }
    tables = {"nodes": {name: cells[~np.isnan(levels)] for name, cells in table.items()}}
    chosen = {"family": str(forest.families[family])}
    return Output(tables=tables, trees={"family": forest.tree(family)}, chosen=chosen)
