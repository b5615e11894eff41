"""Pictures of a network's state space: a flat projection, and the trees of its basins."""

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints


def principal_axes(states: Floats) -> Floats:
    """(genes, 2): the two directions in which `states` vary most, with a repeatable sign."""
    axes = np.zeros((states.shape[1], 2))
    leading = np.linalg.eigh(np.atleast_2d(np.cov(states.T)))[1][:, :-3:-1]
    axes[:, : leading.shape[1]] = leading
    return axes * np.where(axes[np.abs(axes).argmax(axis=0), [0, 1]] < 0, -1, 1)


def basin_layout(successor: Ints, cycles: list[list[int]]) -> tuple[Floats, Ints]:
    """(states, 2) positions: each cycle is a ring, and the states that lead to it fan outwards.

    Basins are set in rows. Also returns each state's cycle, -1 if it leads to none of them.
    """
    feeders: list[list[int]] = [[] for _ in successor]
    on_cycle = {state for cycle in cycles for state in cycle}
    for state, following in enumerate(successor.tolist()):
        if state not in on_cycle:
            feeders[following].append(state)
    position, basin = np.zeros((len(successor), 2)), np.full(len(successor), -1)
    across = 2 if len(cycles) in (2, 4) else 3
    for index, cycle in enumerate(cycles):
        order, depth = list(cycle), dict.fromkeys(cycle, 0)
        for state in order:  # grows as it is walked, breadth first
            order.extend(feeders[state])
            depth.update(dict.fromkeys(feeders[state], depth[state] + 1))
        leaves: dict[int, int] = {}
        for state in reversed(order):
            leaves[state] = sum(leaves[feeder] for feeder in feeders[state]) or 1
        edges = np.cumsum([0, *(leaves[state] for state in cycle)])
        first = dict(zip(cycle, edges.tolist(), strict=False))
        for state in order:
            taken = first[state]
            for feeder in feeders[state]:
                first[feeder], taken = taken, taken + leaves[feeder]
        angle = np.array([first[state] + leaves[state] / 2 for state in order]) / edges[-1]
        steps = np.array([depth[state] for state in order])
        ring = 0.22 * (len(cycle) > 1)
        radius = ring + (1 - ring) * (steps / max(1, steps.max())) ** 0.8
        turn = radius * np.exp(2j * np.pi * angle)
        position[order, 0] = turn.real + 2.2 * (index % across)
        position[order, 1] = turn.imag - 2.2 * (index // across)
        basin[order] = index
    return position, basin


def state_graph(
    successor: Ints, cycles: list[list[int]], labels: Array
) -> dict[str, dict[str, Array]]:
    """The basins of `cycles` as two tables: each move as a two-point path, and the cycles."""
    position, basin = basin_layout(successor, cycles)
    drawn = np.flatnonzero(basin >= 0)
    drawn = drawn[np.argsort(basin[drawn], kind="stable")]

    def place(states: Array, **columns: Array) -> dict[str, Array]:
        x, y = position[states].T
        return {"x": x, "y": y, "attractor": labels[basin[states]], **columns}

    return {
        "transitions": place(np.c_[drawn, successor[drawn]].ravel(), path=np.repeat(drawn, 2)),
        "cycle_states": place(np.concatenate(cycles)),
    }
