from dataclasses import replace

import numpy as np

from evoloom import Result
from evoloom_app.charts import (
    Axis,
    Bars,
    HeatMap,
    Line,
    NetworkChart,
    Onward,
    Page,
    Plot,
    Points,
    Scene,
    Tab,
)
from evoloom_app.pages.networks.network_inference import fit

BASELINES = {"Random search": "muted", "Lagged ridge": "ink"}


def ranked(title: str, column: str, label: str, low: str = "", high: str = "") -> Plot:
    def bars(scene: Scene, result: Result) -> None:
        """Without the methods that have no value, whose empty bars would read as zero."""
        ranking = result.columns["ranking"]
        if column == "seconds" and not result.parameters["timed"]:
            return
        if (kept := ~np.isnan(ranking[column])).any():
            table = {name: values[kept] for name, values in ranking.items()}
            layer = Bars("ranking", "method", column, horizontal=True, low=low, high=high)
            layer(scene, replace(result, columns={"ranking": table}))

    return Plot(title, bars, x=Axis(label, limits=(0, None)), y=Axis(), height=340)


def trend(title: str, table: str, x: str, y: str, label: str, log: bool = False) -> Plot:
    return Plot(
        title,
        Line(
            table,
            x,
            y,
            by="method",
            width=2,
            colors=BASELINES,
            optional=y == "seconds",
        ),
        Points(table, x, y, by="method", colors=BASELINES, optional=y == "seconds"),
        x=Axis("Noise (%)" if x == "noise" else "Genes"),
        y=Axis(label, log=log),
        height=460,
    )


PAGE = Page(
    Tab(
        "Ranking",
        ranked(
            "Wiring",
            "average_precision",
            "Average precision: mean and range",
            "lowest_precision",
            "highest_precision",
        ),
        ranked("Prediction of new series", "held_out_error", "Median error (%)"),
        fit,
        NetworkChart("The network to find", "genes", "true_network"),
        table="scorecard",
        caption="The bars of wiring judge how a method ranks the edges, and the table its calls.",
    ),
    Tab(
        "Noise",
        trend("Wiring", "by_noise", "noise", "average_precision", "Average precision"),
        trend("Fit", "by_noise", "noise", "error", "Median error (%)"),
    ),
    Tab(
        "Repeatability",
        HeatMap(
            "How often each edge is called (true ones outlined)",
            "frequencies",
            "edge",
            "method",
            "share",
            label="Share of runs",
            limits=(0, 1),
            marked="true_edge",
            wide=True,
        ),
        ranked("Parameters against the truth", "parameter_error", "Root mean squared error"),
        ranked("Parameters between runs", "parameter_spread", "Standard deviation"),
    ),
    Tab(
        "Cost",
        ranked("Evaluations used", "evaluations", "Simulations of the whole network"),
        ranked("Time", "seconds", "Seconds a run"),
        trend(
            "Wiring of larger networks",
            "by_size",
            "genes",
            "average_precision",
            "Average precision",
        ),
        trend("Time for larger networks", "by_size", "genes", "seconds", "Seconds", log=True),
        caption="The searches have the same budget. Least squares is not held to it, and "
        "stops when it has converged.",
    ),
    numbers=["best_method", "best_average_precision", "middle_noise", "true_edges"],
    onward=[
        Onward("Infer this network in detail", "network-inference", {"data": "observed.csv"}),
    ],
)
