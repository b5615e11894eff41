"""Reconciled gene trees in shared arrays, with an age for every node."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.families import DatedGeneTree, SpeciesTree
from evoloom.families.history import DUPLICATION, WGD
from evoloom.families.rearrangement import TYPICAL_SITES
from evoloom.trees import Tree

MAX_NODES = 4_000_000
TREES_IN_LOT = 200
_ONE_CHANGE = 1 / TYPICAL_SITES  # added to lengths, so that no substitutions do not mean no time
_OLDEST = 0.98  # of the way to the node above: where a duplication without lengths is put


@dataclass(frozen=True, eq=False)
class GeneForest:
    """Families side by side, each with its tips first and its root last. `gene_forest` builds it.

    Attributes
    ----------
    species : SpeciesTree
        The tree in which they evolved.
    species_ages : (species nodes,) array
        With the tips at 0 and the root at 1.
    families : (families,) array of str
        Their names.
    starts : (families + 1,) array
        Where each family's nodes begin.
    parent, branch : (nodes,) array
        Each node's parent, −1 at a root, and the species branch on which it lies.
    age : (nodes,) array
        On the scale of `species_ages`.
    duplication, guessed : (nodes,) array of bool
        Whether it is a duplication, and one that had no branch lengths to date it.
    genes : (nodes,) array of str
        The name at each tip.
    """

    species: SpeciesTree
    species_ages: Floats
    families: Array
    starts: Ints
    parent: Ints
    branch: Ints
    age: Floats
    duplication: Bools
    guessed: Bools
    genes: Array

    @cached_property
    def children(self) -> Ints:
        """(nodes, 2), −1 at tips."""
        order = np.argsort(self.parent, kind="stable")[len(self.families) :]
        children = np.full((self.parent.size, 2), -1)
        children[self.parent[order[::2]]] = order.reshape(-1, 2)
        return children

    @cached_property
    def is_tip(self) -> Bools:
        return self.children[:, 0] < 0

    @cached_property
    def family(self) -> Ints:
        """Each node's family."""
        return np.repeat(np.arange(len(self.families)), np.diff(self.starts))

    @cached_property
    def is_copy(self) -> Bools:
        """Whether the branch above a node starts at a duplication."""
        return self.duplication[self.parent] & (self.parent >= 0)

    @cached_property
    def generations(self) -> list[Ints]:
        """The roots' children, then theirs, and so on."""
        found = [self.starts[1:] - 1]
        while (inner := found[-1][~self.is_tip[found[-1]]]).size:
            found.append(self.children[inner].ravel())
        return found[1:]

    def inherited(self, changes: Floats, kept: Floats | None = None) -> Floats:
        """At each node its own change, plus the part `kept` of what its parent has."""
        values = changes.astype(float)
        for nodes in self.generations:
            values[nodes] += values[self.parent[nodes]] * (1 if kept is None else kept[nodes])
        return values

    def after(self, lasting: bool) -> Bools:
        """The branches that start at a duplication and, if `lasting`, all below them."""
        return self.inherited(self.is_copy * 1.0) > 0 if lasting else self.is_copy

    def sisters(self, nodes: Ints) -> Ints:
        return self.children[self.parent[nodes]].sum(axis=1) - nodes

    def per_family(self, values: Array) -> Floats:
        """The sum over each family's nodes."""
        return np.add.reduceat(values, self.starts[:-1], dtype=float)

    def keep(self, families: Bools) -> "GeneForest":
        nodes = families[self.family]
        places = np.append(np.cumsum(nodes) - 1, -1)
        starts = np.append(0, np.cumsum(np.diff(self.starts)[families]))
        columns: list[Array] = [self.branch, self.age, self.duplication, self.guessed, self.genes]
        shape = self.families[families], starts, places[self.parent[nodes]]
        return GeneForest(self.species, self.species_ages, *shape, *(c[nodes] for c in columns))

    def part(self, families: slice) -> "GeneForest":
        """As `keep`, for a run of families, which needs no pass over the others."""
        starts = self.starts[families.start : families.stop + 1]
        nodes = slice(starts[0], starts[-1])
        columns: list[Array] = [self.branch, self.age, self.duplication, self.guessed, self.genes]
        shape = (
            self.families[families],
            starts - starts[0],
            (self.parent[nodes] - starts[0]).clip(-1),
        )
        return GeneForest(self.species, self.species_ages, *shape, *(c[nodes] for c in columns))

    def tree(self, family: int) -> Tree:
        """One family, with lengths in the species tree's unit. Its nodes keep their order."""
        nodes = np.arange(self.starts[family], self.starts[family + 1])
        spans = (self.age[self.parent[nodes]] - self.age[nodes]) * self.height
        parent = np.append(self.parent[nodes[:-1]] - nodes[0], -1)
        return Tree.from_parents(parent, np.append(spans[:-1], np.nan), self.genes[nodes].tolist())

    def clade(self, node: int) -> list[str]:
        """The genes at or below a node."""
        nodes = [node]
        for reached in nodes:
            nodes += [] if self.is_tip[reached] else self.children[reached].tolist()
        return [self.genes[tip] for tip in sorted(nodes) if self.is_tip[tip]]

    @cached_property
    def height(self) -> float:
        """The age of the species' root, in their tree's own unit."""
        tree = self.species.tree
        return _mean_heights(tree.children, tree.length.tolist())[-1]


def _mean_heights(children: Sequence[Sequence[int]], length: list[float]) -> list[float]:
    heights: list[float] = []
    for below in children:
        heights.append(sum([heights[child] + length[child] for child in below]) / (len(below) or 1))
    return heights


def level_ages(tree: Tree) -> Floats:
    """Ages from 1 at the root to 0 at the tips. Those of a dated tree keep their proportions."""
    heights, ages = _mean_heights(tree.children, tree.length.tolist()), np.ones(tree.n_nodes)
    for node in range(tree.root - 1, -1, -1):
        ages[node] = ages[tree.parent[node]] * heights[node] / (heights[node] + tree.length[node])
    return ages


def _duplications(genes: DatedGeneTree) -> list[bool]:
    """Those that left two copies in some species. Errors in a tree imply the others."""
    branch, tips = genes.branch.tolist(), genes.tree.n_tips
    species, real = [1 << tip for tip in branch[:tips]], [False] * tips
    for node, event in enumerate(genes.event.tolist()[tips:], tips):
        a, b = genes.tree.children[node]
        species.append(species[a] | species[b])
        nested = (real[a] and branch[a] == branch[node]) or (real[b] and branch[b] == branch[node])
        real.append(event in (DUPLICATION, WGD) and (nested or bool(species[a] & species[b])))
    return real


def _shares_below(
    tree: Tree, real: list[bool], ages: list[float]
) -> dict[int, tuple[float, float]]:
    """For each duplication, the mean age of the next speciations, and how far up from them it is.

    A clock holds only between the nodes on either side.
    """
    length = np.maximum(tree.length, 0).tolist()
    a, b = tree.children[-1]
    if real[a] or real[b]:  # a root's place along its branch is arbitrary
        heights, both = _mean_heights(tree.children, length), length[a] + length[b]
        length[a] = min(max((both + heights[b] - heights[a]) / 2, 0), both)
        length[b] = both - length[a]
    reach, floor, found = [0.0] * tree.n_nodes, ages.copy(), {}
    for node in filter(real.__getitem__, range(tree.n_tips, tree.root)):
        a, b = tree.children[node]
        reach[node] = (reach[a] + length[a] + reach[b] + length[b]) / 2
        floor[node] = (floor[a] + floor[b]) / 2
        share = (reach[node] + _ONE_CHANGE / 2) / (reach[node] + length[node] + _ONE_CHANGE)
        found[node] = floor[node], share
    return found


def _dated(
    genes: DatedGeneTree, real: list[bool], species_ages: list[float], above: list[int], timed: bool
) -> tuple[list[int], list[float], list[int]]:
    """Each node's species branch and age, and the top of its part; −1 above every speciation."""
    tree, branch, parent = genes.tree, genes.branch.tolist(), genes.tree.parent.tolist()
    ages = [species_ages[place] for place in branch]
    if not any(real):
        return branch, ages, [tree.root] * tree.n_nodes
    shares, tops = _shares_below(tree, real, ages) if timed else {}, [-1] * (tree.n_nodes + 1)
    for node in range(tree.root, -1, -1):
        older = parent[node]
        tops[node] = tops[older] if tops[older] >= 0 or real[node] else node
        if not real[node] or tops[node] < 0:
            continue
        if timed:
            floor, share = shares[node]
            ages[node] = max(floor + (ages[older] - floor) * share, ages[node])
        else:
            oldest = min(ages[older], species_ages[above[branch[node]]])
            ages[node] += _OLDEST * (oldest - ages[node])
        while branch[node] != branch[older] and ages[node] > species_ages[above[branch[node]]]:
            branch[node] = above[branch[node]]
    return branch, ages, tops[:-1]


def gene_forest(
    trees: Iterable[tuple[str, DatedGeneTree]], species: SpeciesTree, use_lengths: bool = True
) -> GeneForest:
    """Date reconciled gene trees on their species tree, and put them side by side.

    A speciation has its species' age. A duplication is placed between the nodes on either side by
    the gene tree's own lengths, or without them as early on its branch as it can be. It counts
    only if some species has both copies. One with no speciation above it has neither a date nor an
    outgroup, so it parts its family in two, named as in `OG7/1` and `OG7/2`.

    Parameters
    ----------
    trees : iterable of (str, DatedGeneTree)
        Each family's name and its tree, as from `evoloom.families.reconcile`.
    species : SpeciesTree
        From `evoloom.families.species_tree`, without WGDs. Its tips need not be level.
    use_lengths : bool
        If False, every duplication is as old as it can be.

    Returns
    -------
    GeneForest
        The families, and parts of families, that have two genes or more.

    Examples
    --------
    >>> from evoloom.expression import gene_forest
    >>> from evoloom.families import map_gene_tree, reconcile, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("(A:80,B:80);"))
    >>> genes = map_gene_tree(parse_newick("((A_1:1,A_2:1):3,B_1:4);"), species)
    >>> gene_forest([("OG1", reconcile(genes, species))], species).tree(0).newick(2)
    '((A_1:20,A_2:20):60,B_1:80);'
    """
    return joined([laid_out(trees, species, use_lengths)])


def laid_out(
    trees: Iterable[tuple[str, DatedGeneTree]], species: SpeciesTree, use_lengths: bool = True
) -> GeneForest | None:
    """One of the parts that are `joined` into a `gene_forest`; None if it has no family."""
    species_ages = level_ages(species.tree)
    clock = species_ages.tolist(), species.tree.parent.tolist()
    names, starts = list[str](), [0]
    rows: list[tuple[int, int, float, bool, bool, str]] = []
    for name, genes in trees:
        tree, real = genes.tree, _duplications(genes)
        timed = any(real) and use_lengths and tree.has_lengths and bool(tree.length[:-1].any())
        branch, ages, tops = _dated(genes, real, *clock, timed)
        parts: dict[int, list[int]] = {}
        for node, top in enumerate(tops):
            parts.setdefault(top, []).append(node)
        whole, parent = parts.pop(-1, None) is None, tree.parent.tolist()
        labels = [*tree.tip_names, *[""] * tree.n_tips]
        for number, nodes in enumerate((part for part in parts.values() if len(part) > 1), 1):
            place = {node: at for at, node in enumerate(nodes, len(rows))}.get
            rows += [
                (
                    place(parent[n], -1),
                    branch[n],
                    ages[n],
                    real[n],
                    real[n] and not timed,
                    labels[n],
                )
                for n in nodes
            ]
            names.append(name if whole else f"{name}/{number}")
            starts.append(len(rows))
        check_nodes(len(rows))
    if not rows:
        return None
    *columns, tips = zip(*rows, strict=True)
    arrays = *map(np.array, (names, starts, *columns)), np.array(tips, object)
    return GeneForest(species, species_ages, *arrays)


def check_nodes(nodes: int) -> None:
    check_limit(nodes, MAX_NODES, "Nodes in all gene trees", "Use a sample of the trees.")


def joined(forests: Iterable[GeneForest | None]) -> GeneForest:
    if not (parts := [part for part in forests if part]):
        raise InputError("No gene tree joins two species. Give trees of genes from several.")
    firsts = np.cumsum([0, *(part.parent.size for part in parts)])
    placed = [*zip(parts, firsts, strict=False)]
    columns = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("families", "branch", "age", "duplication", "guessed", "genes")
    }
    starts = np.hstack([0, *(part.starts[1:] + first for part, first in placed)])
    parent = np.hstack([part.parent + first * (part.parent >= 0) for part, first in placed])
    return GeneForest(
        parts[0].species, parts[0].species_ages, starts=starts, parent=parent, **columns
    )
