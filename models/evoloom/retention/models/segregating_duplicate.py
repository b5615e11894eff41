"""The `segregating-duplicate` model."""

from dataclasses import replace
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError, check_limit
from evoloom.core.model import Model
from evoloom.core.progress import Progress
from evoloom.core.result import Output
from evoloom.core.stages import stage
from evoloom.io.tables import parse_table
from evoloom.ks.models._shared import NONE
from evoloom.retention import moran
from evoloom.retention.models import segregating_duplicate_report as report
from evoloom.retention.readers import MAX_SAMPLE, SegregatingTable, read_segregating
from evoloom.retention.segregating import (
    NeutralModel,
    Segregating,
    neutral_model,
    neutrality_tests,
    neutrality_work,
)

_BAND_POINTS = 41
_MOST_WORK = 1e11  # a few minutes
_POWER_POINTS = np.linspace(-0.2, 0.5, 15)


def _testing(model: Any) -> bool:
    """Typed duplicates count as data here, though their own control must stay in view."""
    return model.has_data or bool(model.typed.strip())


def _teaching(model: Any) -> bool:
    return not (model.has_data or model.typed.strip())


def _diploid(model: Any) -> bool:
    return _testing(model) and model.ploidy == "diploid"


_OF_THE_DATA: dict[str, Any] = {"describes": "data", "shown": _testing}


def _set_by_diversity(model: Any) -> str:
    return "No effect while the diversity is given." if _testing(model) and model.diversity else ""


class SegregatingDuplicate(Model):
    """Is a young duplicate too common in its population to have got there by drift?

    The work is done by `haploid_moran`, and for your own duplicates by `neutral_model` and
    `neutrality_tests`.

    Examples
    --------
    >>> round(SegregatingDuplicate(copy_selection=0.1).run().summary["power"], 2)
    0.14
    """

    data = p.data(
        "Duplicates", read_segregating, kind="segregating", doc="A table with dS and frequency."
    )
    ds_column = p.name(
        "dS column",
        doc="The synonymous divergence between a duplicate's copies, which dates it.",
        **_OF_THE_DATA,
    )
    frequency_column = p.name(
        "Frequency column",
        doc="The share of genomes that carry each duplicate, from 0 to 1.",
        **_OF_THE_DATA,
    )
    name_column = p.name(
        "Name column",
        doc="What each duplicate is called in the table and the chart.",
        **_OF_THE_DATA,
    )
    sites = p.integer(
        300,
        "Synonymous sites",
        bounds=(1, 10_000_000),
        soft=(50, 10_000),
        log=True,
        doc="Behind each dS, unless a column `sites` says. A typical gene has about 300.",
        idle=lambda model: "No effect while dS is taken as exact." if model.exact_ages else "",
        **_OF_THE_DATA,
    )
    sample = p.optional(
        "Genomes sampled",
        none="automatic",
        soft=(2, 500),
        bounds=(1, MAX_SAMPLE),
        whole=True,
        doc="Haplotypes behind each frequency, unless a column `sample` says. Left empty, it is "
        "what the frequencies suggest.",
        **_OF_THE_DATA,
    )
    diversity = p.optional(
        "Synonymous diversity",
        none="automatic",
        soft=(0.001, 0.1),
        bounds=(1e-4, 1),
        log=True,
        symbol="π",
        doc="The mean dS between two alleles in the population. It sets the pace of drift. "
        "Left empty, it is what the model implies.",
        **_OF_THE_DATA,
    )
    population = p.integer(
        50,
        "Population size",
        bounds=(2, moran.MAX_POPULATION),
        soft=(10, 200),
        symbol="N",
        doc="The individuals in the model; in a larger population, drift is slower.",
    )
    copy_selection = p.number(
        0.1,
        "Selection on the copy",
        soft=(-0.2, 0.5),
        bounds=(-0.9, 5),
        truth=True,
        shown=_teaching,
        doc="The gain in fitness from carrying the duplicate; below 0 it is a cost.",
    )
    function_selection = p.number(
        0,
        "Selection on a new function",
        soft=(0, 1),
        bounds=(-0.9, 5),
        truth=True,
        shown=_teaching,
        idle=lambda model: "" if model.new_function_rate else "No effect while its gain is 0.",
        doc="The further gain in fitness once the copy has a new function.",
    )
    new_function_rate = p.number(
        0,
        "Gain of a new function",
        soft=(0, 0.1),
        bounds=(0, 1),
        unit="per generation",
        truth=True,
        shown=_teaching,
        doc="How often a copy gains a function of its own, and so cannot decay.",
    )
    age = p.number(
        10,
        "Age of the duplicate",
        soft=(1, 50),
        bounds=(0.1, 1000),
        unit="generations",
        shown=_teaching,
        doc="The time since it arose in one individual.",
    )
    ploidy = p.choice(
        "diploid",
        "Neutral model",
        {"diploid": "Diploid", "haploid": "Haploid"},
        shown=_testing,
        doc="Whether each individual has two genomes that may carry the duplicate, or one.",
    )
    loss_rate = p.number(
        0.01,
        "Pseudogenization",
        soft=(0.001, 0.1),
        bounds=(1e-4, 1),
        log=True,
        unit="per generation",
        advanced=True,
        shown=lambda model: not _diploid(model),
        idle=_set_by_diversity,
        doc="How often mutation disables a carrier's extra copy.",
    )
    diploid_loss_rate = p.number(
        1e-3,
        "Pseudogenization",
        soft=(1e-4, 1e-2),
        bounds=(1e-5, 0.1),
        log=True,
        unit="per birth",
        advanced=True,
        shown=_diploid,
        idle=_set_by_diversity,
        doc="How often mutation disables an extra copy; time is counted in births.",
    )
    loss_per_ds = p.number(
        35,
        "Pseudogenizing mutations per unit dS",
        soft=(5, 100),
        bounds=(0.1, 1000),
        advanced=True,
        shown=_testing,
        doc="How much commoner disabling mutations are than silent ones; it turns dS into time.",
    )
    homozygous_start = p.switch(
        False,
        "Start homozygous, as published",
        advanced=True,
        shown=_diploid,
        doc="Puts a new duplicate on both of its first carrier's genomes, and not one.",
    )
    exact_ages = p.switch(
        False,
        "Take dS as an exact age, as published",
        advanced=True,
        shown=_testing,
        doc="Ignores the error of counting a few differences, and so rejects drift too often.",
    )
    typed = p.text(
        "",
        "Or type duplicates",
        lines=4,
        advanced=True,
        simulation=True,
        doc="A first line dS, frequency; then one duplicate a line.",
    )
    seed = p.seed()

    presets = {
        "Neutral": {"copy_selection": 0},
        "A costly copy": {"copy_selection": -0.15},
        "A new function": {"function_selection": 0.2, "new_function_rate": 0.01},
        "CNVSelectR's example": {
            "population": 100,
            "typed": "dS, frequency\n0.02265236, 0.25\n0.01784061, 0.10",
        },
    }

    def _selected(self, copy_selection: float) -> moran.MoranModel:
        return moran.haploid_moran(
            self.population,
            self.loss_rate,
            copy_selection,
            self.function_selection,
            self.new_function_rate,
        )

    def _seconds(self, ages: int = 1) -> float:
        size = self.population
        states = size * size / 2 if self.new_function_rate else size
        return 4e-4 + 1e-8 * states * (0.7 * size * self.age + 30 * ages)

    @stage(when=_teaching, cost=lambda model: 0.003 + model._seconds(30))
    def frequencies(self, rng: np.random.Generator) -> Output[int]:
        ages = self.age * np.linspace(0, 1, 31)
        neutral = moran.haploid_moran(self.population, self.loss_rate).copy_numbers(ages)
        selected = self._selected(self.copy_selection).copy_numbers(ages)
        return report.frequency_output(ages, neutral, selected, rng)

    @stage(when=_teaching, cost=lambda model: _POWER_POINTS.size * model._seconds())
    def power(self, frequencies: int, progress: Progress) -> Output[None]:
        chances = []
        for done, selection in enumerate(_POWER_POINTS):
            progress(done / _POWER_POINTS.size)
            law = self._selected(selection).copy_numbers(self.age)[0]
            chances.append(moran.rejection_chance(law, frequencies))
        return Output(tables={"power": {"copy_selection": _POWER_POINTS, "power": chances}})

    @stage(when=_testing, cost=0.005)
    def observed(self, data: SegregatingTable | None) -> Output[Segregating]:
        table = data or read_segregating(parse_table(self.typed, "The typed table"))
        given = {"ds": self.ds_column, "frequency": self.frequency_column, "name": self.name_column}
        roles = table.roles | {role: column for role, column in given.items() if column}
        roles = {role: column for role, column in roles.items() if column != NONE}
        sample = self.sample or (0 if self.exact_ages else None)
        found, notes = table.duplicates(roles, self.sites, sample), []
        if self.exact_ages and (undated := np.count_nonzero(found.ds == 0)):
            # Taken as an age of 0, identical copies would reject drift at any frequency.
            why = "a dS of 0 is no exact age: it says only that a duplicate is too young to date"
            if undated == found.ds.size:
                raise InputError(f"No duplicate can be tested: {why}. Use longer alignments.")
            found = found.rows(found.ds > 0)
            notes.append(f"Duplicates left out: {undated:,}, as {why}.")
        return Output(
            found,
            notes=notes,
            choices={
                "ds_column": tuple(table.numbers),
                "frequency_column": tuple(table.numbers),
                "name_column": (NONE, *table.texts),
            },
            chosen={f"{role}_column": roles.get(role, NONE) for role in given},
            reading={"data": report.reading(table, roles, found)} if self.has_data else {},
        )

    def _null(self, homozygous: bool = False) -> NeutralModel:
        haploid = self.ploidy == "haploid"
        return neutral_model(
            self.population,
            self.loss_rate if haploid else self.diploid_loss_rate,
            self.loss_per_ds,
            haploid=haploid,
            diversity=self.diversity,
            homozygous=homozygous,
        )

    def _test_work(self, observed: Segregating) -> float:
        null, per_ds, _ = self._null()
        return neutrality_work(null, per_ds, observed, self.exact_ages, _BAND_POINTS)

    @stage(when=_testing, cost=lambda model, observed: 2e-9 * model._test_work(observed))
    def test(self, observed: Segregating, progress: Progress) -> Output[None]:
        remedy = "Use a smaller population; with the diversity given, its size hardly matters."
        check_limit(self._test_work(observed), _MOST_WORK, "Steps of the neutral model", remedy)
        null, per_ds, diversity = self._null(self.homozygous_start)
        band, notes = observed.typical(_BAND_POINTS), []
        found = neutrality_tests(null, per_ds, observed.joined(band), self.exact_ages, progress)
        if not observed.sample.all():
            notes.append(
                f"Frequencies are taken as the whole population's, in copies among {null.genomes} "
                "genomes. If they come from a sample, give its size."
            )
        if not self.diversity:
            notes.append(
                f"These settings imply that two alleles differ by a dS of {diversity:.2g}. In a "
                "less diverse species drift is faster than that, and is rejected too readily: give "
                "“Synonymous diversity”."
            )
        return replace(report.tests_output(observed, band, found, diversity), notes=notes)
