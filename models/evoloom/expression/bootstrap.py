"""The bootstrap over genes, as matrix products with how often each gene is drawn."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.compiler import kernel
from evoloom.core.progress import Progress, silent
from evoloom.expression.distances import ExpressionDistances, distance_from, pair_blocks
from evoloom.trees import Tree, count_joined_splits, neighbor_joining, with_support

BATCH = 100
SATURATION = 1e-3  # stands in for exp(−D) in a replicate that has fallen to the plateau


@kernel
def _count_draws(bits: Array, weights: Floats) -> None:
    genes = weights.shape[1]
    for row in range(len(weights)):
        for draw in range(genes):
            weights[row, (np.int64(bits[row * genes + draw]) * genes) >> 32] += 1


def gene_weights(
    genes: int, replicates: int, rng: np.random.Generator, progress: Progress = silent
) -> Iterator[Floats]:
    """Batches, (replicates, genes), in single precision: drawing them is most of the work."""
    for done in range(0, replicates, BATCH):
        progress(done / replicates, f"replicate {done + 1:,} of {replicates:,}")
        weights = np.zeros((min(BATCH, replicates - done), genes), np.float32)
        bits: Array = np.asarray(rng.bit_generator.random_raw((weights.size + 1) // 2))
        _count_draws(bits.view(np.uint32), weights)
        yield weights


def reweighted_correlations(scores: Floats, weights: Floats, centred: bool = True) -> Floats:
    """(replicates, species, species) from standardised (species, genes) `scores`."""
    species, genes = scores.shape
    rows = scores.astype(weights.dtype)
    moments = np.empty((len(weights), species, species))
    for i, j in pair_blocks(species, genes, 2_000_000):
        moments[:, i, j] = moments[:, j, i] = weights @ (rows[i] * rows[j]).T
    own = (weights @ np.concatenate([rows, rows**2]).T).astype(float)
    moments[:, range(species), range(species)] = own[:, species:]
    if centred:
        moments -= own[:, :species, None] * own[:, None, :species] / genes
    spread = np.sqrt(np.maximum(moments.diagonal(axis1=1, axis2=2), 1e-30))
    correlations = np.clip(moments / spread[:, :, None] / spread[:, None, :], -1, 1)
    correlations[:, range(species), range(species)] = 1  # even if a draw leaves a species constant
    return correlations


def reweighted_distances(distances: ExpressionDistances, weights: Floats) -> Floats:
    """(replicates, species, species). π and h stay at the values that all the genes gave."""
    if distances.ranks:
        stack = np.array([1 - np.atleast_2d(_rank_correlations(distances, w)) for w in weights])
    elif distances.correlations:
        centred = distances.method != "cosine"
        r = reweighted_correlations(distances.correlations.scores, weights, centred)
        stack = distance_from(r, distances.method, distances.optima, SATURATION)
    else:
        stack = np.zeros((len(weights), distances.species, distances.species))
        for i, j in pair_blocks(distances.species, distances.genes, 1_000_000):
            sums = (weights @ term.T.astype(weights.dtype) for term in distances.terms(i, j))
            above, below = (total / distances.genes for total in sums)
            stack[:, i, j] = stack[:, j, i] = distances.from_means(above, np.maximum(below, 1e-30))
    stack[:, range(distances.species), range(distances.species)] = 0
    return stack


def _rank_correlations(distances: ExpressionDistances, weights: Floats) -> Floats:
    assert distances.ranks
    centred = distances.ranks.midranks(weights.astype(float)) - distances.genes / 2
    moments = (centred * weights) @ centred.T
    spread = np.sqrt(np.maximum(moments.diagonal(), 1e-30))
    return moments / np.outer(spread, spread)


def bootstrap_tree(
    distances: ExpressionDistances,
    names: tuple[str, ...],
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Tree:
    """The neighbour-joining tree, with the percentage of resamplings that hold each split."""
    tree, counts = neighbor_joining(distances.matrix, names), Counter[int]()
    for weights in gene_weights(distances.genes, replicates, rng, progress):
        counts += count_joined_splits(reweighted_distances(distances, weights))
    return with_support(tree, counts, replicates) if replicates else tree
