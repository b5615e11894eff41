from functools import partial
from typing import Any

import numpy as np

from evoloom import Result
from evoloom import parameters as p
from evoloom.core.arrays import Floats
from evoloom.phylogeny.models._shared import PER_SITE
from evoloom.phylogeny.models.tandem_history_report import BLOCK, DOUBTFUL, ELSEWHERE, SINGLE
from evoloom_app.charts import Axis, Onward, Page, Plot, Points, Scene, Tab, TreeChart
from evoloom_app.charts.lettering import shortened, text_width

STYLES: dict[str, tuple[int | str, str]] = {
    SINGLE: ("ink", "circle"),
    BLOCK: (1, "square"),
    DOUBTFUL: (3, "diamond"),
    ELSEWHERE: ("alert", "triangle"),
}
CROWDED = 0.1  # most duplications below this share of the chart's height are hard to tell apart


def name_genes(scene: Scene, places: Floats, names: list[str]) -> float:
    """Write the names under the array, upright if they must be. Returns the pixels they take."""
    pitch, widest = (scene.width - 110) / len(names), max(map(text_width, names))
    if 12 * widest + 4 <= pitch:
        scene.text(places, 0.0, names, size=12, dy=13)
        return 28
    size, every = min(max(int(pitch), 9), 12), int(np.ceil(9 / pitch))
    order, names = np.argsort(places)[::every], shortened(names, 40)
    upright: dict[str, Any] = {"angle": np.pi / 2, "align": "right", "dy": 8}
    scene.text(places[order], 0.0, [names[gene] for gene in order], size=size, **upright)
    below = 14 + size * max(map(text_width, names))
    scene.height += round(below)
    return below


def draw_history(prefix: str, scene: Scene, result: Result) -> None:
    tables = (result.columns[prefix + name] for name in ("lineages", "duplications", "array"))
    strokes, events, array = tables
    oldest = max(
        t["time"].max() for name, t in result.columns.items() if name.endswith("duplications")
    )
    oldest = max(oldest, result.summary.get("age", 0.0), 1e-9)
    if 2 * np.count_nonzero(events["time"] < CROWDED * oldest) > events["time"].size:
        scene.needs.add("ages")
    oldest *= scene.view.get("ages", 100) / 100
    names, places = array["gene"].tolist(), array["place"]
    below = name_genes(scene, places, names)
    scene.y.limits = (-1.06 * oldest * below / (scene.height - 110 - below), 1.06 * oldest)
    scene.x.limits = (0.3, len(names) + 0.7)
    for kind, (color, marker) in STYLES.items():
        own = strokes["origin"] == kind
        ends = (strokes[key][own] for key in ("from_place", "from_time", "place", "time"))
        scene.segments(*ends, color=color, width=2 if len(names) < 50 else 1)
        own = events["kind"] == kind
        scene.points(
            events["place"][own],
            events["time"][own],
            label=kind,
            color=color,
            marker=marker,
            size=10,
        )
    for number in np.unique(events["event"][np.isin(events["kind"], [BLOCK, DOUBTFUL])]):
        place, time, kinds = (
            events[key][events["event"] == number] for key in ("place", "time", "kind")
        )
        color = STYLES[kinds[0]][0]
        scene.segments(place[0], time[0], place[-1], time[0], color=color, width=9, alpha=0.35)
    lost = ~array["present"]
    scene.points(places[~lost], 0.0, color="ink", size=5, tip=array["gene"][~lost])
    scene.points(places[lost], 0.0, color="alert", marker="x", size=12, label="Lost")


def legend(result: Result) -> str:
    text = "Each line is a gene, at its place in the array. A bar joins genes copied together."
    if "true_array" in result.columns and result.parameters["inversions"]:
        return f"{text} On the left, the genes are in their order before the inversions."
    return text


def history(title: str, prefix: str) -> Plot:
    place, age = Axis("Place in the array"), Axis(f"Age ({PER_SITE})", unsigned=True)
    return Plot(title, partial(draw_history, prefix), x=place, y=age, height=440)


PAGE = Page(
    Tab(
        "History",
        history("What happened", "true_"),
        history("What block joins find", ""),
        caption=legend,
        views={
            "ages": p.integer(
                100,
                "Ages shown",
                bounds=(1, 100),
                soft=(1, 100),
                unit="% of the oldest",
                advanced=True,
                doc="Lower it to spread out young duplications that an old one crowds together.",
            )
        },
    ),
    Tab(
        "Tree",
        TreeChart(
            "Gene tree",
            "estimate",
            facing="true_tree",
            headings=("True tree", "Block joins"),
            unit=PER_SITE,
            wide=True,
        ),
    ),
    Tab(
        "Events",
        Plot(
            "Age of each duplication, with 95% interval",
            Points(
                "events",
                "event",
                "time",
                low="low",
                high="high",
                by="kind",
                colors={k: c for k, (c, _) in STYLES.items()},
            ),
            x=Axis("Event, from the youngest"),
            y=Axis(f"Age ({PER_SITE})", limits=(0, None)),
            wide=True,
            height=300,
        ),
        table="events",
        caption="(g2+3) stands for the ancestor of g2 and three other genes.",
    ),
    numbers=["blocks", "true_splits_missed", "true_splits_missed_by_nj", "clock_index", "age"],
    onward=[
        Onward("A tree that ignores gene order", "likelihood-tree", {"data": "alignment.fasta"}),
    ],
)
