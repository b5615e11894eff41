"""The `relative-rate` model: has expression changed faster in one lineage than in another?"""

from dataclasses import replace
from typing import Any

import numpy as np

from evoloom.core import parameters as p
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, portion
from evoloom.core.result import Output, Value
from evoloom.core.sources import Published
from evoloom.core.stages import stage
from evoloom.expression.correlation import MIN_GENES, Correlations
from evoloom.expression.individuals import Estimate
from evoloom.expression.models import _parameters as controls
from evoloom.expression.models._shared import AMNIOTES, gene_names
from evoloom.expression.models._table import Measured, TableModel, one_tissue, require_three
from evoloom.expression.models.relative_rate_report import (
    ROLES,
    Triplet,
    lineage_report,
    null_tables,
    triplet_tree,
)
from evoloom.expression.profiles import Profiles, profiles
from evoloom.expression.rates import (
    HALVINGS,
    null_statistics,
    published_rate_z,
    relative_rate_test,
    within_species_statistics,
)
from evoloom.expression.readers import read_gene_sets
from evoloom.expression.samples import choose
from evoloom.expression.simulate import sample_individuals, simulate_expression
from evoloom.expression.sisters import contradicts_outgroup, roles_by_likeness, roles_by_tree
from evoloom.trees import Tree

_APES = {**AMNIOTES, "first": "Human", "second": "Chimpanzee", "outgroup": "Macaque"}


def _sample_seconds(triplet: Triplet) -> float:
    genes, samples = len(triplet.profiles.genes), int(triplet.profiles.individuals.counts.sum())
    return 0.003 + genes * samples * (8e-8 + 1e-9 * samples)


def _with_roles_filled(
    names: list[str], everyone: Profiles, tree: Tree | None
) -> tuple[list[str], list[str]]:
    species, r = [*everyone.species], Correlations(everyone.values).matrix
    if by_tree := tree and tree.rooted and roles_by_tree(names, species, r, tree):
        return by_tree, []
    names = roles_by_likeness(names, species, r)
    return names, [
        f"Species not named were chosen by similarity. Check that {names[2]} is an outgroup, or "
        "give a rooted tree."
    ]


def _within_set(found: Profiles, name: str, genes: frozenset[str]) -> tuple[Profiles, str]:
    kept = np.isin(found.genes, [*genes])
    matched = f"{kept.sum():,} of the {len(genes):,} names in {name} are usable genes."
    if kept.sum() < MIN_GENES:
        raise InputError(f"{matched} {MIN_GENES} are needed; use the table's gene names.")
    return found.of_genes(kept), matched


class RelativeRate(TableModel, controls.SimulatesGenes):
    """Has expression changed faster in one lineage than in its sister?

    `replicated_rate_test` gives the verdict, and `relative_rate_test` the test over genes alone.

    Examples
    --------
    >>> from evoloom.expression import RelativeRate
    >>> RelativeRate(rate_ratio=3, genes=1000, null_runs=0).run().summary["faster"]
    'A'
    """

    tissue = p.name(
        "Tissue",
        with_data=True,
        doc="The organ whose samples are compared; by default the first that three species have.",
    )
    first = p.name(
        "First species",
        symbol="A",
        with_data=True,
        doc="One of the two sister species; a positive Z means that this one changed faster.",
    )
    second = p.name(
        "Second species",
        symbol="B",
        with_data=True,
        doc="The other sister, with which the first is compared.",
    )
    outgroup = p.name(
        "Outgroup",
        symbol="C",
        with_data=True,
        doc="A species that split off before the sisters did, and serves as their common "
        "yardstick.",
    )
    gene_sets = p.data(
        "Gene sets",
        read_gene_sets,
        kind="gene-sets",
        describes="data",
        with_data=True,
        doc="A list of genes, or genes with a 0/1 column for each set. By default, all genes.",
    )
    gene_set = p.name(
        "Set to test",
        describes="gene_sets",
        shown=lambda model: model.gene_sets is not None,
        doc="Only the genes of this set are used.",
    )
    rate_ratio = p.number(
        1.5,
        "Rate of A over B",
        soft=(0.25, 4),
        bounds=(0.01, 100),
        log=True,
        simulation=True,
        truth=True,
        doc="How many times faster expression changes in A's lineage; 1 is equal rates.",
    )
    individuals = controls.individuals()
    rate = controls.rate()
    split_time = p.number(
        29,
        "Split of A and B",
        soft=(1, 200),
        bounds=(0.001, 1e4),
        log=True,
        unit="My",
        simulation=True,
        doc="The longer ago the sisters parted, the more a difference in rate shows.",
    )
    genes = controls.genes(advanced=False)
    outgroup_lead = p.number(
        60,
        "Outgroup split before",
        soft=(0, 300),
        bounds=(0, 1e4),
        unit="My",
        simulation=True,
        advanced=True,
        doc="How much earlier the outgroup branched off; a distant one makes the test weaker.",
    )
    optimum_share = controls.optimum_share(advanced=True, truth=False)
    pi = controls.assumed_share()
    strength = controls.strength()
    strength_varies = controls.strength_varies()
    strength_shape = controls.strength_shape()
    noise_share = controls.noise_share(0.03)
    null_runs = p.integer(
        1000,
        "Null simulations",
        bounds=(0, 20_000),
        soft=(0, 2000),
        advanced=True,
        doc="How many data sets with equal rates show how often the tests over genes raise a "
        "false alarm.",
    )
    seed = p.seed()

    presets = {
        "Human and chimpanzee brain": {**_APES, "tissue": "Brain"},
        "Human and chimpanzee testis": {**_APES, "tissue": "Testis"},
        "Nervous-system genes": {
            **_APES,
            "tissue": "Brain",
            "gene_sets": Published("amniote-gene-sets"),
            "gene_set": "nervous_system",
        },
        "Equal rates": {"rate_ratio": 1},
        "One individual each": {"rate_ratio": 1, "individuals": 1},
    }

    @stage(cost=0.02, with_data=True)
    def triplet(
        self, measured: Measured, tree: Tree | None, gene_sets: dict[str, frozenset[str]] | None
    ) -> Output[Profiles]:
        tissue, species, notes = one_tissue(measured, self.tissue)
        require_three(species, tissue)
        choices, what = dict.fromkeys(ROLES, species), f"{tissue} sample of".strip()
        given: dict[str, Any] = dict(
            zip(ROLES, (self.first, self.second, self.outgroup), strict=True)
        )
        names = [name and choose(name, species, what, role) for role, name in given.items()]
        if len({*filter(None, names)}) < 3 - names.count(None):
            raise InputError("The two species and the outgroup must all differ.", choices=choices)
        samples, scale = measured.samples, measured.scale
        if None in names:
            everyone = profiles(samples, [(name, tissue) for name in species], scale)
            names, guessed = _with_roles_filled(names, everyone, tree)
            notes += guessed
        found = profiles(samples, [(name, tissue) for name in names], scale, measured.minimum)
        chosen = {"tissue": tissue or None, **dict(zip(ROLES, names, strict=True))}
        notes += found.notes
        if tree is not None and contradicts_outgroup(tree, names):
            notes.append(f"In the tree {names[2]} is no outgroup, so Δ is not one of rates.")
        if gene_sets:
            choices["gene_set"] = [*gene_sets]
            chosen["gene_set"] = name = choose(self.gene_set, gene_sets, "gene set", "gene_set")
            found, matched = _within_set(found, name, gene_sets[name])
            notes.append(matched)
        return Output(found, notes=notes, choices=choices, chosen=chosen)

    @stage(cost=0.001)
    def sisters(self, triplet: Profiles) -> Output[Triplet]:
        return Output(Triplet(triplet, self.pi))

    @stage(simulates="sisters", cost=lambda model: 1.5e-7 * model.genes * (3 + model.individuals))
    def simulated(self, rng: np.random.Generator) -> Output[Triplet]:
        times = self.split_time * np.array([self.rate_ratio, 1, 1]) + [0, 0, 2 * self.outgroup_lead]
        lengths, genome = self.rate * times, replace(self.transcriptome(), noise_share=0)
        means = simulate_expression(triplet_tree(lengths, (*"ABC",)), 1.0, rng, genome).values
        values = sample_individuals(means, self.individuals, self.noise_share, rng)
        found = Profiles.of_logs(gene_names(self.genes), "ABC", values)
        truth = {"difference": lengths[0] - lengths[1]}
        return Output(Triplet(found, self.optimum_share, lengths), truth=truth)

    @stage(cost=lambda model, sisters: 1e-6 * len(sisters.profiles.genes), label="test over genes")
    def over_genes(self, sisters: Triplet) -> Output[dict[str, Estimate]]:
        values = sisters.profiles.values
        test = relative_rate_test(values, sisters.share)
        published = published_rate_z(values, sisters.share)
        summary = {
            "z_genes": Value(test.z, "Z over genes alone"),
            "z_as_published": Value(None if np.isnan(published) else published, "Z as published"),
            "genes": Value(len(values), "Genes used"),
        }
        notes = []
        if np.isnan(published):
            notes.append("The published variance is negative here, so it gives no Z.")
        lengths = {name: Estimate(value, np.nan) for name, (value, _) in test.estimates.items()}
        return Output(lengths, summary=summary, notes=notes)

    @stage(cost=lambda model, sisters: _sample_seconds(sisters))
    def test(self, sisters: Triplet, over_genes: dict[str, Estimate]) -> Output[None]:
        return lineage_report(sisters, over_genes)

    @stage(
        cost=lambda model, sisters: 0.016 + HALVINGS * _sample_seconds(sisters),
        when=lambda model, sisters: sisters.profiles.individuals.counts[:2].max() >= 4,
        label="halves of one species",
    )
    def halves(self, sisters: Triplet, progress: Progress) -> Output[None]:
        """A negative control from the data: the two halves of one species evolved as one."""
        *both, outgroup = sisters.profiles.individuals.logs()
        halves = portion(progress, 0, 0.5), portion(progress, 0.5, 1)
        rows = [
            (species, unit, z)
            for species, values, part in zip(sisters.profiles.species, both, halves, strict=False)
            for statistics in within_species_statistics(values, outgroup, part)
            for unit, z in zip(("Individuals", "Genes alone"), statistics, strict=True)
        ]
        columns = zip(("species", "unit", "z"), zip(*rows, strict=True), strict=True)
        return Output(tables={"halves": dict(columns)})

    @stage(
        cost=lambda model: 0.004 + 1.5e-5 * model.null_runs,
        when=lambda model: model.null_runs > 0,
        label="null distribution",
    )
    def null(self, sisters: Triplet, rng: np.random.Generator, progress: Progress) -> Output[None]:
        values, share = sisters.profiles.values, sisters.share
        return Output(
            tables=null_tables(null_statistics(values, share, self.null_runs, rng, progress))
        )
