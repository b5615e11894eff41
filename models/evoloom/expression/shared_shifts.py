"""Tests of a shift that learn from all the genes how genes vary.

A few species say little about one gene's variance, pull and noise, but thousands of genes show what
values those take. Each gene's contrast between the shifted species and the rest is then compared
with what that knowledge, and the gene's other differences, predict without a shift.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.special import digamma, ndtr, ndtri, stdtr

from evoloom.core.arrays import Floats, Ints
from evoloom.core.compiler import kernel
from evoloom.core.errors import InputError
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress, portion, silent
from evoloom.expression.shift import Replicated, ShiftDesign

FEWEST_GENES = 30
PULLS = np.array([0, 1, 3, 10, 40])  # α × the tree's height
OWN_SHARES = np.array(
    [0.003, 0.06, 0.4]
)  # a species' own variance, such as its batch's, over drift's
NOISES = np.geomspace(0.003, 10, 7)  # a replicate's variance over drift's
SHAPE_RANGE = (0.5, 30.0)  # of the gamma law of genes' precisions
_USUAL_PULL = 3.0  # sets how far each tip has shifted, where they differ
_LEARNED_FROM = 1500
_ROUNDS = 20
_NULL_ROUNDS = 6
_PRIOR_GENES = 5  # spread evenly over the cells, so that none is ruled out
_CHUNK = 2000
_CENTRE = 2.0  # genes within this many SDs of 0 show the spread of the null
_CENTRAL_VARIANCE = 0.7737  # of a standard normal deviate that lies there
_SMALLEST_P = 1e-300
_PLACES = np.linspace(-4, 14, 721)  # of arcsinh t, in the table of Student's tails


@dataclass(frozen=True, eq=False)
class _Contrasts:
    """(genes, cells) arrays, at unit scale, for genes with the same replicates.

    `variance` is that of the `shift`, of which `noise` comes from replicates; `own_noise` is the
    same part from the replicates of the species that matter most, on the gene's own scale.
    """

    shift: Floats
    residual: Floats
    log_size: Floats
    variance: Floats
    noise: Floats
    own_noise: Floats
    freedom: Floats


class _Cells:
    """The covariances among species that a gene may have: every pull, own share and noise."""

    def __init__(self, design: ShiftDesign, relative_noise: Floats, replicated: bool) -> None:
        species, self.relative_noise = design.tree.n_tips, relative_noise
        exposure = design.exposure(_USUAL_PULL / design.height)
        self.predictors = np.c_[np.ones(species), exposure / exposure.max()]
        drifts = [design.covariance(pull / design.height) for pull in PULLS]
        drifts = [drift / (drift.diagonal().mean() - drift.mean()) for drift in drifts]
        self.between = np.array(
            [d + own * np.eye(species) for d, own in product(drifts, OWN_SHARES)]
        )
        self.noises = NOISES if replicated else np.zeros(1)
        self.noise_class = np.tile(np.arange(self.noises.size), len(self.between))

    def contrasts(
        self, data: Replicated, spreads: Floats, progress: Progress = silent
    ) -> _Contrasts:
        """`spreads` is (genes, species) of squares about each species' mean."""

        def task(design: tuple[Ints, Ints]) -> list[Floats]:
            counts, rows = design
            return self._alike(data.means[rows], counts, spreads[rows])

        designs = [*data.designs()]
        order = np.argsort(np.concatenate([rows for _, rows in designs]))
        stacked = zip(*parallel_map(task, designs, progress, threads=True), strict=True)
        return _Contrasts(*(np.concatenate(column).take(order, axis=0) for column in stacked))

    def _alike(self, means: Floats, counts: Ints, spreads: Floats) -> list[Floats]:
        # Along these axes the species' means are independent, whatever the noise is.
        root = np.sqrt(counts / self.relative_noise)
        scales, axes = np.linalg.eigh(self.between * np.outer(root, root))
        rotation = axes.swapaxes(1, 2) * root
        weights = 1 / (scales[:, None] + self.noises[:, None])
        rotated, predictors = rotation @ (means - means[:, :1]).T, rotation @ self.predictors
        weighted = weights[:, :, None] * predictors.swapaxes(1, 2)[:, None]
        information = weighted @ predictors[:, None]
        covariance = np.linalg.inv(information)
        whitened = np.linalg.cholesky(covariance).swapaxes(2, 3) @ weighted
        explained = ((whitened @ rotated[:, None]) ** 2).sum(axis=2)
        noises, spare = self.noises[self.noise_class], counts.sum() - counts.size
        residual = (weights @ rotated**2 - explained).reshape(noises.size, -1).T.clip(0)
        log_size = (np.linalg.slogdet(information)[1] - np.log(weights).sum(axis=2)).ravel()
        if spare:
            residual += (spreads / self.relative_noise).sum(axis=1, keepdims=True) / noises
            log_size += spare * np.log(noises)
        contrast = ((covariance @ weighted)[:, :, 1] @ rotation).reshape(noises.size, -1)
        measured = contrast**2 * (counts > 1) / counts
        columns = (
            means @ contrast.T,
            residual,
            log_size,
            covariance[..., 1, 1].ravel(),
            noises * (measured @ self.relative_noise),
            spreads / np.maximum(counts - 1, 1) @ measured.T,
        )
        freedom = np.full((len(means), 1), counts.sum() - 2.0)
        return [*(np.broadcast_to(column, residual.shape) for column in columns), freedom]


@kernel
def _log_chances(before: Floats, log_size: Floats, shapes: Floats, log_rates: Floats) -> Floats:
    """Less each gene's largest, and kept above where exponentials become slow."""
    logs = np.empty_like(log_rates)
    for gene, row in enumerate(logs):
        largest = -np.inf
        for cell in range(row.size):
            row[cell] = (
                before[cell] - log_size[gene, cell] / 2 - shapes[gene] * log_rates[gene, cell]
            )
            largest = max(largest, row[cell])
        for cell in range(row.size):
            row[cell] = max(row[cell] - largest, -700.0)
    return logs


@dataclass(frozen=True, eq=False)
class _Prior:
    """How common each cell is, and the gamma law of a gene's precision within it."""

    weights: Floats
    shape: float
    rates: Floats

    def posterior(self, genes: _Contrasts) -> tuple[Floats, Floats, Floats, Floats]:
        """Each cell's probability, and the shape, rate and log rate of the precision there."""
        shapes, rates = self.shape + genes.freedom / 2, 0.5 * genes.residual
        rates += self.rates
        log_rates, before = np.log(rates), np.log(self.weights) + self.shape * np.log(self.rates)
        chances = _log_chances(before, genes.log_size, shapes[:, 0], log_rates)
        np.exp(chances, out=chances)
        chances *= 1 / (chances @ np.ones(before.size))[:, None]
        return chances, shapes, rates, log_rates

    @classmethod
    def learn(cls, genes: _Contrasts, noise_class: Ints) -> "_Prior":
        """By expectation–maximisation. Cells with the same noise share a rate."""
        cells = noise_class.size
        scale = np.median(genes.residual / genes.freedom, axis=0)
        prior = cls(
            np.full(cells, 1 / cells), 2.0, 2 * np.maximum(scale, 1e-12 * scale.max() + 1e-200)
        )
        start = prior.shape / prior.rates
        for _ in range(_ROUNDS):
            chances, shapes, rates, log_rates = prior.posterior(genes)
            seen = chances.sum(axis=0)
            counts = seen + _PRIOR_GENES / cells
            totals = shapes[:, 0] @ np.divide(chances, rates, rates) + start * _PRIOR_GENES / cells
            means = (np.bincount(noise_class, totals) / np.bincount(noise_class, counts))[
                noise_class
            ]
            logs = seen @ np.log(means) + np.vdot(chances, log_rates) - digamma(shapes).sum()
            gap = logs / len(chances)
            shape = float(np.clip(_gamma_shape(max(gap, 1e-6)), *SHAPE_RANGE))
            prior = cls(counts / counts.sum(), shape, shape / means)
        return prior


def _gamma_shape(gap: float) -> float:
    """Of a gamma law whose log mean exceeds its mean log by `gap`; within 1.5% (Minka 2002)."""
    return (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)


@dataclass(frozen=True, eq=False)
class _Predicted:
    """Without a shift, a gene's contrast is a mixture of Student's laws: (genes, cells) arrays."""

    chances: Floats
    shifts: Floats
    errors: Floats
    freedom: Floats

    @classmethod
    def of(cls, genes: _Contrasts, prior: _Prior) -> "_Predicted":
        chances, shapes, rates, _ = prior.posterior(genes)
        scale = rates / shapes
        excess = np.maximum(genes.own_noise - scale * genes.noise, 0)
        errors = np.sqrt(scale * genes.variance + excess)
        return cls(chances, genes.shift, errors, 2 * shapes[:, 0])

    def deviates(self, offsets: Floats, inflation: float) -> Floats:
        """The normal deviate with the same tail as each contrast, beyond a range of `offsets`."""
        beyond = self.shifts - self.shifts.clip(offsets.min(), offsets.max())
        scores = beyond / (inflation * self.errors)
        signs = np.where(np.vecdot(self.chances, scores) < 0, -1.0, 1.0)
        scores *= signs[:, None]
        freedoms, which = np.unique(self.freedom, return_inverse=True)
        tails = np.arcsinh(scores, out=scores)
        _look_up(tails, np.array([*map(_log_tails, freedoms)]), which)
        tail = np.vecdot(self.chances, np.exp(tails, out=tails))
        return -signs * ndtri(tail.clip(_SMALLEST_P, 1 - 1e-12))

    def empirical_null(self) -> tuple[float, float]:
        """The offset and inflation that make the middle of the deviates standard normal.

        Shifted genes lie in the tails, so they hardly count.
        """
        offset, inflation, errors = 0.0, 1.0, (self.chances * self.errors).sum(axis=1)
        for _ in range(_NULL_ROUNDS):
            deviates = self.deviates(np.array([offset]), inflation)
            central = np.abs(deviates) < _CENTRE
            if central.sum() < FEWEST_GENES / 3:
                inflation *= 2
                continue
            mean, variance = deviates[central].mean(), deviates[central].var()
            offset += inflation * mean / _CENTRAL_VARIANCE / np.mean(1 / errors[central])
            inflation = max(inflation * variance / _CENTRAL_VARIANCE, 1.0)
        return float(offset), float(inflation)


@lru_cache(64)
def _log_tails(freedom: float) -> Floats:
    """A table of Student's upper tail by arcsinh t, as there are a hundred cells for each gene."""
    return np.log(np.maximum(stdtr(freedom, -np.sinh(_PLACES)), _SMALLEST_P))


@kernel
def _look_up(places: Floats, tables: Floats, which: Ints) -> None:
    """Replace each gene's `places` by interpolating in its own table."""
    last = _PLACES.size - 1
    steps = last / (_PLACES[-1] - _PLACES[0])
    for gene, row in enumerate(places):
        table = tables[which[gene]]
        for cell in range(row.size):
            at = min(max((row[cell] - _PLACES[0]) * steps, 0.0), last)
            below = max(min(int(at), last - 1), 0)
            row[cell] = table[below] + (at - below) * (table[below + 1] - table[below])


@dataclass(frozen=True, eq=False)
class SharedTests:
    """Each gene's two-sided `p_values`, and the `offset` and `inflation` of their common null."""

    p_values: Floats
    offset: float
    inflation: float


def shared_shift_tests(
    design: ShiftDesign, values: Floats, tips: Ints, progress: Progress = silent
) -> SharedTests:
    """Test every gene for a shift on the design's branches, sharing variance between genes.

    Variances are moderated, and the pull and the noise have a prior learned from all the genes.
    Each gene is tested with its own replicates, and each species has its own level of noise. Most
    genes are taken not to shift. If they are offset, or scatter more than predicted, as a batch or
    an odd individual makes them, the null is moved and widened to match.

    Parameters
    ----------
    design : ShiftDesign
        The tree and its shifted branches.
    values : (genes, samples) array
        Log expression of 30 genes or more, NaN where missing. Every gene needs a value in every
        species.
    tips : (samples,) array
        Each sample's tip.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    SharedTests
        Each gene's two-sided `p_values`, and the `offset` and `inflation` of their null.

    References
    ----------
    After Smyth (2004) for the variances, and Efron (2004) for the null.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import ShiftDesign, shared_shift_tests, simulate_shifts
    >>> from evoloom.trees import parse_newick
    >>> design = ShiftDesign(parse_newick("((a:1,b:1):2,((c:1,d:1):1,e:2):1);"), ["a", "b"])
    >>> values, tips = simulate_shifts(design, np.r_[6, np.zeros(49)], 2, np.random.default_rng(1))
    >>> int(shared_shift_tests(design, values, tips).p_values.argmin())
    0
    """
    if len(values) < FEWEST_GENES:
        raise InputError(f"Variance can be shared between {FEWEST_GENES} genes or more.")
    chunks = np.array_split(np.arange(len(values)), -(-len(values) // _CHUNK))
    parts = parallel_map(lambda rows: _summed(values[rows], tips), chunks, threads=True)
    *columns, spreads = map(np.concatenate, zip(*parts, strict=True))
    data = Replicated(*columns)
    cells = _Cells(design, _relative_noise(spreads, data.counts), replicated=data.counts.max() > 1)
    sample = np.arange(0, len(values), -(-len(values) // _LEARNED_FROM))
    share = sample.size / len(values)
    learned = cells.contrasts(data[sample], spreads[sample], portion(progress, 0, share))
    prior = _Prior.learn(learned, cells.noise_class)
    offset, inflation = (predicted := _Predicted.of(learned, prior)).empirical_null()
    # A gene near the limit of detection cannot follow the others all the way.
    offsets = np.array([0, offset])

    def judge(genes: tuple[Replicated, Floats]) -> Floats:
        return _Predicted.of(cells.contrasts(*genes, within_task), prior).deviates(
            offsets, inflation
        )

    if sample.size == len(values):
        deviates = predicted.deviates(offsets, inflation)
    else:
        order, deviates = np.lexsort(data.counts.T), np.empty(len(values))
        tasks = ((data[order[rows]], spreads[order[rows]]) for rows in chunks)
        found = parallel_map(judge, tasks, portion(progress, share, 1), threads=True, portable=True)
        deviates[order] = np.concatenate(found)
    return SharedTests(2 * ndtr(-np.abs(deviates)), offset, inflation)


def _summed(values: Floats, tips: Ints) -> tuple[Floats, Ints, Floats, Floats]:
    """The fields of `Replicated`, and the squares about each species' mean."""
    data = Replicated.of(values, tips)
    spreads = np.fmax((values - data.means[:, tips]) ** 2, 0) @ np.eye(tips.max() + 1)[tips]
    return data.means, data.counts, data.within, spreads


def _relative_noise(spreads: Floats, counts: Ints) -> Floats:
    """Each species' variance among replicates over the usual; 1 where it has none."""
    spare = counts - 1
    pooled = spreads.sum(axis=1, keepdims=True) / np.maximum(spare.sum(axis=1, keepdims=True), 1)
    varied = pooled[:, 0] > 0
    ratios, freedom = (spreads[varied] / pooled[varied]).sum(axis=0), spare[varied].sum(axis=0)
    return (ratios + _PRIOR_GENES) / (freedom + _PRIOR_GENES)
