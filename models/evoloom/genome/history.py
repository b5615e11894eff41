"""The history of a whole genome: speciations, WGDs and small-scale duplications.

Times are in pairwise Ks, so two genes that parted at age t have a Ks of t.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from string import ascii_uppercase

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.families.history import DUPLICATION, GENE, LOSS, WGD, Histories, simulate_families
from evoloom.families.species import SpeciesTree, Wgd, species_tree
from evoloom.genome._history_kernels import fractionate, link_segments
from evoloom.polyploidy import History, LossModel
from evoloom.retention import Hazard
from evoloom.trees import Tree, random_tree, reorder_tips
from evoloom.trees.pruning import evolve_states

DURATION = 2.0
FOCAL, OUTGROUP = "A", "Out"
MAX_PAIRS = 2_000_000
_CROWN = 0.45  # the ingroup's age over the root's


@dataclass(frozen=True)
class Polyploidy:
    """WGDs in the focal species' ancestry, and how their copies are lost: at `rate` × `model`.

    Attributes
    ----------
    ages : sequence of float
        The age of each WGD, in Ks.
    model : LossModel
        What becomes of each pair.
    rate : float
        The basic rate of loss, per Ks.
    """

    ages: Sequence[float]
    model: LossModel
    rate: float


@dataclass(frozen=True, eq=False)
class Genome:
    """Every family's history. Arrays have an entry for each of `families`' segments.

    `parent` counts across families. The focal species is tip 0, and the outgroup the last.

    Attributes
    ----------
    tree : Tree
        The species tree, in Ks.
    families : Histories
        Every event in every family.
    copy_numbers : array (families, species)
        The living genes.
    family, species, names : array (genes,)
        Each living gene's family, tip and name.
    wgd_ages : tuple of float
        In Ks, youngest first.
    """

    tree: Tree
    families: Histories
    parent: Ints
    wgd_ages: tuple[float, ...]  # youngest first

    @cached_property
    def homoeolog(self) -> Ints:
        """2 × pair + subgenome on the lineages that the youngest WGD doubled, and −1 elsewhere."""
        run, copies = self.families, np.full(self.parent.size, -1, np.int32)
        if self.wgd_ages:
            never = np.full((run.species.size, 2 * np.count_nonzero(run.event == WGD)), np.inf)
            youngest, exists = int(np.argmax(run.species.is_wgd)), np.ones(copies.size, bool)
            fractionate(*_columns(run), youngest, never, exists, copies)
        return copies

    @cached_property
    def genes(self) -> Ints:
        """The segments that are living genes. A gene's number is its place here."""
        return np.flatnonzero(self.families.event == GENE)

    @cached_property
    def family(self) -> Ints:
        sizes = np.diff(np.searchsorted(self.genes, self.families.starts))
        return np.arange(sizes.size).repeat(sizes)

    @cached_property
    def species(self) -> Ints:
        return self.families.branch[self.genes].astype(np.int64)

    @cached_property
    def copy_numbers(self) -> Ints:
        """(families, species)."""
        shape = len(self.families), self.tree.n_tips
        cells = self.family * shape[1] + self.species
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    @cached_property
    def names(self) -> Array:
        """Species, family and copy, as in `A_12_2`."""
        return self.names_of(np.arange(self.genes.size))

    @cached_property
    def _copy(self) -> Ints:
        cells = self.family * self.tree.n_tips + self.species
        order, copy = np.argsort(cells, kind="stable"), np.empty_like(cells)
        copy[order] = np.arange(1, cells.size + 1) - np.searchsorted(cells[order], cells[order])
        return copy

    def names_of(self, genes: Ints) -> Array:
        """The `names` of a few genes, without making the others."""
        columns = (one[genes].ravel().tolist() for one in (self.species, self.family, self._copy))
        tips, parts = self.tree.names, zip(*columns, strict=True)
        names = [f"{tips[tip]}_{family + 1}_{number}" for tip, family, number in parts]
        return np.array(names, str).reshape(genes.shape)

    def ancestry(self, genes: Ints) -> Bools:
        """Which segments lead to any of these genes."""
        reached = np.zeros(self.parent.size + 1, bool)
        reached[-1], frontier = True, self.genes[genes]
        while frontier.size:
            reached[frontier] = True
            frontier = self.parent[frontier]
            frontier = frontier[~reached[frontier]]
        return reached[:-1]

    def single_copies(self, most: int) -> Ints:
        """(species, families): the genes of up to `most` families with one in every species."""
        families = np.flatnonzero((self.copy_numbers == 1).all(axis=1))[:most]
        genes = np.searchsorted(self.family, families) + np.arange(self.tree.n_tips)[:, None]
        return np.take_along_axis(genes, np.argsort(self.species[genes], axis=0), axis=0)

    def orthologs(self, most: int) -> Ints:
        """(2, families): up to `most` founders' genes in the focal species and the outgroup."""
        founder, first = self.families.born[self.genes] <= 0, np.full((2, len(self.families)), -1)
        for side, tip in zip(first, (0, self.tree.n_tips - 1), strict=True):
            own = np.flatnonzero(founder & (self.species == tip))
            own = own[np.diff(self.family[own], prepend=-1) > 0]
            side[self.family[own]] = own
        return first[:, (first >= 0).all(axis=0)][:, :most]

    def members(self, family: int) -> Ints:
        return np.arange(*np.searchsorted(self.family, [family, family + 1]))

    def age(self, segments: Ints) -> Floats:
        return DURATION - self.families.time[segments]

    def duplications(self) -> Ints:
        """The segments that end in a duplication of which the focal species keeps both sides."""
        lineages = np.flatnonzero(self.ancestry(np.flatnonzero(self.species == 0)))
        above = self.parent[lineages]  # sisters are neighbours
        return above[1:][(above[1:] == above[:-1]) & (above[1:] >= 0)].astype(np.int64)

    def pair_count(self) -> int:
        copies = self.copy_numbers[:, 0]
        return int(copies @ (copies - 1)) // 2

    def paralog_pairs(self) -> Ints:
        """(2, pairs): every two genes of one family in the focal species."""
        remedy = "Lower the duplication rate or the number of families."
        check_limit(self.pair_count(), MAX_PAIRS, "Pairs of paralogs", remedy)
        focal = np.flatnonzero(self.species == 0)
        family, pairs = self.family[focal], [np.empty((2, 0), np.int64)]
        for gap in range(1, self.copy_numbers[:, 0].max()):
            first = np.flatnonzero(family[gap:] == family[:-gap])
            pairs.append(focal[np.array([first, first + gap])])
        found = np.hstack(pairs)
        return found[:, np.lexsort(found[::-1])]

    def common_ancestors(self, pairs: Ints) -> Ints:
        """The segment at whose end each pair of genes, of one family, parted."""
        first, second = self.genes[pairs]
        while (first != second).any():
            first, second = (
                np.where(first > second, self.parent[first], first),
                np.where(second > first, self.parent[second], second),
            )
        return first


@dataclass(frozen=True, eq=False)
class PackedGenome:
    """A `Genome` in a fifth of the space, to be kept or sent to another process.

    The order of a family's segments tells their parents, and the species tree dates all events
    but duplications and losses, whose `times` are kept.
    """

    tree: Tree
    species: SpeciesTree
    wgd_ages: tuple[float, ...]
    starts: Ints
    event: Ints
    branch: Ints
    times: Floats

    def __len__(self) -> int:
        return self.starts.size - 1

    def unpack(self, families: int | None = None) -> Genome:
        """The whole genome, or its first `families`."""
        starts = self.starts[: (families or len(self)) + 1].copy()
        size = starts[-1]
        event, branch = self.event[:size].copy(), self.branch[:size].astype(np.int32)
        (within, parent), (time, born) = np.empty((2, size), np.int32), np.empty((2, size))
        run = Histories(self.species, starts, within, event, branch, time, born)
        link_segments(*_columns(run), self.times.copy(), self.species.bottom.copy(), parent)
        return Genome(self.tree, run, parent, self.wgd_ages)


def _columns(run: Histories) -> tuple[Ints, Ints, Ints, Ints, Floats, Floats]:
    return run.starts, run.parent, run.event, run.branch, run.time, run.born


def draw_species(count: int, root_age: float, rng: np.random.Generator) -> Tree:
    """An outgroup and a Yule ingroup, whose youngest split leads to the focal species.

    Split times are moved halfway to even spacing, so that no branch is too short to see.

    Parameters
    ----------
    count : int
        The species, with the outgroup.
    root_age : float
        In pairwise Ks.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    Tree
        Its tips are A, which is the focal species, B and so on by distance from it, and Out.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import genome
    >>> list(genome.draw_species(4, 1.0, np.random.default_rng(1)).tip_names)
    ['A', 'B', 'C', 'Out']
    """
    ingroup = random_tree("yule", count - 1, rng, height=1.0)
    tips, heights = ingroup.n_tips, ingroup.heights()
    rank = np.argsort(np.argsort(heights[tips:])) + 1
    heights = _CROWN * root_age * np.append(np.zeros(tips), (heights[tips:] + rank / rank.size) / 2)
    focal = int(np.argmin(heights[ingroup.parent[:tips]]))
    closeness = ingroup.distances()[focal]
    letters = [ascii_uppercase[k] for k in np.argsort(np.argsort(closeness, kind="stable"))]
    root = ingroup.n_nodes + 1
    parent, heights = np.r_[ingroup.parent[:-1], root, root, -1], np.r_[heights, 0, root_age]
    length = np.append((heights[parent] - heights)[:-1], np.nan)
    tree = Tree.from_parents(parent, length, [*letters, *[""] * (tips - 1), OUTGROUP, ""])
    return reorder_tips(tree, [*sorted(letters), OUTGROUP])


def dated_species(tree: Tree, wgd_ages: Sequence[float] = ()) -> SpeciesTree:
    """The tree under a stem that starts at `DURATION`, with WGDs above the focal species."""
    heights, wgds = tree.heights(), []
    tops = np.append(heights[tree.parent[:-1]], DURATION)
    for age in wgd_ages:
        node = 0
        while tops[node] <= age:
            node = int(tree.parent[node])
        position = (tops[node] - age) / (tops[node] - heights[node])
        wgds.append(Wgd(tree.clade(node), 1.0, float(np.clip(position, 1e-6, 1 - 1e-6))))
    return species_tree(tree, DURATION - heights[-1], wgds)


def simulate_genome(
    tree: Tree,
    birth: float,
    hazard: Hazard,
    polyploidy: Polyploidy,
    families: int,
    rng: np.random.Generator,
) -> Genome:
    """Grow `families` from one essential gene each, down a tree from `draw_species`.

    Every gene duplicates at rate `birth`, and the new copy is lost at the `hazard` of its age. A
    WGD doubles every gene; each pair then follows the polyploid loss model, in each lineage apart.

    Parameters
    ----------
    tree : Tree
        The dated species tree.
    birth : float
        Small-scale duplications per gene and unit Ks.
    hazard : Hazard
        The law of their loss.
    polyploidy : Polyploidy
        The WGDs.
    families : int
        The ancestral genes.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    Genome
        Every family's history.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import genome, polyploidy, retention
    >>> rng = np.random.default_rng(1)
    >>> tree, loss = genome.draw_species(4, 1.0, rng), retention.exponential_loss(10)
    >>> wgd = genome.Polyploidy([0.6], polyploidy.duplication_model(), 1.0)
    >>> history = genome.simulate_genome(tree, 0.2, loss, wgd, 200, rng)
    >>> history.copy_numbers.mean(axis=0).round(1)  # the outgroup, last, missed the WGD
    array([1.4, 1.4, 1.4, 1. ])
    """
    return simulate_packed(tree, birth, hazard, polyploidy, families, rng).unpack()


def simulate_packed(
    tree: Tree,
    birth: float,
    hazard: Hazard,
    polyploidy: Polyploidy,
    families: int,
    rng: np.random.Generator,
) -> PackedGenome:
    """As `simulate_genome`, with the result packed."""
    ages = sorted(polyploidy.ages)
    if any(older - younger < 0.01 for younger, older in pairwise([0, *ages, DURATION])):
        raise InputError(
            f"WGDs must be at least 0.01 apart, and between Ks 0 and {DURATION:g}. Move one."
        )
    species = dated_species(tree, ages)
    run = simulate_families(species, birth, hazard, families, rng, essential=True)
    exists, homoeolog = np.ones(run.event.size, bool), np.empty(run.event.size, np.int32)
    for wgd in np.flatnonzero(species.is_wgd)[::-1].tolist():
        pairs = np.count_nonzero(exists & (run.event == WGD) & (run.branch == wgd))
        losses = _loss_times(species, wgd, polyploidy, int(pairs), rng)
        fractionate(*_columns(run), wgd, losses, exists, homoeolog)
    kept = np.flatnonzero(exists)
    event, branch = run.event[kept], run.branch.astype(np.min_scalar_type(species.size))[kept]
    times = run.time[kept.compress((event == DUPLICATION) | (event == LOSS))]
    starts = np.searchsorted(kept, run.starts)
    return PackedGenome(tree, species, tuple(ages), starts, event, branch, times)


def _loss_times(
    species: SpeciesTree, wgd: int, polyploidy: Polyploidy, pairs: int, rng: np.random.Generator
) -> Floats:
    """(branches, 2 × pair + subgenome): when that copy is lost there, or infinity."""
    model, below = polyploidy.model, np.array(species.ancestor[wgd]) == wgd
    below[wgd] = False
    span = polyploidy.rate * species.tree.length * below
    history = History(model, species.tree.replace(length=span))
    states = evolve_states(history.tree, history.transitions(), history.origin(), pairs, rng)
    present = model.present[states].reshape(species.size, -1)
    branch, copy = np.nonzero(present[species.tree.parent[:-1]] & ~present[:-1])
    leaving = -history.rates()[0, model.start, model.start]
    wait = -np.log1p(rng.random(branch.size) * np.expm1(-leaving * span[branch])) / leaving
    times = np.full(present.shape, np.inf)
    times[branch, copy] = species.top[branch] + wait / polyploidy.rate
    return times
