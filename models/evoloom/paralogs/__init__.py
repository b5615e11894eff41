"""What the sequences of two paralogs tell: distances, asymmetry, conversion and selection."""

from evoloom.paralogs.codes import NUCLEOTIDES, genetic_code
from evoloom.paralogs.codon_bias import silent_freedom
from evoloom.paralogs.conversion import ConversionLikelihood, pack
from evoloom.paralogs.conversion_fit import fit_conversion, profile_tau
from evoloom.paralogs.families import gene_tree, match_family
from evoloom.paralogs.frames import codon_columns
from evoloom.paralogs.models.asymmetry import Asymmetry
from evoloom.paralogs.models.gene_conversion import GeneConversion
from evoloom.paralogs.models.ka_ks import KaKs
from evoloom.paralogs.models.mcdonald_kreitman import McDonaldKreitman
from evoloom.paralogs.pairwise import fit_pair, nei_gojobori, pair_counts
from evoloom.paralogs.parallel_change import conversion_among_classes
from evoloom.paralogs.polymorphism import (
    classify_sites,
    direction_of_selection,
    fisher_p,
    neutrality_index,
    stratified_p,
)
from evoloom.paralogs.saturation import expected_counts, recover_ks
from evoloom.paralogs.simulate import (
    simulate_counts,
    simulate_family,
    simulate_pair,
    simulate_triplet,
)
from evoloom.paralogs.substitution import CodonModel, base_frequencies
from evoloom.paralogs.triplet import Triplet
from evoloom.paralogs.triplet_power import asymmetry_power

__all__ = [
    "NUCLEOTIDES",
    "Asymmetry",
    "CodonModel",
    "ConversionLikelihood",
    "GeneConversion",
    "KaKs",
    "McDonaldKreitman",
    "Triplet",
    "asymmetry_power",
    "base_frequencies",
    "classify_sites",
    "codon_columns",
    "conversion_among_classes",
    "direction_of_selection",
    "expected_counts",
    "fisher_p",
    "fit_conversion",
    "fit_pair",
    "gene_tree",
    "genetic_code",
    "match_family",
    "nei_gojobori",
    "neutrality_index",
    "pack",
    "pair_counts",
    "profile_tau",
    "recover_ks",
    "silent_freedom",
    "simulate_counts",
    "simulate_family",
    "simulate_pair",
    "simulate_triplet",
    "stratified_p",
]
