"""Which copies moved further than drift explains."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, gammaln, ndtr, ndtri, stdtr, stdtrit

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.progress import Progress, portion, silent
from evoloom.expression.copies._pruning_kernels import UNKNOWN
from evoloom.expression.copies.forest import GeneForest
from evoloom.expression.copies.likelihood import RATIO, FamilyLikelihood, Lot
from evoloom.expression.copies.rates import FamilyRates, maximise

SHIFT_VARIANCE = 100.0  # added to a branch that shifted, so that it tells nothing of the others
_SUSPECT = 0.02  # the p-value under which a copy is kept out of what drift is learned from
_ROUNDS, _MOST_SHIFTS = 3, 12  # of learning, and in one family
_WEAK = 0.3  # the share of families that have a null of their own
_ROUGHLY = 0.3  # the tolerance of a refit
_ENOUGH_CONTROLS, _MOST_CONTROLS = 500, 20_000
_FREEDOMS = np.array([2.5, 3, 4, 5, 7, 10, 15, 30, 100])
# A few real controls say little of the far tail, so these long-tailed ones join them.
_PRIOR_CONTROLS = stdtrit(5, 0.5 + (np.arange(50) + 0.5) / 100)
_SMALLEST_P = 1e-300


@dataclass(frozen=True, eq=False)
class ShiftedCopies:
    """The tests of `find_shifted_copies`, with an entry for each copy that can be tested.

    Attributes
    ----------
    nodes : (copies,) array
        The node of the forest at the lower end of the copy's first branch.
    changes : (copies,) array
        Its change on that branch in log₂, beyond the first step that all copies take.
    p_values, q_values : (copies,) array
        Two-sided, and after Benjamini and Hochberg.
    sister_chances : (copies,) array
        If one of the two copies shifted, the probability that it was the other.
    ratio : float
        The rate after a duplication over that elsewhere, without the shifted copies; at least 1.
    levels : (nodes,) array
        The estimated log₂ expression at every node, missing genes included.
    """

    nodes: Ints
    changes: Floats
    p_values: Floats
    q_values: Floats
    sister_chances: Floats
    ratio: float
    levels: Floats


@dataclass(frozen=True, eq=False)
class _Changes:
    """Branches, each judged by the rest of its family. `evidence` is a log Bayes factor."""

    sizes: Floats
    deviates: Floats
    evidence: Floats
    known: Bools

    @classmethod
    def of(cls, model: FamilyLikelihood, point: Floats, added: Floats, nodes: Ints) -> "_Changes":
        return cls.joined(model.each(lambda lot: cls.of_lot(lot, point, added, nodes)))

    @classmethod
    def joined(cls, parts: Iterable["_Changes"]) -> "_Changes":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @classmethod
    def of_lot(cls, lot: Lot, point: Floats, added: Floats, nodes: Ints) -> "_Changes":
        _, chances, _, (gaps, variances) = lot.at(point, added, own := lot.own(nodes))
        logs = np.log(np.maximum(chances, _SMALLEST_P))[lot.forest.family[own]]
        logs += (gaps**2 / variances + np.log(variances)) / 2
        weights = np.exp(logs - (largest := logs.max(axis=1))[:, None])
        weights /= (total := weights.sum(axis=1))[:, None]
        errors = np.sqrt(np.maximum(variances - added[lot.nodes][own, None], 1e-12))
        tails = (weights * ndtr(-np.abs(gaps) / errors)).sum(axis=1).clip(_SMALLEST_P, 0.5)
        known = variances[:, 0] < np.sqrt(UNKNOWN)
        return cls((weights * gaps).sum(axis=1), -ndtri(tails), largest + np.log(total), known)


def _controls(forest: GeneForest) -> Ints:
    """Branches of families that never duplicated or, if those are few, all far from a copy."""
    near = forest.is_copy | forest.duplication
    ordinary = (forest.parent >= 0) & ~near & ~near[forest.parent]
    single = ordinary & (forest.per_family(forest.duplication) == 0)[forest.family]
    nodes = np.flatnonzero(single if single.sum() >= _ENOUGH_CONTROLS else ordinary)
    return nodes[np.linspace(0, nodes.size - 1, min(nodes.size, _MOST_CONTROLS)).astype(int)]


class _Null:
    """How far ordinary branches go: as counted, and as Student's law extends that."""

    def __init__(self, deviates: Floats, weights: Floats) -> None:
        worth = weights.sum() / (weights @ weights) if weights.size else 1.0
        deviates = np.r_[deviates, _PRIOR_CONTROLS]
        order = np.argsort(deviates)
        weights = np.r_[weights * worth, np.ones(_PRIOR_CONTROLS.size)][order]
        weights /= weights.sum()
        self.ordered, self.tails = deviates[order], np.append(np.cumsum(weights[::-1])[::-1], 0)
        squares, variances = self.ordered**2, np.ones(_FREEDOMS.size)
        for _ in range(8):
            damped = squares[:, None] / (_FREEDOMS + squares[:, None] / variances)
            variances = np.maximum((_FREEDOMS + 1) * (weights @ damped), 1e-3)
        misfit = weights @ np.log1p(squares[:, None] / (variances * _FREEDOMS))
        height = gammaln((_FREEDOMS + 1) / 2) - gammaln(_FREEDOMS / 2)
        best = (height - np.log(_FREEDOMS * variances) / 2 - (_FREEDOMS + 1) / 2 * misfit).argmax()
        self.freedom, self.scale = _FREEDOMS[best], np.sqrt(variances[best])

    def p_values(self, deviates: Floats) -> Floats:
        counted = self.tails[np.searchsorted(self.ordered, deviates)]
        return np.maximum(counted, 2 * stdtr(self.freedom, -deviates / self.scale)).clip(0, 1)


class _Tests:
    """The copies' branches, against ordinary ones of their kind and on their species branches.

    Tails are longer at tips, where one measurement can fail, and in families that are mostly off.
    """

    def __init__(self, model: FamilyLikelihood, point: Floats, nodes: Ints) -> None:
        forest, levels = model.copies.forest, model.copies.levels()
        self.model, self.point, self.nodes = model, point, nodes
        kinds = forest.is_tip + 2 * (levels < np.quantile(levels, _WEAK))[forest.family]
        controls, self.kinds, self.nulls = _controls(forest), kinds, dict[int, _Null]()
        usual = _Changes.of(model, point, np.zeros(kinds.size), controls)
        for kind in np.unique(kinds[nodes]):
            tested, alike = kinds[nodes] == kind, usual.known & (kinds[controls] == kind)
            places, size = forest.branch[controls[alike]], forest.species.size
            wanted = np.bincount(forest.branch[nodes[tested]], minlength=size) + 1
            weights = wanted[places] / (np.bincount(places)[places] + _PRIOR_CONTROLS.size)
            self.nulls[kind] = _Null(usual.deviates[alike], weights)

    def at(self, ratio: float, added: Floats) -> tuple[_Changes, Floats]:
        point = self.point.copy()
        point[RATIO] = np.sqrt(ratio)

        def test(lot: Lot) -> tuple[_Changes, Floats]:
            found = _Changes.of_lot(lot, point, added, self.nodes)
            kinds, p_values = self.kinds[lot.nodes][lot.own(self.nodes)], np.empty(found.sizes.size)
            for kind, null in self.nulls.items():
                p_values[kinds == kind] = null.p_values(found.deviates[kinds == kind])
            return found, p_values

        changes, p_values = zip(*self.model.each(test), strict=True)
        return _Changes.joined(changes), np.concatenate(p_values)

    def search(self, ratio: float, progress: Progress) -> tuple[_Changes, Floats, Floats, Floats]:
        """Set aside each family's strongest suspect and test the rest again, until none is left.

        Returns the changes, their p-values, the sisters' chances and the variances added.
        """
        forest, nodes = self.model.copies.forest, self.nodes
        added, rivals = np.zeros(forest.parent.size), np.zeros(nodes.size)
        evidence = np.full(added.size, -np.inf)  # a sister without data explains nothing
        for done in range(_MOST_SHIFTS + 1):
            progress(done / (_MOST_SHIFTS + 1))
            (found, p_values), drifting = self.at(ratio, added), added[nodes] == 0
            evidence[nodes] = found.evidence
            rivals[drifting] = expit(evidence[forest.sisters(nodes)] - found.evidence)[drifting]
            if not (new := np.flatnonzero(drifting & (p_values < _SUSPECT))).size:
                break
            ranked = nodes[new[np.argsort(-found.evidence[new], kind="stable")]]
            added[ranked[np.unique(forest.family[ranked], return_index=True)[1]]] = SHIFT_VARIANCE
        return found, p_values, rivals, added

    def usual_ratio(self, added: Floats, most: float, progress: Progress) -> float:
        """The rate, from 1 to `most`, at which all but the small p-values are spread evenly."""
        from scipy.optimize import brentq

        @cache
        def excess(log_ratio: float) -> float:
            progress(1.0)
            p_values = self.at(np.exp(log_ratio), added)[1]
            return float((p_values[p_values > _SUSPECT] - (1 + _SUSPECT) / 2).sum())

        if most <= 1 or excess(0.0) >= 0:
            return 1.0
        if excess(top := float(np.log(most))) <= 0:
            return most
        return float(np.exp(brentq(excess, 0.0, top, xtol=0.03)))


def find_shifted_copies(rates: FamilyRates, progress: Progress = silent) -> ShiftedCopies:
    """Test the first branch of each copy for a change beyond drift.

    The rest of its family gives a copy's expected level and the family's scale. How often drift
    goes so far is learned from the branches of single-copy genes, so long tails are no discovery.
    Nor is a rise of the rate in all copies: that is learned from the bulk of the copies.

    Parameters
    ----------
    rates : FamilyRates
        From `fit_family_rates`.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    ShiftedCopies
        Each copy's `nodes`, `changes`, `p_values` and `q_values`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import expression as ex
    >>> rng = np.random.default_rng(1)
    >>> truth = ex.simulate_copies(ex.simulate_forest(200, rng), rng, shifted_share=0.1, shift=5)
    >>> found = ex.find_shifted_copies(ex.fit_family_rates(truth.copies))
    >>> bool(truth.shifts[found.nodes[found.p_values.argmin()]])
    True
    """
    from scipy.stats import false_discovery_control

    model, point = rates.likelihood, rates.optimum.point
    nodes, ratio = np.flatnonzero(model.copies.forest.is_copy), 1.0
    nodes = nodes[_Changes.of(model, point, np.zeros(model.values.size), nodes).known]
    tests = _Tests(model, point, nodes)
    for done in range(_ROUNDS):
        part = portion(progress, done / (_ROUNDS + 1), (done + 1) / (_ROUNDS + 1))
        added = tests.search(ratio, portion(part, 0, 0.5))[3]
        if done == 1:  # shifts have also swollen the noise and the families' scales
            refitted = maximise(model, point, added, _ROUGHLY, portion(part, 0.5, 1))
            tests = _Tests(model, refitted.point, nodes)
        ratio = tests.usual_ratio(added, rates.ratio, part)
    found, p_values, rivals, added = tests.search(
        ratio, portion(progress, 1 - 1 / (_ROUNDS + 1), 1)
    )
    q_values = false_discovery_control(p_values) if nodes.size else p_values
    levels = model.at(tests.point, added).slopes[3]
    return ShiftedCopies(nodes, found.sizes, p_values, q_values, rivals, ratio, levels)
