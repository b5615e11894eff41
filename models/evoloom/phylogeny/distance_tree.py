"""The `distance-tree` model."""

from functools import partial
from typing import Any

import numpy as np

from evoloom import Output, Value, stage
from evoloom import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress
from evoloom.io.alignments import Alignment
from evoloom.io.distances import DistanceMatrix, read_alignment_or_distances
from evoloom.io.trees import read_tree
from evoloom.phylogeny import controls, join_steps
from evoloom.phylogeny import distance_reports as reports
from evoloom.phylogeny.distance_methods import (
    LEAST_SQUARES,
    METHODS,
    MOMENT_RULES,
    DistanceFit,
    DistanceMethod,
)
from evoloom.phylogeny.distances import CORRECTIONS, Estimate, sequence_distances
from evoloom.phylogeny.simulation import (
    SIMULATION,
    Sample,
    SimulatedSequences,
    rooted_for_drawing,
    saturation_notes,
    tree_summary,
)
from evoloom.trees import Tree, reorder_tips, splits, with_support

MAX_LISTED_TAXA = 300
_METHOD = ("method", "clock", "matrix_sites", "curvature", "dispersion", "moves")


def _uses_moments(model: Any) -> bool:
    return model.method in MOMENT_RULES or model.method == "gls"


def _counting_seconds(sample: Sample, distance: str) -> float:
    per_pair = {"GTR": 4e-6, "K80": 2e-7, "F84": 2e-7, "TN93": 2e-7}.get(distance, 4e-8)
    counting = sample.cells * (2e-8 + 3e-10 * sample.taxa) + per_pair * sample.taxa**2
    return counting if sample.cells else 0.0


class DistanceTree(SimulatedSequences):
    """A tree from the distances between sequences, by joining pairs or by least squares."""

    data = p.data(
        "Alignment or matrix",
        read_alignment_or_distances,
        kind="alignment distances",
        doc="Aligned DNA or protein, or a matrix of distances.",
    )
    method = p.choice("nj", "Method", METHODS)
    distance = p.choice(
        "JC",
        "Distance",
        CORRECTIONS,
        advanced=True,
        doc="The correction for repeated changes at a site. A matrix is used as it is.",
    )
    gamma_shape = controls.gamma_shape(
        "Assumed gamma shape", 0.05, advanced=True, shown=lambda model: model.distance != "p"
    )
    complete_deletion = p.switch(
        False,
        "Drop gapped columns",
        advanced=True,
        doc="Drop each column with a gap or ambiguity for all pairs, not only for those that "
        "have it.",
    )
    bootstraps = p.integer(
        100, "Bootstrap replicates", soft=(0, 1000), bounds=(0, 100_000), advanced=True
    )
    outgroup = controls.outgroup()
    clock = p.choice(
        "auto",
        "Clock",
        {"auto": "If the clock index allows", "assume": "Assume it", "free": "Do without"},
        shown=lambda model: model.method == "moment",
    )
    matrix_sites = controls.matrix_sites(shown=_uses_moments)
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
        advanced=True,
        shown=lambda model: model.method in LEAST_SQUARES,
        doc="Least squares fits this tree's branch lengths instead of searching.",
    )
    moves = p.choice(
        "nni",
        "Search moves",
        {"nni": "NNI", "spr": "NNI and SPR"},
        advanced=True,
        shown=lambda model: model.method in LEAST_SQUARES and model.topology is None,
    )
    presets = {
        "UPGMA without a clock": {"method": "upgma", "rate_variation": 0.8, "sites": 2000},
        "Saturation": {"height": 1.5},
        "Moments under a clock": {"method": "moment", "height": 0.8, "sites": 500},
        "Generalised least squares": {"method": "gls", "taxa": 8},
        "Primates": {"data": "primates"},
        "Apes by moments": {"data": "apes", "method": "moment"},
        "Ratites: the clock fails": {"data": "ratites", "method": "moment"},
        "Saitou and Nei's example": {"data": "saitou-nei"},
    }

    def chosen_method(self, topology: Tree | None) -> DistanceMethod:
        clock = {"auto": None, "assume": True, "free": False}[self.clock]
        settings = self.matrix_sites, self.curvature, self.dispersion
        given = topology if self.method in LEAST_SQUARES else None
        return DistanceMethod(self.method, clock, *settings, given, self.moves)

    @stage(*SIMULATION, cost=SimulatedSequences.simulation_seconds, label="sequences")
    def sample(self, data: Alignment | DistanceMatrix | None) -> Output[Sample]:
        if data is not None and len(data.names) < 3:
            raise InputError(f"A tree needs at least 3 taxa, and the data have {len(data.names)}.")
        return self.sample_of(data)

    @stage(
        "distance",
        "gamma_shape",
        "complete_deletion",
        cost=lambda model, sample: 1e-3 + _counting_seconds(sample, model.distance),
    )
    def distances(self, sample: Sample) -> Output[DistanceMatrix]:
        found, notes = sample.data, []
        summary = {"taxa": Value(sample.taxa, "Taxa")}
        if isinstance(found, Alignment):
            found = sequence_distances(
                found, self.distance, self.gamma_shape, self.complete_deletion
            )
            summary["sites"] = Value(round(found.sites), "Sites compared")
            notes = saturation_notes(found)
        return Output(
            found,
            summary,
            notes=notes,
            files={"distances.phy": partial(reports.phylip_text, found)},
        )

    @stage(
        *_METHOD,
        "outgroup",
        label="tree",
        cost=lambda model, sample, topology: (
            2e-3 + model.chosen_method(topology).seconds(sample.taxa)
        ),
    )
    def fit(
        self, sample: Sample, distances: DistanceMatrix, topology: Tree | None, progress: Progress
    ) -> Output[DistanceFit]:
        method = self.chosen_method(topology)
        fit = method.fit(distances, progress)
        rooted, notes = rooted_for_drawing(fit.tree, self.outgroup)
        summary, tables = tree_summary(fit.tree, sample.truth), {}
        if negative := np.count_nonzero(fit.tree.length < -1e-12):
            notes.append(f"Branches with a negative length, kept as estimated: {negative}.")
        if topology is not None and method.topology is None:
            notes.append("Only least squares fits a given topology, so it is not used.")
        if fit.joins is not None:
            tables["joins"] = reports.join_table(fit.joins)
        if fit.moment is not None:
            tables |= reports.moment_tables(fit.moment, tables["joins"], sample.truth)
            summary |= reports.moment_summary(fit.moment)
            notes += reports.clock_notes(fit.moment)
        if fit.least_squares is not None:
            generalised = self.method == "gls"
            sites_known = bool(self.matrix_sites) or isinstance(distances, Estimate)
            summary |= reports.residual_summary(fit.least_squares, generalised and sites_known)
            tables["branches"] = reports.branch_table(fit.least_squares, generalised)
        if sample.taxa <= join_steps.MAX_TAXA:
            tables["matrix"] = reports.matrix_table(distances, rooted)
        return Output(
            fit,
            summary,
            tables,
            {"estimate": fit.tree, "rooted": rooted},
            join_steps.join_steps(distances, method, fit)
            if "matrix" in tables and fit.joins
            else (),
            notes,
            gaps=join_steps.GAPS
            | {
                "joins.margin": "The last join has no rival.",
                "joins.p_value": "The last joins have no degrees of freedom.",
            },
        )

    @stage(
        cost=lambda model, sample: 1e-3 + sample.taxa * (1e-5 * sample.taxa + 3e-9 * sample.cells),
        when=lambda model, sample: sample.taxa <= MAX_LISTED_TAXA,
    )
    def pairs(self, sample: Sample, distances: DistanceMatrix, fit: DistanceFit) -> Output[None]:
        first, second = upper = np.nonzero(~np.tri(sample.taxa, dtype=bool))
        names = np.array(distances.names)
        table = {"a": names[first], "b": names[second], "distance": distances.matrix[upper]}
        if isinstance(distances, Estimate):
            table["se"] = np.sqrt(distances.source.variances(first, second))
        table["on_tree"] = fit.tree.distances()[upper]
        if sample.truth is not None:
            table["true_distance"] = reorder_tips(sample.truth, distances.names).distances()[upper]
        return Output(tables={"distances": table})

    def _bootstrap_seconds(self, sample: Sample) -> float:
        tree = self.chosen_method(None).seconds(sample.taxa)
        return self.bootstraps * (tree + _counting_seconds(sample, self.distance))

    @stage(
        *_METHOD,
        "distance",
        "outgroup",
        "bootstraps",
        "seed",
        cost=_bootstrap_seconds,
        when=lambda model, sample: bool(model.bootstraps and sample.cells and sample.taxa > 3),
    )
    def bootstrap(
        self, sample: Sample, distances: Estimate, fit: DistanceFit, progress: Progress
    ) -> Output[None]:
        rng = np.random.default_rng([self.seed, 1])
        counts = self.chosen_method(None).bootstrap(distances, self.bootstraps, rng, progress)
        tree = with_support(fit.tree, counts, self.bootstraps)
        rooted = with_support(rooted_for_drawing(tree, self.outgroup)[0], counts, self.bootstraps)
        support = [100 * counts[side] / self.bootstraps for side in splits(tree)]
        return Output(
            summary={"mean_support": Value(np.mean(support), "Mean bootstrap support", "%")},
            trees={"estimate": tree, "rooted": rooted},
        )
