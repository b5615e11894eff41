"""Rates of duplication, loss and transfer from many gene trees, and the test of a WGD."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from evoloom.core.arrays import Floats
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.families.gene_trees import MappedTree
from evoloom.families.likelihood import GeneTreeSet, Rates
from evoloom.families.species import SpeciesTree
from evoloom.numerics.information import sandwich_variances
from evoloom.numerics.intervals import wald_interval
from evoloom.numerics.multistart import maximize
from evoloom.numerics.optimum import Optimum
from evoloom.numerics.profiles import DROP_95

_EVENTS = (1e-3, 50.0)  # per lineage, from the top of the stem to the tips
_MOST_EVENTS_SHOWN = 60  # likewise, on the likelihood surface
_SHAPES = (0.2, 50.0)
_MILD_SHAPE = 20.0  # if so little variation among families fits no better, none is sought
_STARTS = np.array([[0.2, 0.2, 0.1], [0.7, 0.5, 0.2], [2, 1.5, 0.5]])  # birth, death, transfer
MISFIT_RETENTION = 0.1  # a law of rates that is slightly wrong can look like half as much as this
_STEP = 2e-3  # for derivatives, in a log rate or in retention
_LEAST_INFORMATION = 1e-3  # in any direction, so that a flat one has a huge error and not none


@dataclass(frozen=True, eq=False)
class RateFit:
    """The rates that fit a collection of gene trees best.

    Attributes
    ----------
    rates : Rates
        The estimates.
    intervals : dict
        The 95% interval of each fitted rate, or None if it lies at a bound.
    log_likelihood : float
        That of all the families together.
    smallest : int
        The least family size that the likelihood is conditional on.
    converged : bool
        Whether the search converged.
    searched : dict
        The range within which each rate was sought.
    wgd_p_value : float or None
        If the species tree has a WGD, the p-value of a retention of at most `null_retention`.
    null_retention : float
        The retention that the test allows without a WGD.
    """

    rates: Rates
    intervals: dict[str, tuple[float, float] | None]
    log_likelihood: float
    smallest: int
    converged: bool
    searched: dict[str, tuple[float, float]]
    wgd_p_value: float | None = None
    null_retention: float = 0.0


def estimate_rates(
    families: GeneTreeSet,
    *,
    transfer: bool = False,
    smallest: int | None = None,
    uneven: bool = True,
    progress: Progress = silent,
) -> RateFit:
    """Maximum-likelihood rates of all the families, with one retention for all the WGDs.

    Families too small to have a tree are missing from most collections, and ignoring that biases
    both rates. So the likelihood is conditional on at least `smallest` genes: by default the
    size of the smallest family given, up to four.

    With `uneven` and no `transfer`, rates follow a gamma law among families if that fits clearly
    better, and a WGD's branch has rates of its own. Without these, a busy branch passes for a WGD
    and a few restless families hide a real one. The test then asks for a retention above 10%, as
    misfit alone can give 5%. Intervals and the test widen with the spread of the families' scores
    (Huber 1967). Gene trees are taken as they come, so map estimated ones with a `Doubt`.

    Parameters
    ----------
    families : GeneTreeSet
        The gene trees, in a dated species tree.
    transfer : bool
        Whether to estimate a rate of transfer too.
    smallest : int, optional
        The fewest genes that a family needed to be in the collection.
    uneven : bool
        Whether rates may differ among families and on a WGD's branch.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    RateFit
        Rates per gene and unit of the species tree's time.

    References
    ----------
    Arvestad et al. (2009); Huber (1967).

    Examples
    --------
    >>> from evoloom.families import GeneTreeSet, estimate_rates, map_gene_tree, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2):0.5;"))
    >>> texts = ["((A_1,B_1),C_1);", "(((A_1,A_2),B_1),C_1);", "(A_1,C_1);"]
    >>> trees = [map_gene_tree(parse_newick(text), species) for text in texts]
    >>> families = GeneTreeSet(species, trees)
    >>> round(estimate_rates(families, uneven=False).rates.birth, 1)
    0.1
    """
    if smallest is None:
        smallest = families.smallest
    uneven, has_wgd = uneven and not transfer, bool(families.species.is_wgd.any())
    names = ["birth", "death", "transfer"] if transfer else ["birth", "death"]
    starts = np.log(_STARTS / families.species.duration)[:, : len(names)]
    if has_wgd and uneven:
        names, starts = [*names, "local_birth", "local_death"], np.tile(starts, 2)
    if has_wgd:
        names, starts = [*names, "retention"], np.column_stack([starts, np.full(3, 0.3)])
    problem = _Problem(families, names, smallest, progress)
    best = problem.maximize(starts)
    varied = _Problem(families, [*names, "shape"], smallest, progress)
    if uneven and varied.scores(np.append(best.point, np.log(_MILD_SHAPE))).mean() > best.value:
        # Four classes of rate can give two peaks. Fast families die out, so the mean may be higher.
        faster = best.point + problem.logged
        optima = [varied.maximize(np.append(start, 0.5)) for start in (best.point, faster)]
        better = max(optima, key=lambda optimum: optimum.value)
        if (better.value - best.value) * len(families.trees) > DROP_95:
            problem, best = varied, better
    return problem.described(best, MISFIT_RETENTION if uneven else 0.0)


def likelihood_surface(
    families: GeneTreeSet, fit: RateFit, progress: Progress = silent
) -> tuple[Floats, Floats, Floats]:
    """The likelihood over duplication and loss rates, to about twice their intervals.

    Parameters
    ----------
    families : GeneTreeSet
        The gene trees, in a dated species tree.
    fit : RateFit
        Their rates, from `estimate_rates`.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    births, deaths, change : ndarray, shape (81,)
        A grid of 9 × 9 pairs of rates, and the log-likelihood at each less that of the fit.

    Examples
    --------
    >>> from evoloom.families import GeneTreeSet, estimate_rates, likelihood_surface, map_gene_tree
    >>> from evoloom.families import species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2):0.5;"))
    >>> texts = ["((A_1,B_1),C_1);", "(((A_1,A_2),B_1),C_1);", "(A_1,C_1);"]
    >>> trees = [map_gene_tree(parse_newick(text), species) for text in texts]
    >>> families = GeneTreeSet(species, trees)
    >>> change = likelihood_surface(families, estimate_rates(families, uneven=False))[2]
    >>> int(change.argmax())  # the middle of the grid
    40
    """

    def axis(name: str) -> Floats:
        rate = getattr(fit.rates, name)
        low, high = fit.intervals[name] or (rate, rate)
        reach = np.clip(np.log(high / low), 0.05, 2) if high > low else 2
        return rate * np.exp(np.linspace(-reach, reach, 9))

    births, deaths = (a.ravel() for a in np.meshgrid(axis("birth"), axis("death")))
    limit = _MOST_EVENTS_SHOWN / families.species.duration

    def total(point: list[float]) -> float:
        rates = fit.rates._replace(birth=min(point[0], limit), death=min(point[1], limit))
        return float(families.log_likelihoods(rates, fit.smallest).sum())

    points = np.column_stack([births, deaths]).tolist()
    totals = parallel_map(total, points, progress, threads=True, portable=True)
    return births, deaths, np.array(totals) - fit.log_likelihood


def own_rates(genes: MappedTree, species: SpeciesTree, rates: Rates) -> Rates:
    """Of the rates that a family can have, those under which this one is most probable."""
    alone = GeneTreeSet(species, [genes])
    return max(rates.classes(), key=lambda one: alone.log_likelihoods(one, 0)[0])


class _Problem:
    """The likelihood over the named rates: the logarithm of each, but retention as it is."""

    def __init__(
        self, families: GeneTreeSet, names: Sequence[str], smallest: int, progress: Progress
    ) -> None:
        self.families, self.names, self.smallest = families, names, smallest
        self.progress, self.calls = progress, 0
        self.logged = np.array(names) != "retention"
        ends = {"retention": np.array([0.0, 1.0]), "shape": np.log(_SHAPES)}
        per_time = np.log(np.divide(_EVENTS, families.species.duration))
        self.lower, self.upper = np.transpose([ends.get(name, per_time) for name in names])

    def natural(self, point: Floats) -> dict[str, float]:
        values = np.where(self.logged, np.exp(point), point)
        return dict(zip(self.names, values.tolist(), strict=True))

    def scores(self, point: Floats) -> Floats:
        self.calls += 1
        self.progress(self.calls / (self.calls + 50))
        return self.families.log_likelihoods(Rates(**self.natural(point)), self.smallest)

    def maximize(self, starts: Floats, upper: Floats | None = None) -> Optimum:
        def means(points: Floats) -> Floats:
            """Per family, which keeps the first step of the search modest."""
            return np.array([self.scores(point).mean() for point in points])

        return maximize(means, starts, self.lower, self.upper if upper is None else upper, keep=1)

    def described(self, best: Optimum, null_retention: float) -> RateFit:
        count, point = len(self.families.trees), best.point
        free = (point > self.lower + _STEP) & (point < self.upper - _STEP)
        modelled, robust = np.ones((2, point.size))
        modelled[free], robust[free] = sandwich_variances(
            self.scores, point, free, _STEP, _LEAST_INFORMATION
        )
        low, high = map(self.natural, wald_interval(point, np.sqrt(robust), self.lower, self.upper))
        p_value = 1.0 if "retention" in self.names else None
        if (point[~self.logged] > null_retention).any():
            without = self.maximize(point, np.where(self.logged, self.upper, null_retention))
            gain = 2 * count * (best.value - without.value) * (modelled / robust)[~self.logged][0]
            p_value = float(chdtrc(1, max(gain, 0)) / 2)  # one-sided
        least, most = self.natural(self.lower), self.natural(self.upper)
        return RateFit(
            Rates(**self.natural(point)),
            {n: (low[n], high[n]) if ok else None for n, ok in zip(self.names, free, strict=True)},
            best.value * count,
            self.smallest,
            best.converged,
            {name: (least[name], most[name]) for name in self.names},
            p_value,
            null_retention,
        )
