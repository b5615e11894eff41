"""What each method makes of a simulated genome, as parts of a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evoloom import expression, ks, polyploidy
from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.expression import (
    FATES,
    cdrom_classify,
    cdrom_cutoff,
    classify_fates,
    simulate_single_copy,
)
from evoloom.expression.fates.cdrom import cdrom_distances, profile_distance
from evoloom.expression.fates.triplets import OFFSET
from evoloom.expression.models.duplicate_fate_report import Calls, comparison_tables
from evoloom.families import reconcile
from evoloom.families.history import WGD
from evoloom.families.parsimony import with_losses
from evoloom.genome import comparisons
from evoloom.genome.duplicates import TISSUES, Paranome, express_duplicates, paranome_of
from evoloom.genome.history import FOCAL, OUTGROUP, Genome, dated_species
from evoloom.genome.sequences import CODE, ORTHOLOGS, Evolution, corrected_ks
from evoloom.io.writers import csv_text
from evoloom.ks.models import ks_mixture_report as ks_tables
from evoloom.ks.models._shared import stacked
from evoloom.paralogs.frames import fasta
from evoloom.paralogs.pairwise import PairFit
from evoloom.polyploidy.ladder import profile_interval
from evoloom.polyploidy.likelihood import LossLikelihood, intervals
from evoloom.polyploidy.models import polyploid_loss_report as pillar_tables
from evoloom.polyploidy.pillars import gene_order_text, pillar_text
from evoloom.retention import Hazard, compare_hazards, supported
from evoloom.retention.age_fit import FEWEST_AGES
from evoloom.retention.models._shared import evidence_notes, fitted_curves, sample_output
from evoloom.trees import Tree, robinson_foulds, root_on, subset

WINDOW = (0.01, 1.7)  # ends short of the oldest duplications, so their edge is no peak
_VERDICT = "Loss, taking births as steady"
_BARS = 60  # fixed, so that the bins stay in place while a slider moves
_CONCATENATED, _FEWEST_PILLARS = 100, 50
_HIGHEST = {"bias": 1.0, "fixation": 10.0}
_WIDE = 1.5  # the ratio of an interval's ends
_MOST_POINTS, _BOOTSTRAPS = 1500, 100


def _origins(genome: Genome, segments: Ints) -> Any:
    return np.where(genome.families.event[segments] == WGD, "WGD", "Small-scale")


def true_ages(genome: Genome) -> dict[str, Any]:
    """The histogram of the duplications that the focal species still shows, by origin."""
    found, edges = genome.duplications(), np.linspace(0, 2, 41)
    kinds = ["Small-scale", "WGD"][: 1 + bool(genome.wgd_ages)]
    ages, origins = genome.age(found) + 1e-5, _origins(genome, found)
    counts = np.array([np.histogram(ages[origins == kind], edges)[0] for kind in kinds])
    return stacked("origin", kinds, left=edges[:-1], right=edges[1:], count=counts)


@dataclass(frozen=True, eq=False)
class Sampled:
    """What the key numbers need of a genome's sequences, and the means to make any of them."""

    evolve: Evolution
    counted: Floats  # the Ks of each pair of paralogs
    orthologs: PairFit
    single_copy: Array


def sample_sequences(genome: Genome, evolve: Evolution) -> Sampled:
    pairs = genome.paralog_pairs()
    needed = pairs, genome.orthologs(ORTHOLOGS), genome.single_copies(_CONCATENATED)
    sequences = evolve(genome, np.concatenate(needed, axis=None))
    counted, single_copy = sequences.counted_ks(pairs), sequences.single_copy(_CONCATENATED)
    return Sampled(evolve, counted, sequences.fit_orthologs(), single_copy)


def paranome(
    genome: Genome, sampled: Sampled, estimator: str, progress: Progress
) -> Output[Paranome]:
    """The Ks of every pair, beside the true ages of a sample."""
    genes, values, orthologs = genome.paralog_pairs(), sampled.counted, sampled.orthologs
    if estimator == "likelihood":
        values = sampled.evolve(genome, genes).ks(genes, estimator, orthologs, progress)
    elif estimator == "corrected":
        values = corrected_ks(values, orthologs)
    shown = np.flatnonzero(np.isfinite(values))[:_MOST_POINTS]
    parted = genome.common_ancestors(genes[:, shown])
    order = np.argsort(_origins(genome, parted), kind="stable")
    return Output(
        paranome_of(genome, genes, values, orthologs.ks),
        summary={
            "pairs": Value(values.size, "Pairs of paralogs"),
            "outgroup_ks": Value(orthologs.ks, "Ks to the outgroup"),
        },
        tables={
            "true_pairs": {
                "age": genome.age(parted)[order],
                "ks": values[shown][order],
                "origin": _origins(genome, parted)[order],
            }
        },
    )


@dataclass(frozen=True, eq=False)
class Peaks:
    histogram: ks.Histogram
    detection: ks.Detection


def ks_peaks(
    found: Paranome, true: Sequence[float], rng: np.random.Generator
) -> Output[Peaks | None]:
    """Count the WGDs, and date each by the median of its peak."""
    selected = ks.select_duplications(found.pairs, WINDOW)
    histogram = ks.ks_histogram(selected.ks, selected.weights, WINDOW)
    if histogram.total < FEWEST_AGES:
        return Output(
            summary={"wgd_count": Value(None, "WGDs found")},
            notes=[f"Too few duplicates survive in {FOCAL} to look for Ks peaks."],
        )
    detection = ks.detect_wgds(histogram)
    spreads = ks.age_intervals(detection, selected, _BOOTSTRAPS, rng)
    summary = {"wgd_count": ks_tables.wgd_count(detection)}
    for number, (wgd, ends) in enumerate(zip(detection.wgds, spreads, strict=True), 1):
        truth = true[number - 1] if len(true) == len(spreads) else None
        # Estimates of Ks have a bias of their own, which is as large as this interval.
        summary[f"wgd_{number}_ks"] = Value(
            wgd.median, f"Age of WGD {number}", "Ks", tuple(ends), truth=truth,
            interval_label="from sampling alone",
        )  # fmt: skip
    notes = ks_tables.bump_notes(detection)
    return Output(Peaks(histogram, detection), summary=summary, notes=notes)


def ks_curves(peaks: Peaks) -> Output[None]:
    fit = ks.choose_mixture(ks.fit_mixtures(peaks.histogram), peaks.detection)
    parts, total = ks_tables.curves(fit, ks_tables.component_names(fit, peaks.detection))
    bars = ks_tables.bars(ks_tables.display_bins(peaks.histogram, _BARS))
    return Output(tables={"histogram": bars, "curves": parts, "total": total})


def fitted_hazard(
    found: Paranome, codons: int, oldest: float, hazard: Hazard, progress: Progress
) -> Output[None]:
    """The `retention` page's comparison of laws, on the estimated ages up to `oldest`."""
    sampled = sample_output(found.smoothed(codons), (WINDOW[0], oldest), 1.0)
    sample, age = sampled.value, np.linspace(WINDOW[0], oldest, 100)
    assert sample is not None
    tables = {**sampled.tables, "true_curve": {"age": age, "hazard": hazard.rate(age)}}
    inside = sample.weights[(sample.ks >= sample.window[0]) & (sample.ks <= sample.window[1])].sum()
    too_few = "Too few young duplicates survive to fit a law of loss."
    objection = too_few if inside < FEWEST_AGES else sample.objection()
    if objection:
        summary = {"mechanism": Value(None, _VERDICT)}
        return Output(summary=summary, tables=tables, notes=[objection])
    fits = compare_hazards(sample.ages(), progress=progress)
    best, evidence = fitted_curves(supported(fits)[:1]), sample.evidence(fits)
    return Output(
        summary={"mechanism": Value(evidence.verdict, _VERDICT)},
        notes=[] if evidence.names_loss else evidence_notes(evidence),
        tables=tables
        | {
            "fitted": best,
            "best_fit": best,
            "comparison": {
                "model": [fit.candidate.label for fit in fits],
                "parameters": [len(fit.parameters) for fit in fits],
                "delta_aic": [fit.aic - fits[0].aic for fit in fits],
            },
        },
    )


def duplicate_fates(
    genome: Genome,
    found: Paranome,
    hazard: Hazard,
    fate: str,
    noise: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Output[None]:
    """What two classifiers make of the expression of the focal species' pairs."""
    expressed = express_duplicates(genome, found, hazard, fate, noise, rng)
    if expressed is None:
        return Output(notes=["Too few pairs have a single-copy outgroup to study their fates."])
    rows, fates, triplets = expressed
    single = 10 ** simulate_single_copy(1000, TISSUES, rng, noise)
    cutoff = cdrom_cutoff(profile_distance(single[:, 0], single[:, 1]))
    calls = {
        "marginal": Calls(classify_fates(triplets, noise, progress=progress).fates),
        "cdrom": Calls(cdrom_classify(cdrom_distances(triplets.raw), cutoff)),
    }
    names = genome.names_of(found.genes[0, rows])
    compared = comparison_tables(names, triplets, calls, "marginal", 0)
    tables = {name: compared[name] for name in ("fates", "counts")}
    tables["true_counts"] = {
        "fate": np.array(FATES),
        "duplicates": np.bincount(fates, minlength=len(FATES)),
    }
    tables["true_by_age"] = compared["true_by_age"]
    ones = np.ones(rows.size)
    return Output(
        summary={
            f"true_accuracy_{name}": Value(100 * np.mean(calls[name].fates == fates), label, "%")
            for name, label in (("marginal", "Fates right"), ("cdrom", "Fates right by CDROM"))
        },
        tables=tables,
        files={
            "duplicates.csv": partial(
                _cloud_text, {"TPC": triplets.ages, "TPCA": ones}, "PCA", triplets.raw
            ),
            "single-copy.csv": partial(_cloud_text, {}, "12", single),
        },
    )


def _cloud_text(ages: dict[str, Floats], copies: str, raw: Floats) -> str:
    """CLOUD's layout. Its reader adds `OFFSET` before taking logs."""
    columns = {
        f"e{copy}{tissue + 1}": np.maximum(raw[:, index, tissue] - OFFSET, 0)
        for index, copy in enumerate(copies)
        for tissue in range(TISSUES)
    }
    return csv_text(ages | columns)


def _against(estimate: Tree, truth: Tree, name: str, label: str) -> Output[None]:
    missed = Value(robinson_foulds(truth, estimate) // 2, label)
    rooted = root_on(estimate, [OUTGROUP])
    scaled = truth.replace(length=truth.length * rooted.depths().max() / truth.depths().max())
    return Output(
        summary={f"{name}_splits_missed": missed},
        trees={f"{name}_tree": rooted, f"species_scaled_to_{name}": scaled},
    )


def sequence_tree(tree: Tree, states: Array) -> Output[None]:
    """Neighbour joining on the single-copy families, end to end."""
    if not states.size:
        return Output(
            notes=["No family has one gene in every species, so there is no species tree."]
        )
    estimate = comparisons.joined_tree(
        dict(zip(tree.tip_names, map(CODE.spell, states), strict=True))
    )
    return replace(
        _against(estimate, tree, "sequence", "Species splits missed"),
        files={"single-copy.fasta": partial(fasta, tree.tip_names, states, CODE)},
    )


def expression_tree(tree: Tree, genes: int, rate: float, rng: np.random.Generator) -> Output[None]:
    """Each family's total expression under stabilising selection, and the tree that it gives."""
    genome = expression.Transcriptome(genes, noise_share=0.02)
    values = expression.simulate_expression(tree, rate, rng, genome).values
    distances = expression.ExpressionDistances(values, "constant-mu")
    estimate = expression.bootstrap_tree(distances, tree.tip_names, 100, rng)
    return replace(
        _against(estimate, tree, "expression", "Missed by expression"),
        files={"expression.csv": partial(_expression_text, tree.tip_names, values)},
    )


def _expression_text(species: Sequence[str], values: Floats) -> str:
    names = np.char.add("family", np.arange(1, len(values) + 1).astype(str))
    return csv_text({"gene": names, **dict(zip(species, values.T, strict=True))})


def one_gene_tree(genome: Genome, evolve: Evolution, family: int) -> Output[None]:
    """One family's tree from its sequences, reconciled with the species tree but not its WGDs."""
    species, members = dated_species(genome.tree), genome.members(family)
    size = members.size
    if not 3 <= size <= comparisons.LARGEST_FAMILY:
        return Output(
            notes=[f"Gene trees are built for 3 to {comparisons.LARGEST_FAMILY} genes, not {size}."]
        )
    sequences = evolve(genome, members)
    genes = comparisons.gene_tree(sequences.alignment(family), species)
    return Output(
        tables={"parsimony": with_losses(reconcile(genes, species), species).table()},
        trees={"genes": genes.tree},
        files={
            "family.fasta": partial(
                fasta, genome.names_of(members).tolist(), sequences.states, CODE
            )
        },
    )


def gene_trees(genome: Genome, evolve: Evolution, progress: Progress) -> Output[None]:
    """Duplications that parsimony finds in estimated and in true trees, and those that happened."""
    families = comparisons.tree_families(genome)
    if not families.size:
        return Output(notes=["No family is of a size for a gene tree."])
    sequences = evolve(genome, np.flatnonzero(np.isin(genome.family, families)))
    trees, counts = comparisons.count_duplications(sequences, families, progress)
    means = counts.mean(axis=0)
    kinds = ["Happened", "Both sides survive", "Seen in true trees", "Seen in estimated trees"]
    return Output(
        summary={"duplications": Value(means[3], "Duplications a family", truth=means[1])},
        tables={
            "true_events": {"kind": kinds, "duplications": means},
            "gene_trees": {
                "family": families + 1,
                "genes": genome.copy_numbers[families].sum(axis=1),
                "duplications": counts[:, 3],
                "true_duplications": counts[:, 1],
            },
        },
        files={"gene-trees.nwk": partial(_newicks, trees)},
    )


def _newicks(trees: list[Tree]) -> str:
    return "".join(tree.newick(6) + "\n" for tree in trees)


def polyploid_loss(genome: Genome, rng: np.random.Generator, progress: Progress) -> Output[None]:
    """POInT's model, fitted to the genomes that share the youngest WGD."""
    tips = comparisons.polyploid_species(genome.families.species)
    names = tuple(genome.tree.names[tip] for tip in tips)
    if len(names) < 2 or len(pillars := comparisons.pillars_of(genome)) < _FEWEST_PILLARS:
        why = f"Polyploid loss needs a WGD in two species, with {_FEWEST_PILLARS} pillars."
        return Output(notes=[why] if names else [])
    places, genes, subgenome = comparisons.lay_out(genome, pillars, rng)
    tracks = polyploidy.build_tracks(names, places, genes)
    tree = subset(genome.tree, names)
    tree = tree.replace(length=np.full(tree.n_nodes, 0.3))
    likelihood = LossLikelihood(tracks)
    start = polyploidy.History(polyploidy.duplication_model().holding(convergence=0), tree)
    fit = likelihood.fit(start, progress=progress)
    best = fit.history
    information = likelihood.information(best)
    lows, highs = intervals(best, information)

    def estimate(name: str, label: str) -> Value:
        k, searched = best.names.index(name), (0, _HIGHEST[name])
        value, ends = min(best.point[k], searched[1]), (lows[k], highs[k])
        if (
            highs[k] > _WIDE * lows[k]
        ):  # the curvature at the maximum is then no guide to the limits
            ends = profile_interval(likelihood, best, name, _HIGHEST[name])
        return Value(value, label, "", ends, searched=searched)

    orthology = polyploidy.infer_orthology(likelihood, fit.history)
    written = genes.astype(bytes)  # a quarter of the size
    return Output(
        summary={
            "bias": estimate("bias", "Fractionation bias"),
            "fixation": estimate("fixation", "Fixation"),
        },
        tables={
            "copies": pillar_tables.copy_table(tracks),
            **pillar_tables.orthology_tables(tracks, orthology, tracks.on_tracks(subgenome, -1)),
        },
        gaps={"phases.true_first_on_track_1": "The genes that survive do not tell."},
        trees={"polyploids": fit.history.tree},
        notes=[] if fit.converged else ["The fit of polyploid loss did not converge."],
        files={
            "pillars.txt": partial(_pillar_text, names, written),
            **{
                f"order-{name}.txt": partial(
                    _order_text, name, written, g, places[:, g].astype(np.int32)
                )
                for g, name in enumerate(names)
            },
        },
    )


def _pillar_text(genomes: Sequence[str], genes: Array) -> str:
    return pillar_text(genomes, genes.astype(str))


def _order_text(name: str, genes: Array, genome: int, places: Ints) -> str:
    return gene_order_text(name, genes[:, genome].astype(str), places)
