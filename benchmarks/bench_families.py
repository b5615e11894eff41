"""The simulators against plain Python, the cost of rate estimation, and that of each page."""

import math

import numpy as np

from benchmarks.harness import compare, cpu_seconds, measure
from evoloom import catalog
from evoloom.families import (
    GeneTreeSet,
    MatrixRates,
    estimate_rates,
    map_gene_tree,
    simulate_families,
    simulate_matrices,
    single_lineage,
    species_finder,
    species_tree,
)
from evoloom.retention import Weibull
from evoloom.trees import parse_newick, random_tree
from tests.families.twins import family_events, matrix_size


def simulators(rng):
    ours = cpu_seconds(lambda: simulate_matrices(8, MatrixRates(), 50, 100, rng))
    peer = cpu_seconds(lambda: [matrix_size(8, 0.8, 1, 0.6, 50) for _ in range(100)], 1, False)
    compare("100 binary-matrix families", ours, "plain Python", peer, 50)

    hazard = Weibull(10, 0.5, 0.5, 30)  # neofunctionalization

    def rate(age):
        return 30 * math.exp(-10 * math.sqrt(age)) + 0.5

    three = species_tree(parse_newick("((A:0.2,B:0.2):0.2,C:0.4):0.1;"))
    nested = (0.1, (0.2, (0.2, "A"), (0.2, "B")), (0.4, "C"))
    for task, species, plain in (
        ("one genome", single_lineage(0.5), (0.5, "A")),
        ("three species", three, nested),
    ):
        ours = cpu_seconds(lambda s=species: simulate_families(s, 5, hazard, 20_000, rng))
        peer = cpu_seconds(
            lambda s=plain: [family_events(s, 5, rate, 30.5) for _ in range(20_000)], 1, False
        )
        compare(f"20,000 age-dependent families, {task}", ours, "plain Python", peer, 50)


def rate_estimation(rng):
    species = species_tree(random_tree("yule", 12, rng))
    run = simulate_families(species, 1.2, 0.5, 25_000, rng)
    near_30 = np.flatnonzero(np.abs(run.sizes() - 30) <= 8)[:4000]
    texts, find = [run[i].observed().tree.newick() for i in near_30], species_finder(species)

    def from_text(count, transfer=False):
        trees = [map_gene_tree(parse_newick(text), species, find) for text in texts[:count]]
        return estimate_rates(GeneTreeSet(species, trees), transfer=transfer)

    from_text(10, transfer=True)
    seconds = {count: cpu_seconds(lambda c=count: from_text(c), 1) for count in (1000, len(texts))}
    measure("Rates from 1,000 Newick trees of about 30 genes, 12 species", seconds[1000], "s", 10)
    growth = seconds[len(texts)] / seconds[1000] / (len(texts) / 1000)
    measure(f"  time per family at {len(texts):,}, relative to that", growth, "×", at_most=1.3)
    measure("  with transfer, 200 trees", cpu_seconds(lambda: from_text(200, True), 1, False), "s")


def main():
    rng = np.random.default_rng(0)
    simulators(rng)
    rate_estimation(rng)
    for name in ("birth-death", "gene-family", "family-qbd", "reconciliation"):
        measure(f"{name}, every stage", 1e3 * cpu_seconds(catalog[name]().run), "ms", at_most=200)


if __name__ == "__main__":
    main()
