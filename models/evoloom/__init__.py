"""Models of gene duplication, expression evolution, gene networks and phylogeny."""

__version__ = "0.1.0"
