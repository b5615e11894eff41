"""Expression evolution: the gene bootstrap against R, each analysis, and a very large table."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from evoloom import expression as ex
from evoloom.expression.ancestors import expression_branches
from evoloom.expression.distances import DISTANCES
from evoloom.expression.profiles import profiles, species_with
from evoloom.expression.readers import read_species_tree
from evoloom.io.tables import read_table
from evoloom.trees import neighbor_joining, random_tree, reorder_tips

R_BOOTSTRAP = """
x <- as.matrix(read.csv(commandArgs(TRUE)[1]))
build <- function(x) ape::nj(-log(cor(x)))
tree <- build(x)
spent <- system.time({
  trees <- lapply(1:1000, function(i) build(x[sample.int(nrow(x), replace = TRUE), ]))
  ape::prop.clades(tree, trees, rooted = FALSE)
})
cat(spent[["user.self"]] + spent[["sys.self"]])
"""
LARGE = """
from evoloom import expression as ex
for model in ex.ExpressionTree, ex.Conservation, ex.AncestralExpression:
    model(data={table!r}, tree={tree!r}).run()
"""


def bootstrap(brain, folder):
    task, rng = "1,000 bootstraps of the brain data", np.random.default_rng(1)
    ours = harness.cpu_seconds(
        lambda: ex.bootstrap_tree(ex.ExpressionDistances(brain.values), brain.species, 1000, rng)
    )
    pd.DataFrame(brain.values, columns=brain.species).to_csv(folder / "brain.csv", index=False)
    (folder / "bootstrap.R").write_text(R_BOOTSTRAP)
    command = ["Rscript", folder / "bootstrap.R", folder / "brain.csv"]
    run = shutil.which("Rscript") and subprocess.run(command, capture_output=True, text=True)
    if run and run.returncode == 0:
        harness.compare(task, ours, "R's cor and ape::nj", float(run.stdout), 15)
    else:
        harness.measure(task, 1000 * ours, "ms")
        harness.skip("the same in R", "R with the ape package is not installed")


def analyses(samples, brain, tree):
    values, names, rng = brain.values, brain.species, np.random.default_rng(1)
    optima, distances = ex.fit_dated(values, tree), ex.ExpressionDistances(values)
    four = [(s, t) for s in ("Human", "Mouse") for t in ("Brain", "Testis")]

    def ancestors():
        found = ex.reconstruct_ancestors(
            values, expression_branches(values, names, tree, optima), optima
        )
        return found.margins(ex.fit_conservation(values, optima))

    tasks = {
        **{
            f"{method} distances with errors": lambda method=method: (
                ex.ExpressionDistances(values, method, optima).errors
            )
            for method in DISTANCES
        },
        "dated π": lambda: ex.fit_dated(values, tree).errors,
        "minimum-evolution tests": lambda: ex.compare_trees(distances, tree, rng),
        "parsimony tree": lambda: ex.parsimony_tree(values >= 1, [tree]),
        "likelihood tree": lambda: ex.TreeLikelihood(np.corrcoef(values.T), len(values)).search(
            [neighbor_joining(distances.matrix, names)]
        ),
        "relative rate test": lambda: ex.relative_rate_test(values[:, [0, 1, 5]]),
        "W of every gene": lambda: ex.fit_conservation(values, optima).quantile(0.975),
        "ancestral transcriptomes": ancestors,
        "quartet": lambda: ex.tissue_quartet(profiles(samples, four).values),
    }
    for task, work in tasks.items():
        harness.measure(f"Brain: {task}", 1000 * harness.cpu_seconds(work), "ms", 100)


def large_table(folder):
    rng, seconds = np.random.default_rng(1), []
    tree = random_tree("yule", 100, rng, 300)
    (folder / "tree.nwk").write_text(tree.newick())
    values = ex.simulate_expression(
        tree, 0.002, rng, ex.Transcriptome(20_000, noise_share=0.05)
    ).values
    table = pd.DataFrame(values, columns=tree.tip_names).rename_axis("gene")
    for genes in (5000, 20_000):
        model = ex.ExpressionTree(data=table[:genes], tree=tree)
        seconds.append(harness.cpu_seconds(model.run, repeats=1, warm=genes == 5000))
        harness.measure(f"expression-tree, {genes:,} genes × 100 species", seconds[-1], "s")
    harness.measure("Time for four times the genes", seconds[1] / seconds[0], "×", 4.4)
    table.round(3).to_csv(folder / "large.csv")
    code = LARGE.format(table=str(folder / "large.csv"), tree=str(folder / "tree.nwk"))
    harness.measure(
        "Peak memory, 20,000 genes × 100 species", harness.peak_megabytes(code), "MB", 1000
    )
    row = "\t".join(f"{value:.3f}" for value in 100 * rng.random(600))
    header = "\t".join(f"s{column}" for column in range(600))
    (folder / "wide.tsv").write_text(
        f"gene\t{header}\n" + "".join(f"g{i}\t{row}\n" for i in range(20_000))
    )
    reading = harness.cpu_seconds(
        lambda: read_table(folder / "wide.tsv").matrix(range(1, 601)), 1, False
    )
    harness.measure("Reading 20,000 × 600 cells", reading, "s")


def per_gene():
    rng = np.random.default_rng(1)
    design = ex.ShiftDesign(random_tree("yule", 9, rng), ["t1", "t2", "t3"])
    genes = design.simulate(3, np.full(10_000, 0.05), np.full(9, 4), rng)
    harness.measure(
        "BM, OU and shift for 10,000 genes",
        1000 * harness.cpu_seconds(lambda: design.fit(genes)),
        "ms",
    )
    tips = np.arange(9).repeat(4)
    values = rng.normal(genes.means[:, tips], 0.2)
    shared = harness.cpu_seconds(lambda: ex.shared_shift_tests(design, values, tips))
    harness.measure("Shifts of 10,000 genes, sharing variance", 1000 * shared, "ms")
    raw = ex.simulate_textbook(500, 6, rng).raw
    single_copy = ex.simulate_textbook(5000, 6, rng, np.zeros(5000, int)).raw[:, 1:]
    fates = harness.cpu_seconds(lambda: ex.classify_shifts(raw, single_copy))
    harness.measure("Fates of 500 duplicates", 1000 * fates, "ms")
    triplets = ex.simulate_triplets(500, 6, rng)
    harness.measure(
        "The same under CLOUD's model",
        1000 * harness.cpu_seconds(lambda: ex.classify_fates(triplets, 0.1)),
        "ms",
    )
    counts = np.full(9, 4)
    nulls = harness.cpu_seconds(lambda: ex.ShiftTests(design, counts, rng))
    harness.measure("Both null distributions of a shift design", 1000 * nulls, "ms")
    page = harness.cpu_seconds(ex.DuplicateFate().run)
    harness.measure("`duplicate-fate` at its defaults, every stage", 1000 * page, "ms", 70)


def main():
    table, trees = map(
        harness.data_file, ("expression/derived/tetrapod_tpm.tsv.gz", "expression/trees.rda")
    )
    with tempfile.TemporaryDirectory() as folder:
        if table and trees:
            samples = ex.read_expression(table)
            brain = profiles(samples, [(name, "Brain") for name in species_with(samples, "Brain")])
            bootstrap(brain, Path(folder))
            analyses(samples, brain, reorder_tips(read_species_tree(trees), brain.species))
        if treeexp := harness.data_file("expression/tetraExp.rda"):
            reading = harness.cpu_seconds(lambda: ex.read_expression(treeexp), 1, False)
            harness.measure("Reading tetraExp.rda", reading, "s", 2)
        per_gene()
        large_table(Path(folder))


if __name__ == "__main__":
    main()
