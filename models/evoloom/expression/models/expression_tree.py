"""The `expression-tree` model: distances between transcriptomes, and the trees that they give."""

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress, portion
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.expression.bootstrap import BATCH, REDRAWS, Variation, bootstrap_tree
from evoloom.expression.correlation import Correlations
from evoloom.expression.distances import (
    DISTANCES,
    NON_NEGATIVE,
    OU_DISTANCES,
    ExpressionDistances,
    quartet_delta,
)
from evoloom.expression.minimum_evolution import compare_trees
from evoloom.expression.models._shared import AMNIOTES, DATED_AMNIOTES
from evoloom.expression.models._species import SpeciesModel, Study
from evoloom.expression.models.expression_tree_report import (
    beside_species,
    distance_report,
    least_squares_report,
    length_table,
    pair_table,
    rooted_like,
    sensitivity_tables,
)
from evoloom.expression.optima import Optima, published_share, recover_shares
from evoloom.expression.samples import listed
from evoloom.expression.tree_search import (
    MAX_SEARCHED_SPECIES,
    TreeLikelihood,
    bootstrap_search,
    parsimony_score,
    parsimony_tree,
)
from evoloom.trees import (
    Tree,
    caterpillar,
    neighbor_joining,
    robinson_foulds,
    with_height,
)

METHODS = {
    "nj": "Neighbour joining",
    "likelihood": "Maximum likelihood",
    "parsimony": "Parsimony, on/off",
}
_CORRELATED = (*OU_DISTANCES, "pearson", "spearman", "cosine")
NEAR_PLATEAU = 2.0  # a distance at which e⁻² of the shared history is left


def _pair_seconds(distance: str, study: Study) -> float:
    """For a pass over every gene in every pair of species."""
    each = {"spearman": 1.6e-8, "jensen-shannon": 3.5e-8}.get(distance, 3.5e-9)
    return 0.001 + each * study.values.size * len(study.species)


def _distance_seconds(distance: str, study: Study) -> float:
    if distance not in _CORRELATED:
        return _pair_seconds(distance, study)
    each = 8e-8 if distance == "spearman" else 1.5e-8
    return 0.0005 + each * study.values.size + 2e-7 * len(study.species) ** 2


def _search_seconds(model: "ExpressionTree", study: Study) -> float:
    tens = len(study.species) / 10
    return {
        "nj": 0.002 + 1e-4 * tens**2,
        "likelihood": 0.025 + 0.04 * tens**3,
        "parsimony": 0.002 + 3e-8 * study.values.size * tens,
    }[model.method]


def _support_seconds(model: "ExpressionTree", study: Study) -> float:
    if model.method != "nj":
        return 0.7 * model.bootstraps * _search_seconds(model, study)
    species = len(study.species)
    per_value = 1.5e-8 if model.distance == "spearman" else 1e-9
    each = per_value * study.values.size * (1 + species / 50) + 2e-7 * species**2
    seconds = (
        0.02
        + model.bootstraps * each
        + min(model.bootstraps, REDRAWS) * _redraw_seconds(model.distance, study)
    )
    if model.distance not in _CORRELATED:  # each batch forms the pairs' terms again
        seconds += (1 + model.bootstraps / BATCH) * _pair_seconds(model.distance, study)
    return seconds


def _redraw_seconds(distance: str, study: Study) -> float:
    """For the distances of one other sample of individuals."""
    return 0.0 if study.individuals.counts.max() == 1 else 1.5 * _distance_seconds(distance, study)


def _variation_seconds(model: "ExpressionTree", study: Study) -> float:
    per_gene = 2e-5 if model.distance == "spearman" else 3e-6
    return 0.016 + _distance_seconds(model.distance, study) + per_gene * len(study.genes)


def _error_seconds(model: "ExpressionTree", study: Study) -> float:
    return (
        0.016
        + _pair_seconds(model.distance, study)
        + REDRAWS * _redraw_seconds(model.distance, study)
    )


def _test_seconds(model: "ExpressionTree", study: Study) -> float:
    return 0.016 + 6 * _distance_seconds(model.distance, study) + 1e-5 * len(study.species) ** 2


class ExpressionTree(SpeciesModel):
    """Does expression remember the species tree?

    `fit_dated` gives π, `ExpressionDistances` the distances, `bootstrap_tree`, `TreeLikelihood` or
    `parsimony_tree` the tree, and `compare_trees` the tests.

    Examples
    --------
    >>> from evoloom.expression import ExpressionTree
    >>> result = ExpressionTree(species=5, genes=2000, bootstraps=0).run(within=0.02)
    >>> result.summary["robinson_foulds"]
    0
    """

    distance = p.choice(
        "variable-mu",
        "Distance",
        DISTANCES,
        doc="How unlike two transcriptomes are taken to be; only variable-μ grows in proportion "
        "to time.",
    )
    method = p.choice(
        "nj",
        "Tree method",
        METHODS,
        doc="Build the tree from the distances, from the correlations' likelihood, or from the "
        "fewest switches of genes on and off.",
    )
    threshold = p.number(
        1,
        "A gene is on from",
        soft=(0.1, 100),
        bounds=(0, None),
        log=True,
        unit="TPM",
        shown=lambda model: model.method == "parsimony",
        doc="Parsimony counts a gene as on at this level or above, and otherwise as off.",
    )
    guard_depth = p.switch(
        True,
        "Guard deep splits",
        advanced=True,
        shown=lambda model: model.distance == "variable-mu" and model.method == "nj",
        doc="Near the plateau variable-μ distances magnify every error and mislead neighbour "
        "joining, which then uses the constant-μ distance instead.",
    )
    bootstraps = p.integer(
        200,
        "Bootstraps",
        bounds=(0, 20_000),
        soft=(0, 2000),
        advanced=True,
        doc="How many resamplings of the data measure each split's support; 0 measures none.",
    )
    resample = p.choice(
        "individuals",
        "Support and errors cover",
        {"individuals": "Genes and individuals", "genes": "Genes alone, as published"},
        advanced=True,
        doc="Resampling genes alone ignores that other animals would differ, and so overstates "
        "support.",
    )

    presets = {
        "Amniote brains": {**DATED_AMNIOTES, "tissue": "Brain"},
        "Amniote testes": {**DATED_AMNIOTES, "tissue": "Testis"},
        "Brains without dates": {**AMNIOTES, "tissue": "Brain", "distance": "constant-mu"},
        "No tree in the data": {"tree_shape": "star"},
        "Few genes": {"genes": 200},
    }

    def chosen_distances(self, study: Study, optima: Optima) -> ExpressionDistances:
        floored = study.truth and self.distance in NON_NEGATIVE  # as log2(TPM + 1) would be
        values = np.maximum(study.values, 0) if floored else study.values
        return ExpressionDistances(values, self.distance, optima)

    @stage(cost=lambda model, study: 0.002 + _distance_seconds(model.distance, study))
    def distances(self, study: Study, optima: Optima) -> Output[ExpressionDistances]:
        """The chosen distances, and the nearest kind without saturation to build trees from."""
        found = usable = self.chosen_distances(study, optima)
        for fallback in ("constant-mu", "pearson"):
            if usable.saturated:
                usable = ExpressionDistances(study.values, fallback)
        return distance_report(study, found, usable)

    @stage(cost=lambda model, study: 2e-8 * study.values.size)
    def to_join(self, study: Study, distances: ExpressionDistances) -> Output[ExpressionDistances]:
        corrected = distances.optima.share > 0 and self.method == "nj"
        if not (self.guard_depth and corrected and distances.matrix.max() > NEAR_PLATEAU):
            return Output(distances)
        note = (
            "The deepest pairs are near the plateau, where small errors become large, so neighbour "
            "joining and the tests use the constant-μ distance. The table stays variable-μ."
        )
        return Output(ExpressionDistances(study.values), notes=[note], used={"guard": True})

    @stage(cost=_search_seconds, label="tree")
    def best_tree(
        self, study: Study, optima: Optima, to_join: ExpressionDistances, progress: Progress
    ) -> Output[Tree]:
        tree = neighbor_joining(to_join.matrix, study.species)
        starts, notes = [tree, *filter(None, [study.tree])], []
        summary = {"tree_length": Value(float(np.nansum(tree.length)), "NJ tree length")}
        if self.method == "likelihood":
            limit, remedy = MAX_SEARCHED_SPECIES, "Use neighbour joining."
            check_limit(tree.n_tips, limit, "Species in a likelihood search", remedy)
            likelihood = TreeLikelihood(Correlations(study.values).matrix, len(study.genes), optima)
            tree, best = likelihood.search(starts, progress)
            summary["log_likelihood"] = Value(best, "Log-likelihood")
            if not likelihood.converged:
                notes.append("The fit of the branch lengths did not converge.")
            if study.tree:
                given = likelihood.fit(study.tree)[1]
                summary["reference_log_likelihood"] = Value(given, "On the species tree")
        elif self.method == "parsimony":
            on = study.values >= study.scale.of_tpm(self.threshold)
            tree, changes = parsimony_tree(on, starts)
            summary["changes"] = Value(changes, "Switches")
            if study.tree:
                given = parsimony_score(study.tree, on)
                summary["reference_changes"] = Value(given, "On the species tree")
        if study.tree:
            apart = robinson_foulds(tree, study.tree)
            summary["robinson_foulds"] = Value(apart, "Splits not shared")
        return Output(tree, summary=summary, trees=beside_species(tree, study.tree), notes=notes)

    @stage(stream=4, cost=_variation_seconds)
    def variation(
        self, study: Study, to_join: ExpressionDistances, rng: np.random.Generator
    ) -> Output[Variation]:
        if self.resample == "genes":
            return Output(Variation())
        found = Variation.of(to_join, study.individuals, rng)
        lone, notes = np.array(study.species)[study.individuals.counts == 1], []
        if lone.size and study.truth is None:
            notes.append(
                f"There is one sample of {listed(lone)}. How other individuals would differ is "
                f"judged from the misfit of the tree, which widens variances {found.dispersion:.1f}"
                "-fold. Replicates would measure it."
            )
        return Output(found, notes=notes)

    @stage(cost=_support_seconds, when=lambda model: model.bootstraps > 0, label="bootstrap")
    def support(
        self,
        study: Study,
        optima: Optima,
        to_join: ExpressionDistances,
        best_tree: Tree,
        variation: Variation,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Output[None]:
        if self.method == "nj":
            tree = bootstrap_tree(to_join, study.species, self.bootstraps, rng, progress, variation)
        else:
            level = study.scale.of_tpm(self.threshold) if self.method == "parsimony" else None
            tree = bootstrap_search(
                best_tree, study.values, self.bootstraps, rng, optima, level, variation, progress
            )
        return Output(trees={"estimate": rooted_like(tree, study.tree)})

    @stage(stream=5, cost=_error_seconds, label="standard errors")
    def errors(
        self,
        study: Study,
        optima: Optima,
        to_join: ExpressionDistances,
        variation: Variation,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Output[Floats]:
        """How the distances that are tested vary with the individuals."""
        found = self.chosen_distances(study, optima)
        deviations = tested = variation.deviations(found, rng, portion(progress, 0, 0.5))
        if found.method != to_join.method:
            tested = variation.deviations(to_join, rng, portion(progress, 0.5, 1))
        errors = np.sqrt(variation.dispersion * found.errors**2 + (deviations**2).sum(axis=0))
        table = pair_table(study, found) | {"se": errors[np.triu_indices(found.species, 1)]}
        return Output(tested, tables={"distances": table})

    @stage(
        cost=_test_seconds,
        when=lambda model, study: len(study.species) > 3 and len(study.genes) >= 20,
        label="minimum evolution",
    )
    def tests(
        self,
        study: Study,
        to_join: ExpressionDistances,
        variation: Variation,
        errors: Floats,
        rng: np.random.Generator,
    ) -> Output[None]:
        unreplicated = study.truth is None and variation.individuals is None
        shuffle = unreplicated and self.resample == "individuals"
        tests = compare_trees(to_join, study.tree, rng, variation.dispersion, errors, shuffle)
        summary = {"delta": Value(quartet_delta(to_join.matrix, rng), "Quartet δ")}
        trees: dict[str, Tree] = {}
        if study.tree:
            misfit, trees = least_squares_report(to_join, study.tree, variation.dispersion, errors)
            summary |= misfit
        return Output(
            summary=summary, tables={"minimum_evolution": length_table(tests)}, trees=trees
        )

    @stage(
        cost=lambda model, study: 0.02 + 4e-3 * len(study.species) + 4e-5 * len(study.species) ** 2,
        label="π compared",
    )
    def sensitivity(self, study: Study, optima: Optima, rng: np.random.Generator) -> Output[None]:
        tree, rate = study.tree, optima.rate
        if tree is None or rate is None or optima.at_bound:
            tree, rate = with_height(caterpillar(max(5, len(study.species))), 300), 0.003
        truth, dated, published = recover_shares(tree, rate, np.linspace(0, 0.8, 5), rng).T
        tables = sensitivity_tables(study, optima.signal)
        tables["pi_estimators"] = {"pi": truth, "dated": dated, "published": published}
        summary = {"pi_as_published": Value(published_share(study.values), "π as published")}
        return Output(summary=summary, tables=tables)
