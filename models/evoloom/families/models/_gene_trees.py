"""Loaded gene trees: their controls, their species tree, and how they are mapped onto it."""

import re
from collections import Counter
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.model import Model
from evoloom.core.result import Output
from evoloom.families.gene_names import NAME_ENDS, SpeciesFinder, species_finder
from evoloom.families.readers import GeneTrees, read_gene_map, read_gene_trees
from evoloom.families.rearrangement import SUPPORT_SCALES, Doubt
from evoloom.families.species import SpeciesTree, Wgd, is_dated, species_tree, undated_species_tree
from evoloom.io.trees import read_tree
from evoloom.trees import Tree

EXAMPLE_SPECIES = "(((A:0.6,B:0.6):0.7,C:1.3):0.7,(D:1.1,E:1.1):0.9):0.5;"
_EXAMPLE_GENE = re.compile(r"[A-E](_?\d+)?")
_SUPPORT_READ = {"percent": "0 to 100", "fraction": "0 to 1", "none": "none"}


class GeneTreeInput(Model):
    """The files of a collection of gene trees, and the settings that say how to read them."""

    data = p.data(
        "Gene trees",
        read_gene_trees,
        kind="gene-trees",
        doc="OrthoFinder's results, or Newick or NEXUS with one tree for each family: in one file, "
        "a folder or a zip.",
    )
    tree = p.data(
        "Species tree file",
        read_tree,
        kind="tree",
        describes="data",
        doc="The rooted tree of the species that the genes come from. Rates need it to be dated "
        "too. It replaces the tree in OrthoFinder's results.",
    )
    gene_map = p.data(
        "Gene-to-species map",
        read_gene_map,
        kind="gene-map",
        describes="data",
        with_data=True,
        doc="A table, GeneRax's links or OrthoFinder's orthogroups. Not needed if each gene's name "
        "starts or ends with its species.",
    )
    species_in = p.choice(
        "auto",
        "Species in a gene's name",
        NAME_ENDS,
        describes="data",
        with_data=True,
        shown=lambda model: model.gene_map is None,
        doc="Which end of a name such as Homo_BRCA1 says what species the gene is from.",
    )
    support_scale = p.choice(
        "auto",
        "Numbers on nodes",
        SUPPORT_SCALES,
        describes="data",
        with_data=True,
        shown=lambda model: model.allow_errors,
        doc="How to read the numbers on the gene trees' inner nodes, if the guess is wrong.",
    )
    allow_errors = p.switch(
        True,
        "Allow for errors in gene trees",
        with_data=True,
        doc="Doubtful branches give way to a history with fewer events. Off, each tree is taken "
        "as true.",
    )
    min_support = p.number(
        Doubt.min_support,
        "Support that a branch needs",
        soft=(0, 100),
        bounds=(0, 100),
        unit="%",
        advanced=True,
        with_data=True,
        shown=lambda model: model.allow_errors,
        doc="Branches with less support may be rearranged to save duplications and losses.",
    )
    reroot = p.switch(
        False,
        "Reroot rooted trees too",
        describes="data",
        with_data=True,
        doc="Ignore each gene tree's own root, and use the one that needs the fewest events.",
    )
    polytomies = p.choice(
        "resolve",
        "Polytomies",
        {"resolve": "Resolve", "refuse": "Refuse"},
        advanced=True,
        with_data=True,
        doc="Whether a node with more than two children is resolved by the fewest events, or its "
        "family left out.",
    )

    def _species_output(
        self, given: Tree, stem: float | None, wgds: list[Wgd]
    ) -> Output[SpeciesTree]:
        notes = []
        if is_dated(given) or not self.has_data:
            species = species_tree(given, stem, wgds)
            drawn = species.tree
        else:
            species = undated_species_tree(given, wgds)
            drawn = species.tree.replace(length=np.full(species.size, np.nan))
            notes.append(
                "Not every branch of the species tree has a length above 0, so times only count "
                "steps. Date the tree to get rates, sampled histories and a WGD's retention."
            )
        return Output(
            species,
            tables={"branches": species.table()},
            trees={"species": drawn},
            choices={"wgd": species.tree.tip_names},
            notes=notes,
        )

    def _naming_output(
        self, data: GeneTrees, gene_map: Any, species: SpeciesTree, none_given: bool
    ) -> Output[SpeciesFinder]:
        genes, notes = data.sample_of_genes(), []
        if none_given and data.species_tree is not None:
            notes.append(
                "The species tree is OrthoFinder's. Unless it was run with a dated one, rates are "
                "per substitution: give a dated tree to have them per unit of time."
            )
        elif none_given and _fits_example(genes, gene_map):
            notes.append("No species tree was given, so the example is used.")
        elif none_given:
            raise InputError(
                "These gene trees need their species tree. Give it as “Species tree file” "
                "(tree), or type it as “Species tree” (newick)."
            )
        find = species_finder(species, gene_map, genes, end=self.species_in, tagged=data.species)
        data.check_species(find)
        scales = [*map(Doubt(scale=self.support_scale).scale_of, data.trees)]
        pairs = zip(scales, data.trees, strict=True)
        if bare := sum(scale == "none" and not tree.has_lengths for scale, tree in pairs):
            notes.append(f"Trees with no support and not all lengths, taken as true: {bare:,}.")
        support = ", ".join(f"{_SUPPORT_READ[one]} in {n:,}" for one, n in Counter(scales).items())
        facts = {"Species from": find.rule, "Trees' support": support}
        choices = {"family": range(1, len(data.trees) + 1)} if len(data.trees) > 1 else {}
        return Output(find, notes=notes, choices=choices, reading={"data": facts})

    def _mapping(self, transfer: bool) -> dict[str, Any]:
        """The options of `map_gene_tree`."""
        # With transfer, a well-supported conflict is what is sought.
        doubt = Doubt(self.min_support, self.support_scale, conflicts=not transfer)
        options = {"root": self.reroot or None, "polytomies": self.polytomies}
        return {"doubt": doubt if self.allow_errors else None, **options}


def _fits_example(genes: list[str], gene_map: Any) -> bool:
    """Whether these are genes of the page's own species, and not just names with an A in them."""
    if gene_map:
        return 2 * sum(not set("ABCDE").isdisjoint(row) for row in gene_map) > len(gene_map)
    return all(map(_EXAMPLE_GENE.fullmatch, genes))
