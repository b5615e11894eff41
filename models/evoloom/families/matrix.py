"""The binary-matrix model of a gene family (after Stark 2017 and Diao et al. 2022)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError, check_limit
from evoloom.trees import Tree

COPY, DELETE, DISABLE, INNOVATE, START = range(5)
MAX_FUNCTIONS = 31
MAX_GENES = 2000
MAX_EVENTS = 3_000_000
_EVENT = np.dtype(
    [
        ("time", "f8"),
        ("gene", "i4"),  # the one copied, lost or changed; genes are numbered as they arise
        ("functions", "i4"),  # its bits afterwards
        ("kind", "i2"),
        ("size", "i2"),
        ("redundant", "i2"),
        ("unique", "i2"),
    ]
)


class MatrixRates(NamedTuple):
    """Per gene, except that `regulatory` is per function of a gene."""

    duplication: float = 0.8
    coding: float = 1.0
    regulatory: float = 0.6
    innovation: float = 0.0

    @property
    def load(self) -> float:
        """ρ: once genes have one function each, the family is stable exactly when ρ < 1."""
        losses = self.coding + self.regulatory
        return self.duplication / losses if losses else np.inf


@dataclass(frozen=True, eq=False)
class MatrixRuns:
    """The events of several families, each beginning with START at `starts[i]`."""

    functions: int
    events: Array
    starts: Ints
    ends: Floats  # the time at which each family stopped

    def __len__(self) -> int:
        return self.ends.size

    def sizes(self) -> Ints:
        return self.events["size"][self.starts[1:] - 1].astype(np.int64)

    def family(self, index: int) -> Array:
        return self.events[self.starts[index] : self.starts[index + 1]]

    def splits(self) -> tuple[Ints, Floats]:
        """The clade sizes on both sides of every node of every gene tree, and each tree's γ.

        γ is NaN for a tree of fewer than three genes.
        """
        sides, gamma = (
            np.empty((int(self.sizes().sum()) - len(self), 2), np.int64),
            np.empty(len(self)),
        )
        longest = np.zeros(int(np.diff(self.starts).max()), np.int64)
        _splits(self.events, self.starts, self.ends, longest, sides, gamma)
        return sides, gamma


def simulate_matrices(
    functions: int,
    rates: MatrixRates,
    duration: float,
    families: int,
    rng: np.random.Generator,
    *,
    stop_at: int = 500,
    founders: int = 1,
    redundancy: bool = False,
) -> MatrixRuns:
    """Follow families for `duration`, or until they are about to outgrow `stop_at` genes.

    Rows are genes and columns functions. A gene is copied, deleted or loses one function, except
    that no function may vanish from the family. Innovation gives a gene a new column of its own,
    up to 31 columns. With `redundancy`, events also count the genes that could be deleted.
    Fewer families are returned if `MAX_EVENTS` is reached.
    """
    check_limit(functions, MAX_FUNCTIONS, "Functions", "Use fewer.")
    check_limit(stop_at, MAX_GENES, "Genes in a family", "Stop sooner.")
    if min(rates) < 0 or not 1 <= founders <= stop_at or functions < 1:
        raise InputError(
            "A family needs a function, a founder within its cap, and no negative rate."
        )
    events = np.empty(MAX_EVENTS, _EVENT)  # untouched pages cost nothing
    starts, ends = np.zeros(families + 1, np.int64), np.empty(families)
    options = float(duration), stop_at, founders, redundancy
    process = MatrixRates(*map(float, rates))
    done = _evolve(functions, *process, *options, rng, events, starts, ends)
    if not done:
        raise InputError(f"One family has over {MAX_EVENTS:,} events. Lower the rates or the time.")
    return MatrixRuns(functions, events[: starts[done]], starts[: done + 1], ends[:done])


@kernel
def _evolve(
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
def _splits(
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


def matrix_and_tree(events: Array, now: float) -> tuple[Bools, Tree]:
    """After one family's `events`: the living genes' functions, in the tip order of their tree."""
    bits, copies = {0: int(events["functions"][0])}, list[tuple[float, int, int]]()
    for time, gene, functions, kind in events[["time", "gene", "functions", "kind"]][1:].tolist():
        if kind == COPY:
            copies.append((time, gene, len(copies) + 1))
            bits[len(copies)] = functions
        elif kind == DELETE:
            del bits[gene]
        else:
            bits[gene] = functions
    node = {gene: tip for tip, gene in enumerate(bits)}
    parent, times = [-1] * len(bits), [now] * len(bits)
    for time, gene, copy in reversed(copies):
        if copy in node and gene in node:
            parent[node[gene]] = parent[node[copy]] = len(parent)
            node[gene] = len(parent)
            parent.append(-1)
            times.append(time)
        elif copy in node:
            node[gene] = node[copy]
    length = np.array(times) - np.append(times, 0.0)[parent]
    columns = np.arange(max(bits.values()).bit_length())
    matrix = np.array(list(bits.values()))[:, None] >> columns & 1
    return matrix.astype(bool), Tree.from_parents(parent, length, [f"g{gene + 1}" for gene in bits])


def stationary_sizes(functions: int, load: float, largest: int) -> Floats:
    """Pr(0…`largest` genes) in the long run: a sum of one log-series count for each function.

    It needs regulatory loss, no innovation and a `load` below 1.
    """
    if not 0 < load < 1:
        raise InputError("A family has a stationary size only if 0 < duplication < the losses.")
    copies = np.arange(1, largest + 1)
    one, law = np.append(0, load**copies / copies / -np.log1p(-load)), np.ones(1)
    for _ in range(functions):
        law = np.convolve(law, one)[: largest + 1]
    return law
