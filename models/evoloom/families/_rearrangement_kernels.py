"""The loops that rebuild the doubtful parts of a gene tree with the fewest events.

Gene and species nodes come in postorder. `children` and `daughters` are padded with −1.
"""

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.compiler import kernel

DUPLICATION_COST = 1.0001  # against 1 for a loss, so that ties go to fewer duplications
_LEAST_GAIN = 1e-6
_LOST = -1


@kernel
def mean_heights(children: Ints, length: Floats) -> Floats:
    """Each node's mean distance to its tips, the two sides weighing equally."""
    height = np.zeros(len(children))
    for node in range(len(children) // 2 + 1, len(children)):
        for child in children[node]:
            height[node] += (height[child] + length[child]) / 2
    return height


@kernel
def lone_conflicts(children: Ints, lca: Ints, daughters: Ints) -> Bools:
    """The branches at odds with the species tree below a duplication that no species has twice."""
    tips = len(children) // 2 + 1
    reaches = np.zeros((len(children), len(daughters)), np.bool_)  # has a gene below that branch
    for tip in range(tips):
        for branch, (y, z) in enumerate(daughters):
            below = (y >= 0 and reaches[tip, y]) or (z >= 0 and reaches[tip, z])
            reaches[tip, branch] = below or branch == lca[tip]
    for node in range(tips, len(children)):
        reaches[node] = reaches[children[node, 0]] | reaches[children[node, 1]]
    is_species = daughters[:, 0] < 0
    across, conflict = np.zeros_like(reaches), np.zeros(len(children), np.bool_)
    for node in range(len(children) - 1, tips - 1, -1):
        left, right = children[node]
        duplication = lca[node] in (lca[left], lca[right])
        lone = duplication and not (reaches[left] & reaches[right] & is_species).any()
        for child, other in ((left, right), (right, left)):
            across[child] = across[node] | reaches[other] if lone else across[node]
            conflict[child] = child >= tips and across[child, lca[child]]
    return conflict


@kernel
def rebuild(
    children: Ints, lca: Ints, loose: Bools, daughters: Ints, splits_above: Ints, parent: Ints
) -> Bools:
    """Collapse the `loose` branches, and resolve each polytomy with the fewest events.

    A polytomy that gains nothing stays as it was. `parent` is changed in place, and the branches
    that are new are returned.
    """
    size = len(children)
    new = np.zeros(size, np.bool_)
    inner, hanging, stack = np.empty(size, np.int64), np.empty(size, np.int64), [0]
    for top in range(size // 2 + 1, size):
        if loose[top] or not (loose[children[top, 0]] or loose[children[top, 1]]):
            continue
        inners = count = 0
        cost, stack = 0.0, [top]
        while stack:
            node = stack.pop()
            if node != top and not loose[node]:
                hanging[count], count = node, count + 1
                continue
            inner[inners], inners = node, inners + 1
            left, right = children[node]
            cost += splits_above[lca[left]] + splits_above[lca[right]] - 2 * splits_above[lca[node]]
            cost += DUPLICATION_COST if lca[node] in (lca[left], lca[right]) else -2
            stack.extend((right, left))
        least, entering = _fewest_events(lca[hanging[:count]], lca[top], daughters)
        if least < cost - _LEAST_GAIN:
            _assemble(hanging[:count], inner[:inners], lca, daughters, entering, parent)
            new[inner[1:inners]] = True
    return new


@kernel
def _fewest_events(places: Ints, top: int, daughters: Ints) -> tuple[float, Ints]:
    """For subtrees at these species nodes: the least cost, and the lineages entering each branch.

    `cost[s, k]` is for k lineages at the top of branch s (Lafond, Swenson and El-Mabrouk 2012).
    """
    most = len(places)
    own = np.bincount(places, minlength=top + 1)
    cost, passed = np.empty((top + 1, most + 1)), np.empty((top + 1, most + 1), np.int64)
    for branch in range(top + 1):
        row, on, (y, z) = cost[branch], passed[branch], daughters[branch]
        row[:] = np.inf
        for k in range(most + 1 - own[branch] if y >= 0 else 1):
            below = (cost[y, k] if y >= 0 else 0.0) + (cost[z, k] if z >= 0 else 0.0)
            row[k + own[branch]], on[k + own[branch]] = below, k
        for k in range(most - 1, 0, -1):
            if row[k + 1] + DUPLICATION_COST < row[k]:
                row[k], on[k] = row[k + 1] + DUPLICATION_COST, on[k + 1]
        for k in range(1, most + 1):
            if row[k - 1] + 1 <= row[k]:
                row[k], on[k] = row[k - 1] + 1, on[k - 1]
    entering = np.zeros(top + 1, np.int64)
    entering[top] = 1
    for branch in range(top, -1, -1):
        for daughter in daughters[branch]:
            if daughter >= 0 and entering[branch]:
                entering[daughter] = passed[branch, entering[branch]]
    return cost[top, 1], entering


@kernel
def _assemble(
    hanging: Ints, inner: Ints, lca: Ints, daughters: Ints, entering: Ints, parent: Ints
) -> None:
    """Join the subtrees from the species' tips up, using the `inner` nodes from the last."""
    lineages = np.full((len(entering), len(hanging) + 1), _LOST)
    spare = len(inner)
    for branch in range(len(entering)):
        if not entering[branch]:
            continue
        row, count, (y, z) = lineages[branch], 0, daughters[branch]
        while y >= 0:
            first, second = lineages[y, count], lineages[z, count] if z >= 0 else _LOST
            if first == _LOST and second == _LOST:
                break
            row[count] = max(first, second)
            if min(first, second) != _LOST:
                spare -= 1
                row[count] = parent[first] = parent[second] = inner[spare]
            count += 1
        for node in hanging:
            if lca[node] == branch:
                row[count], count = node, count + 1
        while count > entering[branch]:
            spare, count = spare - 1, count - 1
            parent[row[count - 1]] = parent[row[count]] = inner[spare]
            row[count - 1], row[count] = inner[spare], _LOST
