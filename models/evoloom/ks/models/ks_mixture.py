"""The `ks-mixture` model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.stages import LIVE, stage
from evoloom.core.values import Status
from evoloom.ks import inference
from evoloom.ks.detection import OLDEST, YOUNGEST, choose_mixture, detect_wgds
from evoloom.ks.events import Spreads, bootstrap_spreads, place_events
from evoloom.ks.gaussian import fit_gaussian_mixtures
from evoloom.ks.mixture import MAX_PEAKS, fit_mixtures
from evoloom.ks.models import ks_mixture_report as report
from evoloom.ks.models._shared import KsData
from evoloom.ks.pairs import WEIGHTINGS, Duplications, KsPairs, select_duplications
from evoloom.ks.readers import read_ks
from evoloom.ks.simulate import Peak, simulate_ks

_TRUTH: dict[str, Any] = {"simulation": True, "truth": True}
_MORE_TRUTH: dict[str, Any] = {**_TRUTH, "advanced": True}
_OF_THE_DATA: dict[str, Any] = {"describes": "data", "advanced": True}
_FEWEST_BOOTSTRAPS = 20
_SHARE, _SPAN = (0, 1), (0.02, 5)


def _without(*shares: str) -> Callable[[Any], str]:
    why = "No effect while no pairs come from this WGD."
    return lambda model: "" if any(getattr(model, share) for share in shares) else why


class KsMixture(KsData):
    """How many whole-genome duplications does a Ks distribution record, and how old are they?

    The work is done by `select_duplications`, `detect_wgds`, `fit_mixtures`, `choose_mixture` and
    `bootstrap_spreads`, and without data by `simulate_ks`.

    Examples
    --------
    >>> round(KsMixture(wgd_ks=0.5, bootstraps=0).run().summary["wgd_1_ks"], 1)
    0.5
    """

    wgd_ks = p.number(
        0.7,
        "Age of the WGD",
        soft=(0.1, 2.5),
        bounds=_SPAN,
        unit="Ks",
        doc="The median Ks of the pairs that the whole-genome duplication left.",
        idle=_without("wgd_share"),
        **_TRUTH,
    )
    wgd_share = p.number(
        0.25,
        "Its share of pairs",
        soft=(0, 0.7),
        bounds=_SHARE,
        doc="The more of a WGD's pairs survive, the higher its peak stands.",
        **_TRUTH,
    )
    loss_rate = p.number(
        1.5,
        "Background loss",
        soft=(0.3, 10),
        bounds=(0.01, 100),
        log=True,
        unit="per Ks",
        symbol="λ",
        shown=lambda model: model.loss == "exponential",
        doc="The higher it is, the sooner small-scale duplicates are lost.",
        **_TRUTH,
    )
    peaks = p.optional(
        "Lognormals",
        soft=(0, 5),
        bounds=(0, MAX_PEAKS),
        whole=True,
        symbol="K",
        doc="How many humps are fitted; the count of WGDs does not depend on this.",
    )
    max_ks = p.number(
        3,
        "Largest Ks",
        soft=(1, 5),
        bounds=(0.2, 10),
        doc="Older pairs are left out, as repeated changes make their Ks unreliable.",
    )

    wgd_sigma = p.number(
        0.25,
        "Spread of a WGD's ln Ks",
        soft=(0.1, 0.6),
        bounds=(0.05, 1),
        symbol="σ",
        idle=_without("wgd_share", "second_share"),
        doc="Genes evolve at different rates, which widens a peak.",
        **_MORE_TRUTH,
    )
    second_ks = p.number(
        0.2,
        "Age of a second WGD",
        soft=(0.1, 2.5),
        bounds=_SPAN,
        unit="Ks",
        idle=_without("second_share"),
        doc="The median Ks of the pairs that another WGD left.",
        **_MORE_TRUTH,
    )
    second_share = p.number(
        0,
        "Share from the second WGD",
        soft=(0, 0.5),
        bounds=_SHARE,
        doc="Raise it above 0 to give the genome a second peak.",
        **_MORE_TRUTH,
    )
    loss = p.choice(
        "exponential",
        "Law of background loss",
        {"exponential": "Exponential", "power": "Power law"},
        doc="Whether the risk of losing a copy stays constant or falls with age.",
        **_MORE_TRUTH,
    )
    power = p.number(
        0.7,
        "Power-law exponent",
        soft=(0.2, 2),
        bounds=(0, 5),
        symbol="α",
        shown=lambda model: model.loss == "power",
        doc="The higher it is, the faster small-scale duplicates thin out with age.",
        **_MORE_TRUTH,
    )
    saturation = p.optional(
        "Ks saturates at",
        none="never",
        soft=(2, 6),
        bounds=(1, 20),
        doc="Estimates level off towards this value, so that old pairs pile up.",
        **_MORE_TRUTH,
    )
    pairs = p.integer(
        5000,
        "Simulated pairs",
        bounds=(50, 1_000_000),
        soft=(200, 70_000),
        log=True,
        simulation=True,
        advanced=True,
        doc="More pairs give a smoother histogram, in which fainter peaks show.",
    )

    min_ks = p.number(
        0.01,
        "Smallest Ks",
        soft=(0.005, 0.15),
        bounds=(0.001, 2),
        advanced=True,
        doc="Younger pairs are left out, as many are alleles or assembly errors.",
    )
    weighting = p.choice(
        "weighted",
        "Pairs of one duplication",
        WEIGHTINGS,
        advanced=True,
        with_data=True,
        doc="An old duplication leaves many pairs; weighting or averaging counts it once.",
    )
    shortest_alignment = p.integer(
        0,
        "Shortest alignment",
        bounds=(0, 100_000),
        soft=(0, 900),
        unit="sites",
        advanced=True,
        with_data=True,
        doc="Pairs aligned over fewer sites are left out, if the file gives lengths.",
    )
    background = p.switch(
        True,
        "Exponential background",
        doc="Stands for small-scale duplicates; anchor (collinear) pairs may need none.",
        advanced=True,
    )
    oldest_wgd = p.number(
        OLDEST,
        "Oldest peak to count",
        soft=(1, 3),
        bounds=(0.1, 10),
        unit="Ks",
        advanced=True,
        doc="An older peak is not called a WGD, as saturation alone can raise one.",
    )
    youngest_wgd = p.number(
        YOUNGEST,
        "Youngest peak to count",
        soft=(0.02, 0.2),
        bounds=(0, 10),
        unit="Ks",
        advanced=True,
        doc="A younger peak is not called a WGD, as alleles can raise one.",
    )
    dating = p.choice(
        "median",
        "Age of a peak",
        report.DATINGS,
        advanced=True,
        doc="A peak is skewed, so its mode (highest point) is younger than the event.",
    )
    bootstraps = p.integer(
        200,
        "Bootstrap replicates",
        bounds=(0, 10_000),
        soft=(0, 1000),
        advanced=True,
        doc="More resamplings of the data give steadier intervals; under 20 give none.",
    )
    synonymous_rates = p.numbers(
        (),
        "Synonymous rate, for dating",
        bounds=(1e-12, 1e-5),
        unit="per site per year",
        symbol="r",
        doc="Turns Ks into years: one rate, such as 6.5e-9, or its lowest and highest.",
        **_OF_THE_DATA,
    )
    others = p.data(
        "Other species to overlay",
        read_ks,
        kind="ks",
        many=True,
        advanced=True,
        doc="Their Ks values are drawn beside this species' and searched for WGDs.",
    )
    ortholog_modes = p.numbers(
        (),
        "Ortholog Ks modes",
        bounds=(0, 20),
        doc="Peaks of focal–sister, focal–outgroup and sister–outgroup Ks, to place a split.",
        shown=lambda model: model.has_data or bool(model.ortholog_modes),
        idle=lambda model: "No effect while ortholog files are given." if model.orthologs else "",
        **_OF_THE_DATA,
    )
    orthologs = p.data(
        "Ortholog Ks files",
        read_ks,
        kind="ks",
        many=True,
        doc="One or three files, in place of the typed modes and in the same order.",
        shown=lambda model: model.has_data or bool(model.orthologs),
        **_OF_THE_DATA,
    )
    seed = p.seed()

    presets = {
        "No WGD": {"wgd_share": 0},
        "Two WGDs": {"wgd_ks": 0.9, "wgd_share": 0.2, "second_share": 0.3},
        "Saturation imitates a peak": {"wgd_share": 0, "loss": "power", "saturation": 2.2},
        "A WGD too faint to see": {"wgd_ks": 1.3, "wgd_share": 0.06, "loss_rate": 0.7},
        "Ash": {"data": "ash"},
        "Grape": {"data": "grape"},
        "Ash beside grape": {"data": "ash", "others": ("grape",)},
        "Soybean, dated": {"data": "soybean", "synonymous_rates": (5e-9, 7e-9)},
        "Arabidopsis anchors": {"data": "arabidopsis-anchors"},
    }

    def _window(self) -> tuple[float, float]:
        if self.max_ks < self.min_ks + 0.05:
            raise InputError("The largest Ks must be at least 0.05 above the smallest. Raise it.")
        return self.min_ks, self.max_ks

    def _select(self, pairs: KsPairs) -> Duplications:
        return select_duplications(
            pairs, self._window(), self.weighting, shortest_alignment=self.shortest_alignment
        )

    @stage(cost=lambda model, table: 1e-7 * len(table), label="histogram")
    def duplications(self, table: KsPairs) -> Output[Duplications]:
        found = self._select(table)
        output = report.histogram_output(found, self._window())
        return replace(output, reading={"data": found.reading})

    @stage(simulation=True, cost=LIVE)
    def history(self) -> Output[list[Peak]]:
        events = (self.wgd_ks, self.wgd_share), (self.second_ks, self.second_share)
        peaks = sorted(Peak(ks, self.wgd_sigma, share) for ks, share in events if share)
        return Output(peaks, truth={"wgd_count": len(peaks)})

    @stage(simulates="duplications", cost=lambda model: 1e-7 * model.pairs, label="histogram")
    def simulate(self, history: list[Peak], rng: np.random.Generator) -> Output[Duplications]:
        window = self._window()
        ks = simulate_ks(
            self.pairs,
            history,
            rate=self.loss_rate,
            power=self.power if self.loss == "power" else None,
            ceiling=self.saturation,
            window=window,
            rng=rng,
        )
        found = select_duplications(KsPairs("Simulated", {"Ks": ks}), window)
        output = report.histogram_output(replace(found, window=window), window)
        return replace(output, tables={**output.tables, "true_peaks": report.peak_table(history)})

    @stage(cost=0.1)
    def fit(self, duplications: Duplications) -> Output[report.Fit]:
        if self.peaks == 0 and not self.background:
            raise InputError("With no background a mixture needs a lognormal component. Add one.")
        detection = detect_wgds(duplications.histogram, self.oldest_wgd, self.youngest_wgd)
        most = max(4, self.peaks or 0, len(detection.bumps) + 1)
        fits = fit_mixtures(duplications.histogram, most, background=self.background)
        fit = choose_mixture(fits, detection) if self.peaks is None else fits[self.peaks]
        return report.mixture_output(fit, fits, detection, duplications)

    @stage(
        cost=lambda model, duplications, fit: (
            model.bootstraps * (4e-4 + 7e-5 * fit.mixture.peaks**2 + 2e-8 * duplications.ks.size)
        )
    )
    def intervals(
        self,
        duplications: Duplications,
        fit: report.Fit,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Output[Spreads]:
        if self.bootstraps < _FEWEST_BOOTSTRAPS:
            return Output(notes=["Intervals need 20 or more bootstrap replicates."])
        spreads = bootstrap_spreads(
            fit.mixture, fit.detection, duplications, self.bootstraps, rng, progress
        )
        table = {**report.components(fit.mixture, fit.names), **spreads.components}
        return Output(spreads, tables={"components": table})

    @stage(
        cost=lambda model, orthologs: LIVE + sum(0.02 + 2e-7 * len(one) for one in orthologs),
        label="dates",
    )
    def events(
        self,
        fit: report.Fit,
        intervals: Spreads | None,
        orthologs: tuple[KsPairs, ...],
        history: list[Peak] | None,
    ) -> Output[None]:
        splits = [
            inference.ortholog_mode(select_duplications(one, (0.005, 5), "pairs").histogram)
            for one in map(self.alike, orthologs)
        ] or self.ortholog_modes
        events = place_events(fit.mixture, fit.detection, intervals)
        output = report.events_output(events, history, self.dating, self.synonymous_rates, splits)
        count = report.wgd_count(fit.detection)
        return replace(output, summary={"wgd_count": count, **output.summary})

    @stage(
        when=lambda model, others: bool(others),
        cost=lambda model, others: sum(0.1 + 2e-7 * len(one) for one in others),
        label="other species",
    )
    def overlay(self, duplications: Duplications, others: tuple[KsPairs, ...]) -> Output[None]:
        species = [duplications, *(self._select(self.alike(one)) for one in others)]
        return report.species_output(species, self.oldest_wgd, self.youngest_wgd)

    @stage(
        cost=lambda model, duplications: 0.05 + 1e-6 * duplications.ks.size,
        label="Gaussian mixture",
    )
    def gaussian(self, duplications: Duplications) -> Output[None]:
        ks = duplications.node_means
        return report.gaussian_output(fit_gaussian_mixtures(ks), ks.size, duplications.window)

    @stage(
        when=lambda model: model.bootstraps >= _FEWEST_BOOTSTRAPS,
        cost=lambda model: 4e-3 * model.bootstraps,
        label="test of one more component",
    )
    def evidence(
        self, fit: report.Fit, rng: np.random.Generator, progress: Progress
    ) -> Output[None]:
        replicates = self.bootstraps // 2
        chance = inference.extra_peak_p_value(fit.mixture, replicates, rng, progress)
        status: Status = "at most" if chance <= 1 / (replicates + 1) else ""
        found = Value(chance, "p for one more component", status=status)
        return Output(summary={"p_extra_component": found})
