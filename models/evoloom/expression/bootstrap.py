"""The bootstrap over genes and individuals, as products with how often each gene is drawn."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.compiler import kernel
from evoloom.core.parallel import lots, parallel_map, within_task
from evoloom.core.progress import Progress, silent
from evoloom.expression.correlation import MIN_GENES
from evoloom.expression.distances import ExpressionDistances, distance_from, pair_blocks
from evoloom.expression.individuals import NO_ERROR
from evoloom.expression.profiles import Drawn, Individuals, Redrawn
from evoloom.trees import Tree, count_joined_splits, neighbor_joining, with_support

R = TypeVar("R")

BATCH = 100
_SMALL_BATCH = 10  # where replicates have no work in common
REDRAWS = 100  # of individuals; further replicates share these
QUARTETS = 60
_NEIGHBOURS = 6
# Of three equal sums with errors, the two largest differ by this share of the variance of any two.
_SEEN_ON_A_STAR = 0.59
SATURATION = 1e-3  # stands in for exp(−D) in a replicate that has fallen to the plateau


@kernel
def _count_draws(bits: Array, draws: int, each: float, weights: Floats) -> None:
    genes = weights.shape[1]
    for row in range(len(weights)):
        for draw in range(draws):
            weights[row, (np.int64(bits[row * draws + draw]) * genes) >> 32] += each


def gene_weights(genes: int, replicates: int, rng: np.random.Generator, draws: int) -> Floats:
    """(replicates, genes), in single precision: drawing them is most of the work.

    Each row adds up to `genes`. With fewer `draws` than that, every variance grows in proportion.
    """
    weights = np.zeros((replicates, genes), np.float32)
    bits: Array = np.asarray(rng.bit_generator.random_raw((replicates * draws + 1) // 2))
    _count_draws(bits.view(np.uint32), draws, genes / draws, weights)
    return weights


def _skip(draws: int, rng: np.random.Generator) -> np.random.Generator:
    """Move `rng` past these draws of `gene_weights`, and return a copy from before them."""
    before, bits = deepcopy(rng), rng.bit_generator
    if isinstance(bits, np.random.PCG64):
        state = bits.state  # a jump forgets the half of a number that is still unused
        bits.state = {**state, "state": bits.advance((draws + 1) // 2).state["state"]}
    else:
        bits.random_raw((draws + 1) // 2, output=False)
    return before


def overdispersion(distances: ExpressionDistances, rng: np.random.Generator) -> float:
    """How many times further the distances are from any tree than sampling genes explains.

    On a tree, the two largest of a quartet's three sums of distances are equal. An individual's
    peculiarities break that, so their size shows even where no species has replicates.
    It shows best among near neighbours, so the quartets are drawn from those.
    """
    if distances.species < 4 or distances.saturated:
        return 1.0
    contrasts = np.zeros((QUARTETS, distances.species, distances.species))
    for contrast in contrasts:
        near = distances.matrix[rng.integers(distances.species)].argsort()[:_NEIGHBOURS]
        four = np.sort(rng.choice(near, 4, replace=False))
        first, second = four[[[0, 2], [0, 1], [0, 1]]], four[[[1, 3], [2, 3], [3, 2]]]
        _, middle, largest = distances.matrix[first, second].sum(axis=1).argsort()
        contrast[first[largest], second[largest]] = 1
        contrast[first[middle], second[middle]] = -1
    gaps, errors = distances.combine([*contrasts])
    misfit = float(np.mean((gaps / np.maximum(errors, NO_ERROR)) ** 2))
    return 1 + max(misfit - 1, 0) / _SEEN_ON_A_STAR


@dataclass(frozen=True, eq=False)
class Variation:
    """How another sample of individuals would differ. `Variation.of` finds it from data.

    Attributes
    ----------
    individuals : Individuals or None
        Those behind each species, if any species has several.
    dispersion : float
        Widens the variance over genes, on behalf of the species that have only one.
    """

    individuals: Individuals | None = None
    dispersion: float = 1.0

    @classmethod
    def of(
        cls, distances: ExpressionDistances, individuals: Individuals, rng: np.random.Generator
    ) -> "Variation":
        lone = float(np.mean(individuals.counts == 1))
        dispersion = 1 + lone * (overdispersion(distances, rng) - 1) if lone else 1.0
        return cls(individuals if lone < 1 else None, dispersion)

    def resampled(
        self,
        task: Callable[[Floats | None, Floats], R],
        genes: int,
        replicates: int,
        at_once: int,
        rng: np.random.Generator,
        progress: Progress = silent,
        threads: bool = True,
    ) -> list[R]:
        """`task` of each lot of replicates, on all cores. The draws are the same for any even
        number `at_once`.

        It gets the (genes, species) values of other individuals, or None if there are none to
        draw, and the (replicates, genes) weights.
        """
        draws = max(round(genes / self.dispersion), min(genes, MIN_GENES))
        redrawn = self.individuals and Redrawn(self.individuals)
        plans = list[tuple[Drawn | None, int, np.random.Generator]]()
        for batch in lots(replicates, -(-replicates // REDRAWS) if self.individuals else BATCH):
            drawn = self.individuals.draw(rng) if self.individuals else None
            for lot in lots(len(batch), at_once):
                plans.append((drawn, len(lot), _skip(len(lot) * draws, rng)))

        def run(plan: tuple[Drawn | None, int, np.random.Generator]) -> R:
            drawn, count, own = plan
            values = redrawn(drawn) if redrawn and drawn else None
            return task(values, gene_weights(genes, count, own, draws))

        return parallel_map(run, plans, progress, threads=threads, portable=True)

    def deviations(
        self, distances: ExpressionDistances, rng: np.random.Generator, progress: Progress = silent
    ) -> Floats:
        """(draws, species, species): how the distances vary with the individuals alone.

        They are scaled so that the variance of any weighted sum is its sum of squares.
        """
        if self.individuals is None:
            return np.zeros((0, distances.species, distances.species))
        redrawn = Redrawn(self.individuals)

        def task(drawn: Drawn) -> Floats:
            return _floored(distances.of(redrawn(drawn)))

        draws = [self.individuals.draw(rng) for _ in range(REDRAWS // 2)]
        stack = np.array(parallel_map(task, draws, progress, threads=True, portable=True))
        return (stack - stack.mean(axis=0)) / np.sqrt(len(stack) - 1)


def _floored(distances: ExpressionDistances) -> Floats:
    if distances.correlations is None:
        return distances.matrix
    r = distances.correlations.matrix
    return distance_from(r, distances.method, distances.optima, SATURATION)


def reweighted_correlations(scores: Floats, weights: Floats, centred: bool = True) -> Floats:
    """(replicates, species, species) from standardised (species, genes) `scores`."""
    species, genes = scores.shape
    rows = scores.astype(weights.dtype)
    if len(weights) < species:
        moments = np.array([(rows * row) @ rows.T for row in weights], float)
    else:  # the products of pairs are worth forming once
        moments = np.empty((len(weights), species, species))
        for i, j in pair_blocks(species, genes, 2_000_000):
            within_task(i[0] / species)
            moments[:, i, j] = moments[:, j, i] = weights @ (rows[i] * rows[j]).T
        moments[:, range(species), range(species)] = weights @ (rows**2).T
    if centred:
        totals = (weights @ rows.T).astype(float)
        moments -= totals[:, :, None] * totals[:, None, :] / genes
    spread = np.sqrt(np.maximum(moments.diagonal(axis1=1, axis2=2), 1e-30))
    correlations = np.clip(moments / spread[:, :, None] / spread[:, None, :], -1, 1)
    correlations[:, range(species), range(species)] = 1  # even if a draw leaves a species constant
    return correlations


def reweighted_distances(distances: ExpressionDistances, weights: Floats) -> Floats:
    """(replicates, species, species). π and h stay at the values that all the genes gave."""
    if distances.ranks:
        stack = 1 - _rank_correlations(distances, weights)
    elif distances.correlations:
        centred = distances.method != "cosine"
        r = reweighted_correlations(distances.correlations.scores, weights, centred)
        stack = distance_from(r, distances.method, distances.optima, SATURATION)
    else:
        stack = np.zeros((len(weights), distances.species, distances.species))
        for i, j in pair_blocks(distances.species, distances.genes, 1_000_000):
            within_task(i[0] / distances.species)
            sums = (weights @ term.T.astype(weights.dtype) for term in distances.terms(i, j))
            above, below = (total / distances.genes for total in sums)
            stack[:, i, j] = stack[:, j, i] = distances.from_means(above, np.maximum(below, 1e-30))
    stack[:, range(distances.species), range(distances.species)] = 0
    return stack


def _rank_correlations(distances: ExpressionDistances, weights: Floats) -> Floats:
    assert distances.ranks
    moments = np.empty((len(weights), distances.species, distances.species))
    for replicate, row in enumerate(weights.astype(float)):
        within_task(replicate / len(weights))
        centred = distances.ranks.midranks(row)
        centred -= distances.genes / 2
        moments[replicate] = np.dot(centred * row, centred.T)  # `@` keeps the GIL for few species
    spread = np.sqrt(np.maximum(moments.diagonal(axis1=1, axis2=2), 1e-30))
    return moments / (spread[:, :, None] * spread[:, None, :])


def bootstrap_tree(
    distances: ExpressionDistances,
    names: tuple[str, ...],
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
    variation: Variation | None = None,
) -> Tree:
    """Build the neighbour-joining tree, and measure its support by resampling.

    Parameters
    ----------
    distances : ExpressionDistances
        Without saturated pairs.
    names : tuple of str
        The species, in the order of the columns.
    replicates : int
        How many resamplings to make.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable, optional
        Called with the fraction done.
    variation : Variation, optional
        Resample individuals as well as genes.

    Returns
    -------
    Tree
        With the percentage of resamplings that hold each split.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import ExpressionDistances, bootstrap_tree, simulate_expression
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> found = bootstrap_tree(ExpressionDistances(values), tree.tip_names, 20, rng)
    >>> float(np.nanmin(found.support))
    100.0
    """

    def splits(values: Floats | None, weights: Floats) -> Counter[int]:
        drawn = distances if values is None else distances.of(values)
        return count_joined_splits(reweighted_distances(drawn, weights))

    tree, counts = neighbor_joining(distances.matrix, names), Counter[int]()
    few = replicates < _SMALL_BATCH * BATCH
    apart = (distances.ranks and few) or (distances.correlations and distances.species > BATCH)
    sizes = distances.genes, replicates, _SMALL_BATCH if apart else BATCH
    for found in (variation or Variation()).resampled(splits, *sizes, rng, progress):
        counts.update(found)
    return with_support(tree, counts, replicates) if replicates else tree
