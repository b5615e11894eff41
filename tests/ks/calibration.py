"""Simulated histories on which the count of WGDs is judged: name -> (true count, sampler)."""

import numpy as np

from evoloom.ks.detection import detect_wgds
from evoloom.ks.histogram import ks_histogram
from evoloom.ks.simulate import Peak, simulate_ks


def rate(rng):
    return np.exp(rng.uniform(np.log(0.5), np.log(5)))


def history(*peaks, power=False, ceiling=None):
    """Each peak is (lowest median, highest median, sigma, share)."""

    def sample(pairs, rng):
        return simulate_ks(
            pairs,
            [Peak(rng.uniform(low, high), sigma, share) for low, high, sigma, share in peaks],
            rate=rate(rng),
            power=rng.uniform(0.4, 1.5) if power else None,
            ceiling=rng.uniform(*ceiling) if ceiling else None,
            rng=rng,
        )

    return sample


def hard_ceiling(pairs, rng):
    """Another form of saturation than the simulator's, with little noise to hide the edge."""
    ages = simulate_ks(pairs, rate=rate(rng), window=(0.005, 15), rng=rng)
    ceiling = rng.uniform(2, 4)
    return -ceiling * np.expm1(-ages / ceiling) * rng.lognormal(0, 0.1, pairs)


def counted_sites(pairs, rng):
    """Jukes-Cantor estimates from a finite number of synonymous sites."""
    ages = simulate_ks(pairs, power=rng.uniform(0.4, 1.2), window=(0.002, 10), rng=rng)
    sites = rng.integers(100, 600, pairs)
    differences = rng.binomial(sites, -0.75 * np.expm1(-ages / 0.75)) / sites
    return -0.75 * np.log1p(-differences[differences < 0.75] / 0.75)


def delayed_loss(pairs, rng):
    """Dosage balance: a plateau, then a fall."""
    ages = rng.uniform(0, 3, 40 * pairs)
    kept = rng.random(ages.size) < np.exp(-((ages / rng.uniform(0.2, 1)) ** rng.uniform(2, 4)))
    return ages[kept][:pairs]


def repeated_nodes(pairs, rng):
    """Pairs that share a duplication, without the labels to say so."""
    ages = simulate_ks(pairs // 3, rate=rate(rng), rng=rng)
    ks = np.repeat(ages, rng.geometric(1 / 3, ages.size))
    return ks * rng.lognormal(0, 0.02, ks.size)


def skewed_peak(pairs, rng):
    """One event whose ln Ks has heavy tails."""
    peak = rng.uniform(0.2, 1) * np.exp(0.2 * rng.standard_t(4, pairs * 2 // 5))
    return np.append(peak, simulate_ks(pairs - peak.size, rate=rate(rng), rng=rng))


def normal_peak(pairs, rng):
    """One event that is normal, not lognormal."""
    peak = rng.uniform(0.2, 1.2) * rng.normal(1, 0.25, pairs * 2 // 5)
    return np.append(peak, simulate_ks(pairs - peak.size, rate=rate(rng), rng=rng))


STANDARD = (0.3, 1.2, 0.25, 0.2)
SCENARIOS = {
    "exponential loss": (0, history()),
    "power-law loss": (0, history(power=True)),
    "exponential, saturated": (0, history(ceiling=(2, 5))),
    "power law, saturated": (0, history(power=True, ceiling=(2, 5))),
    "hard ceiling": (0, hard_ceiling),
    "finite sites": (0, counted_sites),
    "delayed loss": (0, delayed_loss),
    "unlabelled shared nodes": (0, repeated_nodes),
    "peak of 20%": (1, history(STANDARD)),
    "peak, power law, saturated": (1, history(STANDARD, power=True, ceiling=(2, 5))),
    "peak of 10%": (1, history((0.3, 1.2, 0.25, 0.1))),
    "young peak": (1, history((0.06, 0.2, 0.35, 0.3))),
    "old peak": (1, history((1.3, 1.7, 0.25, 0.25))),
    "broad peak": (1, history((0.3, 1.2, 0.45, 0.4))),
    "heavy-tailed peak": (1, skewed_peak),
    "normal peak": (1, normal_peak),
    "two peaks": (2, history((0.15, 0.35, 0.25, 0.25), (0.8, 1.4, 0.25, 0.2))),
    "two peaks, anchors": (2, history((0.1, 0.3, 0.3, 0.6), (0.7, 1.4, 0.3, 0.4))),
    "three peaks": (
        3,
        history((0.1, 0.15, 0.25, 0.25), (0.4, 0.5, 0.22, 0.2), (1.2, 1.5, 0.22, 0.2)),
    ),
}


def counts(name, pairs, replicates, seed=0):
    rng = np.random.default_rng([seed, pairs, list(SCENARIOS).index(name)])
    sample = SCENARIOS[name][1]
    return np.array(
        [len(detect_wgds(ks_histogram(sample(pairs, rng))).wgds) for _ in range(replicates)]
    )
