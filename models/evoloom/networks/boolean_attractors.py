"""The attractors of a Boolean network: synchronous, asynchronous, or from sampled starts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError, check_limit
from evoloom.core.parallel import lots, parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.networks.boolean import LogicalNetwork, bits

MAX_EXHAUSTIVE = 26
MAX_ASYNCHRONOUS = 18
MAX_ATTRACTORS = 2**18
MAX_TRAPS = 4096
MAX_STEPS = 8192
_BLOCK = 11  # genes whose states are filled in together
_ON_PATH = -1
_MAX_MOVES = 5000  # of the asynchronous random walk
_ABSORBED = 1e-10  # the walk ends when less than this is outside the attractors


@dataclass(frozen=True, eq=False)
class Landscape:
    """The attractors of a Boolean network, the likeliest first.

    Attributes
    ----------
    first : (attractors, genes) array of bool
        The least state of each.
    lengths : (attractors,) array
        The number of its states.
    basins : (attractors,) array
        The starts that can reach it. Asynchronous basins overlap.
    shares : (attractors,) array
        The chance that a random start reaches it.
    exclusive : (attractors,) array
        The starts that can reach no other.
    members : tuple of arrays
        The numbered states of each asynchronous attractor.
    complete : bool
        False if attractors may have been missed.
    listed : tuple of (states, genes) arrays
        Some states of each, in place of `members` where genes are many.
    """

    first: Bools
    lengths: Ints
    basins: Ints
    shares: Floats
    exclusive: Ints
    members: tuple[Ints, ...] = ()
    complete: bool = True
    listed: tuple[Bools, ...] = ()


def packed_rules(network: LogicalNetwork) -> tuple[Ints, Ints, Array, Ints]:
    """All inputs end to end, where each gene's begin, and the same for the truth tables."""
    return (
        np.concatenate(network.inputs).astype(np.uint32),
        np.cumsum([0, *map(len, network.inputs)]),
        np.concatenate(network.tables).astype(np.uint8),
        np.cumsum([0, *map(len, network.tables)]),
    )


@kernel
def _fill_successors(low_rows: Ints, high_rows: Ints, tables: Array, successors: Ints) -> None:
    """Blocks go in Gray-code order, so each differs from the last only in one gene's targets."""
    genes, width = low_rows.shape
    block, before = np.zeros(width, np.int32), 0
    for count in range(successors.shape[0]):
        high = count ^ (count >> 1)
        for gene in range(genes):
            if count == 0 or high_rows[gene, high] != high_rows[gene, before]:
                row, others = high_rows[gene, high], ~(1 << gene)
                for low in range(width):
                    level = np.int32(tables[row + low_rows[gene, low]])
                    block[low] = block[low] & others | level << gene
        for low in range(width):
            successors[high, low] = block[low]
        before = high


def successor_table(network: LogicalNetwork) -> Ints:
    """The synchronous successor of each of the 2ᴺ numbered states."""
    genes = len(network)
    check_limit(genes, MAX_EXHAUSTIVE, "Genes in an exhaustive search", "Sample the starts.")
    place = np.zeros((genes, genes))
    for gene, inputs in enumerate(network.inputs):
        place[gene, inputs] = 1 << np.arange(inputs.size)
    _, _, tables, offsets = packed_rules(network)
    low, high = (
        part @ bits(np.arange(2 ** part.shape[1]), part.shape[1]).T
        for part in np.hsplit(place, [_BLOCK])
    )
    successors = np.empty((high.shape[1], low.shape[1]), np.int32)
    high += offsets[:-1, None]
    _fill_successors(low.astype(np.uint32), high.astype(np.uint32), tables, successors)
    return successors.ravel()


@kernel
def _label_basins(successors: Ints, path: Ints, first: Ints, lengths: Ints, basins: Ints) -> int:
    """Overwrite visited states with −2 − attractor. Return how many there are, or −1 if too many.

    Most states have no predecessor, so they are counted and never marked.
    """
    found = 0
    for start in range(successors.size):
        mark = successors[start]
        if mark >= 0:
            mark = successors[np.uint32(mark)]
        if mark >= 0:
            state, depth = start, 0
            while successors[state] >= 0:
                path[depth], following = state, successors[state]
                successors[state], state, depth = _ON_PATH, following, depth + 1
            mark = successors[state]
            if mark == _ON_PATH:
                if found == first.size:
                    return -1
                length, least = 1, state
                while path[depth - length] != state:
                    least, length = min(least, path[depth - length]), length + 1
                first[found], lengths[found], mark, found = least, length, -2 - found, found + 1
            for step in range(depth):
                successors[path[step]] = mark
        basins[np.uint32(-2 - mark)] += 1
    return found


def synchronous_attractors(network: LogicalNetwork) -> Landscape:
    """Every cycle of the synchronous map, with exact basins that sum to 2ᴺ.

    Takes O(2ᴺ) time and 4 · 2ᴺ bytes, and twice that if one path visits most states.

    Parameters
    ----------
    network : LogicalNetwork
        The genes and their rules.

    Returns
    -------
    Landscape
        The attractors and their basins.

    Examples
    --------
    >>> from evoloom.networks import yeast_cell_cycle
    >>> synchronous_attractors(yeast_cell_cycle()).basins.tolist()
    [1764, 151, 109, 9, 7, 7, 1]
    """
    successors = successor_table(network)
    first, lengths, basins = np.zeros((3, min(successors.size, MAX_ATTRACTORS)), np.int64)
    found = _label_basins(successors, np.empty_like(successors), first, lengths, basins)
    if found < 0:
        raise InputError(
            f"The network has more than {MAX_ATTRACTORS:,} attractors. Hold some inputs on or off."
        )
    order = np.lexsort((first[:found], -basins[:found]))
    sizes = basins[order]
    return Landscape(
        bits(first[order], len(network)), lengths[order], sizes, sizes / successors.size, sizes
    )


@kernel
def _follow(
    inputs: Ints, begins: Ints, tables: Array, offsets: Ints, states: Array, lengths: Ints
) -> None:
    """Replace each start by the least state of its cycle (Brent's method); length 0 if none."""
    genes = states.shape[1]
    pair, landmark = np.empty((2, genes), np.uint8), np.empty(genes, np.uint8)
    for k in range(states.shape[0]):
        for gene in range(genes):
            pair[0, gene] = landmark[gene] = states[k, gene]
        since = 0
        for now in range(1, MAX_STEPS + 1):
            new, returned, order = now & 1, True, 0
            for gene in range(genes):
                row = 0
                for at in range(begins[gene + 1] - 1, begins[gene] - 1, -1):
                    row = 2 * row + pair[1 - new, inputs[at]]
                level = tables[offsets[gene] + row]
                pair[new, gene] = level
                returned &= level == landmark[gene]
                if level != states[k, gene]:
                    order = 1 if level else -1
            if returned:
                lengths[k] = now - since
                break
            moves_on = now & (now - 1) == 0
            if moves_on or order < 0:
                for gene in range(genes):
                    states[k, gene] = pair[new, gene]
                    if moves_on:
                        landmark[gene], since = pair[new, gene], now


def _cycles(packed: tuple[Ints, Ints, Array, Ints], starts: Array) -> tuple[Array, Ints]:
    states, lengths = starts.copy(), np.zeros(len(starts), np.int64)
    _follow(*packed, states, lengths)
    return states, lengths


def sampled_attractors(
    network: LogicalNetwork, samples: int, rng: np.random.Generator, progress: Progress = silent
) -> Landscape:
    """The synchronous attractors that random starts reach within 8,192 steps.

    Basins count those starts. Small ones may be missed, and so may cycles over 4,096 states.

    Parameters
    ----------
    network : LogicalNetwork
        The genes and their rules.
    samples : int
        The number of random starts to follow.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Landscape
        The attractors that were reached. It is never `complete`.

    Examples
    --------
    >>> from evoloom.networks import yeast_cell_cycle
    >>> found = sampled_attractors(yeast_cell_cycle(), 500, np.random.default_rng(1))
    >>> round(float(found.shares[0]), 2)  # exactly, it is 1764 / 2048
    0.87
    """
    states = rng.integers(2, size=(samples, len(network)), dtype=np.uint8)
    starts = [states[lot.start : lot.stop] for lot in lots(samples, 16_000 / len(network))]
    follow = partial(_cycles, packed_rules(network))
    found = parallel_map(follow, starts, progress, threads=True, portable=True)
    states, lengths = map(np.concatenate, zip(*found, strict=True))
    states, lengths = states[lengths > 0], lengths[lengths > 0]
    _, seen, counts = np.unique(np.packbits(states, axis=1), True, False, True, axis=0)
    order = np.argsort(-counts, kind="stable")
    sizes = counts[order]
    first = states[seen[order]] > 0
    return Landscape(first, lengths[seen[order]], sizes, sizes / samples, sizes, complete=False)


def asynchronous_attractors(network: LogicalNetwork, progress: Progress = silent) -> Landscape:
    """The sets of states that cannot be left when one random gene is updated at a time.

    They are the terminal strongly connected components of the state graph. Shares come from
    letting the random walk run until less than 10⁻¹⁰ is left outside them, or for 5,000 moves.
    Costs O(N · 2ᴺ) for each move and each attractor.

    Parameters
    ----------
    network : LogicalNetwork
        The genes and their rules.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Landscape
        The attractors. Their shares add up to less than 1 if the walk was cut short.

    Examples
    --------
    >>> from evoloom.networks import parse_rules
    >>> switch = parse_rules("A = not B\\nB = not A")
    >>> asynchronous_attractors(switch).shares.tolist()
    [0.5, 0.5]
    """
    from scipy.sparse import csgraph, csr_array

    genes, size = len(network), 2 ** len(network)
    remedy = "Hold some genes on or off, or update synchronously: the fixed points are the same."
    check_limit(genes, MAX_ASYNCHRONOUS, "Genes under asynchronous update", remedy)
    source, gene = np.nonzero(bits(successor_table(network) ^ np.arange(size), genes))
    target = source ^ (1 << gene)
    chance = 1 / np.bincount(source, minlength=size)[source]
    into = csr_array((chance, (target, source)), shape=(size, size))
    count, component = csgraph.connected_components(into, connection="strong")
    terminal = np.ones(count, bool)
    terminal[component[source[component[source] != component[target]]]] = False
    check_limit(terminal.sum(), MAX_TRAPS, "Asynchronous attractors", remedy)
    trapped = np.flatnonzero(terminal[component])
    trapped = trapped[np.argsort(component[trapped], kind="stable")]
    members = np.split(trapped, np.flatnonzero(np.diff(component[trapped])) + 1)

    ends, owner, basins = np.zeros(size, int), np.zeros(size, int), []
    for index, states in enumerate(members):
        progress(index / len(members) / 2)
        basin = csgraph.breadth_first_order(into, states[0], return_predecessors=False)
        ends[basin] += 1
        owner[basin] = index
        basins.append(basin.size)
    # A state that can reach only one attractor is as good as there.
    decided, mass, shares = (
        np.flatnonzero(ends == 1),
        np.full(size, 1 / size),
        np.zeros(len(basins)),
    )
    for _ in range(_MAX_MOVES):
        shares += np.bincount(owner[decided], mass[decided])
        mass[decided] = 0
        if mass.sum() < _ABSORBED:
            break
        progress(1 - mass.sum() / 2)
        mass = into @ mass
    first = np.array([states[0] for states in members])
    order = np.lexsort((first, -shares.round(9)))
    return Landscape(
        bits(first[order], genes),
        np.array([*map(len, members)])[order],
        np.array(basins)[order],
        shares[order],
        np.bincount(owner[decided])[order],
        tuple(members[index] for index in order),
    )
