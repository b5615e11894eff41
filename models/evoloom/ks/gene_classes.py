"""The population of duplicates, fitted to each class of genes apart."""

from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.ks.pairs import Duplications
from evoloom.ks.population import PopulationFit, class_counts, fit_rates

MOST_CLASSES, FEWEST_IN_CLASS = 12, 100


class ClassDecay(NamedTuple):
    """How fast one class of genes loses the duplicates of one source, with a 95% interval."""

    gene_class: str
    source: str
    duplications: float
    birth_rate: float
    decay: float
    low: float
    high: float


def fit_gene_classes(
    fit: PopulationFit, duplications: Duplications, classes: Array, progress: Progress = silent
) -> list[ClassDecay]:
    """Refit the rates to each class of genes, keeping the ages of the WGDs.

    Parameters
    ----------
    fit : PopulationFit
        The fit to all the genes.
    duplications : Duplications
        The pairs, from `select_duplications`.
    classes : array (kept,) of str
        The class of each of those pairs.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    list of ClassDecay
        A row for each source of duplicates, in each of the 12 largest classes that have 100
        duplications.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import ks
    >>> rng = np.random.default_rng(1)
    >>> found = ks.select_duplications(ks.read_ks(ks.simulate_ks(2000, power=0.7, rng=rng)))
    >>> fit = ks.fit_population(ks.class_counts(found.ks, None, 0.1, 2.9), [])
    >>> [row] = ks.fit_gene_classes(fit, found, np.full(found.ks.size, "kinase"))
    >>> str(row.gene_class), row.source, bool(row.low < row.decay < row.high)
    ('kinase', 'Small-scale', True)
    """
    names, member = np.unique(classes.astype(str), return_inverse=True)
    sizes = np.bincount(member, duplications.weights) * ~np.isin(names, ["", "NA"])
    largest = [k for k in np.argsort(-sizes)[:MOST_CLASSES] if sizes[k] >= FEWEST_IN_CLASS]
    (youngest, oldest), step = duplications.window, fit.population.step

    def fitted(task: tuple[str, Floats]) -> list[ClassDecay]:
        name, counts = task
        own = fit_rates(counts, fit.population, fit.optimum.point)
        best, total = own.population, float(np.nansum(counts))
        return [
            ClassDecay(name, best.sources[j], total, best.birth, decay, *own.interval(2 + j))
            for j, decay in enumerate([best.decay, *(wgd.decay for wgd in best.wgds)])
        ]

    ks, weights = duplications.ks, duplications.weights
    tasks = [
        (names[k], class_counts(ks, weights * (member == k), step, oldest, youngest))
        for k in largest
    ]
    return [row for rows in parallel_map(fitted, tasks, progress) for row in rows]
