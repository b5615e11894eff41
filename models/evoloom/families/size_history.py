"""The sizes of families in their ancestors, and the genes gained and lost on each branch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evoloom.core.arrays import Floats, Ints
from evoloom.core.progress import Progress, silent
from evoloom.families._size_kernels import GAINED, LIKELIEST, LOST, likeliest_sizes
from evoloom.families.size_fit import SizeFit
from evoloom.families.size_likelihood import Patterns, checked_counts, with_room
from evoloom.families.size_process import ends_branch, layout
from evoloom.families.species import SpeciesTree


@dataclass(frozen=True, eq=False)
class SizeHistory:
    """What most likely happened in each family. A branch has the number of its lower node.

    Attributes
    ----------
    species : SpeciesTree
        The tree, without nodes for WGDs.
    sizes : ndarray of int, shape (families, nodes)
        The likeliest number of genes: in a tip, after allowing for errors of annotation.
    gained, lost : ndarray, shape (nodes,)
        The expected numbers, in all families, of new genes at the end of each branch and of genes
        at its start that left no descendant.
    """

    species: SpeciesTree
    sizes: Ints
    gained: Floats
    lost: Floats

    @property
    def changes(self) -> Ints:
        """(families, nodes): each size less that at the node above, and 0 at the root."""
        above = self.species.tree.parent
        return self.sizes - self.sizes[:, np.where(above < 0, above.size - 1, above)]


def ancestral_sizes(counts: ArrayLike, fit: SizeFit, progress: Progress = silent) -> SizeHistory:
    """Reconstruct each family's size at every node of the species tree.

    Each size is the likeliest on its own, whatever the family's rate and its other sizes. After a
    fit as in CAFE they are those that are likeliest together.

    Parameters
    ----------
    counts : array_like, shape (families, species)
        Genes in each tip, NaN where that is unknown.
    fit : SizeFit
        From `fit_family_sizes`.
    progress : callable, optional
        Told the share of the work that is done.

    Returns
    -------
    SizeHistory

    References
    ----------
    Pupko et al. (2000), for the joint reconstruction.

    Examples
    --------
    >>> from evoloom.families import ancestral_sizes, fit_family_sizes, species_tree
    >>> from evoloom.trees import parse_newick
    >>> species = species_tree(parse_newick("((A:1,B:1):1,(C:1,D:1):1);"))
    >>> counts = [[5, 3, 3, 3], [2, 2, 2, 2], [1, 1, 1, 1]]
    >>> fit = fit_family_sizes(counts, species, as_cafe=True)
    >>> ancestral_sizes(counts, fit).sizes[0].tolist()
    [5, 3, 3, 3, 3, 3, 3]
    """
    species, as_cafe = fit.process.species, fit.selection is None
    table = checked_counts(counts, species)
    steps = with_room(fit.process.steps(errors_apart=True), int(np.nanmax(table)))
    steps = steps._replace(best_root=as_cafe)
    patterns = Patterns.of(table, species, steps, None)
    history = patterns.widened(steps, True, progress).history
    sizes: Ints = history[:, :, LIKELIEST].astype(np.int64)
    if as_cafe:
        first = np.append(0, np.cumsum(patterns.tops.max(axis=1) + 1))
        sizes = likeliest_sizes(steps, patterns.low, patterns.high, first)
    events = np.tensordot(patterns.weights, history, 1)
    events[steps.column >= 0] = 0  # those are errors
    node, ends = layout(species, True).node, ends_branch(species)
    branch = np.cumsum(~species.is_wgd) - 1
    for wgd in np.flatnonzero(species.is_wgd):
        branch[wgd] = branch[species.children[wgd, 0]]
    gained, lost = (np.bincount(branch[node], events[:, kind]) * 1.0 for kind in (GAINED, LOST))
    return SizeHistory(species.without_wgds(), sizes[:, ends][patterns.which], gained, lost)


def origins(counts: Floats, species: SpeciesTree) -> Ints:
    """Each family's last common ancestor of the species that have it, or −1 if none does."""
    present = (counts > 0).astype(np.float32)
    covers = present @ species.tree.membership().T == present.sum(axis=1)[:, None]
    return np.where(present.any(axis=1), covers.argmax(axis=1), -1)
