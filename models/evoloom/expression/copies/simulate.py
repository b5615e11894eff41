"""Gene families that duplicate, and the expression of their copies."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.errors import check_limit
from evoloom.core.parallel import Parcel, lots, parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.expression.copies.forest import (
    MAX_NODES,
    TREES_IN_LOT,
    GeneForest,
    joined,
    laid_out,
)
from evoloom.expression.copies.measure import Copies, mean_and_noise
from evoloom.expression.simulate import Transcriptome
from evoloom.families import GeneHistory, Rates, SpeciesTree, species_tree
from evoloom.families.simulate import families_with_trees
from evoloom.trees import Tree, parse_newick

EXAMPLE_SPECIES = "((((A:10,B:10):20,C:30):30,(D:25,E:25):35):40,F:100);"


@dataclass(frozen=True, eq=False)
class SimulatedCopies:
    """The `copies` as measured; each node's true `levels`, and the `shifts` on the branch above."""

    copies: Copies
    levels: Floats
    shifts: Floats


def simulate_forest(
    families: int,
    rng: np.random.Generator,
    tree: Tree | None = None,
    birth: float = 0.3,
    loss: float = 0.15,
    progress: Progress = silent,
) -> GeneForest:
    """Grow gene families, each from one gene at the root of a species tree.

    Parameters
    ----------
    families : int
        How many, counting those with two genes or more.
    rng : numpy.random.Generator
        The source of randomness.
    tree : Tree, optional
        A rooted, dated species tree; by default one of six species.
    birth, loss : float
        Duplications and losses per gene, in the time from the root to the tips.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    GeneForest
        For `simulate_copies`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import simulate_forest
    >>> simulate_forest(3, np.random.default_rng(1)).families.tolist()
    ['OG1', 'OG2', 'OG3']
    """
    tree = tree or parse_newick(EXAMPLE_SPECIES)
    height = tree.depths().max()
    nodes = families * tree.n_nodes * np.exp(max(birth - loss, 0))
    check_limit(nodes, MAX_NODES, "Nodes in all gene trees", "Simulate fewer families.")
    species = species_tree(tree, 1e-9 * height)
    histories = families_with_trees(species, Rates(birth / height, loss / height), families, rng)
    tasks = (Parcel((n + 1, histories[n]) for n in lot) for lot in lots(families, TREES_IN_LOT))
    return joined(parallel_map(partial(_observed, species), tasks, progress))


def _observed(species: SpeciesTree, histories: list[tuple[int, GeneHistory]]) -> GeneForest | None:
    trees = ((f"OG{n}", found) for n, h in histories if (found := h.observed()))
    return laid_out(trees, species)


def simulate_copies(
    forest: GeneForest,
    rng: np.random.Generator,
    *,
    ratio: float = 1.0,
    copy_level: float = 1.0,
    shifted_share: float = 0.0,
    shift: float = 3.0,
    lasting: bool = False,
    pull: float = 1.0,
    strength: float = 3.0,
    noise: float = 0.25,
    individuals: int = 3,
    missing: float = 0.0,
) -> SimulatedCopies:
    """Evolve log₂ expression down every gene tree by the exact law of the OU process.

    Parameters
    ----------
    forest : GeneForest
        From `simulate_forest` or `gene_forest`.
    rng : numpy.random.Generator
        The source of randomness.
    ratio : float
        How many times faster variance grows after a duplication.
    copy_level : float
        Each new copy's level and optimum over its ancestor's: 0.5 keeps their sum.
    shifted_share, shift : float
        The share of duplications after which one copy moves up or down, and how far in log₂.
    lasting : bool
        Whether `ratio` holds on all later branches, or only until the next node.
    pull : float
        β, per height of the species tree.
    strength : float
        The mean W. It varies among families, as in `Transcriptome`.
    noise : float
        The SD of an individual's log₂ expression.
    individuals : int
        How many are measured in each species.
    missing : float
        The share of genes without a value. Two in each family always have one.

    Returns
    -------
    SimulatedCopies
        The `copies` to fit, and the true `levels` and `shifts`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import simulate_copies, simulate_forest
    >>> rng = np.random.default_rng(1)
    >>> truth = simulate_copies(simulate_forest(50, rng), rng, shifted_share=1, shift=2)
    >>> np.unique(truth.shifts).tolist()
    [-2.0, 0.0, 2.0]
    """
    size, family, events = forest.parent.size, forest.family, np.flatnonzero(forest.duplication)
    optima, strengths = Transcriptome(len(forest.families), strength, optimum_share=0.8).draw(rng)
    kept = np.exp(-pull * (forest.age[forest.parent] - forest.age).clip(0)) * (forest.parent >= 0)
    variances = (1 - kept**2) / strengths[family] * np.where(forest.after(lasting), ratio, 1)
    levels = optima[family] + forest.inherited(rng.normal(size=size) * np.sqrt(variances), kept)
    chance, (side, sign), shifts = (
        rng.random(events.size),
        rng.integers(2, size=(2, events.size)),
        np.zeros(size),
    )
    shifts[forest.children[events, side]] = np.where(
        chance < shifted_share, shift * (2 * sign - 1), 0
    )
    levels += forest.inherited(shifts + np.log2(copy_level) * forest.is_copy)
    leading = np.arange(size) - forest.starts[family] < 2
    tips = np.flatnonzero(forest.is_tip & ((rng.random(size) >= missing) | leading))
    values, errors = np.full(size, np.nan), np.zeros(size)
    samples = levels[tips, None] + noise * rng.normal(size=(individuals, tips.size)).T
    values[tips], errors[tips] = mean_and_noise(samples)
    copies = Copies(forest, values, errors, 0.0, np.zeros(forest.species.tree.n_tips))
    return SimulatedCopies(copies, levels, shifts)
