"""How far expression strays without any duplication, learned from single-copy orthologues."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError

FEWEST_PAIRS = 20
NO_RESEMBLANCE = 0.15  # orthologues this little closer than shuffled pairs carry no signal
MOST_PAIRS = 2000  # enough to weigh the factors and offsets
FACTORS = np.array([0.4, 0.65, 1.05, 1.7])  # on the scale: some genes stray more than others
OFFSETS = np.array([0, -0.8, 0.8, -1.7, 1.7, -3.5, 3.5])  # in all tissues alike, in scales
_FLOOR = 30  # the pseudocount is the median level over this
_QUARTILE = 0.741  # of Student's t on 4 degrees of freedom
_SMALLEST_SCALE = 0.15  # log2; values that agree more closely than this were not measured apart
_LEVELS = 8
_PRIOR_PAIRS = 20


def mixture_weights(likelihoods: Floats, prior: Floats, rounds: int = 40) -> Floats:
    """By expectation–maximisation, from (items, parts) likelihoods and `prior` pseudo-counts."""
    weights = prior / prior.sum()
    for _ in range(rounds):
        weights = prior + weights * ((1 / (likelihoods @ weights)) @ likelihoods)
        weights /= weights.sum()
    return weights


@dataclass(frozen=True, eq=False)
class Drift:
    """The law of log2(1 + own / floor) − log2(1 + outgroup / floor) in a gene that is unchanged.

    In each tissue it is Student's t about the level `expected`. Its scale is the tissue's, times a
    curve over the outgroup's level, times one of the `FACTORS`; and the gene has one of `OFFSETS`.
    `resemblance` is how much closer orthologues are than shuffled pairs, from 0 to 1.
    """

    floor: float
    slopes: Floats
    tissue_scales: Floats
    levels: Floats
    level_scales: Floats
    factor_weights: Floats
    offset_weights: Floats
    resemblance: float

    def logs(self, raw: Floats) -> Floats:
        return np.log2(1 + raw / self.floor)

    def expected(self, outgroup: Floats) -> Floats:
        """The log levels to expect, from the outgroup's (genes, tissues)."""
        return np.maximum((_predictors(outgroup) * self.slopes).sum(axis=2), 0)

    def scales(self, outgroup: Floats) -> Floats:
        """For (genes, tissues) log levels in the outgroup."""
        scales = self.tissue_scales * np.interp(outgroup, self.levels, self.level_scales)
        return np.maximum(scales, _SMALLEST_SCALE)

    @property
    def typical(self) -> float:
        return max(float(np.median(self.tissue_scales)), _SMALLEST_SCALE)


def _predictors(outgroup: Floats) -> Floats:
    """(genes, tissues, 3): a constant, the outgroup's level, and its mean over the tissues."""
    mean = np.ma.masked_invalid(outgroup).mean(axis=1, keepdims=True).filled(np.nan)
    return np.stack(np.broadcast_arrays(1.0, outgroup, mean), axis=2)


def _robust_slopes(predictors: Floats, own: Floats) -> Floats:
    """(tissues, 3), by reweighted least squares, drawn a little towards own = outgroup."""
    present = ~np.isnan(own + predictors[..., 1])
    x, y = np.where(present[..., None], predictors, 0), np.where(present, own, 0)
    slopes = same = np.tile([0, 1.0, 0], (own.shape[1], 1))
    for _ in range(5):
        weighted = (x / (1 + (y - (x * slopes).sum(axis=2))[..., None] ** 2 / 2)).transpose(1, 2, 0)
        moments = weighted @ x.swapaxes(0, 1) + _PRIOR_PAIRS * np.eye(3)
        slopes = np.linalg.solve(
            moments, weighted @ y.T[..., None] + _PRIOR_PAIRS * same[..., None]
        )
        slopes = slopes[..., 0]
    return slopes


def resemblance(own: Floats, outgroup: Floats) -> float:
    """How much closer the (pairs, tissues) logs of orthologues are than shuffled ones: 0 to 1."""
    shifts = (0, len(own) // 2)
    paired, shuffled = (
        np.ma.masked_invalid(np.abs(np.roll(own, by, axis=0) - outgroup)).mean() for by in shifts
    )
    return float(np.clip(1 - paired / max(shuffled, 1e-9), 0, 1))


def learn_drift(single_copy: Floats) -> Drift:
    """From (pairs, 2, tissues) raw expression in the duplicates' species and in the outgroup."""
    pairs = single_copy[np.all((single_copy > 0).any(axis=2), axis=1)]
    present = ~np.isnan(pairs).any(axis=1)
    if len(pairs) < FEWEST_PAIRS or not (present & (pairs.sum(axis=1) > 0)).any():
        raise InputError(
            f"Only {len(pairs)} pairs of genes are expressed in both species, and {FEWEST_PAIRS} "
            "are needed to learn how far expression drifts. Add single-copy genes."
        )
    floor = float(np.median(pairs[pairs > 0])) / _FLOOR
    own, outgroup = np.log2(1 + pairs / floor).swapaxes(0, 1)
    slopes = _robust_slopes(predictors := _predictors(outgroup), own)
    residuals = own - np.maximum((predictors * slopes).sum(axis=2), 0)
    # Two zeros agree for want of reads, and say nothing of drift.
    sizes = np.ma.masked_where(~present | (own + outgroup == 0), np.abs(residuals))
    tissue_scales = np.maximum(np.ma.median(sizes, axis=0).filled(1) / _QUARTILE, 1e-3)
    relative, seen = (sizes / tissue_scales).compressed(), outgroup[~np.ma.getmaskarray(sizes)]
    bins = np.array_split(np.argsort(seen), min(_LEVELS, 1 + seen.size // 200))
    levels, level_scales = np.array([(seen[i].mean(), np.median(relative[i])) for i in bins]).T
    drift = Drift(
        floor,
        slopes,
        tissue_scales,
        levels,
        level_scales / _QUARTILE,
        np.ones(FACTORS.size),
        np.ones(OFFSETS.size),
        resemblance(own, outgroup),
    )
    rows = slice(None, None, -(-len(pairs) // MOST_PAIRS))
    factors = FACTORS[:, None, None, None]
    moved = residuals[rows] - factors * drift.typical * OFFSETS[:, None, None]
    scales = factors * drift.scales(outgroup[rows])
    densities = np.nansum(-np.log(scales) - 2.5 * np.log1p((moved / scales) ** 2 / 4), axis=3)
    likelihoods = softmax(densities.reshape(-1, densities.shape[2]), axis=0).T
    weights = mixture_weights(likelihoods, np.full(likelihoods.shape[1], 0.1))
    weights = weights.reshape(FACTORS.size, OFFSETS.size)
    return replace(drift, factor_weights=weights.sum(axis=1), offset_weights=weights.sum(axis=0))
