"""Gene regulatory networks: their dynamics, their evolution, and inferring them from data."""

from evoloom.networks.assays import (
    count_motifs,
    directional_epistasis,
    modularity,
    mutation_series,
    mutational_robustness,
)
from evoloom.networks.attractors import Attractors
from evoloom.networks.basins import Basins, find_basins
from evoloom.networks.bnet import parse_rules, read_bnet, write_bnet
from evoloom.networks.boolean import (
    LogicalNetwork,
    random_boolean_network,
    threshold_network,
    yeast_cell_cycle,
)
from evoloom.networks.boolean_attractors import (
    Landscape,
    asynchronous_attractors,
    sampled_attractors,
    synchronous_attractors,
)
from evoloom.networks.boolean_network import BooleanNetwork
from evoloom.networks.evolution import NetworkEvolution
from evoloom.networks.population import (
    Environment,
    LifeCycle,
    Population,
    clones,
    evolve,
    stabilising,
    stable_founders,
)
from evoloom.networks.wagner import Development, develop, random_weights, stable_founder

__all__ = [
    "Attractors",
    "Basins",
    "BooleanNetwork",
    "Development",
    "Environment",
    "Landscape",
    "LifeCycle",
    "LogicalNetwork",
    "NetworkEvolution",
    "Population",
    "asynchronous_attractors",
    "clones",
    "count_motifs",
    "develop",
    "directional_epistasis",
    "evolve",
    "find_basins",
    "modularity",
    "mutation_series",
    "mutational_robustness",
    "parse_rules",
    "random_boolean_network",
    "random_weights",
    "read_bnet",
    "sampled_attractors",
    "stabilising",
    "stable_founder",
    "stable_founders",
    "synchronous_attractors",
    "threshold_network",
    "write_bnet",
    "yeast_cell_cycle",
]
