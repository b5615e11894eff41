"""The WGDs of a fitted histogram, with their bootstrap intervals."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.progress import Progress, portion, silent
from evoloom.ks.detection import Detection
from evoloom.ks.inference import age_intervals, measure_refits
from evoloom.ks.mixture import Mixture
from evoloom.ks.pairs import Duplications

Interval = tuple[float, float] | None


class Event(NamedTuple):
    """A WGD, with 95% intervals if there was a bootstrap."""

    mode: float
    median: float
    share: float
    mode_interval: Interval = None
    median_interval: Interval = None


class Spreads(NamedTuple):
    """Bootstrap intervals: columns for the mixture's components, and a row for each WGD's age."""

    components: Mapping[str, Floats]
    ages: Floats


def bootstrap_spreads(
    fit: Mixture,
    detection: Detection,
    duplications: Duplications,
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Spreads:
    """95% intervals for a mixture's components, and for the ages of the WGDs.

    Parameters
    ----------
    fit : Mixture
        The mixture whose components get intervals.
    detection : Detection
        The bumps of the same histogram.
    duplications : Duplications
        The pairs, from `select_duplications`.
    replicates : int
        The number of bootstrap data sets.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    Spreads
        `components` maps "mode_low", "mode_high" and the like for sigma and weight to (peaks,)
        arrays. `ages` is as `age_intervals` returns it.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> values = ks.simulate_ks(3000, [ks.Peak(0.7, 0.2, 0.4)], rng=rng)
    >>> found = ks.select_duplications(ks.read_ks(values))
    >>> fit, bumps = ks.fit_mixtures(found.histogram, 1)[1], ks.detect_wgds(found.histogram)
    >>> ks.bootstrap_spreads(fit, bumps, found, 20, rng).components["mode_low"].round(1)
    array([0.7])
    """
    draws = duplications, replicates, rng
    report, ends = portion(progress, 0, 0.5), {}
    found = measure_refits(_components, fit, *draws, report, detection.dispersion)
    limits = np.quantile(found, [0.025, 0.975], axis=0)
    for row, name in enumerate(("mode", "sigma", "weight")):
        ends[f"{name}_low"], ends[f"{name}_high"] = limits[:, row]
    return Spreads(ends, age_intervals(detection, *draws, portion(progress, 0.5, 1)))


def _components(fit: Mixture) -> Floats:
    return np.array([fit.modes, fit.sigmas, fit.weights])


def place_events(fit: Mixture, detection: Detection, spreads: Spreads | None = None) -> list[Event]:
    """Each WGD, with the mode of its component of `fit` or, if none draws it, of its bump."""
    events = []
    for number, wgd in enumerate(detection.wgds):
        event, own = Event(wgd.mode, wgd.median, wgd.share), wgd.component(fit)
        if own is not None:
            event = event._replace(mode=fit.modes[own], share=fit.weights[own])
        if spreads:
            event = event._replace(median_interval=tuple(spreads.ages[number]))
        if spreads and own is not None:
            ends = spreads.components["mode_low"][own], spreads.components["mode_high"][own]
            event = event._replace(mode_interval=ends)
        events.append(event)
    return events
