"""The joint process of two paralogs' codons: point changes in either, and conversion of both.

Its 3,721 states have about twenty moves each, so exp(Gt) is applied to vectors by uniformisation,
exp(Gt)v = Σ Poisson(n; λt) Bⁿv with B = I + G/λ, sixteen vectors at a time. Every term is
positive, so single precision loses nothing to cancellation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
from scipy.special import pdtrik

from evoloom.core.arrays import Floats, Ints
from evoloom.core.parallel import lots, parallel_map
from evoloom.numerics.lanes import WIDTH, zeros
from evoloom.paralogs._pair_process_kernels import apply_exponential, pull_back_exponential
from evoloom.paralogs.codes import Code

TAIL = 1e-10  # the Poisson mass left out
LONGEST_STEP = 20.0  # λt; a longer branch is crossed in several steps, to stay in range
_WORTH_THREADS = 1000  # states

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Moves:
    """B as a sparse matrix whose entries are looked up among a few hundred rates.

    The rates are: each single-base change; minus each codon's exit rate; the nonsynonymous and
    synonymous conversion rates; and minus twice those, and zero, for the diagonal.
    """

    starts: Ints
    columns: Ints  # times WIDTH
    slots: Ints


@cache
def pair_moves(code: Code) -> Moves:
    size, changes = code.size, code.changes
    first, second = np.divmod(states := np.arange(size**2), size)
    change, other = np.divmod(np.arange(changes.source.size * size), size)
    exits = changes.source.size
    conversions = exits + size
    kind = np.where(first == second, 2, code.synonymous[first, second])
    differ = states[first != second]
    entries = [
        (changes.source[change] * size + other, changes.target[change] * size + other, change),
        (other * size + changes.source[change], other * size + changes.target[change], change),
        (states, states, exits + first),
        (states, states, exits + second),
        (differ, first[differ] * (size + 1), conversions + kind[differ]),
        (differ, second[differ] * (size + 1), conversions + kind[differ]),
        (states, states, conversions + 2 + kind),
    ]
    rows, columns, slots = map(np.concatenate, zip(*entries, strict=True))
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(size**2 + 1))
    return Moves(*(a.astype(np.uint32) for a in (starts, columns[order] * WIDTH, slots[order])))


def _by_rows(task: Callable[[slice], T], values: Floats) -> list[T]:
    """Share codons' vectors among threads. Those of nucleotides are too short to be worth it."""
    if values.shape[1] < _WORTH_THREADS:
        return [task(slice(None))]
    pieces = [slice(lot.start, lot.stop) for lot in lots(len(values), WIDTH)]
    return parallel_map(task, pieces, threads=True)


class PairProcess:
    """The process at given point rates and (nonsynonymous, synonymous) conversion rates."""

    def __init__(self, code: Code, point_rates: Floats, conversion: Floats) -> None:
        self._code, self._moves = code, pair_moves(code)
        exits = np.bincount(code.changes.source, point_rates)
        self.rates = np.concatenate([point_rates, -exits, conversion, -2 * conversion, [0]])
        self._fastest = 2 * exits.max() + 2 * conversion.max()
        jumps = self.rates / self._fastest
        jumps[-3:] += 1
        self._jumps = jumps.astype(np.float32)

    def _steps(self, time: float) -> tuple[int, float, int]:
        steps = int(self._fastest * time / LONGEST_STEP) + 1
        mean = self._fastest * time / steps
        return steps, mean, max(int(pdtrik(1 - TAIL, mean)) + 1, 6)

    def expect(self, values: Floats, time: float) -> Floats:
        """exp(Gt) applied to each row of `values`, whose largest entries should be near 1."""
        return np.concatenate(_by_rows(lambda rows: self._expect(values[rows], time), values))

    def _expect(self, values: Floats, time: float) -> Floats:
        steps, mean, terms = self._steps(time)
        moves, work = self._moves, zeros(3, values.shape[1], WIDTH)
        for _ in range(steps):
            values = np.array(values, np.float32)
            apply_exponential(
                moves.starts, moves.columns, moves.slots, self._jumps, mean, terms, values, work
            )
        return values

    def pull_back(self, values: Floats, time: float, by_result: Floats) -> tuple[Floats, Floats]:
        """From a gradient with respect to `expect(values, time)`, those for values and `rates`."""
        parts = _by_rows(lambda rows: self._pull_back(values[rows], time, by_result[rows]), values)
        return np.concatenate([own for own, _ in parts]), np.add.reduce([own for _, own in parts])

    def _pull_back(self, values: Floats, time: float, by_result: Floats) -> tuple[Floats, Floats]:
        steps, mean, terms = self._steps(time)
        inputs = [np.asarray(values, np.float32)]
        for _ in range(steps - 1):
            inputs.append(self._expect(inputs[-1], time / steps * (1 - 1e-12)))
        moves, work = self._moves, zeros(terms + 4, values.shape[1], WIDTH)
        adjoint, by_jump = np.array(by_result, np.float32), np.zeros(self.rates.size)
        for start in reversed(inputs):
            arrays = start, adjoint, by_jump, work, zeros(self.rates.size, WIDTH)
            pull_back_exponential(
                moves.starts, moves.columns, moves.slots, self._jumps, mean, terms, *arrays
            )
        return adjoint, by_jump / self._fastest

    def split_gradient(self, by_rate: Floats) -> tuple[Floats, Floats]:
        """A gradient with respect to `rates`, as one for the point and the conversion rates."""
        source = self._code.changes.source
        by_point, by_exit = by_rate[: source.size], by_rate[source.size : -5]
        return by_point - by_exit[source], by_rate[-5:-3] - 2 * by_rate[-3:-1]

    def events(self, by_rate: Floats) -> tuple[float, float]:
        """The expected point changes and conversions behind a gradient of ln L."""
        expected = by_rate * self.rates
        return float(expected[: self._code.changes.source.size].sum()), float(expected[-5:-3].sum())
