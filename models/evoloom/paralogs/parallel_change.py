"""A test of gene conversion that parallel change does not deceive.

Where selection allows a site few states, both copies often make the same change, and a model with
one process for all sites can explain that only by conversion. Here each site has a rate and a
preferred state of its own, shared by the copies. What is left for conversion to explain is that the
copies change on the same branch.
"""

from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.compiler import kernel
from evoloom.core.progress import Progress, silent
from evoloom.numerics.nonnegative import maximize_nonnegative
from evoloom.paralogs.conversion_fit import LEAST_START, boundary_p
from evoloom.paralogs.families import ParalogFamily
from evoloom.paralogs.few_states import Patterns
from evoloom.trees.pruning import site_patterns

# The classes of sites: every pair of a speed and of the share of G or C at equilibrium.
SPEEDS = np.array([0.003, 0.05, 0.2, 0.6, 1.5, 4, 12])
SHARES = np.array([0.02, 0.1, 0.28, 0.5, 0.72, 0.9, 0.98])
STRONG = (1, 2)  # C and G
MOST_CONVERSION, LONGEST_BRANCH = 200.0, 20.0
MOST_STEPS, SHORTFALL = 30, 1e-3  # the weights are found to within this much ln L
_TOLERANCE = 0.02  # of the searches, in standard errors
_FIRST, _SECOND = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])  # the copies' states in a pair


@dataclass(frozen=True)
class SiteMixtureTest:
    """Twice the gain in ln L from conversion, and whether both searches converged."""

    likelihood_ratio: float
    converged: bool

    @property
    def p(self) -> float:
        """The whole tail of χ²₁. With free weights, a boundary's usual half is too little."""
        return min(1.0, 2 * boundary_p(self.likelihood_ratio))


def pair_transitions(speed: Floats, share: Floats, conversion: Array, time: Array) -> Array:
    """(classes, branches, 4, 4) chances of going from one pair of binary states to another.

    Each copy is redrawn at `speed` (classes) and overwritten by the other at `conversion`
    (branches). The sum, difference and product of the centred states decay in closed form.
    The chances are complex, so that an imaginary step in a rate or a time gives their slopes.
    """
    chances = np.empty((speed.size, time.size, 4, 4), complex)
    _fill_transitions(speed, share, conversion.astype(complex), time.astype(complex), chances)
    return chances


@kernel
def _fill_transitions(
    speed: Floats, share: Floats, conversion: Array, time: Array, out: Array
) -> None:
    for branch in range(time.size):
        c, t = conversion[branch], time[branch]
        unconverted, r = np.exp(-2 * c * t), -1.0
        for kind in range(speed.size):
            if speed[kind] != r:
                r = speed[kind]
                kept = np.exp(-r * t)
                neither = kept * kept * unconverted
                of_sum, of_variance = (
                    c * (kept - neither) / (r + 2 * c),
                    c * (1 - neither) / (r + c),
                )
            p = share[kind]
            for state in range(4):
                x, y = state // 2 - p, state % 2 - p
                total, gap = (x + y) * kept, (x - y) * kept * unconverted
                product = (
                    x * y * neither + (1 - 2 * p) * (x + y) * of_sum + p * (1 - p) * of_variance
                )
                first, second = p + 0.5 * (total + gap), p + 0.5 * (total - gap)
                both, row = product + p * total + p * p, out[kind, branch, state]
                row[0], row[1] = 1 - first - second + both, second - both
                row[2], row[3] = first - both, both


class _Likelihood:
    """A point is the rate of conversion, then each branch's length. Class weights are profiled."""

    def __init__(self, family: ParalogFamily) -> None:
        self.tree, species = family.tree, family.tree.n_tips
        bases = family.code.bases[family.states].reshape(species, 2, -1)
        present = family.states[:, :, :1] >= 0
        binary = np.where(present, np.isin(bases, STRONG), 2).reshape(2 * species, -1)
        columns, self.counts, _ = site_patterns(binary)
        first, second = np.array([[1, 0], [0, 1], [1, 1]])[
            columns.reshape(species, 2, -1)
        ].swapaxes(0, 1)
        self._patterns = Patterns(self.tree, first[..., _FIRST] * second[..., _SECOND])
        self._speed, self._share = (
            grid.flatten() for grid in np.meshgrid(SPEEDS, SHARES, indexing="ij")
        )
        self._root = np.stack([1 - self._share, 0 * self._share, 0 * self._share, self._share], 1)
        self._converts = np.arange(self.tree.n_nodes) != family.outgroup
        self._weights = np.full(self._speed.size, 1 / self._speed.size)

    def _best_weights(self, by_class: Floats) -> Floats:
        """The mixing distribution, by Newton's steps within the simplex from the last one."""
        from scipy.optimize import nnls

        weights, sites = 0.999 * self._weights + 0.001 / self._weights.size, self.counts.sum()
        root, system = (
            np.sqrt(self.counts),
            np.full((self.counts.size + 1, weights.size), 10.0 * sites),
        )
        wanted, sizes = np.append(2 * root, 10 * sites), 0.5 ** np.arange(8)[:, None]
        for _ in range(MOST_STEPS):
            ratios = by_class / (weights @ by_class)
            if (ratios @ self.counts).max() - sites < SHORTFALL:
                break
            np.multiply(ratios, root, out=system[:-1].T)
            target = nnls(system, wanted, maxiter=50 * weights.size)[0]
            trials = weights + sizes * (target / target.sum() - weights)
            weights = trials[(np.log(trials @ by_class + 1e-300) @ self.counts).argmax()]
        return weights

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        conversion, times = point[0] * self._converts, np.append(point[1:], 0)
        step = 1e-30j  # a complex step is exact
        by_time = pair_transitions(self._speed, self._share, conversion, times + step)
        transitions = np.maximum(by_time.real, 1e-14)
        swept = self._patterns.sweep(transitions, self._root)
        powers = swept.powers.max(0)
        by_class = swept.chances * np.exp2(swept.powers - powers)
        self._weights = self._best_weights(by_class)
        sites, used = self._weights @ by_class, np.flatnonzero(self._weights)  # most have none
        members = self._weights[used, None] * by_class[used] * (self.counts / sites)
        slopes = self._patterns.sweep(transitions[used], self._root[used], members).by_transition
        nudged = conversion + step * self._converts
        by_conversion = pair_transitions(self._speed[used], self._share[used], nudged, times)
        by_length = np.einsum("cnij,cnij->n", slopes, by_time.imag[used])[:-1]
        gradient = np.append(np.vdot(slopes, by_conversion.imag), by_length) * 1e30
        return float(self.counts @ (np.log(sites) + np.log(2) * powers)), gradient


def conversion_among_classes(family: ParalogFamily, progress: Progress = silent) -> SiteMixtureTest:
    """Test for conversion while every site has a speed and a preference of its own.

    Bases are reduced to A or T against G or C, which keeps all transitions and half of the
    transversions. The share of sites in each class is fitted freely, with and without conversion.

    Parameters
    ----------
    family : ParalogFamily
        As from `match_family`.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    SiteMixtureTest
        The `likelihood_ratio`, its `p`, and whether both searches `converged`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import NUCLEOTIDES, conversion_among_classes, pack, simulate_family
    >>> from evoloom.trees import parse_newick
    >>> tree, rng = parse_newick("((x,y),out);"), np.random.default_rng(1)
    >>> point = pack(np.ones(4), 2, 1, 5, [0.1] * 4)
    >>> family, events = simulate_family(tree, NUCLEOTIDES, point, 1000, rng)
    >>> conversion_among_classes(family).p < 0.05
    True
    """
    likelihood, branches = _Likelihood(family), family.tree.root
    upper = np.array([MOST_CONVERSION, *[LONGEST_BRANCH] * branches])
    variable = likelihood.counts.sum() - likelihood.counts.max()
    guess = (1 + variable) * np.array([0.1, *[2.0] * branches])
    start, free = np.array([0, *[0.15] * branches]), np.arange(1 + branches) > 0
    null = maximize_nonnegative(likelihood, start, upper, guess, free, _TOLERANCE)
    start = np.array([1.0, *np.maximum(null.point[1:], LEAST_START)])
    best = maximize_nonnegative(likelihood, start, upper, guess, None, _TOLERANCE, progress)
    return SiteMixtureTest(
        max(0.0, 2 * (best.value - null.value)), null.converged and best.converged
    )
