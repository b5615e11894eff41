"""Ks values from a simulator that shares no code with the package, and breaks its assumptions.

Genes differ in rate and length, and Ks is counted on finite sites, so no peak is lognormal.
"""

import numpy as np


def counted(ages, rng, rate_spread=0.2, sites=(100, 600)):
    """Jukes-Cantor estimates for pairs of these true ages. Saturated pairs have none."""
    if rate_spread:
        ages = ages * rng.gamma(rate_spread**-2, rate_spread**2, ages.size)
    length = rng.integers(*sites, ages.size)
    differing = rng.binomial(length, -0.75 * np.expm1(-ages / 0.75)) / length
    return -0.75 * np.log1p(-differing[differing < 0.75] / 0.75)


def steady_ages(pairs, rng, rate=2.0):
    """Small-scale duplicates: half are lost fast, and half slowly."""
    return rng.exponential(1 / np.where(rng.random(pairs) < 0.5, 3 * rate, rate / 2))


def with_wgd(age, rng, pairs=6000, share=0.3, **measurement):
    """All of the WGD's pairs have one age."""
    own = int(share * pairs)
    return counted(np.append(steady_ages(pairs - own, rng), np.full(own, age)), rng, **measurement)


def with_alleles(divergence, rng, pairs=6000, share=0.15):
    """No WGD, but two haplotypes of some genes were assembled as paralogs."""
    return with_wgd(divergence, rng, pairs, share)
