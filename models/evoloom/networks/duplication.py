"""Duplicating some of a Wagner network's genes, and the risk that its phenotype changes."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats
from evoloom.core.parallel import parallel_map, seeded_lots, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.networks import wagner
from evoloom.networks.population import Environment, founder_draws, stable_founders

_LOT = 3e6  # weights drawn in one task


def duplicate_genes(weights: ArrayLike, copied: ArrayLike) -> Floats:
    """The network with a copy of each gene in `copied` added: same regulators, same targets.

    Parameters
    ----------
    weights : (targets, regulators) array
        The effect of each gene on each gene.
    copied : array of int
        The indices of the genes to copy.

    Returns
    -------
    (genes + copies, genes + copies) array
        The weights, with the copies last.

    References
    ----------
    Wagner 1994.

    Examples
    --------
    >>> duplicate_genes([[0, -1], [2, 0]], [0]).tolist()
    [[0.0, -1.0, 0.0], [2.0, 0.0, 2.0], [0.0, -1.0, 0.0]]
    """
    matrix = wagner.as_weights(weights)
    order = np.r_[np.arange(len(matrix)), np.asarray(copied, int)]
    return matrix[np.ix_(order, order)]


def sign_change_probability(fraction: ArrayLike) -> Floats:
    """The chance that a gene's input changes sign when this fraction of genes is duplicated.

    For dense Gaussian weights, the inputs before and after are normal with correlation
    (1 + φ) / √(1 + 3φ).

    Parameters
    ----------
    fraction : float or array
        The share of genes that are duplicated, φ.

    Returns
    -------
    array
        The chance, for each fraction.

    Examples
    --------
    >>> round(float(sign_change_probability(1 / 3)), 4)
    0.1082
    """
    share = np.asarray(fraction, float)
    return np.arccos(np.minimum(1, (1 + share) / np.sqrt(1 + 3 * share))) / np.pi


class DuplicationRisk(NamedTuple):
    """What duplicating 0, 1, … genes does to random networks.

    Attributes
    ----------
    changed : (genes + 1,) array
        The share of networks that lose their phenotype.
    unstable : (genes + 1,) array
        The share that no longer settle.
    sign_changes_at_phenotype : (genes + 1,) array
        The share of inputs that change sign at the old phenotype.
    sign_changes : (genes + 1,) array
        The same at a random state.
    """

    changed: Floats
    unstable: Floats
    sign_changes_at_phenotype: Floats
    sign_changes: Floats


def duplication_risk(
    count: int,
    genes: int,
    connectivity: float,
    rng: np.random.Generator,
    rule: str = "sign",
    steepness: float = 100.0,
    progress: Progress = silent,
) -> DuplicationRisk:
    """Duplicate ever more genes in many stable networks, and count the phenotypes that change.

    Parameters
    ----------
    count : int
        The number of networks.
    genes : int
        The number of genes.
    connectivity : float
        The share of the genes² possible links that exist.
    rng : numpy.random.Generator
        The source of randomness.
    rule : str
        The update rule, as in `develop`.
    steepness : float
        The steepness of the sigmoid rule.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    DuplicationRisk
        The shares for each number of duplicated genes.

    References
    ----------
    Wagner 1994.

    Examples
    --------
    >>> duplication_risk(200, 4, 1.0, np.random.default_rng(1)).changed.round(1).tolist()
    [0.0, 0.5, 0.5, 0.4, 0.0]
    """
    tasks = seeded_lots(count, _LOT / (founder_draws(genes) * genes**2), rng)
    survey = partial(_survey, genes, connectivity, rule, steepness)
    found = parallel_map(survey, tasks, progress, threads=True, portable=True)
    shares = np.array([size for size, _ in tasks]) / count
    return DuplicationRisk(*(shares[:, None, None] * found).sum(0).T)


def _survey(
    genes: int,
    connectivity: float,
    rule: str,
    steepness: float,
    task: tuple[int, np.random.Generator],
) -> Floats:
    """(genes + 1, 4): the columns of a `DuplicationRisk`, for one lot of networks."""
    count, rng = task
    founders, starts = stable_founders(
        count, genes, connectivity, rng, rule, steepness, portion(within_task, 0, 0.7)
    )
    weights, environment = founders.weights, Environment(starts, rule, steepness)
    states = np.array([founders.phenotypes, rng.choice([-1.0, 1.0], starts.shape)])
    inputs = np.einsum("kij,skj->ski", weights, states)
    now, rows = inputs.copy(), []
    # A copy behaves as its original does, so duplicating a gene doubles its column. Genes
    # are exchangeable, so the first k are a random k.
    for copies in range(genes + 1):
        within_task(0.7 + 0.3 * copies / genes)
        if copies:
            now += weights[:, :, copies - 1] * states[:, :, copies - 1, None]
            weights[:, :, copies - 1] *= 2
        after = environment.develop(weights, rng)
        changed = ~after.shows(founders.phenotypes)
        flips = np.mean(now * inputs < 0, axis=(1, 2))
        rows.append((changed.mean(), 1 - after.stable.mean(), *flips))
    return np.array(rows)
