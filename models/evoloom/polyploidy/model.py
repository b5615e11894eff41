"""The `polyploid-loss` model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from evoloom import LIVE, InputError, Model, Output, Value, stage
from evoloom import parameters as p
from evoloom.core.arrays import Ints
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress, portion
from evoloom.polyploidy import tables
from evoloom.polyploidy.ladder import (
    bootstrap_p,
    bootstrap_ratios,
    fit_ladder,
    likelihood_ratio,
    profile,
)
from evoloom.polyploidy.likelihood import History, LossFit, LossLikelihood, intervals
from evoloom.polyploidy.loss import (
    TESTS,
    LossModel,
    duplication_model,
    nested_models,
    triplication_model,
)
from evoloom.polyploidy.orthology import infer_orthology, posterior_text
from evoloom.polyploidy.phases import check_states
from evoloom.polyploidy.pillars import (
    GeneOrder,
    Pillars,
    assemble,
    gene_order_text,
    pillar_text,
    read_gene_order,
    read_pillars,
)
from evoloom.polyploidy.point_files import SpeciesTree, read_loss_model, read_species_tree
from evoloom.polyploidy.simulate import Genomes, simulate_genomes
from evoloom.polyploidy.tracks import Tracks
from evoloom.trees import balanced, parse_newick, reorder_tips, subset

RATES = ("bias", "fixation", "convergence", "switching", "second_loss", "keep_13", "keep_23")
MAX_SECONDS = 7200
_BRASSICEAE = ("rapa", "oleracea", "sinapis", "crambe")
_YEASTS = ("cerevisiae", "uvarum", "glabrata", "castellii", "polyspora")


@dataclass(frozen=True, eq=False)
class Sample:
    """Tracks, the history from which to start or at which to evaluate, and any truth."""

    tracks: Tracks
    history: History
    subgenomes: Ints | None = None

    def seconds(self, gradients: float) -> float:
        pillars, genomes, ploidy = self.tracks.copy.shape
        cells = pillars * check_states(genomes, ploidy)
        return gradients * (
            1e-3 + 2e-7 * pillars + 1e-9 * cells * (6 + genomes * (ploidy - 1) ** 2)
        )


def _simulates(model: Any, ploidy: int) -> bool:
    """Whether the rate sliders for this ploidy are in use."""
    if model.loss_model is not None:
        return False
    return model.ploidy == ploidy if model.pillars is None else not model.fit


def simulated_files(genomes: Genomes) -> dict[str, Any]:
    """Simulated genomes as POInT's pillar and gene-order files."""

    names = genomes.tracks.genomes
    return {"pillars.txt": partial(_simulated_text, genomes, None)} | {
        f"order-{name}.txt": partial(_simulated_text, genomes, g) for g, name in enumerate(names)
    }


def _simulated_text(genomes: Genomes, genome: int | None) -> str:
    places, names = genomes.places, genomes.tracks.genomes
    genes = np.where(
        places >= 0, np.char.add("g", np.arange(places.size).astype(str)).reshape(places.shape), ""
    )
    if genome is None:
        return pillar_text(names, genes)
    return gene_order_text(names[genome], genes[:, genome], places[:, genome])


class PolyploidLoss(Model):
    """Gene loss after a whole-genome duplication or triplication, after POInT."""

    pillars = p.data(
        "Pillars", read_pillars, kind="pillars", doc="POInT's pillar file or YGOB's table."
    )
    gene_orders = p.data(
        "Gene orders",
        read_gene_order,
        kind="gene-order",
        many=True,
        shown=lambda m: m.pillars is not None,
        doc="One file for each genome to analyse.",
    )
    tree = p.data(
        "Species tree",
        read_species_tree,
        kind="point-tree tree",
        shown=lambda m: m.pillars is not None,
        doc="Rooted; the root's length is the stem.",
    )
    newick = p.text(
        "", "Or type the tree", shown=lambda m: m.pillars is not None and m.tree is None
    )
    ploidy = p.choice(2, "Event", {2: "Duplication", 3: "Triplication"}, simulation=True)
    bias = p.number(
        0.7,
        "Fractionation bias",
        symbol="ε",
        soft=(0.05, 1),
        bounds=(1e-3, 1),
        truth=True,
        shown=lambda m: _simulates(m, 2),
        doc="How often subgenome 2 keeps the gene, relative to subgenome 1.",
    )
    fixation = p.number(
        0.15,
        "Fixation",
        symbol="γ",
        soft=(0, 1),
        bounds=(0, 100),
        truth=True,
        shown=lambda m: _simulates(m, 2),
        doc="The rate at which a pair becomes permanent.",
    )
    second_loss = p.number(
        0.6,
        "Second loss",
        symbol="σ",
        soft=(0.05, 3),
        bounds=(1e-3, 100),
        truth=True,
        shown=lambda m: _simulates(m, 3),
        doc="The rate from two copies to each single one.",
    )
    keep_13 = p.number(
        0.7,
        "Keeping 1 and 3",
        symbol="f₁₃",
        soft=(0.05, 1),
        bounds=(1e-3, 1),
        truth=True,
        shown=lambda m: _simulates(m, 3),
        doc="Relative to keeping 1 and 2.",
    )
    keep_23 = p.number(
        0.5,
        "Keeping 2 and 3",
        symbol="f₂₃",
        soft=(0.05, 1),
        bounds=(1e-3, 1),
        truth=True,
        shown=lambda m: _simulates(m, 3),
        doc="Relative to keeping 1 and 3.",
    )
    branch = p.number(
        0.3,
        "Branch length",
        symbol="αt",
        soft=(0.02, 3),
        bounds=(1e-3, 20),
        log=True,
        truth=True,
        shown=lambda m: m.pillars is None or not m.fit,
        doc="Of every simulated branch, and of any that a tree leaves without one.",
    )
    genomes = p.integer(4, "Genomes", bounds=(2, 12), soft=(2, 10), simulation=True)
    convergence = p.number(
        0,
        "Convergent loss",
        symbol="δ",
        soft=(0, 1),
        bounds=(0, 100),
        truth=True,
        advanced=True,
        shown=lambda m: _simulates(m, 2),
        doc="The rate at which a pair's outcome is decided before the loss.",
    )
    switching = p.number(
        0.002,
        "Track switching",
        symbol="θ",
        soft=(1e-4, 0.5),
        bounds=(1e-9, 0.5),
        log=True,
        truth=True,
        advanced=True,
        shown=lambda m: _simulates(m, 2) or _simulates(m, 3),
        doc="The chance that linked neighbours belong to different subgenomes.",
    )
    size = p.integer(
        1000,
        "Number of pillars",
        bounds=(10, 200_000),
        soft=(50, 15_000),
        log=True,
        simulation=True,
        advanced=True,
    )
    breaks = p.number(
        0.02,
        "Chance of a break",
        soft=(0, 0.5),
        bounds=(0, 1),
        simulation=True,
        advanced=True,
        doc="For each genome and pillar.",
    )
    fit = p.switch(
        True,
        "Fit rates and branches",
        advanced=True,
        doc="Off: evaluate the values in the files, or the sliders'.",
    )
    fit_convergence = p.switch(
        False,
        "Fit convergent loss too",
        advanced=True,
        shown=lambda m: m.fit and m.loss_model is None,
    )
    loss_model = p.data("POInT model file", read_loss_model, kind="loss-model", advanced=True)
    root_model = p.data(
        "First-step model file",
        read_loss_model,
        kind="root-model",
        advanced=True,
        shown=lambda m: m.loss_model is not None,
        doc="For a hexaploid that formed in two steps.",
    )
    tree_values = p.switch(
        False,
        "Rates from the tree file",
        advanced=True,
        shown=lambda m: m.loss_model is not None,
        doc="Use the fitted values in a POInT tree's comment, not the model file's.",
    )
    ladder = p.switch(
        False, "Test nested models", doc="Fit the built-in models and test them against each other."
    )
    bootstraps = p.integer(
        39,
        "Bootstrap replicates",
        bounds=(0, 9999),
        soft=(0, 199),
        shown=lambda m: m.ladder,
        doc="For each test. The least possible p is 1/(replicates + 1).",
    )
    posteriors = p.switch(False, "Write POInT's posterior file", advanced=True)
    seed = p.seed()

    presets = {
        "No bias": {"bias": 1},
        "Strong bias, tested": {"bias": 0.4, "ladder": True},
        "Broken genomes": {"breaks": 0.3},
        "Triplication": {"ploidy": 3, "genomes": 3, "switching": 0.03},
        "Five yeasts": {
            "pillars": "ygob-pillars",
            "gene_orders": [f"ygob-{name}" for name in _YEASTS],
            "newick": "((((Scerevisiae,Suvarum),Cglabrata),Ncastellii),Vpolyspora);",
        },
        "Brassiceae, as published": {
            "pillars": "brassiceae-pillars",
            "gene_orders": [f"brassiceae-{name}" for name in _BRASSICEAE],
            "tree": "brassiceae-tree",
            "loss_model": "wgt-three-levels",
            "tree_values": True,
            "fit": False,
        },
    }

    def _slider_model(self, ploidy: int) -> LossModel:
        if ploidy == 3:
            return triplication_model(
                (self.second_loss,) * 3, self.keep_13, self.keep_23, self.switching
            )
        return duplication_model(self.bias, self.fixation, self.convergence, self.switching)

    def _history(
        self, genomes: Sequence[str], model: LossModel, species: SpeciesTree, step: LossModel | None
    ) -> History:
        if missing := [name for name in genomes if name not in species.tree.tip_names]:
            raise InputError(
                f"The tree has no tip {missing[0]!r}; it has {', '.join(species.tree.tip_names)}. "
                "Name the genomes alike in both files."
            )
        given = species.tree.replace(length=np.nan_to_num(species.tree.length, nan=self.branch))
        if len(given.children[-1]) != 2 or given.length.min() < 0:
            raise InputError("The species tree must be rooted, with no negative branch. Root it.")
        tree = (reorder_tips if given.n_tips == len(genomes) else subset)(given, genomes)
        stem = given.length[-1] + given.depths()[given.mrca(genomes)]
        tree = tree.replace(length=np.append(tree.length[:-1], stem))
        if model.switching < 0:
            raise InputError("The loss model has no SwitchProb. Is it a first-step model?")
        if step and step.states != model.states:
            raise InputError("The first-step model must list the same states as the loss model.")
        if self.tree_values:
            if not set(species.values) & set(model.parameters):
                raise InputError("The tree file holds none of this model's rates. Switch that off.")
            model, step = (
                model.with_values(species.values),
                step and step.with_values(species.values),
            )
        # Without marks on the tree, the stem has the second parameter set and the rest the first.
        nodes = range(tree.n_nodes)
        sets = [species.sets.get(frozenset(tree.clade(n)), int(n == tree.root)) for n in nodes]
        return History(model, tree, np.array(sets) % model.sets, step)

    @stage(
        "pillars",
        cost=lambda m, pillars: 4e-7 * pillars.genes.size,
        when=lambda m: m.pillars is not None,
        label="linking genes",
    )
    def observed(self, pillars: Pillars, gene_orders: tuple[GeneOrder, ...]) -> Output[Tracks]:
        tracks, notes = assemble(pillars, gene_orders)
        return Output(tracks, notes=notes)

    @stage(
        *RATES,
        "ploidy",
        "branch",
        "genomes",
        "size",
        "breaks",
        "seed",
        "newick",
        "tree_values",
        cost=lambda m, observed: LIVE if observed else 7e-7 * m.size * m.genomes,
    )
    def sample(
        self,
        observed: Tracks | None,
        tree: SpeciesTree | None,
        loss_model: LossModel | None,
        root_model: LossModel | None,
    ) -> Output[Sample]:
        model = loss_model or self._slider_model(observed.ploidy if observed else self.ploidy)
        files = {}
        if observed:
            if not (tree or self.newick.strip()):
                raise InputError(f"Give or type a rooted tree of {', '.join(observed.genomes)}.")
            species = tree or SpeciesTree(parse_newick(self.newick))
            sample = Sample(observed, self._history(observed.genomes, model, species, root_model))
        else:
            check_states(self.genomes, model.ploidy)
            shape, names = (
                balanced(self.genomes),
                [f"Genome_{chr(65 + g)}" for g in range(self.genomes)],
            )
            shape = shape.replace(
                length=shape.length * np.nan, names=names + [""] * (self.genomes - 1)
            )
            history = self._history(names, model, SpeciesTree(shape), root_model)
            made = simulate_genomes(
                history, self.size, self.breaks, np.random.default_rng(self.seed)
            )
            sample = Sample(made.tracks, history, made.tracks.on_tracks(made.subgenome, -1))
            files = simulated_files(made)
        fates = (
            {}
            if observed
            else {f"true_{n}": t for n, t in tables.fate_tables(sample.history).items()}
        )
        return Output(
            sample,
            summary={"pillars": Value(len(sample.tracks), "Pillars")},
            tables={"copies": tables.copy_table(sample.tracks), **fates},
            trees={} if observed else {"true_tree": sample.history.tree},
            files=files,
            choices={"view.first": range(1, len(sample.tracks) + 1)},
        )

    @stage(
        "fit",
        "fit_convergence",
        "loss_model",
        cost=lambda m, sample: sample.seconds(45 if m.fit else 0.4),
        label="fitting",
    )
    def estimate(self, sample: Sample, progress: Progress) -> Output[History]:
        likelihood, start = LossLikelihood(sample.tracks), sample.history
        truth = (
            dict(zip(start.names, start.point, strict=False))
            if sample.subgenomes is not None
            else {}
        )
        if sample.tracks.ploidy == 3:  # the simulation moves whole contigs; the model, single runs
            truth.pop(start.names[start.model.switching], None)
        if not self.fit:
            fit, limits = LossFit(start, likelihood.log_likelihood(start)), None
        else:
            if self.loss_model is None:
                ladder = nested_models(sample.tracks.ploidy)
                name = "all three" if self.fit_convergence else "fixation + bias"
                start = replace(start, model=ladder.get(name) or ladder["three levels"])
            fit = likelihood.fit(start, progress=portion(progress, 0, 0.75))
            limits = intervals(
                fit.history, likelihood.information(fit.history, portion(progress, 0.75, 1))
            )
        history, count = fit.history, len(fit.history.names)
        summary = {"log_likelihood": Value(fit.log_likelihood, "Log-likelihood")}
        rates: dict[str, Any] = {"parameter": history.names, "value": history.point[:count]}
        for index, name in enumerate(history.names):
            if history.free[index]:
                label = (
                    self.field(name).label
                    if name in RATES
                    else name.replace("_", " ").capitalize()
                    if self.loss_model is None
                    else name
                )
                interval = (limits[0][index], limits[1][index]) if limits else None
                summary[name] = Value(
                    history.point[index], label, interval=interval, truth=truth.get(name)
                )
        if limits:
            rates |= {"low": limits[0][:count], "high": limits[1][:count]}
        return Output(
            history,
            summary=summary,
            tables={"rates": rates, "branches": tables.branch_table(history, len(sample.tracks))}
            | tables.fate_tables(history),
            trees={"estimate": history.tree},
            notes=[]
            if fit.converged
            else ["The fit did not converge; treat its values with care."],
        )

    @stage(cost=lambda m, sample: sample.seconds(2) + 3e-6 * sample.tracks.copy.size)
    def orthology(self, sample: Sample, estimate: History) -> Output[None]:
        tracks, found = sample.tracks, infer_orthology(LossLikelihood(sample.tracks), estimate)
        share = 100 * float(np.mean(found.confidence >= 0.9))
        summary = {"confident": Value(share, "Orthology ≥ 90% sure", "% of pillars")}
        if sample.subgenomes is not None:
            inferred = tables.subgenomes_of_tracks(found, tracks.ploidy)
            agree = [
                ((np.array(names)[inferred] == sample.subgenomes) | ~tracks.present).all((1, 2))
                for names in permutations(range(tracks.ploidy))
            ]
            summary["true_orthology"] = Value(
                100 * np.any(agree, 0).mean(), "Orthology right", "% of pillars"
            )
        return Output(
            summary=summary,
            tables=tables.orthology_tables(tracks, found, sample.subgenomes),
            gaps={"phases.true_first_on_track_1": "No gene survives to show the true phase."},
        )

    @stage(
        "posteriors",
        when=lambda m: m.posteriors,
        cost=lambda m, sample: sample.seconds(30),
        label="posterior file",
    )
    def posterior_file(self, sample: Sample, estimate: History) -> Output[None]:
        return Output(
            files={
                "posteriors.txt": partial(
                    str, posterior_text(LossLikelihood(sample.tracks), estimate)
                )
            }
        )

    @stage(
        "ladder",
        when=lambda m: m.ladder,
        cost=lambda m, sample: sample.seconds(350),
        label="nested models",
    )
    def nested(
        self, sample: Sample, estimate: History, progress: Progress
    ) -> Output[dict[str, LossFit]]:
        likelihood = LossLikelihood(sample.tracks)
        fits = fit_ladder(likelihood, estimate.tree, portion(progress, 0, 0.5))
        heights = np.array([fit.log_likelihood for fit in fits.values()])
        sizes = np.array([fit.history.free.sum() for fit in fits.values()])
        aic = 2 * sizes - 2 * heights
        made = {
            "ladder": {
                "model": list(fits),
                "log_likelihood": heights,
                "parameters": sizes,
                "delta_aic": aic - aic.min(),
            }
        }
        if best := fits.get("fixation + bias"):
            centre, step = best.history.point[0], 2.2 / np.sqrt(len(sample.tracks))
            values = np.unique(np.clip(centre + step * np.arange(-4, 5), 0.01, 1))
            along = profile(likelihood, best.history, "bias", values, portion(progress, 0.5, 1))
            made["bias_profile"] = {"bias": values, "fall": along - best.log_likelihood}
        return Output(fits, tables=made)

    @stage(
        "ladder",
        "bootstraps",
        "seed",
        when=lambda m: m.ladder and m.bootstraps > 0,
        cost=lambda m, sample: sample.seconds(120 * m.bootstraps),
    )
    def tests(self, sample: Sample, nested: dict[str, LossFit], progress: Progress) -> Output[None]:
        seconds = sample.seconds(120 * self.bootstraps)
        check_limit(
            seconds, MAX_SECONDS, "Seconds for the bootstrap", "Use fewer replicates, or 0."
        )
        likelihood, tests = LossLikelihood(sample.tracks), TESTS[sample.tracks.ploidy]
        streams, rows = np.random.default_rng([self.seed, 1]).spawn(len(tests)), []
        for number, (term, without, within) in enumerate(tests):
            report = portion(progress, number / len(tests), (number + 1) / len(tests))
            pair = nested[without], nested[within]
            ratios = bootstrap_ratios(likelihood, *pair, self.bootstraps, streams[number], report)
            observed = likelihood_ratio(*pair)
            rows.append(
                (term, without, observed, np.quantile(ratios, 0.95), bootstrap_p(observed, ratios))
            )
        columns = ("term", "null_model", "likelihood_ratio", "null_95th_percentile", "p")
        return Output(
            summary={
                f"p_{row[0].replace(' ', '_')}": Value(row[-1], f"p for {row[0]}") for row in rows
            },
            tables={"tests": dict(zip(columns, zip(*rows, strict=True), strict=True))},
        )
