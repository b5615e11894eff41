"""Paralogs that convert each other, simulated and in closed form."""

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.paralogs.codes import Code
from evoloom.paralogs.conversion import BRANCHES, OMEGA, TAU, point_process
from evoloom.paralogs.families import ParalogFamily
from evoloom.trees import Tree


def simulate_family(
    tree: Tree, code: Code, point: Floats, columns: int, rng: np.random.Generator
) -> tuple[ParalogFamily, Floats]:
    """Evolve two paralogs event by event. The tree's last tip is the single-copy outgroup.

    Also returns the (branches, 2) numbers of point changes and conversions that took place.
    """
    rates, frequencies = point_process(code, point)
    cumulative = np.cumsum(rates)
    exits = np.bincount(code.changes.source, rates)
    before = np.cumsum(exits) - exits
    conversion = point[TAU] * np.where(code.synonymous, 1, point[OMEGA]) * (1 - np.eye(code.size))
    states, events = np.empty((tree.n_nodes, 2, columns), int), np.zeros((tree.root, 2))
    states[-1] = rng.choice(code.size, columns, p=frequencies)
    outgroup = tree.n_tips - 1
    for node in range(tree.root - 1, -1, -1):
        pair = states[node]
        pair[:] = states[tree.parent[node]]
        active, left = np.arange(columns), np.full(columns, point[BRANCHES + node])
        while active.size:
            own, convert = exits[pair[:, active]], conversion[*pair[:, active]] * (node != outgroup)
            left -= rng.exponential(size=active.size) / (own.sum(0) + 2 * convert)
            going = left > 0
            active, own, convert, left = active[going], own[:, going], convert[going], left[going]
            draw = rng.random(active.size) * (own.sum(0) + 2 * convert)
            copy = (draw > own[0] + convert).astype(int)
            old = pair[copy, active]
            draw = rng.random(active.size) * (exits[old] + convert)
            converted = draw >= exits[old]
            change = np.minimum(np.searchsorted(cumulative, before[old] + draw), rates.size - 1)
            pair[copy, active] = np.where(
                converted, pair[1 - copy, active], code.changes.target[change]
            )
            events[node] += (~converted).sum(), converted.sum()
    states[outgroup, 1], events[outgroup] = -1, 0
    return ParalogFamily(tree, states[: tree.n_tips], code, ("A", "B"), outgroup), events


def expected_difference(time: Floats, tau: float) -> Floats:
    """The share of sites at which paralogs differ, under Jukes and Cantor's model."""
    return -3 / (4 + 3 * tau) * np.expm1(-(8 / 3 + 2 * tau) * time)
