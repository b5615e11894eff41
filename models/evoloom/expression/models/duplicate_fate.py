"""The `duplicate-fate` model: what became of each duplicate's expression?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from evoloom.core.arrays import Array, Ints
from evoloom.core.errors import InputError
from evoloom.core.frames import pd
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.stages import LONG, stage
from evoloom.expression.fates import readers
from evoloom.expression.fates.cdrom import (
    cdrom_classify,
    cdrom_cutoff,
    cdrom_distances,
    profile_distance,
)
from evoloom.expression.fates.drift import FEWEST_PAIRS, NO_RESEMBLANCE
from evoloom.expression.fates.marginal import NOISE_LEVELS, classify_fates
from evoloom.expression.fates.network import CloudNetwork, cache_file, cached_network
from evoloom.expression.fates.shifts import assumed_pairs, classify_shifts, nearer_copies
from evoloom.expression.fates.simulate import (
    simulate_single_copy,
    simulate_textbook,
    simulate_triplets,
)
from evoloom.expression.fates.triplets import UNCLASSIFIED
from evoloom.expression.models._fate_controls import FateControls
from evoloom.expression.models._shared import gaps_in
from evoloom.expression.models.duplicate_fate_report import (
    CLASSIFIERS,
    MISSING_VALUE,
    ORDERED,
    UNORDERED,
    Calls,
    Sample,
    cdrom_tables,
    fate_report,
    history_tables,
    parameter_table,
)
from evoloom.expression.samples import listed

SIMULATED_PAIRS = 2000


def _numbers(count: int) -> Array:
    return np.arange(1, count + 1).astype(str)


def _shift_seconds(model: DuplicateFate, sample: Sample) -> float:
    duplicates, _, tissues = sample.triplets.values.shape
    return 0.025 + 7e-6 * tissues * (400 + duplicates + 4 * min(duplicates, 2000))


def _report_seconds(model: DuplicateFate, sample: Sample) -> float:
    return 0.005 + 1e-6 * sample.triplets.values.size


def _marginal_seconds(model: DuplicateFate, sample: Sample) -> float:
    zeros, cells = sample.triplets.zeros, sample.triplets.values[:, 0].size
    censored = 0 if zeros is None or not model.censor else int(zeros.any(axis=1).sum())
    return (
        0.004
        + 5e-6 * (cells + 6 * min(cells, 1800) * (model.assumed_noise is None))
        + 0.0015 * censored
    )


class DuplicateFate(FateControls):
    """Did a duplicate keep its expression, gain a new one, or share out the old?

    The classifiers are `classify_shifts`, `classify_fates` and `cdrom_classify`.

    Examples
    --------
    >>> from evoloom.expression import DuplicateFate
    >>> result = DuplicateFate(triplets=20, tissues=4, assumed_noise=0.1).run()
    >>> result.summary["fate"], result.details["fate"].truth
    ('Conserved', 'Conserved')
    """

    # Only one of these two stages runs, so they share a stream.
    @stage(stream=0, cost=lambda model, data: 0.01 + 6e-6 * len(data.names), label="reading")
    def observed(
        self,
        data: readers.Duplicates,
        single_copy: readers.SingleCopy | None,
        expression: pd.DataFrame | None,
        outgroup_expression: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> Output[Sample]:
        tables, pairs = (expression, outgroup_expression), None
        triplets, tissues = readers.with_expression(data, self.age, *tables)
        if single_copy is not None:
            pairs = readers.in_tissues(single_copy, tissues, *tables)
        elif triplets.parameters is not None:
            pairs = 10 ** simulate_single_copy(SIMULATED_PAIRS, len(tissues), rng)
        ordered = data.ordered if self.copies == "auto" else self.copies == "ordered"
        facts = {
            "Tissues": listed(tissues, 12),
            "Order": "parent, then child" if ordered else "none, so the fates' names are symmetric",
            "Ages": f"none, so all are taken as {self.age:g}" if data.ages is None else "given",
        }
        genes = data.names[:, None] if data.genes is None else data.genes
        naming = ORDERED if ordered else UNORDERED
        sample = Sample(data.names, genes, np.array(tissues), triplets, pairs, naming)
        return Output(sample, reading={"data": facts})

    @stage(
        simulates="observed",
        stream=0,
        cost=lambda model: 0.005 + 1e-6 * model.tissues * (model.triplets + SIMULATED_PAIRS),
    )
    def simulated(self, rng: np.random.Generator) -> Output[Sample]:
        simulate = simulate_triplets if self.simulator == "cloud" else simulate_textbook
        triplets, unchanged = (
            simulate(count, self.tissues, rng, fates=fates).measured(
                self.noise, rng, self.zero_below
            )
            for count, fates in (
                (self.triplets, None),
                (SIMULATED_PAIRS, np.zeros(SIMULATED_PAIRS, int)),
            )
        )
        names, tissues = _numbers(self.triplets), _numbers(self.tissues)
        sample = Sample(names, names[:, None], tissues, triplets, unchanged.raw[:, 1:])
        return Output(sample, truth={"noise": self.noise} if self.simulator == "cloud" else {})

    @stage(cost=lambda model, observed: 1e-6 * observed.genes.size)
    def sample(self, observed: Sample) -> Output[Sample]:
        names = dict.fromkeys([*observed.names.tolist(), *observed.genes.ravel().tolist()])
        return Output(observed, choices={"gene": [*filter(None, names)]})

    @stage(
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
        tables |= cdrom_tables(sample.names, distances, fates, top, sample.naming)
        notes = []
        if lost := (fates == UNCLASSIFIED).sum():
            notes.append(f"CDROM cannot classify {lost:,} with a missing or all-zero profile.")
        return Output(
            Calls(fates),
            summary={"cutoff": Value(cutoff, "CDROM's cutoff")},
            tables=tables,
            notes=notes,
            chosen={"cutoff": cutoff},
        )

    @stage(cost=0.003)
    def one_gene(self, sample: Sample) -> Output[int]:
        row, *others = sample.rows_of(self.gene).tolist()
        values, notes = sample.triplets.values[row], []
        if others:
            notes.append(f"{self.gene} is also in {listed(sample.names[others])}.")
        copy, tissue = np.nonzero(~np.isnan(values))
        profile = {
            "copy": np.array(sample.naming.genes)[copy],
            "tissue": sample.tissues[tissue],
            "expression": values[copy, tissue],
        }
        chosen = {"gene": str(sample.names[row])}
        return Output(row, tables={"profile": profile}, notes=notes, chosen=chosen)

    @stage(cost=_shift_seconds, label="shifts beyond drift")
    def shifts(self, sample: Sample, progress: Progress) -> Output[Calls]:
        raw, pairs, notes = sample.triplets.raw, sample.single_copy, []
        if pairs is None and len(raw) < 2 * FEWEST_PAIRS:
            pairs = assumed_pairs(raw)
            notes.append(
                "With few duplicates and no single-copy genes, drift cannot be measured, and is "
                "assumed to be as between primates. Add single-copy genes to measure it."
            )
        elif pairs is None:
            pairs = nearer_copies(raw)
            notes.append(
                "With no single-copy genes, drift is learned from the copy of each duplicate that "
                "is nearer its ancestor. Add single-copy genes to find smaller changes."
            )
        try:
            found = classify_shifts(raw, pairs, sample.naming == UNORDERED, progress)
        except InputError as error:  # the other classifiers can still be used
            return Output(notes=[str(error)])
        if found.drift.resemblance < NO_RESEMBLANCE:
            notes.append(
                "Orthologues here are hardly more alike than shuffled pairs, so no change could "
                "show, and “Conserved” only means that. Check that both tables have the same "
                "tissues in the same order, and that rows belong to their gene names."
            )
        summary = {
            "drift": Value(2**found.drift.typical, "Usual drift", "fold"),
            "resemblance": Value(100 * found.drift.resemblance, "Orthologues' likeness", "%"),
        }
        return Output(Calls(found.fates, found.probabilities), summary=summary, notes=notes)

    @stage(
        cost=_report_seconds,
        when=lambda model, shifts, cdrom: bool(
            {"shifts": shifts, "cdrom": cdrom}.get(model.classifier)
        ),
        label="fates",
    )
    def first_report(
        self, sample: Sample, one_gene: int, shifts: Calls | None, cdrom: Calls | None
    ) -> Output[None]:
        """What need not wait for CLOUD's model."""
        return fate_report(sample, one_gene, {"shifts": shifts, "cdrom": cdrom}, self.classifier)

    @stage(
        cost=_marginal_seconds,
        label="marginal likelihood",
    )
    def marginal(self, sample: Sample, progress: Progress) -> Output[Calls]:
        found = classify_fates(sample.triplets, self.assumed_noise, self.censor, progress)
        empty = np.isnan(sample.triplets.values.sum(axis=1)).all(axis=1)
        notes = []
        if empty.any():
            notes.append(f"{empty.sum():,} duplicates have no tissue with all three values.")
        if found.limit is not None:
            notes.append(f"In CLOUD's model a zero means anything below {10**found.limit:.2g}.")
        searched = (-np.inf, NOISE_LEVELS[-1]) if self.assumed_noise is None else None
        noise = Value(found.noise, "Noise in CLOUD's model", "log₁₀", searched=searched)
        probabilities = np.where(empty[:, None], np.nan, found.probabilities)
        calls = Calls(np.where(empty, UNCLASSIFIED, found.fates), probabilities, found.parameters)
        return Output(calls, summary={"noise": noise}, notes=notes)

    @stage(cost=0.001, when=lambda model: model.classifier == "network")
    def width(self, sample: Sample) -> Output[int]:
        """All that training needs to know of the data."""
        return Output(sample.triplets.values.shape[2])

    @stage(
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

    @stage(cost=_report_seconds, label="classifiers compared")
    def report(
        self,
        sample: Sample,
        one_gene: int,
        shifts: Calls | None,
        marginal: Calls,
        cdrom: Calls | None,
        network: Calls | None,
        rng: np.random.Generator,
    ) -> Output[None]:
        calls = dict(zip(CLASSIFIERS, (shifts, marginal, cdrom, network), strict=True))
        output = fate_report(sample, one_gene, calls, self.classifier)
        parameters = (network or marginal).parameters
        assert parameters is not None
        age = sample.triplets.ages[one_gene]
        tables = {
            "parameters": parameter_table(sample.names, sample.tissues, parameters),
            **history_tables(parameters[one_gene], age, rng, sample.naming),
        }
        gaps = gaps_in(tables, MISSING_VALUE)
        return replace(output, tables={**output.tables, **tables}, gaps={**output.gaps, **gaps})
