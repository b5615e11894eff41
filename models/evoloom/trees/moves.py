"""A tree's neighbours under NNI and SPR, and a search through them under any score.

Moves keep the tips' order and carry branch lengths along. A rooted tree's neighbours are rooted.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np

from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, silent
from evoloom.trees.compare import splits
from evoloom.trees.edit import reroot, resolve, unroot
from evoloom.trees.tree import Tree


def nni_neighbours(tree: Tree) -> Iterator[Tree]:
    """Swap subtrees across each inner branch: 2(n − 3) binary trees, or 2(n − 2) if rooted."""
    tree = resolve(tree) if tree.rooted else unroot(resolve(tree))
    for node in range(tree.n_tips, tree.root):
        uncle = next(other for other in tree.children[tree.parent[node]] if other != node)
        for child in tree.children[node]:
            parent = tree.parent.copy()
            parent[child], parent[uncle] = parent[uncle], parent[child]
            yield Tree.from_parents(parent, tree.length, tree.names, None, tree.rooted)


def spr_neighbours(tree: Tree) -> Iterator[Tree]:
    """Cut off each subtree and graft it on each other branch: 2(n − 3)(2n − 7) if unrooted."""
    tree = resolve(tree)
    seen = {frozenset(splits(tree, None, tree.rooted))}
    # An unrooted tree can also shed the side that holds the root; other rootings expose those.
    views = [tree] if tree.rooted else (reroot(tree, tip) for tip in range(tree.n_tips))
    moved_sides: set[tuple[str, ...]] = set()
    for view in views:
        for node in range(view.root):
            if (side := view.clade(node)) in moved_sides:
                continue
            if not tree.rooted and view.parent[node] == view.root:
                continue
            moved_sides.add(side)
            for moved in _regrafts(view, node):
                if (key := frozenset(splits(moved, None, tree.rooted))) not in seen:
                    seen.add(key)
                    yield moved if tree.rooted else unroot(moved)


def _regrafts(tree: Tree, node: int) -> Iterator[Tree]:
    joint = int(tree.parent[node])
    sibling = next(other for other in tree.children[joint] if other != node)
    cut, length = tree.parent.copy(), tree.length.copy()
    cut[sibling] = cut[joint]
    length[sibling] += length[joint]
    moving = np.arange(tree.n_nodes) == node
    for below in range(node - 1, -1, -1):
        moving[below] = moving[tree.parent[below]]
    for target in np.flatnonzero(~moving).tolist():
        if target not in (joint, sibling):
            parent, span = cut.copy(), length.copy()
            parent[joint], parent[target] = cut[target], joint
            span[joint] = span[target] = length[target] / 2
            if cut[target] < 0:
                span[joint], span[target] = np.nan, tree.length[node]
            yield Tree.from_parents(parent, span, tree.names)


def hill_climb(
    start: Tree,
    score: Callable[[Tree], float],
    moves: str = "nni",
    tolerance: float = 1e-9,
    progress: Progress = silent,
) -> list[tuple[Tree, float]]:
    """Take improving moves, "nni" or "spr", until none is left. Higher scores are better.

    Returns each tree visited with its score; the last is a local optimum. Each topology is
    scored once, and "spr" tries its many moves only when no NNI helps.
    """
    if moves not in ("nni", "spr"):
        raise InputError(f"Unknown moves {moves!r}. Choose nni or spr.")
    path = [(start, score(start))]
    seen = {hash(frozenset(splits(start, None, start.rooted)))}
    resume = 0
    while True:
        tree, best = path[-1]
        # Going on from the last success saves retrying the branches that have just failed.
        candidates = chain(
            islice(enumerate(nni_neighbours(tree)), resume, None),
            islice(enumerate(nni_neighbours(tree)), resume),
            ((0, moved) for moved in (spr_neighbours(tree) if moves == "spr" else ())),
        )
        for place, candidate in candidates:
            if (key := hash(frozenset(splits(candidate, None, start.rooted)))) in seen:
                continue
            seen.add(key)
            progress(len(seen) / (len(seen) + 2 * tree.n_tips), f"{len(seen)} trees scored")
            if (value := score(candidate)) > best + tolerance * max(1.0, abs(best)):
                path.append((candidate, value))
                resume = place
                break
        else:
            return path
