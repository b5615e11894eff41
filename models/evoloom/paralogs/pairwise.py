"""Ka and Ks between two sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.parallel import map_in_lots
from evoloom.core.progress import Progress, silent
from evoloom.numerics.information import root_information
from evoloom.numerics.intervals import Z95, root_intervals
from evoloom.numerics.nonnegative import maximize_nonnegative
from evoloom.paralogs.codes import Code
from evoloom.paralogs.substitution import CodonModel, base_frequencies

MOST_KAPPA, MOST_DISTANCE = 1000.0, 100.0
SATURATED_KS = 20.0
NO_LOSS = 0.01  # a tenfold Ks that costs less log-likelihood than this is saturated
_TOLERANCE = 2e-3  # of the search, in standard errors
_PAIRS_A_TASK = 25
_NO_CHANGE = 0.003  # distance × codons: a hundredth of a substitution in the gene


@dataclass(frozen=True)
class Counted:
    """Nei and Gojobori's counts and distances. A saturated distance is NaN."""

    synonymous_sites: float
    nonsynonymous_sites: float
    synonymous_differences: float
    nonsynonymous_differences: float

    @property
    def ks(self) -> float:
        return float(jukes_cantor(self.synonymous_differences, self.synonymous_sites))

    @property
    def ka(self) -> float:
        return float(jukes_cantor(self.nonsynonymous_differences, self.nonsynonymous_sites))


def jukes_cantor(differences: float | Floats, sites: float | Floats) -> Floats:
    sites = np.where(differences >= 0.75 * sites, np.nan, sites)
    return np.abs(0.75 * np.log1p(-differences / sites / 0.75))


@cache
def path_steps(code: Code) -> Floats:
    """(2, states, states): synonymous and other steps, averaged over the paths that avoid stops."""
    source, target = np.indices((code.size, code.size))
    steps, paths = np.zeros((2, code.size, code.size)), np.zeros((code.size, code.size))
    for order in permutations(range(3)):
        state: Ints = source
        bases, valid, taken = code.bases[source], np.ones(source.shape, bool), np.zeros_like(steps)
        for position in order:
            bases[..., position] = code.bases[target, position]
            reached = code.state_of[bases @ np.array([16, 4, 1])]
            silent = code.synonymous[state, reached]
            taken += (reached != state) * np.array([silent, ~silent])
            state, valid = reached, valid & (reached >= 0)
        steps, paths = steps + valid * taken, paths + valid
    # Some codes leave a pair no path; all its differences then change the protein.
    steps[1] += (paths == 0) * (code.bases[source] != code.bases[target]).sum(2)
    return steps / np.maximum(paths, 1)


def pair_counts(first: Ints, second: Ints, code: Code) -> Floats:
    """Count how many columns have each pair of codons.

    Parameters
    ----------
    first, second : (codons,) array
        The two sequences' states, as from `codon_columns`.
    code : Code
        As from `genetic_code`.

    Returns
    -------
    (states, states) array
        The counts.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import genetic_code, pair_counts
    >>> float(pair_counts(np.array([0, 0, 5]), np.array([2, 2, 5]), genetic_code())[0, 2])
    2.0
    """
    cells = first.astype(int) * code.size + second
    return np.bincount(cells, minlength=code.size**2).reshape(code.size, -1).astype(float)


def nei_gojobori(counts: Floats, code: Code) -> Counted:
    """Nei and Gojobori's (1986) method on `pair_counts`, with PAML's treatment of stop codons.

    It takes all changes as equally likely, so an excess of transitions makes it overstate Ks.

    Parameters
    ----------
    counts : (states, states) array
        As from `pair_counts`.
    code : Code
        As from `genetic_code`.

    Returns
    -------
    Counted
        The sites and differences of each kind, and `ks` and `ka` per site, NaN if saturated.

    References
    ----------
    Nei and Gojobori (1986), Molecular Biology and Evolution 3:418.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import CodonModel, genetic_code, nei_gojobori, pair_counts
    >>> from evoloom.paralogs import simulate_pair
    >>> model = CodonModel.of(genetic_code())
    >>> first, second = simulate_pair(model, 2, 0.5, 0.1, 5000, np.random.default_rng(1))
    >>> round(nei_gojobori(pair_counts(first, second, model.code), model.code).ks, 2)
    0.57
    """
    changes = code.changes
    usage = (counts.sum(0) + counts.sum(1))[changes.source]
    share, sites = usage @ ~changes.nonsynonymous / usage.sum(), 3 * counts.sum()
    return Counted(share * sites, (1 - share) * sites, *(path_steps(code) * counts).sum((1, 2)))


def starting_distances(counted: Counted) -> tuple[float, float]:
    """Ks and Ka from which to start a likelihood search: finite, and never quite zero."""
    floor = 0.5 / (counted.synonymous_sites + counted.nonsynonymous_sites)
    ks, ka = (np.clip(np.nan_to_num(k, nan=2.5), floor, 2.5) for k in (counted.ks, counted.ka))
    return float(ks), float(ka)


def distance_information(distance: Floats, sites: Floats) -> Floats:
    """The information in a distance's square root, by Jukes and Cantor's variance."""
    same = np.exp(-4 * distance / 3)
    return 4 * distance * sites * same**2 / (0.1875 * (1 - same) * (1 + 3 * same))


def settled(point: Floats, codons: int) -> Floats:
    """A distance of under a hundredth of a substitution in the whole gene is at its bound, 0."""
    return np.where(point * codons < _NO_CHANGE, 0.0, point)


@dataclass(frozen=True)
class PairFit:
    """`saturated` means that the data set no upper limit to Ks."""

    log_likelihood: float
    kappa: float
    ks: float
    ka: float
    substitutions_per_codon: float
    saturated: bool
    intervals: dict[str, tuple[float, float]] | None = None
    converged: bool = True


def fit_pair(
    first: Ints,
    second: Ints,
    code: Code,
    form: str = "GY",
    frequencies: str = "F3x4",
    intervals: bool = False,
) -> PairFit:
    """Maximum-likelihood Ks, Ka and κ (Goldman and Yang 1994), as codeml's pairwise mode.

    One ω holds for all codons. The cost is a few milliseconds, whatever the length.

    Parameters
    ----------
    first, second : (codons,) array
        The two sequences' states, as from `codon_columns`.
    code : Code
        As from `genetic_code`.
    form, frequencies : str
        "GY" or "MG", and a scheme of `base_frequencies`.
    intervals : bool
        Also find 95% intervals.

    Returns
    -------
    PairFit
        `ks` and `ka` per site, `kappa`, `log_likelihood`, any `intervals`, and whether Ks is
        `saturated` and the search `converged`.

    References
    ----------
    Goldman and Yang (1994), Molecular Biology and Evolution 11:725.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import CodonModel, fit_pair, genetic_code, simulate_pair
    >>> model = CodonModel.of(genetic_code())
    >>> first, second = simulate_pair(model, 2, 0.5, 0.1, 5000, np.random.default_rng(1))
    >>> round(fit_pair(first, second, model.code).ks, 2)
    0.51
    """
    model = CodonModel.of(
        code, base_frequencies(np.array([first, second]), code, frequencies), form
    )
    counts = pair_counts(first, second, code)
    constant = counts.sum(1) @ np.log(model.frequencies)
    seen = np.nonzero(counts)

    def objective(point: Floats) -> tuple[float, Floats]:
        chain = model.branch(*point)
        chances = np.maximum(chain.transitions(1.0), 1e-30)
        value = constant + counts[seen] @ np.log(chances[seen])
        return value, model.branch_gradient(point[0], point[1], point[2], chain, counts / chances)

    counted = nei_gojobori(counts, code)
    start = np.array([2.0, *starting_distances(counted)])
    differences = counted.synonymous_differences + counted.nonsynonymous_differences
    sites = np.array([counted.synonymous_sites, counted.nonsynonymous_sites]) + 1
    guess = [0.1 + 0.25 * differences / (1 + start[1]), *distance_information(start[1:], sites)]
    upper = np.array([MOST_KAPPA, MOST_DISTANCE, MOST_DISTANCE])
    best = maximize_nonnegative(objective, start, upper, guess, tolerance=_TOLERANCE)
    kappa, ks, ka = settled(best.point, first.size).tolist()
    saturated = ks > SATURATED_KS or (
        ks > 1 and objective(best.point * [1, 10, 1])[0] > best.value - NO_LOSS
    )
    limits = None
    if intervals:
        information = root_information(objective, best.point)
        low, high = root_intervals(best.point, information, upper)
        limits = {name: (low[i], high[i]) for i, name in enumerate(("kappa", "ks", "ka"))}
        if omega := _ratio_interval(best.point, information):
            limits["omega"] = omega
    share = model.synonymous_share(best.point[0])
    length = 3 * (share * ks + (1 - share) * ka)
    return PairFit(best.value, kappa, ks, ka, length, bool(saturated), limits, best.converged)


def fit_pairs(
    pairs: Sequence[Ints], code: Code, form: str, frequencies: str, progress: Progress = silent
) -> list[PairFit]:
    """`fit_pair` of each (2, codons) array, on all cores."""
    return map_in_lots(
        lambda pair: fit_pair(pair[0], pair[1], code, form, frequencies),
        pairs,
        _PAIRS_A_TASK,
        progress,
    )


def _ratio_interval(point: Floats, information: Floats) -> tuple[float, float] | None:
    """Fieller's 95% interval for Ka/Ks, in square roots. None if it has no upper end."""
    roots, covariance = np.sqrt(point[1:]), np.linalg.pinv(information)[1:, 1:]
    (silent, both), (_, changing) = np.outer(roots, roots) - Z95**2 * covariance
    if not (silent > 0 and (covariance.diagonal() > 0).all() and both**2 > silent * changing):
        return None
    reach = np.sqrt(both**2 - silent * changing)
    return (max(both - reach, 0) / silent) ** 2, ((both + reach) / silent) ** 2
