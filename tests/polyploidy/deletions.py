"""Polyploid genomes that lose genes in runs, written apart from the package's simulator."""

import numpy as np

from evoloom.polyploidy.tracks import build_tracks


def genomes(tree, rng, pillars, run, bias=1.0, uneven=False, breaks=0.02):
    """Tracks of a duplication. A deletion takes a geometric `run` of neighbours from one subgenome,
    sparing last copies. With `uneven`, genes also differ in how readily they are lost."""
    readiness = rng.beta(1, 1, pillars) if uneven else np.ones(pillars)
    kept = {-1: np.ones((pillars, 2), bool)}
    for node in range(tree.root, -1, -1):
        own = kept[node] = kept[tree.parent[node]].copy()
        for _ in range(rng.poisson(2 * tree.length[node] * pillars / run / readiness.mean())):
            side, start = int(rng.random() < 1 / (1 + bias)), rng.integers(pillars)
            span = slice(start, start + rng.geometric(1 / run))
            own[span, side] &= ~(own[span, 1 - side] & (rng.random() < readiness[span]))
    present = np.stack([kept[tip] for tip in range(tree.n_tips)], 1)
    contig = (rng.random(present.shape[:2]) < breaks).cumsum(0)[..., None]
    places = np.where(present, present.cumsum(0) + contig + 3 * pillars * np.arange(2), -1)
    shuffled = np.argsort(rng.random(places.shape), 2)
    return build_tracks(tree.tip_names, np.take_along_axis(places, shuffled, 2))
