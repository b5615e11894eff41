"""Every method by name, behind one function."""

from dataclasses import dataclass

import numpy as np

from evoloom.core.errors import InputError, check_limit
from evoloom.core.progress import Progress, portion, silent
from evoloom.networks.inference import regulator_sets, searches
from evoloom.networks.inference.averaging import average_models, sweep_count
from evoloom.networks.inference.budget import Search, Settings, search
from evoloom.networks.inference.confirmation import confirming_seconds, with_confirmed_calls
from evoloom.networks.inference.equations import FAMILIES
from evoloom.networks.inference.fuzzy import neuro_fuzzy
from evoloom.networks.inference.problem import Problem
from evoloom.networks.inference.pruning import pruned_least_squares
from evoloom.networks.inference.ridge import lagged_ridge
from evoloom.networks.inference.series import Inferred, TimeSeries

STARTS_PER_GENE = 2  # with fewer, least squares ranks edges worse than model averaging
MAX_SERIES = 200  # for model averaging, where each is a term
MAX_CELLS = 40_000_000  # of the trajectories or derivatives held at once


@dataclass(frozen=True)
class Method:
    label: str
    whole: Search | None = None
    by_gene: Search | None = None
    family: str | None = None  # the one that it insists on
    stepwise: bool = False  # fits from one time point to the next, not equations
    max_genes: int = 30

    @property
    def searches(self) -> bool:
        return bool(self.whole or self.by_gene)


METHODS = {
    "averaging": Method("Model averaging", stepwise=True, max_genes=150),
    "least-squares": Method("Pruned least squares", max_genes=15),
    "ridge": Method("Lagged ridge", stepwise=True, max_genes=1000),
    "clga": Method("CLGA", searches.clga),
    "peace1": Method("PEACE1", searches.peace1),
    "de-aic": Method("DE + AIC", searches.de_rejoined, searches.de_aic),
    "immune": Method("Immune algorithm", searches.immune),
    "annealing": Method("Annealing", searches.annealing),
    "ga-es": Method("GA + ES", searches.ga_es),
    "ep": Method("Evol. programming", searches.evolutionary_programming),
    "ga-ann": Method("GA + ANN", by_gene=regulator_sets.ga_ann, family="recurrent"),
    "glsdc": Method("GLSDC", searches.glsdc, searches.glsdc),
    "moga": Method("MOGA", searches.moga),
    "ga-simplex": Method("GA + simplex", searches.ga_simplex),
    "ant-colony": Method("Ant colony", by_gene=regulator_sets.ant_colony, family="recurrent"),
    "neuro-fuzzy": Method("Neuro-fuzzy", stepwise=True, max_genes=100),
    "random": Method("Random search", searches.random_search),
}


def suited_method(data: TimeSeries) -> str:
    """Least squares for a few genes released from many far-apart starts; else a regression."""
    genes = len(data.genes)
    if genes <= 6 and len(data) >= STARTS_PER_GENE * genes and data.values.min() > 0:
        logs = np.log(data.values)
        starts, ends = logs[data.offsets[:-1]].std(0), logs[data.offsets[1:] - 1].std(0)
        if np.median(starts) > max(0.3, 2 * np.median(ends)):
            return "least-squares"
    within = genes <= METHODS["averaging"].max_genes and len(data) <= MAX_SERIES
    return "averaging" if within else "ridge"


def expected_seconds(method: str, genes: int, design: TimeSeries, settings: Settings) -> float:
    """Roughly, on one core, for so many genes measured at the times of `design`."""
    rows, series = len(design.times), len(design)
    simulation = 3e-7 * rows * genes * (1 + genes / 15)
    if (chosen := METHODS[method]).family:
        return 0.02 * genes * min(genes, 12)
    if chosen.searches:
        return settings.budget * (2 * simulation + 5e-5 * (genes if chosen.by_gene else 1))
    sweeps = sweep_count(genes) * (1 + settings.resamples / 15)
    confirming = confirming_seconds(genes, design)
    # Each series is a term too, and a gene holds a share of them all at once.
    update = genes * (1e-6 + 3e-8 * genes) + 5e-8 * series * (genes + series)
    return {
        "averaging": confirming + sweeps * genes * update + 2e-5 * rows * genes,
        "least-squares": 0.1 + 130 * genes**2 * simulation,
        "ridge": confirming + 1e-9 * genes**2 * (rows + genes) * (1 + settings.resamples),
        "neuro-fuzzy": 1e-3 * genes**2 * (1 + rows / 100),
    }[method]


def infer_network(
    data: TimeSeries,
    method: str | None = None,
    *,
    family: str = "s-system",
    settings: Settings | None = None,
    seed: int | np.random.Generator = 1,
    confirm: bool = True,
    progress: Progress = silent,
) -> Inferred:
    """Infer the wiring by one of `METHODS`, or by the one that suits the data.

    Parameters
    ----------
    data : TimeSeries
        The measurements.
    method : str, optional
        A name in `METHODS`.
    family : str
        The equations to fit, for the methods that fit any: "s-system", "linear" or "recurrent".
    settings : Settings, optional
        The budget and other settings.
    seed : int or numpy.random.Generator
        The source of randomness.
    confirm : bool
        Whether averaging and ridge call only the edges that `confirmed_edges` agrees with.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Inferred
        The edges' scores, the calls and the fit.

    References
    ----------
    The searches are after those reviewed by Aguilar-Hidalgo, Lemos and Córdoba 2015, Computation
    3:99.

    Examples
    --------
    >>> from evoloom.networks.inference import simulate_experiment
    >>> trial = simulate_experiment("linear", noise=0.02)
    >>> from evoloom.networks.inference import average_precision
    >>> found = infer_network(trial.data, "ridge", confirm=False)
    >>> round(average_precision(found.scores, trial.wiring), 2)
    1.0
    """
    method, settings = method or suited_method(data), settings or Settings()
    if method not in METHODS or family not in FAMILIES:
        raise InputError(
            f"Choose a method among {', '.join(METHODS)} and a family among {', '.join(FAMILIES)}."
        )
    chosen, rng, genes = METHODS[method], np.random.default_rng(seed), len(data.genes)
    remedy = "Keep fewer, or use lagged ridge."
    check_limit(genes, chosen.max_genes, f"Genes for {chosen.label}", remedy)
    if method == "ridge":
        found = lagged_ridge(
            data, rng, resamples=settings.resamples, progress=portion(progress, 0, 0.5)
        )
        confirming = portion(progress, 0.5, 1)
        return with_confirmed_calls(found, data, rng, progress=confirming) if confirm else found
    held = 50 if chosen.stepwise else max(200, 2 * genes * (genes + 1), settings.population)
    check_limit(data.values.size, MAX_CELLS // held, f"Measurements for {chosen.label}", remedy)
    if method == "averaging":
        check_limit(len(data), MAX_SERIES, f"Series for {chosen.label}", remedy)
        return average_models(
            data,
            rng,
            lifted=settings.lifted,
            resamples=settings.resamples,
            confirm=confirm,
            progress=progress,
        )
    if method == "neuro-fuzzy":
        return neuro_fuzzy(data, settings, progress)
    problem = Problem(data, chosen.family or family)
    if not chosen.searches:
        return pruned_least_squares(problem, rng, resamples=settings.resamples, progress=progress)
    return search(
        problem, settings, rng, by_gene=chosen.by_gene, whole=chosen.whole, progress=progress
    )
