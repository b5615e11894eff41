"""Genetic codes, and the single-base changes between their sense codons."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from evoloom.core.arrays import Array, Bools, Ints

BASES = "ACGT"
_STANDARD = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"
# NCBI's translation tables, as their differences from the standard code.
_VARIANTS = {
    "standard": ("Standard, bacterial, plastid", ""),
    "vertebrate-mitochondrial": ("Vertebrate mitochondrial", "AGA* AGG* ATAM TGAW"),
    "yeast-mitochondrial": ("Yeast mitochondrial", "ATAM CTTT CTCT CTAT CTGT TGAW"),
    "mould-mitochondrial": ("Mould mitochondrial, Mycoplasma", "TGAW"),
    "invertebrate-mitochondrial": ("Invertebrate mitochondrial", "AGAS AGGS ATAM TGAW"),
    "ciliate": ("Ciliate nuclear", "TAAQ TAGQ"),
    "echinoderm-mitochondrial": ("Echinoderm mitochondrial", "AAAN AGAS AGGS TGAW"),
    "euplotid": ("Euplotid nuclear", "TGAC"),
    "alternative-yeast": ("Alternative yeast (Candida)", "CTGS"),
    "ascidian-mitochondrial": ("Ascidian mitochondrial", "AGAG AGGG ATAM TGAW"),
}
CODES = {name: title for name, (title, _) in _VARIANTS.items()}


@dataclass(frozen=True, eq=False)
class Code:
    """The states of a sequence model: sense codons, or single bases that are all synonymous."""

    bases: Ints  # (states, positions)
    amino_acids: Array

    @property
    def size(self) -> int:
        return len(self.bases)

    @cached_property
    def synonymous(self) -> Bools:
        """(states, states)."""
        return self.amino_acids[:, None] == self.amino_acids

    @cached_property
    def changes(self) -> "Changes":
        differs = self.bases[:, None] != self.bases
        source, target = np.nonzero(differs.sum(2) == 1)
        position = differs[source, target].argmax(1)
        old, new = self.bases[source, position], self.bases[target, position]
        return Changes(
            source, target, position, new, (old ^ new) == 2, ~self.synonymous[source, target]
        )

    @cached_property
    def state_of(self) -> Ints:
        """The state of each of the 64 codons (or 4 bases), or -1 for a stop."""
        width = self.bases.shape[1]
        states = np.full(4**width, -1)
        states[self.bases @ 4 ** np.arange(width)[::-1]] = np.arange(self.size)
        return states

    def spell(self, states: Ints) -> str:
        return (
            np.frombuffer(BASES.encode(), np.uint8)[self.bases].take(states, 0).tobytes().decode()
        )


@dataclass(frozen=True, eq=False)
class Changes:
    """Every single-base change, in order of its source state."""

    source: Ints
    target: Ints
    position: Ints
    new_base: Ints
    transition: Bools
    nonsynonymous: Bools


@cache
def genetic_code(name: str = "standard") -> Code:
    """Look up one of NCBI's genetic codes.

    Parameters
    ----------
    name : str
        A key of `CODES`, such as "standard" or "vertebrate-mitochondrial".

    Returns
    -------
    Code
        Its sense codons, which are the states of every codon model here.

    Examples
    --------
    >>> from evoloom.paralogs import genetic_code
    >>> genetic_code().size
    61
    """
    meaning = dict(zip(map("".join, product(BASES, repeat=3)), _STANDARD, strict=True))
    meaning |= {change[:3]: change[3] for change in _VARIANTS[name][1].split()}
    sense = {codon: acid for codon, acid in meaning.items() if acid != "*"}
    bases = np.array([[BASES.index(base) for base in codon] for codon in sense])
    return Code(bases, np.array(list(sense.values())))


NUCLEOTIDES = Code(np.arange(4)[:, None], np.array(["N"] * 4))
