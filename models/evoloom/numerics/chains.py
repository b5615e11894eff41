"""Continuous-time Markov chains given by their moves, propagated by uniformisation."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError, check_limit
from evoloom.numerics.lanes import WIDTH, larger, load, spread_double, store, zeros

MAX_WORK = 2e11
_LONGEST_SPAN = 600  # in mean jumps, so that exp(-mean) does not underflow
_LAST_WEIGHT = 1e-17


@dataclass(frozen=True, eq=False)
class Chain:
    """Move i leads from state `source[i]` to `target[i]` at `rate[i]`."""

    size: int
    source: Ints
    target: Ints
    rate: Floats

    @classmethod
    def from_moves(cls, size: int, *moves: tuple[ArrayLike, ArrayLike, ArrayLike]) -> "Chain":
        """Join (sources, targets, rates) triples, which broadcast. Moves of rate 0 are dropped."""
        columns = zip(*(np.broadcast_arrays(*move) for move in moves), strict=True)
        source, target, rate = (np.concatenate([a.ravel() for a in column]) for column in columns)
        used = (rate > 0) & (source != target)
        ends = source[used].astype(np.int64), target[used].astype(np.int64)
        return cls(size, *ends, rate[used].astype(float))

    @property
    def exit_rates(self) -> Floats:
        return np.bincount(self.source, self.rate, self.size).astype(float)

    def generator(self) -> Floats:
        """The dense rate matrix."""
        matrix = np.diag(-self.exit_rates)
        np.add.at(matrix, (self.source, self.target), self.rate)
        return matrix

    def work(self, time: float) -> float:
        """About how many multiplications it takes to reach `time`; a core does 1e9 a second."""
        return (float(self.exit_rates.max()) * time + 20) * (self.rate.size + 2 * self.size)

    def propagate(self, start: ArrayLike, times: ArrayLike) -> Floats:
        """(times, states): the law at each time, from a state or a law at time 0.

        Every term of the series is positive, so small probabilities keep their precision.
        """
        law = np.array(start, float) if np.ndim(start) else np.arange(self.size) == start
        return self._series(self.target, self.source, law.astype(float), times)

    def expectation(self, values: ArrayLike, times: ArrayLike) -> Floats:
        """(times, states): the mean of `values` after each time, by starting state."""
        return self._series(self.source, self.target, np.array(values, float), times)

    def expectations(self, values: Floats, time: float) -> Floats:
        """As `expectation`, for each row of `values`, none negative. Many rows cost little more."""
        exits, fastest = self._speeds(time)
        order = np.argsort(self.source, kind="stable")
        starts = np.searchsorted(self.source[order], np.arange(self.size + 1)).astype(np.uint32)
        columns, chances = (
            (self.target[order] * WIDTH).astype(np.uint32),
            self.rate[order] / fastest,
        )
        result, work = np.empty(values.shape), zeros(3, self.size, WIDTH, dtype=np.float64)
        for first in range(0, len(values), WIDTH):
            rows = values[first : first + WIDTH]
            work[0, :, : len(rows)] = rows.T
            _uniformise_lanes(starts, columns, chances, 1 - exits / fastest, fastest * time, work)
            result[first : first + WIDTH] = work[0, :, : len(rows)].T
        return result

    def _speeds(self, time: float) -> tuple[Floats, float]:
        """The exit rates and the greatest of them, if the chain can be run for this long."""
        exits = self.exit_rates
        fastest = max(float(exits.max()), 1e-300)
        work = fastest * time * (self.rate.size + self.size)
        check_limit(work, MAX_WORK, "Steps of the Markov chain", "Use less time or fewer states.")
        return exits, fastest

    def _series(self, into: Ints, out_of: Ints, vector: Floats, times: ArrayLike) -> Floats:
        times = np.array(times, float, ndmin=1)
        if not (times >= 0).all():
            raise InputError("A chain cannot run for a negative time. Use times from 0.")
        (exits, fastest), order = self._speeds(times.max(initial=0)), np.argsort(times)
        result = np.empty((times.size, self.size))
        spans = np.diff(times[order], prepend=0) * fastest
        _uniformise(
            into, out_of, self.rate / fastest, 1 - exits / fastest, vector, spans, order, result
        )
        return result


@kernel
def _uniformise(
    into: Ints,
    out_of: Ints,
    chance: Floats,
    stay: Floats,
    vector: Floats,
    spans: Floats,
    rows: Ints,
    result: Floats,
) -> None:
    size = vector.size
    # Gather the moves by the entry that they add to. Unsigned indices spare a check on each read.
    starts = np.zeros(size + 2, np.uint32)
    for move in range(into.size):
        starts[into[move] + 2] += 1
    for state in range(size):
        starts[state + 2] += starts[state + 1]
    columns, values = np.empty(into.size, np.uint32), np.empty(into.size)
    for move in range(into.size):
        place = starts[into[move] + 1]
        columns[place], values[place] = out_of[move], chance[move]
        starts[into[move] + 1] += 1

    term, following = np.empty(size), np.empty(size)
    for row in range(spans.size):
        pieces = math.ceil(spans[row] / _LONGEST_SPAN)
        for _ in range(pieces):
            mean = spans[row] / pieces
            weight, jumps = math.exp(-mean), 0
            for state in range(size):
                term[state] = vector[state]
                vector[state] *= weight
            while jumps < mean or weight > _LAST_WEIGHT:
                jumps += 1
                weight *= mean / jumps
                counted = weight if weight > 1e-100 else 0.0
                for state in range(size):
                    total = stay[state] * term[state]
                    for place in range(starts[state], starts[state + 1]):
                        total += values[place] * term[columns[place]]
                    total = total if abs(total) > 1e-200 else 0.0  # subnormal numbers are slow
                    following[state] = total
                    vector[state] += counted * total
                term, following = following, term
        for state in range(size):
            result[rows[row], state] = vector[state]


@kernel
def _uniformise_lanes(
    starts: Ints, columns: Ints, chance: Floats, stay: Floats, span: float, work: Floats
) -> None:
    """Carry the sixteen vectors of work[0] through `span`, by Horner's rule."""
    pieces, least = math.ceil(span / _LONGEST_SPAN), spread_double(1e-200)
    for _ in range(pieces):
        mean = span / pieces
        weight, terms = math.exp(-mean), 0
        while terms < mean or weight > _LAST_WEIGHT:
            terms += 1
            weight *= mean / terms
        base = last = work[0]
        for term in range(terms, 0, -1):
            out, scale = work[1 + term % 2], spread_double(mean / term)
            for state in range(stay.size):
                total = spread_double(stay[state]) * load(last, state * WIDTH)
                for move in range(np.uint64(starts[state]), np.uint64(starts[state + 1])):
                    total = total + spread_double(chance[move]) * load(last, columns[move])
                # The floor keeps clear of subnormal numbers, which are slow.
                store(out, state * WIDTH, larger(load(base, state * WIDTH) + scale * total, least))
            last = out
        for at in range(0, base.size, WIDTH):
            store(base, at, spread_double(math.exp(-mean)) * load(last, at))
