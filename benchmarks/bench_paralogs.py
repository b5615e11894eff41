"""Paralog sequences against codeml (PAML), and optionally against the gene-conversion authors."""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import compare, cpu_seconds, data_file, measure, peak_megabytes, skip
from evoloom.io.alignments import read_sequences
from evoloom.io.trees import read_tree
from evoloom.paralogs import (
    CodonModel,
    ConversionLikelihood,
    GeneConversion,
    Triplet,
    base_frequencies,
    codon_columns,
    fit_pair,
    genetic_code,
    match_family,
    pack,
    simulate_triplet,
)

CODE = genetic_code()
SETTINGS = (
    "seqfile = in\ntreefile = tree\noutfile = out\nnoisy = 0\nNSsites = 0\nseqtype = 1\nkappa = "
    "2\nomega = 0.4\nfix_alpha = 1\nalpha = 0\ngetSE = 0\n"
)
PAIRWISE, FREE_RATIOS = (
    "runmode = -2\nCodonFreq = 2\nmodel = 0\n",
    "runmode = 0\nCodonFreq = 5\nestFreq = 0\nmodel = 1\n",
)
# Run by the authors' Python 2: one likelihood at the same point as ours, after its set-up.
AUTHORS = """
import sys, time, numpy
from IGCexpansion.CodonGeneconv import ReCodonGeneconv
fit = ReCodonGeneconv(sys.argv[2], sys.argv[1], ["YDR418W", "YEL054C"], save_name="absent")
fit.x = numpy.log([0.5, 0.5, 0.5, 2, 0.5, 1] + [0.1] * 12)
fit.update_by_x()
start = time.clock()
print("%r %r" % (float(fit._loglikelihood2()[0]), time.clock() - start))
"""


def codeml(states, settings):
    """Its CPU seconds, and its log-likelihoods."""
    with tempfile.TemporaryDirectory() as name:
        folder, rows = (
            Path(name),
            "".join(f"s{n}  {CODE.spell(row)}\n" for n, row in enumerate(states)),
        )
        (folder / "in").write_text(f"{len(states)} {3 * states.shape[1]}\n{rows}")
        (folder / "tree").write_text("(s0,s1,s2);\n")
        (folder / "codeml.ctl").write_text(SETTINGS + settings)
        seconds = (
            cpu_seconds(
                lambda: [
                    subprocess.run(
                        ["codeml", "codeml.ctl"], cwd=folder, capture_output=True, input=b"\n"
                    )
                    for _ in range(3)
                ],
                1,
            )
            / 3
        )
        found = re.findall(r"lnL(?:\(.*\):| =) *(-[\d.]+)", (folder / "out").read_text())
        return seconds, np.array(found, float)


def against_codeml(label, triplets):
    def pairs():
        return [
            fit_pair(s[i], s[j], CODE).log_likelihood
            for s in triplets
            for i, j in ((1, 0), (2, 0), (2, 1))
        ]

    def whole():
        return [
            Triplet(s, CodonModel.of(CODE, base_frequencies(s, CODE))).fit().value for s in triplets
        ]

    for task, ours, settings in ("pairwise", pairs, PAIRWISE), ("triplet", whole, FREE_RATIOS):
        seconds, heights = zip(*(codeml(states, settings) for states in triplets), strict=True)
        count = len(ours())
        compare(
            f"{task} fit, {label}", cpu_seconds(ours) / count, "codeml", sum(seconds) / count, 3
        )
        measure("  worst shortfall in ln L", max(np.concatenate(heights) - ours()), "", 0.01)


def conversion(folder, python):
    files = folder / "YDR418W_YEL054C_input.fasta", folder / "YeastTree.newick"
    likelihood = ConversionLikelihood(
        match_family(read_sequences(files[0]), read_tree(files[1]), CODE)[0]
    )
    point = pack(np.ones(4), 2, 0.5, 1, np.full(12, 0.1))
    ours = cpu_seconds(lambda: likelihood.log_likelihood(point))
    if python:
        value, theirs = map(
            float, subprocess.check_output([python, "-c", AUTHORS, *files]).split()[-2:]
        )
        compare("gene-conversion likelihood", ours, "IGCexpansion", theirs, 25)
        measure("  difference in ln L", abs(value - likelihood.log_likelihood(point)), "", 1e-3)
    else:
        measure("gene-conversion likelihood", 1e3 * ours, "ms")
        skip("IGCexpansion", "give a Python that can import it with --igc-python")
    model = GeneConversion(data=files[0], tree=files[1])
    measure("gene-conversion fit with its profile", cpu_seconds(model.run, 1, False), "s", 30)
    code = (
        f"import evoloom; evoloom.paralogs.GeneConversion(data={str(files[0])!r}, "
        f"tree={str(files[1])!r}).run()"
    )
    measure("gene-conversion fit, peak memory", peak_megabytes(code), "MB", 1000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--igc-python", help="a Python 2 with IGCexpansion and jsonctmctree")
    yeast = data_file("paralog-sequences/yeast")
    if not shutil.which("codeml"):
        skip("codeml", "install PAML")
    else:
        rng, model = np.random.default_rng(5), CodonModel.of(CODE)
        points = [
            np.append(
                rng.uniform(1, 5), np.outer(rng.uniform(0.05, 0.8, 3), [1, rng.uniform(0.05, 0.6)])
            )
            for _ in range(6)
        ]
        against_codeml("simulated", [simulate_triplet(model, point, 400, rng) for point in points])
        if yeast:
            triplets = []
            for file in sorted(yeast.glob("*_input.fasta"))[::2]:
                first, second, _ = file.name.split("_")
                names = f"cerevisiae{first}", f"cerevisiae{second}", f"kluyveri{first}"
                triplets.append(codon_columns(read_sequences(file), names, CODE)[0])
            against_codeml("yeast", triplets)
    if yeast:
        conversion(yeast, parser.parse_args().igc_python)
