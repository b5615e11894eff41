"""Fitting laws of loss to the ages of living duplicates."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, silent
from evoloom.numerics.multistart import spread_starts
from evoloom.numerics.optimum import Optimum
from evoloom.numerics.profiles import profile
from evoloom.retention import _survival_kernels as laws
from evoloom.retention.hazards import Hazard, Transition, Weibull, dosage_loss, exponential_loss
from evoloom.retention.pair_chain import subfunctionalization_chain

WINDOW = (0.01, 0.3)
FEWEST_AGES = 20
MOST_REGIONS = 20
_NODES = 49
_MOST_LEVELS, _FEWEST_TIES = 200, 3
_TOLERANCE = 1e-4  # in ln L
_NEGLIGIBLE_GAIN = 0.1  # in ln L; a ridge may rise too little to matter to AIC
_MOST_STEPS, _TRIAL_STEPS = 400, 20


@dataclass(frozen=True, eq=False)
class Ages:
    """Ages inside a window, each shared between the two nodes of a grid on either side of it.

    Attributes
    ----------
    grid : array (nodes,)
        The nodes, in Ks.
    weights : array (nodes,)
        The pairs that each holds.
    total : float
        The pairs in the window.
    """

    grid: Floats
    weights: Floats

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def shares(self) -> Floats:
        return self.weights / self.total

    @cached_property
    def from_birth(self) -> Floats:
        """The grid, led up to from age 0."""
        return np.append(np.linspace(0, self.grid[0], 8, endpoint=False), self.grid)

    def log_likelihood(self, log_survival: Floats) -> float:
        """Of the density S/∫S, given ln S on the grid. It is exact for exponential loss."""
        if np.shape(log_survival) != self.grid.shape:
            raise InputError(f"Give ln S at each of the {self.grid.size} ages of the grid.")
        logs, scratch = np.array(log_survival, float), np.empty(self.grid.size)
        return self.total * laws.window_score(logs, self.grid, self.shares, scratch)


def gather_ages(
    ages: ArrayLike, weights: ArrayLike | None = None, window: tuple[float, float] = WINDOW
) -> Ages:
    """Keep the ages inside `window`, ready for fitting.

    Parameters
    ----------
    ages : array (values,)
        The Ks of living pairs.
    weights : array (values,) or None
        What each value counts for; None is 1 each.
    window : tuple of float
        The smallest and the largest Ks.

    Returns
    -------
    Ages
        The ages on a grid.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import retention
    >>> rng = np.random.default_rng(1)
    >>> ages = retention.simulate_ages(retention.exponential_loss(10), 20_000, (0.01, 0.3), rng)
    >>> round(retention.gather_ages(ages).total)
    20000
    """
    low, high = window
    if not 0 <= low < high:
        raise InputError(f"The window of ages, {low:g} to {high:g}, is empty. Widen it.")
    ages = np.asarray(ages, float)
    inside = (ages >= low) & (ages <= high)
    amounts = np.broadcast_to(1.0 if weights is None else weights, ages.shape)[inside]
    if amounts.sum() < FEWEST_AGES:
        raise InputError(
            f"Only {amounts.sum():.0f} duplications have an age from {low:g} to {high:g}; a fit "
            f"needs {FEWEST_AGES}. Raise “Oldest age to fit”, or add data."
        )
    grid = np.linspace(np.sqrt(low), np.sqrt(high), _NODES) ** 2
    place = np.interp(ages[inside], grid, np.arange(_NODES))
    node = np.minimum(place.astype(int), _NODES - 2)
    shared = np.bincount(node, amounts * (node + 1 - place), _NODES).astype(float)
    return Ages(grid, shared + np.bincount(node + 1, amounts * (place - node), _NODES))


def spread_ties(ks: Floats, window: tuple[float, float]) -> Floats:
    """Spread equal values evenly, halfway to their neighbours, if `window` holds few distinct ones.

    Rounding, or genes of one length, put Ks on a lattice. A point of it on the window's edge would
    count in full, and read as a burst of the youngest pairs. Returns the values in their order.
    """
    levels, level, ties = np.unique(ks, return_inverse=True, return_counts=True)
    inside = ties[(levels >= window[0]) & (levels <= window[1])]
    if not 2 <= inside.size <= _MOST_LEVELS or np.median(inside) < _FEWEST_TIES:
        return ks
    middles = (levels[1:] + levels[:-1]) / 2
    edges = np.r_[2 * levels[0] - middles[0], middles, 2 * levels[-1] - middles[-1]]
    rank = np.argsort(np.argsort(level, kind="stable")) - (np.cumsum(ties) - ties)[level]
    return edges[level] + np.diff(edges)[level] * (rank + 0.5) / ties[level]


def _falling(shape: float, time_scale: float, floor: float, excess: float) -> Hazard:
    return Weibull(time_scale**-shape, shape, floor, excess)


def _rising(growth: float, shape: float, early_rate: float) -> Hazard:
    return dosage_loss(growth, shape, early_rate / np.expm1(growth * laws.EARLY_AGE**shape))


def _transition(growth: float, shape: float, early_rate: float, *released: float) -> Hazard:
    return Transition(_rising(growth, shape, early_rate), _falling(*released))


def _chain(regulatory_rate: float, coding_rate: float, regions: int) -> Hazard:
    return subfunctionalization_chain(regions, regulatory_rate, coding_rate)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family of hazards. Parameters are searched on a log scale between their bounds."""

    label: str
    law: int
    build: Callable[..., Hazard]
    bounds: Mapping[str, tuple[float, float]]
    starts: int = 16
    regions: int = 0  # of the chain

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        lower, upper = np.log(list(self.bounds.values())).T.copy()
        return lower, upper

    def maximize(
        self, ages: Ages, start: Floats, held: int | None = None, steps: int = _MOST_STEPS
    ) -> Optimum:
        """The local maximum near `start`, with the parameter at index `held` kept as it is."""
        lower, upper = (bound.copy() for bound in self.box)
        point = np.minimum(np.maximum(start, lower), upper)
        if held is not None:
            lower[held] = upper[held] = point[held]
        nodes = ages.from_birth if self.law == laws.RELEASE else ages.grid
        data = nodes, ages.grid, ages.shares, _TOLERANCE / ages.total, steps
        score, converged = laws.maximize(self.law, self.regions, point, lower, upper, *data)
        return Optimum(point, ages.total * score, converged)

    def search(self, ages: Ages, starts: Floats, keep: int) -> Optimum:
        """Take the `keep` best `starts` a few steps, and the best three of those to a maximum."""
        points = list(starts)
        for steps, survivors in (0, keep), (_TRIAL_STEPS, 3):
            if len(points) > survivors:
                reached = [self.maximize(ages, point, steps=steps) for point in points]
                points = [one.point for one in sorted(reached, key=lambda one: -one.value)]
                del points[survivors:]
        best = max((self.maximize(ages, point) for point in points), key=lambda one: one.value)
        if best.converged:
            return best
        further = self.maximize(ages, best.point)
        settled = further.converged or further.value < best.value + _NEGLIGIBLE_GAIN
        return replace(further, converged=settled)


_FALL = {"time_scale": (1e-4, 10), "floor": (1e-3, 200), "excess": (1e-2, 2000)}
# Konrad et al. require the dosage hazard to be below 0.1 at an age of 0.02.
_RISE = {"growth": (0.1, 50), "dosage_shape": (0.1, 1), "early_rate": (1e-6, 0.1)}
CANDIDATES = {
    "exponential": Candidate(
        "Constant loss", laws.CONSTANT, exponential_loss, {"rate": (1e-3, 2000)}, 1
    ),
    "neofunctionalization": Candidate(
        "Neofunctionalization", laws.FALLING, _falling, {"shape": (0.1, 1), **_FALL}
    ),
    "subfunctionalization": Candidate(
        "Subfunctionalization", laws.FALLING, _falling, {"shape": (1, 5), **_FALL}
    ),
    "dosage": Candidate("Dosage balance", laws.RISING, _rising, _RISE),
    "transition": Candidate(
        "Dosage, then release", laws.RELEASE, _transition, {**_RISE, "shape": (0.1, 5), **_FALL}
    ),
    "chain": Candidate(
        "Regulatory-region chain",
        laws.CHAIN,
        _chain,
        {"regulatory_rate": (0.01, 100), "coding_rate": (0.01, 100)},
        regions=2,
    ),
}


@dataclass(frozen=True, eq=False)
class HazardFit:
    """The best member of one family. `by_regions` has the chain's best for each size.

    Attributes
    ----------
    name : str
        The law.
    parameters : dict of float
        Its fitted parameters.
    hazard : Hazard
        The fitted hazard.
    log_likelihood, aic : float
        The fit, and the fit charged for its parameters.
    optimum : Optimum
        Says whether the search `converged`.
    """

    name: str
    candidate: Candidate
    ages: Ages
    optimum: Optimum
    by_regions: Mapping[int, "HazardFit"] | None = None

    @property
    def log_likelihood(self) -> float:
        return self.optimum.value

    @property
    def parameters(self) -> dict[str, float]:
        found = dict(zip(self.candidate.bounds, np.exp(self.optimum.point).tolist(), strict=True))
        return found | {"regions": self.candidate.regions} if self.by_regions else found

    @property
    def aic(self) -> float:
        return self.quasi_aic(1.0)

    def quasi_aic(self, dispersion: float) -> float:
        """AIC for counts whose variance is `dispersion` times a Poisson count's."""
        return 2 * len(self.parameters) - 2 * self.log_likelihood / dispersion

    @cached_property
    def hazard(self) -> Hazard:
        regions = [self.candidate.regions] if self.candidate.regions else []
        return self.candidate.build(*np.exp(self.optimum.point), *regions)

    def density(self, age: Floats) -> Floats:
        """Expected pairs per unit age."""
        grid = self.ages.grid
        on_grid, logs = np.split(self.hazard.log_survival(np.append(grid, age)), [grid.size])
        # ln L is Σ w·ln S − n·ln ∫S, so it holds the integral.
        log_area = on_grid @ self.ages.shares - self.ages.log_likelihood(on_grid) / self.ages.total
        return self.ages.total * np.exp(logs - log_area)

    def profile(self, parameter: str, dispersion: float = 1.0) -> tuple[Floats, Floats]:
        """Values of a parameter, and the best log-likelihood at each over `dispersion`."""
        if self.by_regions:
            fits = list(self.by_regions.values())
            scores = np.array([fit.log_likelihood for fit in fits]) / dispersion
            if parameter == "regions":
                return np.array(list(self.by_regions), float), scores
            # The upper envelope over a spread of the plausible numbers of regions.
            near = np.flatnonzero(scores > scores.max() - 3)
            picked = {
                scores.argmax(),
                *near[np.geomspace(1, near.size, 9).round().astype(int) - 1],
            }
            curves = [fits[k].profile(parameter, dispersion) for k in picked]
            values = np.unique(np.concatenate([x for x, _ in curves]))
            rises = []
            for x, y in curves:  # a profile is about a parabola, so the root of its fall is linear
                root = np.interp(np.log(values), np.log(x), np.sqrt(y.max() - y), np.inf, np.inf)
                rises.append(y.max() - root**2)
            return values, np.max(rises, axis=0)
        index = list(self.candidate.bounds).index(parameter)
        known = {self.optimum.point[index]: self.optimum}

        def best_with(values: Floats) -> Floats:
            """Start from the nearest value on the optimum's side, whose ridge is to be followed."""
            at, centre = values.item(), self.optimum.point[index]
            inner = [x for x in known if min(at, centre) <= x <= max(at, centre)]
            start = known[min(inner, key=lambda x: abs(x - at))].point.copy()
            start[index] = at
            known[at] = self.candidate.maximize(self.ages, start, index)
            return np.array([known[at].value / dispersion])

        lower, upper = (bound[[index]] for bound in self.candidate.box)
        best = Optimum(self.optimum.point[[index]], self.log_likelihood / dispersion, True)
        values, scores = profile(best_with, best, 0, lower, upper)
        return np.exp(values), scores


def fit_hazard(ages: Ages, name: str) -> HazardFit:
    """Fit one of the `CANDIDATES` by maximum likelihood.

    If duplicates are born at a steady rate, the ages of those still alive have a density
    proportional to the survival curve. A changing birth rate, and above all a whole-genome
    duplication inside the window, reads as a changing hazard; see `weigh_ages`. The Weibull and
    chain parameters lie on ridges, so judge them by their profiles.

    Parameters
    ----------
    ages : Ages
        From `gather_ages`.
    name : str
        "exponential", "neofunctionalization", "subfunctionalization", "dosage", "transition" or
        "chain".

    Returns
    -------
    HazardFit
        The best member of that family.

    References
    ----------
    Konrad et al. 2011. Teufel et al. 2016, BMC Evol Biol 16:45. Stark et al. 2017, BMC Evol Biol
    17:38.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import retention
    >>> rng = np.random.default_rng(1)
    >>> ages = retention.simulate_ages(retention.exponential_loss(10), 20_000, (0.01, 0.3), rng)
    >>> round(retention.fit_hazard(retention.gather_ages(ages), "exponential").parameters["rate"])
    10
    """
    if name not in CANDIDATES:
        raise InputError(f"There is no law of loss {name!r}. Choose from {', '.join(CANDIDATES)}.")
    candidate = CANDIDATES[name]
    if name == "chain":
        return _fit_chain(ages, candidate)
    starts = spread_starts(*candidate.box, 8 * candidate.starts)
    return HazardFit(name, candidate, ages, candidate.search(ages, starts, candidate.starts))


def _fit_chain(ages: Ages, candidate: Candidate) -> HazardFit:
    fits: dict[int, HazardFit] = {}
    spread = spread_starts(*candidate.box, 30)
    starts = spread
    for regions in range(2, MOST_REGIONS + 1):
        candidate = replace(candidate, regions=regions)
        best = candidate.search(ages, starts, 3)
        fits[regions] = HazardFit("chain", candidate, ages, best)
        # The optimum moves little if the regions' total rate is kept.
        starts = best.point - [[np.log1p(1 / regions), 0], [0, 0]]
        if regions == 2:
            starts = np.vstack([starts, spread])
    return replace(max(fits.values(), key=lambda fit: fit.log_likelihood), by_regions=fits)


def compare_hazards(
    ages: Ages, names: Iterable[str] = tuple(CANDIDATES), progress: Progress = silent
) -> list[HazardFit]:
    """Fit several laws of loss to the same ages. The lowest AIC comes first.

    Parameters
    ----------
    ages : Ages
        From `gather_ages`.
    names : iterable of str
        The laws, as `fit_hazard` takes them; by default all six.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    list of HazardFit
        In order of AIC.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import retention
    >>> rng = np.random.default_rng(1)
    >>> ages = retention.simulate_ages(retention.exponential_loss(10), 20_000, (0.01, 0.3), rng)
    >>> fits = retention.compare_hazards(retention.gather_ages(ages), ["exponential", "dosage"])
    >>> [fit.name for fit in fits]
    ['exponential', 'dosage']
    """
    names, fits = list(names), []
    for done, name in enumerate(names):
        progress(done / len(names))
        fits.append(fit_hazard(ages, name))
    return sorted(fits, key=lambda fit: fit.aic)


def supported(fits: list[HazardFit]) -> list[HazardFit]:
    """The laws within 2 of the lowest AIC, in the order given but with constant loss first.

    Parameters
    ----------
    fits : list of HazardFit
        Laws fitted to the same ages.

    Returns
    -------
    list of HazardFit
        Those that fit about as well as the best.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import retention
    >>> rng = np.random.default_rng(1)
    >>> ages = retention.simulate_ages(retention.exponential_loss(10), 20_000, (0.01, 0.3), rng)
    >>> fits = retention.compare_hazards(retention.gather_ages(ages), ["exponential", "dosage"])
    >>> [fit.name for fit in retention.supported(fits)]
    ['exponential']
    """
    close = [fit for fit in fits if fit.aic <= min(other.aic for other in fits) + 2]
    return sorted(close, key=lambda fit: fit.name != "exponential")
