from evoloom import Result
from evoloom_app.charts import Axis, Diagonal, Line, Onward, Page, Plot, Points, Tab
from evoloom_app.pages.alignment_view import AlignmentView

saturation = Plot(
    "Old pairs saturate",
    Diagonal(label="Truth"),
    Line("true_expectation", "ks", "differences", label="Share of sites that differ", color=2),
    Line("true_expectation", "ks", "ng86", label="Counting (NG86)", color=1),
    Points("true_ladder", "ks", "ng86", label="Counting (NG86)", color=1, size=7),
    Points("true_ladder", "ks", "likelihood", label="Likelihood", color=0, size=7),
    Points(
        "pairs",
        "true_ks",
        "ks_ng86",
        label="This pair, counted",
        color="ink",
        marker="star",
        size=18,
    ),
    x=Axis("True Ks", limits=(0, None)),
    y=Axis("Estimated Ks", limits=(0, 5)),
)
selection = Plot(
    "Ka against Ks",
    Diagonal(label="Neutral, Ka = Ks"),
    Points("pairs", "ks_ng86", "ka_ng86", label="Counting (NG86)", color=1, tip="gene1"),
    Points("pairs", "ks", "ka", label="Likelihood", color=0, tip="gene1", optional=True),
    x=Axis("Ks (per synonymous site)", limits=(0, None)),
    y=Axis("Ka (per nonsynonymous site)", limits=(0, None)),
)


def has_many_pairs(result: Result) -> bool:
    return len(result.columns["pairs"].get("ks", ())) >= 100


PAGE = Page(
    Tab(
        "Mutations",
        AlignmentView("Changes in a stretch of a gene", "true_mutations", False, wide=True),
        caption="Each amino acid stands over the middle of its codon. Silent changes leave it as "
        "it is, and replacements change it. The rows give each codon's first change, its second "
        "and so on. The numbers above come from a whole gene.",
    ),
    Tab(
        "Saturation",
        saturation,
        caption="Lines are expectations; each small mark is one simulated pair. Saturated "
        "pairs, and estimates above 5, have no mark.",
    ),
    Tab("Pairs", selection, table="pairs", caption="The table's CSV opens on the Ks peaks page."),
    Tab(
        "Alignment",
        AlignmentView("The first pair, codon by codon", "alignment_view", wide=True),
        caption="A difference is marked as a replacement if its codons make different amino acids.",
    ),
    numbers=["pairs", "ks", "ka", "omega", "ks_ng86", "median_ks", "median_ka", "median_omega"],
    onward=[
        Onward("Find peaks in these Ks", "ks-mixture", {"data": "pairs.csv"}, when=has_many_pairs),
    ],
)
