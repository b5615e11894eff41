"""Three families of rate equations, and the published networks that are written in them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from evoloom.core.arrays import Array, Floats
from evoloom.core.errors import InputError
from evoloom.core.parallel import lots, parallel_map
from evoloom.networks.inference._integration_kernels import ALL_GENES, integrate
from evoloom.networks.inference.hill import random_wiring
from evoloom.networks.inference.series import TimeSeries

FAMILIES = {"s-system": "S-system", "linear": "Linear", "recurrent": "Recurrent network"}
SYSTEMS = {
    "five-gene": "Five-gene S-system",
    "two-gene": "Two-gene S-system",
    "recurrent": "Four-gene recurrent",
    "linear": "Three-gene linear",
    "random": "Random S-system",
}
DURATIONS = {"five-gene": 0.5, "two-gene": 2.0, "recurrent": 30.0, "linear": 5.0, "random": 0.3}
_LOT = 6000  # levels integrated in one task, which then takes some milliseconds
_DIFFERENCE = 1e-6  # the relative step of numerical derivatives
_AT_REST = 1e-10  # the largest residual of a steady state that a search accepts


def trajectories(
    family: str,
    candidates: Floats,
    data: TimeSeries,
    *,
    tolerance: float = 1e-4,
    max_steps: int = 200,
    gene: int = ALL_GENES,
    slopes: Floats | None = None,
) -> Floats:
    """(candidates, rows, genes), from the first point of each series. NaN follows a failure."""
    states = np.log(data.values) if family == "s-system" else data.values
    out = np.full((len(candidates), *states.shape), np.nan)
    code, candidates = list(FAMILIES).index(family), np.ascontiguousarray(candidates, float)
    course = data.times, states, states if slopes is None else slopes, data.offsets

    def follow(lot: range) -> None:
        rows = slice(lot.start, lot.stop)
        integrate(code, candidates[rows], *course, gene, tolerance, max_steps, out[rows])

    if gene == ALL_GENES and out.size > 2 * _LOT:
        parallel_map(follow, lots(len(out), _LOT / states.size), threads=True)
    else:
        follow(range(len(out)))
    return np.exp(out, out=out) if family == "s-system" else out


@dataclass(frozen=True, eq=False)
class Equations:
    """Rate equations, as built by `Equations.s_system`, `.linear` and `.recurrent`.

    Attributes
    ----------
    family : str
        "s-system", "linear" or "recurrent".
    parameters : (genes, terms) array
        An S-system's row is [g, h, ln α, ln β], a linear system's [a, b], and a recurrent network's
        [w, b, ln τ], where g, h, a and w have one entry for each regulator.
    """

    family: str
    parameters: Floats

    @classmethod
    def s_system(cls, alpha: ArrayLike, g: ArrayLike, beta: ArrayLike, h: ArrayLike) -> "Equations":
        """dXᵢ/dt = αᵢ ∏ Xⱼ^gᵢⱼ − βᵢ ∏ Xⱼ^hᵢⱼ."""
        return cls("s-system", np.c_[g, h, np.log(alpha), np.log(beta)])

    @classmethod
    def linear(cls, a: ArrayLike, b: ArrayLike) -> "Equations":
        """dx/dt = a x + b."""
        return cls("linear", np.c_[a, b].astype(float))

    @classmethod
    def recurrent(cls, w: ArrayLike, b: ArrayLike, tau: ArrayLike) -> "Equations":
        """τ dx/dt = logistic(w x + b) − x."""
        return cls("recurrent", np.c_[w, b, np.log(tau)])

    @property
    def genes(self) -> int:
        return len(self.parameters)

    @property
    def links(self) -> Floats:
        """The parameters that tie one gene to another."""
        return self.parameters[:, : self.genes * (2 if self.family == "s-system" else 1)]

    @property
    def wiring(self) -> Floats:
        """[target, regulator]: the size of the largest link, with the sign of the net effect."""
        blocks = np.split(self.links, self.links.shape[1] // self.genes, axis=1)
        net = blocks[0] - sum(blocks[1:])
        # Equal orders in synthesis and decay cancel. The effect on synthesis then gives the sign.
        return np.abs(blocks).max(0) * np.where(np.where(net == 0, blocks[0], net) < 0, -1, 1)

    @property
    def logged(self) -> slice:
        """The columns that hold logarithms."""
        return slice(2 * self.genes if self.family == "s-system" else self.genes + 1, None)

    def table(self, genes: tuple[str, ...]) -> dict[str, Array]:
        """One row a parameter, with rates and time constants on their natural scale."""
        letters, others = {
            "s-system": ("gh", "αβ"),
            "linear": ("a", "b"),
            "recurrent": ("w", "bτ"),
        }[self.family]
        terms = [f"{letter} {gene}" for letter in letters for gene in genes] + list(others)
        values = self.parameters.copy()
        values[:, self.logged] = np.exp(values[:, self.logged])
        return {
            "gene": np.repeat(genes, len(terms)),
            "term": np.tile(terms, len(genes)),
            "value": values.ravel(),
            "is_link": np.tile(np.arange(len(terms)) < self.links.shape[1], len(genes)),
        }

    def simulate(self, starts: ArrayLike, times: ArrayLike, tolerance: float = 1e-7) -> TimeSeries:
        """One series from each start. Values are NaN once a solution blows up or turns stiff."""
        first, grid = np.atleast_2d(np.asarray(starts, float)), np.asarray(times, float)
        if first.shape[1] != self.genes or not (np.diff(grid) > 0).all():
            raise InputError(f"Give starts of {self.genes} levels each, and increasing times.")
        if self.family == "s-system" and first.min() <= 0:
            raise InputError("An S-system needs starting levels above 0. Raise them.")
        frame = TimeSeries.of([grid] * len(first), list(first[:, None].repeat(grid.size, 1)))
        candidates = self.parameters[None]
        paths = trajectories(self.family, candidates, frame, tolerance=tolerance, max_steps=3000)
        return frame.with_values(paths[0])

    def rates(self, levels: Floats) -> Floats:
        """The right-hand side, at levels of shape (..., genes)."""
        n, theta = self.genes, self.parameters
        if self.family == "s-system":
            made, lost = np.log(levels) @ theta[:, :n].T, np.log(levels) @ theta[:, n:-2].T
            return np.exp(made + theta[:, -2]) - np.exp(lost + theta[:, -1])
        drive = levels @ theta[:, :n].T + theta[:, n]
        return drive if self.family == "linear" else (expit(drive) - levels) / np.exp(theta[:, -1])

    def jacobian(self, levels: Floats) -> Floats:
        """By central differences."""
        steps = _DIFFERENCE * (levels if self.family == "s-system" else 1 + np.abs(levels))
        change = self.rates(levels + np.diag(steps)) - self.rates(levels - np.diag(steps))
        return change.T / (2 * steps)

    def steady_states(self) -> Floats:
        """(states, genes). Exact but for a recurrent network, where a search may miss some."""
        n, theta = self.genes, self.parameters
        if self.family == "recurrent":
            w, b = theta[:, :n], theta[:, n]
            levels = np.random.default_rng(0).random((80, n))
            for _ in range(20):
                made = expit(levels @ w.T + b)
                slope = (made * (1 - made))[..., None] * w - (1 + 1e-9) * np.eye(n)
                step = (np.linalg.pinv(slope) @ (made - levels)[..., None])[..., 0]
                levels = np.clip(levels - np.clip(step, -0.2, 0.2), 0, 1)
            levels = levels[np.abs(expit(levels @ w.T + b) - levels).max(1) < _AT_REST]
            return levels[np.unique(levels.round(5), axis=0, return_index=True)[1]]
        power_law = self.family == "s-system"
        matrix = theta[:, :n] - theta[:, n:-2] if power_law else theta[:, :n]
        if np.linalg.matrix_rank(matrix) < n:
            return np.empty((0, n))
        state = np.linalg.solve(matrix, theta[:, -1] - theta[:, -2] if power_law else -theta[:, n])
        if power_law and np.abs(state).max() > 30:
            return np.empty((0, n))
        return (np.exp(state) if power_law else state)[None]


def example(system: str, genes: int = 5, rng: np.random.Generator | None = None) -> Equations:
    """The equations of a benchmark network.

    Parameters
    ----------
    system : str
        "five-gene", "two-gene" or "random" (S-systems), "recurrent" or "linear".
    genes : int
        The size of the random one.
    rng : numpy.random.Generator, optional
        The source of the random one.

    Returns
    -------
    Equations
        The network's equations.

    References
    ----------
    Hlavacek and Savageau 1996, and Kikuchi et al. 2003 (five genes); after Tominaga et al. 2000
    (two genes); Xu et al. 2007 (recurrent).

    Examples
    --------
    >>> example("five-gene").steady_states().round(2).tolist()
    [[0.73, 0.73, 1.0, 0.93, 0.93]]
    """
    match system:
        case "five-gene":  # Hlavacek and Savageau 1996; Kikuchi et al. 2003
            g, h = np.zeros((5, 5)), 2 * np.eye(5)
            g[[0, 0, 1, 2, 3, 3, 4], [2, 4, 0, 1, 2, 4, 3]] = [1, -1, 2, -1, 2, -1, 2]
            h[2, 1] = -1
            return Equations.s_system([5, 10, 10, 8, 10], g, [10] * 5, h)
        case "two-gene":  # after Tominaga et al. 2000
            return Equations.s_system([3, 3], [[0, -2.5], [2.5, 0]], [3, 3], [[-1, 0], [0, 2]])
        case "recurrent":  # Xu et al. 2007
            w = [[20, -20, 0, 0], [15, -10, 0, 0], [0, -8, 12, 0], [0, 0, 8, -12]]
            return Equations.recurrent(w, [0, -5, 0, 0], [10, 5, 5, 5])
        case "linear":
            return Equations.linear([[-1, 0, -1.5], [1.5, -1, 0], [0, 1.5, -1.5]], [2.5, 0, 0])
        case "random":
            rng = np.random.default_rng(rng)
            g = random_wiring(genes, rng) * rng.uniform(0.7, 1.5, (genes, genes))
            g *= 1.8 / np.maximum(np.abs(g).sum(1, keepdims=True), 1.8)  # below decay's 2: stable
            alpha, beta = rng.uniform(5, 12, (2, genes))
            return Equations.s_system(alpha, g, beta, 2 * np.eye(genes))
    raise InputError(f"There is no system {system!r}. Choose one of: {', '.join(SYSTEMS)}.")


def example_starts(system: str, genes: int, count: int, rng: np.random.Generator) -> Floats:
    """The usual starts of an example, then random ones."""
    low, high = {"two-gene": (0.5, 1.5), "recurrent": (0.02, 0.98), "linear": (0.1, 2)}.get(
        system, (0.1, 2.5)
    )
    usual = {"two-gene": [[0.7, 0.3]], "recurrent": [[0.95, 0.2, 0.6, 0.8]]}.get(system, [])
    if system == "five-gene":
        raised = [{0}, {1}, {2}, {3}, {4}, {0, 1, 4}, {1, 2}, {2, 3}, {3, 4}, {0, 4}]
        usual = [[0.7 if g in up else 0.1 + 0.02 * g for g in range(5)] for up in raised]
    return np.array([*usual, *rng.uniform(low, high, (count, genes))][:count])


def with_noise(data: TimeSeries, noise: float, rng: np.random.Generator) -> TimeSeries:
    """Multiplicative error on all but the starting levels, which the experimenter sets."""
    values = data.values.copy()
    values[data.later] *= np.exp(noise * rng.normal(size=values[data.later].shape))
    return data.with_values(values)
