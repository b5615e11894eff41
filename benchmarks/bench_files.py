"""Files of ten times the usual size, and files past a limit, each in a fresh `evoloom run`."""

import gzip
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import cpu_now, measure, peak_megabytes
from evoloom import catalog
from evoloom.expression import Transcriptome, simulate_expression
from evoloom.trees import caterpillar, random_tree

RNG = np.random.default_rng(11)
MEMORY_CAP = 2_000_000_000


def saved_by(name, folder, **values):
    for file, text in catalog[name](**values).run(within=1).files.items():
        (folder / file).write_text(text())


def large_inputs(folder):
    ks = np.concatenate([RNG.exponential(0.8, 500_000), RNG.lognormal(-0.2, 0.25, 200_000)])
    genes = {f"gene{side}": [f"g{side}_{n}" for n in range(ks.size)] for side in "12"}
    pd.DataFrame(genes | {"Ks": ks.round(4)}).to_csv(folder / "ks.csv", index=False)
    yield "700,000 Ks pairs", "ks-mixture", {"data": "ks.csv"}

    tree = random_tree("yule", 30, RNG, height=200)
    values = 2 ** simulate_expression(tree, 0.003, RNG, Transcriptome(60_000)).values
    table = pd.DataFrame(values.round(2), columns=[f"{name}_Brain_1" for name in tree.tip_names])
    table.rename(index="g{}".format).to_csv(folder / "tpm.csv", index_label="gene")
    yield "60,000 genes × 30 species", "expression-tree", {"data": "tpm.csv"}

    saved_by("distance-tree", folder, taxa=500, sites=10_000, bootstraps=0)
    yield (
        "500 sequences × 10,000 sites",
        "distance-tree",
        {"data": "alignment.fasta", "bootstraps": 0},
    )

    (folder / "comb.nwk").write_text(caterpillar(5000).newick())
    yield "a caterpillar of 5,000 tips", "tree-shapes", {"data": "comb.nwk"}

    saved_by("polyploid-loss", folder, size=100_000, genomes=3, fit=False)
    orders = [path.name for path in folder.glob("order-*")]
    newick = "((Genome_A,Genome_B),Genome_C);"
    yield (
        "100,000 pillars",
        "polyploid-loss",
        {"pillars": "pillars.txt", "gene_orders": orders, "newick": newick},
    )


def refused_inputs(folder):
    with gzip.open(folder / "bomb.gz", "wb") as file:
        for _ in range(3000):
            file.write(b"0.5\n" * 250_000)
    yield "3 GB of gzipped numbers", ["ks-mixture", "--data", "bomb.gz"]
    (folder / "deep.nwk").write_text("(" * 20_000_000)
    yield "20 million opening brackets", ["tree-shapes", "--data", "deep.nwk"]
    (folder / "many.fasta").write_text("".join(f">s{n}\nACGT\n" for n in range(90_000)))
    yield "a tree of 90,000 sequences", ["distance-tree", "--data", "many.fasta"]
    (folder / "nested.bnet").write_text("a, " + "(" * 40_000 + "a" + ")" * 40_000)
    yield "a rule nested 40,000 deep", ["boolean-network", "--data", "nested.bnet"]
    yield "eight triplicated genomes", ["polyploid-loss", "--ploidy", "3", "--genomes", "8"]


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for task, model, values in large_inputs(folder):
            code = (
                f"import os, evoloom; os.chdir({name!r}); "
                f"evoloom.catalog[{model!r}](**{values!r}).run()"
            )
            start = cpu_now()
            memory = peak_megabytes(code)
            measure(f"{task} in {model}, {memory:.0f} MB", cpu_now() - start, "s")
        for task, arguments in refused_inputs(folder):
            start = cpu_now()
            command = [sys.executable, "-m", "evoloom_app", "run", *arguments]
            run = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, preexec_fn=cap_memory
            )
            measure(f"{task}, under a 2 GB cap: exit {run.returncode}", cpu_now() - start, "s", 5)
            print(" ", run.stderr.strip().split("\n")[-1][:160])
