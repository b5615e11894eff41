"""Networks that evolve while their expression is noisy, after Kaneko (2007)."""

from collections.abc import Iterator

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError
from evoloom.core.parallel import lots, parallel_map
from evoloom.networks._breeding_kernels import clip, tanh
from evoloom.numerics import lanes
from evoloom.numerics.lanes import WIDTH, larger, load, spread, store

GAIN = 7.0
STEP = 0.1
STEPS, SCORED = 300, 100
_KICKS = 2**15
_LOT = 60_000  # genotypes × genes² in one task, which then takes some milliseconds


@kernel
def _express(
    couplings: Floats, targets: int, kicks: Floats, offsets: Ints, levels: Floats, off: Floats
) -> None:
    """Sixteen runs of each genotype at once. `off` adds up the targets at or below 0.

    Drawing normals would take most of the time, so each step reads a random stretch of `kicks`.
    `levels` is (STEPS + 1, genes, runs), and is left holding the last genotype's runs.
    """
    genes = couplings.shape[1]
    for k in range(couplings.shape[0]):
        missed = spread(0.0)
        for now in range(STEPS):
            here = now * genes * WIDTH
            for i in range(genes):
                drive = spread(0.0)
                for j in range(targets, genes):
                    weight = couplings[np.uint64(k), np.uint64(i), np.uint64(j)]
                    drive = drive + spread(weight) * load(levels, here + j * WIDTH)
                store(levels, here + (genes + i) * WIDTH, drive)
            for i in range(genes):
                at = here + (genes + i) * WIDTH
                level, drive = load(levels, here + i * WIDTH), load(levels, at)
                level = level + spread(STEP) * (tanh(spread(GAIN) * drive) - level)
                level = level + load(kicks, offsets[k, now] + i * WIDTH)
                store(levels, at, level)
                if i < targets and now >= STEPS - SCORED:
                    is_on = larger(clip(level * spread(1e30), 1.0), spread(0.0))
                    missed = missed + spread(1.0) - is_on
        store(off, k * WIDTH, missed)


def noisy_fitness(
    couplings: Floats, targets: int, noise: float, runs: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Develop each genotype several times with noise, and score its target genes.

    Integrates dxᵢ = [tanh(7 Σ Jᵢⱼ xⱼ) − xᵢ] dt + σ dBᵢ from x = −1 by Euler–Maruyama. The first
    `targets` genes regulate nothing, and fitness is minus the mean number of them that are off
    between t = 20 and 30.

    Parameters
    ----------
    couplings : (genotypes, genes, genes) array
        J: the effect of each column's gene on each row's.
    targets : int
        How many genes, from the first, should end up on.
    noise : float
        σ, the standard deviation of the noise over one unit of time.
    runs : int
        The noisy developments of each genotype.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    fitness : (genotypes, runs) array
        From −`targets` to 0.
    levels : (times, genes, 16) array
        Sixteen runs of the last genotype, at steps of 0.1.

    References
    ----------
    After Kaneko 2007.

    Examples
    --------
    >>> couplings = np.array([[[0.0, -1], [0, 1]]])  # G2 stays off, which frees G1
    >>> noisy_fitness(couplings, 1, 0.05, 3, np.random.default_rng(1))[0].tolist()
    [[0.0, 0.0, 0.0]]
    """
    count, genes, _ = couplings.shape
    if not 0 < targets < genes:
        raise InputError(f"Of {genes} genes, 1 to {genes - 1} can be targets. Add genes.")
    batches = -(-runs // WIDTH)
    repeated = np.repeat(couplings.astype(np.float32), batches, axis=0)
    # Half are the others' negatives: a pool that is reused must have a mean of exactly 0.
    half = rng.standard_normal(_KICKS // 2, np.float32) * np.float32(noise * STEP**0.5)
    kicks = np.concatenate([half, -half, half[: genes * WIDTH]])
    offsets, off = (
        rng.integers(_KICKS, size=(len(repeated), STEPS)),
        lanes.zeros(len(repeated), WIDTH),
    )

    def express(lot: range) -> Floats | None:
        rows, levels = slice(lot.start, lot.stop), lanes.zeros(STEPS + 1, genes, WIDTH)
        levels[0] = -1
        _express(repeated[rows], int(targets), kicks, offsets[rows], levels, off[rows])
        return levels if lot.stop == len(repeated) else None

    *_, levels = parallel_map(express, lots(len(repeated), _LOT / genes**2), threads=True)
    assert levels is not None
    return 0 - off.reshape(count, -1)[:, :runs].astype(float) / SCORED, levels


def fitness_variances(fitness: Floats) -> tuple[Floats, Floats]:
    """Split the variance of fitness into a part from genes and a part from noise.

    Parameters
    ----------
    fitness : (…, genotypes, runs) array
        The fitness of each genotype in each run.

    Returns
    -------
    genetic : (…) array
        V_g: the variance between genotypes' means, less its sampling bias, V_ip / runs.
    isogenic : (…) array
        V_ip: the mean variance between the runs of one genotype.

    References
    ----------
    After Kaneko 2007.

    Examples
    --------
    >>> [float(v) for v in fitness_variances(np.array([[0.0, -1], [-2, -3]]))]
    [1.75, 0.5]
    """
    isogenic = fitness.var(axis=-1, ddof=1).mean(axis=-1)
    return fitness.mean(axis=-1).var(axis=-1, ddof=1) - isogenic / fitness.shape[-1], isogenic


def _mutants(couplings: Floats, targets: int, rng: np.random.Generator) -> Floats:
    count, genes, _ = couplings.shape
    cell = np.arange(count), rng.integers(genes, size=count), rng.integers(targets, genes, count)
    children = couplings.copy()
    children[cell] = (children[cell] + 1 + rng.integers(1, 3, count)) % 3 - 1
    return children


def evolve_with_noise(
    genes: int,
    targets: int,
    noise: float,
    population: int,
    generations: int,
    runs: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Floats, Floats]]:
    """Keep the fittest quarter of each generation, and change one link in each offspring.

    Parameters
    ----------
    genes : int
        The number of genes.
    targets : int
        How many genes, from the first, should end up on.
    noise : float
        σ, the standard deviation of the noise over one unit of time.
    population : int
        The number of genotypes, at least 4.
    generations : int
        The number of generations.
    runs : int
        The noisy developments of each genotype.
    rng : numpy.random.Generator
        The source of randomness.

    Yields
    ------
    couplings : (genotypes, genes, genes) array
        The generation's networks, of −1, 0 and 1.
    fitness : (genotypes, runs) array
        Their fitness, as from `noisy_fitness`.

    References
    ----------
    After Kaneko 2007.

    Examples
    --------
    >>> history = evolve_with_noise(6, 2, 0.05, 12, 5, 4, np.random.default_rng(1))
    >>> [round(float(fitness.mean()), 1) for _, fitness in history]
    [-1.0, -0.9, -0.3, -0.6, -0.5]
    """
    couplings = rng.integers(-1, 2, (population, genes, genes)).astype(float)
    for _ in range(generations):
        fitness, _ = noisy_fitness(couplings, targets, noise, runs, rng)
        yield couplings, fitness
        ranked = np.lexsort((rng.random(population), -fitness.mean(axis=1)))
        parents = np.resize(ranked[: population // 4], population)
        couplings = _mutants(couplings[parents], targets, rng)


def late_from(generations: int) -> int:
    return 5 * generations // 8


def late_means(fitness: Floats) -> dict[str, float]:
    """Averages over the last three eighths of the generations."""
    late = fitness[late_from(len(fitness)) :]
    genetic, isogenic = fitness_variances(late)
    return {
        "genetic_variance": max(0.0, genetic.mean()),
        "isogenic_variance": isogenic.mean(),
        "worst_fitness": late.mean(axis=2).min(axis=1).mean(),
        "mean_fitness": late.mean(),
    }
