"""Genetic assimilation: networks with an inducible phenotype, and their evolution."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evoloom.core.arrays import Bools, Floats
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, portion, silent
from evoloom.networks.assays import successive_mutants
from evoloom.networks.population import (
    Environment,
    LifeCycle,
    Population,
    clones,
    commonest,
    evolve,
    stable_founders,
)

MAX_FOUNDERS_TRIED = 2000
CENSUSES = 15


@dataclass(frozen=True, eq=False)
class Inducible:
    """A network that a perturbation sometimes sends to another phenotype.

    Attributes
    ----------
    weights : (targets, regulators) array
        The effect of each gene on each gene.
    perturbed : Environment
        Development under the perturbation; `calm` is without it.
    native : (genes,) array
        The phenotype without perturbation.
    induced : (genes,) array
        The commonest other phenotype under it.
    penetrance : float
        The share of 400 perturbed developments that gave `induced`.
    """

    weights: Floats
    perturbed: Environment
    native: Floats
    induced: Floats
    penetrance: float

    @property
    def calm(self) -> Environment:
        return replace(self.perturbed, noise=0.0, flip=0.0)


def inducible_founder(
    genes: int,
    connectivity: float,
    rng: np.random.Generator,
    *,
    noise: float = 0.0,
    flip: float = 0.0,
    rule: str = "threshold",
    penetrance: tuple[float, float] = (0.05, 0.4),
    progress: Progress = silent,
) -> Inducible:
    """Draw a stable network that a perturbation sends to one other phenotype often enough.

    Parameters
    ----------
    genes : int
        The number of genes.
    connectivity : float
        The share of the genes² possible links that exist.
    rng : numpy.random.Generator
        The source of randomness.
    noise : float
        The standard deviation of the noise added to each input at each step.
    flip : float
        The chance that a gene starts the other way.
    rule : str
        The update rule, as in `develop`.
    penetrance : (float, float)
        The least and greatest share of developments that may be induced.
    progress : callable
        Called with the share of the networks that have been tried.

    Returns
    -------
    Inducible
        The first such network among 2,000.

    References
    ----------
    After Masel 2004, and Espinosa-Soto et al. 2011.

    Examples
    --------
    >>> round(inducible_founder(6, 0.75, np.random.default_rng(1), noise=0.3).penetrance, 2)
    0.08
    """
    for done in range(0, MAX_FOUNDERS_TRIED, 20):
        drawn, starts = stable_founders(20, genes, connectivity, rng, rule)
        for weights, native, start in zip(drawn.weights, drawn.phenotypes, starts, strict=True):
            progress(done / MAX_FOUNDERS_TRIED)
            perturbed = Environment(start, rule, noise=noise, flip=flip)
            tried = perturbed.develop(clones(weights, 400), rng)
            others = tried.phenotypes[tried.stable & ~tried.shows(native)]
            if len(others):
                row, count = commonest(others)
                if penetrance[0] <= count / len(tried) <= penetrance[1]:
                    return Inducible(weights, perturbed, native, others[row], count / len(tried))
    raise InputError(
        f"None of {MAX_FOUNDERS_TRIED:,} networks shows one other phenotype in {penetrance[0]:.0%} "
        f"to {penetrance[1]:.0%} of developments. Use a more moderate perturbation, or fewer genes."
    )


def mutational_access(
    founders: int,
    genes: int,
    connectivity: float,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Floats:
    """Does perturbation reveal the phenotypes that mutation does?

    Parameters
    ----------
    founders : int
        The number of random stable networks.
    genes : int
        The number of genes.
    connectivity : float
        The share of the genes² possible links that exist.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    (founders, 3) array
        How many other phenotypes single flips of the start reveal; how many of them appear among
        100 single mutants; and how many of as many random phenotypes do, each as far from the
        native one.

    References
    ----------
    After Espinosa-Soto et al. 2011.

    Examples
    --------
    >>> mutational_access(30, 8, 0.5, np.random.default_rng(1)).sum(axis=0).tolist()
    [38.0, 22.0, 6.0]
    """
    drawing = portion(progress, 0, 0.5)
    drawn, starts = stable_founders(founders, genes, connectivity, rng, progress=drawing)
    counts = np.zeros((founders, 3))
    for index, (weights, start) in enumerate(zip(drawn.weights, starts, strict=True)):
        progress(0.5 + 0.5 * index / founders)
        native = drawn.phenotypes[index]
        flips = Environment(start * (1 - 2 * np.eye(genes)), "sign")
        tried = flips.develop(clones(weights, genes), rng)
        revealed = {*map(tuple, tried.phenotypes[tried.stable & ~tried.shows(native)])}
        if revealed:
            mutants = next(successive_mutants(clones(weights, 100), 1, rng))
            grown = Environment(start, "sign").develop(mutants, rng)
            reached, others = grown.phenotypes[grown.stable], np.array(sorted(revealed))
            switched = rng.permuted(others != native, axis=1)
            random = np.where(switched, -native, native)
            found = [(group[:, None] == reached).all(2).any(1).sum() for group in (others, random)]
            counts[index] = len(others), *found
    return counts


def _fitness(founder: Inducible, other: float, young: Population) -> Floats:
    tolerated: Bools = young.shows(founder.native) if founder.perturbed.flip else young.stable
    return np.where(young.shows(founder.induced), 1.0, other * tolerated)


def assimilate(
    founder: Inducible,
    size: int,
    generations: int,
    rng: np.random.Generator,
    *,
    perturbed: bool = True,
    other_fitness: float | None = 0.5,
    mutation_rate: float = 0.1,
    progress: Progress = silent,
) -> Floats:
    """Evolve a founder's clones, and follow how often they show the induced phenotype.

    Parameters
    ----------
    founder : Inducible
        The ancestor of all.
    size : int
        The number of individuals.
    generations : int
        The number of generations.
    rng : numpy.random.Generator
        The source of randomness.
    perturbed : bool
        Whether the population evolves under the perturbation.
    other_fitness : float or None
        The fitness of the native phenotype, when the induced one has 1; None selects only
        stability. Third phenotypes have this fitness under noise, and 0 under flipped starts.
    mutation_rate : float
        The mean number of links redrawn in each offspring.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    (2, censuses) array
        The share that show the induced phenotype with the perturbation, and without it, at up to 16
        evenly spaced generations from 0.

    References
    ----------
    After Masel 2004, and Espinosa-Soto et al. 2011.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> founder = inducible_founder(6, 0.75, rng, noise=0.3)
    >>> induced, inherited = assimilate(founder, 100, 60, rng)
    >>> inherited[[0, -1]].round(1).tolist()
    [0.0, 0.8]
    """
    first, shares = clones(founder.weights, size), []
    home = founder.perturbed if perturbed else founder.calm
    fitness = None if other_fitness is None else partial(_fitness, founder, other_fitness)
    cycle = LifeCycle(mutation_rate)
    for time, adults in evolve(first, home, generations, rng, cycle, fitness, CENSUSES):
        progress(time / generations)
        tried = (e.develop_columns(adults.columns, rng) for e in (founder.perturbed, founder.calm))
        shares.append([young.shows(founder.induced).mean() for young in tried])
    return np.array(shares).T
