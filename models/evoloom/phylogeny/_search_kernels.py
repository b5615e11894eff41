"""Branch fitting and SPR on an unrooted binary tree that is changed in place.

A branch has two ends. Tip i has end i, and inner node k has ends n + 3k to n + 3k + 2. Row e of
the partials holds the data behind end e, and is recomputed only when it is needed and stale.
"""

import math
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.phylogeny._likelihood_kernels import (
    LONGEST,
    SHORTEST,
    Sites,
    bare_kernel,
    best_length,
    branch_gradient,
    combine,
    graft,
    hang,
    inner_kernel,
)

MAX_RADIUS = 16
SPARE_ROWS = MAX_RADIUS + 1
TRIALS = 3  # places per subtree that get their branch lengths fitted


class Ends(NamedTuple):
    """The tree, as one entry per end, with scratch space."""

    back: Ints  # the other end of the same branch
    turn: Ints  # the node's next end; a tip's is its own
    length: Floats
    fresh: Bools
    waiting: Bools  # the subtree at the other end has yet to be tried elsewhere
    loss: Floats  # of lnL, at that subtree's best other place when it was last tried
    stack: Ints  # (3, ends)
    numbers: Floats  # (2, ends)


@inner_kernel
def _refresh(sites: Sites, ends: Ends, end: int) -> None:
    stack, size = ends.stack[0], 0 if ends.fresh[end] else 1
    stack[0] = end
    while size:
        end = stack[size - 1]
        a, b = ends.back[ends.turn[end]], ends.back[ends.turn[ends.turn[end]]]
        if ends.fresh[a] and ends.fresh[b]:
            combine(sites, a, ends.length[a], b, ends.length[b], end)
            ends.fresh[end], size = True, size - 1
        else:
            stack[size], size = b if ends.fresh[a] else a, size + 1


@bare_kernel
def link(ends: Ends, a: int, b: int, length: float) -> None:
    """Make a branch of two ends, and mark every partial that includes it as stale."""
    ends.back[a], ends.back[b], ends.length[a], ends.length[b] = b, a, length, length
    stack, size = ends.stack[0], 2
    stack[0], stack[1] = a, b
    while size:
        entered, size = stack[size - 1], size - 1
        end = ends.turn[entered]
        while end != entered:
            if ends.fresh[end]:
                ends.fresh[end] = False
                stack[size], size = ends.back[end], size + 1
            end = ends.turn[end]


@bare_kernel
def nearby(ends: Ends, end: int, radius: int, size: int) -> int:
    """List, depth first in stack row 1 from place `size`, the branches within `radius` of `end`'s.

    Returns the new size of the list.
    """
    found, pending, depths = ends.stack[1], ends.stack[0], ends.numbers[0]
    found[size], size = end, size + 1
    pending[0], pending[1], depths[0], depths[1], count = end, ends.back[end], 0, 0, 2
    while count:
        count -= 1
        entered, depth = pending[count], depths[count]
        if depth:
            found[size], size = entered, size + 1
        onward = ends.turn[entered]
        while onward != entered and depth < radius:
            pending[count], depths[count], count = ends.back[onward], depth + 1, count + 1
            onward = ends.turn[onward]
    return size


@bare_kernel
def fit_listed(sites: Sites, ends: Ends, size: int, gain: float) -> float:
    """Fit each branch that `nearby` listed in turn, and return lnL."""
    value = 0.0
    for place in range(size):
        a = ends.stack[1, place]
        b = ends.back[a]
        _refresh(sites, ends, a)
        _refresh(sites, ends, b)
        length, value = best_length(sites, a, b, ends.length[a], gain)
        if length != ends.length[a]:
            link(ends, a, b, length)
    return value


@bare_kernel
def fit_rounds(sites: Sites, ends: Ends, near: int, radius: int, rounds: int, gain: float) -> float:
    """Fit the branches within `radius` of `near`'s, until a round gains little. Returns lnL."""
    value, size = -np.inf, nearby(ends, near, radius, int(np.int64(0)))
    for _ in range(rounds):
        before, value = value, fit_listed(sites, ends, size, gain / 10)
        if value < before + 5 * gain:
            break
    return value


@bare_kernel
def fit_each(
    sites: Sites, ends: Ends, start: Floats, counts: Floats, rounds: int, gain: float, out: Floats
) -> None:
    """lnL for each row of `counts`, with all branches fitted from the lengths in `start`."""
    for row in range(len(counts)):
        for pattern in range(counts.shape[1]):
            sites.counts[pattern] = counts[row, pattern]
        for end in range(len(start)):
            ends.length[end], ends.fresh[end] = start[end], ends.turn[end] == end
        out[row] = fit_rounds(sites, ends, int(np.int64(0)), len(start), rounds, gain)


@bare_kernel
def gradients(sites: Sites, ends: Ends, branches: Ints, out: Floats) -> float:
    """d lnL / d P for each branch, and lnL."""
    value = 0.0
    for place in range(len(branches)):
        a = branches[place]
        _refresh(sites, ends, a)
        _refresh(sites, ends, ends.back[a])
        value += branch_gradient(sites, a, ends.back[a], ends.length[a], out[place])
    return value / len(branches)


@inner_kernel
def _regraft(ends: Ends, joint: int, target: int) -> int:
    """Move `joint`'s node to the middle of `target`'s branch. Returns an end of the gap closed."""
    first, second = ends.turn[joint], ends.turn[ends.turn[joint]]
    left, right, far = ends.back[first], ends.back[second], ends.back[target]
    half = max(ends.length[target] / 2, SHORTEST)
    link(ends, left, right, min(ends.length[left] + ends.length[right], LONGEST))
    link(ends, first, target, half)
    link(ends, second, far, half)
    return left


@bare_kernel
def wake(ends: Ends, end: int, radius: int) -> None:
    """Have the subtrees near a branch tried again."""
    for place in range(nearby(ends, end, radius, int(np.int64(0)))):
        near = ends.stack[1, place]
        ends.waiting[near] = ends.waiting[ends.back[near]] = True


@inner_kernel
def _scan(sites: Sites, ends: Ends, joint: int, radius: int, cutoff: float) -> None:
    """Score the subtree behind `joint` on the branches around, with no length refitted.

    The best go to the tail of stack row 2 and of numbers row 1. A direction is given up once its
    score is below `cutoff` and still falling.
    """
    back, turn, length = ends.back, ends.turn, ends.length
    pending, depths, scores = ends.stack[2], ends.stack[1], ends.numbers[1]
    hung, kept = len(back), len(pending) - TRIALS
    for trial in range(TRIALS):
        scores[kept + trial] = -math.inf
    _refresh(sites, ends, back[joint])
    hang(sites, back[joint], length[joint], hung)
    left, right = back[turn[joint]], back[turn[turn[joint]]]
    _refresh(sites, ends, left)
    _refresh(sites, ends, right)
    for entered, behind in ((left, right), (right, left)):
        count, depth, score = 0, 0, math.inf
        while True:
            if turn[entered] != entered and depth < radius:
                for onward in (turn[entered], turn[turn[entered]]):
                    pending[count], depths[count], scores[count] = onward, depth + 1, score
                    count += 1
                # Depth first, so each depth has one partial, which both ways on can start from.
                ends.numbers[0, depth] = length[entered] if depth else length[left] + length[right]
                ends.stack[1, len(pending) - 1 - depth] = entered
            if not count:
                break
            count -= 1
            onward, depth, before = pending[count], depths[count], scores[count]
            came = ends.stack[1, len(pending) - depth]
            side, entered = back[turn[came] + turn[turn[came]] - onward], back[onward]
            source = behind if depth == 1 else hung + depth - 1
            combine(sites, source, ends.numbers[0, depth - 1], side, length[side], hung + depth)
            score = graft(sites, hung + depth, entered, length[entered], hung)
            trial = TRIALS
            while trial and score > scores[kept + trial - 1]:
                trial -= 1
                if trial + 1 < TRIALS:
                    pending[kept + trial + 1] = pending[kept + trial]
                    scores[kept + trial + 1] = scores[kept + trial]
                pending[kept + trial], scores[kept + trial] = entered, score
            if score < cutoff and score < before:
                depth = radius


@bare_kernel
def next_move(
    sites: Sites,
    ends: Ends,
    joint: int,
    value: float,
    radius: int,
    slack: float,
    near: float,
    gain: float,
) -> tuple[int, float]:
    """Try the waiting subtrees from `joint` on, and make the first move that raises lnL by `gain`.

    Returns the joint that moved, or −1, and lnL. Places that score more than `slack` below the
    present lnL are not pursued. A move that loses less than `near` gets more branches fitted.
    """
    back, turn, saved = ends.back, ends.turn, ends.numbers[1]
    kept = ends.stack.shape[1] - TRIALS
    nothing = int(np.int64(0))  # numba would compile callees anew for each literal
    for _ in range(len(back)):
        joint = (joint + 1) % len(back)
        if not ends.waiting[joint] or turn[joint] == joint:
            continue
        ends.waiting[joint] = False
        _scan(sites, ends, joint, radius, value - slack)
        first, second = turn[joint], turn[turn[joint]]
        left, right = back[first], back[second]
        ends.loss[joint] = value - saved[kept]
        for trial in range(TRIALS):
            score = saved[kept + trial]
            if score < value - slack or (trial and score < value - slack / 4):
                break
            target = ends.stack[2, kept + trial]
            far = back[target]
            for end in range(len(back)):
                saved[end] = ends.length[end]
            gap = _regraft(ends, joint, target)
            listed = ends.stack[1]
            listed[0], listed[1], listed[2], listed[3] = joint, first, second, gap
            reached = fit_listed(sites, ends, nothing + 4, 4 * gain)
            if reached > value - near:
                size = nearby(ends, gap, nothing + 1, nothing)
                size = nearby(ends, first, nothing + 1, size)
                reached = fit_listed(sites, ends, nearby(ends, second, nothing + 1, size), gain)
            ends.loss[joint] = min(ends.loss[joint], value - reached)
            if reached > value + gain:
                wake(ends, gap, nothing + 1)
                wake(ends, joint, nothing + 1)
                return joint, reached
            link(ends, first, left, saved[left])
            link(ends, second, right, saved[right])
            link(ends, target, far, saved[target])
            for end in range(len(back)):
                if ends.length[end] != saved[end]:
                    link(ends, end, back[end], saved[end])
    return -1, value
