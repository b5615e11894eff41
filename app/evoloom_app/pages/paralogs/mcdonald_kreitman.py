import numpy as np

from evoloom import Result
from evoloom_app.charts import Axis, Page, Plot, Points, Rule, Scene, Tab
from evoloom_app.pages.alignment_view import AlignmentView


def mosaic(scene: Scene, result: Result) -> None:
    """Areas in proportion to the counts. Under neutrality both columns divide at one height."""
    counts = result.columns["counts"]["count"].reshape(2, 2)
    totals = counts.sum(1)
    widths = np.maximum(totals / max(totals.sum(), 1), 0.12)
    left = np.array([0, widths[0] + 0.02])
    right, split = left + widths, counts[:, 0] / np.maximum(totals, 1)
    neutral = counts[:, 0].sum() / max(totals.sum(), 1)
    for effect, (name, low, high) in enumerate([("Replacement", 0, split), ("Silent", split, 1)]):
        scene.boxes(
            left,
            right,
            low,
            high,
            label=name,
            color=1 - effect,
            value=counts[:, effect],
        )
        thin, middle = np.broadcast_to(high - low < 0.06, 2), np.add(low, high) / 2
        struck = (abs(middle - neutral) < 0.04) & (high - low > 0.2)
        middle = np.where(struck, neutral + 0.055, middle)
        # A box that is too thin for its count has it just beside, over the other box.
        middle = np.where(thin, split + (-0.04 if effect else 0.04), middle)
        ink = scene.readable_on(np.where(thin, scene.rgba(effect), scene.rgba(1 - effect)))
        arrows = np.where(thin & (counts[:, effect] > 0), " ↑" if effect else " ↓", "")
        words = [f"{n:,} {name.lower()}{a}" for n, a in zip(counts[:, effect], arrows, strict=True)]
        scene.text((left + right) / 2, middle, words, color=ink, size=16)
    scene.text((left + right) / 2, 1.05, ["Fixed", "Polymorphic"], size=15)
    scene.guide(y=neutral, label="Expected if neutral", color="ink")


def sites(scene: Scene, result: Result) -> None:
    table = result.columns["sites"]
    rows = np.where(
        table["shared"], "Shared", np.where(table["polymorphic"], "Polymorphic", "Fixed")
    )
    scene.y.place(["Fixed", "Polymorphic", "Shared"])
    for name, color, own in (
        ("Silent", 0, ~table["nonsynonymous"]),
        ("Replacement", 1, table["nonsynonymous"]),
    ):
        scene.points(
            table["site"][own],
            rows[own],
            label=name,
            color=color,
            size=10,
            tip=table["alleles"][own],
        )


def genes(scene: Scene, result: Result) -> None:
    if result.columns["genes"]["p"].size > 1:
        Points("genes", "direction_of_selection", "p", tip="gene")(scene, result)
        Rule(y=0.05, label="p = 0.05")(scene, result)


PAGE = Page(
    Tab(
        "The table",
        Plot(
            "Between groups and within them",
            mosaic,
            x=Axis(hidden=True, tight=True),
            y=Axis("Share of changes", limits=(0, 1.1), tight=True),
        ),
        caption="Areas follow the counts. If every change were neutral, both columns would divide "
        "at the dashed line.",
    ),
    Tab(
        "Alleles",
        AlignmentView("The sites that vary", "variants", sites="Variable site", wide=True),
        caption="At a fixed site (F) each species has one base of its own, and at a polymorphic "
        "site (P) one species has two. Without data these are made-up alleles with your counts.",
    ),
    Tab(
        "Sites",
        Plot(
            "Variable sites along the gene",
            sites,
            x=Axis("Position in the alignment"),
            y=Axis(flipped=True),
            height=280,
        ),
        table="sites",
    ),
    Tab(
        "Genes",
        Plot(
            "Each gene's own test",
            genes,
            x=Axis("Direction of selection"),
            y=Axis("Fisher's p", log=True, flipped=True),
        ),
        table="genes",
        caption="With a table of several genes' counts, each is tested alone and drawn here. Above "
        "0 the direction of selection points to adaptation, and below it to harmful variants.",
    ),
    numbers=["p", "alpha", "direction_of_selection", "pn_ps", "shared_polymorphisms"],
)
