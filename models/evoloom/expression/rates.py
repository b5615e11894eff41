"""Comparisons of a few distances: the relative rate test, and the quartet of two tissues."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError
from evoloom.core.parallel import lots, parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.expression.correlation import Correlations
from evoloom.expression.distances import ExpressionDistances, normal_error
from evoloom.expression.individuals import NO_ERROR, Estimate, GroupCorrelations
from evoloom.expression.optima import Optima
from evoloom.expression.profiles import median


def _contrast(size: int, plus: str, minus: str = "", scale: float = 0.5) -> Floats:
    """Coefficients that add and subtract distances, written as pairs of digits: "01 23"."""
    coefficients = np.zeros((size, size))
    for pairs, sign in ((plus, scale), (minus, -scale)):
        for pair in pairs.split():
            coefficients[int(pair[0]), int(pair[1])] = sign
    return coefficients


RATE_CONTRASTS = {
    "difference": _contrast(3, "02", "12", 1.0),
    "first": _contrast(3, "01 02", "12"),
    "second": _contrast(3, "01 12", "02"),
    "outgroup": _contrast(3, "02 12", "01"),
}
# Columns are A1, A2, B1, B2, for species A and B and tissues 1 and 2.
QUARTET_CONTRASTS = {
    "development": _contrast(4, "03 12", "02 13"),
    "evolution": _contrast(4, "03 12", "01 23"),
    "excess": _contrast(4, "01 23", "02 13"),
    "a1": _contrast(4, "01 02", "12"),
    "a2": _contrast(4, "01 13", "03"),
    "b1": _contrast(4, "23 02", "03"),
    "b2": _contrast(4, "23 13", "12"),
}
HALVINGS = 10  # the most ways in which a species' individuals are split
_NULL_GENES, _RUNS_AT_ONCE = 1000, 100
Estimates = dict[str, tuple[float, float]]


def _estimate(values: ArrayLike, share: float, contrasts: dict[str, Floats]) -> Estimates:
    distances = ExpressionDistances(values, "variable-mu", Optima(share))
    if distances.species != (needed := len(next(iter(contrasts.values())))):
        raise InputError(f"Expected {needed} columns, not {distances.species}.")
    sums, errors = distances.combine([*contrasts.values()])
    return dict(zip(contrasts, zip(sums.tolist(), errors.tolist(), strict=True), strict=True))


@dataclass(frozen=True)
class RateTest:
    """`estimates` has (value, standard error) for Δ = D_AC − D_BC and for the three branches."""

    z: float
    estimates: Estimates

    @property
    def p_value(self) -> float:
        return float(2 * ndtr(-abs(self.z)))


def relative_rate_test(values: ArrayLike, share: float = 0.0) -> RateTest:
    """Is sample A further than sample B from the outgroup C? Those are the columns of `values`.

    Z = Δ/SE(Δ), with the error from each gene's influence. Equal rates mean r_AC = r_BC whatever π
    is, so Z is computed at π = 0 and `share` only scales the estimates, which are NaN if it
    saturates them. Genes count as the replicates, so this compares samples, and finds two animals
    of one species to differ. To compare lineages, use `replicated_rate_test`.

    Parameters
    ----------
    values : (genes, 3) array
        Log expression of A, B and C.
    share : float
        π, the share of variance that genes' optima explain.

    Returns
    -------
    RateTest
        `z`, `p_value`, and the `estimates` of Δ and the three branches with their errors.

    References
    ----------
    Yang et al. (2019), TreeExp2, Genome Biology and Evolution.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import relative_rate_test, simulate_expression
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> round(relative_rate_test(values[:, :3]).z, 1)
    1.5
    """
    estimates = _estimate(values, share, RATE_CONTRASTS)
    return RateTest(float(_of_all_genes(values)[0][3, 0]), estimates)


@kernel
def _rate_statistics(scores: Floats, draws: Ints) -> Floats:
    """(4, runs): r_AB, r_AC, r_BC and Z, for each row of `draws` from the (genes, 3) `scores`."""
    found, genes = np.full((4, len(draws)), np.nan), draws.shape[1]
    for run, drawn in enumerate(draws):
        a = b = c = aa = bb = cc = ab = ac = bc = 0.0
        for gene in drawn:
            a, b, c = a + scores[gene, 0], b + scores[gene, 1], c + scores[gene, 2]
        a, b, c = a / genes, b / genes, c / genes
        for gene in drawn:
            x, y, z = scores[gene, 0] - a, scores[gene, 1] - b, scores[gene, 2] - c
            aa, bb, cc = aa + x * x, bb + y * y, cc + z * z
            ab, ac, bc = ab + x * y, ac + x * z, bc + y * z
        if min(aa, bb, cc) < genes * NO_ERROR**2:
            continue
        first, second = ac / np.sqrt(aa * cc), bc / np.sqrt(bb * cc)
        if min(first, second) > 0:
            difference, by_first, by_second = np.log(second / first), 1 / first, 1 / second
        else:  # the distances are saturated, but the correlations can still be compared
            difference, by_first, by_second = second - first, 1.0, 1.0
        per_a, per_b, per_c = np.sqrt(genes / aa), np.sqrt(genes / bb), np.sqrt(genes / cc)
        squares = 0.0  # of each gene's influence on the difference, which has mean 0
        for gene in drawn:
            x, y = (scores[gene, 0] - a) * per_a, (scores[gene, 1] - b) * per_b
            z = (scores[gene, 2] - c) * per_c
            on_first = x * z - first / 2 * (x * x + z * z)
            on_second = y * z - second / 2 * (y * y + z * z)
            squares += (on_second * by_second - on_first * by_first) ** 2
        error = np.sqrt(squares) / genes
        found[0, run], found[1, run], found[2, run] = ab / np.sqrt(aa * bb), first, second
        found[3, run] = difference / error if error > NO_ERROR else 0.0
    return found


def _of_all_genes(values: ArrayLike) -> tuple[Floats, int]:
    """The `_rate_statistics` of one run, and the number of genes."""
    scores = np.ascontiguousarray(Correlations(values).scores.T)
    if scores.shape[1] != 3:
        raise InputError(f"Expected 3 columns, not {scores.shape[1]}.")
    return _rate_statistics(scores, np.arange(len(scores))[None]), len(scores)


def _published(statistics: Floats, genes: int, share: float) -> Floats:
    pair, first, second = np.where(statistics[:3] > 0, np.minimum(statistics[:3], 1), np.nan)
    stem = share + (1 - share) * np.minimum(np.sqrt(first * second / pair), 1)
    # The package has r_AB here, where r_AC belongs.
    parts = [(normal_error(r, genes) / (r - share)) ** 2 for r in (pair, second, stem)]
    variance = parts[0] + parts[1] - 2 * parts[2]
    return np.log(second / first) / np.sqrt(np.where(variance > 0, variance, np.nan))


def published_rate_z(values: ArrayLike, share: float = 0.0) -> float:
    """Z as the TreeExp package computes it, for comparison. NaN where its variance is negative."""
    return float(_published(*_of_all_genes(values), share)[0])


def tissue_quartet(values: ArrayLike, share: float = 0.0) -> Estimates:
    """The six lengths of the box that joins A1, A2, B1 and B2, each with its standard error.

    "development" (γ_D) parts the two tissues and "evolution" (γ_E) the two species; "excess" is
    their difference. Six distances fix six lengths, so there is no test of fit, and a tip can be
    negative. The errors are over genes alone; `replicated_quartet` covers individuals too.

    Parameters
    ----------
    values : (genes, 4) array
        Log expression of species A in tissues 1 and 2, then of species B.
    share : float
        π, the share of variance that genes' optima explain.

    Returns
    -------
    dict
        (value, standard error) of "development", "evolution", "excess" and the tips "a1" to "b2".

    References
    ----------
    Gu (2016), as described by Yang et al. (2019), Genome Biology and Evolution.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import simulate_expression, tissue_quartet
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> round(tissue_quartet(values[:, [0, 3, 1, 4]], 0.4)["development"][0], 1)
    1.2
    """
    return _estimate(values, share, QUARTET_CONTRASTS)


def _checked(values: Sequence[ArrayLike]) -> list[Floats]:
    blocks = [np.asarray(block, float) for block in values]
    if any(block.ndim != 2 or len(block) != len(blocks[0]) for block in blocks):
        raise InputError("Expected (genes, individuals) arrays with the same genes.")
    return blocks


def _grouped(blocks: list[Floats], individuals: Ints | None = None) -> GroupCorrelations:
    groups = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return GroupCorrelations(np.hstack(blocks), groups, individuals)


def _of_distances(groups: GroupCorrelations, share: float, contrast: Floats) -> Estimate:
    """Σ c_ij D_ij, with variable-μ distances between the groups' noise-free means."""
    excess = groups.without_noise - share
    excess = np.where(contrast == 0, 1, np.where(excess > 0, excess, np.nan))
    value = -np.vdot(contrast, np.log(excess / (1 - share)))
    return groups.estimate(float(value), -contrast / excess)


@dataclass(frozen=True)
class LineageTest:
    """The `test` of equal rates, and `estimates` of Δ = D_AC − D_BC and of the three branches."""

    test: Estimate
    estimates: dict[str, Estimate]


def replicated_rate_test(
    first: ArrayLike, second: ArrayLike, outgroup: ArrayLike, share: float = 0.0
) -> LineageTest:
    """Has expression changed faster in species A than in B, beyond how their individuals differ?

    Each argument is (genes, individuals) of log expression; A and B need two individuals or more.
    The correlation within each species measures its noise, which is taken out, so a species that is
    noisier or less sampled does not look faster. The test is made at π = 0, where it means the same
    as at any other π. `share` only scales the estimates, which are NaN if it saturates them.

    Parameters
    ----------
    first, second, outgroup : (genes, individuals) array
        Log expression of A, B and C.
    share : float
        π, the share of variance that genes' optima explain.

    Returns
    -------
    LineageTest
        The `test`, with its `z` and `p_value`, and the `estimates` of Δ and the three branches.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import replicated_rate_test, simulate_expression
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> animals = values.T[..., None] + rng.normal(0, 0.3, (5, 5000, 4))
    >>> round(replicated_rate_test(*animals[:3]).test.z, 1)
    1.3
    """
    groups = _grouped(_checked([first, second, outgroup]))
    if groups.sizes[:2].min() < 2:
        raise InputError("With one sample of a species, its noise cannot be told from its rate.")
    difference, r = RATE_CONTRASTS["difference"], groups.without_noise
    test = _of_distances(groups, 0.0, difference)
    if np.isnan(test.value):  # the distances are saturated, but the correlations can be compared
        test = groups.estimate(r[1, 2] - r[0, 2], -difference)
    estimates = {name: _of_distances(groups, share, c) for name, c in RATE_CONTRASTS.items()}
    return LineageTest(test, estimates)


def _same_animals(one: Floats, other: Floats) -> Ints:
    """Number the samples of two tissues, so that the pairs that are most alike share a number."""
    from scipy.optimize import linear_sum_assignment

    count = one.shape[1]
    r = Correlations(np.c_[one, other]).matrix[:count, count:]
    rows, columns = linear_sum_assignment(r - r.mean(axis=0) - r.mean(axis=1)[:, None], True)
    animals = np.arange(count + other.shape[1])
    animals[count + columns] = rows
    return animals


def replicated_quartet(
    values: Sequence[ArrayLike], share: float = 0.0, lengths: Iterable[str] = QUARTET_CONTRASTS
) -> dict[str, Estimate]:
    """The lengths of `tissue_quartet`, with errors that cover individuals.

    `values` holds the (genes, individuals) log expression of A1, A2, B1 and B2. Two tissues of one
    animal share its peculiarities, which would count as evolution. Labels seldom say reliably which
    those are, so within a species each sample's best match in the other tissue is left out.

    Parameters
    ----------
    values : four (genes, individuals) arrays
        Each with two individuals or more.
    share : float
        π, the share of variance that genes' optima explain.
    lengths : iterable of str, optional
        Those to estimate; by default all.

    Returns
    -------
    dict of Estimate
        By the names of `tissue_quartet`, each with `value`, `error`, `interval` and `p_value`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import replicated_quartet, simulate_expression
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> animals = values.T[..., None] + rng.normal(0, 0.3, (5, 5000, 4))
    >>> round(replicated_quartet([animals[i] for i in (0, 3, 1, 4)], 0.4)["development"].value, 1)
    1.2
    """
    blocks = _checked(values)
    if len(blocks) != 4 or min(block.shape[1] for block in blocks) < 2:
        raise InputError("Expected two individuals or more in each of A1, A2, B1 and B2.")
    first, second = _same_animals(*blocks[:2]), _same_animals(*blocks[2:])
    groups = _grouped(blocks, np.r_[first, first.size + second])
    return {name: _of_distances(groups, share, QUARTET_CONTRASTS[name]) for name in lengths}


def null_statistics(
    values: Floats, share: float, runs: int, rng: np.random.Generator, progress: Progress = silent
) -> Floats:
    """(2, runs): the Z over genes and the published Z on data like `values` but with equal rates.

    Each run draws up to 1,000 genes and swaps A and B in a random half of them, which makes the two
    lineages alike and keeps the data's own heavy tails.
    """
    scores = Correlations(values).scores.T
    both = np.ascontiguousarray(np.concatenate([scores, scores[:, [1, 0, 2]]]))
    genes, statistics = min(len(scores), _NULL_GENES), np.empty((2, runs))
    for lot in lots(runs, _RUNS_AT_ONCE):
        progress(lot.start / runs)
        found = _rate_statistics(both, rng.integers(len(both), size=(len(lot), genes)))
        statistics[:, lot] = found[3], _published(found, genes, share)
    return statistics


def within_species_statistics(
    values: Floats, outgroup: Floats, progress: Progress = silent
) -> Floats:
    """Test two halves of one species against each other, as a negative control.

    Parameters
    ----------
    values, outgroup : (genes, individuals) array
        Log expression of the species and of an outgroup.
    progress : callable, optional
        Called with the share of the splits that is done.

    Returns
    -------
    (halvings, 2) array
        Z over individuals and over genes alone, for up to ten splits; none with under four
        individuals.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import simulate_expression, within_species_statistics
    >>> from evoloom.trees import parse_newick
    >>> tree = parse_newick("(((a:20,b:20):80,c:100):200,(d:200,e:200):100);")
    >>> rng = np.random.default_rng(1)
    >>> values = simulate_expression(tree, 0.003, rng).values
    >>> animals = values.T[..., None] + rng.normal(0, 0.3, (5, 5000, 4))
    >>> within_species_statistics(animals[0], animals[2])[:, 0].round(1).tolist()
    [0.4, -0.5, 1.6]
    """
    count = values.shape[1]

    def test(rest: tuple[int, ...]) -> tuple[float, float]:
        half = np.isin(range(count), [0, *rest])
        parts = values[:, half], values[:, ~half], outgroup
        medians = np.array([*map(median, parts)]).T
        return replicated_rate_test(*parts).test.z, relative_rate_test(medians).z

    others = combinations(range(1, count), count // 2 - 1) if count >= 4 else ()
    rows = parallel_map(test, islice(others, HALVINGS), progress, threads=True, portable=True)
    return np.reshape(rows, (-1, 2))
