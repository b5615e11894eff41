"""Fitch parsimony for any number of unordered states."""

import numpy as np

from evoloom.core.arrays import Array, Ints
from evoloom.core.compiler import kernel
from evoloom.trees.edit import reroot, resolve, unroot
from evoloom.trees.tree import Tree


def fitch(tree: Tree, tips: Array) -> tuple[Ints, Array]:
    """The fewest changes at each site, and each node's (sites, states) set from the tips' pass.

    `tips` is (tips, sites, states), true where the data allow the state. At a polytomy the
    states that most children allow are kept (Hartigan 1973), which is Fitch's rule for two.
    """
    sets = np.zeros((tree.n_nodes, *tips.shape[1:]), bool)
    sets[: tree.n_tips] = tips
    changes = np.zeros(tips.shape[1], np.int64)
    for node in range(tree.n_tips, tree.n_nodes):
        votes = sets[list(tree.children[node])].sum(0)
        most = votes.max(1)
        sets[node] = votes == most[:, None]
        changes += len(tree.children[node]) - most
    return changes, sets


def parsimony_search(start: Tree, tips: Array) -> tuple[Tree, int]:
    """Climb by SPR from `start` to a tree that no move shortens; return it and its changes.

    Sites are packed 64 to a word, and all the places for one subtree are scored in one pass, so
    a round costs O(n² × sites / 64). The tree is unrooted and has no branch lengths.
    """
    tree = reroot(resolve(start), 0)
    padded = np.ones((len(tips), tips.shape[2], -(-tips.shape[1] // 64) * 64), bool)
    padded[..., : tips.shape[1]] = tips.swapaxes(1, 2)
    down = np.zeros((tree.n_nodes + 1, tips.shape[2], padded.shape[2] // 64), np.int64)
    down[: tree.n_tips] = np.packbits(padded, axis=2).view(np.int64)
    children = np.array([pair or (-1, -1) for pair in tree.children])
    parent, order = tree.parent.copy(), np.empty(tree.n_nodes, np.int64)
    changes = _climb(parent, children, down, np.empty_like(down), order)
    return unroot(Tree.from_parents(parent, names=tree.tip_names)), changes


@kernel
def _merge(first: Array, second: Array, out: Array) -> int:
    """Fitch's rule on packed sets: returns the number of sites that need a change."""
    changes = 0
    for word in range(out.shape[1]):
        shared = 0
        for state in range(len(out)):
            shared |= first[state, word] & second[state, word]
        for state in range(len(out)):
            one, other = first[state, word], second[state, word]
            out[state, word] = (one & other) | (~shared & (one | other))
        bits = ~shared
        bits -= (bits >> 1) & 0x5555555555555555
        bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
        changes += (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56
    return changes


@kernel
def _descend(top: int, children: Ints, down: Array, order: Ints) -> tuple[int, int]:
    """List the nodes from `top` down and refresh their sets; return their number and changes."""
    order[0], count, place = top, 1, 0
    while place < count:
        if children[order[place], 0] >= 0:
            order[count], order[count + 1] = children[order[place], 0], children[order[place], 1]
            count += 2
        place += 1
    changes = 0
    for place in range(count - 1, -1, -1):
        node = order[place]
        if children[node, 0] >= 0:
            changes += _merge(down[children[node, 0]], down[children[node, 1]], down[node])
    return count, changes


@kernel
def _best_branch(
    guest: int,
    top: int,
    home: int,
    parent: Ints,
    children: Ints,
    down: Array,
    up: Array,
    order: Ints,
) -> int:
    """The branch below `top` on which `guest` adds fewest changes; `home` unless one beats it."""
    spare = len(parent)
    count, _ = _descend(top, children, down, order)
    best, target = 1 << 60, home
    for place in range(1, count):
        branch = order[place]
        above = parent[branch]
        sibling = down[children[above, 0] + children[above, 1] - branch]
        _merge(sibling if above == top else up[above], sibling, up[branch])
        if above == top and branch == children[top, 0]:
            continue  # the two branches below `top` are one
        _merge(up[branch], down[branch], up[spare])
        cost = _merge(up[spare], down[guest], down[spare])
        if cost < best or (cost == best and branch == home):
            best, target = cost, branch
    return target


@kernel
def _adopt(above: int, old: int, new: int, parent: Ints, children: Ints) -> None:
    children[above, 0 if children[above, 0] == old else 1], parent[new] = new, above


@kernel
def _climb(parent: Ints, children: Ints, down: Array, up: Array, order: Ints) -> int:
    root = len(parent) - 1  # tip 0 stays the root's first child
    node, failures = int(np.int64(0)), 0
    while failures < root:
        node, failures = (node + 1) % root, failures + 1
        joint = parent[node]
        sibling = children[joint, 0] + children[joint, 1] - node
        _descend(node, children, down, order)
        rest = sibling
        if joint != root:  # move the clade within the rest of the tree
            _adopt(parent[joint], joint, sibling, parent, children)
            target = _best_branch(node, root, sibling, parent, children, down, up, order)
            _merge(up[target], down[target], down[joint])
            _adopt(parent[target], target, joint, parent, children)
            _adopt(joint, sibling, target, parent, children)
            failures, rest = failures if target == sibling else 0, joint
        if children[node, 0] < 0:
            continue
        # Move the rest of the tree within the clade, which is to reroot the clade.
        target = _best_branch(rest, node, children[node, 1], parent, children, down, up, order)
        while parent[target] != node:
            lower, upper = target, parent[target]
            while parent[upper] != node:
                lower, upper = upper, parent[upper]
            other = children[node, 0] + children[node, 1] - upper
            _adopt(node, other, lower, parent, children)
            _adopt(upper, lower, other, parent, children)
            failures = 0
    return _descend(root, children, down, order)[1]
