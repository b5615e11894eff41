"""One gene at a time: Brownian motion, OU, and OU with a second optimum on chosen branches.

The root is fixed at its optimum and replicates add γσ² to the diagonal, as in EvoGeneX (Pal,
Oliver and Przytycka 2023). Given the pull α and the noise γ, the optima and σ² have closed forms.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.parallel import lots, parallel_map
from evoloom.core.progress import Progress, silent
from evoloom.expression._shift_kernels import search_grid
from evoloom.trees import Tree

MODELS = ("Brownian motion", "OU", "OU with a shift")
BROWNIAN, OU, SHIFT = range(3)
PULLS = np.append(0, np.geomspace(0.1, 100, 19))  # α × the tree's height; 0 is Brownian motion
RATIOS = np.geomspace(1e-4, 1e3, 36)  # a replicate's noise variance over a tip's variance
_FINER = np.linspace(0, 1, 21)
_LOT = 40_000  # genes × species in one task


def shifted_branches(tree: Tree, species: Iterable[str]) -> Bools:
    """The nodes whose branch leads only to the named species."""
    chosen = np.zeros(tree.n_tips, bool)
    chosen[[tree.index(name) for name in species]] = True
    if chosen.all() or not chosen.any():
        raise InputError("Choose some of the species for the shift, but not all of them.")
    return np.asarray(~(tree.membership() & ~chosen).any(axis=1))


@dataclass(frozen=True, eq=False)
class Replicated:
    """Replicated log expression, reduced to what the fits need. `Replicated.of` builds it.

    Attributes
    ----------
    means, counts : (genes, species) array
        Each species' mean and its number of replicates.
    within : (genes,) array
        The sum of squares within species.
    """

    means: Floats
    counts: Ints
    within: Floats

    @classmethod
    def of(cls, values: Floats, tips: Ints) -> "Replicated":
        """From (genes, samples) values, NaN where missing, and each sample's tip."""
        member = np.equal.outer(tips, np.arange(tips.max() + 1)).astype(float)
        present = ~np.isnan(values)
        counts = (present @ member).astype(int)
        means = np.where(present, values, 0) @ member / np.maximum(counts, 1)
        gaps = np.where(present, values - means.take(tips, axis=1), 0)
        return cls(means, counts, np.vecdot(gaps, gaps))

    def __getitem__(self, rows: Ints | Bools) -> "Replicated":
        return Replicated(self.means[rows], self.counts[rows], self.within[rows])

    def designs(self) -> Iterator[tuple[Ints, Ints]]:
        """Each pattern of replicate counts, and the genes that have it."""
        if (self.counts == self.counts[0]).all():
            yield self.counts[0], np.arange(len(self.counts))
            return
        patterns, which = np.unique(self.counts, axis=0, return_inverse=True)
        ends = np.cumsum(np.bincount(which))[:-1]
        yield from zip(patterns, np.split(np.argsort(which, kind="stable"), ends), strict=True)


@dataclass(frozen=True, eq=False)
class ShiftFits:
    """The last axis of each array runs over the `MODELS`. `pull` is α and `noise` γ."""

    log_likelihood: Floats
    pull: Floats
    noise: Floats
    diffusion: Floats
    optimum: Floats
    displacement: Floats  # how far the most shifted tip is expected to have moved

    @property
    def statistics(self) -> Floats:
        """(genes, 2): twice the gain of OU over Brownian motion, and of the shift over OU."""
        return np.maximum(2 * np.diff(self.log_likelihood), 0)


def gene_lots(genes: int, species: int) -> list[range]:
    """Each has enough genes to repay setting up the grid."""
    return lots(genes, max(_LOT / species, 800))


class Frames:
    """For each α, the axes along which species' means are independent, whatever γ is.

    `rotations` lead to those axes. `frames`, (pulls, 3, species), holds the variances along them,
    and the directions in which the optimum and the shift move the means.
    """

    def __init__(self, design: "ShiftDesign", pulls: Floats, counts: Ints) -> None:
        covariances, root = np.array([*map(design.covariance, pulls)]), np.sqrt(counts)
        scales, axes = np.linalg.eigh(covariances * np.outer(root, root))
        exposures = np.array([*map(design.exposure, pulls)])
        self.pulls, self.samples, self.ratios = pulls, int(counts.sum()), design.ratios(counts)
        self.variances = covariances.diagonal(axis1=1, axis2=2).mean(axis=1)
        self.rotations = np.ascontiguousarray(axes.swapaxes(1, 2) * root)
        shifts = np.einsum("pas,ps->pa", self.rotations, exposures / exposures.max(axis=1)[:, None])
        scales = np.maximum(scales, 1e-9 * scales[:, -1:])
        self.frames = np.stack([scales, self.rotations.sum(axis=2), shifts], axis=1)

    def fit(self, data: Replicated, ratios: Floats | None = None) -> Floats:
        """(6, genes, 3), as in `ShiftFits`, over these `ratios` of noise or else the design's."""
        centres = data.means.mean(axis=1, keepdims=True)
        noises = self.variances[:, None] * (self.ratios if ratios is None else ratios)
        genes = np.subtract(data.means, centres, order="C"), np.array(data.within, float)
        found = search_grid(*genes, self.pulls, self.rotations, self.frames, noises, self.samples)
        found[4] += centres
        return found


class ShiftDesign:
    """A rooted tree, and the species whose branches have a second optimum.

    `fit` fits Brownian motion, OU and OU with a shift to every gene.

    Parameters
    ----------
    tree : Tree
        Rooted, with branch lengths.
    shifted : iterable of str
        Branches that lead only to these species shift.
    noisy : bool
        Fit the noise γ even without replicates. Otherwise it is then 0, as in EvoGeneX.

    References
    ----------
    Pal, Oliver and Przytycka (2023), Journal of Computational Biology 30:21.

    Examples
    --------
    >>> import numpy as np
    >>> from evoloom.expression import Replicated, ShiftDesign
    >>> from evoloom.trees import parse_newick
    >>> design = ShiftDesign(parse_newick("((a:1,b:1):2,((c:1,d:1):1,e:2):1);"), ["a", "b"])
    >>> gene = Replicated.of(np.array([[5.1, 4.9, 1.0, 1.1, 0.9]]), np.arange(5))
    >>> round(float(design.fit(gene).displacement[0, 2]), 1)
    4.0
    """

    def __init__(self, tree: Tree, shifted: Iterable[str], noisy: bool = False) -> None:
        self.noisy = noisy
        if not tree.has_lengths or tree.length[:-1].min() < 0:
            raise InputError("The tree needs branch lengths, none of them negative.")
        self.tree, self.branches = tree, shifted_branches(tree, shifted)
        self.shared, self.paths = tree.shared_depths(), tree.distances()
        self.height = float(self.shared.max())
        # A shifted branch has only shifted descendants, so a tip's time there is one last stretch.
        self.shifted_time = np.nan_to_num(tree.length * self.branches) @ tree.membership()
        if self.shifted_time.max() <= 0:
            raise InputError("The shifted branches have no length. Choose other species.")

    def ratios(self, counts: Ints) -> Floats:
        """The levels of noise to try for these replicates."""
        return RATIOS if self.noisy or counts.max() > 1 else np.zeros(1)

    def covariance(self, pull: float) -> Floats:
        """Among the tips, over σ²."""
        if pull == 0:
            return self.shared
        return np.exp(-pull * self.paths) * -np.expm1(-2 * pull * self.shared) / (2 * pull)

    def exposure(self, pull: float) -> Floats:
        """The share of a shift that each tip has made; at α = 0, its limit over α."""
        return -np.expm1(-pull * self.shifted_time) if pull else self.shifted_time

    def simulate(
        self, pull: float, noises: Floats, counts: Ints, rng: np.random.Generator
    ) -> Replicated:
        """A gene for each of `noises`, with σ² = 1 and every optimum at 0."""
        scales, axes = np.linalg.eigh(self.covariance(pull))
        root = (axes * np.sqrt(np.maximum(scales, 0))) @ axes.T
        drift, error = rng.standard_normal((2, noises.size, counts.size))
        within = noises * rng.gamma((counts.sum() - counts.size) / 2, 2, noises.size)
        means = drift @ root + error * np.outer(np.sqrt(noises), counts**-0.5)
        return Replicated(means, np.broadcast_to(counts, means.shape), within)

    def fit(self, data: Replicated, progress: Progress = silent) -> ShiftFits:
        """All three models for every gene, on a grid of α and γ that all genes share.

        Each α needs one eigendecomposition, after which a gene costs O(species) for each γ.
        """
        found, patterns = np.empty((6, len(data.means), 3)), [*data.designs()]
        parts = [
            rows[lot.start : lot.stop]
            for n, rows in patterns
            for lot in gene_lots(rows.size, n.size)
        ]
        commonest = max(patterns, key=lambda pattern: pattern[1].size)[0]
        usual = self.frames(commonest)

        def fit_alike(genes: Replicated) -> Floats:
            counts = genes.counts[0]
            return (usual if (counts == commonest).all() else self.frames(counts)).fit(genes)

        tasks = (data[rows] for rows in parts)
        fitted = parallel_map(fit_alike, tasks, progress, threads=True, portable=True)
        found[:, np.concatenate(parts)] = np.concatenate(fitted, axis=1)
        return ShiftFits(*found)

    def frames(self, counts: Ints) -> Frames:
        """On the grid of `PULLS`, for genes with these replicates."""
        return Frames(self, PULLS / self.height, counts)

    def profile(self, gene: Replicated, pull: float) -> Floats:
        """(6, 2): one gene's fit at this α and its best γ, without the shift and with it."""
        frames = Frames(self, np.array([pull], float), gene.counts[0])
        coarse, found = frames.fit(gene), np.empty((6, 2))
        for model in OU, SHIFT:
            ratios, fitted = frames.ratios, coarse
            for _ in range(3):
                best = int(np.abs(ratios * frames.variances - fitted[2, 0, model]).argmin())
                low, high = ratios[max(best - 1, 0)], ratios[min(best + 1, ratios.size - 1)]
                fitted = frames.fit(gene, ratios := low + (high - low) * _FINER)
            found[:, model - OU] = fitted[:, 0, model]
        return found

    def fit_exactly(self, gene: Replicated) -> tuple[ShiftFits, Floats]:
        """One gene's fits off the grid, and its (pulls, 2) profile log-likelihoods on it."""
        from scipy.optimize import minimize_scalar

        pulls = PULLS / self.height
        grid = np.array([self.profile(gene, pull) for pull in pulls])
        fits = [grid[0, :, 0]]
        for shifted in (0, 1):
            best = int(grid[:, 0, shifted].argmax())
            fine = minimize_scalar(
                lambda pull, column: -self.profile(gene, pull)[0, column],
                bounds=(pulls[max(best - 1, 0)], pulls[min(best + 1, pulls.size - 1)]),
                args=(shifted,),
                options={"xatol": 1e-3 * max(pulls[best], pulls[1])},
            )
            improved = -fine.fun > grid[best, 0, shifted]
            fits.append((self.profile(gene, fine.x) if improved else grid[best])[:, shifted])
        return ShiftFits(*np.transpose(fits)), grid[:, 0]
