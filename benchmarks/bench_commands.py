"""`evoloom run` beside other programs as whole commands, from file to result, start-up included.

Times are CPU seconds on one thread. `--large` adds the inputs on which the peers take minutes, and
`--mcscanx FOLDER` that program.
"""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import bench_paralogs, bench_synteny
from benchmarks import bench_phylogeny_likelihood as likelihood
from benchmarks.harness import compare, cpu_seconds, data_file, evoloom_command, skip
from evoloom import synteny, trees
from evoloom.paralogs import CodonModel
from evoloom.phylogeny import SubstitutionModel, read_alignment, simulate_alignment
from evoloom.phylogeny.simulate import shuffled
from evoloom.trees.pruning import evolve_states

TARGET = 2


def ours(page, folder, *options):
    """The better of two runs, since the first may compile. The results are saved, as peers' are."""
    command = "run", page, "--jobs", 1, "--out", folder / page, *options
    return cpu_seconds(partial(evoloom_command, *command), 2, warm=False)


def theirs(folder, *command):
    run = partial(subprocess.run, command, cwd=folder, capture_output=True, check=True)
    return cpu_seconds(run, 1, warm=False)


def installed(program):
    if not (path := shutil.which(program)):
        skip(program, "it is not on PATH")
    return path


def simulated(taxa, sites):
    model = SubstitutionModel((1.2, 4, 0.7, 1.4, 6, 1), (0.28, 0.2, 0.24, 0.28), 0.6)
    rng = np.random.default_rng([2005, taxa])
    tree = trees.relax_clock(trees.random_tree("yule", taxa, rng, 0.4), 0.6, rng)
    return shuffled(simulate_alignment(tree, sites, rng, model), rng)


def written(alignment, path, *, stockholm=False):
    rows = [f"s{i}  {row}" for i, row in enumerate(alignment.sequences.values())]
    lines = (
        ["# STOCKHOLM 1.0", *rows, "//"]
        if stockholm
        else [f"{len(rows)} {alignment.n_sites}", *rows]
    )
    path.write_text("\n".join([*lines, ""]))
    return path


def likelihood_trees(folder, large):
    files = [data_file(f"phylogeny/alignments/{name}") for name in likelihood.PUBLISHED]
    for alignment in [*map(read_alignment, filter(None, files)), *[simulated(100, 600)] * large]:
        place = Path(tempfile.mkdtemp(dir=folder))  # RAxML will not overwrite its files
        path, taxa = written(alignment, place / "data.phy"), len(alignment.names)
        task = f"Likelihood tree, {taxa} taxa × {alignment.n_sites:,} sites"
        own = ours("likelihood-tree", place, "--data", path)
        if installed("iqtree2"):
            compare(task, own, "IQ-TREE", likelihood.iqtree(path, "GTR+F+G4")[0], TARGET)
        if likelihood.RAXML:
            compare(task, own, "RAxML", likelihood.raxml(path)[0], TARGET)


def quick_trees(folder):
    for taxa, sites in (25, 500), (500, 1000):
        path = written(simulated(taxa, sites), folder / "quick.phy")
        task = f"Quick likelihood tree, {taxa} taxa × {sites:,} sites"
        own = ours("likelihood-tree", folder, "--data", path, "--search", "quick")
        if installed("iqtree2"):
            peer, _ = likelihood.iqtree(path, "GTR+F+G4", "--fast")
            compare(task, own, "iqtree2 --fast", peer, TARGET)
        if installed("FastTree"):
            peer = theirs(folder, "FastTree", "-nt", "-gtr", "-gamma", path)
            compare(task, own, "FastTree", peer, TARGET)


def joined_trees(folder):
    """QuickTree has no correction for DNA, so neither program makes one."""
    for taxa, sites, bootstraps in (25, 500, 100), (200, 1000, 100), (2000, 500, 10):
        alignment = simulated(taxa, sites)
        options = "--distance", "p", "--bootstraps", bootstraps
        own = ours(
            "distance-tree", folder, "--data", written(alignment, folder / "nj.phy"), *options
        )
        path = written(alignment, folder / "nj.sto", stockholm=True)
        peer = theirs(folder, "quicktree", "-boot", str(bootstraps), path)
        task = f"NJ tree with {bootstraps} bootstraps, {taxa:,} taxa × {sites:,} sites"
        compare(task, own, "QuickTree", peer, TARGET)


def pairwise_ka_ks(folder):
    code, rng = bench_paralogs.CODE, np.random.default_rng(5)
    model = CodonModel.of(code)
    branch = model.branch(2.0, 0.4, 0.1)
    for genes in 2, 10, 25:
        tree = trees.random_tree("yule", genes, rng, 1.0)
        chances = np.array([branch.transitions(length) for length in np.nan_to_num(tree.length)])
        states = evolve_states(tree, chances, model.frequencies, 400, rng)[:genes]
        path = folder / "genes.fasta"
        path.write_text("".join(f">s{n}\n{code.spell(row)}\n" for n, row in enumerate(states)))
        own = ours("ka-ks", folder, "--data", path, "--pairing", "all")
        peer, _ = bench_paralogs.codeml(states, bench_paralogs.PAIRWISE)
        compare(f"Ka and Ks, all pairs of {genes} genes of 400 codons", own, "codeml", peer, TARGET)


def family_sizes(folder):
    table, tree = map(data_file, ("families/mammal_gene_families.txt", "families/mammals_tree.txt"))
    if table and tree:
        own = ours("family-sizes", folder, "--data", table, "--tree", tree)
        peer = theirs(folder, "cafe5", "-i", table.resolve(), "-t", tree.resolve(), "-c", "1")
        compare("12,653 families of mammals", own, "CAFE 5", peer, TARGET)


def blocks(folder, mcscanx):
    genome = synteny.read_annotation(mcscanx / "data/at.gff")
    relations = synteny.read_relations(mcscanx / "data/at_MCL_families.txt")
    bench_synteny.write_inputs(
        stem := folder / "at", genome, synteny.place_paralogs(relations, genome).links
    )
    files = "--data", stem.with_suffix(".blast"), "--annotation", stem.with_suffix(".gff")
    own, peer = ours("synteny", folder, *files), theirs(folder, mcscanx.resolve() / "MCScanX", stem)
    compare("Arabidopsis, from hits to blocks", own, "MCScanX", peer, TARGET)


def main(folder, options):
    likelihood_trees(folder, options.large)
    quick_trees(folder)
    if installed("quicktree"):
        joined_trees(folder)
    if installed("codeml"):
        pairwise_ka_ks(folder)
    if options.mcscanx:
        blocks(folder, options.mcscanx)
    if options.large and installed("cafe5"):
        family_sizes(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--mcscanx", type=Path)
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), parser.parse_args())
