"""The loops of the binary-matrix model."""

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.compiler import kernel

COPY, DELETE, DISABLE, INNOVATE, START = range(5)
MAX_FUNCTIONS = 31


@kernel
def evolve(
    functions: int,
    duplication: float,
    coding: float,
    regulatory: float,
    innovation: float,
    duration: float,
    stop_at: int,
    founders: int,
    redundancy: bool,
    rng: np.random.Generator,
    events: Array,
    starts: Ints,
    ends: Floats,
) -> int:
    # Gillespie's method with thinning: each gene proposes as often as the broadest gene could.
    bits, names, breadth = (
        np.empty(stop_at, np.int64),
        np.empty(stop_at, np.int64),
        np.empty(stop_at, np.int64),
    )
    holders, with_breadth = np.empty(MAX_FUNCTIONS, np.int64), np.empty(MAX_FUNCTIONS + 1, np.int64)
    column_of = np.zeros(37, np.int64)  # powers of two differ modulo 37
    for column in range(MAX_FUNCTIONS):
        column_of[(1 << column) % 37] = column
    count, fixed = 0, duplication + coding + innovation
    for family in range(ends.size):
        for column in range(MAX_FUNCTIONS):
            holders[column], with_breadth[column + 1] = column < functions, 0
        bits[0], names[0], breadth[0], with_breadth[functions] = (
            (1 << functions) - 1,
            0,
            functions,
            1,
        )
        unique, uniques, columns, broadest = bits[0], functions, functions, functions
        size, made, now, kind, gene, after = 1, 1, 0.0, START, 0, bits[0]
        while True:
            if kind >= 0:
                if count == events.size:
                    return family
                spare = 0
                for row in range(size if redundancy else 0):
                    spare += bits[row] & unique == 0
                event = events[count]
                event["time"], event["gene"], event["functions"] = now, gene, after
                event["kind"], event["size"] = kind, size
                event["redundant"], event["unique"] = spare, uniques
                count += 1
            per_gene = fixed + regulatory * broadest
            row, draw = 0, -1.0
            if made >= founders:
                now += rng.standard_exponential() / max(size * per_gene, 1e-100)
                if now >= duration:
                    break
                draw = rng.random() * size
                row = int(draw)
                draw = (draw - row) * per_gene
            gene, own, kind, lost = names[row], bits[row], -1, 0
            if draw < duplication:
                if size == stop_at:
                    break
                bits[size], names[size], breadth[size] = own, made, breadth[row]
                with_breadth[breadth[row]] += 1
                size, made, kind, after, rest = size + 1, made + 1, COPY, own, own
                while rest:
                    column = column_of[(rest & -rest) % 37]
                    uniques -= holders[column] == 1
                    holders[column] += 1
                    rest &= rest - 1
                unique &= ~own
            elif draw < duplication + coding:
                lost = 0 if own & unique else own
            elif draw < fixed:
                if columns < MAX_FUNCTIONS:
                    kind, after = INNOVATE, own | 1 << columns
                    bits[row], holders[columns], unique = after, 1, unique | 1 << columns
                    with_breadth[breadth[row]] -= 1
                    breadth[row] += 1
                    with_breadth[breadth[row]] += 1
                    columns, uniques, broadest = (
                        columns + 1,
                        uniques + 1,
                        max(broadest, breadth[row]),
                    )
            else:
                rest = own
                for _ in range(int((draw - fixed) / regulatory)):
                    rest &= rest - 1
                lost = rest & -rest & ~unique
            if lost:
                bits[row] = after = own ^ lost
                with_breadth[breadth[row]] -= 1
                while lost:
                    column = column_of[(lost & -lost) % 37]
                    holders[column] -= 1
                    single = holders[column] == 1
                    unique, uniques = unique | single << column, uniques + single
                    breadth[row] -= 1
                    lost &= lost - 1
                kind = DISABLE if after else DELETE
                if after:
                    with_breadth[breadth[row]] += 1
                else:
                    size -= 1
                    bits[row], names[row], breadth[row] = bits[size], names[size], breadth[size]
                while with_breadth[broadest] == 0:
                    broadest -= 1
        starts[family + 1], ends[family] = count, min(now, duration)
    return ends.size


@kernel
def gather_splits(
    events: Array, starts: Ints, ends: Floats, below: Ints, sides: Ints, gamma: Floats
) -> None:
    """Walk each history backwards, gathering the living descendants of each gene."""
    found = 0
    for family in range(ends.size):
        made, below[0] = 1, 1
        for i in range(starts[family], starts[family + 1]):
            if events[i]["kind"] == COPY:
                below[made] = 1
                made += 1
            elif events[i]["kind"] == DELETE:
                below[events[i]["gene"]] = 0
        tips = lineages = events[starts[family + 1] - 1]["size"] + 0
        later, length, lengths = ends[family], 0.0, 0.0  # of the tree below each split
        for i in range(starts[family + 1] - 1, starts[family], -1):
            if events[i]["kind"] == COPY:
                made -= 1
                gene = events[i]["gene"]
                if below[gene] and below[made]:
                    sides[found, 0], sides[found, 1] = below[gene], below[made]
                    length += lineages * (later - events[i]["time"])
                    lengths += length if lineages > 2 else 0.0
                    found, lineages, later = found + 1, lineages - 1, events[i]["time"]
                below[gene] += below[made]
        gamma[family] = np.nan
        if tips > 2:
            gamma[family] = (0.5 - lengths / (tips - 2) / length) * np.sqrt(12.0 * (tips - 2))


@kernel
def tally(
    events: Array, starts: Ints, ends: Floats, width: int, since: float
) -> tuple[Ints, Ints, Floats, Ints]:
    """The codes of the (n, m, k) states seen, and each event's number among them.

    Then, from `since` on, the time spent in each, and every move as source × states + target.
    """
    state, number = np.empty(events.size, np.int32), np.zeros(32 * width * width, np.int32)
    for i in range(events.size):
        state[i] = (events[i]["size"] * width + events[i]["redundant"]) * 32 + events[i]["unique"]
        number[state[i]] = 1
    seen = np.nonzero(number)[0]
    for place in range(seen.size):
        number[seen[place]] = place
    spent, moved, count = np.zeros(seen.size), np.empty(events.size, np.int64), 0
    for family in range(ends.size):
        for i in range(starts[family], starts[family + 1]):
            state[i], goes_on = number[state[i]], i + 1 < starts[family + 1]
            until = events[i + 1]["time"] if goes_on else ends[family]
            spent[state[i]] += max(until - max(events[i]["time"], since), 0)
            if goes_on and until >= since:
                moved[count] = state[i] * seen.size + number[state[i + 1]]
                count += 1
    return seen, state, spent, moved[:count]


@kernel
def walk(
    first: Ints,
    running: Floats,
    exits: Floats,
    target: Ints,
    state: int,
    length: float,
    rng: np.random.Generator,
) -> tuple[list[float], list[int]]:
    """The times and numbers of a chain's moves. They are sorted by source; rates add up."""
    time, times, taken = 0.0, [0.0], [0]  # the first entries only give the lists their types
    while True:
        time += rng.standard_exponential() / (exits[state] + 1e-300)
        if time >= length:
            return times[1:], taken[1:]
        move, drawn = first[state], running[first[state]] + rng.random() * exits[state]
        while move + 1 < first[state + 1] and running[move + 1] <= drawn:
            move += 1
        times.append(time)
        taken.append(move)
        state = target[move]
