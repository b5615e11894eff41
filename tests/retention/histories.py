"""Ages of living pairs from a simulator that shares no code with the package.

Pairs are born one by one, are lost or not, and have their Ks counted on finite sites.
"""

import numpy as np

from tests.ks.genomes import counted

OLDEST = 0.6


def living(rng, pairs=6000, loss=6.0, births=None, survival=None):
    """About `pairs` true ages below 0.3, and the older ones that go with them."""
    ages = rng.uniform(0, OLDEST, 40 * pairs)
    chance = np.exp(-loss * ages) if survival is None else survival(ages)
    chance = chance if births is None else chance * births(ages)
    ages = ages[rng.random(ages.size) < chance / chance.max()]
    return ages[: np.searchsorted(np.cumsum(ages < 0.3), pairs)]


def stepped(fold, since):
    return lambda ages: np.where(ages < since, fold, 1.0)


def with_births(births):
    return lambda rng: counted(living(rng, births=births), rng)


def alleles(rng):
    return counted(np.append(living(rng), rng.exponential(0.015, 600)), rng)


def converted(rng):
    """A fifth of the pairs had their clock reset at some time in their life."""
    ages = living(rng)
    return counted(np.where(rng.random(ages.size) < 0.2, ages * rng.random(ages.size), ages), rng)


def shared_nodes(rng):
    """Several pairs record one duplication, and the file does not say which."""
    ks = counted(living(rng, 2000), rng)
    return np.repeat(ks, rng.geometric(1 / 3, ks.size))


# In all of these the risk of loss is constant.
UNSTEADY = {
    "births 30% lower in the last 0.05": with_births(stepped(0.7, 0.05)),
    "births doubled in the last 0.1": with_births(stepped(2, 0.1)),
    "births rising smoothly fourfold": with_births(lambda ages: 1 + 3 * np.exp(-15 * ages)),
    "10% alleles": alleles,
    "20% converted": converted,
}
STEADY = {
    "finite sites": with_births(None),
    "genes of one length": lambda rng: counted(living(rng), rng, sites=(250, 251)),
    "rounded to hundredths": lambda rng: counted(living(rng), rng).round(2),
    "unlabelled shared nodes": shared_nodes,
}
# Survival curves, by their closed forms.
CHANGING = {
    "falling": lambda ages: np.exp(-3 * ages - 1.2 * -np.expm1(-ages / 0.06)),
    "rising": lambda ages: np.exp(-25 * ages**2),
}
