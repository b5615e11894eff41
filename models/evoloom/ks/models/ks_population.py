"""The `ks-population` model."""

from typing import Any, NamedTuple

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Array, Floats
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import LIVE, stage
from evoloom.ks.detection import detect_wgds
from evoloom.ks.gene_classes import fit_gene_classes
from evoloom.ks.models import ks_population_report as report
from evoloom.ks.models._shared import NONE, KsData, chosen_column
from evoloom.ks.pairs import Duplications, KsPairs, select_duplications
from evoloom.ks.population import (
    HORIZON,
    Polyploidy,
    Population,
    PopulationFit,
    class_counts,
    fit_population,
)
from evoloom.ks.simulate import simulate_counts

_TRUTH: dict[str, Any] = {"simulation": True, "truth": True}


def _wgd(number: int, ks: float, decay: float) -> tuple[float, float]:
    common = {
        **_TRUTH,
        "advanced": number > 1,
        "shown": lambda model: model.simulated_wgds >= number,
    }
    return (
        p.number(
            ks,
            f"Age of WGD {number}",
            soft=(0.1, 4.5),
            bounds=(0.1, HORIZON),
            unit="Ks",
            doc="How long ago this whole-genome duplication took place.",
            **common,
        ),
        p.number(
            decay,
            f"Decay after WGD {number}",
            soft=(0, 2),
            bounds=(0, 4),
            symbol="α",
            doc="The higher it is, the faster this WGD's duplicates are lost.",
            **common,
        ),
    )


class _Counts(NamedTuple):
    """Counts by age class and, if they come from a file, its duplications and their classes."""

    by_age: Floats
    duplications: Duplications | None = None
    gene_class: Array | None = None


class KsPopulation(KsData):
    """How do steady duplication, polyploidy and loss add up to a genome's Ks distribution?

    The work is done by `Population`, `fit_population` and `fit_gene_classes`.

    Examples
    --------
    >>> KsPopulation(wgds=1).run().summary["true_genes"]
    15896
    """

    class_column = p.name(
        "Class column",
        describes="data",
        with_data=True,
        doc="Groups genes, by function say, so that each group gets rates of its own.",
    )
    genes = p.optional(
        "Genes in the genome",
        none="unknown",
        soft=(5000, 100_000),
        bounds=(100, 10_000_000),
        whole=True,
        log=True,
        describes="data",
        with_data=True,
        doc="If the file has all its duplications, this narrows the birth rate.",
    )
    birth_rate = p.number(
        0.03,
        "Small-scale births",
        soft=(0.001, 0.2),
        bounds=(1e-4, 0.5),
        unit="per gene and step",
        symbol="ν",
        doc="The share of genes that gain a copy in each step, between WGDs.",
        **_TRUTH,
    )
    decay = p.number(
        0.7,
        "Small-scale decay",
        soft=(0, 2),
        bounds=(0, 4),
        symbol="α₀",
        doc="The higher it is, the faster small-scale duplicates are lost.",
        **_TRUTH,
    )
    wgds = p.optional(
        "WGDs",
        soft=(0, 3),
        bounds=(0, 3),
        whole=True,
        doc="Automatic: three in a simulation; with data, as many as it has peaks.",
    )
    first_ks, first_decay = _wgd(1, 0.7, 0.85)
    second_ks, second_decay = _wgd(2, 2.0, 0.65)
    third_ks, third_decay = _wgd(3, 3.1, 0.9)
    fit_simulation = p.switch(
        False,
        "Fit the simulated counts",
        simulation=True,
        doc="Draws counts from this history, and tries to recover it from them.",
    )
    triplication = p.choice(
        0,
        "Triplication",
        {0: "None", 1: "WGD 1", 2: "WGD 2", 3: "WGD 3"},
        advanced=True,
        doc="The event, if any, that added two copies of each gene and not one.",
    )
    noise = p.number(
        1,
        "Error in Ks",
        soft=(0.1, 3),
        bounds=(0.1, 4),
        advanced=True,
        doc="The higher it is, the more peaks are blurred; 1 is the published smoothing.",
        **_TRUTH,
    )
    founders = p.integer(
        10_000,
        "Founding genes",
        bounds=(1000, 1_000_000),
        soft=(1000, 50_000),
        log=True,
        symbol="G₀",
        advanced=True,
        doc="The size of the genome when the history starts, at Ks 5.",
        **_TRUTH,
    )
    step_size = p.choice(
        0.1,
        "Step",
        {0.1: "0.1 Ks, as published", 0.05: "0.05 Ks"},
        advanced=True,
        symbol="δ",
        doc="The width of an age class; rates are not comparable between widths.",
    )
    max_ks = p.number(
        4,
        "Largest Ks to fit",
        soft=(1.5, HORIZON),
        bounds=(0.6, HORIZON),
        advanced=True,
        shown=lambda model: model.has_data or model.fit_simulation,
        doc="Older pairs are left out, as repeated changes make their Ks unreliable.",
    )
    seed = p.seed()

    presets = {
        "No WGD": {"wgds": 0},
        "One triplication": {"wgds": 1, "first_ks": 1.2, "triplication": 1},
        "Recover the history": {"wgds": 2, "fit_simulation": True},
        "Ash": {"data": "ash", "step_size": 0.05},
        "Grape": {"data": "grape", "triplication": 1},
        "Soybean": {"data": "soybean", "step_size": 0.05},
    }

    @property
    def simulated_wgds(self) -> int:
        return 3 if self.wgds is None else self.wgds

    def _added(self, count: int) -> list[int]:
        return [1 + (number == self.triplication) for number in range(1, count + 1)]

    @stage(simulation=True, cost=LIVE)
    def history(self) -> Output[Population]:
        ages = self.first_ks, self.second_ks, self.third_ks
        decays = self.first_decay, self.second_decay, self.third_decay
        wgds = tuple(
            Polyploidy(round(ks / self.step_size), decay, added)
            for ks, decay, added in zip(
                ages, decays, self._added(self.simulated_wgds), strict=False
            )
        )
        population = Population(self.birth_rate, self.decay, wgds, self.noise, self.step_size)
        return report.history_output(population, self.founders)

    @stage(cost=lambda model, table: 1e-3 + 2e-7 * len(table))
    def counts(self, table: KsPairs) -> Output[_Counts]:
        found = select_duplications(table, (self.step_size / 2, self.max_ks))
        counts = class_counts(found.ks, found.weights, self.step_size, *found.window[::-1])
        column = chosen_column(self.class_column, table.roles and table.roles.gene_class)
        notes = found.notes
        if np.isnan(counts).any():
            notes.append(f"The file has no Ks below {found.window[0]:g}, so the fit starts there.")
        return Output(
            _Counts(counts, found, table.text(column)[found.rows].astype(str) if column else None),
            tables={"counts": report.count_table(counts, self.step_size)},
            notes=notes,
            choices={"class_column": (NONE, *table.labels, *table.estimates)},
            chosen={"class_column": column or NONE},
            reading={"data": found.reading | ({"Classes from": column} if column else {})},
        )

    @stage(simulates="counts", when=lambda model: model.fit_simulation, cost=1e-3, label="counts")
    def simulate(self, history: Population, rng: np.random.Generator) -> Output[_Counts]:
        counts = simulate_counts(history, self.founders, self.max_ks, rng)
        return Output(_Counts(counts), tables={"counts": report.count_table(counts, history.step)})

    @stage(cost=1.3, when=lambda model, counts: counts is not None)
    def fit(self, counts: _Counts, progress: Progress) -> Output[PopulationFit]:
        wgds, genes = self.simulated_wgds, self.genes if self.has_data else None
        peaks: list[float] = []
        if self.wgds is None and counts.duplications is not None:
            histogram = select_duplications(counts.duplications.pairs).histogram
            peaks = [peak.median for peak in detect_wgds(histogram).wgds]
            wgds = min(len(peaks), 3)
        fit = fit_population(counts.by_age, self._added(wgds), self.step_size, progress, genes)
        return report.fit_output(fit, self.has_data and fit.is_runaway, peaks)

    @stage(cost=1.5, when=lambda model, fit: fit is not None)
    def intervals(self, fit: PopulationFit, progress: Progress) -> Output[None]:
        return Output(summary=report.rate_summary(fit, self.has_data and fit.is_runaway, progress))

    @stage(
        with_data=True,
        when=lambda model, counts: counts.gene_class is not None,
        cost=1.2,
        label="gene classes",
    )
    def classes(self, counts: _Counts, fit: PopulationFit, progress: Progress) -> Output[None]:
        assert counts.duplications is not None and counts.gene_class is not None
        rows = fit_gene_classes(fit, counts.duplications, counts.gene_class, progress)
        return report.classes_output(rows, np.unique(counts.gene_class).size)
