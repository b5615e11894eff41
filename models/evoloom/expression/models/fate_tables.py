"""Tables that compare the classifiers of duplicates, and that draw one duplicate's history."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.result import Value
from evoloom.expression.fates.cdrom import cdrom_classify
from evoloom.expression.fates.triplets import FATES, PARAMETERS, UNCLASSIFIED, Triplets
from evoloom.expression.simulate import ou_paths
from evoloom.numerics.normal import Z95

CLASSIFIERS = {"marginal": "Marginal likelihood", "cdrom": "CDROM", "network": "CLOUD's network"}
LABELS = np.array([*FATES, "Unclassified"])
_PROBABILITIES = ("conserved", "parent_new", "child_new", "subfunctionalized", "specialized")
Tables = dict[str, dict[str, Array]]


@dataclass(frozen=True, eq=False)
class Calls:
    """One classifier's fates, with its probabilities and parameters if it has any."""

    fates: Ints
    probabilities: Floats | None = None
    parameters: Floats | None = None


def _confusion(rows: Ints, columns: Ints) -> dict[str, Array]:
    """The percentage of each fate in `rows` that `columns` gives to each fate."""
    counts = np.zeros((len(LABELS), len(LABELS)))
    np.add.at(counts, (rows, columns), 1)
    percent = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cells = percent[:-1, :-1].ravel().round()
    return {
        "fate": np.repeat(FATES, len(FATES)),
        "called": np.tile(FATES, len(FATES)),
        "percent": cells,
    }


def comparison_tables(
    names: Array, triplets: Triplets, calls: Mapping[str, Calls], chosen: str, row: int
) -> Tables:
    """Every duplicate's fate, the counts of each, and confusion with the truth or each other."""
    fates: dict[str, Array] = {"duplicate": names, "fate": LABELS[calls[chosen].fates]}
    if (probabilities := calls[chosen].probabilities) is not None:
        fates |= {
            f"p_{name}": column
            for name, column in zip(_PROBABILITIES, probabilities.T.round(4), strict=True)
        }
    fates |= {name: LABELS[found.fates] for name, found in calls.items() if name != chosen}
    titles = [CLASSIFIERS[name] for name in calls]

    def by_fate(titles: list[str], column: str, values: list[Array]) -> dict[str, Array]:
        return {
            "classifier": np.repeat(titles, len(FATES)),
            "fate": np.tile(FATES, len(titles)),
            column: np.ravel(values),
        }

    counts = [np.bincount(found.fates + 1, minlength=len(LABELS))[1:] for found in calls.values()]
    beliefs = {
        CLASSIFIERS[name]: np.nan_to_num(found.probabilities[row])
        for name, found in calls.items()
        if found.probabilities is not None
    }
    tables = {
        "fates": fates,
        "counts": by_fate(titles, "duplicates", counts),
        "probabilities": by_fate([*beliefs], "probability", [*beliefs.values()]),
    }
    if (truth := triplets.fates) is None:
        others = {name: found for name, found in calls.items() if name != "marginal"}
        return tables | {
            f"agreement_{n}": _confusion(calls["marginal"].fates, c.fates)
            for n, c in others.items()
        }
    fates["true_fate"] = LABELS[truth]
    groups = np.array_split(np.argsort(triplets.ages), min(5, len(truth)))
    tables["true_by_age"] = {
        "classifier": np.repeat(titles, len(groups)),
        "age": np.tile([triplets.ages[group].mean() for group in groups], len(calls)),
        "percent": np.array(
            [100 * (c.fates == truth)[group].mean() for c in calls.values() for group in groups]
        ),
    }
    return tables | {
        f"true_confusion_{name}": _confusion(truth, found.fates) for name, found in calls.items()
    }


def cdrom_tables(names: Array, distances: Floats, fates: Ints, top: float) -> Tables:
    """Each duplicate's distances, and the count of each fate at cutoffs up to `top`."""
    tables: Tables = {}
    cutoffs = np.linspace(0, top, 60)
    counts = [np.bincount(cdrom_classify(distances, c) + 1, minlength=6)[1:] for c in cutoffs]
    tables["by_cutoff"] = {
        "fate": np.repeat(FATES, cutoffs.size),
        "cutoff": np.tile(cutoffs, len(FATES)),
        "duplicates": np.ravel(counts, order="F"),
    }
    rows = np.flatnonzero(fates != UNCLASSIFIED)
    rows = rows[np.argsort(fates[rows], kind="stable")]
    tables["distances"] = {
        "duplicate": names[rows],
        **dict(zip(("parent", "child", "together"), distances[:, rows], strict=True)),
        "fate": LABELS[fates[rows]],
    }
    return tables


def parameter_table(names: Array, parameters: Floats) -> dict[str, Array]:
    tissues = parameters.shape[2]
    return {
        "duplicate": names.repeat(tissues),
        "tissue": np.tile(np.arange(tissues) + 1, len(parameters)),
        **{name: parameters[:, index].ravel() for index, name in enumerate(PARAMETERS)},
    }


def fate_summary(
    triplets: Triplets, calls: Mapping[str, Calls], chosen: str, row: int
) -> dict[str, Value]:
    """One duplicate's fate, and the classifiers' accuracy or, without the truth, agreement."""
    truth, fates = triplets.fates, calls[chosen].fates
    true_fate = None if truth is None else FATES[truth[row]]
    summary = {"fate": Value(LABELS[fates[row]], "This duplicate", truth=true_fate)}
    if truth is not None:
        for name, found in calls.items():
            right = 100 * np.mean(found.fates == truth)
            summary[f"true_accuracy_{name}"] = Value(right, CLASSIFIERS[name], "% right")
            if (conserved := found.fates[truth == 0]).size:
                new = 100 * np.isin(conserved, (1, 2)).mean()
                label = f"{CLASSIFIERS[name]}: conserved, called new"
                summary[f"true_false_novelty_{name}"] = Value(new, label, "%")
    else:
        commonest = np.bincount(fates % len(LABELS)).argmax()
        summary["commonest"] = Value(LABELS[commonest], "Commonest fate")
        if "cdrom" in calls:
            summary["agreement"] = Value(
                100 * np.mean(calls["cdrom"].fates == calls["marginal"].fates), "CDROM agrees", "%"
            )
    return summary


def history_tables(parameters: Floats, age: float, rng: np.random.Generator) -> Tables:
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
        margin = Z95 / np.sqrt(strength)
        return {
            "lineage": np.full(100, name),
            "time": times,
            "expression": path,
            "low": mean - margin,
            "high": mean + margin,
        }

    root = rng.normal(ancestor, strength**-0.5)
    stem = lineage("Before duplication", 0, 1 - age, root, ancestor)
    parts = [
        lineage("Parent", 1 - age, 1, stem["expression"][-1], parent),
        lineage("Child", 1 - age, 1, stem["expression"][-1], child),
        lineage("Outgroup", 0, 1, root, ancestor),
        stem,
    ]
    return {"history": {name: np.concatenate([part[name] for part in parts]) for name in stem}}
