"""Gene regulatory networks: their dynamics, their evolution, and inferring them from data."""

from evoloom.networks.attractors import Attractors
from evoloom.networks.basins import Basins, find_basins
from evoloom.networks.wagner import Development, develop, random_weights, stable_founder

__all__ = [
    "Attractors",
    "Basins",
    "Development",
    "develop",
    "find_basins",
    "random_weights",
    "stable_founder",
]
