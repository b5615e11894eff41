"""The `polyploid-loss` model."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evoloom import LIVE, InputError, Output, Value, stage
from evoloom.core.arrays import Ints
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress, portion
from evoloom.polyploidy.ladder import bootstrap_tests, fit_ladder, profile
from evoloom.polyploidy.likelihood import History, LossFit, LossLikelihood, intervals
from evoloom.polyploidy.loss import LossModel, nested_models
from evoloom.polyploidy.models import polyploid_loss_report as report
from evoloom.polyploidy.models._settings import LossSettings
from evoloom.polyploidy.orthology import infer_orthology, posterior_text
from evoloom.polyploidy.phases import check_states
from evoloom.polyploidy.pillars import GeneOrder, Pillars, assemble
from evoloom.polyploidy.point_files import SpeciesTree
from evoloom.polyploidy.simulate import simulate_genomes, simulated_files
from evoloom.polyploidy.species import history_on_tree
from evoloom.polyploidy.tracks import Tracks
from evoloom.trees import Tree, balanced, parse_newick

MAX_SECONDS = 7200
_ALONE = (
    "One genome cannot tell pairs that are kept for good from pairs that are not yet lost. So the "
    "built-in model is fitted without fixation, and nested models are not tested."
)


@dataclass(frozen=True, eq=False)
class Sample:
    """Tracks, the history from which to start or at which to evaluate, and any truth."""

    tracks: Tracks
    history: History
    subgenomes: Ints | None = None

    @property
    def is_one_genome(self) -> bool:
        return len(self.tracks.genomes) == 1

    def seconds(self, gradients: float) -> float:
        pillars, genomes, ploidy = self.tracks.copy.shape
        cells = pillars * check_states(genomes, ploidy)
        return gradients * (
            1e-3 + 2e-7 * pillars + 1e-9 * cells * (6 + genomes * (ploidy - 1) ** 2)
        )


def _sample_output(sample: Sample) -> Output[Sample]:
    return Output(
        sample,
        summary={"pillars": Value(len(sample.tracks), "Pillars")},
        tables={"copies": report.copy_table(sample.tracks)},
        choices={"view.first": range(1, len(sample.tracks) + 1)},
    )


class PolyploidLoss(LossSettings):
    """Which copies does a polyploid lose, and does one parent's genome lose more?

    The model is POInT's. The work is done by `assemble`, `LossLikelihood`, `infer_orthology`,
    `fit_ladder` and `bootstrap_tests`, and without data by `simulate_genomes`.

    Examples
    --------
    >>> round(PolyploidLoss(bias=0.5, genomes=3).run().summary["bias"], 1)
    0.5
    """

    @stage(
        with_data=True, cost=lambda model, pillars: 4e-7 * pillars.genes.size, label="linking genes"
    )
    def observed(
        self, pillars: Pillars, gene_orders: tuple[list[GeneOrder], ...]
    ) -> Output[Tracks]:
        tracks, notes = assemble(pillars, [order for given in gene_orders for order in given])
        used = {"Genomes": ", ".join(tracks.genomes)}
        return Output(tracks, notes=notes, reading={"gene_orders": used})

    @stage(cost=LIVE)
    def sample(
        self,
        observed: Tracks,
        tree: SpeciesTree | None,
        loss_model: LossModel | None,
        root_model: LossModel | None,
    ) -> Output[Sample]:
        if len(observed.genomes) == 1 and not tree:
            tree = SpeciesTree(Tree.from_parents([-1], names=observed.genomes))
        if not (tree or self.newick.strip()):
            raise InputError(f"Give or type a rooted tree of {', '.join(observed.genomes)}.")
        species = tree or SpeciesTree(parse_newick(self.newick))
        model = loss_model or self._slider_model(observed.ploidy)
        history = history_on_tree(
            observed.genomes, model, species, root_model, self.branch, self.tree_values
        )
        return _sample_output(Sample(observed, history))

    @stage(simulates="sample", cost=lambda model: 7e-7 * model.size * model.genomes, label="sample")
    def simulate(
        self, loss_model: LossModel | None, root_model: LossModel | None, rng: np.random.Generator
    ) -> Output[Sample]:
        model = loss_model or self._slider_model(self.ploidy)
        check_states(self.genomes, model.ploidy)
        names = [f"Genome_{chr(65 + g)}" for g in range(self.genomes)]
        species = SpeciesTree(Tree.from_parents(balanced(self.genomes).parent, names=names))
        history = history_on_tree(names, model, species, root_model, self.branch, self.tree_values)
        made = simulate_genomes(history, self.size, self.breaks, rng)
        truth = dict(zip(history.names, history.point, strict=False))
        if model.ploidy == 3:  # the simulation moves whole contigs; the model, single runs
            del truth[history.names[model.switching]]
        output = _sample_output(
            Sample(made.tracks, history, made.tracks.on_tracks(made.subgenome, -1))
        )
        fates = {f"true_{name}": table for name, table in report.fate_tables(history).items()}
        return replace(
            output,
            tables={**output.tables, **fates},
            trees={"true_tree": history.tree},
            files=simulated_files(made),
            truth=truth,
        )

    def _label(self, rate: str) -> str:
        if self.loss_model is not None:
            return rate
        if rate in self.fields():
            return self.field(rate).label
        return rate.replace("to_single", "from two copies to only").replace("_", " ").capitalize()

    @stage(
        cost=lambda model, sample: sample.seconds(
            max(32, 5.5 * len(sample.tracks.genomes)) if model.fit else 0.4
        ),
        label="fitting",
    )
    def estimate(self, sample: Sample, progress: Progress) -> Output[LossFit]:
        likelihood, start = LossLikelihood(sample.tracks), sample.history
        if not self.fit:
            fit = LossFit(start, likelihood.log_likelihood(start))
        else:
            if self.loss_model is None:
                ladder = nested_models(sample.tracks.ploidy)
                name = "all three" if self.fit_convergence else "fixation + bias"
                start = replace(start, model=ladder.get(name) or ladder["three levels"])
                if sample.is_one_genome and sample.tracks.ploidy == 2:
                    start = replace(start, model=ladder["bias"])
            fit = likelihood.fit(start, progress=progress)
        output = report.estimate_output(fit, len(sample.tracks), self._label)
        return replace(output, notes=[*output.notes, _ALONE]) if sample.is_one_genome else output

    @stage(
        when=lambda model: model.fit,
        cost=lambda model, sample: sample.seconds(max(13, 2 * len(sample.tracks.genomes))),
        label="intervals",
    )
    def limits(self, sample: Sample, estimate: LossFit, progress: Progress) -> Output[None]:
        history = estimate.history
        information = LossLikelihood(sample.tracks).information(history, progress)
        return report.rates_output(history, intervals(history, information), self._label)

    @stage(cost=lambda model, sample: sample.seconds(2) + 3e-6 * sample.tracks.copy.size)
    def orthology(self, sample: Sample, estimate: LossFit) -> Output[None]:
        found = infer_orthology(LossLikelihood(sample.tracks), estimate.history)
        return report.orthology_output(sample.tracks, found, sample.subgenomes)

    @stage(
        when=lambda model: model.posteriors,
        cost=lambda model, sample: sample.seconds(30),
        label="posterior file",
    )
    def posterior_file(self, sample: Sample, estimate: LossFit) -> Output[None]:
        text = posterior_text(LossLikelihood(sample.tracks), estimate.history)
        return Output(files={"posteriors.txt": partial(str, text)})

    @stage(
        when=lambda model, sample: model.ladder and not sample.is_one_genome,
        cost=lambda model, sample: sample.seconds(350),
        label="nested models",
    )
    def nested(
        self, sample: Sample, estimate: LossFit, progress: Progress
    ) -> Output[dict[str, LossFit]]:
        likelihood = LossLikelihood(sample.tracks)
        fits = fit_ladder(likelihood, estimate.history.tree, portion(progress, 0, 0.5))
        tables = {"ladder": report.ladder_table(fits)}
        if best := fits.get("fixation + bias"):
            centre, step = best.history.point[0], 2.2 / np.sqrt(len(sample.tracks))
            values = np.unique(np.clip(centre + step * np.arange(-4, 5), 0.01, 1))
            along = profile(likelihood, best.history, "bias", values, portion(progress, 0.5, 1))
            tables["bias_profile"] = {"bias": values, "fall": along - best.log_likelihood}
        notes = [
            f"The model “{name}” did not converge." for name in fits if not fits[name].converged
        ]
        return Output(fits, tables=tables, notes=notes)

    @stage(
        when=lambda model, nested: nested is not None and model.bootstraps > 0,
        cost=lambda model, sample: sample.seconds(120 * model.bootstraps),
    )
    def tests(
        self,
        sample: Sample,
        nested: dict[str, LossFit],
        rng: np.random.Generator,
        progress: Progress,
    ) -> Output[None]:
        seconds, remedy = sample.seconds(120 * self.bootstraps), "Use fewer replicates, or 0."
        check_limit(seconds, MAX_SECONDS, "Seconds for the bootstrap", remedy)
        likelihood = LossLikelihood(sample.tracks)
        found = bootstrap_tests(
            likelihood, nested, self.bootstraps, rng, self.independent_losses, progress
        )
        return report.tests_output(found, self.bootstraps)
