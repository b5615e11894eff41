"""How well a ranking of edges matches the true wiring. Signs and self-regulation are ignored."""

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.networks.inference.series import between_genes


def precision_recall(scores: Floats, wiring: Floats) -> tuple[Floats, Floats]:
    """Precision and recall after each distinct score, from the highest down."""
    pairs = between_genes(len(scores))
    order = np.argsort(-scores[pairs], kind="stable")
    ranked, hits = scores[pairs][order], np.cumsum(wiring[pairs][order] != 0)
    last = np.flatnonzero(np.r_[ranked[1:] != ranked[:-1], True])
    return hits[last] / (last + 1), hits[last] / hits[-1]


def average_precision(scores: Floats, wiring: Floats) -> float:
    """The step-wise area under that curve. Guessing gives about the share of true pairs."""
    precision, recall = precision_recall(scores, wiring)
    return float(precision @ np.diff(recall, prepend=0))


def area_under_roc(scores: Floats, wiring: Floats) -> float:
    """The chance that a true edge outscores a false one, ties counting half."""
    pairs = between_genes(len(scores))
    true, false = scores[pairs & (wiring != 0)], np.sort(scores[pairs & (wiring == 0)])
    below = np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")
    return float(below.mean() / (2 * false.size))
