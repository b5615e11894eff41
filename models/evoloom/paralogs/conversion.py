"""Interlocus gene conversion by the model of Ji, Griffing and Thorne (2016)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.numerics.markov import ReversibleChain
from evoloom.paralogs.codes import Code
from evoloom.paralogs.families import ParalogFamily
from evoloom.paralogs.few_states import Patterns
from evoloom.paralogs.pair_process import PairProcess
from evoloom.paralogs.substitution import by_change, generator
from evoloom.trees import Tree
from evoloom.trees.pruning import site_patterns

# A point is the frequencies of A, C and G relative to T; κ; ω; τ; and each branch's length.
KAPPA, OMEGA, TAU, BRANCHES = 3, 4, 5, 6
MOST_TAU, LONGEST_BRANCH = 100.0, 10.0
CELLS_AT_ONCE = 1_200_000  # patterns × pairs of states
FEW_STATES = 4  # up to which a branch's whole matrix is cheaper than a vector for each pattern
_NUDGES = 1e-30j * np.eye(TAU)  # a complex step is exact


def pack(bases: Floats, kappa: float, omega: float, tau: float, lengths: Floats) -> Floats:
    """Put the parameters of the conversion model into one vector, a point.

    Parameters
    ----------
    bases : (4,) array
        The frequencies of A, C, G and T.
    kappa, omega, tau : float
        The transition bias, Ka/Ks, and the rate of conversion relative to point changes.
    lengths : array
        Point changes per site or codon above each node but the root.

    Returns
    -------
    array
        A, C and G relative to T, then κ, ω, τ and the lengths.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import pack
    >>> pack(np.ones(4), 2, 0.2, 1.5, [0.1, 0.3]).tolist()
    [1.0, 1.0, 1.0, 2.0, 0.2, 1.5, 0.1, 0.3]
    """
    return np.array([*np.divide(bases[:3], bases[3]), kappa, omega, tau, *lengths], float)


def point_process(code: Code, point: Floats) -> tuple[Floats, Floats]:
    """The rates of the code's changes, scaled to one per unit time, and the states' frequencies."""
    bases, changes = point[..., :4].copy(), code.changes
    bases[..., 3] = 1
    frequencies = bases[..., code.bases].prod(-1)
    frequencies /= frequencies.sum(-1, keepdims=True)
    rates = bases[..., changes.new_base] * np.where(changes.transition, point[..., KAPPA, None], 1)
    rates *= np.where(changes.nonsynonymous, point[..., OMEGA, None], 1)
    return rates / (rates * frequencies[..., changes.source]).sum(-1, keepdims=True), frequencies


def _through_point_process(
    code: Code, point: Floats, by_rate: Floats, by_frequency: Floats
) -> Floats:
    """Carry gradients for `point_process`'s results back to the point; the function is cheap."""
    gradient = np.zeros(point.size)
    rates, frequencies = point_process(code, point[:TAU] + _NUDGES)
    gradient[:TAU] = (rates @ by_rate + frequencies @ by_frequency).imag * 1e30
    return gradient


_Slopes = tuple[float, Floats, Floats, Floats]
"""ln L, and its slopes by each branch's rates, the root's law and the outgroup's chances."""


@dataclass(frozen=True, eq=False)
class _Block:
    """Some site patterns, compressed again below every node."""

    counts: Ints
    outgroup: Ints
    tips: dict[int, Ints]  # (2, the tip's patterns) of states
    below: dict[int, Ints]  # for each pattern of a node's parent, the node's own
    summing: dict[int, csr_array]  # adds up the parent's patterns by the node's


@dataclass(frozen=True, eq=False)
class Evaluation:
    log_likelihood: float
    gradient: Floats
    events: Floats  # (branches, 2): the expected point changes and conversions


class ConversionLikelihood:
    """Both paralogs' codons at a position evolve jointly; positions are independent.

    Each copy is overwritten by the other at rate τ, or τω where that changes the protein.
    Branch lengths are point changes per codon and paralog.

    Parameters
    ----------
    family : ParalogFamily
        As from `match_family`.

    References
    ----------
    Ji, Griffing and Thorne (2016), Molecular Biology and Evolution 33:2469.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import ConversionLikelihood, NUCLEOTIDES, pack, simulate_family
    >>> from evoloom.trees import parse_newick
    >>> tree, rng = parse_newick("((x,y),out);"), np.random.default_rng(1)
    >>> point = pack(np.ones(4), 2, 1, 5, [0.1] * 4)
    >>> family, events = simulate_family(tree, NUCLEOTIDES, point, 1000, rng)
    >>> round(ConversionLikelihood(family).log_likelihood(point))
    -3788
    """

    def __init__(self, family: ParalogFamily) -> None:
        self.family, self.tree, self.code = family, family.tree, family.code
        self._paired = [n for n in range(self.tree.root) if n != family.outgroup]
        self._columns, self._counts, _ = site_patterns(
            family.states.reshape(-1, family.states.shape[2])
        )

    @cached_property
    def _blocks(self) -> list[_Block]:
        size = CELLS_AT_ONCE // self.code.size**2
        return [self._block(slice(at, at + size)) for at in range(0, self._counts.size, size)]

    def _block(self, piece: slice) -> _Block:
        tree, columns = self.tree, self._columns[:, piece].reshape(self.tree.n_tips, 2, -1)
        pattern: dict[int, Ints] = {}
        example, tips = {tree.root: np.arange(columns.shape[2])}, {}
        for node in self._paired:
            if node < tree.n_tips:
                tips[node], _, pattern[node] = site_patterns(columns[node])
            else:
                pattern[node] = site_patterns(np.array([pattern[c] for c in tree.children[node]]))[
                    2
                ]
            example[node] = np.unique(pattern[node], return_index=True)[1]
        below = {node: pattern[node][example[tree.parent[node]]] for node in self._paired}
        summing = {
            node: csr_array((np.ones(own.size, np.float32), (own, np.arange(own.size))))
            for node, own in below.items()
        }
        outgroup = columns[self.family.outgroup or 0, 0]
        return _Block(self._counts[piece], outgroup, tips, below, summing)

    def log_likelihood(self, point: Floats) -> float:
        return self.evaluate(point, gradient=False).log_likelihood

    def objective(self, point: Floats) -> tuple[float, Floats]:
        evaluation = self.evaluate(point)
        return evaluation.log_likelihood, evaluation.gradient

    def evaluate(self, point: Floats, gradient: bool = True) -> Evaluation:
        """ln L and, from one reverse pass, all derivatives and the expected events."""
        code, outgroup, lengths = self.code, self.family.outgroup, point[BRANCHES:]
        rates, frequencies = point_process(code, point)
        process = PairProcess(code, rates, point[TAU] * np.array([point[OMEGA], 1]))
        single = ReversibleChain.from_generator(generator(code, rates), frequencies)
        to_outgroup = np.ones((code.size, code.size))
        if outgroup is not None:
            to_outgroup = np.maximum(single.transitions(lengths[outgroup]), 1e-30)
        sweep = self._by_matrices if code.size <= FEW_STATES else self._by_vectors
        value, by_rate, by_frequency, by_outgroup = sweep(
            process, lengths, to_outgroup, frequencies, gradient
        )
        if not gradient:
            return Evaluation(float(value), np.empty(0), np.empty(0))

        by_point, by_conversion = process.split_gradient(by_rate.sum(0))
        by_length = by_rate @ process.rates / lengths
        if outgroup is not None:
            by_length[outgroup], by_generator = single.gradient(lengths[outgroup], by_outgroup)
            by_point += by_change(code, by_generator)
        slopes = _through_point_process(code, point, by_point, by_frequency)
        slopes[OMEGA] += point[TAU] * by_conversion[0]
        slopes[TAU], slopes[BRANCHES:] = by_conversion @ [point[OMEGA], 1], by_length
        return Evaluation(float(value), slopes, np.array([*map(process.events, by_rate)]))

    @cached_property
    def _pair_patterns(self) -> Patterns:
        size = self.code.size
        allowed = np.vstack([np.eye(size), np.ones(size)])
        first, second = allowed[self._columns[::2]], allowed[self._columns[1::2]]
        tips = (first[..., None] * second[..., None, :]).reshape(*first.shape[:2], -1)
        return Patterns(self.tree, tips)

    def _by_matrices(
        self,
        process: PairProcess,
        lengths: Floats,
        to_outgroup: Floats,
        frequencies: Floats,
        gradient: bool,
    ) -> _Slopes:
        """The copies start alike. The outgroup's gene counts as a pair that stays so."""
        size, outgroup = self.code.size, self.family.outgroup
        alike, each = slice(None, None, size + 1), np.eye(size**2, dtype=np.float32)
        transitions, root = np.zeros((self.tree.n_nodes, *each.shape)), np.zeros((1, size**2))
        for node in self._paired:
            transitions[node] = process.expect(each, lengths[node]).T
        # Rounding in a row's sum would count at every site.
        transitions[self._paired] /= transitions[self._paired].sum(2, keepdims=True)
        if outgroup is not None:
            transitions[outgroup] = 1e-30
            transitions[outgroup, alike, alike] = to_outgroup
        root[0, alike] = frequencies
        swept = self._pair_patterns.sweep(transitions[None], root, self._counts)
        slopes, by_rate = swept.by_transition[0], np.zeros((self.tree.root, process.rates.size))
        for node in self._paired if gradient else ():
            by_rate[node] = process.pull_back(each, lengths[node], slopes[node].T.copy())[1]
        by_outgroup = slopes[outgroup or 0, alike, alike]
        return swept.logs[0] @ self._counts, by_rate, swept.by_root[0, alike], by_outgroup

    def _by_vectors(
        self,
        process: PairProcess,
        lengths: Floats,
        to_outgroup: Floats,
        frequencies: Floats,
        gradient: bool,
    ) -> _Slopes:
        tree, code = self.tree, self.code
        ingroup = next(child for child in tree.children[-1] if child != self.family.outgroup)
        value, by_rate = 0.0, np.zeros((tree.root, process.rates.size))
        by_frequency, by_outgroup = np.zeros(code.size), np.zeros(to_outgroup.shape)
        for block in self._blocks:
            partials, messages, scales = self._upward(block, process, lengths)
            inside = messages[ingroup][:, :: code.size + 1][block.below[ingroup]]
            outside = to_outgroup.T[block.outgroup]
            sites = (inside * outside) @ frequencies
            value += float(block.counts @ (np.log(sites) + scales[ingroup][block.below[ingroup]]))
            if gradient:
                weight = (block.counts / sites)[:, None]
                by_frequency += (weight * inside * outside).sum(0)
                np.add.at(by_outgroup.T, block.outgroup, weight * inside * frequencies)
                top = np.zeros(messages[ingroup].shape)
                np.add.at(
                    top[:, :: code.size + 1], block.below[ingroup], weight * outside * frequencies
                )
                self._downward(block, process, lengths, partials, messages, {ingroup: top}, by_rate)
        return value, by_rate, by_frequency, by_outgroup

    def _upward(
        self, block: _Block, process: PairProcess, lengths: Floats
    ) -> tuple[dict[int, Floats], ...]:
        allowed = np.vstack([np.eye(self.code.size), np.ones(self.code.size)]).astype(np.float32)
        partials: dict[int, Floats] = {}
        messages: dict[int, Floats] = {}
        scales: dict[int, Floats] = {}
        for node in self._paired:
            if node in block.tips:
                first, second = allowed[block.tips[node]]
                partials[node] = (first[:, :, None] * second[:, None]).reshape(len(first), -1)
                scales[node] = np.zeros(len(first))
            else:
                product: Any = np.float32(1)
                inherited: Any = 0.0
                for child in self.tree.children[node]:
                    product = product * messages[child][block.below[child]]
                    product /= (largest := product.max(1, keepdims=True))
                    inherited = inherited + scales[child][block.below[child]]
                    inherited += np.log(largest[:, 0], dtype=float)
                partials[node], scales[node] = product, inherited
            messages[node] = process.expect(partials[node], lengths[node])
        return partials, messages, scales

    def _downward(
        self,
        block: _Block,
        process: PairProcess,
        lengths: Floats,
        partials: dict[int, Floats],
        messages: dict[int, Floats],
        by_message: dict[int, Floats],
        by_rate: Floats,
    ) -> None:
        for node in reversed(self._paired):
            by_partial, own = process.pull_back(partials[node], lengths[node], by_message.pop(node))
            by_rate[node] += own
            # A partial is a scaled product of messages, so its gradient divides among them.
            by_log = by_partial * partials[node]
            for child in self.tree.children[node]:
                by_message[child] = block.summing[child] @ by_log / messages[child]

    @cached_property
    def _gene_tree(self) -> tuple[Patterns, Ints]:
        """Both paralogs' trees under one root: with each node's branch."""
        tree, outgroup = self.tree, self.family.outgroup
        nodes = [(n, copy) for n in range(tree.root) for copy in range(1 if n == outgroup else 2)]
        parent = [
            len(nodes) if tree.parent[n] == tree.root else nodes.index((tree.parent[n], copy))
            for n, copy in nodes
        ]
        gene_tree = Tree.from_parents([*parent, -1])
        rows = [2 * n + copy for n, copy in nodes[: gene_tree.n_tips]]
        tips = np.vstack([np.eye(self.code.size), np.ones(self.code.size)])[self._columns[rows]]
        return Patterns(gene_tree, tips), np.array([n for n, _ in nodes])

    def objective_without_conversion(self, point: Floats) -> tuple[float, Floats]:
        """As `objective` at τ = 0, by ordinary pruning, which is far cheaper."""
        code, (patterns, branch) = self.code, self._gene_tree
        rates, frequencies = point_process(code, point)
        chain = ReversibleChain.from_generator(generator(code, rates), frequencies)
        lengths = np.append(point[BRANCHES:][branch], 0)
        transitions = np.maximum(chain.transitions(lengths), 1e-30)
        swept = patterns.sweep(transitions[None], frequencies[None], self._counts)
        by_length, by_generator = chain.gradient(lengths, swept.by_transition[0])
        slopes = _through_point_process(
            code, point, by_change(code, by_generator), swept.by_root[0]
        )
        slopes[BRANCHES:] = np.bincount(branch, by_length[:-1])
        return float(swept.logs[0] @ self._counts), slopes

    def free(self, tau: bool) -> Bools:
        free = np.ones(BRANCHES + self.tree.root, bool)
        free[OMEGA], free[TAU] = self.code.changes.nonsynonymous.any(), tau
        return free

    @property
    def upper(self) -> Floats:
        return np.array([100, 100, 100, 1000, 100, MOST_TAU, *[LONGEST_BRANCH] * self.tree.root])


def expected_difference(time: Floats, tau: float) -> Floats:
    """The share of sites at which paralogs differ, under Jukes and Cantor's model."""
    return -3 / (4 + 3 * tau) * np.expm1(-(8 / 3 + 2 * tau) * time)
