"""The rate of gene conversion: its estimate, its test and its profile."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from evoloom.core.arrays import Floats
from evoloom.core.progress import Progress, silent
from evoloom.numerics.information import root_information
from evoloom.numerics.nonnegative import maximize_nonnegative
from evoloom.numerics.optimum import Optimum
from evoloom.numerics.profiles import profile_nonnegative
from evoloom.paralogs.conversion import BRANCHES, TAU, ConversionLikelihood, pack
from evoloom.paralogs.substitution import base_frequencies

LEAST_START = 2e-3  # a search cannot leave 0
_TOLERANCE = 0.003  # of the search with conversion, in standard errors
_NO_GAIN = 1e-3  # a likelihood ratio that counts as 0


@dataclass(frozen=True, eq=False)
class ConversionFit:
    null: Optimum
    best: Optimum
    information: Floats  # a guide for further searches

    @property
    def likelihood_ratio(self) -> float:
        return max(0.0, 2 * (self.best.value - self.null.value))


def boundary_p(likelihood_ratio: float) -> float:
    """No conversion is a boundary, so half of the null's ratios are exactly 0."""
    return float(chdtrc(1, likelihood_ratio)) / 2 if likelihood_ratio > _NO_GAIN else 1.0


def fit_conversion(likelihood: ConversionLikelihood, progress: Progress = silent) -> ConversionFit:
    """Fit without conversion, and then with it, using the first fit's curvature.

    Parameters
    ----------
    likelihood : ConversionLikelihood
        Of the family.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    ConversionFit
        The `null` and `best` optima, whose points are laid out as by `pack`, and their
        `likelihood_ratio`.

    References
    ----------
    Ji, Griffing and Thorne (2016), Molecular Biology and Evolution 33:2469.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import ConversionLikelihood, NUCLEOTIDES, fit_conversion, pack
    >>> from evoloom.paralogs import simulate_family
    >>> from evoloom.trees import parse_newick
    >>> tree, rng = parse_newick("((x,y),out);"), np.random.default_rng(1)
    >>> point = pack(np.ones(4), 2, 1, 5, [0.1] * 4)
    >>> family, events = simulate_family(tree, NUCLEOTIDES, point, 1000, rng)
    >>> round(float(fit_conversion(ConversionLikelihood(family)).best.point[5]))  # τ
    4
    """
    family, upper = likelihood.family, likelihood.upper
    bases = base_frequencies(family.states[family.states >= 0], family.code, "F1x4")[0]
    start = pack(bases, 2, 0.3, 0, np.full(family.tree.root, 0.07))
    columns = family.states.shape[2]
    guess = columns * np.array([3, 3, 3, 0.1, 2, 1, *[6] * family.tree.root])
    objective, free = likelihood.objective_without_conversion, likelihood.free(tau=False)
    null = maximize_nonnegative(objective, start, upper, guess, free)
    start = np.maximum(null.point, LEAST_START)
    information = root_information(objective, start, free)
    # A branch that the first fit shrank to nothing may return; its curvature says little.
    information += np.diag(0.05 * guess)
    start[TAU], information[TAU, TAU] = 1.0, 10 + 0.3 * columns * null.point[BRANCHES:].sum()
    best = maximize_nonnegative(
        likelihood.objective,
        start,
        upper,
        information,
        likelihood.free(tau=True),
        _TOLERANCE,
        progress,
    )
    return ConversionFit(null, best if best.value > null.value else null, information)


def profile_tau(
    likelihood: ConversionLikelihood, fit: ConversionFit, progress: Progress = silent
) -> tuple[Floats, Floats]:
    """Refit the model at values of τ from 0 to past its 95% limit.

    Parameters
    ----------
    likelihood : ConversionLikelihood
        Of the family.
    fit : ConversionFit
        As from `fit_conversion`.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    taus, log_likelihoods : array
        The values of τ, and the greatest log-likelihood at each.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.paralogs import ConversionLikelihood, NUCLEOTIDES, fit_conversion, pack
    >>> from evoloom.paralogs import profile_tau, simulate_family
    >>> from evoloom.trees import parse_newick
    >>> tree, rng = parse_newick("((x,y),out);"), np.random.default_rng(1)
    >>> point = pack(np.ones(4), 2, 1, 5, [0.1] * 4)
    >>> family, events = simulate_family(tree, NUCLEOTIDES, point, 1000, rng)
    >>> likelihood = ConversionLikelihood(family)
    >>> taus, scores = profile_tau(likelihood, fit_conversion(likelihood))
    >>> round(float(taus[scores.argmax()]))
    4
    """
    objective, others = likelihood.objective, likelihood.free(tau=False)
    return profile_nonnegative(
        objective, fit.best, fit.null, TAU, likelihood.upper, fit.information, others, progress
    )
