"""Tables that compare the classifiers of duplicates, and that draw one duplicate's history."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.result import Output, Value
from evoloom.expression.fates.cdrom import cdrom_classify
from evoloom.expression.fates.drift import FEWEST_PAIRS
from evoloom.expression.fates.triplets import (
    FATES,
    PARAMETERS,
    SYMMETRIC_FATES,
    UNCLASSIFIED,
    Triplets,
)
from evoloom.expression.models._shared import gaps_in
from evoloom.expression.samples import listed
from evoloom.expression.simulate import ou_paths
from evoloom.numerics.intervals import wald_interval

CLASSIFIERS = {
    "shifts": "Shifts beyond drift",
    "marginal": "Marginal likelihood",
    "cdrom": "CDROM",
    "network": "CLOUD's network",
}
Tables = dict[str, dict[str, Array]]


MISSING_VALUE = "A value that the classifier needs is missing."


@dataclass(frozen=True)
class Naming:
    """What the fates and the three genes are called, with or without a parent and a child."""

    fates: tuple[str, ...]
    genes: tuple[str, str, str]

    @property
    def labels(self) -> Array:
        return np.array([*self.fates, "Unclassified"])

    @property
    def columns(self) -> list[str]:
        first, second = (f"p_{gene.split()[0].lower()}_new" for gene in self.genes[:2])
        return ["p_conserved", first, second, "p_subfunctionalized", "p_specialized"]


ORDERED = Naming(FATES, ("Parent", "Child", "Ancestor"))
UNORDERED = Naming(SYMMETRIC_FATES, ("First copy", "Second copy", "Ancestor"))


@dataclass(frozen=True, eq=False)
class Calls:
    """One classifier's fates, with its probabilities and parameters if it has any."""

    fates: Ints
    probabilities: Floats | None = None
    parameters: Floats | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """Named triplets, and the (pairs, 2, tissues) raw values of single-copy orthologues.

    `genes` is (triplets, n) of other names that a triplet goes by.
    """

    names: Array
    genes: Array
    tissues: Array
    triplets: Triplets
    single_copy: Floats | None
    naming: Naming = ORDERED

    def rows_of(self, name: str | None) -> Ints:
        """The triplets that have this name, or else a gene of this name."""
        if name is None:
            return np.zeros(1, int)
        if (rows := np.flatnonzero(self.names == name)).size:
            return rows
        known = np.char.lower(np.c_[self.names, self.genes])
        if not (rows := np.flatnonzero((known == name.lower()).any(axis=1))).size:
            raise InputError(
                f"There is no duplicate or gene {name[:40]!r}. Choose among {listed(self.names)}."
            )
        return rows


def _confusion(rows: Ints, columns: Ints, fates: tuple[str, ...]) -> dict[str, Array]:
    """The percentage of each fate in `rows` that `columns` gives to each fate."""
    counts = np.zeros((len(fates) + 1, len(fates) + 1))
    np.add.at(counts, (rows, columns), 1)
    seen = np.flatnonzero(counts[:-1].any(axis=1))  # a fate that never occurs has no percentages
    percent = 100 * counts[seen] / counts[seen].sum(axis=1, keepdims=True)
    return {
        "fate": np.array(fates)[seen].repeat(len(fates)),
        "called": np.tile(fates, seen.size),
        "percent": percent[:, :-1].ravel().round(),
    }


def comparison_tables(
    names: Array,
    triplets: Triplets,
    calls: Mapping[str, Calls],
    chosen: str,
    row: int,
    naming: Naming = ORDERED,
) -> Tables:
    """Every duplicate's fate, the counts of each, and confusion with the truth or each other."""
    labels = naming.labels
    fates: dict[str, Array] = {"duplicate": names, "fate": labels[calls[chosen].fates]}
    if (probabilities := calls[chosen].probabilities) is not None:
        fates |= dict(zip(naming.columns, probabilities.T.round(4), strict=True))
    fates |= {name: labels[found.fates] for name, found in calls.items() if name != chosen}
    titles = [CLASSIFIERS[name] for name in calls]

    def by_fate(titles: list[str], column: str, values: list[Array]) -> dict[str, Array]:
        return {
            "classifier": np.repeat(titles, len(FATES)),
            "fate": np.tile(naming.fates, len(titles)),
            column: np.ravel(values),
        }

    counts = [np.bincount(found.fates + 1, minlength=len(labels))[1:] for found in calls.values()]
    belief = np.arange(len(FATES)) == calls[chosen].fates[row]
    belief = belief.astype(float) if probabilities is None else np.nan_to_num(probabilities[row])
    tables = {
        "fates": fates,
        "counts": by_fate(titles, "duplicates", counts),
        "probabilities": by_fate([CLASSIFIERS[chosen]], "probability", [belief]),
    }
    if (truth := triplets.fates) is None:
        others = {name: found for name, found in calls.items() if name != chosen}
        return tables | {
            f"agreement_{n}": _confusion(calls[chosen].fates, c.fates, naming.fates)
            for n, c in others.items()
        }
    fates["true_fate"] = labels[truth]
    groups = np.array_split(np.argsort(triplets.ages), min(5, len(truth)))
    tables["true_by_age"] = {
        "classifier": np.repeat(titles, len(groups)),
        "age": np.tile([triplets.ages[group].mean() for group in groups], len(calls)),
        "percent": np.array(
            [100 * (c.fates == truth)[group].mean() for c in calls.values() for group in groups]
        ),
    }
    return tables | {
        f"true_confusion_{name}": _confusion(truth, found.fates, naming.fates)
        for name, found in calls.items()
    }


def cdrom_tables(
    names: Array, distances: Floats, fates: Ints, top: float, naming: Naming
) -> Tables:
    """Each duplicate's distances, and the count of each fate at cutoffs up to `top`."""
    tables: Tables = {}
    cutoffs = np.linspace(0, top, 60)
    counts = [np.bincount(cdrom_classify(distances, c) + 1, minlength=6)[1:] for c in cutoffs]
    tables["by_cutoff"] = {
        "fate": np.repeat(naming.fates, cutoffs.size),
        "cutoff": np.tile(cutoffs, len(FATES)),
        "duplicates": np.ravel(counts, order="F"),
    }
    rows = np.flatnonzero(fates != UNCLASSIFIED)
    rows = rows[np.argsort(fates[rows], kind="stable")]
    tables["distances"] = {
        "duplicate": names[rows],
        **dict(zip(("parent", "child", "together"), distances[:, rows], strict=True)),
        "fate": naming.labels[fates[rows]],
    }
    return tables


def parameter_table(names: Array, tissues: Array, parameters: Floats) -> dict[str, Array]:
    return {
        "duplicate": names.repeat(tissues.size),
        "tissue": np.tile(tissues, len(parameters)),
        **{name: parameters[:, index].ravel() for index, name in enumerate(PARAMETERS)},
    }


def fate_summary(
    triplets: Triplets, calls: Mapping[str, Calls], chosen: str, row: int, naming: Naming
) -> dict[str, Value]:
    """One duplicate's fate, and the classifiers' accuracy or, without the truth, agreement."""
    truth, fates, labels = triplets.fates, calls[chosen].fates, naming.labels
    true_fate = None if truth is None else naming.fates[truth[row]]
    summary = {"fate": Value(labels[fates[row]], "This duplicate", truth=true_fate)}
    if truth is not None:
        for name, found in calls.items():
            right = 100 * np.mean(found.fates == truth)
            summary[f"true_accuracy_{name}"] = Value(right, CLASSIFIERS[name], "% right")
            if (conserved := found.fates[truth == 0]).size:
                new = 100 * np.isin(conserved, (1, 2)).mean()
                label = f"{CLASSIFIERS[name]}: conserved, called new"
                summary[f"true_false_novelty_{name}"] = Value(new, label, "%")
    else:
        called = fates != UNCLASSIFIED
        commonest = np.bincount(fates[called]).argmax() if called.any() else UNCLASSIFIED
        summary["commonest"] = Value(labels[commonest], "Commonest fate")
        summary["unclassified"] = Value(int((~called).sum()), "Unclassified")
        other = next((name for name in (chosen, *calls) if name != "cdrom"), None)
        if "cdrom" in calls and other:
            pairs = np.array([calls["cdrom"].fates, calls[other].fates])
            if (pairs := pairs[:, (pairs != UNCLASSIFIED).all(axis=0)]).size:
                agreed = 100 * np.mean(pairs[0] == pairs[1])
                summary["agreement"] = Value(agreed, "CDROM agrees", "% of those both classify")
    return summary


def history_tables(
    parameters: Floats, age: float, rng: np.random.Generator, naming: Naming
) -> Tables:
    """A possible history under (5, tissues) `parameters`, where the optima differ most."""
    if np.isnan(parameters).all():
        return {}
    parent, child, ancestor, log_pull, log_diffusion = parameters[
        :, np.nanargmax(np.ptp(parameters[:3], axis=0))
    ]
    pull = 10**log_pull
    strength = 2 * pull / 10**log_diffusion

    def lineage(
        name: str, start: float, stop: float, level: float, optimum: float
    ) -> dict[str, Array]:
        times = np.linspace(start, stop, 100)
        path = (
            optimum
            + ou_paths(times, pull, strength, level - optimum, rng.standard_normal((1, 99)))[0]
        )
        mean = optimum + (ancestor - optimum) * np.exp(-pull * (times - start))
        low, high = wald_interval(mean, strength**-0.5)
        return {
            "lineage": np.full(100, name),
            "time": times,
            "expression": path,
            "low": low,
            "high": high,
        }

    root = rng.normal(ancestor, strength**-0.5)
    stem = lineage("Before duplication", 0, 1 - age, root, ancestor)
    parts = [
        lineage(naming.genes[0], 1 - age, 1, stem["expression"][-1], parent),
        lineage(naming.genes[1], 1 - age, 1, stem["expression"][-1], child),
        lineage("Outgroup", 0, 1, root, ancestor),
        stem,
    ]
    return {"history": {name: np.concatenate([part[name] for part in parts]) for name in stem}}


def fate_report(
    sample: Sample, row: int, everyone: dict[str, Calls | None], chosen: str
) -> Output[None]:
    calls = {name: found for name, found in everyone.items() if found}
    if chosen not in calls:
        raise InputError(
            "CDROM needs a cutoff. Add single-copy genes, or set one."
            if chosen == "cdrom"
            else f"Drift is learned from {FEWEST_PAIRS} or more pairs that are expressed in both "
            "species. Add single-copy genes, or choose another classifier."
        )
    tables = comparison_tables(sample.names, sample.triplets, calls, chosen, row, sample.naming)
    summary = fate_summary(sample.triplets, calls, chosen, row, sample.naming)
    return Output(summary=summary, tables=tables, gaps=gaps_in(tables, MISSING_VALUE))
