"""From counts to values that can be compared between samples."""

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError
from evoloom.expression.ranks import Ranks

NORMALISATIONS = {"tpm": "TPM", "tmm": "TPM, then TMM", "median-ratio": "TPM, then median ratio"}


def normalise(counts: Floats, lengths: Floats | None = None, method: str = "tpm") -> Floats:
    """(genes, samples) counts per base, scaled to a million per sample, then by any size factors.

    TPM alone lets a few abundant genes depress all the others. "tmm" and "median-ratio" correct
    that by assuming that most genes do not change. Missing counts stay missing.
    """
    if method not in NORMALISATIONS:
        raise InputError(f"There is no normalisation {method!r}. Use: {', '.join(NORMALISATIONS)}.")
    rates = counts / (1.0 if lengths is None else lengths)
    complete = ~np.isnan(rates).any(axis=1)
    # Totals are over the genes that every sample has, or a gap would inflate its sample.
    shared = complete if complete.mean() > 0.5 else slice(None)
    values = rates * (1e6 / np.nansum(rates[shared], axis=0))
    if method == "tpm":
        return values
    if not (values > 0).all(axis=1).any():
        raise InputError("No gene is expressed in every sample. Normalise by TPM alone.")
    if method == "tmm":
        return values / tmm_factors(counts[complete], values[complete] / 1e6)
    return values / median_ratio_factors(values)


def median_ratio_factors(values: Floats) -> Floats:
    """Each sample's median ratio to the genes' geometric means (Anders and Huber 2010)."""
    logs = np.log(values[(values > 0).all(axis=1)])
    return np.exp(np.median(logs - logs.mean(axis=1, keepdims=True), axis=0))


def tmm_factors(counts: Floats, shares: Floats) -> Floats:
    """Trimmed means of log ratios to a typical sample (Robinson and Oshlack 2010).

    `shares` sum to 1 in each sample. The outer 30% of ratios and 5% of levels are trimmed from
    each end, and the rest weighted by the precision that their `counts` give.
    """
    expressed = counts.any(axis=1)
    quartiles = np.quantile(shares[expressed], 0.75, axis=0)
    reference = np.abs(quartiles - quartiles.mean()).argmin()
    totals, logs = counts.sum(axis=0), np.zeros(counts.shape[1])
    for sample in range(counts.shape[1]):
        pair = [sample, reference]
        both = (counts[:, pair] > 0).all(axis=1)
        own, typical = np.log(shares[:, pair][both]).T
        ranks = Ranks(np.array([own - typical, own + typical])).midranks() + 0.5
        low = np.floor(np.array([[0.3], [0.05]]) * own.size) + 1
        kept = ((ranks >= low) & (ranks <= own.size + 1 - low)).all(axis=0)
        variance = (1 / counts[:, pair][both] - 1 / totals[pair]).sum(axis=1)[kept]
        if kept.any() and variance.all():
            logs[sample] = np.average((own - typical)[kept], weights=1 / variance)
    return np.exp(logs - logs.mean())
