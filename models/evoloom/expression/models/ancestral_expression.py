"""The `ancestral-expression` model: what did the ancestors express?"""

from dataclasses import dataclass

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Array, Floats
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.expression.ancestors import (
    ancestral_accuracy,
    ancestral_intervals,
    expression_branches,
)
from evoloom.expression.models._shared import DATED_AMNIOTES, find_gene
from evoloom.expression.models._species import SpeciesModel, Study
from evoloom.expression.optima import Optima
from evoloom.expression.simulate import Transcriptome, simulate_expression
from evoloom.trees import Tree

ESTIMATORS = {"corrected": "Corrected", "published": "As published"}


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """`means` and `margins` are (genes, inner nodes)."""

    tree: Tree
    means: Floats
    margins: Floats


class AncestralExpression(SpeciesModel):
    """How was a gene expressed in ancestors that nobody can sample?

    `expression_branches` measures the tree, and `ancestral_intervals` estimates its ancestors.

    Examples
    --------
    >>> from evoloom.expression import AncestralExpression
    >>> round(AncestralExpression(genes=1000, species=6).run().summary["coverage"])
    93
    """

    gene = p.name(
        "Gene",
        doc="The gene that is drawn on the tree: type a name, or click a row of the transcriptome.",
    )
    estimator = p.choice(
        "corrected",
        "Estimator",
        ESTIMATORS,
        doc="The corrected one learns from every species; the published one only from an "
        "ancestor's own children.",
    )

    presets = {
        "Amniote brains": {**DATED_AMNIOTES, "tissue": "Brain", "gene": "ENSG00000134531"},
        "As published": {"estimator": "published"},
        "A short memory": {"rate": 0.02},
    }

    @stage(cost=lambda model, study: 0.004 + 6e-7 * len(study.species) ** 3, label="branch lengths")
    def branches(self, study: Study, optima: Optima) -> Output[Tree]:
        tree = expression_branches(study.values, study.species, study.tree, optima)
        inner = [f"n{node + 1}" for node in range(tree.n_nodes - tree.n_tips)][::-1]
        tree = tree.replace(names=(*tree.tip_names, *inner), support=np.full(tree.n_nodes, np.nan))
        notes = []
        if study.tree is None:
            notes.append(
                "With no species tree, these are the nodes of the midpoint-rooted expression tree, "
                "which need not be real ancestors."
            )
        clades = [" ".join(tree.clade(node)) for node in range(tree.n_tips, tree.n_nodes)]
        nodes = {"node": inner[::-1], "descendants": clades[::-1]}
        return Output(tree, trees={"estimate": tree}, tables={"nodes": nodes}, notes=notes)

    @stage(cost=lambda model, study: 1.2e-7 * study.values.size)
    def ancestors(self, study: Study, optima: Optima, branches: Tree) -> Output[Reconstruction]:
        means, margins = ancestral_intervals(study.values, branches, optima, self.estimator)
        table: dict[str, Array] = {"gene": study.genes}
        for column, name in reversed([*enumerate(branches.names[branches.n_tips :])]):
            table[name], table[f"{name}_margin"] = means[:, column], margins[:, column]
        found = Reconstruction(branches, means, margins)
        return Output(
            found, tables={"transcriptome": table}, choices={"gene": study.genes.tolist()}
        )

    @stage(cost=0.002)
    def one_gene(self, study: Study, ancestors: Reconstruction) -> Output[None]:
        row, tree = find_gene(self.gene, study.genes), ancestors.tree
        mean, margin = ancestors.means[row], ancestors.margins[row]
        inner, levels = tree.names[tree.n_tips :], np.append(study.values[row], mean)
        labels = [""] * tree.n_tips + list(inner)
        table = {"node": inner, "expression": mean, "low": mean - margin, "high": mean + margin}
        truth = {}
        if study.truth:
            table["true_expression"] = study.truth.nodes[row, tree.n_tips :]
            truth["root"] = study.truth.nodes[row, -1]
        root = Value(mean[-1], "At the root", "log₂", (table["low"][-1], table["high"][-1]))
        return Output(
            summary={"root": root},
            tables={
                "gene": {name: column[::-1] for name, column in table.items()},
                "on_tree": {"node": np.arange(tree.n_nodes), "value": levels, "label": labels},
            },
            chosen={"gene": str(study.genes[row])},
            truth=truth,
        )

    @stage(stream=0, cost=lambda model, study: 0.02 + 3e-7 * study.values.size)
    def accuracy(
        self, study: Study, optima: Optima, branches: Tree, rng: np.random.Generator
    ) -> Output[None]:
        # Real data have no truth, so there the two are compared on a simulation like them.
        genome = Transcriptome(2000, optimum_share=optima.share, noise_share=1 - optima.signal)
        truth = study.truth or simulate_expression(branches, 1.0, rng, genome)
        found = np.array([ancestral_accuracy(truth, branches, optima, e) for e in ESTIMATORS])
        errors, covered = found[:, 0, ::-1], 100 * found[:, 1, ::-1]
        inner = branches.names[branches.n_tips :][::-1]
        table = {
            "estimator": np.repeat([*ESTIMATORS.values()], len(inner)),
            "node": np.tile(inner, 2),
            "error": errors.ravel(),
            "coverage": covered.ravel(),
        }
        summary = {
            "coverage": Value(covered[0].mean(), "Intervals that cover", "%"),
            "coverage_as_published": Value(covered[1].mean(), "The same, as published", "%"),
        }
        return Output(summary=summary if study.truth else {}, tables={"accuracy": table})
