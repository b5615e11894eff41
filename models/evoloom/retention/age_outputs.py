"""Ages and their fits as parts of a result, for the models that fit laws of loss."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.ks import KsPairs, select_duplications
from evoloom.ks.tables import stacked
from evoloom.numerics.multistart import DROP_95, likelihood_interval
from evoloom.retention.age_fit import Ages, HazardFit, gather_ages, supported
from evoloom.retention.bursts import burst_in_window, equal_bins


@dataclass(frozen=True, eq=False)
class Sample:
    """Every Ks with its weight, and the window that is to be fitted."""

    ks: Floats
    weights: Floats
    window: tuple[float, float]

    def ages(self) -> Ages:
        return gather_ages(self.ks, self.weights, self.window)

    def objection(self) -> str | None:
        """A note on why no mechanism can be read from these ages, if there is a reason."""
        burst = burst_in_window(self.ks, self.weights, self.window)
        return burst and (
            f"No mechanism is declared, because {burst}: duplicates were not born at a steady "
            "rate, so these ages do not trace survival. Try a window that ends before the peak."
        )


def age_window(youngest: float, oldest: float) -> tuple[float, float]:
    if oldest < youngest + 0.02:
        raise InputError("The oldest age must be at least 0.02 above the youngest. Raise it.")
    return youngest, oldest


def sample_output(source: KsPairs | Floats, window: tuple[float, float]) -> Output[Sample]:
    """Real pairs, weighted by node, or simulated ages; with their histogram."""
    notes = []
    if isinstance(source, KsPairs):
        found = select_duplications(source, (min(window[0], 0.01), max(window[1], 3.0)))
        ks, weights, notes = found.ks, found.weights, found.notes
        covered = max(window[0], found.window[0]), min(window[1], found.window[1])
        if covered != window and covered[1] >= covered[0] + 0.02:
            window = covered
            notes.append(
                "The window was narrowed to {:g}–{:g}, as the values stop there.".format(*window)
            )
    else:
        ks, weights = source, np.ones(source.size)
    counts, edges = equal_bins(ks, weights, window, 29)
    width, error = edges[1] - edges[0], np.sqrt(counts + 0.25)
    table = {
        "age": edges[:-1] + width / 2,
        "count": counts,
        "per_ks": counts / width,
        "low": (counts + 0.5 - error) / width,
        "high": (counts + 0.5 + error) / width,
    }
    return Output(Sample(ks, weights, window), tables={"ages": table}, notes=notes)


def verdict_of(fits: list[HazardFit]) -> str:
    """The one supported law, or what the supported laws have in common."""
    close = supported(fits)
    if len(close) == 1:
        return close[0].candidate.label
    rising = {fit.name for fit in close} & {"dosage", "transition"}
    return "Undecided" if rising else "A falling hazard"


def fitted_curves(fits: list[HazardFit]) -> dict[str, Any]:
    age = np.linspace(fits[0].ages.grid[0], fits[0].ages.grid[-1], 100)
    density = np.array([fit.density(age) for fit in fits])
    return stacked(
        "model",
        [fit.candidate.label for fit in fits],
        age=age,
        per_ks=density,
        relative_survival=density / density[:, :1],
        hazard=np.array([fit.hazard.rate(age) for fit in fits]),
    )


def profile_output(
    fit: HazardFit, truth: Mapping[str, float], progress: Progress
) -> Output[dict[str, tuple[float, float]]]:
    """Each parameter's profile and 95% interval."""
    profiles, intervals = {}, {}
    for done, name in enumerate(fit.parameters):
        progress(done / len(fit.parameters))
        values, heights = profiles[name] = fit.profile(name)
        low, high = np.exp(likelihood_interval(np.log(values), heights))
        intervals[name] = (
            (np.ceil(low - 1e-9), np.floor(high + 1e-9)) if name == "regions" else (low, high)
        )
    best = max(heights.max() for _, heights in profiles.values())
    unbounded = [
        name.replace("_", " ")
        for name, (values, heights) in profiles.items()
        if max(heights[0], heights[-1]) > best - DROP_95
    ]
    labels = [name.replace("_", " ").capitalize() for name in fit.parameters]
    estimates = {
        "parameter": labels,
        "estimate": list(fit.parameters.values()),
        "low": [low for low, _ in intervals.values()],
        "high": [high for _, high in intervals.values()],
    }
    if truth:
        estimates["true_value"] = [truth[name] for name in fit.parameters]
    table = {
        "parameter": np.repeat(labels, [values.size for values, _ in profiles.values()]),
        "value": np.concatenate([values for values, _ in profiles.values()]),
        "log_likelihood_drop": np.concatenate([best - heights for _, heights in profiles.values()]),
    }
    ridge = (
        f"{fit.candidate.label}: the interval reaches a bound of the search for "
        f"{', '.join(unbounded)}."
    )
    return Output(
        intervals,
        tables={"profiles": table, "estimates": estimates},
        notes=[ridge] * bool(unbounded),
    )
