"""The likelihood of a table of family sizes, given how its families were selected."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.errors import InputError, check_limit
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, portion, silent
from evoloom.families._size_kernels import Findings, Slopes, Steps, prune
from evoloom.families.size_process import SizeProcess
from evoloom.families.species import SpeciesTree
from evoloom.numerics.lanes import WIDTH, zeros

Selection = Literal["root", "two", "all"]
SELECTIONS: dict[Selection, str] = {
    "root": "on both sides of the root",
    "two": "in at least two species",
    "all": "in every species",
}
MAX_GENES, MAX_CELLS = 2000, 20_000_000
_NEGLIGIBLE = 1e-3  # of a posterior at the largest size followed, in all families of one pattern
_WORK_PER_TASK = 2e6  # pairs of sizes, which take some milliseconds
_NO_SLOPES = (
    np.zeros(0, np.int64),
    np.zeros((0, 3, WIDTH)),
    np.zeros(0, np.int64),
    np.zeros((0, 2)),
)


def selected_families(
    counts: ArrayLike, species: SpeciesTree, selection: Selection = "root"
) -> Bools:
    """Which families have genes where a selection demands, and so can be fitted under it.

    Parameters
    ----------
    counts : array_like, shape (families, species)
        Genes in each tip of the tree, NaN where that is unknown.
    species : SpeciesTree
        The rooted tree.
    selection : {"root", "two", "all"}
        On both sides of the root, as CAFE demands; in at least two species; in every one.

    Returns
    -------
    ndarray of bool, shape (families,)

    Examples
    --------
    >>> from evoloom.families import selected_families, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,C:2);"))
    >>> selected_families([[1, 0, 2], [1, 3, 0]], species).tolist()
    [True, False]
    """
    present = np.asarray(counts) > 0
    if selection == "root":
        left = _one_side(species)
        return (present @ left) & (present @ ~left)
    return present.sum(axis=1) >= (2 if selection == "two" else present.shape[1])


def _one_side(species: SpeciesTree) -> Bools:
    return species.tree.membership()[species.children[-1, 0]]


def _selection_terms(
    species: SpeciesTree, selection: Selection, largest: int
) -> tuple[Ints, Ints, Floats]:
    """Ranges of counts, and the signs with which their chances add up to that of selection."""
    tips = species.tree.n_tips
    everywhere = np.ones((1, tips), bool)
    if selection == "all":
        return everywhere * 1, everywhere * largest, np.ones(1)
    left = _one_side(species)
    parts = np.array([left, ~left]) if selection == "root" else np.eye(tips, dtype=bool)
    high = largest * np.vstack([everywhere, parts, ~everywhere])
    return 0 * high, high, np.array([1.0, *[-1] * len(parts), len(parts) - 1])


def ceiling(largest: int) -> int:
    """The largest size that an ancestor may have, if no species has more than `largest` genes."""
    return largest + max(30, largest // 3)


def unique_rows(counts: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and which of them each row is."""
    packed = np.ascontiguousarray(counts, np.int32)
    keys = packed.view(f"V{4 * counts.shape[1]}").ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return counts[first], which


@dataclass(eq=False)
class Patterns:
    """Distinct families, each with `low` to `high` genes in each species, and their `weights`.

    The last rows are the terms of the chance of selection, with `signs`. `tops` are the largest
    sizes followed at each step, which `adapt` suits to the posteriors.
    """

    low: Ints
    high: Ints
    weights: Floats
    signs: Floats
    which: Ints  # the pattern of each family
    largest: int
    tops: Ints

    @classmethod
    def of(
        cls, counts: ArrayLike, species: SpeciesTree, steps: Steps, selection: Selection | None
    ) -> "Patterns":
        """From (families, species) counts, NaN where unknown."""
        table = checked_counts(counts, species)
        low, which = unique_rows(np.nan_to_num(table, nan=-1).astype(np.int64))
        largest = int(low.max())
        signs: Floats = np.zeros(0)
        most = low.max(axis=1)
        low, high = np.maximum(low, 0), np.where(low < 0, ceiling(largest), low)
        if selection is not None:
            if not selected_families(table, species, selection).all():
                raise InputError(f"Keep only the families with genes {SELECTIONS[selection]}.")
            lows, highs, signs = _selection_terms(species, selection, largest)
            low, high = np.vstack([low, lows]), np.vstack([high, highs])
            most = np.append(most, np.full(signs.size, ceiling(largest)))
        wide = np.minimum(most + 3 + 3 * np.sqrt(most), ceiling(largest)).astype(np.int64)
        tops = np.repeat(wide[:, None], steps.parent.size, axis=1)
        patterns = cls(low, high, np.bincount(which) * 1.0, signs, which, largest, tops)
        patterns._set_tops(tops, steps)
        return patterns

    def sample(self, every: int) -> "Patterns":
        """One in `every` of the rare patterns and all common ones, weighted to stand for all."""
        chance = np.minimum(self.weights / every, 1)
        order = np.lexsort((self.low[: chance.size].sum(axis=1), chance))
        kept = order[np.diff(np.floor(np.cumsum(chance[order]) + 0.5), prepend=0) > 0]
        rows = np.append(kept, np.arange(chance.size, len(self.low)))
        low, high, tops = self.low[rows], self.high[rows], self.tops[rows]
        return replace(self, low=low, high=high, tops=tops, weights=(self.weights / chance)[kept])

    def _set_tops(self, tops: Ints, steps: Steps) -> None:
        tips, most = steps.column >= 0, ceiling(self.largest)
        self.tops = np.minimum(tops, min(most, steps.root.size - 1))
        # A tip's vector need only hold its count, give or take a miscount.
        self.tops[:, tips] = np.where(self.high >= most, self.tops[:, tips], self.high + 1)

    def adapt(self, steps: Steps, found: Findings, shrink: bool = True) -> bool:
        """Follow the sizes that `found` calls for. Returns whether any are new."""
        before = self.tops
        self._set_tops(found.tops if shrink else np.maximum(found.tops, before), steps)
        return bool((self.tops > before).any())

    def widened(self, steps: Steps, history: bool = False, progress: Progress = silent) -> Findings:
        """As `prune`, repeated for the families that need larger sizes."""
        found = self.prune(steps, history=history, progress=portion(progress, 0, 0.8))
        while True:
            before = self.tops
            if not self.adapt(steps, found, shrink=False):
                return found
            again = np.flatnonzero((self.tops > before).any(axis=1))
            wider = self.prune(steps, None, history, again, progress=portion(progress, 0.8, 0.8))
            for whole, part in zip(found, wider, strict=True):
                whole[again] = part

    def prune(
        self,
        steps: Steps,
        slopes: Slopes | None = None,
        history: bool = False,
        rows: Ints | slice = slice(None),
        descend: bool = True,
        progress: Progress = silent,
    ) -> Findings:
        """Each pattern's likelihood, with its scores if there are `slopes`."""
        weights = np.append(self.weights, np.full(self.signs.size, self.which.size))
        given: list[Array] = [self.low[rows], self.high[rows], self.tops[rows]]
        given.append(_NEGLIGIBLE / weights[rows])
        (count, size), parameters = given[2].shape, 0
        if slopes is None:
            slopes = Slopes(np.zeros(size + 1, np.int64), *_NO_SLOPES)
        else:
            parameters = int(slopes.root_parameter.max()) + 2
        found = Findings(
            np.empty(count),
            np.empty((count, WIDTH)),
            np.empty((count, parameters)),
            np.empty((count * descend, size), np.int64),
            np.zeros((count, size * history, 3)),
        )
        widest = given[2].max(axis=1) + 3

        def task(part: slice) -> None:
            work = zeros((2 * size + 3) * widest[part].max() + parameters, WIDTH, dtype=float)
            low, high, tops, tolerance = (array[part] for array in given)
            own = Findings._make(array[part] for array in found)
            prune(
                work, np.empty((3, size), np.int64), steps, slopes, low, high, tops, tolerance, own
            )

        tasks = np.cumsum(size * widest**2) // _WORK_PER_TASK
        starts = np.unique(tasks, return_index=True)[1].tolist()
        parallel_map(task, map(slice, starts, [*starts[1:], count]), progress, threads=True)
        return found

    def conditional(self, found: Findings) -> tuple[Floats, Floats]:
        """The patterns' log-likelihoods and scores, given that they were selected."""
        count = self.weights.size
        logs, scores = found.log_likelihood[:count], found.scores[:count]
        if not self.signs.size:
            return logs, scores
        terms = self.signs * np.exp(found.log_likelihood[count:])
        if not terms.sum() > 1e-9 * terms[0]:  # lost to rounding
            return np.full(count, -np.inf), scores
        return logs - np.log(terms.sum()), scores - terms @ found.scores[count:] / terms.sum()

    def by_class(self, found: Findings) -> tuple[Floats, Floats]:
        """Each pattern's ln L in each of equally common classes, and their chances of selection."""
        logs = np.log(WIDTH * found.classes) + found.log_likelihood[:, None]
        count = self.weights.size
        return logs[:count], np.maximum(self.signs @ np.exp(logs[count:]), 0)


def checked_counts(counts: ArrayLike, species: SpeciesTree) -> Floats:
    table = np.asarray(counts, float)
    if table.ndim != 2 or table.shape[1] != species.tree.n_tips or not len(table):
        raise InputError("The counts need a row for each family and a column for each species.")
    if (table < 0).any() or (table % 1 > 0).any() or np.isnan(table).all(axis=1).any():
        raise InputError("Counts must be whole numbers from 0, and each family needs one.")
    if species.is_wgd[-1]:
        raise InputError("Counts cannot show a WGD older than the root. Put it on a branch.")
    check_limit(table.size, MAX_CELLS, "Counts", "Use fewer families or species.")
    check_limit(np.nanmax(table), MAX_GENES, "Genes of a family in one species", "Leave it out.")
    return table


def size_log_likelihoods(
    counts: ArrayLike, process: SizeProcess, selection: Selection | None = None
) -> Floats:
    """The log probability of each family's counts, summed over its ancestors' sizes and its rate.

    Parameters
    ----------
    counts : array_like, shape (families, species)
        Genes in each tip of the species tree, NaN where that is unknown.
    process : SizeProcess
        The rates, the sizes at the root and the errors.
    selection : {"root", "two", "all"}, optional
        Condition on having genes on both sides of the root, in two species or in all, and on no
        count being above the table's largest.

    Returns
    -------
    ndarray, shape (families,)

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.families import SizeProcess, size_log_likelihoods, species_tree
    >>> from evoloom.trees import parse_newick
    >>> process = SizeProcess(species_tree(parse_newick("(A:1,B:1);")), 1, 1, np.array([0, 1]))
    >>> np.exp(size_log_likelihoods([[0, 0], [1, 0]], process)).round(3).tolist()
    [0.25, 0.125]
    """
    table = checked_counts(counts, process.species)
    steps = with_room(process.steps(), int(np.nanmax(table)))
    patterns = Patterns.of(table, process.species, steps, selection)
    return patterns.conditional(patterns.widened(steps))[0][patterns.which]


def with_room(steps: Steps, largest: int) -> Steps:
    """The same steps, with a root law that sums to 1 and covers every size that is followed."""
    room = max(ceiling(largest) + 1 - steps.root.size, 0)
    return steps._replace(root=np.pad(steps.root / steps.root.sum(), (0, room)))
