"""CDROM's rule (Perry and Assis 2016): a copy has diverged if it lies beyond a cutoff."""

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError
from evoloom.expression.fates.triplets import UNCLASSIFIED

CUTOFF_RULES = {
    "half-iqr": "Median + IQR/2",
    "iqr": "Median + IQR",
    "sd": "Mean + SD",
    "two-sd": "Mean + 2 SD",
    "quartile": "75th percentile",
}


def profile_distance(first: Floats, second: Floats, relative: bool = True) -> Floats:
    """Euclidean, between raw profiles that `relative` scales to sum to 1. NaN if one is all 0."""
    if relative:
        with np.errstate(invalid="ignore"):
            first, second = (raw / raw.sum(axis=-1, keepdims=True) for raw in (first, second))
    return np.sqrt(((first - second) ** 2).sum(axis=-1))


def cdrom_distances(raw: Floats, relative: bool = True) -> Floats:
    """(3, triplets): from the ancestor to the parent, the child and their sum."""
    parent, child, ancestor = raw.swapaxes(0, 1)
    return profile_distance(np.array([parent, child, parent + child]), ancestor, relative)


def cdrom_cutoff(single_copy: Floats, rule: str = "half-iqr") -> float:
    """The cutoff, from the `profile_distance` of each pair of single-copy orthologues."""
    distances = single_copy[np.isfinite(single_copy)]
    if distances.size < 2:
        raise InputError("No single-copy pair is expressed in both species. Check that file.")
    low, median, high = np.quantile(distances, [0.25, 0.5, 0.75])
    mean, spread = distances.mean(), distances.std(ddof=1)
    cutoffs = median + (high - low) / 2, median + high - low, mean + spread, mean + 2 * spread, high
    return float(dict(zip(CUTOFF_RULES, cutoffs, strict=True))[rule])


def cdrom_classify(distances: Floats, cutoff: float) -> Ints:
    """Indices into `FATES` from `cdrom_distances`; UNCLASSIFIED where a distance is undefined."""
    parent, child, together = distances > cutoff
    fates = parent + 2 * child + (parent & child & together)
    return np.where(np.isnan(distances).any(axis=0), UNCLASSIFIED, fates)
