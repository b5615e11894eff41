"""Maximum-likelihood trees for DNA and proteins: the search and the choice of a model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from evoloom.core.arrays import Bools, Floats
from evoloom.core.errors import InputError
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.io.alignments import Alignment
from evoloom.numerics.profiles import DROP_95
from evoloom.phylogeny.distances import PairwiseDistances
from evoloom.phylogeny.model_fit import INVARIANT_BOUNDS, SHAPE_BOUNDS
from evoloom.phylogeny.search import QUICK_RADIUS, RADIUS, Search, Visit
from evoloom.phylogeny.substitution import (
    FAMILIES,
    MATRICES,
    ModelName,
    SubstitutionModel,
    check_alphabet,
    empirical_frequencies,
    free_parameters,
    parse_model,
    state_patterns,
)
from evoloom.phylogeny.workspace import Workspace, check_size, workspace_megabytes
from evoloom.trees import Tree, agglomerate, reorder_tips, yule
from evoloom.trees.parsimony import fitch, parsimony_search
from evoloom.trees.pruning import Pruned

SEARCHES = ("thorough", "quick", "nni", "none")
MANY_TAXA = 200  # past this, repeating a quick search's steps costs much and gains little


class SitePatterns:
    """An alignment's distinct columns, which every fit to it shares."""

    def __init__(self, alignment: Alignment) -> None:
        self.alignment, self.names = alignment, alignment.names
        self.tips, self.counts, self.pattern_of_site = state_patterns(alignment)
        self.frequencies = empirical_frequencies(alignment).tolist()

    @property
    def constant(self) -> Bools:
        """For each pattern, whether one state could be that of all the sequences."""
        return np.asarray(self.tips.all(0).any(-1))

    @property
    def usual_model(self) -> str:
        return "GTR+G4" if self.alignment.is_dna else "LG+G4"

    def pruned(self, tree: Tree, model: SubstitutionModel) -> Iterator[tuple[Pruned, Floats]]:
        """Exact pruning, with the patterns' counts, in pieces that keep memory small."""
        size = max(100, 30_000 // tree.n_tips)
        for start in range(0, len(self.counts), size):
            piece = slice(start, start + size)
            yield model.prune(tree, self.tips[:, piece]), self.counts[piece]

    def log_likelihood(self, tree: Tree, model: SubstitutionModel) -> float:
        return sum(pruned.log_likelihood(counts) for pruned, counts in self.pruned(tree, model))

    def starting_tree(self) -> Tree:
        """BIONJ on distances that are rough but never missing."""
        check_size(*self.tips.shape)
        formula = "K80" if self.alignment.is_dna else "F81"
        distances = PairwiseDistances(self.alignment, formula, gamma_shape=1.0)
        matrix = distances.resampled(distances.counts[None])[0]
        return agglomerate(matrix, "bionj", self.names).tree()

    def random_tree(self, rng: np.random.Generator) -> Tree:
        tree = yule(len(self.names), rng, birth=20.0)
        names = (*rng.permutation(self.names), *tree.names[tree.n_tips :])
        return reorder_tips(tree.replace(names=names), self.names)

    def parsimony_tree(self, rng: np.random.Generator) -> Tree:
        """A local optimum of parsimony, reached from a random tree."""
        counts = self.counts.astype(int) * ~self.constant  # such sites are no help
        return parsimony_search(self.random_tree(rng), self.tips.repeat(counts, axis=1))[0]

    def starting_model(self, name: str, like: SubstitutionModel | None = None) -> SubstitutionModel:
        parts = parse_model(name)
        check_alphabet(name, parts.alphabet, self.alignment)
        like = like or SubstitutionModel.hky(4.0)
        if parts.family in MATRICES:
            matrix = SubstitutionModel.protein(parts.family)
            rates, own, counted = matrix.rates, matrix.frequencies, parts.counted
        else:
            ties, counted = np.array(FAMILIES[parts.family][0]), FAMILIES[parts.family][1]
            rates, own = (np.bincount(ties, like.rates) / np.bincount(ties))[ties], (0.25,) * 4
        unchanged = float(self.counts @ self.constant / self.counts.sum())
        return SubstitutionModel(
            list(rates),
            self.frequencies if counted else own,
            (like.gamma_shape or 0.7) if parts.gamma else None,
            invariant=max(unchanged / 2, INVARIANT_BOUNDS[0]) if parts.invariant else None,
        )

    def candidates(self) -> list[ModelName]:
        """The models among which a choice begins."""
        either = (False, True)
        if self.alignment.is_dna:
            return [ModelName(family, gamma=gamma) for family in FAMILIES for gamma in either]
        return [ModelName(name, counted, gamma=True) for name in MATRICES for counted in either]


@dataclass(frozen=True, eq=False)
class LikelihoodFit:
    """An unrooted tree and a model, with their exact lnL and the `trace` that led to them."""

    tree: Tree
    model: SubstitutionModel
    substitution: str
    log_likelihood: float
    converged: bool
    trace: tuple[Visit, ...]
    patterns: SitePatterns

    @property
    def n_parameters(self) -> int:
        return 2 * self.tree.n_tips - 3 + free_parameters(self.substitution)

    @property
    def bic(self) -> float:
        return (
            self.n_parameters * float(np.log(self.patterns.counts.sum())) - 2 * self.log_likelihood
        )

    def fixes_shape(self) -> bool:
        """Whether the data can reject at least one of the two extreme gamma shapes."""
        for shape in SHAPE_BOUNDS:
            model = replace(self.model, gamma_shape=shape)
            workspace = Workspace(self.patterns.tips, self.patterns.counts, self.tree, model)
            if workspace.fit_branches(5) < self.log_likelihood - DROP_95:
                return True
        return False

    def ancestors(self, tree: Tree | None = None) -> Alignment:
        """The most probable state at each inner node and site, of this tree or a rerooted one."""
        tree = tree or self.tree
        passes = self.patterns.pruned(tree, self.model)
        best = np.hstack([pruned.posteriors()[tree.n_tips :].argmax(2) for pruned, _ in passes])
        letters = np.frombuffer(self.model.alphabet.encode(), np.uint8)[best]
        names = [tree.names[node] or f"node{node}" for node in range(tree.n_tips, tree.n_nodes)]
        return Alignment(tuple(names), letters[:, self.patterns.pattern_of_site])


def log_likelihood(alignment: Alignment, tree: Tree, model: SubstitutionModel) -> float:
    """lnL at exactly this tree and model. Gaps are unknowns, and no column is dropped.

    Parameters
    ----------
    alignment : Alignment
        DNA, RNA or protein, as from `read_alignment`.
    tree : Tree
        With the alignment's names, and lengths in substitutions per site.
    model : SubstitutionModel
        The process at each site.

    Returns
    -------
    float
        The natural logarithm of the alignment's probability.

    References
    ----------
    Felsenstein (1981).

    Examples
    --------
    >>> from evoloom.phylogeny import SubstitutionModel, log_likelihood, read_alignment
    >>> from evoloom.trees import parse_newick
    >>> alignment = read_alignment({"a": "AC", "b": "AT"})
    >>> round(log_likelihood(alignment, parse_newick("(a:0.1,b:0.1);"), SubstitutionModel()), 2)
    -5.8
    """
    if not tree.has_lengths:
        raise InputError("The tree needs branch lengths. likelihood_tree can fit them.")
    check_alphabet("The model", model.alphabet, alignment)
    return SitePatterns(alignment).log_likelihood(reorder_tips(tree, alignment.names), model)


def likelihood_tree(
    alignment: Alignment | SitePatterns,
    substitution: str | None = None,
    search: str = "thorough",
    start: Tree | None = None,
    seed: int = 1,
    progress: Progress = silent,
) -> LikelihoodFit:
    """The most likely tree that can be found, with branch lengths and model parameters.

    From `start`, or BIONJ, subtrees are pruned and regrafted while lnL rises: one branch away for
    "nni", up to 5 for "quick" and up to 12 for "thorough". As a search can end on a local peak,
    the last two also start from parsimony trees, and "thorough" then scrambles weakly supported
    regions and searches again. No search is sure to find the best tree. "none" keeps the topology,
    resolving any polytomies.

    Sites evolve independently under one of the `MODELS` (Felsenstein 1981; Yang 1994). Base
    frequencies are counted from the data; those of amino acids are the matrix's own, unless "+F"
    has them counted. A sweep costs O(taxa × distinct columns × states²).

    Parameters
    ----------
    alignment : Alignment
        DNA, RNA or protein, as from `read_alignment`.
    substitution : str, optional
        For DNA "JC", "K80", "F81", "HKY", "TN93" or "GTR"; for proteins "LG", "WAG", "JTT",
        "Dayhoff", "cpREV", "mtREV", "mtMAM", "mtART", "mtZOA" or "Poisson". Add "+G4" for gamma
        rates and "+I" for invariant sites. By default "GTR+G4", or "LG+G4" for proteins.
    search : str
        "thorough", "quick", "nni" or "none".
    start : Tree, optional
        The tree to start from.
    seed : int
        Fixes the random restarts.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    LikelihoodFit
        With the unrooted `tree`, the `model`, `log_likelihood`, `bic`, whether the fit `converged`,
        and the search's `trace`.

    References
    ----------
    Felsenstein (1981); Yang (1994).

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import likelihood_tree, simulate_alignment
    >>> from evoloom.trees import balanced, robinson_foulds, with_height
    >>> truth = with_height(balanced(4), 0.2)
    >>> alignment = simulate_alignment(truth, 1000, np.random.default_rng(1))
    >>> fit = likelihood_tree(alignment, "JC", search="nni")
    >>> robinson_foulds(fit.tree, truth), round(float(np.nansum(fit.tree.length)), 1)
    (0, 0.6)
    """
    if search not in SEARCHES:
        raise InputError(f"Unknown search {search!r}. Choose from {', '.join(SEARCHES)}.")
    patterns = alignment if isinstance(alignment, SitePatterns) else SitePatterns(alignment)
    tree = patterns.starting_tree() if start is None else reorder_tips(start, patterns.names)
    return _fit(patterns, tree, substitution or patterns.usual_model, None, search, seed, progress)


def compare_models(fit: LikelihoodFit, progress: Progress = silent) -> list[LikelihoodFit]:
    """Models fitted on this topology, from the lowest BIC to the highest.

    For DNA each family is tried with and without gamma rates. For proteins each matrix is tried
    with gamma rates, with its own frequencies and with counted ones. The best of these is then
    tried with the remaining choices of "+I" and "+G4".

    Parameters
    ----------
    fit : LikelihoodFit
        From `likelihood_tree`.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    list of LikelihoodFit
        14 fits for DNA, and 23 for proteins.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import compare_models, likelihood_tree, simulate_alignment
    >>> from evoloom.trees import balanced, with_height
    >>> truth = with_height(balanced(4), 0.2)
    >>> alignment = simulate_alignment(truth, 1000, np.random.default_rng(1))
    >>> fit = likelihood_tree(alignment, "JC", search="nni")
    >>> compare_models(fit)[0].substitution
    'JC'
    """
    one, megabytes = partial(_refit, fit), workspace_megabytes(fit.patterns.tips)
    refit = partial(parallel_map, one, threads=True, portable=True, megabytes=megabytes)
    names = [*fit.patterns.candidates()]
    share = len(names) / (len(names) + 3)
    fits = refit(names, portion(progress, 0, share))
    best = names[int(np.argmin([fitted.bic for fitted in fits]))]
    rest = (best._replace(invariant=i, gamma=g) for i, g in product((False, True), repeat=2))
    fits += refit([name for name in rest if name not in names], portion(progress, share, 1))
    return sorted(fits, key=lambda fitted: fitted.bic)


def _refit(fit: LikelihoodFit, name: ModelName) -> LikelihoodFit:
    return _fit(fit.patterns, fit.tree, str(name), fit.model, "none", 0, within_task)


def parsimony_rival(fit: LikelihoodFit) -> tuple[Tree, int, int]:
    """The shortest tree that a parsimony search finds from the most likely one.

    Parameters
    ----------
    fit : LikelihoodFit
        From `likelihood_tree`.

    Returns
    -------
    tree : Tree
        The tree found, with lengths fitted by likelihood.
    changes : int
        The substitutions that it needs.
    on_estimate : int
        Those that the most likely tree needs.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.phylogeny import likelihood_tree, parsimony_rival, simulate_alignment
    >>> from evoloom.trees import balanced, with_height
    >>> truth = with_height(balanced(4), 0.2)
    >>> alignment = simulate_alignment(truth, 1000, np.random.default_rng(1))
    >>> fit = likelihood_tree(alignment, "JC", search="nni")
    >>> tree, changes, on_estimate = parsimony_rival(fit)
    >>> on_estimate - changes
    0
    """
    patterns = fit.patterns
    on_estimate = int(fitch(fit.tree, patterns.tips)[0] @ patterns.counts)
    tree, changes = parsimony_search(fit.tree, patterns.tips[:, patterns.pattern_of_site])
    workspace = Workspace(patterns.tips, patterns.counts, tree, fit.model)
    workspace.fit_branches(5)
    return workspace.tree(), changes, on_estimate


def _fit(
    patterns: SitePatterns,
    tree: Tree,
    substitution: str,
    like: SubstitutionModel | None,
    effort: str,
    seed: int,
    progress: Progress,
) -> LikelihoodFit:
    model = patterns.starting_model(substitution, like)
    workspace = Workspace(patterns.tips, patterns.counts, tree, model)
    search = Search(workspace, parse_model(substitution).family, progress)
    workspace.fit_branches()
    search.record("Starting tree")
    rng = np.random.default_rng(seed)
    if effort == "quick" and tree.n_tips > MANY_TAXA:
        _climb_once(search, patterns, rng)
    elif effort != "none" and tree.n_tips > 3:
        _climb(search, patterns, effort, rng)
    converged = search.refit()
    tree, model, trace = workspace.tree(), workspace.model, tuple(search.trace)
    exact = patterns.log_likelihood(tree, model)
    return LikelihoodFit(tree, model, substitution, exact, converged, trace, patterns)


def _climb(search: Search, patterns: SitePatterns, effort: str, rng: np.random.Generator) -> None:
    search.refit(0.5)
    radius = {"thorough": RADIUS, "quick": QUICK_RADIUS, "nni": 1}[effort]
    search.improve(radius)
    steps, n = search.recorded, len(patterns.names)
    # More data make more peaks.
    tries = int(np.clip(max(n / 8, n * len(patterns.counts) / 800), 2, 8))
    restarts = {"thorough": tries, "quick": 1 + (tries > 4), "nni": 0}[effort]
    for _ in range(restarts):
        search.restart(patterns.parsimony_tree(rng))
    if effort == "thorough":
        search.explore(tries, rng)
    if search.recorded > steps:
        search.refit(0.1)
        search.improve(radius)


def _climb_once(search: Search, patterns: SitePatterns, rng: np.random.Generator) -> None:
    """One sweep from the start and one restart, under a roughly fitted model."""
    search.refit(5.0)
    search.sweep(QUICK_RADIUS)
    search.workspace.fit_branches(2)
    steps = search.recorded
    search.restart(patterns.parsimony_tree(rng))
    if search.recorded > steps:
        search.sweep(QUICK_RADIUS)
