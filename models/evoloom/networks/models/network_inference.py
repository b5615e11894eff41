"""The `network-inference` model."""

from typing import Any

import numpy as np

from evoloom import LIVE, Output, stage
from evoloom import parameters as p
from evoloom.core.progress import Progress
from evoloom.core.reading import accounting
from evoloom.io.tables import Table
from evoloom.networks.inference.equations import FAMILIES
from evoloom.networks.inference.methods import (
    METHODS,
    STARTS_PER_GENE,
    expected_seconds,
    infer_network,
    suited_method,
)
from evoloom.networks.inference.readers import (
    ESTABLISHED,
    Edges,
    open_series,
    read_edges,
    series_in,
    wiring_of,
)
from evoloom.networks.inference.series import Inferred, TimeSeries
from evoloom.networks.inference.simulate import ANY_SIZE, EXPERIMENTS, Experiment
from evoloom.networks.models._inference import InferenceControls
from evoloom.networks.models.network_inference_report import show_experiment, show_inference


def _searches(model: Any) -> bool:
    return model.method in METHODS and METHODS[model.method].searches


def _fits_any_family(model: Any) -> bool:
    method = METHODS.get(model.method)
    return method is not None and not (method.stepwise or method.family)


class NetworkInference(InferenceControls):
    """Who regulates whom, judging by time series of expression?

    The work is done by `inference.infer_network`, on series from `inference.read_time_series` or
    `inference.simulate_experiment`.

    Examples
    --------
    >>> model = NetworkInference(system="linear", noise=0.02, method="ridge", confirm=False)
    >>> round(model.run().summary["average_precision"], 2)
    1.0
    """

    data = p.data(
        "Time series",
        open_series,
        kind="time-series",
        doc="A wide or long table, or one for each series.",
    )
    time_column = p.name(
        "Time column",
        describes="data",
        with_data=True,
        doc="The column that holds each measurement's time, if its name does not say so.",
    )
    series_columns = p.names(
        "Columns that tell series apart",
        describes="data",
        with_data=True,
        doc="The columns, such as treatment or replicate, whose values mark separate time courses.",
    )
    omitted = p.names(
        "Columns to leave out",
        describes="data",
        with_data=True,
        doc="Columns that are neither genes nor times, and should be ignored.",
    )
    known = p.data(
        "Known network",
        read_edges,
        kind="edges",
        describes="data",
        doc="Rows of regulator and target. Used only to score the answer.",
    )
    system = p.choice(
        "hill",
        "Network",
        EXPERIMENTS,
        simulation=True,
        doc="Which kind of network is simulated to give the measurements.",
    )
    method = p.choice(
        "automatic",
        "Method",
        {"automatic": "Best for these data"} | {name: m.label for name, m in METHODS.items()},
        doc="How edges are scored; the automatic choice looks at the numbers of genes and "
        "series, and at how far apart the series start.",
    )
    noise = p.number(
        0.1,
        "Relative noise",
        soft=(0, 0.2),
        bounds=(0, 1),
        simulation=True,
        symbol="σ",
        doc="The size of the simulated measurement error, relative to the level.",
    )
    genes = p.integer(
        10,
        "Genes",
        bounds=(3, 150),
        soft=(3, 20),
        simulation=True,
        shown=lambda m: m.system in ANY_SIZE,
        doc="How many genes the simulated network has; candidate edges grow as its square.",
    )
    budget = p.integer(
        10_000,
        "Evaluations",
        bounds=(200, 10_000_000),
        soft=(1000, 100_000),
        log=True,
        shown=_searches,
        doc="How many simulations of the whole network a search may spend on its fit.",
    )
    family = p.choice(
        "automatic",
        "Equations to fit",
        {"automatic": "As simulated, or S-system", **FAMILIES},
        shown=_fits_any_family,
        doc="The form of the rate equations that the method fits to the series.",
    )
    resamples = p.integer(
        20,
        "Resamples",
        bounds=(0, 500),
        soft=(0, 100),
        advanced=True,
        doc="How often the fit is repeated without a fifth of the data, to see which edges hold.",
    )
    confirm = p.switch(
        True,
        "Confirm the calls",
        advanced=True,
        shown=lambda m: m.method in ("automatic", "averaging", "ridge"),
        doc="Off: call every likely edge, also between genes that only share a time course.",
    )
    lifted = p.number(
        0.5,
        "Perturbations end at",
        soft=(0.1, 1),
        bounds=(0, 1),
        advanced=True,
        shown=lambda m: m.method in ("automatic", "averaging"),
        doc="As a share of each series. Model averaging finds which genes they hit, if any.",
    )

    presets = {
        "Five-gene S-system": {"system": "five-gene", "noise": 0.05},
        "Recurrent network": {"system": "recurrent", "noise": 0.02},
        "A genetic algorithm": {"system": "two-gene", "noise": 0.02, "method": "clga"},
        "Fuzzy rules": {"system": "recurrent", "noise": 0.02, "method": "neuro-fuzzy"},
        "DREAM4 network 1": {"data": "dream4-1", "known": "dream4-1-edges"},
        "DREAM4 network 2": {"data": "dream4-2", "known": "dream4-2-edges"},
        "E. coli SOS response": {"data": "sos"},
        "Yeast IRMA network": {"data": "irma-off"},
    }

    @stage(cost=LIVE, when=lambda m, data: isinstance(data, list))
    def header(self, data: list[Table]) -> Output[None]:
        names = [*dict.fromkeys(column for table in data for column in table.columns if column)]
        return Output(choices=dict.fromkeys(("time_column", "series_columns", "omitted"), names))

    @stage(with_data=True, cost=0.1)
    def measured(self, data: TimeSeries | list[Table]) -> Output[TimeSeries]:
        with accounting() as account:
            found = series_in(data, self.time_column, self.series_columns, self.omitted)
        return Output(found, notes=account.left_out, reading={"data": account.facts})

    @stage(cost=lambda m, measured: 0.02 + 1e-7 * measured.values.size, label="known network")
    def given(self, measured: TimeSeries, known: Edges | None) -> Output[Experiment]:
        known = ESTABLISHED.get(measured.genes) if known is None else known
        wiring = None if known is None else wiring_of(known, measured.genes)
        return show_experiment(Experiment(measured, wiring), simulated=False)

    @stage(simulates="given", cost=lambda m: 0.02 + 1e-4 * m.genes * (m.series or 5))
    def experiment(self) -> Output[Experiment]:
        trial = self._simulate(self.system, self.genes, self.noise)
        return show_experiment(trial, simulated=True)

    def _method(self, trial: Experiment) -> str:
        if self.method != "automatic":
            return self.method
        if trial.equations and STARTS_PER_GENE * trial.equations.genes <= min(len(trial.data), 20):
            return "least-squares"
        return suited_method(trial.data)

    def _seconds(self, experiment: Experiment) -> float:
        data, settings = experiment.data, self._settings(self.budget, self.resamples)
        return 0.05 + expected_seconds(self._method(experiment), len(data.genes), data, settings)

    @stage(cost=_seconds, label="inferring")
    def inference(
        self, experiment: Experiment, rng: np.random.Generator, progress: Progress
    ) -> Output[Inferred]:
        data, name = experiment.data, self._method(experiment)
        simulated = experiment.equations.family if experiment.equations else "s-system"
        chosen = self.family != "automatic" and self.method != "automatic"
        family = METHODS[name].family or (self.family if chosen else simulated)
        settings = self._settings(self.budget, self.resamples, self.lifted)
        found = infer_network(
            data,
            name,
            family=family,
            settings=settings,
            seed=rng,
            confirm=self.confirm,
            progress=progress,
        )
        return show_inference(experiment, found, name, family)
