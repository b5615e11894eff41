import numpy as np

from evoloom import Result
from evoloom import parameters as p
from evoloom.networks.models.network_inference_report import UNCONFIRMED
from evoloom_app.charts import (
    Axis,
    HeatMap,
    Line,
    NetworkChart,
    Page,
    Plot,
    Rule,
    Scene,
    Tab,
)
from evoloom_app.pages.networks.shared import about_terms

GENES_SHOWN = 5
EDGES_SHOWN = 20
CANDIDATES: dict[str, int | str] = {"Activates": 0, "Represses": 1, UNCONFIRMED: "muted"}
OUTCOMES: dict[str, int | str] = {"Correct": 0, "False": "alert", "Missed": "muted"}


def curves(scene: Scene, result: Result) -> None:
    """Measurements of a few genes in one series, with the fit once there is one."""
    observed, genes = result.columns["observed"], result.columns["genes"]["name"]
    first = min(scene.view.get("gene", 1) - 1, max(genes.size - GENES_SHOWN, 0))
    series = observed["series"] == min(scene.view.get("series", 1), observed["series"][-1])
    for gene in genes[first : first + GENES_SHOWN]:
        rows = series & (observed["gene"] == gene)
        times = observed["time"][rows]
        scene.points(times, observed["value"][rows], label=gene, size=7)
        if "fitted" in result.columns:
            scene.line(times, result.columns["fitted"]["value"][rows], label=gene)


def stability(scene: Scene, result: Result) -> None:
    edges = {name: column[:EDGES_SHOWN] for name, column in result.columns["edges"].items()}
    if "stability" not in edges:  # the method, or its settings, drew no resamples
        return
    share, names = edges["stability"], edges["regulator"] + " → " + edges["target"]
    at = scene.y.place(names)
    scene.y.flipped = True
    true = edges.get("true_edge", np.ones(share.size, bool))
    labels = ("True edge", "Not an edge") if "true_edge" in edges else ("", "")
    for color, (label, rows) in enumerate(zip(labels, (true, ~true), strict=True)):
        scene.segments(0, at[rows], share[rows], at[rows], color=color)
        scene.points(share[rows], at[rows], label=label, color=color, size=10, tip=names[rows])


def about_signs(result: Result) -> str:
    if "true_network" in result.columns or "true_outcome" not in result.columns:
        return ""
    return "The known network has no signs, so arrows and bars are inferred, and may be wrong."


def parameters(title: str, table: str) -> HeatMap:
    return HeatMap(
        title,
        table,
        "term",
        "gene",
        "value",
        diverging=True,
        limits=(-5, 5),
        annotate=True,
        wide=True,
        height=250,
    )


fit = Plot(
    lambda result: "Measurements and fit" if "fitted" in result.columns else "Measurements",
    curves,
    x=Axis("Time"),
    y=Axis("Expression"),
)

PAGE = Page(
    Tab(
        "Network",
        NetworkChart("Inferred", "genes", "candidates", colors=CANDIDATES),
        NetworkChart("Against the truth", "genes", "true_outcome", colors=OUTCOMES),
        fit,
        NetworkChart("Truth", "genes", "true_network"),
        caption=about_signs,
    ),
    Tab(
        "Edges",
        Plot(
            "Stability of the top edges",
            stability,
            x=Axis("Share of resamples that call the edge", limits=(-0.03, 1.03)),
            y=Axis(),
            height=480,
        ),
        HeatMap(
            "Scores, negative for repression",
            "scores",
            "regulator",
            "target",
            "score",
            label="Score",
            diverging=True,
            marked="true_edge",
            x_axis=Axis("Regulator"),
            y_axis=Axis("Target"),
            height=480,
        ),
        caption="Each resample leaves out a fifth of the data. A likely edge that is not "
        "confirmed is put at 0, whatever its score. True edges, where known, are outlined. A "
        "stable edge can still be an indirect one.",
        table="edges",
    ),
    Tab(
        "Precision",
        Plot(
            "Precision against recall",
            Line("true_precision", "recall", "precision", by="method", steps=True),
            Rule(y="true_density", label="Guessing"),
            x=Axis("Share of true edges found", limits=(0, 1)),
            y=Axis("Share of calls that are right", limits=(0, 1.03)),
            wide=True,
        ),
    ),
    Tab(
        "Fit",
        fit,
        Plot(
            "Convergence",
            Line("convergence", "evaluations", "error"),
            x=Axis("Evaluations", log=True),
            y=Axis("Mean squared relative error", log=True),
        ),
        views={
            "series": p.integer(
                1,
                "Series",
                bounds=(1, 1_000_000),
                soft=(1, 15),
                doc="Which of the time courses is drawn.",
            ),
            "gene": p.integer(
                1,
                "From gene",
                bounds=(1, 1000),
                soft=(1, 10),
                doc="The first of the five genes that are drawn.",
            ),
        },
        caption="Model averaging and ridge predict one step ahead. The others run freely from the "
        "first point, which is much harder. A close fit does not establish the wiring.",
        table="rules",
    ),
    Tab(
        "Parameters",
        parameters("Fitted", "parameters"),
        parameters("True", "true_parameters"),
        caption=about_terms,
    ),
    numbers=["method", "edges_called", "average_precision", "ridge_average_precision", "error"],
)
