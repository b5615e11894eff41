from evoloom import Result
from evoloom_app.charts import (
    Axis,
    Bars,
    Diagonal,
    Onward,
    Page,
    Plot,
    Points,
    Rule,
    Tab,
    TreeChart,
)
from evoloom_app.pages.expression import duplicate_fate
from evoloom_app.pages.families.nested_tree import NestedTree
from evoloom_app.pages.ks.ks_mixture import KS, mixture
from evoloom_app.pages.polyploidy import polyploid_loss
from evoloom_app.pages.retention import retention
from evoloom_app.pages.retention.age_charts import ages

ORIGINS = {"Small-scale": 0, "WGD": 3}
loss, pillars = polyploid_loss.PAGE.tabs[:2]


def beside_truth(result: Result, lead: str, *names: str) -> str:
    """A caption that opens with the estimates that have no room among the key numbers."""
    parts = []
    for detail in (result.details[name] for name in names if name in result.details):
        if detail.value is None:
            parts.append(f"{detail.label}: undetermined.")
            continue
        said: list[str] = [detail.status] if detail.status else []
        if detail.interval:
            said.append("95%: {:.2f} to {:.2f}".format(*detail.interval))
        if detail.truth is not None:
            said.append(f"truth {detail.truth:.2f}")
        parts.append(f"{detail.label}: {detail.value:.2f} ({'; '.join(said)}).")
    return " ".join([*parts, lead])


history = NestedTree("What happened to one family", "true_history", "true_species", "true_branches")
true_ages = Plot(
    "Duplications that species A still shows",
    Bars("true_ages", ("left", "right"), "count", by="origin", colors=ORIGINS),
    x=Axis("True age (Ks)", limits=(0, 2)),
    y=Axis("Duplications", limits=(0, None)),
)
peaks = Plot(
    "Ages estimated from the sequences",
    *mixture("histogram", "per_ks"),
    Rule(x="true_wgds.age", label="True age"),
    x=KS,
    y=Axis("Duplications per unit Ks", limits=(0, None)),
)
scatter = Plot(
    "Each pair's Ks against its age",
    Points("true_pairs", "age", "ks", by="origin", colors=ORIGINS, size=4, alpha=0.5),
    Diagonal(),
    x=Axis("True age (Ks)"),
    y=Axis("Estimated Ks"),
)
events = Plot(
    "Duplications in the average family",
    Bars("true_events", "kind", "duplications", horizontal=True),
    x=Axis("Duplications"),
    y=Axis(),
    wide=True,
    height=220,
)
fates = duplicate_fate.by_fate("How many of each", "counts", "duplicates", Axis("Duplicates"))
fates.layers = (
    *fates.layers,
    Points(
        "true_counts", "duplicates", "fate", label="Truth", color="ink", marker="diamond", size=14
    ),
)


def against_species(title: str, source: str, heading: str) -> TreeChart:
    return TreeChart(
        title, f"{source}_tree", facing=f"species_scaled_to_{source}", headings=("Truth", heading)
    )


PAGE = Page(
    Tab(
        "History",
        history,
        true_ages,
        caption="This is the truth. Each other tab shows what one method makes of it.",
    ),
    Tab(
        "Ks peaks",
        peaks,
        scatter,
        caption="All of a WGD's pairs have one age. The peak's width is the noise of counting "
        "substitutions in short genes.",
    ),
    Tab(
        "Hazard",
        ages,
        retention.fitted_hazard,
        table="comparison",
        caption="It takes many young pairs to rule out constant loss, and far more to tell one "
        "falling hazard from another. The fit also takes the supply of duplicates as steady.",
    ),
    Tab(
        "Gene trees",
        history,
        NestedTree("From its sequences, by fewest events", "parsimony"),
        events,
        table="gene_trees",
        click="family",
        caption="Losses hide duplications, and errors in a gene tree invent them. The table counts "
        "those that left living genes on both sides. Click a row to see that family.",
    ),
    Tab(
        "Polyploid loss",
        *pillars.charts,
        loss.charts[1],
        TreeChart("Fitted amounts of loss", "polyploids", unit="αt"),
        views=polyploid_loss.BROWSER_VIEWS,
        caption=lambda result: beside_truth(result, str(pillars.caption), "bias", "fixation"),
        absent="Polyploid loss needs a WGD that two or more species share.",
    ),
    Tab(
        "Species tree",
        against_species("From single-copy genes", "sequence", "Sequences"),
        against_species("From expression", "expression", "Expression"),
    ),
    Tab(
        "Fates",
        fates,
        duplicate_fate.by_age,
        caption="Pairs in species A that have one ortholog in the outgroup. A pair is conserved "
        "until its mechanism finds it a use.",
    ),
    numbers=["wgd_count", "wgd_1_ks", "wgd_2_ks", "sequence_splits_missed", "mechanism"],
    onward=[
        Onward(
            "Find its blocks",
            "synteny",
            {
                "data": "genome-cds.fasta",
                "annotation": "genome.gff",
                "outgroup": "outgroup-cds.fasta",
                "outgroup_annotation": "outgroup.gff",
            },
        ),
        Onward("Find its paralogs afresh", "paranome", {"data": "genome-cds.fasta"}),
        Onward("Find Ks peaks", "ks-mixture", {"data": "paralog-ks.csv"}),
        Onward("Fit births and losses", "ks-population", {"data": "paralog-ks.csv"}),
        Onward("Fit laws of loss", "retention", {"data": "paralog-ks.csv"}),
        Onward(
            "Ka/Ks of its pairs",
            "ka-ks",
            {"data": "paralog-pairs.fasta"},
            {"pairing": "consecutive"},
        ),
        Onward(
            "Reconcile its gene trees",
            "reconciliation",
            {"data": "gene-trees.nwk", "tree": "species.nwk"},
        ),
        Onward(
            "Fit its polyploid loss",
            "polyploid-loss",
            {"pillars": "pillars.txt", "gene_orders": "order-*.txt", "tree": "polyploids.nwk"},
        ),
        Onward("A tree from single-copy genes", "likelihood-tree", {"data": "single-copy.fasta"}),
        Onward("A tree of the family shown", "distance-tree", {"data": "family.fasta"}),
        Onward("A tree from expression", "expression-tree", {"data": "expression.csv"}),
        Onward(
            "Classify its duplicates' fates",
            "duplicate-fate",
            {"data": "duplicates.csv", "single_copy": "single-copy.csv"},
        ),
    ],
)
