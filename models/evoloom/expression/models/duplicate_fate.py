"""The `duplicate-fate` model: what became of each duplicate's expression?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.core.model import Model
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.sources import Published
from evoloom.core.stages import LONG, stage
from evoloom.expression.fates import readers
from evoloom.expression.fates.cdrom import (
    CUTOFF_RULES,
    cdrom_classify,
    cdrom_cutoff,
    cdrom_distances,
    profile_distance,
)
from evoloom.expression.fates.marginal import classify_fates
from evoloom.expression.fates.network import CloudNetwork, cache_file, cached_network
from evoloom.expression.fates.triplets import (
    MAX_TISSUES,
    MAX_TRIPLETS,
    UNCLASSIFIED,
    Triplets,
    simulate_single_copy,
    simulate_triplets,
)
from evoloom.expression.models.base import find_gene
from evoloom.expression.models.fate_tables import (
    CLASSIFIERS,
    Calls,
    cdrom_tables,
    comparison_tables,
    fate_summary,
    history_tables,
    parameter_table,
)

_DROSOPHILA = {
    "data": Published("drosophila-duplicates"),
    "single_copy": Published("drosophila-single-copy"),
}


@dataclass(frozen=True, eq=False)
class Sample:
    """Named triplets, and the (pairs, 2, tissues) raw values of single-copy orthologues."""

    names: Array
    triplets: Triplets
    single_copy: Floats | None


def _has_data(model: DuplicateFate) -> bool:
    return model.data is not None


def _marginal_seconds(model: DuplicateFate, sample: Sample) -> float:
    zeros, cells = sample.triplets.zeros, sample.triplets.values[:, 0].size
    censored = 0 if zeros is None or not model.censor else int(zeros.any(axis=1).sum())
    return 9e-5 * (cells + 6 * min(cells, 1200) * (model.assumed_noise is None)) + 0.0015 * censored


class DuplicateFate(Model):
    """Did a duplicate keep its expression, gain a new one, or share out the old?"""

    data = p.data(
        "Duplicates",
        readers.read_duplicates,
        kind="duplicates",
        doc="CLOUD's table of ages and expression, or CDROM's parent, child and outgroup genes.",
    )
    single_copy = p.data(
        "Single-copy genes",
        readers.read_single_copy,
        kind="single-copy",
        shown=_has_data,
        doc="Pairs of orthologues, which set CDROM's cutoff.",
    )
    expression = p.data(
        "Own expression",
        readers.read_profiles,
        kind="tissue-profiles",
        shown=_has_data,
        advanced=True,
        doc="For CDROM's files: the species that has the duplicates.",
    )
    outgroup_expression = p.data(
        "Outgroup's expression",
        readers.read_profiles,
        kind="tissue-profiles",
        shown=_has_data,
        advanced=True,
        doc="For CDROM's files: the species that has one copy.",
    )
    classifier = p.choice("marginal", "Classifier", CLASSIFIERS)
    gene = p.name("Duplicate", doc="Type a name, or click a point or a row.")
    cutoff = p.optional(
        "CDROM's cutoff",
        soft=(0, 1.414),
        bounds=(0, None),
        doc="A copy beyond this distance has diverged. By default single-copy genes set it.",
    )
    noise = p.number(
        0.1,
        "Measurement noise",
        soft=(0, 0.6),
        bounds=(0, 5),
        unit="log₁₀",
        simulation=True,
        truth=True,
    )
    tissues = p.integer(6, "Tissues", bounds=(1, MAX_TISSUES), soft=(2, 12), simulation=True)
    triplets = p.integer(
        300,
        "Duplicates",
        bounds=(5, MAX_TRIPLETS),
        soft=(50, 5000),
        log=True,
        simulation=True,
        advanced=True,
    )
    zero_below = p.optional(
        "Reads as zero below",
        soft=(-4, 0),
        bounds=(-4, 2),
        none="never",
        unit="log₁₀",
        simulation=True,
        advanced=True,
    )
    age = p.number(
        0.5,
        "Age, if not given",
        soft=(0.01, 1),
        bounds=(0.001, 1),
        shown=_has_data,
        advanced=True,
        doc="The duplications' age over the outgroup's, for files that have no ages.",
    )
    assumed_noise = p.optional(
        "Assumed noise", soft=(0, 0.6), bounds=(0, 5), none="estimated", unit="log₁₀", advanced=True
    )
    censor = p.switch(
        True, "Zeros are censored", advanced=True, doc="A zero only means “too low to measure”."
    )
    cutoff_rule = p.choice("half-iqr", "Cutoff rule", CUTOFF_RULES, advanced=True)
    relative = p.switch(
        True, "Relative profiles", advanced=True, doc="CDROM scales each to sum to 1."
    )
    training = p.integer(
        2_400_000,
        "Training simulations",
        bounds=(10_000, 10_000_000),
        soft=(20_000, 3_000_000),
        log=True,
        advanced=True,
        shown=lambda model: model.classifier == "network",
    )
    seed = p.seed()

    presets = {
        "Drosophila": _DROSOPHILA,
        "Drosophila by CDROM": {**_DROSOPHILA, "classifier": "cdrom"},
        "CLOUD's test set": {"data": Published("cloud-test-set")},
        "Noise and zeros": {"noise": 0.28, "zero_below": -2.5},
        "All three classifiers": {"classifier": "network"},
    }

    @stage(
        "noise",
        "tissues",
        "triplets",
        "zero_below",
        "age",
        "seed",
        cost=lambda model, data: (
            0.005 + 1e-6 * model.tissues * (len(data.names) if data else model.triplets)
        ),
    )
    def sample(
        self,
        data: readers.Duplicates | None,
        single_copy: Array | None,
        expression: pd.DataFrame | None,
        outgroup_expression: pd.DataFrame | None,
    ) -> Output[Sample]:
        rng, notes = np.random.default_rng(self.seed), []
        if data is None:
            triplets = simulate_triplets(self.triplets, self.tissues, rng).measured(
                self.noise, rng, self.zero_below
            )
            names, single_copy = np.arange(1, self.triplets + 1).astype(str), None
        elif data.triplets is not None:
            names, triplets = data.names, data.triplets
        else:
            assert data.ids is not None
            names, ages = (
                data.names,
                np.full(len(data.names), self.age) if data.ages is None else data.ages,
            )
            triplets = Triplets.from_raw(
                readers.look_up(data.ids, expression, outgroup_expression), ages
            )
            notes += [f"The file has no ages, so all are taken as {self.age:g}."] * (
                data.ages is None
            )
        tissues = triplets.values.shape[2]
        if single_copy is None and triplets.fates is not None:
            single_copy = 10 ** simulate_single_copy(
                2000, tissues, rng, self.noise * (data is None)
            )
        elif single_copy is not None and single_copy.ndim == 2:
            single_copy = readers.look_up(single_copy, expression, outgroup_expression)
        if single_copy is not None and single_copy.shape[2] != tissues:
            raise InputError("The single-copy genes must have the same tissues as the duplicates.")
        sample = Sample(names, triplets, single_copy)
        return Output(sample, notes=notes, choices={"gene": names.tolist()})

    @stage(
        "cutoff",
        "cutoff_rule",
        "relative",
        cost=lambda model, sample: 0.003 + 1e-7 * sample.triplets.values.size,
    )
    def cdrom(self, sample: Sample) -> Output[Calls]:
        distances, cutoff = cdrom_distances(sample.triplets.raw, self.relative), self.cutoff
        top, tables = float(np.nan_to_num(distances).max()) or 1.0, dict[str, dict[str, Array]]()
        if sample.single_copy is not None:
            usual = profile_distance(
                sample.single_copy[:, 0], sample.single_copy[:, 1], self.relative
            )
            cutoff = cdrom_cutoff(usual, self.cutoff_rule) if cutoff is None else cutoff
            top = np.sqrt(2) if self.relative else 4 * cutoff or 1.0
            count, edges = np.histogram(usual[np.isfinite(usual)], 40, (0, top))
            tables["single_copy"] = {"left": edges[:-1], "right": edges[1:], "genes": count}
        if cutoff is None:
            return Output(notes=["CDROM needs single-copy genes, or a cutoff."])
        fates = cdrom_classify(distances, cutoff)
        tables |= cdrom_tables(sample.names, distances, fates, top)
        lost = (fates == UNCLASSIFIED).sum()
        return Output(
            Calls(fates),
            summary={"cutoff": Value(cutoff, "CDROM's cutoff")},
            tables=tables,
            notes=[f"CDROM cannot classify {lost:,} with a missing or all-zero profile."]
            * bool(lost),
            chosen={"cutoff": cutoff},
        )

    @stage("gene", cost=0.003)
    def one_gene(self, sample: Sample) -> Output[int]:
        row = find_gene(self.gene, sample.names)
        values = sample.triplets.values[row]
        copy, tissue = np.nonzero(~np.isnan(values))
        profile = {
            "copy": np.array(["Parent", "Child", "Ancestor"])[copy],
            "tissue": tissue + 1,
            "expression": values[copy, tissue],
        }
        return Output(row, tables={"profile": profile}, chosen={"gene": str(sample.names[row])})

    @stage(
        "assumed_noise",
        "censor",
        "noise",
        "data",
        cost=_marginal_seconds,
        label="marginal likelihood",
    )
    def marginal(self, sample: Sample, progress: Progress) -> Output[Calls]:
        found = classify_fates(sample.triplets, self.assumed_noise, self.censor, progress)
        empty = np.isnan(sample.triplets.values.sum(axis=1)).all(axis=1)
        notes = [f"{empty.sum():,} duplicates have no tissue with all three values."] * bool(
            empty.any()
        )
        if found.limit is not None:
            notes.append(f"A zero is taken to mean anything below {10**found.limit:.2g}.")
        truth = self.noise if self.data is None else None
        return Output(
            Calls(
                np.where(empty, UNCLASSIFIED, found.fates), found.probabilities, found.parameters
            ),
            summary={"noise": Value(found.noise, "Noise", "log₁₀", truth=truth)},
            notes=notes,
        )

    @stage("classifier", cost=0.001, when=lambda model: model.classifier == "network")
    def width(self, sample: Sample) -> Output[int]:
        """All that training needs to know of the data."""
        return Output(sample.triplets.values.shape[2])

    @stage(
        "training",
        when=lambda model, width: width,
        label="training",
        cost=lambda model, width: 0.05 if cache_file(width, model.training).exists() else LONG,
    )
    def trained(self, width: int, progress: Progress) -> Output[CloudNetwork]:
        return Output(cached_network(width, self.training, progress))

    @stage(
        cost=lambda model, sample: 0.005 + 2e-5 * len(sample.names),
        when=lambda model, trained: trained,
    )
    def network(self, sample: Sample, trained: CloudNetwork) -> Output[Calls]:
        probabilities, parameters = trained.predict(sample.triplets)
        incomplete = np.isnan(probabilities).any(axis=1)
        fates: Ints = np.where(incomplete, UNCLASSIFIED, probabilities.argmax(axis=1))
        return Output(Calls(fates, probabilities, parameters))

    @stage(
        "classifier",
        "seed",
        cost=lambda model, sample: 0.005 + 1e-6 * sample.triplets.values.size,
        label="fates",
    )
    def report(
        self,
        sample: Sample,
        one_gene: int,
        marginal: Calls,
        cdrom: Calls | None,
        network: Calls | None,
    ) -> Output[None]:
        everyone = dict(zip(CLASSIFIERS, (marginal, cdrom, network), strict=True))
        calls = {name: found for name, found in everyone.items() if found}
        if self.classifier not in calls:
            raise InputError("CDROM needs a cutoff. Add single-copy genes, or set one.")
        chosen, triplets = calls[self.classifier], sample.triplets
        tables = comparison_tables(sample.names, triplets, calls, self.classifier, one_gene)
        parameters = (marginal if chosen.parameters is None else chosen).parameters
        assert parameters is not None
        tables["parameters"] = parameter_table(sample.names, parameters)
        rng = np.random.default_rng([self.seed, 1])
        tables |= history_tables(parameters[one_gene], triplets.ages[one_gene], rng)
        summary = fate_summary(triplets, calls, self.classifier, one_gene)
        gaps = {
            f"{table}.{name}": "A value that the classifier needs is missing."
            for table in ("parameters", "fates")
            for name, column in tables[table].items()
            if column.dtype.kind == "f" and np.isnan(column).any()
        }
        return Output(summary=summary, tables=tables, gaps=gaps)
