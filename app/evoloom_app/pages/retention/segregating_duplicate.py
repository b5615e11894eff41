from evoloom_app.charts import Axis, Band, Line, Page, Plot, Points, Rule, Tab

FREQUENCY = Axis("Frequency of the duplicate", limits=(0, 1.03))
VERDICTS: dict[str, int | str] = {"Consistent with drift": 0, "Drift rejected": 1}

drifting = Plot(
    "Duplicates that have not been lost",
    Band("band", "age", "low", "high", label="95% of neutral ones", color="muted"),
    Line("band", "age", "median", label="Neutral median", color="muted"),
    Points("duplicates", "age", "frequency", by="verdict", colors=VERDICTS),
    x=Axis("Age (generations)"),
    y=FREQUENCY,
)
power = Plot(
    "Power of the test",
    Line("power", "copy_selection", "power"),
    Points("power", "copy_selection", "power", size=6),
    Rule(y=0.05, label="5%"),
    Rule(x="copy_selection", label="This copy", dash="dotted"),
    x=Axis("Selection on the copy"),
    y=Axis("Chance of rejecting drift", limits=(0, 1.02)),
)
laws = Plot(
    "Frequency at this age, if not lost",
    Line("laws", "frequency", "neutral", label="Neutral"),
    Line("laws", "frequency", "true_selected", label="With selection"),
    x=FREQUENCY,
    y=Axis("Probability", toggle=True),
    wide=True,
)
tested = Plot(
    "Your duplicates against drift",
    Band("neutral_band", "ds", "low", "high", label="Middle 95% under drift", color="muted"),
    Points("tests", "ds", "frequency", by="verdict", colors=VERDICTS, tip="name", size=11),
    x=Axis("dS between the copies", limits=(0, None)),
    y=Axis("Frequency of the duplicate", limits=(0, None)),
    wide=True,
)

PAGE = Page(
    Tab("Age and frequency", drifting, power),
    Tab("Test", tested, table="tests"),
    Tab("Distributions", laws),
    numbers=[
        "power",
        "size",
        "critical_count",
        "p_present",
        "duplicates",
        "rejected",
        "smallest_p",
        "assumed_diversity",
    ],
)
