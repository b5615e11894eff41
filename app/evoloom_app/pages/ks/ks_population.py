from evoloom_app.charts import Area, Axis, Line, Page, Plot, Points, Rule, Tab

COUNT = Axis("Duplicates in each age class", limits=(0, None))

ages = Plot("True ages", Area("true_ages", "ks", "count", by="source"), x=Axis("Age (Ks)"), y=COUNT)
measured = Plot(
    "As measured",
    Area("true_measured", "ks", "count", by="source"),
    x=Axis("Estimated Ks"),
    y=COUNT,
)
fitted = Plot(
    "Counts and the fitted history",
    Area("fitted", "ks", "count", by="source"),
    Points("counts", "ks", "count", label="Observed", color="ink", size=6),
    x=Axis("Estimated Ks"),
    y=COUNT,
    wide=True,
)
genome = Plot(
    "The genome grows and shrinks",
    Line("true_genome", "ks_ago", "genes"),
    Rule(y="founders", label="Founding genes"),
    x=Axis("Time before the present (Ks)", flipped=True),
    y=Axis("Genes", toggle=True),
    wide=True,
)
classes = Plot(
    "Decay by class of gene",
    Points("classes", "gene_class", "decay", by="source", low="low", high="high", dodge=True),
    x=Axis(),
    y=Axis("Decay exponent, α"),
    wide=True,
)

PAGE = Page(
    Tab(
        "Sources",
        ages,
        measured,
        caption="Both charts hold the same duplicates, on different scales. Error in Ks spreads "
        "each WGD's one age into a hump, and the older it is, the wider.",
    ),
    Tab("Fit", fitted),
    Tab(
        "Gene classes",
        classes,
        table="classes",
        caption="The higher its exponent, the faster a class loses its duplicates.",
    ),
    Tab("Genome size", genome),
    numbers=[
        "true_genes",
        "true_wgd_share",
        "wgd_1_ks",
        "wgd_2_ks",
        "wgd_3_ks",
        "fitted_birth_rate",
        "fitted_decay",
        "misfit",
    ],
)
