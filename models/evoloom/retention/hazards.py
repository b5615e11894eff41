"""The risk that a duplicate pair loses a copy, as a function of its age in Ks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel, gamma, gammainc, hyp1f1

from evoloom.core.arrays import Floats

_GRID = 4000
_CERTAIN_LOSS = 1e12  # cumulative hazards are capped here, so that differences stay finite


class Hazard(ABC):
    """A law of loss. Subclass it to use your own wherever a hazard is taken."""

    @abstractmethod
    def rate(self, age: ArrayLike) -> Floats:
        """h: the rate of loss among pairs that have reached `age`."""

    @abstractmethod
    def log_survival(self, age: ArrayLike) -> Floats:
        """ln S."""

    def survival(self, age: ArrayLike) -> Floats:
        """S: the probability that both copies are still present."""
        return np.exp(self.log_survival(age))

    def cumulative(self, horizon: float) -> tuple[Floats, Floats]:
        """Ages up to `horizon`, closer together at first, and −ln S at each, for inversion."""
        age = horizon * np.linspace(0, 1, _GRID) ** 2
        return age, np.maximum.accumulate(-self.log_survival(age))


@dataclass(frozen=True)
class Weibull(Hazard):
    """Konrad et al.'s (2011) hazard f·exp(−b·t^c) + d. The fields may be arrays that broadcast.

    With b > 0 it falls from f + d to d: at once if c < 1 (neofunctionalization), after a wait if
    c > 1 (subfunctionalization). With b < 0 and d = −f it rises from 0 (dosage balance).
    """

    b: Any
    c: Any
    d: Any
    f: Any

    def rate(self, age: ArrayLike) -> Floats:
        power = np.minimum(-self.b * np.asarray(age, float) ** self.c, 200)
        # Written about the starting rate where it rises, as d and f then cancel.
        return np.where(
            power > 0, self.f * np.expm1(power) + (self.f + self.d), self.f * np.exp(power) + self.d
        )

    def log_survival(self, age: ArrayLike) -> Floats:
        # The published power series loses all precision for b > 0; these forms do not.
        age = np.asarray(age, float)
        a, x = 1 / self.c, self.b * age**self.c
        if np.all(self.b > 0):
            x = np.maximum(x, 1e-12)
            mean = gamma(1 + a) * gammainc(a, x) / x**a
        else:
            mean = hyp1f1(a, 1 + a, np.minimum(-x, 200))
        return -np.clip((self.d + self.f * mean) * age, 0, _CERTAIN_LOSS)


@dataclass(frozen=True)
class MixedRates(Hazard):
    """Each pair has its own constant rate, from a gamma law with this `mean` and CV (`spread`).

    No pair's risk changes, yet the hazard among survivors falls, as the fast are lost first.
    """

    mean: float
    spread: float

    def rate(self, age: ArrayLike) -> Floats:
        return self.mean / (1 + self.spread**2 * self.mean * np.asarray(age, float))

    def log_survival(self, age: ArrayLike) -> Floats:
        return -np.log1p(self.spread**2 * self.mean * np.asarray(age, float)) / self.spread**2


def exponential_loss(rate: Any) -> Weibull:
    """Lynch and Conery's (2000) constant hazard."""
    return Weibull(0.0, 1.0, rate, 0.0)


def dosage_loss(growth: Any, shape: Any, scale: Any) -> Weibull:
    """The hazard scale·(exp(growth·t^shape) − 1) of pairs that dosage balance holds at first."""
    return Weibull(-growth, shape, -scale, scale)


@dataclass(frozen=True)
class Transition(Hazard):
    """Dosage balance as a transition state, after Teufel et al. (2016).

    A balanced pair cannot be lost. It is released at the `dosage` hazard, and from then on is
    lost at the `released` hazard of its age.
    """

    dosage: Hazard
    released: Hazard

    def log_states(self, grid: Floats) -> tuple[Floats, Floats]:
        """ln P(balanced) and ln P(released, both present) on a rising grid that starts at 0.

        Each step is exact for constant rates, so stiffness does no harm.
        """
        balanced, kept = self.dosage.log_survival(grid), self.released.log_survival(grid)
        release, loss = np.maximum(-np.diff(balanced), 1e-300), -np.diff(kept)
        entering = balanced[..., :-1] + np.log(release * exprel(-np.abs(release - loss)))
        entering = entering - np.minimum(release, loss) - kept[..., 1:]
        waiting = kept[..., 1:] + np.logaddexp.accumulate(entering, axis=-1)
        return balanced, np.concatenate([np.full_like(waiting[..., :1], -700), waiting], axis=-1)

    def _at(self, age: ArrayLike) -> tuple[Floats, Floats]:
        age = np.asarray(age, float)
        grid = max(age.max(), 1e-9) * np.linspace(0, 1, _GRID // 2) ** 2
        balanced, released = self.log_states(grid)
        total = np.minimum(np.logaddexp(balanced, released), 0)
        return np.interp(age, grid, total), np.interp(age, grid, np.exp(released - total))

    def rate(self, age: ArrayLike) -> Floats:
        return self.released.rate(age) * self._at(age)[1]

    def log_survival(self, age: ArrayLike) -> Floats:
        return self._at(age)[0]


def simulate_ages(
    hazard: Hazard, pairs: int, window: tuple[float, float], rng: np.random.Generator
) -> Floats:
    """Ages of living pairs born at a steady rate. Their density follows S, not h·S."""
    grid = window[0] + (window[1] - window[0]) * np.linspace(0, 1, 1000) ** 2
    logs = hazard.log_survival(grid)
    height = np.exp(logs - logs[0])
    mass = np.append(0, np.cumsum((height[1:] + height[:-1]) * np.diff(grid)))
    return np.interp(rng.random(pairs) * mass[-1], mass, grid)
