"""Data that break the estimators' assumptions, made without any of the package's simulators."""

import numpy as np
import pandas as pd

ORGANS = ("Brain", "Cerebellum", "Heart", "Kidney", "Liver", "Testis")
PRIMATES = ("Human", "Chimpanzee", "Bonobo", "Gorilla", "Orangutan", "Macaque")
LAID_ON = ("tissues shared out", "shared 95:5", "100-fold in one", "4-fold in all", "opposite")


def logs_of(samples, species, tissue):
    """(genes, individuals) of real log expression."""
    return np.log2(
        1 + samples.values[:, (samples.species == species) & (samples.tissues == tissue)]
    )


def three_species(rng, counts, rate=1.0, first_noise=0.5, states=0.0, genes=5000):
    """The individuals of two sisters and an outgroup. Each moves along five shared `states`."""
    ancestor, axes = rng.normal(6, 1.8, (genes, 1)), rng.normal(size=(genes, 5))
    changes, noises = (0.35 * np.sqrt(rate), 0.35, 0.7), (first_noise, 0.5, 0.5)
    return [
        ancestor
        + rng.normal(0, change, (genes, 1))
        + rng.normal(0, noise, (genes, count))
        + (axes + (ancestor - 6) / 4) @ rng.normal(0, states, (5, count))
        for count, change, noise in zip(counts, changes, noises, strict=True)
    ]


def two_tissues(rng, counts, evolution, animal=0.4, genes=3000):
    """A1, A2, B1 and B2, where much of an animal's noise is the same in both its tissues."""
    tissues = rng.normal(6, 1.8, (genes, 1)) + rng.normal(0, 0.6, (2, genes, 1))
    blocks = []
    for count in counts:
        shared = rng.normal(0, evolution, (genes, 1)) + rng.normal(0, animal, (genes, count))
        for tissue in tissues:
            own = rng.normal(0, 0.3, (genes, 1)) + rng.normal(0, 0.3, (genes, count))
            blocks.append(rng.permutation(tissue + shared + own, axis=1))
    return blocks


def on_a_tree(tree, rng, shape=None, jumps=False, depth=None, unequal=0.0, genes=3000):
    """The tips, the ancestors and each gene's W, with jumps, unequal rates or counted reads."""
    strength = np.ones(genes) if shape is None else rng.gamma(shape, 1 / shape, genes)
    nodes = rng.normal(size=(tree.n_nodes, genes))
    for node in range(tree.root - 1, -1, -1):
        kept = np.exp(-0.003 * tree.length[node] * rng.lognormal(0, unequal))
        shock = rng.standard_t(4, genes) / np.sqrt(2) if jumps else nodes[node]
        nodes[node] = kept * nodes[tree.parent[node]] + np.sqrt(1 - kept**2) * shock
    nodes = rng.normal(4, 1.8, genes) + nodes / np.sqrt(strength)
    tips = rng.normal(nodes[: tree.n_tips], 0.2 / np.sqrt(strength))
    if depth:
        tips, nodes = np.log2(1 + rng.poisson(depth * 2**tips) / depth), np.log2(1 + 2**nodes)
    return pd.DataFrame(tips.T, columns=tree.tip_names), nodes[tree.n_tips :].T, strength


def laid_on_fates(samples, species, rng):
    """Real orthologues as parent, child and ancestor: 50 with each fate laid on, and 200 without.

    Returns the triplets, the other genes as single-copy pairs, and the true fates.
    """
    table = pd.DataFrame(samples.values, columns=[samples.species, samples.tissues])
    organs = [organ for organ in ORGANS if all((name, organ) in table for name in species)]
    genes = np.stack([table[name][organs].to_numpy() for name in species], axis=1)
    expressed = rng.permutation(genes[genes[:, 2].mean(axis=1) > 5])
    raw, count = expressed[:450], len(organs)
    split, leaky, one, every, opposite = raw[:250].reshape(5, 50, 3, count)
    for block, leak in ((split, 0), (leaky, 0.05)):
        kept = rng.random((50, count)).argsort(axis=1) < count // 2
        block[:, 0] *= np.where(kept, 1 - leak, leak)
        block[:, 1] *= np.where(kept, leak, 1 - leak)
    one[np.arange(50), 1, rng.integers(count, size=50)] *= 100
    every[:, 1] *= 4.0 ** rng.choice([-1, 1], (50, count))
    folds = 100 ** rng.uniform(-1, 1, (50, count))
    opposite[:, 0] *= folds
    opposite[:, 1] /= folds
    return raw, expressed[450:, [0, 2]], np.repeat([3, 3, 2, 2, 4, 0], [50] * 5 + [200])
