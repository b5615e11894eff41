from collections.abc import Mapping
from typing import Any

import numpy as np

from evoloom import Result
from evoloom import parameters as p
from evoloom.core.arrays import Array
from evoloom.core.result import Columns
from evoloom_app.charts import Axis, Bars, Onward, Page, Plot, Rule, Scene, Tab

ORIGINS: dict[str, int | str] = {
    "whole-genome": 0,
    "segmental": 2,
    "tandem": 1,
    "proximal": 3,
    "dispersed": 6,
    "singleton": "muted",
}
TRACKS = (1, -1, 2)  # the height of each region, beside the outgroup at 0
LONE = {1: 0, 2: 2, 3: 1}  # the colour of the genes that only one region keeps
OLDEST_SHADE, MOST_ANCHORS = 3.0, 5000


def frame(scene: Scene, across: Columns, up: Columns) -> None:
    """The bounds of the larger chromosomes, and the names that fit."""
    width, height = across["last"][-1], up["last"][-1]
    scene.x.limits, scene.y.limits = (-0.09 * width, width), (-0.06 * height, height)
    for table, size, is_across in (across, width, True), (up, height, False):
        share = (table["last"] - table["first"] + 1) / size
        edges = np.append(0, table["last"][share > 0.004])
        ends = (edges, 0, edges, height) if is_across else (0, edges, width, edges)
        scene.segments(*ends, color="muted", width=0.7, alpha=0.45)
        names, middle = table["chromosome"].astype(str), (table["first"] + table["last"]) / 2
        names = np.array([name.removeprefix("chr")[-7:] or name for name in names.tolist()])
        if is_across:
            fits = share * (scene.width - 150) > 6.5 * np.char.str_len(names)
            scene.text(middle[fits], 0, names[fits], size=12, baseline="top", dy=4)
        else:
            fits = share * (scene.height - 90) > 11
            scene.text(0, middle[fits], names[fits], size=12, align="right", dx=-4)


def dot_size(result: Result) -> float:
    return float(np.clip(160 / np.sqrt(result.columns["chromosomes"]["last"][-1]), 1.5, 5))


def shaded(scene: Scene, result: Result, table: Columns, plain: int | str) -> Any:
    """Colours by Ks, on one scale for both halves of the plot."""
    known = result.columns["dots"].get("ks", np.zeros(0))
    if not (known := known[np.isfinite(known)]).size or "ks" not in table:
        return plain
    oldest = float(np.clip(2 * np.median(known), 0.3, OLDEST_SHADE))
    colors = scene.shades(table["ks"], "Ks", limits=(0, oldest))
    return np.where(np.isnan(table["ks"]), scene.rgba("muted"), colors).astype(np.uint32)


def all_pairs(scene: Scene, result: Result) -> None:
    chromosomes, dots = result.columns["chromosomes"], result.columns["dots"]
    frame(scene, chromosomes, chromosomes)
    scene.segments(0, 0, *[chromosomes["last"][-1]] * 2, color="muted", width=1)
    size, color = 0.75 * dot_size(result), shaded(scene, result, dots, "muted")
    scene.points(dots["place1"], dots["place2"], color=color, size=size, marker="square", alpha=0.7)


def thinned(table: Columns) -> Columns:
    every = 1 + len(table["block"]) // MOST_ANCHORS
    return {name: column[::every] for name, column in table.items()}


def anchors(scene: Scene, result: Result) -> None:
    table = thinned(result.columns["anchors"])
    scene.points(
        table["place2"],
        table["place1"],
        color=shaded(scene, result, table, 0),
        size=dot_size(result),
        marker="square",
        tip=[f"Block {block}" for block in table["block"].tolist()],
        value=np.inf,
        keys=table["block"].tolist(),
    )


def chosen_block(scene: Scene, result: Result) -> None:
    table, margin = result.columns["block_genes"], 0.008 * result.columns["chromosomes"]["last"][-1]
    y, x = (table["place"][table["side"] == side] for side in (1, 2))
    left, right, low, high = x.min() - margin, x.max() + margin, y.min() - margin, y.max() + margin
    outline = [left, right, right, left, left], [low, low, high, high, low]
    scene.line(*outline, color="alert", width=1.5, dash="solid")


def block_genes(scene: Scene, result: Result) -> None:
    """The two regions one above the other, with their anchors joined."""
    table, ends = result.columns["block_genes"], []
    for side in 1, 2:
        own = table["side"] == side
        genes, paired = table["gene"][own], table["partner"][own] != ""
        y = np.linspace(1, 0, genes.size)
        x, size = np.full(y.size, side), np.clip(0.5 * scene.height / genes.size, 2, 10)
        look: dict[str, Any] = {"marker": "square", "value": np.inf}
        for label, color, kept in ("No partner here", "muted", ~paired), ("Anchor", 0, paired):
            scene.points(
                x[kept], y[kept], label=label, color=color, size=size, tip=genes[kept], **look
            )
        ends.append(y[paired])
        rows = [0]
        for row in np.flatnonzero(paired).tolist():
            if (y[rows[-1]] - y[row]) * (scene.height - 120) > 14:  # pixels, so that names fit
                rows.append(row)
        align, shift = ("right", -9) if side == 1 else ("left", 9)
        scene.text(x[rows], y[rows], shortened(genes[rows], 22), size=11, align=align, dx=shift)
        scene.text(side, 1, str(table["chromosome"][own][0]), baseline="bottom", dy=-10)
    scene.segments(1, ends[0], 2, ends[1], color=0, width=1.2, alpha=0.7)


def shortened(names: Array, most: int) -> list[str]:
    return [name if len(name) <= most else "…" + name[1 - most :] for name in names.tolist()]


def block_title(result: Result) -> str:
    return f"The genes of block {result.columns['block_genes']['block'][0]}"


def outgroup_wanted(result: Result) -> str:
    if result.parameters.get("outgroup_annotation"):
        return ""
    return "Give an outgroup's genes and annotation to see the genome's regions beside it."


def against_outgroup(scene: Scene, result: Result) -> None:
    table = thinned(result.columns["outgroup_anchors"])
    frame(scene, result.columns["outgroup_chromosomes"], result.columns["chromosomes"])
    x, y, size = table["outgroup_place"], table["place"], 0.6 * dot_size(result)
    pillars = result.columns.get("pillars")
    keys = (np.searchsorted(pillars["outgroup_place"], x) + 1).tolist() if pillars else None
    scene.points(x, y, color=0, size=size, marker="square", keys=keys)
    if pillars:
        middle = np.median(window(scene, result)["outgroup_place"])
        scene.guide(float(middle), color="alert", dash="solid")


def window(scene: Scene, result: Result) -> Columns:
    """The pillars on view: from the chosen one, or else in the longest double block."""
    table, count = result.columns["pillars"], scene.view["count"]
    first = (scene.view["first"] or table["double_block"].argmin() + 1) - 1
    first = max(min(first, table["double_block"].size - count), 0)
    return {name: column[first : first + count] for name, column in table.items()}


def interleaved(scene: Scene, result: Result) -> None:
    """The outgroup's genes in the middle, and their copies above and below."""
    table = window(scene, result)
    x, tracks = np.arange(table["copies"].size), [k for k in (1, 2, 3) if f"gene{k}" in table]
    size = np.clip(0.55 * scene.width / x.size, 4, 24)
    look: dict[str, Any] = {"size": size, "marker": "square", "value": np.inf, "alpha": 1}
    named = scene.width / x.size > 70

    def row(height: int, genes: Array, joined: Array) -> None:
        at = x[genes != ""]
        scene.segments(at[:-1][joined], height, at[1:][joined], height, color="ink", width=1.5)
        if named:
            names = shortened(genes[at], int((scene.width - 85) / x.size / 9))
            scene.text(at, height, names, size=11, baseline="top", dy=size / 2 + 3)

    row(0, table["outgroup_gene"], np.diff(table["double_block"]) == 0)
    scene.points(x, 0, label="Outgroup", color="muted", tip=table["outgroup_gene"], **look)
    for k, height in zip(tracks, TRACKS, strict=False):
        genes = table[f"gene{k}"]
        row(height, genes, np.diff(table["double_block"][genes != ""]) == 0)
        lone, many = (genes != "") & (table["copies"] == 1), (genes != "") & (table["copies"] > 1)
        for label, color, own in ("Duplicated", 3, many), (f"Only in region {k}", LONE[k], lone):
            scene.points(x[own], height, label=label, color=color, tip=genes[own], **look)
        where = "".join(shortened(table[f"chromosome{k}"][genes != ""][:1], 9))
        scene.text(-0.5, height, where, align="right")
    scene.x.limits = (-0.5 - 85 * x.size / scene.width, x.size - 0.4)
    scene.y.limits = (-1.7, max(TRACKS[: len(tracks)]) + 0.8)


def verdict(result: Result) -> str:
    return (
        f"{result.summary.get('evidence', '')} Chance alone makes short chains, so the same search "
        "is run on shuffled genomes. A duplication leaves two copies of most regions, and a "
        "triplication three."
    ).lstrip()


def has_ages(result: Result, origins: tuple[str, ...] = ()) -> bool:
    pairs = result.columns["pairs"]
    return "ks" in pairs and (not origins or bool(np.isin(pairs["origin"], origins).any()))


def loss_of(title: str, *origins: str) -> Onward:
    values: Mapping[str, Any] = {"origins": origins}
    files = {"data": "pairs.csv"}
    return Onward(title, "retention", files, values, lambda result: has_ages(result, origins))


HIDDEN = Axis(hidden=True, tight=True)
dot_plot = Plot(
    "Pairs above the diagonal, blocks below",
    all_pairs,
    anchors,
    chosen_block,
    x=HIDDEN,
    y=HIDDEN,
    click="block",
    height=430,
)
one_block = Plot(
    block_title,
    block_genes,
    x=Axis(hidden=True, limits=(-0.1, 3.1)),
    y=Axis(hidden=True, limits=(-0.04, 1.1)),
    height=430,
)
regions = Plot(
    "Regions of the genome beside one of the outgroup",
    interleaved,
    x=HIDDEN,
    y=HIDDEN,
    wide=True,
    height=290,
)
outgroup_plot = Plot(
    "The outgroup (across) and the genome (up)", against_outgroup, x=HIDDEN, y=HIDDEN, click="first"
)
outgroup_depths = Plot(
    "Regions that match each gene",
    Bars("outgroup_depths", "depth", "percent", by="genes_of", dodge=True),
    x=Axis("Matching regions in the other genome"),
    y=Axis("Genes (%)", limits=(0, None)),
)
scores = Plot(
    "Blocks against chance",
    Bars(
        "scores",
        ("left", "right"),
        "blocks",
        by="genome",
        stack=False,
        alpha=0.65,
        colors={"This genome": 0, "Shuffled, on average": "muted"},
    ),
    Rule(x="least_score", label="Weakest block accepted"),
    x=Axis("Score (log odds)", log=True),
    y=Axis("Blocks", limits=(0, None)),
)
depths = Plot(
    "Copies of each region",
    Bars("depths", "copies", "percent"),
    x=Axis("Copies that blocks show"),
    y=Axis("Genes (%)", limits=(0, None)),
)
origins = Plot(
    "Genes by origin",
    Bars("origins", "origin", "genes", by="origin", colors=ORIGINS, legend=False, horizontal=True),
    x=Axis("Genes", limits=(0, None)),
    y=Axis(),
)
ages = Plot(
    "Ages by origin",
    Bars("ages", ("left", "right"), "duplications", by="origin", colors=ORIGINS),
    x=Axis("Ks (synonymous substitutions per site)", limits=(0, None)),
    y=Axis("Duplications", limits=(0, None)),
)

PAGE = Page(
    Tab(
        "Dot plot",
        dot_plot,
        one_block,
        table="block_genes",
        caption="Both axes run through the genome's chromosomes, gene by gene. A dot is a pair of "
        "related genes, and a diagonal run of dots is a duplicated region. Click a block below the "
        "diagonal to see its genes, or zoom with the chart's tools. Grey pairs have no Ks. Of more "
        "than 5,000 pairs, those in the smallest families are drawn.",
    ),
    Tab(
        "Beside an outgroup",
        regions,
        outgroup_plot,
        outgroup_depths,
        table="double_blocks",
        views={
            "first": p.optional(
                "First gene shown",
                none="automatic",
                soft=(1, 1000),
                bounds=(1, 10**6),
                whole=True,
                doc="Moves along the outgroup, as a click on its dot plot does. It starts in the "
                "longest double block.",
            ),
            "count": p.integer(
                10,
                "Genes shown",
                soft=(5, 100),
                bounds=(2, 500),
                doc="How many of the outgroup's genes are drawn; names show if they fit.",
            ),
        },
        caption="Each region kept some of the ancestor's genes, and together they give the "
        "outgroup's order. That shows a polyploidy even where no gene is left in two copies. "
        "The red line marks the genes that are drawn above; click a dot to move it.",
        absent=outgroup_wanted,
    ),
    Tab("Evidence", scores, depths, table="blocks", click="block", caption=verdict),
    Tab(
        "Origins",
        origins,
        ages,
        table="origins",
        caption="Tandem copies are neighbours, proximal ones lie within ten genes, and dispersed "
        "ones are in no block. Each gene's and each pair's origin is under Tables.",
    ),
    numbers=["polyploid", "depth", "blocks", "depth_ratio", "bias"],
    onward=[
        Onward("Date its peaks", "ks-mixture", {"data": "pairs.csv"}, when=has_ages),
        Onward("Fit its births and losses", "ks-population", {"data": "pairs.csv"}, when=has_ages),
        loss_of("Loss of tandem and proximal copies", "tandem", "proximal"),
        loss_of("Loss of dispersed copies", "dispersed"),
        Onward("Fit the loss after polyploidy", "polyploid-loss", {"pillars": "pillars.csv"}),
    ],
)
