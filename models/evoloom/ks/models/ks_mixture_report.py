"""Histograms and fitted mixtures as parts of a result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.result import Output, Value
from evoloom.core.values import Status
from evoloom.ks.detection import TOO_OLD, TOO_YOUNG, WGD, Detection, choose_mixture, detect_wgds
from evoloom.ks.events import Event, place_events
from evoloom.ks.gaussian import GaussianMixture
from evoloom.ks.histogram import Histogram
from evoloom.ks.inference import adjusted_divergence, million_years, peak_members
from evoloom.ks.mixture import BROADEST_PEAK, RATE_RANGE, Mixture, fit_mixtures
from evoloom.ks.models._shared import stacked
from evoloom.ks.pairs import COLLINEAR, LOCAL, Duplications
from evoloom.ks.simulate import Peak

Table = dict[str, Any]
DATINGS = {"median": "Its median", "mode": "Its mode, as in ksrates"}
_WHAT_WOULD_TELL = {
    TOO_YOUNG: " If the assembly holds one haplotype of each region, lower “Youngest peak to "
    "count”.",
    TOO_OLD: " If its pairs lie in collinear blocks, raise “Oldest peak to count”.",
}
_SMALL_SAMPLE = 1000


class Fit(NamedTuple):
    """The mixture that is shown, the WGDs that were found, and a name for each lognormal."""

    mixture: Mixture
    detection: Detection
    names: list[str]


def display_bins(histogram: Histogram, count: int | None = None) -> Histogram:
    """About `count` bins, or else as many as suit the eye at this sample size."""
    size = histogram.counts.size
    step = max(1, round(size / (count or np.clip(1.3 * np.sqrt(histogram.total), 25, 150))))
    return histogram.merged(np.arange(0, max(size - step // 2, 1), step))


def bars(bins: Histogram) -> Table:
    """Heights per unit of Ks and of ln Ks, so that unequal bins can be drawn."""
    return {
        "left": bins.edges[:-1],
        "right": bins.edges[1:],
        "count": bins.counts,
        "per_ks": bins.counts / np.diff(bins.edges),
        "per_log_ks": bins.counts / np.diff(bins.log_edges),
    }


def component_names(fit: Mixture, detection: Detection) -> list[str]:
    """A lognormal is named after the WGD that it draws, if it draws one."""
    names = [
        f"Broad component {k + 1}" if sigma > BROADEST_PEAK else f"Component {k + 1}"
        for k, sigma in enumerate(fit.sigmas)
    ]
    for number, wgd in enumerate(detection.wgds, 1):
        if (own := wgd.component(fit)) is not None:
            names[own] = f"WGD {number}"
    return names


def components(fit: Mixture, names: list[str]) -> Table:
    return {
        "component": np.array(names, str),
        "mode": fit.modes,
        "sigma": fit.sigmas,
        "weight": fit.weights,
        "median": fit.medians,
        "mean": fit.medians * np.exp(fit.sigmas**2 / 2),
    }


def curves(fit: Mixture, names: list[str]) -> tuple[Table, Table]:
    """Each component's density, background first, and their sum."""
    edges = np.geomspace(fit.histogram.edges[0], fit.histogram.edges[-1], 301)
    ks = np.sqrt(edges[1:] * edges[:-1])
    density = fit.expected(Histogram(edges, ks)) / np.diff(edges)
    broad = np.append(np.ones(fit.exponentials, bool), fit.sigmas > BROADEST_PEAK)
    labels = [name for name, wide in zip(names, broad[fit.exponentials :], strict=True) if not wide]
    layers = density[~broad]
    if broad.any():
        labels, layers = ["Background", *labels], np.vstack([density[broad].sum(axis=0), layers])
    total = density.sum(axis=0)
    return (
        stacked("component", labels, ks=ks, per_ks=layers, per_log_ks=layers * ks),
        {"ks": ks, "per_ks": total, "per_log_ks": total * ks},
    )


def residuals(fit: Mixture) -> Table:
    bins = display_bins(fit.histogram)
    expected: Floats = fit.expected(bins).sum(axis=0)
    # Anscombe's transformation keeps nearly empty bins on the normal scale too.
    residual = 2 * (np.sqrt(bins.counts + 0.375) - np.sqrt(expected + 0.375))
    return {"ks": bins.centres, "observed": bins.counts, "expected": expected, "residual": residual}


def sizes(fits: dict[int, Mixture]) -> Table:
    bic = np.array([fit.bic for fit in fits.values()])
    return {
        "peaks": np.array(list(fits)),
        "log_likelihood": np.array([fit.log_likelihood for fit in fits.values()]),
        "bic": bic,
        "delta_bic": bic - bic.min(),
    }


def positions(fits: dict[int, Mixture]) -> Table:
    sigmas = np.concatenate([fit.sigmas for fit in fits.values()])
    return {
        "peaks": np.repeat(list(fits), list(fits)),
        "mode": np.concatenate([fit.modes for fit in fits.values()]),
        "sigma": sigmas,
        "kind": np.where(sigmas > BROADEST_PEAK, "Broad", "Narrow"),
        "weight": np.concatenate([fit.weights for fit in fits.values()]),
    }


def bumps(detection: Detection) -> Table:
    fields = ("mode", "start", "end", "height", "share", "verdict", "median")
    return {name: np.array([getattr(bump, name) for bump in detection.bumps]) for name in fields}


def histogram_output(found: Duplications, window: tuple[float, float]) -> Output[Duplications]:
    """The duplications that were selected, where `window` was asked for."""
    notes, bins = found.notes, found.histogram
    if found.window != window:
        low, high = found.window
        notes.append(
            f"The values run only from {low:g} to {high:g}, so the window was narrowed to that."
        )
    shown = display_bins(bins)
    tables = {"histogram": bars(shown), "log_histogram": bars(bins.coarse)}
    summary = {"duplications": Value(round(bins.total), "Duplications")}
    if (collinear := found.pairs.arose_by(COLLINEAR)[found.rows]).any():
        counts = np.histogram(found.ks, shown.edges, weights=found.weights * collinear)[0]
        tables["anchors"] = bars(Histogram(shown.edges, counts))
        summary["anchors"] = Value(round(counts.sum()), "Of them in collinear blocks")
    if local := np.count_nonzero(found.pairs.arose_by(LOCAL)[found.rows]):
        notes.append(
            f"{local:,} tandem and proximal pairs are in the histogram, but in no peak's list of "
            "pairs."
        )
    used = {"nodes": found.pairs.node is not None}
    used_window = dict(zip(("min_ks", "max_ks"), found.window, strict=True))
    return Output(found, summary, tables, notes=notes, used={**used, **used_window})


def peak_table(peaks: list[Peak]) -> Table:
    return {
        "median": [peak.median for peak in peaks],
        "mode": [peak.mode for peak in peaks],
        "weight": [peak.share for peak in peaks],
    }


def mixture_output(
    fit: Mixture, fits: dict[int, Mixture], detection: Detection, duplications: Duplications
) -> Output[Fit]:
    """One mixture in full, beside the `fits` of every size."""
    names, notes = component_names(fit, detection), bump_notes(detection)
    summary = {
        "peaks": Value(fit.peaks, "Lognormal components"),
        "log_likelihood": Value(fit.log_likelihood, "Log-likelihood"),
        "bic": Value(fit.bic, "BIC"),
    }
    if fit.exponentials:
        summary["background_rate"] = Value(
            fit.rates[0], "Background decay", "per Ks", searched=RATE_RANGE
        )
    if fit.histogram.total < _SMALL_SAMPLE:
        notes.append(
            f"With under {_SMALL_SAMPLE:,} duplications, even a sizeable WGD can go unseen."
        )
    if not (fit.converged and detection.smooth.converged):
        notes.append("The fit of the mixture did not converge; treat its values with care.")
    parts, total = curves(fit, names)
    tables = {
        "components": components(fit, names),
        "bumps": bumps(detection),
        "curves": parts,
        "total": total,
        "residuals": residuals(fit),
        "sizes": sizes(fits),
        "positions": positions(fits),
    }
    for k in np.flatnonzero(fit.sigmas <= BROADEST_PEAK).tolist():
        members = peak_members(fit, duplications, k)
        tables[f"pairs_of_{names[k].lower().replace(' ', '_')}"] = members
        if not members["row"].size:
            notes.append(
                f"The list of pairs for “{names[k]}” is empty: going by Ks alone, no pair is more "
                "likely than not to come from this peak."
            )
    return Output(
        Fit(fit, detection, names), summary, tables, notes=notes, chosen={"peaks": fit.peaks}
    )


def gaussian_output(
    fits: dict[int, GaussianMixture], count: int, window: tuple[float, float]
) -> Output[None]:
    """The Gaussian mixture of `count` values that BIC prefers, beside the others."""
    best, ks = min(fits.values(), key=lambda fit: fit.bic), np.geomspace(*window, 200)
    names = [f"Median {median:.3g}" for median in best.medians]
    return Output(
        summary={"gaussian_components": Value(best.medians.size, "Gaussian components by BIC")},
        tables={
            "gaussian_curves": stacked(
                "component", names, ks=ks, per_log_ks=count * best.density(ks)
            ),
            "gaussian_sizes": {
                "components": list(fits),
                "log_likelihood": [fit.log_likelihood for fit in fits.values()],
                "bic": [fit.bic for fit in fits.values()],
                "medians": [", ".join(f"{m:.3g}" for m in fit.medians) for fit in fits.values()],
            },
        },
    )


def bump_notes(detection: Detection) -> list[str]:
    """Why each bump that is no WGD was not counted, and what would settle a doubtful one."""
    notes = []
    for bump in detection.bumps:
        if bump.verdict != WGD:
            notes.append(
                f"The bump at Ks {bump.mode:.2f} is not counted as a WGD: {bump.verdict}."
                + _WHAT_WOULD_TELL.get(bump.verdict, "")
            )
        elif bump.trailing:
            notes.append(
                f"The WGD at Ks {bump.median:.2f} is a shoulder at the old end of the values. "
                "Pairs that were filtered by identity end in the same shape, without any WGD. "
                "Unfiltered or collinear pairs would tell."
            )
    return notes


def wgd_count(detection: Detection) -> Value:
    """It is "at least" if a peak cannot be judged, and "at most" if a filter could explain one."""
    unjudged = any(bump.verdict in _WHAT_WOULD_TELL for bump in detection.bumps)
    doubtful = any(bump.trailing for bump in detection.wgds)
    status: Status = "at least" if unjudged else "at most" if doubtful else ""
    return Value(len(detection.wgds), "WGDs found", status=status)


def _date(number: int, age: Value, rates: Sequence[float]) -> Value:
    """An age in years. The rates' range is not a 95% interval, so it is not called one."""
    rate, several = float(np.mean(rates)), min(rates) < max(rates)
    low, high = age.interval or (age.value, age.value)
    ends = float(million_years(low, max(rates))), float(million_years(high, min(rates)))
    return Value(
        float(million_years(age.value, rate)),
        f"Date of WGD {number}",
        "Myr",
        ends if several or age.interval else None,
        truth=age.truth and float(million_years(age.truth, rate)),
        interval_label="range over the rates" if several else "",
    )


def events_output(
    events: list[Event],
    true_peaks: list[Peak] | None,
    dating: str,
    rates: Sequence[float],
    splits: Sequence[float],
) -> Output[None]:
    """The WGDs, dated by synonymous `rates` and set against the ortholog modes in `splits`."""
    summary, dates = {}, []
    for number, event in enumerate(events, 1):
        truth = true_peaks[number - 1] if true_peaks and len(true_peaks) == len(events) else None
        summary[f"wgd_{number}_ks"] = age = Value(
            getattr(event, dating),
            f"Age of WGD {number}" if dating == "median" else f"Mode of WGD {number}",
            "Ks",
            getattr(event, f"{dating}_interval"),
            truth=truth and getattr(truth, dating),
        )
        if rates:
            summary[f"wgd_{number}_age"] = date = _date(number, age, rates)
            dates.append((date.value, *(date.interval or (date.value, date.value))))
    modes = np.array([event.mode for event in events])
    table: dict[str, Any] = {
        "wgd": np.arange(len(events)) + 1,
        "median": np.array([event.median for event in events]),
        "mode": modes,
        "weight": [event.share for event in events],
    }
    if rates:
        table["million_years"], table["youngest"], table["oldest"] = np.reshape(dates, (-1, 3)).T
    notes = []
    if len(splits) == 3:
        split = adjusted_divergence(*splits)
        summary["divergence"] = Value(split, "Rate-adjusted split", "Ks")
        summary["raw_divergence"] = Value(splits[0], "Focal–sister mode", "Ks")
        table["shared_with_sister"] = modes > split
    elif len(splits) == 1:
        summary["raw_divergence"] = Value(splits[0], "Focal–sister mode", "Ks")
        notes.append(
            "The split is not adjusted for unequal rates. That needs three sets of orthologs: "
            "focal–sister, focal–outgroup and sister–outgroup."
        )
    elif splits:
        notes.append(
            "Rate adjustment needs three sets of orthologs: focal–sister, focal–outgroup and "
            f"sister–outgroup. There are {len(splits)}."
        )
    return Output(summary=summary, tables={"wgds": table}, notes=notes)


def species_output(species: list[Duplications], oldest: float, youngest: float) -> Output[None]:
    """Densities and WGDs side by side. The first species is the focal one."""
    names = [one.pairs.name for one in species]
    names = [f"{n} ({i + 1})" if names.count(n) > 1 else n for i, n in enumerate(names)]
    shown, found = [display_bins(one.histogram) for one in species], []
    for one in species:
        detection = detect_wgds(one.histogram, oldest, youngest)
        found.append(
            place_events(choose_mixture(fit_mixtures(one.histogram), detection), detection)
        )
    density = {
        "species": np.repeat(names, [bins.counts.size for bins in shown]),
        "ks": np.concatenate([bins.centres for bins in shown]),
        "density": np.concatenate([bars(bins)["per_ks"] / bins.total for bins in shown]),
    }
    summary = {
        "species": names,
        "duplications": [round(bins.total) for bins in shown],
        "wgd_count": [len(events) for events in found],
        "medians": [", ".join(f"{event.median:.3g}" for event in events) for events in found],
        "modes": [", ".join(f"{event.mode:.3g}" for event in events) for events in found],
    }
    return Output(
        tables={"overlay": density, "species": summary},
        notes=[note for one in species[1:] for note in one.notes],
    )
