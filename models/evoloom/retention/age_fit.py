"""Fitting laws of loss to the ages of living duplicates."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, silent
from evoloom.numerics.multistart import Optimum, maximize, profile, spread_starts
from evoloom.retention.hazards import Hazard, Transition, Weibull, dosage_loss, exponential_loss
from evoloom.retention.pair_chain import subfunctionalization_chain

WINDOW = (0.01, 0.3)
FEWEST_AGES = 20
MOST_REGIONS = 20
_NODES = 49


@dataclass(frozen=True, eq=False)
class Ages:
    """Ages inside a window, each shared between the two nodes of a grid on either side of it."""

    grid: Floats
    weights: Floats

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    def integral(self, log_survival: Floats) -> Floats:
        """∫S over the window, relative to S at its start, with ln S linear between nodes."""
        logs = log_survival - log_survival[..., :1]
        return (np.exp(logs[..., :-1]) * exprel(np.diff(logs))) @ np.diff(self.grid)

    def log_likelihood(self, log_survival: Floats) -> Floats:
        """Of the density S/∫S. Exact for exponential loss, and free of the number of ages."""
        logs = log_survival - log_survival[..., :1]
        return logs @ self.weights - self.total * np.log(self.integral(logs))


def gather_ages(
    ages: ArrayLike, weights: ArrayLike | None = None, window: tuple[float, float] = WINDOW
) -> Ages:
    """Keep the ages inside `window`, ready for fitting."""
    low, high = window
    if not 0 <= low < high:
        raise InputError(f"The window of ages, {low:g} to {high:g}, is empty. Widen it.")
    ages = np.asarray(ages, float)
    inside = (ages >= low) & (ages <= high)
    amounts = np.broadcast_to(1.0 if weights is None else weights, ages.shape)[inside]
    if amounts.sum() < FEWEST_AGES:
        raise InputError(
            f"Only {amounts.sum():.0f} duplications have an age from {low:g} to {high:g}; a fit "
            f"needs {FEWEST_AGES}. Widen the window or add data."
        )
    grid = np.linspace(np.sqrt(low), np.sqrt(high), _NODES) ** 2
    place = np.interp(ages[inside], grid, np.arange(_NODES))
    node = np.minimum(place.astype(int), _NODES - 2)
    shared = np.bincount(node, amounts * (node + 1 - place), _NODES).astype(float)
    return Ages(grid, shared + np.bincount(node + 1, amounts * (place - node), _NODES))


def _falling(shape: Floats, time_scale: Floats, floor: Floats, excess: Floats) -> Hazard:
    return Weibull(time_scale**-shape, shape, floor, excess)


def _rising(growth: Floats, shape: Floats, early_rate: Floats) -> Hazard:
    return dosage_loss(growth, shape, early_rate / np.expm1(growth * 0.02**shape))


def _transition(growth: Floats, shape: Floats, early_rate: Floats, *released: Floats) -> Hazard:
    return Transition(_rising(growth, shape, early_rate), _falling(*released))


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family of hazards. Parameters are searched on a log scale between their bounds."""

    label: str
    build: Callable[..., Hazard]
    bounds: Mapping[str, tuple[float, float]]
    starts: int = 4
    broadcasts: bool = True

    @property
    def box(self) -> tuple[Floats, Floats]:
        lower, upper = np.log(list(self.bounds.values())).T
        return lower, upper

    def log_likelihoods(self, ages: Ages, points: Floats) -> Floats:
        if not self.broadcasts:
            logs = [self.build(*point).log_survival(ages.grid) for point in np.exp(points)]
            return ages.log_likelihood(np.array(logs))
        hazard = self.build(*np.exp(points).T[:, :, None])
        if isinstance(hazard, Transition):
            grid = np.append(np.linspace(0, ages.grid[0], 8, endpoint=False), ages.grid)
            return ages.log_likelihood(np.logaddexp(*hazard.log_states(grid))[:, 8:])
        return ages.log_likelihood(hazard.log_survival(ages.grid))


_FALL = {"time_scale": (1e-4, 10), "floor": (1e-3, 200), "excess": (1e-2, 2000)}
# Konrad et al. require the dosage hazard to be below 0.1 at an age of 0.02.
_RISE = {"growth": (0.1, 50), "dosage_shape": (0.1, 1), "early_rate": (1e-6, 0.1)}
CANDIDATES = {
    "exponential": Candidate("Constant loss", exponential_loss, {"rate": (1e-3, 2000)}, 1),
    "neofunctionalization": Candidate(
        "Neofunctionalization", _falling, {"shape": (0.1, 1), **_FALL}
    ),
    "subfunctionalization": Candidate("Subfunctionalization", _falling, {"shape": (1, 5), **_FALL}),
    "dosage": Candidate("Dosage balance", _rising, _RISE),
    "transition": Candidate(
        "Dosage, then release", _transition, {**_RISE, "shape": (0.1, 5), **_FALL}, 3
    ),
    "chain": Candidate(
        "Regulatory-region chain",
        partial(subfunctionalization_chain, 2),
        {"regulatory_rate": (0.01, 100), "coding_rate": (0.01, 100)},
        broadcasts=False,
    ),
}


@dataclass(frozen=True, eq=False)
class HazardFit:
    """The best member of one family. `by_regions` has the chain's best for each size."""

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
        if self.by_regions:
            found["regions"] = next(
                z for z, fit in self.by_regions.items() if fit.optimum is self.optimum
            )
        return found

    @property
    def aic(self) -> float:
        return 2 * len(self.parameters) - 2 * self.log_likelihood

    @property
    def hazard(self) -> Hazard:
        return self.candidate.build(*np.exp(self.optimum.point))

    def density(self, age: Floats) -> Floats:
        """Expected pairs per unit age."""
        on_grid = self.hazard.log_survival(self.ages.grid)
        relative = np.exp(self.hazard.log_survival(age) - on_grid[0])
        return self.ages.total * relative / self.ages.integral(on_grid)

    def profile(self, parameter: str) -> tuple[Floats, Floats]:
        """Values of a parameter, and the best log-likelihood at each."""
        if self.by_regions:
            fits = list(self.by_regions.values())
            heights = np.array([fit.log_likelihood for fit in fits])
            if parameter == "regions":
                return np.array(list(self.by_regions), float), heights
            # The upper envelope over a spread of the plausible numbers of regions.
            near = np.flatnonzero(heights > heights.max() - 3)
            picked = {
                heights.argmax(),
                *near[np.geomspace(1, near.size, 9).round().astype(int) - 1],
            }
            curves = [fits[k].profile(parameter) for k in picked]
            values = np.unique(np.concatenate([x for x, _ in curves]))
            rises = [np.interp(np.log(values), np.log(x), y, -np.inf, -np.inf) for x, y in curves]
            return values, np.max(rises, axis=0)
        index = list(self.candidate.bounds).index(parameter)
        function = partial(self.candidate.log_likelihoods, self.ages)
        values, heights = profile(function, self.optimum, index, *self.candidate.box)
        return np.exp(values), heights


def fit_hazard(ages: Ages, name: str) -> HazardFit:
    """Fit one of the `CANDIDATES` by maximum likelihood.

    If duplicates are born at a steady rate, the ages of those still alive have a density
    proportional to the survival curve. A changing birth rate, and above all a whole-genome
    duplication inside the window, reads as a changing hazard; see `burst_in_window`. The Weibull
    and chain parameters lie on ridges, so judge them by their profiles.
    """
    if name not in CANDIDATES:
        raise InputError(f"There is no law of loss {name!r}. Choose from {', '.join(CANDIDATES)}.")
    candidate = CANDIDATES[name]
    if name == "chain":
        return _fit_chain(ages, candidate)
    starts = spread_starts(*candidate.box, 60 * candidate.starts)
    function = partial(candidate.log_likelihoods, ages)
    return HazardFit(
        name, candidate, ages, maximize(function, starts, *candidate.box, candidate.starts)
    )


def _fit_chain(ages: Ages, candidate: Candidate) -> HazardFit:
    fits: dict[int, HazardFit] = {}
    starts, keep = spread_starts(*candidate.box, 30), 3
    for regions in range(2, MOST_REGIONS + 1):
        candidate = replace(candidate, build=partial(subfunctionalization_chain, regions))
        best = maximize(partial(candidate.log_likelihoods, ages), starts, *candidate.box, keep)
        fits[regions] = HazardFit("chain", candidate, ages, best)
        # The optimum moves little if the regions' total rate is kept.
        starts, keep = best.point - [[np.log1p(1 / regions), 0], [0, 0]], 1
        if regions == 2:
            starts, keep = np.vstack([starts, spread_starts(*candidate.box, 30)]), 3
    return replace(max(fits.values(), key=lambda fit: fit.log_likelihood), by_regions=fits)


def compare_hazards(
    ages: Ages, names: Iterable[str] = tuple(CANDIDATES), progress: Progress = silent
) -> list[HazardFit]:
    """Fit several laws of loss to the same ages. The lowest AIC comes first."""
    names, fits = list(names), []
    for done, name in enumerate(names):
        progress(done / len(names))
        fits.append(fit_hazard(ages, name))
    return sorted(fits, key=lambda fit: fit.aic)


def supported(fits: list[HazardFit]) -> list[HazardFit]:
    """The laws that the ages cannot tell from the best: constant loss alone, if it is one."""
    close = [fit for fit in fits if fit.aic <= min(other.aic for other in fits) + 2]
    return [fit for fit in close if fit.name == "exponential"] or close
