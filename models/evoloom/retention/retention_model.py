"""The `retention` model."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.arrays import Floats
from evoloom.core.progress import Progress
from evoloom.core.result import Output, Value
from evoloom.core.stages import LIVE, stage
from evoloom.ks import KsPairs, million_years, read_ks
from evoloom.ks.tables import stacked
from evoloom.numerics.multistart import likelihood_interval
from evoloom.retention.age_fit import CANDIDATES, HazardFit, compare_hazards, supported
from evoloom.retention.age_outputs import (
    Sample,
    age_window,
    fitted_curves,
    profile_output,
    sample_output,
    verdict_of,
)
from evoloom.retention.hazards import Hazard, Weibull, simulate_ages
from evoloom.retention.mechanisms import HAZARD_PARAMETERS, MECHANISMS, Mechanisms

_CHART_STEPS = np.linspace(0, 1, 120) ** 1.5


@lru_cache(64)
def _curves(hazard: Hazard, oldest: float) -> tuple[Floats, Floats]:
    """Cached, as a slider moves only one or two of the mechanisms that are drawn."""
    return hazard.curves(oldest * _CHART_STEPS)


class Retention(Mechanisms):
    """How does a duplicate's risk of loss change with age, and what does that say of its fate?"""

    data = p.data(
        "Ks values", read_ks, kind="ks", doc="A wgd, ksrates or WGDI table, or one Ks a line."
    )
    max_age = p.number(0.3, "Oldest age to fit", soft=(0.05, 1), bounds=(0.02, 5), unit="Ks")
    min_age = p.number(
        0.01,
        "Youngest age to fit",
        soft=(0.001, 0.1),
        bounds=(0.001, 2),
        unit="Ks",
        advanced=True,
        doc="The youngest pairs include alleles and converted copies.",
    )
    pairs = p.integer(
        5000,
        "Simulated pairs",
        bounds=(50, 1_000_000),
        soft=(100, 100_000),
        log=True,
        simulation=True,
        advanced=True,
    )
    wgd_share = p.number(
        0,
        "Share of pairs from a WGD",
        soft=(0, 0.5),
        bounds=(0, 1),
        simulation=True,
        truth=True,
        advanced=True,
        doc="Adds a peak in mid-window, which breaks the fit's assumption.",
    )
    profiled = p.choice(
        "best",
        "Law to profile",
        {"best": "The best supported", **{name: c.label for name, c in CANDIDATES.items()}},
        advanced=True,
    )
    synonymous_rate = p.optional(
        "Synonymous rate, for years",
        none="unknown",
        soft=(1e-9, 3e-8),
        bounds=(1e-12, 1e-5),
        log=True,
        unit="per site per year",
        symbol="r",
        advanced=True,
    )
    seed = p.seed()

    presets = {
        "Constant loss": {"mechanism": "exponential"},
        "Constant, but mixed rates": {
            "mechanism": "exponential",
            "rate_spread": 1,
            "pairs": 20_000,
        },
        "Subfunctionalization": {
            "mechanism": "subfunctionalization",
            "sub_excess": 15,
            "sub_decay": 150,
            "pairs": 20_000,
        },
        "Dosage balance": {"mechanism": "dosage", "max_age": 0.5},
        "Dosage, then a new function (Teufel)": {
            "mechanism": "transition",
            "dosage_growth": 35,
            "dosage_shape": 0.5,
            "dosage_scale": 0.001,
            "neo_decay": 2,
            "neo_shape": 0.5,
            "neo_floor": 5,
            "neo_excess": 0.5,
        },
        "Dosage, then subfunctionalization": {
            "mechanism": "transition",
            "released": "subfunctionalization",
            "dosage_growth": 15,
            "dosage_shape": 0.5,
            "dosage_scale": 0.01,
            "sub_decay": 50,
            "sub_shape": 2,
            "sub_floor": 5,
            "sub_excess": 20,
            "max_age": 0.5,
            "pairs": 100_000,
        },
        "A WGD in the window": {"mechanism": "exponential", "wgd_share": 0.25},
        "Grape": {"data": "grape"},
        "Ash, with its WGD": {"data": "ash"},
    }

    @stage(*HAZARD_PARAMETERS, "max_age", "data", cost=LIVE, when=lambda model: model.data is None)
    def curves(self) -> Output[None]:
        oldest = max(0.5, self.max_age)
        age = oldest * _CHART_STEPS
        drawn = [_curves(self.hazard(name), oldest) for name in MECHANISMS]
        survival, rate = np.swapaxes(drawn, 0, 1)
        own = list(MECHANISMS).index(self.mechanism)
        return Output(
            tables={
                "true_curve": {"age": age, "survival": survival[own], "hazard": rate[own]},
                "true_mechanisms": stacked(
                    "mechanism", list(MECHANISMS.values()), age=age, survival=survival, hazard=rate
                ),
            }
        )

    @stage(
        *HAZARD_PARAMETERS, "min_age", "max_age", "pairs", "wgd_share", "seed",
        cost=lambda model, data: 5e-8 * (model.pairs if data is None else len(data)),
    )  # fmt: skip
    def ages(self, data: KsPairs | None) -> Output[Sample]:
        window = age_window(self.min_age, self.max_age)
        if data is not None:
            return sample_output(data, window)
        rng, burst = np.random.default_rng(self.seed), int(self.wgd_share * self.pairs)
        steady = simulate_ages(self.hazard(), self.pairs - burst, window, rng)
        return sample_output(
            np.append(steady, sum(window) / 2 * rng.lognormal(0, 0.2, burst)), window
        )

    @stage(cost=0.08, label="model comparison")
    def fits(self, ages: Sample, progress: Progress) -> Output[list[HazardFit]]:
        fits = compare_hazards(ages.ages(), progress=progress)
        delta = np.array([fit.aic - fits[0].aic for fit in fits])
        comparison = {
            "model": [fit.candidate.label for fit in fits],
            "parameters": [len(fit.parameters) for fit in fits],
            "log_likelihood": [fit.log_likelihood for fit in fits],
            "aic": [fit.aic for fit in fits],
            "delta_aic": delta,
            "akaike_weight": np.exp(-delta / 2) / np.exp(-delta / 2).sum(),
        }
        return Output(
            fits,
            tables={
                "comparison": comparison,
                "fitted": fitted_curves(
                    sorted(fits, key=lambda fit: list(CANDIDATES).index(fit.name))
                ),
                "best_fit": fitted_curves(supported(fits)[:1]),
            },
            notes=[
                f"The fit of {fit.candidate.label} did not converge."
                for fit in fits
                if not fit.optimum.converged
            ],
        )

    @stage(
        "mechanism",
        "loss_rate",
        "non_floor",
        "non_excess",
        "wgd_share",
        "data",
        "synonymous_rate",
        cost=0.05,
    )
    def verdict(self, ages: Sample, fits: list[HazardFit]) -> Output[None]:
        constant = next(fit for fit in fits if fit.name == "exponential")
        rate, (low, high) = (
            constant.parameters["rate"],
            likelihood_interval(*constant.profile("rate")),
        )
        steady = {
            "exponential": self.loss_rate,
            "nonfunctionalization": self.non_floor + self.non_excess,
        }
        true_rate = steady.get(self.mechanism) if self.data is None else None
        truth = MECHANISMS["exponential" if self.mechanism in steady else self.mechanism]
        objection, close = ages.objection(), supported(fits)
        labels = [fit.candidate.label for fit in close]
        notes = [f"These ages cannot tell apart: {'; '.join(labels)}."] * (len(labels) > 1)
        half_life = np.log(2) / np.array([rate, high, low])
        summary = {
            "mechanism": Value(
                None if objection else verdict_of(fits),
                "Verdict",
                truth=truth if self.data is None else None,
            ),
            "wgd_in_window": Value(bool(objection), "A WGD in the window"),
            "pairs": Value(round(constant.ages.total), "Pairs in the window"),
            "loss_rate": Value(
                rate, "Loss rate, if constant", "per Ks", (low, high), truth=true_rate
            ),
            "half_life": Value(
                half_life[0],
                "Half-life, if constant",
                "Ks",
                tuple(half_life[1:]),
                truth=np.log(2) / true_rate if true_rate else None,
            ),
            "delta_aic": Value(constant.aic - fits[0].aic, "ΔAIC of constant loss"),
        }
        if self.synonymous_rate:
            years = million_years(half_life, self.synonymous_rate)
            summary["half_life_years"] = Value(
                years[0], "Half-life in years", "Myr", tuple(years[1:])
            )
        if objection:
            for name in {"loss_rate", "half_life", "half_life_years", "delta_aic"} & set(summary):
                summary[name] = replace(summary[name], value=None, interval=None)
        return Output(summary=summary, notes=[objection] if objection else notes)

    @stage(*HAZARD_PARAMETERS, "profiled", "data", cost=0.1)
    def profiles(self, fits: list[HazardFit], progress: Progress) -> Output[object]:
        fit = next((one for one in fits if one.name == self.profiled), supported(fits)[0])
        simulated = self.data is None and fit.name == self.mechanism
        output = profile_output(fit, self._true_parameters() if simulated else {}, progress)
        return replace(output, summary={"profiled": Value(fit.candidate.label, "Law profiled")})

    def _true_parameters(self) -> dict[str, float]:
        """The sliders in the terms that the fits use."""
        falling = self.hazard(self.released if self.mechanism == "transition" else self.mechanism)
        truth = {
            "rate": self.loss_rate,
            "growth": self.dosage_growth,
            "dosage_shape": self.dosage_shape,
            "early_rate": float(self.hazard("dosage").rate(0.02)),
            "regions": self.regions,
            "regulatory_rate": self.regulatory_rate,
            "coding_rate": self.coding_rate,
        }
        if isinstance(falling, Weibull) and falling.b > 0:
            time_scale = falling.b ** (-1 / falling.c)
            truth |= {
                "shape": falling.c,
                "time_scale": time_scale,
                "floor": falling.d,
                "excess": falling.f,
            }
        return truth
