"""Users' gene trees made ready for reconciliation: species found, nodes resolved, a root chosen."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from evoloom.core.arrays import Bools, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.families.species import SpeciesTree
from evoloom.io.tables import read_table
from evoloom.trees import Tree, reroot
from evoloom.trees.edit import without_knuckles

MAX_GENES = 2000
MAX_POLYTOMY = 200
_BREAK = re.compile(r"[\W_]|(?<=[^\W\d_])(?=\d)")


@dataclass(frozen=True, eq=False)
class MappedTree:
    """A rooted, binary gene tree, with the last common ancestor of each node's species."""

    tree: Tree
    children: Ints  # (nodes, 2); −1 at tips
    lca: Ints
    rerooted: bool = False
    resolved: bool = False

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


def read_gene_map(source: Any) -> list[tuple[str, str]]:
    """Two columns, gene and species, in either order and with or without a header."""
    if isinstance(source, Mapping):
        return [(str(gene), str(species)) for gene, species in source.items()]
    table = read_table(source, header=False, min_columns=2)
    return list(zip(table.text(0), table.text(1), strict=True))


def species_finder(
    species: SpeciesTree, gene_map: Sequence[tuple[str, str]] | None = None
) -> Callable[[str], int]:
    """From a gene's name to its species' tip. Without a map, the species' name must be the gene's,
    or begin or end it next to a separator or a number: `Homo_BRCA1`, `BRCA1|Homo`, `Homo2`.
    """
    tips = {name: tip for tip, name in enumerate(species.tree.tip_names)}
    tips = {name.casefold(): tip for name, tip in tips.items()} | tips
    listed: dict[str, str] = {}
    if gene_map:
        known = [
            sum(name.casefold() in tips for name in side) for side in zip(*gene_map, strict=True)
        ]
        for gene, name in gene_map if known[1] >= known[0] else (row[::-1] for row in gene_map):
            if listed.setdefault(gene, name) != name:
                raise InputError(
                    f"The map puts {gene!r} in both {listed[gene]} and {name}. Keep one."
                )

    def tip_of(name: str) -> int | None:
        return tips.get(name, tips.get(name.casefold()))

    def find(gene: str) -> int:
        if gene_map:
            if gene not in listed:
                raise InputError(f"The gene {gene!r} is not in the gene-to-species map. Add it.")
            if (tip := tip_of(listed[gene])) is None:
                raise InputError(
                    f"The species tree has no {listed[gene]!r}, the species of {gene!r}."
                )
            return tip
        if (tip := tip_of(gene)) is not None:
            return tip
        breaks = list(_BREAK.finditer(gene))
        ends = [gene[: b.start()] for b in reversed(breaks)], [gene[b.end() :] for b in breaks]
        found = {next((t for t in map(tip_of, parts) if t is not None), -1) for parts in ends}
        found.discard(-1)
        if len(found) != 1:
            raise InputError(
                f"The name of the gene {gene!r} fits {'two' if found else 'no'} species of the "
                "species tree. Give a gene-to-species map, or start each name with its species "
                "and _."
            )
        return found.pop()

    return find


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
) -> MappedTree:
    """Map a gene tree onto the species tree.

    An unrooted tree, or any if `root` is True, is rooted where it needs the fewest duplications
    and losses. Polytomies are resolved by joining the closest species first, or if `polytomies`
    is "refuse", refused.
    """
    check_limit(tree.n_tips, MAX_GENES, "Genes in one tree", "Split the family.")
    at_tips = [*map(find_species or species_finder(species), tree.tip_names)]
    rooting = (not tree.rooted if root is None else root) and tree.n_tips > 2
    tree = without_knuckles(tree)
    degrees = np.bincount(tree.parent[:-1], minlength=tree.n_nodes)
    degrees[-1] -= rooting
    unresolved = bool(degrees.max() > 2)
    if unresolved and polytomies == "refuse":
        genes = tree.clade(int(np.argmax(degrees > 2)))
        raise InputError(
            f"The gene tree is not resolved at the ancestor of {', '.join(genes[:6])}"
            f"{' and others' * (len(genes) > 6)}. Resolve it, or allow polytomies to be resolved."
        )
    if tree.n_nodes < 2 * tree.n_tips - 1:
        tree = _resolve(tree, species, at_tips)
    children, lca = _map(tree, species, at_tips)
    if rooting and tree.parent[node := _best_root(species, children, lca)] != tree.root:
        tree = reroot(tree, node)
        children, lca = _map(tree, species, at_tips)
    return MappedTree(
        tree.replace(rooted=True) if rooting else tree,
        np.array(children),
        np.array(lca),
        rooting,
        unresolved,
    )


def _map(tree: Tree, species: SpeciesTree, at_tips: list[int]) -> tuple[list[list[int]], list[int]]:
    children, lca = [[-1, -1] for _ in range(tree.n_nodes)], list(at_tips)
    for node, above in enumerate(tree.parent[:-1].tolist()):
        children[above][children[above][0] >= 0] = node
    for left, right in children[tree.n_tips :]:
        lca.append(species.ancestor[lca[left]][lca[right]])
    return children, lca


def _resolve(tree: Tree, species: SpeciesTree, at_tips: list[int]) -> Tree:
    parent, lca = tree.parent.tolist(), dict(enumerate(at_tips))

    def closeness(pair: tuple[int, int]) -> tuple[int, int]:
        node, duplication, losses = join(species, lca[pair[0]], lca[pair[1]])
        return -species.splits_above[node], duplication + losses

    for node in range(tree.n_tips, tree.n_nodes):
        loose = list(tree.children[node])
        check_limit(len(loose), MAX_POLYTOMY, "Branches at one node of a gene tree", "Resolve it.")
        while len(loose) > 2:
            a, b = min(combinations(loose, 2), key=closeness)
            parent[a] = parent[b] = new = len(parent)
            parent.append(node)
            lca[new] = species.ancestor[lca[a]][lca[b]]
            loose = [*(other for other in loose if other not in (a, b)), new]
        lca[node] = species.ancestor[lca[loose[0]]][lca[loose[1]]]
    added = len(parent) - tree.n_nodes
    length = np.append(tree.length, np.full(added, 0.0 if tree.has_lengths else np.nan))
    return Tree.from_parents(parent, length, tree.names + ("",) * added)


def _best_root(species: SpeciesTree, children: list[list[int]], lca: list[int]) -> int:
    """The node above which a root costs least, from each branch's costs in both directions."""

    def merged(a: tuple[int, float], b: tuple[int, float]) -> tuple[int, float]:
        node, duplication, losses = join(species, a[0], b[0])
        return node, a[1] + b[1] + 1.0001 * duplication + losses  # ties go to fewer duplications

    down: list[tuple[int, float]] = []
    for node, (left, right) in enumerate(children):
        down.append((lca[node], 0.0) if left < 0 else merged(down[left], down[right]))
    root = len(children) - 1
    up = {a: down[b] for a, b in (children[root], children[root][::-1])}
    for node in range(root - 1, root // 2, -1):
        for a, b in (children[node], children[node][::-1]):
            up[a] = merged(up[node], down[b])
    return min(up, key=lambda node: round(merged(down[node], up[node])[1], 6))
