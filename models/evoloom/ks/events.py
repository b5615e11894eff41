"""The WGDs of a fitted histogram as parts of a result: their places, dates and other species."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.result import Output, Value
from evoloom.ks import tables
from evoloom.ks.detection import Detection, choose_mixture, detect_wgds
from evoloom.ks.inference import adjusted_divergence, million_years
from evoloom.ks.mixture import Mixture, fit_mixtures
from evoloom.ks.pairs import Duplications


class Event(NamedTuple):
    mode: float
    share: float
    interval: tuple[float, float] | None = None


def place_events(
    fit: Mixture, detection: Detection, intervals: Mapping[str, Floats] | None = None
) -> list[Event]:
    """Each WGD as its component of `fit` places it or, if none draws it, as it was detected."""
    events = []
    for wgd in detection.wgds:
        if (own := wgd.component(fit)) is None:
            events.append(Event(wgd.mode, wgd.share))
        else:
            ends = (intervals["mode_low"][own], intervals["mode_high"][own]) if intervals else None
            events.append(Event(fit.modes[own], fit.weights[own], ends))
    return events


def events_output(
    events: list[Event],
    true_modes: list[float] | None,
    rates: Sequence[float],
    splits: Sequence[float],
) -> Output[None]:
    """The WGDs, dated by synonymous `rates` and set against the ortholog modes in `splits`."""
    true_count = None if true_modes is None else len(true_modes)
    summary = {"wgd_count": Value(len(events), "WGDs found", truth=true_count)}
    for k, event in enumerate(events):
        truth = true_modes[k] if true_modes and true_count == len(events) else None
        summary[f"wgd_{k + 1}_ks"] = Value(
            event.mode, f"Peak of WGD {k + 1}", "Ks", event.interval, truth=truth
        )
    modes = np.array([event.mode for event in events])
    table: dict[str, Any] = {
        "wgd": np.arange(len(events)) + 1,
        "mode": modes,
        "weight": [event.share for event in events],
    }
    if rates:
        spans = [event.interval or (event.mode, event.mode) for event in events]
        low, high = np.reshape(spans, (-1, 2)).T
        table["million_years"] = million_years(modes, float(np.mean(rates)))
        table["youngest"] = million_years(low, max(rates))
        table["oldest"] = million_years(high, min(rates))
        for k, age in enumerate(table["million_years"]):
            ends = table["youngest"][k], table["oldest"][k]
            summary[f"wgd_{k + 1}_age"] = Value(age, f"Age of WGD {k + 1}", "Myr", ends)
    if len(splits) == 3:
        split = adjusted_divergence(*splits)
        summary["divergence"] = Value(split, "Rate-adjusted split", "Ks")
        summary["raw_divergence"] = Value(splits[0], "Focal–sister mode", "Ks")
        table["shared_with_sister"] = modes > split
    incomplete = (
        "Rate adjustment needs three sets of orthologs: focal–sister, focal–outgroup and "
        f"sister–outgroup. There are {len(splits)}."
    )
    return Output(
        summary=summary, tables={"wgds": table}, notes=[incomplete] * (len(splits) not in (0, 3))
    )


def species_output(species: list[Duplications], oldest: float) -> Output[None]:
    """Densities and WGDs side by side. The first species is the focal one."""
    names = [one.pairs.name for one in species]
    names = [f"{n} ({i + 1})" if names.count(n) > 1 else n for i, n in enumerate(names)]
    shown, found = [tables.display_bins(one.histogram) for one in species], []
    for one in species:
        detection = detect_wgds(one.histogram, oldest)
        found.append(
            place_events(choose_mixture(fit_mixtures(one.histogram), detection), detection)
        )
    density = {
        "species": np.repeat(names, [bins.counts.size for bins in shown]),
        "ks": np.concatenate([bins.centres for bins in shown]),
        "density": np.concatenate([tables.bars(bins)["per_ks"] / bins.total for bins in shown]),
    }
    summary = {
        "species": names,
        "duplications": [round(bins.total) for bins in shown],
        "wgd_count": [len(events) for events in found],
        "modes": [", ".join(f"{event.mode:.3g}" for event in events) for events in found],
    }
    return Output(
        tables={"overlay": density, "species": summary},
        notes=[note for one in species[1:] for note in one.notes],
    )
