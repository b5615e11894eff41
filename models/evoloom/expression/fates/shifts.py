"""The fate of a duplicate, from shifts in any of its tissues that drift cannot explain."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, portion, silent
from evoloom.expression.fates._shifts_kernels import (
    BOTH,
    FIRST,
    NEITHER,
    SECOND,
    SHARED,
    kind_likelihoods,
)
from evoloom.expression.fates.drift import (
    FACTORS,
    NO_RESEMBLANCE,
    OFFSETS,
    Drift,
    learn_drift,
    resemblance,
)
from evoloom.expression.fates.simulate import simulate_textbook
from evoloom.expression.fates.triplets import FATES, UNCLASSIFIED
from evoloom.numerics.lanes import WIDTH

_SIZES = np.array([1.5, 2, 2.6, 3.4, 4.4, 5.5, 6.7, 8, 10])
SHIFTS = np.r_[_SIZES, -_SIZES, -np.inf]  # log2; the last switches a copy off
SHARES = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])  # of the ancestor's expression
LIKENESSES = np.array([-0.45, 0, 0.45])  # of the copies' drift, about the usual: on Fisher's scale
_SMALL, _UP = np.abs(SHIFTS) < 3, SHIFTS > 0
LAWS = {
    "any": np.ones_like(_UP),
    "up": _UP,
    "down": ~_UP,
    "small": _SMALL,
    "small up": _SMALL & _UP,
    "small down": _SMALL & ~_UP,
    "large": ~_SMALL,
    "large up": SHIFTS > 4,
    "lost": SHIFTS < -3,
}
_NEARLY_ALL = 0.95
_USUAL_SCALE = 1.0  # log2; where drift is wider than this, so must a shift be
_PRIOR = np.array([6, 1, 1, 1, 1.0])  # duplicates' worth of belief in each fate
_PRIOR_CLASSES = 100  # duplicates' worth of belief that they drift as single-copy genes do
_LEARNED_FROM = 2000
_DECOYS = 400
_CHUNK = 4800  # tissues in one task
_ASSUMED_NOISE = 0.15  # log10
_MOST_PASSES = 8
_SETTLED = 0.04  # a relative change in the copies' scales that ends the learning
_ROUNDS = 30
_PRIOR_COPIES = 20  # the same, for each tissue's centre, scale and correlation
_CORRELATION = 0.5  # of the copies' drift, before anything is learned
_UNSEEN = 0.1  # of the floor: where a copy starts from in a tissue that reads as zero


@dataclass(frozen=True)
class Kind:
    """One way to reach a fate.

    `chances` are those, in each tissue, that neither copy shifts, the first, the second or both,
    or that they share the ancestor's expression. `laws` name each copy's shifts among the `LAWS`;
    with `either_way`, the copies may swap them from tissue to tissue.
    """

    fate: int
    chances: tuple[float, float, float, float, float]
    laws: tuple[str, str] = ("any", "any")
    either_way: bool = False

    def mirrored(self) -> "Kind":
        """With the copies swapped."""
        if self.either_way:
            return self
        neither, first, second, both, shared = self.chances
        fate = {1: 2, 2: 1}.get(self.fate, self.fate)
        return Kind(fate, (neither, second, first, both, shared), self.laws[::-1])


def kinds_of_change(tissues: int) -> list[Kind]:
    """Every kind that is considered. The list is symmetric in the two copies."""
    rare = 0.5 / max(tissues, 2)
    alone = [("large", rare), ("large up", rare), ("any", 0.5)]
    alone += [
        (law, _NEARLY_ALL) for law in ("any", "up", "down", "small", "small up", "small down")
    ]
    both = [("large", "large", rare), ("any", "any", 0.5)]
    pairs = [("any", "any"), ("small", "small"), ("up", "down"), ("down", "up")]
    both += [(*laws, _NEARLY_ALL) for laws in pairs]
    shared = [(0, 0.5, 0.5, 0, 0), (0.4, 0.3, 0.3, 0, 0), (0, 0, 0, 0, 1), (0.1, 0.3, 0.3, 0, 0.3)]
    return [
        Kind(0, (1, 0, 0, 0, 0)),
        *(Kind(1, (1 - f, f, 0, 0, 0), (law, law)) for law, f in alone),
        *(Kind(2, (1 - f, 0, f, 0, 0), (law, law)) for law, f in alone),
        *(Kind(3, chances, ("lost", "lost")) for chances in shared),
        *(Kind(4, ((1 - f) ** 2, f * (1 - f), f * (1 - f), f * f, 0), (a, b)) for a, b, f in both),
        Kind(4, (1 - _NEARLY_ALL, 0, 0, _NEARLY_ALL, 0), ("up", "down"), either_way=True),
    ]


@dataclass(frozen=True, eq=False)
class ShiftCalls:
    """(duplicates, fates) `probabilities`, NaN for a duplicate with nothing to judge by.

    `shares` are the estimated frequencies of the `FATES`, and `drift` what was taken as no change.
    """

    probabilities: Floats
    shares: Floats
    drift: Drift

    @property
    def fates(self) -> Ints:
        empty = np.isnan(self.probabilities[:, 0])
        return np.where(empty, UNCLASSIFIED, self.probabilities.argmax(axis=1))


def _offsets(drift: Drift, copies: "_Copies") -> Floats:
    """Rows of (first copy, second copy, weight). Any one of the three genes may be offset."""
    sizes, weights = drift.typical * OFFSETS[1:], drift.offset_weights[1:] / 2
    first, second = copies.factors.mean(axis=0)
    moved = (first, 0), (0, second), (first, second)
    rows = [np.c_[sizes * a, sizes * b, weights] for a, b in moved]
    return np.vstack([[0, 0, drift.offset_weights[0]], *rows])


@dataclass(frozen=True, eq=False)
class _Copies:
    """How the copies' own drift departs from that of single-copy genes.

    `centres` and `factors` on the scale are (tissues, 2), and `correlations` (tissues,).
    """

    centres: Floats
    factors: Floats
    correlations: Floats

    @classmethod
    def usual(cls, tissues: int, correlation: float = _CORRELATION) -> "_Copies":
        return cls(np.zeros((tissues, 2)), np.ones((tissues, 2)), np.full(tissues, correlation))

    def refitted(self, raw: Floats, drift: Drift, conserved: Floats) -> "_Copies":
        """To the duplicates, each weighted by its probability of being `conserved`."""
        deviations, scales, _ = _deviations(raw, drift)
        weights = conserved[:, None] * ~np.isnan(deviations[..., 0] + deviations[..., 1])
        scores = np.nan_to_num(deviations / scales)
        total, found = weights.sum(axis=0) + _PRIOR_COPIES, self
        for _ in range(6):  # expectation–maximisation for Student's t
            x, y = ((scores - found.centres) / found.factors).transpose(2, 0, 1)
            r = found.correlations
            trust = weights * 6 / (4 + (x**2 - 2 * r * x * y + y**2) / (1 - r**2))
            centres = np.einsum("gt,gtc->tc", trust, scores) / total[:, None]
            moments = np.einsum("gt,gtc,gtd->tcd", trust, scores - centres, scores - centres)
            moments += _PRIOR_COPIES * np.array([[1, _CORRELATION], [_CORRELATION, 1]])
            factors = np.sqrt(moments.diagonal(axis1=1, axis2=2) / total[:, None])
            found = _Copies(centres, factors, moments[:, 0, 1] / total / factors.prod(axis=1))
        return found


def _deviations(raw: Floats, drift: Drift) -> tuple[Floats, Floats, Floats]:
    """Each copy less the level expected, (duplicates, tissues, 2); its scale; and that level."""
    logs = drift.logs(raw)
    level = drift.expected(logs[:, 2])[..., None]
    # A tissue in which nothing is expressed is the same under every fate.
    unexpressed = (raw == 0).all(axis=1)[..., None]
    deviations = np.where(unexpressed, np.nan, logs[:, :2].swapaxes(1, 2) - level)
    return deviations, drift.scales(logs[:, 2])[..., None], level


def _likelihoods(raw: Floats, drift: Drift, copies: _Copies, kinds: list[Kind]) -> Floats:
    """(duplicates, classes, kinds), scaled so that each duplicate's largest is 1."""
    deviations, scales, level = _deviations(raw, drift)
    deviations, ancestor = deviations - scales * copies.centres, drift.floor * (2**level - 1)
    shifts = SHIFTS * max(1, drift.typical / _USUAL_SCALE)
    moves = drift.logs((ancestor + _UP * _UNSEEN * drift.floor) * 2**shifts) - level
    splits = drift.logs(ancestor * SHARES) - level
    laws = np.array([law / law.sum() for law in LAWS.values()]).T
    correlations = np.tanh(np.arctanh(copies.correlations) + LIKENESSES[:, None])
    classes = np.array([[factor, *row] for factor in FACTORS for row in correlations])
    chances = np.array([kind.chances for kind in kinds], float).T
    kind_laws = np.array([[*map([*LAWS].index, k.laws), k.either_way] for k in kinds]).T
    outcomes = np.array([NEITHER, FIRST, SECOND, BOTH, BOTH])[[kind.fate for kind in kinds]]
    found = np.zeros((len(raw), len(classes), len(kinds)))
    observed = deviations, scales * copies.factors, moves, splits
    model = laws, classes, _offsets(drift, copies), chances, kind_laws, outcomes
    arrays: list[Array] = [*map(np.ascontiguousarray, (*observed, *model)), found]
    kind_likelihoods(*arrays)

    # Each kind is conditioned on its copies having changed somewhere.
    tissues = (~np.isnan(deviations).any(axis=2)).sum(axis=1)[:, None]
    even = chances[SHARED] / SHARES.size
    changes = chances[[FIRST, SECOND]] + even * (SHARES.size // 2)
    neither, first, second = ((chances[NEITHER] + even + more) ** tissues for more in (0, *changes))
    reached = np.choose(
        outcomes, [neither, first - neither, second - neither, 1 - first - second + neither]
    )
    found /= np.where(reached > 1e-9, reached, np.inf)[:, None]
    found /= found.max(axis=(1, 2), keepdims=True)
    found[tissues[:, 0] == 0] = np.nan
    return found


def _chunks(raw: Floats) -> list[Floats]:
    size = _CHUNK // raw.shape[2] // WIDTH * WIDTH or WIDTH
    return np.split(raw, np.arange(size, len(raw), size))


def _learn_weights(
    likelihoods: Floats, drift: Drift, listed: list[Kind], symmetric: bool
) -> tuple[Floats, Floats]:
    """How common each class of drift and each kind of change is, by expectation–maximisation."""
    fates = np.array([kind.fate for kind in listed])
    places = {kind: place for place, kind in enumerate(listed)}
    twins = np.array([places[kind.mirrored() if symmetric else kind] for kind in listed])
    cells = likelihoods.reshape(len(likelihoods), -1)[~np.isnan(likelihoods[:, 0, 0])]
    class_prior = _PRIOR_CLASSES * np.repeat(drift.factor_weights, LIKENESSES.size)
    class_prior /= LIKENESSES.size
    kind_prior = (_PRIOR / np.bincount(fates))[fates]
    classes, kinds = class_prior / class_prior.sum(), kind_prior / kind_prior.sum()
    for _ in range(_ROUNDS):
        shares = classes[:, None] * kinds
        shares *= ((1 / (cells @ shares.ravel())) @ cells).reshape(shares.shape)
        classes, kinds = class_prior + shares.sum(axis=1), kind_prior + shares.sum(axis=0)
        classes, kinds = classes / classes.sum(), (kinds + kinds[twins]) / (2 * kinds.sum())
    return classes, kinds


def _decoys(single_copy: Floats, drift: Drift) -> Floats:
    """Triplets that never duplicated: in each tissue, the second copy is a gene of like level."""
    pairs = single_copy[~np.any(np.isnan(single_copy).all(axis=2), axis=1)]
    order = np.argsort(drift.expected(drift.logs(pairs[:, 1])), axis=0, kind="stable")
    neighbours = np.minimum(np.arange(len(pairs)) ^ 1, len(pairs) - 1)
    second = np.empty_like(pairs[:, 0])
    np.put_along_axis(second, order, np.take_along_axis(pairs[:, 0], order[neighbours], 0), 0)
    return np.stack([pairs[:, 0], second, pairs[:, 1]], axis=1)[:: -(-len(pairs) // _DECOYS)]


def nearer_copies(raw: Floats) -> Floats:
    """(pairs, 2, tissues): the copy nearer the ancestor, to stand in for single-copy genes."""
    positive = raw[raw > 0]
    logs = np.log(raw + (np.median(positive) / 10 if positive.size else 1))
    if max(resemblance(logs[:, copy], logs[:, 2]) for copy in (0, 1)) < NO_RESEMBLANCE:
        return np.concatenate([raw[:, [0, 2]], raw[:, [1, 2]]])  # the nearer is so by chance
    nearer = np.nansum((logs[:, :2] - logs[:, 2:]) ** 2, axis=2).argmin(axis=1)
    return np.stack([raw[np.arange(len(raw)), nearer], raw[:, 2]], axis=1)


def assumed_pairs(raw: Floats) -> Floats:
    """Simulated single-copy genes at the level of `raw`, which drift about as primates' do."""
    rng, positive = np.random.default_rng(0), raw[raw > 0]
    unchanged = simulate_textbook(_DECOYS, raw.shape[2], rng, np.zeros(_DECOYS, int))
    pairs = unchanged.measured(_ASSUMED_NOISE, rng).raw[:, 1:]
    return pairs * (np.median(positive) / np.median(pairs) if positive.size else 1)


def classify_shifts(
    raw: Floats, single_copy: Floats, symmetric: bool = False, progress: Progress = silent
) -> ShiftCalls:
    """Find the probability of each of the `FATES`, as the textbooks define them.

    A copy is new if it has shifted beyond drift in any tissues. The copies are subfunctionalized if
    each has lost something while together they make up the ancestor (Force et al. 1999), and
    specialized if both have shifted otherwise. How common each kind of change is, is learned from
    all the duplicates.

    Parameters
    ----------
    raw : (duplicates, 3, tissues) array
        Expression, not logged, of the two copies and the outgroup's gene; NaN is missing.
    single_copy : (pairs, 2, tissues) array
        Orthologues in the same two species, which show how far expression drifts.
    symmetric : bool
        Take each kind of change to be equally common in the two copies.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    ShiftCalls
        The (duplicates, 5) `probabilities`, the `fates`, their `shares` and the `drift`.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import classify_shifts, simulate_textbook
    >>> rng = np.random.default_rng(1)
    >>> single_copy = simulate_textbook(60, 4, rng, np.zeros(60, int)).raw[:, 1:]
    >>> classify_shifts(simulate_textbook(5, 4, rng).raw, single_copy).fates.tolist()
    [0, 1, 2, 3, 1]
    """
    if raw.ndim != 3 or raw.shape[1] != 3 or single_copy.shape[1:] != (2, raw.shape[2]):
        raise InputError("Expected shapes (duplicates, 3, tissues) and (pairs, 2, tissues).")
    drift, kinds = learn_drift(single_copy), kinds_of_change(raw.shape[2])
    by_fate = np.eye(len(FATES))[[kind.fate for kind in kinds]]
    stride, copies = -(-len(raw) // _LEARNED_FROM), _Copies.usual(raw.shape[2])

    def posterior(likelihoods: Floats, classes: Floats, weights: Floats) -> Floats:
        joint = (classes @ likelihoods * weights) @ by_fate
        return joint / joint.sum(axis=1, keepdims=True)

    # Single-copy genes too have dropouts and odd tissues. Whatever kinds of change they seem to
    # show, a conserved duplicate may show as often.
    apart = _Copies.usual(raw.shape[2], correlation=0)
    task = partial(_likelihoods, drift=drift, copies=apart, kinds=kinds)
    decoys = np.concatenate(parallel_map(task, _chunks(_decoys(single_copy, drift)), threads=True))
    background = _learn_weights(decoys, drift, kinds, symmetric=True)[1]

    def likelihoods_of(rows: Floats, copies: _Copies) -> Floats:
        found = _likelihoods(rows, drift, copies, kinds)
        found[..., 0] = found @ background
        return found

    # The unchanged duplicates show how these copies drift, which in turn shows which they are.
    rows = raw[::stride]
    for done in range(1, _MOST_PASSES + 1):
        part = portion(progress, *np.array([done - 1, done]) / (_MOST_PASSES + stride))
        task = partial(likelihoods_of, copies=copies)
        likelihoods = np.concatenate(parallel_map(task, _chunks(rows), part, threads=True))
        classes, weights = _learn_weights(likelihoods, drift, kinds, symmetric)
        conserved = np.nan_to_num(posterior(likelihoods, classes, weights)[:, 0])
        if symmetric:
            both_ways = np.concatenate([rows, rows[:, [1, 0, 2]]])
            refitted = copies.refitted(both_ways, drift, np.tile(conserved / 2, 2))
        else:
            refitted = copies.refitted(rows, drift, conserved)
        change = np.sqrt(np.mean(np.log(refitted.factors / copies.factors) ** 2))
        if done == _MOST_PASSES or (done > 1 and change < _SETTLED):
            break
        copies = refitted
    probabilities, others = np.empty((len(raw), len(FATES))), np.arange(len(raw)) % stride > 0
    probabilities[::stride] = posterior(likelihoods, classes, weights)

    def classify(rows: Floats) -> Floats:
        return posterior(likelihoods_of(rows, copies), classes, weights)

    if others.any():
        part = portion(progress, _MOST_PASSES / (_MOST_PASSES + stride), 1)
        found = parallel_map(classify, _chunks(raw[others]), part, threads=True, portable=True)
        probabilities[others] = np.concatenate(found)
    return ShiftCalls(probabilities, weights @ by_fate, drift)
