"""The likelihood of expression on gene trees, and its gradient.

Around an unknown optimum, the OU process on a dated tree gives the same differences between genes
as Brownian motion on a tree whose ages t become (1 − exp(−2βt)) / 2β. One pruning does for both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import exprel, log_softmax

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.parallel import parallel_map
from evoloom.expression.copies._pruning_kernels import UNKNOWN, prune_families
from evoloom.expression.copies.forest import GeneForest
from evoloom.expression.copies.measure import Copies

R = TypeVar("R")

LOG_SCALES = 0.55 * (np.arange(16) - 8.5)  # of a family's variance, over the usual
LINEAGE_SPREAD = 0.5  # the SD of the log of a species branch's variance about the clock's
LEAST_NOISE = 1e-8
# The parameters: √ρ; a copy's first step; ln β; ln ω, a species' own variance as a time; the log
# of counting noise; the log SD of families' scales; the slopes of their mean; and the log of each
# species branch's variance.
RATIO, STEP, PULL, OWN, COUNTING, SPREAD = range(6)
TREND, BRANCHES = slice(6, 10), slice(10, None)
_CENTRES = np.array([1, -0.5, 0, -2, -4, 0, 0, 0, 0, 0.0])
_WIDTHS = np.array([30, 0.7, 1.5, 2, 2, 1, 2, 2, 2, 2.0])  # of priors that keep a small fit finite
_NUDGE = 1e-6
_WEAKEST = 0.05  # the share of genes at which counting noise levels off
_LOT = 64_000  # the most nodes in one task; with fewer, threads queue for the interpreter


class Pruned(NamedTuple):
    """The outputs of `prune_families`."""

    totals: Floats
    chances: Floats
    slopes: Floats
    changes: Floats


def prune(
    starts: Ints,
    children: Ints,
    inputs: Floats,
    scales: Floats,
    log_priors: Floats,
    wanted: Ints | None = None,
) -> Pruned:
    """See `prune_families`. `changes` has a row for each `wanted` node."""
    slots, count = np.full(len(children), -1), 0 if wanted is None else wanted.size
    if wanted is not None:
        slots[wanted] = np.arange(count)
    shapes = (len(log_priors),), log_priors.shape, (4, len(children)), (2, count, scales.size)
    found = Pruned(*(np.empty(shape) for shape in shapes))
    prune_families(starts, children, inputs, scales, log_priors, slots, *found)
    return found


def remembered(ages: Floats, pull: float) -> Floats:
    """The variance, per unit of diffusion, that is left today of all change since these ages."""
    return ages * exprel(-2 * pull * ages)


@dataclass(frozen=True, eq=False)
class _Pieces:
    """The gene trees' branches, cut where the species split. Pieces that are alike share a `kind`.

    `branch`, `ages` and `faster` describe the kinds. A tip's own variance is a piece with no ages.
    """

    node: Ints
    kind: Ints
    branch: Ints
    ages: Floats
    faster: Bools
    own: Bools

    @classmethod
    def of(cls, forest: GeneForest, faster: Bools) -> "_Pieces":
        above, ages = forest.species.tree.parent, forest.species_ages
        tips, nodes = np.flatnonzero(forest.is_tip), np.flatnonzero(forest.parent >= 0)
        branch, young, count = forest.branch[nodes], forest.age[nodes], above.size - 1
        # The first kinds are the species' own variances and their whole branches.
        rows, kinds = [tips], [forest.branch[tips]]
        parts = [(np.arange(count), ages[:-1], ages[:-1], np.zeros(count, bool))]
        parts.append((np.arange(count), ages[:-1], ages[above[:-1]], np.zeros(count, bool)))
        while (going := young < forest.age[forest.parent[nodes]]).any():
            nodes, branch, young = nodes[going], branch[going], young[going]
            old = np.minimum(forest.age[forest.parent[nodes]], ages[above[branch]])
            odd = faster[nodes] | (young != ages[branch]) | (old != ages[above[branch]])
            known = sum(part[0].size for part in parts)
            rows.append(nodes)
            kinds.append(np.where(odd, known + np.cumsum(odd) - 1, count + branch))
            parts.append((branch[odd], young[odd], old[odd], faster[nodes[odd]]))
            branch, young = above[branch], old
        branch, young, old, fast = map(np.concatenate, zip(*parts, strict=True))
        own = np.arange(branch.size) < forest.species.tree.n_tips
        return cls(np.hstack(rows), np.hstack(kinds), branch, np.array([young, old]), fast, own)

    def _spans(self, point: Floats, kinds: slice) -> Floats:
        young, old = remembered(self.ages[:, kinds], np.exp(point[PULL]))
        return np.maximum(old - young, 1e-12) + np.exp(point[OWN]) * self.own[kinds]

    def shares(self, point: Floats, count: int) -> Floats:
        """Each kind's share of its species branch, of which there are `count`."""
        spans = self._spans(point, slice(None))
        return spans / (spans[:count] + spans[count : 2 * count])[self.branch]

    def clock(self, point: Floats, count: int) -> Floats:
        """The log of the species branches by the clock."""
        return np.log(self._spans(point, slice(2 * count)).reshape(2, count).sum(axis=0))


class Lot:
    """Some of the families, which one core prunes. `nodes` is where they lie in the forest."""

    def __init__(self, model: "FamilyLikelihood", families: slice, lasting: bool) -> None:
        whole, self.count = model.copies.forest, model.count
        self.nodes = slice(whole.starts[families.start], whole.starts[families.stop])
        self.forest = whole.part(families)
        self.pieces = _Pieces.of(self.forest, self.forest.after(lasting))
        self.values, self.noise = model.values[self.nodes], model.noise[self.nodes]
        self.weak, self.reach = model.weak[self.nodes], model.reach[self.nodes]
        self.traits, self.constant = model.traits[families], model.constant[families]

    def own(self, nodes: Ints) -> Ints:
        """Those of the forest's sorted `nodes` that lie here, by their places here."""
        first, last = np.searchsorted(nodes, [self.nodes.start, self.nodes.stop])
        return nodes[first:last] - self.nodes.start

    def _scales(self, point: Floats) -> tuple[Floats, Floats]:
        """Each family's deviates at the scales, and their log prior."""
        deviates = (LOG_SCALES - (self.traits @ point[TREND])[:, None]) / np.exp(point[SPREAD])
        return deviates, log_softmax(-(deviates**2) / 2, axis=1)

    def _rates(self, point: Floats) -> Floats:
        ratios = np.where(self.pieces.faster, point[RATIO] ** 2, 1)
        return np.exp(point[BRANCHES])[self.pieces.branch] * ratios

    def _inputs(self, point: Floats, kinds: Floats, added: Floats | None) -> Floats:
        inputs = np.empty((5, self.values.size))
        inputs[0], inputs[1] = self.values, self.noise + np.exp(point[COUNTING]) * self.weak
        inputs[2] = np.bincount(self.pieces.node, kinds[self.pieces.kind], self.values.size)
        inputs[3], inputs[4] = 0 if added is None else added[self.nodes], point[STEP] * self.reach
        return inputs

    def _prune(self, inputs: Floats, log_priors: Floats, wanted: Ints | None = None) -> Pruned:
        shape = self.forest.starts, self.forest.children
        found = prune(*shape, inputs, np.exp(LOG_SCALES), log_priors, wanted)
        return found._replace(totals=found.totals + self.constant)

    def at(self, point: Floats, added: Floats | None = None, wanted: Ints | None = None) -> Pruned:
        """As `FamilyLikelihood.at`, with the changes of the `wanted` among its `own` nodes."""
        kinds = self._rates(point) * self.pieces.shares(point, self.count)
        return self._prune(self._inputs(point, kinds, added), self._scales(point)[1], wanted)

    def objective(self, point: Floats, added: Floats | None) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        pieces, rates, gradient = self.pieces, self._rates(point), np.zeros(point.size)
        shares = pieces.shares(point, self.count)
        deviates, log_priors = self._scales(point)
        totals, chances, slopes, _ = self._prune(
            self._inputs(point, rates * shares, added), log_priors
        )
        by_share = np.bincount(pieces.kind, slopes[0, pieces.node], rates.size) * rates
        for index, moved in _nudged(point):
            gradient[index] = by_share @ (pieces.shares(moved, self.count) - shares) / _NUDGE
        gradient[BRANCHES] = np.bincount(pieces.branch, by_share * shares, self.count)
        gradient[RATIO] = 2 * (by_share * shares) @ pieces.faster / point[RATIO]
        gradient[STEP] = slopes[2] @ self.reach
        gradient[COUNTING] = np.exp(point[COUNTING]) * (slopes[1] @ self.weak)
        surprise = (chances - np.exp(log_priors)) * deviates
        gradient[SPREAD] = np.vdot(surprise, deviates)
        gradient[TREND] = surprise.sum(axis=1) @ self.traits / np.exp(point[SPREAD])
        return float(totals.sum()), gradient


def _nudged(point: Floats) -> list[tuple[int, Floats]]:
    """For the slopes by the two parameters that bend time, which are found by differences."""
    return [(index, point + _NUDGE * (np.arange(point.size) == index)) for index in (PULL, OWN)]


class FamilyLikelihood:
    """The model of `fit_family_rates`, as a function of one vector of parameters."""

    def __init__(self, copies: Copies, lasting: bool = False) -> None:
        forest, measured = copies.forest, copies.measured
        self.copies, self.count = copies, forest.species.size - 1
        levels, self.values = copies.levels(), np.nan_to_num(copies.values)
        self.noise = np.where(measured, copies.noise + LEAST_NOISE, UNKNOWN)
        weakest = np.quantile(self.values[measured], _WEAKEST)
        self.weak = measured / (1 + 2 ** np.minimum(self.values - weakest, 50))
        # Next to the pseudocount, a fold change moves the logarithm less.
        reach = np.maximum(1 - copies.pseudocount * 2.0**-levels, 0)
        self.reach = forest.is_copy * reach[forest.family]
        self.duplications = forest.per_family(forest.duplication)
        rank = (np.argsort(np.argsort(levels, kind="stable")) + 0.5) / levels.size - 0.5
        traits = np.c_[self.duplications > 0, np.log1p(self.duplications), rank, 4 * rank**2]
        self.traits = traits - traits.mean(axis=0)
        genes, missing = forest.per_family(measured), forest.per_family(forest.is_tip & ~measured)
        self.constant = (missing * np.log(UNKNOWN) - (genes - 1) * np.log(2 * np.pi)) / 2
        # A power of two of equal lots, so that no core waits for another's last one.
        count = 1 << (forest.parent.size // _LOT).bit_length()
        cuts = np.unique(forest.starts.searchsorted(np.linspace(0, forest.parent.size, count + 1)))
        self.lots = [Lot(self, families, lasting) for families in map(slice, cuts, cuts[1:])]

    def each(self, task: Callable[[Lot], R]) -> list[R]:
        """On this machine's cores: a step of a search is too short to send to a cluster."""
        return parallel_map(task, self.lots, threads=True)

    def _clock(self, point: Floats) -> Floats:
        return self.lots[0].pieces.clock(point, self.count)

    def start(self) -> Floats:
        """A clock, with the variance that families typically show."""
        forest, measured = self.copies.forest, self.copies.measured
        squares = measured * (self.values - self.copies.levels()[forest.family]) ** 2
        usual = np.median(forest.per_family(squares) / (forest.per_family(measured) - 1))
        return np.r_[_CENTRES, self._clock(_CENTRES) + np.log(2.5 * usual + 1e-4)]

    def sizes(self) -> Floats:
        """Roughly the inverse of each parameter's standard error, to scale a search by."""
        events, families = self.duplications.sum(), self.duplications.size
        weights = [events / 2, events, events / 100, events / 100, families / 50, families / 2]
        trend = (self.traits**2).sum(axis=0) / 2
        branches = np.concatenate([lot.pieces.branch[lot.pieces.kind] for lot in self.lots])
        return np.sqrt(np.r_[weights, trend, np.bincount(branches, minlength=self.count) / 20] + 2)

    def at(self, point: Floats, added: Floats | None = None) -> Pruned:
        """With the variance `added` to each branch. `totals` are the families' log-likelihoods."""
        totals, chances, slopes, changes = zip(
            *self.each(lambda lot: lot.at(point, added)), strict=True
        )
        return Pruned(np.hstack(totals), np.vstack(chances), np.hstack(slopes), changes[0])

    def penalty(self, point: Floats) -> tuple[float, Floats]:
        """The log prior and its gradient."""
        clock = self._clock(point)
        off = point[BRANCHES] - clock
        widths = np.r_[_WIDTHS, np.full(self.count, LINEAGE_SPREAD)]
        deviates = np.r_[point[: _CENTRES.size] - _CENTRES, off - off.mean()] / widths
        gradient = -deviates / widths
        for index, moved in _nudged(point):
            gradient[index] -= gradient[BRANCHES] @ (self._clock(moved) - clock) / _NUDGE
        return -deviates @ deviates / 2, gradient

    def objective(self, point: Floats, added: Floats | None = None) -> tuple[float, Floats]:
        """The penalised log-likelihood and its gradient."""
        parts = [self.penalty(point), *self.each(lambda lot: lot.objective(point, added))]
        values, gradients = zip(*parts, strict=True)
        return float(sum(values)), np.sum(gradients, axis=0)
