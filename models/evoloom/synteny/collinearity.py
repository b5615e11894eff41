"""Collinear blocks: chains of homologs that gene order would seldom give by chance."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.parallel import parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.synteny._collinearity_kernels import score_chains, trace_chains
from evoloom.synteny.annotation import Annotation
from evoloom.synteny.dots import CLASSES, Dots, Links, place_dots

_MEAN_GAPS = np.array([0.3, 1.5, 5, 14, 35])  # genes skipped on both sides of a step together
_SHARES = (0.15, 0.3, 0.5, 0.7, 0.85)  # of those, on the first side
_CONCENTRATIONS = (2, 4, 8, 16)
_ROUNDS = 3  # of chaining, and of learning from the chains
_PRIOR_ANCHORS = 20  # the weight of the starting values against what is learnt
_STARTING_AGREEMENT = 0.85
_GOING_ON = 0.9  # the chance that a block has one more anchor
_CLEAR = 2.0  # log odds beyond the number of dots, at which a chain is learnt from
_SHUFFLES_A_TASK = 5


@dataclass(frozen=True, eq=False)
class Blocks:
    """Collinear blocks, the best first, with their anchors in order along the first side.

    Attributes
    ----------
    rows, block : array (anchors,) of int
        Each anchor's row in the links, and its block from 0.
    genes : array (2, anchors) of int
        Its two genes. Against an outgroup, the first is the outgroup's.
    score : array (blocks,)
        The natural logarithm of the odds of common descent against chance.
    p_value, q_value : array (blocks,)
        How often a shuffled genome has a block as good, and the share of the blocks at least as
        good that are expected to be chance.
    shuffled : array (shuffles,)
        The anchors that each shuffled genome has in blocks that would be accepted.
    shuffled_scores : array
        The scores of the chains in all the shuffled genomes.
    reach : int
        The longest step that was allowed, in genes.
    """

    rows: Ints
    block: Ints
    genes: Ints
    score: Floats
    p_value: Floats
    q_value: Floats
    shuffled: Ints
    shuffled_scores: Floats
    reach: int

    def __len__(self) -> int:
        return self.score.size

    @cached_property
    def starts(self) -> Ints:
        """Where each block's anchors begin, and then their number."""
        return np.searchsorted(self.block, np.arange(len(self) + 1))

    @cached_property
    def spans(self) -> Ints:
        """(2 sides, 2 ends, blocks): the first and the last gene on each side."""
        ends = self.genes[:, self.starts[:-1]], self.genes[:, self.starts[1:] - 1]
        return np.sort(np.stack(ends, axis=1), axis=1)

    @property
    def lengths(self) -> Ints:
        """(2 sides, blocks): the genes from end to end."""
        return self.spans[:, 1] - self.spans[:, 0] + 1

    @property
    def inverted(self) -> Bools:
        return self.genes[1, self.starts[:-1]] > self.genes[1, self.starts[1:] - 1]

    def anchors(self, block: int) -> Ints:
        """(2, anchors): the genes of one block."""
        return self.genes[:, self.starts[block] : self.starts[block + 1]]

    def facing(self, block: int, side: int = 0) -> tuple[Ints, Ints]:
        """Every gene on one side of a block, and the gene that lies opposite it."""
        anchors = self.anchors(block)
        own, other = anchors[[side, 1 - side]][:, np.argsort(anchors[side])]
        genes = np.arange(own[0], own[-1] + 1)
        return genes, np.rint(np.interp(genes, own, other)).astype(np.int64)


class _Odds(NamedTuple):
    """What `score_chains` adds up."""

    own: Floats
    steps: Floats
    agreement: Floats


class _Chains(NamedTuple):
    """Dots by chain, and within that in order of `x`."""

    dot: Ints
    chain: Ints
    x: Ints
    y: Ints
    score: Floats  # of each chain


@cache
def _step_laws(reach: int, share: float, concentration: float) -> Floats:
    """(mean gaps, reach, reach): a geometric number of skipped genes, split beta-binomially."""
    from scipy.special import betaln, gammaln

    left, right = np.ogrid[:reach, :reach]
    a, b, total = share * concentration, (1 - share) * concentration, left + right
    ways = gammaln(total + 1) - gammaln(left + 1) - gammaln(right + 1)
    split = np.exp(ways + betaln(left + a, right + b) - betaln(a, b))
    laws: Floats = (_MEAN_GAPS / (1 + _MEAN_GAPS))[:, None, None] ** total * split
    return laws / laws.sum(axis=(1, 2), keepdims=True)


def _fit_steps(gaps: Ints, reach: int, symmetric: bool) -> Floats:
    """The chance of each step, by a few rounds of EM on the mixture of `_step_laws`."""
    weights = np.full(_MEAN_GAPS.size, 1 / _MEAN_GAPS.size)
    if gaps.shape[1] < _PRIOR_ANCHORS:
        return np.tensordot(weights, _step_laws(reach, 0.5, _CONCENTRATIONS[0]), 1)
    cells, counts = np.unique(gaps[0] * reach + gaps[1], return_counts=True)
    options = [
        _step_laws(reach, share, concentration)
        for share in ((0.5,) if symmetric else _SHARES)
        for concentration in _CONCENTRATIONS
    ]
    seen = [laws.reshape(weights.size, -1)[:, cells] for laws in options]
    best = int(np.argmax([np.log(weights @ chances) @ counts for chances in seen]))
    for _ in range(10):
        weights = weights * (seen[best] @ (counts / (weights @ seen[best])))
        weights += _PRIOR_ANCHORS / weights.size
        weights /= weights.sum()
    return np.tensordot(weights, options[best], 1)


def _learn(dots: Dots, chains: _Chains | None, reach: int) -> _Odds:
    """Log odds from the clear chains so far: of each class of dot, step and relative strand."""
    anchors, gaps, agree = np.zeros(0, np.int64), np.zeros((2, 0), np.int64), np.zeros(0)
    if chains is not None:
        clear = chains.score[chains.chain] > np.log(max(dots.rows.size, 1)) + _CLEAR
        anchors, step = chains.dot[clear], (np.diff(chains.chain) == 0) & clear[1:]
        moves = np.diff([chains.x, chains.y])[:, step]
        gaps, agree = np.abs(moves) - 1, np.sign(moves[1]) * dots.turn[chains.dot[1:][step]]
    prior = np.bincount(dots.kind, dots.promise / dots.promise.sum(), CLASSES)
    among_anchors = np.bincount(dots.kind[anchors], minlength=CLASSES) + _PRIOR_ANCHORS * prior
    among_dots = np.bincount(dots.kind, minlength=CLASSES) / max(dots.kind.size, 1)
    own = np.log(among_anchors[dots.kind] / (anchors.size + _PRIOR_ANCHORS) / among_dots[dots.kind])
    same = (np.sum(agree > 0) + _PRIOR_ANCHORS * _STARTING_AGREEMENT) / (
        np.count_nonzero(agree) + _PRIOR_ANCHORS
    )
    steps = _GOING_ON * _fit_steps(gaps, reach, len(dots.rulers) == 1) / dots.density
    return _Odds(own, np.log(steps), np.log([2 * (1 - same), 1, 2 * same]))


def _chain(dots: Dots, odds: _Odds, fewest: int, rng: np.random.Generator | None = None) -> _Chains:
    """The best chains that share no dot, after shuffling the genes if there is a generator."""
    places = [r.position if rng is None else rng.permutation(r.position) for r in dots.rulers]
    x, y = places[0][dots.slots[0]], places[-1][dots.slots[1]]
    if len(places) == 1:
        x, y = np.minimum(x, y), np.maximum(x, y)
    order = np.argsort(x * (places[-1].max() + 1) + y)
    x, y, own = x[order], y[order], odds.own[order]
    score, before = score_chains(x, y, dots.turn[order], own, odds.steps, odds.agreement)
    ends = np.flatnonzero((before >= 0) & (score > 0))
    ends = ends[np.argsort(-score[ends], kind="stable")]
    chain, totals = trace_chains(ends, score, before, own, fewest)
    ranking = np.argsort(-totals, kind="stable")
    used = np.flatnonzero(chain >= 0)
    number = np.argsort(ranking)[chain[used]]
    by_chain = np.argsort(number, kind="stable")
    used, scores = used[by_chain], totals[ranking]
    return _Chains(order[used], number[by_chain], x[used], y[used], scores[scores > 0])


def _shuffled(dots: Dots, odds: _Odds, fewest: int, seeds: Ints) -> list[tuple[Floats, Ints]]:
    """The score and the size of each chain, in one shuffled genome for each seed."""
    found = (_chain(dots, odds, fewest, np.random.default_rng(seed)) for seed in seeds)
    return [(chains.score, np.bincount(chains.chain)) for chains in found]


def find_blocks(
    links: Links,
    genome: Annotation,
    rng: np.random.Generator,
    outgroup: Annotation | None = None,
    *,
    reach: int = 40,
    fewest: int = 3,
    shuffles: int = 100,
    false_discoveries: float = 0.05,
    progress: Progress = silent,
) -> Blocks:
    """Find collinear blocks within a genome, or between it and an outgroup.

    A tandem array counts as one gene. A chain scores the log odds of its steps, strands and ranks
    of similarity under common descent against scattered dots. Those laws are learnt from the
    genome's own clearest chains, so that no setting has to suit the age of the event. The same
    search in shuffled genomes says which scores chance can reach.

    Parameters
    ----------
    links : Links
        The homologous pairs. With an `outgroup`, the first gene of each is the outgroup's.
    genome : Annotation
        The order of the genes.
    rng : numpy.random.Generator
        For the shuffles.
    outgroup : Annotation, optional
        The order of another genome's genes.
    reach : int
        The longest step between anchors, in genes.
    fewest : int
        The fewest anchors in a block.
    shuffles : int
        The number of shuffled genomes.
    false_discoveries : float
        The share of the accepted blocks that may be chance.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    Blocks
        The accepted blocks and their anchors.

    References
    ----------
    Chaining is after Haas et al. 2004, Bioinformatics 20:3643.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom import synteny
    >>> rng = np.random.default_rng(1)
    >>> made = synteny.simulate_gene_order(rng, genes=400, chromosomes=3, loss=0.5)
    >>> len(synteny.find_blocks(made.links, made.genome, rng, shuffles=20))  # one a chromosome
    3
    """
    dots, chains = place_dots(links, genome, outgroup, reach), None
    for _ in range(_ROUNDS):
        odds = _learn(dots, chains, reach)
        chains = _chain(dots, odds, fewest)
    assert chains is not None
    tasks = np.array_split(rng.integers(2**63, size=shuffles), -(-shuffles // _SHUFFLES_A_TASK))
    shuffle = partial(_shuffled, dots, odds, fewest)
    batches: list[list[tuple[Floats, Ints]]] = parallel_map(
        shuffle, tasks, progress, threads=True, portable=True
    )
    null = [one for batch in batches for one in batch]
    chance = np.sort(np.concatenate([scores for scores, _ in null]))
    best = np.sort([scores.max(initial=0) for scores, _ in null])
    # One is added to each count, as in any permutation test, so that none is ever zero.
    expected = (1 + chance.size - np.searchsorted(chance, chains.score)) / (1 + shuffles)
    rates = expected / np.arange(1, expected.size + 1)
    q_value = np.minimum.accumulate(rates[::-1])[::-1]
    count = np.count_nonzero(q_value <= false_discoveries)
    score, kept = chains.score[:count], chains.chain < count
    rows = dots.rows[chains.dot[kept]]
    return Blocks(
        rows,
        chains.chain[kept],
        np.array([links.first[rows], links.second[rows]]),
        score,
        (1 + shuffles - np.searchsorted(best, score)) / (1 + shuffles),
        q_value[:count],
        np.array([sizes[scores >= score.min(initial=np.inf)].sum() for scores, sizes in null]),
        chance,
        reach,
    )
