"""The Ks mixture against scikit-learn's GaussianMixture at the settings of wgd v2."""

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.harness import compare, cpu_seconds, data_file, measure
from evoloom.ks import (
    KsMixture,
    Peak,
    detect_wgds,
    fit_mixtures,
    ks_histogram,
    read_ks,
    select_duplications,
    simulate_ks,
)

# The likelihoods of an independent fit, for 0, 1, 2, … lognormals.
REFERENCE = {
    "ks/ath.ks_anchors.tsv": [],
    "ks/Grape_KS.txt": [-35022.44, -34590.66, -34516.76, -34504.02],
    "ks/Ash_KS.txt": [-84497.40, -81895.63, -81468.18, -81447.76, -81429.31],
}


def against_scikit_learn(file, path):
    pairs = read_ks(path)
    nodes = select_duplications(pairs, (1e-9, 5), "averaged", shortest_alignment=300)
    logs = np.log(np.bincount(nodes.node, nodes.ks * nodes.weights))[:, None]

    def ours():
        return fit_mixtures(select_duplications(pairs).histogram, 4)

    def wgd():
        for components in range(1, 6):
            GaussianMixture(components, n_init=200, max_iter=200, random_state=0).fit(logs)

    peer = cpu_seconds(wgd, repeats=1, warm=False)
    compare(f"Ks fit, K = 0-4, {path.name}", cpu_seconds(ours), "scikit-learn", peer, 20)
    if REFERENCE[file]:
        reached = [fit.log_likelihood for fit in ours().values()]
        shortfall = max(np.subtract(REFERENCE[file], reached[: len(REFERENCE[file])]))
        measure("  worst shortfall from the reference", shortfall, "ln L", at_most=0.005)


def main():
    for file in REFERENCE:
        if path := data_file(file):
            against_scikit_learn(file, path)
    for pairs in (5000, 1_000_000):
        ks = simulate_ks(pairs, [Peak(0.7, 0.25, 0.25)], rng=np.random.default_rng(0))
        counting = cpu_seconds(lambda ks=ks: detect_wgds(ks_histogram(ks)))
        measure(f"Counting WGDs, {pairs:,} pairs", 1e3 * counting, "ms")
        measure(
            f"ks-mixture, every stage, {pairs:,} pairs", cpu_seconds(KsMixture(data=ks).run, 1), "s"
        )


if __name__ == "__main__":
    main()
