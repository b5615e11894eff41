"""Boolean attractors against BoolNet, and a population of networks against vectorised NumPy."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import compare, cpu_seconds, measure, skip
from evoloom import networks
from tests.networks import twins

BOOLNET = """
library(BoolNet)
network <- loadNetwork(commandArgs(TRUE)[1])
seconds <- system.time(found <- getAttractors(network, returnTable = FALSE))
cat(sum(seconds[1:2]), sort(sapply(found$attractors, function(a) a$basinSize), TRUE))
"""


def boolnet(network):
    """Its CPU seconds for the search alone, and its basins; None if it is not installed."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.bnet").write_text(networks.write_bnet(network))
        Path(folder, "search.R").write_text(BOOLNET)
        command = ["Rscript", "search.R", "rules.bnet"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if "no package called" in run.stderr:
        return None
    run.check_returncode()
    seconds, *basins = map(float, run.stdout.split())
    return seconds, basins


def attractors():
    rng, done = np.random.default_rng(1), 0
    while done < 4:
        network = networks.random_boolean_network(24, 3, 0.5, rng)
        if any(table.all() or not table.any() for table in network.tables):
            continue  # BoolNet would freeze the constant gene, and search half the states
        task, peer, done = f"Attractors, 24 genes, network {done + 1}", boolnet(network), done + 1
        ours = cpu_seconds(lambda network=network: networks.synchronous_attractors(network))
        if peer is None:
            skip(f"{task} in BoolNet", "R's BoolNet is not installed")
            measure(task, ours, "s")
        else:
            assert networks.synchronous_attractors(network).basins.tolist() == peer[1]
            compare(task, ours, "BoolNet", peer[0], 8)


def population():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        founder, start = networks.stable_founder(10, 0.75, rng, "sigmoid")

        def ours(founder=founder, start=start, rng=rng):
            first = networks.clones(founder, 500)
            return list(networks.evolve(first, networks.Environment(start), 400, rng))

        def twin(founder=founder, start=start, rng=rng):
            return twins.evolve(founder, start, 500, 400, rng)

        task = f"500 individuals × 400 generations, founder {seed + 1}"
        compare(task, cpu_seconds(ours), "NumPy", cpu_seconds(twin, 2, warm=False), 10)


if __name__ == "__main__":
    attractors()
    population()
