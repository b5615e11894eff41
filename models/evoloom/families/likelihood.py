"""Gene trees' probability under duplication, loss, transfer and WGD (Arvestad et al. 2009)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.parallel import parallel_map
from evoloom.families._likelihood_kernels import (
    duplication_loss,
    transfer_generating,
    with_transfer,
)
from evoloom.families.birth_death import kendall
from evoloom.families.gene_trees import MappedTree
from evoloom.families.species import SpeciesTree
from evoloom.numerics.markov import gamma_rates

MAX_CELLS = 40_000_000
USUAL_CUT = 4  # programs such as OrthoFinder make no tree of fewer genes
STEPS = 40  # Runge–Kutta steps from the tips to the top of the stem, at least
_POINTS, _RADIUS = 16, 0.2  # of the circle on which the law of a family's size is sampled
_NODES_A_TASK, _MOST_TASKS = 20_000, 16  # so that a task takes at least a few milliseconds

Workspace = tuple[Floats, Floats, Ints, Floats]


class Rates(NamedTuple):
    """The rates of a family's events, per gene and unit of the species tree's time.

    Attributes
    ----------
    birth, death, transfer : float
        Those of duplication, loss and transfer.
    retention : float, optional
        The chance that a WGD's extra copy is kept. It overrides that of every WGD.
    local_birth, local_death : float, optional
        They replace the others on the branches that bear a WGD, where there is no transfer.
    shape : float, optional
        With it the rates are means: each family multiplies them by a factor of its own, from a
        gamma law of this shape in four classes.
    """

    birth: float
    death: float
    transfer: float = 0.0
    retention: float | None = None
    local_birth: float | None = None
    local_death: float | None = None
    shape: float | None = None

    def classes(self) -> list["Rates"]:
        """The equally likely rates that a family can have."""
        if self.shape is None:
            return [self]
        names = ("birth", "death", "transfer", "local_birth", "local_death")
        given = {name: rate for name in names if (rate := getattr(self, name))}
        return [
            self._replace(shape=None, **{name: rate * factor for name, rate in given.items()})
            for factor in gamma_rates(self.shape).tolist()
        ]

    def by_branch(self, species: SpeciesTree) -> tuple[Floats, Floats]:
        """The rates of duplication and of loss on each branch."""
        local = species.is_wgd | np.append(species.is_wgd[species.tree.parent[:-1]], False)
        return (
            np.where(local, self.local_birth or self.birth, self.birth),
            np.where(local, self.local_death or self.death, self.death),
        )

    def kept(self, species: SpeciesTree) -> Floats:
        return (
            species.retention if self.retention is None else species.is_wgd * float(self.retention)
        )


@dataclass(frozen=True, eq=False)
class Recursion:
    """The duplication–loss recursion's terms, kept for the last family that it saw."""

    scores: Floats
    extinct: Floats
    doomed: Floats  # the same at each branch's lower end
    growth: Floats
    at_top: Floats
    by_lineages: Floats
    offset: Ints
    scale: Floats


@dataclass(frozen=True, eq=False)
class GeneTreeSet:
    """Gene trees in one species tree, packed for repeated evaluation.

    A probability is that of the rooted, unordered tree with genes named only by their species,
    summed over all reconciliations, from one gene at the top of the stem. Its cost is linear in
    the number of families and at most quadratic in a family's size.

    Attributes
    ----------
    species : SpeciesTree
        The dated species tree.
    trees : sequence of MappedTree
        One for each family.

    References
    ----------
    Arvestad et al. (2009).

    Examples
    --------
    >>> from evoloom.families import GeneTreeSet, Rates, map_gene_tree, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2):0.5;"))
    >>> genes = map_gene_tree(parse_newick("((A_1,B_1),C_1);"), species)
    >>> GeneTreeSet(species, [genes]).log_likelihoods(Rates(0.0, 0.2), 0).round(2).tolist()
    [-1.1]
    """

    species: SpeciesTree
    trees: Sequence[MappedTree]

    @cached_property
    def packed(self) -> tuple[Ints, Ints, Ints]:
        """Where each family's nodes start, and the `children` and `lca` of all."""
        if not self.trees:
            raise InputError("There are no gene trees to reconcile.")
        starts = np.cumsum([0, *(len(tree.lca) for tree in self.trees)])
        children = np.concatenate([tree.children for tree in self.trees])
        return starts, children, np.concatenate([tree.lca for tree in self.trees])

    @cached_property
    def _twins(self) -> Array:
        return np.concatenate([tree.twins for tree in self.trees])

    def _nodes_of(self, piece: slice) -> tuple[Array, Array, Array, Array]:
        starts, children, lca = self.packed
        return starts[piece.start : piece.stop + 1], children, lca, self._twins

    @property
    def smallest(self) -> int:
        """The fewest genes that a family seems to have needed to be collected, up to four."""
        return min(USUAL_CUT, int(np.diff(self.packed[0]).min() + 1) // 2)

    def sample(self, count: int) -> "GeneTreeSet":
        """At most `count` of the families, evenly spaced in order of size."""
        if len(self.trees) <= count:
            return self
        by_size = np.argsort(np.diff(self.packed[0]), kind="stable")
        picked = by_size[((np.arange(count) + 0.5) * by_size.size / count).astype(int)]
        return GeneTreeSet(self.species, [self.trees[place] for place in np.sort(picked)])

    def pieces(self, effort: float = 1.0) -> list[slice]:
        """Runs of families that are each worth a task, at this `effort` for each node."""
        starts = self.packed[0]
        count = 2 ** int(np.log2(np.clip(effort * starts[-1] / _NODES_A_TASK, 1, _MOST_TASKS)))
        ends = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1)))
        return [slice(*pair) for pair in pairwise(ends.tolist())]

    def workspace(self) -> Workspace:
        """Room for the recursion's terms for any one of the families."""
        depth = int(self.species.level.max()) + 2
        check_limit(
            depth * self._lineages, MAX_CELLS, "Terms for one gene tree", "Split the family."
        )
        return (
            np.empty((self._nodes, depth)),
            np.empty((depth, self._lineages)),
            np.empty(self._nodes + 1, np.int64),
            np.empty(self._nodes),
        )

    @cached_property
    def _nodes(self) -> int:
        return max(len(tree.lca) for tree in self.trees)

    @cached_property
    def _lineages(self) -> int:
        return max(int(tree.tree.sizes().sum()) for tree in self.trees)

    def recursion(self, rates: Rates, barred: int = -1) -> Recursion:
        species, kept = self.species, rates.kept(self.species)
        survives, grows = kendall(*rates.by_branch(species), species.tree.length)
        grows = np.minimum(grows, 1 - 1e-15)
        doomed, extinct = (
            column[:, 0].real.copy() for column in _generating(species, rates, np.zeros(1))
        )
        growth = grows / (1 - grows * doomed)
        single = survives * (1 - grows) / (1 - grows * doomed) ** 2
        scores = np.empty(len(self.trees))
        # Writable parents, as `expected_events` passes, so that the kernel is compiled once.
        shape = species.tree.parent.copy(), species.children, species.level, kept

        def score(piece: slice) -> Workspace | None:
            own, work = self._nodes_of(piece), self.workspace()
            terms = extinct, single, growth
            arrays = *own, barred, *shape, *terms, *work, scores[piece]
            duplication_loss(*arrays)
            return work if piece.stop == scores.size else None

        work = parallel_map(score, self.pieces(), threads=True)[-1]
        assert work is not None
        return Recursion(scores, extinct, doomed, growth, *work)

    def integrate(self, rates: Rates, barred: int = -1, steps: int = STEPS) -> Floats:
        """Unconditioned log-likelihoods from the differential equations, which allow transfer."""
        grid = _Grid.of(self.species, rates, steps)
        extinct = grid.generating(self.species, rates, np.zeros(1))[1]
        check_limit(
            self._nodes * extinct.size,
            MAX_CELLS,
            "Terms for one gene tree",
            "Split the family, or allow no transfer.",
        )
        scores, known = np.empty(len(self.trees)), (barred, *_process(self.species, rates))

        def score(piece: slice) -> None:
            own, stages = (
                self._nodes_of(piece),
                np.zeros((self._nodes, extinct.size)),
            )
            arrays = *own, *known, *grid.arrays, extinct, stages, scores[piece]
            with_transfer(*arrays)

        megabytes = 8e-6 * self._nodes * extinct.size
        parallel_map(score, self.pieces(extinct.size / 30), threads=True, megabytes=megabytes)
        return scores

    def log_likelihoods(self, rates: Rates, smallest: int = 1) -> Floats:
        """For each family, given that it has at least `smallest` genes (0 for no condition)."""
        classes = rates.classes()
        each = [self.integrate(r) if r.transfer else self.recursion(r).scores for r in classes]
        scores: Floats = np.logaddexp.reduce(each) - np.log(len(classes))
        if not smallest:
            return scores
        too_small = np.mean([size_law(self.species, r)[:smallest].sum() for r in classes])
        return scores - np.log(max(1 - too_small, 1e-12))


def size_law(species: SpeciesTree, rates: Rates) -> Floats:
    """The probability that a family has 0 (it is extinct) to 5 genes in all species together.

    Parameters
    ----------
    species : SpeciesTree
        From `species_tree`.
    rates : Rates
        Per gene and unit of the species tree's time.

    Returns
    -------
    ndarray, shape (6,)
        Entry n is the chance of n genes.

    Examples
    --------
    >>> from evoloom.families import Rates, single_lineage, size_law
    >>> size_law(single_lineage(1.0), Rates(1.0, 1.0))[:3].round(3).tolist()
    [0.5, 0.25, 0.125]
    """
    circle = _RADIUS * np.exp(-2j * np.pi * np.arange(_POINTS // 2 + 1) / _POINTS)
    if rates.transfer:
        values = _Grid.of(species, rates, STEPS).generating(species, rates, circle)[0]
    else:
        values = _generating(species, rates, circle)[1][-1]
    return np.fft.irfft(values)[:6] / _RADIUS ** np.arange(6)


def speciation_posteriors(genes: MappedTree, species: SpeciesTree, rates: Rates) -> Floats:
    """For each gene node, the exact probability that it is a speciation (0 at tips).

    Parameters
    ----------
    genes : MappedTree
        From `map_gene_tree`.
    species : SpeciesTree
        From `species_tree`.
    rates : Rates
        Per gene and unit of the species tree's time.

    Returns
    -------
    ndarray, shape (nodes,)
        Probabilities, in the order of the nodes of `genes.tree`.

    References
    ----------
    Arvestad et al. (2009).

    Examples
    --------
    >>> from evoloom.families import Rates, map_gene_tree, speciation_posteriors, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2):0.5;"))
    >>> genes = map_gene_tree(parse_newick("((A_1,B_1),(A_2,C_1));"), species)
    >>> speciation_posteriors(genes, species, Rates(0.3, 0.2))[4:].round(1).tolist()
    [1.0, 1.0, 0.0]
    """
    one = GeneTreeSet(species, [genes])

    def score(barred: int) -> float:
        return float(
            (
                one.integrate(rates, barred)
                if rates.transfer
                else one.recursion(rates, barred).scores
            )[0]
        )

    whole, found = score(-1), np.zeros(genes.tree.n_nodes)
    for node in range(genes.tree.n_tips, found.size):
        if rates.transfer or genes.lca[node] not in genes.lca[genes.children[node]]:
            found[node] = -np.expm1(min(score(node) - whole, 0))
    return found


def _generating(species: SpeciesTree, rates: Rates, points: Array) -> tuple[Array, Array]:
    """E[sⁿ] for the n descendants of a gene at each branch's two ends; s = 0 gives extinction."""
    survives, grows = kendall(*rates.by_branch(species), species.tree.length)
    lower, top = np.empty((2, species.size, points.size), points.dtype)
    kept, grows = rates.kept(species), np.minimum(grows, 1 - 1e-15)
    for node, (y, z) in enumerate(species.children.tolist()):
        lower[node] = points
        if y >= 0:
            lower[node] = top[y] * (top[z] if z >= 0 else 1 - kept[node] + kept[node] * top[y])
        top[node] = 1 - survives[node] * (1 - lower[node]) / (1 - grows[node] * lower[node])
    return lower, top


@dataclass(frozen=True, eq=False)
class _Grid:
    """Steps through the epochs between species nodes, as `with_transfer` takes them."""

    widths: Floats
    spread: Floats  # the rate of transfer to each other branch
    opening: Ints
    living: Ints
    bounds: Ints

    @property
    def arrays(self) -> tuple[Floats, Floats, Ints, Ints, Ints]:
        return self.widths, self.spread, self.opening, self.living, self.bounds

    @classmethod
    def of(cls, species: SpeciesTree, rates: Rates, steps: int) -> "_Grid":
        species.require_clock()
        total = rates.birth + rates.death + rates.transfer
        check_limit(total * species.duration, 200, "Events per lineage", "Lower the rates.")
        longest = min(species.duration / steps, 0.25 / max(total, 1e-9))
        tips = species.tree.n_tips
        nodes = sorted(range(tips, species.size), key=lambda node: -species.bottom[node])
        times = [species.duration, *species.bottom[nodes], 0.0]
        alive, rows = list(range(tips)), list[tuple[float, float, int, list[int]]]()
        for node, (later, earlier) in zip([*nodes, -1], pairwise(times), strict=True):
            count = int(np.ceil((later - earlier) / longest - 1e-9))
            spread = rates.transfer / (len(alive) - 1) if len(alive) > 1 else 0.0
            rows += [((later - earlier) / max(count, 1), spread, -1, alive)] * count
            if node >= 0:
                below = list(species.tree.children[node])
                rows.append((0.0, 0.0, node, species.children[node, : len(below)].tolist()))
                alive = [*(branch for branch in alive if branch not in below), node]
        widths, spreads, opening, living = zip(*rows, strict=True)
        bounds = np.cumsum([0, *map(len, living)])
        return cls(
            np.array(widths), np.array(spreads), np.array(opening), np.concatenate(living), bounds
        )

    def generating(self, species: SpeciesTree, rates: Rates, points: Array) -> tuple[Array, Floats]:
        """E[sⁿ] at the top of the stem, and its value at every stage for the last point."""
        now, stages = (
            np.tile(points.astype(complex)[:, None], species.size),
            np.zeros(4 * self.living.size),
        )
        _, kept, birth, death = _process(species, rates)
        transfer_generating(kept, birth, death, *self.arrays, now, stages)
        return now[:, -1], stages


def _process(species: SpeciesTree, rates: Rates) -> tuple[Ints, Floats, float, float]:
    return species.children, rates.kept(species), float(rates.birth), float(rates.death)
