"""Loops over the segments of a genome's families. The first six arguments are a `Histories`."""

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.families.history import DUPLICATION, GENE, LOSS, WGD


@kernel
def fractionate(
    starts: Ints,
    parent: Ints,
    event: Ints,
    branch: Ints,
    time: Floats,
    born: Floats,
    wgd: int,
    losses: Floats,
    exists: Bools,
    homoeolog: Ints,
) -> None:
    """End each of a WGD's copies at its time of loss, and strike out what would have followed."""
    count = 0
    for family in range(starts.size - 1):
        homoeolog[starts[family]] = -1
        for segment in range(starts[family] + 1, starts[family + 1]):
            above = starts[family] + parent[segment]
            homoeolog[segment] = -1
            if not exists[above] or event[above] == LOSS:
                exists[segment] = False
                continue
            if event[above] == WGD and branch[above] == wgd:
                homoeolog[segment] = count
                count += 1
            elif born[segment] == born[above]:
                homoeolog[segment] = homoeolog[above]
            copy = homoeolog[segment]
            if copy >= 0 and losses[branch[segment], copy] < time[segment]:
                event[segment], time[segment] = LOSS, losses[branch[segment], copy]


@kernel
def link_segments(
    starts: Ints,
    parent: Ints,
    event: Ints,
    branch: Ints,
    time: Floats,
    born: Floats,
    times: Floats,
    bottom: Floats,
    above: Ints,
) -> None:
    """Fill in `parent`, `time`, `born`, and `above`, which is `parent` counted across families."""
    timed = 0
    for family in range(starts.size - 1):
        first = starts[family]
        parent[first], above[first], born[first], child = -1, -1, 0.0, first + 1
        for segment in range(first, starts[family + 1]):
            kind = event[segment]
            time[segment] = bottom[branch[segment]]
            if kind in (DUPLICATION, LOSS):
                time[segment], timed = times[timed], timed + 1
            if kind != GENE and kind != LOSS:
                parent[child] = parent[child + 1] = segment - first
                above[child] = above[child + 1] = segment
                born[child] = born[segment]
                born[child + 1] = time[segment] if kind == DUPLICATION else born[segment]
                child += 2
