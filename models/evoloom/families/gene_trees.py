"""Users' gene trees made ready for reconciliation: rooted, resolved and allowed their errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoloom.core.arrays import Bools, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.families._rearrangement_kernels import DUPLICATION_COST
from evoloom.families.gene_names import species_finder
from evoloom.families.rearrangement import REBUILT, Doubt, rearranged
from evoloom.families.species import SpeciesTree
from evoloom.trees import Tree, reroot, resolve
from evoloom.trees.edit import without_knuckles

TREES_A_TASK = 250
MAX_GENES = 2000
_MOST_ROUNDS = 6  # of rooting and rearranging, each of which lowers the number of events


@dataclass(frozen=True, eq=False)
class MappedTree:
    """A rooted, binary gene tree, with the last common ancestor of each node's species.

    Attributes
    ----------
    tree : Tree
        The gene tree, after any rooting and rearranging.
    children : ndarray of int, shape (nodes, 2)
        Each node's children, −1 at tips.
    lca : ndarray of int, shape (nodes,)
        The species node that is the last common ancestor of each node's genes.
    rerooted, resolved, rearranged : bool
        Whether it was rooted, had polytomies, or had doubtful branches give way.
    """

    tree: Tree
    children: Ints  # (nodes, 2); −1 at tips
    lca: Ints
    rerooted: bool = False
    resolved: bool = False
    rearranged: bool = False

    @cached_property
    def twins(self) -> Bools:
        """Whether a node's two subtrees are the same once genes are named only by species."""
        shapes: dict[tuple[int, int], int] = {}
        shape, twins = list[int](), []
        for (left, right), species in zip(self.children.tolist(), self.lca.tolist(), strict=True):
            a, b = (-1, species) if left < 0 else (shape[left], shape[right])
            shape.append(shapes.setdefault((a, b) if a < b else (b, a), len(shapes)))
            twins.append(a == b)
        return np.array(twins)


def join(species: SpeciesTree, first: int, second: int) -> tuple[int, bool, int]:
    """Where lineages mapped to two species nodes meet, whether by duplication, and the losses."""
    node, above = species.ancestor[first][second], species.splits_above
    duplication = node in (first, second)
    return node, duplication, above[first] + above[second] - 2 * above[node] - 2 * (not duplication)


def map_gene_tree(
    tree: Tree,
    species: SpeciesTree,
    find_species: Callable[[str], int] | None = None,
    *,
    root: bool | None = None,
    polytomies: str = "resolve",
    doubt: Doubt | None = None,
) -> MappedTree:
    """Map a gene tree onto the species tree.

    An unrooted tree, or any if `root` is True, is rooted where it needs the fewest duplications
    and losses. Polytomies are resolved likewise, or if `polytomies` is "refuse", refused.
    Give a `Doubt` for a tree that was estimated: without one, its errors count as events.

    Parameters
    ----------
    tree : Tree
        The gene tree, of at most 2,000 genes.
    species : SpeciesTree
        From `species_tree`.
    find_species : callable, optional
        As from `species_finder`. By default a gene's name starts or ends with its species.
    root : bool, optional
        Whether to seek the root; by default only if the tree is unrooted.
    polytomies : str
        "resolve" or "refuse".
    doubt : Doubt, optional
        Which branches may give way.

    Returns
    -------
    MappedTree
        Ready for `reconcile`, `count_events` and `GeneTreeSet`.

    Examples
    --------
    >>> from evoloom.families import map_gene_tree, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2):0.5;"))
    >>> genes = map_gene_tree(parse_newick("((A_1,B_1),(A_2,C_1));"), species)
    >>> species.labels[genes.lca[-1]]
    'A+C'
    """
    check_limit(tree.n_tips, MAX_GENES, "Genes in one tree", "Split the family.")
    at_tips = [*map(find_species or species_finder(species), tree.tip_names)]
    rooting = (not tree.rooted if root is None else root) and tree.n_tips > 2
    tree = without_knuckles(tree)
    degrees = np.bincount(tree.parent[:-1], minlength=tree.n_nodes)
    degrees[-1] -= rooting
    unresolved = bool(degrees.max() > 2)
    if unresolved and polytomies == "refuse":
        clade = tree.clade(int(np.argmax(degrees > 2)))
        raise InputError(
            f"The gene tree is not resolved at the ancestor of {', '.join(clade[:6])}"
            f"{' and others' * (len(clade) > 6)}. Resolve it, or allow polytomies to be resolved."
        )
    scale = doubt.scale_of(tree) if doubt else "none"
    if tree.n_tips < 3 or (scale == "none" and not tree.has_lengths):
        doubt = None
    genes = _map(_binary(tree, rooting), species, at_tips)
    genes = _settled(genes, species, rooting, None, scale)
    corrected = _settled(genes, species, rooting, doubt, scale) if doubt else genes
    support = np.where(corrected.tree.support == REBUILT, np.nan, corrected.tree.support)
    tree = corrected.tree.replace(rooted=True, support=support)
    changes = rooting, unresolved, corrected is not genes
    return MappedTree(tree, corrected.children, corrected.lca, *changes)


def _binary(tree: Tree, rooting: bool) -> Tree:
    """Polytomies resolved anyhow, on branches that are marked as ours."""
    if tree.n_nodes == 2 * tree.n_tips - 1:
        return tree
    marked = resolve(tree.replace(support=np.nan_to_num(tree.support, nan=np.inf)))
    support = np.nan_to_num(marked.support, nan=REBUILT, posinf=np.nan)
    if rooting:  # the two branches at the base are then one, which the tree did have
        base = np.flatnonzero(marked.parent == marked.root)
        support[base] = (
            np.nan
            if base[0] < tree.n_tips
            else np.where(support[base] == REBUILT, support[base[::-1]], support[base])
        )
    return marked.replace(support=support)


def _settled(
    genes: MappedTree, species: SpeciesTree, rooting: bool, doubt: Doubt | None, scale: str
) -> MappedTree:
    """Root and rearrange in turn, until neither saves an event."""
    at_tips = genes.lca[: genes.tree.n_tips].tolist()
    for _ in range(_MOST_ROUNDS):
        if rooting or (doubt and doubt.doubts_root(genes.tree, genes.children, genes.lca, species)):
            node = _best_root(species, genes.children.tolist(), genes.lca.tolist())
            if genes.tree.parent[node] != genes.tree.root:
                genes = _map(reroot(genes.tree, node), species, at_tips)
        loose = genes.tree.support == REBUILT
        if doubt:
            loose |= doubt.loose(genes.tree, scale, genes.children, genes.lca, species)
        tree = rearranged(genes.tree, species, genes.children, genes.lca, loose)
        if tree is genes.tree:
            break
        genes = _map(tree, species, at_tips)
    return genes


def _map(tree: Tree, species: SpeciesTree, at_tips: list[int]) -> MappedTree:
    children, lca = [[-1, -1] for _ in range(tree.n_nodes)], list(at_tips)
    for node, above in enumerate(tree.parent[:-1].tolist()):
        children[above][children[above][0] >= 0] = node
    for left, right in children[tree.n_tips :]:
        lca.append(species.ancestor[lca[left]][lca[right]])
    return MappedTree(tree, np.array(children), np.array(lca))


def _best_root(species: SpeciesTree, children: list[list[int]], lca: list[int]) -> int:
    """The node above which a root costs least, from each branch's costs in both directions."""

    def merged(a: tuple[int, float], b: tuple[int, float]) -> tuple[int, float]:
        node, duplication, losses = join(species, a[0], b[0])
        return node, a[1] + b[1] + DUPLICATION_COST * duplication + losses

    down: list[tuple[int, float]] = []
    for node, (left, right) in enumerate(children):
        down.append((lca[node], 0.0) if left < 0 else merged(down[left], down[right]))
    root = len(children) - 1
    up = {a: down[b] for a, b in (children[root], children[root][::-1])}
    for node in range(root - 1, root // 2, -1):
        for a, b in (children[node], children[node][::-1]):
            up[a] = merged(up[node], down[b])
    return min(up, key=lambda node: round(merged(down[node], up[node])[1], 6))
