"""Gene families as level-dependent quasi-birth-and-death processes (after Diao et al. 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import permutations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.families._matrix_kernels import tally, walk
from evoloom.families.matrix import MatrixRates, MatrixRuns
from evoloom.families.species import SpeciesTree
from evoloom.numerics.chains import Chain

MAX_STATES = 60_000
CountHistory = Mapping[int, Sequence[tuple[float, int]]]
"""For each branch, its gains (+1) and losses (−1) with their times since the branch's top."""


@dataclass(frozen=True, eq=False)
class Qbd:
    """A chain whose level, the number of genes, changes by at most one in a move.

    Attributes
    ----------
    chain : Chain
        The moves between states, with their rates.
    level : ndarray of int, shape (states,)
        The number of genes in each state.
    phase : ndarray of int, shape (states, …)
        What tells apart the states of one level.
    start : int
        The state of one gene with every function.
    recurrent : int
        Any state that the chain keeps returning to.

    References
    ----------
    After Diao et al. (2020).
    """

    chain: Chain
    level: Ints
    phase: Ints  # a row for each state
    start: int  # one gene with every function
    recurrent: int  # any state that the chain keeps returning to

    @cached_property
    def change(self) -> Ints:
        return self.level[self.chain.target] - self.level[self.chain.source]

    def by_level(self, law: Floats) -> Floats:
        """Sum laws over phases: entry n is Pr(n genes)."""
        return law @ (self.level[:, None] == np.arange(self.level.max() + 1))

    def sizes(self, times: ArrayLike) -> Floats:
        """(times, sizes from 0): the law of the number of genes."""
        return self.by_level(self.chain.propagate(self.start, times))

    def stationary(self) -> Floats:
        """The long-run law over states, by the level-by-level recursion for the matrices R.

        Only the closed class takes part: the transient low levels would make a block singular.
        """
        closed = _communicating(self.chain, self.recurrent)
        chain, level = _restricted(self.chain, closed), self.level[closed]
        generator = chain.generator()
        blocks = [np.flatnonzero(level == n) for n in range(level.min(), level.max() + 1)]
        returns: Any = 0.0  # R·D of the level above
        rates = []
        for lower, upper in zip(blocks[-2::-1], blocks[::-1], strict=False):
            local = generator[np.ix_(upper, upper)] + returns
            rates.append(np.linalg.solve(-local.T, generator[np.ix_(lower, upper)].T).T)
            returns = rates[-1] @ generator[np.ix_(upper, lower)]
        balance = generator[np.ix_(blocks[0], blocks[0])] + returns
        balance[:, 0] = 1  # one equation is redundant; normalising replaces it
        parts = [np.linalg.solve(balance.T, np.eye(blocks[0].size)[0])]
        for rate in reversed(rates):
            parts.append(parts[-1] @ rate)
        law = np.zeros(self.chain.size)
        law[np.flatnonzero(closed)[np.concatenate(blocks)]] = np.maximum(np.concatenate(parts), 0)
        return law / law.sum()

    def _until(self, stops: Bools) -> Chain:
        """The chain with the marked moves sent to one extra, absorbing state."""
        chain = self.chain
        return Chain(
            chain.size + 1, chain.source, np.where(stops, chain.size, chain.target), chain.rate
        )

    def no_loss_yet(self, start: ArrayLike, times: ArrayLike) -> Floats:
        """The probability that no gene has been lost by each time, from a state or a law."""
        law = np.append(start, 0) if np.ndim(start) else start
        return self._until(self.change < 0).propagate(law, times)[:, :-1].sum(axis=1)

    def mean_time_to_loss(self) -> Floats:
        """From each state, the mean wait for the next loss of a gene."""
        from scipy.sparse import coo_array, diags_array
        from scipy.sparse.linalg import spsolve

        chain, kept = self.chain, self.change >= 0
        moves = coo_array(
            (chain.rate[kept], (chain.source[kept], chain.target[kept])), (chain.size,) * 2
        )
        return spsolve(
            (diags_array(chain.exit_rates) - moves).tocsc(), np.ones(chain.size), "NATURAL"
        )

    def copy_number_likelihoods(self, species: SpeciesTree, counts: Ints) -> Floats:
        """ln Pr of each row of `counts` (families, species), from one full gene atop the stem.

        The whole family passes to both daughters at a speciation.
        """
        below: dict[int, tuple[Floats, Floats, Ints]] = {}
        # Going forwards down the stem serves every family at once.
        at_root = self.chain.propagate(self.start, species.tree.length[-1])[0]
        levels = np.unique(counts)  # sister species have one length, and so share these vectors
        to_tips = lru_cache(1)(partial(self._expectations, self.level == levels[:, None]))
        for node, children in enumerate(species.tree.children):
            keys = [below[child][2] for child in children] or [counts[:, node]]
            patterns, which = _distinct_rows(keys)
            vectors: Floats = np.ones((len(patterns), 1))
            scales, time = np.zeros(len(patterns)), species.tree.length[node]
            for child, index in zip(children, patterns.T, strict=False):
                vectors, scales = vectors * below[child][0][index], scales + below[child][1][index]
            if node == species.tree.root:
                vectors = vectors @ at_root[:, None] + 1e-150
            elif children:
                vectors = self._expectations(vectors, time) + 1e-150
            else:
                vectors = to_tips(time)[np.searchsorted(levels, patterns[:, 0])] + 1e-150
            peaks = vectors.max(axis=1)
            vectors, scales = vectors / peaks[:, None], scales + np.log(peaks)
            below = {key: item for key, item in below.items() if key not in children}
            below[node] = vectors, scales, which
        _, logs, pattern_of = below[species.tree.root]
        return logs[pattern_of]

    def _expectations(self, vectors: Floats, time: float) -> Floats:
        if len(vectors) > self.chain.size:  # then the whole matrix is the cheaper way
            return vectors @ self._expectations(np.eye(self.chain.size), time)
        return self.chain.expectations(vectors, time)

    def history_likelihood(self, species: SpeciesTree, history: CountHistory) -> float:
        """ln density of dated gains and losses on every branch. It does not say which gene."""
        chain, within = self.chain, self._until(self.change != 0)
        below, total = list[Floats](), 0.0
        for node, children in enumerate(species.tree.children):
            vector = np.prod([np.ones(chain.size), *(below[child] for child in children)], axis=0)
            later = species.tree.length[node]
            for time, change in [*sorted(history.get(node, ()), reverse=True), (0.0, 0)]:
                vector = within.expectation(np.append(vector, 0), later - time)[0, :-1]
                if change:
                    flow = chain.rate * (self.change == change) * vector[chain.target]
                    vector = np.bincount(chain.source, flow, chain.size)
                if not vector.any():
                    return -np.inf
                vector, total, later = vector / vector.max(), total + np.log(vector.max()), time
            below.append(vector)
        return float(total + np.log(below[-1][self.start])) if below[-1][self.start] else -np.inf

    @cached_property
    def _moves(self) -> tuple[Ints, Ints, Floats, Floats, Ints]:
        order = np.argsort(self.chain.source, kind="stable")
        first = np.searchsorted(self.chain.source[order], np.arange(self.chain.size + 1))
        running = np.append(0, np.cumsum(self.chain.rate[order]))
        return order, first, running, self.chain.exit_rates, self.chain.target[order]

    def simulate(self, species: SpeciesTree, rng: np.random.Generator) -> tuple[Ints, CountHistory]:
        """One family's copy numbers at the tips, and its gains and losses."""
        order, first, running, exits, target = self._moves
        ends, history = {-1: self.start}, {}
        for node in range(species.tree.root, -1, -1):
            state, length = ends[species.tree.parent[node]], species.tree.length[node]
            times, taken = walk(first, running, exits, target, state, length, rng)
            changes = self.change[order[taken]].tolist()
            history[node] = [event for event in zip(times, changes, strict=True) if event[1]]
            ends[node] = int(target[taken[-1]]) if taken else state
        return self.level[[ends[tip] for tip in range(species.tree.n_tips)]], history


def _distinct_rows(columns: list[Ints]) -> tuple[Ints, Ints]:
    """The distinct rows, and which of them each row is."""
    which = np.zeros_like(columns[0])
    for column in columns:
        _, first, which = np.unique(which * (column.max() + 1) + column, True, True)
    return np.column_stack(columns)[first], which


def _communicating(chain: Chain, state: int) -> Bools:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((chain.rate, (chain.source, chain.target)), (chain.size,) * 2)
    labels = connected_components(graph, connection="strong")[1]
    return labels == labels[state]


def _restricted(chain: Chain, states: Bools) -> Chain:
    number, kept = np.cumsum(states) - 1, states[chain.source] & states[chain.target]
    return Chain(
        int(states.sum()), number[chain.source[kept]], number[chain.target[kept]], chain.rate[kept]
    )


def exact_states(functions: int, largest: int) -> int:
    """An upper bound on the states of `exact_qbd`."""
    return comb(largest + 2**functions - 1, largest)


def exact_qbd(
    functions: int, rates: MatrixRates, largest: int = 30, *, lumped: bool = False
) -> Qbd:
    """The binary-matrix model itself, for up to three functions.

    The phase counts the genes with each set of functions; column k − 1 is for the bit pattern k.
    There are no births at `largest` genes, so check that the mass there is small.

    Parameters
    ----------
    functions : int
        The number of functions that the family must keep.
    rates : MatrixRates
        The rates of the events, with no innovation.
    largest : int
        The most genes that are counted.
    lumped : bool
        Merge the states that differ only in the order of the functions. Numbers of genes keep
        their law exactly, with a half or a sixth of the states.

    Returns
    -------
    Qbd
        Its methods give sizes through time, the stationary law and likelihoods.

    References
    ----------
    After Diao et al. (2020).

    Examples
    --------
    >>> from evoloom.families import MatrixRates, exact_qbd
    >>> qbd = exact_qbd(2, MatrixRates(), largest=10)
    >>> qbd.by_level(qbd.stationary())[:4].round(2).tolist()
    [0.0, 0.0, 0.52, 0.26]
    """
    check_limit(
        exact_states(functions, largest),
        MAX_STATES,
        "States of the exact chain",
        "Use fewer functions or a lower largest size.",
    )
    if (
        functions > 3
        or largest <= functions
        or min(rates.duplication, rates.regulatory) <= 0
        or rates.innovation
    ):
        raise InputError(
            "The exact chain needs at most three functions, room for more genes than functions, "
            "duplication and regulatory loss above 0, and no new functions."
        )
    moves = _lumped_moves if lumped else _exact_moves
    phase, source, target, count, kind, start, single = moves(functions, largest)
    chain = Chain.from_moves(len(phase), (source, target, count * np.array(rates)[kind]))
    return Qbd(chain, phase.sum(axis=1), phase, start, single)


@lru_cache(4)
def _exact_moves(functions: int, largest: int) -> tuple[Ints, Ints, Ints, Ints, Ints, int, int]:
    patterns = np.arange(1, 2**functions)
    phase = np.zeros((1, 0), np.int64)
    for _ in patterns:
        row, count = np.nonzero(phase.sum(axis=1)[:, None] + np.arange(largest + 1) <= largest)
        phase = np.column_stack([phase[row], count])
    has = patterns[:, None] >> np.arange(functions) & 1
    phase = phase[(phase @ has).all(axis=1)]
    # States are sorted by these codes, in which pattern 0, a gene with no function, counts nothing.
    unit = np.append(0, (largest + 1) ** np.arange(patterns.size)[::-1])
    codes, shared = phase @ unit[1:], phase @ has >= 2
    moves = []
    for pattern, count, own in zip(patterns, phase.T, has.astype(bool), strict=True):
        options = [
            (unit[pattern], phase.sum(axis=1) < largest, 0),
            (-unit[pattern], shared[:, own].all(axis=1), 1),
        ]
        options += [
            (unit[pattern ^ 1 << f] - unit[pattern], shared[:, f], 2) for f in np.flatnonzero(own)
        ]
        for shift, allowed, kind in options:
            source = np.flatnonzero(allowed & (count > 0))
            moves.append(
                [
                    source,
                    np.searchsorted(codes, codes[source] + shift),
                    count[source],
                    np.full(source.size, kind),
                ]
            )
    source, target, count, kind = np.hstack(moves)
    start, single = np.searchsorted(codes, [unit[-1], unit[1 << np.arange(functions)].sum()])
    return phase, source, target, count, kind, int(start), int(single)


@lru_cache(4)
def _lumped_moves(functions: int, largest: int) -> tuple[Ints, Ints, Ints, Ints, Ints, int, int]:
    phase, source, target, count, kind, start, single = _exact_moves(functions, largest)
    has = np.arange(1, 2**functions)[:, None] >> np.arange(functions) & 1
    unit = (largest + 1) ** np.arange(len(has))
    codes = [
        phase @ unit[has @ (1 << np.array(order)) - 1] for order in permutations(range(functions))
    ]
    _, first, number = np.unique(np.min(codes, axis=0), True, True)
    own = np.isin(source, first)
    moves = number[source[own]], number[target[own]], count[own], kind[own]
    return phase[first], *moves, int(number[start]), int(number[single])


def fitted_qbd(runs: MatrixRuns, since: float = 0.0) -> Qbd:
    """The (n, m, k) chain: genes, redundant genes, and functions held by only one gene.

    Each rate is the moves seen over the time spent, in runs simulated with `redundancy`. The
    lumping is not exactly Markov, so compare it with the simulation. Nor can the chain forget
    the first steps, which skew its stationary law: for that law, fit only what happens `since`
    the families have settled. Such a chain starts in its usual state.

    Parameters
    ----------
    runs : MatrixRuns
        From `simulate_matrices` with `redundancy=True`.
    since : float
        The time before which events are ignored.

    Returns
    -------
    Qbd
        Its phases are the pairs (m, k).

    References
    ----------
    After Diao et al. (2020).

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.families import MatrixRates, fitted_qbd, simulate_matrices
    >>> rng = np.random.default_rng(1)
    >>> runs = simulate_matrices(1, MatrixRates(), 50, 200, rng, redundancy=True)
    >>> qbd = fitted_qbd(runs)
    >>> round(float(qbd.by_level(qbd.stationary())[1]), 1)
    0.7
    """
    if not (runs.ends > since).any():
        raise InputError(f"No family was followed beyond time {since:g}. Start earlier.")
    last, width = runs.starts[1:] - 1, int(runs.events["size"].max()) + 1
    seen, state, spent, moved = tally(runs.events, runs.starts, runs.ends, width, float(since))
    pairs, counts = np.unique(moved, return_counts=True)
    source, target = np.divmod(pairs, seen.size)
    chain = Chain.from_moves(seen.size, (source, target, counts / spent[source]))
    # States seen only as a run ended would be traps, so keep those that lead to the usual one.
    usual = int(np.argmax(np.bincount(state[last], runs.ends > since, seen.size) + 1e-9 * spent))
    links = (chain.source, chain.target, 1.0), (usual, np.arange(seen.size), 1.0)
    returning = _communicating(Chain.from_moves(seen.size, *links), usual)
    chain, number = _restricted(chain, returning), np.cumsum(returning) - 1
    if _communicating(chain, number[usual]).sum() < 2:
        raise InputError(
            "The families never settle, so no chain can be fitted. Simulate for longer."
        )
    rest, unique = np.divmod(seen[returning], 32)
    level, redundant = np.divmod(rest, width)
    start, recurrent = number[[usual if since else state[0], usual]].tolist()
    return Qbd(chain, level, np.column_stack([redundant, unique]), start, recurrent)
