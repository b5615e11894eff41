"""What follows from a fitted mixture: intervals, tests, members, dates and rate adjustment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError
from evoloom.core.parallel import Dealt, lots, map_in_lots, parallel_map, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.ks.detection import Detection
from evoloom.ks.histogram import Histogram
from evoloom.ks.mixture import Mixture, add_peak, growing_mixtures, refit
from evoloom.ks.pairs import LOCAL, Duplications
from evoloom.numerics.resampling import bootstrap_lots, bootstrap_p, bootstrap_weights

T = TypeVar("T")

_TEST_STARTS = 8
_ENOUGH_AS_LARGE = 10  # Besag and Clifford's early stop: p is then plainly not small
_BATCH = 10  # replicates whose weights are held at once
_REFITS_A_TASK, _TESTS_A_TASK = 100, 50


def bootstrap_mixture(
    fit: Mixture,
    duplications: Duplications,
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
    dispersion: float = 1.0,
) -> list[Mixture]:
    """Refit to resampled data: whole families where they are known, else single values.

    Each replicate starts from `fit` and keeps its components in the same order. Single values
    are drawn `dispersion` at a time, which stands in for families that the file does not name.

    Parameters
    ----------
    fit : Mixture
        The fit to the histogram of `duplications`.
    duplications : Duplications
        The pairs, from `select_duplications`.
    replicates : int
        The number of bootstrap data sets.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable, optional
        Told the share of the work that is done.
    dispersion : float
        The variance of counts over a Poisson count's.

    Returns
    -------
    list of Mixture
        One for each replicate.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> values = ks.simulate_ks(3000, [ks.Peak(0.7, 0.2, 0.4)], rng=rng)
    >>> found = ks.select_duplications(ks.read_ks(values))
    >>> refits = ks.bootstrap_mixture(ks.fit_mixtures(found.histogram, 1)[1], found, 20, rng)
    >>> round(float(np.median([refit.medians[0] for refit in refits])), 1)
    0.7
    """
    return measure_refits(lambda one: one, fit, duplications, replicates, rng, progress, dispersion)


def measure_refits(
    measure: Callable[[Mixture], T],
    fit: Mixture,
    duplications: Duplications,
    replicates: int,
    rng: np.random.Generator,
    progress: Progress,
    dispersion: float,
) -> list[T]:
    """As `bootstrap_mixture`, but each refit is measured where it is made."""
    bins, family = fit.histogram, duplications.pairs.family
    tasks: Sequence[Any]
    if family is None:  # drawing whole bins costs nothing for each value
        draws = max(round(bins.total / dispersion), 1)
        shares, chances = lots(replicates, _REFITS_A_TASK), bins.counts / bins.total
        tasks = Dealt((rng.multinomial(draws, chances, len(lot)) for lot in shares), len(shares))

        def samples(task: Any) -> Iterable[Floats]:
            return [counts * (bins.total / draws) for counts in task]
    else:
        families, member = np.unique(family[duplications.rows], return_inverse=True)
        count, where, own = families.size, bins.locate(duplications.ks), duplications.weights
        tasks = bootstrap_lots(count, replicates, rng, _REFITS_A_TASK)

        def samples(task: Any) -> Iterable[Floats]:
            for drawn in chain.from_iterable(bootstrap_weights(count, task[0], task[1], _BATCH)):
                within_task(0)
                yield np.bincount(where, drawn[member] * own, bins.counts.size).astype(float)

    def refits(task: Any) -> list[T]:
        return [measure(refit(fit, Histogram(bins.edges, counts))) for counts in samples(task)]

    return [*chain.from_iterable(parallel_map(refits, tasks, progress, or_threads=True))]


def age_intervals(
    detection: Detection,
    duplications: Duplications,
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Floats:
    """Bootstrap intervals for the ages of the WGDs, with background and peaks refitted.

    Parameters
    ----------
    detection : Detection
        The bumps of the histogram of `duplications`.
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
    array (WGDs, 2)
        The ends of a 95% interval for each median, in Ks.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> values = ks.simulate_ks(3000, [ks.Peak(0.7, 0.2, 0.4)], rng=rng)
    >>> found = ks.select_duplications(ks.read_ks(values))
    >>> [(low, high)] = ks.age_intervals(ks.detect_wgds(found.histogram), found, 40, rng)
    >>> bool(low < 0.7 < high)
    True
    """
    if not detection.wgds:
        return np.empty((0, 2))
    smooth = detection.smooth
    parts = [wgd.dated_by(smooth) for wgd in detection.wgds]
    draws = duplications, replicates, rng, progress, detection.dispersion
    medians = measure_refits(lambda fit: [*map(fit.median_of, parts)], smooth, *draws)
    return np.quantile(medians, [0.025, 0.975], axis=0, method="weibull").T


def extra_peak_p_value(
    fit: Mixture, replicates: int, rng: np.random.Generator, progress: Progress = silent
) -> float:
    """The parametric-bootstrap p-value for one more lognormal than `fit` has.

    The likelihood ratio is not χ² here, as the new component's place is undefined under the
    null. A small p says that the mixture misfits; it does not say that there is another WGD.

    Parameters
    ----------
    fit : Mixture
        The null model.
    replicates : int
        The number of bootstrap data sets.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    float
        The p-value. The draws stop early once it is plainly not small.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> values = ks.simulate_ks(3000, [ks.Peak(0.7, 0.2, 0.4)], rng=rng)
    >>> histogram = ks.ks_histogram(values)
    >>> ks.extra_peak_p_value(ks.fit_mixtures(histogram, 0)[0], 9, rng)  # the peak is missing
    0.1
    """
    bins = fit.histogram.coarse

    def gain(counts: Floats) -> float:
        smaller = refit(fit, replace(bins, counts=counts))
        return add_peak(smaller, _TEST_STARTS).log_likelihood - smaller.log_likelihood

    observed, expected = gain(bins.counts), fit.expected(bins).sum(axis=0)
    gains = np.empty(0)
    while gains.size < replicates:
        # Each round has about half of the replicates that it should take to stop.
        larger = np.count_nonzero(gains >= observed)
        likely = (_ENOUGH_AS_LARGE - larger) * max(gains.size / (2 * larger + 2), 1)
        size = min(int(likely), replicates - gains.size)
        samples = rng.multinomial(round(bins.total), expected / expected.sum(), size).astype(float)
        report = portion(progress, gains.size / replicates, (gains.size + size) / replicates)
        gains = np.append(gains, map_in_lots(gain, [*samples], _TESTS_A_TASK, report))
        if (as_large := np.flatnonzero(gains >= observed)).size >= _ENOUGH_AS_LARGE:
            return _ENOUGH_AS_LARGE / int(as_large[_ENOUGH_AS_LARGE - 1] + 1)
    return bootstrap_p(observed, gains)


def peak_members(fit: Mixture, duplications: Duplications, peak: int) -> dict[str, Array]:
    """The pairs more likely than not to belong to a lognormal (from 0), the likeliest first.

    Pairs of one node share its probability, since they record the same duplication. Tandem and
    proximal pairs are left out, if the table marks them: no WGD puts two copies side by side.

    Parameters
    ----------
    fit : Mixture
        The fit to the histogram of `duplications`.
    duplications : Duplications
        The pairs, from `select_duplications`.
    peak : int
        Which lognormal, from 0.

    Returns
    -------
    dict of array
        Each pair's `row` from 1, any names that the file has, its `ks` and its `probability`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> values = ks.simulate_ks(3000, [ks.Peak(0.7, 0.2, 0.4)], rng=rng)
    >>> found = ks.select_duplications(ks.read_ks(values))
    >>> members = ks.peak_members(ks.fit_mixtures(found.histogram, 1)[1], found, 0)
    >>> round(float(np.median(members["ks"])), 1)
    0.7
    """
    own = fit.responsibilities(duplications.ks)[fit.exponentials + peak]
    probability = np.bincount(duplications.node, own * duplications.weights)[duplications.node]
    probability[duplications.pairs.arose_by(LOCAL)[duplications.rows]] = 0
    order = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability > 0.5)]
    rows = duplications.rows[order]
    return {
        "row": rows + 1,
        **duplications.pairs.names(rows),
        "ks": duplications.pair_ks[order],
        "probability": probability[order],
    }


def million_years(ks: ArrayLike, rate: float) -> Floats:
    """The age Ks / 2r, for `rate` synonymous substitutions per site per year.

    Parameters
    ----------
    ks : float or array
        Pairwise Ks.
    rate : float
        Synonymous substitutions per site per year.

    Returns
    -------
    float or array
        Millions of years.

    Examples
    --------
    >>> from evoloom import ks
    >>> round(float(ks.million_years(0.65, 6.5e-9)))
    50
    """
    return np.asarray(ks) / (2e6 * rate)


def ortholog_mode(histogram: Histogram) -> float:
    """The Ks at which the orthologs of two species are densest.

    Parameters
    ----------
    histogram : Histogram
        The Ks of the orthologs.

    Returns
    -------
    float
        The mode of the best mixture of one to three lognormals, in Ks.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> round(ks.ortholog_mode(ks.ks_histogram(rng.lognormal(np.log(0.5), 0.15, 2000))), 1)
    0.5
    """
    fits = growing_mixtures(histogram, 0, 10, sigma_range=(0.1, 2.0))
    fit = min(next(fits), next(fits), next(fits), key=lambda one: one.bic)
    fine = np.geomspace(histogram.edges[0], histogram.edges[-1], 3000)
    density = fit.expected(Histogram(fine, np.diff(fine))).sum(axis=0) / np.diff(fine)
    return float(fine[np.argmax(density)])


def adjusted_divergence(
    focal_sister: float, focal_outgroup: float, sister_outgroup: float
) -> float:
    """The focal–sister split on the Ks scale of the focal species' paralogs (as in ksrates).

    The arguments are ortholog modes. A WGD older than the result is shared with the sister.

    Parameters
    ----------
    focal_sister, focal_outgroup, sister_outgroup : float
        The mode of each pair of species' ortholog Ks.

    Returns
    -------
    float
        Twice the focal species' own branch since the split, in Ks.

    Examples
    --------
    >>> from evoloom import ks
    >>> round(ks.adjusted_divergence(0.8, 1.3, 1.1), 2)
    1.0
    """
    adjusted = focal_sister + focal_outgroup - sister_outgroup
    if not 0 < adjusted < 2 * focal_sister:
        raise InputError(
            "These ortholog modes give one species a branch of negative length, so at least one is "
            "unreliable. Check their order (focal–sister, focal–outgroup, sister–outgroup), or use "
            "a closer outgroup."
        )
    return adjusted
