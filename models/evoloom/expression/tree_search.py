"""Expression trees by maximum likelihood, and by parsimony on genes that are on or off."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from evoloom.core.arrays import Bools, Floats
from evoloom.core.errors import InputError
from evoloom.core.parallel import within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.expression.bootstrap import Variation, reweighted_correlations
from evoloom.expression.correlation import Correlations
from evoloom.expression.optima import Optima
from evoloom.trees import Tree, count_splits, neighbor_joining, unroot, with_support
from evoloom.trees.least_squares import LeastSquares
from evoloom.trees.moves import hill_climb
from evoloom.trees.parsimony import fitch, parsimony_search

MAX_SEARCHED_SPECIES = 40
_LONGEST = 10.0  # a branch that has forgotten everything
_MOST_STEPS = 100
_TOLERANCE = 1e-4  # a fit ends when a step promises less log-likelihood than this
_LEAST_GAIN = 1e-8  # for which a search takes another topology
_LOTS = 40  # into which a bootstrap is cut
_RIDGE = 1e-9  # keeps twin species from making Σ singular


class TreeLikelihood:
    """The normal likelihood of standardised expression, with Σ = h[π + (1 − π) exp(−d)].

    Only the correlation matrix enters, so the cost does not grow with the number of genes. It takes
    W as constant, which makes likelihood ratios overconfident: take support from the bootstrap.

    Parameters
    ----------
    correlation : (species, species) array
        Pearson's r between the species.
    genes : int
        How many genes it comes from.
    optima : Optima, optional
        π and h; by default 0 and 1.

    Attributes
    ----------
    converged : bool
        Whether the latest fit of branch lengths reached its tolerance.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import Optima, TreeLikelihood, simulate_expression
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> fitted, _ = TreeLikelihood(np.corrcoef(values.T), len(values), Optima(0.4)).fit(tree)
    >>> round(float(fitted.distances()[0, 1]), 1)
    0.1
    """

    def __init__(self, correlation: Floats, genes: int, optima: Optima | None = None) -> None:
        self.correlation, self.genes, self.optima = correlation, genes, optima or Optima()
        start = -np.log(np.clip(self.optima.remaining(correlation), 0.02, 1))
        self.converged = True
        self._start = LeastSquares(start * (1 - np.eye(len(start))))

    def _evaluate(self, below: Floats, lengths: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood per gene, the part of Σ that decays, and Σ⁻¹."""
        shared = (below.T * lengths) @ below
        depths, share, signal = shared.diagonal(), self.optima.share, self.optima.signal
        decaying = signal * (1 - share) * np.exp(2 * shared - depths - depths[:, None])
        covariance = decaying + signal * share
        np.fill_diagonal(covariance, 1 + _RIDGE)
        inverse = np.linalg.inv(covariance)
        deviance = np.linalg.slogdet(covariance)[1] + np.vdot(inverse, self.correlation)
        return -float(len(depths) * np.log(2 * np.pi) + deviance) / 2, decaying, inverse

    def fit(self, tree: Tree, prior: Tree | None = None) -> tuple[Tree, float]:
        """The best branch lengths on this topology, by Fisher scoring, and their log-likelihood.

        `prior` is the same tree with the lengths to expect, each give or take a half; its penalty
        is then part of the score.
        """
        from scipy.optimize import nnls

        tree = self._start.fit(tree).tree
        below = tree.membership()[:-1].astype(float)
        crosses = below[:, :, None] != below[:, None, :]
        lengths = np.maximum(tree.length[:-1], 1e-4)
        expected, pull = lengths, np.zeros_like(lengths)
        if prior is not None:
            lengths = expected = np.clip(unroot(prior).length[:-1], 1e-4, _LONGEST)
            pull = 1 / (self.genes * (0.5 * expected + 0.02) ** 2)

        def evaluate(lengths: Floats) -> tuple[float, Floats, Floats]:
            value, decaying, inverse = self._evaluate(below, lengths)
            return value - float(pull @ (lengths - expected) ** 2) / 2, decaying, inverse

        best, decaying, inverse = evaluate(lengths)
        self.converged = True
        for _ in range(_MOST_STEPS):
            slopes = inverse @ (crosses * decaying)  # −Σ⁻¹ ∂Σ/∂b, for each branch
            flat = slopes.reshape(lengths.size, -1)
            gradient = flat @ (np.eye(tree.n_tips) - self.correlation @ inverse).ravel() / 2
            information = flat @ slopes.transpose(0, 2, 1).reshape(flat.shape).T / 2
            gradient -= pull * (lengths - expected)
            information += np.diag(pull + 1e-9 + 1e-9 * information.diagonal())
            step = np.linalg.solve(information, gradient)
            if (lengths + step).min() < 0:
                factor = np.linalg.cholesky(information).T
                step = nnls(factor, factor @ (lengths + step))[0] - lengths
            if self.genes * (step @ gradient) < _TOLERANCE:
                break
            for size in 0.5 ** np.arange(20):
                tried = np.clip(lengths + size * step, 0, _LONGEST)
                if (found := evaluate(tried))[0] > best:
                    lengths, (best, decaying, inverse) = tried, found
                    break
            else:
                break
        else:
            self.converged = False
        return tree.replace(length=np.append(lengths, np.nan)), self.genes * best

    def search(self, starts: Sequence[Tree], progress: Progress = silent) -> tuple[Tree, float]:
        """The best tree that nearest-neighbour interchanges reach from any start, and its ln L."""
        ends = (
            hill_climb(unroot(start), lambda tree: self.fit(tree)[1], "nni", _LEAST_GAIN, progress)[
                -1
            ]
            for start in starts
        )
        return self.fit(max(ends, key=lambda end: end[1])[0])


def _states(on: Bools) -> Bools:
    varied = on[on.any(axis=1) & ~on.all(axis=1)].T
    return np.stack([~varied, varied], axis=2)


def parsimony_score(tree: Tree, on: Bools) -> int:
    """The fewest switches that explain which genes are on, (genes, species), on this tree."""
    return int(fitch(tree, _states(on))[0].sum())


def parsimony_tree(on: Bools, starts: Sequence[Tree]) -> tuple[Tree, int]:
    """The shortest tree that subtree pruning and regrafting finds from any of the starts.

    Parameters
    ----------
    on : (genes, species) bool array
        Whether each gene is on.
    starts : sequence of Tree
        Trees to search from, with their tips in the order of the columns.

    Returns
    -------
    tree : Tree
        The shortest that was found.
    changes : int
        Its number of switches.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import parsimony_tree
    >>> from evoloom.trees import parse_newick
    >>> on = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]], bool)
    >>> int(parsimony_tree(on, [parse_newick("((a,b),(c,d));")])[1])
    4
    """
    states = _states(on)
    if not states.size:
        raise InputError("No gene is on in some species and off in others. Move the threshold.")
    return min((parsimony_search(start, states) for start in starts), key=lambda found: found[1])


def bootstrap_search(
    tree: Tree,
    values: Floats,
    replicates: int,
    rng: np.random.Generator,
    optima: Optima | None = None,
    threshold: float | None = None,
    variation: Variation | None = None,
    progress: Progress = silent,
) -> Tree:
    """Give a likelihood or parsimony tree its support, by searching again on each resampling.

    Parameters
    ----------
    tree : Tree
        The tree to be judged, with its tips in the order of the columns.
    values : (genes, species) array
        Log expression.
    replicates : int
        How many resamplings to make.
    rng : numpy.random.Generator
        The source of randomness.
    optima : Optima, optional
        π and h; by default 0 and 1.
    threshold : float, optional
        For parsimony, the log level from which a gene is on. Without it, use likelihood.
    variation : Variation, optional
        Resample individuals as well as genes.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    Tree
        With the percentage of resamplings that hold each split.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import bootstrap_search, simulate_expression
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> float(np.nanmax(bootstrap_search(tree, values, 2, rng).support))
    100.0
    """

    def searches(drawn: Floats, rows: Floats) -> Iterator[Tree]:
        scores = Correlations(drawn).scores
        for done, weights in enumerate(rows):
            part = portion(within_task, done / len(rows), (done + 1) / len(rows))
            part(0.0)
            r = reweighted_correlations(scores, weights[None])[0]
            # Starting from the best tree would favour its splits wherever there is a tie.
            start = [neighbor_joining(1 - r, tree.tip_names)]
            if threshold is None:
                yield TreeLikelihood(r, len(values), optima).search(start, part)[0]
            else:
                with suppress(InputError):  # no gene varies, so no split is supported
                    draws = (weights / weights[weights > 0].min()).round().astype(int)
                    yield parsimony_tree((drawn >= threshold).repeat(draws, axis=0), start)[0]

    def splits(drawn: Floats | None, rows: Floats) -> Counter[int]:
        return count_splits(searches(values if drawn is None else drawn, rows), tree.tip_names)

    counts, sizes = Counter[int](), (len(values), replicates, 2 * (1 + replicates // (2 * _LOTS)))
    for found in (variation or Variation()).resampled(splits, *sizes, rng, progress, threads=False):
        counts.update(found)
    return with_support(tree, counts, replicates)
