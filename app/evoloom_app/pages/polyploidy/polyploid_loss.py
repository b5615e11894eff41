import numpy as np

from evoloom import Result
from evoloom import parameters as p
from evoloom_app.charts import (
    Area,
    Axis,
    Bars,
    NetworkChart,
    Page,
    Plot,
    Scene,
    Tab,
    TreeChart,
)
from evoloom_app.charts.layers import groups
from evoloom_app.pages.profile_curve import profile_plot


def fates(scene: Scene, result: Result) -> None:
    table = "true_fates" if "true_fates" in result.columns else "fates"
    Area(table, "time", "chance", by="state")(scene, result)


def browser(scene: Scene, result: Result) -> None:
    """A row for each genome and inferred subgenome, under a bar for each pillar's confidence."""
    tracks, confidence = result.columns["tracks"], result.columns["pillars"]["orthology_confidence"]
    width = min(scene.view["width"], confidence.size)
    first = max(1, min(scene.view["first"], confidence.size - width + 1))
    start, stop = np.searchsorted(tracks["pillar"], [first, first + width])
    shown = {name: column[start:stop] for name, column in tracks.items()}
    kept = result.columns["retention"]
    rows = [f"{genome} {k}" for genome, k in zip(kept["genome"], kept["subgenome"], strict=True)]
    scene.y.place(["Confidence", *rows])
    scene.x.limits, scene.height = (
        (first - 0.5, first + width - 0.5),
        max(400, 140 + 20 * len(rows)),
    )
    x = shown["pillar"]
    y = scene.y.place(
        [f"{g} {k}" for g, k in zip(shown["genome"], shown["subgenome"], strict=True)]
    )

    pillars = np.arange(first, first + width)
    sure = confidence[pillars - 1]
    scene.boxes(
        pillars - 0.4,
        pillars + 0.4,
        0.45 - 0.9 * sure,
        0.45,
        color="muted",
        tip="Orthology confidence",
        value=sure,
    )
    # A link runs from wherever its track lay one pillar earlier, so a switch shows as a slant.
    lanes = [*zip(shown["genome"], shown["track"], strict=True)]
    row_at = {(lane, at): row for lane, at, row in zip(lanes, x, y, strict=True)}
    before = np.array(
        [row_at.get((lane, at - 1), row) for lane, at, row in zip(lanes, x, y, strict=True)]
    )
    linked = shown["linked"]
    scene.segments(
        x[linked] - 1,
        before[linked],
        x[linked],
        y[linked],
        color="muted",
        width=1.2,
        label="Neighbours",
    )
    present = shown["gene"] != ""
    for subgenome in np.unique(kept["subgenome"]).tolist():
        own = present & (shown["subgenome"] == subgenome)
        size = min(15.0, 0.72 * (scene.width - 200) / width)
        look = {"label": f"Subgenome {subgenome}", "color": subgenome - 1, "marker": "square"}
        scene.points(
            x[own], y[own], size=size, alpha=1, tip=shown["gene"][own], value=np.inf, **look
        )
    if "true_subgenome" in shown:
        wrong = present & (shown["subgenome"] != shown["true_subgenome"])
        scene.text(x[wrong], y[wrong], "×", color="ink", size=17)
    scene.x.whole = True


def phases(scene: Scene, result: Result) -> None:
    table = result.columns["phases"]
    for row, (genome, own) in enumerate(groups(table["genome"])):
        scene.y.place(genome)
        x = table["pillar"][own]
        scene.line(
            x, row + 0.35 - 0.7 * table["first_on_track_1"][own], label="Posterior", width=1.5
        )
        if "true_first_on_track_1" in table:
            truth = row + 0.35 - 0.7 * table["true_first_on_track_1"][own]
            scene.points(x, truth, label="Truth", size=3, marker="circle", alpha=0.6)


BROWSER_VIEWS = {
    "first": p.integer(
        1,
        "First pillar",
        bounds=(1, 200_000),
        doc="Where the view starts along the ancestral order.",
    ),
    "width": p.integer(
        50,
        "Pillars in view",
        bounds=(10, 400),
        log=True,
        doc="How many ancestral genes are drawn side by side.",
    ),
}

PAGE = Page(
    Tab(
        "Loss",
        Plot(
            "What becomes of a duplicated gene",
            fates,
            x=Axis("Time since the polyploidy (αt)", tight=True),
            y=Axis("Share of pillars", limits=(0, 1)),
        ),
        Plot(
            "Copies left in each genome",
            Bars("copies", "genome", "share", by="copies", horizontal=True),
            x=Axis("Share of pillars", limits=(0, 1)),
            y=Axis(),
        ),
        caption="A pillar is one gene of the ancestor, with all its copies in every genome. The "
        "numbers in the legend are subgenomes: the sets of chromosomes that the parents gave.",
    ),
    Tab(
        "Pillars",
        Plot(
            "Genes along the ancestral order",
            browser,
            x=Axis("Pillar", tight=True),
            y=Axis(flipped=True),
            wide=True,
        ),
        views=BROWSER_VIEWS,
        caption="Genes in one column and of one colour are orthologs. In a simulation, × "
        "marks a gene given to the wrong subgenome.",
    ),
    Tab(
        "Phases",
        Plot(
            "Is subgenome 1 on the first track?",
            phases,
            x=Axis("Pillar", tight=True),
            y=Axis(flipped=True),
            wide=True,
        ),
        caption="Each genome's line is high for yes and low for no. It can change freely "
        "wherever the gene order breaks.",
    ),
    Tab(
        "Tree and rates",
        TreeChart("Genes lost on each branch", "estimate", nodes="branches", unit="αt"),
        Plot(
            "What each subgenome keeps",
            Bars(
                "retention",
                "genome",
                "share_kept",
                by="subgenome",
                label="Subgenome {}",
                dodge=True,
                horizontal=True,
            ),
            x=Axis("Share of pillars", limits=(0, 1)),
            y=Axis(),
        ),
        NetworkChart(
            "States, with thicker arrows for faster moves",
            "states",
            "moves",
            height=360,
            signs=("", ""),
        ),
        table="rates",
    ),
    Tab(
        "Tests",
        Plot(
            "The ladder of nested models",
            Bars("ladder", "model", "delta_aic", horizontal=True),
            x=Axis("AIC above the best"),
            y=Axis(),
        ),
        profile_plot("Profile of the bias", "bias_profile", "bias", "Fractionation bias ε"),
        table="tests",
        caption="The best model has no bar. Each p comes from simulations of its null model, so "
        "it cannot fall below one over their number plus one.",
        absent="Switch on “Test nested models” to fill this tab.",
    ),
    numbers=[
        "log_likelihood",
        "bias",
        "fixation",
        "keep_13",
        "keep_23",
        "SwitchProb",
        "confident",
        "p_bias",
    ],
)
