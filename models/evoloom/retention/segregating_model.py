"""The `segregating-duplicate` model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.errors import InputError, check_limit
from evoloom.core.model import Model
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.io.tables import parse_table, read_table
from evoloom.retention import moran

MAX_DUPLICATES = 50_000
_SELECTION = ("copy_selection", "function_selection", "new_function_rate")
_HAPLOID = ("population", "loss_rate", "age")
_POWER_POINTS = np.linspace(-0.2, 0.5, 15)


@dataclass(frozen=True, eq=False)
class Segregating:
    names: list[str]
    ds: Floats
    frequency: Floats


def read_segregating(source: Any) -> Segregating:
    """A table of duplicates with columns for dS and frequency, and perhaps their names."""
    table = read_table(source, min_columns=2)
    check_limit(len(table), MAX_DUPLICATES, f"Duplicates in {table.name}", "Split the table.")
    if not table.has_header:
        raise InputError(f"{table.name} needs a first row that names its columns: dS, frequency.")
    columns = table.require("dS", "Ks", "pS"), table.require("frequency", "freq", "freqs", "AF")
    ds, frequency = (table.numbers(column, missing=False) for column in columns)
    if (odd := (ds < 0) | (ds > 2)).any():
        table.refuse(odd.argmax(), columns[0], "is no dS of a segregating duplicate: use 0 to 2.")
    if (odd := (frequency <= 0) | (frequency > 1)).any():
        table.refuse(odd.argmax(), columns[1], "must be a proportion above 0 and at most 1.")
    named = table.find("name", "gene", "duplicate", "id")
    if named is None and table.columns[0] not in columns:
        named = table.columns[0]
    names = [str(row + 1) for row in range(len(table))] if named is None else table.text(named)
    return Segregating(names, ds, frequency)


def _testing(model: Any) -> bool:
    return model.data is not None or bool(model.typed.strip())


def _teaching(model: Any) -> bool:
    return not _testing(model)


def _diploid(model: Any) -> bool:
    return _testing(model) and model.ploidy == "diploid"


def _seconds(model: Any, ages: int = 1) -> float:
    size = model.population
    states = size * size / 2 if model.new_function_rate else size
    return 4e-4 + 1e-8 * states * (0.7 * size * model.age + 30 * ages)


class SegregatingDuplicate(Model):
    """Is a young duplicate too common in its population to have got there by drift?"""

    data = p.data(
        "Duplicates", read_segregating, kind="segregating", doc="A table with dS and frequency."
    )
    population = p.integer(
        50, "Population size", bounds=(2, moran.MAX_POPULATION), soft=(10, 200), symbol="N"
    )
    copy_selection = p.number(
        0.1,
        "Selection on the copy",
        soft=(-0.2, 0.5),
        bounds=(-0.9, 5),
        truth=True,
        shown=_teaching,
    )
    function_selection = p.number(
        0, "Selection on a new function", soft=(0, 1), bounds=(-0.9, 5), truth=True, shown=_teaching
    )
    new_function_rate = p.number(
        0,
        "Gain of a new function",
        soft=(0, 0.1),
        bounds=(0, 1),
        unit="per generation",
        truth=True,
        shown=_teaching,
    )
    age = p.number(
        10,
        "Age of the duplicate",
        soft=(1, 50),
        bounds=(0.1, 1000),
        unit="generations",
        shown=_teaching,
    )
    ploidy = p.choice(
        "diploid", "Neutral model", {"diploid": "Diploid", "haploid": "Haploid"}, shown=_testing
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
    )
    loss_per_ds = p.number(
        35,
        "Pseudogenizing mutations per unit dS",
        soft=(5, 100),
        bounds=(0.1, 1000),
        advanced=True,
        shown=_testing,
        doc="Turns dS into time.",
    )
    homozygous_start = p.switch(
        False, "Start homozygous, as published", advanced=True, shown=_diploid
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

    @stage(
        *_HAPLOID,
        *_SELECTION,
        "seed",
        "typed",
        "data",
        when=_teaching,
        cost=lambda model: 0.003 + _seconds(model, 30),
    )
    def frequencies(self) -> Output[int]:
        ages = self.age * np.linspace(0, 1, 31)
        neutral = moran.haploid_moran(self.population, self.loss_rate).copy_numbers(ages)
        selected = self._selected(self.copy_selection).copy_numbers(ages)
        null, actual = moran.given_present(neutral), moran.given_present(selected)
        critical, rng = moran.critical_count(neutral[-1]), np.random.default_rng(self.seed)
        # Two surviving duplicates of each age, drawn from the selected law.
        rows = np.repeat(np.arange(1, ages.size), 2)
        drawn = (np.cumsum(actual[rows], axis=1)[:, :-1] < rng.random((rows.size, 1))).sum(axis=1)
        rejected = moran.upper_tails(null)[rows, drawn] <= 0.05
        frequency = np.arange(self.population + 1) / self.population
        never = "Even a fixed duplicate is not rare at this age, so the test can never reject."
        return Output(
            critical,
            summary={
                "power": Value(
                    moran.rejection_chance(selected[-1], critical), "Power of the 5% test"
                ),
                "size": Value(moran.rejection_chance(neutral[-1], critical), "Its actual size"),
                "critical_count": Value(critical, "Copies needed to reject"),
                "p_present": Value(selected[-1, 1:].sum(), "Duplicates not yet lost"),
            },
            tables={
                "band": {
                    "age": ages,
                    "low": moran.frequency_quantile(null, 1e-12),
                    "high": moran.frequency_quantile(null, 0.95),
                    "median": moran.frequency_quantile(null, 0.5),
                    "true_median": moran.frequency_quantile(actual, 0.5),
                },
                "duplicates": {
                    "age": ages[rows],
                    "frequency": drawn / self.population,
                    "verdict": np.where(rejected, "Drift rejected", "Consistent with drift"),
                },
                "laws": {
                    "frequency": frequency[1:],
                    "neutral": null[-1, 1:],
                    "true_selected": actual[-1, 1:],
                },
            },
            notes=[never] * (critical > self.population),
        )

    @stage(
        *_HAPLOID,
        *_SELECTION[1:],
        "typed",
        "data",
        when=_teaching,
        cost=lambda model: _POWER_POINTS.size * _seconds(model),
    )
    def power(self, frequencies: int, progress: Progress) -> Output[None]:
        chances = []
        for done, selection in enumerate(_POWER_POINTS):
            progress(done / _POWER_POINTS.size)
            chances.append(
                moran.rejection_chance(
                    self._selected(selection).copy_numbers(self.age)[0], frequencies
                )
            )
        return Output(tables={"power": {"copy_selection": _POWER_POINTS, "power": chances}})

    @stage("typed", "data", when=_testing, cost=0.005)
    def observed(self, data: Segregating | None) -> Output[Segregating]:
        found = data or read_segregating(parse_table(self.typed, "The typed table"))
        # Taken as an age of 0, identical copies would reject drift at any frequency.
        dated = np.flatnonzero(found.ds > 0)
        why = "a dS of 0 says only that a duplicate is too young to date"
        if not dated.size:
            raise InputError(f"No duplicate can be tested: {why}. Use longer alignments.")
        left_out = found.ds.size - dated.size
        return Output(
            Segregating(
                [found.names[row] for row in dated], found.ds[dated], found.frequency[dated]
            ),
            notes=[f"Duplicates left out: {left_out:,}, as {why}."] * bool(left_out),
        )

    def _null(self) -> tuple[moran.MoranModel, float]:
        """The neutral model, and its time per unit dS."""
        if self.ploidy == "haploid":
            null = moran.haploid_moran(self.population, self.loss_rate)
            return null, self.loss_per_ds / self.loss_rate
        null = moran.diploid_moran(self.population, self.diploid_loss_rate, self.homozygous_start)
        return null, self.loss_per_ds / self.diploid_loss_rate

    def _test_seconds(self, observed: Segregating) -> float:
        null, per_ds = self._null()
        return 2e-9 * (
            null.chain.work(per_ds * observed.ds.max())
            + null.chain.work(0) * (observed.ds.size + 40)
        )

    @stage(
        "population", "ploidy", "loss_rate", "diploid_loss_rate", "loss_per_ds", "homozygous_start",
        when=lambda model, observed: observed is not None,
        cost=_test_seconds,
    )  # fmt: skip
    def test(self, observed: Segregating, progress: Progress) -> Output[None]:
        null, per_ds = self._null()
        grid, count = np.linspace(0, 1.05 * observed.ds.max() + 1e-4, 41), observed.ds.size
        found = moran.age_frequency_test(
            null,
            per_ds * np.append(observed.ds, grid),
            np.append(observed.frequency, np.ones(grid.size)),
            progress,
        )
        tests = {name: column[:count] for name, column in found.items()}
        order = np.argsort(-tests["p_value"])
        q_value = np.empty(count)  # Benjamini and Hochberg's
        q_value[order] = np.minimum.accumulate(
            tests["p_value"][order] * count / np.arange(count, 0, -1)
        )
        rounded = f"Frequencies are rounded to whole copies among {null.genomes} genomes."
        return Output(
            summary={
                "duplicates": Value(count, "Duplicates tested"),
                "rejected": Value(np.count_nonzero(q_value <= 0.05), "Not neutral, at 5% FDR"),
                "smallest_p": Value(tests["p_value"].min(), "Smallest p"),
            },
            tables={
                "tests": {
                    "name": observed.names,
                    "ds": observed.ds,
                    "frequency": observed.frequency,
                    **tests,
                    "q_value": q_value,
                    "verdict": np.where(q_value <= 0.05, "Drift rejected", "Consistent with drift"),
                },
                "neutral_band": {
                    "ds": grid,
                    "low": found["neutral_low"][count:],
                    "high": found["neutral_high"][count:],
                },
            },
            notes=[rounded],
        )
