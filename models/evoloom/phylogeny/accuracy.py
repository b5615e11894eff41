"""Methods against the truth: on random trees, and on the quartets of the Felsenstein zone."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.parallel import lots, parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.io.alignments import Alignment
from evoloom.phylogeny import distance_methods
from evoloom.phylogeny.corrections import Correction
from evoloom.phylogeny.distance_methods import DistanceMethod
from evoloom.phylogeny.distances import sequence_distances
from evoloom.phylogeny.likelihood import likelihood_tree
from evoloom.phylogeny.substitution import SubstitutionModel
from evoloom.phylogeny.workspace import Workspace
from evoloom.trees import Tree, missed_share, neighbor_joining, parse_newick, reorder_tips
from evoloom.trees.parsimony import fitch, parsimony_search

METHODS = {**distance_methods.METHODS, "parsimony": "Parsimony", "likelihood": "Likelihood"}
QUARTET_METHODS = {
    "likelihood": "Likelihood",
    "nj": "NJ, corrected",
    "nj-raw": "NJ, uncorrected",
    "upgma": "UPGMA",
    "parsimony": "Parsimony",
}
_TIE, _LIKELIHOOD_TIE = 1e-9, 5e-3  # scores as close as this are equal; lnL is only fitted so far
_JUKES_CANTOR = SubstitutionModel()
# Tips a and c are the long ones, and the first tree is the true one.
_QUARTETS = [
    reorder_tips(parse_newick(t), "abcd") for t in ("(a,b,(c,d));", "(a,c,(b,d));", "(a,d,(b,c));")
]
# Under Jukes–Cantor only a pattern's equalities matter, which leaves 15 kinds of the 256.
_KINDS, _WAYS = np.unique(
    [[column.index(base) for base in column] for column in product(range(4), repeat=4)],
    axis=0,
    return_counts=True,
)
_TIPS = np.eye(4, dtype=bool)[_KINDS.T]
_CHANGES = np.array([fitch(tree, _TIPS)[0] for tree in _QUARTETS]).T
# The last three pairs complete the first three.
_PAIRS = np.array([(0, 1), (0, 2), (0, 3), (2, 3), (1, 3), (1, 2)])


def missed_splits(
    truth: Tree,
    alignment: Alignment,
    methods: Sequence[str],
    distance: str = "JC",
    substitution: str = "JC",
) -> list[float]:
    """The share of the true splits that each of the `METHODS` misses on one alignment.

    Parameters
    ----------
    truth : Tree
        The tree that the sequences evolved on.
    alignment : Alignment
        DNA or RNA, as from `read_alignment`.
    methods : sequence of str
        Names of distance methods, "parsimony" or "likelihood".
    distance : str
        The correction that the distance methods use.
    substitution : str
        The model that likelihood uses.

    Returns
    -------
    list of float
        From 0 to 1, for each method.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import missed_splits, simulate_alignment
    >>> from evoloom.trees import balanced, with_height
    >>> truth = with_height(balanced(4), 0.2)
    >>> alignment = simulate_alignment(truth, 1000, np.random.default_rng(1))
    >>> missed_splits(truth, alignment, ["nj", "parsimony"])
    [0.0, 0.0]
    """
    distances = sequence_distances(alignment, distance)

    def build(method: str) -> Tree:
        if method == "likelihood":
            return likelihood_tree(alignment, substitution, "quick").tree
        if method == "parsimony":
            tips = alignment.allowed_states()[alignment.characters]
            return parsimony_search(neighbor_joining(distances.matrix, distances.names), tips)[0]
        return DistanceMethod(method).tree(distances)

    return [missed_share(truth, build(method)) for method in methods]


def quartet_patterns(long: float, short: float) -> Floats:
    """The chances of the 15 kinds of site when two non-sister branches are `long`."""
    tree = _QUARTETS[0].replace(length=[long, short, long, short, short, np.nan])
    chances: Floats = np.exp(_JUKES_CANTOR.prune(tree, _TIPS).site_log_likelihoods)
    return (chances * _WAYS).astype(float)


def parsimony_boundary(short: Floats) -> Floats:
    """The long length past which parsimony prefers the wrong quartet on endless sequences."""
    return np.array([*map(_boundary, short)])


@lru_cache(256)
def _boundary(short: float) -> float:
    from scipy.optimize import brentq

    def lead(long: float) -> float:
        return float(quartet_patterns(long, short) @ (_CHANGES[:, 1] - _CHANGES[:, 0]))

    return float(brentq(lead, short, 20, xtol=1e-3))


def quartet_success(counts: Floats, method: str, progress: Progress = silent) -> Floats:
    """For (…, 15) counts of sites, 1 where the method picks the true quartet; ties share it."""
    if method == "parsimony":
        costs = counts @ _CHANGES
    elif method == "likelihood":
        rows = counts.reshape(-1, 15)
        tasks = (rows[lot.start : lot.stop] for lot in lots(len(rows), 650))
        found = parallel_map(_quartet_likelihoods, tasks, progress, threads=True, portable=True)
        likelihoods = np.concatenate(found)
        costs = -likelihoods.reshape(*counts.shape[:-1], 3)
    else:
        differ = counts @ (_KINDS[:, _PAIRS[:, 0]] != _KINDS[:, _PAIRS[:, 1]])
        tally = np.stack([counts.sum(-1, keepdims=True) - differ, differ], -1)
        d = Correction("p" if method == "nj-raw" else "JC", np.full(4, 0.25)).distance(tally)
        costs = (np.minimum if method == "upgma" else np.add)(d[..., :3], d[..., 3:])
    best = costs <= costs.min(-1, keepdims=True) + (
        _LIKELIHOOD_TIE if method == "likelihood" else _TIE
    )
    return best[..., 0] / best.sum(-1)


def _quartet_likelihoods(counts: Floats) -> Floats:
    workspaces = (Workspace(_TIPS, counts[0], tree, _JUKES_CANTOR) for tree in _QUARTETS)
    return np.column_stack([workspace.fit_each(counts, 30) for workspace in workspaces])


@lru_cache(4)
def _grid_patterns(long: tuple[float, ...], short: tuple[float, ...]) -> Floats:
    return np.array([[quartet_patterns(one, other) for other in short] for one in long])


def zone_success(
    long: Floats,
    short: Floats,
    methods: Sequence[str],
    sites: int,
    replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> list[Floats]:
    """How often methods find a quartet in which two long branches are not sisters.

    Sites evolve by Jukes and Cantor's model, and every method gets the same ones.

    Parameters
    ----------
    long : ndarray, shape (a,)
        Lengths of the two long branches, in substitutions per site.
    short : ndarray, shape (b,)
        Lengths of the other three.
    methods : sequence of str
        Any of "likelihood", "nj", "nj-raw", "upgma" and "parsimony".
    sites : int
        The length of the sequences.
    replicates : int
        The number of alignments to draw.
    rng : numpy.random.Generator
        The source of randomness.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    list of ndarray, shape (a, b)
        For each method, the share of replicates with the true tree.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import zone_success
    >>> long, short, rng = np.array([0.8]), np.array([0.05]), np.random.default_rng(1)
    >>> shares = zone_success(long, short, ["parsimony", "nj"], 10**6, 5, rng)
    >>> [float(share[0, 0]) for share in shares]
    [0.0, 1.0]
    """
    chances = _grid_patterns(tuple(long), tuple(short))
    counts = rng.multinomial(sites, chances, (replicates, *chances.shape[:2])).astype(float)
    return [quartet_success(counts, method, progress).mean(0) for method in methods]
