"""The likelihood of pillars on a species tree, its gradient, and the fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import expm

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, silent
from evoloom.numerics.information import root_information
from evoloom.numerics.intervals import root_intervals
from evoloom.numerics.nonnegative import maximize_nonnegative
from evoloom.polyploidy.loss import UNBOUNDED, LossModel
from evoloom.polyploidy.phases import PhaseChain
from evoloom.polyploidy.tracks import Tracks
from evoloom.trees import Tree
from evoloom.trees.pruning import Pruned, prune

LONGEST_BRANCH = 30.0
_TOLERANCE = 3e-3  # of a fit, as `maximize_nonnegative` takes it
_NO_SWITCHING = 1e-4  # a fitted θ below this is checked against the larger ones that follow
_TRIAL_SWITCHING = (0.003, 0.01, 0.03)


@dataclass(frozen=True, eq=False)
class History:
    """A loss model on a tree whose tips follow the genomes' order. The root's branch is the stem.

    `sets` gives each branch's parameter set. A `first_step` acts for unit time before the stem,
    as when two of three genomes merge first.

    Attributes
    ----------
    model : LossModel
        The states and rates.
    tree : Tree
        Its lengths are time multiplied by the basic rate of loss.
    sets : array (nodes,), optional
        Each branch's parameter set, from 0.
    first_step : LossModel, optional
        What acts before the stem.
    """

    model: LossModel
    tree: Tree
    sets: Ints | None = None
    first_step: LossModel | None = None

    @property
    def _models(self) -> list[LossModel]:
        return [self.model, self.first_step] if self.first_step else [self.model]

    @property
    def point(self) -> Floats:
        """Every model's parameters, then the branch lengths."""
        return np.concatenate([*(model.values for model in self._models), self.tree.length])

    @property
    def lower(self) -> Floats:
        return np.concatenate(
            [*(model.lower for model in self._models), np.zeros(self.tree.n_nodes)]
        )

    @property
    def upper(self) -> Floats:
        branches = np.full(self.tree.n_nodes, LONGEST_BRANCH)
        return np.concatenate([*(model.upper for model in self._models), branches])

    @property
    def free(self) -> Bools:
        return np.concatenate([*(m.free for m in self._models), np.ones(self.tree.n_nodes, bool)])

    @property
    def names(self) -> list[str]:
        return [name for model in self._models for name in model.parameters]

    @property
    def switching(self) -> float:
        return float(self.model.values[self.model.switching])

    @property
    def branch_sets(self) -> Ints:
        return np.zeros(self.tree.n_nodes, int) if self.sets is None else self.sets

    def at(self, point: Floats) -> "History":
        own, first, lengths = np.split(point, [self.model.values.size, -self.tree.n_nodes])
        step = self.first_step and replace(self.first_step, values=first)
        return History(
            replace(self.model, values=own), self.tree.replace(length=lengths), self.sets, step
        )

    def rates(self) -> Floats:
        """(nodes, states, states): each branch's rate matrix."""
        return self.model.generators(self.model.values)[self.branch_sets]

    def transitions(self) -> Floats:
        return np.maximum(expm(self.rates() * self.tree.length[:, None, None]), 0)

    def origin(self) -> Floats:
        """The chance of each state at the start of the stem."""
        if step := self.first_step:
            return expm(step.generators(step.values)[0])[step.start]
        return np.eye(len(self.model.states))[self.model.start]

    def node_chances(self) -> Floats:
        """(nodes, states): the expected share of pillars in each state at each node."""
        transitions = self.transitions()
        chances = np.empty((self.tree.n_nodes + 1, len(self.model.states)))
        chances[-1] = self.origin()
        for node in range(self.tree.root, -1, -1):
            chances[node] = chances[self.tree.parent[node]] @ transitions[node]
        return chances[:-1]


@dataclass(frozen=True, eq=False)
class LossFit:
    """The best history that a fit found.

    Attributes
    ----------
    history : History
        The fitted rates and branch lengths.
    log_likelihood : float
        In POInT's convention.
    converged : bool
        Whether the search reached a maximum.
    """

    history: History
    log_likelihood: float
    converged: bool = True


def _through_exponential(exponents: Floats, by_result: Floats) -> Floats:
    """Carry a gradient with respect to expm(A) back to A (Van Loan's block matrix)."""
    size, scale = exponents.shape[-1], np.abs(by_result).max() or 1.0
    block = np.zeros((*exponents.shape[:-2], 2 * size, 2 * size))
    block[..., :size, :size] = block[..., size:, size:] = exponents.swapaxes(-1, -2)
    block[..., :size, size:] = by_result / scale
    return expm(block)[..., :size, size:] * scale


class LossLikelihood:
    """POInT's likelihood (Conant and Wolfe 2008) for one set of tracks.

    Pillars are independent given the phases, and the phases follow a Markov chain along the
    ancestral order. One forward-backward pass gives the expected count of every pattern, and with
    those the gradient for all rates and branches. Time is linear in the pillars.

    Parameters
    ----------
    tracks : Tracks
        From `assemble` or `build_tracks`.

    References
    ----------
    Conant and Wolfe 2008, Genetics 179:1681.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import polyploidy, trees
    >>> rng = np.random.default_rng(1)
    >>> tree = trees.parse_newick("(A:0.3,B:0.5):0.4;")
    >>> history = polyploidy.History(polyploidy.duplication_model(bias=0.3), tree)
    >>> tracks = polyploidy.simulate_genomes(history, 200, 0.02, rng).tracks
    >>> likelihood = polyploidy.LossLikelihood(tracks)
    >>> fit = likelihood.fit(history)
    >>> fit.converged, bool(fit.log_likelihood >= likelihood.log_likelihood(history))
    (True, True)
    """

    def __init__(self, tracks: Tracks) -> None:
        self.tracks, self.chain = tracks, PhaseChain(tracks)

    def _prune(self, history: History) -> tuple[Pruned, Floats]:
        if history.model.ploidy != self.tracks.ploidy:
            raise InputError(
                f"The loss model is for {history.model.ploidy} copies, but the pillars have "
                f"{self.tracks.ploidy}. Choose a model file that matches them."
            )
        transitions = history.transitions()
        # The floor keeps a pattern that the model forbids from dividing by zero.
        tips = np.maximum(self.chain.patterns[..., None] == history.model.codes, 1e-25)
        root = history.origin() @ transitions[-1]
        return prune(history.tree, tips, transitions, root), transitions

    def table(self, history: History) -> Floats:
        """The chance of each of the chain's patterns."""
        return np.exp(self._prune(history)[0].site_log_likelihoods)

    def log_likelihood(self, history: History) -> float:
        """In POInT's convention, which exceeds the normalised value by ln(hidden states)."""
        return self.chain.log_likelihood(self.table(history), history.switching)

    def gradient(self, history: History) -> tuple[float, Floats]:
        """ln L, and its gradient with respect to `history.point`."""
        model, (pruned, transitions) = history.model, self._prune(history)
        table = np.exp(pruned.site_log_likelihoods)
        counts = np.zeros(table.size)
        value = [total for total, _, _ in self.chain.smooth(table, history.switching, counts)][-1]

        by_transition, by_root = pruned.gradient(counts)
        by_transition = by_transition[:, 0]
        by_transition[-1] = np.outer(history.origin(), by_root)
        rates, lengths = history.rates(), history.tree.length[:, None, None]
        by_exponent = _through_exponential(rates * lengths, by_transition)
        by_generator = np.zeros((model.sets, *rates.shape[1:]))
        np.add.at(by_generator, history.branch_sets, by_exponent * lengths)
        parts = [model.value_gradient(model.values, by_generator)]

        nudge = 1e-6 * (history.switching + 1e-3)
        nudged = self.chain.log_likelihood(table, history.switching + nudge)
        parts[0][model.switching] = (nudged - value) / nudge
        if step := history.first_step:
            by_origin = np.outer(np.eye(len(step.states))[step.start], transitions[-1] @ by_root)
            by_step = _through_exponential(step.generators(step.values), by_origin[None])
            parts.append(step.value_gradient(step.values, by_step))
        return value, np.concatenate([*parts, (by_exponent * rates).sum((1, 2))])

    def fit(
        self, start: History, information: Floats | None = None, progress: Progress = silent
    ) -> LossFit:
        """Maximise over the free parameters and all branch lengths, from `start`."""
        upper = np.maximum(start.upper, np.where(start.upper == UNBOUNDED, 2 * start.point, 0))
        guess = np.full(start.point.size, 0.5 * len(self.tracks))
        guess[start.model.switching] *= 2 * len(self.tracks.genomes)
        lower = start.lower
        best = maximize_nonnegative(
            lambda excess: self.gradient(start.at(lower + excess)),
            start.point - lower,
            upper - lower,
            guess if information is None else information,
            start.free,
            tolerance=_TOLERANCE,
            progress=progress,
        )
        found = start.at(lower + best.point)
        if found.switching < _NO_SWITCHING and start.model.free[start.model.switching]:
            # With three tracks a switch costs θ², so θ = 0 is always a local maximum.
            table, name = self.table(found), start.names[start.model.switching]
            value, rate = max((self.chain.log_likelihood(table, r), r) for r in _TRIAL_SWITCHING)
            if value > best.value:
                return self.fit(replace(found, model=found.model.with_values({name: rate})))
        return LossFit(found, best.value, best.converged)

    def information(self, history: History, progress: Progress = silent) -> Floats:
        """The observed information in the square roots of `history.point`."""
        return root_information(
            lambda point: self.gradient(history.at(point)), history.point, history.free, progress
        )


def intervals(history: History, information: Floats) -> tuple[Floats, Floats]:
    """95% limits for `history.point`. A fixed parameter's limits are its value."""
    low, high = root_intervals(history.point, information, history.upper)
    low = np.maximum(low, history.lower)
    return np.where(history.free, low, history.point), np.where(history.free, high, history.point)
