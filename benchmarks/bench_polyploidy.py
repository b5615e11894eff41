"""Gene loss after polyploidy. With `--point EXECUTABLE`, POInT fits the same three yeasts."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import compare, cpu_seconds, data_file, measure, peak_megabytes, skip
from evoloom.polyploidy import (
    History,
    LossLikelihood,
    PolyploidLoss,
    duplication_model,
    read_gene_order,
    read_pillars,
    simulate_genomes,
    triplication_model,
)
from evoloom.polyploidy.pillars import pillar_text
from evoloom.trees import balanced

YEASTS = ("Scerevisiae", "Cglabrata", "Vpolyspora")
TREE = """#NEXUS
Begin trees;
\tTranslate
\t1 'Scerevisiae',
\t2 'Cglabrata',
\t3 'Vpolyspora'
\t;

tree PAUP_1 = [&R] ((1:0.3,2:0.3):0.3,3:0.3):0.3;
End;
"""
MODEL = """Bias_and_fixation
Hierarchical 2
#NumStates
4
#NumParams
3
#StateNames
Dupl 1 1
Fixed 1 1
Copy1 1 0
Copy2 0 1
#ParameterDescripts
Bias ZERO_TO_ONE 0.8
Fix ZERO_TO_INF 0.1
SwitchProb ZERO_TO_ONE 0.01
#Matrix
Null Fix Default Bias
Zero Null Zero Zero
Zero Zero Null Zero
Zero Zero Zero Null
#OtherLimitations
rootstate Dupl
redundancy Dupl Fixed
"""


def write_yeasts(ygob, folder):
    """YGOB's tables as POInT's files, so that both programs parse the same ones."""
    pillars = read_pillars(ygob / "pillars.txt")
    genes = pillars.genes[:, [pillars.genomes.index(name) for name in YEASTS]]
    genes = genes[(genes != "").any(2).all(1)]
    (folder / "pillars.txt").write_text(pillar_text(YEASTS, genes))
    wanted = set(genes.ravel())
    for name in YEASTS:
        order = read_gene_order(ygob / f"{name}_genome.txt")
        lines = [
            f"{c}\t{g}\n" for c, g in zip(order.contigs, order.genes, strict=True) if g in wanted
        ]
        (folder / name).write_text(f"{name}\n" + "".join(lines))
    (folder / "tree.nex").write_text(TREE)
    (folder / "model.txt").write_text(MODEL)


def three_yeasts(ygob, point):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_yeasts(ygob, folder)
        files = {"pillars": "pillars.txt", "tree": "tree.nex", "loss_model": "model.txt"}
        model = PolyploidLoss(
            gene_orders=[folder / n for n in YEASTS], **{k: folder / f for k, f in files.items()}
        )
        task = "three yeasts: read, fit, intervals and orthology"
        ours = cpu_seconds(model.run)
        measure("three yeasts: ln L", model.run().summary["log_likelihood"], "", digits=9)
        if not point:
            measure(task, ours, "s")
            return skip("POInT", "give its executable with --point")
        command = [
            point,
            *(f"-g:{n}" for n in YEASTS),
            "-o:pillars.txt",
            "-m:model.txt",
            "-t:tree.nex",
        ]
        theirs = cpu_seconds(
            lambda: subprocess.run(command, cwd=folder, capture_output=True), 1, False
        )
        compare(task, ours, "POInT", theirs, 100)
        fitted = "".join(path.read_text() for path in folder.glob("tree.nex?*"))
        print("  POInT:", *(line for line in fitted.split("\n") if "likelihood" in line))


def one_gradient(model, genomes, pillars):
    tree = balanced(genomes)
    history = History(model, tree.replace(length=np.full(tree.n_nodes, 0.3)))
    likelihood = LossLikelihood(
        simulate_genomes(history, pillars, 0.02, np.random.default_rng(0)).tracks
    )
    return cpu_seconds(lambda: likelihood.gradient(history), 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--point", type=lambda path: Path(path).resolve())
    if ygob := data_file("polyploidy/ygob"):
        three_yeasts(ygob, parser.parse_args().point)
    if data_file("polyploidy/brassiceae"):
        model = PolyploidLoss(**PolyploidLoss.presets["Brassiceae, as published"] | {"fit": True})
        measure(
            "Brassiceae refit, with intervals and orthology",
            cpu_seconds(model.run, 1, False),
            "s",
            30,
        )
        code = "from evoloom.polyploidy import PolyploidLoss as P\n"
        code += "P(**P.presets['Brassiceae, as published'] | {'fit': True}).run()"
        measure("Brassiceae refit, peak memory", peak_megabytes(code), "MB", 1000)
    small, large = (one_gradient(duplication_model(), 6, size) for size in (10_000, 100_000))
    measure("time for ten times the pillars", large / small, "×", 12)
    measure(
        "gradient, 10 genomes after a duplication, 5,000 pillars",
        one_gradient(duplication_model(), 10, 5000),
        "s",
    )
    measure(
        "gradient, 5 genomes after a triplication, 14,000 pillars",
        one_gradient(triplication_model(), 5, 14_000),
        "s",
    )
