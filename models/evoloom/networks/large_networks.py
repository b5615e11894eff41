"""Attractors of Boolean networks whose states cannot all be followed, exact where possible."""

from dataclasses import replace

import numpy as np

from evoloom.core.arrays import Array, Ints
from evoloom.core.compiler import kernel
from evoloom.networks.boolean import LogicalNetwork
from evoloom.networks.boolean_attractors import MAX_TRAPS, Landscape, packed_rules
from evoloom.networks.symbolic import Diagrams, FixedPoints, TooIntricate

MAX_SYMBOLIC = 150  # genes, for asynchronous attractors
UPDATES_PER_GENE = 300  # of a random walk
SHOWN_MEMBERS = 1024


def count_fixed_points(network: LogicalNetwork) -> FixedPoints | None:
    """The exact number of steady states, with the first 20,000; None if that is out of reach.

    >>> from evoloom.networks import parse_rules
    >>> count_fixed_points(parse_rules("".join(f"x{n}, x{n}\\n" for n in range(80)))).count == 2**80
    True
    """
    try:
        return Diagrams(network).fixed_points()
    except TooIntricate:
        return None


def with_fixed_points(sampled: Landscape, fixed: FixedPoints) -> Landscape:
    """Add the fixed points that no sampled start reached."""
    reached = {state.tobytes() for state in sampled.first[sampled.lengths == 1]}
    missed = fixed.states[np.array([s.tobytes() not in reached for s in fixed.states], bool)]
    none = np.zeros(len(missed), int)
    return replace(
        sampled,
        first=np.concatenate([sampled.first, missed]),
        lengths=np.concatenate([sampled.lengths, none + 1]),
        basins=np.concatenate([sampled.basins, none]),
        shares=np.concatenate([sampled.shares, none]),
        exclusive=np.concatenate([sampled.exclusive, none]),
    )


@kernel
def _wander(
    inputs: Ints,
    begins: Ints,
    tables: Array,
    offsets: Ints,
    states: Array,
    rng: np.random.Generator,
) -> None:
    genes = states.shape[1]
    for state in states:
        for _ in range(UPDATES_PER_GENE * genes):
            gene, row = int(rng.random() * genes), 0
            for at in range(begins[gene + 1] - 1, begins[gene] - 1, -1):
                row = 2 * row + state[inputs[at]]
            state[gene] = tables[offsets[gene] + row]


def symbolic_attractors(
    network: LogicalNetwork, samples: int, rng: np.random.Generator
) -> Landscape:
    """Every asynchronous attractor, exactly. Basins count random walks from `samples` starts.

    Where the attractors are out of reach, the landscape holds the fixed points that those walks
    end in, and is not `complete`.
    """
    ends = rng.integers(2, size=(samples, len(network)), dtype=np.uint8)
    _wander(*packed_rules(network), ends, rng)
    try:
        if len(network) > MAX_SYMBOLIC:
            raise TooIntricate
        diagrams = Diagrams(network)
        attractors = diagrams.attractors(MAX_TRAPS)
    except TooIntricate:
        resting = ends[(network.step(ends) == ends).all(1)] > 0
        first, counts = np.unique(resting, axis=0, return_counts=True)
        ranked = np.argsort(-counts, kind="stable")
        sizes = counts[ranked]
        return Landscape(
            first[ranked], np.ones_like(sizes), sizes, sizes / samples, sizes, (), False
        )
    owner = diagrams.locate(ends > 0, attractors)
    counts = np.bincount(owner[owner >= 0], minlength=len(attractors))
    members = [diagrams.members(states, SHOWN_MEMBERS) for states in attractors]
    order = sorted(range(len(members)), key=lambda n: (-counts[n], members[n][0].tobytes()))
    lengths, sizes = [attractors[n].cardinality() for n in order], counts[order]
    return Landscape(
        np.array([members[n][0] for n in order]),
        np.array(lengths, int if max(lengths) < 2**63 else float),
        sizes,
        sizes / samples,
        sizes,
        listed=tuple(members[n] for n in order),
    )
