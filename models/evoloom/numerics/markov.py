"""Reversible continuous-time Markov chains, and gamma-distributed rates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammaincinv

from evoloom.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class ReversibleChain:
    """A rate matrix Q = right · diag(eigenvalues) · left. The last eigenvalue is 0."""

    generator: Floats
    frequencies: Floats
    eigenvalues: Floats
    right: Floats
    left: Floats

    @classmethod
    def from_generator(cls, generator: Floats, frequencies: Floats) -> "ReversibleChain":
        """Decompose Q, which must be in detailed balance with the positive `frequencies`."""
        root = np.sqrt(frequencies)
        eigenvalues, vectors = np.linalg.eigh(root[:, None] * generator / root)
        eigenvalues[-1] = 0
        return cls(generator, frequencies, eigenvalues, vectors / root[:, None], vectors.T * root)

    @classmethod
    def from_exchange(cls, exchange: Floats, frequencies: Floats) -> "ReversibleChain":
        """Q_xy ∝ exchange_xy × π_y, scaled to one expected change per unit of time."""
        generator = exchange * frequencies
        generator -= np.diag(generator.sum(1))
        return cls.from_generator(generator / -(frequencies @ generator.diagonal()), frequencies)

    def transitions(self, times: ArrayLike) -> Floats:
        """P(t) = exp(Qt) for times of any shape, which gains two axes."""
        # expm1 keeps the small off-diagonal chances of a short branch accurate.
        change = np.expm1(np.multiply.outer(times, self.eigenvalues))
        matrices = (self.right * change[..., None, :]) @ self.left + np.eye(len(self.left))
        return np.maximum(matrices, 0, out=matrices)

    def gradient(self, times: ArrayLike, by_transition: Floats) -> tuple[Floats, Floats]:
        """Carry a gradient with respect to `transitions(times)` back to the times and to Q."""
        span = np.asarray(times, float)[..., None, None]
        projected = self.right.T @ by_transition @ self.left.T
        # (e^{at} − e^{bt})/(a − b), written to stay accurate as a approaches b.
        gap = np.abs(np.subtract.outer(self.eigenvalues, self.eigenvalues)) + 1e-100
        slower = np.maximum.outer(self.eigenvalues, self.eigenvalues)
        decay = np.exp(span * slower) * projected
        by_time = decay.diagonal(0, -2, -1) @ self.eigenvalues
        summed = (decay * np.expm1(-span * gap)).reshape(-1, *gap.shape).sum(0) / -gap
        return by_time, self.left.T @ summed @ self.right.T


def gamma_rates(shape: float, categories: int = 4) -> Floats:
    """The means of equally likely slices of a gamma distribution of mean 1 (Yang 1994)."""
    edges = gammaincinv(shape, np.arange(categories + 1) / categories)
    return np.diff(gammainc(shape + 1, edges)) * categories
