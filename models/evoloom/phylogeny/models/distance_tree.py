"""The `distance-tree` model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evoloom import Output, Step, Value, stage
from evoloom import parameters as p
from evoloom.core.progress import Progress
from evoloom.io.alignments import Alignment
from evoloom.io.distances import DistanceMatrix, read_alignment_or_distances
from evoloom.io.trees import read_tree
from evoloom.phylogeny.corrections import CORRECTIONS, Correction
from evoloom.phylogeny.distance_methods import (
    LEAST_SQUARES,
    METHODS,
    MOMENT_RULES,
    DistanceFit,
    DistanceMethod,
)
from evoloom.phylogeny.distances import Estimate, sequence_distances
from evoloom.phylogeny.models import _join_steps as join_steps
from evoloom.phylogeny.models import _parameters as controls
from evoloom.phylogeny.models import distance_tree_report as report
from evoloom.phylogeny.models._shared import (
    Sample,
    SimulatedSequences,
    correction_seconds,
    fitted_correction,
    matrix_summary,
    rooted_for_drawing,
    rooting_used,
    saturation_notes,
    support_output,
)
from evoloom.phylogeny.substitution import PUBLISHED_MATRICES
from evoloom.trees import Tree

MAX_LISTED_TAXA = 300
_PAIR_SECONDS = {"GTR": 4e-6, "LogDet": 6e-6, "K80": 2e-7, "F84": 2e-7, "TN93": 2e-7}
_PAIR_SECONDS |= dict.fromkeys(PUBLISHED_MATRICES, 3e-6)


def _uses_moments(model: Any) -> bool:
    return model.method in MOMENT_RULES or model.method == "gls"


def _counting_seconds(sample: Sample, correction: str | Correction) -> float:
    if isinstance(correction, str):
        per_pair = _PAIR_SECONDS.get(correction, 4e-8)
    elif correction.by_differences:
        per_pair = 4e-8
    else:
        per_pair = 4e-7 if len(correction.frequencies) == 4 else _PAIR_SECONDS["LG"]
    counting = sample.cells * (4e-8 + 3e-10 * sample.taxa) + per_pair * sample.taxa**2
    return counting if sample.cells else 0.0


class DistanceTree(SimulatedSequences):
    """Which tree do the distances between these sequences imply?

    `choose_correction` and `sequence_distances` give the distances, and `DistanceMethod` builds
    the tree and its bootstrap.

    Examples
    --------
    >>> from evoloom.phylogeny import DistanceTree
    >>> model = DistanceTree(shape="balanced", taxa=8, sites=2000, bootstraps=0)
    >>> model.run().summary["true_splits_missed"]
    0
    """

    data = p.data(
        "Alignment or matrix",
        read_alignment_or_distances,
        kind="alignment distances",
        doc="Aligned DNA or protein, or a matrix of distances.",
    )
    method = p.choice(
        "nj",
        "Method",
        METHODS,
        doc="How the tree is built from the distances. UPGMA and WPGMA assume a molecular clock.",
    )
    distance = controls.distance(CORRECTIONS)
    gamma_shape = controls.assumed_shape()
    complete_deletion = p.switch(
        False,
        "Drop gapped columns",
        advanced=True,
        doc="Drop each column with a gap or ambiguity for all pairs, not only for those that "
        "have it.",
    )
    bootstraps = p.integer(
        100,
        "Bootstrap replicates",
        soft=(0, 1000),
        bounds=(0, 100_000),
        advanced=True,
        doc="How often the sites are resampled and the tree rebuilt, to measure each branch's "
        "support. 0 skips this.",
    )
    outgroup = controls.outgroup()
    clock = p.choice(
        "auto",
        "Clock",
        {"auto": "If the clock index allows", "assume": "Assume it", "free": "Do without"},
        shown=lambda model: model.method == "moment",
        doc="Whether the moment method takes all lineages to evolve at one rate, which roots and "
        "dates the tree.",
    )
    matrix_sites = controls.matrix_sites(_uses_moments)
    curvature = p.optional(
        "Variance curvature",
        soft=(0.5, 10),
        bounds=(1e-9, 100),
        log=True,
        symbol="β",
        advanced=True,
        shown=_uses_moments,
        doc="How fast a distance's variance grows with it.",
    )
    dispersion = p.number(
        1.0,
        "Lineage dispersion",
        soft=(1, 20),
        bounds=(1, 1e6),
        log=True,
        advanced=True,
        shown=lambda model: model.method in MOMENT_RULES,
        doc="Multiplies the variance of single lineages. 1 is a strict clock.",
    )
    topology = p.data(
        "Topology to fit",
        read_tree,
        kind="tree",
        describes="data",
        shown=lambda model: model.method in LEAST_SQUARES,
        doc="Least squares fits this tree's branch lengths instead of searching.",
    )
    moves = p.choice(
        "nni",
        "Search moves",
        {"nni": "NNI", "spr": "NNI and SPR"},
        advanced=True,
        shown=lambda model: model.method in LEAST_SQUARES and model.topology is None,
        doc="How least squares looks for a better tree: by swapping neighbours (NNI), or also by "
        "moving subtrees (SPR).",
    )
    presets = {
        "UPGMA without a clock": {
            "method": "upgma",
            "rate_variation": 0.8,
            "sites": 2000,
            "taxa": 16,
        },
        "Saturation": {"height": 4, "shape": "balanced"},
        "Too simple a correction": {
            "distance": "JC",
            "site_variation": 0.3,
            "height": 1,
            "rate_variation": 1,
            "sites": 10_000,
            "taxa": 24,
            "shape": "balanced",
        },
        "Moments under a clock": {"method": "moment", "height": 0.8, "sites": 500},
        "Generalised least squares": {"method": "gls", "taxa": 8},
        "Primates": {"data": "primates"},
        "Apes by moments": {"data": "apes", "method": "moment"},
        "Ratites: the clock fails": {"data": "ratites", "method": "moment"},
        "A plant protein family": {"data": "plant-proteins"},
        "Saitou and Nei's example": {"data": "saitou-nei"},
    }

    def assumed_matrix(self) -> str:
        return self.distance if self.distance in PUBLISHED_MATRICES else ""

    def chosen_method(self, topology: Tree | None) -> DistanceMethod:
        clock = {"auto": None, "assume": True, "free": False}[self.clock]
        settings = self.matrix_sites, self.curvature, self.dispersion
        given = topology if self.method in LEAST_SQUARES else None
        return DistanceMethod(self.method, clock, *settings, given, self.moves)

    @stage(
        cost=lambda model, sample: correction_seconds(sample),
        when=lambda model, sample: bool(sample.cells) and model.distance == "auto",
        label="substitution model",
    )
    def correction(self, sample: Sample, progress: Progress) -> Output[Correction]:
        return fitted_correction(sample, self.gamma_shape, progress)

    @stage(
        cost=lambda model, sample, correction: (
            1e-3 + _counting_seconds(sample, correction or model.distance)
        ),
    )
    def distances(self, sample: Sample, correction: Correction | None) -> Output[DistanceMatrix]:
        found, notes = sample.data, []
        summary = {"taxa": Value(sample.taxa, "Taxa")}
        if isinstance(found, Alignment):
            found = sequence_distances(
                found, correction or self.distance, self.gamma_shape, self.complete_deletion
            )
            summary["sites"] = Value(round(found.sites), "Sites compared")
            summary |= matrix_summary(found.source.correction.name)
            notes = saturation_notes(found)
        return Output(
            found,
            summary,
            notes=notes,
            files={"distances.phy": partial(report.phylip_text, found)},
        )

    @stage(
        label="tree",
        cost=lambda model, sample, topology: (
            2e-3 + model.chosen_method(topology).seconds(sample.taxa)
        ),
    )
    def fit(
        self, sample: Sample, distances: DistanceMatrix, topology: Tree | None, progress: Progress
    ) -> Output[DistanceFit]:
        method = self.chosen_method(topology and sample.without_blanks(topology))
        fit = method.fit(distances, progress)
        output = report.fit_output(fit, method, distances, sample.truth)
        if topology is not None and method.topology is None:
            unused = "Only least squares fits a given topology, so it is not used."
            return replace(output, notes=[*output.notes, unused])
        return output

    @stage(cost=lambda model, sample: 1e-3 + 2e-5 * sample.taxa)
    def root(self, sample: Sample, distances: DistanceMatrix, fit: DistanceFit) -> Output[Tree]:
        rooted, notes = rooted_for_drawing(fit.tree, self.outgroup)
        tables = {}
        steps: Sequence[Step] = ()
        if sample.taxa <= join_steps.MAX_TAXA:
            tables["matrix"] = report.matrix_table(distances, rooted)
            if fit.joins:
                steps = join_steps.join_steps(distances, self.chosen_method(None), fit, rooted)
        used, trees = rooting_used(fit.tree, self.outgroup, notes), {"rooted": rooted}
        return Output(rooted, {}, tables, trees, steps, notes, gaps=join_steps.GAPS, used=used)

    @stage(
        cost=lambda model, sample: 1e-3 + sample.taxa * (1e-5 * sample.taxa + 3e-9 * sample.cells),
        when=lambda model, sample: sample.taxa <= MAX_LISTED_TAXA,
    )
    def pairs(self, sample: Sample, distances: DistanceMatrix, fit: DistanceFit) -> Output[None]:
        return Output(tables={"distances": report.pair_table(distances, fit.tree, sample.truth)})

    def _bootstrap_seconds(self, sample: Sample, correction: Correction | None) -> float:
        tree = self.chosen_method(None).seconds(sample.taxa)
        return self.bootstraps * (tree + _counting_seconds(sample, correction or self.distance))

    @stage(
        cost=_bootstrap_seconds,
        when=lambda model, sample: bool(model.bootstraps and sample.cells and sample.taxa > 3),
    )
    def bootstrap(
        self,
        sample: Sample,
        correction: Correction | None,
        distances: Estimate,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Output[Counter[int]]:
        return Output(self.chosen_method(None).bootstrap(distances, self.bootstraps, rng, progress))

    @stage(cost=2e-3, when=lambda model, bootstrap: bootstrap is not None)
    def support(self, fit: DistanceFit, root: Tree, bootstrap: Counter[int]) -> Output[None]:
        return support_output(fit.tree, root, bootstrap, self.bootstraps)
