"""What the tree-building models share: simulated sequences, rooting and scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom import Model, Output, Value
from evoloom import parameters as p
from evoloom.core.arrays import Array
from evoloom.core.errors import InputError
from evoloom.io.alignments import Alignment
from evoloom.phylogeny import controls
from evoloom.phylogeny.distances import Estimate
from evoloom.phylogeny.substitution import SubstitutionModel, simulate_alignment
from evoloom.trees import Tree, midpoint_root, random_tree, relax_clock, root_on, splits

PER_SITE = "substitutions per site"
SIMULATION = (
    *("shape", "taxa", "height", "rate_variation", "sites"),
    *("kappa", "gc_content", "site_variation", "seed"),
)


@dataclass(frozen=True, eq=False)
class Sample:
    """Sequences or distances, with the tree behind them if they were simulated."""

    data: Any
    truth: Tree | None = None

    @property
    def taxa(self) -> int:
        return len(self.data.names)

    @property
    def cells(self) -> int:
        return self.data.characters.size if isinstance(self.data, Alignment) else 0


class SimulatedSequences(Model):
    """The controls of a tree and of the DNA that evolves on it."""

    shape = controls.shape(**controls.TRUE)
    height = controls.height(0.3, **controls.TRUE)
    rate_variation = controls.rate_variation(**controls.TRUE)
    sites = controls.sites(300, 1_000_000, simulation=True)
    taxa = p.integer(12, "Taxa", soft=(4, 60), bounds=(3, 5000), simulation=True, advanced=True)
    kappa = controls.kappa(
        1.0,
        symbol="κ",
        advanced=True,
        doc="The rate of a transition over that of a transversion, in the simulation.",
        **controls.TRUE,
    )
    gc_content = p.number(
        0.5, "GC content", soft=(0.1, 0.9), bounds=(0.01, 0.99), advanced=True, **controls.TRUE
    )
    site_variation = controls.gamma_shape(
        "Simulated gamma shape", 0.02, advanced=True, doc=controls.GAMMA_RATES, **controls.TRUE
    )
    seed = p.seed()

    def true_model(self) -> SubstitutionModel:
        return SubstitutionModel.hky(self.kappa, self.gc_content, self.site_variation)

    def simulation_seconds(self, data: Any) -> float:
        return 1e-4 if data is not None else 1e-3 + self.taxa * (8e-5 + 4e-8 * self.sites)

    def sample_of(self, data: Any) -> Output[Sample]:
        if data is not None:
            return Output(Sample(data), choices={"outgroup": data.names})
        rng = np.random.default_rng(self.seed)
        tree = random_tree(self.shape, self.taxa, rng, self.height)
        tree = relax_clock(tree, self.rate_variation, rng)
        alignment = shuffled(simulate_alignment(tree, self.sites, rng, self.true_model()), rng)
        return Output(
            Sample(alignment, tree),
            trees={"true_tree": tree},
            files={"alignment.fasta": alignment.fasta},
            choices={"outgroup": tree.tip_names},
        )


def shuffled(alignment: Alignment, rng: np.random.Generator) -> Alignment:
    """Methods break ties by row, so rows in the true tree's order would give the answer away."""
    return alignment.select([alignment.names[row] for row in rng.permutation(len(alignment.names))])


def rooted_for_drawing(tree: Tree, outgroup: Sequence[str]) -> tuple[Tree, list[str]]:
    """The tree rooted on the outgroup, on its own root or at its midpoint, and any notes."""
    notes = []
    if outgroup:
        try:
            return root_on(tree, outgroup), []
        except InputError as error:
            notes.append(f"The outgroup is not used. {error}")
    return (tree if tree.rooted else midpoint_root(tree)), notes


def tree_summary(tree: Tree, truth: Tree | None) -> dict[str, Value]:
    length = None if truth is None else np.nansum(truth.length)
    summary = {"tree_length": Value(np.nansum(tree.length), "Tree length", truth=length)}
    if truth is not None:
        wanted = splits(truth)
        missed = len(wanted - splits(tree, truth.tip_names))
        summary["true_splits_missed"] = Value(missed, "True splits missed", f"of {len(wanted)}")
    return summary


def saturation_notes(estimate: Estimate) -> list[str]:
    if not estimate.saturated:
        return []
    return [
        f"Pairs too different for their distance to be estimated: {estimate.saturated:,}. They "
        "are given the largest distance that this many sites can show."
    ]


def cells(rows: Sequence[Any], columns: Sequence[Any], **matrices: Array) -> dict[str, Array]:
    """Matrices as a table with one row a cell."""
    row, column = np.divmod(np.arange(len(rows) * len(columns)), len(columns))
    place = {"row": np.array(rows)[row], "column": np.array(columns)[column]}
    return place | {name: matrix.ravel() for name, matrix in matrices.items()}
