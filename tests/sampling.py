"""Comparing simulations with exact probabilities."""

import numpy as np


def assert_frequencies(counts, chances, total):
    """Each count must lie within four binomial standard deviations (and one) of its mean."""
    counts, chances = np.asarray(counts), np.asarray(chances)
    allowed = 4 * np.sqrt(total * chances * (1 - chances)) + 1
    assert (np.abs(counts - total * chances) <= allowed).all(), (counts / total, chances)


def assert_law(draws, law):
    """The same for whole-number draws, against the probabilities of 0, 1, 2, …"""
    assert_frequencies(np.bincount(draws, minlength=len(law))[: len(law)], law, len(draws))
