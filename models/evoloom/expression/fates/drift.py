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
        return np.maximum(np.einsum("gtp,tp->gt", _predictors(outgroup), self.slopes), 0)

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
    x = np.ascontiguousarray(np.where(present[..., None], predictors, 0).transpose(1, 2, 0))
    y = np.ascontiguousarray(np.where(present, own, 0).T)[:, None]
    slopes = same = np.tile([[0], [1.0], [0]], (own.shape[1], 1, 1))
    for _ in range(5):
        weighted = x / (1 + (y - slopes.swapaxes(1, 2) @ x) ** 2 / 2)
        moments = weighted @ x.swapaxes(1, 2) + _PRIOR_PAIRS * np.eye(3)
        slopes = np.linalg.solve(moments, weighted @ y.swapaxes(1, 2) + _PRIOR_PAIRS * same)
    return slopes[..., 0]


def resemblance(own: Floats, outgroup: Floats) -> float:
    """How much closer the (pairs, tissues) logs of orthologues are than shuffled ones: 0 to 1."""
    shifts = (0, len(own) // 2)
    paired, shuffled = (
        np.ma.masked_invalid(np.abs(np.roll(own, by, axis=0) - outgroup)).mean() for by in shifts
    )
    return float(np.clip(1 - paired / max(shuffled, 1e-9), 0, 1))


def _class_likelihoods(residuals: Floats, scales: Floats, typical: float) -> Floats:
    """(pairs, factors × offsets) from (tissues, pairs) arrays, up to a factor for each pair."""
    present = ~np.isnan(residuals)
    precisions, residuals = np.where(present, 0.5 / scales, 0), np.where(present, residuals, 0)
    logs = np.zeros((FACTORS.size, OFFSETS.size, present.shape[1]))
    for residual, precision in zip(residuals, precisions, strict=True):
        moved = (residual / FACTORS[:, None, None] - typical * OFFSETS[:, None]) * precision
        logs += np.log(1 + moved * moved)
    logs = -2.5 * logs - np.log(FACTORS)[:, None, None] * present.sum(axis=0)
    return softmax(logs.reshape(-1, present.shape[1]), axis=0).T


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
    residuals = own - np.maximum(np.einsum("gtp,tp->gt", predictors, slopes), 0)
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
    likelihoods = _class_likelihoods(
        residuals[rows].T, drift.scales(outgroup[rows]).T, drift.typical
    )
    weights = mixture_weights(likelihoods, np.full(likelihoods.shape[1], 0.1))
    weights = weights.reshape(FACTORS.size, OFFSETS.size)
    return replace(drift, factor_weights=weights.sum(axis=1), offset_weights=weights.sum(axis=0))
