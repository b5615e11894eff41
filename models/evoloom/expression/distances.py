"""Distances between transcriptomes, with standard errors."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from evoloom.core.arrays import Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.parallel import lots, parallel_map
from evoloom.expression.correlation import Correlations, by_species, standard_error
from evoloom.expression.optima import Optima
from evoloom.expression.ranks import Ranks

DISTANCES = {
    "variable-mu": "Variable-μ",
    "constant-mu": "Constant-μ",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "euclidean": "Euclidean",
    "mean-square": "Mean square",
    "cosine": "Cosine",
    "tanimoto": "Tanimoto",
    "jaccard": "Jaccard",
    "jensen-shannon": "Jensen–Shannon, as in TreeExp",
}
OU_DISTANCES = ("variable-mu", "constant-mu")
NON_NEGATIVE = ("tanimoto", "jensen-shannon")
_BLOCKS_IN_LOT = 30
_ROOTS = ("euclidean", "jensen-shannon")


def pair_blocks(species: int, genes: int, values: int = 100_000) -> Iterator[tuple[Ints, Ints]]:
    """All pairs i < j, in blocks of about `values` numbers so that memory stays flat."""
    first, second = np.triu_indices(species, 1)
    size = max(1, values // genes)
    for start in range(0, first.size, size):
        yield first[start : start + size], second[start : start + size]


def distance_from(r: Floats, method: str, optima: Optima, floor: float = np.nan) -> Floats:
    """Distances from correlations. `floor` stands in for exp(−D) where a pair is saturated."""
    if method not in OU_DISTANCES:
        return 1 - r
    remaining = optima.remaining(r) if method == "variable-mu" else r
    # Taking noise out can leave two close species more than perfectly correlated.
    return np.abs(np.log(np.where(remaining > np.fmax(floor, 0), remaining, floor).clip(0, 1)))


def distance_slope(r: Floats, method: str, optima: Optima) -> Floats:
    """The derivative of `distance_from` by r, which carries r's error over to the distance."""
    if method not in OU_DISTANCES:
        return np.full_like(r, -1.0)
    excess = r - optima.signal * optima.share * (method == "variable-mu")
    return -1 / np.where(excess > 0, excess, np.nan)


class ExpressionDistances:
    """One of the `DISTANCES` between the columns of a (genes, species) table of log expression.

    Under the stationary OU model only the variable-μ distance, −ln[(r − π)/(1 − π)], grows in
    proportion to time, as 2βt (Yang et al. 2019). The constant-μ distance is its case π = 0. Where
    r ≤ π a pair is saturated, and its distance is NaN. Standard errors come from each gene's
    influence and include the error of a fitted π. They assume independent genes, so co-expression
    makes them optimistic. Costs O(genes × species²) time and O(genes × species) memory.

    Parameters
    ----------
    values : (genes, species) array
        Log expression.
    method : str
        A key of `DISTANCES`, such as "variable-mu", "constant-mu" or "pearson".
    optima : Optima, optional
        π and h; by default 0 and 1.

    Attributes
    ----------
    matrix, errors : (species, species) array
        The distances and their standard errors.

    References
    ----------
    Yang et al. (2019), TreeExp2, Genome Biology and Evolution.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import ExpressionDistances, Optima, simulate_expression
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> round(float(ExpressionDistances(values, "variable-mu", Optima(0.4)).matrix[0, 1]), 2)
    0.12
    """

    def __init__(
        self, values: ArrayLike, method: str = "constant-mu", optima: Optima | None = None
    ) -> None:
        if method not in DISTANCES:
            raise InputError(f"There is no distance {method!r}. Use: {', '.join(DISTANCES)}.")
        self.method, self.rows = method, by_species(values)
        self.species, self.genes = self.rows.shape
        self.optima = optima if optima and method == "variable-mu" else Optima()
        self.ranks = Ranks(self.rows) if method == "spearman" else None
        self.correlations = None
        if method in (*OU_DISTANCES, "pearson", "spearman", "cosine"):
            rows = self.ranks.midranks() if self.ranks else self.rows
            self.correlations = Correlations(rows.T, centred=method != "cosine")
        elif method in NON_NEGATIVE and self.rows.min() < 0:
            raise InputError(
                f"The {method} distance is undefined for negative log values. Choose another, "
                "or use a pseudocount of at least 1."
            )

    def of(self, values: ArrayLike) -> "ExpressionDistances":
        """The same kind of distance, with the same π, on other values."""
        return ExpressionDistances(values, self.method, self.optima)

    @cached_property
    def matrix(self) -> Floats:
        if self.correlations:
            matrix = distance_from(self.correlations.matrix, self.method, self.optima)
        else:
            matrix = np.zeros((self.species, self.species))
            for i, j in pair_blocks(self.species, self.genes):
                above, below = self.terms(i, j)
                matrix[i, j] = matrix[j, i] = self.from_means(above.mean(1), below.mean(1))
        np.fill_diagonal(matrix, 0)
        return matrix

    @property
    def saturated(self) -> bool:
        return bool(np.isnan(self.matrix).any())

    @cached_property
    def errors(self) -> Floats:
        """The standard error of each distance."""
        errors, blocks = np.zeros_like(self.matrix), [*pair_blocks(self.species, self.genes)]

        def fill(lot: range) -> None:
            for i, j in blocks[lot.start : lot.stop]:
                errors[i, j] = errors[j, i] = standard_error(self.influence(i, j))

        parallel_map(fill, lots(len(blocks), _BLOCKS_IN_LOT), threads=True)
        return errors

    def combine(self, coefficients: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Σ c_ij D_ij over i < j, and its standard error, for each square array c."""
        stack = np.triu(np.array(coefficients), 1)
        used = np.asarray(stack.any(axis=0))
        sums = stack[:, used] @ self.matrix[used]
        if self.correlations:
            return sums, np.array([standard_error(self._on_sum(c + c.T)) for c in stack])
        influence = np.zeros((len(stack), self.genes))
        for i, j in pair_blocks(self.species, self.genes):
            i, j = i[used[i, j]], j[used[i, j]]
            touched = stack[:, i, j].any(axis=1)
            influence[touched] += stack[:, i, j][touched] @ self.influence(i, j)
        return sums, standard_error(influence)

    def _on_sum(self, coefficients: Floats) -> Floats:
        """The sum of `influence` over the pairs, for a symmetric c, without visiting each."""
        assert self.correlations
        species, r = np.flatnonzero(coefficients.any(axis=0)), self.correlations.matrix
        slope = np.where(coefficients == 0, 0, distance_slope(r, self.method, self.optima))
        found = self.correlations.influence_on_sum(weights := coefficients * slope, species)
        if self.ranks:
            slopes = self.correlations.on_scores(weights, species)
            found += self.ranks.influence(species, slopes).sum(axis=0)
        if self.optima.influence is not None:
            found += (
                np.tensordot(coefficients / 2, self._by_optima(r, slope), 2)
                @ self.optima.influence[:2]
            )
        return found

    def _by_optima(self, r: Floats, slope: Floats) -> Floats:
        """The derivatives of distances by π and by h, along a new last axis."""
        share, signal = self.optima.share, self.optima.signal
        return np.stack([-signal * slope - 1 / (1 - share), -slope * r / signal], axis=-1)

    def terms(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """Per-gene numerators and denominators of the distances that are not correlations."""
        x, y = self.rows[first], self.rows[second]
        if self.method == "tanimoto":
            return np.abs(x - y), np.maximum(x, y)
        if self.method == "jaccard":
            return (x - y) ** 2, x**2 + y**2 - x * y
        if self.method == "jensen-shannon":
            shift = 0.01 * (np.minimum(x, y).min(axis=1, keepdims=True) == 0)
            x, y = x + shift, y + shift
            nats = xlogy(x, 2 * x / (x + y)) + xlogy(y, 2 * y / (x + y))
            return nats / (2 * np.log(2)), np.ones_like(x)
        return (x - y) ** 2, np.ones_like(x)

    def from_means(self, above: Floats, below: Floats) -> Floats:
        return np.sqrt(self.genes * np.abs(above)) if self.method in _ROOTS else above / below

    def influence(self, first: Ints, second: Ints) -> Floats:
        """(pairs, genes): each gene's influence on the listed distances."""
        distance = self.matrix[first, second][:, None]
        if not self.correlations:
            above, below = self.terms(first, second)
            if self.method in _ROOTS:
                return above * self.genes / (2 * np.where(distance > 0, distance, 1))
            return (above - distance * below) / below.mean(axis=1, keepdims=True)
        on_r = self.correlations.influence(first, second)
        r = self.correlations.matrix[first, second][:, None]
        if self.ranks:
            scores = self.correlations.scores
            on_r += self.ranks.influence(first, scores[second] - r * scores[first])
            on_r += self.ranks.influence(second, scores[first] - r * scores[second])
        slope = distance_slope(r, self.method, self.optima)
        on_r *= slope
        if self.optima.influence is not None:
            on_r += self._by_optima(r[:, 0], slope[:, 0]) @ self.optima.influence[:2]
        return on_r


def normal_error(correlation: Floats | float, genes: int) -> Floats:
    """The textbook standard error of r. It is too small when W varies among genes."""
    return (1 - correlation**2) / np.sqrt(genes - 3)


def quartet_delta(matrix: Floats, rng: np.random.Generator, most: int = 20_000) -> float:
    """The mean δ of Holland et al. (2002) over quartets: 0 if the distances fit a tree exactly.

    Beyond 25 species, `most` quartets are drawn at random.
    """
    if len(matrix) <= 25:
        a, b, c, d = np.array([*combinations(range(len(matrix)), 4)]).T
    else:
        drawn = np.sort(rng.integers(len(matrix), size=(most, 4)))
        a, b, c, d = drawn[np.diff(drawn).all(axis=1)].T
    sums = [matrix[a, b] + matrix[c, d], matrix[a, c] + matrix[b, d], matrix[a, d] + matrix[b, c]]
    least, middle, greatest = np.sort(sums, axis=0)
    return float(np.mean((greatest - middle) / np.maximum(greatest - least, 1e-300)))
