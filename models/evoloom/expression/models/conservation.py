"""The `conservation` model: how tightly is each gene's expression held?"""

import numpy as np
from scipy.special import gammaincinv, gammaln

from evoloom.core import parameters as p
from evoloom.core.arrays import Array, Bools, Floats
from evoloom.core.errors import InputError
from evoloom.core.result import Output, Value
from evoloom.core.stages import stage
from evoloom.expression.conservation import (
    ConservationFit,
    fit_conservation,
    published_conservation,
)
from evoloom.expression.correlation import MIN_GENES, interval
from evoloom.expression.models import controls
from evoloom.expression.models.base import DATED_AMNIOTES, SpeciesModel, Study, find_gene, has_data
from evoloom.expression.optima import Optima
from evoloom.expression.simulate import Transcriptome, simulate_expression
from evoloom.trees import caterpillar

POINTS = 3000
Fitted = tuple[ConservationFit, Bools]


def _density(w: Floats, shape: float, mean: float) -> Floats:
    rate = shape / mean
    return np.exp(shape * np.log(rate) + (shape - 1) * np.log(w) - rate * w - gammaln(shape))


class Conservation(SpeciesModel):
    """Which genes' expression does selection hold most tightly?"""

    rate = controls.rate(advanced=True)
    optimum_share = controls.optimum_share(advanced=True)
    strength = controls.strength(advanced=False)
    strength_shape = controls.strength_shape(advanced=False)
    gene = p.name("Gene", doc="Type a name, or click a point or a row.")
    keep_silent = p.switch(
        True,
        "Keep silent genes",
        shown=has_data,
        doc="A gene that is off everywhere does not vary, so it ranks as the most conserved.",
    )
    silence = p.number(
        1,
        "Silent below",
        soft=(0.01, 10),
        bounds=(0, None),
        log=True,
        unit="TPM",
        advanced=True,
        shown=has_data,
    )

    presets = {
        "Amniote brains": {**DATED_AMNIOTES, "tissue": "Brain"},
        "Livers, expressed genes": {**DATED_AMNIOTES, "tissue": "Liver", "keep_silent": False},
        "All genes alike": {"strength_varies": False},
        "Many species": {"species": 30},
    }

    @stage("keep_silent", "silence", cost=lambda model, study: 1.4e-7 * study.values.size)
    def fit(self, study: Study, optima: Optima) -> Output[Fitted]:
        silent = study.values.max(axis=1) < study.scale.of_tpm(self.silence)
        silent &= study.genome is None  # simulated levels have no zero
        sets = {"All genes": np.ones_like(silent)}
        if silent.any() and (~silent).sum() >= MIN_GENES:
            sets["Expressed genes"] = ~silent
        elif silent.any() and not self.keep_silent:
            raise InputError("Nearly every gene is silent. Lower “Silent below”, or keep them.")
        fits = {name: fit_conservation(study.values[kept], optima) for name, kept in sets.items()}
        used = "All genes" if self.keep_silent else [*sets][-1]
        fit, kept = fits[used], sets[used]
        genes: dict[str, Array] = {
            "gene": study.genes[kept],
            "strength": fit.strengths,
            "low": fit.quantile(0.025),
            "high": fit.quantile(0.975),
            "relative_strength": fit.strengths / fit.mean,
            "mean_expression": study.values[kept].mean(axis=1),
            "kind": np.where(silent[kept], "Silent", "Expressed"),
        }
        if study.truth:
            genes["true_strength"] = study.truth.strengths
        shown = np.arange(0, kept.sum(), -(-kept.sum() // POINTS))
        shown = shown[np.argsort(silent[kept][shown], kind="stable")]
        top = max(1.2 * fit.strengths.max(), gammaincinv(fit.shape, 0.995) * fit.mean / fit.shape)
        density, edges = np.histogram(fit.strengths, 50, (0, top), density=True)
        w = np.linspace(top / 200, top, 200)
        curves = {
            "genes": np.repeat([*fits], w.size),
            "strength": np.tile(w, len(fits)),
            "density": np.ravel([_density(w, f.shape, f.mean) for f in fits.values()]),
        }
        tables = {
            "genes": genes,
            "shown_genes": {name: column[shown] for name, column in genes.items()},
            "histogram": {"left": edges[:-1], "right": edges[1:], "density": density},
            "gamma": curves,
            "fits": {
                "genes": [*fits],
                "count": [chosen.sum() for chosen in sets.values()],
                "shape": [f.shape for f in fits.values()],
                "mean_strength": [f.mean for f in fits.values()],
            },
        }
        true_shape, true_mean = (
            (study.genome.shape, study.genome.strength) if study.genome else (None, None)
        )
        if true_shape and true_mean:
            tables["true_gamma"] = {"strength": w, "density": _density(w, true_shape, true_mean)}

        def on_log_scale(value: float, error: float, label: str, truth: float | None) -> Value:
            low, high = value * np.exp(interval(0, min(error, 10)))
            return Value(value, label, interval=(low, high), truth=truth)

        summary = {
            "shape": on_log_scale(fit.shape, fit.log_errors[0], "Gamma shape α", true_shape),
            "mean_strength": on_log_scale(fit.mean, fit.log_errors[1], "Mean W", true_mean),
            "p_value": Value(fit.p_value, "Test of constant W, p"),
            "silent_genes": Value(int(silent.sum()), "Silent genes"),
        }
        notes = ["There is no evidence that W differs among genes."] * (fit.p_value > 0.05)
        if optima.rate is None:
            notes.append("W scales as 1/(1 − π). The shape α and W/W̄ do not depend on π.")
        choices = {"gene": genes["gene"].tolist()}
        return Output((fit, kept), summary=summary, tables=tables, notes=notes, choices=choices)

    @stage("gene", cost=0.002)
    def one_gene(self, study: Study, fit: Fitted) -> Output[None]:
        found, kept = fit
        row = find_gene(self.gene, study.genes[kept])
        name, values = str(study.genes[kept][row]), study.values[np.flatnonzero(kept)[row]]
        strength, low, high = (
            found.strengths[row],
            found.quantile(0.025)[row],
            found.quantile(0.975)[row],
        )
        truth = study.truth.strengths[row] if study.truth else None
        point = {
            "gene": name,
            "mean_expression": values.mean(),
            "strength": strength,
            "low": low,
            "high": high,
        }
        return Output(
            summary={
                "gene_strength": Value(strength, "This gene's W", interval=(low, high), truth=truth)
            },
            tables={
                "gene": {key: [value] for key, value in point.items()},
                "profile": {"species": study.species, "expression": values},
            },
            chosen={"gene": name},
        )

    @stage("seed", cost=lambda model, study: 0.03 + 2e-7 * study.values.size, label="as published")
    def published(self, study: Study, optima: Optima, fit: Fitted) -> Output[None]:
        found, kept = fit
        moments = published_conservation(study.values[kept])
        summary = {
            "shape_as_published": Value(moments and moments[0], "α as published"),
            "mean_strength_as_published": Value(moments and moments[1], "Mean W as published"),
        }
        notes = ["The published moment equations have no solution here."] * (moments is None)
        if study.truth:
            truth, corrected = study.truth.strengths, found.strengths
        else:  # real data have no truth, so compare the two on a simulation like them
            genome = Transcriptome(
                3000, found.mean, max(found.shape, 2.1), optima.share * optima.signal
            )
            tree, rate = (
                (study.tree, optima.rate) if optima.rate else (caterpillar(len(study.species)), 1.0)
            )
            assert tree and rate
            twin = simulate_expression(tree, rate, np.random.default_rng(self.seed), genome)
            truth, moments = twin.strengths, published_conservation(twin.values)
            corrected = fit_conservation(twin.values, Optima(genome.optimum_share)).strengths
        shown = {"strength": truth[:1000], "corrected": corrected[:1000]}
        if moments:
            shown["published"] = moments[2][:1000]
        return Output(summary=summary, tables={"true_comparison": shown}, notes=notes)
