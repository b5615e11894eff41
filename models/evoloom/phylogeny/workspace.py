"""A tree under search: the arrays that the kernels work on, and the way to and from a Tree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.numerics import lanes
from evoloom.phylogeny import _search_kernels as kernels
from evoloom.phylogeny._likelihood_kernels import LONGEST, SHORTEST, Sites
from evoloom.phylogeny.substitution import SubstitutionModel
from evoloom.trees import Tree, resolve, unroot

MAX_TAXA = 2_000
MAX_CELLS = 1_800_000  # taxa × distinct columns of DNA, at 256 bytes each; a fifth for proteins


def check_size(n: int, patterns: int, states: int) -> None:
    if n < 3:
        raise InputError(f"A likelihood tree needs at least 3 sequences, not {n}.")
    most = MAX_CELLS * 4 // states
    check_limit(n * patterns, most, "Sequences × distinct columns", "Use fewer of either.")
    check_limit(n, MAX_TAXA, "Sequences for a likelihood tree", "Use fewer, or a distance tree.")


def workspace_megabytes(tips: Array) -> float:
    """The memory of a `Workspace` with gamma rates, for (taxa, patterns, states) tips."""
    return 64 * tips.size / 1e6


class Snapshot(NamedTuple):
    """A topology with its lengths, cheap to take and to restore."""

    back: Ints
    length: Floats

    def nodes(self) -> tuple[Ints, Ints]:
        """Hung from its last node: each node's parent, and its end of the branch to it."""
        tips, back = (len(self.back) + 6) // 4, self.back.tolist()
        parent, upward = [-1] * (2 * tips - 2), [0] * (2 * tips - 2)
        pending = [len(back) - 1, len(back) - 2, len(back) - 3]
        while pending:
            above = pending.pop()
            end = back[above]
            node = end if end < tips else tips + (end - tips) // 3
            parent[node], upward[node] = tips + (above - tips) // 3, end
            if end >= tips:
                first = end - (end - tips) % 3
                pending += [other for other in range(first, first + 3) if other != end]
        return np.array(parent), np.array(upward)

    def tree(self, names: Sequence[str]) -> Tree:
        parent, upward = self.nodes()
        length = np.where(parent < 0, np.nan, self.length[upward])
        return Tree.from_parents(parent, length, names, rooted=False)


class Workspace:
    """Site patterns, a model and a binary tree, with `value`, their lnL to about 1 part in 10⁷."""

    def __init__(self, tips: Array, counts: Floats, tree: Tree, model: SubstitutionModel) -> None:
        n, patterns, states = tips.shape
        check_size(n, patterns, states)
        self.names, self.n_sites = tree.tip_names, float(counts.sum())
        blocks, classes, size = -(-patterns // lanes.WIDTH), len(model.site_rates), 4 * n - 6
        padded = np.ones((n, blocks * lanes.WIDTH, states), bool)
        padded[:, :patterns] = tips
        partials = lanes.zeros(size + kernels.SPARE_ROWS, blocks, classes, states, lanes.WIDTH)
        partials[:n] = padded.reshape(n, blocks, 1, lanes.WIDTH, states).swapaxes(-1, -2)
        if model.invariant is not None:
            # Only a state that all tips allow counts in the last class. Ruling the others out at
            # once keeps them from swamping the other classes in a large unchanged clade.
            partials[:n, :, -1] = partials[:n, :, -1].min(0)
        self._rows, self._first_tip = partials, partials[0].copy()
        self.sites = Sites(
            partials.reshape(len(partials), -1),
            np.zeros(len(partials)),
            lanes.zeros(blocks * lanes.WIDTH),
            np.empty((classes, states - 1)),
            lanes.zeros(states + 2, states, states),
            lanes.zeros((states - 1) * classes, states, states),
            lanes.zeros(blocks, 1 + (states - 1) * classes, lanes.WIDTH),
        )
        self.sites.counts[:patterns] = counts
        turn = np.arange(size)
        turn[n:] += np.tile([1, 1, -2], n - 2)
        room = size + 4 * kernels.SPARE_ROWS
        self.ends = kernels.Ends(
            np.empty(size, np.int64),
            turn,
            np.empty(size),
            np.arange(size) < n,
            np.ones(size, bool),
            np.zeros(size),
            np.zeros((3, room), np.int64),
            np.zeros((2, room)),
        )
        self.value = -np.inf
        self.set_model(model)
        self.set_tree(tree)

    @property
    def gain(self) -> float:
        """The least rise in lnL that is not rounding."""
        return 0.004 + 2e-7 * self.n_sites * len(self.names) ** 0.5

    def set_model(self, model: SubstitutionModel) -> None:
        chain, classes, spectrum = model.chain, len(model.site_rates), self.sites.spectrum
        self.model = model
        self.sites.decay[:] = np.outer(model.site_rates, chain.eigenvalues[:-1])
        spectrum[:-3] = chain.right.T[:-1, :, None] * chain.left[:-1, None]
        spectrum[-3] = np.eye(len(chain.left))
        spectrum[-2], spectrum[-1] = chain.left / classes**0.5, chain.frequencies / classes
        if model.mixture is not None:
            # The kernels weigh classes equally. Every likelihood has the first tip as a factor.
            self._rows[0] = self._first_tip * (classes * model.mixture)[:, None, None]
        self.ends.fresh[len(self.names) :] = False

    def set_tree(self, tree: Tree) -> None:
        """Take a tree whose tips are in the order of the data's rows."""
        tree, n = unroot(resolve(tree)), tree.n_tips
        nodes = np.argsort(tree.parent[:-1], kind="stable")
        above = np.append(np.arange(3 * n - 9).reshape(-1, 3)[:, :2], 3 * n - np.array([9, 8, 7]))
        below = np.where(nodes < n, nodes, n + 3 * (nodes - n) + 2)
        back, length = np.empty_like(self.ends.back), np.empty_like(self.ends.length)
        back[above + n], back[below] = below, above + n
        lengths = np.clip(np.nan_to_num(tree.length[nodes], nan=0.05), 100 * SHORTEST, LONGEST / 4)
        length[above + n] = length[below] = lengths
        self.restore(Snapshot(back, length))

    def snapshot(self) -> Snapshot:
        return Snapshot(self.ends.back.copy(), self.ends.length.copy())

    def restore(self, snapshot: Snapshot) -> None:
        self.ends.back[:], self.ends.length[:] = snapshot
        self.ends.fresh[len(self.names) :] = False

    def tree(self) -> Tree:
        return self.snapshot().tree(self.names)

    def branches(self, near: int = 0, radius: int = 1 << 30) -> Ints:
        """One end of each branch within `radius` of a given one, depth first."""
        return self.ends.stack[1, : kernels.nearby(self.ends, near, radius, 0)].copy()

    def set_lengths(self, branches: Ints, lengths: Floats) -> None:
        self.ends.length[branches] = self.ends.length[self.ends.back[branches]] = lengths
        self.ends.fresh[len(self.names) :] = False

    def fit_branches(self, rounds: int = 1, near: int = 0, radius: int = 1 << 30) -> float:
        """Fit each branch in turn, until a round gains little."""
        self.value = kernels.fit_rounds(self.sites, self.ends, near, radius, rounds, self.gain)
        return self.value

    def fit_each(self, counts: Floats, rounds: int) -> Floats:
        """lnL after `fit_branches` from the present lengths, for each row of patterns' counts."""
        values, start = np.empty(len(counts)), self.ends.length.copy()
        counts = np.array(counts, float, order="C")
        kernels.fit_each(self.sites, self.ends, start, counts, rounds, self.gain, values)
        return values

    def gradient(self, branches: Ints) -> Floats:
        """d lnL / d P as (branches, rate classes, states, states). It updates `value` too."""
        out = np.empty((len(branches), len(self.sites.decay), *self.sites.matrices.shape[1:]))
        self.value = kernels.gradients(self.sites, self.ends, branches, out)
        return out

    def moves(self, radius: int, slack: float, near: float) -> Iterator[int]:
        """Make improving SPR moves of the waiting subtrees, yielding after each."""
        joint = 0
        while True:
            joint, self.value = kernels.next_move(
                self.sites, self.ends, joint, self.value, radius, slack, near, self.gain
            )
            if joint < 0:
                return
            yield joint

    def interchange(self, end: int, which: int) -> None:
        """One of the two NNIs across an inner branch, whether or not it helps."""
        ends = self.ends
        here, there = ends.turn[end], ends.turn[ends.back[end]]
        there = ends.turn[there] if which else there
        first, second = ends.back[here], ends.back[there]
        kernels.link(ends, here, second, ends.length[second])
        kernels.link(ends, there, first, ends.length[first])
        kernels.wake(ends, end, 1)

    def arrangements(self, end: int) -> Floats:
        """(3, patterns): ln L across an inner branch as it is and after each NNI, less a constant.

        The five branches around are fitted for each, and the tree is then put back as it was.
        """
        ends, logs = self.ends, []
        outward = [ends.turn[end], ends.turn[ends.turn[end]]]
        outward += [ends.turn[ends.back[end]], ends.turn[ends.turn[ends.back[end]]]]
        around = np.array([*outward, end])
        saved = [*zip(around, ends.back[around], ends.length[around], strict=True)]
        for which in (None, 0, 1):
            if which is not None:
                self.interchange(end, which)
            self.fit_branches(3, end, 1)
            # The four subtrees' scales are the same in every arrangement, so they can be left out.
            rows = self._rows[ends.back[outward]].transpose(0, 2, 3, 1, 4).astype(float, order="C")
            chances = self.model.transitions(ends.length[around])
            a, b, c, d = chances[:4] @ rows.reshape(*rows.shape[:3], -1)
            sites = self.model.chain.frequencies @ (a * b * (chances[4] @ (c * d))).sum(0)
            logs.append(np.log(np.maximum(sites, np.finfo(float).tiny)))
            for branch in saved:
                kernels.link(ends, *branch)
        return np.array(logs)
