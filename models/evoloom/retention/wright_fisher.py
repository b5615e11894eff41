"""An allele's frequency in Wright–Fisher populations, and its chance of taking over."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel, logsumexp

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.parallel import parallel_map, seeded_lots, within_task
from evoloom.core.progress import Progress, silent

_CELLS = 200  # on each side of the starting frequency, in Kimura's integrals
_POPULATIONS_A_TASK = 25_000


@dataclass(frozen=True, eq=False)
class Fates:
    """What became of an allele in each of several populations.

    Attributes
    ----------
    fixed : (populations,) array
        Whether it took over, rather than being lost.
    generations : (populations,) array
        How long that took.
    copies : (generations + 1, followed) array
        Its number of copies in the first few populations.
    heterozygosity : (generations + 1,) array
        The mean of 2p(1 − p) over all populations.
    """

    fixed: Bools
    generations: Ints
    copies: Ints
    heterozygosity: Floats


def simulate_drift(
    size: int,
    copies: int,
    populations: int,
    rng: np.random.Generator,
    selection: float = 0.0,
    dominance: float = 0.5,
    followed: int = 200,
    progress: Progress = silent,
) -> Fates:
    """Breed populations until each has lost or fixed an allele.

    Parameters
    ----------
    size : int
        Diploid individuals, N.
    copies : int
        The allele's copies at the start, out of 2N.
    populations : int
        Independent repeats.
    rng : numpy.random.Generator
        The source of randomness.
    selection, dominance : float
        Genotypes with no, one and two copies have fitnesses 1, 1 + hs and 1 + s.
    followed : int
        The populations whose whole course is kept.
    progress : callable, optional
        Called with the share of populations that are done.

    Returns
    -------
    Fates
        Which fixed it, and when.

    References
    ----------
    Wright (1931), Genetics 16:97.

    Examples
    --------
    >>> import numpy as np
    >>> fates = simulate_drift(10, 5, 4000, np.random.default_rng(1))
    >>> round(float(fates.fixed.mean()), 2)
    0.26
    """
    genes = 2 * size
    p = np.arange(genes + 1) / genes
    both, one = p * p * (1 + selection), p * (1 - p) * (1 + dominance * selection)
    after_selection, diversity = (both + one) / (both + 2 * one + (1 - p) ** 2), 2 * p * (1 - p)

    def breed(lot: tuple[int, np.random.Generator]) -> Fates:
        count, own = lot
        now, ended = np.full(count, copies), np.zeros(count, int)
        going = np.arange(count if 0 < copies < genes else 0)
        course, diverse, drawn = [now[:followed].astype(np.int16)], [], now[going]
        while going.size:
            if len(course) % 100 == 0:
                within_task(1 - going.size / count)
            now[going] = drawn = own.binomial(genes, after_selection[drawn])
            diverse.append(diversity[drawn].sum() / populations)
            if not (mixed := drawn % genes > 0).all():
                ended[going[~mixed]], going, drawn = len(course), going[mixed], drawn[mixed]
            course.append(now[:followed].astype(np.int16))
        return Fates(now == genes, ended, np.array(course), np.array(diverse))

    tasks = seeded_lots(populations, max(_POPULATIONS_A_TASK, followed), rng)
    parts = parallel_map(breed, tasks, progress, threads=True, portable=True)
    ended = np.concatenate([part.generations for part in parts])
    heterozygosity = np.append(diversity[copies], np.zeros(ended.max()))
    for part in parts:
        heterozygosity[1 : 1 + part.heterozygosity.size] += part.heterozygosity
    first = parts[0].copies
    course = np.pad(first, ((0, heterozygosity.size - len(first)), (0, 0)), "edge")
    return Fates(np.concatenate([part.fixed for part in parts]), ended, course, heterozygosity)


def fixation_chance(
    size: int, frequency: float, selection: ArrayLike = 0.0, dominance: float = 0.5
) -> Floats:
    """Kimura's diffusion approximation to an allele's chance of fixation.

    Parameters
    ----------
    size : int
        Diploid individuals, N.
    frequency : float
        The allele's frequency at the start, above 0 and below 1.
    selection : float or array
        The advantage s of two copies over none.
    dominance : float
        The share h of that which one copy has.

    Returns
    -------
    array
        The chance at each `selection`. It is exact without selection.

    References
    ----------
    Kimura (1962), Genetics 47:713.

    Examples
    --------
    >>> fixation_chance(1000, 1 / 2000, [0, 0.01]).round(4).tolist()
    [0.0005, 0.0099]
    """
    s = np.asarray(selection, float)[..., None]
    # Log fitnesses keep the approximation close when selection is strong.
    one, both = np.log1p(dominance * s), np.log1p(s)
    steps = np.linspace(0, 1, _CELLS + 1) ** 3
    x = np.append(frequency * steps, frequency + (1 - frequency) * steps[1:])
    exponent = -4 * size * (one * x + (both - 2 * one) * x**2 / 2)
    # Within a cell the exponent is nearly linear, and its exponential has an exact integral.
    top = np.maximum(exponent[..., 1:], exponent[..., :-1])
    areas = top + np.log(np.diff(x) * exprel(-np.abs(np.diff(exponent))))
    return np.exp(logsumexp(areas[..., :_CELLS], axis=-1) - logsumexp(areas, axis=-1))
