from collections.abc import Callable

import numpy as np

from evoloom import Result
from evoloom.families.wgd_scan import MISFIT_EXCESS, MOST_COPIES
from evoloom_app.charts import Axis, Bars, HeatMap, Page, Plot, Scene, Tab, TreeChart
from evoloom_app.pages.families.nested_tree import NestedTree


def estimate(scene: Scene, result: Result) -> None:
    birth, death = result.details["fitted_birth"], result.details["fitted_death"]
    if birth.interval and death.interval:
        (left, right), (low, high), x, y = birth.interval, death.interval, birth.value, death.value
        ends = [left, x], [y, low], [right, x], [y, high]
        scene.segments(*ends, label="95% intervals", color="ink", width=1.5)
    if birth.value and death.value:
        scene.points(birth.value, death.value, label="Estimate", color="ink", size=13)
    if birth.truth and death.truth:
        scene.points(
            birth.truth, death.truth, label="Truth", color="alert", marker="diamond", size=16
        )


def densities(scene: Scene, result: Result) -> None:
    table = result.columns.get("true_hazards") or result.columns["hazards"]
    scene.y.flipped = True
    scene.points(table["log_density"], table["hazard"], size=13)


def excesses(scene: Scene, result: Result) -> None:
    table = result.columns["wgd_scan"]
    best = np.argsort(-table["excess"], kind="stable")[:BRANCHES_SHOWN]
    names = table["clade"][best]
    scene.y.flipped, scene.height = True, max(scene.height, 110 + 20 * best.size)
    scene.segments(
        table["excess_low"][best], names, table["excess_high"][best], names, color="muted"
    )
    for found, label, color, size in ((True, "WGD", 3, 17), (False, "No WGD", "muted", 8)):
        rows = best[table["wgd"][best] == found]
        scene.points(
            table["excess"][rows], table["clade"][rows], label=label, color=color, size=size
        )
    scene.guide(x=MISFIT_EXCESS, label="Margin")


def clearest(result: Result) -> int:
    return int(result.columns["wgd_scan"]["excess_low"].argmax())


def copies(scene: Scene, result: Result) -> None:
    table, row = result.columns["wgd_scan"], clearest(result)
    sizes = np.arange(1, MOST_COPIES + 1)
    counts = np.array([table[f"copies_{size}"][row] for size in sizes])
    scene.x.place([*map(str, sizes[:-1]), f"{MOST_COPIES}+"])
    scene.boxes(sizes - 1.4, sizes - 0.6, 0, counts, label="Seen", value=counts)
    most = counts[1] - table["excess"][row] * counts.sum()
    scene.segments(
        0.5, most, 1.5, most, label="Most expected without a WGD", color="alert", width=3
    )


def rates_on_branches(name: str) -> Callable[[Scene, Result], None]:
    def draw(scene: Scene, result: Result) -> None:
        table = result.columns["branch_rates"]
        names, ends = table["clade"], (table[f"{name}_low"], table[f"{name}_high"])
        scene.y.flipped, scene.height = True, max(scene.height, 110 + 17 * names.size)
        scene.segments(ends[0], names, ends[1], names, color="muted")
        scene.points(table[name], names, size=9)
        if truth := getattr(result.details.get(f"fitted_{name}"), "truth", None):
            scene.guide(x=truth, label="Truth")

    return draw


def fewest(result: Result) -> str:
    name, duplications, losses = (
        result.summary[f"family_{key}"] for key in ("name", "duplications", "losses")
    )
    return f"Fewest events in family {name}. Duplications: {duplications}, losses: {losses}"


BRANCHES_SHOWN = 20
UNDATED = "This needs a species tree with a length above 0 on every branch."
surface = HeatMap(
    "Likelihood of all the families",
    "surface",
    "birth",
    "death",
    "log_likelihood_change",
    label="Log-likelihood below the best",
    limits=(None, 0),
    x_axis=Axis("Duplication rate, λ"),
    y_axis=Axis("Loss rate, μ"),
    layers=[estimate],
)
posterior = TreeChart(
    "Speciation (S) or duplication (D)?",
    "genes",
    nodes="nodes",
    label="Chance that it is no speciation",
    height=400,
)
hazards = Plot(
    "One dated history under each hazard",
    densities,
    x=Axis("Log density (higher fits better)"),
    y=Axis(),
    wide=True,
)

on_branches = TreeChart(
    "Fewest duplications (+) and losses (−) on each branch",
    "species",
    nodes="branch_marks",
    label="Share of genes that are new copies",
    height=560,
    wide=True,
)
scan = Plot(
    lambda result: f"WGDs found: {result.summary['wgd_count']}",
    excesses,
    x=Axis("Excess of pairs, with its 95% interval"),
    y=Axis(),
)
pairs = Plot(
    lambda result: f"Branch to {result.columns['wgd_scan']['clade'][clearest(result)]}",
    copies,
    x=Axis("Copies that one gene left"),
    y=Axis("Genes"),
)
births, deaths = (
    Plot(title, rates_on_branches(name), x=Axis("Per gene and unit of time", toggle=True), y=Axis())
    for name, title in (("birth", "Duplication, λ"), ("death", "Loss, μ"))
)


weights = Plot(
    "Histories of the family shown",
    Bars("qbd_shares", "history", "share", by="model", dodge=True),
    x=Axis(),
    y=Axis("Share of the probability", limits=(0, 1)),
    wide=True,
)

PAGE = Page(
    Tab(
        "Reconciliation",
        NestedTree("What happened", "true_history", click="wgd"),
        NestedTree(fewest, "parsimony", click="wgd"),
        caption="The numbers above are for all the families, and the drawing is of one. The fewest "
        "events start where its oldest surviving split lies.",
    ),
    Tab(
        "Branches",
        on_branches,
        table="branch_events",
        caption="All the families together. A+C is the branch to the last common ancestor of A and "
        "C. The downloads have each family's events on each branch, and the reconciled trees as "
        "NHX and recPhyloXML.",
    ),
    Tab(
        "WGD scan",
        scan,
        pairs,
        table="wgd_scan",
        caption="A WGD turns more genes into exactly two than single-gene duplication can. Chance "
        "also lifts a bar past the red line, so the excess must be clearly beyond the margin. The "
        "scan is made for whole genomes: under a thousand families, it misses most WGDs.",
        absent="The scan needs at least 30 families on a branch.",
    ),
    Tab(
        "Rates by branch",
        births,
        deaths,
        table="branch_rates",
        caption="Lines are 95% intervals. A WGD counts as duplication here. On very short "
        "branches, lineage sorting and errors in the trees inflate both rates.",
        absent="This needs a dated species tree, and no transfer.",
    ),
    Tab(
        "Uncertainty",
        NestedTree("A sampled history", "sample"),
        posterior,
        caption="Press play for other histories, drawn in proportion to their probability at "
        "the estimated rates. In the gene tree, letters are the fewest events and colours are "
        "the chances over all histories.",
        absent=UNDATED,
    ),
    Tab(
        "Rates",
        surface,
        table="families",
        click="family",
        caption="The intervals allow for families that differ, so they can be wider than the "
        "colours suggest. "
        "The overall rates take every family to be as old as the stem. Where many are "
        "younger, as in a whole genome, they come out higher than the rates by branch. Click a "
        "family in the table to draw it on the other tabs.",
    ),
    Tab(
        "Hazards",
        hazards,
        caption="The history is the true one in a simulation, and otherwise the first "
        "sampled one. Hazards have the survival page's default settings. One family "
        "says little: sum over many before choosing.",
        absent="This needs a dated species tree, and no transfer.",
    ),
    Tab(
        "QBD",
        weights,
        table="qbd",
        caption="Under the QBD a gene can be lost only while others cover its functions. The "
        "rates are the fitted ones, and the alternatives are the commonest sampled histories.",
        absent="Turn on “Weigh histories under the QBD”, under More, and show a family that "
        "every species has.",
    ),
    numbers=[
        "duplications",
        "losses",
        "fitted_birth",
        "fitted_death",
        "fitted_transfer",
        "fitted_retention",
        "wgd_p_value",
    ],
)
